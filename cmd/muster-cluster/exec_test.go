//go:build unix

package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

// codemod finishes a file whose only line is "old". It marks each run, so one that landed twice would show.
const codemod = "if grep -qx old {item}; then echo new >{item}; fi; echo ran >>{item}"

func makers(r orchestrator.Result) (list []string) {
	for _, item := range r.Items {
		list = append(list, fmt.Sprint(item.Item, " ", item.Status, " ", item.By))
	}
	return list
}

func TestACodemodGoesFirstAndAModelGetsTheRest(t *testing.T) {
	t.Parallel()
	r := newRig(t, fixture.Files{"a.txt": "old\n", "b.txt": "very old\n"}, func(request *s.Request) s.Reply {
		if request.Turn() == 0 {
			return s.Use(s.Edit("b.txt", "very old", "very new"))
		}
		return s.Say("done")
	})
	r.worker(t.TempDir(), "--yes")
	result := r.do("batch", prompt, "--grep", "old", "--exec", codemod, "--verify", verifier).exits(0).result()
	got := []any{makers(result), fixture.Read(r.project, "a.txt"), fixture.Read(r.project, "b.txt"), len(r.model.Requests())}
	want := []any{[]string{"a.txt done exec", "b.txt done model"}, "new\nran\n", "very new\nran\n", 2}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestACodemodWorksAloneInGroups(t *testing.T) {
	t.Parallel()
	const items = 40
	files := numbered(items)
	files["hard.txt"] = "very old\n"
	r := newRig(t, files, updater)
	home := fixture.Dir(t, fixture.Files{"own.yaml": "model: m\n"})
	r.worker(home, "--yes", "--config", filepath.Join(home, "own.yaml"))
	r.start("muster-cluster", t.TempDir(), fixture.Env(t.TempDir()), "worker", "--queue", r.queue, "--yes") // it has no model
	fixture.Contains(t, r.do("batch", prompt, "--grep", "old", "--model", "none").exits(2).stderr.String(), "only a batch with --exec")
	fixture.Contains(t, r.do("batch", "--grep", "old", "--exec", codemod, "--read-only").exits(2).stderr.String(), "--exec changes files")

	result := r.do("batch", prompt, "--grep", "old", "--exec", codemod, "--model", "none", "--parallel", "2", "--branch", "b").exits(1).result()
	got := []any{statuses(result), fixture.Git(t, r.project, "diff", "--shortstat", "main", "b"), len(r.model.Requests())}
	want := []any{[]string{"hard.txt:failed"}, " 40 files changed, 80 insertions(+), 40 deletions(-)", 0}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	fixture.Lacks(t, strings.Join(result.Notices, "\n"), "has left")
	r.wantNoRefs()
}

func TestAnUntrustedWorkerHoldsACodemodToItsRules(t *testing.T) {
	t.Parallel()
	r := newRig(t, numbered(1), updater)
	home := fixture.Dir(t, fixture.Files{".config/muster/config.yaml": "permissions: {deny: ['touch *']}\n"})
	r.worker(home)
	result := r.do("batch", "--files", "**/*.txt", "--exec", "touch {item}.new").exits(4).result()
	fixture.Contains(t, *result.Error, "does not trust the codemod")
}
