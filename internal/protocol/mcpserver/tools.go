package mcpserver

import (
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// defaultCallWait is just below the minute after which many clients cancel a call.
	defaultCallWait = 50 * time.Second
	// maxCallWait is as good as for ever, and keeps a huge number from overflowing.
	maxCallWait = 365 * 24 * time.Hour
)

// WaitArg says how long a call waits for its run.
type WaitArg struct {
	Wait *float64 `json:"wait,omitempty" jsonschema:"Seconds to wait for the run's end; 50 by default, and 0 returns at once. The run goes on afterwards."`
}

func (w WaitArg) duration() time.Duration {
	if w.Wait == nil {
		return defaultCallWait
	}
	return time.Duration(min(*w.Wait, maxCallWait.Seconds()) * float64(time.Second))
}

// LimitArgs ask for less than the server's own limits. Zero leaves a limit as it is.
type LimitArgs struct {
	MaxTokens int     `json:"max_tokens,omitempty" jsonschema:"A token limit below the server's own."`
	MaxCost   float64 `json:"max_cost,omitempty" jsonschema:"A limit in US dollars below the server's own."`
}

// StartArgs are those that a new run and a new batch share.
type StartArgs struct {
	Agent    string `json:"agent,omitempty" jsonschema:"The agent type: planner splits up a task, code changes files alone, and explore only reads. The default is planner for run, and code for batch."`
	Branch   string `json:"branch,omitempty" jsonschema:"Deliver to a new git branch of this name, and leave the working tree alone."`
	ReadOnly bool   `json:"read_only,omitempty" jsonschema:"Let no agent change a file."`
	LimitArgs
	WaitArg
}

// RunArgs are the arguments of the run tool.
type RunArgs struct {
	Task string `json:"task" jsonschema:"What to do, with all that is needed: the agents see nothing of your conversation."`
	StartArgs
}

// BatchArgs are the arguments of the batch tool.
type BatchArgs struct {
	Prompt      string         `json:"prompt" jsonschema:"What to do with each item. {item}, and the keys of items that are objects, are filled in."`
	Files       []string       `json:"files,omitempty" jsonschema:"Globs; each file that matches is an item, and !GLOB leaves out."`
	Grep        string         `json:"grep,omitempty" jsonschema:"Only the files that hold a match of this regular expression."`
	Items       []any          `json:"items,omitempty" jsonschema:"The items themselves: strings, or objects."`
	Group       string         `json:"group,omitempty" jsonschema:"dir for one item a folder, or a number of files an item."`
	Scope       []string       `json:"scope,omitempty" jsonschema:"Globs, such as {item}; a change outside them is rejected."`
	Schema      map[string]any `json:"schema,omitempty" jsonschema:"A JSON Schema that each answer must fit."`
	Limit       int            `json:"limit,omitempty" jsonschema:"Do only so many items, as a trial; resume does the rest."`
	MaxFailures int            `json:"max_failures,omitempty" jsonschema:"Start no more items once so many have failed."`
	StartArgs
}

// ResumeArgs are the arguments of the resume tool.
type ResumeArgs struct {
	Run         string `json:"run,omitempty" jsonschema:"The run's id; the default is the project's latest run."`
	Message     string `json:"message,omitempty" jsonschema:"More to do. A batch takes none."`
	RetryFailed bool   `json:"retry_failed,omitempty" jsonschema:"Try a batch's failed items again."`
	LimitArgs
	WaitArg
}

type statusArgs struct {
	Run    string `json:"run,omitempty" jsonschema:"The run's id; the default is the project's latest run."`
	Offset int    `json:"offset,omitempty" jsonschema:"How many of a batch's items to skip."`
	WaitArg
}

type cancelArgs struct {
	Run string `json:"run" jsonschema:"The run's id."`
}

// serveTool adds a tool whose schema is that of its arguments. No number in them may be negative.
func serveTool[Args any](server *sdk.Server, name, description string, hints sdk.ToolAnnotations, handle sdk.ToolHandlerFor[Args, any]) {
	schema, err := jsonschema.For[Args](nil)
	if err != nil {
		panic(err) // only a mistake in the types above can cause it
	}
	for _, property := range schema.Properties {
		if len(property.Types) == 2 { // some models' APIs refuse a list of types, such as null or array
			property.Type = property.Types[1]
			property.Types = nil
		}
		switch {
		case property.Type == "integer", property.Type == "number":
			property.Minimum = new(0.0)
		case property.Items != nil && property.Items.Type == "":
			property.Items = &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "string"}, {Type: "object"}}}
		}
	}
	sdk.AddTool(server, &sdk.Tool{Name: name, Description: description, InputSchema: schema, Annotations: &hints}, handle)
}

func (s *runServer) addTools(server *sdk.Server) {
	serveTool(server, "run", "Carry out one coding task or question in the project. A planner splits it among parallel workers, and "+
		"their verified changes are delivered to the working tree. The status is measured, not claimed.",
		sdk.ToolAnnotations{Title: "Run a task"}, delegating(s, s.Runner.Run))
	serveTool(server, "batch", "Apply one prompt to many files or items, each with a clean worker. Give files, grep or items. One bad item never spoils the others.",
		sdk.ToolAnnotations{Title: "Run a batch"}, delegating(s, s.Runner.Batch))
	serveTool(server, "resume", "Continue a run that was interrupted, failed or met a limit, or follow up a finished one with a message.",
		sdk.ToolAnnotations{Title: "Resume a run"}, delegating(s, s.Runner.Resume))
	serveTool(server, "status", "Wait for a run, and give its result, or how far it has come.",
		sdk.ToolAnnotations{Title: "Follow a run", ReadOnlyHint: true, OpenWorldHint: new(false)}, s.status)
	serveTool(server, "cancel", "Interrupt a run. Nothing is delivered and nothing is lost: resume continues it.",
		sdk.ToolAnnotations{Title: "Interrupt a run", IdempotentHint: true, DestructiveHint: new(false), OpenWorldHint: new(false)}, s.cancel)
}
