package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/internal/workspace/delivery"
)

func (a *program) state() runs.State { return runs.State(a.Env.StateDir()) }

func (a *program) note(s string) { fmt.Fprintf(a.Stderr, "muster: %s\n", report.Inert(s)) }

func addTargetFlags(cmd *cobra.Command, target *delivery.Target) {
	cmd.Flags().StringVar(&target.Branch, "branch", "", "deliver to a new branch of this `name`, one commit a task, and leave your files alone")
	cmd.Flags().StringVar(&target.Patch, "patch", "", "deliver to a patch `file`, and leave your files alone")
}

// changeCommand builds a command that works on the change of one run. With exclusive, that run must have ended.
func (a *program) changeCommand(use, short string, exclusive bool, work func(context.Context, runs.Run, *delivery.Change) error) *cobra.Command {
	return &cobra.Command{
		Use: use + " [RUN]", Short: short, Long: short + ".\n\nRUN is an id, or its start or end. The default is this project's latest run.",
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: a.completeRuns,
		RunE: func(cmd *cobra.Command, args []string) error {
			run, err := a.findRun(strings.Join(args, ""))
			if err != nil {
				return err
			}
			if exclusive {
				release, err := run.Hold()
				if err != nil {
					return err
				}
				defer func() { _ = release() }() // the process's end releases it too
			}
			change, err := delivery.Open(cmd.Context(), a.state(), run, a.Env)
			if errors.Is(err, os.ErrNotExist) && !delivery.Recorded(run) {
				return a.noChange(run, exclusive)
			}
			if err != nil {
				return failed{err}
			}
			return errors.Join(work(cmd.Context(), run, change), change.Close())
		},
	}
}

// noChange answers for a run in which no writer had a slot.
func (a *program) noChange(run runs.Run, required bool) error {
	message := fmt.Sprintf("run %s has no recorded change: it changed nothing, or worked in place", run.ID)
	all := a.state().List()
	if i := slices.IndexFunc(all, func(r runs.Run) bool { return r.Project == run.Project && delivery.Recorded(r) }); i >= 0 {
		message += ". The latest run that has one is " + all[i].ID
	}
	if required {
		return errors.New(message)
	}
	a.note(message)
	if a.wantsJSON() {
		a.printJSON(changeReport{Run: run.ID, Files: []string{}, Changes: []changeset.FileChange{}})
	}
	return nil
}

