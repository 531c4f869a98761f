package mcpclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/muster/muster/internal/defs/toolname"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/workers"
)

// maxDescriptionBytes bounds what one tool's description adds to every request.
const maxDescriptionBytes = 2048

// RemoteTool is one of a server's tools.
type RemoteTool struct {
	// Name is the server's own name for it.
	Name string
	// ReadOnly is set if the server claims that the tool changes nothing.
	ReadOnly bool

	client *Client
	spec   workers.ToolSpec
	// renamed gives the server's names of the arguments that the model knows by others.
	renamed map[string]string
}

// describe returns the listed tools in order, each once.
func (c *Client) describe(listed []*sdk.Tool) []RemoteTool {
	var tools []RemoteTool
	for _, t := range listed {
		if t == nil || t.Name == "" {
			continue
		}
		hints := cmp.Or(t.Annotations, new(sdk.ToolAnnotations))
		description := c.redact(cmp.Or(strings.TrimSpace(t.Description), t.Title, t.Name))
		schema, renamed := repairSchema(t.InputSchema)
		spec := workers.ToolSpec{
			Name:        toolname.MCP(c.Name, t.Name),
			Description: text.Clip(description, maxDescriptionBytes),
			Schema:      schema,
			Repeatable:  hints.IdempotentHint,
		}
		if hints.ReadOnlyHint {
			spec.Order = workers.Concurrent
		}
		tools = append(tools, RemoteTool{Name: t.Name, ReadOnly: hints.ReadOnlyHint, client: c, spec: spec, renamed: renamed})
	}
	slices.SortStableFunc(tools, func(a, b RemoteTool) int { return strings.Compare(a.spec.Name, b.spec.Name) })
	return slices.CompactFunc(tools, func(a, b RemoteTool) bool { return a.spec.Name == b.spec.Name })
}

// Caller is what a tool needs to know of the agent that holds it.
type Caller struct {
	// SpillDir takes binary results and long ones.
	SpillDir string
	// Planning refuses the tools that are not read-only.
	Planning bool
	// Notify tells the user that the server has failed.
	Notify func(string)
}

// For returns the tool for one agent to use.
func (t RemoteTool) For(caller Caller) workers.Tool { return agentTool{RemoteTool: t, Caller: caller} }

type agentTool struct {
	RemoteTool
	Caller
}

func (t agentTool) Spec() workers.ToolSpec { return t.spec }

func (t agentTool) Run(ctx context.Context, call workers.Call) (workers.Result, error) {
	if t.Planning && !t.ReadOnly {
		return workers.Faultf("planning", "%s may change something, and nothing may change until the plan is approved. Put this step in the plan.", t.spec.Name), nil
	}
	if !t.ReadOnly && strings.Contains(string(call.Args), secret.Mark) {
		return workers.Faultf("refused", "%s stands for a key, which this could overwrite. Call %s without it.", secret.Mark, t.spec.Name), nil
	}
	args, ok := t.arguments(call.Args)
	if !ok {
		return workers.Faultf("bad_arguments", "the arguments must be one JSON object. Call %s again.", t.spec.Name), nil
	}
	result, err := t.client.call(ctx, t.Name, args)
	if err == nil {
		return resultWriter{dir: t.SpillDir, redact: t.client.redact}.result(result), nil
	}
	if ctx.Err() != nil {
		return workers.Result{}, ctx.Err()
	}
	if errors.As(err, new(refusedCall)) {
		return workers.Faultf("mcp_refused", "the server refused the call: %v", err), nil
	}
	t.Notify(err.Error())
	if errors.As(err, new(deniedCall)) {
		return workers.Faultf("mcp_refused", "%v\nOnly the user can change that. Go on without this call, and say so.", err), nil
	}
	kind := "mcp_unavailable"
	advice := "Try once more, or go on without this tool and say so."
	if errors.Is(err, errCallTimeout) {
		kind = "timeout"
		advice = "Ask for less, or go on without this tool and say so."
	}
	if !t.ReadOnly {
		advice = "Whether the call took effect is unknown: check before you repeat it."
	}
	return workers.Faultf(kind, "%v\n%s", err, advice), nil
}

// arguments returns a call's arguments under the server's names, with their values untouched.
func (t agentTool) arguments(raw []byte) (json.RawMessage, bool) {
	var given map[string]json.RawMessage
	if strings.TrimSpace(string(raw)) != "" && json.Unmarshal(raw, &given) != nil {
		return nil, false
	}
	args := make(map[string]json.RawMessage, len(given))
	for name, value := range given {
		args[cmp.Or(t.renamed[name], name)] = value
	}
	data, err := json.Marshal(args)
	return data, err == nil
}
