package gitstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
)

// Applied describes a write to the user's tree.
type Applied struct {
	// Before and After are the user's tree around the write. They are equal if there was nothing to write.
	Before, After string
	// Conflicts lists, in order, the paths that were left as the user has them.
	Conflicts []string
}

// Apply merges from..to into the user's working tree. It writes no markers: a path that conflicts,
// or where something of the user's is in the way, is left alone and listed, as is the other half
// of its rename. Applying a change again does nothing.
//
// If there is something to write, Apply first calls intent, unless that is nil; its error stops
// Apply. When a file changes meanwhile, Apply takes back what it wrote and starts over, so
// intent may be called again, and the last call counts. After an error the tree is as it was,
// unless the error says otherwise. After a crash, the same Apply completes the work.
//
// The caller holds [Store.LockTree].
func (s *Store) Apply(ctx context.Context, from, to string, intent func(Applied) error) (Applied, error) {
	merger := func(ctx context.Context, ours, base, theirs string) (merge, error) {
		return s.mergeAsAttributed(ctx, ours, base, theirs, false)
	}
	return s.apply(ctx, merger, from, to, intent)
}

// Undo is [Store.Apply] from After back to Before. It follows no merge attribute, since a union would keep the lines that are to go.
func (s *Store) Undo(ctx context.Context, after, before string) (Applied, error) {
	return s.apply(ctx, s.mergeTrees, after, before, nil)
}

// A treeMerger applies base..theirs to ours.
type treeMerger func(ctx context.Context, ours, base, theirs string) (merge, error)

func (s *Store) apply(ctx context.Context, merger treeMerger, from, to string, intent func(Applied) error) (Applied, error) {
	unlock, err := s.lock(ctx, "apply")
	if err != nil {
		return Applied{}, err
	}
	defer unlock()
	for attempt := 1; ; attempt++ {
		reread := attempt > 1
		p, err := s.plan(ctx, merger, from, to, reread)
		if err == nil && len(p.steps) > 0 {
			if intent != nil {
				if err := intent(p.Applied); err != nil {
					return Applied{}, err
				}
			}
			err = s.write(ctx, p.before.withLocalEdits(p.steps))
		}
		if err == nil {
			return p.Applied, s.noteDelivered(ctx, p.before, slices.Concat(p.admitted, p.steps))
		}
		if !errors.Is(err, errChanged) || attempt == attempts {
			return Applied{}, fmt.Errorf("apply the change to %s: %w", s.top, err)
		}
	}
}

// applyPlan is what Apply will have done, and the steps that do it.
type applyPlan struct {
	Applied
	steps []delta
	// admitted is the change without its conflicts. After a crash, some of it needs no step.
	admitted []delta
	before   *survey
}

func (s *Store) plan(ctx context.Context, merger treeMerger, from, to string, reread bool) (applyPlan, error) {
	change, err := s.diff(ctx, from, to)
	if err != nil {
		return applyPlan{}, err
	}
	now, v, err := s.snapshot(ctx, change, reread)
	if err != nil {
		return applyPlan{}, err
	}
	trees, err := s.trees(ctx, now.Commit, s.orEmpty(from), s.orEmpty(to))
	if err != nil {
		return applyPlan{}, err
	}
	m, err := merger(ctx, trees[0], trees[1], trees[2])
	if err != nil {
		return applyPlan{}, err
	}
	held := maps.Clone(m.conflicts)
	unread := setOf(v.left[leftUnreadable])
	for _, d := range change {
		// The snapshot lacks such a file, so a step that deletes it would seem to be done already.
		if v.unwritable.covers(d.path) || unread.covers(d.path) {
			held[d.path] = true
		}
	}
	renames, err := s.renames(ctx, from, to, now.Commit, setOf(pathsOf(change)))
	if err != nil {
		return applyPlan{}, err
	}
	steps, err := s.steps(ctx, now.Commit, m)
	if err != nil {
		return applyPlan{}, err
	}
	for _, d := range steps {
		if m.displaced(d.path) {
			held[d.path] = true
		}
	}
	// The steps have renames of their own: if the user has renamed a file too, they name other paths.
	steps = s.holdBack(steps, slices.Concat(renames, steps), v.unwritable, held)
	maps.DeleteFunc(held, func(p string, _ bool) bool { return m.displaced(p) })
	tree, err := s.editTree(ctx, now.Commit, steps)
	if err != nil {
		return applyPlan{}, err
	}
	after, err := s.commitIfChanged(ctx, now.Commit, tree, "Apply a change to the working tree")
	return applyPlan{
		Applied:  Applied{Before: now.Commit, After: after, Conflicts: held.sorted()},
		steps:    steps,
		admitted: slices.DeleteFunc(change, func(d delta) bool { return held.covers(d.path) }),
		before:   v,
	}, err
}

