package inplace

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/walk"
)

const (
	// maxKeptFile and maxKept bound the copies from which lines are counted. Beyond them a
	// file is compared by its size and time alone.
	maxKeptFile = 4 << 20
	maxKept     = 1 << 30
	// racyWindow is the coarsest file time in common use. A file that was this fresh when it
	// was read may have changed again without its time showing it.
	racyWindow = 2 * time.Second
	// readers overlaps enough disk waits without holding many files in memory.
	readers = 8
)

// version is one state of a file. Nil is a file that does not exist.
type version struct {
	info   fs.FileInfo
	racy   bool
	kept   bool // whether sum, offset and size describe a copy in the spool
	sum    [sha256.Size]byte
	offset int64
	size   int
}

func sameStat(a, b fs.FileInfo) bool {
	return a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime()) && os.SameFile(a, b)
}

func (v *version) equal(w *version) bool {
	switch {
	case v == nil || w == nil:
		return v == w
	case v.kept && w.kept:
		return v.sum == w.sum && v.info.Mode() == w.info.Mode()
	}
	return sameStat(v.info, w.info)
}

// tree finds what changed in a folder between two looks, with or without git.
type tree struct {
	dir, spoolDir string
	// streams are muster's own output, which may be redirected into the project.
	streams []fs.FileInfo

	mu sync.Mutex
	// files has every path ever watched, so that a new ignore rule does not look like a deletion.
	files   map[string]*version
	spool   *os.File
	spooled int64
}

// scan returns the changes since the last scan. Calls do not overlap.
func (t *tree) scan(ctx context.Context) (edits, error) {
	root, err := os.OpenRoot(t.dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	paths, err := walk.Files(ctx, root, ".")
	if err != nil {
		return nil, err
	}
	if t.files == nil {
		t.files = map[string]*version{}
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
	for path, e := range found {
		t.files[path] = e.after
	}
	return edits{}.add(found), nil
}

// committedButIgnored lists the files that only git's index shows to be part of the project.
// Without git or a repository there are none.
func (t *tree) committedButIgnored(ctx context.Context) []string {
	out, _ := exec.CommandContext(ctx, "git", "-C", t.dir, "-c", "core.fsmonitor=false", "ls-files", "-zci", "--exclude-standard").Output()
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == 0 })
}

// track starts watching a path that scan may not list. It does not overlap scan.
func (t *tree) track(path string) error {
	if _, ok := t.files[path]; ok {
		return nil
	}
	root, err := os.OpenRoot(t.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	// A listed file that is not watched yet was made since the last scan, and had no earlier state.
	if ignored, err := walk.Ignored(root, path); err != nil || !ignored {
		t.files[path] = nil
		return err
	}
	t.files[path], err = t.look(root, path, nil)
	return err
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
	if before != nil && !before.racy && sameStat(before.info, info) {
		return before, nil
	}
	v := &version{info: info, racy: time.Since(info.ModTime()) < racyWindow}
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
	v.sum, v.size = sha256.Sum256(data), len(data)
	if before != nil && before.kept && before.sum == v.sum {
		v.kept, v.offset = true, before.offset
		return v, nil
	}
	return v, t.keep(v, data)
}

func (t *tree) keep(v *version, data []byte) (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.spooled > maxKept {
		return nil
	}
	if t.spool == nil {
		if t.spool, err = os.CreateTemp(t.spoolDir, "spool-"); err != nil {
			return fmt.Errorf("keep a copy of the project's files: %w", err)
		}
		_ = os.Remove(t.spool.Name()) // where the system allows, so that a crash leaves nothing behind
	}
	if _, err := t.spool.Write(data); err != nil {
		return fmt.Errorf("keep a copy of the project's files: %w", err)
	}
	v.kept, v.offset = true, t.spooled
	t.spooled += int64(len(data))
	return nil
}

// text returns a version's content, if it was kept and is not binary.
func (t *tree) text(v *version) (string, bool) {
	if v == nil {
		return "", true
	}
	if !v.kept {
		return "", false
	}
	data := make([]byte, v.size)
	_, err := t.spool.ReadAt(data, v.offset)
	return string(data), err == nil && !bytes.Contains(data, []byte{0})
}

func (t *tree) close() {
	if t.spool != nil {
		_ = t.spool.Close()
		_ = os.Remove(t.spool.Name())
	}
}
