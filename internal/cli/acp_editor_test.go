//go:build unix

package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"

	acp "github.com/coder/acp-go-sdk"

	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/mcptest"
	"github.com/muster/muster/internal/testkit/scripted"
)

const strayPrint = "a stray print"

// TestMain lets the test binary be an MCP server, or a muster acp that prints where it should not.
func TestMain(m *testing.M) {
	mcptest.ServeIfAsked()
	if len(os.Args) > 1 && os.Args[1] == "acp" {
		RunProcess("", func(ctx context.Context, p Process) int {
			defer fmt.Println(strayPrint)
			return Main(ctx, p)
		})
	}
	os.Exit(m.Run())
}

// testEditor drives one muster acp with the SDK's client.
type testEditor struct {
	// Client is nil, since muster calls none of its other methods.
	acp.Client
	t    *testing.T
	conn *acp.ClientSideConnection
	// leave closes muster's input, and waits for its end.
	leave func()

	mu sync.Mutex
	// answers are the ids of the options to choose, in turn. Without one, a request stays open.
	answers []string
	// words has the messages, and traffic all updates and requests as JSON.
	words, traffic strings.Builder
}

func editorEnv(t *testing.T, server *scripted.Server) []string {
	return fixture.Env(t.TempDir(), "OPENAI_BASE_URL="+server.URL(), "MUSTER_MODEL=m")
}

func startEditor(t *testing.T, env []string, flags ...string) *testEditor {
	return connectEditor(t, func(in io.Reader, out io.Writer) int {
		return Main(context.Background(), Process{Args: append([]string{"acp"}, flags...), Env: env, Stdin: in, Stdout: out, Stderr: io.Discard})
	})
}

// connectEditor talks to muster, which returns its exit code.
func connectEditor(t *testing.T, muster func(in io.Reader, out io.Writer) int) *testEditor {
	stdin, toMuster := io.Pipe()
	fromMuster, stdout := io.Pipe()
	exited := make(chan int)
	go func() { exited <- muster(stdin, stdout) }()
	e := &testEditor{t: t}
	e.conn = acp.NewClientSideConnection(e, toMuster, fromMuster)
	e.conn.SetLogger(slog.New(slog.DiscardHandler))
	e.leave = sync.OnceFunc(func() {
		_ = toMuster.Close()
		if code := <-exited; code != 0 {
			t.Errorf("exit code %d", code)
		}
	})
	// The SDK drops an answer that it is still handling when the output closes.
	t.Cleanup(func() { _ = stdout.Close() })
	t.Cleanup(e.leave)
	_, err := e.conn.Initialize(t.Context(), acp.InitializeRequest{ProtocolVersion: acp.ProtocolVersionNumber})
	e.check(err)
	return e
}

func (e *testEditor) check(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

// fails checks that err says all of wants.
func (e *testEditor) fails(err error, wants ...string) {
	e.t.Helper()
	if err == nil {
		e.t.Fatalf("no error, want %q", wants)
	}
	fixture.Contains(e.t, err.Error(), wants...)
}

func (e *testEditor) SessionUpdate(_ context.Context, n acp.SessionNotification) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if chunk := n.Update.AgentMessageChunk; chunk != nil {
		e.words.WriteString(chunk.Content.Text.Text)
	}
	return json.NewEncoder(&e.traffic).Encode(n.Update)
}

func (e *testEditor) RequestPermission(ctx context.Context, r acp.RequestPermissionRequest) (acp.RequestPermissionResponse, error) {
	e.mu.Lock()
	err := json.NewEncoder(&e.traffic).Encode(r)
	answer := ""
	if len(e.answers) > 0 {
		answer = e.answers[0]
		e.answers = e.answers[1:]
	}
	e.mu.Unlock()
	if answer == "" {
		<-ctx.Done()
		return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeCancelled()}, err
	}
	return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeSelected(acp.PermissionOptionId(answer))}, err
}

func (e *testEditor) willAnswer(answers ...string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.answers = answers
}

func (e *testEditor) seen() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.traffic.String()
}

func (e *testEditor) await(want string) {
	e.t.Helper()
	fixture.Eventually(e.t, func() bool { return strings.Contains(e.seen(), want) })
}

func (e *testEditor) open(dir string, servers ...acp.McpServer) acp.SessionId {
	e.t.Helper()
	response, err := e.conn.NewSession(e.t.Context(), acp.NewSessionRequest{Cwd: dir, McpServers: append([]acp.McpServer{}, servers...)})
	e.check(err)
	return response.SessionId
}

func (e *testEditor) load(id acp.SessionId, dir string) error {
	_, err := e.conn.LoadSession(e.t.Context(), acp.LoadSessionRequest{SessionId: id, Cwd: dir, McpServers: []acp.McpServer{}})
	return err
}

func (e *testEditor) prompt(id acp.SessionId, message string, more ...acp.ContentBlock) (acp.StopReason, error) {
	response, err := e.conn.Prompt(e.t.Context(), acp.PromptRequest{SessionId: id, Prompt: append([]acp.ContentBlock{acp.TextBlock(message)}, more...)})
	return response.StopReason, err
}

// say sends a prompt that must end well, and returns the words that came meanwhile.
func (e *testEditor) say(id acp.SessionId, message string, more ...acp.ContentBlock) string {
	e.t.Helper()
	reason, err := e.prompt(id, message, more...)
	e.check(err)
	if reason != acp.StopReasonEndTurn {
		e.t.Fatalf("%q ended with %s", message, reason)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	defer e.words.Reset()
	return e.words.String()
}

// begin sends a prompt. The function waits for its end, and checks the reason.
func (e *testEditor) begin(id acp.SessionId, message string) (endsWith func(acp.StopReason)) {
	ended := make(chan acp.StopReason, 1)
	go func() {
		reason, err := e.prompt(id, message)
		if err != nil {
			reason = acp.StopReason(err.Error())
		}
		ended <- reason
	}()
	return func(want acp.StopReason) {
		e.t.Helper()
		if got := <-ended; got != want {
			e.t.Errorf("%q ended with %q, want %q", message, got, want)
		}
	}
}
