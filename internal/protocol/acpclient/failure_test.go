package acpclient

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/testkit/acptest"
	"github.com/muster/muster/workers"
)

var kilobyte = strings.Repeat("x", 1<<10)

// shrink lowers the limits of size, so that a flood soon passes them.
func (r *trial) shrink() {
	r.limits.line = 1 << 20
	r.limits.messages = 2 << 20
	r.limits.kept = 1 << 20
	r.limits.stderr = 1 << 20
}

func TestFailureToStart(t *testing.T) {
	before := func(method string, s ...acptest.Step) []string {
		return script{Before: map[string]steps{method: s}}.Command()
	}
	tests := map[string]struct {
		command []string
		slow    bool
		want    []string
	}{
		"usage":         {command: []string{"sh", "-c", "echo Usage: x; echo EROFS >&2; exit 2"}, want: []string{"fake exited with code 2 before it spoke ACP", "Usage: x", "EROFS", "writable paths"}},
		"echo":          {command: []string{"cat"}, want: []string{"not an ACP agent"}},
		"endless noise": {command: []string{"yes", kilobyte}, want: []string{"over 1 MB of text that is not the protocol"}},
		"silence":       {command: []string{"sleep", "600"}, slow: true, want: []string{"did not answer within 200ms", "type's command"}},
		"version":       {command: script{Version: 2}.Command(), want: []string{"speaks version 2", "version 1 of ACP"}},
		"MCP server":    {command: before("initialize", acptest.Step{Result: `{"protocolVersion":"2025-06-18"}`}), want: []string{"2025-06-18", "type's command"}},
		"refusal":       {command: before("initialize", acptest.Step{Error: -32601, Message: "what?"}), want: []string{"what?", "type's command"}},
		"no session":    {command: before("session/new", acptest.Step{Result: `{"sessionId":""}`}), want: []string{"no usable id"}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newTrial(t, script{})
			r.command = test.command
			if test.slow {
				r.limits = limitsFor(brief)
			}
			_, err := r.Open(t.Context(), "")
			r.wantFailure(err, workers.KindUnavailable, test.want...)
		})
	}
}

func TestFailureInATurn(t *testing.T) {
	thought := `{"sessionUpdate":"agent_thought_chunk","content":{"type":"text","text":"` + kilobyte + `"}}`
	tests := map[string]struct {
		steps steps
		want  []string
	}{
		"crash":        {steps{{Stderr: "old\n", Times: 2000}, {Stderr: "\x1b[31mEROFS\x1b[0m!\n"}, {Exit: 7}}, []string{"code 7", "\nEROFS!", "writable paths"}},
		"error":        {steps{{Error: -32603, Message: "overloaded"}}, []string{"fake answered: overloaded"}},
		"words":        {steps{{Say: kilobyte, Times: acptest.Forever}}, []string{"1 MB of words"}},
		"thoughts":     {steps{{Update: thought, Times: acptest.Forever}}, []string{"2 MB of messages"}},
		"noise":        {steps{{Stdout: kilobyte + "\n", Times: acptest.Forever}}, []string{"1 MB of text that is not the protocol"}},
		"stderr":       {steps{{Stderr: kilobyte, Times: acptest.Forever}}, []string{"1 MB of text to standard error"}},
		"endless line": {steps{{Stdout: kilobyte, Times: acptest.Forever}}, []string{"1 MB of text in one line"}},
		"requests":     {steps{{Stdout: `{"jsonrpc":"2.0","id":1,"method":"x"}` + "\n", Times: acptest.Forever}}, []string{"does not read"}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newTrial(t, playing(append(steps{{Write: "kept"}, {Cost: 2}}, test.steps...)))
			r.shrink()
			r.open("")
			answer, err := r.Prompt(t.Context(), r.prompt("go"))
			r.wantFailure(err, workers.KindRefused, test.want...)
			_, err = os.Stat(filepath.Join(r.dir, "kept"))
			check(t, err)
			if *answer.Cost != 2 {
				t.Errorf("it cost %v", *answer.Cost)
			}
		})
	}
}

func TestCrashWhileAChildHoldsTheOutput(t *testing.T) {
	t.Parallel()
	r := newTrial(t, playing(steps{{Exit: 7}}))
	r.command = append([]string{"sh", "-c", `sleep 600 & exec "$@"`, "sh"}, r.command...)
	r.limits.grace = brief
	r.open("")
	_, err := r.Prompt(t.Context(), r.prompt("go"))
	r.wantFailure(err, workers.KindRefused, "code 7")
}

func TestSignIn(t *testing.T) {
	for _, method := range []string{"initialize", "session/new", "session/load", "session/prompt"} {
		r := newTrial(t, script{Load: method == "session/load", Before: map[string]steps{method: {{Error: acptest.SignIn, Message: "Who?"}}}})
		r.config.SignIn = "Run fake login."
		_, err := r.Open(t.Context(), "old")
		if err == nil {
			_, err = r.Prompt(t.Context(), r.prompt("go"))
		}
		r.wantFailure(err, workers.KindAuth, "fake needs you to sign in. Run fake login.", "Who?")
	}
}

func TestAnyFailureToOpenSaysHowToSignIn(t *testing.T) {
	r := newTrial(t, script{Before: map[string]steps{"session/new": {{Error: -32603, Message: "KEY is not set"}}}})
	r.config.SignIn = "Run fake login."
	_, err := r.Open(t.Context(), "")
	r.wantFailure(err, workers.KindUnavailable, "KEY is not set", "Run fake login.")
}

