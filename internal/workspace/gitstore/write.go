package gitstore

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

var errChanged = errors.New("changed while the change was being applied")

// writer changes files in the user's tree. Git's own checkout would reset permissions,
// overwrite ignored files, and leave a file missing or half written for a moment.
type writer struct {
	*Store
	contents spool
	perms    map[string]fs.FileMode // of the regular files that were there at the start
	tempName string                 // of each file while it is filled
}

// write takes all the steps or none. Once it has begun, it does not heed cancellation.
func (s *Store) write(ctx context.Context, steps []delta) error {
	dir, remove, err := s.scratch()
	if err != nil {
		return err
	}
	defer remove()
	file, err := os.Create(filepath.Join(dir, "spool"))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	contents, err := s.fillSpool(ctx, file, steps)
	if err != nil {
		return err
	}
	w := writer{Store: s, contents: contents, perms: map[string]fs.FileMode{}, tempName: ".muster-" + rand.Text()}
	done, err := s.noteWriting(steps, w.tempName)
	if err != nil {
		return err
	}
	defer done()
	for _, d := range steps {
		if !d.from.exists() {
			continue
		}
		if err := w.expect(d); err != nil {
			return err
		}
		if info, err := os.Lstat(filepath.Join(s.top, d.path)); err == nil && info.Mode().IsRegular() {
			w.perms[d.path] = info.Mode() &^ fs.ModeType
		}
	}
	steps = ordered(steps)
	for i, d := range steps {
		if err := w.step(d); err != nil {
			return w.rollBack(steps[:i], err)
		}
	}
	return nil
}

// A spool has the contents that a write or its rollback needs, by id, so that neither depends on git once it has begun.
// They lie in a file, since they may be large.
type spool map[string]*io.SectionReader

// fillSpool copies both versions of every step to file, which must be empty.
func (s *Store) fillSpool(ctx context.Context, file *os.File, steps []delta) (spool, error) {
	contents := spool{}
	var start int64
	for _, d := range steps {
		for _, v := range []version{d.from, d.to} {
			if v.unstored != nil || contents[v.id] != nil {
				continue
			}
			if err := s.copyContent(ctx, file, v); err != nil {
				return nil, err
			}
			end, err := file.Seek(0, io.SeekCurrent)
			if err != nil {
				return nil, err
			}
			contents[v.id] = io.NewSectionReader(file, start, end-start)
			start = end
		}
	}
	return contents, nil
}

// open returns a new reader of a version's content.
func (contents spool) open(v version) io.Reader {
	if v.unstored != nil {
		return bytes.NewReader(*v.unstored)
	}
	return io.NewSectionReader(contents[v.id], 0, contents[v.id].Size())
}

// ordered puts deletions last, so that a crash never leaves a renamed file under neither
// name. Only those that make room for a new file come first.
func ordered(steps []delta) []delta {
	// Case is folded, since the file system may ignore it.
	newFiles := pathSet{}
	needed := pathSet{} // the new files, and the folders above them
	for _, d := range steps {
		if d.from.exists() {
			continue
		}
		file := strings.ToLower(d.path)
		newFiles[file] = true
		for p := file; p != "."; p = path.Dir(p) {
			needed[p] = true
		}
	}
	var first, middle, last []delta
	for _, d := range steps {
		p := strings.ToLower(d.path)
		switch {
		case d.to.exists():
			middle = append(middle, d)
		case needed[p] || newFiles.covers(p):
			first = append(first, d)
		default:
			last = append(last, d)
		}
	}
	return slices.Concat(first, middle, last)
}

// rollBack undoes the steps that are done, and returns the error to report for cause.
func (w writer) rollBack(done []delta, cause error) error {
	var stuck []string
	for _, d := range slices.Backward(reversed(done)) {
		if w.step(d) != nil {
			stuck = append(stuck, d.path)
		}
	}
	if len(stuck) > 0 {
		// The cause is not wrapped, because a retry would count these files as the user's own.
		return fmt.Errorf("%s; already changed, and not restored: %s", cause.Error(), listPaths(stuck))
	}
	return cause
}

