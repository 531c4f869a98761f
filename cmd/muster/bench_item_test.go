//go:build linux

package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// BenchmarkItem reports the processor time of one more item in a tree of 10,000 files, with all that muster
// starts for it. That is the difference between a long batch and a short one, which have the same start.
func BenchmarkItem(b *testing.B) {
	const short, long = 128, 628 // by the end of the first, each slot has been used several times
	const rewrite = "sed -i s/old/new/ "
	files := fixture.Files{}
	var names []string
	for i := range 10_000 {
		name := fmt.Sprintf("d%02d/f%d.txt", i%100, i)
		files[name] = fmt.Sprintf("old %d\n", i)
		names = append(names, name)
	}
	edit := func(item string) s.Call { return s.Edit(item, "old", "new") }
	for _, c := range []struct {
		name  string
		call  func(item string) s.Call
		flags []string
	}{
		{"edit", edit, nil},
		{"bash", func(item string) s.Call { return s.Bash(rewrite + item) }, nil},
		{"exec", edit, []string{"--exec", rewrite + "{item}"}},
		{"check", edit, []string{"--check", "grep -q new {item}"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			server := benchServer(b, func(r *s.Request) s.Reply {
				if r.Turn() > 0 {
					return s.Say("replaced")
				}
				return s.Use(c.call(itemInBrief.FindStringSubmatch(r.Task())[1]))
			})
			project := command(b, server, nil)
			project.Dir = fixture.Repo(b, files)
			branches := 0
			batch := func(items int) time.Duration {
				branches++
				args := []string{"batch", modernise, "--items", "-", "--parallel", "16", "--branch", fmt.Sprint("b", branches), "--output", "json"}
				p := project.then(append(args, c.flags...)...)
				p.Stdin = strings.NewReader(strings.Join(names[:items], "\n"))
				if done := strings.Count(p.exits(0).items(), ":done"); done != items {
					b.Fatalf("%d items are done, want %d", done, items)
				}
				return p.ProcessState.UserTime() + p.ProcessState.SystemTime()
			}
			batch(short) // it makes the slots, which takes longer than all the rest
			var extra time.Duration
			for b.Loop() {
				extra -= batch(short)
				extra += batch(long)
			}
			b.ReportMetric(milliseconds(extra)/float64(b.N*(long-short)), "cpu-ms/item")
		})
	}
}
