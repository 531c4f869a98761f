package workers_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/muster/muster/workers"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// script is a model that fails the test on a history that a provider would refuse.
type script struct {
	t        *testing.T
	reply    func(turn int, req workers.Request) workers.Response
	requests []workers.Request
}

func (s *script) Generate(_ context.Context, req workers.Request) (workers.Response, error) {
	var open []string
	for _, m := range req.Messages {
		if m.Role == workers.RoleTool {
			if len(open) == 0 || open[0] != m.CallID || m.Text == "" {
				s.t.Errorf("result %+v does not answer %v", m, open)
				continue
			}
			open = open[1:]
			continue
		}
		if len(open) > 0 {
			s.t.Errorf("calls %v have no result", open)
		}
		for _, c := range m.Calls {
			open = append(open, c.ID)
		}
	}
	if n := len(s.requests); n > 0 {
		before := s.requests[n-1].Messages
		if !cmp.Equal(before, req.Messages[:len(before)]) {
			s.t.Errorf("request %d does not extend the one before", n+1)
		}
	}
	s.requests = append(s.requests, req)
	turn := len(s.requests)
	if req.ToolChoice == workers.ChoiceNone {
		return say("found so far"), nil
	}
	reply := s.reply(turn, req)
	for i := range reply.Message.Calls {
		reply.Message.Calls[i].ID = fmt.Sprintf("c%d_%d", turn, i)
	}
	return reply, nil
}

func (s *script) last() []workers.Message { return s.requests[len(s.requests)-1].Messages }

func (s *script) texts(role workers.Role) (texts []string) {
	for _, m := range s.last() {
		if m.Role == role {
			texts = append(texts, m.Text)
		}
	}
	return texts
}

func inOrder(t *testing.T, replies ...workers.Response) *script {
	return &script{t: t, reply: func(turn int, _ workers.Request) workers.Response { return replies[turn-1] }}
}

func say(text string) workers.Response { return workers.Response{Message: workers.Message{Text: text}} }

func use(calls ...workers.Call) workers.Response {
	return workers.Response{Message: workers.Message{Calls: calls}}
}

func call(name string, arg any) workers.Call {
	return workers.Call{Name: name, Args: json.RawMessage(fmt.Sprintf(`{"x":"%v"}`, arg))}
}

type arg struct {
	X string `json:"x"`
}

func tool(name string, order workers.Order, run func(context.Context, string) workers.Result) workers.Tool {
	return workers.NewTool(workers.ToolSpec{Name: name, Order: order}, func(ctx context.Context, in arg) (workers.Result, error) {
		return run(ctx, in.X), ctx.Err()
	})
}

func always(r workers.Result) func(context.Context, string) workers.Result {
	return func(context.Context, string) workers.Result { return r }
}

var toolbox = []workers.Tool{
	tool("look", workers.Concurrent, always(workers.Result{Text: "seen"})),
	tool("miss", workers.Serial, always(workers.Faultf("no_match", "no"))),
	tool("edit", workers.Serial, always(workers.Result{Text: "ok", Changed: true})),
	tool("shell", workers.Serial, always(workers.Result{})),
	tool("hang", workers.Serial, func(ctx context.Context, _ string) workers.Result { <-ctx.Done(); return workers.Result{} }),
	tool("panic", workers.Concurrent, func(context.Context, string) workers.Result { panic("boom") }),
}

func TestCallsRunInStagesAndAnswerInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		begin := time.Now()
		timed := func(_ context.Context, x string) workers.Result {
			at := time.Since(begin)
			d, _ := time.ParseDuration(x)
			time.Sleep(d)
			return workers.Result{Text: at.String()}
		}
		model := inOrder(t, use(call("read", "5s"), call("read", "2s"), call("write", "1s"), call("write", "1s"), call("read", "1s"), call("plan", "10s")), say("ok"))
		w := workers.Worker{Model: model, Tools: []workers.Tool{
			tool("read", workers.Concurrent, timed), tool("write", workers.Serial, timed), tool("plan", workers.First, timed),
		}}
		report, err := w.Run(t.Context(), "go")
		if diff := cmp.Diff(workers.Report{Status: workers.Done, Summary: "ok", Usage: workers.Usage{Requests: 2}, Turns: 2}, report); diff != "" || err != nil {
			t.Fatal(diff, err)
		}
		if diff := cmp.Diff([]string{"10s", "10s", "15s", "16s", "17s", "0s"}, model.texts(workers.RoleTool)); diff != "" {
			t.Error("start times:", diff)
		}
	})
}

