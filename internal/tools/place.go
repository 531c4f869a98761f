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

// Locate returns the slash path from root that the file tools take name for, as it is given and with its links
// followed, unless they lead out of root or cannot be read. project is as in [Config]. A name outside both is only cleaned.
func Locate(root, project, name string) (given, followed string) {
	a := &area{paths: spellings(root, project)}
	given, inside := a.relative(name)
	if !inside {
		given = filepath.ToSlash(filepath.Clean(name))
		return given, given
	}
	var err error
	a.root, err = os.OpenRoot(root)
	if err != nil {
		return given, given
	}
	defer a.root.Close()
	p, _ := a.resolve(given, given) // the tool reports what is wrong
	return given, cmp.Or(p.rel, given)
}

// existing finds something to read, in the project or a read-only area.
func (v *view) existing(ctx context.Context, name string) (place, error) {
	p, err := v.locate(name)
	if err != nil {
		return p, err
	}
	if v.hides(p) && !v.owns(p) && (p.info != nil || v.userHas(p)) {
		return p, privateFile(p)
	}
	if p.info == nil {
		return p, v.notFound(ctx, p)
	}
	return p, nil
}

// locate is [view.existing], except that finding nothing there is no failure.
func (v *view) locate(name string) (place, error) {
	p, err := v.inProject(name)
	found := err == nil && p.info != nil
	if found || isFault(err, faultArguments) {
		return p, err
	}
	abs := filepath.Clean(name)
	if rel, ok := v.project.relative(name); ok {
		abs = filepath.Join(v.config.Project, rel)
	}
	top := v.readOnlyAround(abs)
	if top == "" {
		return p, err
	}
	// A read-only folder around the project must not bring back what the agent has deleted.
	_, aroundProject := under(top, v.config.Project)
	if aroundProject && !isFault(err, faultOutside) {
		return p, err
	}
	other, otherErr := v.inReadOnly(top, abs)
	if err == nil && other.info == nil {
		return p, nil // it is missing from both, so the project's path is the one to report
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
	case v.hides(p) && !v.owns(p):
		return p, privateFile(p)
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

// inProject finds a place in the project, which need not exist.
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

// inReadOnly finds abs in the read-only path top, which is a folder or a single file.
func (v *view) inReadOnly(top, abs string) (place, error) {
	shown := filepath.ToSlash(abs)
	rel, _ := under(top, abs)
	info, err := os.Stat(top)
	if errors.Is(err, fs.ErrNotExist) {
		return place{shown: shown}, nil
	}
	if err != nil {
		return place{}, ioFault("open", shown, err)
	}
	if !info.IsDir() {
		if rel != "." {
			return place{shown: shown}, nil
		}
		// A file is reached through its folder.
		target, err := filepath.EvalSymlinks(top)
		if err != nil {
			return place{}, ioFault("open", shown, err)
		}
		top = filepath.Dir(target)
		rel = filepath.Base(target)
	}
	a, err := v.open(top)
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
	todo := strings.Split(rel, "/")
	links := 0
	for len(todo) > 0 {
		name := todo[0]
		todo = todo[1:]
		if isGit(name) {
			p.viaGit = true
		}
		next := path.Join(p.rel, name)
		if !filepath.IsLocal(next) {
			return place{}, escapes
		}
		info, err := a.root.Lstat(next)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return place{}, ioFault("open", shown, err)
		}
		if err != nil || info.Mode()&fs.ModeSymlink == 0 {
			p.rel = next
			p.info = info
			continue
		}
		links++
		if links > maxLinks {
			return place{}, ioFault("open", shown, syscall.ELOOP)
		}
		target, err := a.root.Readlink(next)
		if err != nil {
			return place{}, ioFault("open", shown, err)
		}
		if filepath.IsAbs(target) {
			var inside bool
			target, inside = a.relative(target)
			if !inside {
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
	name = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
	name = strings.TrimRight(name, ". ")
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
