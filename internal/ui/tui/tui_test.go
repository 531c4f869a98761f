package tui

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

const sample = "# Title\n\nSome *words* and `a\\_b` &amp; [a link](https://x.test) that wrap.\n\n1. one\n   - 日本語の長い文を折り返すことができる\n\n" +
	"> quoted\n\n```go\nif x {\n\ty()\n}\n```\n\n| k | n |\n|---|--:|\n| a long cell that must be wrapped | 10 |\n"

var styles = regexp.MustCompile(`\x1b\[[\d;]*m`)

func shown(lines []string) string { return ansi.Strip(strings.Join(lines, "\n")) }

func TestMarkdown(t *testing.T) {
	want := `Title

Some words and ` + "`a\\_b`" + ` & a link
(https://x.test) that wrap.

1. one
   • 日本語の長い文を折り返すこ
     とができる

│ quoted

  if x {
      y()
  }

k                              n
────────────────────────────  ──
a long cell that must be      10
wrapped`
	if diff := cmp.Diff(want, shown(markdown(sample, 32, true))); diff != "" {
		t.Error(diff)
	}
}

func FuzzMarkdownStaysText(f *testing.F) {
	for _, seed := range []string{sample, "&#27;]0;x&#7; &#x202e; [a](&#27;[2J)", "\x1b[2J<b>\n", strings.Repeat("> - ", 50) + "x", "|a|b|\n|-|-|"} {
		f.Add(seed, uint8(0))
		f.Add(seed, uint8(40))
	}
	f.Fuzz(func(t *testing.T, s string, width uint8) {
		for _, line := range markdown(s, int(width), false) {
			if rest := styles.ReplaceAllString(line, ""); text.Printable(rest) != rest || strings.Contains(rest, "\n") {
				t.Errorf("%q", line)
			}
		}
	})
}

func TestFrameFitsEveryTerminal(t *testing.T) {
	s, now := New(Options{In: os.Stdin, Out: os.Stderr, Chat: true}), time.Now()
	s.Observe(orchestrator.Event{Type: orchestrator.EventRunStarted, Time: now, Run: &orchestrator.RunInfo{MaxCost: 5}})
	for i := range 300 {
		id := fmt.Sprint("code-", i)
		s.Observe(orchestrator.Event{Type: orchestrator.EventTodos, Agent: "main", Todos: []orchestrator.Todo{{ID: id, Content: "設定\nを読む\x1b[2J", Status: orchestrator.TodoPending}}})
		s.Observe(orchestrator.Event{Type: orchestrator.EventAgentStarted, Time: now, Agent: id, Task: &orchestrator.TaskInfo{Type: "code", Title: strings.Repeat("長", 90)}})
	}
	s.Observe(orchestrator.Event{Type: orchestrator.EventSubmitted, Time: now, Agent: "code-7", Report: &orchestrator.Report{}})
	s.Observe(orchestrator.Event{Type: orchestrator.EventUsage, Agent: "code-1", Usage: &workers.Usage{Requests: 1, CostUSD: new(4.0)}})
	m := newModel(s)
	for _, width := range []int{1, 2, 9, 30, 199, 79} {
		for _, height := range []int{1, 2, 3, 5, 12, 60, 24} {
			m.width, m.height = width, height
			m.editor.resize(width, height)
			frame := m.View().Content
			lines := strings.Split(frame, "\n")
			for _, line := range lines {
				if ansi.StringWidth(line) > width || len(lines) > max(1, height-headroom(height)) || strings.Contains(line, "[2J") {
					t.Fatalf("at %dx%d:\n%s", width, height, frame)
				}
			}
		}
	}
	fixture.Contains(t, ansi.Strip(m.View().Content), "Todos 0 of 300 done", "● code-0", "more workers", "landing 1 change", "code-7", "$4.00/$5.00", "80%")
}

func TestAFeedOfBatchEventsIsEnough(t *testing.T) {
	var b board
	start := time.Unix(1e9, 0)
	b.apply(orchestrator.Event{Type: orchestrator.EventBatch, Time: start, Batch: &orchestrator.BatchInfo{Total: 10, Done: 3}})
	b.apply(orchestrator.Event{Type: orchestrator.EventUsage, Time: start, Usage: &workers.Usage{Requests: 1, InputTokens: 1200}})
	printed := b.apply(orchestrator.Event{Type: orchestrator.EventItem, Time: start.Add(time.Minute), Item: &orchestrator.ItemResult{Item: "a.go", Status: orchestrator.ItemFailed, Reason: "red"}})
	now := start.Add(time.Minute)
	got := []string{shown(printed[0](80)), shown(b.view(now, 80, 10)), shown(b.spend(now))}
	if diff := cmp.Diff([]string{"✗ a.go: red", "━━━━━━────────── 4/10 · 1 failed · 6:00 left · 1.0/min", "1:00\n1.2k tokens"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestANoticeIsShownInEachTurnThatItConcerns(t *testing.T) {
	b := board{chat: true}
	var got []string
	for _, opening := range []orchestrator.EventType{orchestrator.EventRunStarted, orchestrator.EventRunResumed} {
		var printed []block
		for _, e := range []orchestrator.Event{
			{Type: opening, Run: &orchestrator.RunInfo{Sandbox: "none"}},
			{Type: orchestrator.EventNotice, Text: "untrusted"},
			{Type: orchestrator.EventAgentStarted, Agent: "main", Task: &orchestrator.TaskInfo{Type: "planner"}},
			{Type: orchestrator.EventNotice, Text: "unverified"},
			{Type: orchestrator.EventNotice, Text: "unverified"},
		} {
			printed = append(printed, b.apply(e)...)
		}
		var lines []string
		for _, p := range append(printed, b.ending(orchestrator.Result{Status: orchestrator.StatusDone, Notices: []string{"untrusted", "unverified", "hook failed"}}, nil)) {
			lines = append(lines, p(80)...)
		}
		got = append(got, text.OneLine(shown(lines)))
	}
	if diff := cmp.Diff([]string{"· sandbox: none · untrusted · unverified · hook failed", "· unverified · hook failed"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestMailDoesNotShowItsRecipientAtWork(t *testing.T) {
	var b board
	b.state.Apply(orchestrator.Event{Type: orchestrator.EventAgentStarted, Agent: "item-1", Task: &orchestrator.TaskInfo{Type: "code"}})
	b.apply(orchestrator.Event{Type: orchestrator.EventRunResumed, Run: &orchestrator.RunInfo{}})
	b.apply(orchestrator.Event{Type: orchestrator.EventSent, Agent: "item-1", Text: "use tabs"})
	if got := shown(b.view(time.Now(), 80, 10)); got != "" {
		t.Errorf("a worker that waits for its turn is shown as %q", got)
	}
}

func TestHistoryIsBoundedAndShared(t *testing.T) {
	path := filepath.Join(fixture.Dir(t, fixture.Files{"h": "damaged\n" + strings.Repeat("\"old\"\n", 2*maxHistory)}), "h")
	one, other := loadHistory(path), loadHistory(path)
	for _, err := range []error{one.add("a\nb"), one.add("a\nb"), other.add("c"), one.add(strings.Repeat("x", maxHistoryEntry+1))} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(strings.Repeat("\"old\"\n", maxHistory-2)+"\"a\\nb\"\n\"c\"\n", fixture.Read(filepath.Dir(path), "h")); diff != "" {
		t.Error(diff)
	}
}
