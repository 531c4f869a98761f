//go:build unix

package page_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/ui/page"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

func TestTheCostOfEachRungIsShown(t *testing.T) {
	browser := fixture.StartBrowser(t)
	var p page.Page
	var state orchestrator.State
	for _, e := range []orchestrator.Event{
		{Type: orchestrator.EventRunStarted, Run: &orchestrator.RunInfo{ID: "r"}},
		{Type: orchestrator.EventAgentStarted, Agent: "code-1", Task: &orchestrator.TaskInfo{Type: "code"}},
		{Type: orchestrator.EventEscalated, Agent: "code-1", Escalation: &orchestrator.Escalation{Rung: 1, Effort: "high"}},
		{Type: orchestrator.EventUsage, Agent: "code-1", Usage: &workers.Usage{Requests: 1}},
	} {
		p.Add(e)
		state.Apply(e)
	}
	var html bytes.Buffer
	if err := p.Write(&html, state.Summarize(orchestrator.StatusDone, ""), false); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "report.html")
	if err := os.WriteFile(path, html.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	browser.Open(path)
	fixture.Contains(t, browser.Text(), "Cost by rung", "code-1, rung 0", "code-1, rung 1 effort high")
}
