package gitstore

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// syncWithUser brings what the store takes from the user's repository up to date: the place of its
// objects, the edge of a shallow history, the ignore rules and the branch.
func (s *Store) syncWithUser(ctx context.Context) error {
	var branch, shallow, alternates string
	rules, err := s.ignoreRules(ctx)
	if err != nil {
		return err
	}
	if s.IsRepository() {
		if branch, err = s.user.optional(ctx, "symbolic-ref", "-q", "HEAD"); err != nil {
			return err
		}
		if shallow, err = readOptional(filepath.Join(s.commonDir, "shallow")); err != nil {
			return err
		}
		alternates = alternate(s.commonDir)
	}
	s.branch.Store(new(strings.TrimPrefix(branch, "refs/heads/")))
	return errors.Join(
		replaceFile(filepath.Join(s.gitDir, "objects", "info", "alternates"), alternates),
		replaceFile(filepath.Join(s.gitDir, "shallow"), shallow),
		replaceFile(filepath.Join(s.gitDir, "info", "exclude"), rules))
}

// ignoreRules returns the user's global ignore file and then info/exclude, which outranks it.
func (s *Store) ignoreRules(ctx context.Context) (string, error) {
	g := s.user
	if !s.IsRepository() {
		g = s.plain.in(s.top).with("GIT_DIR=" + s.gitDir)
	}
	global, err := g.optional(ctx, "config", "--type=path", "--get", "core.excludesFile")
	if err != nil {
		return "", err
	}
	if global == "" {
		home := cmp.Or(lookup(g.env, "HOME"), lookup(g.env, "USERPROFILE"))
		config := cmp.Or(lookup(g.env, "XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
		global = filepath.Join(config, "git", "ignore")
	}
	if !filepath.IsAbs(global) {
		global = filepath.Join(s.top, global)
	}
	files := []string{global}
	if s.IsRepository() {
		files = append(files, filepath.Join(s.commonDir, "info", "exclude"))
	}
	var rules strings.Builder
	for _, file := range files {
		// Git, too, goes on without a file that it cannot read.
		data, _ := os.ReadFile(file)
		rules.WriteString(strings.TrimPrefix(string(data), "\ufeff") + "\n")
	}
	return rules.String(), nil
}
