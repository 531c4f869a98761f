package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/batch"
	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/app/commands"
	"github.com/muster/muster/internal/batch/batchrun"
	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/orchestrator"
)

const (
	// poll is how often the engine is asked for news. The remote is asked only if there is some.
	poll = 250 * time.Millisecond
	// askTime is how long the engine may take to answer before the user hears of it.
	askTime = 10 * time.Second
	// stallTime is how long a batch may be without news before its workers are counted again.
	stallTime = 30 * time.Second
	// retryTime is the wait before an engine that did not answer is asked again.
	retryTime = time.Second
)

// errDetached ends the run of a submitter that was told not to wait.
var errDetached = errors.New("detached")

// follower is the leader and the workspace of a submitter's run.
type follower struct {
	*Submitter
	link
	commands commands.Policy
	project  *app.Project
	top      agenttypes.Type
	target   delivery.Target
	spec     *runs.Batch
	settings settings
	saved    runs.Cluster
	// resubmit says that the items which are left are to be submitted.
	resubmit bool
	// adopted has the choices of a batch from another machine.
	adopted *runs.Settings

	run     runs.Run
	release func() error
	journal *journal.Writer
	change  *delivery.Change
	notices []string
	notify  func(string)

	dispatcher *orchestrator.Dispatcher
	batch      *batchrun.Batch
	// open has the turns that have not ended, and ledger is the last round that was read.
	open    map[batchrun.Turn]bool
	ledger  string
	settled bool
	// imported says what the journal has of each turn, by its agent.
	imported map[string]tally
	spent    Amount
	// stop is how the batch ended, unless it ran its course.
	stop *End
	// mayBeRunning says that it was submitted and not seen to end, and detached that it is left so on purpose.
	mayBeRunning, detached bool
	// lastNews is when there was last a reason to think that workers are there, and shortage what the user knows to be missing.
	lastNews time.Time
	shortage string
	// departures are those of workers that the user has been told of.
	departures []string
}

// Lead implements [orchestrator.Leader].
func (f *follower) Lead(ctx context.Context, dispatcher *orchestrator.Dispatcher) error {
	f.dispatcher = dispatcher
	if err := f.connect(ctx); err != nil {
		return err
	}
	if f.saved.Job == "" {
		return f.submitLeftItems(ctx)
	}

	running, err := f.rejoin(ctx)
	if err != nil {
		return err
	}
	if running && f.resubmit {
		f.notify("the batch is still running, with the flags and settings that it had; to change them, cancel it and then resume")
	}
	err = f.follow(ctx)
	ownFailure := err != nil && f.stop == nil
	if running || !f.resubmit || ownFailure {
		return err
	}
	f.stop = nil
	return f.submitLeftItems(ctx)
}

// submitLeftItems submits the items that have not ended, and follows them.
func (f *follower) submitLeftItems(ctx context.Context) error {
	turns, err := f.plan(f.Options.Batch, nil)
	if err != nil {
		return err
	}
	needsLastRound := f.saved.Job != "" && !f.settled
	if len(turns) == 0 && !needsLastRound {
		return nil
	}
	if !f.resubmit {
		f.stop = &End{Status: orchestrator.StatusInterrupted, Reason: "the batch was never submitted"}
		return errors.New(f.stop.Reason)
	}
	if err := f.submit(ctx, turns); err != nil {
		return err
	}
	return f.follow(ctx)
}

func (f *follower) connect(ctx context.Context) error {
	if f.remote != nil {
		return nil
	}
	var err error
	f.store = f.change.Store
	f.remote, err = f.store.Remote(ctx, f.address, refPrefix(f.run.ID), f.commands.Env)
	return err
}

// fetchJob returns the latest submission, which another machine may have made.
// start is the store's commit of the files that it began with, or "" if the store has none yet.
func (f *follower) fetchJob(ctx context.Context, start string) (*job, error) {
	if err := f.connect(ctx); err != nil {
		return nil, err
	}
	refs, err := f.remote.Fetch(ctx, refJob, refStart)
	if err != nil {
		return nil, f.explain(err)
	}
	if refs[refJob] == "" {
		return nil, errGone
	}
	f.saved.Job = refs[refJob]
	j, err := read[job](ctx, f.link, f.saved.Job)
	if err != nil {
		return nil, err
	}
	f.converter, err = f.remote.Join(ctx, j.Filters, refs[refStart], start)
	if err != nil {
		return nil, err
	}
	return j, f.unseal(j.SealedEarlier, &j.Earlier)
}

