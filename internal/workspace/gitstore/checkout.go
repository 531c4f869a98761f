package gitstore

import (
	"cmp"
	"context"
	"fmt"
	"maps"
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

// slot is a worker's folder, and the store's record of it, which lies out of the worker's reach.
type slot struct {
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
	dir = filepath.Join(resolve(filepath.Dir(filepath.Clean(dir))), filepath.Base(dir))
	state := dir + StateSuffix
	index := filepath.Join(state, "index")
	rules := filepath.Join(state, "ignore")
	return slot{
		rules:     rules,
		provided:  filepath.Join(state, "provided"),
		dir:       dir,
		index:     index,
		collected: filepath.Join(state, "collected"),
		commit:    filepath.Join(state, "commit"),
		git:       s.own.workTree(dir).index(index).config("core.excludesFile=" + rules),
	}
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
	if err := s.checkout(ctx, sl, commit, head); err != nil {
		return fmt.Errorf("check out into %s: %w", dir, err)
	}
	return nil
}

func (s *Store) checkout(ctx context.Context, sl slot, commit, head string) error {
	if err := s.checkoutFiles(ctx, sl, commit); err != nil {
		return err
	}
	if err := s.writeSlotRepository(ctx, sl, commit, head); err != nil {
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

// slotRepository returns the files of a slot's repository, other than its index.
func (s *Store) slotRepository(ctx context.Context, head string) (map[string]string, error) {
	ref := "refs/heads/" + cmp.Or(*s.branch.Load(), ownName)
	files := map[string]string{"HEAD": "ref: " + ref + "\n", "objects/info/alternates": alternate(s.gitDir)}
	for _, file := range []string{"config", "shallow", "info/exclude", "info/attributes"} {
		content, err := readOptional(filepath.Join(s.gitDir, file))
		if err != nil {
			return nil, err
		}
		files[file] = content
	}
	files["info/exclude"] = s.runStart.ignoreRules() + files["info/exclude"]
	refs, remotes, err := s.slotRefs(ctx, ref)
	if err != nil {
		return nil, err
	}
	maps.Copy(files, refs)
	files["config"] += slotConfig + remotes
	if head != "" {
		files[ref] = head + "\n"
	}
	return files, nil
}

// writeSlotRepository writes the slot's own repository, which is there for the worker alone.
func (s *Store) writeSlotRepository(ctx context.Context, sl slot, commit, head string) error {
	gitDir := filepath.Join(sl.dir, ".git")
	files, err := s.slotRepository(ctx, head)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(gitDir, "refs", "heads"), 0o777); err != nil {
		return err
	}
	for file, content := range files {
		// A slot that was marked clean still has its repository.
		file = filepath.Join(gitDir, file)
		if old, _ := readOptional(file); old == content {
			continue
		}
		if err := os.RemoveAll(file); err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(file, []byte(content), 0o666); err != nil {
			return err
		}
	}
	index := filepath.Join(gitDir, "index")
	if err := os.RemoveAll(index); err != nil {
		return err
	}
	if err := copyIndex(sl.index, index); err != nil {
		return err
	}
	if head == commit {
		return nil
	}
	deltas, err := s.diff(ctx, commit, head)
	if err != nil {
		return err
	}
	return editIndex(ctx, sl.git.index(index), deltas, len(commit))
}
