package gitstore

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// revision is a commit still to be made.
type revision struct{ tree, message string }

// history is a run's commits in the form of the user's repository. Its trees are the head's,
// except in the files that the run touches.
type history struct {
	head        string  // a tree
	base        string  // the tree that the first revision changes
	uncommitted []delta // from head to base
	revisions   []revision
}

func (s *Store) translate(ctx context.Context, v *survey, start Snapshot, tip string) (history, error) {
	var h history
	log, err := s.own.list(ctx, "log", "-z", "--reverse", "--first-parent", "--format=%H %B", start.Commit+".."+tip)
	if err != nil {
		return h, err
	}
	commits, steps := []string{start.Commit}, [][]delta{}
	original := map[string]delta{}
	for i, entry := range log {
		commit, message, _ := strings.Cut(entry, " ")
		step, err := s.diff(ctx, commits[i], commit)
		if err != nil {
			return h, err
		}
		for _, d := range reversed(step) {
			if v.submodules.covers(d.path) || v.closed.covers(d.path) {
				return h, fmt.Errorf("the change to %s lies in a submodule, or in a part of the tree that was not checked out, "+
					"so a branch cannot hold it; deliver it to the working tree or as a patch", name([]string{d.path}))
			}
			if _, seen := original[d.path]; !seen {
				original[d.path] = d
			}
		}
		commits, steps, h.revisions = append(commits, commit), append(steps, step), append(h.revisions, revision{message: message})
	}
	if h.head, err = s.Tree(ctx, start.Head); err != nil {
		return h, err
	}
	first, err := s.convert(ctx, h.head, start.Commit, slices.Collect(maps.Values(original)), true)
	if err != nil {
		return h, err
	}
	if h.base, err = s.editTree(ctx, h.head, first); err != nil {
		return h, err
	}
	for i, tree := 0, h.base; i < len(steps); {
		wave := steps[i:][:independent(steps[i:])]
		converted, err := s.convert(ctx, tree, commits[i+len(wave)], slices.Concat(wave...), true)
		if err != nil {
			return h, err
		}
		for _, step := range wave {
			if tree, err = s.editTree(ctx, tree, converted[:len(step)]); err != nil {
				return h, err
			}
			h.revisions[i].tree, converted = tree, converted[len(step):]
			i++
		}
	}
	h.uncommitted, err = s.diff(ctx, h.head, h.base)
	return h, err
}

// independent counts the leading steps that can be converted at once, since a conversion costs as much as
// the whole tree: they share no file, and change no attributes. The first one always counts.
func independent(steps [][]delta) int {
	seen := pathSet{}
	for i, step := range steps {
		for _, d := range step {
			if seen[d.path] || path.Base(d.path) == ".gitattributes" {
				return max(i, 1)
			}
			seen[d.path] = true
		}
	}
	return len(steps)
}

// replay returns the revisions as they apply to the head, after a first one with the
// uncommitted files that they turn out to need, which it also names.
func (s *Store) replay(ctx context.Context, h history) ([]revision, []string, error) {
	needed := pathSet{}
	for {
		include := slices.DeleteFunc(slices.Clone(h.uncommitted), func(d delta) bool { return !needed.covers(d.path) })
		onto, err := s.editTree(ctx, h.head, include)
		if err != nil {
			return nil, nil, err
		}
		revisions, conflicts, err := s.pick(ctx, h, onto)
		if err != nil {
			return nil, nil, err
		}
		if len(conflicts) == 0 {
			if len(include) > 0 {
				revisions = slices.Insert(revisions, 0, revision{onto, "Include uncommitted changes"})
			}
			return revisions, pathsOf(include), nil
		}
		if len(include) == len(h.uncommitted) {
			return nil, nil, fmt.Errorf("cannot replay the changes to %s", name(conflicts.sorted()))
		}
		// A conflict in a file that was renamed earlier names no uncommitted file; with all of them, none can arise.
		if !slices.ContainsFunc(h.uncommitted, func(d delta) bool { return conflicts.covers(d.path) && !needed.covers(d.path) }) {
			conflicts = setOf(pathsOf(h.uncommitted))
		}
		maps.Copy(needed, conflicts)
	}
}

// pick applies each revision in turn to the tree onto, and stops at the first conflict.
func (s *Store) pick(ctx context.Context, h history, onto string) ([]revision, pathSet, error) {
	var picked []revision
	base := h.base
	for _, r := range h.revisions {
		m, err := s.mergeTrees(ctx, onto, base, r.tree)
		if err != nil || len(m.conflicts) > 0 {
			return nil, m.conflicts, err
		}
		onto, base = m.tree, r.tree
		picked = append(picked, revision{onto, r.message})
	}
	return picked, nil, nil
}
