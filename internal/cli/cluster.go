package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/orchestrator"
)

// minLostAfter leaves a heartbeat time to be answered.
const minLostAfter = 3 * time.Second

func (a *program) program() string {
	if a.Cluster != nil {
		return "muster-cluster"
	}
	return "muster"
}

func goesOn(r orchestrator.Result) bool {
	return r.Error != nil && strings.HasPrefix(*r.Error, cluster.GoesOn)
}

// asCluster turns the root command into muster-cluster.
func (a *program) asCluster(root *cobra.Command) *cobra.Command {
	root.Use, root.Short = a.program(), "Batches on many machines"
	root.Long = `muster-cluster runs a batch on many machines. Temporal schedules the work, and code travels through a git remote.
TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE, TEMPORAL_API_KEY and TEMPORAL_TLS* say how to reach the server.`
	root.Example = `  muster-cluster worker --parallel 8
  muster-cluster batch 'In {item}, replace io/ioutil' --grep io/ioutil --verify 'go test ./...' --remote origin`
	batch, resume := a.batchCommand(), a.clusterResumeCommand()
	batch.Example = strings.ReplaceAll(batch.Example, "muster batch", "muster-cluster batch")
	batch.Long = strings.ReplaceAll(batch.Long, "muster resume", "muster-cluster resume") + "\nCtrl-C leaves the batch running."
	for _, cmd := range []*cobra.Command{batch, resume} {
		flags := cmd.Flags()
		a.addRemoteFlag(cmd)
		flags.StringVar(&a.choices.Queue, "queue", "", "the `name` of the task queue that the workers serve (default muster)")
		flags.DurationVar(&a.choices.LostAfter, "lost-after", 0, "give a worker's items to others after this `duration` of silence (default 1m)")
		flags.BoolVar(&a.choices.Detach, "detach", false, "print the batch's id and leave it running")
		flags.Lookup("parallel").Usage = fmt.Sprintf("have at most `N` items under way on all workers together (default %d)", cluster.DefaultWindow)
	}
	root.AddCommand(a.workerCommand(), batch, a.statusCommand(), a.attachCommand(), a.cancelCommand(), resume, a.clusterTrustCommand())
	return root
}

func (a *program) addRemoteFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.choices.Remote, "remote", "", "the git remote that the code travels through: a `name`, URL or path (default origin, or the batch's)")
}

// withEngine calls use with a connection to the server.
func (a *program) withEngine(ctx context.Context, use func(cluster.Engine) error) error {
	engine, err := a.Cluster(ctx, a.Env, a.logger(a.Stderr))
	if err != nil {
		return failed{err}
	}
	defer engine.Close()
	return use(engine)
}

// submit shows what work does with a submitter.
func (a *program) submit(cmd *cobra.Command, f runFlags, work func(context.Context, *cluster.Submitter) orchestrator.Result) error {
	switch a.choices.Window = f.parallel; {
	case f.parallel > cluster.MaxWindow:
		return fmt.Errorf("--parallel can be %d at most; submit several batches with --shard for more", cluster.MaxWindow)
	case a.choices.Detach && (f.reports.junit != "" || f.reports.summary != ""):
		a.reports = nil
		return errors.New("a detached batch has nothing to report yet; give --junit and --summary to muster-cluster attach")
	case cmd.Flags().Changed("lost-after") && a.choices.LostAfter < minLostAfter:
		return fmt.Errorf("--lost-after must be %s at least, not %s", minLostAfter, a.choices.LostAfter)
	}
	return a.withEngine(cmd.Context(), func(engine cluster.Engine) error {
		return a.watch(cmd, f, func(opts app.Options) (func(context.Context) orchestrator.Result, error) {
			return func(ctx context.Context) orchestrator.Result {
				return work(ctx, &cluster.Submitter{Engine: engine, Choices: a.choices, Options: opts})
			}, nil
		})
	})
}

// findBatch returns the id of the batch that args name, or of this project's latest. known says that it is a run here.
func (a *program) findBatch(ctx context.Context, args []string) (id string, known bool, err error) {
	if len(args) == 0 {
		dir, err := filepath.Abs(a.dir)
		for _, run := range a.state().List() {
			if away, _ := run.Cluster(); away != nil && err == nil && run.In(dir) {
				return run.ID, true, nil
			}
		}
		return "", false, errors.New("no batch was submitted from this project; name one that muster-cluster status lists")
	}
	if run, err := a.findRun(args[0]); err == nil && !run.Started.IsZero() {
		return run.ID, true, nil
	}
	id = args[0]
	err = a.withEngine(ctx, func(engine cluster.Engine) error {
		if _, err := engine.Status(ctx, id); !errors.Is(err, cluster.ErrUnknown) {
			return err
		}
		list, err := engine.List(ctx)
		for _, s := range list {
			if strings.HasSuffix(s.Batch, "-"+id) {
				id = s.Batch
				return nil
			}
		}
		return cmp.Or(err, fmt.Errorf("there is no batch %q here or on the server; muster-cluster status lists them", id))
	})
	return id, false, err
}

func (a *program) attachCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use: "attach [BATCH]", Short: "Follow a batch to its end, and deliver its change", Args: cobra.MaximumNArgs(1), ValidArgsFunction: a.completeRuns,
		Long: "Follow a batch to its end, and deliver its change. It works in any clone of the project, on any machine.\nThe default is this project's latest batch.",
		RunE: func(cmd *cobra.Command, args []string) error {
			id, known, err := a.findBatch(cmd.Context(), args)
			if err != nil {
				return err
			}
			if run, err := a.findRun(id); known && err == nil {
				return a.resume(cmd, f, run, "")
			}
			a.reports = &f.reports
			if err := f.checkBatchFlags(); err != nil {
				return err
			}
			return a.submit(cmd, f, func(ctx context.Context, s *cluster.Submitter) orchestrator.Result {
				result := s.Adopt(ctx, id)
				if run, err := a.findRun(id); err == nil {
					if b, _ := run.Batch(); b != nil {
						f.reports.prompt = b.Prompt
					}
				}
				return result
			})
		},
	}
	f.addReportFlags(cmd)
	a.addRemoteFlag(cmd)
	addTargetFlags(cmd, &f.target)
	return cmd
}

func (a *program) clusterResumeCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use: "resume [BATCH]", Short: "Submit what is left of a batch that has stopped", Args: cobra.MaximumNArgs(1), ValidArgsFunction: a.completeRuns,
		Long:    "Submit what is left of a batch after a cancel, a limit or a fault. Each item goes on mid-task.\nThe batch keeps the flags that it had, unless you give them anew.",
		Example: "  muster-cluster resume --max-cost 200\n  muster-cluster resume 7k2qfa --retry-failed",
		RunE: func(cmd *cobra.Command, args []string) error {
			id, known, err := a.findBatch(cmd.Context(), args)
			if err == nil && !known {
				err = fmt.Errorf("batch %[1]s was submitted elsewhere; muster-cluster attach %[1]s brings it here first", id)
			}
			if err != nil {
				return err
			}
			run, err := a.findRun(id)
			if err != nil {
				return err
			}
			return a.resume(cmd, f, run, "")
		},
	}
	a.addRunFlags(cmd, &f)
	f.addBatchFlags(cmd)
	return cmd
}
