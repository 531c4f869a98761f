//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

// served is muster mcp with a client. The client fails on any output that is not the protocol.
type served struct {
	*process
	session  *sdk.ClientSession
	input    io.Closer
	progress chan *sdk.ProgressNotificationParams
}

type servedResult struct {
	orchestrator.Result
	Progress        string
	Counts, Omitted map[string]int
	NextOffset      int `json:"next_offset"`
	isError         bool
	text            string
}

func connectTo(p *process) *served {
	p.t.Helper()
	c := &served{process: p, progress: make(chan *sdk.ProgressNotificationParams, 1000)}
	p.Stdout = nil
	in, _ := p.StdinPipe() // a failure shows in the handshake
	out, _ := p.StdoutPipe()
	p.start()
	client := sdk.NewClient(&sdk.Implementation{Name: "test"}, &sdk.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) { c.progress <- r.Params },
	})
	session, err := client.Connect(p.t.Context(), &sdk.IOTransport{Reader: out, Writer: in}, nil)
	if err != nil {
		p.t.Fatal(err)
	}
	c.session, c.input = session, in
	p.t.Cleanup(func() {
		_, _ = session.Close(), p.Wait()
		fixture.Lacks(p.t, p.stderr.String(), "panic", "DATA RACE")
	})
	return c
}

func (c *served) try(ctx context.Context, tool string, args s.Args) (r servedResult, err error) {
	params := &sdk.CallToolParams{Name: tool, Arguments: args}
	params.SetProgressToken(tool)
	reply, err := c.session.CallTool(ctx, params)
	if err != nil {
		return r, err
	}
	r.isError, r.text = reply.IsError, reply.Content[0].(*sdk.TextContent).Text
	structured, _ := json.Marshal(reply.StructuredContent)
	return r, json.Unmarshal(structured, &r)
}

// call checks the result's status, which is "" if the tool gave only an error.
func (c *served) call(tool string, args s.Args, status orchestrator.Status) servedResult {
	c.t.Helper()
	r, err := c.try(c.t.Context(), tool, args)
	if err != nil || r.Status != status {
		c.t.Fatalf("%s %v: %v %s, want the status %q", tool, args, err, r.text, status)
	}
	return r
}

// sibling is another command in the same project, with the same state.
func sibling(p *process, server *s.Server, args ...string) *process {
	next := command(p.t, server, nil, args...)
	next.Dir, next.Env = p.Dir, p.Env
	return next
}

// gatedModel answers once release is closed, and tells arrived of each request.
func gatedModel(t *testing.T) (server *s.Server, arrived, release chan struct{}) {
	arrived, release = make(chan struct{}, 100), make(chan struct{})
	return fixture.Server(t, func(r *s.Request) s.Reply {
		arrived <- struct{}{}
		select {
		case <-release:
		case <-r.Context().Done():
		}
		return s.Say("answer to " + r.Task())
	}), arrived, release
}

func TestMCPServerRunsATask(t *testing.T) {
	server := fixture.Server(t, s.Parts{"GO": {s.Use(s.Task("code", "FIX")), s.Say("Fixed.")}, "FIX": {s.Use(s.Write("a.txt", "new\n")), s.Say("ok")}}.Play)
	c := connectTo(command(t, server, nil, "mcp", "--verify", "test -f a.txt", "--output", "jsonl"))
	r := c.call("run", s.Args{"task": "GO"}, "done")
	if r.isError || r.Verify != "passed" || fixture.Read(c.Dir, "a.txt") != "new\n" {
		t.Errorf("got %s", r.text)
	}
	var shown orchestrator.Result
	if err := json.Unmarshal(sibling(c.process, server, "show", "--output", "json").exits(0).stdout.Bytes(), &shown); err != nil {
		t.Fatal(err)
	}
	for _, got := range []servedResult{r, c.call("status", s.Args{}, "done")} {
		if diff := cmp.Diff(shown, got.Result); diff != "" {
			t.Error(diff)
		}
	}
	fixture.Contains(t, (<-c.progress).Message, "run "+r.Run)
	_ = c.input.Close()
	c.exits(0)
}

