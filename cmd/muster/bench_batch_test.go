//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// BenchmarkBatch changes some files of a tree of 10,000, 16 at a time, onto a branch. Each item takes three
// requests. The last two cases have a model that takes 1 s, and the last a verifier of 2 s and 2% of bad items.
func BenchmarkBatch(b *testing.B) {
	const parallel, requests = 16, 3
	for _, c := range []struct {
		name    string
		items   int
		latency time.Duration
		verify  bool
	}{{"1000", 1000, 0, false}, {"10000", 10_000, 0, false}, {"latency", 1000, time.Second, false}, {"verifier", 1000, time.Second, true}} {
		b.Run(c.name, func(b *testing.B) {
			files, list, bad := fixture.Files{}, "", 0
			for i := range 10_000 {
				name := fmt.Sprintf("d%02d/f%d.txt", i%100, i)
				if c.verify && i%50 == 25 && i < c.items {
					name, bad = fmt.Sprint("wrong/bad", i), bad+1
				}
				if files[name] = fmt.Sprintf("old %d\n", i); i < c.items {
					list += name + "\n"
				}
			}
			server := benchServer(b, func(r *s.Request) s.Reply {
				reply := replacer(r)
				if r.Turn() == 1 {
					reply = s.Use(s.Read(itemInBrief.FindStringSubmatch(r.Task())[1]))
				}
				reply.Delay = c.latency
				return reply
			})
			dir, log := fixture.Repo(b, files), b.TempDir()
			for i := 0; b.Loop(); i++ {
				p := command(b, server, nil, "batch", modernise, "--items", "-", "--parallel", fmt.Sprint(parallel), "--branch", fmt.Sprint("b", i), "--output", "json")
				if p.Dir, p.Stdin = dir, strings.NewReader(list); c.verify {
					p.settings("sandbox: {writable: [" + log + "]}")
					p.Args = append(p.Args, "--verify", "echo >>"+log+"/runs; sleep 2; ! grep -r bad wrong")
				}
				began := time.Now()
				peak, descriptors := watch(p.start())
				if failed := strings.Count(p.exits(min(bad, 1)).items(), ":failed"); failed != bad {
					b.Fatalf("%d items failed, want %d", failed, bad)
				}
				b.ReportMetric(peak, "peak-MiB")
				b.ReportMetric(float64(descriptors), "open-files")
				if c.items == 10_000 {
					b.StopTimer()
					reportFigures(b, p)
					b.StartTimer()
				}
				if c.latency > 0 {
					b.ReportMetric(time.Since(began).Seconds()/(float64(c.items*requests)/parallel*c.latency.Seconds()), "x-critical-path")
				}
			}
			if c.verify {
				b.ReportMetric(float64(len(fixture.Read(log, "runs")))/float64(b.N*c.items), "verifications/item")
			}
		})
	}
}

// reportFigures measures the page of p's run: writing it, opening it, and searching its items.
func reportFigures(b *testing.B, p *process) {
	began := time.Now()
	path := p.page()
	b.ReportMetric(time.Since(began).Seconds(), "write-page-s")
	b.ReportMetric(float64(len(fixture.Read(path, "")))/(1<<20), "page-MiB")
	if _, err := exec.LookPath("chromium"); err != nil {
		return
	}
	// A single opening varies too much to compare.
	var opened, searched []time.Duration
	for range 7 {
		browser := fixture.StartBrowser(b)
		browser.Show(1280, 1000, "dark")
		began = time.Now()
		browser.Open(path)
		opened = append(opened, time.Since(began))
		browser.Shot("batch")
		browser.Eval(`location.hash = 'items'`)
		began = time.Now()
		browser.Eval(`Object.assign(document.querySelector('input'), {value: 'f9999'}).dispatchEvent(new Event('input'))`)
		searched = append(searched, time.Since(began))
		fixture.Contains(b, browser.Text(), "d99/f9999.txt")
	}
	b.ReportMetric(median(opened), "open-page-ms")
	b.ReportMetric(median(searched), "search-ms")
}

// watch returns the most memory and open files that p had, once it has ended.
func watch(p *process) (mib float64, descriptors int) {
	for pid := int64(p.Process.Pid); ; time.Sleep(50 * time.Millisecond) {
		now := peakMiB(pid)
		if now == 0 {
			return mib, descriptors
		}
		open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
		mib, descriptors = now, max(descriptors, len(open))
	}
}
