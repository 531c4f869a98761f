//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/acp-go-sdk"
	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// pythonClient runs scripts/acp-client.py, whose comment has the forms of steps and transcripts, in the project of p.
func pythonClient(p *process, server *s.Server, args ...string) *process {
	python := os.Getenv("MUSTER_TEST_PYTHON")
	if python == "" {
		p.t.Skip("MUSTER_TEST_PYTHON names no Python with agent-client-protocol and jsonschema")
	}
	script, _ := filepath.Abs("../../scripts/acp-client.py")
	client := sibling(p, server)
	client.Path = python
	client.Args = append([]string{python, script}, args...)
	return client
}

// schemaFaults returns what the published schema has against a transcript, and checks the script's exit code.
func schemaFaults(p *process, server *s.Server, transcript string, code int) string {
	p.t.Helper()
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/coder/acp-go-sdk").Output()
	if err != nil {
		p.t.Fatal(err)
	}
	check := pythonClient(p, server, "check", filepath.Join(strings.TrimSpace(string(module)), "schema", "schema.json"))
	check.Stdin = strings.NewReader(transcript)
	return check.exits(code).stdout.String()
}

// editorScreen is what an editor has after one process of muster acp.
type editorScreen struct {
	transcript  string
	session     string
	stops       []string
	words       string // with the user's in brackets
	plan        []string
	usage       *acp.SessionUsageUpdate
	calls       []*editorCall
	permissions []string // the status and the title of the call that each request belongs to
}

type editorCall struct {
	ToolCallID, Title, Kind, Status string
	Locations                       []acp.ToolCallLocation
	Content                         []acp.ToolCallContent
}

func drive(p *process, server *s.Server, steps ...s.Args) *editorScreen {
	p.t.Helper()
	list, _ := json.Marshal(steps)
	client := pythonClient(p, server, "drive", string(list), binary, "acp").exits(0)
	fixture.Lacks(p.t, client.stderr.String(), "Traceback", "panic") // the client only logs an update that it cannot read
	screen := &editorScreen{transcript: client.stdout.String()}
	for line := range strings.Lines(screen.transcript) {
		if err := screen.take(line); err != nil {
			p.t.Fatalf("%v: %s", err, line)
		}
	}
	for _, c := range screen.calls {
		if c.Status != "completed" && c.Status != "failed" {
			p.t.Errorf("%q is left %s", c.Title, c.Status)
		}
	}
	return screen
}

func (e *editorScreen) take(line string) error {
	var entry struct {
		Message struct {
			Params struct {
				Update   json.RawMessage
				ToolCall *editorCall
			}
			Result struct{ SessionID, StopReason string }
		}
	}
	if err := json.Unmarshal([]byte(line), &entry); err != nil {
		return err
	}
	switch m := entry.Message; {
	case m.Result.SessionID != "":
		e.session = m.Result.SessionID
	case m.Result.StopReason != "":
		e.stops = append(e.stops, m.Result.StopReason)
	case m.Params.ToolCall != nil:
		c := e.call(m.Params.ToolCall.ToolCallID)
		if c == nil {
			return errors.New("the request belongs to no call")
		}
		e.permissions = append(e.permissions, c.Status+" "+c.Title)
	case m.Params.Update != nil:
		return e.update(m.Params.Update)
	}
	return nil
}

func (e *editorScreen) update(data []byte) error {
	var u acp.SessionUpdate
	if err := json.Unmarshal(data, &u); err != nil {
		return err
	}
	switch {
	case u.AgentMessageChunk != nil:
		e.words += u.AgentMessageChunk.Content.Text.Text
	case u.UserMessageChunk != nil:
		e.words += "[" + u.UserMessageChunk.Content.Text.Text + "]"
	case u.UsageUpdate != nil:
		e.usage = u.UsageUpdate
	case u.Plan != nil:
		e.plan = nil
		for _, entry := range u.Plan.Entries {
			e.plan = append(e.plan, string(entry.Status))
		}
	case u.ToolCall != nil:
		if e.call(string(u.ToolCall.ToolCallId)) != nil {
			return errors.New("the id came before")
		}
		e.calls = append(e.calls, &editorCall{})
		return json.Unmarshal(data, e.calls[len(e.calls)-1])
	case u.ToolCallUpdate != nil:
		return json.Unmarshal(data, e.call(string(u.ToolCallUpdate.ToolCallId)))
	}
	return nil
}

func (e *editorScreen) call(id string) *editorCall {
	for _, c := range e.calls {
		if c.ToolCallID == id {
			return c
		}
	}
	return nil
}

