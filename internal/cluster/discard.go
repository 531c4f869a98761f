package cluster

import (
	"context"
	"os"
	"path/filepath"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// Discard deletes the refs of a batch that has stopped, with the credentials of the repository at dir.
func Discard(ctx context.Context, id, dir, remote string, env configs.Env) (err error) {
	var l link
	if l.address, err = gitstore.Address(ctx, dir, remote, env); err != nil {
		return err
	}
	temp, err := os.MkdirTemp("", "muster-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(temp) }() // it holds nothing
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if l.store, err = gitstore.Open(ctx, gitstore.Options{Project: dir, Dir: temp, Env: env}); err != nil {
		return err
	}
	defer l.store.Close()
	if l.remote, err = l.store.Remote(ctx, l.address, refPrefix(id), env); err != nil {
		return err
	}
	defer l.remote.Close()
	return l.wipe(ctx)
}

// wipe deletes all of the batch's refs.
func (l link) wipe(ctx context.Context) error {
	const perPush = 200 // a command line has a limit
	refs, err := l.remote.List(ctx)
	var moves []gitstore.Move
	for name := range refs {
		moves = append(moves, gitstore.Move{Name: name, Force: true})
	}
	for ; err == nil && len(moves) > 0; moves = moves[min(len(moves), perPush):] {
		err = l.remote.Push(ctx, moves[:min(len(moves), perPush)]...)
	}
	return l.explain(err)
}
