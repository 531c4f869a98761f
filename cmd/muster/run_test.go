//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestAChangeFromTaskToResult(t *testing.T) {
	parts := s.Parts{
		"GO":   {s.Use(s.Todos(s.Todo("1"), s.Todo("2", "1")), s.Task("explore", "FIND", "todo", "1"), s.Task("code", "FIX", "todo", "2")), s.Say("Fixed.")},
		"FIND": {s.Use(s.Tool("grep", s.Args{"pattern": "41"})), s.Say("answer.sh:1")},
		// A small model's call, written as text.
		"FIX": {s.Say(`<tool_call>{"name":"Edit","arguments":{"path":"answer.sh","old_string":"41","new_string":"42"}}</tool_call>`), s.Use(s.Bash("sh answer.sh")), s.Say("ok")},
	}
	server := fixture.Server(t, func(r *s.Request) s.Reply {
		reply := parts.Play(r)
		reply.Usage = &s.Usage{Input: 10, Cached: 5, Output: 1}
		return reply
	})
	p := command(t, server, fixture.Files{"answer.sh": "echo 41\n"}, "run", "--yes", "--verify", `test "$(sh answer.sh)" = 42`, "--output", "json", "-")
	p.Stdin = strings.NewReader("\ufeffGO\r\n")
	got := p.exits(0).object()

	usage := func(n int) string {
		return fmt.Sprintf(`{"requests": %d, "input_tokens": %d, "cached_tokens": %d, "output_tokens": %d, "cost_usd": null}`, n, 10*n, 5*n, n)
	}
	var want map[string]any
	if err := json.Unmarshal([]byte(`{"status": "done", "summary": "Fixed.", "error": null, "files": ["answer.sh"], "delivery": "working tree", "verify": "passed",
		"evidence": {"sees_change": true, "checks_changed": [], "tests": null},
		"changes": [{"path": "answer.sh", "kind": "modified", "added": 1, "removed": 1}],
		"todos": [{"id": "1", "content": "do 1", "status": "done", "agents": ["explore-1-2"]},
			{"id": "2", "content": "do 2", "status": "done", "after": ["1"], "changed": true, "agents": ["code-1-3"]}],
		"usage": `+usage(7)+`,
		"types": [{"type": "planner", "agents": 1, "usage": `+usage(2)+`}, {"type": "explore", "agents": 1, "usage": `+usage(2)+`}, {"type": "code", "agents": 1, "usage": `+usage(3)+`}],
		"agents": [{"id": "main", "type": "planner", "title": "GO", "status": "done", "usage": `+usage(2)+`},
			{"id": "explore-1-2", "type": "explore", "title": "do 1", "status": "done", "usage": `+usage(2)+`},
			{"id": "code-1-3", "type": "code", "title": "do 2", "status": "done", "usage": `+usage(3)+`}]}`), &want); err != nil {
		t.Fatal(err)
	}
	fixture.Contains(t, fmt.Sprint(got["notices"]), "fails before any change")
	want["run"], want["notices"], want["sandbox"] = got["run"], got["notices"], got["sandbox"]
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if got := fixture.Read(p.Dir, "answer.sh"); got != "echo 42\n" {
		t.Errorf("answer.sh = %q", got)
	}
	if entries, _ := os.ReadDir(p.Dir); len(entries) != 1 {
		t.Errorf("the project holds %v", entries)
	}
	fixture.Contains(t, server.Of("FIX")[0].Task(), "answer.sh:1")
	fixture.Contains(t, server.Of("FIX")[2].Results()[0], "42")
	fixture.Contains(t, p.stderr.String(), "todo 2 (after 1)", "bash sh answer.sh", "1 file changed (+1 -1), verification passed")
}

func TestExitCodesTellTheTruth(t *testing.T) {
	for name, tc := range map[string]struct {
		reply  s.Reply
		args   []string
		exit   int
		status string
	}{
		"an answer":            {s.Say("ok"), nil, 0, "done"},
		"a false claim":        {s.Say("all tests pass"), []string{"--verify", "false"}, 1, "incomplete"},
		"a planner in a loop":  {s.Use(s.Read("nothing")), nil, 1, "incomplete"},
		"an unknown flag":      {s.Say("ok"), []string{"--nope"}, 2, "invalid"},
		"the time limit":       {s.Reply{Delay: 1 << 40}, []string{"--timeout", "50ms"}, 3, "budget"},
		"a wrong key":          {s.Reply{Status: http.StatusUnauthorized}, nil, 4, "failed"},
		"a refusal at the top": {s.Reply{Status: http.StatusBadRequest}, nil, 4, "failed"},
	} {
		t.Run(name, func(t *testing.T) {
			server := fixture.Server(t, func(*s.Request) s.Reply { return tc.reply })
			got := command(t, server, nil, append(append([]string{"run", "GO"}, tc.args...), "--output=json")...).exits(tc.exit).object()
			if got["status"] != tc.status || (got["error"] == nil) != (tc.exit == 0) {
				t.Errorf("%v, want the status %s", got, tc.status)
			}
		})
	}
}

