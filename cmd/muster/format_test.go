//go:build unix

package main

import (
	"archive/zip"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/fixture"
	"github.com/muster/muster/internal/runs"
)

// Each archive holds a project at /tmp/project, and the state folder of a run of crashParts in it
// that was killed with one change held and another half made. They are never written again: every
// release must resume them.
func TestFormat1StillResumes(t *testing.T) {
	for _, mode := range []string{"isolated", "inplace"} {
		archive, err := zip.OpenReader("testdata/format1/" + mode + ".zip")
		if err != nil {
			t.Fatal(err)
		}
		root, v := fixture.Dir(t, nil), newVictim(t, "")
		state := runs.State(filepath.Join(v.first.home(), ".local/state/muster"))
		v.first.Dir = filepath.Join(root, "project")
		if err := errors.Join(os.CopyFS(root, archive), archive.Close(), os.CopyFS(string(state), os.DirFS(root+"/state"))); err != nil {
			t.Fatal(err)
		}
		was, is := string(state.Project("/tmp/project")), string(state.Project(v.first.Dir))
		if err := os.Rename(was, is); err != nil && mode == "isolated" {
			t.Fatal(err)
		}
		moved := strings.NewReplacer("/tmp/project", v.first.Dir, filepath.Base(was), filepath.Base(is))
		for _, name := range []string{"journal.jsonl", "change.json"} {
			if content := fixture.Read(v.first.runDir(), name); content != "<missing>" {
				fixture.Write(t, v.first.runDir(), fixture.Files{name: moved.Replace(content)})
			}
		}
		v.takeStock()
		v.wantWhole(v.first.then("resume", "--output", "json").exits(0).object())
	}
}
