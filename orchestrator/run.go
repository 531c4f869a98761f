// Package orchestrator carries out one run: a top agent, its todo list, and the workers that it
// dispatches. Every fact is an [Event], which is journaled before it is acted on, and the run's
// [Result] comes from those facts. Models, tools, files and storage are supplied by the caller.
package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// fatalError marks a fault of the run's own machinery, which no agent can work around.
type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// endsRun reports whether a worker's error would meet its siblings too.
func endsRun(err error) bool {
	if modelErr, ok := errors.AsType[*workers.ModelError](err); ok {
		return modelErr.Fatal()
	}
	_, fatal := errors.AsType[fatalError](err)
	return fatal || onlyPauses(err) || errors.Is(err, syscall.ENOSPC)
}

// onlyPauses reports whether err is no failure: its task waits for a resume, and the others go on as far as they can.
func onlyPauses(err error) bool {
	return isLimit(err) || errors.Is(err, changeset.ErrPending)
}

type run struct {
	Config
	workspace changeset.Workspace
	scheduler *scheduler
	budget    *budget
	// ctx ends when the run has to stop, and halt makes it so.
	ctx  context.Context
	halt context.CancelCauseFunc
	// request is the user's first message.
	request string
	// planning is [Config.Plan] as it holds for this process.
	planning bool
	// runSkills are the skills that hold for all agents.
	runSkills []wantedSkill
	// typeLists has the list of worker types, by the name of the type that sees it.
	typeLists sync.Map

	mu       sync.Mutex
	state    State
	progress progress
	// listening says that a message which is sent now will be heard.
	listening bool
	// changed, if set, is closed when those who wait should look again. See [run.await].
	changed chan struct{}
	// stoppers end what each agent is doing, when its task is stopped.
	stoppers map[string]context.CancelFunc
	// slots are those of the jobs under way, by agent.
	slots map[string]changeset.Slot
}

func newRun(cfg Config, h *History) *run {
	if cfg.Redact == nil {
		cfg.Redact = func(s string) string { return s }
	}
	spent := h.spent.plus(amountOf(h.Unanswered())).plus(amountOf(cfg.Spent))
	r := &run{Config: cfg, state: h.State, progress: h.progress, budget: newBudget(cfg.Limits, spent)}
	if r.progress == nil {
		r.progress = progress{}
	}
	r.stoppers = map[string]context.CancelFunc{}
	r.slots = map[string]changeset.Slot{}
	r.scheduler = newScheduler(r)
	return r
}

// Resume continues the run whose events h has, with cfg.Journal open after the last of them, and returns when
// every agent has ended. With an empty h it starts a run, whose task is message. Otherwise every agent goes on
// mid-task, and a message reaches the top agent at its next turn, or is its next task if it had finished.
// Cancelling ctx interrupts the run. Whatever goes wrong is in the result.
func Resume(ctx context.Context, cfg Config, h *History, message string) Result {
	r := newRun(cfg, h)
	r.planning, message = cfg.plans(&h.State, r.Redact(message))
	r.request = cmp.Or(h.Run.Task, message)
	if cfg.Limits.Time > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, cfg.Limits.Time, r.budget.timeLimit())
		defer cancel()
	}
	r.ctx, r.halt = context.WithCancelCause(ctx)
	defer r.halt(nil)

	if err := r.begin(h, message); err != nil {
		return r.finish(ctx, Report{}, err)
	}
	var report Report
	var err error
	if cfg.Leader != nil {
		report, err = r.runLeader(h)
	} else {
		report, err = r.runTopAgent(h, message)
	}
	workersErr := r.scheduler.group.Wait()
	if err == nil {
		err = workersErr
	}
	return r.finish(ctx, report, err)
}

