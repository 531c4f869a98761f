package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster/muster/internal/batch/batchrun"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// submit pushes a job for the turns, and has the engine start it.
func (f *follower) submit(ctx context.Context, turns []batchrun.Turn) error {
	first := f.saved.Job == "" // the remote has none of the batch's refs
	if first {
		if err := f.shareStart(ctx); err != nil {
			return err
		}
	}
	record := queueState(f.change.Record())
	carried, err := convert(ctx, f.converter.ToRemote, commitsOf(&record)...)
	if err != nil {
		return err
	}
	j := f.newJob(turns)
	if err := f.sealJob(&j); err != nil {
		return err
	}
	o := f.newOrder(len(turns), record)
	o.Job, err = f.writeUnsealed(j)
	if err != nil {
		return err
	}
	moves := []gitstore.Move{
		{Name: refJob, Old: f.saved.Job, New: o.Job},
		{Name: refTip, New: record.Tip, Force: true}, // a lander may have been stopped before it moved the tip
	}
	if first {
		o.Ledger, err = f.writeUnsealed(round{Time: j.Made, Record: f.withoutOutput(record)}, carried...)
		if err != nil {
			return err
		}
		f.pushAgainstBase(ctx, record.Start)
		moves = []gitstore.Move{
			{Name: refJob, New: o.Job, Force: true},
			{Name: refStart, New: record.Start, Force: true},
			{Name: refTip, New: record.Tip, Force: true},
			{Name: refLedger, New: o.Ledger, Force: true},
		}
	}
	if err := f.remote.Push(ctx, moves...); err != nil {
		return f.explain(err)
	}

	f.saved.Job = o.Job
	f.settled = false
	f.mayBeRunning = true
	// The job is on the remote now, so it is saved even if the settings cannot be.
	if err := errors.Join(f.run.SaveSettings(f.runSettings()), f.run.SaveCluster(f.saved)); err != nil {
		return err
	}
	return f.Engine.Start(ctx, o)
}

// shareStart finds the project's filters, and has the run start from the files as the workers will see them.
// To the delivery, what a filter strips or what stays here is then like an edit of the user's, which it keeps.
func (f *follower) shareStart(ctx context.Context) error {
	shared, err := f.remote.Share(ctx, f.change.Record().Start)
	if err != nil {
		return fmt.Errorf("apply the project's git filters: %w", err)
	}
	f.converter = shared.Converter
	if len(shared.LeftOut) > 0 {
		f.notify("the workers do not get these files, which pass through a git filter that only their own repository has: " + text.List(shared.LeftOut))
	}
	return f.change.Update(func(r *delivery.Record) {
		if r.Tip == r.Start {
			r.Start = shared.Start
			r.Tip = shared.Start
		}
	})
}

func (f *follower) newJob(turns []batchrun.Turn) job {
	record := f.change.Record()
	j := job{
		Batch:    *f.spec,
		Turns:    f.schedule(turns),
		Run:      shareable(f.runSettings()),
		Settings: f.settings,
		Head:     record.Head,
		Branch:   record.Branch,
		Filters:  f.converter.Filters(),
		Made:     time.Now().UTC(),
	}
	for _, item := range f.spec.Items {
		if result, ok := f.dispatcher.Item(item.Name); ok {
			result.Patch = "" // it names a file here
			j.Earlier = append(j.Earlier, result)
		}
	}
	return j
}

// newOrder returns the order for that many turns, without its job. record has the remote's commits.
func (f *follower) newOrder(turns int, record delivery.Record) Order {
	limits := f.commands.Config.Limits
	lost := Amount{Tokens: f.saved.LostTokens, Cost: f.saved.LostCost}
	return Order{
		Ref: Ref{
			Batch:  f.run.ID,
			Remote: withoutCredentials(f.address),
			Start:  record.Start,
			Name:   filepath.Base(f.store.Top()),
			Prefix: f.store.Prefix(),
		},
		Queue:         f.saved.Queue,
		Turns:         turns,
		Window:        f.saved.Window,
		MaxFailures:   max(0, cmp.Or(f.Options.Batch.MaxFailures, f.spec.MaxFailures)),
		Verifications: f.commands.Config.Verify.Parallel,
		Budget:        Amount{Tokens: limits.Tokens, Cost: limits.Cost},
		Timeout:       limits.Time,
		LostAfter:     f.saved.LostAfter,
		Progress:      Progress{Ledger: f.ledger, Tip: record.Tip, Spent: f.spent.Plus(lost), Lost: lost},
	}
}

// pushAgainstBase spares the upload of the files that the remote has. Git sees those only through
// a common ancestor, and start has none. If this fails, the next push sends everything.
func (f *follower) pushAgainstBase(ctx context.Context, start string) {
	base := f.remote.Base(ctx)
	if base == "" {
		return
	}
	bridge, err := f.writeUnsealed(nil, start, base)
	if err != nil {
		return
	}
	_ = f.remote.Push(ctx,
		gitstore.Move{Name: "bridge", New: bridge, Force: true},
		gitstore.Move{Name: refStart, New: start, Force: true},
	)
}

// schedule has each turn wait for the one before it that shares a file, as in a local batch.
func (f *follower) schedule(turns []batchrun.Turn) []Turn {
	scheduled := make([]Turn, len(turns))
	latest := map[string]int{} // the index of the latest item with each path
	for i, t := range turns {
		var after []int
		for _, path := range f.spec.Items[t.Index].Paths {
			earlier, shared := latest[path]
			if shared && earlier != t.Index && !slices.Contains(after, earlier) {
				after = append(after, earlier)
			}
			latest[path] = t.Index
		}
		_, begun := f.dispatcher.Agent(t.Agent)
		scheduled[i] = Turn{Turn: t, After: after, Begun: begun, Used: f.imported[t.Agent].used}
	}
	return scheduled
}

// shareable leaves out what is about this machine.
func shareable(s runs.Settings) runs.Settings {
	s.State = ""
	s.ConfigFile = ""
	s.Trusted = nil
	if s.Patch != "" {
		s.Patch = filepath.Base(s.Patch)
	}
	return s
}
