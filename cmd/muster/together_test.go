//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// pause holds back the final answer of the task GO, which has made its calls by then.
type pause struct {
	*s.Server
	reached, proceed chan struct{}
}

// newPause serves the task GO, which pauses the first time, and the task QUICK, which writes the file quick.
func newPause(t *testing.T, calls ...s.Call) *pause {
	p := &pause{reached: make(chan struct{}), proceed: make(chan struct{})}
	var paused atomic.Bool
	p.Server = fixture.LaxServer(t, func(r *s.Request) s.Reply {
		quick := strings.HasPrefix(r.Task(), "QUICK")
		switch {
		case r.Turn() == 0 && quick:
			return s.Use(s.Write("quick", "quick\n"))
		case r.Turn() == 0:
			return s.Use(calls...)
		case !quick && !paused.Swap(true):
			close(p.reached)
			await(r, p.proceed)
		}
		return s.Say("Done.")
	})
	return p
}

// begin starts the task GO in dir, and returns when it has paused.
func (p *pause) begin(t *testing.T, dir string, flags ...string) *process {
	run := command(t, p.Server, nil, codeRun("GO", flags...)...)
	run.Dir = dir
	run.start()
	fixture.Await(t, p.reached)
	return run
}

func codeRun(task string, flags ...string) []string {
	return append([]string{"run", "--agent", "code", "--yes", task}, flags...)
}

func await(r *s.Request, signal <-chan struct{}) {
	select {
	case <-signal:
	case <-r.Context().Done():
	}
}

func TestRunsInNestedFoldersThatEndTogetherLoseNothing(t *testing.T) {
	t.Parallel()
	folders := []string{".", "a", "a/b", "a/b/c"}
	const gap = "\n-\n-\n-\n"
	var arrived sync.WaitGroup
	arrived.Add(len(folders))
	all := make(chan struct{})
	go func() {
		arrived.Wait()
		close(all)
	}()
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		n := int(r.Task()[0] - '0')
		if r.Turn() == 0 {
			path, _ := filepath.Rel(folders[n], "a/b/c/f")
			// The files that come first keep each delivery busy for long enough to meet the others.
			more := fmt.Sprintf("cd %s; for i in $(seq 400); do echo $i > %d-$i; done", filepath.Dir(path), n)
			return s.Use(s.Edit(path, fmt.Sprint("old", n), fmt.Sprint("new", n)), s.Bash(more))
		}
		arrived.Done()
		await(r, all)
		return s.Say("Done.")
	})
	before := "old0" + gap + "old1" + gap + "old2" + gap + "old3\n"
	repo := fixture.Repo(t, fixture.Files{"a/b/c/f": before})
	var started []*process
	for n, folder := range folders {
		p := command(t, server, nil, codeRun(fmt.Sprint(n))...) // each has a state folder of its own
		p.Dir = filepath.Join(repo, folder)
		started = append(started, p.start())
	}
	for _, p := range started {
		p.exits(0)
	}
	started[0].wantFiles(fixture.Files{"a/b/c/f": strings.ReplaceAll(before, "old", "new")})
}

// watcher is a stream that closes seen once it has been given a text.
type watcher struct {
	text string
	seen chan struct{}
	all  strings.Builder
}

func (w *watcher) Write(data []byte) (int, error) {
	had := strings.Contains(w.all.String(), w.text)
	w.all.Write(data)
	if !had && strings.Contains(w.all.String(), w.text) {
		close(w.seen)
	}
	return len(data), nil
}

func TestOthersWaitForAWriterThatWorksInPlace(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"inplace", "isolated"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			settings := fixture.Dir(t, fixture.Files{"inplace": "workspace: {mode: inplace}", "isolated": "{}"})
			repo := fixture.Repo(t, fixture.Files{"in/keep": ""})
			pause := newPause(t, s.Write("a", "a\n"))
			first := pause.begin(t, repo, "--config", filepath.Join(settings, "inplace"))

			second := first.then(codeRun("QUICK", "-C", "in", "--config", filepath.Join(settings, mode))...)
			waits := &watcher{text: "waiting for another", seen: make(chan struct{})}
			second.Stderr = waits
			second.start()
			select {
			case <-waits.seen:
			case <-time.After(20 * time.Second):
				t.Error("the second run did not wait")
			}
			first.wantFiles(fixture.Files{"in/quick": "<missing>"})
			close(pause.proceed)
			first.exits(0)
			second.exits(0).wantFiles(fixture.Files{"a": "a\n", "in/quick": "quick\n"})
		})
	}
}

