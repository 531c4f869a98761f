package acpserver

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/muster/muster/internal/protocol/acpview"
	"github.com/muster/muster/orchestrator"
)

const (
	// maxWaiting is more messages than a person sends while muster is too busy to read them.
	maxWaiting = 64
	// takeOverWait is ample for the SDK to deliver a prompt after it has ended the context of the one before.
	takeOverWait = time.Second
	modelOption  = "model"
)

// Chat is the conversation behind a session. Only Compose and Commands may overlap its other methods.
type Chat interface {
	// Compose returns the message that a prompt stands for.
	Compose(ctx context.Context, prompt []Part) (string, error)
	// Handle works on a message, and on those that it takes from [Session.Messages] meanwhile, until nothing is left
	// to do. The status is that of its last turn, if it had any. Cancelling ctx interrupts it.
	Handle(ctx context.Context, message string) (orchestrator.Status, error)
	// Restore tells the user of a message that will not be handled.
	Restore(message string)
	Commands() []Command
	// Models returns the default model, which is "" if there is none, and those to choose from.
	Models() (current string, usable []string)
	SetModel(name string) error
	Close() error
}

// Command is what the user can type after a slash. Hint describes its arguments, if it takes any.
type Command struct{ Name, Hint, Does string }

// Session is the editor's side of one chat. It is safe for concurrent use.
//
// Work starts with a prompt, which is answered when the work ends. A later prompt joins that work,
// and takes over the wait from the earlier one.
type Session struct {
	// ctx ends when the editor is gone.
	ctx      context.Context
	conn     *acp.AgentSideConnection
	id       acp.SessionId
	chat     Chat
	view     *acpview.View
	messages chan string

	mu sync.Mutex
	// work is nil while the chat is idle.
	work *work
	// waiting takes the answer to the open prompt, and is nil if there is none.
	waiting chan ending
	// followed is the latest of those that another prompt has come after, even one that was refused.
	followed chan ending
	// typing says that the user has chosen to answer the open question in their own words.
	typing bool
	// prompted is closed while a prompt is open.
	prompted chan struct{}
	closed   bool
	// model is the one that the editor shows.
	model string

	// offering guards the commands that the editor has been told of.
	offering sync.Mutex
	commands []Command
}

// work is a time in which the chat is busy.
type work struct {
	ctx   context.Context
	stop  context.CancelFunc
	ended chan struct{}
}

// ending is the answer to a prompt.
type ending struct {
	reason acp.StopReason
	err    error
}

func newSession(ctx context.Context, conn *acp.AgentSideConnection, id acp.SessionId, dir string) *Session {
	s := &Session{ctx: ctx, conn: conn, id: id, messages: make(chan string, maxWaiting), prompted: make(chan struct{})}
	s.view = acpview.New(dir, s.send)
	return s
}

// Messages has the prompts that come during [Chat.Handle].
func (s *Session) Messages() <-chan string { return s.messages }

// prompt takes the context of the editor's request.
func (s *Session) prompt(ctx context.Context, blocks []acp.ContentBlock) (acp.StopReason, error) {
	s.mu.Lock()
	s.followed = s.waiting
	s.mu.Unlock()
	parts, err := partsOf(blocks)
	if err != nil {
		return "", err
	}
	answer, err := s.submit(ctx, parts)
	if err != nil {
		return "", err
	}
	select {
	case end := <-answer:
		return end.reason, end.err
	case <-ctx.Done():
	}
	// The editor has cancelled the session or this request, or has sent another prompt. The SDK does not say which.
	withdrawn := time.AfterFunc(takeOverWait, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.waiting == answer && s.followed != answer {
			s.work.stop()
		}
	})
	defer withdrawn.Stop()
	end := <-answer
	return end.reason, end.err
}

