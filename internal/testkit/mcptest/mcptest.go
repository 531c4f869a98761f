// Package mcptest is a small MCP server for tests of the client.
package mcptest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// Flag makes a test binary a server. Its arguments are Flag, a mode and a file
// in which each process of the server notes its id.
const Flag = "-mcp-server"

// ServeIfAsked serves on standard input and output, and exits, if the arguments begin with [Flag].
// The modes are "plain", "broken" (exits at once), "silent" (never answers) and
// "stubborn" (has a child, and outlives its input).
func ServeIfAsked() {
	if len(os.Args) != 4 || os.Args[1] != Flag {
		return
	}
	if log, err := os.OpenFile(os.Args[3], os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		fmt.Fprintln(log, os.Getpid())
	}
	mode := os.Args[2]
	switch mode {
	case "broken":
		fmt.Fprintln(os.Stderr, "cannot log in with", os.Getenv("DOCS_TOKEN"))
		os.Exit(3)
	case "silent":
		time.Sleep(time.Minute)
	case "stubborn":
		child := exec.Command(os.Args[0], Flag, "silent", os.Args[3])
		child.Stdout = os.Stdout
		if child.Start() != nil {
			os.Exit(1)
		}
	}
	fmt.Println("Listening on stdio") // as many servers do, against the protocol
	err := New().Run(context.Background(), new(sdk.StdioTransport))
	if mode == "stubborn" || err != nil {
		time.Sleep(time.Minute)
	}
	os.Exit(0)
}

// New returns the server, which lists its tools two to a page.
func New() *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "test", Version: "1"}, &sdk.ServerOptions{PageSize: 2})
	add := func(name string, readOnly bool, run func(ctx context.Context, text string) *sdk.CallToolResult) {
		tool := &sdk.Tool{Name: name, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: readOnly}, InputSchema: json.RawMessage(`{"type":"object","properties":{"text":{"type":"string"}}}`)}
		server.AddTool(tool, func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			var args struct{ Text string }
			if err := json.Unmarshal(r.Params.Arguments, &args); err != nil {
				return nil, err
			}
			return run(ctx, args.Text), nil
		})
	}
	say := func(text string) *sdk.CallToolResult {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}
	}
	add("echo", true, func(_ context.Context, text string) *sdk.CallToolResult { return say(text) })
	add("get.env", true, func(context.Context, string) *sdk.CallToolResult { return say(strings.Join(os.Environ(), "\n")) })
	add("wait", true, func(ctx context.Context, _ string) *sdk.CallToolResult { <-ctx.Done(); return say("") })
	add("touch", false, func(_ context.Context, path string) *sdk.CallToolResult {
		result := say("touched")
		if err := os.WriteFile(path, []byte("touched"), 0o600); err != nil {
			result = say(err.Error())
			result.IsError = true
		}
		return result
	})
	add("crash", false, func(context.Context, string) *sdk.CallToolResult {
		fmt.Fprintln(os.Stderr, "out of cheese")
		os.Exit(7)
		return nil
	})
	return server
}

// Processes returns the ids that servers have noted in the file.
func Processes(log string) []string {
	data, _ := os.ReadFile(log) // none has started if it is missing
	return strings.Fields(string(data))
}

// Alive returns those of [Processes] that still run after a few seconds.
func Alive(log string) (alive []string) {
	for deadline := time.Now().Add(5 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		alive = nil
		for _, id := range Processes(log) {
			if state, _ := exec.Command("ps", "-o", "stat=", "-p", id).Output(); len(state) > 0 && !strings.Contains(string(state), "Z") {
				alive = append(alive, id)
			}
		}
		if alive == nil || time.Now().After(deadline) {
			return alive
		}
	}
}
