package gitstore

import (
	"context"
	"slices"
	"strings"
)

// Restored is a worker's files, with the work that its git commands had discarded.
type Restored struct {
	Merged
	// Paths are the files in which work was put back.
	Paths []string
}

// RestoreDiscarded puts the user's work back into commit, where git has taken it out: by a command such as stash, restore or clean,
// or by a switch to another branch. commit was collected from the slot at dir, whose task began at head. The worker's later edits
// are merged with that work, and may conflict. What the worker has removed by other means stays removed.
func (s *Store) RestoreDiscarded(ctx context.Context, dir, head, commit string, user UserState) (Restored, error) {
	unchanged := Restored{Merged: Merged{Commit: commit}}
	written, err := s.writtenByGit(ctx, s.slot(dir), head, user)
	if err != nil || len(written) == 0 {
		return unchanged, err
	}
	changes, err := s.diff(ctx, head, commit)
	if err != nil {
		return unchanged, err
	}
	var discards []delta
	for _, change := range changes {
		if old, found := s.startOf(ctx, change, written[change.path]); found {
			discards = append(discards, delta{path: change.path, to: old})
		}
	}
	if len(discards) == 0 {
		return unchanged, nil
	}
	base, err := s.commitEdits(ctx, head, discards, "Discard the user's work")
	if err != nil {
		return unchanged, err
	}
	merged, err := s.Merge(ctx, head, base, commit, "Put back the user's work")
	return Restored{Merged: merged, Paths: pathsOf(discards)}, err
}

// writtenByGit returns, by path, the versions that a worker's git commands may have put in the place of head's.
func (s *Store) writtenByGit(ctx context.Context, sl slot, head string, user UserState) (map[string][]version, error) {
	var steps []delta
	if reached := reachOf(sl.gitCommands(s.top)); !reached.isEmpty() {
		work, err := s.readUncommitted(ctx, user)
		if err != nil {
			return nil, err
		}
		steps = slices.DeleteFunc(slices.Concat(work.toIndex, work.toHead), func(d delta) bool { return !reached.has(d.path, !d.to.exists()) })
	}
	if other := sl.switchedTo(); other != "" {
		toOther, _ := s.diff(ctx, head, other) // the store lacks the worker's own commits, and those are its work
		steps = append(steps, toOther...)
	}
	written := map[string][]version{}
	for _, d := range steps {
		written[d.path] = append(written[d.path], d.to)
	}
	return written, ctx.Err()
}

// switchedTo returns the commit that the slot's git last checked out, or "" if that is the one that it began with.
func (sl slot) switchedTo() (commit string) {
	const reflog = ".git/logs/HEAD"
	if _, err := newDisk(sl.dir).stat(reflog); err != nil {
		return ""
	}
	log := string(sl.readSmall(reflog, maxObject))
	for line := range strings.Lines(log) {
		// A line has the old commit, the new one, and more. Git itself finds a switch by these words.
		if f := strings.Fields(line); len(f) > 2 && strings.Contains(line, "\tcheckout: moving from ") {
			commit = f[1]
		}
	}
	if strings.HasPrefix(log, commit) {
		return ""
	}
	return commit
}

// startOf returns the one of candidates from which the new version of change was made, unless it was made from the old one.
func (s *Store) startOf(ctx context.Context, change delta, candidates []version) (start version, found bool) {
	if len(candidates) == 0 || slices.Contains(candidates, change.to) {
		return change.to, len(candidates) > 0
	}
	given, givenIsText := s.linesOf(ctx, change.from)
	edited, editedIsText := s.linesOf(ctx, change.to)
	if !givenIsText || !editedIsText {
		return version{}, false
	}
	fewest := 0
	for _, candidate := range candidates {
		lines, isText := s.linesOf(ctx, candidate)
		// If the user has added no line, the edit may be of either version. A merge then does no harm.
		keepsUsersLine := slices.ContainsFunc(without(given, lines), edited.has)
		if !isText && candidate.exists() || keepsUsersLine {
			continue
		}
		if differences := len(without(lines, edited)) + len(without(edited, lines)); !found || differences < fewest {
			start = candidate
			fewest = differences
			found = true
		}
	}
	return start, found
}

// minTelling is longer than the lines that any edit may add, such as a brace.
const minTelling = 3

// without returns the telling lines of a that b lacks.
func without(a, b pathSet) []string {
	return slices.DeleteFunc(a.sorted(), func(line string) bool { return len(line) < minTelling || b[line] })
}

// linesOf returns the lines of a file, and whether it is text that can be merged.
func (s *Store) linesOf(ctx context.Context, v version) (lines pathSet, isText bool) {
	content, err := s.content(ctx, v)
	return distinctLines(content), err == nil && v.regular() && !slices.Contains(content, 0)
}