// plan is [batchrun.Batch.Plan] for a new batch, whose turns are then the open ones.
func (f *follower) plan(control batch.Control, only []batchrun.Turn) ([]batchrun.Turn, error) {
	var err error
	f.batch, err = batchrun.New(f.spec.Spec, control, batchrun.Commands{})
	if err != nil {
		return nil, err
	}
	turns, err := f.batch.Plan(f.dispatcher, only)
	if err != nil {
		return nil, err
	}
	f.open = map[batchrun.Turn]bool{}
	for _, t := range turns {
		f.open[t] = true
	}
	return turns, nil
}

// rejoin takes up the latest submission, and reports whether it is running.
func (f *follower) rejoin(ctx context.Context) (running bool, err error) {
	j, err := f.fetchJob(ctx, f.change.Record().Start)
	if err != nil {
		return false, err
	}
	if lack := f.converter.Lack(); lack != nil {
		f.notify(fmt.Sprintf("this machine %s; it gets those files as git stores them", f.withoutSecrets(lack)))
	}
	if err := f.importEarlier(j.Earlier); err != nil {
		return false, err
	}
	turns := []batchrun.Turn{} // not nil, which would stand for all
	for _, t := range j.Turns {
		turns = append(turns, t.Turn)
	}
	if _, err := f.plan(batch.Control{}, turns); err != nil {
		return false, err
	}
	status, err := f.status(ctx)
	if err != nil {
		return false, err
	}
	return status.End == nil, nil
}

// status waits for a server that is down. A submission that it does not know has ended.
func (f *follower) status(ctx context.Context) (Status, error) {
	told := false
	for {
		asking, cancel := context.WithTimeout(ctx, askTime)
		s, err := f.Engine.Status(asking, f.run.ID)
		cancel()
		otherJob := err == nil && s.Job != f.saved.Job
		if otherJob || errors.Is(err, ErrUnknown) {
			end := End{Status: orchestrator.StatusInterrupted, Reason: "the server has no record of the batch's latest submission"}
			return Status{End: &end}, nil
		}
		if err == nil || ctx.Err() != nil {
			return s, ctx.Err()
		}
		if !told {
			told = true
			f.notify(fmt.Sprintf("waiting for %v", err))
		}
		sleep(ctx, retryTime)
		f.lastNews = time.Now() // workers take a moment to find the server again
	}
}

// follow imports the submission's rounds until it ends.
func (f *follower) follow(ctx context.Context) error {
	f.mayBeRunning = true
	for {
		status, err := f.status(ctx)
		if err != nil {
			return err
		}
		f.reportDepartures(status.Left)
		if status.End != nil {
			return f.end(ctx, status.End)
		}
		if time.Since(f.lastNews) > stallTime {
			f.reportShortage(ctx, status.Queue)
		}
		if f.Detach {
			f.detached = true
			return errDetached
		}
		if status.Ledger != f.ledger {
			if err := f.importRounds(ctx); err != nil {
				return err
			}
			f.lastNews = time.Now()
		}
		sleep(ctx, poll)
	}
}

// reportDepartures tells the user why workers have left, unless they know.
func (f *follower) reportDepartures(left []string) {
	for _, why := range left {
		if !slices.Contains(f.departures, why) {
			f.departures = append(f.departures, why)
			f.notify(f.reveal(why))
		}
	}
}

// reportShortage tells the user if the queue lacks a kind of worker, unless they know.
func (f *follower) reportShortage(ctx context.Context, queue string) {
	shortage := Shortage(ctx, f.Engine, queue)
	if shortage != "" && shortage != f.shortage {
		f.notify(shortage)
	}
	f.shortage = shortage
	f.lastNews = time.Now()
}

// sleep returns early if ctx ends.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// end imports all that an ended submission left. If that stopped early, the reason is returned as an error.
func (f *follower) end(ctx context.Context, end *End) error {
	if err := f.importRounds(ctx); err != nil {
		return err
	}
	f.lastNews = time.Now()
	f.mayBeRunning = false
	f.saved.LostTokens = max(f.saved.LostTokens, end.Lost.Tokens)
	f.saved.LostCost = max(f.saved.LostCost, end.Lost.Cost)
	if err := f.run.SaveCluster(f.saved); err != nil {
		return err
	}
	if f.settled {
		return nil
	}
	if err := f.importStages(ctx); err != nil {
		return err
	}
	end.Reason = f.reveal(end.Reason)
	f.stop = end
	return errors.New(end.Reason)
}

