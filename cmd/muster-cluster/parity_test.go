//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

func TestALanderRunsSeveralVerificationsAtOnce(t *testing.T) {
	t.Parallel()
	const items = 6
	r := newRig(t, numbered(items), updater)
	marks := t.TempDir()
	// No round ends until the file "open" is there, so the items queue up. Each run then notes whether another is under way.
	check := fmt.Sprintf(`until [ -e %[1]s/open ]; do sleep 0.05; done
if mkdir %[1]s/busy; then sleep 3; rmdir %[1]s/busy; else touch %[1]s/overlap; fi`, marks)
	fixture.Write(t, r.home, fixture.Files{".config/muster/config.yaml": "verify: {parallel: 3}\n"})
	r.worker(fixture.Dir(t, fixture.Files{".config/muster/config.yaml": fmt.Sprintf("sandbox: {writable: [%s]}\n", marks)}), "--yes")
	submitter := r.do("batch", prompt, "--files", "**/*.txt", "--verify", check, "--branch", "b")
	r.until("all the items were pushed", func() bool {
		return strings.Count(fixture.Git(t, r.remote, "for-each-ref", "refs/muster"), ".stage") == items
	})
	fixture.Write(t, marks, fixture.Files{"open": ""})
	submitter.exits(0)
	if _, err := os.Stat(filepath.Join(marks, "overlap")); err != nil {
		t.Error("no two verifications overlapped")
	}
	fixture.Contains(t, fixture.Git(t, r.project, "diff", "--shortstat", "main", "b"), "6 files changed, 6 insertions(+)")
}

func TestCausesMessagesAndABatchThatDidNothingComeThrough(t *testing.T) {
	t.Parallel()
	files := fixture.Files{"a.txt": "old\n", "b.txt": "very old\n", "c.txt": "very old\n"}
	r := newRig(t, files, func(*s.Request) s.Reply { return s.Say("UNCHANGED: it is right as it is.") })
	r.worker(t.TempDir(), "--yes")

	result := r.do("batch", "--grep", "old", "--exec", codemod, "--message", "chore: renew {item}", "--branch", "b").exits(1).result()
	if c := result.Causes; len(c) != 1 || c[0].Count != 2 || c[0].Failure != orchestrator.FailureMatchLeft {
		t.Errorf("the causes are %+v", c)
	}
	if subjects := fixture.Git(t, r.project, "log", "--format=%s", "main..b"); subjects != "chore: renew a.txt" {
		t.Errorf("the subjects are %q", subjects)
	}

	result = r.do("batch", prompt, "--grep", "old").exits(1).result()
	fixture.Contains(t, *result.Error, "the batch changed nothing, and --grep still matches")
	r.do("batch", prompt, "--files", "a.txt").exits(0)
}
