package gitstore

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

// commitTree commits tree on parent, which may be empty, under the identity in g's environment.
func (s *Store) commitTree(ctx context.Context, g git, tree, parent, message string) (string, error) {
	message = strings.TrimRight(strings.ReplaceAll(message, "\x00", ""), "\n") + "\n"
	text := commitText(g.env, tree, parent, message)
	// Git repairs what is not UTF-8, and reports a bad id or a cancellation.
	needsGit := s.noShortcuts || checkIDs(tree, s.orEmpty(parent)) != nil || !utf8.ValidString(text) || ctx.Err() != nil
	if !needsGit {
		return s.put("commit", []byte(text))
	}
	args := []string{"commit-tree", tree}
	if parent != "" {
		args = append(args, "-p", parent)
	}
	return g.input(message).line(ctx, args...)
}

// commitText returns a commit object. The names in env need no cleaning, since they are muster's own
// or come from git.
func commitText(env []string, tree, parent, message string) string {
	lines := []string{"tree " + tree}
	if parent != "" {
		lines = append(lines, "parent "+parent)
	}
	now := time.Now()
	for _, role := range []string{"AUTHOR", "COMMITTER"} {
		name := lookup(env, "GIT_"+role+"_NAME")
		email := lookup(env, "GIT_"+role+"_EMAIL")
		lines = append(lines, fmt.Sprintf("%s %s <%s> %d %s", strings.ToLower(role), name, email, now.Unix(), now.Format("-0700")))
	}
	return strings.Join(lines, "\n") + "\n\n" + message
}

// commitIfChanged commits tree on parent, or returns parent if that has the same tree.
func (s *Store) commitIfChanged(ctx context.Context, parent, tree, message string) (string, error) {
	if parent != "" {
		if old, err := s.Tree(ctx, parent); err != nil || old == tree {
			return parent, err
		}
	}
	return s.commitTree(ctx, s.own, tree, parent, message)
}