// Conclude implements [orchestrator.Leader].
func (f *follower) Conclude(r *orchestrator.Result) {
	r.Notices = slices.Clone(r.Notices) // the run's state has them too
	goesOn := fmt.Sprintf("the batch goes on in the cluster; muster-cluster attach %s follows it, and muster-cluster cancel stops it", r.Run)
	interrupted := r.Status == orchestrator.StatusInterrupted
	switch {
	case f.stop != nil:
		r.Status = f.stop.Status
		r.Error = &f.stop.Reason
	case f.mayBeRunning && interrupted:
		r.Error = &goesOn
		f.leftRunning.Store(true)
	case f.mayBeRunning && !f.detached:
		r.Notices = append(r.Notices, fmt.Sprintf("the batch may still be running; muster-cluster status %s tells, and muster-cluster cancel stops it", r.Run))
	}

	if f.batch == nil {
		f.batch, _ = batchrun.New(f.spec.Spec, batch.Control{}, batchrun.Commands{}) // it has been checked
	}
	f.batch.Program = "muster-cluster"
	f.batch.Conclude(r)
	if f.detached && !interrupted {
		r.Status = StatusDetached
		r.Error = nil
		r.Notices = append(r.Notices, goesOn)
	}
}

// Claim implements [changeset.Workspace]. No agent works here.
func (f *follower) Claim(changeset.Claim) changeset.Slot {
	panic("cluster: the submitter has no slots")
}

// Settle implements [changeset.Workspace] with the lander's verdict.
func (f *follower) Settle(context.Context) (changeset.Landing, error) {
	r := f.change.Record()
	return changeset.Landing{Verify: cmp.Or(r.Verify, changeset.VerifyNone), Feedback: r.Failure, Evidence: &r.Confirmed.Evidence}, nil
}

// Finish implements [changeset.Workspace]. Once the change is delivered, the remote has no more use for the batch's refs.
func (f *follower) Finish(ctx context.Context, deliver bool) (changeset.Delivery, error) {
	r := f.change.Record()
	if !deliver && f.mayBeRunning {
		return changeset.Delivery{Patches: f.change.Patches()}, nil
	}
	if !deliver {
		return f.change.Stop(f.notify), nil
	}
	good := cmp.Or(r.Good, r.Start)
	if err := f.keepUncommitted(ctx, good); err != nil {
		return changeset.Delivery{}, err
	}
	f.change.Autorun.Approve = func([]string) bool { return f.Options.Yes }
	d, err := f.change.DeliverOnce(ctx, f.target, good, f.notify)
	d.Patches = f.change.Patches()
	if err != nil {
		return d, err
	}
	f.saved.Job = ""
	if err := f.run.SaveCluster(f.saved); err != nil {
		return d, err
	}
	if err := f.deleteRefs(ctx); err != nil {
		f.notify(fmt.Sprintf("the batch's refs stay below %s until muster-cluster cancel --discard %s: %v", refPrefix(f.run.ID), f.run.ID, err))
	}
	return d, nil
}

// keepUncommitted has a branch take the user's uncommitted work that it needs to pass. No worker has tried the change without that.
func (f *follower) keepUncommitted(ctx context.Context, good string) error {
	r := f.change.Record()
	if f.target.Branch == "" || f.target.Parts || r.Verify == changeset.VerifyNone || good == r.Start {
		return nil
	}
	_, leftOut, err := f.change.Store.AsBranch(ctx, r.Snapshot(), good)
	if err != nil || len(leftOut) == 0 {
		return err
	}
	needed, err := f.project.NeededOnBranch(ctx, f.run, good, f.notify)
	if err != nil {
		f.notify(fmt.Sprintf("the branch could not be checked here, so it gets all your uncommitted changes: %v", err))
		needed = leftOut
	}
	return f.change.Update(func(r *delivery.Record) {
		r.Confirmed.Needed = needed
		r.Confirmed.BranchTried = true
	})
}
