package commands

import (
	"path/filepath"
	"slices"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/private"
	"github.com/muster/muster/internal/files/walk"
)

// searchWorktrees adds to survey what the repository's other working trees hold, since each has a .env of its own.
// The main one is searched in full. There may be many linked ones, so only their nearest entries are.
func (f *findings) searchWorktrees(survey *private.Survey, skip []string) {
	top := walk.Top(f.dir)
	project, _ := filepath.Rel(top, f.dir) // top holds it
	main, linked := walk.Worktrees(top)
	for _, tree := range append(linked, main) {
		other := ondisk.Resolve(tree)
		if tree == "" || other == top {
			continue
		}
		var found private.Survey
		if dir := filepath.Join(other, project); tree == main {
			found = f.files.Search(dir, f.walker, append(slices.Clip(skip), top))
		} else {
			found = f.files.SearchNearest(dir, other, skip)
		}
		isTracked := func(file string) bool {
			rel, _ := filepath.Rel(other, file) // other holds it
			return f.tracks(filepath.Join(top, rel))
		}
		survey.Private = slices.Concat(survey.Private, found.Private)
		survey.IfUntracked = slices.Concat(survey.IfUntracked, slices.DeleteFunc(found.IfUntracked, isTracked))
		survey.Settings = slices.Concat(survey.Settings, slices.DeleteFunc(found.Settings, isTracked))
	}
}
