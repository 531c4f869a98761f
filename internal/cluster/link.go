package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// The refs of a batch.
const (
	refStart  = "start"
	refJob    = "job"
	refTip    = "tip"
	refLedger = "ledger"
	refItems  = "items/"
)

const (
	// maxOutage is how long a remote may be down before work that needs it gives up. It is long, since paid work waits on it.
	maxOutage = 2 * time.Minute
	// The wait between tries doubles from firstRetry, which covers a locked ref, to lastRetry, which spares a server that is starting.
	firstRetry = 50 * time.Millisecond
	lastRetry  = 10 * time.Second
	// refsPerPush keeps a command line within its limit.
	refsPerPush = 200
)

var errGone = errors.New("the batch's refs are not on the remote: it has been delivered or discarded, or this is another remote")

func refPrefix(id string) string { return "refs/muster/" + id + "/" }

// refStage has a suffix, so that it does not begin another item's name.
func refStage(agent string) string { return refItems + agent + ".stage" }

// link is one machine's connection to a batch's refs.
type link struct {
	store   *gitstore.Store
	remote  *gitstore.Remote
	address string
	// converter stands between the store's commits and the remote's. It is nil if the project has no filters.
	converter *gitstore.Converter
}

// fetch brings the refs whose names begin with any of prefixes, and returns their commits by name.
func (l link) fetch(ctx context.Context, prefixes ...string) (map[string]string, error) {
	var refs map[string]string
	err := l.retry(ctx, func() (err error) {
		refs, err = l.remote.Fetch(ctx, prefixes...)
		return err
	})
	return refs, err
}

// fetchRequired is fetch for a ref that every batch has, and perhaps others. Without that ref, the error is errGone.
func (l link) fetchRequired(ctx context.Context, required string, others ...string) (map[string]string, error) {
	refs, err := l.fetch(ctx, append([]string{required}, others...)...)
	if err != nil {
		return nil, err
	}
	if refs[required] == "" {
		return nil, errGone
	}
	return refs, nil
}

// push makes any number of moves. It makes the others only if it makes the first.
func (l link) push(ctx context.Context, moves ...gitstore.Move) error {
	for some := range slices.Chunk(moves, refsPerPush) {
		if err := l.retry(ctx, func() error { return l.remote.Push(ctx, some...) }); err != nil {
			return err
		}
	}
	return nil
}

// retry repeats a transfer that fails, for up to maxOutage.
func (l link) retry(ctx context.Context, transfer func() error) error {
	deadline := time.Now().Add(maxOutage)
	wait := firstRetry
	for {
		err := transfer()
		if err == nil || errors.Is(err, gitstore.ErrMoved) || time.Now().After(deadline) {
			return l.explain(err)
		}
		sleep(ctx, wait)
		if ctx.Err() != nil {
			return l.explain(err)
		}
		wait = min(2*wait, lastRetry)
	}
}

// deleteRefs deletes all of the batch's refs.
func (l link) deleteRefs(ctx context.Context) error {
	refs, err := l.remote.List(ctx)
	if err != nil {
		return l.explain(err)
	}
	var moves []gitstore.Move
	for name := range refs {
		moves = append(moves, deletion(name))
	}
	for some := range slices.Chunk(moves, refsPerPush) {
		if err := l.remote.Push(ctx, some...); err != nil {
			return l.explain(err)
		}
	}
	return nil
}

func deletion(ref string) gitstore.Move { return gitstore.Move{Name: ref, Force: true} }

// explain names the remote in an error, and keeps its credentials out.
func (l link) explain(err error) error {
	if err == nil || errors.Is(err, gitstore.ErrMoved) {
		return err
	}
	return fmt.Errorf("the git remote %s: %s", withoutCredentials(l.address), l.withoutSecrets(err))
}

// withoutSecrets returns the text of an error without the remote's credentials.
func (l link) withoutSecrets(err error) string {
	redact := secret.Redactor(secret.InURL(l.address))
	return redact(strings.ReplaceAll(err.Error(), l.address, withoutCredentials(l.address)))
}

// withoutCredentials returns an address that may be shown. It keeps the user of an ssh address, who is no secret.
func withoutCredentials(address string) string {
	scheme, location, isURL := strings.Cut(address, "://")
	authority, _, _ := strings.Cut(location, "/")
	at := strings.LastIndex(authority, "@")
	if !isURL || at < 0 {
		return address
	}
	hasPassword := strings.Contains(authority[:at], ":")
	if !hasPassword && !strings.HasPrefix(scheme, "http") {
		return address
	}
	return scheme + "://" + location[at+1:]
}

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
