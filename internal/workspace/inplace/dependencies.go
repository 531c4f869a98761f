package inplace

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"sync"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/wholefile"
	"github.com/muster/muster/internal/workspace/lockfiles"
)

// usersFile keeps the manifests as they were before the first writer, for a resumed run.
const usersFile = "manifests.gob"

// resolver keeps the project's lockfiles in step. It is shared with the nested workspaces.
type resolver struct {
	mu sync.Mutex
	lockfiles.Checkout
	// written are the paths that file tools wrote, from the top of the repository.
	written []string
}

// UsePackages lets the workspace run package managers. It is called before any slot is claimed.
func (w *Workspace) UsePackages(runner lockfiles.Runner) {
	folders := ondisk.Ancestors(w.tree.dir)
	top := folders[len(folders)-1]
	prefix, _ := filepath.Rel(top, w.tree.dir) // top encloses it
	w.resolver.Checkout = lockfiles.Checkout{
		Runner:   runner,
		Top:      top,
		UsersTop: top,
		Prefix:   filepath.ToSlash(prefix),
		Scratch:  filepath.Join(w.tree.spoolDir, lockfiles.ScratchFolder),
	}
}

// rememberUsers reads the user's manifests, from the project if no writer has been at it yet.
func (r *resolver) rememberUsers(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Run == nil || r.Users != nil {
		return nil
	}
	users, err := r.loadUsers(ctx)
	if err != nil {
		return fmt.Errorf("record the project's dependencies: %w", err)
	}
	r.Users = users
	r.Accepted = users
	return nil
}

func (r *resolver) loadUsers(ctx context.Context) (lockfiles.Files, error) {
	name := filepath.Join(r.Scratch, usersFile)
	saved, err := os.Open(name)
	if err == nil {
		users := lockfiles.Files{}
		return users, errors.Join(gob.NewDecoder(saved).Decode(&users), saved.Close())
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	users, err := lockfiles.LoadFolder(ctx, r.Top)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(r.Scratch, 0o700); err != nil {
		return nil, err
	}
	return users, wholefile.Write(name, func(w io.Writer) error { return gob.NewEncoder(w).Encode(users.WithoutSettings()) })
}

func (r *resolver) track(rel string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if name := path.Join(r.Prefix, rel); r.Run != nil && lockfiles.Watched(name) {
		r.written = append(r.written, name)
	}
}

func (s *slot) Resolve(ctx context.Context, final bool) (changeset.Resolution, error) {
	r := &s.w.resolver
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Users == nil || !s.open {
		return changeset.Resolution{}, nil
	}
	return r.Resolve(ctx, lockfiles.Changes{Written: r.written, Search: final}, final)
}

// added returns the dependencies that the run has added.
func (r *resolver) added(ctx context.Context) ([]changeset.Dependencies, error) {
	if err := r.rememberUsers(ctx); err != nil || r.Users == nil {
		return nil, err
	}
	now, err := lockfiles.LoadFolder(ctx, r.Top)
	if err != nil || maps.Equal(now, r.Users) {
		return nil, err
	}
	return lockfiles.Added(r.Users, now, r.Prefix), nil
}
