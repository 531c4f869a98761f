package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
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
)

// GoesOn begins the error of a submitter that was interrupted while its batch was not.
const GoesOn = "the batch goes on in the cluster"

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
	// again says that what is left is to be submitted.
	again bool
	// adopted has the choices of a batch from another machine.
	adopted *runs.Settings

	run     runs.Run
	release func() error
	journal *journal.Writer
	change  *delivery.Change
	notices []string
	notify  func(string)

	dispatcher  *orchestrator.Dispatcher
	batch *batchrun.Batch
	// open has the turns that have not ended, and ledger is the last round that was read.
	open    map[batchrun.Turn]bool
	ledger  string
	settled bool
	// imported says what the journal has of each turn, by its agent.
	imported map[string]tally
	spent    Amount
	// stop is how the batch ended, unless it ran its course. out says that it may still be running.
	stop *End
	out  bool
	// heard is when there was last a reason to think that workers are there.
	heard time.Time
}

// Lead implements [orchestrator.Leader].
func (f *follower) Lead(ctx context.Context, dispatcher *orchestrator.Dispatcher) error {
	f.dispatcher = dispatcher
	if err := f.connect(ctx); err != nil {
		return err
	}
	if f.saved.Job != "" {
		running, err := f.rejoin(ctx)
		if err != nil {
			return err
		}
		if running && f.again {
			f.notify("the batch is still running, with the flags and settings that it had; to change them, cancel it and then resume")
		}
		if err := f.follow(ctx); running || !f.again || err != nil && f.stop == nil {
			return err
		}
	}
	turns, err := f.plan(f.Options.Batch, nil)
	if f.stop = nil; err != nil || len(turns) == 0 && (f.settled || f.saved.Job == "") {
		return err
	}
	if !f.again {
		f.stop = &End{Status: orchestrator.StatusInterrupted, Reason: "the batch was never submitted"}
		return errors.New(f.stop.Reason)
	}
	if err := f.submit(ctx, turns); err != nil {
		return err
	}
	return f.follow(ctx)
}

func (f *follower) connect(ctx context.Context) (err error) {
	if f.remote == nil {
		f.store = f.change.Store
		f.remote, err = f.store.Remote(ctx, f.address, refPrefix(f.run.ID), f.commands.Env)
	}
	return err
}

func (f *follower) fetchJob(ctx context.Context) (*job, error) {
	if err := f.connect(ctx); err != nil {
		return nil, err
	}
	refs, err := f.remote.Fetch(ctx, refJob, refStart)
	if err != nil || refs[refJob] == "" {
		return nil, cmp.Or(f.explain(err), errGone)
	}
	f.saved.Job = refs[refJob] // another machine may have submitted it again
	return unpack[job](ctx, f.link, f.saved.Job)
}

func (f *follower) plan(control batch.Control, only []batchrun.Turn) (turns []batchrun.Turn, err error) {
	if f.batch, err = batchrun.New(f.spec.Spec, control, nil); err != nil {
		return nil, err
	}
	turns, err = f.batch.Plan(f.dispatcher, only)
	f.open = map[batchrun.Turn]bool{}
	for _, t := range turns {
		f.open[t] = true
	}
	return turns, err
}

// rejoin takes up the latest submission, and reports whether it is running.
func (f *follower) rejoin(ctx context.Context) (running bool, err error) {
	j, err := f.fetchJob(ctx)
	if err != nil {
		return false, err
	}
	turns := []batchrun.Turn{}
	for _, t := range j.Turns {
		turns = append(turns, t.Turn)
	}
	if err := f.importEarlier(j.Earlier); err != nil {
		return false, err
	}
	if _, err := f.plan(batch.Control{}, turns); err != nil {
		return false, err
	}
	status, err := f.status(ctx)
	return err == nil && status.End == nil, err
}

