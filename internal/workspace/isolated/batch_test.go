//go:build unix

package isolated_test

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/isolated"
)

const (
	batchFiles   = 10_000
	batchWriters = 16
	batchWaiting = 80
)

// BenchmarkBatch has 16 writers change one file a task in a tree of 10,000, and delivers a branch. Give it
// a count, such as -benchtime 300x. It reports processor time, with that of git and without the first checkouts.
func BenchmarkBatch(b *testing.B) {
	for _, folders := range []int{100, 1} {
		for _, writes := range []string{"tracked", "untracked"} {
			b.Run(fmt.Sprintf("folders=%d/%s", folders, writes), func(b *testing.B) { batch(b, folders, writes == "untracked") })
		}
	}
}

func processorTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var use syscall.Rusage
		_ = syscall.Getrusage(who, &use) // the arguments are valid
		total += time.Duration(use.Utime.Nano() + use.Stime.Nano())
	}
	return total
}

func batch(b *testing.B, folders int, untracked bool) {
	must := func(err error) {
		if b.Helper(); err != nil {
			b.Fatal(err)
		}
	}
	name := func(i int) string { return fmt.Sprintf("d%d/f%d.txt", i%folders, i%batchFiles) }
	files := fixture.Files{}
	for i := range batchFiles {
		files[name(i)] = fmt.Sprintln("old", i)
	}
	dir := fixture.Dir(b, files)
	fixture.Git(b, dir, "init", "-q")
	fixture.Git(b, dir, "add", "-A")
	fixture.Git(b, dir, "-c", "gc.auto=0", "commit", "-qm", "Start")
	fixture.Git(b, dir, "gc", "-q")
	state := runs.State(b.TempDir())
	run, release, err := state.Create(dir)
	must(err)
	defer func() { must(release()) }()
	w := isolated.New(b.Context(), isolated.Config{State: state, Run: run, Writers: batchWriters,
		Target: delivery.Target{Branch: "batch"}, Notify: func(text string) { b.Log(text) }})
	claim := func(i int) changeset.Slot {
		return w.Claim(changeset.Claim{Agent: fmt.Sprint(i), Writes: true, TracksWrites: true})
	}
	for range 2 {
		var held []changeset.Slot
		for i := range batchWriters {
			held = append(held, claim(-1-i))
			must(held[i].Open(b.Context()))
		}
		for _, slot := range held {
			must(slot.Close())
		}
		time.Sleep(3 * time.Second) // after which git trusts the times of the files
	}
	task := func(i int) error {
		slot := claim(i)
		if err := slot.Open(b.Context()); err != nil {
			return err
		}
		if err := slot.Track(name(i)); err != nil {
			return err
		}
		if untracked {
			slot.TrackAll()
		}
		if err := os.WriteFile(filepath.Join(slot.Dir(), name(i)), fmt.Appendln(nil, "new", i), 0o666); err != nil {
			return err
		}
		if l, err := slot.Submit(b.Context(), changeset.Submission{Seq: 1, Title: "Edit"}); err != nil || l.Outcome != changeset.Landed {
			return fmt.Errorf("%+v: %w", l, err)
		}
		return slot.Close()
	}
	var group errgroup.Group
	group.SetLimit(batchWriters + batchWaiting)
	began, tasks := processorTime(), 0
	for ; b.Loop(); tasks++ {
		i := tasks
		group.Go(func() error { return task(i) })
	}
	must(group.Wait())
	_, err = w.Settle(b.Context())
	must(err)
	w.Store.Close() // the time of its helper process counts once that has ended
	landed := processorTime()
	d, err := w.Finish(b.Context(), true)
	if must(err); len(d.Files) != min(tasks, batchFiles) {
		b.Fatalf("%d files were delivered for %d tasks", len(d.Files), tasks)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((landed-began).Seconds()*1000/float64(tasks), "cpu-ms/task")
	b.ReportMetric((processorTime() - landed).Seconds(), "branch-cpu-s")
}
