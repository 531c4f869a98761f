// Package oldrun unpacks the runs that earlier releases left, for tests of what later ones make of them.
package oldrun

import (
	"archive/zip"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/testkit/fixture"
)

// archivedProject is where the project of an archived run stood.
const archivedProject = "/tmp/project"

// Unpack unpacks a zip file with a project and the state folder that a release left for it.
// It puts the state into home, and returns the project's new folder.
func Unpack(t testing.TB, archive, home string) string {
	t.Helper()
	files, err := zip.OpenReader(archive)
	if err != nil {
		t.Fatal(err)
	}
	root := fixture.Dir(t, nil)
	if err := errors.Join(os.CopyFS(root, files), files.Close()); err != nil {
		t.Fatal(err)
	}
	state := runs.State(filepath.Join(home, ".local/state/muster"))
	if err := os.CopyFS(string(state), os.DirFS(filepath.Join(root, "state"))); err != nil {
		t.Fatal(err)
	}

	project := filepath.Join(root, "project")
	oldStore := string(state.Project(archivedProject))
	newStore := string(state.Project(project))
	if err := os.Rename(oldStore, newStore); err != nil && !errors.Is(err, fs.ErrNotExist) { // some runs have no store
		t.Fatal(err)
	}
	moved := strings.NewReplacer(archivedProject, project, filepath.Base(oldStore), filepath.Base(newStore))
	for _, run := range state.List() {
		for _, name := range []string{"journal.jsonl", "change.json"} {
			if content := fixture.Read(run.Dir, name); content != "<missing>" {
				fixture.Write(t, run.Dir, fixture.Files{name: moved.Replace(content)})
			}
		}
	}
	return project
}
