package eval

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/workspace/slots"
)

func removeAll(paths ...string) error {
	var errs []error
	for _, path := range paths {
		_, err := slots.RemoveAll(path)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// makeEmptyDir creates dir, and removes whatever was there.
func makeEmptyDir(dir string) error {
	if err := removeAll(dir); err != nil {
		return err
	}
	return os.MkdirAll(dir, 0o700)
}

// removeInside removes paths that are relative to dir. It follows no link out of dir.
func removeInside(dir string, paths []string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, path := range paths {
		if err := root.RemoveAll(path); err != nil {
			return err
		}
	}
	return nil
}

// overlay copies the folder from, if there is one, over dir. It replaces whatever is in the way, and follows no link.
func overlay(from, dir string) error {
	if from == "" {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	source := os.DirFS(from)
	return fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Name() == ".git":
			return nil
		}
		existing, err := root.Lstat(name)
		if err == nil && existing.IsDir() && entry.IsDir() {
			return nil // the two folders are merged
		}
		if err := root.RemoveAll(name); err != nil {
			return err
		}
		return copyEntry(source, root, name, entry)
	})
}

func copyEntry(source fs.FS, root *os.Root, name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return root.Mkdir(name, 0o777)
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := fs.ReadLink(source, name)
		if err != nil {
			return err
		}
		return root.Symlink(target, name)
	case !info.Mode().IsRegular():
		return nil // git would not keep it either
	}
	in, err := source.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	out, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm()|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}

// realPath follows the links in path, if it exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil && path != "" {
		return resolved
	}
	return path
}

// within reports whether path is dir, or lies below it.
func within(path, dir string) bool {
	rel, err := filepath.Rel(dir, path)
	return dir != "" && err == nil && filepath.IsLocal(rel)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
