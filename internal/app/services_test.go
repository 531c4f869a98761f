package app_test

import (
	"fmt"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestARunOfBrokenCallsDoesNotSucceed(t *testing.T) {
	broken := func(*s.Request) s.Reply {
		return s.Reply{Text: "I will edit it.", Finish: "function_call_filter: MALFORMED_FUNCTION_CALL"}
	}
	tr := (&trial{script: broken, rewrites: true}).run(t)
	fixture.Contains(t, tr.problem(), "MALFORMED_FUNCTION_CALL")
	tr.wantRequests("GO", 4)
	if tr.result.Usage.Requests != 4 {
		t.Errorf("%d requests were charged", tr.result.Usage.Requests)
	}
}

func TestFlexIsChargedAsItWasServed(t *testing.T) {
	for tier, want := range map[string]string{"flex": "0.0010", "default": "0.0020"} {
		reply := s.Reply{Text: "done", Tier: tier, Usage: &s.Usage{Input: 900, Output: 100}}
		server := s.Config{Provider: "openai"}.Start(func(*s.Request) s.Reply { return reply })
		t.Cleanup(server.Close)
		tr := &trial{direct: true, yaml: "model: openai/m\nmodels: {openai/m: {tier: flex, price: {input: 1, output: 1}}}"}
		tr.opts.Env = []string{"OPENAI_API_KEY=not-a-real-key", "OPENAI_BASE_URL=" + server.URL()}
		cost := tr.run(t).result.Usage.CostUSD
		if cost == nil || fmt.Sprintf("%.4f", *cost) != want {
			t.Errorf("on the %s tier: %+v, and the error %q", tier, tr.result.Usage, tr.problem())
		}
	}
}