// listing has a line for each call, with its diffs.
func (e *editorScreen) listing() string {
	var b strings.Builder
	for _, c := range e.calls {
		fmt.Fprintf(&b, "%s %s %s", c.Status, c.Kind, c.Title)
		for _, part := range c.Content {
			if d := part.Diff; d != nil {
				before, _ := json.Marshal(d.OldText)
				fmt.Fprintf(&b, " {%s: %s to %q}", d.Path, before, d.NewText)
			}
		}
		b.WriteString("\n")
	}
	return b.String()
}

// editorScript has one conversation of five turns, with its workers.
func editorScript() s.Parts {
	return s.Parts{
		"BUILD": {
			s.Use(s.Todos(s.Todo("1"), s.Todo("2")), s.Task("code", "EDIT", "todo", "1"), s.Task("code", "ADD", "todo", "2")), s.Say("Built."),
			s.Use(s.Task("code", "ALLOWED")), s.Say("Touched."),
			s.Use(s.Task("code", "REFUSED")), s.Say("Went without."),
			s.Use(s.Task("code", "SLOW")), s.Say("Went on."),
		},
		"EDIT":    {s.Use(s.Read("a.txt")), s.Use(s.Edit("a.txt", "old", "new")), s.Say("I edited it.")},
		"ADD":     {s.Use(s.Write("b.txt", "added\n")), s.Say("I added it.")},
		"ALLOWED": {s.Use(s.Bash("touch allowed.txt")), s.Say("ok")},
		"REFUSED": {s.Use(s.Bash("touch refused.txt")), s.Use(s.Write("instead.txt", "x\n")), s.Say("ok")},
		"SLOW":    {s.Use(s.Write("kept.txt", "kept\n")), s.Use(s.Bash("sleep 600")), s.Say("ok")},
	}
}

func TestACPWithThePythonClient(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, editorScript().Play)
	p := command(t, server, fixture.Files{"a.txt": "old\n", "muster.yaml": "verify: {command: test -f a.txt}\npermissions: {ask: [touch *]}\nmodels: {m: {context: 100000}}\n"})
	p.Dir, _ = filepath.EvalSymlinks(p.Dir)
	expect := func(got, want any) {
		t.Helper()
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got)\n%s", diff)
		}
	}

	first := drive(p, server, s.Args{"new": true}, s.Args{"prompt": "BUILD"},
		s.Args{"prompt": "TOUCH", "answer": "allow_once"}, s.Args{"prompt": "TOUCH MORE", "answer": "reject_once"},
		s.Args{"prompt": "WAIT", "cancel_at": "sleep 600"})
	expect(first.stops, []string{"end_turn", "end_turn", "end_turn", "cancelled"})
	expect(first.permissions, []string{"in_progress code-3-1: bash touch allowed.txt", "in_progress code-5-1: bash touch refused.txt"})
	expect(first.plan, []string{"completed", "completed", "completed", "completed", "pending"})
	fixture.Contains(t, first.words, "Built.", "Touched.", "Went without.")
	fixture.Lacks(t, first.words, "I edited it.")
	fixture.Contains(t, first.listing(), "{"+p.Dir+`/a.txt: "old" to "new"}`, "{"+p.Dir+`/b.txt: null to "added\n"}`,
		"(done, 1 file changed (+1 -1), verification passed)", "completed execute code-3-1: bash touch", "failed execute code-5-1: bash touch")
	for name, content := range map[string]string{"a.txt": "new\n", "b.txt": "added\n", "allowed.txt": "", "refused.txt": "<missing>", "kept.txt": "<missing>"} {
		expect(fixture.Read(p.Dir, name), content)
	}
	if first.usage == nil || first.usage.Used == 0 || first.usage.Size != 100000 || first.usage.Cost != nil {
		t.Errorf("the usage of a model without a price is %+v", first.usage)
	}

	second := drive(p, server, s.Args{"load": first.session}, s.Args{"prompt": "/continue"})
	expect(second.stops, []string{"end_turn"})
	fixture.Contains(t, second.words, "[BUILD]Built.[TOUCH]Touched.[TOUCH MORE]Went without.[WAIT]", "Went on.")
	expect(fixture.Read(p.Dir, "kept.txt"), "kept\n")
	for _, c := range first.calls {
		expect(second.call(c.ToolCallID), c)
	}

	expect(schemaFaults(p, server, first.transcript+second.transcript, 0), "")
	broken := strings.NewReplacer(`"status": "in_progress"`, `"status": "running"`, `"cancelled"}`, `"halted"}`,
		`"optionId"`, `"option"`, `"session/cancel"`, `"session/update"`).Replace(first.transcript)
	fixture.Contains(t, schemaFaults(p, server, broken, 1), "no SessionNotification", "no PromptResponse",
		"no RequestPermissionRequest", "no RequestPermissionResponse", "the agent has no notification session/update")
}
