package cluster

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster/muster/internal/batch/batchrun"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// submit pushes a job for the turns, and has the engine start it.
func (f *follower) submit(ctx context.Context, turns []batchrun.Turn) error {
	record, limits := f.change.Record(), f.commands.Config.Limits
	j := job{Batch: *f.spec, Turns: f.order(turns), Run: shareable(f.runSettings()), Settings: f.settings, Head: record.Head, Branch: record.Branch, Made: time.Now().UTC()}
	for _, item := range f.spec.Items {
		if result, ok := f.dispatcher.Item(item.Name); ok {
			result.Patch = ""
			j.Earlier = append(j.Earlier, result)
		}
	}
	lost := Amount{f.saved.LostTokens, f.saved.LostCost}
	o := Order{
		Ref:   Ref{Batch: f.run.ID, Remote: public(f.address), Start: record.Start, Name: filepath.Base(f.store.Top()), Prefix: f.store.Prefix()},
		Queue: f.saved.Queue, Turns: len(turns), Window: f.saved.Window, LostAfter: f.saved.LostAfter,
		MaxFailures: max(0, cmp.Or(f.Options.Batch.MaxFailures, f.spec.MaxFailures)), Budget: Amount{limits.Tokens, limits.Cost}, Timeout: limits.Time,
		Progress: Progress{Ledger: f.ledger, Tip: record.Tip, Spent: f.spent.Plus(1, lost), Lost: lost},
	}
	var err error
	if o.Job, err = f.pack(j); err != nil {
		return err
	}
	moves := []gitstore.Move{{Name: refJob, Old: f.saved.Job, New: o.Job}}
	if f.saved.Job == "" {
		if o.Ledger, err = f.pack(round{Time: j.Made, Record: landed(record)}, record.Tip); err != nil {
			return err
		}
		f.pushAgainstBase(ctx, record.Start)
		moves = []gitstore.Move{{Name: refJob, New: o.Job}, {Name: refStart, New: record.Start}, {Name: refTip, New: record.Tip}, {Name: refLedger, New: o.Ledger}}
		for i := range moves {
			moves[i].Force = true
		}
	}
	if err := f.remote.Push(ctx, moves...); err != nil {
		return f.explain(err)
	}
	f.saved.Job, f.settled, f.out = o.Job, false, true
	if err := cmp.Or(f.run.SaveSettings(f.runSettings()), f.run.SaveCluster(f.saved)); err != nil {
		return err
	}
	return f.Engine.Start(ctx, o)
}

// pushAgainstBase spares the upload of the files that the remote has. Git sees those only through
// a common ancestor, and start has none. If this fails, the next push sends everything.
func (f *follower) pushAgainstBase(ctx context.Context, start string) {
	if base := f.remote.Base(ctx); base != "" {
		if bridge, err := f.pack(nil, start, base); err == nil {
			_ = f.remote.Push(ctx, gitstore.Move{Name: "bridge", New: bridge, Force: true}, gitstore.Move{Name: refStart, New: start, Force: true})
		}
	}
}

// order has each turn wait for the one before it that shares a file, as in a local batch.
func (f *follower) order(turns []batchrun.Turn) []Turn {
	ordered, latest := make([]Turn, len(turns)), map[string]int{}
	for i, t := range turns {
		_, begun := f.dispatcher.Agent(t.Agent)
		ordered[i] = Turn{Turn: t, Begun: begun, Used: f.imported[t.Agent].used}
		for _, path := range f.spec.Items[t.Index].Paths {
			if earlier, ok := latest[path]; ok && earlier != t.Index && !slices.Contains(ordered[i].After, earlier) {
				ordered[i].After = append(ordered[i].After, earlier)
			}
			latest[path] = t.Index
		}
	}
	return ordered
}

// shareable leaves out what is about this machine.
func shareable(s runs.Settings) runs.Settings {
	if s.State, s.ConfigFile, s.Trusted = "", "", nil; s.Patch != "" {
		s.Patch = filepath.Base(s.Patch)
	}
	return s
}
