package provider_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/model/provider"
	"github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/internal/tools"
	"github.com/muster/muster/workers"
)

// target is one model at one provider, and what that provider can be expected to do.
type target struct {
	// preset is "" for a server that is known only by its api. model defaults to the preset's.
	preset, api, model string
	// signatures is how many signed pieces go back with a reply that has Reasoning and Hidden.
	signatures int
	// noText says that the text of reasoning need not go back.
	noText bool
	// noWindow says that its overflow error does not name the window.
	noWindow bool
	// writes says that it counts cache writes, and breakpoints that it caches only when told to.
	writes, breakpoints bool
	// account tunes the fake, and settings are the user's for the model.
	account  *scripted.Config
	settings configs.Model
}

var targets = map[string]target{
	"chat":             {api: configs.APIChat, model: "m"},
	"responses":        {api: configs.APIResponses, model: "m", signatures: 1, writes: true},
	"messages":         {api: configs.APIAnthropic, model: "m", signatures: 3, writes: true, breakpoints: true},
	"openai":           {preset: "openai", signatures: 1, noWindow: true, writes: true},
	"openai chat":      {preset: "openai", api: configs.APIChat, model: "gpt-5.1", noText: true, noWindow: true, writes: true},
	"azure":            {preset: "azure", model: "deployment", signatures: 1, writes: true},
	"anthropic":        {preset: "anthropic", signatures: 3, writes: true, breakpoints: true},
	"anthropic haiku":  {preset: "anthropic", model: "claude-haiku-4-5", signatures: 3, writes: true, breakpoints: true},
	"anthropic opus":   {preset: "anthropic", model: "claude-opus-5-5", signatures: 3, writes: true, breakpoints: true},
	"bedrock":          {preset: "bedrock", signatures: 3, writes: true, breakpoints: true},
	"vertex":           {preset: "vertex", model: "claude-haiku-4-5@20251001", signatures: 3, writes: true, breakpoints: true},
	"gemini":           {preset: "gemini", signatures: 1, noText: true},
	"deepseek":         {preset: "deepseek"},
	"moonshot":         {preset: "moonshot"},
	"zai":              {preset: "zai", noWindow: true},
	"qwen":             {preset: "qwen"},
	"openrouter":       {preset: "openrouter", signatures: 2, writes: true, breakpoints: true},
	"openrouter other": {preset: "openrouter", model: "google/gemini-3.8-flash", signatures: 2, writes: true},
	"mistral":          {preset: "mistral", noText: true},
	"groq":             {preset: "groq", noText: true, noWindow: true},
	"xai":              {preset: "xai", signatures: 1, writes: true},
	"ollama":           {preset: "ollama", model: "qwen3", noWindow: true},
	"llamacpp":         {preset: "llamacpp", model: "m"},
	"vllm":             {preset: "vllm", model: "m"},
	"lmstudio":         {preset: "lmstudio", model: "m"},
}

// eachTarget runs test for all targets at once. They mostly wait, so t.Parallel's limit would only slow them.
func eachTarget(t *testing.T, test func(*testing.T, target)) {
	t.Parallel()
	var all sync.WaitGroup
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(t, targets[name]) }) })
	}
	all.Wait()
}

// rig is one conversation with a target's fake server, through a pool. A violation fails the test.
type rig struct {
	t      *testing.T
	server *scripted.Server
	model  workers.Model
	req    workers.Request
	// faults are the errors of all attempts, retried or not.
	faults  []*workers.ModelError
	notices []string

	mu      sync.Mutex
	replies []scripted.Reply
}

