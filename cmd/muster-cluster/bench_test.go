//go:build unix

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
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

// BenchmarkHistory takes 10,000 items through two workers, and reports the largest of the workflow's histories.
func BenchmarkHistory(b *testing.B) {
	const items = 10_000
	for b.Loop() {
		r := newRig(b, numbered(items), updater)
		r.model = s.Config{Forget: true}.Start(updater)
		b.Cleanup(r.model.Close)
		r.worker(b.TempDir())
		r.worker(b.TempDir())
		result := r.do("batch", prompt, "--files", "**/*.txt", "--branch", "b", "--parallel", "1000").exits(0).result()
		listed, err := r.temporal.Run("workflow", "list", "--query", fmt.Sprintf("WorkflowId = %q", "muster/"+result.Run), "--output", "json")
		var runs []struct {
			Events int `json:"historyLength,string"`
			Bytes  int `json:"historySizeBytes,string"`
		}
		if err = cmp.Or(err, json.Unmarshal(listed, &runs)); err != nil || len(result.Files) != items {
			b.Fatalf("%d files changed: %v", len(result.Files), err)
		}
		var events, size int
		for _, run := range runs {
			events, size = max(events, run.Events), max(size, run.Bytes)
		}
		b.ReportMetric(float64(len(runs)), "runs")
		b.ReportMetric(float64(events), "most-events")
		b.ReportMetric(float64(size)/(1<<20), "most-MiB")
	}
}
