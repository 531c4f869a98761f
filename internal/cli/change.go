package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/internal/workspace/delivery"
)

// changeCommand is what diff, apply, commit and undo share. Each works on the change of one run.
type changeCommand struct {
	*Invocation
	// writes says that the command changes files. The run must then have ended, and must have a change.
	writes bool
	// undoes makes the default run the one that was delivered last.
	undoes bool
	// commits makes the undo of a committed run count as a delivery, since there is a revert to commit.
	commits bool
	// dependents are those of the task that is being undone.
	dependents []string
}

// define returns a command that finds the run and opens its change, and leaves the rest to work.
func (c changeCommand) define(name, short string, work func(context.Context, runs.Run, *delivery.Change) error) *cobra.Command {
	find := c.FindRun
	byDefault := "this project's latest run"
	if c.undoes {
		find = c.findDelivered
		byDefault = "the run that was delivered last in this project"
	}
	return &cobra.Command{
		Use:               name + " [RUN]",
		Short:             short,
		Long:              short + ".\n\nRUN is an id, or its start or end. The default is " + byDefault + ".",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: CompleteRuns(c.Invocation),
		RunE: func(cmd *cobra.Command, args []string) error {
			run, err := find(optionalArg(args))
			if err != nil {
				return err
			}
			err = c.useChange(cmd.Context(), run, c.writes, func(change *delivery.Change) error {
				change.Waiter.Notify = c.Note
				return work(cmd.Context(), run, change)
			})
			if errors.Is(err, os.ErrNotExist) && !delivery.Recorded(run) {
				return c.reportNoChange(run)
			}
			return err
		},
	}
}

// useChange calls work with the change of run. With writes, it holds the run meanwhile.
func (inv *Invocation) useChange(ctx context.Context, run runs.Run, writes bool, work func(*delivery.Change) error) error {
	if writes {
		release, err := run.Hold()
		if err != nil {
			return err
		}
		defer func() { _ = release() }() // the process's end releases it too
	}
	change, err := delivery.Open(ctx, inv.State(), run, inv.Env)
	if err != nil {
		return Failed(err)
	}
	change.Request = app.Requests(run)
	err = work(change)
	return errors.Join(err, change.Close())
}

// reportNoChange answers for a run in which no writer had a slot.
func (c changeCommand) reportNoChange(run runs.Run) error {
	message := fmt.Sprintf("run %s has no recorded change: it changed nothing, or worked in place", run.ID)
	all := c.State().List()
	hasChange := func(other runs.Run) bool { return other.Project == run.Project && delivery.Recorded(other) }
	if i := slices.IndexFunc(all, hasChange); i >= 0 {
		message += ". The latest run that has one is " + all[i].ID
	}
	if c.writes {
		return errors.New(message)
	}
	c.Note(message)
	c.PrintJSON(changeReport{Run: run.ID, Files: []string{}, Changes: []changeset.FileChange{}})
	return nil
}

// destinationOf words where a delivery of run went. Its record has the plain branch, even if --split or --pr has published it.
func destinationOf(run runs.Run, recorded string) (to string, published bool) {
	saved, _ := run.Settings() // without them, the record stands
	branch, isBranch := strings.CutPrefix(recorded, "branch ")
	if !isBranch || !saved.PublishesAs(branch) {
		return recorded, false
	}
	return saved.Publish.Branches(branch), true
}

// changeReport is the JSON of diff, apply and undo.
type changeReport struct {
	Run        string                 `json:"run"`
	Error      *string                `json:"error"`
	Files      []string               `json:"files"`
	Changes    []changeset.FileChange `json:"changes"`
	Delivery   string                 `json:"delivery,omitempty"`
	Already    []string               `json:"already,omitempty"`
	Undone     []string               `json:"undone,omitempty"`
	Patches    []string               `json:"patches,omitempty"`
	Tasks      []taskReport           `json:"tasks,omitempty"`
	Dependents []string               `json:"dependents,omitempty"`
	Diff       string                 `json:"diff,omitempty"`
}

func newChangeReport(run runs.Run, change *delivery.Change, d changeset.Delivery) changeReport {
	to, _ := destinationOf(run, d.To)
	r := changeReport{
		Run:      run.ID,
		Files:    neverNil(pathsOf(d.Files)),
		Changes:  neverNil(d.Files),
		Delivery: to,
		Undone:   pathsOf(change.Record().UndoneFiles()),
		Patches:  change.Patches(),
	}
	if d.Problem != "" {
		r.Error = &d.Problem
	}
	return r
}

// printDelivery ends an apply or an undo. verb says which, in the past tense. already are the files that needed no write.
func (c changeCommand) printDelivery(run runs.Run, change *delivery.Change, d changeset.Delivery, verb string, already []string) {
	report := newChangeReport(run, change, d)
	report.Already = already
	report.Dependents = c.dependents
	c.PrintJSON(report)
	if len(d.Files) > 0 || d.Problem == "" {
		ui.PrintDelivery(c.textOut(), verb, run.ID, d, already)
	}
	if d.Problem != "" {
		c.Note(d.Problem)
		c.exitCode = exitIncomplete
	}
}

// tellTopAgent records what a command did to the user's files, so that a follow-up builds on what is there.
// A batch has no follow-ups.
func (c changeCommand) tellTopAgent(run runs.Run, command, message string) {
	if batch, _ := run.Batch(); batch != nil {
		return
	}
	if err := journal.Tell(run.Dir, message); err != nil {
		c.Note(fmt.Sprintf("a follow-up of this run will not know of the %s: %v", command, err))
	}
}

// undoneMessage is what the top agent is told after an undo.
func undoneMessage(files []changeset.FileChange) string {
	return fmt.Sprintf("(I undid the latest delivered change, to %s. Those edits are no longer in the project.)", text.List(pathsOf(files)))
}

func pathsOf(files []changeset.FileChange) []string {
	var paths []string
	for _, f := range files {
		paths = append(paths, f.Path)
	}
	return paths
}
