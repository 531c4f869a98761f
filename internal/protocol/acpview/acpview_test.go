//go:build unix

package acpview

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/coder/acp-go-sdk"
	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	o "github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

const (
	project = "/home/me/repo/app"
	top     = o.TopAgent
)

// editor is a view, with what an editor would make of its updates.
type editor struct {
	*View
	t       testing.TB
	journal []o.Event
	words   string // with the user's in brackets
	calls   []*shownCall
	plan    []string
	usage   *acp.SessionUsageUpdate
}

type shownCall struct {
	ToolCallID, Title, Kind, Status string
	Locations                       []acp.ToolCallLocation
	Content                         []acp.ToolCallContent
}

func newEditor(t testing.TB) *editor {
	ed := &editor{t: t}
	ed.View = New(project, ed.take)
	return ed
}

// started returns an editor whose top agent is at work.
func started(t testing.TB) *editor {
	ed := newEditor(t)
	ed.live(o.Event{Type: o.EventRunStarted, Run: &o.RunInfo{ID: "r", Task: "GO"}}, begins(top))
	return ed
}

func (ed *editor) take(u acp.SessionUpdate) {
	switch {
	case u.AgentMessageChunk != nil:
		ed.words += u.AgentMessageChunk.Content.Text.Text
	case u.UserMessageChunk != nil:
		ed.words += "[" + u.UserMessageChunk.Content.Text.Text + "]"
	case u.UsageUpdate != nil:
		ed.usage = u.UsageUpdate
	case u.Plan != nil:
		ed.plan = nil
		for _, entry := range u.Plan.Entries {
			ed.plan = append(ed.plan, fmt.Sprintf("%s: %s", entry.Status, entry.Content))
		}
	case u.ToolCall != nil:
		if ed.call(u.ToolCall.ToolCallId) != nil {
			ed.t.Errorf("the id %s came twice", u.ToolCall.ToolCallId)
		}
		ed.calls = append(ed.calls, &shownCall{})
		ed.fill(ed.calls[len(ed.calls)-1], u)
	default:
		ed.fill(ed.call(u.ToolCallUpdate.ToolCallId), u)
	}
}

func (ed *editor) fill(c *shownCall, u acp.SessionUpdate) {
	data, err := json.Marshal(u)
	if err != nil {
		ed.t.Fatal(err)
	}
	if err := json.Unmarshal(data, c); err != nil {
		ed.t.Fatalf("%v: %s", err, data)
	}
}

func (ed *editor) call(id acp.ToolCallId) *shownCall {
	for _, c := range ed.calls {
		if c.ToolCallID == string(id) {
			return c
		}
	}
	return nil
}

func (ed *editor) live(events ...o.Event) {
	for _, e := range events {
		if e.Type != o.EventText {
			e.Seq = len(ed.journal) + 1
			ed.journal = append(ed.journal, e)
		}
		ed.Observe(e)
	}
}

// loaded returns the editor of another process, which has loaded the first n events.
func (ed *editor) loaded(n int) *editor {
	next := newEditor(ed.t)
	next.journal = slices.Clone(ed.journal[:n])
	for _, e := range next.journal {
		next.Replay(e)
	}
	next.EndReplay()
	return next
}

// run has the top agent make a call, and returns how that is shown.
func (ed *editor) run(c s.Call, output, fault string) *shownCall {
	ed.live(calls(top, c), returns(top, c.ID, output, fault))
	return ed.calls[len(ed.calls)-1]
}

func (ed *editor) shows(want ...string) {
	ed.t.Helper()
	var got []string
	for _, c := range ed.calls {
		got = append(got, c.Status+" "+c.Title)
	}
	same(ed.t, got, want)
}

