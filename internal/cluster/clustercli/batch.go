package clustercli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/cli"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/ui/tui"
	"github.com/muster/muster/orchestrator"
)

// newBatchCommand returns muster's own batch command, with the cluster to run it.
func newBatchCommand(c client) *cobra.Command {
	l := newLauncher(c)
	cmd := cli.NewBatchCommand(l.Launcher, l)
	cmd.Example = strings.ReplaceAll(cmd.Example, "muster batch", "muster-cluster batch")
	cmd.Long = strings.ReplaceAll(cmd.Long, "muster resume", "muster-cluster resume") + "\nCtrl-C leaves the batch running."
	l.addSubmitFlags(cmd)
	return cmd
}

// minLostAfter leaves a heartbeat time to be answered.
const minLostAfter = 3 * time.Second

// launcher is what batch, attach and resume share: each follows a batch that the cluster
// works on, and prints its result. It is a [cli.BatchRunner].
type launcher struct {
	*cli.Launcher
	client  client
	choices cluster.Choices
}

func newLauncher(c client) *launcher {
	return &launcher{Launcher: &cli.Launcher{Invocation: c.Invocation}, client: c}
}

// addSubmitFlags adds the flags of a command that submits items. cmd must have --parallel already.
func (l *launcher) addSubmitFlags(cmd *cobra.Command) {
	addRemoteFlag(cmd, &l.choices.Remote)
	flags := cmd.Flags()
	flags.StringVar(&l.choices.Queue, "queue", "", "the `name` of the task queue that the workers serve (default muster)")
	flags.DurationVar(&l.choices.LostAfter, "lost-after", 0, "give a worker's items to others after this `duration` of silence (default 1m)")
	flags.BoolVar(&l.choices.Detach, "detach", false, "print the batch's id and leave it running")
	flags.Lookup("parallel").Usage = fmt.Sprintf("have at most `N` items under way on all workers together (default %d)", cluster.DefaultWindow)
}

// Start submits a new batch.
func (l *launcher) Start(cmd *cobra.Command, spec app.Batch) error {
	return l.follow(cmd, func(ctx context.Context, s *cluster.Submitter) orchestrator.Result {
		return s.Batch(ctx, spec)
	})
}

// Owns reports whether run is a batch of the cluster.
func (l *launcher) Owns(run runs.Run) bool {
	return run.OnCluster()
}

// Resume submits what is left of a batch.
func (l *launcher) Resume(cmd *cobra.Command, run runs.Run) error {
	return l.attach(cmd, run, true)
}

// attach follows a batch that has a run on this machine. With resubmit, a batch that has stopped starts again.
func (l *launcher) attach(cmd *cobra.Command, run runs.Run, resubmit bool) error {
	run, err := l.PrepareResume(run)
	if err != nil {
		return err
	}
	return l.follow(cmd, func(ctx context.Context, s *cluster.Submitter) orchestrator.Result {
		return s.Attach(ctx, run, resubmit)
	})
}

// follow gives work a submitter, shows its progress, and prints its result.
func (l *launcher) follow(cmd *cobra.Command, work func(context.Context, *cluster.Submitter) orchestrator.Result) error {
	l.choices.Window = l.Flags.Parallel()
	switch {
	case l.choices.Window > cluster.MaxWindow:
		return fmt.Errorf("--parallel can be %d at most; submit several batches with --shard for more", cluster.MaxWindow)
	case l.choices.Detach && l.Flags.WantsReports():
		l.SkipReports()
		return errors.New("a detached batch has nothing to report yet; give --junit and --summary to muster-cluster attach")
	case cmd.Flags().Changed("lost-after") && l.choices.LostAfter < minLostAfter:
		return fmt.Errorf("--lost-after must be %s at least, not %s", minLostAfter, l.choices.LostAfter)
	}
	engine, err := l.client.connect(cmd.Context())
	if err != nil {
		return err
	}
	defer engine.Close()
	opts, err := l.Prepare(cmd)
	if err != nil {
		return err
	}
	submitter := &cluster.Submitter{Engine: engine, Choices: l.choices, Options: opts}
	result := l.Watch(cmd.Context(), func(ctx context.Context) orchestrator.Result { return work(ctx, submitter) })
	l.finish(cmd.Context(), result, submitter.LeftRunning())
	return nil
}

// finish prints the result. leftRunning says that the command was interrupted while its batch was not.
func (l *launcher) finish(ctx context.Context, result orchestrator.Result, leftRunning bool) {
	switch {
	// A detached batch exits 0, and writes no report.
	case result.Status == cluster.StatusDetached && l.WantsJSON():
		l.PrintResult(result)
	case result.Status == cluster.StatusDetached:
		l.PrintText("%s\n", result.Run)
		howToAttach := result.Notices[len(result.Notices)-1]
		l.Note(howToAttach)
	case leftRunning:
		id := cli.ShortID(result.Run)
		l.Finish(ctx, result, cli.Advice{Steps: []tui.Step{
			{Command: programName + " attach " + id, Does: "follows the batch again"},
			{Command: programName + " cancel " + id, Does: "stops it"},
		}})
	default:
		l.Finish(ctx, result, cli.Advise(programName, result))
	}
}