// status waits for a server that is down. A submission that it does not know has ended.
func (f *follower) status(ctx context.Context) (Status, error) {
	for told := false; ; {
		asking, cancel := context.WithTimeout(ctx, askTime)
		s, err := f.Engine.Status(asking, f.run.ID)
		cancel()
		switch {
		case errors.Is(err, ErrUnknown) || err == nil && s.Job != f.saved.Job:
			return Status{End: &End{Status: orchestrator.StatusInterrupted, Reason: "the server has no record of the batch's latest submission"}}, nil
		case err == nil || ctx.Err() != nil:
			return s, ctx.Err()
		case !told:
			told = true
			f.notify(fmt.Sprintf("waiting for %v", err))
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
		f.heard = time.Now() // workers take a moment to find the server again
	}
}

// follow imports the submission's rounds until it ends.
func (f *follower) follow(ctx context.Context) error {
	var told string
	for f.out = true; ; {
		status, err := f.status(ctx)
		if err == nil && status.End == nil && time.Since(f.heard) > stallTime {
			shortage := Shortage(ctx, f.Engine, status.Queue)
			if shortage != "" && shortage != told {
				f.notify(shortage)
			}
			told, f.heard = shortage, time.Now()
		}
		if err == nil && status.End == nil && f.Detach {
			return errDetached
		}
		if err == nil && (status.Ledger != f.ledger || status.End != nil) {
			err, f.heard = f.importRounds(ctx), time.Now()
		}
		if err != nil {
			return err
		}
		if status.End != nil {
			return f.end(ctx, status.End)
		}
		select {
		case <-ctx.Done():
		case <-time.After(poll):
		}
	}
}

func (f *follower) end(ctx context.Context, end *End) error {
	f.out = false
	f.saved.LostTokens, f.saved.LostCost = max(f.saved.LostTokens, end.Lost.Tokens), max(f.saved.LostCost, end.Lost.Cost)
	if err := f.run.SaveCluster(f.saved); err != nil || f.settled {
		return err
	}
	if err := f.importStages(ctx); err != nil {
		return err
	}
	f.stop = end
	return errors.New(end.Reason)
}

// Conclude implements [orchestrator.Leader].
func (f *follower) Conclude(r *orchestrator.Result) {
	detached := r.Error != nil && *r.Error == errDetached.Error()
	goesOn := fmt.Sprintf(GoesOn+"; muster-cluster attach %s follows it, and muster-cluster cancel stops it", r.Run)
	switch {
	case f.stop != nil:
		r.Status, r.Error = f.stop.Status, &f.stop.Reason
	case f.out && r.Status == orchestrator.StatusInterrupted:
		r.Error = &goesOn
	case f.out && !detached:
		r.Notices = append(r.Notices, fmt.Sprintf("the batch may still be running; muster-cluster status %s tells, and muster-cluster cancel stops it", r.Run))
	}
	if f.batch == nil {
		f.batch, _ = batchrun.New(f.spec.Spec, batch.Control{}, nil) // it has been checked
	}
	if f.batch.Conclude(r); detached {
		r.Status, r.Error, r.Notices = StatusDetached, nil, append(r.Notices, goesOn)
	}
	own := strings.NewReplacer("muster resume", "muster-cluster resume")
	if r.Error != nil {
		r.Error = new(own.Replace(*r.Error))
	}
	r.Notices = append([]string(nil), r.Notices...)
	for i, notice := range r.Notices {
		r.Notices[i] = own.Replace(notice)
	}
}

// Claim implements [changeset.Workspace]. No agent works here.
func (f *follower) Claim(changeset.Claim) changeset.Slot {
	panic("cluster: the submitter has no slots")
}

// Settle implements [changeset.Workspace] with the lander's verdict.
func (f *follower) Settle(context.Context) (changeset.Landing, error) {
	r := f.change.Record()
	return changeset.Landing{Verify: cmp.Or(r.Verify, changeset.VerifyNone), Feedback: r.Failure}, nil
}

// Finish implements [changeset.Workspace]. Once the change is delivered, the remote has no more use for the batch's refs.
func (f *follower) Finish(ctx context.Context, deliver bool) (d changeset.Delivery, err error) {
	r := f.change.Record()
	if !deliver {
		if d.Patches = f.change.Patches(); !f.out && r.Tip != r.Start && r.Tip != r.Delivered {
			f.notify("nothing was delivered; muster diff shows what has landed, and muster apply takes it")
		}
		return d, nil
	}
	d, err = f.change.DeliverOnce(ctx, f.target, cmp.Or(r.Good, r.Start), f.notify)
	if d.Patches = f.change.Patches(); err != nil {
		return d, err
	}
	f.saved.Job = ""
	if err := f.run.SaveCluster(f.saved); err != nil {
		return d, err
	}
	if err := f.wipe(ctx); err != nil {
		f.notify(fmt.Sprintf("the batch's refs stay below %s until muster-cluster cancel --discard %s: %v", refPrefix(f.run.ID), f.run.ID, err))
	}
	return d, nil
}
