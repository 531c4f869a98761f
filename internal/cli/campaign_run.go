package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/batch/campaign"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

// campaignRun is one call of muster campaign run.
type campaignRun struct {
	*Invocation
	settingFlags
	only        []string
	limit       int
	retryFailed bool
	dryRun      bool
	yes         bool

	file   *campaign.File
	folder runs.Campaign
	record *campaign.Record
	spent  campaign.Spent
	// deadline is zero if there is no time limit.
	deadline time.Time
}

// campaignResult is what muster campaign run prints.
type campaignResult struct {
	Campaign string              `json:"campaign"`
	Status   orchestrator.Status `json:"status"`
	Error    *string             `json:"error"`
	// Spent covers all the campaign's runs.
	Spent        campaign.Spent     `json:"spent"`
	Repositories []repositoryResult `json:"repositories"`
}

// repositoryResult is one repository's part of a [campaignResult].
type repositoryResult struct {
	campaign.Visit
	Clone string              `json:"clone,omitempty"`
	Parts []orchestrator.Part `json:"parts,omitempty"`
	// Result is what muster batch --output json printed.
	Result json.RawMessage `json:"result,omitempty"`
	// stopsAll says that every later repository would end in the same way.
	stopsAll bool
}

func newCampaignRunCommand(inv *Invocation) *cobra.Command {
	c := &campaignRun{Invocation: inv}
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Run a campaign's batch in each repository, and open or update its pull requests",
		Long: `Clone each repository that FILE lists, and run its batch there as muster batch --resume --pr would.
Run it again to continue, or to refresh the pull requests. Finished work is never paid for twice.`,
		Example: `  muster campaign run drop-ioutil.yaml --dry-run
  muster campaign run drop-ioutil.yaml --only org/api --limit 5
  muster campaign run drop-ioutil.yaml --retry-failed`,
		Args: oneCampaignFile,
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&c.only, "only", nil, "work only on this `repository`, named by the end of its URL or path; may be repeated")
	flags.IntVar(&c.limit, "limit", 0, "do only `N` items in each repository")
	flags.BoolVar(&c.retryFailed, "retry-failed", false, "try the failed items again")
	flags.BoolVar(&c.dryRun, "dry-run", false, "clone, list the items and what would be opened, and call no model")
	flags.StringVar(&c.model, "model", "", "the `model`, in place of the file's")
	flags.StringVar(&c.baseURL, "base-url", "", "send --model verbatim to the chat-completions server at this `URL`")
	flags.IntVar(&c.parallel, "parallel", 0, "let `N` workers work at once (default 4)")
	flags.IntVar(&c.maxTokens, "max-tokens", 0, "stop before all the campaign's runs together use more than `N` tokens")
	flags.Float64Var(&c.maxCost, "max-cost", 0, "stop before they cost more than this many `USD`")
	flags.DurationVar(&c.timeout, "timeout", 0, "stop after this `duration`, such as 50m")
	flags.BoolVarP(&c.yes, "yes", "y", false, "approve every command that no rule denies")
	return cmd
}

func (c *campaignRun) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	chosen, err := c.begin(cmd, args[0])
	if err != nil {
		return err
	}
	result := campaignResult{Campaign: c.file.Name}
	var stop *repositoryResult
	for i, repository := range chosen {
		visited := repositoryResult{Visit: repository.Visit()}
		if stop == nil {
			c.Note(fmt.Sprintf("%s (%d of %d)", repository.Name, i+1, len(chosen)))
			visited = c.visit(ctx, repository)
			if err := c.remember(repository, visited); err != nil {
				return Failed(err)
			}
		}
		if visited.stopsAll {
			stop = &visited
		}
		result.Repositories = append(result.Repositories, visited)
	}
	result.Spent = c.spent
	result.conclude(stop)
	c.print(result)
	c.exitCode = exitCodeFor(ctx, result.Status)
	return nil
}

// begin checks all that can be checked without a clone, claims the campaign, and returns the repositories to visit.
func (c *campaignRun) begin(cmd *cobra.Command, path string) (chosen []campaign.Repository, err error) {
	c.file, err = c.loadCampaign(path)
	if err != nil {
		return nil, err
	}
	if err := c.applyFlags(cmd); err != nil {
		return nil, err
	}
	chosen, err = c.file.Select(c.only)
	if err != nil {
		return nil, err
	}
	c.file.ConfineTokens(cmd.Context(), chosen, c.Env)
	c.folder = c.State().Campaign(c.file.Name)
	c.record, err = c.claimCampaign(c.folder)
	if err != nil {
		return nil, err
	}
	c.spent, err = c.record.Tally()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(c.checkModels(chosen), c.checkReadable(chosen)); err != nil {
		return nil, err
	}
	if c.file.MaxCost > 0 && c.spent.Unpriced > 0 {
		c.Note("the cost limit does not count the campaign's earlier requests whose price was unknown")
	}
	for _, removed := range c.record.Removed(c.file) {
		c.Note(fmt.Sprintf("the file no longer lists %s with the branch %s, whose pull requests stay as they are", removed.Name, removed.Branch))
	}
	if c.dryRun {
		return chosen, nil
	}
	c.record.File = c.file.Path
	if err := c.record.Save(); err != nil {
		return nil, Failed(err)
	}
	return chosen, nil
}

