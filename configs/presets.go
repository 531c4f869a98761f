package configs

// presets returns the providers that need no configuration. A user's file is laid over them, key by key.
func presets() map[string]Provider {
	return map[string]Provider{
		"openai": {
			API:          APIResponses,
			BaseURL:      "https://api.openai.com/v1",
			BaseURLEnv:   "OPENAI_BASE_URL",
			KeyEnv:       "OPENAI_API_KEY",
			DefaultModel: "gpt-6.2-sol",
			FlexPrice:    0.5,
			Quirks:       Quirks{MaxTokensField: "max_completion_tokens", Cache: CacheKey},
		},
		"azure": {
			API:        APIResponses,
			BaseURLEnv: "AZURE_OPENAI_ENDPOINT",
			BasePath:   "/openai/v1",
			KeyEnv:     "AZURE_OPENAI_API_KEY",
			FlexPrice:  0.5,
			Quirks:     Quirks{KeyHeader: "api-key", MaxTokensField: "max_completion_tokens", Cache: CacheKey},
		},
		"anthropic": {
			API:          APIAnthropic,
			BaseURL:      "https://api.anthropic.com",
			BaseURLEnv:   "ANTHROPIC_BASE_URL",
			KeyEnv:       "ANTHROPIC_API_KEY",
			KeyEnvAlso:   "ANTHROPIC_AUTH_TOKEN",
			DefaultModel: "claude-sonnet-5-5",
		},
		"bedrock": {
			API:          APIAnthropic,
			Cloud:        CloudBedrock,
			BaseURLEnv:   "ANTHROPIC_BEDROCK_BASE_URL",
			KeyEnv:       "AWS_BEARER_TOKEN_BEDROCK",
			KeyOptional:  true,
			DefaultModel: "global.anthropic.claude-sonnet-5-5",
		},
		"vertex": {API: APIAnthropic, Cloud: CloudVertex, BaseURLEnv: "ANTHROPIC_VERTEX_BASE_URL"},
		"gemini": {
			BaseURL:      "https://generativelanguage.googleapis.com/v1beta/openai",
			KeyEnv:       "GEMINI_API_KEY",
			DefaultModel: "gemini-3.8-flash",
			FlexPrice:    0.5,
			Quirks:       Quirks{PlainSchemas: true, ForeignSignature: "skip_thought_signature_validator"},
		},
		"deepseek": {
			BaseURL:      "https://api.deepseek.com/v1",
			KeyEnv:       "DEEPSEEK_API_KEY",
			DefaultModel: "deepseek-v4-pro",
			Quirks:       Quirks{Reasoning: ReasoningAlways, Effort: "thinking"},
		},
		"moonshot": {
			BaseURL:      "https://api.moonshot.ai/v1",
			KeyEnv:       "MOONSHOT_API_KEY",
			DefaultModel: "kimi-k2.7-code",
			Quirks:       Quirks{Reasoning: ReasoningAlways, Effort: "thinking", NoTemperature: true},
		},
		"zai": {
			BaseURL:      "https://api.z.ai/api/paas/v4",
			KeyEnv:       "ZAI_API_KEY",
			DefaultModel: "glm-5.4",
			Body:         map[string]any{"tool_stream": true, "thinking": map[string]any{"type": "enabled", "clear_thinking": false}},
			Quirks:       Quirks{Effort: "thinking"},
		},
		"qwen": {
			BaseURL:      "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
			KeyEnv:       "DASHSCOPE_API_KEY",
			DefaultModel: "qwen3.7-plus",
			Quirks:       Quirks{Effort: "enable_thinking"},
		},
		"openrouter": {
			BaseURL:      "https://openrouter.ai/api/v1",
			KeyEnv:       "OPENROUTER_API_KEY",
			DefaultModel: "anthropic/claude-sonnet-5.5",
			ListsPrices:  true,
			Quirks:       Quirks{Effort: "reasoning", Cache: CacheBreakpoints, CacheModels: "anthropic/", NeedsCap: true},
		},
		"mistral": {
			BaseURL:      "https://api.mistral.ai/v1",
			KeyEnv:       "MISTRAL_API_KEY",
			DefaultModel: "mistral-medium-latest",
			Body:         map[string]any{"stream_options": nil},
			Quirks:       Quirks{CallIDLength: 9, ReplyAfterTool: true, Reasoning: ReasoningNever, NeedsCap: true, Cache: CacheKey},
		},
		"groq": {
			BaseURL:      "https://api.groq.com/openai/v1",
			KeyEnv:       "GROQ_API_KEY",
			DefaultModel: "openai/gpt-oss-120b",
			FlexPrice:    1,
			Quirks:       Quirks{Reasoning: ReasoningNever, NeedsCap: true},
		},
		"xai": {
			API:          APIResponses,
			BaseURL:      "https://api.x.ai/v1",
			KeyEnv:       "XAI_API_KEY",
			DefaultModel: "grok-4.7",
			Quirks:       Quirks{Cache: CacheKey},
		},
		"ollama": {
			BaseURL:    "http://localhost:11434/v1",
			BaseURLEnv: "OLLAMA_HOST",
			BasePath:   "/v1",
			Parallel:   1,
			Free:       true,
			Quirks:     Quirks{OllamaSampling: true},
		},
		"llamacpp": {BaseURL: "http://127.0.0.1:9931/v1", KeyEnv: "LLAMA_API_KEY", KeyOptional: true, Free: true},
		"vllm":     {BaseURL: "http://localhost:8000/v1", KeyEnv: "VLLM_API_KEY", KeyOptional: true, Free: true},
		"lmstudio": {BaseURL: "http://localhost:1234/v1", KeyEnv: "LM_API_TOKEN", KeyOptional: true, Free: true},
	}
}

// KeyVariables names the variables that may hold a provider's key, in the order to try them.
// A provider with a key_env of its own does not inherit a preset's second variable, whose value is meant for another server.
func (c *Config) KeyVariables(name string) []string {
	p := c.Providers[name]
	if p.KeyEnvAlso == "" {
		return []string{p.KeyEnv}
	}
	for _, preset := range presets() {
		if preset.KeyEnvAlso == p.KeyEnvAlso && preset.KeyEnv != p.KeyEnv && c.Origins["providers."+name+".key_env_also"] == "" {
			return []string{p.KeyEnv}
		}
	}
	return []string{p.KeyEnv, p.KeyEnvAlso}
}
