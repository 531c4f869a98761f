//go:build linux

package main

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/internal/fixture"
	s "github.com/muster/muster/internal/scripted"
)

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// sources returns files of about 4 KB, named f0.go and up.
func sources(n int) fixture.Files {
	files := fixture.Files{}
	for i := range n {
		files[fmt.Sprintf("f%d.go", i)] = strings.Repeat(fmt.Sprintf("func f%d(a, b int) string { return \"a line\" }\n", i), 90)
	}
	return files
}

func benchServer(b *testing.B, script s.Script) *s.Server {
	server := s.Config{Forget: true}.Start(script)
	b.Cleanup(server.Close)
	return server
}

// peakMiB reads a live process's peak memory. The figure from wait(2) would include this process's own.
func peakMiB(pid int64) float64 {
	match := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(fixture.Read("/proc", fmt.Sprint(pid, "/status")))
	if match == nil {
		return 0 // it has ended
	}
	kib, _ := strconv.ParseFloat(match[1], 64)
	return kib / 1024
}

// BenchmarkStart times a headless run from the start of its process to the arrival of its first request.
func BenchmarkStart(b *testing.B) {
	arrived := make(chan time.Time, 1)
	server := benchServer(b, func(*s.Request) s.Reply {
		arrived <- time.Now()
		return s.Say("done")
	})
	first := command(b, server, sources(50), "run", "GO").exits(0)
	<-arrived
	var took []time.Duration
	for b.Loop() {
		p := first.then("run", "GO")
		began := time.Now()
		p.exits(0)
		took = append(took, (<-arrived).Sub(began))
	}
	slices.Sort(took)
	b.ReportMetric(milliseconds(took[len(took)/2]), "median-ms")
}

// BenchmarkTurn has one agent read 50 files, one a turn. cpu-ms/turn is all the processor time of the
// muster process, start-up included. wall-ms/turn also holds the server's reading of each request.
func BenchmarkTurn(b *testing.B) {
	const turns = 50
	server := benchServer(b, func(r *s.Request) s.Reply {
		if r.Turn() == turns {
			return s.Say("done")
		}
		return s.Use(s.Read(fmt.Sprintf("f%d.go", r.Turn())))
	})
	var cpu, wall time.Duration
	for b.Loop() {
		p := command(b, server, sources(turns), "run", "--agent", "explore", "GO")
		began := time.Now()
		p.exits(0)
		wall, cpu = wall+time.Since(began), cpu+p.ProcessState.UserTime()+p.ProcessState.SystemTime()
	}
	b.ReportMetric(milliseconds(cpu)/float64(b.N*(turns+1)), "cpu-ms/turn")
	b.ReportMetric(milliseconds(wall)/float64(b.N*(turns+1)), "wall-ms/turn")
}

// BenchmarkFanOut has the planner start 64 explore workers, each of which makes three requests.
// Every request takes the model half a second, so its critical path is 2.5 s.
func BenchmarkFanOut(b *testing.B) {
	const count, latency, requests = 64, 500 * time.Millisecond, 5
	var tasks []s.Call
	for i := range count {
		tasks = append(tasks, s.Task("explore", fmt.Sprintf("f%d.go", i)))
	}
	var pid atomic.Int64
	peaks := make(chan float64, 1)
	server := benchServer(b, func(r *s.Request) (reply s.Reply) {
		switch {
		case r.Task() != "GO":
			reply = []s.Reply{s.Use(s.Tool("grep", s.Args{"pattern": "f7\\("})), s.Use(s.Read(r.Task())), s.Say("found")}[r.Turn()]
		case r.Turn() == 0:
			reply = s.Use(tasks...)
		default:
			peaks <- peakMiB(pid.Load())
			reply = s.Say("done")
		}
		reply.Delay = latency
		return reply
	})
	var wall time.Duration
	var peak float64
	for b.Loop() {
		p := command(b, server, sources(count), "run", "--parallel", fmt.Sprint(count), "GO")
		began := time.Now()
		pid.Store(int64(p.start().Process.Pid))
		p.exits(0)
		wall, peak = wall+time.Since(began), max(peak, <-peaks)
	}
	b.ReportMetric(wall.Seconds()/float64(b.N)/(requests*latency).Seconds(), "x-critical-path")
	b.ReportMetric(peak, "peak-MiB")
}

// BenchmarkInterrupt times Ctrl-C until muster and all that it started are gone.
func BenchmarkInterrupt(b *testing.B) {
	var took time.Duration
	for b.Loop() {
		p, alive := busy(b)
		began := time.Now()
		if err := p.Process.Signal(syscall.SIGINT); err != nil {
			b.Fatal(err)
		}
		p.exits(130)
		_, _ = io.ReadAll(alive)
		took += time.Since(began)
	}
	b.ReportMetric(milliseconds(took)/float64(b.N), "stop-ms")
}
