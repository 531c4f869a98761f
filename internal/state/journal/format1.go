package journal

import (
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// Format 1 kept some facts only in the wording of its texts. These are the phrases
// as that format has them, whatever muster says today. No other code may read them.
const (
	format1UserNote = "The user adds:\n"
	format1WrapUp   = "The run's budget is nearly used up. Start nothing new. Finish the step that you are on, then give your final answer. " +
		"If any of your task is left, begin it with UNFINISHED and say what."
	format1Raised    = "The run's budget has been raised, so you need not wrap up. Finish the whole task."
	format1OwnChange = "changed muster's own configuration: "
	format1Stopped   = "nothing was delivered; muster diff shows what has landed"
	format1Failing   = "changes that fail verification were not delivered; "
)

// format1Upgrader gives the events of format 1 the fields that format 2 has for those facts.
// It must see all the events of a journal, in order.
type format1Upgrader struct {
	// unread are the events with messages that the top agent has not been given.
	unread     []orchestrator.Event
	topStarted bool
}

func (u *format1Upgrader) upgrade(e *orchestrator.Event) {
	switch e.Type {
	case orchestrator.EventSent, orchestrator.EventRunResumed:
		if e.Text != "" {
			u.unread = append(u.unread, *e)
		}
	case orchestrator.EventAgentStarted:
		if e.Agent != orchestrator.TopAgent {
			return
		}
		if u.topStarted {
			u.unread = nil // they are its next task
		}
		u.topStarted = true
	case orchestrator.EventMessage:
		if e.Why == workers.WhyNudge {
			u.upgradeNudge(e)
		}
	case orchestrator.EventNotice:
		e.Lasting = Format1NoticeLasts(e.Text)
	case orchestrator.EventRunFinished:
		e.Result.Target = format1Target(e.Result.Delivery)
		e.Result.Undelivered = format1Undelivered(e.Result.Notices)
	}
}

func (u *format1Upgrader) upgradeNudge(e *orchestrator.Event) {
	text := e.Message.Text
	switch {
	case strings.HasSuffix(text, format1WrapUp):
		e.Budget = orchestrator.BudgetLow
	case strings.HasSuffix(text, format1Raised):
		e.Budget = orchestrator.BudgetRaised
	}
	if e.Agent != orchestrator.TopAgent {
		return
	}
	for len(u.unread) > 0 && strings.Contains(text, format1UserNote+u.unread[0].Text) {
		e.Mail = append(e.Mail, u.unread[0].Seq)
		u.unread = u.unread[1:]
	}
}

// Format1NoticeLasts returns the [orchestrator.Event.Lasting] of a notice that was stored without that field.
func Format1NoticeLasts(text string) bool {
	return strings.Contains(text, format1OwnChange)
}

func format1Target(delivery string) changeset.Target {
	switch kind, name, _ := strings.Cut(delivery, " "); kind {
	case "branch":
		return changeset.Target{Branch: name}
	case "patch":
		return changeset.Target{Patch: name}
	default:
		return changeset.Target{}
	}
}

func format1Undelivered(notices []string) changeset.Undelivered {
	for _, notice := range notices {
		stopped := strings.HasPrefix(notice, format1Stopped)
		if stopped || strings.HasPrefix(notice, format1Failing) {
			return changeset.Undelivered{Stopped: stopped, Notice: notice}
		}
	}
	return changeset.Undelivered{}
}
