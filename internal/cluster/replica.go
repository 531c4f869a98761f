package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/app/cleanup"
	"github.com/muster/muster/internal/app/commands"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/deps"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/isolated"
	"github.com/muster/muster/internal/workspace/lockfiles"
	"github.com/muster/muster/internal/workspace/slots"
	"github.com/muster/muster/internal/workspace/verify"
)

// folderDigits of a digest name a folder. They are few, since some systems allow only short paths.
const folderDigits = 12

// replica is a submission on one node: a copy of the submitter's files, which is the project
// there. Its path is stable from batch to batch, so that slots and build caches stay warm.
type replica struct {
	link
	node *Node
	ref  Ref
	job  *job
	slot *slots.Slot
	// caller is the folder whose git credentials may be sent to the remote, or "".
	caller string
	// run has a folder for long output and the workspaces' records, and no journal.
	run     runs.Run
	closers []func() error

	// These are set by prepare, under its lock.
	preparing sync.Mutex
	items     *app.ItemRunner
	commands  commands.Policy
	verifier  verify.Verifier
	deps      deps.Spec
	packages  lockfiles.Runner
	// workspace is where all attempts work.
	workspace *isolated.Workspace
	// hasItemPrograms is guarded by that lock too.
	hasItemPrograms bool

	// landing is held during a round, and guards lander, which is the workspace with the landing queue.
	landing sync.Mutex
	lander  *isolated.Workspace

	notices noticeQueue
	// agentLocks has a semaphore for each agent, which its attempt holds.
	agentLocks sync.Map

	// tipLock guards tip, the latest that is known here, and inTip, the tips that it is known to include.
	tipLock sync.Mutex
	tip     string
	inTip   map[string]bool
}

// valid reports whether the names in a ref from another machine are safe in paths.
func (r Ref) valid() bool {
	nameIsOneFolder := filepath.IsLocal(r.Name) && r.Name == filepath.Base(r.Name) && r.Name != "."
	return validName(r.Batch) && nameIsOneFolder && filepath.IsLocal(cmp.Or(r.Prefix, "."))
}

func (n *Node) openReplica(ctx context.Context, ref Ref) (*replica, error) {
	if !ref.valid() {
		return nil, errors.New("the batch has a name or folder that muster-cluster would not give it")
	}
	address, caller := n.accessTo(ctx, ref)
	r := &replica{
		link:   link{address: address},
		node:   n,
		ref:    ref,
		caller: caller,
		run:    runs.Run{ID: ref.Batch},
		inTip:  map[string]bool{},
	}
	for _, step := range []func(context.Context) error{r.clone, r.makeRunFolder, r.connect, r.fetchJob, r.joinFilters} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, r.close())
		}
	}
	return r, nil
}

// accessTo returns the node's own address of the remote of ref, which may have a token, and the node's folder, if the operator
// has chosen that remote. Any other address is the submitter's word, and must not get the credentials of that folder's repository.
func (n *Node) accessTo(ctx context.Context, ref Ref) (address, caller string) {
	if n.Remote != "" {
		return n.Remote, n.Dir
	}
	origin, err := gitstore.Address(ctx, n.Dir, "origin", n.Env)
	if err != nil || withoutCredentials(origin) != ref.Remote {
		return ref.Remote, ""
	}
	return origin, n.Dir
}

// clone puts the submitter's files in a slot of the cache.
func (r *replica) clone(ctx context.Context) error {
	n := r.node
	slot, err := slots.Acquire(filepath.Join(n.Env.CacheDir(), "cluster", digest(r.ref.Remote)[:folderDigits]))
	if err != nil {
		return err
	}
	r.slot = slot
	r.onClose(slot.Release)
	r.onClose(func() error { return cleanup.Routine(context.Background(), n.state(), n.Env) })

	top := filepath.Join(slot.Path, "tree", r.ref.Name)
	if err := gitstore.Clone(ctx, top, r.caller, r.address, refPrefix(r.ref.Batch)+refStart, r.ref.Start, n.Env); err != nil {
		return r.explain(err)
	}
	r.run.Project, err = projectIn(top, r.ref.Prefix)
	return err
}

