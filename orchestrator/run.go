// Package orchestrator carries out one run: a top agent, its todo list, and the workers that it
// dispatches. Every fact is an [Event], which is journaled before it is acted on, and the run's
// [Result] comes from those facts. Models, tools, files and storage are supplied by the caller.
package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/changeset"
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
	return fatal || isLimit(err) || errors.Is(err, syscall.ENOSPC)
}

type run struct {
	Config
	workspace changeset.Workspace
	working   *semaphore.Weighted
	budget    *budget
	// ctx ends when the run has to stop, and halt makes it so.
	ctx  context.Context
	halt context.CancelCauseFunc
	task string
	// planning is [Config.Plan] as it holds for this process.
	planning bool
	wishes   []wish   // the skills that hold for the whole run
	rosters  sync.Map // the list of worker types, by the type that sees it

	mu    sync.Mutex
	state State
	// listening says that a message which is sent now will be heard.
	listening bool
}

func newRun(cfg Config, h *History) *run {
	if cfg.Redact == nil {
		cfg.Redact = func(s string) string { return s }
	}
	return &run{Config: cfg, state: h.State, budget: newBudget(cfg.Limits, h.spent), working: semaphore.NewWeighted(int64(max(1, cfg.Limits.Parallel)))}
}

// Run gives task to the top agent and returns when every agent has ended.
// Cancelling ctx interrupts it. Whatever goes wrong is in the result.
func Run(ctx context.Context, cfg Config, task string) Result {
	return Resume(ctx, cfg, new(History), task)
}

// Resume continues the run whose events h has, with cfg.Journal open after the last of them. Every
// agent goes on mid-task. A message, if there is one, reaches the top agent at its next turn, or
// is its next task if it had finished. With an empty h, Resume is [Run].
func Resume(ctx context.Context, cfg Config, h *History, message string) Result {
	r := newRun(cfg, h)
	r.planning, message = cfg.plans(&h.State, r.Redact(message))
	if cfg.Limits.Time > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, cfg.Limits.Time, r.budget.timeLimit())
		defer cancel()
	}
	r.ctx, r.halt = context.WithCancelCause(ctx)
	defer r.halt(nil)

	r.task = cmp.Or(h.Run.Task, message)
	opening := Event{Type: EventRunStarted, Run: &RunInfo{ID: cfg.ID, Dir: cfg.Dir, Task: r.task, Sandbox: cfg.Sandbox,
		Plan: r.planning, MaxTokens: cfg.Limits.Tokens, MaxCost: cfg.Limits.Cost, MaxSeconds: cfg.Limits.Time.Seconds()}}
	if h.Seq > 0 {
		opening.Type, opening.Text = EventRunResumed, message
	}
	err := r.emit(opening)
	r.workspace = cfg.Workspace(r.ctx, func(text string) { r.notify("", text) })
	for _, notice := range cfg.Notices {
		r.notify("", notice)
	}
	if cfg.Limits.Cost > 0 && h.Usage.Requests > 0 && h.Usage.CostUSD == nil {
		r.notify("", "the cost limit does not count the run's earlier requests whose price was unknown")
	}
	var report Report
	if err == nil && cfg.Leader != nil {
		report, err = r.follow(h)
	} else if err == nil {
		report, err = r.lead(h, message)
	}
	return r.finish(ctx, report, err)
}

// lead has the top agent work until it has nothing left from the user.
func (r *run) lead(h *History, message string) (Report, error) {
	top, err := r.restore(h, nil)
	var news []string
	if err == nil && r.Chat && message != "" {
		news, err = r.turnOver(top, h.Result)
	}
	defer r.listen()()
	for ; err == nil; news = nil {
		j := &job{progress: top.unfinished, reports: news, sharedMap: new(sharedMap)}
		r.mu.Lock()
		state, prompt, followUp := r.state.Agent(TopAgent), r.state.message, r.state.followUp()
		said := slices.Concat([]string{r.task}, r.state.heard, r.state.unheard)
		finished := state != nil && state.Report != nil
		r.listening = !finished || followUp != ""
		r.mu.Unlock()
		if top.unfinished = (progress{}); finished {
			if prompt = followUp; prompt == "" {
				return *state.Report, nil
			}
		}
		if j.prompt, j.title = prompt, title(prompt); r.planning {
			j.prompt += "\n\n" + planNote
		}
		if err = r.wishRunSkills(prompt, said); err == nil {
			_, err = top.perform(r.ctx, j)
		}
	}
	return Report{}, err
}

// finish takes the caller's ctx.
func (r *run) finish(ctx context.Context, top Report, err error) Result {
	if err != nil {
		err = cmp.Or(context.Cause(r.ctx), err)
	}
	status, problem := StatusDone, ""
	switch limit, limited := errors.AsType[limitError](err); {
	case limited:
		status, problem = StatusBudget, limit.Error()
	case err != nil && ctx.Err() != nil:
		status, problem = StatusInterrupted, "the run was interrupted"
	case err != nil:
		status, problem = StatusFailed, err.Error()
	case top.Status != workers.Done && top.Status != workers.Unchanged:
		status, problem = StatusIncomplete, fmt.Sprintf("the %s agent did not finish: %s", r.Agent.Name, top.Reason)
	case r.planning:
		status = StatusPlanned
	case r.state.Verify == changeset.VerifyFailed:
		status, problem = StatusIncomplete, "verification failed"
		if r.Leader != nil && top.Feedback != "" { // no agent has seen it, or will speak of it
			problem += " on all the items together, so nothing past the last passing state is delivered. " + excerpt(top.Feedback, maxEvidence)
		}
	}

	delivery, finishErr := r.workspace.Finish(context.WithoutCancel(ctx), err == nil && !r.planning)
	if finishErr = cmp.Or(finishErr, r.sync()); finishErr != nil && err == nil {
		status, problem = StatusFailed, finishErr.Error()
	}
	if delivery.Problem != "" && (status == StatusDone || status == StatusIncomplete) {
		status, problem = StatusIncomplete, strings.TrimPrefix(problem+"; "+delivery.Problem, "; ")
	}
	result := r.state.Summarize(status, r.Redact(problem))
	result.Delivery, result.Patches = delivery.To, delivery.Patches
	for _, file := range delivery.Files {
		result.Files, result.Changes = append(result.Files, file.Path), append(result.Changes, file)
	}
	result.Unchanged = err == nil && len(result.Files) == 0 && r.Leader == nil && r.state.writerStarted
	if r.Leader != nil {
		r.Leader.Conclude(&result)
	}
	if err := r.emit(Event{Type: EventRunFinished, Result: &result}); err != nil && result.Status != StatusFailed {
		result.Notices = append(result.Notices, err.Error())
	}
	return result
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
	if e.Type == EventNotice && r.Redact != nil {
		e.Text = r.Redact(e.Text)
	}
	var err error
	if e.Type != EventText {
		e.Seq = r.state.Seq + 1
		if r.Journal != nil {
			err = r.Journal.Append(e)
		}
		// Applied even if it could not be stored, so that the result tells what happened.
		r.state.Apply(e)
	}
	if r.Observe != nil {
		r.Observe(e)
	}
	if err != nil {
		return fatalError{err}
	}
	return nil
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