func TestMCPServerFollowsRunsSideBySide(t *testing.T) {
	server, arrived, release := gatedModel(t)
	c := connectTo(command(t, server, nil, "mcp"))
	one, two := c.call("run", s.Args{"task": "ONE", "wait": 0}, "running"), c.call("run", s.Args{"task": "TWO", "wait": 0}, "running")
	fixture.Await(t, arrived)
	fixture.Await(t, arrived)
	fixture.Contains(t, c.call("status", s.Args{"run": one.Run, "wait": 0}, "running").Progress, "main: ONE")
	c.call("cancel", s.Args{"run": two.Run}, "interrupted")

	other := connectTo(sibling(c.process, server, "mcp"))
	fixture.Contains(t, other.call("cancel", s.Args{"run": one.Run}, "").text, "another process")
	fixture.Contains(t, c.call("cancel", s.Args{"run": ""}, "").text, "which run")
	other.call("status", s.Args{"run": one.Run, "wait": 0.2}, "running")
	fixture.Contains(t, (<-other.progress).Message, "run "+one.Run+": another process")
	close(release)
	fixture.Contains(t, other.call("status", s.Args{"run": one.Run}, "done").Summary, "answer to ONE")
	fixture.Contains(t, c.call("resume", s.Args{"run": two.Run}, "done").Summary, "answer to TWO")
}

func TestMCPServerCancelsAResumeWhileTheRunsHookLingers(t *testing.T) {
	arrived := make(chan struct{})
	server := fixture.Server(t, func(r *s.Request) s.Reply {
		if strings.Contains(string(r.Body), "MORE") {
			close(arrived)
			<-r.Context().Done()
		}
		return s.Say("ok")
	})
	// Only the first run's hook lingers.
	hook := "hooks: {after_run: ['if mkdir once; then until test -e release; do sleep 0.1; done; fi']}\n"
	c := connectTo(command(t, server, fixture.Files{"muster.yaml": hook}, "mcp", "--trust"))
	id := c.call("run", s.Args{"task": "GO", "wait": 0}, "running").Run
	defer fixture.Write(t, c.Dir, fixture.Files{"release": ""})
	connectTo(sibling(c.process, server, "mcp")).call("status", s.Args{"run": id}, "done")
	c.call("resume", s.Args{"run": id, "message": "MORE", "wait": 0}, "running")
	fixture.Await(t, arrived)
	c.call("cancel", s.Args{"run": id}, "interrupted")
}

func TestMCPServerLeavesStoppedRunsResumable(t *testing.T) {
	for name, stop := range map[string]func(*served, context.CancelFunc){
		"a cancelled call": func(c *served, cancel context.CancelFunc) { cancel(); c.call("status", s.Args{}, "interrupted") },
		"the end of input": func(c *served, _ context.CancelFunc) { _ = c.input.Close(); c.exits(0) },
		"a signal":         func(c *served, _ context.CancelFunc) { _ = c.Process.Signal(syscall.SIGTERM); c.exits(143) },
	} {
		t.Run(name, func(t *testing.T) {
			server, arrived, release := gatedModel(t)
			c := connectTo(command(t, server, nil, "mcp"))
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			go func() { _, _ = c.try(ctx, "run", s.Args{"task": "GO"}) }() // the run's journal is what counts
			fixture.Await(t, arrived)
			stop(c, cancel)
			fixture.Contains(t, sibling(c.process, server, "show").exits(0).stdout.String(), "the run was interrupted")
			close(release)
			fixture.Contains(t, sibling(c.process, server, "resume").exits(0).stdout.String(), "answer to GO")
		})
	}
}

