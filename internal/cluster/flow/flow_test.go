package flow

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/muster/muster/internal/batch/batchrun"
	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/orchestrator"
)

var record = flag.String("record", "", "store the histories of TestWorkflows in testdata, with this at the start of their names")

// pretend stands in for the nodes. An item needs requests of 100 tokens until it has used cost.
type pretend struct {
	turns, cost int
	// slots, if set, is how many attempts it makes at once.
	slots int
	// step, if set, may answer an item's nth attempt itself. returns are how often the lander sends an item back.
	step    func(ctx context.Context, a cluster.Attempt, n int) *cluster.Outcome
	returns map[int]int
	after   map[int][]int
	// group, if set, answers whole attempts.
	group func(context.Context, cluster.Attempt, func(cluster.Report)) cluster.Report
	// verify, if set, is what a round waits for.
	verify func(ctx context.Context)

	mu               sync.Mutex
	attempts         map[int]int
	ended            []cluster.Entry
	spent, now, most int
}

func (p *pretend) Turns(_ context.Context, page cluster.Page) (turns []cluster.Turn, _ error) {
	for i := page.From; i < min(p.turns, page.From+page.N); i++ {
		turns = append(turns, cluster.Turn{Turn: batchrun.Turn{Index: i, Agent: fmt.Sprint("item-", i+1)}, After: p.after[i]})
	}
	return turns, nil
}

func (p *pretend) Attempt(ctx context.Context, a cluster.Attempt, ahead func(cluster.Report)) cluster.Report {
	if p.group != nil {
		return p.group(ctx, a, ahead)
	}
	return cluster.Report{Outcome: p.attempt(ctx, a)}
}

