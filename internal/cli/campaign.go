package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/batch/campaign"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/orchestrator"
)

func newCampaignCommand(inv *Invocation) *cobra.Command {
	return newGroup("campaign", "Apply one batch to many repositories, and follow its pull requests",
		newCampaignRunCommand(inv), newCampaignStatusCommand(inv))
}

// oneCampaignFile accepts exactly one argument.
func oneCampaignFile(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give the campaign's YAML file: %s", cmd.UseLine())
	}
	return nil
}

// loadCampaign reads the file at path, which starts from --dir.
func (inv *Invocation) loadCampaign(path string) (*campaign.File, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(inv.Dir, path)
	}
	return campaign.Load(path, inv.Env)
}

// claimCampaign keeps every other muster from the campaign until the exit, and returns its record.
func (inv *Invocation) claimCampaign(folder runs.Campaign) (*campaign.Record, error) {
	release, err := inv.State().ClaimCampaign(folder)
	if errors.Is(err, runs.ErrClaimed) {
		return nil, errors.New("the same campaign is still running in another muster; wait for it, or stop it")
	}
	if err != nil {
		return nil, Failed(err)
	}
	inv.claims = append(inv.claims, release)
	return campaign.ReadRecord(inv.State(), folder)
}

// usersConfig returns the settings that hold in a project which has none of its own.
func (inv *Invocation) usersConfig(folder runs.Campaign) (*configs.Config, error) {
	return configs.Load(configs.Sources{Dir: string(folder), File: inv.ConfigFile, Env: inv.Env})
}

// campaignTerms are what a campaign lays over each run in one of its clones.
type campaignTerms struct {
	folder runs.Campaign
	file   *campaign.File
	setup  string
	budget *orchestrator.Budget
	// ownModel is set once the run's settings are known. It says that the repository has chosen a model for itself.
	ownModel bool
}

// joinCampaign lays a campaign's terms over a run in one of its clones, whichever command starts or resumes it.
// It does nothing in any other project.
func (l *Launcher) joinCampaign(config *configs.Config) (err error) {
	if l.terms == nil {
		l.terms, err = l.findTerms()
	}
	if l.terms == nil {
		return err
	}
	users, err := l.usersConfig(l.terms.folder)
	if err != nil {
		return err
	}
	l.Env = append(slices.Clip(l.Env.List()), campaign.DirVariable+"="+l.terms.file.Dir())
	if l.terms.setup != "" {
		config.Workspace.Setup = l.terms.setup
		config.Origins["workspace.setup"] = l.terms.file.Path
	}
	agent := l.Flags.agent
	l.terms.ownModel = config.Agents[agent].Model != users.Agents[agent].Model || strings.HasPrefix(config.Origins["model"], l.projectDir())
	if !l.Trust { // a repository that named its own prices could spend without limit
		for name, model := range config.Models {
			model.Price = users.Models[name].Price
			config.Models[name] = model
		}
	}
	return nil
}

// findTerms claims the campaign whose clone the project is. It returns nil if there is none.
func (l *Launcher) findTerms() (*campaignTerms, error) {
	folder, ok := l.State().CampaignOf(l.projectDir())
	if !ok {
		return nil, nil
	}
	record, err := l.claimCampaign(folder)
	if err != nil {
		return nil, err
	}
	file, err := campaign.Load(record.File, l.Env)
	if err != nil {
		return nil, fmt.Errorf("this run is part of a campaign: %w; if its file has moved, run muster campaign run with the new path", err)
	}
	spent, err := record.Tally()
	if err != nil {
		return nil, err
	}
	terms := &campaignTerms{folder: folder, file: file, setup: file.Setup, budget: file.Budget(spent)}
	for _, r := range file.Repositories {
		if ondisk.Resolve(r.CloneIn(folder)) == ondisk.Resolve(l.projectDir()) {
			terms.setup = r.Setup
		}
	}
	return terms, nil
}

// sharedBudget returns the campaign's budget, or nil for a run that is part of none.
func (t *campaignTerms) sharedBudget() *orchestrator.Budget {
	if t == nil {
		return nil
	}
	return t.budget
}
