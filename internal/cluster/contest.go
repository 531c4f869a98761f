package cluster

import (
	"context"
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/workspace/delivery"
)

// This file has changes take turns at the files in which they conflict, so that each needs one repair.

// maxContested keeps a [Contest] small. Changes that share many files are still likely to meet in the first few.
const maxContested = 20

// Contest is the files that one item has to itself, until its repair of their conflicts has had its verdict.
type Contest struct {
	Index int      `json:"index"`
	Paths []string `json:"paths"`
}

// Deferral is an item that got no verdict. It is to come again once the item Behind has had one.
type Deferral struct {
	Index  int `json:"index"`
	Behind int `json:"behind"`
}

// deferContested defers the stages that touch the files of another item's contest, and returns the rest.
func (o *openRound) deferContested(ctx context.Context, waiting []*stage, contests []Contest) (rest []*stage, err error) {
	if len(contests) == 0 {
		return waiting, nil
	}
	for _, s := range waiting {
		paths, err := o.store.ChangedPaths(ctx, s.Task.Head, s.Task.Files)
		if err != nil {
			return nil, err
		}
		repairs := slices.ContainsFunc(contests, func(c Contest) bool { return c.Index == s.Index })
		if repairs || !o.deferBehind(s, paths, contests) {
			rest = append(rest, s)
		}
	}
	return rest, nil
}

// deferBehind defers s if one of contests is about one of paths, and reports whether it did.
func (o *openRound) deferBehind(s *stage, paths []string, contests []Contest) bool {
	for _, c := range contests {
		if slices.ContainsFunc(c.Paths, func(path string) bool { return slices.Contains(paths, path) }) {
			o.round.Deferred = append(o.round.Deferred, Deferral{Index: s.Index, Behind: c.Index})
			return true
		}
	}
	return false
}

// takeTurn reports whether s may have its verdict now. If that is a conflict, the first such stage gets the files, and the others wait.
func (o *openRound) takeTurn(s *stage, verdict changeset.Landing, judged delivery.Task) bool {
	paths := judged.Conflicted[min(len(s.Task.Conflicted), len(judged.Conflicted)):]
	if verdict.Outcome != changeset.Returned || len(paths) == 0 {
		return true
	}
	if o.deferBehind(s, paths, o.round.Contests) {
		return false
	}
	o.round.Contests = append(o.round.Contests, Contest{Index: s.Index, Paths: paths[:min(len(paths), maxContested)]})
	return true
}
