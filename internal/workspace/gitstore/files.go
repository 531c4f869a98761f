package gitstore

import (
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
	"syscall"

	"github.com/muster/muster/internal/files/wholefile"
)

// pathSet is a set of slash paths.
type pathSet map[string]bool

func setOf(paths []string) pathSet {
	set := make(pathSet, len(paths))
	for _, p := range paths {
		set[p] = true
	}
	return set
}

func (set pathSet) has(p string) bool { return set[p] }

// covers reports whether the set holds p or a folder above it.
func (set pathSet) covers(p string) bool {
	for ; len(set) > 0 && p != "." && p != "/"; p = path.Dir(p) {
		if set[p] {
			return true
		}
	}
	return false
}

func (set pathSet) sorted() []string { return slices.Sorted(maps.Keys(set)) }

// namedPaths is how many paths a sentence names before it counts the rest.
const namedPaths = 5

// listPaths lists paths for a sentence.
func listPaths(paths []string) string {
	var names []string
	for _, p := range paths[:min(len(paths), namedPaths)] {
		quoted := strconv.Quote(p)
		if quoted != `"`+p+`"` { // it has a character that needs an escape
			p = quoted
		}
		names = append(names, p)
	}
	if rest := len(paths) - len(names); rest > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), rest)
	}
	return strings.Join(names, ", ")
}

// resolve makes a path absolute, and follows the links in the part of it that exists.
func resolve(file string) string {
	if abs, err := filepath.Abs(file); err == nil {
		file = abs
	}
	if resolved, err := filepath.EvalSymlinks(file); err == nil {
		return resolved
	}
	if parent := filepath.Dir(file); parent != file {
		return filepath.Join(resolve(parent), filepath.Base(file))
	}
	return file
}

// below returns the slash path of file, if it lies strictly below dir.
func below(dir, file string) (string, bool) {
	rel, err := filepath.Rel(dir, file)
	return filepath.ToSlash(rel), err == nil && rel != "." && filepath.IsLocal(rel)
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return err == nil
}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

// storable reports whether git can hold a file of this kind.
func storable(info fs.FileInfo) bool {
	return info.Mode().IsRegular() || info.Mode()&fs.ModeSymlink != 0
}

// disk looks at a tree as git does: what lies beyond a symbolic link is not there.
// It remembers folders, so it serves for one pass only.
type disk struct {
	top     string
	folders pathSet
}

func newDisk(top string) disk { return disk{top: top, folders: pathSet{".": true}} }

func (d disk) stat(p string) (fs.FileInfo, error) {
	if parent := path.Dir(p); !d.folders[parent] {
		info, err := d.stat(parent)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			return nil, fs.ErrNotExist
		}
		d.folders[parent] = true
	}
	return os.Lstat(filepath.Join(d.top, p))
}

// replaceFile gives file its content in one step, or removes it if content is empty. It does not wait
// for the disk, since such a file is written again at its next use.
func replaceFile(file, content string) error {
	if content == "" {
		return os.RemoveAll(file)
	}
	if old, err := os.ReadFile(file); err == nil && string(old) == content {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	return wholefile.Options{Perm: 0o666, NoSync: true}.WriteBytes(file, []byte(content))
}

// copyIndex copies an index with its time, by which git knows the entries whose
// files may have changed within the same second.
func copyIndex(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	return writeIndex(to, source, info.ModTime())
}

// grantAccess lets the owner read and write a file or folder. If it fails, so does the next use of the file.
func grantAccess(file string, info fs.FileInfo) {
	need := fs.FileMode(0o600)
	if info.IsDir() {
		need = 0o700
	}
	if (info.IsDir() || info.Mode().IsRegular()) && info.Mode()&need != need {
		_ = os.Chmod(file, info.Mode()|need)
	}
}
