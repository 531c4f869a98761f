package adapter

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/muster/muster/internal/model/known"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

const (
	chatRoute       = "/chat/completions"
	mistralIDLength = 9
)

// Chat is a [workers.Model] that speaks chat completions, always streaming.
//
// Its calls are as the model wrote them: an ID may be empty or repeated, and Args may not
// be JSON. Wrap it with package repair, which establishes the contract of [workers.Call].
type Chat struct {
	*endpoint
	// strict is the same endpoint with the quirks of Mistral's chat templates, and needsStrict says that the model has one.
	strict      *endpoint
	needsStrict atomic.Bool
	sampling    sampling
}

// mistralName matches the models whose chat templates are known to be strict, on whichever server they run.
var mistralName = text.Regexp(`(?i)(?:mi|mini|dev|code|magi)stral|[mp]ixtral`)

// NewChat returns the model that cfg describes, without contacting it.
func NewChat(cfg Config) *Chat {
	c := &Chat{endpoint: newEndpoint(cfg, chatRoute)}
	c.strict = new(*c.endpoint)
	c.strict.Quirks.ReplyAfterTool = true
	c.strict.Quirks.CallIDLength = cmp.Or(cfg.Quirks.CallIDLength, mistralIDLength)
	c.needsStrict.Store(mistralName().MatchString(cfg.Model))
	return c
}

// Generate makes one request, and a second if that shows the model's chat template to be strict.
// An error is ctx's, or wraps a [*workers.ModelError].
func (c *Chat) Generate(ctx context.Context, req workers.Request) (workers.Response, error) {
	if !c.needsStrict.Load() {
		resp, err := c.send(ctx, c.endpoint, req)
		refusal, ok := errors.AsType[*Refusal](err)
		if !ok || !refusal.misordered {
			return resp, err
		}
		c.needsStrict.Store(true)
	}
	return c.send(ctx, c.strict, req)
}

func (c *Chat) send(ctx context.Context, e *endpoint, req workers.Request) (workers.Response, error) {
	history := encodeHistory(e, req, newChatHistory)
	fields := c.fields(req)
	c.addSampling(ctx, fields)
	x := &exchange{endpoint: e, req: req, fields: fields, historyField: "messages", history: history.withBreakpoints()}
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
	refusesStop := c.url.Hostname() == openaiHost || known.FixedTemperature(c.Model) // OpenAI's reasoning models, at any host
	if req.Until != "" && !refusesStop {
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

// setEffort writes effort in the server's form. Some forms only turn thinking on or off,
// and a model that is known to have levels then gets its level beside that.
func (c *Chat) setEffort(fields map[string]any, effort string) {
	on := effort != "none"
	reasoning, listed := known.ReasoningOf(c.Model)
	sendLevel := on && listed && !reasoning.OnlySwitch
	switch form := c.Quirks.Effort; form {
	case "off": // the server takes none
		return
	case "reasoning":
		fields[form] = c.bodyObjectWith(form, "effort", effort)
		return
	case "thinking":
		state := "disabled"
		if on {
			state = "enabled"
		}
		if !reasoning.NoSwitch {
			fields[form] = c.bodyObjectWith(form, "type", state)
		}
	case "enable_thinking":
		fields[form] = on
	default:
		sendLevel = true
	}
	if sendLevel {
		fields["reasoning_effort"] = effort
	}
}
