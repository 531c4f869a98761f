package runs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
	_, gone := os.Stat(r.Project)
	return err == nil && r.Project != "" && (gone != nil || settings.State != "" && canonical(settings.State) != canonical(string(s)))
}

// Move makes the project at an absolute path that of the run, with the store and slots that it had.
func (s State) Move(r Run, project string) (Run, error) {
	release, err := r.Hold()
	if err != nil {
		return r, err
	}
	from, to := canonical(string(s.Project(r.Project))), string(s.Project(project))
	if _, noStore := os.Stat(from); noStore == nil && canonical(to) != from {
		if err = os.Symlink(filepath.Base(from), to); err != nil {
			err = fmt.Errorf("run %s cannot move to %s, which has state of its own (%w); use a state folder that holds only the one or the other", r.ID, project, err)
		}
	}
	if err == nil {
		r.Project, err = project, r.save(movedFile, moved{version, project})
	}
	return r, errors.Join(err, release())
}
