package delivery

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/gofrs/flock"

	"github.com/muster/muster/internal/files/output"
	"github.com/muster/muster/internal/files/wholefile"
	"github.com/muster/muster/internal/state/runs"
)

// This file writes the patch that --patch names.

// replacedFile, in a run's folder, keeps the older patch that the run's own took the place of.
const replacedFile = "replaced.patch"

func digest(patch []byte) string { return fmt.Sprintf("%.16x", sha256.Sum256(patch)) }

func (c *Change) writePatch(ctx context.Context, path, from, to string, notify func(string)) error {
	var patch bytes.Buffer
	if err := c.Store.Patch(ctx, &patch, from, to); err != nil {
		return err
	}
	if err := WritePatch(c.run, path, patch.Bytes(), notify); err != nil {
		return err
	}
	return c.Update(func(r *Record) { r.Exported = append(r.Exported, digest(patch.Bytes())) })
}

// WritePatch writes a run's patch to path. It replaces only a patch of the same run, or one that is older than the run and of which it keeps a copy.
func WritePatch(run runs.Run, path string, patch []byte, notify func(string)) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return os.WriteFile(path, patch, 0o666)
	}
	// A claim does not reach a run with another state folder. Such a run looks at the file under the same lock.
	lock := flock.New(path, flock.SetPermissions(0o666))
	if runtime.GOOS != "windows" { // there the lock would keep this process out too
		_ = lock.Lock() // a file system without locks is left with the claim
	}
	defer func() { _ = lock.Close() }()
	older, err := olderPatch(run, path, patch)
	if err != nil {
		return err
	}
	if len(older) > 0 {
		kept := filepath.Join(run.Dir, replacedFile)
		if err := wholefile.WriteBytes(kept, older); err != nil {
			return err
		}
		notify(fmt.Sprintf("%s held an older patch, which is now in %s", path, kept))
	}
	return os.WriteFile(path, patch, 0o666)
}

// olderPatch returns the content of path if that is a patch from before the run, and an error if the run
// must not overwrite it. next is what the run is about to write, if that is known.
func olderPatch(run runs.Run, path string, next []byte) ([]byte, error) {
	if err := output.Patch.Check(path); err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if errors.Is(err, os.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	present, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	record := recordOf(run)
	switch {
	case slices.Contains(record.Exported, digest(present)):
		return nil, nil
	case bytes.HasPrefix(next, present): // it is empty, or a write of this patch was cut short
		return nil, nil
	case run.Started.IsZero() || info.ModTime().Before(run.Started) || record.mayHaveWritten(path):
		return present, nil
	}
	return nil, fmt.Errorf("%s has been written since the run began, so muster does not overwrite it; name another file with muster apply --patch, or remove that one", path)
}

// mayHaveWritten reports whether an earlier release, which kept no digests, wrote the run's patch to path.
func (r Record) mayHaveWritten(path string) bool {
	_, delivered := r.Receipts[Target{Patch: path}.to()]
	return delivered && len(r.Exported) == 0
}