func (tt target) start(t *testing.T) *rig {
	r := &rig{t: t, req: workers.Request{Tools: toolSpecs(), Messages: []workers.Message{
		{Role: workers.RoleSystem, Text: strings.Repeat("Follow the rules. ", 400)},
		{Role: workers.RoleUser, Text: "Mend <a> & é."},
	}}}
	account := *cmp.Or(tt.account, &scripted.Config{})
	account.Provider = tt.preset
	r.server = account.Start(r.next)
	t.Cleanup(func() {
		r.server.Close()
		for _, v := range r.server.Violations() {
			t.Errorf("violation: %s", v)
		}
	})

	config, name := configs.Default(), cmp.Or(tt.preset, "custom")
	p := config.Providers[name]
	p.API, p.BaseURL, p.KeyEnv = cmp.Or(tt.api, p.API), r.server.URL(), cmp.Or(p.KeyEnv, "CUSTOM_KEY")
	if p.API == configs.APIAnthropic {
		p.BaseURL = r.server.Origin()
		p.Region, p.Project = "somewhere", "ours"
	}
	config.Providers[name] = p
	config.Origins = map[string]string{"providers." + name + ".base_url": "muster.yaml:1"}
	pool := &provider.Pool{Config: config, Env: configs.Env{p.KeyEnv + "=not-a-real-key"}}
	t.Cleanup(func() { _ = pool.Close() }) // it has no local server to fail
	name += "/" + cmp.Or(tt.model, p.DefaultModel)
	config.Models = map[string]configs.Model{name: tt.settings}
	pool.Notify = func(text string) { r.notices = append(r.notices, text) }
	if err := pool.Add(name); err != nil {
		t.Fatal(err)
	}
	r.model, r.req.Memo = pool.Model([]string{name}, r.meter), new(any)
	return r
}

func (r *rig) next(*scripted.Request) scripted.Reply {
	r.mu.Lock()
	defer r.mu.Unlock()
	reply := r.replies[0]
	r.replies = r.replies[1:]
	return reply
}

// try sends the conversation, and the server answers its attempts with the replies in turn.
func (r *rig) try(replies ...scripted.Reply) (workers.Response, error) {
	r.mu.Lock()
	r.replies = replies
	r.mu.Unlock()
	return r.model.Generate(r.t.Context(), r.req)
}

// turn is try for a request that must succeed. It appends the reply, and a result for each call.
func (r *rig) turn(replies ...scripted.Reply) workers.Response {
	r.t.Helper()
	resp, err := r.try(replies...)
	if err != nil {
		r.t.Fatal(err)
	}
	r.req.Messages = append(r.req.Messages, resp.Message)
	for _, call := range resp.Message.Calls {
		r.req.Messages = append(r.req.Messages, workers.Message{Role: workers.RoleTool, CallID: call.ID, Text: "result of " + call.Name})
	}
	return resp
}

func (r *rig) say(text string) {
	r.req.Messages = append(r.req.Messages, workers.Message{Role: workers.RoleUser, Text: text})
}

// sent returns the last request that the server accepted.
func (r *rig) sent() *scripted.Request {
	all := r.server.Requests()
	return all[len(all)-1]
}

// sentReplies returns the assistant messages of that request.
func (r *rig) sentReplies() []scripted.Message {
	return slices.DeleteFunc(slices.Clone(r.sent().Messages), func(m scripted.Message) bool { return m.Role != "assistant" })
}

func (r *rig) checkPrefixes() {
	r.t.Helper()
	if err := scripted.CheckPrefixes(r.server.Requests()); err != nil {
		r.t.Error(err)
	}
}

// toolSpecs returns the built-in tools, and one whose schema has what strict servers stumble on.
var toolSpecs = sync.OnceValue(func() []workers.ToolSpec {
	var specs []workers.ToolSpec
	set := tools.New(tools.Config{})
	for _, name := range []string{"read", "write", "edit", "glob", "grep", "bash"} {
		tool, _ := set.Tool(name)
		specs = append(specs, tool.Spec())
	}
	return append(specs, workers.ToolSpec{Name: "plan", Description: "Keep a plan.", Schema: json.RawMessage(`{
		"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "additionalProperties": false,
		"properties": {"steps": {"type": "array", "items": {
			"type": "object", "additionalProperties": false, "required": ["id", "const"],
			"properties": {
				"id": {"type": "string"}, "const": {"type": "boolean"}, "kind": {"type": "string", "const": "step"},
				"state": {"type": "string", "enum": ["open", "done"]}, "after": {"type": "array", "items": {"type": "string"}}
			}
		}}}
	}`)})
})
