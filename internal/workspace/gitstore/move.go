package gitstore

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// maxMove is the number of files past which git's own checkout is no slower.
const maxMove = 2000

// MarkClean says that nothing has touched the slot at dir since a [Store.CollectOnly] that was Exact, and
// that nothing will until its next Checkout. If that is this Store's, it need not search the slot.
func (s *Store) MarkClean(dir string) error {
	f, err := os.OpenFile(s.slot(dir).commit, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(" " + s.token)
	return cmp.Or(err, f.Close())
}

// checkedOut returns the commit of the slot's last complete checkout, and who has vouched for it since.
func (sl slot) checkedOut() (commit, token string, err error) {
	data, err := os.ReadFile(sl.commit)
	commit, token, _ = strings.Cut(string(data), " ")
	return commit, token, err
}

// move is reset for a slot that holds just what its index says, and differs from commit in
// regular files alone. It writes only those. After an error, reset does the rest.
func (s *Store) move(ctx context.Context, sl slot, commit string) error {
	_, token, err := sl.checkedOut()
	if err != nil || s.slow {
		return errUnusual
	}
	if info, err := os.Lstat(sl.dir); err != nil || !info.IsDir() {
		return errUnusual
	}
	known := sl.index
	if exists(sl.collected) {
		known = sl.collected
	}
	x, err := s.readIndex(known)
	if err != nil {
		return err
	}
	deltas, err := x.route(ctx, commit)
	if err != nil || len(deltas) > maxMove || slices.ContainsFunc(deltas, s.needsGit) {
		return errUnusual
	}
	if err := os.Remove(sl.commit); err != nil {
		return err
	}
	if token != s.token {
		if err := sl.clearFolders(x.paths()); err != nil {
			return err
		}
		searched := sl
		searched.git = sl.git.index(known)
		found, err := searched.look(ctx, "--directory")
		if err != nil || len(found.changed)+len(found.others)+len(found.unreadable) > 0 {
			return errUnusual
		}
	}
	// The file system's clock lags the process's, and a file must never seem older than the index.
	x.written = time.Now().Add(-clockLag)
	for _, leaving := range []bool{true, false} {
		for _, d := range deltas {
			if d.to.exists() != leaving {
				if err := s.place(ctx, sl, x, d); err != nil {
					return err
				}
			}
		}
	}
	if err := x.save(sl.index); err != nil {
		return err
	}
	return os.RemoveAll(sl.collected)
}

// clockLag exceeds the step of the coarsest common file clock.
const clockLag = 2 * time.Second

// needsGit reports whether d is more than a write or a removal of a regular file.
func (s *Store) needsGit(d delta) bool {
	return !ordinary(d.path) || path.Base(d.path) == ".gitignore" || !d.from.regularOrNone() || !d.to.regularOrNone() ||
		!s.exactNames && d.from.exists() != d.to.exists()
}

// place carries out d in the slot and in x. It follows no link, and replaces nothing that is not tracked.
func (s *Store) place(ctx context.Context, sl slot, x *index, d delta) error {
	data, err := s.content(ctx, d.to)
	if err != nil {
		return err
	}
	if err := makeWay(sl.dir, path.Dir(d.path)); err != nil {
		return err
	}
	file := filepath.Join(sl.dir, d.path)
	if d.from.exists() {
		if err := os.Remove(file); err != nil {
			return err
		}
	}
	if !d.to.exists() {
		for p := path.Dir(d.path); p != "." && os.Remove(filepath.Join(sl.dir, p)) == nil; {
			p = path.Dir(p)
		}
		return x.set(d.path, d.to, [10]uint32{})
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
	if err := cmp.Or(err, f.Close()); err != nil {
		return err
	}
	stat, err := indexStat(file)
	return cmp.Or(err, x.set(d.path, d.to, stat))
}

// makeWay creates the folder p below top, and fails if anything but real folders leads there.
func makeWay(top, p string) error {
	if p == "." {
		return nil
	}
	if err := makeWay(top, path.Dir(p)); err != nil {
		return err
	}
	if info, err := os.Lstat(filepath.Join(top, p)); err == nil && info.IsDir() {
		return nil
	}
	return os.Mkdir(filepath.Join(top, p), 0o777)
}