// applyFlags lays the flags over the file.
func (c *campaignRun) applyFlags(cmd *cobra.Command) error {
	if err := c.check(cmd); err != nil {
		return err
	}
	if c.limit < 0 {
		return errors.New("--limit must be a number of items, or 0 for no limit")
	}
	given := cmd.Flags().Changed
	if given("max-cost") {
		c.file.MaxCost = c.maxCost
	}
	if given("max-tokens") {
		c.file.MaxTokens = c.maxTokens
	}
	if given("timeout") {
		c.file.Timeout = c.timeout
	}
	if c.file.Timeout > 0 {
		c.deadline = time.Now().Add(c.file.Timeout)
	}
	for i := range c.file.Repositories {
		r := &c.file.Repositories[i]
		r.Model = cmp.Or(c.model, r.Model)
		r.BaseURL = cmp.Or(c.baseURL, r.BaseURL)
		r.Parallel = cmp.Or(c.parallel, r.Parallel)
	}
	return nil
}

// checkModels finds a missing key or price once, and not in every repository.
func (c *campaignRun) checkModels(chosen []campaign.Repository) error {
	if err := os.MkdirAll(string(c.folder), 0o700); err != nil {
		return Failed(err)
	}
	checked := map[[2]string]bool{}
	for _, r := range chosen {
		model := [2]string{r.Model, r.BaseURL}
		if c.dryRun || r.Prompt == "" || checked[model] {
			continue
		}
		checked[model] = true
		config, err := c.usersConfig(c.folder)
		if err != nil {
			return err
		}
		config.Model = cmp.Or(r.Model, config.Model)
		config.BaseURL = r.BaseURL
		session, err := app.New(app.Options{
			Dir:           string(c.folder),
			Config:        config,
			Env:           c.Env,
			Agent:         defaultBatchAgent,
			Budget:        c.file.Budget(c.spent),
			ModelOptional: r.Exec != "",
		})
		if err != nil {
			return err
		}
		c.closeAndNote(session)
	}
	return nil
}

// checkReadable refuses commands that need the campaign's folder, if the sandbox hides that.
func (c *campaignRun) checkReadable(chosen []campaign.Repository) error {
	needed := slices.ContainsFunc(chosen, func(r campaign.Repository) bool {
		return strings.Contains(r.Exec+r.Check+r.Verify+r.Setup, campaign.DirVariable)
	})
	for _, hidden := range []string{c.Env.ConfigDir(), c.Env.StateDir()} {
		rel, err := filepath.Rel(hidden, c.file.Dir())
		if needed && err == nil && filepath.IsLocal(rel) {
			return fmt.Errorf("commands cannot read %s, which is muster's own; move the campaign and its files to another folder", hidden)
		}
	}
	return nil
}

// remember records a visit, and what it has cost.
func (c *campaignRun) remember(r campaign.Repository, visited repositoryResult) (err error) {
	if c.dryRun {
		return nil
	}
	c.record.Remember(r, visited.Visit, visited.Parts)
	c.spent, err = c.record.Tally()
	return errors.Join(err, c.record.Save())
}

// visit works on one repository. Whatever goes wrong is in the result.
func (c *campaignRun) visit(ctx context.Context, r campaign.Repository) repositoryResult {
	limited := ctx
	if !c.deadline.IsZero() {
		var cancel context.CancelFunc
		limited, cancel = context.WithDeadline(ctx, c.deadline)
		defer cancel()
	}
	result := c.runBatch(limited, r)
	switch {
	case result.Status == orchestrator.StatusDone:
	case ctx.Err() != nil:
		result.stop(orchestrator.StatusInterrupted, "the campaign was interrupted")
	case limited.Err() != nil:
		result.stop(orchestrator.StatusBudget, fmt.Sprintf("the campaign reached its time limit of %s", c.file.Timeout))
	}
	return result
}

func (r *repositoryResult) stop(status orchestrator.Status, why string) {
	r.Status = status
	r.Error = why
	r.stopsAll = true
}

func (r repositoryResult) didNotStart() bool { return r.Status == orchestrator.StatusInvalid }

// conclude sets the status. stop is the repository that ended the campaign early, if one did.
func (r *campaignResult) conclude(stop *repositoryResult) {
	if stop != nil {
		r.Status = stop.Status
		r.Error = new(stop.Error + "; the same command continues the campaign")
		return
	}
	var unfinished []string
	counts := map[orchestrator.Status]int{}
	for _, repository := range r.Repositories {
		counts[repository.Status]++
		if repository.Status != orchestrator.StatusDone {
			unfinished = append(unfinished, repository.Repository)
		}
	}
	r.Status = r.Repositories[0].Status
	if len(counts) > 1 {
		r.Status = orchestrator.StatusIncomplete
	}
	if len(unfinished) > 0 {
		r.Error = new("not done: " + text.List(unfinished))
	}
}

func (c *campaignRun) print(result campaignResult) {
	c.PrintJSON(result)
	rows := [][]string{{"REPOSITORY", "STATUS", "RUN", "PULL REQUESTS", "DETAIL"}}
	for _, r := range result.Repositories {
		states := map[orchestrator.PullState]int{}
		for _, part := range r.Parts {
			states[part.State]++
		}
		rows = append(rows, []string{r.Repository, string(r.Status), cmp.Or(ShortID(r.Run), "-"), countPulls(states), describeVisit(r.Visit)})
	}
	c.PrintText("\n")
	c.PrintTable(rows)
	c.PrintText("The campaign has used %s.\n", result.Spent)
	if result.Error != nil {
		c.Note(*result.Error)
	}
	if slices.ContainsFunc(result.Repositories, repositoryResult.didNotStart) {
		c.Note("a batch's flag is a key in the campaign's file, such as forge_url for --forge-url, and each repository may have its own")
	}
}
