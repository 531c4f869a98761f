package scripted

import "fmt"

const (
	bearer         = "Authorization"
	allProtocols   = Chat + " " + Responses + " " + Anthropic
	maximumContext = "This model's maximum context length is $WINDOW tokens. However, you requested $TOKENS tokens. Please reduce the length of the messages."
	openAIFields   = "max_completion_tokens reasoning_effort parallel_tool_calls prompt_cache_key prompt_cache_retention seed store user metadata service_tier verbosity"
	openAIEnvelope = `{"error":{"message":$MESSAGE,"type":"invalid_request_error","param":null,"code":"$CODE"}}`
	cacheWrites    = `"prompt_tokens_details":{"cached_tokens":$READ,"cache_write_tokens":$WRITTEN}`
)

// dialects holds each preset's provider, and under "" a server that is none in particular.
// A field that a provider silently ignores is refused too, because sending it is a mistake.
var dialects = map[string]dialect{
	"": {
		protocols: allProtocols,
		fields:    "max_tokens max_completion_tokens reasoning_effort parallel_tool_calls prompt_cache_key seed",
	},
	"openai": {
		protocols: Chat + " " + Responses, keyHeaders: bearer, fields: openAIFields, openAIModels: true, reasoning: "none",
		callID: `^.{1,40}$`, cached: cacheWrites, envelope: openAIEnvelope,
		unknown:   refusal{code: "unknown_parameter", text: "Unknown parameter: '$FIELD'."},
		overflow:  refusal{code: "context_length_exceeded", text: "Your input exceeds the context window of this model. Please adjust your input and try again."},
		rateLimit: refusal{code: "rate_limit_exceeded", text: "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000, Requested 2000. Please try again in 20ms."},
	},
	"azure": {
		base: "/openai/v1", protocols: Chat + " " + Responses, keyHeaders: "api-key", fields: openAIFields, openAIModels: true, reasoning: "none",
		callID: `^.{1,40}$`, cached: cacheWrites, envelope: openAIEnvelope, errorEvent: true,
		preamble:  `data: {"id":"","object":"","choices":[],"prompt_filter_results":[{"prompt_index":0}]}` + "\n\n",
		unknown:   refusal{code: "unknown_parameter", text: "Unknown parameter: '$FIELD'."},
		overflow:  refusal{code: "context_length_exceeded", text: maximumContext},
		rateLimit: refusal{code: "429", text: "Requests have exceeded token rate limit of your current pricing tier."},
	},
	"anthropic": {
		protocols: Anthropic, keyHeaders: bearer + " x-api-key",
		rateLimit: refusal{code: "rate_limit_error", text: "This request would exceed the rate limit for your organization of 30,000 input tokens per minute. Reduce the prompt length or the maximum tokens requested, or try again later."},
	},
	"gemini": {
		base: "/v1beta/openai", keyHeaders: bearer, fields: "max_tokens max_completion_tokens reasoning_effort extra_body",
		bannedKeywords: "$schema additionalProperties const propertyNames", signsCalls: true, wholeCalls: true, reasoning: "none",
		envelope:  `[{"error":{"code":$STATUS,"message":$MESSAGE,"status":"INVALID_ARGUMENT"}}]`,
		failure:   `data: [{"error":{"code":503,"message":$MESSAGE,"status":"UNAVAILABLE"}}]`,
		unknown:   refusal{text: `Invalid JSON payload received. Unknown name "$FIELD": Cannot find field.`},
		overflow:  refusal{text: "The input token count ($TOKENS) exceeds the maximum number of tokens allowed ($WINDOW)."},
		rateLimit: refusal{text: "You exceeded your current quota, please check your plan and billing details. Quota exceeded for metric: generativelanguage.googleapis.com/generate_content_paid_tier_input_token_count, limit: 1000000. Please retry in 0.02s.", body: `[{"error":{"code":429,"message":$MESSAGE,"status":"RESOURCE_EXHAUSTED"}}]`},
	},
	"deepseek": {
		keyHeaders: bearer, fields: "max_tokens thinking reasoning_effort", messageFields: "reasoning_content",
		needsReasoning: func(Message) bool { return true },
		cached:         `"prompt_cache_hit_tokens":$READ`, preamble: ": keep-alive\n\n",
		noReasoning: refusal{text: "The `reasoning_content` in the thinking mode must be passed back to the API."},
		noContent:   refusal{status: 422, text: "Failed to deserialize the JSON body into the target type: missing field `content`"},
	},
	"moonshot": {
		keyHeaders: bearer, fields: "max_tokens thinking prompt_cache_key", fixedTemperature: true, messageFields: "reasoning_content",
		needsReasoning: func(m Message) bool { return len(m.Calls) > 0 },
		newID:          func(turn, i int, name string) string { return fmt.Sprintf("functions.%s:%d", name, turn*100+i) },
		cached:         `"cached_tokens":$READ`, usageInChoice: true,
		noReasoning: refusal{text: "thinking is enabled but reasoning_content is missing in assistant tool call message"},
		overflow:    refusal{text: "Invalid request: Your request exceeded model token limit: $WINDOW (requested: $TOKENS)"},
		rateLimit:   refusal{code: "rate_limit_reached_error", text: "Your account request reached organization TPM rate limit, current: 70000, limit: 64000"},
	},
	"zai": {
		base: "/api/paas/v4", keyHeaders: bearer, fields: "max_tokens thinking tool_stream", messageFields: "reasoning_content",
		envelope:  `{"error":{"code":"$CODE","message":$MESSAGE}}`,
		overflow:  refusal{code: "1261", text: "Prompt exceeds max length"},
		rateLimit: refusal{code: "1302", text: "Rate limit reached for requests"},
	},
	"qwen": {
		base: "/compatible-mode/v1", keyHeaders: bearer, messageFields: "reasoning_content", envelope: openAIEnvelope,
		fields:    "max_tokens max_completion_tokens enable_thinking thinking_budget preserve_thinking parallel_tool_calls seed",
		overflow:  refusal{code: "invalid_parameter_error", text: "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, $WINDOW]"},
		rateLimit: refusal{code: "limit_requests", text: "You have exceeded your current request limit."},
	},
	"openrouter": {
		base: "/api/v1", keyHeaders: bearer, claudeModels: "anthropic/", reasoning: "reasoning_details", cached: cacheWrites,
		fields: "max_tokens max_completion_tokens reasoning provider usage parallel_tool_calls seed cache_control", messageFields: "reasoning reasoning_details",
		preamble:  ": OPENROUTER PROCESSING\n\n: OPENROUTER PROCESSING\n\n",
		envelope:  `{"error":{"message":$MESSAGE,"code":$STATUS}}`,
		failure:   `data: {"id":"scripted","object":"chat.completion.chunk","error":{"code":502,"message":$MESSAGE},"choices":[{"index":0,"delta":{"content":""},"finish_reason":"error"}]}`,
		overflow:  refusal{text: "This endpoint's maximum context length is $WINDOW tokens. However, you requested about $TOKENS tokens."},
		rateLimit: refusal{text: "The model is temporarily rate-limited upstream.", body: `{"error":{"message":"Provider returned error","code":429,"metadata":{"raw":$MESSAGE}}}`},
	},
	"mistral": {
		keyHeaders: bearer, fields: "max_tokens reasoning_effort prompt_mode parallel_tool_calls random_seed prompt_cache_key",
		callID: `^[a-zA-Z0-9]{9}$`, noUserAfterTool: true, usageUnasked: true, reasoning: "content",
		newID:     func(turn, i int, _ string) string { return fmt.Sprintf("M%05dx%02d", turn, i) },
		envelope:  `{"object":"error","message":$MESSAGE,"type":"$CODE","param":null,"code":null}`,
		unknown:   refusal{status: 422, text: "$FIELD: Extra inputs are not permitted", body: `{"object":"error","message":{"detail":[{"type":"extra_forbidden","loc":["body","$FIELD"],"msg":"Extra inputs are not permitted"}]},"type":"invalid_request_error"}`},
		overflow:  refusal{text: "Prompt contains $TOKENS tokens and 0 draft tokens, too large for model with $WINDOW maximum context length"},
		rateLimit: refusal{code: "rate_limited", text: "Rate limit exceeded"},
	},
	"groq": {
		base: "/openai/v1", keyHeaders: bearer, reasoning: "reasoning", messageFields: "reasoning", envelope: openAIEnvelope,
		fields:    "max_tokens max_completion_tokens reasoning_effort reasoning_format parallel_tool_calls seed",
		unknown:   refusal{text: "property '$FIELD' is unsupported"},
		overflow:  refusal{code: "context_length_exceeded", text: "Please reduce the length of the messages or completion."},
		rateLimit: refusal{code: "rate_limit_exceeded", text: "Rate limit reached on tokens per minute (TPM): Limit 8000, Used 7000, Requested 2000. Please try again in 20ms. Need more tokens? Upgrade to Dev Tier today at https://console.groq.com/settings/billing"},
	},
	"ollama": {
		fields: "max_tokens reasoning_effort reasoning seed", reasoning: "reasoning", messageFields: "reasoning",
		failure:  "data: [DONE]",
		overflow: refusal{text: "the prompt is longer than the context length currently available to the model"},
	},
	"llamacpp": {
		protocols: allProtocols, messageFields: "reasoning_content", preamble: ":\n\n",
		fields:   "max_tokens max_completion_tokens reasoning_effort reasoning_format chat_template_kwargs cache_prompt parallel_tool_calls seed top_k",
		envelope: `{"error":{"code":$STATUS,"message":$MESSAGE,"type":"$CODE"}}`,
		failure:  `data: {"error":{"code":500,"message":$MESSAGE,"type":"server_error"}}`,
		overflow: refusal{
			text: "request ($TOKENS tokens) exceeds the available context size ($WINDOW tokens), try increasing it",
			body: `{"error":{"code":400,"message":$MESSAGE,"type":"exceed_context_size_error","n_prompt_tokens":$TOKENS,"n_ctx":$WINDOW}}`,
		},
	},
	"vllm": {
		reasoning: "reasoning", messageFields: "reasoning reasoning_content",
		fields:   "max_tokens max_completion_tokens reasoning_effort chat_template_kwargs parallel_tool_calls seed top_k",
		envelope: `{"error":{"message":$MESSAGE,"type":"BadRequestError","param":null,"code":$STATUS}}`,
	},
	"lmstudio": {
		fields: "max_tokens reasoning_effort seed top_k", messageFields: "reasoning reasoning_content",
		envelope: `{"error":$MESSAGE}`,
		failure:  "event: error\n" + `data: {"error":{"message":$MESSAGE},"message":$MESSAGE}`,
		overflow: refusal{text: "The number of tokens to keep from the initial prompt is greater than the context length (n_keep: $TOKENS >= n_ctx: $WINDOW)."},
	},
}
