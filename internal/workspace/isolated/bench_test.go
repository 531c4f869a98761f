package isolated_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/workspace/isolated"
)

// BenchmarkSlot has one writer after another edit a file in a copy of the Go toolchain's
// source. The first figures include the snapshot of the user's tree and a new checkout.
func BenchmarkSlot(b *testing.B) {
	must := func(err error) {
		if b.Helper(); err != nil {
			b.Fatal(err)
		}
	}
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	must(err)
	dir := fixture.Dir(b, nil)
	must(os.CopyFS(dir, os.DirFS(filepath.Join(strings.TrimSpace(string(goroot)), "src"))))
	fixture.Git(b, dir, "init", "-q")
	fixture.Git(b, dir, "add", "-A")
	fixture.Git(b, dir, "-c", "gc.auto=0", "commit", "-qm", "Start")
	fixture.Git(b, dir, "gc", "-q")

	state := runs.State(b.TempDir())
	run, release, err := state.Create(dir)
	must(err)
	defer func() { must(release()) }()
	w := isolated.New(b.Context(), isolated.Config{State: state, Run: run, Notify: func(text string) { b.Log(text) }})
	tasks := 0
	task := func() (handOut, land time.Duration) {
		tasks++
		slot := w.Claim(changeset.Claim{Agent: fmt.Sprint(tasks), Writes: true})
		began := time.Now()
		must(slot.Open(b.Context()))
		handOut = time.Since(began)
		fixture.Write(b, slot.Dir(), fixture.Files{"fmt/doc.go": fmt.Sprintln("package fmt //", tasks)})
		fixture.Write(b, slot.Dir(), fixture.Files{"fmt/cache/.gitignore": "*", "fmt/cache/product": ""}) // as a test run would
		time.Sleep(time.Second)                                                                           // a model's turn; it also lets git trust the times of the files
		began = time.Now()
		landing, err := slot.Submit(b.Context(), changeset.Submission{Title: "Edit"})
		if must(err); landing.Outcome != changeset.Landed {
			b.Fatalf("%+v", landing)
		}
		return handOut, time.Since(began)
	}
	firstHandOut, firstLand := task()
	// Git reads the files of a new checkout again until they are a few seconds old, so the slot is not warm yet.
	for range 3 {
		task()
	}
	var handOut, land time.Duration
	for b.Loop() {
		h, l := task()
		handOut, land = handOut+h, land+l
	}
	began := time.Now()
	_, err = w.Settle(b.Context())
	must(err)
	_, err = w.Finish(b.Context(), true)
	must(err)
	for unit, d := range map[string]time.Duration{
		"first-hand-out-ms": firstHandOut, "first-land-ms": firstLand, "deliver-ms": time.Since(began),
		"hand-out-ms": handOut / time.Duration(b.N), "land-ms": land / time.Duration(b.N),
	} {
		b.ReportMetric(d.Seconds()*1000, unit)
	}
}
