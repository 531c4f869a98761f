package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/muster/muster/orchestrator"
)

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

// Failed marks err as a fault of the machine or of a server, which exits 4.
// Any other error of a command counts as bad usage, and exits 2.
func Failed(err error) error {
	return failure{err}
}

// Exit prints err, which is from [Invocation.Execute] and may be nil, and returns the exit code.
func (inv *Invocation) Exit(ctx context.Context, err error) int {
	if err != nil {
		result := resultWithoutRun(errorStatus(ctx, err), strings.TrimSpace(err.Error()))
		inv.finishWithoutRun(ctx, result)
	}
	if writeErr := inv.checkedStdout.firstError(); writeErr != nil {
		inv.Note(fmt.Sprintf("the output is not whole: %v. Make room, or send it elsewhere", writeErr))
		if inv.exitCode == exitDone || inv.exitCode == exitInvalid {
			return exitFailed
		}
	}
	return inv.exitCode
}

func errorStatus(ctx context.Context, err error) orchestrator.Status {
	if ctx.Err() != nil {
		return orchestrator.StatusInterrupted
	}
	if _, ok := errors.AsType[failure](err); ok {
		return orchestrator.StatusFailed
	}
	return orchestrator.StatusInvalid
}

// resultWithoutRun is the result of a command that ended before any run began.
func resultWithoutRun(status orchestrator.Status, reason string) orchestrator.Result {
	return new(orchestrator.State).Summarize(status, reason)
}

// finishWithoutRun is [Launcher.Finish] for a result from [resultWithoutRun].
func (inv *Invocation) finishWithoutRun(ctx context.Context, result orchestrator.Result) {
	inv.PrintResult(result)
	if result.Error != nil {
		inv.Note(*result.Error)
	}
	inv.exitCode = exitCodeFor(ctx, result.Status)
	writeReports(inv, result)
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
