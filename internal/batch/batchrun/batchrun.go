// Package batchrun carries out a batch. It is an [orchestrator.Leader], so each item gets
// a clean worker on the run's own workspace, budget and journal, and no model plans the fan-out.
package batchrun

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/batch/carry"
	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/orchestrator"
)

// Check judges one item's work before it is handed in, and returns what is wrong with it, or "".
type Check func(ctx context.Context, item batch.Item, work orchestrator.Work) (problem string, err error)

// Commands are the parts of a batch that run programs or need its secrets. Any of them may be nil.
type Commands struct {
	// Exec runs the batch's codemod for an item, in dir.
	Exec func(ctx context.Context, item batch.Item, dir string) (orchestrator.Draft, error)
	// Scope holds the change to the batch's globs, and Check to its command.
	Scope, Check Check
	// Grep returns the batch's expression.
	Grep func() (*regexp.Regexp, error)
}

// Batch leads one [orchestrator.Resume].
type Batch struct {
	// Program is the command whose resume the messages tell the user to run. [New] sets it to "muster".
	Program string
	// Verifiers is the setting verify.parallel.
	Verifiers int
	// Modelless says whether this process lacks a model. It is nil if other machines do the items.
	Modelless *bool

	spec     batch.Spec
	control  batch.Control
	commands Commands
	answers  *validator

	// results go by the index of the item, and are nil until it has begun. One goroutine at a time has each.
	results  []*orchestrator.ItemResult
	failures atomic.Int64
	// skipped are the items past the limit, which are pending or were to be retried.
	skipped map[int]bool
	retried sample
	// indexes go by the name of the item.
	indexes map[string]int
	// work and amending are set by [Batch.TakeOver].
	work     *carry.Work
	amending bool
}

// New checks spec.
func New(spec batch.Spec, control batch.Control, commands Commands) (*Batch, error) {
	if strings.TrimSpace(spec.Prompt) == "" {
		return nil, errors.New("the prompt is empty; say what to do with each {item}")
	}
	b := &Batch{Program: "muster", spec: spec, control: control, commands: commands, skipped: map[int]bool{}}
	b.indexes = map[string]int{}
	b.work = new(carry.Work)
	for i, item := range spec.Items {
		if _, taken := b.indexes[item.Name]; taken {
			return nil, fmt.Errorf("two items have the name %q", item.Name)
		}
		b.indexes[item.Name] = i
	}
	b.results = make([]*orchestrator.ItemResult, len(spec.Items))
	var err error
	b.answers, err = newValidator(spec.Schema)
	if b.answers != nil {
		b.spec.Schema = b.answers.source
	}
	return b, err
}

// result returns the latest result of the item with that index.
func (b *Batch) result(index int) orchestrator.ItemResult {
	if r := b.results[index]; r != nil {
		return *r
	}
	return Pending(b.spec.Items[index])
}

// Pending returns the result of an item that has not begun.
func Pending(item batch.Item) orchestrator.ItemResult {
	return orchestrator.ItemResult{Item: item.Name, Status: orchestrator.ItemPending, Files: []string{}, Paths: item.Paths}
}

// agentID names the worker of an item's attempt, from 1.
func agentID(index, attempt int) string {
	if attempt == 1 {
		return fmt.Sprint("item-", index+1)
	}
	return fmt.Sprintf("item-%d-try%d", index+1, attempt)
}

// Turn is one attempt at the item with that index, by the worker with that id.
type Turn struct {
	Index int    `json:"index"`
	Agent string `json:"agent"`
}

// Plan takes over what earlier processes did, announces the batch, and returns what is left, begun attempts first.
// only, unless nil, is what an earlier call returned, and stands in for the control's Limit and RetryFailed.
// [Batch.Lead] calls it. Another leader may call it, [Batch.Attempt] and [Batch.Record] itself.
func (b *Batch) Plan(dispatcher *orchestrator.Dispatcher, only []Turn) ([]Turn, error) {
	clear(b.skipped)
	turns := b.turnsLeft(dispatcher, only)
	if only == nil {
		var left []Turn
		turns, left = b.selectTurns(turns)
		for _, t := range left {
			b.skipped[t.Index] = true
		}
	}

	var counts report.Counts
	for i := range b.results {
		if !b.skipped[i] {
			counts.Add(b.result(i).Status)
		}
	}
	for _, t := range turns {
		if b.result(t.Index).Status == orchestrator.ItemFailed { // it is tried again, so it has not ended
			counts.Failed--
		}
	}
	info := orchestrator.BatchInfo{
		Total:     len(b.results) - len(b.skipped),
		Done:      counts.Done,
		Unchanged: counts.Unchanged,
		Failed:    counts.Failed,
	}
	for _, item := range b.spec.Items {
		if b.earlier(item).Dropped() {
			info.Total--
		}
	}
	return turns, dispatcher.Emit(orchestrator.Event{Type: orchestrator.EventBatch, Batch: &info})
}

// turnsLeft takes over the results of the items that have ended, and returns the turns that are due.
func (b *Batch) turnsLeft(dispatcher *orchestrator.Dispatcher, only []Turn) []Turn {
	chosen := map[Turn]bool{}
	for _, t := range only {
		chosen[t] = true
	}
	var resumed, fresh []Turn
	for i, item := range b.spec.Items {
		attempt := 1
		last, ended := dispatcher.Item(item.Name)
		if !ended {
			last, ended = b.standingResult(item)
		}
		if ended {
			b.results[i] = new(last)
			attempt = attemptOf(last.Agent) + 1
		}
		next := Turn{Index: i, Agent: agentID(i, attempt)}
		_, begun := dispatcher.Agent(next.Agent)
		retry := ended && last.Status == orchestrator.ItemFailed && b.control.RetryFailed
		switch {
		case b.earlier(item).Aside:
		case only != nil && !chosen[next]:
			if !ended {
				b.skipped[i] = true
			}
		case begun:
			resumed = append(resumed, next)
		case !ended || chosen[next] || retry:
			fresh = append(fresh, next)
		}
	}
	return append(resumed, fresh...)
}

// attemptOf is the reverse of agentID.
func attemptOf(agent string) int {
	_, number, _ := strings.Cut(agent, "-try")
	attempt, _ := strconv.Atoi(number) // the first has no number
	return max(1, attempt)
}
