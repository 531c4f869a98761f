package provider_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/workers"
)

// meter records the fault of each attempt.
func (r *rig) meter(model workers.Model, _ workers.Facts) workers.Model {
	return workers.ModelFunc(func(ctx context.Context, req workers.Request) (workers.Response, error) {
		resp, err := model.Generate(ctx, req)
		if fault, ok := errors.AsType[*workers.ModelError](err); ok {
			r.faults = append(r.faults, fault)
		}
		return resp, err
	})
}

// fault returns the only fault so far, which must be of the given kind.
func (r *rig) fault(kind workers.ErrorKind) *workers.ModelError {
	r.t.Helper()
	if len(r.faults) != 1 {
		r.t.Fatalf("the faults are %v, want one", r.faults)
	}
	if r.faults[0].Kind != kind {
		r.t.Errorf("%q is %s, want %s", r.faults[0], r.faults[0].Kind, kind)
	}
	return r.faults[0]
}

func TestConformancePassingFaults(t *testing.T) {
	calls := []scripted.Call{scripted.Bash("must not run")}
	for name, reply := range map[string]scripted.Reply{
		"cut":              {Text: "half", Calls: calls, Cut: true},
		"closed early":     {Text: "half", Calls: calls, Quit: true},
		"mid-stream error": {Text: "half", Calls: calls, Fail: "Overloaded"},
		"reset":            {Reset: true},
		"overloaded":       {Status: 529},
	} {
		t.Run(name, func(t *testing.T) {
			eachTarget(t, func(t *testing.T, tt target) {
				r := tt.start(t)
				if got := r.turn(reply, done).Message; got.Text != "done" || len(got.Calls) > 0 {
					t.Errorf("got %+v", got)
				}
				fault := r.fault(workers.KindUnavailable)
				if fault.Billed != (reply.Status == 0) {
					t.Errorf("Billed is %v", fault.Billed)
				}
				if tt.preset != "ollama" && !strings.Contains(fault.Message, reply.Fail) { // Ollama drops the message
					t.Errorf("%q lacks the server's message", fault.Message)
				}
			})
		})
	}
}

func TestConformanceRateLimit(t *testing.T) {
	eachTarget(t, func(t *testing.T, tt target) {
		r := tt.start(t)
		r.turn(scripted.Reply{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"1"}}}, done)
		if fault := r.fault(workers.KindRateLimit); fault.RetryAfter != time.Second {
			t.Errorf("RetryAfter is %v", fault.RetryAfter)
		}
	})
}

func TestConformanceOverflow(t *testing.T) {
	eachTarget(t, func(t *testing.T, tt target) {
		r, want := tt.start(t), 32768
		if _, err := r.try(scripted.Reply{Overflow: want}, done); err == nil {
			t.Error("the request was tried again")
		}
		if tt.noWindow {
			want = 0
		}
		if fault := r.fault(workers.KindOverflow); fault.Window != want {
			t.Errorf("the window of %q is %d, want %d", fault, fault.Window, want)
		}
	})
}

func TestConformanceLastingFaults(t *testing.T) {
	for kind, reply := range map[workers.ErrorKind]scripted.Reply{
		workers.KindAuth:    {Status: http.StatusUnauthorized},
		workers.KindQuota:   {Status: http.StatusPaymentRequired},
		workers.KindRefused: {Calls: []scripted.Call{scripted.Bash("must not run")}, Finish: "content_filter"},
	} {
		t.Run(string(kind), func(t *testing.T) {
			eachTarget(t, func(t *testing.T, tt target) {
				r := tt.start(t)
				if resp, err := r.try(reply, done); err == nil {
					t.Errorf("got %+v", resp)
				}
				_ = r.fault(kind)
			})
		})
	}
}
