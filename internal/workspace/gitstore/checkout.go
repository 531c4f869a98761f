package gitstore

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"
)

// StateSuffix is added to a slot's folder to name the one beside it that holds the store's
// record of the slot. Whoever removes a slot removes both.
const StateSuffix = ".git-state"

// slotConfig follows the store's own configuration in a slot, and outranks the user's.
const slotConfig = `[core]
	bare = false
	autocrlf = false
	fsmonitor =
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

// slot is a worker's folder, and the store's record of it, which lies out of the worker's reach.
type slot struct {
	store     *Store
	dir       string
	index     string // the index file as it was checked out
	collected string // the index file that Collect left, if it has run since
	commit    string // a file that names what was checked out, once that is complete
	rules     string // an ignore file that every .gitignore outranks
	provided  string // a file that lists what [Store.SetProvided] was given
	git       git    // never reads the slot's own .git
}

func (s *Store) slot(dir string) slot {
	// The last element stays unresolved: a worker may have put a link there.
	dir = filepath.Join(s.resolveParent(dir), filepath.Base(dir))
	state := dir + StateSuffix
	index := filepath.Join(state, "index")
	rules := filepath.Join(state, "ignore")
	return slot{
		store:     s,
		rules:     rules,
		provided:  filepath.Join(state, "provided"),
		dir:       dir,
		index:     index,
		collected: filepath.Join(state, "collected"),
		commit:    filepath.Join(state, "commit"),
		git:       s.own.workTree(dir).index(index).config("core.excludesFile=" + rules),
	}
}

// resolveParent returns the real path of the folder that holds a slot, which no worker can change.
func (s *Store) resolveParent(dir string) string {
	parent := filepath.Dir(filepath.Clean(dir))
	resolved, known := s.parents.Load(parent)
	if !known {
		resolved = resolve(parent)
		s.parents.Store(parent, resolved)
	}
	return resolved.(string)
}

// isFolder reports whether the slot is still a real folder. A worker may have removed or replaced it.
func (sl slot) isFolder() bool {
	info, err := os.Lstat(sl.dir)
	return err == nil && info.IsDir()
}

// Checkout creates or resets the slot at dir, whatever was done in it. Its files become those of
// commit, and its own repository, which is as new, has HEAD and index at head, and the user's other refs.
// Ignored files stay, except those that Collect was made to take, and unchanged files keep their times.
// The commit is a snapshot's or descends from one.
func (s *Store) Checkout(ctx context.Context, dir, commit, head string) error {
	return s.CheckoutAs(ctx, dir, commit, head, UserState{})
}

// CheckoutAs is [Store.Checkout] for an agent, whose git shows the user's branch and uncommitted work. head is user.Start or descends from it.
func (s *Store) CheckoutAs(ctx context.Context, dir, commit, head string, user UserState) error {
	sl := s.slot(dir)
	for _, protected := range []string{s.top, s.gitDir} {
		if _, inside := below(sl.dir, protected); inside || sl.dir == protected {
			return fmt.Errorf("check out into %s: it holds %s", dir, protected)
		}
	}
	if err := checkIDs(commit, s.orEmpty(head)); err != nil {
		return err
	}
	if _, err := s.Tree(ctx, commit); err != nil {
		return err
	}
	if err := s.checkout(ctx, sl, commit, head, user); err != nil {
		return fmt.Errorf("check out into %s: %w", dir, err)
	}
	return nil
}

func (s *Store) checkout(ctx context.Context, sl slot, commit, head string, user UserState) error {
	state, err := s.stateAt(ctx, head, user)
	if err != nil {
		return err
	}
	if err := s.checkoutFiles(ctx, sl, commit); err != nil {
		return err
	}
	if err := s.writeSlotRepository(ctx, sl, commit, state); err != nil {
		return err
	}
	if err := sl.ensureRealFolders(s.prefix); err != nil {
		return err
	}
	return os.WriteFile(sl.commit, []byte(commit), 0o600)
}

// ensureRealFolders makes each step to the project's folder a real folder. A project without files is in no tree.
// A change may also have put a link there, and muster works in that folder unconfined.
func (sl slot) ensureRealFolders(prefix string) error {
	dir := sl.dir
	for name := range strings.SplitSeq(prefix, "/") {
		dir = filepath.Join(dir, name)
		if info, err := os.Lstat(dir); err == nil && info.IsDir() {
			continue
		}
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
		if err := os.Mkdir(dir, 0o777); err != nil {
			return err
		}
	}
	return nil
}

// checkoutFiles gives the slot the files of commit. It tries ever more thorough ways, until one works.
func (s *Store) checkoutFiles(ctx context.Context, sl slot, commit string) error {
	if err := replaceFile(sl.rules, s.runStart.ignoreRules()); err != nil {
		return err
	}
	if s.fastCheckout(ctx, sl, commit) == nil {
		return nil
	}
	if err := sl.reset(ctx, commit); err == nil || ctx.Err() != nil {
		return err
	}
	ondisk.Unprotect(sl.dir)
	if err := sl.reset(ctx, commit); err == nil || ctx.Err() != nil {
		return err
	}
	// Without its record, the slot is written afresh.
	if err := ondisk.RemoveAll(sl.dir + StateSuffix); err != nil {
		return err
	}
	if err := replaceFile(sl.rules, s.runStart.ignoreRules()); err != nil {
		return err
	}
	return sl.reset(ctx, commit)
}
