package gitstore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/files/ondisk"
)

// reset makes the slot's files and index those of commit. It does what read-tree --reset -u
// and clean do, but without reading the trees that have not changed, which is most of their cost.
func (sl slot) reset(ctx context.Context, commit string) error {
	err := errors.Join(
		os.MkdirAll(filepath.Dir(sl.index), 0o700),
		os.RemoveAll(sl.commit),
		os.RemoveAll(sl.index+".lock"))
	if err != nil {
		return err
	}
	// The collected index lists the worker's files, so those that landed keep their times, and forced ones are removed.
	err = os.Rename(sl.collected, sl.index)
	if err != nil && !absent(err) {
		return err
	}
	wasCollected := err == nil
	if !sl.isFolder() {
		if err := errors.Join(os.RemoveAll(sl.dir), os.MkdirAll(sl.dir, 0o777)); err != nil {
			return err
		}
	}
	deltas, files, err := sl.deltasTo(ctx, commit)
	if err != nil {
		return err
	}
	if err := sl.removeLeaving(deltas); err != nil {
		return err
	}
	var group errgroup.Group
	group.Go(func() error { return sl.clearFolders(files) })
	group.Go(func() error {
		if len(deltas) == 0 {
			return nil
		}
		if err := editIndex(ctx, sl.git, deltas, len(commit)); err != nil || wasCollected {
			return err
		}
		// This caches the trees in the index, as Collect does, which keeps later comparisons short.
		return sl.git.run(ctx, "write-tree")
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return sl.restore(ctx)
}

// deltasTo returns the deltas from the slot's index to commit, and the files of commit.
func (sl slot) deltasTo(ctx context.Context, commit string) (deltas []delta, files []string, err error) {
	var group errgroup.Group
	group.Go(func() (err error) {
		files, err = sl.git.list(ctx, "ls-files", "-z")
		return err
	})
	out, err := sl.git.list(ctx, "diff-index", "--cached", "-z", "--raw", commit)
	if err := errors.Join(err, group.Wait()); err != nil {
		return nil, nil, err
	}
	deltas, _ = parseRaw(out)
	deltas = reversed(deltas)
	files = slices.DeleteFunc(files, setOf(pathsOf(deltas)).has)
	for _, d := range deltas {
		if d.to.mode == modeSubmodule {
			return nil, nil, fmt.Errorf("%s is a submodule, whose files only a snapshot holds", d.path)
		}
		if d.to.exists() {
			files = append(files, d.path)
		}
	}
	return deltas, files, nil
}

// removeLeaving removes the files that leave the index, which clean would spare if they are ignored.
func (sl slot) removeLeaving(deltas []delta) error {
	view := newDisk(sl.dir)
	for _, d := range deltas {
		if d.to.exists() {
			continue
		}
		info, err := view.stat(d.path)
		if err == nil && !info.IsDir() {
			err = os.Remove(filepath.Join(sl.dir, d.path))
		}
		if err != nil && !absent(err) {
			return err
		}
	}
	return nil
}

// restore makes the slot's files those of its index.
func (sl slot) restore(ctx context.Context) error {
	found, err := sl.status(ctx, "--directory")
	if err != nil {
		return err
	}
	stale := pathsOf(found.changed)
	// A watch sees changes that git would take for none, and so leave.
	var removals []delta
	for _, p := range stale {
		removals = append(removals, delta{path: p})
	}
	if err := sl.removeLeaving(removals); err != nil {
		return err
	}
	// This runs even for no file: a newer index lets git trust files that were too fresh last time.
	if err := sl.git.paths(stale).run(ctx, "checkout-index", "-f", "-u", "-z", "--stdin"); err != nil {
		return err
	}
	changesRules := slices.ContainsFunc(stale, func(p string) bool { return path.Base(p) == ".gitignore" })
	if len(found.others) > 0 || len(found.unreadable) > 0 || changesRules {
		return sl.clean(ctx)
	}
	return nil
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

// isStray reports whether [slot.clearFolders] removes the untracked p from a folder of tracked files.
func isStray(p string) bool { return path.Base(p) == ".git" || path.Base(p) == ".gitignore" }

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
