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
	addTool(server, "echo", true, func(_ context.Context, text string) *sdk.CallToolResult {
		return textResult(text)
	})
	addTool(server, "get.env", true, func(context.Context, string) *sdk.CallToolResult {
		return textResult(strings.Join(os.Environ(), "\n"))
	})
	addTool(server, "wait", true, func(ctx context.Context, _ string) *sdk.CallToolResult {
		<-ctx.Done()
		return textResult("")
	})
	addTool(server, "touch", false, func(_ context.Context, path string) *sdk.CallToolResult {
		if err := os.WriteFile(path, []byte("touched"), 0o600); err != nil {
			result := textResult(err.Error())
			result.IsError = true
			return result
		}
		return textResult("touched")
	})
	addTool(server, "crash", false, func(context.Context, string) *sdk.CallToolResult {
		fmt.Fprintln(os.Stderr, "out of cheese")
		os.Exit(7)
		return nil
	})
	return server
}

// addTool adds a tool whose one argument is named text.
func addTool(server *sdk.Server, name string, readOnly bool, run func(ctx context.Context, text string) *sdk.CallToolResult) {
	tool := &sdk.Tool{
		Name:        name,
		Annotations: &sdk.ToolAnnotations{ReadOnlyHint: readOnly},
		InputSchema: json.RawMessage(`{"type":"object","properties":{"text":{"type":"string"}}}`),
	}
	server.AddTool(tool, func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		var args struct{ Text string }
		if err := json.Unmarshal(r.Params.Arguments, &args); err != nil {
			return nil, err
		}
		return run(ctx, args.Text), nil
	})
}

func textResult(text string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}
}

// Processes returns the ids that servers have noted in the file.
func Processes(log string) []string {
	data, _ := os.ReadFile(log) // none has started if it is missing
	return strings.Fields(string(data))
}

// Alive returns those of [Processes] that still run after a few seconds.
func Alive(log string) []string {
	deadline := time.Now().Add(5 * time.Second)
	for {
		var alive []string
		for _, id := range Processes(log) {
			if isRunning(id) {
				alive = append(alive, id)
			}
		}
		if alive == nil || time.Now().After(deadline) {
			return alive
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// isRunning reports whether the process exists and is not a zombie.
func isRunning(id string) bool {
	state, _ := exec.Command("ps", "-o", "stat=", "-p", id).Output() // ps fails if there is no such process
	return len(state) > 0 && !strings.Contains(string(state), "Z")
}
