package orchestrator

import (
	"testing"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/workers"
)

func TestMailReachesOnlyItsAgentAndOnlyOnce(t *testing.T) {
	var journal []Event
	var inbox Inbox
	r := newRun(Config{Inbox: &inbox, Observe: func(e Event) { journal = append(journal, e) }}, new(History))
	t.Cleanup(r.listen())
	top := r.newAgent(TopAgent, agenttypes.Type{}, nil)
	newJob(top, taskSpec{})
	worker := r.newAgent("w", agenttypes.Type{}, top)
	newJob(worker, taskSpec{})
	if inbox.Give(Order{Agent: "w", Text: "too early"}) == nil {
		t.Error("an agent that has not started took a message")
	}
	for _, id := range []string{TopAgent, "w"} {
		if err := r.emit(Event{Type: EventAgentStarted, Agent: id, Task: &TaskInfo{}}); err != nil {
			t.Fatal(err)
		}
	}

	send := func() {
		if err := inbox.Give(Order{Agent: "w", Text: "first"}); err != nil {
			t.Fatal(err)
		}
	}
	send()
	if got := top.readMail(); got != "" {
		t.Errorf("the top agent heard %q", got)
	}
	nudge := worker.readMail()
	if nudge != userNote+"first" {
		t.Errorf("the worker heard %q", nudge)
	}
	send() // the same words, sent before the worker has recorded the others
	if err := worker.record(workers.Event{Why: workers.WhyNudge, Message: &workers.Message{Role: workers.RoleUser, Text: nudge}}); err != nil {
		t.Fatal(err)
	}

	var resumed State
	for _, e := range journal {
		resumed.Apply(e)
	}
	for _, state := range []State{r.state, resumed} {
		if box := state.mailboxes["w"]; len(box.read) != 1 || len(box.unread) != 1 {
			t.Errorf("the mailbox is %+v", box)
		}
	}
}
