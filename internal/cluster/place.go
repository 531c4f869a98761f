package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/app/cleanup"
	"github.com/muster/muster/internal/app/commands"
	"github.com/muster/muster/internal/batch/batchrun"
	"github.com/muster/muster/internal/batch/items"
	"github.com/muster/muster/internal/shell/permit"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/isolated"
	"github.com/muster/muster/internal/workspace/slots"
	"github.com/muster/muster/internal/workspace/verify"
	"github.com/muster/muster/orchestrator"
)

// folderDigits of a digest name a folder. Few, since some systems allow only short paths.
const folderDigits = 12

// place is a submission on one node: a copy of the submitter's files, which is the project
// there. Its path is stable from batch to batch, so that slots and build caches stay warm.
type place struct {
	link
	node *Node
	ref  Ref
	job  *job
	slot *slots.Slot
	// run has a folder for long output, and no journal.
	run     runs.Run
	closers []func() error

	// These are set by ready.
	readying sync.Mutex
	commands commands.Policy
	wiring   orchestrator.Config
	batch    *batchrun.Batch
	verifier verify.Verifier
	writes   bool
	// bench is where all attempts work, and offers has what each has handed in, by agent.
	bench  *isolated.Workspace
	offers sync.Map

	landing sync.Mutex
	lander  *isolated.Workspace

	notices mailbox
	agents  sync.Map // has a channel for each agent that works, closed when it stops

	fetchingTip sync.Mutex
	tips        map[string]bool // those that tip is known to have in it
	tip         string
}

func (n *Node) open(ctx context.Context, ref Ref) (_ *place, err error) {
	if !validName(ref.Batch) || !filepath.IsLocal(ref.Name) || ref.Name != filepath.Base(ref.Name) || ref.Name == "." || !filepath.IsLocal(cmp.Or(ref.Prefix, ".")) {
		return nil, errors.New("the batch has a name or folder that muster-cluster would not give it")
	}
	p := &place{node: n, ref: ref, link: link{address: cmp.Or(n.Remote, ref.Remote)}, tips: map[string]bool{}}
	defer func() {
		if err != nil {
			err = errors.Join(err, p.close())
		}
	}()
	key, state := digest(ref.Remote)[:folderDigits], runs.State(n.Env.StateDir())
	if p.slot, err = slots.Acquire(filepath.Join(n.Env.CacheDir(), "cluster", key)); err != nil {
		return nil, err
	}
	p.closers = append(p.closers, p.slot.Release, func() error { return cleanup.Routine(context.Background(), state, n.Env) })
	top := filepath.Join(p.slot.Path, "tree", ref.Name)
	if err := gitstore.Clone(ctx, top, p.address, refPrefix(ref.Batch)+refStart, ref.Start, n.Env); err != nil {
		return nil, p.explain(err)
	}
	if p.run.Project, err = projectIn(top, ref.Prefix); err != nil {
		return nil, err
	}
	// A new name each time ends the reservations of the slots of a process that was killed.
	scratch := filepath.Join(string(state), "cluster", digest(p.slot.Path)[:folderDigits])
	wipe := func() error { _, err := slots.RemoveAll(scratch); return err }
	if err := errors.Join(wipe(), os.MkdirAll(scratch, 0o700)); err != nil {
		return nil, err
	}
	p.closers, p.run.ID = append(p.closers, wipe), ref.Batch
	if p.run.Dir, err = os.MkdirTemp(scratch, ""); err != nil {
		return nil, err
	}
	project := state.Project(p.run.Project)
	release, err := project.Use()
	if err != nil {
		return nil, err
	}
	p.closers = append(p.closers, release)
	if p.store, err = gitstore.Open(ctx, gitstore.Options{Project: p.run.Project, Dir: project.Store(), Env: n.Env}); err != nil {
		return nil, err
	}
	if p.remote, err = p.store.Remote(ctx, p.address, refPrefix(ref.Batch), n.Env); err != nil {
		return nil, err
	}
	p.closers = append(p.closers, func() error { p.remote.Close(); p.store.Close(); return nil })
	if refs, err := p.fetch(ctx, refJob); err != nil || refs[refJob] != ref.Job {
		return nil, cmp.Or(err, errors.New("the batch has been submitted again since, or discarded"))
	}
	if p.job, err = unpack[job](ctx, p.link, ref.Job); err != nil {
		return nil, err
	}
	return p, nil
}

// projectIn makes the project's folder, which git omits if it is empty, and refuses one that a link leads out of top.
func projectIn(top, prefix string) (string, error) {
	root, err := os.OpenRoot(top)
	if err != nil {
		return "", err
	}
	defer root.Close()
	return filepath.Join(top, filepath.FromSlash(prefix)), root.MkdirAll(cmp.Or(prefix, "."), 0o700)
}

