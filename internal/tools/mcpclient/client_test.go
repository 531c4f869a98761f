//go:build unix

package mcpclient

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/mcptest"
	"github.com/muster/muster/workers"
)

func init() { mcptest.ServeIfAsked() }

func openClient(t *testing.T, e Endpoint) *Client {
	e.Name = "docs"
	c := NewClient(e)
	t.Cleanup(c.Close)
	return c
}

// childEndpoint returns a server that is this test binary, and the file of its process ids.
func childEndpoint(t *testing.T, mode string) (Endpoint, string) {
	log := filepath.Join(t.TempDir(), "pids")
	t.Cleanup(func() {
		if alive := mcptest.Alive(log); alive != nil {
			t.Errorf("processes %v outlived the client", alive)
		}
	})
	return Endpoint{Command: os.Args[0], Args: []string{mcptest.Flag, mode, log}, Env: []string{"DOCS_TOKEN=key-12345678", "GORACE=atexit_sleep_ms=0"}, Secrets: []string{"key-12345678"}}, log
}

// useTool returns a call's fault and text.
func useTool(t *testing.T, c *Client, name, args string) string {
	t.Helper()
	tools, err := c.Tools(t.Context())
	for _, tool := range tools {
		if tool.Name == name {
			result, err := tool.For(Caller{SpillDir: t.TempDir(), Notify: func(string) {}}).Run(t.Context(), workers.Call{Args: json.RawMessage(args)})
			if err != nil {
				t.Error(err)
			}
			return "<" + result.Fault + ">" + result.Text
		}
	}
	t.Errorf("no tool %s: %v", name, err)
	return ""
}

func startFailure(t *testing.T, e Endpoint) string {
	t.Helper()
	_, err := openClient(t, e).Tools(t.Context())
	if err == nil {
		t.Fatal("it started")
	}
	return err.Error()
}

