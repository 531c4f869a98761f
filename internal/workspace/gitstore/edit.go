package gitstore

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
)

// Relative turns a path from the top of the repository into one from the project.
func (s *Store) Relative(file string) string {
	if rest, ok := strings.CutPrefix(file, s.prefix+"/"); ok {
		return rest
	}
	rel, err := filepath.Rel(filepath.FromSlash("/"+s.prefix), filepath.FromSlash("/"+file))
	if err != nil {
		return file
	}
	return filepath.ToSlash(rel)
}

// Paths lists the files of a commit.
func (s *Store) Paths(ctx context.Context, commit string) ([]string, error) {
	if err := checkIDs(commit); err != nil {
		return nil, err
	}
	return s.own.list(ctx, "ls-tree", "-r", "-z", "--name-only", commit)
}

// ReadFile returns a file of a commit. ok is false unless it is a regular file of at most 4 MiB.
func (s *Store) ReadFile(ctx context.Context, commit, file string) (text string, ok bool) {
	v, err := s.lookUp(ctx, commit, file)
	if err != nil || !v.regular() {
		return "", false
	}
	data, err := s.content(ctx, v)
	return string(data), err == nil
}

// Mentioned returns those of words that stand in some file of a commit.
func (s *Store) Mentioned(ctx context.Context, commit string, words []string) ([]string, error) {
	if err := checkIDs(commit); err != nil {
		return nil, err
	}
	var found []string
	for _, word := range words {
		err := s.own.run(ctx, "grep", "-q", "-I", "-w", "-F", "-e", word, commit)
		if err == nil {
			found = append(found, word)
		} else if !isExitOne(err) {
			return nil, err
		}
	}
	return found, nil
}

// Take returns a child of commit in which paths are as source has them, or commit itself if they are so already.
func (s *Store) Take(ctx context.Context, commit, source string, paths []string, message string) (string, error) {
	deltas, err := s.diff(ctx, commit, source)
	if err != nil {
		return "", err
	}
	wanted := setOf(paths)
	deltas = slices.DeleteFunc(deltas, func(d delta) bool { return !wanted.has(d.path) })
	return s.commitEdits(ctx, commit, deltas, message)
}

// Rewrite returns a child of commit with other contents, by path. It leaves alone all but regular files.
func (s *Store) Rewrite(ctx context.Context, commit string, contents map[string]string, message string) (string, error) {
	var edits []delta
	for file, content := range contents {
		old, err := s.lookUp(ctx, commit, file)
		if err != nil {
			return "", err
		}
		if !old.regular() {
			continue
		}
		id, err := s.put("blob", []byte(content))
		if err != nil {
			return "", err
		}
		edits = append(edits, delta{path: file, from: old, to: version{mode: old.mode, id: id}})
	}
	return s.commitEdits(ctx, commit, edits, message)
}

func (s *Store) commitEdits(ctx context.Context, commit string, edits []delta, message string) (string, error) {
	tree, err := s.editTree(ctx, commit, edits)
	if err != nil {
		return "", err
	}
	return s.commitIfChanged(ctx, commit, tree, message)
}

// AsBranch returns a child of tip with the files that [Store.Branch] would deliver. It also
// returns the paths in which the two differ, which are those of the user's uncommitted work.
func (s *Store) AsBranch(ctx context.Context, start Snapshot, tip string) (commit string, leftOut []string, err error) {
	if start.Commit == start.Head {
		return tip, nil, nil
	}
	v, err := s.survey(ctx)
	if err != nil {
		return "", nil, err
	}
	revisions, _, err := s.replay(ctx, v, start, tip)
	if err != nil || len(revisions) == 0 {
		return tip, nil, err
	}
	tree := revisions[len(revisions)-1].tree
	leftOut, err = s.differences(ctx, v, tree, tip)
	if err != nil {
		return "", nil, err
	}
	commit, err = s.Take(ctx, tip, tree, leftOut, "Leave out the uncommitted changes")
	return commit, leftOut, err
}
