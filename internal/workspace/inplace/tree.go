package inplace

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/files/walk"
)

const (
	// maxKeptFile and maxKept bound the copies from which lines are counted. Beyond them a
	// file is compared by its size and time alone.
	maxKeptFile = 4 << 20
	maxKept     = 1 << 30
	// readers overlaps enough disk waits without holding many files in memory.
	readers = 8
)

// tree finds what changed in a folder between two scans, with or without git.
type tree struct {
	dir, spoolDir string
	// copied says that the folder is made anew for each process, so that file times do not carry over.
	copied bool
	// private, if set, reports the files of which no copy may be kept.
	private func(path string, isDir bool) bool
	// streams are muster's own output, which may be redirected into the project.
	streams []fs.FileInfo

	mu sync.Mutex
	// files has every path ever watched, so that a new ignore rule does not look like a deletion.
	files   map[string]*version
	spool   *os.File
	spooled int64
}

// LeaveUncopied says, before any other call, which files are private. Those are compared by their size and time alone.
func (w *Workspace) LeaveUncopied(private func(path string, isDir bool) bool) {
	w.tree.private = private
}

// scan returns the files that differ from t.files, which it leaves for the caller to bring up to date.
// Calls do not overlap.
func (t *tree) scan(ctx context.Context) ([]fileState, error) {
	root, err := os.OpenRoot(t.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if err := t.watchNewFiles(ctx, root); err != nil {
		return nil, err
	}
	found, err := t.readWatched(ctx, root)
	if err != nil {
		return nil, err
	}
	var changed []fileState
	for path, e := range found {
		if e.before.equal(e.after) {
			t.files[path] = e.after // only its time has moved
		} else {
			changed = append(changed, newFileState(path, e.after))
		}
	}
	return changed, nil
}

// watchNewFiles adds the project's files that t.files lacks, as ones that did not exist before.
func (t *tree) watchNewFiles(ctx context.Context, root *os.Root) error {
	paths, err := walk.Files(ctx, root, ".")
	if err != nil {
		return err
	}
	if len(t.files) == 0 {
		paths = append(paths, t.committedButIgnored(ctx)...)
	}
	runFolder, _ := filepath.Rel(t.dir, t.spoolDir) // it may lie in the project
	runFolder = filepath.ToSlash(runFolder) + "/"
	for _, path := range paths {
		if _, ok := t.files[path]; !ok && !strings.HasPrefix(path, runFolder) {
			t.files[path] = nil
		}
	}
	return nil
}

// readWatched returns the watched files that have a new version, which may be equal to the old one.
func (t *tree) readWatched(ctx context.Context, root *os.Root) (edits, error) {
	found := edits{}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for path, before := range t.files {
		if groupCtx.Err() != nil {
			break
		}
		group.Go(func() error {
			after, err := t.readVersion(root, path, before)
			if err != nil || after == before {
				return err
			}
			t.mu.Lock()
			defer t.mu.Unlock()
			found[path] = edit{before: before, after: after}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return found, ctx.Err()
}

// committedButIgnored lists the files that only git's index shows to be part of the project.
// Without git or a repository there are none.
func (t *tree) committedButIgnored(ctx context.Context) []string {
	out, _ := exec.CommandContext(ctx, "git", "-C", t.dir, "-c", "core.fsmonitor=", "ls-files", "-zci", "--exclude-standard").Output()
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 })
}

// track returns the earlier state of a path that scan may not list, unless that is watched already.
// It does not overlap scan.
func (t *tree) track(path string) ([]fileState, error) {
	if _, ok := t.files[path]; ok {
		return nil, nil
	}
	root, err := os.OpenRoot(t.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	// A listed file that is not watched yet was made since the last scan, and had no earlier state.
	if ignored, err := walk.Ignored(root, path); err != nil || !ignored {
		return []fileState{newFileState(path, nil)}, err
	}
	v, err := t.readVersion(root, path, nil)
	return []fileState{newFileState(path, v)}, err
}

// readVersion returns a file's present version, which is before itself if nothing moved.
func (t *tree) readVersion(root *os.Root, path string, before *version) (*version, error) {
	info, err := root.Lstat(path)
	if err != nil {
		return nil, nil
	}
	isLink := info.Mode()&fs.ModeSymlink != 0
	if !isLink && !info.Mode().IsRegular() {
		return nil, nil
	}
	if slices.ContainsFunc(t.streams, func(stream fs.FileInfo) bool { return os.SameFile(stream, info) }) {
		return before, nil
	}
	v := newVersion(info)
	if before != nil && t.copied && before.info == nil {
		before.adopt(v)
	}
	if before != nil && !before.Racy && sameStat(before, v) {
		return before, nil
	}
	if info.Size() > maxKeptFile || t.private != nil && t.private(path, false) {
		return v, nil
	}
	data, err := readContent(root, path, isLink)
	if err != nil {
		return v, nil // unreadable, so its size and time must do
	}
	if before != nil && before.Copy.Sum == digest(data) {
		v.Copy = before.Copy
		return v, nil
	}
	return v, t.keep(v, data)
}

// readContent returns a file's bytes, or a link's target.
func readContent(root *os.Root, path string, isLink bool) ([]byte, error) {
	if !isLink {
		return root.ReadFile(path)
	}
	target, err := root.Readlink(path)
	return []byte(target), err
}
