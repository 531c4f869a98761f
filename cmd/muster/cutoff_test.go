//go:build unix

package main

import (
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// usage returns the figures of a result in JSON.
func (p *process) usage() map[string]any { return p.object()["usage"].(map[string]any) }

func TestACapHoldsOverRequestsThatAreCutOff(t *testing.T) {
	const limit = 12_000
	for name, signal := range map[string]syscall.Signal{"Ctrl-C": syscall.SIGINT, "kill -9": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			started := make(chan *process, 1)
			server := fixture.Server(t, func(r *s.Request) s.Reply {
				_ = (<-started).Process.Signal(signal)
				<-r.Context().Done()
				return s.Say("too late")
			})
			p := command(t, server, nil, "run", "--agent", "explore", "--output", "json", "--max-tokens", fmt.Sprint(limit), "GO")
			for range 30 {
				started <- p.start()
				_ = p.Wait() // judged by the code
				if p.ProcessState.ExitCode() == 3 {
					break
				}
				p = p.then("resume", "--output", "json")
			}
			sent := 0
			for _, r := range server.Requests() {
				sent += len(r.Body) / 4
			}
			if p.ProcessState == nil || sent > limit {
				t.Fatalf("%d tokens were sent in %d requests", sent, len(server.Requests()))
			}
			if used := p.usage(); used["requests"] != float64(len(server.Requests())) || used["estimated"] != true {
				t.Errorf("%d requests were charged as %v", len(server.Requests()), used)
			}
		})
	}
}

func TestWhatBrokeOffIsChargedAndWhatWasRefusedIsNot(t *testing.T) {
	for name, c := range map[string]struct {
		first            s.Reply
		requests, output float64
	}{
		"dropped connection": {first: s.Reply{Reset: true}, requests: 2},
		"half a call":        {first: s.Reply{Calls: []s.Call{s.Read(strings.Repeat("long ", 2000))}, Cut: true}, requests: 2, output: 2000},
		"overloaded":         {first: s.Reply{Status: 503}, requests: 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var asked atomic.Bool
			server := fixture.Server(t, func(*s.Request) s.Reply {
				if asked.Swap(true) {
					return s.Say("done")
				}
				return c.first
			})
			used := command(t, server, nil, "run", "--agent", "explore", "--output", "json", "GO").exits(0).usage()
			if used["requests"] != c.requests || used["output_tokens"].(float64) < c.output {
				t.Errorf("the usage is %v", used)
			}
		})
	}
}

func TestAbsurdCountsNeverLowerATotal(t *testing.T) {
	for name, c := range map[string]struct {
		usage s.Usage
		exit  int
	}{
		"output":   {usage: s.Usage{Input: 10, Output: math.MaxInt64}, exit: 3},
		"all":      {usage: s.Usage{Input: math.MaxInt64, Cached: math.MaxInt64, Output: math.MaxInt64}, exit: 3},
		"negative": {usage: s.Usage{Input: math.MinInt64, Cached: -5, Output: -1_000_000}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
				if r.Turn() == 2 {
					return s.Say("done")
				}
				return s.Reply{Calls: []s.Call{s.Read("a")}, Usage: &c.usage}
			})
			p := command(t, server, fixture.Files{"a": "a\n"}, "run", "--agent", "explore", "--output", "json", "--max-tokens", "100000", "GO")
			used := p.exits(c.exit).usage()
			if used["input_tokens"].(float64) <= 0 || used["output_tokens"].(float64) <= 0 || used["cached_tokens"].(float64) < 0 {
				t.Errorf("the usage is %v", used)
			}
			p.then("resume").exits(c.exit)
		})
	}
}

func TestAWebPageIsRetriedOnlyFromAnEndpointThatHasAnswered(t *testing.T) {
	for _, status := range []int{200, 400, 401, 403, 404, 502} {
		page := s.Reply{Status: status, Body: "<!DOCTYPE html><html><body>Try later</body></html>"}
		t.Run(fmt.Sprint(status, " after an answer"), func(t *testing.T) {
			t.Parallel()
			parts := s.Parts{"GO": {s.Use(s.Task("explore", "LOOK")), s.Say("done")}, "LOOK": {s.Say("seen")}}
			var requests atomic.Int64
			server := fixture.Server(t, func(r *s.Request) s.Reply {
				if requests.Add(1) == 2 {
					return page
				}
				return parts.Play(r)
			})
			otherModel := fixture.Files{"muster.yaml": "agents: {explore: {model: other}}\n"}
			command(t, server, otherModel, "run", "GO").exits(0)
			if n := len(server.Of("LOOK")); n != 2 {
				t.Errorf("the worker made %d requests", n)
			}
		})
		t.Run(fmt.Sprint(status, " from the start"), func(t *testing.T) {
			t.Parallel()
			server := fixture.Server(t, func(*s.Request) s.Reply { return page })
			p := command(t, server, nil, "run", "GO").start()
			_ = p.Wait() // judged by the code
			if n := len(server.Requests()); p.ProcessState.Success() || n > 6 || (status < 500 && n > 1) {
				t.Errorf("it ended with %v after %d requests", p.ProcessState, n)
			}
			fixture.Contains(t, p.stderr.String(), server.URL())
		})
	}
}