func TestACutStreamIsRetried(t *testing.T) {
	replies := make(chan s.Reply, 2)
	replies <- s.Reply{Text: "half an ans", Cut: true}
	replies <- s.Say("the answer")
	p := command(t, fixture.Server(t, func(*s.Request) s.Reply { return <-replies }), nil, "run", "GO").exits(0)
	fixture.Contains(t, p.stdout.String(), "the answer\n")
	fixture.Contains(t, p.stderr.String(), "retrying")
}

func TestEventsAsJSONLines(t *testing.T) {
	server := fixture.Server(t, s.Parts{"GO": {s.Say("ok")}}.Play)
	p := command(t, server, nil, "run", "--output", "jsonl", "GO").exits(0)
	var types []string
	for line := range strings.Lines(p.stdout.String()) {
		var e struct{ Type string }
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatal(err)
		}
		types = append(types, e.Type)
	}
	if diff := cmp.Diff("run_started agent_started message message request message settled agent_finished run_finished", strings.Join(types, " ")); diff != "" {
		t.Error(diff)
	}
}

// busy starts a run in which one worker waits for the model, and another for a command that ignores
// polite signals and has a child. The pipe that it returns reaches its end when both are gone.
func busy(t testing.TB) (*process, *os.File) {
	fifo := filepath.Join(t.TempDir(), "alive")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	server := fixture.Server(t, s.Parts{
		"GO": {s.Use(s.Task("explore", "WAIT"), s.Task("code", "RUN"))}, "WAIT": {{Delay: 1 << 40}},
		"RUN": {s.Use(s.Bash("trap '' INT TERM; exec 3>" + fifo + "; sleep 600 & sleep 600"))},
	}.Play)
	p := command(t, server, nil, "run", "--yes", "--output", "json", "GO").settings("sandbox: {writable: [" + fifo + "]}").start()
	alive, err := os.Open(fifo) // returns once the command runs
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = alive.Close() })
	return p, alive
}

// signal sends sig n times. timeout(1) sends two; the gap keeps the kernel from merging them.
func (p *process) signal(sig syscall.Signal, n int) {
	p.t.Helper()
	if err := p.Process.Signal(sig); err != nil {
		p.t.Fatal(err)
	}
	for range n - 1 {
		time.Sleep(time.Millisecond)
		_ = p.Process.Signal(sig) // it may have ended already
	}
}

func TestSignalsStopEverything(t *testing.T) {
	for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 143} {
		for _, n := range []int{1, 2} {
			p, alive := busy(t)
			p.signal(signal, n)
			if got := p.exits(code).object(); got["status"] != "interrupted" {
				t.Errorf("%v, %d times: %v", signal, n, got)
			}
			if _, err := io.ReadAll(alive); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestCtrlCWhileTheTaskIsRead(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "task")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	p := command(t, fixture.Server(t, s.Parts{}.Play), nil, "run", "--file", fifo).start()
	task, err := os.OpenFile(fifo, os.O_WRONLY, 0) // returns once muster reads
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = task.Close() }()
	p.signal(syscall.SIGINT, 1)
	p.exits(130)
}

func TestMustersOwnOutputIsNoChange(t *testing.T) {
	server := fixture.Server(t, s.Parts{"GO": {s.Use(s.Read(".")), s.Say("UNCHANGED")}}.Play)
	p := command(t, server, fixture.Files{"muster.yaml": "workspace: {mode: inplace}"}, "run", "--agent", "code", "GO")
	log, err := os.Create(filepath.Join(p.Dir, "muster.log"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	p.Stderr, p.Env = log, append(p.Env, "XDG_STATE_HOME="+filepath.Join(p.Dir, "state"))
	fixture.Contains(t, p.exits(0).stdout.String(), "no files changed")
}

func TestOutputThatIsLostIsAFailure(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	defer func() { _ = full.Close() }()
	server := fixture.Server(t, func(*s.Request) s.Reply { return s.Say("ok") })
	for _, args := range [][]string{{"run", "GO"}, {"run", "GO", "--output", "jsonl"}, {"agents", "list"}, {"config", "schema"}} {
		p := command(t, server, nil, args...)
		p.Stdout = full
		if got := p.exits(4).stderr.String(); strings.Count(got, "the output is not whole") != 1 {
			t.Errorf("%v said:\n%s", args, got)
		}
	}
}