func (p *place) close() (err error) {
	p.dropLander()
	for _, closer := range slices.Backward(p.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

// ready makes the place fit for attempts and rounds. After a failure, the next call reads the settings and the trust again.
func (p *place) ready(ctx context.Context) (err error) {
	p.readying.Lock()
	defer p.readying.Unlock()
	if p.bench != nil {
		return nil
	}
	n, run, b := p.node, p.job.Run, p.job.Batch
	c, err := p.configure()
	if err != nil {
		return err
	}
	var ignored []string
	for _, g := range c.Ignored() {
		ignored = append(ignored, g.Key)
	}
	remedy := fmt.Sprintf("run muster-cluster trust %s there, or start it with --trust", p.ref.Batch)
	if c.BaseURL = run.BaseURL; run.BaseURL != "" && !granted(c, grantBaseURL) {
		return fmt.Errorf("it does not trust %s; %s", grantBaseURL, remedy)
	}
	opts := app.Options{Dir: p.run.Project, Config: c, Env: n.Env, Agent: run.Agent, ReadOnly: run.ReadOnly, Yes: n.Yes || granted(c, grantYes), Log: n.Log}
	for _, skill := range run.Skills {
		opts.Skills = append(opts.Skills, orchestrator.Preload(skill))
	}
	m, err := app.New(opts)
	if err != nil {
		return errors.New(strings.Replace(err.Error(), "run muster trust or pass --trust", remedy, 1))
	}
	p.commands = commands.Policy{Dir: opts.Dir, Config: c, Env: n.Env, ReadOnly: run.ReadOnly}
	if p.wiring, err = m.Wire(ctx, p.run.ID, p.run.Dir); err == nil && b.Check != "" && len(b.Items) > 0 && !n.Trust {
		err = p.approveCheck(ctx, opts.Yes)
	}
	if err == nil {
		p.writes = p.wiring.Types.Writes(p.wiring.Agent, c.Limits.Depth)
		p.batch, err = batchrun.New(b.Spec, batch.Control{}, p.commands.Check(&b, p.writes, p.run, p.notices.put))
	}
	if err != nil {
		return errors.Join(err, m.Close())
	}
	for _, notice := range slices.DeleteFunc(p.wiring.Notices, func(notice string) bool { return notice == m.Untrusted() }) {
		p.notices.put(notice)
	}
	if p.wiring.Notices = nil; ignored != nil {
		p.notices.put(fmt.Sprintf("the worker %s ignores %s, for lack of trust; %s", n.Name, text.List(ignored), remedy))
	}
	p.verifier = p.commands.Verifier(p.run, p.notices.put)
	p.bench = p.workspace(isolated.Config{
		Draft: delivery.Draft(p.store, p.run, delivery.Record{Start: p.ref.Start, Tip: p.ref.Start}),
		Forward: func(agent string, t delivery.Task, s changeset.Submission) {
			p.offers.Store(agent, &stage{Task: t, Submission: &s})
		},
	})
	p.closers = append(p.closers, m.Close, func() error { _, err := p.bench.Finish(context.Background(), false); return err })
	return nil
}

// approveCheck holds the submitter's --check to the rules of a worker's command.
func (p *place) approveCheck(ctx context.Context, yes bool) error {
	var approve func(context.Context, permit.Question) bool
	if yes {
		approve = func(context.Context, permit.Question) bool { return true }
	}
	script, _, err := items.Command(p.job.Batch.Check, p.job.Batch.Items[0])
	if why := commands.Refusal(ctx, p.commands.Gate(approve), "check", script); err == nil && why != "" {
		err = fmt.Errorf("it does not trust the check `%s`, and %s; start it with --trust or --yes", p.job.Batch.Check, why)
	}
	return err
}

func (p *place) workspace(c isolated.Config) *isolated.Workspace {
	c.State, c.Run, c.Env, c.Writers, c.Notify = runs.State(p.node.Env.StateDir()), p.run, p.node.Env, p.node.Parallel, p.notices.put
	c.Deps = p.commands.Deps(p.verifier)
	return isolated.New(context.Background(), c)
}

// holdAgent waits for an earlier attempt at the same turn, which was given up for lost but is still here.
func (p *place) holdAgent(ctx context.Context, agent string) (release func(), err error) {
	for mine := make(chan struct{}); ; {
		other, taken := p.agents.LoadOrStore(agent, mine)
		if !taken {
			return func() { p.agents.Delete(agent); close(mine) }, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// tipFrom returns the latest tip here, which is the given one or later.
func (p *place) tipFrom(ctx context.Context, earliest string) (string, error) {
	p.fetchingTip.Lock()
	defer p.fetchingTip.Unlock()
	if !p.tips[earliest] {
		refs, err := p.fetch(ctx, refTip)
		if err != nil || refs[refTip] == "" {
			return "", cmp.Or(err, errGone)
		}
		p.tip, p.tips[earliest], p.tips[refs[refTip]] = refs[refTip], true, true
	}
	return p.tip, nil
}

func (p *place) sawTip(tip string) {
	p.fetchingTip.Lock()
	defer p.fetchingTip.Unlock()
	p.tip, p.tips[tip] = tip, true
}

// mailbox holds notices until something goes to the remote, and each only once.
type mailbox struct {
	mu      sync.Mutex
	waiting []string
	seen    map[string]bool
}

func (m *mailbox) put(notice string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.seen == nil {
		m.seen = map[string]bool{}
	}
	if !m.seen[notice] {
		m.seen[notice], m.waiting = true, append(m.waiting, notice)
	}
}

func (m *mailbox) take() (notices []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	notices, m.waiting = m.waiting, nil
	return notices
}
