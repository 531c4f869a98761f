package tracing

import (
	"cmp"
	"encoding/json"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/model/provider"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// The GenAI conventions as of semconv 1.41, the last version of that package to have them. Only a
// test imports it, to check these names, because it would add some 700 variables to the program.
const (
	operationWorkflow = "invoke_workflow"
	operationAgent    = "invoke_agent"
	operationChat     = "chat"
	operationTool     = "execute_tool"

	keyOperation     attribute.Key = "gen_ai.operation.name"
	keyConversation  attribute.Key = "gen_ai.conversation.id"
	keyWorkflow      attribute.Key = "gen_ai.workflow.name"
	keyAgentID       attribute.Key = "gen_ai.agent.id"
	keyAgentName     attribute.Key = "gen_ai.agent.name"
	keyProvider      attribute.Key = "gen_ai.provider.name"
	keyModel         attribute.Key = "gen_ai.request.model"
	keyFinishReasons attribute.Key = "gen_ai.response.finish_reasons"
	keyInputTokens   attribute.Key = "gen_ai.usage.input_tokens"
	keyOutputTokens  attribute.Key = "gen_ai.usage.output_tokens"
	keyCacheRead     attribute.Key = "gen_ai.usage.cache_read.input_tokens"
	keyCacheCreation attribute.Key = "gen_ai.usage.cache_creation.input_tokens"
	keyToolName      attribute.Key = "gen_ai.tool.name"
	keyToolType      attribute.Key = "gen_ai.tool.type"
	keyCallID        attribute.Key = "gen_ai.tool.call.id"
	keyArguments     attribute.Key = "gen_ai.tool.call.arguments"
	keyResult        attribute.Key = "gen_ai.tool.call.result"
	keyInstructions  attribute.Key = "gen_ai.system_instructions"
	keyInput         attribute.Key = "gen_ai.input.messages"
	keyOutput        attribute.Key = "gen_ai.output.messages"
	keyErrorType     attribute.Key = "error.type"
)

const (
	keyStatus attribute.Key = "muster.status"
	keyVerify attribute.Key = "muster.verify"
	keyFiles  attribute.Key = "muster.files_changed"
)

const (
	// maxContent bytes of one text are plenty to read in a viewer, and the journal has the rest.
	maxContent = 16 << 10
	// maxReason bytes fit a viewer's status line.
	maxReason = 500
)

// clip cuts s to limit bytes. It also repairs the encoding, since one invalid byte would make a whole request invalid.
func clip(s string, limit int) string { return strings.ToValidUTF8(text.Clip(s, limit), "\uFFFD") }

// providerNames are the conventions' names for the providers that they list, by the prefix of a model's name.
var providerNames = map[string]string{
	"anthropic":  "anthropic",
	"azure":      "azure.ai.openai",
	"bedrock":    "aws.bedrock",
	"cohere":     "cohere",
	"deepseek":   "deepseek",
	"gemini":     "gcp.gemini",
	"groq":       "groq",
	"mistral":    "mistral_ai",
	"openai":     "openai",
	"perplexity": "perplexity",
	"vertex":     "gcp.vertex_ai",
	"xai":        "x_ai",
}

// splitModel gives the conventions' provider for a model's name. Only a known prefix is
// taken off, since any other may be part of the name that a server was sent.
func splitModel(name string) (providerName, model string) {
	prefix, rest, found := strings.Cut(name, "/")
	if !found {
		// A name goes to its vendor, if that is known. Any other server speaks OpenAI's API.
		vendor := cmp.Or(provider.Vendor(name), "openai")
		return cmp.Or(providerNames[vendor], vendor), name
	}
	if listed, ok := providerNames[prefix]; ok {
		return listed, rest
	}
	return prefix, name
}

func usageAttributes(u *workers.Usage) []attribute.KeyValue {
	attrs := []attribute.KeyValue{
		keyInputTokens.Int(u.InputTokens),
		keyOutputTokens.Int(u.OutputTokens),
		keyCacheRead.Int(u.CachedTokens),
		keyCacheCreation.Int(u.CacheWriteTokens),
	}
	if u.CostUSD != nil {
		attrs = append(attrs, attribute.Float64("muster.cost_usd", *u.CostUSD))
	}
	if u.Incomplete {
		attrs = append(attrs, attribute.Bool("muster.usage_incomplete", true))
	}
	if u.Estimated {
		attrs = append(attrs, attribute.Bool("muster.usage_estimated", true))
	}
	return attrs
}

func landingAttributes(l *changeset.Landing) []attribute.KeyValue {
	attrs := []attribute.KeyValue{attribute.String("muster.outcome", string(l.Outcome)), keyFiles.Int(len(l.Files))}
	if l.Verify != "" {
		attrs = append(attrs, keyVerify.String(string(l.Verify)))
	}
	return attrs
}

func finishReason(reply workers.Message) string {
	switch {
	case reply.Cut:
		return "length"
	case len(reply.Calls) > 0:
		return "tool_call"
	}
	return "stop"
}

// message and part follow the conventions' JSON Schemas for content.
type message struct {
	Role         workers.Role `json:"role"`
	Parts        []part       `json:"parts"`
	FinishReason string       `json:"finish_reason,omitempty"`
}

type part struct {
	Type      string `json:"type"`
	Content   string `json:"content,omitempty"`
	ID        string `json:"id,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments any    `json:"arguments,omitempty"`
	Response  string `json:"response,omitempty"`
}

func partsOf(m workers.Message) []part {
	parts := []part{}
	body := clip(m.Text, maxContent)
	if m.Role == workers.RoleTool {
		parts = append(parts, part{Type: "tool_call_response", ID: m.CallID, Response: body})
	} else if body != "" {
		parts = append(parts, part{Type: "text", Content: body})
	}
	for _, call := range m.Calls {
		var args any = call.Args
		if len(call.Args) > maxContent || !json.Valid(call.Args) {
			args = clip(string(call.Args), maxContent)
		}
		parts = append(parts, part{Type: "tool_call", ID: call.ID, Name: call.Name, Arguments: args})
	}
	return parts
}

func inputAttribute(messages []workers.Message) attribute.KeyValue {
	input := []message{}
	for _, m := range messages {
		input = append(input, message{Role: m.Role, Parts: partsOf(m)})
	}
	return jsonAttribute(keyInput, input)
}

func outputAttribute(reply workers.Message) attribute.KeyValue {
	output := message{Role: reply.Role, Parts: partsOf(reply), FinishReason: finishReason(reply)}
	return jsonAttribute(keyOutput, []message{output})
}

func instructionsAttribute(prompt string) attribute.KeyValue {
	return jsonAttribute(keyInstructions, partsOf(workers.Message{Text: prompt}))
}

func jsonAttribute(key attribute.Key, v any) attribute.KeyValue {
	data, _ := json.Marshal(v) // it is plain data
	return key.String(strings.ToValidUTF8(string(data), "\uFFFD"))
}
