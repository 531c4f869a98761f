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
	// grace is how long the hooks at an end may keep an interrupted run from returning.
	grace = 5 * time.Second
	// maxFailures keeps a hook that fails for every item of a batch from filling the result.
	maxFailures = 5
)

// Start returns the runner of a run that ctx interrupts.
func Start(ctx context.Context, cfg Config) *Runner {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return &Runner{Config: cfg, ctx: lasting, stop: func() { forget(); cancel() }, types: map[string]string{}}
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
		if r.queue = append(r.queue, input{Event: "after_agent", Agent: e.Agent, Type: r.types[e.Agent], Report: e.Report}); len(r.queue) == 1 {
			first := r.queue[0]
			r.ending.Go(func() { r.drain(first) })
		}
	}
}

func (r *Runner) drain(in input) {
	for more := true; more; {
		r.end(r.AfterAgent, in)
		r.mu.Lock()
		r.queue = r.queue[1:]
		if more = len(r.queue) > 0; more {
			in = r.queue[0]
		}
		r.mu.Unlock()
	}
}

func (r *Runner) end(hooks []configs.Hook, in input) {
	in.Dir = r.Project
	for _, h := range hooks {
		if !in.matches(h) {
			continue
		}
		f, err := r.run(r.ctx, h, in, nil)
		if err != nil {
			f = &failure{summary: fmt.Sprintf("an %s hook was cut short by the interruption", in.Event)}
		}
		r.mu.Lock()
		if f != nil && !slices.Contains(r.failed, f.summary) && (len(r.failed) < maxFailures || in.Result != nil) {
			r.failed = append(r.failed, f.summary)
		}
		r.mu.Unlock()
	}
}

// Finish waits for the after_agent hooks, runs the after_run ones, and says which failed.
// topType is the type of the top agent.
func (r *Runner) Finish(topType string, result orchestrator.Result) (notices []string) {
	defer r.stop()
	r.ending.Wait()
	r.end(r.AfterRun, input{Event: "after_run", Type: topType, Result: &result})
	return r.failed
}