func TestClientSharesOneProcessAndEndsItsTree(t *testing.T) {
	t.Parallel()
	e, log := childEndpoint(t, "stubborn")
	c := openClient(t, e)
	var callers sync.WaitGroup
	for i := range 20 {
		callers.Go(func() {
			if got, want := useTool(t, c, "echo", `{"text":"`+strconv.Itoa(i)+`"}`), "<>"+strconv.Itoa(i); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
	callers.Wait()
	if tools, _ := c.Tools(t.Context()); len(tools) != 5 || tools[0].Name != "crash" || len(mcptest.Processes(log)) > 2 {
		t.Errorf("got %v from the processes %v", tools, mcptest.Processes(log))
	}
	fixture.Contains(t, useTool(t, c, "get.env", ""), "DOCS_TOKEN=[secret hidden")
	fixture.Contains(t, useTool(t, c, "touch", `{"text":""}`), "<mcp_error>Error: open")
	fixture.Contains(t, useTool(t, c, "echo", `{"text":1}`), "<mcp_refused>", "cannot unmarshal")
	fixture.Contains(t, useTool(t, c, "echo", `[]`), "<bad_arguments>")
}

func TestClientSaysWhyAServerDidNotStart(t *testing.T) {
	t.Parallel()
	broken, _ := childEndpoint(t, "broken")
	fixture.Contains(t, startFailure(t, broken), "docs did not start", "exit status 3", "cannot log in with [secret hidden")
	silent, _ := childEndpoint(t, "silent")
	silent.StartTimeout = 100 * time.Millisecond
	fixture.Contains(t, startFailure(t, silent), "no answer in 100ms (mcp.docs.start_timeout)")
	fixture.Contains(t, startFailure(t, Endpoint{Command: "npx -y docs"}), "under args")
	fixture.Contains(t, startFailure(t, Endpoint{Command: "sh", Env: []string{"PATH=" + t.TempDir()}}), `no program "sh"`)
	fixture.Contains(t, startFailure(t, Endpoint{Command: "sh", Dir: filepath.Join(t.TempDir(), "x")}), "is not a folder")
	fixture.Contains(t, startFailure(t, Endpoint{URL: "${DOCS_URL}"}), "starts with http")
}

func TestClientRestartsAServerThatDiesOrHangs(t *testing.T) {
	t.Parallel()
	e, log := childEndpoint(t, "plain")
	e.Timeout = time.Second
	c := openClient(t, e)
	fixture.Contains(t, useTool(t, c, "crash", ""), "<mcp_unavailable>", "exit status 7", "out of cheese", "took effect is unknown")

	slow := useTool(t, c, "wait", "")
	fixture.Contains(t, slow, "<timeout>", "mcp.docs.timeout")
	fixture.Lacks(t, slow, "stopped")

	id, _ := strconv.Atoi(mcptest.Processes(log)[1])
	if err := syscall.Kill(id, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	// More than a pipe holds, so that the write itself hangs.
	fixture.Contains(t, useTool(t, c, "echo", `{"text":"`+strings.Repeat("x", 1<<18)+`"}`), "<timeout>", "it was stopped")
	fixture.Contains(t, useTool(t, c, "echo", `{"text":"back"}`), "<>back")
	if got := mcptest.Processes(log); len(got) != 3 {
		t.Errorf("got the processes %v, want 3", got)
	}
}

func TestACallerThatLeavesDoesNotCostOthersTheServer(t *testing.T) {
	t.Parallel()
	e, _ := childEndpoint(t, "plain")
	c := openClient(t, e)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := c.call(ctx, "wait", json.RawMessage("{}")); err == nil {
		t.Error("a cancelled call succeeded")
	}
	fixture.Contains(t, useTool(t, c, "echo", `{"text":"hi"}`), "<>hi")
}

func TestClientOverHTTP(t *testing.T) {
	t.Parallel()
	serve := func(*http.Request) *sdk.Server { return mcptest.New() }
	var streamable atomic.Pointer[sdk.StreamableHTTPHandler]
	streamable.Store(sdk.NewStreamableHTTPHandler(serve, nil))
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect to another server was followed") }))
	t.Cleanup(other.Close)
	sse := sdk.NewSSEHandler(serve, nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer k":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/moved":
			http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
		case r.URL.Path == "/sse":
			sse.ServeHTTP(w, r)
		default:
			streamable.Load().ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	key := map[string]string{"Authorization": "Bearer k"}

	c := openClient(t, Endpoint{URL: server.URL, Headers: key})
	fixture.Contains(t, useTool(t, c, "echo", `{"text":"one"}`), "<>one")
	streamable.Store(sdk.NewStreamableHTTPHandler(serve, nil)) // a restart forgets the session
	fixture.Contains(t, useTool(t, c, "echo", `{"text":"two"}`), "<>two")
	fixture.Contains(t, useTool(t, openClient(t, Endpoint{URL: server.URL + "/sse", SSE: true, Headers: key}), "echo", `{"text":"old"}`), "<>old")

	fixture.Contains(t, startFailure(t, Endpoint{URL: server.URL}), "Unauthorized", "key under headers")
	fixture.Contains(t, startFailure(t, Endpoint{URL: server.URL + "/moved", Headers: key}), "points to another server")

	gone := httptest.NewServer(streamable.Load())
	c = openClient(t, Endpoint{URL: gone.URL + "?key=k3y"})
	fixture.Contains(t, useTool(t, c, "echo", `{"text":"up"}`), "<>up")
	_ = gone.Config.Close() // gone.Close would wait for the standalone stream
	down := useTool(t, c, "echo", "")
	fixture.Contains(t, down, "<mcp_unavailable>", "docs failed")
	fixture.Lacks(t, down, "k3y")
}

func TestClientSurvivesOddListings(t *testing.T) {
	t.Parallel()
	answering := func(list string) Endpoint {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var request struct {
				ID     json.RawMessage
				Method string
			}
			if json.NewDecoder(r.Body).Decode(&request) != nil || request.ID == nil {
				w.WriteHeader(http.StatusAccepted)
				return
			}
			result := list
			if request.Method == "initialize" {
				result = `{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"x","version":"1"}}`
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write([]byte(`{"jsonrpc":"2.0","id":` + string(request.ID) + `,"result":` + result + `}`))
		}))
		t.Cleanup(server.Close)
		return Endpoint{URL: server.URL}
	}
	tools, err := openClient(t, answering(`{"tools":[{"name":"b"},{"name":"a"},{"name":""}],"nextCursor":"again"}`)).Tools(t.Context())
	if err != nil || len(tools) != 2 || tools[0].spec.Name != "mcp__docs__a" {
		t.Errorf("got %v, %v", tools, err)
	}
	fixture.Contains(t, startFailure(t, answering(`{"tools":7}`)), "did not start")
}

func TestConcurrentCallsOutliveALostSession(t *testing.T) {
	t.Parallel()
	var handler atomic.Pointer[sdk.StreamableHTTPHandler]
	restart := func() {
		handler.Store(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return mcptest.New() }, nil))
	}
	restart()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handler.Load().ServeHTTP(w, r) }))
	t.Cleanup(server.Close)
	c := openClient(t, Endpoint{URL: server.URL})
	for range 10 {
		var callers sync.WaitGroup
		for range 12 {
			callers.Go(func() { fixture.Contains(t, useTool(t, c, "echo", `{"text":"hi"}`), "<>hi") })
		}
		callers.Wait()
		restart()
	}
}