// submit makes a prompt the open one, and starts work on it unless some is under way.
func (s *Session) submit(ctx context.Context, parts []Part) (chan ending, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.work != nil && s.work.ctx.Err() != nil { // a prompt that follows a cancel begins its own work
		ended := s.work.ended
		s.mu.Unlock()
		<-ended
		s.mu.Lock()
	}
	answer := make(chan ending, 1)
	if ctx.Err() != nil || s.closed { // a cancel has overtaken the prompt
		answer <- ending{reason: acp.StopReasonCancelled}
		return answer, nil
	}
	message, err := s.chat.Compose(s.ctx, parts)
	if err != nil {
		return nil, err
	}
	if len(s.messages) == maxWaiting {
		return nil, errors.New("too many messages are waiting; send this one later")
	}
	s.answer(ending{reason: acp.StopReasonEndTurn})
	s.waiting = answer
	close(s.prompted)
	s.messages <- message
	if s.work == nil {
		w := &work{ended: make(chan struct{})}
		w.ctx, w.stop = context.WithCancel(s.ctx)
		s.work = w
		go s.carryOut(w)
	}
	return answer, nil
}

// answer ends the open prompt, if there is one. The caller holds s.mu.
func (s *Session) answer(end ending) {
	if s.waiting == nil {
		return
	}
	s.waiting <- end
	s.waiting = nil
	s.prompted = make(chan struct{})
}

// carryOut handles messages until none is left, and then answers the open prompt.
func (s *Session) carryOut(w *work) {
	var status orchestrator.Status
	var err error
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.messages) > 0 {
		message := <-s.messages
		s.mu.Unlock()
		if w.ctx.Err() != nil || err != nil {
			s.chat.Restore(message)
		} else {
			status, err = s.chat.Handle(w.ctx, message)
			s.offerCommands() // the turn may have made a skill
		}
		s.mu.Lock()
	}
	if current, _ := s.chat.Models(); current != s.model && current != "" {
		s.send(acp.SessionUpdate{ConfigOptionUpdate: &acp.SessionConfigOptionUpdate{ConfigOptions: s.configOptions()}})
	}
	switch {
	case w.ctx.Err() != nil || status == orchestrator.StatusInterrupted:
		s.answer(ending{reason: acp.StopReasonCancelled})
	case status == orchestrator.StatusBudget:
		s.answer(ending{reason: acp.StopReasonMaxTokens})
	default:
		s.answer(ending{reason: acp.StopReasonEndTurn, err: err})
	}
	s.work = nil
	w.stop()
	close(w.ended)
}

// interrupt stops any work, which keeps what it has done.
func (s *Session) interrupt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.work != nil {
		s.work.stop()
	}
}

func (s *Session) close() error {
	s.mu.Lock()
	s.closed = true
	w := s.work
	s.mu.Unlock()
	if w != nil {
		w.stop()
		<-w.ended
	}
	return s.chat.Close()
}

func (s *Session) setModel(name string) ([]acp.SessionConfigOption, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.work != nil || s.closed {
		return nil, errors.New("the model cannot change during a turn; wait for its end, or stop it")
	}
	if err := s.chat.SetModel(name); err != nil {
		return nil, err
	}
	return s.configOptions(), nil
}

// configOptions returns the choice of a model, for the editor to show. The chat must be idle, and stay so.
func (s *Session) configOptions() []acp.SessionConfigOption {
	current, usable := s.chat.Models()
	s.model = current
	if current == "" {
		return nil
	}
	if !slices.Contains(usable, current) {
		usable = append([]string{current}, usable...)
	}
	var choices acp.SessionConfigSelectOptionsUngrouped
	for _, name := range usable {
		choices = append(choices, acp.SessionConfigSelectOption{Name: name, Value: acp.SessionConfigValueId(name)})
	}
	option := acp.NewSessionConfigOptionSelect(acp.SessionConfigValueId(current), acp.SessionConfigSelectOptions{Ungrouped: &choices})
	option.Select.Id = modelOption
	option.Select.Name = "Model"
	option.Select.Category = new(acp.SessionConfigOptionCategoryModel)
	return []acp.SessionConfigOption{option}
}
