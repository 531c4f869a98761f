package orchestrator

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/workers"
)

const askToolName = "ask"

// Question is a decision that an agent needs. A worker's goes to its parent, and the top agent's to the user.
type Question struct {
	Text    string   `json:"text"`
	Choices []string `json:"choices,omitempty"`
	// Assume is what the agent will do without an answer.
	Assume string `json:"assume"`
	// Nobody says that there was nobody to ask, so the question was never open.
	Nobody bool `json:"nobody,omitempty"`
}

// Assumption is what an agent went on with, since its question got no answer.
type Assumption struct {
	Agent    string `json:"agent"`
	Question string `json:"question"`
	Assumed  string `json:"assumed"`
}

type askArgs struct {
	Question string   `json:"question"`
	Choices  []string `json:"choices,omitempty"`
	Assume   string   `json:"assume" jsonschema:"what you will do if nobody answers"`
}

// askTool only records a question. The task then waits for the answer, as it does for its workers.
type askTool struct {
	agent *agent
	args  *workers.Args[askArgs]
}

func newAskTool(a *agent) askTool {
	return askTool{agent: a, args: workers.NewArgs[askArgs]()}
}

func (t askTool) Spec() workers.ToolSpec {
	return workers.ToolSpec{
		Name:        askToolName,
		Description: "Ask for a decision that you cannot go on without. You then wait, so first set going what does not need it.",
		Schema:      t.args.Schema(),
		Order:       workers.Concurrent,
	}
}

func (t askTool) Run(_ context.Context, call workers.Call) (workers.Result, error) {
	in, refusal := t.args.Decode(call)
	if refusal != nil {
		return *refusal, nil
	}
	a := t.agent
	r := a.run
	q := &Question{Text: strings.TrimSpace(in.Question), Assume: strings.TrimSpace(in.Assume), Nobody: !a.canAsk()}
	q.Choices = slices.DeleteFunc(in.Choices, func(choice string) bool { return strings.TrimSpace(choice) == "" })
	if q.Text == "" || q.Assume == "" {
		return workers.Faultf("arguments", "give the question, and in assume what you will do if nobody answers."), nil
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	key := r.state.callKey(a.id, call.ID)
	if !r.state.keys[key] {
		if r.state.Agent(a.id).Question != nil {
			return workers.Faultf("ask", "your earlier question is still open. Reply without a call to wait for its answer, and then ask this."), nil
		}
		if err := r.emitLocked(Event{Type: EventQuestion, Agent: a.id, Question: q, Key: key}); err != nil {
			return workers.Result{}, err
		}
	}
	if q.Nobody {
		return workers.Result{Text: noAnswerNote}, nil
	}
	return workers.Result{Text: askedNote, Answer: "Waiting for an answer: " + q.Text}, nil
}

// canAsk reports whether somebody could answer the agent. A program that leads a batch cannot, and nor can guided steps.
func (a *agent) canAsk() bool {
	if a.parent == nil {
		return a.run.Ask != nil
	}
	return a.job.todo != "" && !a.parent.guided
}

func (s *State) applyQuestion(e Event) {
	a := s.ensure(e.Agent)
	q := e.Question
	if q.Nobody {
		s.assume(a.ID, q)
		return
	}
	a.Question = q
	if a.Task.Parent != "" {
		s.deliver(a.Task.Parent, mail{id: e.Seq, kind: mailQuestion, from: a.ID, text: questionNote(a.ID, q)})
	}
}

func (s *State) assume(agent string, q *Question) {
	s.Assumptions = append(s.Assumptions, Assumption{Agent: agent, Question: q.Text, Assumed: q.Assume})
}

// closeQuestion returns m as the answer to a's open question.
func (s *State) closeQuestion(a *AgentState, m mail) mail {
	q := a.Question
	a.Question = nil
	m.answers = true
	switch {
	case m.kind == MailNoAnswer:
		s.assume(a.ID, q)
	case m.isUsers(): // workers will see it too, and have not seen the question
		m.text += fmt.Sprintf("\n(This came while a question was open: %s)", describeQuestion(q))
	}
	return m
}

// leaveUnanswered tells those of the agents that have an open question to go on without an answer.
func (r *run) leaveUnanswered(agents ...string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range agents {
		if r.state.Agent(id).Question == nil {
			continue
		}
		if err := r.emitLocked(Event{Type: EventSent, Agent: id, Kind: MailNoAnswer, Text: noAnswerNote}); err != nil {
			return err
		}
	}
	return nil
}

// topQuestion returns the top agent's open question, or nil. The caller holds the run's lock.
func (r *run) topQuestion() *Question {
	if top := r.state.Agent(TopAgent); top != nil {
		return top.Question
	}
	return nil
}

// askUser puts each question of the top agent to [Config.Ask], until stop is called.
func (r *run) askUser() (stop func()) {
	if r.Ask == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(r.ctx)
	var asking sync.WaitGroup
	asking.Go(func() {
		for ctx.Err() == nil {
			r.askNextQuestion(ctx)
		}
	})
	return func() {
		cancel()
		asking.Wait()
	}
}

// askNextQuestion waits for a question, and records its answer. It withdraws one that a message answers first.
func (r *run) askNextQuestion(ctx context.Context) {
	var q *Question
	err := r.await(ctx, func() bool {
		q = r.topQuestion()
		return q != nil
	})
	if err != nil {
		return
	}

	var watching sync.WaitGroup
	defer watching.Wait()
	open, withdraw := context.WithCancel(ctx)
	defer withdraw()
	watching.Go(func() {
		_ = r.await(open, func() bool { return r.topQuestion() != q })
		withdraw()
	})
	answer := strings.TrimSpace(r.Ask(open, *q))

	r.mu.Lock()
	defer r.mu.Unlock()
	event := Event{Type: EventSent, Agent: TopAgent, Text: answer}
	if answer == "" {
		if ctx.Err() != nil || r.topQuestion() != q {
			return
		}
		event.Kind = MailNoAnswer
		event.Text = noAnswerNote
	}
	_ = r.emitLocked(event) // the next event meets a journal's error again
}
