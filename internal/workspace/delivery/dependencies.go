package delivery

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/workspace/lockfiles"
)

// startManifests keeps the manifests of a round's start.
type startManifests struct {
	mu     sync.Mutex
	commit string
	files  lockfiles.Files
}

// ChangesManifests reports whether a manifest or a lockfile of commit differs from the user's.
func (c *Change) ChangesManifests(ctx context.Context, commit string) (bool, error) {
	start := c.Record().Start
	// The commit that was last asked about is near, while the start falls further behind with each item of a batch.
	if last := c.lastComparison.Load(); last != nil && last.start == start {
		differ, err := c.manifestsDiffer(ctx, last.commit, commit)
		if err == nil && !differ {
			c.lastComparison.Store(&comparison{start: start, commit: commit, differ: last.differ})
			return last.differ, nil
		}
	}
	differ, err := c.manifestsDiffer(ctx, start, commit)
	if err == nil {
		c.lastComparison.Store(&comparison{start: start, commit: commit, differ: differ})
	}
	return differ, err
}

// A comparison is an answer of [Change.ChangesManifests].
type comparison struct {
	start, commit string
	differ        bool
}

func (c *Change) manifestsDiffer(ctx context.Context, from, to string) (bool, error) {
	changed, err := c.Store.ChangedPaths(ctx, from, to)
	changed = slices.DeleteFunc(changed, lockfiles.IsSetting)
	if err != nil || len(changed) == 0 {
		return false, err
	}
	users, err := c.UsersManifests(ctx)
	return slices.ContainsFunc(changed, func(name string) bool {
		_, isRead := users[name]
		return isRead || lockfiles.Watched(name)
	}), err
}

// UsersManifests returns the manifests, lockfiles and tool settings with which the round started. The caller must not alter them.
func (c *Change) UsersManifests(ctx context.Context) (lockfiles.Files, error) {
	start := c.Record().Start
	kept := &c.startManifests
	kept.mu.Lock()
	defer kept.mu.Unlock()
	if kept.commit != start {
		files, err := c.loadManifests(ctx, start)
		if err != nil {
			return nil, err
		}
		kept.commit = start
		kept.files = files
	}
	return kept.files, nil
}

// Manifests is [Change.UsersManifests] for a later commit. Where only settings differ, it returns the user's.
func (c *Change) Manifests(ctx context.Context, commit string) (lockfiles.Files, error) {
	changed, err := c.ChangesManifests(ctx, commit)
	if err != nil {
		return nil, err
	}
	if !changed {
		return c.UsersManifests(ctx)
	}
	return c.loadManifests(ctx, commit)
}

func (c *Change) loadManifests(ctx context.Context, commit string) (lockfiles.Files, error) {
	listing, err := c.Store.List(ctx, commit)
	if err != nil {
		return nil, err
	}
	files := lockfiles.Load(lockfiles.Source{Names: listing.Paths, Read: func(name string) (string, bool) {
		content, exists, readErr := listing.Read(ctx, name)
		err = errors.Join(err, readErr)
		return content, exists
	}})
	return files, err
}

// dependencies returns those that commit adds to the user's.
func (c *Change) dependencies(ctx context.Context, commit string) ([]changeset.Dependencies, error) {
	changed, err := c.ChangesManifests(ctx, commit)
	if err != nil || !changed {
		return nil, err
	}
	before, err := c.UsersManifests(ctx)
	if err != nil {
		return nil, err
	}
	after, err := c.loadManifests(ctx, commit)
	return lockfiles.Added(before, after, c.Store.Prefix()), err
}
