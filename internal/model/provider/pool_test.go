package provider

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/workers"
)

// inTurn serves the replies in order.
func inTurn(t *testing.T, cfg scripted.Config, replies ...scripted.Reply) *scripted.Server {
	var n atomic.Int32
	server := cfg.Start(func(*scripted.Request) scripted.Reply { return replies[n.Add(1)-1] })
	t.Cleanup(func() {
		server.Close()
		if v := server.Violations(); len(v) > 0 {
			t.Errorf("violations: %q", v)
		}
	})
	return server
}

func TestBrokenRepliesAreRetriedAndMetered(t *testing.T) {
	server := inTurn(t, scripted.Config{}, scripted.Reply{Reset: true}, scripted.Reply{Stall: true}, scripted.Reply{Text: "ha", Cut: true}, scripted.Reply{Text: "whole", NoUsage: true})
	p := added(t, &Pool{Env: configs.Env{}, Config: &configs.Config{
		Providers: map[string]configs.Provider{"x": {BaseURL: server.URL(), Timeout: time.Second}},
		Models:    map[string]configs.Model{"x/m": {MaxOutputTokens: 500}},
	}}, "x/m")
	var billed []bool
	resp, err := p.Model([]string{"x/m"}, func(m workers.Model, _ workers.Facts) workers.Model {
		return workers.ModelFunc(func(ctx context.Context, req workers.Request) (workers.Response, error) {
			req.MaxOutputTokens /= 2
			resp, err := m.Generate(ctx, req)
			if fault, ok := errors.AsType[*workers.ModelError](err); ok {
				billed = append(billed, fault.Billed)
			}
			return resp, err
		})
	}).Generate(t.Context(), hello)
	if err != nil || resp.Message.Text != "whole" || resp.Usage != (workers.Usage{Requests: 1}) || !cmp.Equal(billed, []bool{true, true, true}) {
		t.Fatalf("got %+v, %v; billed %v", resp, err, billed)
	}
	if body := string(server.Requests()[3].Body); !strings.Contains(body, `"max_tokens":250`) {
		t.Errorf("sent %s", body)
	}
}

func TestReasoningDoesNotCrossASwitch(t *testing.T) {
	first := inTurn(t, scripted.Config{}, scripted.Reply{Text: "one", Reasoning: "private"}, scripted.Reply{Status: 429, Header: http.Header{"Retry-After": {"3600"}}})
	second := inTurn(t, scripted.Config{}, scripted.Say("two"))
	names := []string{"x/m", "y/m"}
	m := added(t, &Pool{Env: configs.Env{}, Config: &configs.Config{Providers: map[string]configs.Provider{"x": {BaseURL: first.URL()}, "y": {BaseURL: second.URL()}}}}, names...).Model(names, nil)
	req := workers.Request{Messages: hello.Messages, Memo: new(any)}
	for range 2 {
		resp, err := m.Generate(t.Context(), req)
		if err != nil {
			t.Fatal(err)
		}
		req.Messages = append(req.Messages, resp.Message, hello.Messages[0])
	}
	if own, other := string(first.Requests()[1].Body), string(second.Requests()[0].Body); !strings.Contains(own, "private") || strings.Contains(other, "private") {
		t.Errorf("sent\n%s\n%s", own, other)
	}
}

func TestModelsOfOneEndpointShareAGate(t *testing.T) {
	p := added(t, &Pool{Env: configs.Env{}, Config: &configs.Config{Providers: map[string]configs.Provider{
		"x": {BaseURL: "http://one.test/v1"}, "y": {BaseURL: "http://one.test/v1/"}, "z": {BaseURL: "http://two.test/v1"},
	}}}, "x/a", "y/b", "z/a")
	if p.members["x/a"].gate != p.members["y/b"].gate || p.members["x/a"].gate == p.members["z/a"].gate {
		t.Errorf("gates: %v", p.gates)
	}
}

func TestWindowPrecedence(t *testing.T) {
	overflow := scripted.Reply{Status: 400, Body: "maximum context length is 5000 tokens"}
	for _, tt := range []struct{ configured, served, before, after int }{
		{0, 0, 128000, 5000},
		{0, 8000, 8000, 5000},
		{9000, 8000, 9000, 5000},
		{4000, 8000, 4000, 4000},
	} {
		server := inTurn(t, scripted.Config{Window: tt.served}, overflow)
		p := added(t, &Pool{Env: configs.Env{}, Config: &configs.Config{BaseURL: server.URL(), Models: map[string]configs.Model{"gpt-4o": {Context: tt.configured}}}}, "gpt-4o")
		m := p.Model([]string{"gpt-4o"}, nil)
		before := m.Window(t.Context())
		_, err := m.Generate(t.Context(), hello)
		if after := p.Facts("gpt-4o").Window; err == nil || before != tt.before || after != tt.after {
			t.Errorf("%+v: got %d, then %d after %v", tt, before, after, err)
		}
	}
}

func TestFacts(t *testing.T) {
	p := &Pool{Env: configs.Env{}, Config: &configs.Config{
		Providers: map[string]configs.Provider{"router": {BaseURL: "https://router.test/v1"}},
		Models:    map[string]configs.Model{"mine": {Price: &configs.Price{Input: 2, Output: 3}}},
	}}
	for _, want := range []workers.Facts{
		{Name: "gpt-4o", Window: 128000, MaxOutputTokens: 16384, Price: &workers.Price{Input: 2.5, Cached: 1.25, CacheWrite: 2.5, Output: 10}},
		{Name: "router/openai/gpt-4o", Window: 128000, MaxOutputTokens: 16384},
		{Name: "mine", Price: &workers.Price{Input: 2, Cached: 2, CacheWrite: 2, Output: 3}},
		{Name: "local", Window: 32768, Price: &workers.Price{}},
		{Name: "unheard-of"},
	} {
		if diff := cmp.Diff(want, p.Facts(want.Name)); diff != "" {
			t.Error(diff)
		}
	}
}
