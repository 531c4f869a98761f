// Package landing lets changes onto a run's tip only if the merged tree passes verification.
//
// Changes that wait together are verified together. When such a batch fails, it is bisected:
// the part before the culprit lands, the culprit goes back, and the rest waits again.
package landing

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/muster/muster/internal/workspace/verify"
)

const (
	// firstWindow takes a default fan-out in one batch.
	firstWindow = 8
	// maxWindow keeps a bisection to six runs.
	maxWindow = 64
)

// Change is the difference between two commits.
type Change struct {
	Base    string `json:"base"`
	Commit  string `json:"commit"`
	Message string `json:"message,omitempty"`
	// Agent handed it in. Two agents may make the very same commit.
	Agent string `json:"agent,omitempty"`
}

// Config is what a [Queue] works with. Its functions are never called at the same time.
type Config struct {
	// Start is the first tip.
	Start string
	// Reached is how far an earlier process came, if there was one.
	Reached State
	// Merge applies c to onto. With conflicts, the commit holds their markers.
	Merge  func(ctx context.Context, onto string, c Change) (commit string, conflicts []string, err error)
	Verify func(ctx context.Context, t Trial) (verify.Result, error)
	// Each has every change verified. Without it only [Queue.Settle] verifies.
	Each bool
	// Parallel is how many trials may run at once. Verify is still called for one at a time; see [Trial.Next].
	Parallel int
	// NoBaseline leaves the first tip unverified, unless it is also the last.
	NoBaseline bool
	// Moved is told each new state, and the changes that land with it, before any submitter is.
	// An error keeps the old state.
	Moved  func(s State, landed []Change) error
	Notify func(text string)
}

// Trial is a commit to be verified.
type Trial struct {
	// Base is the latest tip that passed, or the first one.
	Base, Commit string
	// Agents have the changes that would land with Commit. There are none if Commit is the tip.
	Agents []string
	// Next are the trials that are likely to follow, fewer than [Config.Parallel]. They may be begun beside this one.
	Next []Step
}

// State is how far a run has come.
type State struct {
	// Tip has everything that landed, and Good is the latest tip that passed, or the first one.
	Tip, Good string
	// Result is the verification of Tip; zero if there has been none.
	Result verify.Result
}

// Verdict is what became of a change.
type Verdict struct {
	Landed bool
	// Merged is the change on top of Onto, which is or was the tip.
	Onto, Merged string
	Conflicts    []string
	// Result is that of the tree that decided. A change lands on a failure only if the tip failed without it.
	Result verify.Result
}

// Queue is safe for concurrent use. It has no goroutine: one of the waiting submitters does the work.
type Queue struct {
	cfg Config
	// turn is held by whoever works, and guards the next three fields.
	turn chan struct{}
	// window is the largest batch to try next.
	window    int
	baselined bool
	culprits  map[string]string // the failure of each agent whose latest change failed

	mu      sync.Mutex
	state   State
	waiting []*entry
	// arrived, if set, is told how many wait.
	arrived func(n int)
}

// entry is a change that waits.
type entry struct {
	Change
	// merged is the change on top of the tip and of those before it in the batch.
	merged  string
	verdict chan Verdict
}

func (e *entry) decided() bool { return len(e.verdict) > 0 }

// New returns a queue whose tip is that of cfg.Reached, or else cfg.Start.
func New(cfg Config) *Queue {
	cfg.Parallel = max(1, cfg.Parallel)
	state := cfg.Reached
	state.Tip = cmp.Or(state.Tip, cfg.Start)
	state.Good = cmp.Or(state.Good, cfg.Start)
	return &Queue{
		cfg:       cfg,
		turn:      make(chan struct{}, 1),
		window:    firstWindow,
		baselined: state.Result.Verdict != "" || cfg.NoBaseline && state.Tip == state.Good,
		culprits:  map[string]string{},
		state:     state,
	}
}

// State returns the present state.
func (q *Queue) State() State {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.state
}

