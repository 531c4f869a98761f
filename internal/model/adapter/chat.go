package adapter

import (
	"cmp"
	"context"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/muster/muster/workers"
)

const chatRoute = "/chat/completions"

// Chat is a [workers.Model] that speaks chat completions, always streaming.
//
// Its calls are as the model wrote them: an ID may be empty or repeated, and Args may not
// be JSON. Wrap it with package repair, which establishes the contract of [workers.Call].
type Chat struct{ *endpoint }

// NewChat returns the model that cfg describes, without contacting it.
func NewChat(cfg Config) *Chat {
	return &Chat{endpoint: newEndpoint(cfg, chatRoute)}
}

// Generate makes one request. An error is ctx's, or wraps a [*workers.ModelError].
func (c *Chat) Generate(ctx context.Context, req workers.Request) (workers.Response, error) {
	history := encodeHistory(c.endpoint, req, newChatHistory)
	x := &exchange{endpoint: c.endpoint, req: req, fields: c.fields(req), historyField: "messages", history: history.withBreakpoints()}
	reply := &chatReply{exchange: x, prefix: history.prefix}
	return x.run(ctx, reply.receive)
}

// chatRequest is the part of a request that the SDK encodes faithfully.
func (e *endpoint) chatRequest(req workers.Request) sdk.ChatCompletionRequest {
	r := sdk.ChatCompletionRequest{StreamOptions: &sdk.StreamOptions{IncludeUsage: true}}
	for _, t := range req.Tools {
		r.Tools = append(r.Tools, sdk.Tool{
			Type:     sdk.ToolTypeFunction,
			Function: &sdk.FunctionDefinition{Name: t.Name, Description: t.Description, Parameters: e.parameters(t)},
		})
	}
	return r
}

// fields is the rest of a request.
func (c *Chat) fields(req workers.Request) map[string]any {
	fields := c.openaiFields(req)
	if req.Effort != "" {
		c.setEffort(fields, req.Effort)
	}
	if req.Until != "" && c.url.Hostname() != openaiHost { // whose reasoning models refuse it
		fields["stop"] = []string{req.Until}
	}
	if req.Schema != nil {
		schema := map[string]any{"name": "reply", "schema": req.Schema}
		fields["response_format"] = map[string]any{"type": "json_schema", "json_schema": schema}
	}
	if req.MaxOutputTokens > 0 {
		name := "max_tokens"
		if c.url.Hostname() == openaiHost {
			name = "max_completion_tokens"
		}
		fields[cmp.Or(c.Quirks.MaxTokensField, name)] = req.MaxOutputTokens
	}
	return fields
}

// setEffort writes effort in the server's form, some of which can only turn thinking on or off.
func (c *Chat) setEffort(fields map[string]any, effort string) {
	on := effort != "none"
	switch form := c.Quirks.Effort; form {
	case "off": // the server takes none
	case "reasoning":
		fields[form] = c.bodyObjectWith(form, "effort", effort)
	case "thinking":
		state := "disabled"
		if on {
			state = "enabled"
		}
		fields[form] = c.bodyObjectWith(form, "type", state)
	case "enable_thinking":
		fields[form] = on
	default:
		fields["reasoning_effort"] = effort
	}
}
