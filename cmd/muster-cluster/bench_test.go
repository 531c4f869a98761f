//go:build unix

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"syscall"
	"testing"
	"time"

	s "github.com/muster/muster/internal/testkit/scripted"
)

// BenchmarkWorkers gives the same 192 items to one worker process and to four, with four slots each.
// An item takes two requests of 2 s. The time is the whole command's, from snapshot to branch.
func BenchmarkWorkers(b *testing.B) {
	const items, latency = 192, 2 * time.Second
	var took [2]time.Duration
	for b.Loop() {
		for i, workers := range []int{1, 4} {
			r := newRig(b, numbered(items), func(request *s.Request) s.Reply {
				reply := updater(request)
				reply.Delay = latency
				return reply
			})
			for range workers {
				r.worker(b.TempDir(), "--parallel", "4")
			}
			began := time.Now()
			r.do("batch", prompt, "--files", "**/*.txt", "--verify", verifier, "--branch", "b").exits(0)
			took[i] += time.Since(began)
			b.ReportMetric(float64(items)/time.Since(began).Seconds(), fmt.Sprintf("items/s-with-%d", workers))
		}
	}
	b.ReportMetric(took[0].Seconds()/took[1].Seconds(), "speed-up")
}

// BenchmarkHistory takes 10,000 instant items, or as many as -items says, through two workers. It reports the batch's time,
// the processor time of all that took part but the model, Temporal's actions, and the largest of the workflow's histories.
func BenchmarkHistory(b *testing.B) {
	items := cmp.Or(*itemCount, 10_000)
	for b.Loop() {
		r := newRig(b, numbered(items), updater)
		r.model = s.Config{Forget: true}.Start(updater)
		b.Cleanup(r.model.Close)
		r.ownServer()
		workers := []*process{r.worker(b.TempDir()), r.worker(b.TempDir())}
		began := time.Now()
		submitter := r.do("batch", prompt, "--files", "**/*.txt", "--branch", "b", "--parallel", "1000").exits(0)
		b.ReportMetric(time.Since(began).Seconds(), "batch-s")
		result := submitter.result()
		if len(result.Files) != items {
			b.Fatalf("%d files changed", len(result.Files))
		}
		r.reportHistories(b, result.Run)
		actions, heartbeats := r.actions()
		b.ReportMetric(actions/float64(items), "actions/item")
		b.ReportMetric(heartbeats/float64(items), "heartbeats/item")

		perItem := func(unit string, stop func()) {
			before := childrenTime(b)
			stop()
			b.ReportMetric((childrenTime(b)-before).Seconds()*1000/float64(items), unit)
		}
		perItem("workers-ms/item", func() {
			for _, worker := range workers {
				worker.signal(syscall.SIGTERM).exits(0)
			}
		})
		perItem("temporal-ms/item", r.temporal.Stop)
		used := submitter.ProcessState.UserTime() + submitter.ProcessState.SystemTime()
		b.ReportMetric(used.Seconds()*1000/float64(items), "submitter-ms/item")
	}
}

// childrenTime is the processor time of the processes that have been waited for.
func childrenTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func (r *rig) reportHistories(b *testing.B, batch string) {
	listed, err := r.temporal.Run("workflow", "list", "--query", fmt.Sprintf("WorkflowId = %q", "muster/"+batch), "--output", "json")
	if err != nil {
		b.Fatal(err)
	}
	var runs []struct {
		Events int `json:"historyLength,string"`
		Bytes  int `json:"historySizeBytes,string"`
	}
	if err := json.Unmarshal(listed, &runs); err != nil {
		b.Fatal(err)
	}
	var events, size int
	for _, run := range runs {
		events = max(events, run.Events)
		size = max(size, run.Bytes)
	}
	b.ReportMetric(float64(len(runs)), "runs")
	b.ReportMetric(float64(events), "most-events")
	b.ReportMetric(float64(size)/(1<<20), "most-MiB")
}

// BenchmarkActions counts Temporal's billed actions for 16 items of 28 seconds each.
func BenchmarkActions(b *testing.B) {
	const items = 16
	for b.Loop() {
		r := newRig(b, numbered(items), func(request *s.Request) s.Reply {
			reply := updater(request)
			reply.Delay = 14 * time.Second
			return reply
		})
		r.ownServer()
		r.worker(b.TempDir(), "--parallel", fmt.Sprint(items))
		r.do("batch", prompt, "--files", "**/*.txt", "--branch", "b").exits(0)
		actions, heartbeats := r.actions()
		b.ReportMetric(actions/items, "actions/item")
		b.ReportMetric(heartbeats/items, "heartbeats/item")
	}
}