// Submit returns when c has landed or been turned away. After an error it has not landed.
func (q *Queue) Submit(ctx context.Context, c Change) (Verdict, error) {
	e := &entry{Change: c, verdict: make(chan Verdict, 1)}
	q.add(e)
	for {
		// Another submitter may be verifying e, so this wait does not watch ctx. That verification does.
		select {
		case v := <-e.verdict:
			return v, nil
		case q.turn <- struct{}{}:
		}
		var err error
		if !e.decided() {
			err = q.step(ctx)
		}
		if err != nil {
			q.remove(e)
		}
		<-q.turn
		if e.decided() {
			return <-e.verdict, nil
		}
		if err != nil {
			return Verdict{}, err
		}
	}
}

// Gather holds the queue until n changes wait or release is called, so that
// changes which are submitted together are verified together.
func (q *Queue) Gather(ctx context.Context, n int) (release func()) {
	select {
	case q.turn <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	release = sync.OnceFunc(func() { <-q.turn })
	q.mu.Lock()
	defer q.mu.Unlock()
	q.arrived = func(waiting int) {
		if waiting >= n {
			release()
		}
	}
	return release
}

// Baseline verifies the first tip, ahead of the first change. Submit does that if nobody has.
func (q *Queue) Baseline(ctx context.Context) error {
	return q.withTurn(ctx, func() error { return q.baseline(ctx) })
}

// Force lands c unverified, unless it conflicts.
func (q *Queue) Force(ctx context.Context, c Change) (v Verdict, err error) {
	err = q.withTurn(ctx, func() error {
		v.Onto = q.State().Tip
		v.Merged, v.Conflicts, err = q.cfg.Merge(ctx, v.Onto, c)
		if err != nil || len(v.Conflicts) > 0 {
			return err
		}
		v.Landed = true
		q.baselined = true
		return q.move(v.Merged, verify.Result{}, c)
	})
	return v, err
}

// Settle verifies the tip, if that has not been done.
func (q *Queue) Settle(ctx context.Context) (State, error) {
	err := q.withTurn(ctx, func() error { return q.verifyTip(ctx) })
	return q.State(), err
}

// Review lets revise look at the state and change it, while nothing is verified or lands.
func (q *Queue) Review(ctx context.Context, revise func(State) (State, error)) error {
	return q.withTurn(ctx, func() error {
		before := q.State()
		after, err := revise(before)
		if err != nil || after == before {
			return err
		}
		return q.setState(after, nil)
	})
}

func (q *Queue) withTurn(ctx context.Context, work func() error) error {
	select {
	case q.turn <- struct{}{}:
		defer func() { <-q.turn }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (q *Queue) verifyTip(ctx context.Context) error {
	state := q.State()
	if state.Result.Verdict != "" {
		return nil
	}
	result, err := q.cfg.Verify(ctx, Trial{Base: state.Good, Commit: state.Tip})
	if err != nil {
		return err
	}
	return q.move(state.Tip, result)
}

func (q *Queue) baseline(ctx context.Context) error {
	if q.baselined || !q.cfg.Each {
		return nil
	}
	if err := q.verifyTip(ctx); err != nil {
		return err
	}
	q.baselined = true
	return nil
}

func (q *Queue) move(tip string, result verify.Result, landed ...Change) error {
	state := q.State()
	state.Tip = tip
	state.Result = result
	if result.Verdict != "" && !result.Failed() {
		state.Good = tip
	}
	return q.setState(state, landed)
}

func (q *Queue) setState(state State, landed []Change) error {
	if err := q.cfg.Moved(state, landed); err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.state = state
	return nil
}

func (q *Queue) length() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting)
}

func (q *Queue) add(e *entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, e)
	if q.arrived != nil {
		q.arrived(len(q.waiting))
	}
}

func (q *Queue) remove(e *entry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, func(other *entry) bool { return other == e })
}

func (q *Queue) decide(e *entry, v Verdict) {
	q.remove(e)
	e.verdict <- v
}
