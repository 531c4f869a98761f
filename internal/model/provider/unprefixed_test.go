package provider

import (
	"fmt"
	"strings"
	"testing"
)

func TestCodeGoesOnlyToAServerThatTheNameIsMeantFor(t *testing.T) {
	const gateway = "OPENAI_BASE_URL=http://gateway.test/v1"
	for _, c := range []struct{ model, yaml, env, want string }{
		{"xai/grok-4.7", "", "", "needs a key; set XAI_API_KEY"},
		{"xai/grok-4.7", "", gateway, "needs a key; set XAI_API_KEY"},
		{"xai/grok-4.7", "", "XAI_API_KEY=k", "to https://api.x.ai/v1"},
		{"grok-4.7", "", "XAI_API_KEY=k", "to https://api.x.ai/v1"},
		{"grok-99", "", "", "Name it as PROVIDER/grok-99"},
		{"xai:grok-4.7", "", "", "no server"},
		{"cerebras/gpt-oss-120b", "", "", "Add providers.cerebras"},
		{"meta-llama/x", "", "", "no provider is named"},
		{"antropic/c", "", "", "did you mean anthropic/c?"},
		{"Anthropic/c", "", "", "did you mean anthropic/c?"},
		{"deepsek/d", "", gateway, "to http://gateway.test"},
		{"sonnet", "", gateway, "to http://gateway.test"},
		{"sonnet", "models: {sonnet: {}}", "", "is a short name"},
		{"anthropic/opus", "", "ANTHROPIC_API_KEY=k", "is a short name"},
		{"anthropic/opus", "", "ANTHROPIC_BASE_URL=http://mine.test", "to http://mine.test"},
		{"kimi/k3", "models: {kimi/k3: {}}", "OPENAI_BASE_URL=https://api.deepseek.com/v1", "to https://api.deepseek.com"},
		{"vertex-ai/g", "models: {vertex-ai/g: {context: 8000}}", gateway, "to http://gateway.test"},
		{"cerebras/x", "", "OPENAI_BASE_URL=https://api.openai.com/v1", "no provider is named"},
		{"cerebras/x", "", "OPENAI_BASE_URL=https://api.deepseek.com/v1", "no provider is named"},
		{"meta-llama/x", "", "OPENAI_BASE_URL=https://api.groq.com/openai/v1", "to https://api.groq.com"},
		{"meta-llama/x", "", gateway, "to http://gateway.test"},
		{"mistralai/x", "", gateway, "to http://gateway.test"},
		{"Qwen/Qwen3-8B", "", gateway, "to http://gateway.test"},
		{"x-ai/grok-4.7", "", gateway, "to http://gateway.test"},
		{"llama3", "", gateway, "to http://gateway.test"},
		{"meta-llama/x", "providers: {openai: {base_url: 'http://mine.test/v1'}}", "", "to http://mine.test"},
		{"vllm/meta-llama/x", "", "", "to http://localhost:8000"},
		{"o4-mini", "", "", "to https://api.openai.com"},
		{"ft:gpt-4.1:org::id", "", "", "to https://api.openai.com"},
	} {
		r, err := poolFor(t, c.yaml, strings.Fields("OPENAI_API_KEY=k "+c.env)...).route(c.model)
		got := "to " + r.endpoint.BaseURL
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s with %q: got %q, want %q", c.model, c.env, got, c.want)
		}
	}
}

func TestListPrices(t *testing.T) {
	const settings = `models:
  openai/gpt-6.2-sol: {tier: flex}
  openai/gpt-6-sol: {tier: flex, price: {input: 4, output: 8}}
  groq/openai/gpt-oss-20b: {tier: flex}`
	for model, want := range map[string]string{
		"gemini/gemini-3.8-flash":     "1.5 0.15 1.5 7.5",
		"anthropic/claude-sonnet-5-6": "2 0.1 2.5 10",
		"anthropic/claude-opus-5-6":   "4 0.2 5 20",
		"xai/grok-4.7":                "2 0.5 2 6",
		"openai/gpt-6.2-sol":          "1 0.05 1.25 5",
		"openai/gpt-6-sol":            "4 4 5 8",
		"groq/openai/gpt-oss-20b":     "0.17 0.09 0.17 0.36",
	} {
		price := poolFor(t, settings).Facts(model).Price
		if price == nil {
			t.Fatalf("%s has no price", model)
		}
		if got := fmt.Sprintf("%v %v %v %v", price.Input, price.Cached, price.CacheWrite, price.Output); got != want {
			t.Errorf("%s: got %s, want %s", model, got, want)
		}
	}
}

func TestFlexIsRefusedWhereThereIsNone(t *testing.T) {
	for model, refused := range map[string]bool{
		"anthropic/c": true, "deepseek/d": true, "ollama/q": true, "local": true, "openai/gpt-6.2-sol": false, "corp/m": false,
	} {
		settings := "models: {" + model + ": {tier: flex}}\nproviders: {corp: {base_url: 'http://corp.test/v1', flex_price: 0.6}}"
		err := poolFor(t, settings, "ANTHROPIC_API_KEY=k", "DEEPSEEK_API_KEY=k", "OPENAI_API_KEY=k").Add(model)
		if strings.Contains(fmt.Sprint(err), "has no flex tier") != refused || (err != nil) != refused {
			t.Errorf("%s: %v", model, err)
		}
	}
}
