package cli

import (
	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui/tui"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/orchestrator"
)

var (
	applyStep      = tui.Step{Command: "/apply", Does: "takes what has landed as it is, and /diff shows it"}
	verifyStep     = tui.Step{Command: "/verify [COMMAND]", Does: "checks the work again, and delivers what passes; or say what to fix"}
	unverifiedStep = tui.Step{Command: "/verify none", Does: "takes the rejected work, and turns this chat's verification off"}
)

// showResult prints a result with what the user can do next.
func (c *chat) showResult(r orchestrator.Result) {
	shown := r
	shown.Notices = text.MapStrings(r.Notices, inChatTerms)
	shown.Error = text.MapStrings(r.Error, inChatTerms)
	c.display.Result(shown, c.nextSteps(r)...)
}

func (c *chat) nextSteps(r orchestrator.Result) (steps []tui.Step) {
	if c.leaving || r.Run == "" {
		return nil
	}
	switch {
	case r.Status == orchestrator.StatusBudget && !c.onTerminal():
		steps = append(steps, tui.Step{Command: "muster resume " + ShortID(r.Run), Does: "goes on in a terminal, given a higher limit; a new conversation has a new budget"})
	case r.Status == orchestrator.StatusBudget:
		steps = append(steps, tui.Step{Command: "/clear", Does: "starts a new budget; or leave, and give muster resume a higher limit"})
	case r.Status.Resumable():
		steps = append(steps, tui.Step{Command: "/continue", Does: "goes on from here; or say what to do instead"})
	case len(r.Changes) > 0 && r.Delivery == delivery.WorkingTree:
		steps = append(steps, tui.Step{Command: "/diff", Does: "shows the change, and /undo takes it back"})
	}
	rejected := c.display.HasRejected()
	if r.Status == orchestrator.StatusIncomplete && (rejected || r.Verify == changeset.VerifyFailed) {
		steps = append(steps, verifyStep)
	}
	switch {
	case c.hasUndelivered(r.Run):
		steps = append(steps, applyStep)
	case r.Status == orchestrator.StatusIncomplete && rejected:
		steps = append(steps, unverifiedStep)
	}
	return steps
}

func (c *chat) hasUndelivered(runID string) bool {
	run, err := c.FindRun(runID)
	if err != nil {
		return false
	}
	record, _ := delivery.Load(run) // there is none before a writer has begun
	return record.TipUndelivered()
}

// commandAdvice matches a command that the chat has too, with any run id, and the start of any further argument.
var commandAdvice = text.Regexp(`\bmuster (apply|commit|verify|diff|undo|resume)\b(?: \d[\w-]*-\w+)?( --| ")?`)

// inChatTerms rewords muster's own advice, which is written for a shell, so that it names the chat's commands.
func inChatTerms(advice string) string {
	return commandAdvice().ReplaceAllStringFunc(advice, func(command string) string {
		match := commandAdvice().FindStringSubmatch(command)
		switch {
		case match[2] != "": // only the shell's command takes those arguments
			return command
		case match[1] == "resume":
			return "/continue"
		}
		return "/" + match[1]
	})
}

// withChatTerms returns observe with the advice of notices in the chat's terms.
func withChatTerms(observe func(orchestrator.Event)) func(orchestrator.Event) {
	return func(e orchestrator.Event) {
		if e.Type == orchestrator.EventNotice {
			e.Text = inChatTerms(e.Text)
		}
		observe(e)
	}
}
