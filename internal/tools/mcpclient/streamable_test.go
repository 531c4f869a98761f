//go:build unix

package mcpclient

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/mcptest"
)

// serving returns a server with the further tool "own", behind intercept, and a count of its sessions.
// intercept reports whether it has answered.
func serving(t *testing.T, transport string, own sdk.ToolHandler, intercept func(http.ResponseWriter, *http.Request) bool) (Endpoint, *atomic.Int32) {
	server := mcptest.New()
	server.AddTool(&sdk.Tool{Name: "own", InputSchema: json.RawMessage(`{"type":"object","properties":{"id":{"default":1234567890123456789}}}`)}, own)
	serve := func(*http.Request) *sdk.Server { return server }
	var handler http.Handler = sdk.NewStreamableHTTPHandler(serve, &sdk.StreamableHTTPOptions{JSONResponse: transport == "json"})
	if transport == "sse" {
		handler = sdk.NewSSEHandler(serve, nil)
	}
	sessions := new(atomic.Int32)
	address := mcptest.Listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(mcptest.Peek(r), `"initialize"`) {
			sessions.Add(1)
		} else if transport != "sse" && r.Header.Get(versionHeader) != handshakeVersion {
			t.Errorf("a %s lacks the protocol's version", r.Method)
		}
		if intercept == nil || !intercept(w, r) {
			handler.ServeHTTP(w, r)
		}
	}))
	return Endpoint{URL: address, SSE: transport == "sse"}, sessions
}

func said(text string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}
}

func TestLongNumbersTravelWhole(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"stream", "json", "sse"} {
		e, _ := serving(t, transport, func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			result := said("Done.")
			result.StructuredContent = r.Params.Arguments
			return result, nil
		}, nil)
		c := openClient(t, e)
		const args = `{"id":1234567890123456789,"sums":[0.10000000000000000001,1.50]}`
		fixture.Contains(t, useTool(t, c, "own", args), "<>Done.\n"+args)
		tools, _ := c.Tools(t.Context())
		own := slices.IndexFunc(tools, func(tool RemoteTool) bool { return tool.Name == "own" })
		fixture.Contains(t, string(tools[own].spec.Schema), "1234567890123456789")
	}
}

func TestOneCallsFailureLeavesOthersTheirSession(t *testing.T) {
	t.Parallel()
	fail := func(w http.ResponseWriter, r *http.Request) bool {
		how := gjson.Get(mcptest.Peek(r), "params.arguments.fail").String()
		status, err := strconv.Atoi(how)
		switch {
		case how == "":
			return false
		case how == "cut":
			panic(http.ErrAbortHandler)
		case err == nil:
			http.Error(w, "not for you", status)
		default:
			w.Header().Set("Content-Type", how)
			fmt.Fprint(w, "data: {broken\n\n")
		}
		return true
	}
	statuses := []string{"400", "401", "403", "404", "405", "408", "413", "422", "429", "500", "501", "524", "cut"}
	for transport, failures := range map[string][]string{
		"stream": append([]string{"text/html", "application/json", "text/event-stream"}, statuses...),
		"sse":    statuses,
	} {
		began := make(chan struct{})
		finish := make(chan struct{})
		e, sessions := serving(t, transport, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			close(began)
			<-finish
			return said("slow"), nil
		}, fail)
		c := openClient(t, e)
		var slow sync.WaitGroup
		slow.Go(func() { fixture.Contains(t, useTool(t, c, "own", ""), "<>slow") })
		fixture.Await(t, began)
		for _, how := range failures {
			fixture.Contains(t, useTool(t, c, "echo", `{"fail":"`+how+`"}`), "<mcp_")
			echoes(t, c)
		}
		fixture.Contains(t, useTool(t, c, "touch", `{"fail":"403"}`), "<mcp_refused>", "Forbidden (not for you)")
		close(finish)
		slow.Wait()
		if sessions.Load() != 1 {
			t.Errorf("%s: got %d sessions", transport, sessions.Load())
		}
	}
}

// pingBack pings the client outside the call, and so on the standalone stream, until that is open.
func pingBack(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	outside, cancel := context.WithCancel(context.Background())
	defer cancel()
	context.AfterFunc(ctx, cancel)
	for r.Session.Ping(outside, nil) != nil && outside.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	return said("pong"), nil
}

func TestPingsAreAnsweredEvenAfterTheStreamBroke(t *testing.T) {
	t.Parallel()
	var streams atomic.Int32
	e, sessions := serving(t, "stream", pingBack, func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodGet {
			return false
		}
		switch streams.Add(1) {
		case 1:
			w.WriteHeader(http.StatusBadGateway)
		case 2, 3, 4:
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "data: {broken\n\n")
		default:
			return false
		}
		return true
	})
	fixture.Contains(t, useTool(t, openClient(t, e), "own", ""), "<>pong")
	if sessions.Load() != 1 {
		t.Errorf("got %d sessions", sessions.Load())
	}
}

func TestAServerNeedsNoStandaloneStream(t *testing.T) {
	t.Parallel()
	for _, status := range []int{0, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusInternalServerError} {
		var ended atomic.Bool
		e, _ := serving(t, "json", pingBack, func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case r.Method == http.MethodDelete:
				ended.Store(true)
			case r.Method != http.MethodGet:
			case status == 0:
				<-r.Context().Done()
			default:
				w.WriteHeader(status)
			}
			return r.Method == http.MethodGet
		})
		c := openClient(t, e)
		echoes(t, c)
		c.Close()
		if !ended.Load() {
			t.Errorf("%d: the session was not ended", status)
		}
	}
}

func FuzzEventData(f *testing.F) {
	f.Add(": hello\r\n\r\nid: 1\nevent: message\n", `{"a":1}`)
	f.Add("data: cut", "")
	f.Fuzz(func(t *testing.T, before, data string) {
		data = strings.Join(strings.Fields(data), " ")
		events := slices.Collect(eventData(strings.NewReader(before + "\n\ndata: " + data + "\r\n\r\ndata: unfinished\n")))
		if len(events) == 0 || string(events[len(events)-1]) != data {
			t.Errorf("got %q", events)
		}
	})
}
