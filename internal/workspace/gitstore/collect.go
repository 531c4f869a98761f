package gitstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/files/ondisk"
)

// Collected is a slot's change.
type Collected struct {
	// Commit is the base itself if nothing changed.
	Commit string
	// Refused says in sentences what the slot holds and Commit does not.
	Refused []string
	// Left are the paths that Refused is about, other than those that a tool can make again.
	Left []string
	// Unfit are those of them that belong to the change, and that no commit could take.
	Unfit []string
	// Ignored are the files that Commit has gained although they are ignored, since the worker moved or staged them.
	Ignored []string
	// Exact says that, but for ignored files, the slot is known to hold Commit and nothing else.
	Exact bool
}

// Collect commits the files of the slot at dir on base, which is the commit or the head of
// its last Checkout. It takes the paths in force even if they are ignored; they need not exist.
// New files are subject to the caps of a snapshot, and those that the slot was given, that a tool has installed or
// that would replace a private file of the user's stay out. A moved file is taken wherever it now lies. No file's content is changed.
func (s *Store) Collect(ctx context.Context, dir, base string, force []string, message string) (Collected, error) {
	if err := checkIDs(s.orEmpty(base)); err != nil {
		return Collected{}, err
	}
	left := omissions{}
	tree, ignored, err := s.collectTree(ctx, s.slot(dir), base, force, left)
	if err != nil {
		return Collected{}, fmt.Errorf("collect the changes in %s: %w", dir, err)
	}
	commit, err := s.commitIfChanged(ctx, base, tree, message)
	refused := left.sentences()
	delete(left, leftDependencies)
	leftPaths := slices.Concat(slices.Collect(maps.Values(left))...)
	for _, subject := range []string{leftSpecial, leftReplacements} {
		delete(left, subject)
	}
	unfit := slices.DeleteFunc(slices.Concat(slices.Collect(maps.Values(left))...), s.slot(dir).isProgram)
	return Collected{Commit: commit, Refused: refused, Left: leftPaths, Unfit: unfit, Ignored: ignored}, err
}

// isProgram reports whether the slot's file at p is a compiled program, which a build can make again.
func (sl slot) isProgram(p string) bool {
	f, err := os.OpenFile(filepath.Join(sl.dir, p), os.O_RDONLY|openAsIs, 0)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	var magic [4]byte
	_, err = f.Read(magic[:])
	return err == nil && slices.Contains([]string{"\x7fELF", "\xcf\xfa\xed\xfe", "MZ\x90\x00"}, string(magic[:]))
}

// collectTree also returns the files that it has taken although git ignores them, other than those of force.
func (s *Store) collectTree(ctx context.Context, sl slot, base string, force []string, left omissions) (tree string, ignored []string, err error) {
	commit, _, err := sl.checkedOut()
	if err != nil {
		return "", nil, fmt.Errorf("no checkout was completed: %w", err)
	}
	if !sl.isFolder() {
		return "", nil, errors.New("the folder is gone")
	}
	f, err := s.newSieve(ctx, sl, s.orEmpty(base))
	if err != nil {
		return "", nil, err
	}
	changed, others, err := sl.scan(ctx, left)
	if err != nil {
		return "", nil, err
	}
	changed = slices.DeleteFunc(changed, func(d delta) bool { return f.provided[d.path] })
	others = slices.DeleteFunc(others, isTemporary) // a file tool that was killed leaves one
	moved, err := s.movedOutOfSight(ctx, sl, f, commit, changed, others)
	if err != nil {
		return "", nil, err
	}
	staged := slices.DeleteFunc(sl.staged(ctx, commit), f.stops)
	ignored = slices.DeleteFunc(setOf(slices.Concat(moved, staged)).sorted(), setOf(others).has)
	others = append(others, staged...)
	if len(left) == 0 {
		candidates := slices.Concat(pathsOf(changed), others, force, moved)
		if found, err := s.fastCollect(ctx, sl, base, candidates); err == nil && sl.keepCollected(found) == nil {
			return found.tree, ignored, nil
		}
	}
	if commit != base {
		// What the base has is tracked, too, though the checkout lacked it.
		missing, err := s.diff(ctx, base, commit, "--diff-filter=D")
		if err != nil {
			return "", nil, err
		}
		changed = append(changed, missing...)
	}
	forced, err := sl.forced(ctx, force, left)
	if err != nil {
		return "", nil, err
	}
	for _, p := range moved {
		changed = append(changed, delta{path: p}) // it is no new file, so nothing may stop it
	}
	drop, take, fresh := sl.classify(changed, append(others, forced...), left)
	admitted, err := s.admitNew(ctx, f.sift(fresh, setOf(forced), left), f.tracks, drop, left)
	if err != nil {
		return "", nil, err
	}
	tree, err = sl.writeTree(ctx, pathsOf(drop), append(take, admitted...), left)
	return tree, ignored, err
}