func (a *program) completeRuns(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	dir, _ := filepath.Abs(a.dir) // without it nothing matches
	var ids []string
	for _, run := range a.state().List() {
		if run.Project == dir {
			ids = append(ids, run.ID)
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

// changeReport is the JSON of diff, apply and undo.
type changeReport struct {
	Run      string                 `json:"run"`
	Error    *string                `json:"error"`
	Files    []string               `json:"files"`
	Changes  []changeset.FileChange `json:"changes"`
	Delivery string                 `json:"delivery,omitempty"`
	Patches  []string               `json:"patches,omitempty"`
	Diff     string                 `json:"diff,omitempty"`
}

func reportChange(run runs.Run, change *delivery.Change, d changeset.Delivery) changeReport {
	r := changeReport{Run: run.ID, Files: []string{}, Changes: append([]changeset.FileChange{}, d.Files...), Delivery: d.To, Patches: change.Patches()}
	for _, f := range d.Files {
		r.Files = append(r.Files, f.Path)
	}
	if d.Problem != "" {
		r.Error = &d.Problem
	}
	return r
}

func (a *program) diffCommand() *cobra.Command {
	return a.changeCommand("diff", "Show what a run changed", false, func(ctx context.Context, run runs.Run, change *delivery.Change) error {
		record := change.Record()
		var patch strings.Builder
		var files []changeset.FileChange
		for _, round := range record.Rounds() {
			more, err := change.Files(ctx, round[0], round[1])
			if err = cmp.Or(err, change.Store.Patch(ctx, &patch, round[0], round[1])); err != nil {
				return failed{err}
			}
			files = append(files, more...)
		}
		switch {
		case a.wantsJSON():
			report := reportChange(run, change, changeset.Delivery{Files: files, To: record.To})
			report.Diff = patch.String()
			a.printJSON(report)
			return nil
		case isTerminal(a.Stdout):
			a.printf("%s", patch.String())
		default: // byte for byte, so that it applies
			fmt.Fprint(a.Stdout, patch.String())
		}
		for _, path := range change.Patches() {
			a.note("work that was not delivered is in " + path)
		}
		return nil
	})
}

func (a *program) applyCommand() *cobra.Command {
	var target delivery.Target
	cmd := a.changeCommand("apply", "Deliver all that landed in a run", true, func(ctx context.Context, run runs.Run, change *delivery.Change) error {
		if err := target.CheckFor(ctx, a.state(), run, a.Env); err != nil {
			return err
		}
		record := change.Record()
		switch record.Verify {
		case changeset.VerifyFailed:
			a.note("this change fails verification")
		case "":
			a.note("the run ended before this change was verified")
		}
		d, err := change.Deliver(context.WithoutCancel(ctx), target, record.Tip, a.note)
		// An earlier delivery without its write has been undone, and the top agent was told so.
		_, had := record.Receipts[delivery.WorkingTree]
		if had && d.To == delivery.WorkingTree && !slices.ContainsFunc(record.Writes, func(w delivery.Write) bool { return w.Commit == record.Tip }) {
			a.tellOf(run, d, "apply", applied)
		}
		return a.printDelivery(run, change, d, "applied", err)
	})
	cmd.Example = "  muster apply\n  muster apply --branch retry-policy"
	addTargetFlags(cmd, &target)
	return cmd
}

func (a *program) undoCommand() *cobra.Command {
	return a.changeCommand("undo", "Take a run's change out of your files, and keep your later edits", true, func(ctx context.Context, run runs.Run, change *delivery.Change) error {
		if record := change.Record(); len(record.Writes) == 0 {
			reason := "it was not delivered to them, or is undone already"
			if record.To != "" && record.To != delivery.WorkingTree {
				reason = "it went to the " + record.To
			}
			return fmt.Errorf("your files hold nothing of run %s: %s", run.ID, reason)
		}
		d, err := change.Undo(context.WithoutCancel(ctx))
		a.tellOf(run, d, "undo", undone)
		return a.printDelivery(run, change, d, "undid", err)
	})
}

// tellOf leaves word of what a command did to the user's files, so that a follow-up builds on what is there.
func (a *program) tellOf(run runs.Run, d changeset.Delivery, command string, message func([]changeset.FileChange) string) {
	if batch, _ := run.Batch(); len(d.Files) == 0 || batch != nil {
		return
	}
	if err := journal.Tell(run.Dir, message(d.Files)); err != nil {
		a.note(fmt.Sprintf("a follow-up of this run will not know of the %s: %v", command, err))
	}
}

// undone is what the top agent is told after an undo.
func undone(files []changeset.FileChange) string {
	return fmt.Sprintf("(I undid the latest delivered change, to %s. Those edits are no longer in the project.)", listPaths(files))
}

// applied is what it is told when an apply brings in what its last delivery did not leave there.
func applied(files []changeset.FileChange) string {
	return fmt.Sprintf("(I have since applied your change to %s. Those edits are in the project now.)", listPaths(files))
}

func listPaths(files []changeset.FileChange) string {
	var paths []string
	for _, f := range files {
		paths = append(paths, f.Path)
	}
	return text.List(paths)
}

func (a *program) printDelivery(run runs.Run, change *delivery.Change, d changeset.Delivery, did string, err error) error {
	if err != nil {
		return failed{err}
	}
	if a.wantsJSON() {
		a.printJSON(reportChange(run, change, d))
	} else {
		ui.PrintDelivery(a.Stdout, did, run.ID, d)
	}
	if d.Problem != "" {
		a.note(d.Problem)
		a.exit = exitIncomplete
	}
	return nil
}
