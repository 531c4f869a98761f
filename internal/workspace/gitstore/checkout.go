package gitstore

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/files/ondisk"
)

// StateSuffix is added to a slot's folder to name the one beside it that holds the store's
// record of the slot. Whoever removes a slot removes both.
const StateSuffix = ".git-state"

// slotConfig follows the store's own configuration in a slot, and outranks the user's.
const slotConfig = `[core]
	bare = false
	autocrlf = false
	fsmonitor = false
	hooksPath = .git/hooks
	logAllRefUpdates = true
	sparseCheckout = false
[user]
	name = ` + ownName + `
	email = ` + ownEmail + `
[commit]
	gpgSign = false
[tag]
	gpgSign = false
[gc]
	auto = 0
[maintenance]
	auto = false
`

// slot is a worker's folder, and the record of it that lies out of the worker's reach.
type slot struct {
	dir       string
	index     string // as checked out
	collected string // the index that Collect left, if it has run since
	commit    string // a file that names what was checked out, once that is complete
	git       git    // never reads the slot's own .git
}

func (s *Store) slot(dir string) slot {
	// The last element stays unresolved: a worker may have put a link there.
	dir = filepath.Join(resolve(filepath.Dir(filepath.Clean(dir))), filepath.Base(dir))
	state := dir + StateSuffix
	index := filepath.Join(state, "index")
	return slot{dir, index, filepath.Join(state, "collected"), filepath.Join(state, "commit"), s.own.workTree(dir).index(index)}
}

// Checkout creates or resets the slot at dir, whatever was done in it. Its files become those of
// commit, and its own repository, which is as new, has HEAD and index at head. Ignored files
// stay, except those that Collect was made to take, and unchanged files keep their times.
// The commit is a snapshot's or descends from one.
func (s *Store) Checkout(ctx context.Context, dir, commit, head string) error {
	sl := s.slot(dir)
	for _, precious := range []string{s.top, s.gitDir} {
		if _, inside := below(sl.dir, precious); inside || sl.dir == precious {
			return fmt.Errorf("check out into %s: it holds %s", dir, precious)
		}
	}
	if err := checkIDs(commit, s.orEmpty(head)); err != nil {
		return err
	}
	if _, err := s.Tree(ctx, commit); err != nil {
		return err
	}
	err := s.move(ctx, sl, commit)
	if err != nil {
		err = sl.reset(ctx, commit)
	}
	if err != nil && ctx.Err() == nil {
		grantFolders(sl.dir)
		err = sl.reset(ctx, commit)
	}
	if err != nil && ctx.Err() == nil {
		// Without its record, the slot is written afresh.
		if err = ondisk.RemoveAll(sl.dir + StateSuffix); err == nil {
			err = sl.reset(ctx, commit)
		}
	}
	if err == nil {
		err = s.furnish(ctx, sl, commit, head)
	}
	if project := filepath.Join(sl.dir, s.prefix); err == nil && !exists(project) {
		err = os.MkdirAll(project, 0o777) // A project without files is in no tree.
	}
	if err == nil {
		err = os.WriteFile(sl.commit, []byte(commit), 0o600)
	}
	if err != nil {
		return fmt.Errorf("check out into %s: %w", dir, err)
	}
	return nil
}

// furnish writes the slot's own repository, which is there for the worker alone.
func (s *Store) furnish(ctx context.Context, sl slot, commit, head string) error {
	gitDir := filepath.Join(sl.dir, ".git")
	ref := "refs/heads/" + cmp.Or(*s.branch.Load(), ownName)
	files := map[string]string{"HEAD": "ref: " + ref + "\n", "objects/info/alternates": alternate(s.gitDir)}
	for _, file := range []string{"config", "shallow", "info/exclude", "info/attributes"} {
		var err error
		if files[file], err = readOptional(filepath.Join(s.gitDir, file)); err != nil {
			return err
		}
	}
	files["config"] += slotConfig
	if head != "" {
		files[ref] = head + "\n"
	}
	if err := os.MkdirAll(filepath.Join(gitDir, "refs", "heads"), 0o777); err != nil {
		return err
	}
	for file, content := range files {
		// A slot that was vouched for still has its repository.
		file = filepath.Join(gitDir, file)
		if old, _ := readOptional(file); old == content {
			continue
		}
		if err := cmp.Or(os.RemoveAll(file), writeFile(file, content)); err != nil {
			return err
		}
	}
	index := filepath.Join(gitDir, "index")
	if err := cmp.Or(os.RemoveAll(index), copyIndex(sl.index, index)); err != nil || head == commit {
		return err
	}
	deltas, err := s.diff(ctx, commit, head)
	if err != nil {
		return err
	}
	return editIndex(ctx, sl.git.index(index), deltas, len(commit))
}