// expect returns errChanged unless the file that d starts from is there.
func (w writer) expect(d delta) error {
	if _, err := newDisk(w.top).stat(d.path); err != nil || !w.matches(filepath.Join(w.top, d.path), d.from) {
		return fmt.Errorf("%s %w", d.path, errChanged)
	}
	return nil
}

// step carries out d. A file is replaced whole, and right after a last look at it.
func (w writer) step(d delta) error {
	file := filepath.Join(w.top, d.path)
	defer w.removeEmptyParents(w.top, d.path)
	if !d.to.exists() {
		if err := w.expect(d); err != nil {
			return err
		}
		return os.Remove(file)
	}
	if !d.from.exists() && obstructed(newDisk(w.top), d.path, nil) {
		return fmt.Errorf("%s %w", d.path, errChanged)
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	temp := filepath.Join(filepath.Dir(file), w.tempName)
	defer func() { _ = os.Remove(temp) }()
	if err := w.prepare(temp, d); err != nil {
		return fmt.Errorf("write %s: %w", d.path, err)
	}
	if d.from.exists() {
		if err := w.expect(d); err != nil {
			return err
		}
		return os.Rename(temp, file)
	}
	removeEmptyFolders(file)
	// Unlike a rename, a link never replaces a file; but not every file system has links.
	if d.to.mode != modeSymlink && os.Link(temp, file) == nil {
		return nil
	}
	if exists(file) {
		return fmt.Errorf("%s %w", d.path, errChanged)
	}
	return os.Rename(temp, file)
}

// prepare writes the new version to temp, with the permissions that the file had.
func (w writer) prepare(temp string, d delta) error {
	if d.to.mode == modeSymlink {
		target, err := io.ReadAll(w.contents.open(d.to))
		if err != nil {
			return err
		}
		return os.Symlink(string(target), temp)
	}
	perm, inherited := w.permFor(d)
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm.Perm())
	if err != nil {
		return err
	}
	if _, err := io.Copy(f, w.contents.open(d.to)); err != nil {
		return errors.Join(err, f.Close())
	}
	if !inherited {
		return f.Close()
	}
	// This undoes the umask. A file system without permissions may refuse.
	_ = f.Chmod(perm)
	// The user's version is about to go, so this one must be on disk first.
	return errors.Join(f.Sync(), f.Close())
}

// permFor returns the permissions for d's new version, and whether they come from a file of the user's.
func (w writer) permFor(d delta) (perm fs.FileMode, inherited bool) {
	perm, inherited = w.perms[d.path]
	if !inherited {
		perm, inherited = w.perms[d.source]
	}
	if !inherited {
		perm = 0o666
	}
	wasExecutable := perm&0o100 != 0
	isExecutable := d.to.mode == modeExecutable
	switch {
	case isExecutable && !wasExecutable:
		readers := perm & 0o444
		perm |= readers>>2 | 0o100 // whoever may read it may run it
	case wasExecutable && !isExecutable:
		perm &^= 0o111
	}
	return perm, inherited
}

// removeEmptyParents removes the folders that p leaves empty in the tree at top, but never the project's own.
func (s *Store) removeEmptyParents(top, p string) {
	for p = path.Dir(p); p != "." && p != s.prefix; p = path.Dir(p) {
		if info, err := newDisk(top).stat(p); err != nil || !info.IsDir() {
			return
		}
		if err := os.Remove(filepath.Join(top, p)); err != nil {
			return
		}
	}
}

// removeEmptyFolders removes dir if it is a folder that holds nothing but folders.
func removeEmptyFolders(dir string) {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		removeEmptyFolders(filepath.Join(dir, entry.Name()))
	}
	_ = os.Remove(dir)
}
