package app_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

func tasks(n int, agent string) (calls []s.Call) {
	for i := range n {
		calls = append(calls, s.Task(agent, fmt.Sprintf("W%03d", i)))
	}
	return calls
}

const priced = "models: {m: {price: {input: 3, output: 15}}}\n"

// Eight workers never finish, ignore the call to wrap up, and at times use all the output that they are allowed.
func TestParallelWorkersKeepToTheBudget(t *testing.T) {
	t.Parallel()
	for _, limit := range []struct {
		tokens int
		cost   float64
	}{{tokens: 30_000}, {tokens: 400_000}, {cost: 0.15}, {cost: 2}} {
		var in, out, running, widest atomic.Int64
		tr := &trial{yaml: fmt.Sprintf("%slimits: {parallel: 8, tokens: %d, cost: %g}", priced, limit.tokens, limit.cost)}
		tr.script = func(r *s.Request) s.Reply {
			widest.Store(max(widest.Load(), running.Add(1)))
			defer running.Add(-1)
			var body struct {
				Cap int `json:"max_tokens"`
			}
			if err := json.Unmarshal(r.Body, &body); err != nil || body.Cap == 0 {
				panic("the request has no output cap")
			}
			reply := s.Use(s.Tool("glob", s.Args{"pattern": fmt.Sprint("*.", r.Turn())}))
			if r.Task() == "GO" {
				reply = s.Use(tasks(8, "plan")...)
			}
			reply.Usage = &s.Usage{Input: len(r.Body) / 4, Output: min(body.Cap, []int{50, 50, 9000}[r.Turn()%3])}
			in.Add(int64(reply.Usage.Input))
			out.Add(int64(reply.Usage.Output))
			time.Sleep(5 * time.Millisecond)
			return reply
		}
		tr.run(t)
		share := float64(in.Load()+out.Load()) / float64(limit.tokens)
		if limit.cost > 0 {
			share = float64(3*in.Load()+15*out.Load()) / 1e6 / limit.cost
		}
		t.Logf("%+v: %.1f%% used, %d requests at once", limit, 100*share, widest.Load())
		if u := tr.result.Usage; tr.result.Status != orchestrator.StatusBudget || share > 1 || share < 0.75 || int64(u.InputTokens) != in.Load() {
			t.Errorf("%+v: %s with %.2f of the limit used; %+v", limit, tr.result.Status, share, u)
		}
	}
}

func TestAgentsAreToldToWrapUpAndThatTheyNeedNot(t *testing.T) {
	t.Parallel()
	dear := s.Use(s.Todos(s.Todo("1")))
	dear.Usage = &s.Usage{Input: 1500, Output: 80_000}
	tr := (&trial{yaml: "limits: {tokens: 100000}", parts: s.Parts{
		"GO": {dear, s.Say("1 is left"), s.Use(s.Todos(s.Args{"id": "1", "status": "done"})), s.Say("ok")},
	}}).run(t).want("budget none [1:pending] []")
	fixture.Contains(t, tr.heard("GO"), "nearly used up")
	tr.resume("limits: {tokens: 0}", "and hurry").want("done none [1:done] []")
	fixture.Contains(t, tr.heard("GO"), "has been raised", "The user adds:\nand hurry")
}

func TestAWorkerThatWrapsUpIsNotDone(t *testing.T) {
	t.Parallel()
	dear := s.Use(s.Write("a", "a"))
	dear.Usage = &s.Usage{Input: 1500, Output: 80_000}
	tr := (&trial{yaml: "limits: {tokens: 100000}", parts: s.Parts{
		"GO": {s.Use(s.Task("code", "A")), s.Say("waiting"), s.Say("ok")}, "A": append([]s.Reply{dear, s.Say("**UNFINISHED**: b is left")}, writes("b", "b")...),
	}}).run(t).want("budget none [1:in_progress] []")
	tr.resume("", "").want("budget none [1:in_progress] []").wantRequests("A", 2)
	tr.resume("limits: {tokens: 0}", "/code-review a").want("done none [1:done] [a b]")
	fixture.Contains(t, tr.heard("A"), "has been raised")
	fixture.Contains(t, tr.heard("GO"), `<skill-loaded name="code-review"`)
}

func TestOddCountsStillCount(t *testing.T) {
	t.Parallel()
	for _, odd := range []s.Usage{{Input: 10, Cached: 5000, Output: 9}, {Input: -1, Output: -1}, {Input: 5000}} {
		u := (&trial{yaml: priced, parts: s.Parts{"GO": {{Text: "an answer of some words", Usage: &odd}}}}).run(t).result.Usage
		if u.InputTokens < max(1000, u.CachedTokens) || u.OutputTokens < 5 || *u.CostUSD <= 0 || u.Estimated != (odd.Output <= 0) {
			t.Errorf("%+v became %+v", odd, u)
		}
	}
}

func TestMissingUsageIsEstimatedAndMarked(t *testing.T) {
	t.Parallel()
	tr := (&trial{yaml: priced, parts: s.Parts{"GO": {{Text: "ok", NoUsage: true}}}}).run(t)
	size := len(tr.server.Requests()[0].Body)
	if u := tr.result.Usage; !u.Estimated || u.InputTokens < size/4 || u.InputTokens > size/2 || u.OutputTokens == 0 || u.CostUSD == nil {
		t.Errorf("%+v for %d bytes", u, size)
	}
}

func TestACostLimitNeedsEveryPrice(t *testing.T) {
	c := configs.Default()
	if err := c.Merge("test.yaml", priced+"model: m\nfallback: [spare]\nlimits: {cost: 1}"); err != nil {
		t.Fatal(err)
	}
	_, err := app.New(app.Options{Dir: t.TempDir(), Config: c, Env: fixture.Env(t.TempDir(), "OPENAI_BASE_URL=http://127.0.0.1:1/v1")})
	fixture.Contains(t, fmt.Sprint(err), "Set models.spare.price")
}

func TestTwoHundredTasksOutlastRandomFaults(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	random, faults := rand.New(rand.NewPCG(6, 0)), 0
	files := fixture.Files{}
	for i := range 200 {
		files[fmt.Sprintf("W%03d", i)] = fmt.Sprintf("value-%d.", i*i)
	}
	server := fixture.Server(t, func(r *s.Request) s.Reply {
		mu.Lock()
		defer mu.Unlock()
		if random.Float64() < 0.3 {
			faults++
			return []s.Reply{
				{Status: 429, Header: http.Header{"Retry-After-Ms": {"5"}}}, {Status: 500}, {Status: 503},
				{Reset: true}, {Text: "half an ans", Cut: true}, {Text: "half an ans", Stall: true},
			}[random.IntN(6)]
		}
		switch {
		case r.Turn() > 0:
			return s.Say(strings.Join(r.Results(), "\n"))
		case r.Task() == "GO":
			return s.Use(tasks(200, "plan")...)
		}
		return s.Use(s.Read(r.Task()))
	})
	tr := (&trial{files: files, parts: s.Parts{}, yaml: fmt.Sprintf("model: p/m\nproviders: {p: {base_url: %q, timeout: 300ms}}\nlimits: {parallel: 32}", server.URL())})
	tr.direct = true
	if tr.run(t); tr.result.Status != orchestrator.StatusDone || len(tr.result.Todos) != 200 || faults < 100 {
		t.Fatalf("%s after %d faults: %s", tr.result.Status, faults, tr.problem())
	}
	for _, value := range files {
		fixture.Contains(t, tr.result.Summary, value)
	}
	fixture.Lacks(t, tr.result.Summary, "half an ans")
	t.Logf("%d of %d requests failed", faults, len(server.Requests()))
}
