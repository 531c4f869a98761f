package gitstore

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/muster/muster/internal/text"
)

const (
	// lfsFilter is the one filter that is known to hide nothing: its objects go to the remote too.
	lfsFilter = "lfs"
	// lfsRemote is the name by which git-lfs knows a [Remote].
	lfsRemote = "muster"
	// objectsPerUpload keeps a command line within its limit.
	objectsPerUpload = 200
)

var lfsPointer = text.Regexp(`(?m)^oid sha256:([0-9a-f]{64})$`)

// lfsQueue has the ids of the LFS objects that the remote may lack. Its lock is held during an upload, so that no push overtakes one.
type lfsQueue struct {
	sync.Mutex
	ids []string
}

// withLFS has git-lfs use the remote, and keep its objects until that is closed.
func (r *Remote) withLFS(g git) git {
	// The storage is relative, since git-lfs applies it to a remote that is a folder too.
	return g.config("lfs.storage=lfs", "remote."+lfsRemote+".url="+r.address, "remote.lfsdefault="+lfsRemote)
}

// findLFSServer takes the server from the project's .lfsconfig, which git-lfs does not see here, unless the user has set one.
func (r *Remote) findLFSServer(ctx context.Context) error {
	own, err := r.git.optional(ctx, "config", "--get", "lfs.url")
	file := filepath.Join(r.store.top, ".lfsconfig")
	if err != nil || own != "" || !exists(file) {
		return err
	}
	url, err := r.git.optional(ctx, "config", "--file", file, "--get", "lfs.url")
	if url != "" {
		r.git = r.git.config("lfs.url=" + url)
	}
	return err
}

// queueLFS notes the objects behind pointers. One that was a pointer already has no object here.
func (r *Remote) queueLFS(ctx context.Context, pointers []delta) error {
	r.lfs.Lock()
	defer r.lfs.Unlock()
	for _, d := range pointers {
		pointer, err := r.store.content(ctx, d.to)
		if err != nil {
			return fmt.Errorf("read the LFS pointer of %s: %w", d.path, err)
		}
		match := lfsPointer().FindSubmatch(pointer)
		if match == nil { // an empty file has none
			continue
		}
		id := string(match[1])
		if exists(filepath.Join(r.gitDir, "lfs", "objects", id[:2], id[2:4], id)) {
			r.lfs.ids = append(r.lfs.ids, id)
		}
	}
	return nil
}

// uploadLFS does what the pre-push hook of git-lfs would.
func (r *Remote) uploadLFS(ctx context.Context) error {
	r.lfs.Lock()
	defer r.lfs.Unlock()
	if err := pushLFS(ctx, r.withLFS(r.git), r.lfs.ids); err != nil {
		return err
	}
	r.lfs.ids = nil
	return nil
}

// pushLFS uploads objects to the remote that g knows as lfsRemote.
func pushLFS(ctx context.Context, g git, ids []string) error {
	for some := range slices.Chunk(ids, objectsPerUpload) {
		if err := g.run(ctx, append([]string{"lfs", "push", "--object-id", lfsRemote}, some...)...); err != nil {
			return fmt.Errorf("upload the LFS files, which needs a remote that takes them: %w", err)
		}
	}
	return nil
}
