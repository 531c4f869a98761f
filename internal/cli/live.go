package cli

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/internal/ui/tui"
	"github.com/muster/muster/orchestrator"
)

// view shows a run's events, and the log among them.
type view interface {
	io.Writer
	Observe(orchestrator.Event)
}

// canDraw reports whether standard error takes a live view.
func (a *program) canDraw() bool {
	out, ok := a.Stderr.(*os.File)
	return ok && !a.wantsJSON() && tui.Usable(out, a.Env.Get("TERM"))
}

// newScreen sets a.screen. With commands, it is that of a chat.
func (a *program) newScreen(commands func() []tui.Step) {
	opts := tui.Options{Out: a.Stderr.(*os.File), Env: a.Env.List(), Abort: func() { a.abort(syscall.SIGINT) }}
	if isTerminal(a.Stdin) {
		opts.In = a.Stdin.(*os.File)
	}
	if commands != nil {
		opts.Chat, opts.Commands, opts.History = true, commands, filepath.Join(a.Env.StateDir(), "history.jsonl")
	}
	a.screen = tui.New(opts)
}

// startScreen takes over the terminal until stop is called, which it may be more than once.
func (a *program) startScreen() (stop func()) {
	a.screen.Start()
	unwatch := onFatalSignal(a.abort)
	return func() {
		a.screen.Close()
		unwatch()
	}
}

// abort ends the process at once, as the signal would have, but with the terminal restored.
func (a *program) abort(s syscall.Signal) {
	a.screen.Kill()
	die(s)
}

// recall gives the screen a run's past, and each event of it to also.
func (a *program) recall(run runs.Run, also func(orchestrator.Event)) error {
	return journal.Read(run.Dir, func(e orchestrator.Event) {
		a.screen.Recall(e)
		also(e)
	})
}

// newView chooses how a run is shown. Call start before the run, and what that returns after it.
func (a *program) newView() (v view, start func() (stop func())) {
	switch {
	case a.canDraw():
		if a.newScreen(nil); a.resumed != nil {
			_ = a.recall(*a.resumed, func(orchestrator.Event) {}) // the resume reports any damage
		}
		return a.screen, a.startScreen
	case a.reports != nil:
		lines := ui.NewBatch(a.Stderr)
		return lines, func() func() { return lines.Close }
	}
	return ui.NewProgress(a.Stderr), func() func() { return func() {} }
}

// reviewPlan has the user approve or revise a plan for as long as the run ends with one.
func (a *program) reviewPlan(ctx context.Context, m *app.Session, result orchestrator.Result) orchestrator.Result {
	for result.Status == orchestrator.StatusPlanned && a.interactive() && !a.wantsJSON() {
		var answer tui.Answer
		if a.screen != nil {
			a.screen.Result(result)
			answer = a.screen.Ask(ctx, planQuestion())
		} else {
			ui.PrintResult(a.Stderr, result)
			answer = a.terminal().askPlan(ctx)
		}
		if answer.Choice != "yes" && answer.Text == "" {
			a.planShown = true
			break
		}
		result = m.Resume(ctx, answer.Text)
	}
	return result
}

func planQuestion() tui.Question {
	return tui.Question{Prompt: "Carry out this plan?", Choices: []string{"yes", "no"}, Free: "say what to change"}
}

// shortID is the random end of a run's id, which commands take in its place.
func shortID(id string) string { return id[strings.LastIndexByte(id, '-')+1:] }

// nextSteps are the commands that follow a run on a terminal.
func (a *program) nextSteps(r orchestrator.Result) (steps []tui.Step) {
	add := func(command, more, does string) {
		program := "muster"
		if command == "resume" || command == "attach" || command == "cancel" {
			program = a.program()
		}
		steps = append(steps, tui.Step{Command: program + " " + command + " " + shortID(r.Run) + more, Does: does})
	}
	switch {
	case goesOn(r):
		add("attach", "", "follows the batch again")
		add("cancel", "", "stops it")
		return steps
	case r.Status == orchestrator.StatusPlanned:
		add("resume", "", "carries out the plan")
		add("resume", ` "CHANGE"`, "revises it")
		return steps
	case r.Status == orchestrator.StatusBudget:
		add("resume", "", "continues, given a higher limit")
		add("apply", "", "takes what has landed")
		return steps
	case r.Status.Resumable():
		add("resume", "", "continues the run")
		add("apply", "", "takes what has landed")
		return steps
	case len(r.Changes) > 0 && r.Delivery != "":
		add("diff", "", "shows the change")
	}
	switch {
	case r.Items == nil:
		add("resume", ` "MORE"`, "follows it up")
	case r.Status == orchestrator.StatusIncomplete:
		add("resume", " --retry-failed", "does what is left")
	}
	return steps
}
