package gitstore

import (
	"context"
	"maps"
	"slices"
)

// mergeAsAttributed is mergeTrees, but it follows the user's merge attribute where that names one of git's own
// drivers. A driver that is a program never runs: it would be outside the sandbox, and it may drop one side.
//
// In a union, git writes once what both sides add. With repeats, each side keeps all its lines, but a change that is merged again is doubled.
func (s *Store) mergeAsAttributed(ctx context.Context, ours, base, theirs string, repeats bool) (merge, error) {
	m, err := s.mergeTrees(ctx, ours, base, theirs)
	if err != nil || m.ours == "" || !s.IsRepository() {
		return m, err
	}
	drivers, err := s.mergeDrivers(ctx, ours, m)
	if err != nil {
		return m, err
	}
	for _, driver := range slices.Sorted(maps.Keys(drivers)) {
		g := s.own.config("merge.default=" + driver)
		if repeats {
			g = g.config("merge.conflictStyle=diff3")
		}
		again, err := s.mergeCommits(ctx, g, m.ours, m.theirs)
		if err != nil {
			return m, err
		}
		paths := setOf(drivers[driver])
		deltas, err := s.diff(ctx, m.tree, again.tree)
		if err != nil {
			return m, err
		}
		deltas = slices.DeleteFunc(deltas, func(d delta) bool { return !paths[d.path] })
		m.tree, err = s.editTree(ctx, m.tree, deltas)
		if err != nil {
			return m, err
		}
		for p := range paths {
			delete(m.conflicts, p)
			if again.conflicts[p] {
				m.conflicts[p] = true
			}
		}
	}
	return m, nil
}

// mergeDrivers returns the paths that a merge has changed, by the driver that they ask for, union or binary.
// It goes by the user's files, so that no worker can choose how its conflicts end.
func (s *Store) mergeDrivers(ctx context.Context, ours string, m merge) (map[string][]string, error) {
	deltas, err := s.diff(ctx, ours, m.tree)
	if err != nil {
		return nil, err
	}
	values, err := s.userReadOnly().attributes(ctx, pathsOf(deltas), "merge")
	drivers := map[string][]string{}
	for i, value := range values {
		switch value[0] {
		case "union":
			drivers["union"] = append(drivers["union"], deltas[i].path)
		case "binary", "unset":
			drivers["binary"] = append(drivers["binary"], deltas[i].path)
		}
	}
	return drivers, err
}
