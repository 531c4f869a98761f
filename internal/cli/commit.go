package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
)

// commitReport is the JSON of commit.
type commitReport struct {
	Run     string            `json:"run"`
	Error   *string           `json:"error"`
	Commits []delivery.Commit `json:"commits"`
}

func newCommitCommand(inv *Invocation) *cobra.Command {
	c := changeCommand{Invocation: inv, writes: true, undoes: true, commits: true}
	var subject string
	cmd := c.define("commit", "Commit a run's change, one commit a task, and leave your own work out", func(ctx context.Context, run runs.Run, change *delivery.Change) error {
		change.Subject = strings.TrimSpace(subject)
		if change.Subject == "" && subject != "" {
			return errors.New("--message is blank; give a subject, in which {title} stands for the task's title")
		}
		return c.commit(ctx, run, change)
	})
	cmd.Flags().StringVar(&subject, "message", "", "give each commit the subject `template`, in which {title} stands for the task's title")
	return cmd
}

func (c changeCommand) commit(ctx context.Context, run runs.Run, change *delivery.Change) error {
	if err := checkCommittable(ctx, change); err != nil {
		return err
	}
	made, err := change.Commit(ctx, c.Note)
	report := commitReport{Run: run.ID, Commits: neverNil(made)}
	problem := change.ReportCommits(made, err, func(line string) { c.PrintText("%s\n", text.OneLine(line)) })
	switch {
	case problem != "":
		report.Error = &problem
		c.Note(problem)
		c.exitCode = exitIncomplete
	case len(made) == 0:
		c.Note(nothingToCommit)
	}
	c.PrintJSON(report)
	return nil
}

const nothingToCommit = "there is nothing to commit: the branch has all that your files hold of the change"

// checkCommittable refuses a change that has never been in the user's files.
func checkCommittable(ctx context.Context, change *delivery.Change) error {
	record := change.Record()
	branch := change.OtherBranch(ctx)
	if err := change.Store.CheckCommit(ctx, branch); err != nil || branch != "" {
		return err
	}
	steps, err := change.Steps(ctx)
	switch {
	case err != nil:
		return Failed(err)
	case len(steps) == 0 || slices.ContainsFunc(steps, func(s delivery.Step) bool { return s.InFiles || s.Undone }):
		return nil
	case record.To != "" && record.To != delivery.WorkingTree:
		to, _ := destinationOf(change.Owner(), record.To)
		return fmt.Errorf("the change went to the %s; muster apply brings it to your files, and then it can be committed", to)
	}
	return errors.New("your files do not hold the whole change; muster apply delivers it, and then it can be committed")
}