// begin records the start of this process's part of the run. It opens the workspace even if that fails.
func (r *run) begin(h *History, message string) error {
	event := Event{Type: EventRunStarted, Run: &RunInfo{
		ID:         r.ID,
		Dir:        r.Dir,
		Task:       r.request,
		Sandbox:    r.Sandbox,
		Verify:     r.Check,
		Unchecked:  r.Unchecked,
		Plan:       r.planning,
		MaxTokens:  r.Limits.Tokens,
		MaxCost:    r.Limits.Cost,
		MaxSeconds: r.Limits.Time.Seconds(),
	}}
	if h.Seq > 0 {
		event.Type = EventRunResumed
	}
	if h.Seq > 0 && r.Leader == nil { // a leader's message is its request again
		event.Text = message
	}
	err := r.emit(event)
	if err == nil {
		err = r.chargeUnanswered()
	}
	r.workspace = r.Workspace(r.ctx, r.host())
	for _, notice := range r.Notices {
		r.notify("", notice)
	}
	if used := r.Spent.Add(h.Usage); r.Limits.Cost > 0 && used.Requests > 0 && used.CostUSD == nil {
		r.notify("", "the cost limit does not count the run's earlier requests whose price was unknown")
	}
	return err
}

// runTopAgent has the top agent work until it has nothing left from the user.
func (r *run) runTopAgent(h *History, message string) (Report, error) {
	top, err := r.restore(h, nil)
	if err != nil {
		return Report{}, err
	}
	var news []string
	if r.Chat && message != "" {
		news, err = r.beginChatTurn(top, h.Result)
		if err != nil {
			return Report{}, err
		}
	}
	stopListening := r.listen()
	defer stopListening()
	stopAsking := r.askUser()
	defer stopAsking()

	for {
		spec, final := r.nextTopTask()
		if final != nil {
			return *final, nil
		}
		if err := r.chooseRunSkills(spec.prompt); err != nil {
			return Report{}, err
		}
		spec.reports = news
		news = nil
		if _, err := newJob(top, spec).perform(r.ctx); err != nil {
			return Report{}, err
		}
	}
}

// nextTopTask returns the top agent's task: its first, the one that it is in, or its unread mail.
// If there is none, it returns the agent's last report, and the run takes no more messages.
func (r *run) nextTopTask() (spec taskSpec, final *Report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	spec = taskSpec{prompt: r.state.message, title: r.state.requestTitle, projectMap: new(sharedMap)}
	switch top := r.state.Agent(TopAgent); {
	case top == nil:
	case top.Report == nil:
		spec.title = top.Task.Title
		spec.resumed = r.progress.of(TopAgent).task.underWay()
	case r.state.followUp() != "":
		spec.prompt = r.state.followUp()
		spec.title = r.state.followUpTitle()
	default:
		r.listening = false
		return taskSpec{}, top.Report
	}
	return spec, nil
}

// topPrompt returns the top agent's task once it has started. Messages may have joined it until then.
func (r *run) topPrompt() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.planning {
		return r.state.message + "\n\n" + planNote
	}
	return r.state.message
}

// emit journals e, applies it and shows it.
func (r *run) emit(e Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.emitLocked(e)
}

func (r *run) emitLocked(e Event) error {
	if e.Time.IsZero() {
		e.Time = time.Now().UTC()
	}
	e = text.MapStrings(e, r.Redact)
	var err error
	if e.Type != EventText {
		e.Seq = r.state.Seq + 1
		if r.Journal != nil {
			err = r.Journal.Append(e)
		}
		// Applied even if it could not be stored, so that the result tells what happened.
		r.state.Apply(e)
		r.progress.apply(e)
		r.react(e)
	}
	if r.Observe != nil {
		r.Observe(e)
	}
	if err != nil {
		return fatalError{err}
	}
	return nil
}

// react passes an event on to those who wait for it. The caller holds the run's lock.
func (r *run) react(e Event) {
	switch e.Type {
	case EventStopping:
		if stop := r.stoppers[e.Agent]; stop != nil {
			stop()
		}
	case EventSent, EventQuestion, EventAgentFinished, EventEscalated:
		r.wake()
	}
}

func (r *run) sync() error {
	if r.Journal == nil {
		return nil
	}
	if err := r.Journal.Sync(); err != nil {
		return fatalError{err}
	}
	return nil
}

// notify drops a journal error: the next event that matters meets it again.
func (r *run) notify(agent, text string) {
	_ = r.emit(Event{Type: EventNotice, Agent: agent, Text: text})
}

// stateOf returns a copy of a started agent's part of the run's state.
func (r *run) stateOf(agent string) AgentState {
	r.mu.Lock()
	defer r.mu.Unlock()
	return *r.state.Agent(agent)
}