func TestBadCallsAreAnsweredAndNotRun(t *testing.T) {
	cut := use(call("look", 1))
	cut.Stop = workers.StopLength
	model := inOrder(t, use(
		call("rm", 1),
		workers.Call{Name: "look", Args: []byte(`{}`)},
		workers.Call{Name: "look", Args: []byte(`{"x":1}`)},
		workers.Call{Name: "look", Args: []byte(`{}`), Malformed: "not JSON"},
	), cut, say("ok"))
	w := workers.Worker{Model: model, Tools: toolbox[:1]}
	if _, err := w.Run(t.Context(), "go"); err != nil {
		t.Fatal(err)
	}
	want := []string{
		`Error: the tool "rm" is not available to you. Your tools: look.`,
		"Error: x is missing. The arguments of look are: x.",
		"Error: x must be a string, not number. The arguments of look are: x.",
		"Error: not JSON",
		"Error: not run: your reply was cut off at the output limit. Send a smaller call; build a long file with several edits.",
	}
	if diff := cmp.Diff(want, model.texts(workers.RoleTool)); diff != "" {
		t.Error(diff)
	}
}

func TestLoopsAreWarnedThenStopped(t *testing.T) {
	for name, reply := range map[string]func(n int) workers.Response{
		"same call":       func(int) workers.Response { return use(call("look", 1)) },
		"same error":      func(n int) workers.Response { return use(call("miss", n)) },
		"unknown tools":   func(n int) workers.Response { return use(call(fmt.Sprint("t", n), n)) },
		"flip-flop edits": func(n int) workers.Response { return use(call("edit", n%2)) },
		"long cycle":      func(n int) workers.Response { return use(call("look", n%7)) },
		"errors between reads": func(n int) workers.Response {
			return use(call([]string{"miss", "look"}[n%2], n))
		},
		"errors between commands": func(n int) workers.Response {
			return use(call([]string{"miss", "shell"}[n%2], n))
		},
		"empty replies": func(int) workers.Response { return say(" ") },
		"cut replies": func(int) workers.Response {
			return workers.Response{Message: workers.Message{Text: "so"}, Stop: workers.StopLength}
		},
	} {
		t.Run(name, func(t *testing.T) {
			model := &script{t: t, reply: func(n int, _ workers.Request) workers.Response { return reply(n) }}
			w := workers.Worker{Model: model, Tools: toolbox, MaxTurns: 100}
			report, err := w.Run(t.Context(), "go")
			if err != nil || report.Status != workers.Stopped || !strings.Contains(report.Reason, "stuck") || len(model.requests) > 20 {
				t.Errorf("after %d requests: %+v, %v", len(model.requests), report, err)
			}
			if !slices.ContainsFunc(model.texts(workers.RoleUser), func(s string) bool { return strings.Contains(s, "Warning: you keep") }) {
				t.Error("stopped without a warning")
			}
		})
	}
}

func TestHonestRepetitionIsNoLoop(t *testing.T) {
	for name, reply := range map[string]func(n int) workers.Response{
		"failing tests after each edit": func(n int) workers.Response { return use(call("edit", n), call("miss", "test")) },
		"build after each command":      func(n int) workers.Response { return use(call("shell", []any{n, "build"}[n%2])) },
		"scattered slips": func(n int) workers.Response {
			if n%10 == 0 {
				return use(call("miss", n))
			}
			return use(call("look", n))
		},
	} {
		t.Run(name, func(t *testing.T) {
			model := &script{t: t, reply: func(n int, _ workers.Request) workers.Response {
				if n == 100 {
					return say("ok")
				}
				return reply(n)
			}}
			w := workers.Worker{Model: model, Tools: toolbox}
			if report, _ := w.Run(t.Context(), "go"); report.Status != workers.Done || len(model.texts(workers.RoleUser)) != 1 {
				t.Errorf("%+v after %q", report, model.texts(workers.RoleUser))
			}
		})
	}
}

