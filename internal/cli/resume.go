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

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/orchestrator"
)

func newResumeCommand(inv *Invocation) *cobra.Command {
	l := &Launcher{Invocation: inv}
	cmd := &cobra.Command{
		Use:   "resume [RUN] [MORE TO DO]",
		Short: "Continue a run that stopped, or follow up one that finished",
		Long: `Continue a run after a crash, an interrupt, a limit or an outage. Every agent goes on mid-task,
with its edits. The run keeps the flags that it had, unless you give them anew, so
after --plan each follow-up is planned first, until you pass --plan=false.
With no more to do, it approves a plan, and on a terminal it reopens a chat.

RUN is an id, or its start or end. The default is this project's latest run.`,
		Example: `  muster resume
  muster resume --max-cost 10 --model corp/large
  muster resume 7k2qfa "Now add tests for it"
  muster resume --redo src/a.go "Keep the old name as an alias" --drop src/b.go`,
		ValidArgsFunction: CompleteRuns(inv),
	}
	l.Flags.AddForResume(inv, cmd)
	l.Flags.addCommit(cmd)
	l.Flags.addRemote(cmd)
	l.Flags.addPreview(cmd)
	var amending amendFlags
	amending.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(amending.amendments) > 0 {
			return l.amend(cmd, &amending, args)
		}
		id := ""
		if len(args) > 0 && !strings.ContainsFunc(args[0], unicode.IsSpace) { // no id has a space
			id = args[0]
			args = args[1:]
		}
		run, err := l.findResumable(id)
		if err != nil {
			return err
		}
		return l.resume(cmd, l.lastOfSeries(run), strings.Join(args, " "))
	}
	return cmd
}

// findResumable is [Invocation.FindRun], except that a project without runs takes the latest run that can move to it.
func (l *Launcher) findResumable(id string) (runs.Run, error) {
	run, err := l.FindRun(id)
	if err == nil || id != "" {
		return run, err
	}
	for _, other := range l.State().List() {
		if l.canMove(other) {
			return other, nil
		}
	}
	return run, err
}

// resumedRun is a run that is about to go on, with the settings that it had.
type resumedRun struct {
	runs.Run
	settings runs.Settings
}

// resume continues a run on this machine, with a message if there is more to do.
func (l *Launcher) resume(cmd *cobra.Command, run runs.Run, message string) error {
	run, err := l.PrepareResume(run)
	if err != nil {
		return err
	}
	if l.Flags.preview {
		return l.previewResume(cmd)
	}
	if l.resumed.settings.Chat && message == "" && l.canChat() {
		if run.Alive() {
			return fmt.Errorf("run %s is at work in another process; wait for that, or stop it", run.ID)
		}
		return runChat(cmd, l)
	}
	if message != "" && !cmd.Flags().Changed("plan") {
		l.Flags.plan = plansFirst(run)
	}
	return l.runSession(cmd, func(ctx context.Context, session *app.Session) orchestrator.Result {
		return session.Resume(ctx, message)
	})
}

// PrepareResume checks that the flags suit run, and switches to the run's project, configuration file and trust.
// A run that was copied from another machine first moves to this project, so use the run that is returned.
func (l *Launcher) PrepareResume(run runs.Run) (runs.Run, error) {
	if err := l.checkResumeFlags(run); err != nil {
		return run, err
	}
	return l.useRun(run)
}

// useRun is [Launcher.PrepareResume] without the check of the flags.
func (l *Launcher) useRun(run runs.Run) (runs.Run, error) {
	settings, err := run.Settings()
	if err != nil {
		return run, err
	}
	dir := l.projectDir()
	if !run.In(dir) && l.canMove(run) {
		l.Note(fmt.Sprintf("run %s moves here from %s", run.ID, run.Project))
		run, err = l.State().Move(run, dir)
		if err != nil {
			return run, err
		}
	}
	l.Dir = run.Project
	l.resumed = resumedRun{Run: run, settings: settings}
	if l.ConfigFile == "" && settings.ConfigFile != "" {
		info, err := os.Stat(settings.ConfigFile)
		if err != nil || !info.Mode().IsRegular() {
			return run, fmt.Errorf("the run's configuration %s is gone; name it with --config", settings.ConfigFile)
		}
		l.ConfigFile = settings.ConfigFile
	}
	return run, nil
}

// checkResumeFlags refuses the flags that are for another kind of run. For a batch it calls [Launcher.BeginBatch].
func (l *Launcher) checkResumeFlags(run runs.Run) error {
	saved, err := run.Batch()
	switch {
	case err != nil:
		return err
	case saved != nil && l.Flags.plan:
		return fmt.Errorf("run %s is a batch, which has no plan; leave out --plan", run.ID)
	case saved != nil && l.Flags.model != "" && l.Flags.model != app.NoModel && lacksPrompt(run, saved):
		return noPromptError(run)
	case saved != nil:
		l.SetBatchPrompt(saved.Prompt)
		return l.BeginBatch()
	case l.Flags.control != batch.Control{} || l.Flags.WantsReports():
		return fmt.Errorf("run %s is not a batch, so it takes none of --limit, --max-failures, --retry-failed, --junit and --summary", run.ID)
	}
	return nil
}

// lacksPrompt reports whether run, whose batch is b, was given only a codemod.
func lacksPrompt(run runs.Run, b *runs.Batch) bool {
	// A secret is stored in one form in the prompt, and in another in the command.
	prompt, _, _ := strings.Cut(b.Prompt, secret.Mark)
	standIn, _, _ := strings.Cut(promptForExec(b.Exec), secret.Mark)
	return b.Exec != "" && prompt == standIn && hadNoModel(run)
}

func noPromptError(run runs.Run) error {
	if run.OnCluster() {
		return fmt.Errorf("run %s has no prompt, so a model would not know what to do; submit a new batch with one", run.ID)
	}
	return fmt.Errorf("run %s has no prompt, so a model would not know what to do; "+
		"run its muster batch command again with a prompt, --model NAME and --retry-failed, which keeps what has passed", run.ID)
}

// canMove reports whether run has lost its project, and this project could be a copy of that one:
// it has the commit that the run began on or, if there was none, the same name.
func (inv *Invocation) canMove(run runs.Run) bool {
	if !inv.State().Stranded(run) {
		return false
	}
	record, err := delivery.Load(run)
	if err != nil || record.Head == "" {
		return filepath.Base(run.Project) == filepath.Base(inv.projectDir())
	}
	return inv.git("cat-file", "-e", "--end-of-options", record.Head).Run() == nil
}

// git returns a git command in the project.
func (inv *Invocation) git(args ...string) *exec.Cmd {
	git := exec.Command("git", append([]string{"-C", inv.Dir}, args...)...)
	git.Env = inv.Env
	return git
}
