package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/internal/workspace/judge"
)

func newVerifyCommand(inv *Invocation) *cobra.Command {
	l := &Launcher{Invocation: inv}
	cmd := &cobra.Command{
		Use:   "verify [RUN]",
		Short: "Check a run's change under today's settings, and deliver it",
		Long: `Check a run's change under today's settings, and deliver what passes. The changes that
verification rejected get another try. No model is called. After a batch with --pr, it
pushes the branches and updates the pull requests.

RUN is an id, or its start or end. The default is this project's latest run.`,
		Example:           "  muster verify\n  muster verify 7k2qfa --verify 'pytest -q'",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: CompleteRuns(inv),
	}
	l.Flags.addVerify(cmd)
	l.Flags.addYes(cmd)
	l.Flags.AddTarget(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		run, err := l.FindRun(optionalArg(args))
		if err != nil {
			return err
		}
		run, err = l.useRun(run)
		if err != nil {
			return err
		}
		config, err := l.configure(cmd)
		if err != nil {
			return err
		}
		progress := func(line string) { l.Note(report.Line(line, maxProgress)) }
		result := app.Verify(cmd.Context(), l.options(config, ui.NewProgress(l.Stderr)), run.ID, progress)
		l.Finish(cmd.Context(), result, Advice{})
		return nil
	}
	return cmd
}

// checkVerify is the doctor's trial of the project's check.
func checkVerify(ctx context.Context, project *app.Project) []diagnosis {
	baselines, told, err := project.Baselines(ctx)
	var report []diagnosis
	for _, b := range baselines {
		d := diagnosis{Name: "verify", Level: levelError, Message: b.Summary}
		if b.Passed {
			d.Level = levelOK
		} else if b.Usable {
			d.Level = levelWarning
		}
		report = append(report, d)
	}
	if err != nil {
		report = append(report, diagnosis{Name: "verify", Level: levelError, Message: err.Error()})
	}
	if len(report) == 0 {
		report = append(report, diagnosis{Name: "verify", Level: levelWarning, Message: "there is no command to try before a change; set verify in muster.yaml"})
	}
	for _, notice := range told {
		if !slices.ContainsFunc(baselines, func(b judge.Baseline) bool { return b.Summary == notice }) {
			report[0].Details = append(report[0].Details, notice)
		}
	}
	return report
}
