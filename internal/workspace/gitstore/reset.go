package gitstore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"
)

// reset has git make the slot's files and index those of commit.
func (s *Store) reset(ctx context.Context, sl slot, commit string) error {
	err := errors.Join(
		os.MkdirAll(filepath.Dir(sl.index), 0o700),
		os.RemoveAll(sl.commit),
		os.RemoveAll(sl.index+".lock"))
	if err != nil {
		return err
	}
	// The collected index lists the worker's files, so those that landed keep their times, and forced ones are removed.
	if err := os.Rename(sl.collected, sl.index); err != nil && !absent(err) {
		return err
	}
	if !sl.isFolder() {
		if err := errors.Join(os.RemoveAll(sl.dir), os.MkdirAll(sl.dir, 0o777)); err != nil {
			return err
		}
	}
	files, err := s.diff(ctx, "", commit)
	if err != nil {
		return err
	}
	for _, d := range files {
		if d.to.mode == modeSubmodule {
			return fmt.Errorf("%s is a submodule, whose files only a snapshot holds", d.path)
		}
	}
	if err := sl.clearFolders(pathsOf(files)); err != nil {
		return err
	}
	if err := sl.git.run(ctx, "read-tree", "--reset", "-u", commit); err != nil {
		return err
	}
	return sl.clean(ctx)
}

// clean removes the untracked files that are not ignored, at or below paths if there are any.
func (sl slot) clean(ctx context.Context, paths ...string) error {
	g := sl.git.with("GIT_LITERAL_PATHSPECS=1")
	args := append([]string{"clean", "-ffd", "--"}, paths...)
	for {
		removed, stderr, err := g.output(ctx, args...)
		if err == nil && len(unopenedFolders(stderr)) > 0 {
			err = errors.New(stderr)
		}
		// A removed .gitignore uncovers what it hid.
		if err != nil || !strings.Contains(removed, ".gitignore") {
			return err
		}
	}
}

// clearFolders rids the folders of the given files of what git would leave there: a link in
// a folder's place, missing permissions, a .git, and a stray .gitignore, which may ignore
// itself and then hide the next worker's files.
func (sl slot) clearFolders(files []string) error {
	// Both sets hold "" for the top, and otherwise paths that end in a slash.
	folders := pathSet{"": true}
	tracksGitignore := pathSet{}
	for _, p := range files {
		folder, base := path.Split(p)
		if base == ".gitignore" {
			tracksGitignore[folder] = true
		}
		for !folders[folder] {
			folders[folder] = true
			folder, _ = path.Split(strings.TrimSuffix(folder, "/"))
		}
	}
	for _, folder := range folders.sorted() { // Parents come first.
		if err := clearFolder(filepath.Join(sl.dir, folder), tracksGitignore[folder]); err != nil {
			return err
		}
	}
	return nil
}

func clearFolder(dir string, keepGitignore bool) error {
	info, err := os.Lstat(dir)
	switch {
	case absent(err):
		return nil
	case err != nil:
		return err
	case !info.IsDir():
		return os.Remove(dir)
	}
	grantAccess(dir, info)
	strays := []string{".git", ".gitignore"}
	if keepGitignore {
		strays = []string{".git"}
	}
	for _, base := range strays {
		if file := filepath.Join(dir, base); exists(file) {
			if err := ondisk.RemoveAll(file); err != nil {
				return err
			}
		}
	}
	return nil
}
