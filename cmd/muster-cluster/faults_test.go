//go:build unix

package main

import (
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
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
	someDone := regexp.MustCompile(`: [1-9]\d* done`) // the lines skip counts when items land together
	r.until("something landed", func() bool { return someDone.MatchString(submitter.stderr.String()) || n > 100 })
	reach(0.2)
	workers[0].signal(syscall.SIGKILL)
	reach(0.35)
	submitter.signal(syscall.SIGKILL).exits(-1)
	reach(0.5)
	junit := filepath.Join(t.TempDir(), "junit.xml")
	submitter = r.do("attach", "--junit", junit)
	r.until("it had reached the server", func() bool { return strings.Contains(submitter.stderr.String(), " batch ") })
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
	if !strings.Contains(pageData(t, page), "d40/hopeless.txt") {
		t.Error("the report lacks the items")
	}
	r.wantNoRefs()
}

// pageData returns the compressed parts of a report as text.
func pageData(t *testing.T, page string) string {
	var data strings.Builder
	for _, part := range regexp.MustCompile(`application/gzip" id="[^"]*">([^<]*)`).FindAllStringSubmatch(page, -1) {
		unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(part[1])))
		if err == nil {
			_, err = io.Copy(&data, unzipped)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return data.String()
}

// stalling answers as updater does, but holds each request after an item's first for as long as stall says.
func stalling(held *atomic.Int64, stall func() bool) s.Script {
	return func(request *s.Request) s.Reply {
		if request.Turn() > 0 && stall() {
			held.Add(1)
			<-request.Context().Done()
		}
		return updater(request)
	}
}

func TestAFrozenWorkerIsLostOnlyOnceAndLeavesNoRefWhenItWakes(t *testing.T) {
	t.Parallel()
	var held atomic.Int64
	r := newRig(t, numbered(1), stalling(&held, func() bool { return held.Load() == 0 }))
	asleep := r.worker(t.TempDir(), "--no-landing")
	r.worker(t.TempDir(), "--parallel", "0")
	submitter := r.do("batch", prompt, "--files", "**/*.txt", "--lost-after", "5s")
	r.until("the item was edited", func() bool { return held.Load() == 1 })
	asleep.signal(syscall.SIGSTOP)
	r.worker(t.TempDir())
	submitter.exits(0)
	asleep.signal(syscall.SIGCONT).signal(syscall.SIGTERM).exits(0)
	r.wantNoRefs()
}

func TestAnItemThatLosesThreeWorkersKeepsItsEditsAsAPatch(t *testing.T) {
	t.Parallel()
	var held atomic.Int64
	r := newRig(t, numbered(1), stalling(&held, func() bool { return true }))
	r.worker(t.TempDir(), "--parallel", "0")
	submitter := r.do("batch", prompt, "--files", "**/*.txt", "--lost-after", "5s")
	for i, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGKILL} {
		worker := r.worker(t.TempDir(), "--no-landing")
		r.until("the worker had the item", func() bool { return held.Load() > int64(i) })
		_ = worker.signal(signal).Wait()
	}
	item := submitter.exits(1).result().Items[0]
	fixture.Contains(t, item.Reason, "3 workers in a row were lost")
	fixture.Contains(t, fixture.Read("/", item.Patch), "+new")
	r.wantNoRefs()
}

func TestARequestOutlastsAShortOutageOfTheServer(t *testing.T) {
	t.Parallel()
	asked, back := make(chan struct{}, 8), make(chan struct{})
	r := newRig(t, numbered(1), func(request *s.Request) s.Reply {
		asked <- struct{}{}
		select {
		case <-back:
		case <-request.Context().Done():
		}
		return updater(request)
	})
	var err error
	if r.temporal, err = fixture.StartTemporal(t.TempDir()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.temporal.Stop)
	r.worker(t.TempDir())
	submitter := r.do("batch", prompt, "--files", "**/*.txt", "--lost-after", "3m")
	fixture.Await(t, asked)
	r.temporal.Stop()
	r.until("the submitter missed the server", func() bool { return strings.Contains(submitter.stderr.String(), "waiting for") })
	if err := r.temporal.Start(); err != nil {
		t.Fatal(err)
	}
	close(back)
	submitter.exits(0)
	r.wantEachBegunOnce(1)
}

func TestAClustersBranchHasTheUncommittedWorkThatItNeeds(t *testing.T) {
	r := newRig(t, fixture.Files{"a.txt": "old\n"}, updater)
	fixture.Write(t, r.project, fixture.Files{"needed": "", "notes": "private"})
	r.worker(t.TempDir())
	r.do("batch", prompt, "--files", "*.txt", "--verify", "cat needed", "--branch", "b").exits(0)
	if changed := fixture.Git(t, r.project, "diff", "--name-only", "HEAD", "b"); strings.Join(strings.Fields(changed), " ") != "a.txt needed" {
		t.Errorf("the branch changes %s", changed)
	}
}