func TestBannersAndAFastStreamAreNoFailure(t *testing.T) {
	t.Parallel()
	const chunks = 20000
	s := playing(steps{{Stderr: kilobyte, Times: 1000}, {Say: "x", Times: chunks}})
	s.Before = map[string]steps{"initialize": {{Stdout: "Welcome!\n{\"level\":\"info\"}\n\x1b]0;title\a"}}}
	r := newTrial(t, s)
	answer := r.ask("go")
	if len(answer.Text) != chunks || r.said.Len() != chunks {
		t.Errorf("got %d bytes, and %d as they streamed", len(answer.Text), r.said.Len())
	}
}

func TestSilence(t *testing.T) {
	const call = `{"sessionUpdate":"tool_call","toolCallId":"1","title":"make","status":"in_progress"}`
	tests := map[string]struct {
		steps steps
		// The limits are lowered once the program has said a word, so that a slow machine does not reach them sooner.
		callLimit time.Duration
		want      string
	}{
		"in a turn":          {steps{{Say: "x"}, {Hang: true}}, time.Hour, "sent nothing for 200ms, so"},
		"with only logs":     {steps{{Stderr: "waiting\n"}, {Say: "x"}, {Hang: true}}, time.Hour, "waiting"},
		"after a call":       {steps{{Run: "true"}, {Say: "x"}, {Hang: true}}, time.Hour, "sent nothing for 200ms, so"},
		"too long in a call": {steps{{Update: call}, {Say: "x"}, {Hang: true}}, 2 * brief, `400ms during its call "make"`},
		"a long quiet call":  {steps{{Update: call}, {Say: "x"}, {Run: "sleep 0.6"}}, time.Hour, ""},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newTrial(t, playing(test.steps))
			r.open("")
			prompt := r.prompt("go")
			prompt.OnText = func(string) {
				r.conn.limits.silence = brief
				r.conn.limits.callSilence = test.callLimit
			}
			_, err := r.Prompt(t.Context(), prompt)
			if test.want == "" {
				check(t, err)
			} else {
				r.wantFailure(err, workers.KindRefused, test.want, "raise the type's silence")
			}
			if len(r.calls) > 0 && !r.calls[len(r.calls)-1].Ended {
				t.Errorf("a call was left open: %+v", r.calls)
			}
		})
	}
}

func TestLargePrompt(t *testing.T) {
	t.Parallel()
	large := strings.Repeat(kilobyte, 2<<10)
	newTrial(t, script{}).ask(large)

	r := newTrial(t, script{Before: map[string]steps{"session/new": {{Stdout: `{"jsonrpc":"2.0","id":2,"result":{"sessionId":"s"}}` + "\n"}, {Hang: true}}}})
	r.open("")
	r.conn.limits.silence = time.Second
	_, err := r.Prompt(t.Context(), r.prompt(large))
	r.wantFailure(err, workers.KindRefused, "does not read its standard input")
}

func TestCancel(t *testing.T) {
	tests := map[string]struct {
		last   acptest.Step
		grace  time.Duration
		killed bool
	}{
		"heeded":  {acptest.Step{AwaitCancel: true}, time.Minute, false},
		"ignored": {acptest.Step{Hang: true}, brief, true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newTrial(t, script{Turns: []acptest.Turn{{When: "first", Steps: steps{{Cost: 1}, {Say: "x"}, test.last}}}})
			r.limits.grace = test.grace
			r.open("")
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			prompt := r.prompt("first")
			prompt.OnText = func(string) { cancel() }
			answer, err := r.Prompt(ctx, prompt)
			if !errors.Is(err, context.Canceled) || *answer.Cost != 1 {
				t.Fatalf("got %+v, %v", answer, err)
			}
			_, err = r.Prompt(t.Context(), r.prompt("second"))
			if (err != nil) != test.killed || (r.conn == nil) != test.killed {
				t.Errorf("the next prompt gave %v", err)
			}
		})
	}
}

func TestCancelOfAStart(t *testing.T) {
	r := newTrial(t, script{Before: map[string]steps{"initialize": {{Hang: true}}}})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := r.Open(ctx, "")
	if !errors.Is(err, context.Canceled) || r.conn != nil {
		t.Errorf("got %v", err)
	}
}

func FuzzReceive(f *testing.F) {
	f.Add(`{"jsonrpc":"2.0","method":"session/update","params":{"update":{"sessionUpdate":"tool_call","toolCallId":"1","status":"failed","title":"\u001b[2J","locations":[{"path":"../a"}]}}}`)
	f.Add(`{"jsonrpc":"2.0","id":1,"method":"session/request_permission","params":{"toolCall":{"rawInput":{"command":["a"]}}}}`)
	f.Add(`x{"jsonrpc":"2.0","method":"session/update","params":{"update":{"sessionUpdate":"usage_update","cost":{"amount":-1,"currency":"USD"}}}}`)
	f.Fuzz(func(t *testing.T, line string) {
		r := &trial{client: New(Config{}).(*client)}
		process := &running{Process: &Process{Dir: "/project"}, input: make(chan []byte, maxWaiting)}
		c := &connection{running: process, config: r.config, limits: r.limits, turn: newTurn(t.Context(), r.prompt(""))}
		c.receive([]byte(line))
		c.cancelPermissions()
		c.turn.endCalls(true)
		for _, call := range r.calls {
			if strings.Contains(call.Title+call.Output, "\x1b") {
				t.Errorf("an escape came through: %+v", call)
			}
		}
		cost := c.meter.take()
		if len(r.calls)%2 != 0 || cost != nil && *cost < 0 {
			t.Errorf("got the calls %+v and the cost %v", r.calls, cost)
		}
	})
}