// admitNew returns the new files that fit the caps, and adds the others to left.
func (s *Store) admitNew(ctx context.Context, fresh []sizedFile, tracks func(string) bool, deleted []delta, left omissions) ([]string, error) {
	admitted, over := s.untracked.admit(fresh, tracks)
	if len(over) > 0 && len(deleted) > 0 {
		limits, err := s.allowMoves(ctx, deleted)
		if err != nil {
			return nil, err
		}
		admitted, over = limits.admit(fresh, tracks)
	}
	maps.Copy(left, over)
	return admitted, nil
}

// writeTree returns the tree that was checked out, without the paths in drop, and with those in take as
// they are now. It keeps the index of that tree for the next checkout.
func (sl slot) writeTree(ctx context.Context, drop, take []string, left omissions) (string, error) {
	// Each Collect starts from the checkout, so that what counts as tracked does not drift.
	sl.store.unsaved.Delete(sl.dir)
	work := sl.collected + ".new"
	if err := errors.Join(os.RemoveAll(work+".lock"), copyIndex(sl.index, work)); err != nil {
		return "", err
	}
	g := sl.git.index(work)
	if err := stage(ctx, g, drop, take, left); err != nil {
		return "", err
	}
	tree, err := g.line(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	return tree, os.Rename(work, sl.collected)
}

// scan returns the tracked files that may have changed, and the untracked ones.
func (sl slot) scan(ctx context.Context, left omissions) (changed []delta, others []string, err error) {
	found, err := sl.status(ctx)
	// Git passes over a folder that it cannot enter, and still succeeds.
	incomplete := err != nil || len(found.unreadable) > 0
	if incomplete && ctx.Err() == nil {
		ondisk.Unprotect(sl.dir)
		found, err = sl.status(ctx)
	}
	left.add(leftUnreadable, found.unreadable...)
	return found.changed, found.others, err
}

// slotStatus is how a slot's files differ from its index.
type slotStatus struct {
	changed    []delta  // tracked files that may have changed
	others     []string // untracked files
	unreadable []string
}

// status compares a slot with its index. The flags are for the listing of untracked files.
func (sl slot) status(ctx context.Context, flags ...string) (slotStatus, error) {
	if found, err := sl.fastStatus(ctx, flags...); err == nil {
		return found, nil
	}
	var raw, diffStderr, listed, listStderr string
	var group errgroup.Group
	group.Go(func() (err error) {
		raw, diffStderr, err = sl.git.output(ctx, "diff-files", "-z", "--raw")
		return err
	})
	group.Go(func() (err error) {
		args := append([]string{"ls-files", "-z", "--others", "--exclude-standard"}, flags...)
		listed, listStderr, err = sl.git.output(ctx, args...)
		return err
	})
	err := group.Wait()
	found := slotStatus{others: fields(listed), unreadable: unopenedFolders(listStderr)}
	found.changed, _ = parseRaw(fields(raw))
	for line := range strings.Lines(diffStderr) {
		// Each line is a path and the reason that git could not look at it.
		pathEnd := max(strings.LastIndex(line, ": "), 0)
		found.unreadable = append(found.unreadable, line[:pathEnd])
	}
	return found, err
}

// forced returns the untracked files that force names, directly, by their folder or through a link.
func (sl slot) forced(ctx context.Context, force []string, left omissions) ([]string, error) {
	found := pathSet{}
	for _, p := range force {
		file := filepath.Join(sl.dir, p)
		unfollowed := filepath.Join(resolve(filepath.Dir(file)), filepath.Base(file))
		rel, inSlot := below(sl.dir, unfollowed)
		if exists(file) && (!inSlot || inGitDir(rel)) {
			left.add(leftBadName, p)
			continue
		}
		for _, root := range slices.Compact([]string{unfollowed, resolve(file)}) {
			if _, inSlot := below(sl.dir, root); inSlot {
				sl.addFiles(found, root, left)
			}
		}
	}
	if len(found) == 0 {
		return nil, nil
	}
	tracked, err := sl.git.list(ctx, "ls-files", "-z")
	for _, p := range tracked {
		delete(found, p)
	}
	return found.sorted(), err
}

// addFiles adds the files at or below root to found, except those of a repository's .git.
func (sl slot) addFiles(found pathSet, root string, left omissions) {
	_ = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		rel, _ := below(sl.dir, file)
		switch {
		case absent(err):
		case err != nil:
			left.add(leftUnreadable, rel)
		case !entry.IsDir() && !inGitDir(rel):
			found[rel] = true
		}
		return nil
	})
}

