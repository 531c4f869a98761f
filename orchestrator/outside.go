package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// maxRetold is about 40,000 tokens, which the model of any coding agent has room for.
const maxRetold = 120_000

// outsideModel is the [workers.Model] of an agent whose type has a command. One reply is one whole turn of the program.
type outsideModel struct {
	agent   *agent
	program Outsider
	// name stands where a model's would.
	name string
	// session is the conversation that the program has, or "" while it is closed. dir is where it was opened.
	session, dir string
	// informed says that this conversation holds all of the agent's, up to its latest reply.
	informed bool
}

func newOutsideModel(a *agent, seat Seat, rung int) *outsideModel {
	if rung > 0 && rung <= len(a.typ.Escalate) { // messages name the type that has the program's settings
		seat.Type.Name = cmp.Or(a.typ.Escalate[rung-1].Agent, seat.Type.Name)
	}
	name := strings.TrimSpace(filepath.Base(seat.Type.Command[0]) + " " + seat.Type.Model)
	return &outsideModel{agent: a, program: a.run.Outsider(seat), name: name}
}

// Generate implements [workers.Model].
func (m *outsideModel) Generate(ctx context.Context, req workers.Request) (workers.Response, error) {
	a := m.agent
	// Nothing would measure what a program does about a side question, unless its slot is kept.
	isAside := req.ToolChoice == workers.ChoiceNone
	if isAside && (m.session == "" || a.typ.Writer() && a.job.slotOpen) {
		return workers.Response{Free: true}, nil
	}
	// What a turn will cost is unknown, so it starts as long as any of the budget is left.
	settle, err := a.run.reserve(ctx, &workers.Request{Settings: workers.Settings{MaxOutputTokens: 1}}, workers.Facts{Price: new(workers.Price)})
	if err != nil {
		return workers.Response{}, err
	}
	var paid workers.Usage
	defer func() { settle(paid) }()

	earlier := a.run.outsideProgress(a.id)
	if err := m.open(ctx, earlier.session, req.Messages); err != nil {
		return workers.Response{}, err
	}
	if err := m.announce(); err != nil {
		return workers.Response{}, err
	}
	answer, err := m.prompt(ctx, m.compose(req.Messages, earlier), req.OnText)
	paid = answer.usage()
	if err == nil && !m.informed {
		m.informed = true
		err = m.recordSession()
	}
	if err == nil && answer.Stopped != "" {
		err = fmt.Errorf("%s gave up: %s", m.name, answer.Stopped)
	}
	if err != nil {
		if emitErr := a.run.emit(Event{Type: EventUsage, Agent: a.id, Usage: &paid, Request: a.request}); emitErr != nil {
			return workers.Response{}, emitErr
		}
		return workers.Response{}, asModelError(ctx, err, workers.KindRefused)
	}
	reply := cmp.Or(strings.TrimSpace(answer.Text), silentAnswer)
	return workers.Response{Message: workers.Message{Text: reply}, Usage: paid}, nil
}

// open starts the program unless it is running in the slot's folder, and has it load the earlier session if it can.
func (m *outsideModel) open(ctx context.Context, earlier string, messages []workers.Message) error {
	a := m.agent
	slot := a.job.slot
	slot.TrackAll()
	if m.session != "" && m.dir == slot.Dir() {
		return nil
	}
	if err := m.close(); err != nil {
		return err
	}
	if _, err := slot.Resolve(ctx, false); err != nil { // it is about to run commands
		return workspaceError(ctx, err)
	}
	session, err := m.program.Open(ctx, earlier)
	if err != nil { // a program that does not start would fail every worker
		return asModelError(ctx, errors.Join(err, m.program.Close()), workers.KindUnavailable)
	}
	m.session = session
	m.dir = slot.Dir()
	m.informed = session == earlier
	if m.informed {
		return nil
	}
	if earlier != "" {
		a.run.notify(a.id, m.name+" could not load its session, so it starts again from its edits, and is told what has happened")
	}
	if afterLastReply(messages) > 0 {
		return nil // the new session is worth loading only once it has heard all that
	}
	m.informed = true
	return m.recordSession()
}

