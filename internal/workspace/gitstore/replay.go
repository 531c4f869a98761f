package gitstore

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
)

// revision is a commit still to be made.
type revision struct{ tree, message string }

// translation is a run's commits in the form of the user's repository. Its trees are the head's,
// except in the files that the run touches.
type translation struct {
	head        string  // a tree
	base        string  // the tree that the first revision changes
	uncommitted []delta // from head to base
	revisions   []revision
}

// A runCommit is one of a run's commits, as the store holds it.
type runCommit struct {
	id, message string
	deltas      []delta // from its parent
}

// OffBranch returns the paths of start..tip that [Store.Branch] leaves out.
func (s *Store) OffBranch(ctx context.Context, start, tip string) ([]string, error) {
	v, err := s.survey(ctx)
	if err != nil {
		return nil, err
	}
	return s.markOffBranch(ctx, v, start, tip)
}

// markOffBranch returns the paths of start..tip that a branch cannot hold. A file that has moved to or
// from such a path must not arrive as a deletion or a copy, so its other path is marked in v and returned too.
func (s *Store) markOffBranch(ctx context.Context, v *survey, start, tip string) ([]string, error) {
	paths, err := s.ChangedPaths(ctx, start, tip)
	if err != nil || !slices.ContainsFunc(paths, v.offBranch) {
		return nil, err
	}
	renames, err := s.diff(ctx, start, tip, "-M", "--diff-filter=R")
	for _, r := range renames {
		if v.offBranch(r.source) || v.offBranch(r.path) {
			v.unwritable[r.source] = true
			v.unwritable[r.path] = true
		}
	}
	return slices.DeleteFunc(paths, func(p string) bool { return !v.offBranch(p) }), err
}

// runCommits returns the commits of start..tip, oldest first, without what a branch cannot hold. It fails if that is all.
func (s *Store) runCommits(ctx context.Context, v *survey, start, tip string) ([]runCommit, error) {
	off, err := s.markOffBranch(ctx, v, start, tip)
	if err != nil {
		return nil, err
	}
	steps, err := s.Steps(ctx, start, tip)
	if err != nil {
		return nil, err
	}
	var commits []runCommit
	for _, step := range steps {
		deltas, err := s.diff(ctx, step.Parent, step.Commit)
		if err != nil {
			return nil, err
		}
		deltas = slices.DeleteFunc(deltas, func(d delta) bool { return v.offBranch(d.path) })
		if len(deltas) > 0 {
			commits = append(commits, runCommit{id: step.Commit, message: step.Message, deltas: deltas})
		}
	}
	if len(commits) == 0 && len(off) > 0 {
		return nil, fmt.Errorf("the change to %s lies in a submodule, a nested repository or a part of the tree that was not checked out, "+
			"so a branch cannot hold it; deliver it to the working tree or as a patch", listPaths(off))
	}
	return commits, nil
}

// originals returns, for each file that commits touch, a delta to the version that it had before them.
func originals(commits []runCommit) []delta {
	byPath := map[string]delta{}
	for _, commit := range slices.Backward(commits) { // the earliest wins
		for _, d := range reversed(commit.deltas) {
			byPath[d.path] = d
		}
	}
	return slices.Collect(maps.Values(byPath))
}

// translate converts the commits of start.Commit..tip to the form of the user's repository.
func (s *Store) translate(ctx context.Context, v *survey, start Snapshot, tip string) (translation, error) {
	var h translation
	commits, err := s.runCommits(ctx, v, start.Commit, tip)
	if err != nil {
		return h, err
	}
	if h.head, err = s.Tree(ctx, start.Head); err != nil {
		return h, err
	}
	versions := originals(commits)
	touched := setOf(pathsOf(versions))
	for _, p := range start.Needed {
		v, err := s.lookUp(ctx, start.Commit, p)
		if err != nil {
			return h, err
		}
		if v.mode == modeFolder { // a folder has taken the place of a file
			v = version{}
		}
		if !touched[p] {
			versions = append(versions, delta{path: p, to: v})
		}
	}
	first, err := s.convert(ctx, h.head, start.Commit, versions, true)
	if err != nil {
		return h, err
	}
	if h.base, err = s.editTree(ctx, h.head, first); err != nil {
		return h, err
	}
	if h.revisions, err = s.convertCommits(ctx, h.base, commits); err != nil {
		return h, err
	}
	h.uncommitted, err = s.diff(ctx, h.head, h.base)
	return h, err
}

