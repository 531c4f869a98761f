package gitstore

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Merged is the result of a merge.
type Merged struct {
	Commit string
	// Conflicts lists every conflicted path in order, whether or not it holds markers. A file
	// that had to make way for a folder or a link is there twice: also as name~others or name~yours.
	Conflicts []string
}

// Merge applies base..change to onto, following renamed files. The new commit's only parent
// is onto, which is itself the result if the tree does not change. Conflicts stand
// between [OthersMarker] and [YoursMarker]. Of the merge attribute, it follows union and binary.
func (s *Store) Merge(ctx context.Context, onto, base, change, message string) (Merged, error) {
	trees, err := s.trees(ctx, onto, s.orEmpty(base), change)
	if err != nil {
		return Merged{}, err
	}
	ours := trees[0]
	m, err := s.mergeAsAttributed(ctx, ours, trees[1], trees[2], true)
	if err == nil && len(m.conflicts) > 0 {
		err = s.relabel(ctx, ours, &m)
	}
	if err != nil {
		return Merged{}, fmt.Errorf("merge %s onto %s: %w", change, onto, err)
	}
	result := Merged{Commit: onto, Conflicts: m.conflicts.sorted()}
	if m.tree != ours {
		result.Commit, err = s.commitTree(ctx, s.own, m.tree, onto, message)
	}
	return result, err
}

// merge is a merged tree.
type merge struct {
	tree      string
	conflicts pathSet
	// ours and theirs are the labels that git put in markers and in the names of displaced files.
	// They are empty if the merge needed no git.
	ours, theirs string
}

// displaced reports whether git made up the path for a file that lost its place.
func (m merge) displaced(p string) bool {
	return m.ours != "" && (strings.Contains(p, "~"+m.ours) || strings.Contains(p, "~"+m.theirs))
}

// mergeTrees applies base..theirs to ours.
func (s *Store) mergeTrees(ctx context.Context, ours, base, theirs string) (merge, error) {
	switch {
	case ours == base:
		return merge{tree: theirs, conflicts: pathSet{}}, nil
	case theirs == base || theirs == ours:
		return merge{tree: ours, conflicts: pathSet{}}, nil
	}
	// If ours has left alone each file that theirs changes, not even a rename can matter.
	if deltas, err := s.compare(ctx, nil, "", base, theirs); err == nil && !s.noShortcuts {
		if tree, err := s.patchTree(ctx, ours, deltas, true); err == nil {
			return merge{tree: tree, conflicts: pathSet{}}, nil
		}
	}
	return s.mergeByGit(ctx, ours, base, theirs)
}

func (s *Store) mergeByGit(ctx context.Context, ours, base, theirs string) (merge, error) {
	// Before git 2.40, the only way to name the base is to make it the parent of both sides.
	root, err := s.commitTree(ctx, s.own, base, "", "base")
	if err != nil {
		return merge{}, err
	}
	oursCommit, err := s.commitTree(ctx, s.own, ours, root, "ours")
	if err != nil {
		return merge{}, err
	}
	theirsCommit, err := s.commitTree(ctx, s.own, theirs, root, "theirs")
	if err != nil {
		return merge{}, err
	}
	return s.mergeCommits(ctx, s.own, oursCommit, theirsCommit)
}

// mergeCommits merges two commits that have one parent, their base.
func (s *Store) mergeCommits(ctx context.Context, g git, ours, theirs string) (merge, error) {
	m := merge{conflicts: pathSet{}, ours: ours, theirs: theirs}
	// A new file stays where its author put it, even if the rest of its folder has moved.
	g = g.config("merge.directoryRenames=false")
	out, err := g.list(ctx, "merge-tree", "--write-tree", "-z", "--name-only", m.ours, m.theirs)
	if isUsage(err) {
		return s.mergeOnDisk(ctx, g, ours, theirs)
	}
	// Exit status 1 is a conflict only if a tree comes with it.
	failed := err != nil && !isExitOne(err)
	if failed || len(out) == 0 || checkIDs(out[0]) != nil {
		return m, fmt.Errorf("no tree came of the merge: %w", err)
	}
	m.tree = out[0]
	if err == nil {
		return m, nil
	}
	m.conflicts = parseConflicts(out[1:])
	if len(m.conflicts) == 0 {
		return m, fmt.Errorf("a conflict names no path: %w", err)
	}
	return m, nil
}

// parseConflicts reads the unmerged paths, an empty field, and messages, each of which is a count,
// that many paths, a type and a text. Only the messages name the source of a rename.
func parseConflicts(out []string) pathSet {
	end := slices.Index(out, "")
	if end < 0 {
		return setOf(out)
	}
	conflicts := setOf(out[:end])
	messages := out[end+1:]
	for len(messages) > 0 {
		n, err := strconv.Atoi(messages[0])
		if err != nil || n < 0 || len(messages) < n+3 {
			break
		}
		paths := messages[1 : n+1]
		kind := messages[n+1]
		if strings.HasPrefix(kind, "CONFLICT") {
			for _, p := range paths {
				conflicts[p] = true
			}
		}
		messages = messages[n+3:]
	}
	return conflicts
}

// relabel replaces the commit ids that git used as labels with words.
func (s *Store) relabel(ctx context.Context, onto string, m *merge) error {
	deltas, err := s.diff(ctx, onto, m.tree)
	if err != nil {
		return err
	}
	deltas = slices.DeleteFunc(deltas, func(d delta) bool { return !d.to.exists() || !m.conflicts[d.path] })
	labels := strings.NewReplacer(m.ours, othersLabel, m.theirs, yoursLabel)
	suffixes := strings.NewReplacer(m.ours, "others", m.theirs, "yours")
	var edits []delta
	for _, d := range deltas {
		text, err := s.text(ctx, d.to)
		if err != nil {
			return err
		}
		if labelled := labels.Replace(text); labelled != text {
			if d.to.id, err = s.put("blob", []byte(labelled)); err != nil {
				return err
			}
		}
		// A file of the friendlier name, left from an earlier conflict, must not be overwritten.
		renamed := suffixes.Replace(d.path)
		if renamed != d.path && s.own.run(ctx, "cat-file", "-e", m.tree+":"+renamed) != nil {
			edits = append(edits, delta{path: d.path})
			delete(m.conflicts, d.path)
			m.conflicts[renamed] = true
			d.path = renamed
		}
		edits = append(edits, d)
	}
	m.tree, err = s.editTree(ctx, m.tree, edits)
	return err
}