// String has a line for each location and diff, and then the output.
func (c *shownCall) String() string {
	lines := []string{c.Kind}
	for _, l := range c.Locations {
		lines = append(lines, "at "+l.Path)
	}
	for _, part := range c.Content {
		switch {
		case part.Diff == nil:
			lines = append(lines, part.Content.Content.Text.Text)
		case part.Diff.OldText == nil:
			lines = append(lines, fmt.Sprintf("%s: %q", part.Diff.Path, part.Diff.NewText))
		default:
			lines = append(lines, fmt.Sprintf("%s: %q to %q", part.Diff.Path, *part.Diff.OldText, part.Diff.NewText))
		}
	}
	return strings.ReplaceAll(strings.Join(lines, "\n"), project, "$P")
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func begins(agent string) o.Event {
	return o.Event{Type: o.EventAgentStarted, Agent: agent, Task: &o.TaskInfo{Type: "code", Title: "Fix it"}}
}

func calls(agent string, c s.Call) o.Event {
	return o.Event{Type: o.EventCall, Agent: agent, Call: &workers.Call{ID: c.ID, Name: c.Name, Args: json.RawMessage(c.Args)}}
}

func returns(agent, id, output, fault string) o.Event {
	return o.Event{Type: o.EventMessage, Agent: agent, Message: &workers.Message{Role: workers.RoleTool, CallID: id, Text: output, Fault: fault}}
}

func replies(agent, words string) o.Event {
	return o.Event{Type: o.EventMessage, Agent: agent, Message: &workers.Message{Role: workers.RoleAssistant, Text: words}}
}

func streams(agent, words string) o.Event {
	return o.Event{Type: o.EventText, Agent: agent, Text: words}
}

func resumes(message string) o.Event {
	return o.Event{Type: o.EventRunResumed, Run: &o.RunInfo{ID: "r"}, Text: message}
}

func ends(status o.Status, summary string) o.Event {
	return o.Event{Type: o.EventRunFinished, Result: &o.Result{Status: status, Summary: summary, Verify: changeset.VerifyNone}}
}

func TestOnlyTheTopAgentSpeaksAndOnlyOnce(t *testing.T) {
	ed := started(t)
	ed.live(streams(top, "Lost"), o.Event{Type: o.EventUsage, Agent: top, Usage: &workers.Usage{}})
	ed.live(streams(top, "One "), streams("w", "no"), streams(top, "two"), replies("w", "no"), replies(top, "One two."), ends(o.StatusDone, "One two."))
	ed.live(resumes("MORE"), o.Event{Type: o.EventSent, Text: "muster's", Note: true}, ends(o.StatusDone, "The worker's."))
	same(t, ed.words, "Lost\n\nOne two.The worker's.")
	same(t, ed.loaded(len(ed.journal)).words, "[GO]One two.[MORE]The worker's.")
}

func TestCalls(t *testing.T) {
	const patch = "*** Begin Patch\n*** Update File: a\n*** Move to: b\n@@\n keep\n-x\n+y\n*** Add File: c\n+z\n*** Delete File: d\n*** End Patch"
	const hidden = "\n```\nThe file is private, so it is not shown.\n```"
	const created = "\n```\nCreated a\n```"
	edits := s.Args{"path": "a", "edits": []s.Args{{"old_string": "1", "new_string": "2"}, {"old_string": "3", "new_string": ""}}}
	for name, test := range map[string]struct {
		call                s.Call
		output, fault, want string
	}{
		"read":            {call: s.Read("a"), output: "one", want: "read\nat $P/a\n```\none\n```"},
		"search":          {call: s.Tool("grep", s.Args{"pattern": "x"}), want: "search"},
		"command":         {call: s.Bash("ls"), output: "```\n![](x)\x1b[2J", want: "execute\n``````\n```\n![](x)\n``````"},
		"edit":            {call: s.Edit("a", "x", "y"), want: "edit\nat $P/a\n$P/a: \"x\" to \"y\""},
		"edits":           {call: s.Tool("edit", edits), want: "edit\nat $P/a\n$P/a: \"1\" to \"2\"\n$P/a: \"3\" to \"\""},
		"failed edit":     {call: s.Edit("a", "x", "y"), output: "no", fault: "not_found", want: "edit\nat $P/a\n```\nno\n```"},
		"in the project":  {call: s.Write(project+"/a", "x"), output: "Created a", want: "edit\nat $P/a\n$P/a: \"x\"" + created},
		"in a slot":       {call: s.Write("/state/slots/3/tree/repo/app/a", "x"), output: "Created a", want: "edit\nat $P/a\n$P/a: \"x\"" + created},
		"another's slot":  {call: s.Read("/state/slots/3/tree/other/a"), want: "read"},
		"outside":         {call: s.Read("../a"), want: "read"},
		"private":         {call: s.Write(".env", "KEY=1"), output: "KEY=1", want: "edit\nat $P/.env" + hidden},
		"the user's hide": {call: s.Write("vault/a", "1"), want: "edit\nat $P/vault/a" + hidden},
		"large":           {call: s.Write("a", strings.Repeat("x", maxDiffs)), output: "Created a", want: "edit\nat $P/a\n```\nThe diff is too large to show here.\n```" + created},
		"no old text":     {call: s.Write("a", "x"), output: "Replaced a", want: "edit\nat $P/a\n```\nReplaced a\n```"},
		"patch": {call: s.Tool("apply_patch", s.Args{"patch": patch}),
			want: "edit\nat $P/a\nat $P/b\nat $P/c\nat $P/d\n$P/b: \"keep\\nx\\n\" to \"keep\\ny\\n\"\n$P/c: \"z\\n\""},
	} {
		t.Run(name, func(t *testing.T) {
			ed := started(t)
			ed.Hide([]string{"vault/"})
			shown := ed.run(test.call, test.output, test.fault)
			same(t, shown.String(), test.want)
			same(t, shown.Status == "failed", test.fault != "")
		})
	}
}

func TestAnOutsideAgentsCalls(t *testing.T) {
	ed := started(t)
	call := calls(top, s.Tool("delete", s.Args{"title": "Remove a", "path": "a"}))
	call.Outside = true
	call.Text = "First this."
	ed.live(streams(top, "First this.\n"), call, returns(top, "", "", ""), streams(top, "Done."), replies(top, "Done."))
	same(t, ed.words, "First this.\nDone.")
	same(t, ed.loaded(len(ed.journal)).words, "[GO]First this.Done.")
	same(t, ed.calls[0].String(), "delete\nat $P/a")
	same(t, ed.run(s.Tool("edit", s.Args{"path": "b"}), "", "").String(), "edit\nat $P/b")
}

func TestTitlesStayTextAndOutputIsBounded(t *testing.T) {
	ed := started(t)
	ed.run(s.Bash("echo `x`\n![a](b)"), "", "")
	if size := len(ed.run(s.Bash("yes"), strings.Repeat("y\n", 1<<20), "").String()); size > 2*maxOutput {
		t.Errorf("the output has %d bytes", size)
	}
	ed.run(s.Todos(), "Error: no such todo", "arguments")
	ed.live(o.Event{Type: o.EventNotice, Text: "<b>twice"}, o.Event{Type: o.EventNotice, Text: "<b>twice"})
	ed.shows("completed bash `echo 'x' ![a](b)`", "completed bash yes", "failed a call was not run", "completed `<b>twice`")
}

// repaired returns a run whose worker's change is sent back, and then lands.
func repaired(t *testing.T) *editor {
	ed := started(t)
	landed := changeset.Landing{Outcome: changeset.Landed, Verify: changeset.VerifyPassed, Files: []changeset.FileChange{{Path: "a", Added: 1}}}
	submitted := o.Event{Type: o.EventSubmitted, Agent: "w", Report: &o.Report{}}
	ed.live(begins("w"), calls("w", s.Write("a", "x")), returns("w", "", "", ""), submitted,
		o.Event{Type: o.EventLanding, Agent: "w", Landing: &changeset.Landing{Outcome: changeset.Returned, Feedback: "It fails.\nHere."}},
		calls("w", s.Bash("make")), returns("w", "", "", ""), submitted, o.Event{Type: o.EventLanding, Agent: "w", Landing: &landed},
		o.Event{Type: o.EventAgentFinished, Agent: "w", Report: &o.Report{Status: workers.Done, Landing: landed, Summary: "I fixed it."}},
		ends(o.StatusDone, ""))
	return ed
}

func TestAWorkerEndsWithItsVerdict(t *testing.T) {
	ed := repaired(t)
	ed.shows("completed w: Fix it (done, 1 file changed (+1 -0), verification passed)", "completed w: write a",
		"failed w: change sent back: It fails.", "completed w: bash make", "completed w: change landed, verification passed")
	fixture.Contains(t, ed.calls[0].String(), "at $P/a", "I fixed it.")
	fixture.Contains(t, ed.calls[2].String(), "Here.")
	same(t, fmt.Sprint(ed.loaded(len(ed.journal)).calls), fmt.Sprint(ed.calls))
}

func TestNoCallStaysOpen(t *testing.T) {
	whole := repaired(t)
	check := func(ed *editor) {
		for _, c := range ed.calls {
			if c.Status != "completed" && c.Status != "failed" {
				t.Errorf("after %d events, %q is %s", len(ed.journal), c.Title, c.Status)
			}
		}
		if id, open := ed.CallOf("w"); open {
			t.Errorf("after %d events, %s is open", len(ed.journal), id)
		}
	}
	for n := 1; n <= len(whole.journal); n++ {
		cancelled := newEditor(t)
		cancelled.live(whole.journal[:n]...)
		cancelled.live(ends(o.StatusInterrupted, ""))
		check(cancelled)

		crashed := whole.loaded(n)
		check(crashed)
		crashed.live(resumes(""))
		crashed.live(whole.journal[n:]...)
		check(crashed)
	}
}

func TestCallOf(t *testing.T) {
	ed := started(t)
	title := func() string {
		id, _ := ed.CallOf("w")
		return ed.call(id).Title
	}
	var others sync.WaitGroup
	others.Go(func() { ed.CallOf("w") })
	ed.live(begins("w"), calls("w", s.Bash("make")), calls(top, s.Read("a")))
	same(t, title(), "w: bash make")
	ed.live(returns("w", "", "", ""))
	same(t, title(), "w: Fix it")
	others.Wait()
}

func TestThePlanSaysWhatFailed(t *testing.T) {
	ed := started(t)
	var todos []o.Todo
	for _, status := range []o.TodoStatus{o.TodoPending, o.TodoInProgress, o.TodoDone, o.TodoFailed, o.TodoCancelled} {
		todos = append(todos, o.Todo{ID: string(status), Content: "x", Status: status})
	}
	ed.live(o.Event{Type: o.EventTodos, Agent: top, Todos: todos}, o.Event{Type: o.EventTodos, Agent: "w", Todos: todos[:1]})
	same(t, ed.plan, []string{"pending: x", "in_progress: x", "completed: x", "pending: Failed: x", "completed: Cancelled: x"})
	ed.live(ends(o.StatusInterrupted, ""))
	same(t, ed.plan[1], "pending: x")
}

func TestUsageHasNoCostOnceThatIsUnknown(t *testing.T) {
	ed := started(t)
	use := func(agent string, tokens int, cost *float64) {
		e := replies(agent, "")
		e.Usage = &workers.Usage{Requests: 1, InputTokens: tokens, CostUSD: cost}
		e.Request = &o.RequestInfo{Window: 10 * tokens}
		ed.live(e)
	}
	use(top, 100, new(1.0))
	use("w", 7, new(0.5))
	same(t, ed.usage, &acp.SessionUsageUpdate{Used: 100, Size: 1000, Cost: &acp.Cost{Amount: 1.5, Currency: "USD"}})
	use("w", 7, nil)
	same(t, ed.usage, &acp.SessionUsageUpdate{Used: 100, Size: 1000})
}

func TestAContextOfUnknownSizeIsNotShown(t *testing.T) {
	for _, cost := range []*float64{nil, new(1.0)} {
		ed := started(t)
		e := replies(top, "")
		e.Usage = &workers.Usage{Requests: 1, InputTokens: 100, CostUSD: cost}
		e.Request = &o.RequestInfo{}
		ed.live(e)
		var want *acp.SessionUsageUpdate
		if cost != nil {
			want = &acp.SessionUsageUpdate{Cost: &acp.Cost{Amount: 1, Currency: "USD"}}
		}
		same(t, ed.usage, want)
	}
}

func FuzzCall(f *testing.F) {
	f.Add("edit", `{"path":"/s/slots/1/tree/repo/../x","new_string":"y"}`)
	f.Add("apply_patch", `{"cwd":"..","patch":"*** Begin Patch\n*** Add File: c\n+z\n*** End Patch"}`)
	f.Fuzz(func(t *testing.T, name, args string) {
		ed := started(t)
		for _, l := range ed.run(s.Call{Name: name, Args: args}, "Error: no", "fault").Locations {
			if rel, err := filepath.Rel(project, l.Path); err != nil || !filepath.IsLocal(rel) {
				t.Errorf("%s is not in the project", l.Path)
			}
		}
	})
}
