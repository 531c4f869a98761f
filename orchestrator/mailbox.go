package orchestrator

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
)

// MailKind says what an [EventSent] carries. The zero value is a message from the user, or from the agent's parent.
type MailKind string

// The other kinds of mail.
const (
	MailReport   MailKind = "report"    // of a task in the background
	MailNoAnswer MailKind = "no_answer" // the agent's question will get none
	// mailQuestion is a worker's question, as its parent gets it. An [EventQuestion] brings it.
	mailQuestion MailKind = "question"
)

// A mailbox has what was sent to one agent. It is a sum of events.
type mailbox struct {
	unread []mail
	// read has the messages that the agent must remember, however its history is shortened.
	read []mail
}

// mail is one message. Its id is the [Event.Seq] of the event that brought it.
type mail struct {
	id   int
	kind MailKind
	// from is the agent that sent it, or "" for the user.
	from string
	text string
	// toAll says that it is a worker's copy of what the user told everyone, and answers that it closed the agent's question.
	toAll, answers bool
	// copied says that workers have it too.
	copied bool
}

// instructs reports whether the mail may change what its reader should do.
func (m mail) instructs() bool { return m.kind == "" }

func (m mail) isUsers() bool { return m.instructs() && m.from == "" }

// note returns the mail as its reader is told it.
func (m mail) note() string {
	switch {
	case m.kind == MailReport:
		return reportNote + m.text
	case !m.instructs():
		return m.text
	case m.from != "":
		return parentNote + m.text
	case m.toAll:
		return userNote + m.text + "\n" + toAllNote
	}
	note := userNote + m.text
	if m.answers {
		note += "\n" + askAgainNote
	}
	if m.copied {
		note += "\n" + copiedNote
	}
	return note
}

// markRead takes the mail with the given ids out of unread.
func (m *mailbox) markRead(ids []int) {
	var unread []mail
	for _, message := range m.unread {
		if !slices.Contains(ids, message.id) {
			unread = append(unread, message)
		} else if message.instructs() {
			m.read = append(m.read, message)
		}
	}
	m.unread = unread
}

func (s *State) editMailbox(agent string, edit func(*mailbox)) {
	if s.mailboxes == nil {
		s.mailboxes = map[string]mailbox{}
	}
	m := s.mailboxes[agent]
	edit(&m)
	s.mailboxes[agent] = m
}

func (s *State) deliver(agent string, m mail) {
	s.editMailbox(agent, func(box *mailbox) { box.unread = append(box.unread, m) })
}

// unread returns the agent's unread mail that matches.
func (s *State) unread(agent string, match func(mail) bool) []mail {
	return slices.DeleteFunc(slices.Clone(s.mailboxes[agent].unread), func(m mail) bool { return !match(m) })
}

// applySent delivers an [EventSent], or the message of an [EventRunResumed].
func (s *State) applySent(e Event) {
	to := cmp.Or(e.Agent, TopAgent)
	m := mail{id: e.Seq, kind: e.Kind, from: e.From, text: e.Text}
	if a := s.Agent(to); a != nil && a.Question != nil && e.Kind != MailReport && !e.Note {
		m = s.closeQuestion(a, m)
	}
	if to == TopAgent && m.isUsers() {
		s.said = append(s.said, mail{id: m.id, text: m.text})
	}
	if e.Agent == "" {
		m.copied = s.copyToWorkers(m, e.Type == EventSent)
	}
	s.deliver(to, m)
}

// copyToWorkers gives the workers that are at work a message from the user, and reports whether there were any.
// With finishedToo, it also waits for those that may be continued.
func (s *State) copyToWorkers(m mail, finishedToo bool) (anyAtWork bool) {
	for _, a := range s.Agents {
		if a.ID == TopAgent || a.Task.HidesRequest {
			continue
		}
		atWork := a.Report == nil || a.Paused
		anyAtWork = anyAtWork || atWork
		if atWork || finishedToo && a.Task.Parent != "" {
			s.deliver(a.ID, mail{id: m.id, text: m.text, toAll: true})
		}
	}
	return anyAtWork
}

// followUp returns the user's messages that the top agent has not read as one task, or "".
func (s *State) followUp() string {
	return strings.Join(textsOf(s.unread(TopAgent, mail.isUsers)), "\n\n")
}