func TestMCPServerEndsThoughItsClientDoesNotRead(t *testing.T) {
	for name, signalled := range map[string]bool{"a signal": true, "the end of input": false} {
		t.Run(name, func(t *testing.T) {
			p := command(t, fixture.Server(t, s.Parts{}.Play), nil, "mcp")
			p.Stdout = nil
			in, _ := p.StdinPipe() // a failure shows in the read
			out, _ := p.StdoutPipe()
			p.start()
			// The answer repeats the id, which is more than a pipe holds.
			fmt.Fprintf(in, `{"jsonrpc":"2.0","id":%q,"method":"ping"}`+"\n", strings.Repeat("x", 1<<20))
			if _, err := out.Read(make([]byte, 1)); err != nil {
				t.Fatal(err)
			}
			if signalled {
				_ = p.Process.Signal(syscall.SIGTERM)
				p.exits(143)
			} else {
				_ = in.Close()
				p.exits(0)
			}
		})
	}
}

func TestMCPServerPagesABatch(t *testing.T) {
	server := fixture.Server(t, func(r *s.Request) s.Reply {
		if strings.Contains(r.Task(), "LOOK at n59") {
			return s.Reply{Status: 400}
		}
		return s.Say(strings.Repeat("word ", 200))
	})
	c := connectTo(command(t, server, fixture.Files{"a.go": "", "b.txt": ""}, "mcp", "--agent", "explore"))
	var items []s.Args
	for i := range 60 {
		items = append(items, s.Args{"name": fmt.Sprint("n", i)})
	}
	r := c.call("batch", s.Args{"prompt": "LOOK at {name}", "items": items}, "incomplete")
	if !r.isError || !maps.Equal(r.Counts, map[string]int{"done": 59, "failed": 1}) || r.Items[0].Status != "failed" || r.Omitted["agents"] != 10 {
		t.Errorf("got %s", r.text)
	}
	seen := map[string]int{}
	for page := r; ; page = c.call("status", s.Args{"offset": page.NextOffset}, "incomplete") {
		for _, item := range page.Items {
			seen[item.Item]++
		}
		if page.NextOffset == 0 {
			break
		}
	}
	if r.NextOffset == 0 || len(seen) != 60 || slices.Max(slices.Collect(maps.Values(seen))) != 1 {
		t.Errorf("the pages, of which the second starts at %d, hold %v", r.NextOffset, seen)
	}
	for last := 0.0; len(c.progress) > 0; {
		p := <-c.progress
		if p.Progress <= last {
			t.Errorf("progress went from %v to %v", last, p.Progress)
		}
		last = p.Progress
	}
	if r := c.call("batch", s.Args{"prompt": "LOOK at {item}", "files": []string{"*.go"}}, "done"); len(r.Items) != 1 || r.Items[0].Item != "a.go" {
		t.Errorf("got %s", r.text)
	}
	fixture.Contains(t, c.call("batch", s.Args{"prompt": "LOOK at {item}", "items": []string{}}, "done").Summary, "No item matches")
}

