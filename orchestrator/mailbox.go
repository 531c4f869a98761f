package orchestrator

import (
	"slices"
	"strings"
	"sync"
)

// A mailbox has the messages that were sent to one agent while it worked. It is a sum of events.
type mailbox struct {
	unread []mail
	read   []string
}

// mail is one message. Its id is the [Event.Seq] of the event that brought it.
type mail struct {
	id   int
	text string
}

func (m *mailbox) put(id int, text string) {
	m.unread = append(m.unread, mail{id: id, text: text})
}

// markRead moves the messages with the given ids to read.
func (m *mailbox) markRead(ids []int) {
	var unread []mail
	for _, message := range m.unread {
		if slices.Contains(ids, message.id) {
			m.read = append(m.read, message.text)
		} else {
			unread = append(unread, message)
		}
	}
	m.unread = unread
}

func (m *mailbox) markAllRead() {
	m.read = append(m.read, m.unreadTexts()...)
	m.unread = nil
}

func (m *mailbox) unreadTexts() []string {
	var texts []string
	for _, message := range m.unread {
		texts = append(texts, message.text)
	}
	return texts
}

// readMail is the agent's [workers.Worker.Inbox]. It returns what the agent should hear
// before its next turn: its unread mail, and any news of the budget.
func (a *agent) readMail() string {
	r := a.run
	r.mu.Lock()
	unread := r.state.mailboxes[a.id].unread
	toldToWrapUp := r.state.Agent(a.id).toldToWrapUp
	r.mu.Unlock()

	var facts userMessage
	var notes []string
	for _, message := range unread {
		facts.mail = append(facts.mail, message.id)
		notes = append(notes, userNote+message.text)
	}
	if len(unread) > 0 {
		notes = append(notes, a.skills.update(r.scanSkills(), a.job)...)
	}

	// Half an item is worth nothing, and guided steps have no way to wrap up.
	low := r.Leader == nil && !a.guided && r.budget.low() != nil
	switch {
	case low && !toldToWrapUp:
		r.notify("", "the run neared a limit, and agents were told to wrap up")
		facts.budget = BudgetLow
		notes = append(notes, wrapUpNote)
	case toldToWrapUp && !low:
		facts.budget = BudgetRaised
		notes = append(notes, raisedNote)
	}
	a.nextMessage = facts
	return strings.Join(notes, "\n\n")
}

// Inbox carries the user's messages into a run that is under way. The zero value is ready,
// and serves one run after another. It is safe for concurrent use.
type Inbox struct {
	mu  sync.Mutex
	run *run
}

// Send puts a message in an agent's mailbox, which the agent reads before its next turn. If [TopAgent] has
// just finished, the message is its next task. Send reports false if no run takes messages now, or if
// any other agent has no task under way. It waits for [Config.Observe], which must not call it.
func (i *Inbox) Send(agent, message string) bool {
	i.mu.Lock()
	r := i.run
	i.mu.Unlock()
	message = strings.TrimSpace(message)
	if r == nil || message == "" {
		return false
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.listening {
		return false
	}
	event := Event{Type: EventSent, Text: r.Redact(message)}
	if agent != TopAgent {
		if r.progress[agent] == nil || !r.progress[agent].task.underWay() {
			return false
		}
		event.Agent = agent
	}
	_ = r.emitLocked(event) // the next event meets a journal's error again
	return true
}

// connect has the inbox, if there is one, serve r. That may be nil.
func (i *Inbox) connect(r *run) {
	if i == nil {
		return
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.run = r
}

// listen has r take messages until stop is called.
func (r *run) listen() (stop func()) {
	r.setListening(true)
	r.Inbox.connect(r)
	return func() {
		r.setListening(false)
		r.Inbox.connect(nil)
	}
}

func (r *run) setListening(on bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listening = on
}