func TestATargetIsClaimedBeforeAnythingIsPaidFor(t *testing.T) {
	t.Parallel()
	out := fixture.Dir(t, nil)
	if err := os.Symlink(out, filepath.Join(out, "link")); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct{ flag, first, same, other string }{
		"patch":         {"--patch", out + "/p", out + "/link/p", out + "/q"},
		"branch":        {"--branch", "work", "work", "other"},
		"nested branch": {"--branch", "work/a", "work", "work/b"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pause := newPause(t, s.Write("a", "a\n"))
			first := pause.begin(t, fixture.Repo(t, fixture.Files{"in/keep": ""}), c.flag, c.first)
			second := first.then(codeRun("QUICK", "-C", "in", c.flag, c.same)...).exits(2)
			fixture.Contains(t, second.stderr.String(), "another muster")
			if paid := len(pause.Of("QUICK")); paid > 0 {
				t.Errorf("the refused run made %d requests", paid)
			}
			first.then(codeRun("QUICK", c.flag, c.other)...).exits(0)
			close(pause.proceed)
			first.exits(0)
		})
	}
}

func TestTwoIdenticalBatchesPayOnce(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, func(*s.Request) s.Reply { return s.Say("Fine.") })
	args := []string{"batch", "Look at {item}", "--files", "a", "--agent", "explore", "--resume"}
	first := command(t, server, nil, args...)
	first.Dir = fixture.Repo(t, fixture.Files{"a": "a\n"})
	all := []*process{first, first.then(args...), first.then(args...), first.then(args...)}
	for _, p := range all {
		p.start()
	}
	for _, p := range all {
		_ = p.Wait() // it is refused, or finds the batch finished
	}
	first.then(args...).exits(0)
	if paid := len(server.Requests()); paid != 1 {
		t.Errorf("%d requests for one item", paid)
	}
}

func TestOutputFlagsReplaceOnlyTheirOwnKindOfFile(t *testing.T) {
	t.Parallel()
	const notes = "---\ntitle: Mine\n---\n"
	pause := newPause(t)
	p := command(t, pause.Server, fixture.Files{"notes.md": notes, "a": ""}, codeRun("QUICK", "--patch", "notes.md")...).exits(2)
	batch := []string{"batch", "QUICK {item}", "--files", "a"}
	p.then(append(batch, "--junit", "notes.md")...).exits(2)
	p.then(append(batch, "--summary", "notes.md")...).exits(2)
	p.then(append(batch, "--summary", "both", "--patch", "both")...).exits(2)
	if paid := len(pause.Requests()); paid > 0 {
		t.Errorf("the refused runs made %d requests", paid)
	}
	out := t.TempDir()
	for range 2 {
		p.then(append(batch, "--junit", out+"/j", "--summary", out+"/s", "--patch", out+"/p")...).exits(0)
		p.then("show", "--html", out+"/h").exits(0)
	}
	p.then("apply", "--patch", "notes.md").exits(2)
	p.then("show", "--html", "notes.md").exits(2)
	p.wantFiles(fixture.Files{"notes.md": notes})
}

func TestAFileThatAppearsAtThePatchsPathIsKept(t *testing.T) {
	t.Parallel()
	for _, content := range []string{"notes\n", "diff --git a/theirs b/theirs\n"} {
		pause := newPause(t, s.Write("a", "a\n"))
		p := pause.begin(t, fixture.Repo(t, nil), "--patch", "out")
		fixture.Write(t, p.Dir, fixture.Files{"out": content})
		close(pause.proceed)
		p.exits(4).wantFiles(fixture.Files{"out": content})
		p.then("apply", "--patch", "other").exits(0)
		fixture.Contains(t, fixture.Read(p.Dir, "other"), "+a\n")
	}
}
