//go:build linux

package main

import (
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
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

// besideFloor runs measure for muster, and then for the bare loop in testdata/floor. It passes the program's path.
func besideFloor(b *testing.B, measure func(b *testing.B, program string)) {
	floor := filepath.Join(b.TempDir(), "floor")
	if out, err := build("./testdata/floor", floor); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	b.Run("muster", func(b *testing.B) { measure(b, binary) })
	b.Run("floor", func(b *testing.B) { measure(b, floor) })
}

// again is [process.then] for either program.
func (p *process) again(program string, args ...string) *process {
	next := p.then(args...)
	next.Path = program
	return next
}

func median(durations []time.Duration) float64 {
	slices.Sort(durations)
	return milliseconds(durations[len(durations)/2])
}

// BenchmarkStart times a headless run from the start of its process to the arrival of its first request.
func BenchmarkStart(b *testing.B) {
	besideFloor(b, func(b *testing.B, program string) {
		arrived := make(chan time.Time, 1)
		server := benchServer(b, func(r *s.Request) s.Reply {
			arrived <- r.Arrived
			return s.Say("done")
		})
		project := command(b, server, sources(50))
		var took []time.Duration
		for b.Loop() {
			p := project.again(program, "run", "GO")
			began := time.Now()
			p.exits(0)
			took = append(took, (<-arrived).Sub(began))
		}
		b.ReportMetric(median(took), "median-ms")
	})
}

// BenchmarkTurn has one agent read 50 files, one a turn. ms/turn is the mean time from the model's reply until
// the next request is all there. cpu-ms/turn is all the processor time of the process, start and end included.
func BenchmarkTurn(b *testing.B) {
	const turns = 50
	besideFloor(b, func(b *testing.B, program string) {
		var mu sync.Mutex
		var replied time.Time
		var own, cpu time.Duration
		server := benchServer(b, func(r *s.Request) s.Reply {
			mu.Lock()
			defer mu.Unlock()
			if r.Turn() > 0 {
				own += r.Arrived.Sub(replied)
			}
			if replied = time.Now(); r.Turn() == turns {
				return s.Say("done")
			}
			return s.Use(s.Read(fmt.Sprintf("f%d.go", r.Turn())))
		})
		project := command(b, server, sources(turns))
		for b.Loop() {
			p := project.again(program, "run", "--agent", "explore", "GO").exits(0)
			cpu += p.ProcessState.UserTime() + p.ProcessState.SystemTime()
		}
		mu.Lock()
		defer mu.Unlock()
		b.ReportMetric(milliseconds(own)/float64(b.N*turns), "ms/turn")
		b.ReportMetric(milliseconds(cpu)/float64(b.N*turns), "cpu-ms/turn")
	})
}

// BenchmarkFanOut has the planner start explore workers, each of which searches a file, reads it and answers.
// Every request takes the model half a second, so its critical path is 2.5 s.
func BenchmarkFanOut(b *testing.B) {
	for _, count := range []int{64, 1000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			besideFloor(b, func(b *testing.B, program string) { fanOut(b, program, count) })
		})
	}
}

func fanOut(b *testing.B, program string, count int) {
	const latency, requests = 500 * time.Millisecond, 5
	var tasks []s.Call
	for i := range count {
		tasks = append(tasks, s.Task("explore", fmt.Sprintf("f%d.go", i)))
	}
	var pid, answers atomic.Int64
	peaks := make(chan float64, 1)
	server := benchServer(b, func(r *s.Request) (reply s.Reply) {
		switch {
		case r.Task() != "GO":
			answers.Add(int64(r.Turn() / 2))
			reply = []s.Reply{s.Use(s.Tool("grep", s.Args{"pattern": "f7\\(", "path": r.Task()})), s.Use(s.Read(r.Task())), s.Say("found")}[r.Turn()]
		case r.Turn() == 0:
			reply = s.Use(tasks...)
		default:
			peaks <- peakMiB(pid.Load())
			reply = s.Say("done")
		}
		reply.Delay = latency
		return reply
	})
	project := command(b, server, sources(count)).settings("limits: {agents: 1000}")
	var wall time.Duration
	var peak float64
	for b.Loop() {
		p := project.again(program, "run", "--parallel", fmt.Sprint(count), "GO")
		began := time.Now()
		pid.Store(int64(p.start().Process.Pid))
		p.exits(0)
		wall, peak = wall+time.Since(began), max(peak, <-peaks)
	}
	if got := answers.Load(); got != int64(b.N*count) {
		b.Fatalf("%d workers answered, want %d", got, b.N*count)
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
