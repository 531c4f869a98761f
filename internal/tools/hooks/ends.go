package hooks

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/orchestrator"
)

const (
	// interruptGrace is how long after_agent and after_run hooks may keep an interrupted run from returning.
	interruptGrace = 5 * time.Second
	// maxFailures keeps a hook that fails for every item of a batch from filling the result.
	maxFailures = 5
)

// Start returns the runner of a run that ctx interrupts.
func Start(ctx context.Context, cfg Config) *Runner {
	endCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopWatching := context.AfterFunc(ctx, func() { time.AfterFunc(interruptGrace, cancel) })
	stop := func() {
		stopWatching()
		cancel()
	}
	return &Runner{Config: cfg, endCtx: endCtx, stop: stop, types: map[string]string{}}
}

// Recall takes the types of the agents that started in earlier processes.
func (r *Runner) Recall(agents []*orchestrator.AgentState) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, a := range agents {
		r.types[a.ID] = a.Task.Type
	}
}

// Observe starts the after_agent hooks. They run one at a time, and the run does not wait for them.
func (r *Runner) Observe(e orchestrator.Event) {
	if len(r.AfterAgent) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch e.Type {
	case orchestrator.EventAgentStarted:
		r.types[e.Agent] = e.Task.Type
	case orchestrator.EventAgentFinished:
		in := input{Event: "after_agent", Agent: e.Agent, Type: r.types[e.Agent], Report: e.Report}
		r.queue = append(r.queue, in)
		if len(r.queue) == 1 { // otherwise a goroutine is draining the queue already
			r.draining.Go(r.drain)
		}
	}
}

// drain runs the after_agent hooks until the queue is empty. It lets go of r.mu while one runs.
func (r *Runner) drain() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.queue) > 0 {
		in := r.queue[0]
		r.mu.Unlock()
		r.runEndHooks(r.AfterAgent, in)
		r.mu.Lock()
		r.queue = r.queue[1:]
	}
}

// runEndHooks runs the matching after_agent or after_run hooks, and records their failures.
func (r *Runner) runEndHooks(hooks []configs.Hook, in input) {
	in.Dir = r.Project
	for _, h := range hooks {
		if !in.matches(h) {
			continue
		}
		f, err := r.run(r.endCtx, h, in, nil)
		switch {
		case err != nil:
			r.recordFailure(in, fmt.Sprintf("an %s hook was cut short by the interruption", in.Event))
		case f != nil:
			r.recordFailure(in, f.summary)
		}
	}
}

// recordFailure keeps each summary once. Those of after_run hooks are kept even beyond maxFailures.
func (r *Runner) recordFailure(in input, summary string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	isAfterRun := in.Result != nil
	hasRoom := len(r.failed) < maxFailures || isAfterRun
	if hasRoom && !slices.Contains(r.failed, summary) {
		r.failed = append(r.failed, summary)
	}
}

// Finish waits for the after_agent hooks, runs the after_run ones, and says which failed.
// topType is the type of the top agent.
func (r *Runner) Finish(topType string, result orchestrator.Result) (notices []string) {
	defer r.stop()
	r.draining.Wait()
	r.runEndHooks(r.AfterRun, input{Event: "after_run", Type: topType, Result: &result})
	return r.failed
}
