package workers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// maxConcurrentCalls keeps a reply with hundreds of reads from holding hundreds of files open.
const maxConcurrentCalls = 16

// round gives each call of one reply exactly one result.
type round struct {
	w     *Worker
	calls []Call

	mu       sync.Mutex
	results  []Result
	answered []bool
	err      error // the first failure to record a result
}

func (w *Worker) newRound(calls []Call) *round {
	return &round{w: w, calls: calls, results: make([]Result, len(calls)), answered: make([]bool, len(calls))}
}

// refuse answers calls without running them.
func (w *Worker) refuse(calls []Call, why Result) ([]Result, error) {
	return w.newRound(calls).finish(why)
}

// runCalls runs one reply's calls and appends their results, even if it fails part way.
func (w *Worker) runCalls(ctx context.Context, calls []Call) ([]Result, error) {
	r := w.newRound(calls)
	var err error
	for _, stage := range r.stages() {
		if err = r.runStage(ctx, stage); err != nil {
			break
		}
	}
	results, recordErr := r.finish(Faultf("interrupted", "interrupted; the outcome of this call is unknown."))
	return results, cmp.Or(err, recordErr)
}

// stages answers the calls that may not run, and groups the indexes of the rest:
// stages run one after another, and the calls of a stage side by side.
func (r *round) stages() [][]int {
	var first, rest [][]int
	open := false // whether the last of rest takes more calls
	for i, call := range r.calls {
		tool := r.w.tool(call.Name)
		switch {
		case tool == nil:
			r.answer(i, Faultf("unknown_tool", "the tool %q is not available to you. Your tools: %s.", call.Name, r.w.toolNames()))
		case call.Malformed != "":
			r.answer(i, Faultf("arguments", "%s", call.Malformed))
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
				if err := r.w.record(Event{Call: &r.calls[i]}); err != nil {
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

// answer records the first result given for call i.
func (r *round) answer(i int, result Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.answered[i] {
		return
	}
	result.Text = cmp.Or(r.w.redact(Message{Text: result.Text}).Text, "(no output)")
	r.results[i], r.answered[i] = result, true
	r.err = cmp.Or(r.err, r.w.record(Event{Message: new(r.message(i))}))
}

// finish gives fallback to the unanswered calls and appends all results in call order.
func (r *round) finish(fallback Result) ([]Result, error) {
	for i := range r.calls {
		r.answer(i, fallback)
		r.w.history = append(r.w.history, r.message(i))
	}
	return r.results, r.err
}

func (r *round) message(i int) Message {
	return Message{Role: RoleTool, CallID: r.calls[i].ID, Text: r.results[i].Text, Fault: r.results[i].Fault}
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
