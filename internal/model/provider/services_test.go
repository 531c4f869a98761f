package provider_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/workers"
)

// field returns a field of the last accepted request, or "".
func (r *rig) field(path string) string { return gjson.GetBytes(r.sent().Body, path).String() }

// fails checks that the request ends in a failure of this kind, whose message has these words.
func (r *rig) fails(kind workers.ErrorKind, words string, replies ...scripted.Reply) {
	r.t.Helper()
	_, err := r.try(replies...)
	fault, ok := errors.AsType[*workers.ModelError](err)
	if !ok || fault.Kind != kind || !strings.Contains(fault.Message, words) {
		r.t.Errorf("got %v, want %s with %q", err, kind, words)
	}
}

func TestABrokenCallIsRunIfItCanBeRead(t *testing.T) {
	const call = `{"name":"read","arguments":{"path":"a.go",}}`
	midStream := fmt.Sprintf("event: error\ndata: {\"error\":{\"code\":\"tool_use_failed\",\"failed_generation\":%q}}\n\n", call)
	for _, c := range []struct {
		preset string
		reply  scripted.Reply
	}{
		{"groq", scripted.Reply{BrokenCall: call}},
		{"groq", scripted.Reply{BrokenCall: `<function=read>{"path":"a.go"}</function>`}},
		{"groq", scripted.Reply{Raw: midStream}},
		{"gemini", scripted.Reply{BrokenCall: "hidden", Text: call}},
	} {
		r := targets[c.preset].start(t)
		calls := r.turn(c.reply).Message.Calls
		if len(calls) != 1 || calls[0].Name != "read" || string(calls[0].Args) != `{"path":"a.go"}` {
			t.Errorf("%s: got %+v", c.preset, calls)
		}
		r.turn(done)
	}
}

func TestAnUnusableReplyIsAskedForAgain(t *testing.T) {
	const routed = `data: {"choices":[{"finish_reason":"stop","native_finish_reason":"MALFORMED_FUNCTION_CALL"}]}` + "\n\n"
	for _, c := range []struct {
		preset string
		reply  scripted.Reply
	}{
		{"gemini", scripted.Reply{BrokenCall: "hidden", Text: "I will read it."}},
		{"groq", scripted.Reply{BrokenCall: "import csv"}},
		{"groq", scripted.Reply{BrokenCall: `{"name":"write","arguments":{"path":"a","content":"ha`}},
		{"ollama", scripted.Reply{BrokenCall: "hidden"}},
		{"openrouter", scripted.Reply{Raw: routed}},
		{"chat", scripted.Reply{Text: "I will read it.", Finish: "tool_calls"}},
		{"chat", scripted.Reply{Calls: []scripted.Call{scripted.Bash("must not run")}, Finish: "OTHER"}},
	} {
		r := targets[c.preset].start(t)
		r.fails(workers.KindRefused, "another model", c.reply, c.reply, c.reply, c.reply, done)
		bodies := map[string]bool{}
		for _, sent := range r.server.Requests() {
			bodies[string(sent.Body)] = true
		}
		if len(bodies) != 4 || !r.faults[0].Billed {
			t.Errorf("%s: %d different requests, and the faults %v", c.preset, len(bodies), r.faults)
		}

		r.turn(c.reply, scripted.Use(scripted.Read("a")))
		if note := r.sent().Last().Text; !strings.Contains(note, "discarded") {
			t.Errorf("%s: the note is %q", c.preset, note)
		}
		r.turn(done)
		if strings.Contains(string(r.sent().Body), "discarded") {
			t.Errorf("%s: the note stayed in the conversation", c.preset)
		}
	}
}

func TestABrokenCallIsNotRunWhenCallsAreForbidden(t *testing.T) {
	r := targets["groq"].start(t)
	r.req.ToolChoice = workers.ChoiceNone
	got := r.turn(scripted.Reply{BrokenCall: `{"name":"read","arguments":{"path":"a"}}`}, done).Message
	if got.Text != "done" || !strings.Contains(r.sent().Last().Text, "call no tool") {
		t.Errorf("got %+v after %q", got, r.sent().Last().Text)
	}
}

func TestAWrongKeyEndsTheRun(t *testing.T) {
	eachTarget(t, func(t *testing.T, tt target) {
		tt.account = &scripted.Config{Key: "another"}
		words := "refused the API key"
		if tt.preset == "bedrock" || tt.preset == "vertex" { // where a permission is as likely to be missing
			words = "denied access"
		}
		tt.start(t).fails(workers.KindAuth, words, done)
	})
}

func TestAThrottleIsNotAnEmptyAccount(t *testing.T) {
	for _, preset := range []string{"openrouter", "qwen"} {
		r := targets[preset].start(t)
		r.turn(scripted.Reply{Throttled: true}, done)
		_ = r.fault(workers.KindRateLimit)
	}
	const spent = `{"error":{"code":"insufficient_quota","message":"Free allocated quota exceeded. See error-code#token-limit"}}`
	targets["qwen"].start(t).fails(workers.KindQuota, "no credit", scripted.Reply{Status: http.StatusTooManyRequests, Body: spent})
}

func TestALongReplyIsNotCut(t *testing.T) {
	for _, preset := range []string{"groq", "mistral", "openrouter"} {
		r := targets[preset].start(t)
		resp := r.turn(scripted.Reply{Text: "long", Usage: &scripted.Usage{Input: 9, Output: 8000}})
		if resp.Stop != workers.StopEnd || r.field("max_tokens") == "" {
			t.Errorf("%s: stopped by %q under the cap %q", preset, resp.Stop, r.field("max_tokens"))
		}
	}
}

