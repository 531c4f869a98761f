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
	if err != nil || r.Project == "" {
		return false
	}
	if _, err := os.Stat(r.Project); err != nil {
		return true
	}
	return settings.State != "" && canonical(settings.State) != canonical(string(s))
}

// Move assigns the run to the project at an absolute path. The run keeps the store and slots that it had.
func (s State) Move(r Run, project string) (_ Run, err error) {
	release, err := r.Hold()
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, release()) }()
	if err := s.linkProject(r.Project, project); err != nil {
		return r, fmt.Errorf("run %s cannot move to %s, which has state of its own (%w); use a state folder that holds only the one or the other", r.ID, project, err)
	}
	r.Project = project
	return r, r.save(movedFile, moved{Version: version, Project: project})
}

// linkProject makes the new project's folder a link to that of the old one, if the old one has a folder.
func (s State) linkProject(oldProject, newProject string) error {
	target := canonical(string(s.Project(oldProject)))
	link := string(s.Project(newProject))
	if _, err := os.Stat(target); err == nil && canonical(link) != target {
		return os.Symlink(filepath.Base(target), link)
	}
	return nil
}
