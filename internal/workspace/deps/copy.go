package deps

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/files/ondisk"
)

// copiers keeps a disk busy with small files, at two descriptors each.
const copiers = 8

// Copy copies ignored files and folders from the tree at fromTop to the checkout at toTop, once and as they
// are. Paths are slash paths from the tops, and may end in a slash. It replaces what is there, skips what
// is missing or lies beyond a link in the checkout, and does not ask whether a path is private.
func Copy(ctx context.Context, fromTop, toTop string, paths []string) error {
	for _, name := range paths {
		name = path.Clean(name)
		from := join(fromTop, name)
		if !copyable(from) || !reachable(toTop, name) {
			continue
		}
		c := copier{moves: newMoves(move{from: fromTop, to: toTop})}
		if err := c.replace(ctx, from, join(toTop, name)); err != nil {
			return fmt.Errorf("copy %s into the workspace: %w", name, err)
		}
	}
	return nil
}

// copyable reports whether file leads to a folder or a regular file.
func copyable(file string) bool {
	info, err := os.Stat(file)
	return err == nil && (info.IsDir() || info.Mode().IsRegular())
}

// copier copies one tree. One goroutine walks it while others copy the files.
type copier struct {
	moves moves
	// relocates makes the absolute paths in the copy refer to the slot.
	relocates bool
	// mends keeps the files of an earlier copy of the same source that still have their size and time.
	mends bool

	from  string
	files *errgroup.Group
	// folders get their modes and times last, since filling one changes its time
	// and may need a mode that it lacks. Inner ones come first.
	folders []folder
}

type folder struct {
	path string
	info fs.FileInfo
}

// replace puts a copy of the file or folder at from, which may be a link to one, in the place of to.
// It keeps modes and times, and leaves out sockets, pipes, devices and the caches in node_modules.
func (c *copier) replace(ctx context.Context, from, to string) error {
	from, err := filepath.EvalSymlinks(from)
	if err != nil {
		return err
	}
	info, err := os.Lstat(to)
	if !c.mends || err != nil || !info.IsDir() || !ondisk.IsDir(from) {
		if err := ondisk.RemoveAll(to); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	if !ondisk.IsDir(from) {
		return copyFile(from, to)
	}
	files, ctx := errgroup.WithContext(ctx)
	files.SetLimit(copiers)
	c.from = from
	c.files = files
	err = c.folder(ctx, from, to, "")
	if fileErr := files.Wait(); fileErr != nil {
		return fileErr
	}
	if err != nil {
		return err
	}
	for _, f := range c.folders {
		if err := keepAttributes(f.path, f.info); err != nil {
			return err
		}
	}
	return nil
}

// folder copies a folder. venv is the virtual environment that holds from, if any.
func (c *copier) folder(ctx context.Context, from, to, venv string) error {
	info, err := os.Stat(from)
	if err != nil {
		return unlessGone(err)
	}
	entries, err := os.ReadDir(from)
	if err != nil {
		return unlessGone(err)
	}
	err = os.Mkdir(to, 0o700)
	if c.mends && errors.Is(err, fs.ErrExist) {
		entries, err = removeAltered(to, entries)
	}
	if err != nil {
		return err
	}
	if venv == "" && c.relocates && kindOf(from) == python {
		venv = from
	}
	for _, entry := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		name := entry.Name()
		if err := c.entry(ctx, entry, filepath.Join(from, name), filepath.Join(to, name), venv); err != nil {
			return err
		}
	}
	c.folders = append(c.folders, folder{path: to, info: info})
	return nil
}

// removeAltered empties dir of all but its folders and unaltered files, given the entries
// of its source. It returns those entries that are still to be copied.
func removeAltered(dir string, entries []fs.DirEntry) ([]fs.DirEntry, error) {
	if err := os.Chmod(dir, 0o700); err != nil {
		return nil, err
	}
	present, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	wanted := map[string]fs.DirEntry{}
	for _, entry := range entries {
		wanted[entry.Name()] = entry
	}
	for _, entry := range present {
		source, ok := wanted[entry.Name()]
		switch {
		case ok && source.IsDir() && entry.IsDir():
		case ok && isUnaltered(entry, source):
			delete(wanted, entry.Name())
		default:
			err = errors.Join(err, ondisk.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return slices.Collect(maps.Values(wanted)), err
}

func isUnaltered(copied, source fs.DirEntry) bool {
	a, errA := copied.Info()
	b, errB := source.Info()
	return errA == nil && errB == nil && a.Mode().IsRegular() && a.Mode() == b.Mode() && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// entry copies a folder or a link, or starts the copy of a file.
func (c *copier) entry(ctx context.Context, entry fs.DirEntry, from, to, venv string) error {
	switch {
	case isNodeCache(to): // left out
	case entry.IsDir():
		return c.folder(ctx, from, to, venv)
	case entry.Type()&(fs.ModeSymlink|fs.ModeIrregular) != 0: // a junction is irregular
		return c.link(from, to)
	case !entry.Type().IsRegular(), staleBytecode(from, venv): // left out
	case c.relocates && holdsPaths(from, venv):
		c.files.Go(func() error { return unlessGone(c.moves.copyFile(from, to)) })
	default:
		c.files.Go(func() error { return unlessGone(copyFile(from, to)) })
	}
	return nil
}

// link copies a link so that it leads to the slot's version of its target, or
// to the same place if the slot has none.
func (c *copier) link(from, to string) error {
	target, err := os.Readlink(from)
	if err != nil {
		return unlessGone(err)
	}
	if filepath.IsAbs(target) {
		if c.relocates {
			target, _ = c.moves.path(target)
		}
		return os.Symlink(target, to)
	}
	full := filepath.Join(filepath.Dir(from), target)
	if _, inside := within(c.from, full); inside {
		return os.Symlink(target, to)
	}
	target, moved := c.moves.path(full)
	relative, err := filepath.Rel(filepath.Dir(to), target)
	if moved && err == nil {
		target = relative
	}
	return os.Symlink(target, to)
}

// unlessGone forgives a file that the user's own tools removed during the copy.
func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func copyFile(from, to string) error {
	if clone(from, to) {
		return nil
	}
	src, err := os.Open(from)
	if err != nil {
		return err
	}
	defer src.Close() //nolint:errcheck // only read
	info, err := src.Stat()
	if err != nil {
		return err
	}
	dst, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	if err := errors.Join(err, dst.Close()); err != nil {
		return err
	}
	return keepAttributes(to, info)
}

func keepAttributes(path string, info fs.FileInfo) error {
	return errors.Join(os.Chtimes(path, time.Time{}, info.ModTime()), os.Chmod(path, info.Mode().Perm()))
}
