package provider

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/configs"
)

func poolFor(t *testing.T, yaml string, env ...string) *Pool {
	t.Helper()
	c := configs.Default()
	if err := c.Merge("test.yaml", yaml); err != nil {
		t.Fatal(err)
	}
	return &Pool{Config: c, Env: append([]string{}, env...)}
}

func TestRoutes(t *testing.T) {
	for _, c := range []struct{ model, yaml, env, want string }{
		{"anthropic/c", "", "ANTHROPIC_API_KEY=k", "anthropic https://api.anthropic.com c breakpoints"},
		{"anthropic/c", "", "ANTHROPIC_BASE_URL=http://gateway:1", "anthropic http://gateway:1 c breakpoints"},
		{"anthropic/c", "providers: {anthropic: {base_url: 'http://mine'}}", "ANTHROPIC_BASE_URL=http://gateway ANTHROPIC_API_KEY=k", "anthropic http://mine c breakpoints"},
		{"anthropic/c", "", "", "needs a key; set ANTHROPIC_API_KEY"},
		{"antropic/c", "", "", "did you mean anthropic/c?"},
		{"gpt-x", "", "OPENAI_API_KEY=k", "responses https://api.openai.com/v1 gpt-x key"},
		{"gpt-x", "", "OPENAI_API_KEY=k OPENAI_BASE_URL=http://mine/v1", " http://mine/v1 gpt-x "},
		{"claude-sonnet-5-5", "", "OPENAI_API_KEY=k ANTHROPIC_AUTH_TOKEN=k", "anthropic https://api.anthropic.com claude-sonnet-5-5"},
		{"glm-5.4", "", "OPENAI_API_KEY=k", "needs a key; set ZAI_API_KEY"},
		{"claude-sonnet-5-5", "", "ANTHROPIC_API_KEY=k OPENAI_BASE_URL=http://mine/v1", " http://mine/v1 claude-sonnet-5-5 "},
		{"eu/c", "providers: {eu: {extends: anthropic, base_url: 'http://eu', key_env: EU}}", "ANTHROPIC_AUTH_TOKEN=k", "needs a key; set EU"},
		{"azure/d", "", "AZURE_OPENAI_API_KEY=k AZURE_OPENAI_ENDPOINT=https://r.example.com/", "responses https://r.example.com/openai/v1 d key"},
		{"azure/d", "", "AZURE_OPENAI_API_KEY=k", "AZURE_OPENAI_ENDPOINT must be an http or https address"},
		{"openrouter/anthropic/c", "", "OPENROUTER_API_KEY=k", " anthropic/c breakpoints"},
		{"openrouter/qwen/q", "", "OPENROUTER_API_KEY=k", " qwen/q off"},
		{"ollama/q:8b", "", "", " http://localhost:11434/v1 q:8b off"},
		{"ollama/q", "", "OLLAMA_HOST=box", " http://box:11434/v1 q"},
		{"ollama/q", "", "OLLAMA_HOST=[::1]:9", " http://[::1]:9/v1 q"},
		{"eu/c", "providers: {eu: {extends: anthropic, base_url: 'http://eu', key_env: EU}}", "EU=k ANTHROPIC_BASE_URL=http://us", "anthropic http://eu c breakpoints"},
	} {
		r, err := poolFor(t, c.yaml, strings.Fields(c.env)...).route(c.model)
		got := strings.Join([]string{r.API, r.endpoint.BaseURL, r.endpoint.Model, r.endpoint.Quirks.Cache}, " ")
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s with %q and %q: got %q, want %q", c.model, c.yaml, c.env, got, c.want)
		}
	}
}

func TestEachHostedPresetHasADefaultInTheTable(t *testing.T) {
	for name, preset := range configs.Default().Providers {
		model, _, err := poolFor(t, "", preset.KeyEnv+"=k").Default()
		if want := name + "/" + preset.DefaultModel; err != nil || (model == want) != (preset.DefaultModel != "") {
			t.Errorf("%s: %q, %v", name, model, err)
		}
		if model != "" && !preset.ListsPrices && poolFor(t, "").Facts(model).Window == 0 {
			t.Errorf("%s is not in the table", model)
		}
	}
	if _, _, err := poolFor(t, "", "GROQ_API_KEY=k", "MISTRAL_API_KEY=k").Default(); !strings.Contains(fmt.Sprint(err), "several keys (GROQ_API_KEY, MISTRAL_API_KEY)") {
		t.Errorf("with two keys: %v", err)
	}
	if model, _, _ := poolFor(t, "", "OPENAI_API_KEY=k", "OPENAI_BASE_URL=http://mine/v1").Default(); model != "" {
		t.Errorf("chose %s for an unknown server", model)
	}
}

func TestSomeKeysChooseTheDefaultOnlyAlone(t *testing.T) {
	for env, want := range map[string]string{
		"XAI_API_KEY=k GROQ_API_KEY=k":                            "groq/",
		"XAI_API_KEY=k AWS_BEARER_TOKEN_BEDROCK=k GROQ_API_KEY=k": "groq/",
		"XAI_API_KEY=k AWS_BEARER_TOKEN_BEDROCK=k":                "several keys",
		"XAI_API_KEY=k GROQ_API_KEY=k MISTRAL_API_KEY=k":          "several keys (GROQ_API_KEY, MISTRAL_API_KEY)",
	} {
		model, _, err := poolFor(t, "", strings.Fields(env)...).Default()
		if got := fmt.Sprint(model, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", env, got, want)
		}
	}
}

func TestBodyFieldsKeepTheirTypes(t *testing.T) {
	body := poolFor(t, `providers: {zai: {body: {tool_stream: null, n: 2, id: "2", on: true, more: {list: [a, 0.5]}}}}`).Config.Providers["zai"].Body
	if got, want := fmt.Sprintf("%v %T %T %T %v", body["tool_stream"], body["n"], body["id"], body["on"], body["more"]), "<nil> json.Number string bool map[list:[a 0.5]]"; got != want || body["thinking"] == nil {
		t.Errorf("got %q, want %q, in %v", got, want, body)
	}
}

func TestDefaultFromOtherVariables(t *testing.T) {
	p := poolFor(t, "", "ANTHROPIC_AUTH_TOKEN=token-12345678")
	if _, variable, err := p.Default(); variable != "ANTHROPIC_AUTH_TOKEN" || !slices.Contains(p.Secrets(), "token-12345678") {
		t.Errorf("got %q, %v, and the secrets %q", variable, err, p.Secrets())
	}
	if _, _, err := poolFor(t, "", "AZURE_OPENAI_API_KEY=k", "AZURE_OPENAI_ENDPOINT=https://r.example.com").Default(); !strings.Contains(fmt.Sprint(err), "--model azure/DEPLOYMENT") {
		t.Errorf("with Azure alone: %v", err)
	}
}

func TestMarkedPrefixesAreWarmedAndCostMore(t *testing.T) {
	for model, want := range map[string]string{"openai/gpt-5.6-sol": "1024 5", "openai/gpt-5.5": "0 4"} {
		p := poolFor(t, "models: {"+model+": {price: {input: 4, output: 8}}}", "OPENAI_API_KEY=k")
		if err := p.Add(model); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(p.members[model].warmer.least, p.Facts(model).Price.CacheWrite); got != want {
			t.Errorf("%s: got %s, want %s", model, got, want)
		}
	}
}
