package gitstore

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/text"
)

// A committer makes commits in the store as the user's own git commit would, but runs no hook.
type committer struct {
	store *Store
	git   git
	signs bool
}

// committer reads the user's identity, and whether commit.gpgSign is set. Without an identity, muster's stands in.
func (s *Store) committer(ctx context.Context) (committer, error) {
	setting, err := s.user.optional(ctx, "config", "--type=bool", "--get", "commit.gpgSign")
	if err != nil {
		return committer{}, err
	}
	c := committer{store: s, git: s.own, signs: setting == "true"}
	if c.signs {
		// The user's repository has the key, the format and the program, and the store has the objects.
		c.git = s.user.with(ownIdentity...).
			with("GIT_OBJECT_DIRECTORY=" + filepath.Join(s.gitDir, "objects")).
			config("i18n.commitEncoding=UTF-8")
	}
	c.git = c.git.with(s.identity(ctx)...)
	return c, nil
}

// commit commits tree on those of parents that are not empty.
func (c committer) commit(ctx context.Context, tree, message string, parents ...string) (string, error) {
	if !c.signs && len(parents) == 1 {
		return c.store.commitTree(ctx, c.git, tree, parents[0], message)
	}
	args := []string{"commit-tree", tree}
	for _, parent := range parents {
		if parent != "" {
			args = append(args, "-p", parent)
		}
	}
	if c.signs {
		args = append(args, "-S")
	}
	id, err := c.git.input(cleanMessage(message)).line(ctx, args...)
	if failure, ok := errors.AsType[*gitError](err); ok && c.signs {
		return "", fmt.Errorf("commit.gpgsign is set, and git cannot sign a commit (%s); mend user.signingkey and gpg.format "+
			"until git commit works, or run git config commit.gpgsign false", text.OneLine(failure.stderr))
	}
	return id, err
}

// cleanMessage returns message as a commit can hold it.
func cleanMessage(message string) string {
	return strings.TrimRight(strings.ReplaceAll(message, "\x00", ""), "\n") + "\n"
}

// CommitAsUser commits tree on parents with the user's identity, and signs the commit if commit.gpgSign says so.
// The tree and the parents may be the store's or the user's. Both repositories have the commit afterwards, and no ref moves.
func (s *Store) CommitAsUser(ctx context.Context, tree, message string, parents ...string) (string, error) {
	if err := checkIDs(append([]string{tree}, parents...)...); err != nil {
		return "", err
	}
	c, err := s.committer(ctx)
	if err != nil {
		return "", err
	}
	commit, err := c.commit(ctx, tree, message, parents...)
	if err != nil {
		return "", err
	}
	head, err := s.user.optional(ctx, "rev-parse", "-q", "--verify", "HEAD")
	if err != nil {
		return "", err
	}
	return commit, s.export(ctx, head, commit)
}

// CheckSigning returns an error if the user's commits are to be signed, and git cannot do that.
// It signs one commit, which stays in the store.
func (s *Store) CheckSigning(ctx context.Context) error {
	if !s.IsRepository() {
		return nil
	}
	c, err := s.committer(ctx)
	if err != nil || !c.signs {
		return err
	}
	empty, err := s.put("tree", nil)
	if err != nil {
		return err
	}
	_, err = c.commit(ctx, empty, "Try the signing key")
	return err
}
