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

// maxTake is the number of files past which git's own staging is no slower.
const maxTake = 200

// CollectOnly is [Store.Collect] for a slot in which nothing but the paths in written can have
// changed since its Checkout. As a rule it looks at no others.
func (s *Store) CollectOnly(ctx context.Context, dir, base string, written []string, message string) (Collected, error) {
	// A change of the rules may uncover files anywhere.
	if !slices.ContainsFunc(written, func(p string) bool { return path.Base(p) == ".gitignore" }) {
		if tree, exact, err := s.take(ctx, s.slot(dir), base, written); err == nil {
			commit, err := s.advance(ctx, base, tree, message)
			return Collected{Commit: commit, Exact: exact}, err
		}
	}
	return s.Collect(ctx, dir, base, written, message)
}

// take returns the tree of a slot that is checked out at base and differs from it at most in paths,
// provided that those are regular files of modest size, or gone. Unless exact, a folder may be left empty.
func (s *Store) take(ctx context.Context, sl slot, base string, paths []string) (tree string, exact bool, err error) {
	if commit, _, err := sl.checkedOut(); err != nil || commit != base || len(paths) > maxTake || s.slow {
		return "", false, errUnusual
	}
	if info, err := os.Lstat(sl.dir); err != nil || !info.IsDir() {
		return "", false, errUnusual
	}
	x, err := s.readIndex(sl.index)
	if err != nil {
		return "", false, err
	}
	var edits []delta
	var fresh []sizedFile
	exact = true
	for _, p := range setOf(paths).sorted() {
		d := delta{path: p, from: x.get(p)}
		if !ordinary(p) || !d.from.regularOrNone() || !d.from.exists() && (!s.exactNames || x.hasFolder(p)) {
			return "", false, errUnusual
		}
		file := filepath.Join(sl.dir, p)
		var stat [10]uint32
		switch info, err := newDisk(sl.dir).stat(p); {
		case absent(err) && !exists(file): // and not just beyond a link
			exact = false
		case err != nil || !info.Mode().IsRegular() || info.Mode()&0o600 != 0o600 || info.Size() > maxObject:
			return "", false, errUnusual
		default:
			if stat, err = indexStat(file); err != nil {
				return "", false, err
			}
			if d.to, err = s.putFile(file, info, d.from); err != nil {
				return "", false, err
			}
			if !d.from.exists() {
				fresh = append(fresh, sizedFile{p, info.Size()})
			}
		}
		if err := x.set(p, d.to, stat); err != nil {
			return "", false, err
		}
		if d.from != d.to {
			edits = append(edits, d)
		}
	}
	if _, over := s.untracked.admit(fresh); len(over) > 0 {
		return "", false, errUnusual
	}
	if len(edits) == 0 {
		tree, err = s.treeOf(ctx, base)
	} else {
		tree, err = s.graft(ctx, base, edits, true)
	}
	if err != nil {
		return "", false, err
	}
	return tree, exact, x.save(sl.collected)
}

// putFile stores the regular file that info describes, unless it is still old.
func (s *Store) putFile(file string, info fs.FileInfo, old version) (v version, err error) {
	f, err := os.OpenFile(file, os.O_RDONLY|openAsIs, 0)
	if err != nil {
		return v, err
	}
	defer func() { _ = f.Close() }()
	if opened, err := f.Stat(); err != nil || !os.SameFile(info, opened) || !s.exactModes {
		return v, errUnusual
	}
	data, err := io.ReadAll(io.LimitReader(f, info.Size()+1))
	if err != nil || int64(len(data)) != info.Size() {
		return v, errUnusual
	}
	if v = (version{modeRegular, s.idOf("blob", data)}); info.Mode()&0o100 != 0 {
		v.mode = modeExecutable
	}
	if v.id != old.id {
		_, err = s.put("blob", data)
	}
	return v, err
}
