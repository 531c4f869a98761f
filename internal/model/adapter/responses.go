package adapter

import (
	"context"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/muster/muster/internal/model/known"
	"github.com/muster/muster/workers"
)

const (
	responsesRoute = "/responses"
	// minResponsesOutput is the lowest max_output_tokens that OpenAI takes.
	minResponsesOutput = 16
)

// Responses is a [workers.Model] that speaks the Responses API, always streaming.
// It asks the server to store nothing, and sends the whole conversation each time.
//
// Like those of [Chat], its calls are as the model wrote them. Wrap it with package repair.
type Responses struct{ *endpoint }

// NewResponses returns the model that cfg describes, without contacting it.
func NewResponses(cfg Config) *Responses {
	return &Responses{endpoint: newEndpoint(cfg, responsesRoute)}
}

// Generate makes one request. An error is ctx's, or wraps a [*workers.ModelError].
func (r *Responses) Generate(ctx context.Context, req workers.Request) (workers.Response, error) {
	history := encodeHistory(r.endpoint, req, newResponsesHistory).Bytes()
	x := &exchange{endpoint: r.endpoint, req: req, fields: r.fields(req), historyField: "input", history: history}
	reply := &responsesReply{exchange: x, limit: responsesLimit(req)}
	return x.run(ctx, func(ctx context.Context) (workers.Response, error) {
		return reply.receive(ctx, r.sdkRequest(req))
	})
}

// sdkRequest is the part of a request that the SDK encodes faithfully, and that Body may replace.
func (r *Responses) sdkRequest(req workers.Request) sdk.CreateResponseRequest {
	out := sdk.CreateResponseRequest{Store: new(false)}
	if r.reasons() {
		out.Include = []sdk.ResponseInclude{sdk.ResponseIncludeReasoningEncryptedContent}
	}
	for _, t := range req.Tools {
		tool := sdk.NewResponseFunctionTool(sdk.FunctionDefinition{
			Name:        t.Name,
			Description: t.Description,
			Parameters:  r.parameters(t),
		})
		tool.Parameters["strict"] = false // left out, it makes every parameter required
		out.Tools = append(out.Tools, tool)
	}
	return out
}

// fields is the rest of a request.
func (r *Responses) fields(req workers.Request) map[string]any {
	fields := r.openaiFields(req)
	if req.Effort != "" && r.Quirks.Effort != "off" && r.reasons() {
		fields["reasoning"] = r.bodyObjectWith("reasoning", "effort", req.Effort)
	}
	if req.Schema != nil {
		format := map[string]any{"type": "json_schema", "name": "reply", "schema": req.Schema}
		fields["text"] = r.bodyObjectWith("text", "format", format)
	}
	if limit := responsesLimit(req); limit > 0 {
		fields["max_output_tokens"] = limit
	}
	return fields
}

// reasons is false for the models before gpt-5, which refuse any mention of reasoning.
func (r *Responses) reasons() bool {
	version := known.GPTVersion(r.Model)
	return version < 300 || version >= 500
}

// responsesLimit returns the output cap to send, or 0 for none.
func responsesLimit(req workers.Request) int {
	if req.MaxOutputTokens <= 0 {
		return 0
	}
	return max(req.MaxOutputTokens, minResponsesOutput)
}
