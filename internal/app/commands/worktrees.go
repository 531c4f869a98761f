package commands

import (
	"path/filepath"
	"slices"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/private"
	"github.com/muster/muster/internal/files/walk"
)

// searchWorktrees adds to survey what the repository's other working trees hold, since each has a .env of its own.
func (f *findings) searchWorktrees(survey *private.Survey, own []string) {
	top := walk.Top(f.dir)
	project, _ := filepath.Rel(top, f.dir) // top holds it
	for _, tree := range walk.Worktrees(top) {
		other := ondisk.Resolve(tree)
		if other == top {
			continue
		}
		skip := own
		if private.Within(top, other) { // the project has been searched already
			skip = append(slices.Clip(own), top)
		}
		found := f.files.Search(filepath.Join(other, project), f.walker, skip)
		isTracked := func(file string) bool {
			rel, _ := filepath.Rel(other, file) // other holds it
			return f.tracks(filepath.Join(top, rel))
		}
		survey.Private = slices.Concat(survey.Private, found.Private)
		survey.Unsearched = slices.Concat(survey.Unsearched, found.Unsearched)
		survey.IfUntracked = slices.Concat(survey.IfUntracked, slices.DeleteFunc(found.IfUntracked, isTracked))
		survey.Settings = slices.Concat(survey.Settings, slices.DeleteFunc(found.Settings, isTracked))
	}
}
