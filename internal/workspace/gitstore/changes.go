package gitstore

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/changeset"
)

// Changes lists how to differs from from, sorted by path. A rename is a deletion and an addition.
func (s *Store) Changes(ctx context.Context, from, to string) ([]changeset.FileChange, error) {
	var changes []changeset.FileChange
	counted := s.visitSmallDiff(ctx, from, to, func(d delta, before, after string) bool {
		added, removed, ok := countLines(before, after)
		changes = append(changes, changeset.FileChange{Path: d.path, Kind: d.kind(), Added: added, Removed: removed})
		return ok
	})
	if counted {
		return changes, nil
	}
	return s.changesByGit(ctx, from, to)
}

func (s *Store) changesByGit(ctx context.Context, from, to string) ([]changeset.FileChange, error) {
	deltas, records, err := s.diffWithRest(ctx, from, to, "--numstat")
	if err != nil {
		return nil, err
	}
	type count struct{ added, removed string } // "-" for a binary file
	counts := make(map[string]count, len(records))
	for _, record := range records {
		if f := strings.SplitN(record, "\t", 3); len(f) == 3 {
			counts[f[2]] = count{added: f[0], removed: f[1]}
		}
	}
	var changes []changeset.FileChange
	for _, d := range deltas {
		change := changeset.FileChange{Path: d.path, Kind: d.kind(), Uncounted: true}
		if c, ok := counts[d.path]; ok && c.added != "-" {
			change.Added, _ = strconv.Atoi(c.added)
			change.Removed, _ = strconv.Atoi(c.removed)
			change.Uncounted = false
		}
		changes = append(changes, change)
	}
	slices.SortFunc(changes, func(a, b changeset.FileChange) int { return strings.Compare(a.Path, b.Path) })
	return changes, nil
}

func (d delta) kind() string {
	switch {
	case !d.from.exists():
		return "added"
	case !d.to.exists():
		return "deleted"
	}
	return "modified"
}

// Patch writes from..to, binary data included, as a patch for git apply at Top.
// If paths are given, it covers only those files and folders.
func (s *Store) Patch(ctx context.Context, w io.Writer, from, to string, paths ...string) error {
	deltas, err := s.diff(ctx, from, to)
	if err != nil {
		return err
	}
	if len(paths) > 0 {
		wanted := setOf(paths)
		deltas = slices.DeleteFunc(deltas, func(d delta) bool { return !wanted.covers(d.path) })
	}
	if len(deltas) == 0 {
		return nil
	}
	// A patch is the last resort for an edit, so a broken filter must not prevent one:
	// it then describes the files as they are on disk, and applies outside the repository.
	if converted, err := s.forApply(ctx, from, to, deltas); err == nil {
		deltas = converted
	}
	before, err := s.editTree(ctx, "", reversed(deltas))
	if err != nil {
		return err
	}
	after, err := s.editTree(ctx, "", deltas)
	if err != nil {
		return err
	}
	if _, err := s.own.stream(ctx, nil, w, "diff-tree", "-r", "-p", "--binary", "--full-index", before, after); err != nil {
		return fmt.Errorf("write a patch: %w", err)
	}
	return nil
}

func reversed(deltas []delta) []delta {
	back := make([]delta, len(deltas))
	for i, d := range deltas {
		back[i] = delta{path: d.path, from: d.to, to: d.from}
	}
	return back
}

// forApply returns deltas as git apply expects them. It copes with line endings by itself,
// but passes a file through every other conversion before and after it patches it.
func (s *Store) forApply(ctx context.Context, from, to string, deltas []delta) ([]delta, error) {
	if !s.IsRepository() {
		return deltas, nil
	}
	values, err := s.userReadOnly().attributes(ctx, pathsOf(deltas), "filter", "ident", "working-tree-encoding")
	if err != nil {
		return nil, err
	}
	converts := func(value string) bool { return value != "unspecified" && value != "unset" }
	var kept, special []delta
	lfs := pathSet{}
	for i, d := range deltas {
		lfs[d.path] = slices.Contains(values[i], lfsFilter)
		if slices.ContainsFunc(values[i], converts) {
			special = append(special, d)
		} else {
			kept = append(kept, d)
		}
	}
	before, err := s.convert(ctx, from, from, reversed(special), false)
	if err != nil {
		return nil, err
	}
	after, err := s.convert(ctx, from, to, special, false)
	if err != nil {
		return nil, err
	}
	for i, d := range special {
		d.from = before[i].to
		// A new LFS pointer would point at nothing, while real content passes the filter unchanged.
		if !lfs[d.path] {
			d.to = after[i].to
		}
		kept = append(kept, d)
	}
	return kept, nil
}

// maxSmallDiff is the number of files past which one run of git is cheaper than reading them here.
const maxSmallDiff = 32

// visitSmallDiff calls accept with the texts of each file that from..to changes, if those are a few
// regular files. It reports whether they are, and accept returned true for all of them.
func (s *Store) visitSmallDiff(ctx context.Context, from, to string, accept func(d delta, before, after string) bool) bool {
	if s.noShortcuts {
		return false
	}
	deltas, err := s.compare(ctx, nil, "", from, to)
	if err != nil || len(deltas) > maxSmallDiff {
		return false
	}
	for _, d := range deltas {
		if !d.from.regularOrNone() || !d.to.regularOrNone() {
			return false
		}
		before, err := s.content(ctx, d.from)
		if err != nil {
			return false
		}
		after, err := s.content(ctx, d.to)
		if err != nil {
			return false
		}
		if !accept(d, string(before), string(after)) {
			return false
		}
	}
	return true
}

// countLines returns git's counts for a change that replaces one block of lines with entirely different
// ones. For any other change ok is false, since the counts then depend on git's algorithm.
func countLines(before, after string) (added, removed int, ok bool) {
	if strings.Contains(before, "\x00") || strings.Contains(after, "\x00") {
		return 0, 0, false
	}
	a := slices.Collect(strings.Lines(before))
	b := slices.Collect(strings.Lines(after))
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a = a[1:]
		b = b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a = a[:len(a)-1]
		b = b[:len(b)-1]
	}
	sharesLine := slices.ContainsFunc(b, setOf(a).has)
	return len(b), len(a), !sharesLine
}