func TestTheCapIsLoweredToWhatTheAccountCanAfford(t *testing.T) {
	r := target{preset: "openrouter", account: &scripted.Config{Affordable: 3000}}.start(t)
	r.turn(done)
	r.say("Go on.")
	r.turn(done)
	if r.field("max_tokens") != "3000" || len(r.notices) != 1 {
		t.Errorf("the cap is %s, with the notices %q", r.field("max_tokens"), r.notices)
	}
	target{preset: "openrouter", account: &scripted.Config{Affordable: 30}}.start(t).fails(workers.KindQuota, "no credit", done)
}

func TestALimitOnTokensAMinuteBecomesTheWindow(t *testing.T) {
	r := target{preset: "groq", account: &scripted.Config{MinuteLimit: 8000}}.start(t)
	r.turn(done)
	if window := r.model.(workers.Windowed).Window(t.Context()); window != 8000 {
		t.Errorf("the window is %d", window)
	}
	r.say(strings.Repeat("word ", 8000))
	r.fails(workers.KindOverflow, "per-minute", done)
}

func TestOllamaGetsTheModelsOwnSampling(t *testing.T) {
	for modelfile, want := range map[string]string{
		"":                             "0.8 0.9",
		"temperature NaN\ntop_p Inf\n": "0.8 0.9",
		"stop  \"<|im_end|>\"\ntemperature      0.6\ntop_p      0.95": "0.6 0.95",
	} {
		r := target{preset: "ollama", model: "m", account: &scripted.Config{Modelfile: modelfile}}.start(t)
		r.turn(done)
		if got := r.field("temperature") + " " + r.field("top_p"); got != want {
			t.Errorf("%q: got %s, want %s", modelfile, got, want)
		}
		r.say("Go on.")
		r.req.Temperature = new(0.0)
		r.turn(done)
		if got := r.field("temperature"); got != "0" {
			t.Errorf("the agent's temperature became %s", got)
		}
	}
}

func TestEachModelGetsALevelThatItHas(t *testing.T) {
	// Each entry is thinking.type and reasoning_effort, for the efforts none, low, medium and max.
	for name, want := range map[string]string{
		"deepseek/deepseek-v4-pro":       "disabled/ enabled/high enabled/high enabled/max",
		"deepseek/deepseek-flash":        "disabled/ enabled/low enabled/high enabled/max",
		"deepseek/unlisted":              "disabled/ enabled/ enabled/ enabled/",
		"zai/glm-5.4":                    "enabled/low enabled/low enabled/high enabled/max",
		"moonshot/kimi-k3":               "/low /low /high /max",
		"moonshot/kimi-k2.7-code":        "enabled/ enabled/ enabled/ enabled/",
		"gemini/gemini-3.8-flash":        "/low /low /medium /high",
		"mistral/mistral-medium-latest":  "/none /high /high /high",
		"mistral/codestral-2508":         "/ / / /",
		"vllm/openai/gpt-oss-120b-tuned": "/none /low /medium /max",
	} {
		preset, model, _ := strings.Cut(name, "/")
		r := target{preset: preset, model: model}.start(t)
		var got []string
		for _, effort := range []string{"none", "low", "medium", "max"} {
			r.req.Effort = effort
			r.turn(done)
			r.say("Go on.")
			got = append(got, r.field("thinking.type")+"/"+r.field("reasoning_effort"))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestRolesAlternateForAStrictTemplate(t *testing.T) {
	for _, model := range []string{"Devstral-Small-2", "alias"} {
		r := target{preset: "llamacpp", model: model, account: &scripted.Config{Alternate: true}}.start(t)
		r.turn(scripted.Use(scripted.Read("a")))
		r.say("One turn is left.")
		r.say("And a message came.")
		r.turn(scripted.Use(scripted.Read("b")))
		r.turn(done)
		if len(r.faults) > 0 {
			t.Errorf("%s: %v", model, r.faults)
		}
	}
	const other = `{"error":{"code":500,"message":"Jinja Exception: System role not supported"}}`
	targets["llamacpp"].start(t).fails(workers.KindRefused, "chat template", scripted.Reply{Status: http.StatusInternalServerError, Body: other})
}

func TestFlexWaitsForCapacity(t *testing.T) {
	for name, surcharge := range map[string]float64{"openai": 2, "openai chat": 2, "azure": 2, "gemini": 2, "groq": 1} {
		tt := targets[name]
		tt.settings.Tier = configs.TierFlex
		r := tt.start(t)
		resp := r.turn(scripted.Reply{NoCapacity: true}, scripted.Reply{Text: "done", Tier: "flex"})
		fault := r.fault(workers.KindUnavailable)
		if r.field("service_tier") != "flex" || resp.Surcharge != 0 || fault.Billed || !strings.Contains(fault.Message, "spare capacity") {
			t.Errorf("%s: the tier %q, the surcharge %v, and %v", name, r.field("service_tier"), resp.Surcharge, fault)
		}
		r.say("Go on.")
		resp = r.turn(scripted.Reply{Text: "done", Tier: "default"})
		if resp.Surcharge != surcharge || len(r.notices) != 1 {
			t.Errorf("%s: on the standard tier, the surcharge %v and the notices %q", name, resp.Surcharge, r.notices)
		}
		const unsupported = `{"error":{"message":"Invalid service_tier argument"}}`
		r.say("Go on.")
		r.fails(workers.KindRefused, "has no flex tier", scripted.Reply{Status: http.StatusBadRequest, Body: unsupported})
	}
}