func (p *pretend) attempt(ctx context.Context, a cluster.Attempt) cluster.Outcome {
	p.mu.Lock()
	p.attempts[a.Index]++
	p.now++
	n := p.attempts[a.Index]
	p.most = max(p.most, p.now)
	p.mu.Unlock()
	var own *cluster.Outcome
	if p.step != nil {
		own = p.step(ctx, a, n)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.now--; own != nil {
		return *own
	}
	out := cluster.Outcome{Step: cluster.StepLand, Used: a.Used}
	for ; out.Used.Tokens < p.cost; out.Used.Tokens, p.spent = out.Used.Tokens+100, p.spent+100 {
		if a.Grant.Tokens > 0 && out.Used.Tokens+100 > a.Used.Tokens+a.Grant.Tokens {
			out.Step = cluster.StepStarved
			break
		}
	}
	return out
}

func (p *pretend) Land(ctx context.Context, l cluster.Landing) (cluster.Landed, error) {
	if p.verify != nil {
		p.verify(ctx)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	out := cluster.Landed{Ledger: fmt.Sprint("ledger", len(p.ended)), Tip: "tip"}
	for _, e := range l.Entries {
		if p.returns[e.Index] > 0 {
			p.returns[e.Index]--
			out.Returned = append(out.Returned, e.Index)
		} else {
			p.ended = append(p.ended, e)
		}
	}
	return out, nil
}

func dial(t *testing.T) *Engine {
	if _, err := exec.LookPath("temporal"); err != nil {
		t.Skip("the temporal program is not on PATH")
	}
	server, err := fixture.StartTemporal(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	c, err := client.Dial(client.Options{HostPort: server.Address, Identity: "test", Logger: logger{zerolog.Nop()}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return &Engine{client: c, maxEvents: 150}
}

// run returns the batch's end, and the history of each of its runs.
func (e *Engine) run(t *testing.T, p *pretend, o cluster.Order) (end cluster.End, histories []*history.History) {
	o.Batch = filepath.Base(t.Name())
	o.Queue, o.Job, o.Turns, o.LostAfter, p.attempts = o.Batch, "job", p.turns, time.Minute, map[int]int{}
	ctx, stop := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	defer serving.Wait()
	defer stop()
	serving.Go(func() {
		if err := e.serve(ctx, o.Queue, "test", p, max(32, p.slots), true); err != nil {
			t.Error(err)
		}
	})
	if err := errors.Join(e.Start(ctx, o), e.client.GetWorkflow(ctx, workflowID(o.Batch), "").Get(ctx, &end)); err != nil {
		t.Fatal(err)
	}
	for run := ""; run != "" || histories == nil; {
		h := e.history(t, workflowID(o.Batch), run)
		histories, run = append(histories, h), h.Events[0].GetWorkflowExecutionStartedEventAttributes().ContinuedExecutionRunId
	}
	return end, histories
}

func (e *Engine) history(t *testing.T, id, run string) *history.History {
	h := new(history.History)
	for events := e.client.GetWorkflowHistory(t.Context(), id, run, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			t.Fatal(err)
		}
		h.Events = append(h.Events, event)
	}
	return h
}

func store(t *testing.T, name string, h *history.History) {
	if *record == "" {
		return
	}
	data, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(h)
	if err != nil {
		t.Fatal(err)
	}
	host, _ := os.Hostname() // the names of sticky queues have it
	fixture.Write(t, "testdata", fixture.Files{*record + "-" + name + ".json": strings.ReplaceAll(string(data), `"`+host+":", `"host:`) + "\n"})
}

func replayer() worker.WorkflowReplayer {
	r := worker.NewWorkflowReplayer()
	registerWorkflows(r)
	return r
}

// A batch that runs during an upgrade is replayed by the new code. Add histories here, and never replace one.
func TestStoredHistoriesReplay(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.json")
	if len(files) < 3 {
		t.Fatalf("found only %v", files)
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		h, err := client.HistoryFromJSON(strings.NewReader(string(data)), client.HistoryJSONOptions{})
		if err == nil {
			err = replayer().ReplayWorkflowHistory(logger{zerolog.Nop()}, h)
		}
		if err != nil {
			t.Errorf("%s: %v", file, err)
		}
	}
}

func TestWorkflows(t *testing.T) {
	e := dial(t)
	t.Run("window", func(t *testing.T) {
		t.Parallel()
		p := &pretend{turns: 40, returns: map[int]int{7: 2}}
		// One attempt is still under way when the workflow continues as new.
		p.step = func(_ context.Context, a cluster.Attempt, _ int) *cluster.Outcome {
			for waits := a.Index == 0; waits; time.Sleep(10 * time.Millisecond) {
				p.mu.Lock()
				waits = len(p.ended) < p.turns-1
				p.mu.Unlock()
			}
			return nil
		}
		end, histories := e.run(t, p, cluster.Order{Window: 8})
		slices.SortFunc(p.ended, func(a, b cluster.Entry) int { return a.Index - b.Index })
		if end.Status != orchestrator.StatusDone || len(p.ended) != p.turns || len(slices.Compact(p.ended)) != p.turns || p.most > 8 || p.attempts[7] != 3 || len(histories) < 2 {
			t.Errorf("%+v; %d ended in %d runs, %d at once", end, len(p.ended), len(histories), p.most)
		}
		for _, h := range histories {
			if err := replayer().ReplayWorkflowHistory(logger{zerolog.Nop()}, h); err != nil || len(h.Events) > 3*e.maxEvents {
				t.Errorf("%d events: %v", len(h.Events), err)
			}
		}
		store(t, "continued", histories[len(histories)-1])
	})
	t.Run("budget", func(t *testing.T) {
		t.Parallel()
		p := &pretend{turns: 4, cost: 300, returns: map[int]int{1: 1}, after: map[int][]int{3: {0}}}
		p.step = func(_ context.Context, a cluster.Attempt, n int) *cluster.Outcome {
			if a.Index == 2 && n == 1 {
				panic("the machine is lost")
			}
			return nil
		}
		end, histories := e.run(t, p, cluster.Order{Window: 2, Budget: cluster.Amount{Tokens: 1250}})
		if end.Status != orchestrator.StatusBudget || end.Lost.Tokens == 0 || end.Spent.Tokens != p.spent+end.Lost.Tokens || end.Spent.Tokens > 1250 || end.Spent.Tokens <= 1150 {
			t.Errorf("%+v, and %d were spent", end, p.spent)
		}
		store(t, "budget", histories[0])
		store(t, "attempt", e.history(t, "muster/budget/job/item-1/1", ""))
	})
	t.Run("timeout", func(t *testing.T) {
		t.Parallel()
		p := &pretend{turns: 3, step: func(ctx context.Context, _ cluster.Attempt, _ int) *cluster.Outcome {
			<-ctx.Done()
			return &cluster.Outcome{Step: cluster.StepPaused}
		}}
		end, histories := e.run(t, p, cluster.Order{Window: 2, Timeout: 2 * time.Second})
		if end.Status != orchestrator.StatusBudget || !strings.Contains(end.Reason, "time limit") || p.now != 0 {
			t.Errorf("%+v with %d under way", end, p.now)
		}
		store(t, "timeout", histories[0])
	})
	t.Run("retries", func(t *testing.T) {
		t.Parallel()
		p := &pretend{turns: 2, after: map[int][]int{1: {0}}, step: func(_ context.Context, a cluster.Attempt, _ int) *cluster.Outcome {
			if a.Index == 0 {
				panic("the item takes its machine down")
			}
			return nil
		}}
		end, histories := e.run(t, p, cluster.Order{Window: 2})
		if end.Status != orchestrator.StatusDone || end.Failed != 1 || p.attempts[0] != maxTries || p.ended[0].Index != 0 || p.ended[0].Problem == "" {
			t.Errorf("%+v after %v: %v", end, p.attempts, p.ended)
		}
		store(t, "retries", histories[0])
	})
	t.Run("long-round", func(t *testing.T) {
		t.Parallel()
		// One item comes back again and again, and the other's round lasts for as long as it does.
		again, over := make(chan struct{}), make(chan struct{})
		p := &pretend{turns: 2, step: func(_ context.Context, a cluster.Attempt, n int) *cluster.Outcome {
			if a.Index == 0 || n > 40 {
				return nil
			}
			select {
			case again <- struct{}{}:
				return &cluster.Outcome{Step: cluster.StepPaused}
			case <-over:
				return nil
			}
		}}
		round := sync.OnceFunc(func() {
			defer close(over)
			for {
				select {
				case <-again:
				case <-time.After(3 * time.Second):
					return
				}
			}
		})
		p.verify = func(context.Context) { round() }
		small := &Engine{client: e.client, maxEvents: 30}
		end, histories := small.run(t, p, cluster.Order{Window: 2})
		for _, h := range histories {
			if end.Ended != 2 || len(h.Events) > (overfullFactor+2)*small.maxEvents {
				t.Errorf("%+v, with %d events in one run", end, len(h.Events))
			}
		}
	})
	t.Run("stopping", func(t *testing.T) {
		t.Parallel()
		// A worker is told to stop while it has an item, and saves it for as long as another batch takes.
		ctx, stop := context.WithCancel(t.Context())
		saved := make(chan struct{})
		leaving := &pretend{turns: 1, attempts: map[int]int{}, verify: func(context.Context) { t.Error("a worker that is stopping was given a round") }}
		leaving.step = func(context.Context, cluster.Attempt, int) *cluster.Outcome {
			stop()
			<-saved
			return nil
		}
		var serving sync.WaitGroup
		defer serving.Wait()
		defer close(saved)
		serving.Go(func() { _ = e.serve(ctx, "stopping", "test", leaving, 1, true) })
		if err := e.Start(t.Context(), cluster.Order{Ref: cluster.Ref{Batch: "held"}, Queue: "stopping", Turns: 1, Window: 1, LostAfter: time.Minute}); err != nil {
			t.Fatal(err)
		}
		<-ctx.Done()
		if end, _ := e.run(t, &pretend{turns: 3, returns: map[int]int{0: 6}}, cluster.Order{Window: 1}); end.Ended != 3 {
			t.Errorf("%+v", end)
		}
	})
	t.Run("failures", func(t *testing.T) {
		t.Parallel()
		p := &pretend{turns: 100, step: func(context.Context, cluster.Attempt, int) *cluster.Outcome {
			return &cluster.Outcome{Step: cluster.StepLand, Failed: true}
		}}
		if end, _ := e.run(t, p, cluster.Order{Window: 50, MaxFailures: 2}); end.Status != orchestrator.StatusDone || len(p.attempts) != firstRoom {
			t.Errorf("%+v after %d items", end, len(p.attempts))
		}
	})
}
