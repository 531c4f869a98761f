// Package report writes the result of a batch for CI: JUnit XML, Markdown and
// GitHub's annotations. Text from models and tools stays text in all of them.
package report

import (
	"fmt"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

const (
	// maxName bytes of an item, a branch or a model fit in a title, which CI systems cut at 255.
	maxName = 250
	// maxMessage bytes hold a few sentences.
	maxMessage = 500
)

// Counts is how many items are in each state.
type Counts struct{ Done, Unchanged, Failed, Pending, Dropped int }

// Count counts items by state.
func Count(items []orchestrator.ItemResult) Counts {
	var c Counts
	for i := range items {
		c.Add(items[i].Status)
	}
	return c
}

// Add counts one more item.
func (c *Counts) Add(s orchestrator.ItemStatus) {
	switch s {
	case orchestrator.ItemDone:
		c.Done++
	case orchestrator.ItemUnchanged:
		c.Unchanged++
	case orchestrator.ItemFailed:
		c.Failed++
	case orchestrator.ItemDropped:
		c.Dropped++
	default:
		c.Pending++
	}
}

// Ended is the number of items that are not pending.
func (c Counts) Ended() int { return c.Done + c.Unchanged + c.Failed }

// String counts the items that are done, and those in each other state that has any.
func (c Counts) String() string {
	s := fmt.Sprintf("%d done", c.Done)
	if c.Unchanged > 0 {
		s += fmt.Sprintf(", %d unchanged", c.Unchanged)
	}
	if c.Failed > 0 {
		s += fmt.Sprintf(", %d failed", c.Failed)
	}
	if c.Dropped > 0 {
		s += fmt.Sprintf(", %d dropped", c.Dropped)
	}
	if c.Pending > 0 {
		s += fmt.Sprintf(", %d pending", c.Pending)
	}
	return s
}

// LineCounts sums the lines that were added and removed, as "(+3 -1)".
func LineCounts(files []changeset.FileChange) string {
	added, removed := 0, 0
	for _, f := range files {
		added += f.Added
		removed += f.Removed
	}
	return fmt.Sprintf("(+%d -%d)", added, removed)
}

// Answer returns what an item of an audit found, or "" for any other item.
func Answer(item orchestrator.ItemResult) string {
	switch {
	case item.Status != orchestrator.ItemDone || len(item.Files) > 0:
		return ""
	case len(item.Answer) > 0:
		return string(item.Answer)
	}
	return strings.TrimSpace(item.Summary)
}

// Why splits the reason of a failed item into its headline and the output after it.
func Why(item orchestrator.ItemResult) (headline, output string) {
	headline, output, _ = strings.Cut(strings.TrimSpace(text.Printable(item.Reason)), "\n")
	if headline == "" {
		headline = "failed"
	}
	return headline, strings.Trim(output, "\n")
}

// Assumption says in a line what an agent assumed, and what it had asked.
func Assumption(a orchestrator.Assumption) string {
	return fmt.Sprintf("%s assumed: %s (it asked: %s)", Line(a.Agent, maxName), Line(a.Assumed, maxMessage), Line(a.Question, maxMessage))
}

// assumptions returns a line for each, within about limit bytes.
func assumptions(r orchestrator.Result, limit int) string {
	var lines []string
	for _, a := range r.Assumptions {
		lines = append(lines, Assumption(a))
	}
	return Excerpt(strings.Join(lines, "\n"), limit)
}

// With returns the items in one state.
func With(items []orchestrator.ItemResult, s orchestrator.ItemStatus) []orchestrator.ItemResult {
	var some []orchestrator.ItemResult
	for i := range items {
		if items[i].Status == s {
			some = append(some, items[i])
		}
	}
	return some
}

// problem explains why the run is not done, or is "".
func problem(r orchestrator.Result) string {
	switch {
	case r.Error != nil && strings.TrimSpace(*r.Error) != "":
		return strings.TrimSpace(*r.Error)
	case r.Status != orchestrator.StatusDone:
		return "the batch ended as " + string(r.Status)
	}
	return ""
}
