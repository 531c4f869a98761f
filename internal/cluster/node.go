package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/gitstore"
)

const (
	// idleTime is how long a batch stays ready on a node after its last work there.
	idleTime = 5 * time.Minute
	// maxProblem keeps an error short, since it passes through the engine.
	maxProblem = 1000
)

// Node is one machine's part in a cluster. Its methods are safe for concurrent use, and it must be closed.
type Node struct {
	// Name tells the submitter which machine a problem is on.
	Name string
	Env  configs.Env
	// ConfigFile is laid over all that is submitted.
	ConfigFile string
	// Remote, if set, is used in place of the address that a batch gives.
	Remote string
	// Dir is the folder in which it was started. Git's credentials there serve Remote, or else that folder's origin.
	Dir string
	// Parallel is how many attempts it makes at once, and Lands whether it may be the lander.
	Parallel int
	Lands    bool
	// Trust takes all that is submitted, and Yes approves every command that no rule denies.
	Trust, Yes bool
	Log        zerolog.Logger

	fitness fitness

	mu       sync.Mutex
	replicas map[Ref]*sharedReplica
}

// sharedReplica is a replica with a count of those who use it. The node's lock guards users and idle.
type sharedReplica struct {
	open  func() (*replica, error)
	users int
	// idle closes the replica, and runs while it has no users.
	idle *time.Timer
}

var namePattern = regexp.MustCompile(`^\w[\w-]{0,99}$`)

// validName reports whether an id from another machine is safe in a path and a ref.
func validName(id string) bool { return namePattern.MatchString(id) }

// digest is not shortened, so that nobody can search for another value with the digest of a trusted one.
func digest(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s))) }

func (n *Node) state() runs.State { return runs.State(n.Env.StateDir()) }

// writePrivate writes a file that only its owner can read, and makes its folders.
func writePrivate(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o600)
}

// withReplica calls use with the replica of a submission, which is opened if need be.
func (n *Node) withReplica(ctx context.Context, ref Ref, use func(*replica) error) error {
	shared := n.acquire(ctx, ref)
	r, err := shared.open()
	if err != nil {
		n.forget(ref, shared)
		return err
	}
	defer n.release(ref, shared)
	return use(r)
}

// serve is withReplica for the engine's work. Its error is what the submitter is told.
func (n *Node) serve(ctx context.Context, ref Ref, work func(*replica) error) error {
	var converter *gitstore.Converter
	err := n.withReplica(ctx, ref, func(r *replica) error {
		converter = r.converter
		return work(r)
	})
	switch {
	case err == nil:
		return nil
	case converter.Seals(): // the error may quote an encrypted file, and must not be cut once it is sealed
		n.Log.Info().Str("batch", ref.Batch).Msg(err.Error())
		return fmt.Errorf("the worker %s: %s", n.Name, converter.Seal(text.Clip(err.Error(), maxProblem)))
	}
	return errors.New(text.Clip(fmt.Sprintf("the worker %s: %v", n.Name, err), maxProblem))
}

func (n *Node) acquire(ctx context.Context, ref Ref) *sharedReplica {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.replicas == nil {
		n.replicas = map[Ref]*sharedReplica{}
	}
	shared := n.replicas[ref]
	if shared == nil {
		shared = &sharedReplica{open: sync.OnceValues(func() (*replica, error) {
			n.evict(func(other Ref) bool { return other != ref }) // their warm slots may serve this one
			return n.openReplica(ctx, ref)
		})}
		n.replicas[ref] = shared
	}
	shared.users++
	if shared.idle != nil {
		shared.idle.Stop()
	}
	return shared
}

func (n *Node) release(ref Ref, shared *sharedReplica) {
	n.mu.Lock()
	defer n.mu.Unlock()
	shared.users--
	if shared.users == 0 {
		shared.idle = time.AfterFunc(idleTime, func() { n.evict(func(other Ref) bool { return other == ref }) })
	}
}

// forget drops a replica that could not be opened, so that the next try starts afresh.
func (n *Node) forget(ref Ref, shared *sharedReplica) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.replicas[ref] == shared {
		delete(n.replicas, ref)
	}
}

// evict closes the chosen replicas that nobody uses.
func (n *Node) evict(chosen func(Ref) bool) {
	var unused []*sharedReplica
	n.mu.Lock()
	for ref, shared := range n.replicas {
		if shared.users == 0 && chosen(ref) {
			shared.idle.Stop()
			unused = append(unused, shared)
			delete(n.replicas, ref)
		}
	}
	n.mu.Unlock()
	for _, shared := range unused {
		r, _ := shared.open() // one that failed has been forgotten
		if err := r.close(); err != nil {
			n.Log.Warn().Msg(err.Error())
		}
	}
}

// Close lets go of all batches. No work may be under way.
func (n *Node) Close() { n.evict(func(Ref) bool { return true }) }

// Turns returns a page of a submission's turns. The error may be a [Refusal].
func (n *Node) Turns(ctx context.Context, page Page) (turns []Turn, err error) {
	err = n.serveAsLander(ctx, page.Ref, func(r *replica) error {
		all := r.job.Turns
		from := min(max(page.From, 0), len(all))
		count := min(max(page.N, 0), len(all)-from)
		turns = all[from : from+count]
		return nil
	})
	return turns, err
}