// checkFile reports whether git can take in p, given the result of its lstat, and makes it readable
// if so. It adds to left what exists and cannot be taken, other than an ordinary folder.
func (sl slot) checkFile(p string, info fs.FileInfo, statErr error, left omissions) bool {
	switch {
	case absent(statErr):
	case statErr != nil:
		left.add(leftUnreadable, p)
	case storable(info):
		grantAccess(filepath.Join(sl.dir, p), info)
		return true
	case !info.IsDir():
		left.add(leftSpecial, p)
	case exists(filepath.Join(sl.dir, p, ".git")):
		left.add(leftNested, p)
	}
	return false
}

// classify sorts what scan found into tracked files that are gone, those to read again, and new files.
func (sl slot) classify(changed []delta, others []string, left omissions) (drop []delta, take []string, fresh []sizedFile) {
	view := newDisk(sl.dir)
	for _, change := range changed {
		info, err := view.stat(change.path)
		replacedByFolder := err == nil && info.IsDir()
		if sl.checkFile(change.path, info, err, left) {
			take = append(take, change.path)
		} else if absent(err) || replacedByFolder {
			drop = append(drop, change)
		}
	}
	seen := setOf(take)
	for _, p := range others {
		p = path.Clean(p)
		if seen[p] {
			continue
		}
		seen[p] = true
		info, err := view.stat(p)
		if sl.checkFile(p, info, err, left) {
			fresh = append(fresh, sizedFile{path: p, size: info.Size()})
		}
	}
	return drop, take, fresh
}

// allowMoves widens the caps by what was deleted, so that a moved file does not arrive as a deletion alone.
func (s *Store) allowMoves(ctx context.Context, deleted []delta) (caps, error) {
	var ids []string
	for _, d := range deleted {
		ids = append(ids, d.from.id)
	}
	sizes, err := s.own.input(terminated(ids, "\n")).line(ctx, "cat-file", "--batch-check=%(objectsize)")
	limits := s.untracked
	limits.files += len(deleted)
	for line := range strings.SplitSeq(sizes, "\n") {
		if size, err := strconv.ParseInt(line, 10, 64); err == nil {
			limits.fileSize = max(limits.fileSize, size+s.untracked.fileSize)
			limits.total += size
		}
	}
	return limits, err
}

// inGitDir reports whether some part of p is .git, in any case.
func inGitDir(p string) bool { return strings.Contains("/"+strings.ToLower(p)+"/", "/.git/") }