// convertCommits applies each commit's converted files to tree in turn.
func (s *Store) convertCommits(ctx context.Context, tree string, commits []runCommit) ([]revision, error) {
	var revisions []revision
	for len(commits) > 0 {
		group := commits[:independent(commits)]
		commits = commits[len(group):]
		var deltas []delta
		for _, commit := range group {
			deltas = append(deltas, commit.deltas...)
		}
		converted, err := s.convert(ctx, tree, group[len(group)-1].id, deltas, true)
		if err != nil {
			return nil, err
		}
		for _, commit := range group {
			count := len(commit.deltas)
			if tree, err = s.editTree(ctx, tree, converted[:count]); err != nil {
				return nil, err
			}
			converted = converted[count:]
			revisions = append(revisions, revision{tree: tree, message: commit.message})
		}
	}
	return revisions, nil
}

// independent counts the leading commits that share no file and change no attributes. The first one always
// counts. They can be converted together, which matters because a conversion reads the whole tree.
func independent(commits []runCommit) int {
	seen := pathSet{}
	for i, commit := range commits {
		for _, d := range commit.deltas {
			if seen[d.path] || path.Base(d.path) == attributesFile {
				return max(i, 1)
			}
			seen[d.path] = true
		}
	}
	return len(commits)
}

// replay returns the commits of start.Commit..tip as they apply to start.Head. If they cannot apply without some of the user's
// uncommitted files, or start needs some, a revision with those files comes first, and their paths are returned too.
func (s *Store) replay(ctx context.Context, v *survey, start Snapshot, tip string) ([]revision, []string, error) {
	h, err := s.translate(ctx, v, start, tip)
	if err != nil {
		return nil, nil, err
	}
	needed := setOf(start.Needed)
	for {
		include := slices.DeleteFunc(slices.Clone(h.uncommitted), func(d delta) bool { return !needed.covers(d.path) })
		onto, err := s.editTree(ctx, h.head, include)
		if err != nil {
			return nil, nil, err
		}
		revisions, conflicts, err := s.cherryPick(ctx, h, onto)
		if err != nil {
			return nil, nil, err
		}
		if len(conflicts) == 0 {
			if len(include) > 0 {
				revisions = slices.Insert(revisions, 0, revision{tree: onto, message: "Include uncommitted changes"})
			}
			return revisions, pathsOf(include), nil
		}
		if len(include) == len(h.uncommitted) {
			return nil, nil, fmt.Errorf("cannot replay the changes to %s", listPaths(conflicts.sorted()))
		}
		// A conflict in a file that was renamed earlier names no uncommitted file. Including all of them
		// then rules out any conflict.
		newlyNeeded := func(d delta) bool { return conflicts.covers(d.path) && !needed.covers(d.path) }
		if !slices.ContainsFunc(h.uncommitted, newlyNeeded) {
			conflicts = setOf(pathsOf(h.uncommitted))
		}
		maps.Copy(needed, conflicts)
	}
}

// cherryPick applies each revision in turn to the tree onto, and stops at the first conflict.
func (s *Store) cherryPick(ctx context.Context, h translation, onto string) ([]revision, pathSet, error) {
	var picked []revision
	base := h.base
	for _, r := range h.revisions {
		m, err := s.mergeTrees(ctx, onto, base, r.tree)
		if err != nil || len(m.conflicts) > 0 {
			return nil, m.conflicts, err
		}
		onto = m.tree
		base = r.tree
		picked = append(picked, revision{tree: onto, message: r.message})
	}
	return picked, nil, nil
}
