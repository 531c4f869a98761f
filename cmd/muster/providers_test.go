//go:build unix

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// fake serves script under one provider's rules.
func fake(t *testing.T, provider string, script s.Script) *s.Server {
	server := s.Config{Provider: provider}.Start(script)
	t.Cleanup(func() {
		server.Close()
		for _, violation := range server.Violations() {
			t.Errorf("%s: %s", provider, violation)
		}
	})
	return server
}

// withOnly leaves the process no model setting but env.
func (p *process) withOnly(env ...string) *process {
	p.Env = fixture.Env(p.home(), env...)
	return p
}

func TestOneKeyIsEnough(t *testing.T) {
	server := fake(t, "anthropic", func(r *s.Request) s.Reply {
		if r.Task() != "GO" {
			return s.Use(s.Read("README.md"))
		}
		return s.Say("ok")
	})
	p := command(t, server, nil, "run", "GO").withOnly("ANTHROPIC_API_KEY=key-12345678", "ANTHROPIC_BASE_URL="+server.URL()).exits(0)
	fixture.Contains(t, p.stderr.String(), "using anthropic/claude-sonnet-5-5, since ANTHROPIC_API_KEY is set")
	fixture.Contains(t, p.then("doctor").exits(0).stdout.String(), "anthropic/claude-sonnet-5-5 calls tools; a window of 1000000 tokens")

	p.withOnly("DEEPSEEK_API_KEY=key-12345678")
	out := p.then("models").exits(0).stdout.String()
	fixture.Contains(t, strings.Join(strings.Fields(out), " "), "deepseek/deepseek-v4-pro 1000000 1.32 0.044 3.96 default")
	fixture.Lacks(t, out, "anthropic")
}

func TestDoctorExplainsEachModel(t *testing.T) {
	server := fixture.Server(t, func(r *s.Request) s.Reply {
		return map[string]s.Reply{"m": s.Use(s.Read("README.md")), "chatty": s.Say("Sure!"), "locked": {Status: 401}}[r.Model]
	})
	out := command(t, server, nil, "doctor").settings("agents: {plan: {model: chatty}, explore: {model: locked}}\nfallback: [groq/x]").exits(1).stdout.String()
	fixture.Contains(t, out, "m calls tools", `chatty: it answers, but wrote "Sure!" in place of a tool call`, "needs an API key; set OPENAI_API_KEY", "needs a key; set GROQ_API_KEY")
}

func TestProvidersMixAndSwitchAcrossAResume(t *testing.T) {
	var once sync.Once
	parts := s.Parts{"GO": {s.Use(s.Task("explore", "A"), s.Task("plan", "B")), s.Say("ok")}, "A": {s.Use(s.Read("a")), s.Say("a")}, "B": {s.Use(s.Read("a")), s.Say("b")}}
	script := func(r *s.Request) s.Reply {
		reply := parts.Play(r)
		if reply.Reasoning = "thinking"; r.Task() == "GO" && r.Turn() == 1 {
			once.Do(func() { reply = s.Reply{Status: 401} })
		}
		return reply
	}
	settings, env := "agents: {explore: {model: gemini/gemini-3.8-flash}, plan: {model: openai/gpt-6.2-sol}}\nproviders:\n", []string{}
	servers := map[string]*s.Server{}
	for _, name := range []string{"anthropic", "gemini", "openai", "deepseek"} {
		servers[name] = fake(t, name, script)
		settings += fmt.Sprintf("  %s: {base_url: %q}\n", name, servers[name].URL())
		env = append(env, strings.ToUpper(name)+"_API_KEY=key-12345678")
	}
	p := command(t, servers["openai"], fixture.Files{"a": "a"}, "run", "--model", "anthropic/claude-sonnet-5-5", "GO").withOnly(env...).settings(settings).exits(4)
	fixture.Contains(t, p.then("resume", "--model", "deepseek/deepseek-v4-pro").exits(0).stdout.String(), "1 planner: 2 requests", "1 explore: 2 requests", "1 plan: 2 requests")
	for name, want := range map[string]int{"anthropic": 2, "gemini": 2, "openai": 2, "deepseek": 1} {
		if got := len(servers[name].Requests()); got != want {
			t.Errorf("%s had %d requests, want %d", name, got, want)
		}
	}
}

func TestTheFirstSiblingWarmsTheCacheWhereThatPays(t *testing.T) {
	const siblings = 4
	for model, pays := range map[string]bool{"claude-sonnet-5-5": true, "claude-haiku-4-5": false} {
		var together sync.WaitGroup
		together.Add(siblings)
		server := fake(t, "anthropic", func(r *s.Request) s.Reply {
			switch {
			case r.Task() == "GO" && r.Turn() == 0:
				return s.Use(s.Task("plan", "A"), s.Task("plan", "B"), s.Task("plan", "C", "skills", []string{"debugging"}), s.Task("plan", "D"))
			case r.Task() != "GO" && !pays: // none may wait for another
				together.Done()
				together.Wait()
			}
			return s.Reply{Text: "ok", Delay: 50 * time.Millisecond}
		})
		p := command(t, server, fixture.Files{"AGENTS.md": strings.Repeat("Be careful. ", 400)}, "run", "--model", "anthropic/"+model, "--output", "json", "GO")
		hits := 0
		for _, agent := range p.withOnly("ANTHROPIC_API_KEY=key-12345678", "ANTHROPIC_BASE_URL="+server.URL()).exits(0).object()["agents"].([]any)[1:] {
			if agent.(map[string]any)["usage"].(map[string]any)["cached_tokens"].(float64) > 1000 {
				hits++
			}
		}
		if pays && hits != siblings-1 {
			t.Errorf("%d siblings read the cache", hits)
		}
	}
}

func TestTheProxyVariablesAreHonoured(t *testing.T) {
	server := fixture.Server(t, s.Parts{"GO": {s.Say("by proxy")}}.Play)
	target, _ := url.Parse(strings.TrimSuffix(server.URL(), "/v1"))
	proxy := httptest.NewServer(http.Handler(httputil.NewSingleHostReverseProxy(target)))
	defer proxy.Close()
	p := command(t, server, nil, "run", "--base-url", "http://model.invalid/v1", "--model", "m", "GO").withOnly("HTTP_PROXY=" + proxy.URL).exits(0)
	fixture.Contains(t, p.stdout.String(), "by proxy")
}

func TestAFallbackTakesOver(t *testing.T) {
	down := fixture.Server(t, func(*s.Request) s.Reply { return s.Reply{Status: 503, Header: http.Header{"Retry-After": {"3600"}}} })
	spare := fixture.Server(t, s.Parts{"GO": {s.Say("from the spare")}}.Play)
	p := command(t, down, nil, "run", "GO").settings(fmt.Sprintf("fallback: [spare/m]\nproviders: {spare: {base_url: %q}}", spare.URL()))
	fixture.Contains(t, p.exits(0).stdout.String(), "from the spare", "spare/m takes over from m")
}
