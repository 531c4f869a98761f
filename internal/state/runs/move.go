package runs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/files/ondisk"
)

// movedFile holds the project's path, if that is no longer the one in the journal.
const movedFile = "moved.json"

type moved struct {
	Version int    `json:"version"`
	Project string `json:"project"`
}

// Stranded reports whether the run was brought here from another machine or folder: its project
// is gone, or it last ran in another state folder.
func (s State) Stranded(r Run) bool {
	settings, err := r.Settings()
	if err != nil || r.Project == "" {
		return false
	}
	otherState := settings.State != "" && ondisk.Resolve(settings.State) != ondisk.Resolve(string(s))
	return otherState || !ondisk.Exists(r.Project)
}

// Move assigns the run to the project at an absolute path. The run keeps the store and slots that it had.
func (s State) Move(r Run, project string) (_ Run, err error) {
	release, err := r.Hold()
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, release()) }()
	// The new project's folder becomes a link to that of the old one.
	target := ondisk.Resolve(string(s.Project(r.Project)))
	link := string(s.Project(project))
	if ondisk.Exists(target) && ondisk.Resolve(link) != target {
		if err := os.Symlink(filepath.Base(target), link); err != nil {
			return r, fmt.Errorf("run %s cannot move to %s, which has state of its own (%w); use a state folder that holds only the one or the other", r.ID, project, err)
		}
	}
	r.Project = project
	return r, r.save(movedFile, moved{Version: version, Project: project})
}