func TestTheTurnLimitCoversEarlierRuns(t *testing.T) {
	w := workers.Worker{Model: inOrder(t, use(call("edit", 1)), say("so far")), Tools: toolbox, MaxTurns: 3, UsedTurns: 2}
	if report, err := w.Run(t.Context(), "go"); err != nil || report.Reason != "it ran out of turns (3)" {
		t.Errorf("%+v, %v", report, err)
	}
}

func TestTurnLimitIsNeverSuccess(t *testing.T) {
	model := &script{t: t, reply: func(n int, _ workers.Request) workers.Response { return use(call("look", n)) }}
	w := workers.Worker{Model: model, Tools: toolbox, MaxTurns: 3}
	report, err := w.Run(t.Context(), "go")
	want := workers.Report{Status: workers.Stopped, Reason: "it ran out of turns (3)", Summary: "found so far", Usage: workers.Usage{Requests: 4}, Turns: 3}
	if diff := cmp.Diff(want, report); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestAbruptEndsLeaveAValidHistory(t *testing.T) {
	for _, tc := range []struct {
		tool           string
		timeout, outer time.Duration
		want           workers.Status
	}{
		{"hang", time.Second, time.Hour, workers.Stopped},
		{"hang", time.Hour, time.Second, workers.Interrupted},
		{"panic", time.Hour, time.Hour, workers.Failed},
	} {
		synctest.Test(t, func(t *testing.T) {
			model := inOrder(t, use(call("edit", 1), call(tc.tool, 1), call("edit", 2)), say("again"))
			w := workers.Worker{Model: model, Tools: toolbox, Timeout: tc.timeout}
			ctx, cancel := context.WithTimeout(t.Context(), tc.outer)
			defer cancel()
			report, err := w.Run(ctx, "go")
			if report.Status != tc.want || (err == nil) != (tc.want == workers.Stopped) || !strings.Contains(report.Summary, `edit {"x":"1"}`) {
				t.Errorf("want %s, got %+v, %v", tc.want, report, err)
			}
			if report, _ = w.Run(t.Context(), "follow up"); report.Summary != "again" {
				t.Errorf("follow-up: %+v", report)
			}
			if got := model.texts(workers.RoleTool); len(got) != 3 || got[0] != "ok" || !strings.Contains(got[1], "outcome unknown") || !strings.Contains(got[2], "not run") {
				t.Errorf("results: %q", got)
			}
		})
	}
}

func TestNoToolRunsUnrecorded(t *testing.T) {
	full := errors.New("disk full")
	var mu sync.Mutex
	ran := false
	w := workers.Worker{
		Model: inOrder(t, use(call("t", 1))),
		Tools: []workers.Tool{tool("t", workers.Serial, func(context.Context, string) workers.Result {
			mu.Lock()
			defer mu.Unlock()
			ran = true
			return workers.Result{}
		})},
		Record: func(e workers.Event) error {
			if e.Call != nil {
				return full
			}
			return nil
		},
	}
	if report, err := w.Run(t.Context(), "go"); !errors.Is(err, full) || report.Status != workers.Failed || ran {
		t.Errorf("%+v, %v, ran: %v", report, err, ran)
	}
}

func TestUnknownPriceStaysUnknown(t *testing.T) {
	priced := workers.Usage{Requests: 1, CostUSD: new(0.5)}
	if got := (workers.Usage{}).Add(priced).Add(priced).CostUSD; got == nil || *got != 1 {
		t.Errorf("cost = %v, want 1", got)
	}
	if got := priced.Add(workers.Usage{Requests: 1}).Add(priced).CostUSD; got != nil {
		t.Errorf("cost = %v, want nil", *got)
	}
}