// projectIn makes the project's folder, which git omits if it is empty, and refuses one that a link leads out of top.
func projectIn(top, prefix string) (string, error) {
	root, err := os.OpenRoot(top)
	if err != nil {
		return "", err
	}
	defer root.Close()
	if err := root.MkdirAll(cmp.Or(prefix, "."), 0o700); err != nil {
		return "", err
	}
	return filepath.Join(top, filepath.FromSlash(prefix)), nil
}

// makeRunFolder gives the folder a new name each time, which ends the reservations of the slots of a process that was killed.
func (r *replica) makeRunFolder(context.Context) error {
	parent := filepath.Join(string(r.node.state()), "cluster", digest(r.slot.Path)[:folderDigits])
	remove := func() error {
		_, err := slots.RemoveAll(parent)
		return err
	}
	if err := remove(); err != nil {
		return err
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	r.onClose(remove)
	var err error
	r.run.Dir, err = os.MkdirTemp(parent, "")
	return err
}

// connect opens the project's store, and its link to the remote.
func (r *replica) connect(ctx context.Context) error {
	env := r.node.Env
	project := r.node.state().Project(r.run.Project)
	release, err := project.Use()
	if err != nil {
		return err
	}
	r.onClose(release)
	r.store, err = gitstore.Open(ctx, gitstore.Options{Project: r.run.Project, Dir: project.Store(), Env: env})
	if err != nil {
		return err
	}
	r.remote, err = r.store.RemoteAs(ctx, r.caller, r.address, refPrefix(r.ref.Batch), env)
	if err != nil {
		return err
	}
	r.onClose(func() error {
		r.remote.Close()
		r.store.Close()
		return nil
	})
	return nil
}

func (r *replica) fetchJob(ctx context.Context) error {
	refs, err := r.fetch(ctx, refJob)
	if err != nil {
		return err
	}
	if refs[refJob] != r.ref.Job {
		return errors.New("the batch has been submitted again since, or discarded")
	}
	r.job, err = read[job](ctx, r.link, r.ref.Job)
	return err
}

// joinFilters gives the copy of the submitter's files their real content, as far as this machine has their filters.
func (r *replica) joinFilters(ctx context.Context) error {
	var err error
	r.converter, err = r.remote.Join(ctx, r.job.Filters, r.ref.Start, "")
	if err != nil {
		return r.explain(err)
	}
	if lack := r.converter.Lack(); lack != nil {
		notice := fmt.Sprintf("the worker %s %v; it sees and verifies those files as git stores them, and cannot change them", r.node.Name, r.withoutSecrets(lack))
		r.node.Log.Warn().Msg(notice)
		r.notices.put(notice)
	}
	return r.converter.CheckOut(ctx)
}

// onClose adds to what close does, in reverse order.
func (r *replica) onClose(closer func() error) { r.closers = append(r.closers, closer) }

func (r *replica) close() error {
	r.closeLander()
	var err error
	for _, closer := range slices.Backward(r.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

func (r *replica) agentLock(agent string) *semaphore.Weighted {
	lock, _ := r.agentLocks.LoadOrStore(agent, semaphore.NewWeighted(1))
	return lock.(*semaphore.Weighted)
}

// latestTip returns the latest tip here, which is the given one or later.
func (r *replica) latestTip(ctx context.Context, earliest string) (string, error) {
	r.tipLock.Lock()
	defer r.tipLock.Unlock()
	if r.inTip[earliest] {
		return r.tip, nil
	}
	refs, err := r.fetchRequired(ctx, refTip)
	if err != nil {
		return "", err
	}
	r.tip = refs[refTip]
	r.inTip[r.tip] = true
	r.inTip[earliest] = true
	return r.tip, nil
}

func (r *replica) sawTip(tip string) {
	r.tipLock.Lock()
	defer r.tipLock.Unlock()
	r.tip = tip
	r.inTip[tip] = true
}

// noticeQueue holds notices until something goes to the remote. It takes each text only once.
type noticeQueue struct {
	mu      sync.Mutex
	waiting []string
	seen    map[string]bool
}

func (q *noticeQueue) put(text string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.seen[text] {
		return
	}
	if q.seen == nil {
		q.seen = map[string]bool{}
	}
	q.seen[text] = true
	q.waiting = append(q.waiting, text)
}

func (q *noticeQueue) take() []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	texts := q.waiting
	q.waiting = nil
	return texts
}
