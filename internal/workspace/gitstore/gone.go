package gitstore

import (
	"context"
	"maps"
	"slices"
)

// This file finds the part of a change that the user has committed, discarded or stashed, and that a commit must leave out.

// goneFromFiles returns the paths of edits and conflicts, which r's change makes to head, whose change snapshot has no longer.
func (s *Store) goneFromFiles(ctx context.Context, head, snapshot string, r CommitRequest, edits []delta, conflicts []string) (pathSet, error) {
	touched, err := s.differing(ctx, r.To, snapshot)
	if err != nil {
		return nil, err
	}
	// A file that is as the change left it has its edit, and needs no closer look.
	suspects := slices.DeleteFunc(pathsOf(edits), func(p string) bool { return !touched[p] })
	gone, err := s.sameAsHead(ctx, head, snapshot, slices.Concat(suspects, conflicts))
	if err != nil || len(gone) == 0 && !r.Again && !r.Dropped {
		return gone, err
	}
	final, err := s.afterLaterSteps(ctx, r)
	if err != nil {
		return nil, err
	}
	lasting, err := s.differing(ctx, r.From, final)
	if err != nil {
		return nil, err
	}
	// A later step takes these back, for example by renaming a new file, so the user's files cannot show them.
	passing := slices.DeleteFunc(pathsOf(edits), lasting.has)
	if r.Again || r.Dropped {
		// The user may have edited a file since they discarded its change.
		lacking, overlapping, err := s.mergeFinely(ctx, snapshot, r.From, final, nil)
		if err != nil {
			return nil, err
		}
		maps.Copy(gone, setOf(pathsOf(lacking)))
		if r.Again {
			maps.Copy(gone, setOf(slices.Concat(overlapping, conflicts, passing)))
		}
	}
	// They go with the rest of the work, if any is left.
	workLeft := slices.ContainsFunc(edits, func(d delta) bool { return !gone[d.path] })
	if len(passing) > 0 && !workLeft && !r.Again {
		workLeft, err = s.anyUncommitted(ctx, head, snapshot, r.Later)
	}
	if workLeft {
		for _, p := range passing {
			delete(gone, p)
		}
	}
	return gone, err
}

// afterLaterSteps returns r.To with the files as r.Later leaves them, where those steps have built on each other.
func (s *Store) afterLaterSteps(ctx context.Context, r CommitRequest) (string, error) {
	change, err := s.diff(ctx, r.From, r.To)
	if err != nil {
		return "", err
	}
	latest := map[string]delta{}
	for _, d := range change {
		latest[d.path] = d
	}
	for _, step := range r.Later {
		deltas, err := s.diff(ctx, step.Parent, step.Commit)
		if err != nil {
			return "", err
		}
		for _, d := range deltas {
			if last, ok := latest[d.path]; ok && last.to == d.from {
				latest[d.path] = d
			}
		}
	}
	return s.editTree(ctx, r.To, replaced(change, slices.Collect(maps.Values(latest))))
}

// anyUncommitted reports whether snapshot differs from head in a file that one of steps changes.
func (s *Store) anyUncommitted(ctx context.Context, head, snapshot string, steps []Step) (bool, error) {
	paths := pathSet{}
	for _, step := range steps {
		changed, err := s.differing(ctx, step.Parent, step.Commit)
		if err != nil {
			return false, err
		}
		maps.Copy(paths, changed)
	}
	same, err := s.sameAsHead(ctx, head, snapshot, paths.sorted())
	return len(same) < len(paths), err
}

// sameAsHead returns those of paths that a snapshot has as head does.
func (s *Store) sameAsHead(ctx context.Context, head, snapshot string, paths []string) (pathSet, error) {
	same := setOf(paths)
	if len(same) == 0 {
		return same, nil
	}
	deltas, err := s.diff(ctx, head, snapshot)
	if err != nil {
		return nil, err
	}
	deltas = slices.DeleteFunc(deltas, func(d delta) bool { return !same[d.path] })
	deltas, err = s.convert(ctx, head, snapshot, deltas, false)
	for _, d := range deltas {
		if d.from != d.to {
			delete(same, d.path)
		}
	}
	return same, err
}
