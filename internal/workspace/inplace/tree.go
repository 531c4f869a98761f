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

// tree finds what changed in a folder between two looks, with or without git.
type tree struct {
	dir, spoolDir string
	// copied says that the folder is made anew for each process, so that file times do not carry over.
	copied bool
	// streams are muster's own output, which may be redirected into the project.
	streams []fs.FileInfo

	mu sync.Mutex
	// files has every path ever watched, so that a new ignore rule does not look like a deletion.
	files   map[string]*version
	spool   *os.File
	spooled int64
}

// scan returns the files that differ from t.files, which it leaves for the caller to bring up to date.
// Calls do not overlap.
func (t *tree) scan(ctx context.Context) ([]sighting, error) {
	root, err := os.OpenRoot(t.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	paths, err := walk.Files(ctx, root, ".")
	if err != nil {
		return nil, err
	}
	if len(t.files) == 0 {
		paths = append(paths, t.committedButIgnored(ctx)...)
	}
	own, _ := filepath.Rel(t.dir, t.spoolDir) // the run's folder, should it lie in the project
	own = filepath.ToSlash(own) + "/"
	for _, path := range paths {
		if _, ok := t.files[path]; !ok && !strings.HasPrefix(path, own) {
			t.files[path] = nil
		}
	}

	found := edits{}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for path, before := range t.files {
		if groupCtx.Err() != nil {
			break
		}
		group.Go(func() error {
			after, err := t.look(root, path, before)
			if err == nil && after != before {
				t.mu.Lock()
				defer t.mu.Unlock()
				found[path] = edit{before, after}
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var changed []sighting
	for path, e := range found {
		if e.before.equal(e.after) {
			t.files[path] = e.after // only its time has moved
		} else {
			changed = append(changed, sight(path, e.after))
		}
	}
	return changed, nil
}

// committedButIgnored lists the files that only git's index shows to be part of the project.
// Without git or a repository there are none.
func (t *tree) committedButIgnored(ctx context.Context) []string {
	out, _ := exec.CommandContext(ctx, "git", "-C", t.dir, "-c", "core.fsmonitor=false", "ls-files", "-zci", "--exclude-standard").Output()
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 })
}

// track returns the earlier state of a path that scan may not list, unless that is watched already.
// It does not overlap scan.
func (t *tree) track(path string) ([]sighting, error) {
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
		return []sighting{sight(path, nil)}, err
	}
	v, err := t.look(root, path, nil)
	return []sighting{sight(path, v)}, err
}

// look returns a file's present version, which is before itself if nothing moved.
func (t *tree) look(root *os.Root, path string, before *version) (*version, error) {
	info, err := root.Lstat(path)
	if err != nil || !info.Mode().IsRegular() && info.Mode()&fs.ModeSymlink == 0 {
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
	if info.Size() > maxKeptFile {
		return v, nil
	}
	var data []byte
	if info.Mode().IsRegular() {
		data, err = root.ReadFile(path)
	} else {
		var target string
		target, err = root.Readlink(path)
		data = []byte(target)
	}
	if err != nil {
		return v, nil // unreadable, so its size and time must do
	}
	if before != nil && before.Copy.Sum == digest(data) {
		v.Copy = before.Copy
		return v, nil
	}
	return v, t.keep(v, data)
}
