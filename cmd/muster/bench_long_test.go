//go:build linux

package main

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// BenchmarkLongWorker has one agent read a 4 KB file each turn, in a window of 16,000 tokens.
func BenchmarkLongWorker(b *testing.B) {
	for _, turns := range []int64{100, 1000} {
		b.Run(fmt.Sprint(turns), func(b *testing.B) {
			var pid, turn atomic.Int64
			var peak atomic.Value
			server := benchServer(b, func(r *s.Request) s.Reply {
				if r.ToolChoice == "none" {
					return s.Say("I have read some files.")
				}
				n := turn.Add(1)
				if n > turns {
					peak.Store(peakMiB(pid.Load()))
					return s.Say("done")
				}
				return s.Use(s.Tool("read", s.Args{"path": fmt.Sprintf("f%d.go", n%50), "limit": 1000 + n}))
			})
			var cpu time.Duration
			for b.Loop() {
				turn.Store(0)
				p := command(b, server, sources(50), "run", "--agent", "plan", "GO").settings("models: {m: {context: 16000}}\nagents: {plan: {max_turns: 2000}}")
				pid.Store(int64(p.start().Process.Pid))
				p.exits(0)
				cpu += p.ProcessState.UserTime() + p.ProcessState.SystemTime()
			}
			b.ReportMetric(milliseconds(cpu)/float64(int64(b.N)*turns), "cpu-ms/turn")
			b.ReportMetric(peak.Load().(float64), "peak-MiB")
		})
	}
}

// BenchmarkResume times the whole resume of a run of 10,000 events that has one request left.
func BenchmarkResume(b *testing.B) {
	const workers, turns = 66, 50
	var down atomic.Bool
	server := benchServer(b, func(r *s.Request) s.Reply {
		switch {
		case r.Task() == "GO" && r.Turn() == 0:
			var calls []s.Call
			for i := range workers {
				calls = append(calls, s.Task("plan", fmt.Sprint("W", i)))
			}
			return s.Use(calls...)
		case r.Task() == "GO" && down.Load():
			return s.Reply{Status: 402}
		case r.Task() == "GO" || r.Turn() == turns:
			return s.Say("done")
		}
		return s.Use(s.Read(fmt.Sprintf("f%d.go", r.Turn())))
	})
	down.Store(true)
	p := command(b, server, sources(turns), "run", "GO").exits(4)
	down.Store(false)
	events := fixture.Read(p.runDir(), runs.JournalFile)
	for b.Loop() {
		b.StopTimer()
		fixture.Write(b, p.runDir(), fixture.Files{runs.JournalFile: events})
		b.StartTimer()
		p.then("resume").exits(0)
	}
	b.ReportMetric(float64(strings.Count(events, "\n")), "events")
	b.ReportMetric(float64(len(events))/(1<<20), "journal-MiB")
}