func (m *outsideModel) recordSession() error {
	return m.agent.run.emit(Event{Type: EventSession, Agent: m.agent.id, Text: m.session})
}

// announce records that a turn begins, before it can change anything.
func (m *outsideModel) announce() error {
	a := m.agent
	if err := a.run.emit(Event{Type: EventRequest, Agent: a.id, Estimate: new(OutsideAnswer{}.usage()), Outside: true}); err != nil {
		return err
	}
	a.request = &RequestInfo{Model: m.name, Began: time.Now().UTC()}
	a.job.acted.Store(true)
	return a.run.sync()
}

// prompt has the program take one turn, and records its calls.
func (m *outsideModel) prompt(ctx context.Context, prompt OutsidePrompt, show func(string)) (OutsideAnswer, error) {
	calls := newCallRecorder(m.agent)
	prompt.OnCall = calls.record
	prompt.OnText = func(fragment string) {
		calls.hear(fragment)
		if show != nil {
			show(fragment)
		}
	}
	answer, err := m.program.Prompt(ctx, prompt)
	calls.endAll(err != nil)
	if err != nil {
		_ = m.close() // what broke the turn says more
	}
	return answer, err
}

// compose returns what the program's conversation lacks of the agent's.
func (m *outsideModel) compose(messages []workers.Message, earlier outsideProgress) OutsidePrompt {
	var prompt OutsidePrompt
	start := afterLastReply(messages)
	if !m.informed && start > 0 {
		prompt.Text = retell(messages[:start])
		for _, message := range messages[:start] {
			prompt.Media = append(prompt.Media, message.Media...)
		}
	}
	for _, message := range messages[start:] {
		prompt.Text = joinParagraphs(prompt.Text, message.Text)
		prompt.Media = append(prompt.Media, message.Media...)
	}
	if earlier.unanswered {
		prompt.Text = joinParagraphs(prompt.Text, cutShortNote, titled("Your last steps", strings.Join(earlier.steps, "\n")))
	}
	return prompt
}

// afterLastReply returns the index of the first message that no reply has followed.
func afterLastReply(messages []workers.Message) int {
	for i, message := range slices.Backward(messages) {
		if message.Role == workers.RoleAssistant {
			return i + 1
		}
	}
	return 0
}

// retell gives a new conversation what an earlier one held.
func retell(messages []workers.Message) string {
	var rules string
	var parts []string
	for _, message := range messages {
		switch message.Role {
		case workers.RoleSystem:
			rules = message.Text
		case workers.RoleUser:
			parts = append(parts, titled("You were told", message.Text))
		case workers.RoleAssistant:
			parts = append(parts, titled("You answered", message.Text))
		}
	}
	return joinParagraphs(rules, retoldNote, text.Excerpt(joinParagraphs(parts...), maxRetold), "# You are now told")
}

// close ends the program. It accepts nil.
func (m *outsideModel) close() error {
	if m == nil || m.session == "" {
		return nil
	}
	m.session = ""
	return m.program.Close()
}

// asModelError gives a program's failure a kind, unless it has one or is none of the program's.
func asModelError(ctx context.Context, err error, kind workers.ErrorKind) error {
	if _, classified := errors.AsType[*workers.ModelError](err); classified || ctx.Err() != nil || endsRun(err) {
		return err
	}
	return &workers.ModelError{Kind: kind, Message: err.Error()}
}

// usage counts the turn as one request.
func (a OutsideAnswer) usage() workers.Usage {
	u := a.Usage
	u.Requests = 1
	u.Incomplete = true
	u.CostUSD = a.Cost
	u.Unreported = a.Cost == nil
	return u.Bounded()
}

// outsideSystemPrompt goes before an outside agent's first task. The built-in prompts are about tools that it does not have.
func (r *run) outsideSystemPrompt(t agenttypes.Type) string {
	if !t.Writer() {
		return joinParagraphs(r.guidedSystemPrompt(t), outsideReaderRule+" "+blockedRule)
	}
	return joinParagraphs(r.guidedSystemPrompt(t), outsideWriterRule+" "+blockedRule+" "+unchangedRule)
}
