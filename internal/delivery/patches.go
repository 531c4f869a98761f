package delivery

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
)

func (c *Change) patchPath(file string) string { return filepath.Join(c.run.Dir, "patches", file) }

// Keep saves from..to as the patch of the given name, in place of an earlier one, and returns its path.
// paths, if any, narrow it.
func (c *Change) Keep(ctx context.Context, name, from, to string, paths ...string) (string, error) {
	file := name + ".patch"
	err := os.MkdirAll(filepath.Dir(c.patchPath(file)), 0o700)
	if err == nil {
		err = replaceFile(c.patchPath(file), func(w io.Writer) error { return c.Store.Patch(ctx, w, from, to, paths...) })
	}
	if err != nil {
		return "", fmt.Errorf("save a patch: %w", err)
	}
	return c.patchPath(file), c.Update(func(r *Record) {
		if !slices.Contains(r.Patches, file) {
			r.Patches = append(r.Patches, file)
		}
	})
}

// Drop removes the patch of the given name, if there is one, once its work is somewhere else.
func (c *Change) Drop(name string) error {
	file := name + ".patch"
	if !slices.Contains(c.Record().Patches, file) {
		return nil
	}
	err := c.Update(func(r *Record) { r.Patches = slices.DeleteFunc(r.Patches, func(f string) bool { return f == file }) })
	if err == nil {
		_ = os.Remove(c.patchPath(file)) // a leftover goes with the run's folder
	}
	return err
}

// Patches returns the paths of the saved patches.
func (c *Change) Patches() []string {
	var paths []string
	for _, file := range c.Record().Patches {
		paths = append(paths, c.patchPath(file))
	}
	return paths
}
