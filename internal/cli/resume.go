package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/orchestrator"
)

// findRun returns the run with that id, or for "" this project's latest.
func (a *program) findRun(id string) (runs.Run, error) {
	dir, err := filepath.Abs(a.dir)
	if err != nil {
		return runs.Run{}, err
	}
	return a.state().Find(dir, id)
}

func (a *program) resumeCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "resume [RUN] [MORE TO DO]",
		Short: "Continue a run that stopped, or follow up one that finished",
		Long: `Continue a run after a crash, an interrupt, a limit or an outage. Every agent goes on mid-task,
with its edits. The run keeps the flags that it had, unless you give them anew, but
a follow-up is planned first only with --plan.
With no more to do, it approves a plan, and on a terminal it reopens a chat.

RUN is an id, or its start or end. The default is this project's latest run.`,
		Example: `  muster resume
  muster resume --max-cost 10 --model corp/large
  muster resume 7k2qfa "Now add tests for it"`,
		ValidArgsFunction: a.completeRuns,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || strings.ContainsFunc(args[0], unicode.IsSpace) { // no id has a space
				args = append([]string{""}, args...)
			}
			run, err := a.findResumable(args[0])
			if err != nil {
				return err
			}
			return a.resume(cmd, f, run, strings.Join(args[1:], " "))
		},
	}
	a.addRunFlags(cmd, &f)
	f.addBatchFlags(cmd)
	return cmd
}

// findResumable is findRun, except that a project without runs takes the latest that was brought here for it.
func (a *program) findResumable(id string) (runs.Run, error) {
	run, err := a.findRun(id)
	if dir, _ := filepath.Abs(a.dir); err != nil && id == "" {
		for _, other := range a.state().List() {
			if a.state().Stranded(other) && a.fits(other, dir) {
				return other, nil
			}
		}
	}
	return run, err
}

// fits reports whether dir could be a copy of the run's project: it has the commit that the run began on.
func (a *program) fits(run runs.Run, dir string) bool {
	record, err := delivery.Load(run)
	if err != nil || record.Head == "" {
		return filepath.Base(run.Project) == filepath.Base(dir)
	}
	return a.git(dir, "cat-file", "-e", "--end-of-options", record.Head).Run() == nil
}

func (a *program) git(dir string, args ...string) *exec.Cmd {
	git := exec.Command("git", append([]string{"-C", dir}, args...)...)
	git.Env = a.Env
	return git
}

func (a *program) resume(cmd *cobra.Command, f runFlags, run runs.Run, message string) error {
	saved, err := run.Settings()
	if err != nil {
		return err
	}
	b, err := run.Batch()
	switch {
	case err != nil:
		return err
	case b != nil && f.plan:
		err = fmt.Errorf("run %s is a batch, which has no plan; leave out --plan", run.ID)
	case b != nil:
		a.reports, f.reports.prompt = &f.reports, b.Prompt
		err = f.checkBatchFlags()
	case f.control.Limit != 0 || f.control.MaxFailures != 0 || f.control.RetryFailed || f.reports != reports{}:
		err = fmt.Errorf("run %s is not a batch, so it takes none of --limit, --max-failures, --retry-failed, --junit and --summary", run.ID)
	}
	if dir, _ := filepath.Abs(a.dir); err == nil && !run.In(dir) && a.state().Stranded(run) && a.fits(run, dir) {
		a.note(fmt.Sprintf("run %s moves here from %s", run.ID, run.Project))
		run, err = a.state().Move(run, dir)
	}
	if err != nil {
		return err
	}
	a.dir, a.trustedBefore, a.resumed = run.Project, saved.Trusted, &run
	if info, err := os.Stat(saved.ConfigFile); a.configFile == "" && saved.ConfigFile != "" {
		if err != nil || !info.Mode().IsRegular() {
			return fmt.Errorf("the run's configuration %s is gone; name it with --config", saved.ConfigFile)
		}
		a.configFile = saved.ConfigFile
	}
	if a.Cluster != nil {
		return a.submit(cmd, f, func(ctx context.Context, s *cluster.Submitter) orchestrator.Result {
			return s.Attach(ctx, run, cmd.Name() != "attach")
		})
	}
	open := func(opts app.Options) (*app.Session, error) { return app.Reopen(opts, run.ID) }
	if saved.Chat && message == "" && a.canChat() {
		if run.Alive() {
			return fmt.Errorf("run %s is at work in another process; wait for that, or stop it", run.ID)
		}
		return a.chat(cmd, f, open)
	}
	return a.run(cmd, f, open, func(m *app.Session) orchestrator.Result { return m.Resume(cmd.Context(), message) })
}
