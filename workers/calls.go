package workers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// maxConcurrentCalls keeps a reply with hundreds of reads from holding hundreds of files open.
const maxConcurrentCalls = 16

// round gives each call of the latest reply exactly one result.
type round struct {
	w     *Worker
	calls []Call

	mu sync.Mutex // also guards the worker's conversation
	// results are for the watchdog, and allowance is the tokens left for those to come.
	results   []Result
	allowance int
	err       error // the first failure to record a result
}

// distinct makes the ids of calls differ, in case a model does not keep the contract of [Call].
func distinct(calls []Call) []Call {
	seen := map[string]bool{}
	calls = slices.Clone(calls)
	for i := range calls {
		for calls[i].ID == "" || seen[calls[i].ID] {
			calls[i].ID += fmt.Sprint("_", i)
		}
		seen[calls[i].ID] = true
	}
	return calls
}

// abandonCalls answers the calls that have no result, without running them.
func (w *Worker) abandonCalls() error {
	c := &w.Conversation
	if c.reply == nil {
		return nil
	}
	r := &round{w: w, calls: c.reply.Calls, results: make([]Result, len(c.reply.Calls))}
	for i, call := range r.calls {
		if c.started[call.ID] {
			r.answer(i, Faultf("interrupted", unknownNote))
		} else {
			r.answer(i, Faultf("not_run", "not run."))
		}
	}
	return r.err
}

// runCalls runs the latest reply's calls that have no result. After an error some still have none.
func (w *Worker) runCalls(ctx context.Context) ([]Result, error) {
	c := &w.Conversation
	r := &round{w: w, calls: c.reply.Calls, results: make([]Result, len(c.reply.Calls)), allowance: w.allowance(ctx)}
	for i, call := range r.calls {
		r.results[i].Fault = c.results[call.ID].Fault
		r.allowance -= countTokens(c.results[call.ID].Text)
	}
	for _, stage := range r.stages() {
		if err := r.runStage(ctx, stage); err != nil {
			return nil, err
		}
	}
	return r.results, cmp.Or(r.err, w.abandonCalls())
}

// stages answers the calls that may not run, and groups the indexes of the rest:
// stages run one after another, and the calls of a stage side by side.
func (r *round) stages() [][]int {
	var first, rest [][]int
	open := false // whether the last of rest takes more calls
	for i, call := range r.calls {
		tool, c := r.w.tool(call.Name), &r.w.Conversation
		switch {
		case !c.awaits(call.ID):
		case c.reply.Cut:
			r.answer(i, Faultf("cut", cutCallNote))
		case tool == nil:
			r.answer(i, Faultf("unknown_tool", "the tool %q is not available to you. Your tools: %s.", call.Name, r.w.toolNames()))
		case call.Malformed != "":
			r.answer(i, Faultf("arguments", "%s", call.Malformed))
		case c.started[call.ID] && tool.Spec().Order == Serial && !tool.Spec().Repeatable:
			r.answer(i, Faultf("interrupted", unknownNote))
		case tool.Spec().Order == First:
			first = append(first, []int{i})
		case tool.Spec().Order == Concurrent && open:
			rest[len(rest)-1] = append(rest[len(rest)-1], i)
		default:
			rest = append(rest, []int{i})
			open = tool.Spec().Order == Concurrent
		}
	}
	return append(first, rest...)
}

func (r *round) runStage(ctx context.Context, stage []int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentCalls)
	start := func(indexes []int, run func() error) {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			for _, i := range indexes {
				if err := r.announce(i); err != nil {
					return err
				}
			}
			if err := protect(run); err != nil {
				return fmt.Errorf("%s: %w", r.calls[indexes[0]].Name, err)
			}
			return nil
		})
	}
	fanOuts := map[string][]int{}
	for _, i := range stage {
		call := r.calls[i]
		tool := r.w.tool(call.Name)
		if _, ok := tool.(FanOut); ok {
			fanOuts[call.Name] = append(fanOuts[call.Name], i)
			continue
		}
		start([]int{i}, func() error {
			result, err := tool.Run(ctx, call)
			if err == nil {
				r.answer(i, result)
			}
			return err
		})
	}
	for name, indexes := range fanOuts {
		calls := make([]Call, len(indexes))
		for n, i := range indexes {
			calls[n] = r.calls[i]
		}
		start(indexes, func() error {
			return r.w.tool(name).(FanOut).RunAll(ctx, calls, func(n int, result Result) { r.answer(indexes[n], result) })
		})
	}
	err := group.Wait()
	// The user needs a model's failure in the provider's words, not as the failure of a tool.
	if modelErr, ok := errors.AsType[*ModelError](err); ok {
		return modelErr
	}
	return cmp.Or(err, r.err)
}

func (r *round) announce(i int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(r.err, r.w.record(Event{Call: &r.calls[i]}))
}

// answer records the first result given for call i. It may take twice its even share of the allowance.
func (r *round) answer(i int, result Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c, call := &r.w.Conversation, r.calls[i]
	if !c.awaits(call.ID) {
		return
	}
	m := r.w.redact(Message{Role: RoleTool, CallID: call.ID, Text: cmp.Or(result.Text, "(no output)"), Fault: result.Fault, Keep: result.Keep, Answer: result.Answer})
	m.Text = r.w.bound(m.Text, 2*r.allowance/(len(r.calls)-len(c.results)+1), call)
	r.results[i], r.allowance = result, r.allowance-countTokens(m.Text)
	r.err = cmp.Or(r.err, r.w.record(Event{Message: &m}))
}

func (w *Worker) tool(name string) Tool {
	for _, tool := range w.Tools {
		if tool.Spec().Name == name {
			return tool
		}
	}
	return nil
}

// changes reports whether the named tool may change something.
func (w *Worker) changes(name string) bool {
	tool := w.tool(name)
	return tool != nil && tool.Spec().Order != Concurrent
}

func (w *Worker) toolNames() string {
	names := make([]string, len(w.Tools))
	for i, tool := range w.Tools {
		names[i] = tool.Spec().Name
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}
