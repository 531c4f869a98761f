//go:build unix

package main

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

// guidedSplit plays a planner that splits, workers of which one writes a bad file, and the repair of that.
func guidedSplit(r *s.Request) s.Reply {
	switch asked := r.Last().Text; {
	case strings.Contains(string(r.Body), `"kind"`):
		return s.Say(`{"files": ["a.txt", "b.txt"], "kind": "split"}`)
	case strings.Contains(string(r.Body), "response_format"):
		return s.Say(`{"files": ["b.txt"]}`)
	case strings.Contains(asked, "b.txt:bad"): // with no path, so that it is asked for one file at a time
		return s.Say("```\ngood b\n```")
	case strings.Contains(asked, "belongs in a.txt"):
		return s.Say("a.txt\n```\ngood a\n```")
	}
	return s.Say("b.txt\n```\nbad\n```")
}

// guidedRetry plays a hand-over whose first attempt is bad, makes a file too many, and is taken back.
func guidedRetry(r *s.Request) s.Reply {
	files := map[string]string{"a.txt": "good a", "b.txt": "bad", "junk.txt": "junk"}
	asked := r.Last().Text
	if strings.Contains(asked, "thrown away") {
		files = map[string]string{"a.txt": "good a", "b.txt": "good b"}
	}
	if strings.Contains(string(r.Body), `"kind"`) {
		return s.Say(`{"kind": "change"}`)
	}
	var blocks []string
	for _, path := range slices.Sorted(maps.Keys(files)) {
		block := path + "\n```\n" + files[path] + "\n```\n\n"
		if strings.Contains(asked, "content of "+path) || strings.Contains(asked, "new file "+path) {
			return s.Say(block)
		}
		blocks = append(blocks, block)
	}
	return s.Say(strings.Join(blocks, ""))
}

// weakThenStrong plays a hand-over whose first worker cannot repair b.txt, and whose second can.
func weakThenStrong(r *s.Request) s.Reply {
	interrupted := strings.Contains(strings.Join(r.Results(), ""), "outcome unknown")
	switch {
	case slices.Contains(r.Tools, "task"):
		return s.Use(s.HandOver("code"))
	case r.Turn() > 0 && !interrupted:
		return s.Say("finished")
	case r.Model == "strong":
		return s.Use(s.Write("b.txt", "good b\n"))
	}
	return s.Use(s.Write("a.txt", "good a\n"), s.Write("b.txt", "bad\n"))
}

func TestAKillAfterEveryRecordOfGuidedAndEscalatedRuns(t *testing.T) {
	dies := filepath.Join(t.TempDir(), "dies")
	if out, err := build("./testdata/dies", dies); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	const guided = "models: {m: {guided: true}}\n"
	const ladder = "agents: {code: {escalate: [{model: strong}]}}\n"
	const inPlace = "workspace: {mode: inplace}"
	for name, c := range map[string]struct {
		settings string
		script   s.Script
	}{
		"guided":             {guided, guidedSplit},
		"guided in place":    {guided + inPlace, guidedSplit},
		"guided retry":       {guided, guidedRetry},
		"escalated":          {ladder, weakThenStrong},
		"escalated in place": {ladder + inPlace, weakThenStrong},
	} {
		begin := func(t *testing.T) (*process, *s.Server) {
			server := fixture.LaxServer(t, c.script)
			files := fixture.Files{"a.txt": "old\n", "b.txt": "old\n"}
			args := []string{"run", "--yes", "--verify", "! grep bad a.txt b.txt", "--output", "jsonl", "Renew a.txt and b.txt"}
			return command(t, server, files, args...).settings(c.settings), server
		}
		whole, server := begin(t)
		whole.exits(0)
		wantRenewed(t, whole)
		requests := len(server.Requests())
		for n := range countRecords(t, whole) {
			t.Run(fmt.Sprint(name, "/", n+1), func(t *testing.T) {
				t.Parallel()
				p, server := begin(t)
				p.Path = dies
				p.Env = append(p.Env, fmt.Sprint("DIE_AFTER=", n+1))
				_ = p.start().Wait() // judged by its journal
				if countRecords(t, p) != n+1 {
					t.Fatalf("it did not die at record %d: %s", n+1, &p.stderr)
				}
				result := p.then("resume", "--output", "json").exits(0).object()
				wantRenewed(t, p)
				// A write whose outcome is unknown is asked for again, and nothing else is.
				// A request that was about to go out is charged too.
				made := len(server.Requests())
				charged := int(result["usage"].(map[string]any)["requests"].(float64))
				if made > requests+1 || charged < made || charged > made+1 {
					t.Errorf("it made %d requests and was charged %d, where a whole run takes %d", made, charged, requests)
				}
			})
		}
	}
}

func countRecords(t *testing.T, p *process) int {
	t.Helper()
	records := 0
	if err := journal.Read(p.runDir(), func(orchestrator.Event) { records++ }); err != nil {
		t.Fatal(err)
	}
	return records
}

func wantRenewed(t *testing.T, p *process) {
	t.Helper()
	if got := fixture.Read(p.Dir, "a.txt") + fixture.Read(p.Dir, "b.txt") + fixture.Read(p.Dir, "junk.txt"); got != "good a\ngood b\n<missing>" {
		t.Errorf("the files hold %q", got)
	}
}
