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
// of its rename. Applying a change again does nothing, and Apply(After, Before) undoes it.
//
// If there is something to write, Apply first calls intent, unless that is nil; its error stops
// Apply. When a file changes meanwhile, Apply takes back what it wrote and starts over, so
// intent may be called again, and the last call counts. After an error the tree is as it was,
// unless the error says otherwise. After a crash, the same Apply completes the work.
func (s *Store) Apply(ctx context.Context, from, to string, intent func(Applied) error) (Applied, error) {
	unlock, err := s.lock(ctx, "apply")
	if err != nil {
		return Applied{}, err
	}
	defer unlock()
	for attempt := 1; ; attempt++ {
		applied, steps, err := s.plan(ctx, from, to, attempt > 1)
		if err == nil && len(steps) > 0 && intent != nil {
			if err := intent(applied); err != nil {
				return Applied{}, err
			}
		}
		if err == nil && len(steps) > 0 {
			err = s.write(ctx, steps)
		}
		if err == nil {
			return applied, nil
		}
		if !errors.Is(err, errChanged) || attempt == attempts {
			return Applied{}, fmt.Errorf("apply the change to %s: %w", s.top, err)
		}
	}
}

// plan returns what Apply will have done, and the steps that do it.
func (s *Store) plan(ctx context.Context, from, to string, reread bool) (Applied, []delta, error) {
	change, err := s.diff(ctx, from, to)
	if err != nil {
		return Applied{}, nil, err
	}
	now, v, err := s.snapshot(ctx, change, reread)
	if err != nil {
		return Applied{}, nil, err
	}
	trees, err := s.trees(ctx, now.Commit, s.orEmpty(from), s.orEmpty(to))
	if err != nil {
		return Applied{}, nil, err
	}
	m, err := s.mergeTrees(ctx, trees[0], trees[1], trees[2])
	if err != nil {
		return Applied{}, nil, err
	}
	held := maps.Clone(m.conflicts)
	unread := setOf(v.left[leftUnreadable])
	for _, d := range change {
		// Such a file is not in the snapshot, so its deletion would pass for done.
		if v.closed.covers(d.path) || unread.covers(d.path) {
			held[d.path] = true
		}
	}
	renames, err := s.renames(ctx, from, to, now.Commit, setOf(pathsOf(change)))
	if err != nil {
		return Applied{}, nil, err
	}
	steps, err := s.steps(ctx, now.Commit, m)
	if err != nil {
		return Applied{}, nil, err
	}
	for _, d := range steps {
		if m.displaced(d.path) {
			held[d.path] = true
		}
	}
	// If the user has renamed a file too, the steps pair other paths than the change does.
	steps = s.holdBack(steps, slices.Concat(renames, steps), v.closed, held)
	maps.DeleteFunc(held, func(p string, _ bool) bool { return m.displaced(p) })
	tree, err := s.editTree(ctx, now.Commit, steps)
	if err != nil {
		return Applied{}, nil, err
	}
	after, err := s.advance(ctx, now.Commit, tree, "Apply a change to the working tree")
	return Applied{now.Commit, after, held.sorted()}, steps, err
}

// renames returns those of from..to, and the user's own of a changed file. A conflict under
// the user's new name must be listed under the old one too, for that is where a patch has the edit.
func (s *Store) renames(ctx context.Context, from, to, now string, changed pathSet) ([]delta, error) {
	theirs, err := s.diff(ctx, from, to, "-M", "--diff-filter=R")
	if err != nil {
		return nil, err
	}
	users, err := s.diff(ctx, from, now, "-M", "--diff-filter=R")
	return append(theirs, slices.DeleteFunc(users, func(d delta) bool { return !changed[d.source] })...), err
}

// steps returns a step for each file in which a merge differs from now. A renamed file's new path has its source.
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

// holdBack returns the steps that can be taken, and adds the others to held. To hold one step
// may block another, so it goes on until nothing changes.
func (s *Store) holdBack(steps, renames []delta, closed, held pathSet) []delta {
	for count := -1; count != len(held); {
		count = len(held)
		leaving := pathSet{}
		for _, d := range steps {
			if !d.to.exists() {
				leaving[d.path] = true
			}
		}
		folded, view := byFoldedName(leaving), newDisk(s.top)
		var free []delta
		for _, d := range steps {
			blocked := !d.from.exists() && s.alias(folded, d.path) == "" && obstructed(view, d.path, leaving)
			if blocked || held.covers(d.path) || closed.covers(d.path) || inGitDir(d.path) || d.to.mode == modeSubmodule {
				held[d.path] = true
			} else {
				free = append(free, d)
			}
		}
		if len(free) < len(steps) {
			steps, count = free, -1
		}
		for _, r := range renames {
			if r.source != "" && (held[r.source] || held[r.path]) {
				held[r.source], held[r.path] = true, true
			}
		}
	}
	return steps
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
	return filepath.WalkDir(filepath.Join(view.top, p), func(file string, entry fs.DirEntry, err error) error {
		if rel, _ := below(view.top, file); err == nil && !entry.IsDir() && !leaving[rel] {
			return fs.ErrExist
		}
		return err
	}) != nil
}