func TestMCPServerFlagsAreTheCeiling(t *testing.T) {
	var requests atomic.Int64
	parts := s.Parts{"WRITE": {s.Use(s.Write("a.txt", "new\n")), s.Say("ok")}, "SHELL": {s.Use(s.Bash("echo ran")), s.Say("UNCHANGED")}, "GO": {s.Say("UNCHANGED")}}
	server := fixture.Server(t, func(r *s.Request) s.Reply { requests.Add(1); return parts.Play(r) })
	p := command(t, server, fixture.Files{"muster.yaml": "permissions: {ask: ['bash(echo *)']}\n"}, "mcp", "--agent", "code")
	widened := sibling(p, server, "run", "--yes", "--agent", "code", "--output", "json", "GO").exits(0).object()["run"]
	elsewhere := command(t, server, nil, "run", "--output", "json", "GO")
	elsewhere.Env = p.Env
	foreign := elsewhere.exits(0).object()["run"]

	c, before := connectTo(p), requests.Load()
	for _, tc := range []struct {
		tool   string
		args   s.Args
		status orchestrator.Status
		want   string
	}{
		{"run", s.Args{"task": "GO", "verify": "true"}, "", "verify"},
		{"batch", s.Args{"prompt": "GO", "items": []string{"a"}, "check": "true"}, "", "check"},
		{"run", s.Args{"task": "GO", "max_tokens": -1}, "", "max_tokens"},
		{"run", s.Args{"task": " "}, "invalid", "the task is empty"},
		{"run", s.Args{"task": "GO", "agent": "planner"}, "invalid", "--agent code"},
		{"run", s.Args{"task": "GO", "max_tokens": 10}, "budget", "resume"},
		{"batch", s.Args{"prompt": "GO"}, "invalid", "files, grep or items"},
		{"resume", s.Args{"run": widened, "message": "SHELL"}, "invalid", "--yes"},
		{"resume", s.Args{"run": foreign, "message": "SHELL"}, "invalid", "there is no run"},
		{"status", s.Args{"run": foreign}, "", "there is no run"},
	} {
		r := c.call(tc.tool, tc.args, tc.status)
		if fixture.Contains(t, r.text, tc.want); !r.isError || requests.Load() != before {
			t.Errorf("%s %v was carried out: %s", tc.tool, tc.args, r.text)
		}
	}
	fixture.Write(t, p.Dir, fixture.Files{"muster.yaml": ""}) // too late to count
	c.call("run", s.Args{"task": "SHELL"}, "done")
	fixture.Contains(t, server.Of("SHELL")[1].Results()[0], "Error:", "approv")

	limited := connectTo(sibling(p, server, "mcp", "--max-tokens", "10"))
	limited.call("run", s.Args{"task": "GO", "max_tokens": 1_000_000}, "budget")
	limited.call("resume", s.Args{"max_tokens": 1_000_000}, "budget")
	reader := connectTo(sibling(p, server, "mcp", "--read-only"))
	fixture.Contains(t, reader.call("resume", s.Args{}, "invalid").text, "the right to change files")
	if r := reader.call("run", s.Args{"task": "WRITE", "agent": "code", "read_only": false}, "done"); fixture.Read(p.Dir, "a.txt") == "new\n" {
		t.Errorf("a read-only server wrote a file: %s", r.text)
	}
	fixture.Contains(t, sibling(p, server, "mcp", "--plan").exits(2).stderr.String(), "no --plan", "--read-only")
	bad := sibling(p, server, "mcp", "--parallel", "0", "--output", "json").exits(2)
	if fixture.Contains(t, bad.stderr.String(), "--parallel"); bad.stdout.Len() > 0 {
		t.Errorf("standard output has %s", &bad.stdout)
	}
}

func TestMCPServerWithTheTypeScriptClient(t *testing.T) {
	modules := os.Getenv("MUSTER_TEST_NODE_MODULES")
	if _, err := os.Stat(filepath.Join(modules, "@modelcontextprotocol", "sdk")); modules == "" || err != nil {
		t.Skip("MUSTER_TEST_NODE_MODULES names no node_modules folder with @modelcontextprotocol/sdk")
	}
	server := fixture.Server(t, s.Parts{"WRITE": {s.Use(s.Write("a.txt", "new\n")), s.Say("ok")}, "LOOK": {s.Say("fine")}, "HANG": {{Delay: 1 << 40}}}.Play)
	script, _ := filepath.Abs("testdata/mcp_client.mjs")
	modules, _ = filepath.Abs(modules)
	p, node := command(t, server, nil), exec.Command("node", script, modules, binary)
	p.Path, p.Args, p.Err = node.Path, node.Args, node.Err
	want := map[string]any{
		"tools": []any{"batch", "cancel", "resume", "run", "status"}, "faults": []any{},
		"run": "done", "files": []any{"a.txt"}, "counts": map[string]any{"done": 2.0}, "cancelled": "interrupted",
	}
	if diff := cmp.Diff(want, p.exits(0).object()); diff != "" {
		t.Error(diff)
	}
}
