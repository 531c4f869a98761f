//go:build unix

package main

import (
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
)

func TestACodemodRunsAgainOnAWorkerAfterAConflict(t *testing.T) {
	t.Parallel()
	r := newRig(t, fixture.Files{"a.txt": "old\n", "b.txt": "old\n", "c.txt": "old\n", "index": ""}, updater)
	r.worker(t.TempDir(), "--yes")
	r.do("batch", "--grep", "old", "--exec", "echo new >{item}; echo {item} >>index; sort -o index index").exits(0)
	if got := fixture.Read(r.project, "index"); got != "a.txt\nb.txt\nc.txt\n" {
		t.Errorf("the index is %q", got)
	}
}
