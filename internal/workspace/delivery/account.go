package delivery

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/changeset"
)

// This file says what has become of a run's change, over all its rounds.

// InTree returns what the run's deliveries have changed in the working tree, less what was undone.
// known is false if the record does not say, as that of an earlier release does not.
func (r Record) InTree() (files []changeset.FileChange, known bool) {
	var writes []Write
	for _, w := range r.Writes {
		if w.Files == nil {
			return nil, false
		}
		if i := slices.IndexFunc(r.Undone, w.sameDelivery); i >= 0 {
			w.Files, _ = r.Undone[i].split(w.Files)
		}
		if !w.Pending {
			writes = append(writes, w)
		}
	}
	return r.lessReverts(filesOf(writes)), len(writes)+len(r.Undone) > 0
}

// UndoneFiles returns the files whose change was undone, and has not been applied again.
func (r Record) UndoneFiles() []changeset.FileChange {
	var writes []Write
	for _, w := range slices.Backward(r.Undone) {
		_, w.Files = w.split(w.Files)
		writes = append(writes, w)
	}
	files := filesOf(writes)
	for _, v := range r.Reverts {
		if !slices.ContainsFunc(r.Undone, func(w Write) bool { return w.Round == v.Round }) {
			files = changeset.Sum(files, v.Files)
		}
	}
	return files
}

// LastDelivery returns when the run last delivered something that has not been undone. That is
// the zero time if an earlier release did so, and ok is false if there is no such delivery.
func (r Record) LastDelivery() (at time.Time, ok bool) {
	if len(r.Writes) > 0 {
		return r.Writes[len(r.Writes)-1].At, true
	}
	return r.Receipts[r.To].At, r.To != "" && r.To != WorkingTree
}

// WrittenSince returns the paths that deliveries to the working tree have written from the given time on.
func (r Record) WrittenSince(since time.Time) map[string]bool {
	paths := map[string]bool{}
	for _, w := range r.Writes {
		for _, f := range w.Files {
			paths[f.Path] = paths[f.Path] || !w.At.Before(since)
		}
	}
	return paths
}

// Remaining returns what is left of u, which a result of the round gave, after the deliveries since.
func (r Record) Remaining(u changeset.Undelivered) changeset.Undelivered {
	tipApplied := r.Applied.To != "" && r.Receipts[r.Applied.To].Commit == r.Tip
	if u.Stopped && tipApplied || !u.Stopped && r.Delivered == r.Tip {
		u.Stopped = false
		u.Notice = ""
	}
	if u.Problem == "" {
		return u
	}
	u.Problem = r.Problem
	if u.Problem == "" && len(r.Stranded)+len(r.Lacking) > 0 { // a result names only the first of its delivery's problems
		u.Problem = "some of the run's work could not land"
	}
	return u
}

// sameDelivery reports whether two writes belong together. A delivery takes several after a crash or a conflict.
func (w Write) sameDelivery(other Write) bool {
	return w.Round == other.Round && w.Commit == other.Commit
}

// split divides files into those that the undo of w left alone, and the others.
func (w Write) split(files []changeset.FileChange) (left, undone []changeset.FileChange) {
	for _, f := range files {
		if slices.Contains(w.Left, f.Path) {
			left = append(left, f)
		} else {
			undone = append(undone, f)
		}
	}
	return left, undone
}

// filesOf sums up writes, oldest first. A file counts once in each delivery.
func filesOf(writes []Write) (sum []changeset.FileChange) {
	var counted map[string]bool
	for i, w := range writes {
		if i == 0 || !w.sameDelivery(writes[i-1]) {
			counted = map[string]bool{}
		}
		files := slices.DeleteFunc(slices.Clone(w.Files), func(f changeset.FileChange) bool { return counted[f.Path] })
		for _, f := range files {
			counted[f.Path] = true
		}
		sum = changeset.Sum(sum, files)
	}
	return sum
}

// A span is a part of a round's change. If it was undone, undo is the write that says how far.
type span struct {
	from, to string
	undo     *Write
}

// spans divides the rounds at the deliveries that were undone.
func (r Record) spans() (spans []span) {
	for n, round := range r.Rounds() {
		from := round[0]
		for _, w := range r.Writes {
			if w.Round == n && !slices.ContainsFunc(r.Undone, w.sameDelivery) {
				from = w.Commit
			}
		}
		if !slices.ContainsFunc(r.Undone, func(w Write) bool { return w.Round == n }) {
			from = round[1]
		}
		spans = append(spans, span{from: round[0], to: from})
		for _, w := range slices.Backward(r.Undone) {
			if w.Round == n {
				spans = append(spans, span{from: from, to: w.Commit, undo: &w})
				from = w.Commit
			}
		}
		spans = append(spans, span{from: from, to: round[1]})
	}
	return slices.DeleteFunc(spans, func(s span) bool { return s.from == s.to })
}

// Diff passes to see the patches of all that has landed in the run and was not undone, oldest first, each with its files.
// With undone, it passes those of what was undone.
func (c *Change) Diff(ctx context.Context, undone bool, see func(patch string, files []changeset.FileChange)) error {
	return c.Explain(ctx, c.diff(ctx, undone, see))
}

func (c *Change) diff(ctx context.Context, undone bool, see func(patch string, files []changeset.FileChange)) error {
	spans, err := c.withoutReverts(ctx, c.Record().spans())
	if err != nil {
		return err
	}
	for _, s := range spans {
		all, err := c.Store.Changes(ctx, s.from, s.to)
		if err != nil {
			return err
		}
		var paths []string
		var files []changeset.FileChange
		for _, f := range all {
			path := f.Path
			f.Path = c.Store.Relative(path)
			wasUndone := s.undo != nil && !slices.Contains(s.undo.Left, f.Path)
			if wasUndone == undone {
				paths = append(paths, path)
				files = append(files, f)
			}
		}
		if len(files) == 0 {
			continue
		}
		var patch strings.Builder
		if err := c.Store.Patch(ctx, &patch, s.from, s.to, paths...); err != nil {
			return err
		}
		see(patch.String(), files)
	}
	return nil
}
