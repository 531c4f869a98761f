// Package orchestrator carries out one run: a top agent, its todo list, and the workers that it
// dispatches. Every fact is an [Event], which is journaled before it is acted on, and the run's
// [Result] comes from those facts. Models, tools, files and storage are supplied by the caller.
package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/skills"
	"github.com/muster/muster/workers"
)

// Config is what a run is made of. Types, Model, Tools and Workspace are required.
type Config struct {
	// ID and Dir name the run and its project in events.
	ID, Dir string
	// Agent is the type of the top agent.
	Agent agenttypes.Type
	Types *agenttypes.Set
	// Model and Tools are called once for each agent, from any goroutine.
	Model func(Seat) workers.Model
	Tools func(Seat) Toolset
	// Workspace is called once. ctx ends with the run, and notify tells the user something.
	Workspace func(ctx context.Context, notify func(text string)) Workspace
	Limits    Limits
	// Instructions are the project's own, for every agent.
	Instructions string
	Skills       *skills.Library
	// Preload goes to every agent that has the tools for it.
	Preload []Preload
	// IndexDir is where the list of agent types is written if it is too long for a prompt.
	IndexDir string
	// Notices are told to the user when the run starts.
	Notices []string
	// Sandbox goes into [RunInfo].
	Sandbox string
	// Redact, if set, hides secrets in all that is recorded, shown or sent to a model.
	Redact func(string) string
	// OwnFile, if set, reports whether a changed file configures muster, which the user is then told.
	OwnFile func(path string) bool

	Journal Journal
	// Observe sees every event, in order and one at a time. The run waits for it.
	Observe func(Event)
}

// Limits bound the whole tree of agents.
type Limits struct {
	// Parallel is how many workers work at once; at least 1. One that waits for
	// its own workers or for verification does not count.
	Parallel int
	// Depth is the levels of workers below the top agent, and Agents their total number.
	Depth, Agents int
	// Time bounds the run; 0 is no limit.
	Time time.Duration
}

// Seat is one agent's view of the run, for building its model and tools.
// Its functions are safe for concurrent use while the agent works.
type Seat struct {
	Agent string
	Type  agenttypes.Type
	// Dir returns the folder that holds the project for this agent now. It can change between calls.
	Dir func() string
	// Track must be called with a path relative to Dir before a tool writes it, or a change
	// to an ignored file goes unseen. An error refuses the write.
	Track func(path string) error
	// Readable returns the folders and files outside the project that the agent must be able to read.
	Readable func() []string
	// Notify tells the user something.
	Notify func(text string)
}

// Toolset holds one agent's tools, apart from those of the orchestrator.
type Toolset interface {
	Tool(name string) (workers.Tool, bool)
	// Close ends whatever the tools left running. They may be used again afterwards.
	Close() error
}

// Tools names the tools that the orchestrator itself provides.
func Tools() []string { return []string{todoToolName, taskToolName} }

var errTimeLimit = errors.New("the run reached its time limit")

// fatalError marks a fault of the run's own machinery, which no agent can work around.
type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// endsRun reports whether a worker's error would meet its siblings too.
func endsRun(err error) bool {
	if modelErr, ok := errors.AsType[*workers.ModelError](err); ok {
		return modelErr.Fatal()
	}
	_, fatal := errors.AsType[fatalError](err)
	return fatal || errors.Is(err, syscall.ENOSPC)
}

type run struct {
	Config
	workspace Workspace
	working   *semaphore.Weighted
	task      string
	wishes    []wish   // the skills that hold for the whole run
	rosters   sync.Map // the list of worker types, by the type that sees it

	mu       sync.Mutex
	state    State
	admitted int // workers, against Limits.Agents
}

// Run gives task to the top agent and returns when every agent has ended.
// Cancelling ctx interrupts it. Whatever goes wrong is in the result.
func Run(ctx context.Context, cfg Config, task string) Result {
	if cfg.Limits.Time > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, cfg.Limits.Time, errTimeLimit)
		defer cancel()
	}
	if cfg.Redact == nil {
		cfg.Redact = func(s string) string { return s }
	}
	task = cfg.Redact(task)
	r := &run{Config: cfg, task: task, working: semaphore.NewWeighted(int64(max(1, cfg.Limits.Parallel)))}
	r.workspace = cfg.Workspace(ctx, func(text string) { r.notify("", text) })
	var report Report
	err := r.emit(Event{Type: EventRunStarted, Run: &RunInfo{ID: cfg.ID, Dir: cfg.Dir, Task: task, Sandbox: cfg.Sandbox}})
	for _, notice := range cfg.Notices {
		r.notify("", notice)
	}
	if err = cmp.Or(err, r.wishRunSkills(task)); err == nil {
		report, err = r.newAgent(TopAgent, cfg.Agent, nil).perform(ctx, &job{prompt: task, title: title(task)})
	}
	return r.finish(ctx, report, err)
}

func (r *run) finish(ctx context.Context, top Report, err error) Result {
	status, problem := StatusDone, ""
	switch {
	case err != nil && errors.Is(context.Cause(ctx), errTimeLimit):
		status, problem = StatusBudget, fmt.Sprintf("%v of %s; raise it with --timeout or limits.time", errTimeLimit, r.Limits.Time)
	case err != nil && ctx.Err() != nil:
		status, problem = StatusInterrupted, "the run was interrupted"
	case err != nil:
		status, problem = StatusFailed, err.Error()
	case top.Status != workers.Done && top.Status != workers.Unchanged:
		status, problem = StatusIncomplete, fmt.Sprintf("the %s agent did not finish: %s", r.Agent.Name, top.Reason)
	case r.state.Verify == VerifyFailed:
		status, problem = StatusIncomplete, "verification failed"
	}

	delivery, finishErr := r.workspace.Finish(context.WithoutCancel(ctx), err == nil)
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
	e.Time = time.Now().UTC()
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
