package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/text"
)

// idleTime is how long a batch stays ready on a node after its last work there.
const idleTime = 5 * time.Minute

var errGone = errors.New("the batch's refs are not on the remote: it has been delivered or discarded, or this is another remote")

// Node is one machine's part in a cluster. Its methods are safe for concurrent use, and it must be closed.
type Node struct {
	// Name tells the submitter which machine a problem is on.
	Name string
	Env  configs.Env
	// ConfigFile is laid over all that is submitted.
	ConfigFile string
	// Remote, if set, is used in place of the address that a batch gives.
	Remote string
	// Parallel is how many attempts it makes at once, and Lands whether it may be the lander.
	Parallel int
	Lands    bool
	// Trust takes all that is submitted, and Yes approves every command that no rule denies.
	Trust, Yes bool
	Log        zerolog.Logger

	mu     sync.Mutex
	places map[Ref]*tenancy
}

// tenancy is a place with those who use it. The node's lock guards users and idle.
type tenancy struct {
	open  func() (*place, error)
	users int
	idle  *time.Timer
}

var namePattern = regexp.MustCompile(`^\w[\w-]{0,99}$`)

// validName reports whether an id from another machine is safe in a path and a ref.
func validName(id string) bool { return namePattern.MatchString(id) }

// digest is whole, so that nobody can search for another value that a trusted one's stands for.
func digest(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s))) }

// problem is an error as the submitter is told of it: short, since it passes through the engine.
func (n *Node) problem(err error) string {
	return text.Clip(fmt.Sprintf("the worker %s: %v", n.Name, err), 1000)
}

// with calls use with the place of a submission, which is opened if need be.
func (n *Node) with(ctx context.Context, ref Ref, use func(*place) error) error {
	n.mu.Lock()
	t := n.places[ref]
	if t == nil {
		if n.places == nil {
			n.places = map[Ref]*tenancy{}
		}
		t = &tenancy{open: sync.OnceValues(func() (*place, error) {
			n.evict(func(other Ref) bool { return other != ref }) // its warm slots may serve this one
			return n.open(ctx, ref)
		})}
		n.places[ref] = t
	}
	if t.users++; t.idle != nil {
		t.idle.Stop()
	}
	n.mu.Unlock()

	p, err := t.open()
	if err == nil {
		err = use(p)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if t.users--; p == nil && n.places[ref] == t {
		delete(n.places, ref) // the next try starts afresh
	} else if p != nil && t.users == 0 {
		t.idle = time.AfterFunc(idleTime, func() { n.evict(func(other Ref) bool { return other == ref }) })
	}
	return err
}

// evict closes the chosen places that nobody uses.
func (n *Node) evict(chosen func(Ref) bool) {
	var idle []*tenancy
	n.mu.Lock()
	for ref, t := range n.places {
		if t.users == 0 && chosen(ref) {
			t.idle.Stop()
			idle = append(idle, t)
			delete(n.places, ref)
		}
	}
	n.mu.Unlock()
	for _, t := range idle {
		p, _ := t.open() // one that failed is not kept
		if err := p.close(); err != nil {
			n.Log.Warn().Msg(err.Error())
		}
	}
}

// Close lets go of all batches. No work may be under way.
func (n *Node) Close() { n.evict(func(Ref) bool { return true }) }

// Turns returns a page of a submission's turns.
func (n *Node) Turns(ctx context.Context, page Page) (turns []Turn, err error) {
	err = n.with(ctx, page.Ref, func(p *place) error {
		turns = p.job.Turns[min(max(page.From, 0), len(p.job.Turns)):]
		turns = turns[:min(max(page.N, 0), len(turns))]
		return nil
	})
	if err != nil {
		return nil, errors.New(n.problem(err))
	}
	return turns, nil
}