// renames returns the renames in from..to, and the user's renames of the changed files. A conflict
// under the user's new name must be listed under the old one too, because a patch has the edit there.
func (s *Store) renames(ctx context.Context, from, to, now string, changed pathSet) ([]delta, error) {
	theirs, err := s.diff(ctx, from, to, "-M", "--diff-filter=R")
	if err != nil {
		return nil, err
	}
	users, err := s.diff(ctx, from, now, "-M", "--diff-filter=R")
	users = slices.DeleteFunc(users, func(d delta) bool { return !changed[d.source] })
	return append(theirs, users...), err
}

// Renamed returns the new name of each file that from..to renames, by its old one. Both are relative to the project.
func (s *Store) Renamed(ctx context.Context, from, to string) (map[string]string, error) {
	renames, err := s.diff(ctx, from, to, "-M", "--diff-filter=R")
	names := map[string]string{}
	for _, d := range renames {
		names[s.Relative(d.source)] = s.Relative(d.path)
	}
	return names, err
}

// steps returns a step for each file in which a merge differs from now. A rename becomes a deletion
// and an addition, and the addition keeps the source.
func (s *Store) steps(ctx context.Context, now string, m merge) ([]delta, error) {
	deltas, err := s.diff(ctx, now, m.tree, "-M")
	var steps []delta
	for _, d := range deltas {
		if d.source != "" {
			steps = append(steps, delta{path: d.source, from: d.from})
			d.from = version{}
		}
		steps = append(steps, d)
	}
	return steps, err
}

// holdBack returns the steps that can be taken, and adds the paths of the others to held. Holding
// one step may block another, so it goes on until nothing changes.
func (s *Store) holdBack(steps, renames []delta, unwritable, held pathSet) []delta {
	for {
		heldBefore := len(held)
		free := s.freeSteps(steps, unwritable, held)
		for _, r := range renames {
			if r.source != "" && (held[r.source] || held[r.path]) {
				held[r.source] = true
				held[r.path] = true
			}
		}
		if len(free) == len(steps) && len(held) == heldBefore {
			return steps
		}
		steps = free
	}
}

// freeSteps is one pass of holdBack.
func (s *Store) freeSteps(steps []delta, unwritable, held pathSet) []delta {
	leaving := pathSet{}
	for _, d := range steps {
		if !d.to.exists() {
			leaving[d.path] = true
		}
	}
	folded := byFoldedName(leaving)
	view := newDisk(s.top)
	var free []delta
	for _, d := range steps {
		blocked := !d.from.exists() && s.alias(folded, d.path) == "" && obstructed(view, d.path, leaving)
		forbidden := unwritable.covers(d.path) || inGitDir(d.path) || d.to.mode == modeSubmodule
		if blocked || forbidden || held.covers(d.path) {
			held[d.path] = true
		} else {
			free = append(free, d)
		}
	}
	return free
}

// obstructed reports whether something that is not leaving stands where the new file p belongs.
func obstructed(view disk, p string, leaving pathSet) bool {
	for parent := path.Dir(p); parent != "."; parent = path.Dir(parent) {
		if info, err := view.stat(parent); err == nil && !info.IsDir() {
			return !leaving[parent]
		}
	}
	if _, err := view.stat(p); err != nil {
		return !absent(err)
	}
	err := filepath.WalkDir(filepath.Join(view.top, p), func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		rel, _ := below(view.top, file)
		if !entry.IsDir() && !leaving[rel] {
			return fs.ErrExist
		}
		return nil
	})
	return err != nil
}
