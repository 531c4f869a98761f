package mcpserver

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

// servedRunning is the status of a run that a process still works on.
const servedRunning orchestrator.Status = "running"

// A result goes into a model's context, where clients allow a tool about 25,000 tokens.
const (
	maxServedList       = 50       // entries of any list but the items
	maxServedPage       = 24 << 10 // bytes of items
	maxServedSummary    = 24 << 10
	maxServedText       = 4000 // bytes of an item's summary, its reason, or the run's error
	maxServedAssumption = 300  // bytes of a question, and of what was assumed
)

// runReport is a result as --output json prints it, cut to size.
type runReport struct {
	orchestrator.Result
	Progress string `json:"progress,omitempty"`
	// Counts are those of all items, by status.
	Counts map[orchestrator.ItemStatus]int `json:"counts,omitempty"`
	// Omitted says how many entries each list has lost, and NextOffset where the next page of items starts.
	Omitted    map[string]int `json:"omitted,omitempty"`
	NextOffset int            `json:"next_offset,omitempty"`
	// Next tells the caller what it can do about the run.
	Next []string `json:"next,omitempty"`
}

func newRunReport(result orchestrator.Result, offset int) runReport {
	r := runReport{Result: result, Omitted: map[string]int{}}
	r.Summary = text.Clip(r.Summary, maxServedSummary)
	if r.Error != nil {
		r.Error = new(text.Clip(*r.Error, maxServedText))
	}
	r.Files = firstEntries(&r, "files", r.Files)
	r.Changes = firstEntries(&r, "changes", r.Changes)
	r.Todos = firstEntries(&r, "todos", r.Todos)
	r.Agents = firstEntries(&r, "agents", r.Agents)
	r.Patches = firstEntries(&r, "patches", r.Patches)
	r.Notices = firstEntries(&r, "notices", r.Notices)
	r.Assumptions = slices.Clone(firstEntries(&r, "assumptions", r.Assumptions))
	for i := range r.Assumptions {
		a := &r.Assumptions[i]
		a.Question = text.Clip(a.Question, maxServedAssumption)
		a.Assumed = text.Clip(a.Assumed, maxServedAssumption)
	}
	if len(r.Assumptions) > 0 {
		r.Next = append(r.Next, "Some questions had nobody to answer them. Check the assumptions that the agents made.")
	}
	switch {
	case r.Status == servedRunning:
		r.Next = append(r.Next, "The run goes on. Call status to wait for it.")
	case r.Status.Resumable() && r.Run != "":
		r.Next = append(r.Next, "Nothing was delivered. Call resume to continue the run.")
	}
	if r.Items != nil {
		r.pageItems(offset)
	}
	if len(r.Omitted) > 0 || r.Summary != result.Summary {
		r.Next = append(r.Next, fmt.Sprintf("This result was cut. The command `muster show %s --output json` prints all of it.", r.Run))
	}
	return r
}

// firstEntries cuts a list to size, and notes in r how many entries it lost.
func firstEntries[T any](r *runReport, name string, list []T) []T {
	if len(list) <= maxServedList {
		return list
	}
	r.Omitted[name] = len(list) - maxServedList
	return list[:maxServedList]
}

// pageItems keeps one page of the items, of which the failed ones come first.
func (r *runReport) pageItems(offset int) {
	var failed, others []orchestrator.ItemResult
	r.Counts = map[orchestrator.ItemStatus]int{}
	for _, item := range r.Items {
		r.Counts[item.Status]++
		if item.Status == orchestrator.ItemFailed {
			failed = append(failed, item)
		} else {
			others = append(others, item)
		}
	}
	all := slices.Concat(failed, others)
	size := 0
	r.Items = []orchestrator.ItemResult{}
	for i := offset; i < len(all); i++ {
		item := all[i]
		item.Summary = text.Clip(item.Summary, maxServedText)
		item.Reason = text.Clip(item.Reason, maxServedText)
		encoded, _ := json.Marshal(item) // it is plain data
		size += len(encoded)
		if size > maxServedPage && i > offset { // a page has at least one item
			r.NextOffset = i
			r.Next = append(r.Next, fmt.Sprintf("Call status with offset %d for more items.", i))
			break
		}
		r.Items = append(r.Items, item)
	}
	if left := len(all) - len(r.Items); left > 0 {
		r.Omitted["items"] = left
	}
}

// reportOn gives the result of a run that has ended, and otherwise what its journal says.
func (s *runServer) reportOn(r *servedRun, offset int) (runReport, error) {
	select {
	case <-r.ended:
		return newRunReport(r.result, offset), nil
	default:
		return s.readReport(r.currentProgress().id, offset)
	}
}

func (s *runServer) readReport(id string, offset int) (runReport, error) {
	var progress runProgress
	result, err := s.Finder.Read(id, progress.apply)
	if err != nil {
		return runReport{}, err
	}
	report := newRunReport(result, offset)
	if result.Status == servedRunning {
		report.Progress = progress.String()
	}
	return report, nil
}
