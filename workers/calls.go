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

	mu        sync.Mutex // also guards the worker's conversation
	results   []Result   // for the watchdog
	allowance int        // the tokens left for the results to come
	load      int        // what the results so far take of mediaCapacity
	err       error      // the first failure to record a result
}

func (w *Worker) newRound() *round {
	calls := w.Conversation.reply.Calls
	return &round{w: w, calls: calls, results: make([]Result, len(calls))}
}

// withDistinctIDs makes the ids of calls differ, in case a model does not keep the contract of [Call].
func withDistinctIDs(calls []Call) []Call {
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
	r := w.newRound()
	for i, call := range r.calls {
		if c.started[call.ID] {
			r.answer(i, Faultf("interrupted", unknownNote))
		} else {
			r.answer(i, Faultf("not_run", "not run."))
		}
	}
	return r.err
}

// runCalls runs the latest reply's calls that have no result, if there are any. After an error some still have none.
func (w *Worker) runCalls(ctx context.Context) ([]Result, error) {
	c := &w.Conversation
	if c.reply == nil || len(c.reply.Calls) == 0 {
		return nil, nil
	}
	r := w.newRound()
	r.allowance = w.resultAllowance(ctx)
	for i, call := range r.calls {
		earlier := c.results[call.ID] // from before an interruption, or empty
		r.results[i].Fault = earlier.Fault
		r.charge(earlier)
	}
	for _, stage := range r.stages() {
		if err := r.runStage(ctx, stage); err != nil {
			return nil, err
		}
	}
	if r.err != nil {
		return nil, r.err
	}
	return r.results, w.abandonCalls()
}

// stages answers the calls that may not run, and groups the indexes of the rest:
// stages run one after another, and the calls of a stage side by side.
func (r *round) stages() [][]int {
	var first, others [][]int
	lastIsConcurrent := false
	for i, call := range r.calls {
		if !r.w.Conversation.awaits(call.ID) {
			continue
		}
		if fault, refused := r.w.refuse(call); refused {
			r.answer(i, fault)
			continue
		}
		order := r.w.tool(call.Name).Spec().Order
		switch {
		case order == First:
			first = append(first, []int{i})
		case order == Concurrent && lastIsConcurrent:
			last := len(others) - 1
			others[last] = append(others[last], i)
		default:
			others = append(others, []int{i})
			lastIsConcurrent = order == Concurrent
		}
	}
	return append(first, others...)
}

// refuse returns the result for a call of the latest reply that may not run.
func (w *Worker) refuse(call Call) (fault Result, refused bool) {
	c := &w.Conversation
	tool := w.tool(call.Name)
	switch {
	case c.reply.Cut:
		return Faultf("cut", cutCallNote), true
	case tool == nil:
		return Faultf("unknown_tool", "the tool %q is not available to you. Your tools: %s.", call.Name, w.toolNames()), true
	case call.Malformed != "":
		return Faultf("arguments", "%s", call.Malformed), true
	case c.started[call.ID] && tool.Spec().Order == Serial && !tool.Spec().Repeatable:
		return Faultf("interrupted", unknownNote), true
	default:
		return Result{}, false
	}
}

// runStage runs the calls with these indexes side by side. A [FanOut] gets all of its calls at once.
func (r *round) runStage(ctx context.Context, stage []int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentCalls)
	fanOuts := map[string][]int{}
	for _, i := range stage {
		name := r.calls[i].Name
		if _, ok := r.w.tool(name).(FanOut); ok {
			fanOuts[name] = append(fanOuts[name], i)
			continue
		}
		group.Go(func() error { return r.runTool(ctx, name, []int{i}) })
	}
	for name, indexes := range fanOuts {
		group.Go(func() error { return r.runTool(ctx, name, indexes) })
	}
	err := group.Wait()
	// The user needs a model's failure in the provider's words, not as the failure of a tool.
	if modelErr, ok := errors.AsType[*ModelError](err); ok {
		return modelErr
	}
	if err != nil {
		return err
	}
	return r.err
}

// runTool records that these calls of one tool start, and then runs them.
func (r *round) runTool(ctx context.Context, name string, indexes []int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, i := range indexes {
		if err := r.recordStart(i); err != nil {
			return err
		}
	}
	err := catchPanic(func() error { return r.invoke(ctx, r.w.tool(name), indexes) })
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// invoke gives tool the calls with these indexes, and records its results. Only a [FanOut] gets more than one.
func (r *round) invoke(ctx context.Context, tool Tool, indexes []int) error {
	if fanOut, ok := tool.(FanOut); ok {
		calls := make([]Call, len(indexes))
		for n, i := range indexes {
			calls[n] = r.calls[i]
		}
		return fanOut.RunAll(ctx, calls, func(n int, result Result) { r.answer(indexes[n], result) })
	}
	i := indexes[0]
	result, err := tool.Run(ctx, r.calls[i])
	if err != nil {
		return err
	}
	r.answer(i, result)
	return nil
}

func (r *round) recordStart(i int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		return r.err
	}
	return r.w.record(Event{Call: &r.calls[i]})
}

// answer records the first result given for call i. It may take twice its even share of the allowance.
func (r *round) answer(i int, result Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := &r.w.Conversation
	call := r.calls[i]
	if !c.awaits(call.ID) {
		return
	}
	m := r.w.redact(Message{
		Role:   RoleTool,
		CallID: call.ID,
		Text:   cmp.Or(result.Text, "(no output)"),
		Media:  withSums(result.Media),
		Fault:  result.Fault,
		Keep:   result.Keep,
		Answer: result.Answer,

		Instructions: result.Instructions,
	})
	unanswered := len(r.calls) - len(c.results)
	m = m.fitMedia(r.allowance, mediaCapacity-r.load) // a file cannot be shortened, so it may take more
	m.Text = r.w.shorten(m.Text, 2*r.allowance/(unanswered+1), call)
	r.charge(m)
	r.results[i] = result
	err := r.w.record(Event{Message: &m})
	if r.err == nil {
		r.err = err
	}
}

// charge takes a result from what is left for those to come.
func (r *round) charge(result Message) {
	r.allowance -= result.Tokens() - messageOverhead
	r.load += sumLoads(result)
}

func (w *Worker) tool(name string) Tool {
	for _, tool := range slices.Concat(w.Tools, w.Unlisted) {
		if tool.Spec().Name == name {
			return tool
		}
	}
	return nil
}

// mayChange reports whether the named tool may change something.
func (w *Worker) mayChange(name string) bool {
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
