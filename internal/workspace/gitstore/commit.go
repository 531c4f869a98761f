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
	args, text := []string{"commit-tree", tree}, "tree "+tree+"\n"
	if parent != "" {
		args, text = append(args, "-p", parent), text+"parent "+parent+"\n"
	}
	// Names are muster's, or ones that git has tidied.
	now := time.Now()
	for _, role := range []string{"AUTHOR", "COMMITTER"} {
		text += fmt.Sprintf("%s %s <%s> %d %s\n", strings.ToLower(role),
			lookup(g.env, "GIT_"+role+"_NAME"), lookup(g.env, "GIT_"+role+"_EMAIL"), now.Unix(), now.Format("-0700"))
	}
	// Git repairs what is not UTF-8.
	if text += "\n" + message; s.slow || checkIDs(tree, s.orEmpty(parent)) != nil || !utf8.ValidString(text) || ctx.Err() != nil {
		return g.input(message).line(ctx, args...)
	}
	return s.put("commit", []byte(text))
}

// advance commits tree on parent, or returns parent if that has the same tree.
func (s *Store) advance(ctx context.Context, parent, tree, message string) (string, error) {
	if parent != "" {
		if old, err := s.Tree(ctx, parent); err != nil || old == tree {
			return parent, err
		}
	}
	return s.commitTree(ctx, s.own, tree, parent, message)
}
