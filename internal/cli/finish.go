package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/muster/muster/internal/ui/tui"
	"github.com/muster/muster/orchestrator"
)

// Advice says what the user can do after a run.
type Advice struct {
	// Steps are listed under the result on a terminal.
	Steps []tui.Step
	// Note, if set, goes to standard error where the result is printed as plain lines or JSON.
	Note string
}

// Finish prints the result of a run with the advice, sets the exit code, and writes a batch's reports.
func (l *Launcher) Finish(ctx context.Context, result orchestrator.Result, advice Advice) {
	onTerminal := isTerminal(l.Stdout)
	live := onTerminal && l.screen != nil && result.Run != ""
	alreadyShown := onTerminal && l.planShown
	switch {
	case live && alreadyShown:
		l.screen.WriteSteps(l.Stdout, advice.Steps...)
	case live:
		l.screen.WriteResult(l.Stdout, result, advice.Steps...)
	default:
		if !alreadyShown {
			l.PrintResult(result)
		}
		if result.Error != nil {
			l.Note(*result.Error)
		}
		if advice.Note != "" {
			l.Note(advice.Note)
		}
	}

	status := result.Status
	if l.planInterrupted {
		status = orchestrator.StatusInterrupted
	}
	l.exitCode = exitCodeFor(ctx, status)
	writeReports(l.Invocation, result)
}

// Advise returns the usual advice for a result. program is the command that can resume the run.
func Advise(program string, r orchestrator.Result) Advice {
	advice := Advice{Steps: nextSteps(program, r)}
	switch {
	case r.Status == orchestrator.StatusPlanned:
		advice.Note = fmt.Sprintf(`nothing has changed; muster resume %[1]s approves the plan, and muster resume %[1]s "CHANGE" revises it`, r.Run)
	case r.Run != "" && r.Status.Resumable():
		advice.Note = howToResume(program, r.Run)
	}
	return advice
}

func howToResume(program, runID string) string {
	return fmt.Sprintf("%s resume %s continues the run, and muster apply takes what has landed", program, runID)
}

func nextSteps(program string, r orchestrator.Result) []tui.Step {
	id := ShortID(r.Run)
	resume := program + " resume " + id
	apply := tui.Step{Command: "muster apply " + id, Does: "takes what has landed"}
	switch {
	case r.Status == orchestrator.StatusPlanned:
		return []tui.Step{
			{Command: resume, Does: "carries out the plan"},
			{Command: resume + ` "CHANGE"`, Does: "revises it"},
		}
	case r.Status == orchestrator.StatusBudget:
		return []tui.Step{{Command: resume, Does: "continues, given a higher limit"}, apply}
	case r.Status.Resumable():
		return []tui.Step{{Command: resume, Does: "continues the run"}, apply}
	}

	var steps []tui.Step
	if len(r.Changes) > 0 && r.Delivery != "" {
		steps = append(steps, tui.Step{Command: "muster diff " + id, Does: "shows the change"})
	}
	switch {
	case r.Items == nil:
		steps = append(steps, tui.Step{Command: resume + ` "MORE"`, Does: "follows it up"})
	case r.NoModel: // a resume would fail in the same way, and the result says what helps
	case r.Status == orchestrator.StatusIncomplete:
		steps = append(steps, tui.Step{Command: resume + " --retry-failed", Does: "does what is left"})
	}
	return steps
}

// ShortID returns the random end of a run's id, which commands take in its place.
func ShortID(id string) string {
	return id[strings.LastIndexByte(id, '-')+1:]
}

// Exit codes.
const (
	exitDone        = 0
	exitIncomplete  = 1
	exitInvalid     = 2
	exitBudget      = 3
	exitFailed      = 4
	exitInterrupted = 130
)

// failure is an error that [Failed] has marked.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// Failed marks err as a fault of the machine or of a server, which exits 4.
// Any other error of a command counts as bad usage, and exits 2.
func Failed(err error) error {
	return failure{err}
}

// Exit prints err, which is from [Invocation.Execute] and may be nil, and returns the exit code.
func (inv *Invocation) Exit(ctx context.Context, err error) int {
	if err != nil {
		status := orchestrator.StatusInvalid
		if ctx.Err() != nil {
			status = orchestrator.StatusInterrupted
		} else if _, ok := errors.AsType[failure](err); ok {
			status = orchestrator.StatusFailed
		}
		launcher := Launcher{Invocation: inv}
		launcher.Finish(ctx, resultWithoutRun(status, strings.TrimSpace(err.Error())), Advice{})
	}
	for _, release := range inv.claims {
		release()
	}
	if writeErr := inv.checkedStdout.err.Load(); writeErr != nil {
		inv.Note(fmt.Sprintf("the output is not whole: %v. Make room, or send it elsewhere", *writeErr))
		if inv.exitCode == exitDone || inv.exitCode == exitInvalid {
			return exitFailed
		}
	}
	return inv.exitCode
}

// resultWithoutRun is the result of a command that ended before any run began.
func resultWithoutRun(status orchestrator.Status, reason string) orchestrator.Result {
	return new(orchestrator.State).Summarize(status, reason)
}

// failUnlessFailing makes a command that would have succeeded exit 4, and keeps any other exit code.
func (inv *Invocation) failUnlessFailing() {
	if inv.exitCode == exitDone {
		inv.exitCode = exitFailed
	}
}

func exitCodeFor(ctx context.Context, status orchestrator.Status) int {
	switch status {
	case orchestrator.StatusIncomplete:
		return exitIncomplete
	case orchestrator.StatusInvalid:
		return exitInvalid
	case orchestrator.StatusBudget:
		return exitBudget
	case orchestrator.StatusFailed:
		return exitFailed
	case orchestrator.StatusInterrupted:
		if signal, ok := endingSignal(ctx); ok {
			return signal.exitCode()
		}
		return exitInterrupted
	default:
		return exitDone
	}
}
