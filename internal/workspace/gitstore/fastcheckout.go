package gitstore

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// maxFastCheckout is the number of files past which git's own checkout is no slower.
const maxFastCheckout = 2000

// maxNamedPaths fit on any command line.
const maxNamedPaths = 100

// MarkClean says that nothing has touched the slot at dir since a [Store.CollectOnly] that was Exact, and
// that nothing will until its next Checkout. If this Store makes that Checkout, it need not search the slot.
func (s *Store) MarkClean(dir string) error {
	f, err := os.OpenFile(s.slot(dir).commit, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(" " + s.token)
	return errors.Join(err, f.Close())
}

// IsClean reports whether this Store has marked the slot at dir clean since its last Checkout.
func (s *Store) IsClean(dir string) bool {
	_, token, err := s.slot(dir).checkedOut()
	return err == nil && token == s.token
}

// checkedOut returns the commit of the slot's last complete checkout, and the token of the Store that
// has marked it clean since, if one has.
func (sl slot) checkedOut() (commit, token string, err error) {
	data, err := os.ReadFile(sl.commit)
	commit, token, _ = strings.Cut(string(data), " ")
	return commit, token, err
}

// fastCheckout is the shortcut for [slot.reset]. It serves a slot that holds just what its index says, and
// that differs from commit in regular files alone. It writes only those. After an error, reset does the rest.
func (s *Store) fastCheckout(ctx context.Context, sl slot, commit string) error {
	unsaved, _ := s.unsaved.LoadAndDelete(sl.dir)
	base, token, err := sl.checkedOut()
	if err != nil || s.noShortcuts || !sl.isFolder() {
		return errNeedsGit
	}
	if err := os.Remove(sl.commit); err != nil {
		return err
	}
	var x *index
	var deltas []delta
	clean := token == s.token
	// Another process may have had the slot meanwhile.
	if held, ok := unsaved.(collection); ok && held.base == base && !exists(sl.collected) {
		x, deltas, err = sl.compareWithHeld(ctx, held, commit, clean)
	} else {
		x, deltas, err = sl.compareWithIndex(ctx, commit, clean)
	}
	if err != nil || len(deltas) > maxFastCheckout || slices.ContainsFunc(deltas, s.needsGit) {
		return errNeedsGit
	}

	// The file system's clock lags the process's, and a file must never seem older than the index.
	x.written = time.Now().Add(-clockLag)
	// Deletions, which have no mode, go first, so that they can make room for a new file.
	slices.SortStableFunc(deltas, func(a, b delta) int { return len(a.to.mode) - len(b.to.mode) })
	for _, d := range deltas {
		if err := s.applyToSlot(ctx, sl, x, d); err != nil {
			return err
		}
	}
	if err := x.save(sl.index); err != nil {
		return err
	}
	return os.RemoveAll(sl.collected)
}

// compareWithHeld is [slot.compareWithIndex] for an index that is only in memory. It saves that only if git has to search the slot.
func (sl slot) compareWithHeld(ctx context.Context, held collection, commit string, clean bool) (*index, []delta, error) {
	if !clean && !sl.holdsJust(held.index) {
		if err := sl.saveCollected(held.index); err != nil {
			return nil, nil, err
		}
		return sl.compareWithIndex(ctx, commit, false)
	}
	deltas, err := sl.store.diff(ctx, held.tree, commit)
	return held.index, deltas, err
}

// compareWithIndex returns the stored index of what the slot holds, and its deltas to commit.
// Unless the slot is known to be clean, it makes sure that the index is right.
func (sl slot) compareWithIndex(ctx context.Context, commit string, clean bool) (*index, []delta, error) {
	known := sl.index
	if exists(sl.collected) {
		known = sl.collected
	}
	x, err := sl.store.readIndex(known)
	if err != nil {
		return nil, nil, err
	}
	var search errgroup.Group
	if !clean {
		search.Go(func() error { return sl.confirmClean(ctx, known, x) })
	}
	deltas, err := x.deltasTo(ctx, commit)
	return x, deltas, errors.Join(err, search.Wait())
}

// confirmClean removes the untracked files that are not ignored, and returns an error unless the
// slot then holds just what indexFile says, from which x was read.
func (sl slot) confirmClean(ctx context.Context, indexFile string, x *index) error {
	sl.index = indexFile
	sl.git = sl.git.index(indexFile)
	sl.noteSearch()
	difference, err := sl.watched()
	if err != nil || slices.ContainsFunc(difference.extras, isStray) {
		if err := sl.clearFolders(x.paths()); err != nil {
			return err
		}
	}
	found, err := sl.status(ctx, "--directory")
	if err != nil || len(found.changed)+len(found.unreadable) > 0 || len(found.others) > maxNamedPaths {
		return errNeedsGit
	}
	// Git also lists a folder that holds only ignored files, as most test runs leave one.
	if len(found.others) == 0 {
		return nil
	}
	return sl.clean(ctx, found.others...)
}

// clockLag exceeds the step of the coarsest common file clock.
const clockLag = 2 * time.Second

// needsGit reports whether d is more than a write or a removal of a regular file.
func (s *Store) needsGit(d delta) bool {
	regular := d.from.regularOrNone() && d.to.regularOrNone()
	changesRules := path.Base(d.path) == ".gitignore"
	// Where a name has several spellings, a file that comes or goes may be another one in disguise.
	mayAlias := !s.exactNames && d.from.exists() != d.to.exists()
	return !ordinaryPath(d.path) || !regular || changesRules || mayAlias
}

// applyToSlot carries out d in the slot and in x. It follows no link, and replaces nothing that is not tracked.
func (s *Store) applyToSlot(ctx context.Context, sl slot, x *index, d delta) error {
	data, err := s.content(ctx, d.to)
	if err != nil {
		return err
	}
	if err := makeFolders(sl.dir, path.Dir(d.path)); err != nil {
		return err
	}
	file := filepath.Join(sl.dir, d.path)
	if d.from.mode == modeRegular && d.to.mode == modeRegular {
		if stat, err := overwrite(file, data, x.newMode); err == nil {
			return x.set(d.path, d.to, stat)
		}
	}
	if d.from.exists() {
		if err := os.Remove(file); err != nil {
			return err
		}
	}
	if !d.to.exists() {
		s.removeEmptyParents(sl.dir, d.path)
		return x.set(d.path, d.to, fileStat{})
	}
	perm := os.FileMode(0o666)
	if d.to.mode == modeExecutable {
		perm = 0o777
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	stat, err := indexStat(file)
	if err != nil {
		return err
	}
	return x.set(d.path, d.to, stat)
}

// overwrite gives new content to a regular file that has the given mode and no other name. That is far
// less work for the file system than a new file, and leaves its folder as it is.
func overwrite(file string, data []byte, mode os.FileMode) (fileStat, error) {
	before, err := os.Lstat(file)
	if err != nil {
		return fileStat{}, err
	}
	if _, links := statOf(before); links != 1 || before.Mode() != mode {
		return fileStat{}, errNeedsGit
	}
	// Some file systems flush a file that is emptied and written again, so it is cut afterwards.
	f, err := os.OpenFile(file, os.O_WRONLY|openAsIs, 0)
	if err != nil {
		return fileStat{}, err
	}
	_, err = f.Write(data)
	if err == nil && before.Size() > int64(len(data)) {
		err = f.Truncate(int64(len(data)))
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return fileStat{}, err
	}
	return indexStat(file)
}

// makeFolders creates the folder p below top, and fails if anything but real folders leads there.
func makeFolders(top, p string) error {
	if p == "." {
		return nil
	}
	if err := makeFolders(top, path.Dir(p)); err != nil {
		return err
	}
	if info, err := os.Lstat(filepath.Join(top, p)); err == nil && info.IsDir() {
		return nil
	}
	return os.Mkdir(filepath.Join(top, p), 0o777)
}
