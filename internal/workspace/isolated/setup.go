package isolated

import (
	"context"
	"path/filepath"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/reads"
	"github.com/muster/muster/internal/workspace/deps"
)

// withoutChanges returns how the setup command gets the user's own files in c, which has those of commit on head.
// changed are the paths in which the two differ.
func (w *Workspace) withoutChanges(c *checkout, commit, head string, changed []string) deps.WithoutChanges {
	return func(ctx context.Context, run func() error) (bool, error) {
		start := w.Record().Start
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
		_, err := w.checkOut(ctx, c, commit, head)
		return read == nil || *read, err
	}
}