// followUpTitle is a label for the follow-up. It comes from the latest message, since notes such as that of an undo come before it.
func (s *State) followUpTitle() string {
	return title(s.said[len(s.said)-1].text)
}

// beginFollowUp makes the user's unread messages the top agent's next task.
func (s *State) beginFollowUp() {
	unread := s.unread(TopAgent, mail.isUsers)
	if !s.afterPlan {
		s.earlier = len(s.userMessages()) - len(unread)
		s.requestTitle = s.followUpTitle()
	}
	s.afterPlan = false
	s.writerStarted = false
	s.handedFailure = ""
	s.failedBefore = s.Verify == changeset.VerifyFailed
	s.Assumptions = nil
	s.Findings = nil
	s.message = s.followUp()
	s.editMailbox(TopAgent, func(box *mailbox) { box.markRead(idsOf(unread)) })
	// A worker that is continued would take what was said about the last request for news.
	for id, box := range s.mailboxes {
		box.unread = s.unread(id, func(m mail) bool { return !m.toAll })
		s.mailboxes[id] = box
	}
}

// userMessages returns the run's task, and all that the user has told the top agent since, in order.
func (s *State) userMessages() []string {
	return slices.Concat([]string{s.Run.Task}, textsOf(s.said))
}

// saidApartFrom returns what the user has told the top agent, less what waits in the mailbox of reader.
func (s *State) saidApartFrom(reader string) []mail {
	waiting := idsOf(s.mailboxes[reader].unread)
	return slices.DeleteFunc(slices.Clone(s.said), func(m mail) bool { return slices.Contains(waiting, m.id) })
}

// userWords returns the current request, with all that the user has added to it, and the messages before it.
// It leaves out what reader will find in its mailbox.
func (s *State) userWords(reader string) (earlier []string, request string) {
	added := s.saidApartFrom(reader)
	all := s.userMessages()
	if s.earlier == 0 {
		return nil, strings.Join(slices.Concat(all[:1], textsOf(added)), "\n\n"+userNote)
	}
	first := s.said[s.earlier-1]
	added = slices.DeleteFunc(added, func(m mail) bool { return m.id <= first.id })
	return all[:s.earlier], strings.Join(slices.Concat([]string{first.text}, textsOf(added)), "\n\n"+userNote)
}

func textsOf(mails []mail) (texts []string) {
	for _, m := range mails {
		texts = append(texts, m.text)
	}
	return texts
}

func idsOf(mails []mail) (ids []int) {
	for _, m := range mails {
		ids = append(ids, m.id)
	}
	return ids
}

// unreadMail returns what the agent is to be told of its unread mail, with the ids for the message that tells it.
func (a *agent) unreadMail() (notes []string, ids []int) {
	a.run.mu.Lock()
	unread := a.run.state.mailboxes[a.id].unread
	a.run.mu.Unlock()
	for _, m := range unread {
		notes = append(notes, m.note())
	}
	return notes, idsOf(unread)
}

// readMail is the agent's [workers.Worker.Inbox]. It returns what the agent should hear
// before its next turn: its unread mail, and any news of the budget.
func (a *agent) readMail() string {
	r := a.run
	notes, ids := a.unreadMail()
	facts := userMessage{mail: ids}
	if len(ids) > 0 {
		notes = append(notes, a.skills.update(r.scanSkills(), a.job)...)
	}

	// Half an item is worth nothing, and guided steps have no way to wrap up.
	low := r.Leader == nil && !a.guided && r.budget.low() != nil
	toldToWrapUp := r.stateOf(a.id).toldToWrapUp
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

// readByWorkers returns the ids of the user's messages that wait for the top agent, and that a worker has acted on.
func (s *State) readByWorkers() []int {
	return idsOf(s.unread(TopAgent, func(m mail) bool {
		return slices.ContainsFunc(s.Agents, func(a *AgentState) bool { return slices.Contains(idsOf(s.mailboxes[a.ID].read), m.id) })
	}))
}

// mailNotes returns what the parent of a worker that ends now should know of its mail. The caller holds the run's lock.
func (r *run) mailNotes(worker string) (notes []string) {
	for _, message := range r.progress.of(worker).fromUser {
		notes = append(notes, fmt.Sprintf("the user told this worker alone: %q", message))
	}
	for _, m := range r.state.unread(worker, mail.instructs) {
		notes = append(notes, fmt.Sprintf("it ended before it read this message: %q", m.text))
	}
	return notes
}
