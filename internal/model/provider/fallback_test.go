package provider

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/workers"
)

var (
	hello   = workers.Request{Messages: []workers.Message{{Role: workers.RoleUser, Text: "hello"}}}
	errDown = &workers.ModelError{Kind: workers.KindUnavailable, Message: "down"}
)

// fake answers with its name after a second, unless it has a fault.
type fake struct {
	name   string
	window int
	fault  atomic.Pointer[workers.ModelError]
	calls  atomic.Int32
}

func (f *fake) Window(context.Context) int { return f.window }

func (f *fake) Generate(context.Context, workers.Request) (workers.Response, error) {
	f.calls.Add(1)
	<-time.After(time.Second)
	if fault := f.fault.Load(); fault != nil {
		return workers.Response{}, fault
	}
	return workers.Response{Message: workers.Message{Text: f.name}}, nil
}

func added(t *testing.T, p *Pool, names ...string) *Pool {
	t.Helper()
	t.Cleanup(func() { _ = p.Close() })
	for _, name := range names {
		if err := p.Add(name); err != nil {
			t.Fatal(err)
		}
	}
	return p
}

var both = []string{"a", "b"}

func pair(t *testing.T) (p *Pool, a, b *fake) {
	a, b = &fake{name: "a", window: 9000}, &fake{name: "b", window: 4000}
	return added(t, &Pool{Env: configs.Env{}, Config: &configs.Config{}, Supplied: map[string]workers.Model{"a": a, "b": b}}, both...), a, b
}

// wantFrom makes eight requests at once, as separate agents.
func wantFrom(t *testing.T, p *Pool, name string) {
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if resp, err := p.Model(both, nil).Generate(t.Context(), hello); err != nil || resp.Message.Text != name {
				t.Errorf("got %q, %v; want an answer from %s", resp.Message.Text, err, name)
			}
		})
	}
	wg.Wait()
}

func TestAFallbackTakesOverAndHandsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, a, _ := pair(t)
		var told []string
		p.Notify = func(text string) { told = append(told, text) }
		m := p.Model(both, nil)
		a.fault.Store(errDown)
		start := time.Now()
		wantFrom(t, p, "b")
		if took := time.Since(start); took < briefPatience || took > 2*briefPatience {
			t.Errorf("the switch took %v", took)
		}
		a.calls.Store(0)
		wantFrom(t, p, "b")
		if n, window := a.calls.Load(), m.Window(t.Context()); n != 0 || window != 4000 {
			t.Errorf("while down: %d calls, window %d", n, window)
		}
		<-time.After(firstCoolDown)
		wantFrom(t, p, "b")
		if n := a.calls.Load(); n != 1 {
			t.Errorf("%d probes after the cool-down", n)
		}
		a.fault.Store(nil)
		<-time.After(2 * firstCoolDown)
		if _, err := m.Generate(t.Context(), hello); err != nil || m.Window(t.Context()) != 9000 {
			t.Errorf("got %v and the window %d", err, m.Window(t.Context()))
		}
		wantFrom(t, p, "a")
		if len(told) != 2 || !strings.HasPrefix(told[0], "b takes over from a: down") || told[1] != "a is back" {
			t.Errorf("told %q", told)
		}
	})
}

func TestALongRetryAfterCountsAsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, a, _ := pair(t)
		a.fault.Store(&workers.ModelError{Kind: workers.KindRateLimit, RetryAfter: time.Hour})
		wantFrom(t, p, "b")
		a.fault.Store(nil)
		<-time.After(50 * time.Minute)
		wantFrom(t, p, "b")
	})
}

func TestAllDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, a, b := pair(t)
		a.fault.Store(errDown)
		b.fault.Store(errDown)
		start := time.Now()
		_, err := p.Model(both, nil).Generate(t.Context(), hello)
		fault, ok := errors.AsType[*workers.ModelError](err)
		if !ok || !fault.Fatal() || !strings.Contains(fault.Message, "a: down") || !strings.Contains(fault.Message, "b: down") || time.Since(start) > 125*time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
		a.fault.Store(nil)
		wantFrom(t, p, "a") // though its cool-down is not over
	})
}

func TestWhatNoOtherAttemptWouldMend(t *testing.T) {
	errBudget := errors.New("budget reached")
	for _, want := range []error{errBudget, &workers.ModelError{Kind: workers.KindAuth}, &workers.ModelError{Kind: workers.KindQuota}} {
		p, _, _ := pair(t)
		attempts := 0
		_, err := p.Model(both, func(workers.Model, workers.Facts) workers.Model {
			attempts++
			return workers.ModelFunc(func(context.Context, workers.Request) (workers.Response, error) { return workers.Response{}, want })
		}).Generate(t.Context(), hello)
		if !errors.Is(err, want) || attempts != 1 {
			t.Errorf("got %v after %d attempts, want %v", err, attempts, want)
		}
	}
}

func TestAModelThatWasNotAdded(t *testing.T) {
	m := (&Pool{Env: configs.Env{}, Config: &configs.Config{}}).Model([]string{"a"}, nil)
	if _, err := m.Generate(t.Context(), hello); err == nil || m.Window(t.Context()) != 0 {
		t.Errorf("got %v", err)
	}
}

func TestThreeInTenFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		faults := []error{errDown, errDown, errDown, &workers.ModelError{Kind: workers.KindRateLimit}, &workers.ModelError{Kind: workers.KindRateLimit, RetryAfter: time.Second}}
		flaky := workers.ModelFunc(func(context.Context, workers.Request) (workers.Response, error) {
			<-time.After(time.Second + rand.N(2*time.Second))
			if rand.N(10) < 3 {
				return workers.Response{}, faults[rand.N(len(faults))]
			}
			return workers.Response{}, nil
		})
		m := added(t, &Pool{Env: configs.Env{}, Config: &configs.Config{}, Supplied: map[string]workers.Model{"a": flaky}}, "a").Model([]string{"a"}, nil)
		const agents, each = 8, 750
		start := time.Now()
		var wg sync.WaitGroup
		for range agents {
			wg.Go(func() {
				for range each {
					if _, err := m.Generate(t.Context(), hello); err != nil {
						t.Error(err)
					}
				}
			})
		}
		wg.Wait()
		slowdown := float64(time.Since(start)) / float64(each*2*time.Second)
		if t.Logf("%.2f times as long as without faults", slowdown); slowdown > 3 {
			t.Error("the concurrency collapsed")
		}
	})
}
