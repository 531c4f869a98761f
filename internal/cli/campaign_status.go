package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/batch/campaign"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
)

// pullStates are in the order in which totals show them.
var pullStates = []orchestrator.PullState{orchestrator.PullOpen, orchestrator.PullFailing, orchestrator.PullMerged, orchestrator.PullClosed}

// campaignStatus is what muster campaign status prints.
type campaignStatus struct {
	Campaign     string                         `json:"campaign"`
	Totals       map[orchestrator.PullState]int `json:"totals"`
	Spent        campaign.Spent                 `json:"spent"`
	Repositories []campaign.Standing            `json:"repositories"`
}

func newCampaignStatusCommand(inv *Invocation) *cobra.Command {
	var only []string
	cmd := &cobra.Command{
		Use:   "status FILE",
		Short: "Show each of a campaign's pull requests as open, failing, merged or closed",
		Args:  oneCampaignFile,
	}
	cmd.Flags().StringArrayVar(&only, "only", nil, "show only this `repository`, named by the end of its URL or path; may be repeated")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		status, err := readCampaignStatus(cmd.Context(), inv, args[0], only)
		if err != nil {
			return err
		}
		status.print(inv)
		return nil
	}
	return cmd
}

func readCampaignStatus(ctx context.Context, inv *Invocation, path string, only []string) (s campaignStatus, err error) {
	file, err := inv.loadCampaign(path)
	if err != nil {
		return s, err
	}
	chosen, err := file.Select(only)
	if err != nil {
		return s, err
	}
	record, err := campaign.ReadRecord(inv.State(), inv.State().Campaign(file.Name))
	if err != nil {
		return s, err
	}
	s = campaignStatus{Campaign: file.Name, Totals: map[orchestrator.PullState]int{}}
	s.Spent, err = record.Tally()
	if err != nil {
		return s, err
	}
	listed := len(chosen)
	if len(only) == 0 {
		chosen = slices.Concat(chosen, record.Removed(file))
	}
	file.ConfineTokens(ctx, chosen, inv.Env)
	s.Repositories = record.Standings(ctx, chosen, inv.Env, inv.Note)
	for _, state := range pullStates {
		s.Totals[state] = 0
	}
	for i, standing := range s.Repositories {
		s.Repositories[i].Removed = i >= listed
		for _, pull := range standing.Pulls {
			s.Totals[pull.State]++
		}
	}
	return s, context.Cause(ctx)
}

// print fails the command if a forge could not tell, since the totals are then too low.
func (s campaignStatus) print(inv *Invocation) {
	inv.PrintJSON(s)
	repositories := [][]string{{"REPOSITORY", "STATUS", "RUN", "DETAIL"}}
	pulls := [][]string{{"REPOSITORY", "BRANCH", "STATE", "PULL REQUEST"}}
	for _, r := range s.Repositories {
		detail := describeVisit(r.Visit)
		if r.Removed {
			detail = "no longer in the file"
		}
		repositories = append(repositories, []string{r.Repository, string(r.Status), cmp.Or(ShortID(r.Run), "-"), detail})
		for _, pull := range r.Pulls {
			pulls = append(pulls, []string{r.Repository, pull.Branch, string(pull.State), pull.URL})
		}
		if r.Problem != "" {
			inv.Note(r.Repository + ": " + r.Problem)
			inv.exitCode = exitIncomplete
		}
	}
	inv.PrintTable(repositories)
	if len(pulls) > 1 {
		inv.PrintText("\n")
		inv.PrintTable(pulls)
	}
	var totals []string
	for _, state := range pullStates {
		totals = append(totals, fmt.Sprint(s.Totals[state], " ", state))
	}
	inv.PrintText("\n%s: %s.\nThe campaign has used %s.\n", text.Count(len(pulls)-1, "pull request"), strings.Join(totals, ", "), s.Spent)
}

// countPulls gives the states that have any, as in "2 open, 1 merged".
func countPulls(counts map[orchestrator.PullState]int) string {
	var parts []string
	for _, state := range pullStates {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprint(counts[state], " ", state))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "-")
}

// describeVisit says in a line what went wrong in a repository, or else what was done.
func describeVisit(v campaign.Visit) string {
	return text.Clip(ui.FirstLine(cmp.Or(v.Error, v.Summary)), maxLongDescription)
}
