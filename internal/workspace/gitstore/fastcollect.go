package gitstore

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// maxFastCollect is the number of files past which git's own staging is no slower.
const maxFastCollect = 200

// CollectOnly is [Store.Collect] for a slot in which nothing but the paths in written can have
// changed since its Checkout. As a rule it looks at no others.
func (s *Store) CollectOnly(ctx context.Context, dir, base string, written []string, message string) (Collected, error) {
	// A change of the rules may uncover files anywhere.
	changesRules := slices.ContainsFunc(written, func(p string) bool { return path.Base(p) == ".gitignore" })
	if !changesRules {
		sl := s.slot(dir)
		if found, err := s.fastCollect(ctx, sl, base, written); err == nil && sl.keepCollected(found) == nil {
			commit, err := s.commitIfChanged(ctx, base, found.tree, message)
			return Collected{Commit: commit, Exact: found.exact}, err
		}
	}
	return s.Collect(ctx, dir, base, written, message)
}

// A collection is what a slot holds.
type collection struct {
	// base is what was checked out.
	base, tree string
	index      *index
	// exact is false if a file is gone, since that may have left an empty folder in the slot. added says that one is new.
	exact, added bool
}

// keepCollected keeps the index of what a slot holds for its next checkout. Where tracked files were only edited, memory
// is enough: without that index a checkout searches the slot, and finds those files changed.
func (sl slot) keepCollected(c collection) error {
	if !c.exact || c.added {
		return sl.saveCollected(c.index)
	}
	sl.store.unsaved.Store(sl.dir, c)
	return os.RemoveAll(sl.collected)
}

func (sl slot) saveCollected(x *index) error {
	sl.store.unsaved.Delete(sl.dir)
	return x.save(sl.collected)
}

// fastCollect is the shortcut for Collect. It serves a slot that is checked out at base and
// differs from it at most in paths, provided that those are regular files of modest size, or gone.
func (s *Store) fastCollect(ctx context.Context, sl slot, base string, paths []string) (collection, error) {
	commit, _, err := sl.checkedOut()
	if err != nil || commit != base || len(paths) > maxFastCollect || s.noShortcuts || !sl.isFolder() {
		return collection{}, errNeedsGit
	}
	x, err := s.readIndex(sl.index)
	if err != nil {
		return collection{}, err
	}
	f, err := s.newSieve(ctx, sl, base)
	if err != nil {
		return collection{}, err
	}
	var edits []delta
	var fresh []sizedFile
	exact := true
	for _, p := range setOf(paths).sorted() {
		if !x.get(p).exists() && f.stops(p) { // not even its content may be stored
			return collection{}, errNeedsGit
		}
		d, size, err := s.collectFile(sl, x, p)
		if err != nil {
			return collection{}, err
		}
		if !d.to.exists() {
			exact = false
		} else if !d.from.exists() {
			fresh = append(fresh, sizedFile{path: p, size: size})
		}
		if d.from != d.to {
			edits = append(edits, d)
		}
	}
	if _, over := s.untracked.admit(fresh, f.tracks); len(over) > 0 {
		return collection{}, errNeedsGit
	}
	var tree string
	if len(edits) == 0 {
		tree, err = s.treeOf(ctx, base)
	} else {
		tree, err = s.patchTree(ctx, base, edits, true)
	}
	return collection{base: base, tree: tree, index: x, exact: exact, added: len(fresh) > 0}, err
}

// collectFile brings p up to date in x, and stores its content. It returns how p has changed, and its size.
func (s *Store) collectFile(sl slot, x *index, p string) (d delta, size int64, err error) {
	d = delta{path: p, from: x.get(p)}
	// A new name may be a folder's, or another spelling of a tracked file's.
	mayClash := !d.from.exists() && (!s.exactNames || x.hasFolder(p))
	if !ordinaryPath(p) || !d.from.regularOrNone() || mayClash {
		return d, 0, errNeedsGit
	}
	file := filepath.Join(sl.dir, p)
	info, err := newDisk(sl.dir).stat(p)
	if absent(err) && !exists(file) { // it is gone, and not just beyond a link
		return d, 0, x.set(p, version{}, fileStat{})
	}
	if err != nil {
		return d, 0, errNeedsGit
	}
	accessible := info.Mode()&0o600 == 0o600
	if !info.Mode().IsRegular() || !accessible || info.Size() > maxObject {
		return d, 0, errNeedsGit
	}
	stat, err := indexStat(file)
	if err != nil {
		return d, 0, err
	}
	if d.to, err = s.putFile(file, info, d.from); err != nil {
		return d, 0, err
	}
	return d, info.Size(), x.set(p, d.to, stat)
}

// putFile returns the version of the regular file that info describes. It stores the content, unless that is old's.
func (s *Store) putFile(file string, info fs.FileInfo, old version) (version, error) {
	f, err := os.OpenFile(file, os.O_RDONLY|openAsIs, 0)
	if err != nil {
		return version{}, err
	}
	defer func() { _ = f.Close() }()
	opened, err := f.Stat()
	if err != nil || !os.SameFile(info, opened) || !s.exactModes {
		return version{}, errNeedsGit
	}
	data, err := io.ReadAll(io.LimitReader(f, info.Size()+1))
	if err != nil || int64(len(data)) != info.Size() {
		return version{}, errNeedsGit
	}
	v := version{mode: modeRegular, id: s.idOf("blob", data)}
	if info.Mode()&0o100 != 0 {
		v.mode = modeExecutable
	}
	if v.id != old.id {
		_, err = s.put("blob", data)
	}
	return v, err
}
