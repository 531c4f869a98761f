package cluster

import (
	"context"
	"os"
	"path/filepath"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// Discard deletes the refs of a batch that has stopped, with the credentials of the repository at dir.
func Discard(ctx context.Context, id, dir, remote string, env configs.Env) error {
	address, err := gitstore.Address(ctx, dir, remote, env)
	if err != nil {
		return err
	}
	project, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	temp, err := os.MkdirTemp("", "muster-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(temp) }() // it holds nothing

	l := link{address: address}
	l.store, err = gitstore.Open(ctx, gitstore.Options{Project: project, Dir: temp, Env: env})
	if err != nil {
		return err
	}
	defer l.store.Close()
	l.remote, err = l.store.Remote(ctx, address, refPrefix(id), env)
	if err != nil {
		return err
	}
	defer l.remote.Close()
	return l.deleteRefs(ctx)
}
