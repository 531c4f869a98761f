package ui

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/orchestrator"
)

func TestProgressShowsMessagesQuestionsAndStops(t *testing.T) {
	var out strings.Builder
	p := NewProgress(&out)
	for _, e := range []orchestrator.Event{
		{Type: orchestrator.EventSent, Text: "use\ntabs\x1b[2J"},
		{Type: orchestrator.EventSent, Agent: "code-1", From: "main", Text: "go on"},
		{Type: orchestrator.EventSent, Agent: "main", From: "code-1", Kind: orchestrator.MailReport, Text: "a report"},
		{Type: orchestrator.EventQuestion, Agent: "code-1", Question: &orchestrator.Question{Text: "Which?", Choices: []string{"a", "b"}}},
		{Type: orchestrator.EventSent, Agent: "code-1", Kind: orchestrator.MailNoAnswer},
		{Type: orchestrator.EventStopping, Agent: "code-1", Text: "the user stopped it"},
	} {
		p.Observe(e)
	}
	want := ` 0:00  all agents   message from the user: use tabs
 0:00  code-1       message from main: go on
 0:00  code-1       asks: Which? (a / b)
 0:00  code-1       got no answer, and goes on with its assumption
 0:00  code-1       stopping: the user stopped it
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestEveryFormOfABatchResultListsAssumptions(t *testing.T) {
	r := orchestrator.Result{Run: "r", Status: orchestrator.StatusDone, Items: []orchestrator.ItemResult{}}
	r.Assumptions = []orchestrator.Assumption{{Agent: "item-1", Question: "Which?\n::error::x", Assumed: "tabs"}}
	var plain, markdown, junit, annotations strings.Builder
	PrintBatchResult(&plain, r)
	if err := errors.Join(report.Markdown(&markdown, "", r), report.JUnit(&junit, "", r), report.Annotations(&annotations, r, "")); err != nil {
		t.Fatal(err)
	}
	for _, out := range []string{plain.String(), markdown.String(), junit.String(), annotations.String()} {
		fixture.Contains(t, out, "item-1 assumed: tabs (it asked: Which?")
		fixture.Lacks(t, out, "\n::error")
	}
}
