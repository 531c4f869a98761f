package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/ui"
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

// finish prints a result in the chosen form and sets the exit code.
func (a *program) finish(ctx context.Context, result orchestrator.Result) {
	switch {
	case a.screen == nil || result.Run == "" || result.Status == cluster.StatusDetached || !isTerminal(a.Stdout):
		a.printResult(result)
	case a.planShown:
		a.screen.WriteSteps(a.Stdout, a.nextSteps(result)...)
	default:
		a.screen.WriteResult(a.Stdout, result, a.nextSteps(result)...)
	}
	if a.setExit(ctx, result.Status); a.reports != nil && result.Status != cluster.StatusDetached {
		a.writeReports(result)
	}
}

func (a *program) setExit(ctx context.Context, status orchestrator.Status) {
	a.exit = map[orchestrator.Status]int{
		orchestrator.StatusDone:        exitDone,
		cluster.StatusDetached:         exitDone,
		orchestrator.StatusPlanned:     exitDone,
		orchestrator.StatusIncomplete:  exitIncomplete,
		orchestrator.StatusInvalid:     exitInvalid,
		orchestrator.StatusBudget:      exitBudget,
		orchestrator.StatusFailed:      exitFailed,
		orchestrator.StatusInterrupted: exitInterrupted,
	}[status]
	if a.planShown && ctx.Err() != nil {
		a.exit = exitInterrupted
	}
	if signal, ok := errors.AsType[signalled](context.Cause(ctx)); ok && a.exit == exitInterrupted {
		a.exit = signal.exitCode()
	}
}

// printResult is the result as JSON or as plain lines.
func (a *program) printResult(result orchestrator.Result) {
	began := result.Run != ""
	switch {
	case a.output.value == "json":
		a.printJSON(result)
	case a.output.value == "jsonl" && !began:
		a.printJSON(orchestrator.Event{Time: time.Now().UTC(), Type: orchestrator.EventRunFinished, Result: &result})
	case a.wantsJSON() || !began || a.planShown && isTerminal(a.Stdout):
	case result.Status == cluster.StatusDetached:
		a.printf("%s\n", result.Run)
		a.note(result.Notices[len(result.Notices)-1])
	case result.Items != nil:
		ui.PrintBatchResult(a.Stdout, result)
	default:
		ui.PrintResult(a.Stdout, result)
	}
	if result.Error != nil {
		a.note(*result.Error)
	}
	if began && result.Status.Resumable() && !goesOn(result) {
		a.note(howToResume(a.program(), result.Run))
	}
	if result.Status == orchestrator.StatusPlanned {
		a.note(fmt.Sprintf(`nothing has changed; muster resume %[1]s approves the plan, and muster resume %[1]s "CHANGE" revises it`, result.Run))
	}
}

func howToResume(program, run string) string {
	return fmt.Sprintf("%s resume %s continues the run, and muster apply takes what has landed", program, run)
}

// printJSON writes v on one line of standard output.
func (a *program) printJSON(v any) {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		fmt.Fprintf(a.Stderr, "muster: write the result: %v\n", err)
	}
	fmt.Fprint(a.Stdout, rawControl.ReplaceAllStringFunc(line.String(), func(c string) string { return fmt.Sprintf(`\u%04x`, []rune(c)[0]) }))
}

// rawControl matches what a terminal obeys and the JSON encoder leaves as it is.
var rawControl = regexp.MustCompile(`[\x{7f}-\x{9f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)
