package gitstore

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
)

// This file keeps the user's index from falling behind their branch, since their next commit would then revert a task.
// A change is staged before git commits it, and unstaged if git does not.

// aheadFile has the head, and the trees of the index before and after the staging. It lies beside dir, which each attempt empties.
func aheadFile(dir string) string { return dir + ".ahead" }

// stageAhead makes the change head..tree in the user's index. dir is [CommitRequest.Dir].
func (s *Store) stageAhead(ctx context.Context, dir, head, tree string) error {
	before, edits, err := s.indexEdits(ctx, head, head, tree)
	if err != nil {
		return err
	}
	after, err := s.editTree(ctx, before, edits)
	if err != nil {
		return err
	}
	if err := replaceFile(aheadFile(dir), head+" "+before+" "+after); err != nil {
		return err
	}
	return s.editUsersIndex(ctx, head, before, edits)
}

// unstage takes back [Store.stageAhead], unless the branch has moved. A file that the user has staged since stays.
func (s *Store) unstage(ctx context.Context, dir string) error {
	ahead, err := readOptional(aheadFile(dir))
	ids := strings.Split(ahead, " ")
	if err != nil || len(ids) != 3 {
		return err
	}
	head, err := s.user.optional(ctx, "rev-parse", "-q", "--verify", "HEAD")
	if err != nil {
		return err
	}
	if head != ids[0] || !s.hasTree(ctx, ids[1]) || !s.hasTree(ctx, ids[2]) {
		return os.Remove(aheadFile(dir))
	}
	index, err := s.usersIndex(ctx, head)
	if err != nil {
		return err
	}
	restaged, err := s.differing(ctx, ids[2], index)
	if err != nil {
		return err
	}
	edits, err := s.diff(ctx, ids[2], ids[1])
	if err != nil {
		return err
	}
	edits = slices.DeleteFunc(edits, func(d delta) bool { return restaged[d.path] })
	if err := s.editUsersIndex(ctx, head, index, edits); err != nil {
		return err
	}
	return os.Remove(aheadFile(dir))
}

// advanceIndex makes the change base..head in the user's index.
func (s *Store) advanceIndex(ctx context.Context, base, head string) error {
	index, edits, err := s.indexEdits(ctx, head, base, head)
	if err != nil {
		return err
	}
	return s.editUsersIndex(ctx, head, index, edits)
}

// usersIndex returns the tree of the user's index.
func (s *Store) usersIndex(ctx context.Context, head string) (string, error) {
	out, err := s.userReadOnly().list(ctx, "diff-index", "--cached", "-z", "--raw", "--ita-invisible-in-index", "--diff-filter=u", s.orEmpty(head))
	if err != nil {
		return "", err
	}
	staged, _ := parseRaw(out)
	return s.editTree(ctx, head, staged)
}

// indexEdits returns the tree of the user's index, and what from..to does to it.
// A file in which they have staged other lines in the change's place has no edit.
func (s *Store) indexEdits(ctx context.Context, head, from, to string) (index string, edits []delta, err error) {
	index, err = s.usersIndex(ctx, head)
	if err != nil {
		return "", nil, err
	}
	edits, _, err = s.mergeFinely(ctx, index, from, to, nil)
	return index, edits, err
}

// editUsersIndex makes edits in the user's index, whose tree is index.
func (s *Store) editUsersIndex(ctx context.Context, head, index string, edits []delta) error {
	if len(edits) == 0 {
		return nil
	}
	if _, err := s.exportEdits(ctx, head, index, edits); err != nil {
		return err
	}
	entries, err := listIndex(ctx, s.userReadOnly())
	if err != nil {
		return err
	}
	if err := editIndex(ctx, s.user, edits, len(index)); err != nil {
		return err
	}
	// A new entry has neither the flags of the old one, nor its file's size and time.
	kept := setOf(pathsOf(slices.DeleteFunc(edits, func(d delta) bool { return !d.to.exists() })))
	for _, e := range entries {
		if kept[e.path] && e.skipsWorktree {
			err = errors.Join(err, s.user.run(ctx, "update-index", "--skip-worktree", "--", e.path))
		}
		if kept[e.path] && e.assumedUnchanged {
			err = errors.Join(err, s.user.run(ctx, "update-index", "--assume-unchanged", "--", e.path))
		}
	}
	_ = s.user.run(ctx, "update-index", "-q", "--refresh") // git status does it otherwise
	return err
}

// hasTree reports whether a tree is still there. One that no commit holds may have been pruned since a kill.
func (s *Store) hasTree(ctx context.Context, tree string) bool {
	return s.own.run(ctx, "cat-file", "-e", s.orEmpty(tree)) == nil
}
