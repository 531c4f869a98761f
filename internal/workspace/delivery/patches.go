package delivery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/files/wholefile"
	"github.com/muster/muster/internal/state/runs"
)

const patchesDir = "patches"

func (c *Change) patchPath(file string) string { return filepath.Join(c.run.Dir, patchesDir, file) }

// Keep saves from..to as the patch of the given name, in place of an earlier one, and returns its path.
// paths, if any, narrow it.
func (c *Change) Keep(ctx context.Context, name, from, to string, paths ...string) (string, error) {
	file := name + ".patch"
	path := c.patchPath(file)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", fmt.Errorf("save a patch: %w", err)
	}
	err := wholefile.Write(path, func(w io.Writer) error { return c.Store.Patch(ctx, w, from, to, paths...) })
	if err != nil {
		return "", fmt.Errorf("save a patch: %w", err)
	}
	return path, c.listPatch(file)
}

// Drop forgets the patches of the given names, if there are any, once their work is somewhere else.
func (r *Record) Drop(names ...string) {
	r.Patches = slices.DeleteFunc(r.Patches, func(file string) bool {
		name, ok := strings.CutSuffix(file, ".patch")
		return ok && slices.Contains(names, name)
	})
}

// Patches returns the paths of the saved patches.
func (c *Change) Patches() []string { return c.Record().PatchPaths(c.run) }

// PatchPaths is [Change.Patches] for the record of run.
func (r Record) PatchPaths(run runs.Run) (paths []string) {
	for _, file := range r.Patches {
		paths = append(paths, filepath.Join(run.Dir, patchesDir, file))
	}
	return paths
}

// KeepFiles moves files that no commit can carry out of the slot at top, and returns the folder that has them.
func (c *Change) KeepFiles(name, top string, paths []string) (string, error) {
	folder := name + "-files"
	for _, path := range paths {
		if !filepath.IsLocal(path) || throughLink(top, path) || throughLink(c.patchPath(folder), path) {
			continue
		}
		err := moveOver(filepath.Join(top, path), filepath.Join(c.patchPath(folder), path))
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return "", fmt.Errorf("keep a file that cannot be delivered: %w", err)
		}
	}
	return c.patchPath(folder), c.listPatch(folder)
}

// moveOver renames from to to, in place of whatever is there.
func moveOver(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	return os.Rename(from, to)
}

// throughLink reports whether a folder on the way from top to path is a link, which a worker may have aimed anywhere.
func throughLink(top, path string) bool {
	for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
		if info, err := os.Lstat(filepath.Join(top, dir)); err == nil && !info.IsDir() {
			return true
		}
	}
	return false
}

// listPatch adds a file of the patches folder to the record.
func (c *Change) listPatch(file string) error {
	return c.Update(func(r *Record) {
		if !slices.Contains(r.Patches, file) {
			r.Patches = append(r.Patches, file)
		}
	})
}

// EachPatch passes to see the patches of the run's change, less what was undone. A run with no recorded change has none.
func EachPatch(ctx context.Context, state runs.State, run runs.Run, env []string, see func(patch string)) (err error) {
	if !Recorded(run) {
		return nil
	}
	change, err := Open(ctx, state, run, env)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, change.Close()) }()
	return change.Diff(ctx, false, func(patch string, _ []changeset.FileChange) { see(patch) })
}
