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
// is onto, which is itself the result if the tree does not change. Conflicts are marked
// "<<<<<<< others' work" and ">>>>>>> your change". No merge driver is used.
func (s *Store) Merge(ctx context.Context, onto, base, change, message string) (Merged, error) {
	trees, err := s.trees(ctx, onto, s.orEmpty(base), change)
	if err != nil {
		return Merged{}, err
	}
	m, err := s.mergeTrees(ctx, trees[0], trees[1], trees[2])
	if err == nil && len(m.conflicts) > 0 {
		err = s.relabel(ctx, trees[0], &m)
	}
	if err != nil {
		return Merged{}, fmt.Errorf("merge %s onto %s: %w", change, onto, err)
	}
	result := Merged{onto, m.conflicts.sorted()}
	if m.tree != trees[0] {
		result.Commit, err = s.commitTree(ctx, s.own, m.tree, onto, message)
	}
	return result, err
}

// merge is a merged tree.
type merge struct {
	tree      string
	conflicts pathSet
	// ours and theirs are the labels that git put in markers and in the names of displaced files.
	ours, theirs string
}

// displaced reports whether git made up the path for a file that lost its place.
func (m merge) displaced(p string) bool {
	return m.ours != "" && (strings.Contains(p, "~"+m.ours) || strings.Contains(p, "~"+m.theirs))
}

func (s *Store) mergeTrees(ctx context.Context, ours, base, theirs string) (merge, error) {
	m := merge{conflicts: pathSet{}}
	switch {
	case ours == base:
		m.tree = theirs
		return m, nil
	case theirs == base || theirs == ours:
		m.tree = ours
		return m, nil
	}
	// Where ours has left alone each file that theirs changes, not even a rename can matter.
	if deltas, err := s.compare(ctx, nil, "", base, theirs); err == nil && !s.slow {
		if m.tree, err = s.graft(ctx, ours, deltas, true); err == nil {
			return m, nil
		}
	}
	// Before git 2.40, only ancestry can name the base.
	root, err := s.commitTree(ctx, s.own, base, "", "base")
	if err != nil {
		return m, err
	}
	if m.ours, err = s.commitTree(ctx, s.own, ours, root, "ours"); err != nil {
		return m, err
	}
	if m.theirs, err = s.commitTree(ctx, s.own, theirs, root, "theirs"); err != nil {
		return m, err
	}
	// A new file stays where its author put it, even if the rest of its folder has moved.
	g := s.own.config("merge.directoryRenames=false")
	out, err := g.list(ctx, "merge-tree", "--write-tree", "-z", "--name-only", m.ours, m.theirs)
	// Exit status 1 is a conflict only if a tree comes with it.
	if err != nil && !saidNo(err) || len(out) == 0 || checkIDs(out[0]) != nil {
		return m, fmt.Errorf("no tree came of the merge: %w", err)
	}
	m.tree = out[0]
	if err != nil {
		if m.conflicts = parseConflicts(out[1:]); len(m.conflicts) == 0 {
			return m, fmt.Errorf("a conflict names no path: %w", err)
		}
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
	for out = out[end+1:]; len(out) > 0; {
		n, err := strconv.Atoi(out[0])
		if err != nil || n < 0 || len(out) < n+3 {
			break
		}
		if strings.HasPrefix(out[n+1], "CONFLICT") {
			for _, p := range out[1 : n+1] {
				conflicts[p] = true
			}
		}
		out = out[n+3:]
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
	contents, err := s.readBlobs(ctx, deltas)
	if err != nil {
		return err
	}
	defer contents.close()
	labels := strings.NewReplacer(m.ours, "others' work", m.theirs, "your change")
	suffixes := strings.NewReplacer(m.ours, "others", m.theirs, "yours")
	var edits []delta
	for _, d := range deltas {
		text, err := contents.text(d.to)
		if err != nil {
			return err
		}
		if labelled := labels.Replace(text); labelled != text {
			if d.to.id, err = s.own.input(labelled).line(ctx, "hash-object", "-w", "--no-filters", "--stdin"); err != nil {
				return err
			}
		}
		// A file of the friendlier name, left from an earlier conflict, must not be overwritten.
		if p := suffixes.Replace(d.path); p != d.path && s.own.run(ctx, "cat-file", "-e", m.tree+":"+p) != nil {
			edits = append(edits, delta{path: d.path})
			delete(m.conflicts, d.path)
			d.path, m.conflicts[p] = p, true
		}
		edits = append(edits, d)
	}
	m.tree, err = s.editTree(ctx, m.tree, edits)
	return err
}
