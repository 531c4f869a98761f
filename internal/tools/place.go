package tools

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode"
)

const (
	// maxPathBytes is Linux's own limit.
	maxPathBytes = 4096
	// maxLinks is how many links one path may pass through, as on Linux.
	maxLinks = 40
)

// A place is what a path argument refers to.
type place struct {
	area *area
	// rel is the slash path from the area's root, with no links in it.
	rel string
	// shown is the path for the model: from the project's root, or absolute if outside it.
	shown string
	// info is nil if nothing is there.
	info fs.FileInfo
	// viaGit says that the path passes through a .git, before or after following links.
	viaGit bool
}

// existing finds something to read, in the project or a read-only area.
func (v *view) existing(ctx context.Context, name string) (place, error) {
	p, err := v.locate(name)
	if err == nil && p.info == nil {
		err = v.notFound(ctx, p)
	}
	return p, err
}

// locate is [view.existing], except that finding nothing there is no failure.
func (v *view) locate(name string) (place, error) {
	p, err := v.inProject(name)
	if err == nil && p.info != nil || isFault(err, faultArguments) {
		return p, err
	}
	abs := filepath.Clean(name)
	if rel, ok := v.project.relative(name); ok {
		abs = filepath.Join(v.config.Project, rel)
	}
	top := v.readOnlyAround(abs)
	// A read-only folder around the project must not bring back what the agent has deleted.
	if _, around := under(top, v.config.Project); top == "" || around && !isFault(err, faultOutside) {
		return p, err
	}
	other, otherErr := v.inReadOnly(top, abs)
	if err == nil && other.info == nil {
		return p, nil
	}
	return other, otherErr
}

// writable finds a file to change or create.
func (v *view) writable(name string) (place, error) {
	p, err := v.inProject(name)
	switch {
	case isFault(err, faultOutside) && v.readOnlyAround(name) != "":
		return p, faultf(faultProtected, "%s is read-only. Change only files in the project.", v.hideRoot(name))
	case err != nil:
		return p, err
	case p.viaGit || v.inLinkedGit(p.rel):
		return p, faultf(faultProtected, "%s is part of .git, which is never written. Change the project's files instead.", p.shown)
	case p.info == nil && os.IsPathSeparator(name[len(name)-1]):
		return p, faultf(faultNotFile, "%s/ names a folder. Give the path of a file; its folders are created with it.", p.shown)
	case p.info != nil && !p.info.Mode().IsRegular():
		return p, notFile(p)
	}
	return p, nil
}

// inLinkedGit reports whether the project's .git is a link to a folder that holds rel.
func (v *view) inLinkedGit(rel string) bool {
	git, err := v.project.resolve(".git", ".git")
	return err == nil && strings.HasPrefix(rel, git.rel+"/")
}

func (v *view) inProject(name string) (place, error) {
	if len(name) > maxPathBytes || strings.Contains(name, "\x00") {
		return place{}, faultf(faultArguments, "that is not a path. Give one relative to the project root.")
	}
	rel, ok := v.project.relative(name)
	if !ok {
		return place{}, v.outside(name)
	}
	p, err := v.project.resolve(rel, rel)
	v.touched = cmp.Or(v.touched, p.rel)
	return p, err
}

// readOnlyAround returns the innermost read-only path that is or holds abs, or "".
func (v *view) readOnlyAround(abs string) (top string) {
	if v.config.ReadOnly == nil {
		return ""
	}
	for _, dir := range v.config.ReadOnly() {
		if _, ok := under(dir, abs); ok && filepath.IsAbs(dir) && len(dir) > len(top) {
			top = dir
		}
	}
	return top
}

func (v *view) inReadOnly(top, abs string) (place, error) {
	shown := filepath.ToSlash(abs)
	rel, _ := under(top, abs)
	info, err := os.Stat(top)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() && rel != "." {
		return place{shown: shown}, nil
	}
	if err == nil && !info.IsDir() {
		top, err = filepath.EvalSymlinks(top)
		top, rel = filepath.Dir(top), filepath.Base(top)
	}
	var a *area
	if err == nil {
		a, err = v.open(top)
	}
	if err != nil {
		return place{}, ioFault("open", shown, err)
	}
	return a.resolve(rel, shown)
}

// resolve follows the links in rel, whose last parts need not exist. The root would follow
// most of them itself, but does not tell where they led, and refuses absolute ones.
// It still confines every operation, should a link change meanwhile.
func (a *area) resolve(rel, shown string) (place, error) {
	p := place{area: a, rel: ".", shown: shown}
	escapes := faultf(faultOutside, "%s leads through a link to a place outside the project. Use files inside the project.", shown)
	for todo, links := strings.Split(rel, "/"), 0; len(todo) > 0; {
		next := path.Join(p.rel, todo[0])
		p.viaGit, todo = p.viaGit || isGit(todo[0]), todo[1:]
		if !filepath.IsLocal(next) {
			return place{}, escapes
		}
		info, err := a.root.Lstat(next)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return place{}, ioFault("open", shown, err)
		}
		if err != nil || info.Mode()&fs.ModeSymlink == 0 {
			p.rel, p.info = next, info
			continue
		}
		target, err := a.root.Readlink(next)
		if links++; links > maxLinks {
			err = syscall.ELOOP
		}
		if err != nil {
			return place{}, ioFault("open", shown, err)
		}
		if filepath.IsAbs(target) {
			var inside bool
			if target, inside = a.relative(target); !inside {
				return place{}, escapes
			}
			p.rel = "."
		}
		todo = slices.Concat(strings.Split(filepath.ToSlash(target), "/"), todo)
	}
	return p, nil
}

// isGit reports whether some file system takes name for ".git": most ignore case, HFS+
// ignores invisible runes, and NTFS has short names, streams and optional final dots.
func isGit(name string) bool {
	name, _, _ = strings.Cut(name, ":")
	name = strings.TrimRight(strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name), ". ")
	return name == ".git" || name == "git~1"
}

func notFile(p place) error {
	if p.info.IsDir() {
		return faultf(faultNotFile, "%s is a folder. Give the path of a file in it.", p.shown)
	}
	return faultf(faultNotFile, "%s is a pipe, socket or device, not a file. Choose a regular file.", p.shown)
}

var errNotRegular = errors.New("not a regular file")

// openRegular opens a file for reading, and never blocks if it has become a FIFO.
func openRegular(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errNotRegular
	}
	if err != nil {
		_ = f.Close()
		return nil, nil, err
	}
	return f, info, nil
}
