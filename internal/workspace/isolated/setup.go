package isolated

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/reads"
	"github.com/muster/muster/internal/workspace/deps"
)

// withoutChanges returns how the setup command gets the user's own files in c, which has those of commit on head.
func (w *Workspace) withoutChanges(c *checkout, commit, head string) deps.WithoutChanges {
	return func(ctx context.Context, run func() error) (bool, error) {
		start := w.Record().Start
		changed, err := w.Store.ChangedPaths(ctx, start, commit)
		if err != nil {
			return false, err
		}
		if _, err := w.checkOut(ctx, c, start, start); err != nil {
			return false, err
		}
		// A command finds a new file by listing the folder that it would be in.
		watched := make([]string, len(changed))
		for i, path := range changed {
			watched[i] = filepath.Join(c.top, path)
			for !ondisk.Exists(watched[i]) {
				watched[i] = filepath.Dir(watched[i])
			}
		}
		reads.Reset(watched)
		if err := run(); err != nil {
			return false, err
		}
		read := reads.Any(watched)
		installed, err := w.Store.NewDependencies(ctx, c.top, start)
		if err != nil {
			return false, err
		}
		return read == nil || *read, c.keeping(installed, func() error {
			_, err := w.checkOut(ctx, c, commit, head)
			return err
		})
	}
}

// keeping has some folders of c out of the way during a checkout, which removes all that git does not ignore.
func (c *checkout) keeping(folders []string, checkOut func() error) error {
	root, err := os.OpenRoot(c.slot.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	top := filepath.Join(treeFolder, filepath.Base(c.top))
	aside := func(i int) string { return fmt.Sprint("kept-", i) }
	for i, folder := range folders {
		if err := errors.Join(root.RemoveAll(aside(i)), root.Rename(filepath.Join(top, folder), aside(i))); err != nil {
			return err
		}
	}
	if err := checkOut(); err != nil {
		return err
	}
	for i, folder := range folders {
		// If a worker's files have taken its place, those count, and the check finds out what is missing.
		_ = root.Rename(aside(i), filepath.Join(top, folder))
	}
	return nil
}
