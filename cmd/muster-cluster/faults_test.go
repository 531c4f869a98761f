//go:build unix

package main

import (
	"cmp"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/fixture"
	s "github.com/muster/muster/internal/scripted"
)

var itemCount = flag.Int("items", 0, "the size of the batch that meets every fault")

func TestEveryItemLandsOnceThoughAWorkerTheSubmitterAndTheServerDie(t *testing.T) {
	n := cmp.Or(*itemCount, 40)
	files := numbered(n - 3)
	files["d00/slip.txt"], files["d25/slip.txt"], files["d40/hopeless.txt"] = "old\n", "old\n", "old\n"
	var requests atomic.Int64
	var slow atomic.Bool
	slow.Store(true)
	r := newRig(t, files, func(request *s.Request) s.Reply {
		reply := updater(request)
		if requests.Add(1); slow.Load() {
			reply.Delay = 400 * time.Millisecond
		}
		return reply
	})
	var err error
	if r.temporal, err = fixture.StartTemporal(t.TempDir()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.temporal.Stop)
	fixture.Write(t, r.project, fixture.Files{"d01/f00001.txt": "uncommitted\nold\n"})
	const slots = 2
	var workers []*process
	for range 3 {
		workers = append(workers, r.worker(t.TempDir(), "--parallel", fmt.Sprint(slots)))
	}
	reach := func(share float64) {
		r.until("the batch went on", func() bool { return float64(requests.Load()) >= share*2*float64(n) })
	}
	args := []string{"batch", prompt, "--files", "**/*.txt", "--verify", verifier}
	submitter := r.do(append(args, "--branch", "cluster", "--lost-after", "5s", "--parallel", "12")...)
	r.until("something landed", func() bool { return strings.Contains(submitter.stderr.String(), fmt.Sprint(" 2/", n)) || n > 100 })
	reach(0.2)
	workers[0].signal(syscall.SIGKILL)
	reach(0.35)
	submitter.signal(syscall.SIGKILL).exits(-1)
	reach(0.5)
	junit := filepath.Join(t.TempDir(), "junit.xml")
	submitter = r.do("attach", "--junit", junit)
	reach(0.65)
	r.temporal.Stop()
	if err := r.temporal.Start(); err != nil {
		t.Fatal(err)
	}
	result := submitter.exits(1).result()

	again := 0
	for _, times := range r.firstRequests() {
		again += times - 1
	}
	t.Logf("%d items, %d requests made, %d reported, %d items begun again", n, requests.Load(), result.Usage.Requests, again)
	if again > slots {
		t.Errorf("%d items were begun again, and the killed worker had only %d", again, slots)
	}
	slow.Store(false)
	local := r.muster(append(args, "--branch", "local", "--output", "json")...).exits(1).result()
	if diff := gocmp.Diff([]any{statuses(local), local.Files, local.Verify, local.Usage.Requests}, []any{statuses(result), result.Files, result.Verify, result.Usage.Requests}); diff != "" {
		t.Error(diff)
	}
	if diff := fixture.Git(t, r.project, "diff", "local", "cluster"); diff != "" || len(result.Files) != n-1 {
		t.Errorf("%d files changed, and the trees differ by:\n%s", len(result.Files), diff)
	}
	if commits := fixture.Git(t, r.project, "rev-list", "--count", "main..cluster"); commits != fmt.Sprint(n-1) {
		t.Errorf("the branch has %s commits, want one for each of the %d items that landed", commits, n-1)
	}
	fixture.Contains(t, fixture.Read(filepath.Dir(junit), "junit.xml"), fmt.Sprintf(`tests="%d"`, n), `failures="1"`, "BROKEN")
	fixture.Contains(t, fixture.Read("/", result.Patches[0]), "+BROKEN")
	page := r.muster("show", result.Run, "--html", "-").exits(0).stdout.String()
	if !strings.Contains(page, "d40/hopeless.txt") {
		t.Error("the report lacks the items")
	}
	r.wantNoRefs()
}
