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

// picked is what a commit gets of a change.
type picked struct {
	// edits are in the form of the user's repository.
	edits []delta
	// left and partial are as in [Committed].
	left    []string
	partial bool
}

// pick returns what r's change does to head.
func (s *Store) pick(ctx context.Context, head string, r CommitRequest) (p picked, err error) {
	change, err := s.diff(ctx, r.From, r.To)
	if err != nil {
		return p, err
	}
	now, v, err := s.snapshot(ctx, change, false)
	if err != nil {
		return p, err
	}
	p.left, err = s.markOffBranch(ctx, v, r.From, r.To)
	if err != nil {
		return p, err
	}
	change = slices.DeleteFunc(change, func(d delta) bool { return v.offBranch(d.path) })
	edits, conflicts, err := s.mergeOnto(ctx, head, r, change)
	if err != nil {
		return p, err
	}
	if r.Branch == "" {
		gone, err := s.goneFromFiles(ctx, head, now.Commit, r, edits, conflicts)
		if err != nil {
			return p, err
		}
		p.partial = len(gone) > 0
		edits = slices.DeleteFunc(edits, func(d delta) bool { return gone[d.path] })
		conflicts = slices.DeleteFunc(conflicts, gone.has)
	}
	if len(conflicts) > 0 {
		return p, &EntangledError{Paths: conflicts}
	}
	p.edits = edits
	return p, nil
}

// mergeOnto is [Store.mergeFinely] for change, which is r's, in the form of the user's repository.
func (s *Store) mergeOnto(ctx context.Context, head string, r CommitRequest, change []delta) (edits []delta, conflicts []string, err error) {
	unlikeHead, err := s.differing(ctx, head, r.From)
	if err != nil {
		return nil, nil, err
	}
	// A conversion reads the whole tree, and most files begin as head has them.
	before := slices.DeleteFunc(reversed(change), func(d delta) bool { return !unlikeHead[d.path] })
	base, err := s.convertOnto(ctx, head, r.From, before)
	if err != nil {
		return nil, nil, err
	}
	theirs, err := s.convertOnto(ctx, base, r.To, change)
	if err != nil {
		return nil, nil, err
	}
	return s.mergeFinely(ctx, head, base, theirs, r.Rewrites)
}

// differing returns the paths in which two trees differ.
func (s *Store) differing(ctx context.Context, from, to string) (pathSet, error) {
	deltas, err := s.diff(ctx, from, to)
	return setOf(pathsOf(deltas)), err
}

// convertOnto returns tree with the new versions of deltas, which are files of commit, as git add would store them.
func (s *Store) convertOnto(ctx context.Context, tree, commit string, deltas []delta) (string, error) {
	converted, err := s.convert(ctx, tree, commit, deltas, true)
	if err != nil {
		return "", err
	}
	return s.editTree(ctx, tree, converted)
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
	if ours == base {
		return theirs, true
	}
	if !theirs.regular() { // a deletion would take our lines with it
		return version{}, false
	}
	ourHunks, ourErr := s.hunks(ctx, base, ours)
	theirHunks, theirErr := s.hunks(ctx, base, theirs)
	content, err := s.text(ctx, base)
	if ourErr != nil || theirErr != nil || err != nil || strings.Contains(content, "\x00") {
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
