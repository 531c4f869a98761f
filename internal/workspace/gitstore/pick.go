package gitstore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/text"
)

// This file separates one change of a run from the user's uncommitted work.

// EntangledError says that a change cannot be committed without other changes to the same lines.
type EntangledError struct{ Paths []string }

// Error implements the error interface.
func (e *EntangledError) Error() string {
	return fmt.Sprintf("its change to %s builds on lines that the branch does not have, such as uncommitted work of yours; commit that first, or commit those files yourself", listPaths(e.Paths))
}

// pick returns the edits that r's change makes to head, in the form of the user's repository, and the paths that no commit can hold.
func (s *Store) pick(ctx context.Context, head string, r CommitRequest) (edits []delta, left []string, err error) {
	change, err := s.diff(ctx, r.From, r.To)
	if err != nil {
		return nil, nil, err
	}
	now, v, err := s.snapshot(ctx, change, false)
	if err != nil {
		return nil, nil, err
	}
	left, err = s.markOffBranch(ctx, v, r.From, r.To)
	if err != nil {
		return nil, nil, err
	}
	change = slices.DeleteFunc(change, func(d delta) bool { return v.offBranch(d.path) })
	base, err := s.convertOnto(ctx, head, r.From, reversed(change))
	if err != nil {
		return nil, nil, err
	}
	theirs, err := s.convertOnto(ctx, base, r.To, change)
	if err != nil {
		return nil, nil, err
	}
	edits, conflicts, err := s.mergeFinely(ctx, head, base, theirs, r.Rewrites)
	if err != nil {
		return nil, nil, err
	}
	if r.Branch == "" {
		// A file that is as head has it has nothing to commit: the user has committed or discarded the change.
		same, err := s.sameAsHead(ctx, head, now.Commit, append(pathsOf(edits), conflicts...))
		if err != nil {
			return nil, nil, err
		}
		edits = slices.DeleteFunc(edits, func(d delta) bool { return same[d.path] })
		conflicts = slices.DeleteFunc(conflicts, same.has)
	}
	if len(conflicts) > 0 {
		return nil, nil, &EntangledError{Paths: conflicts}
	}
	return edits, left, nil
}

// convertOnto returns tree with the new versions of deltas, which are files of commit, as git add would store them.
func (s *Store) convertOnto(ctx context.Context, tree, commit string, deltas []delta) (string, error) {
	converted, err := s.convert(ctx, tree, commit, deltas, true)
	if err != nil {
		return "", err
	}
	return s.editTree(ctx, tree, converted)
}

// sameAsHead returns those of paths that a snapshot has as head does.
func (s *Store) sameAsHead(ctx context.Context, head, snapshot string, paths []string) (pathSet, error) {
	same := setOf(paths)
	deltas, err := s.diff(ctx, head, snapshot)
	if err != nil {
		return nil, err
	}
	deltas = slices.DeleteFunc(deltas, func(d delta) bool { return !same[d.path] })
	deltas, err = s.convert(ctx, head, snapshot, deltas, false)
	for _, d := range deltas {
		same[d.path] = d.from == d.to
	}
	return same, err
}

// mergeFinely returns the edits that base..theirs makes to ours, apart from the paths that conflict. Unlike git, it
// merges changes to neighbouring lines. rewrites is as in [CommitRequest].
func (s *Store) mergeFinely(ctx context.Context, ours, base, theirs string, rewrites map[string]string) (edits []delta, conflicts []string, err error) {
	trees, err := s.trees(ctx, s.orEmpty(ours), s.orEmpty(base), theirs)
	if err != nil {
		return nil, nil, err
	}
	m, err := s.mergeTrees(ctx, trees[0], trees[1], trees[2])
	if err != nil {
		return nil, nil, err
	}
	edits, err = s.diff(ctx, trees[0], m.tree)
	if err != nil {
		return nil, nil, err
	}
	edits = slices.DeleteFunc(edits, func(d delta) bool { return m.conflicts[d.path] || m.displaced(d.path) })
	for _, p := range m.conflicts.sorted() {
		var versions [3]version
		for i, tree := range trees {
			versions[i], err = s.lookUp(ctx, tree, p)
			if err != nil {
				return nil, nil, err
			}
		}
		own := versions[0]
		own.id = cmp.Or(rewrites[own.id], own.id)
		merged, ok := s.mergeFile(ctx, own, versions[1], versions[2])
		if ok {
			edits = append(edits, delta{path: p, from: versions[0], to: merged})
		} else {
			conflicts = append(conflicts, p)
		}
	}
	return edits, conflicts, nil
}

// A hunk puts lines in the place of the base's lines from..to, which count from 0.
type hunk struct {
	from, to int
	lines    []string
}

// mergeFile applies base..theirs to ours, if no line of the base is changed by both. A file that cannot be read does not merge.
func (s *Store) mergeFile(ctx context.Context, ours, base, theirs version) (merged version, ok bool) {
	if !ours.regular() || !base.regular() {
		return version{}, false
	}
	if !theirs.exists() || ours == base {
		return theirs, true
	}
	ourHunks, ourErr := s.hunks(ctx, base, ours)
	theirHunks, theirErr := s.hunks(ctx, base, theirs)
	content, err := s.text(ctx, base)
	if !theirs.regular() || ourErr != nil || theirErr != nil || err != nil || strings.Contains(content, "\x00") {
		return version{}, false
	}
	hunks := slices.Concat(ourHunks, theirHunks)
	slices.SortFunc(hunks, func(a, b hunk) int { return cmp.Or(a.from-b.from, a.to-b.to) })
	lines := slices.Collect(strings.Lines(content))
	var result []string
	last := hunk{from: -1}
	for _, h := range hunks {
		samePlace := h.from == last.from && h.to == last.to
		if h.from < last.to || samePlace {
			return version{}, false
		}
		result = append(result, lines[last.to:h.from]...)
		result = append(result, h.lines...)
		last = h
	}
	result = append(result, lines[last.to:]...)
	merged.mode = ours.mode
	if theirs.mode != base.mode {
		merged.mode = theirs.mode
	}
	merged.id, err = s.put("blob", []byte(strings.Join(result, "")))
	return merged, err == nil
}

var hunkHeader = text.Regexp(`(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@`)

func (s *Store) hunks(ctx context.Context, base, changed version) ([]hunk, error) {
	content, err := s.text(ctx, changed)
	if err != nil {
		return nil, err
	}
	lines := slices.Collect(strings.Lines(content))
	out, err := s.own.line(ctx, "diff", "--text", "-U0", base.id, changed.id)
	var hunks []hunk
	for _, m := range hunkHeader().FindAllStringSubmatch(out, -1) {
		from, to := lineRange(m[1], m[2])
		newFrom, newTo := lineRange(m[3], m[4])
		if newTo > len(lines) {
			return nil, fmt.Errorf("the file %s is not text", changed.id)
		}
		hunks = append(hunks, hunk{from: from, to: to, lines: lines[newFrom:newTo]})
	}
	return hunks, err
}

// lineRange reads one side of a hunk's header. An empty range is named by the line before it.
func lineRange(start, count string) (from, to int) {
	from, _ = strconv.Atoi(start) // the pattern admits only digits
	n, _ := strconv.Atoi(cmp.Or(count, "1"))
	if n > 0 {
		from--
	}
	return from, from + n
}
