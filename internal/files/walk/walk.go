// Package walk lists the files of a project that git would not ignore, without running git.
package walk

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Files returns the regular files and symbolic links under dir as sorted slash paths
// relative to root. If dir is a file, it returns just that.
//
// It follows no links, and skips .git, unreadable folders, and whatever .gitignore and
// .git/info/exclude files exclude, including those of a repository that encloses root.
// It does not read git's index or configuration. If dir is below root and is itself
// ignored, or holds only ignored files, Files lists it with no rules at all.
func Files(ctx context.Context, root *os.Root, dir string) ([]string, error) {
	dir = path.Clean(filepath.ToSlash(dir))
	info, err := root.Stat(dir)
	switch {
	case err != nil:
		return nil, fmt.Errorf("list files: %w", err)
	case info.Mode().IsRegular():
		return []string{dir}, nil
	case !info.IsDir():
		return nil, nil
	}
	base, err := realPath(root)
	if err != nil {
		return nil, fmt.Errorf("list files: %w", err)
	}
	if start, ignored := descend(base, dir); !ignored {
		filtered := &walker{root: root, base: base}
		files, err := filtered.run(ctx, start)
		if err != nil || len(files) > 0 || dir == "." {
			return files, err
		}
	}
	unfiltered := &walker{root: root, base: base, all: true}
	return unfiltered.run(ctx, folder{path: dir})
}

// Ignored reports whether [Files] would leave out the file at a slash path below root.
// The file need not exist.
func Ignored(root *os.Root, file string) (bool, error) {
	base, err := realPath(root)
	if err != nil {
		return false, err
	}
	f, ignored := descend(base, path.Dir(file))
	if ignored {
		return true, nil
	}
	inside := f.rules.enter(filepath.Join(base, f.path), f.fromTop)
	return inside.ignores(f.fromTop, path.Base(file), false), nil
}

// realPath returns the absolute path of root, with its links resolved.
func realPath(root *os.Root) (string, error) {
	abs, err := filepath.Abs(root.Name())
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(abs)
}

// A folder is a place still to be listed.
type folder struct {
	path    string // from the root
	fromTop string // from the repository that encloses the root, or else from the root; "" for that top itself
	rules   *rules // those around it, without its own
}

// descend gathers the rules on the way to dir, and reports whether they ignore it.
func descend(base, dir string) (f folder, ignored bool) {
	f.path = dir
	f.rules, f.fromTop = enclosing(base)
	if dir == "." {
		return f, false
	}
	for name := range strings.SplitSeq(dir, "/") {
		f.rules = f.rules.enter(base, f.fromTop)
		if f.rules.ignores(f.fromTop, name, true) {
			return f, true
		}
		base = filepath.Join(base, name)
		f.fromTop = join(f.fromTop, name)
	}
	return f, false
}

type walker struct {
	root  *os.Root
	base  string // the root's absolute path
	all   bool   // read no ignore files
	group errgroup.Group

	mu    sync.Mutex
	files []string
}

func (w *walker) run(ctx context.Context, start folder) ([]string, error) {
	w.group.SetLimit(runtime.GOMAXPROCS(0))
	w.visit(ctx, start)
	_ = w.group.Wait() // no visit fails
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	slices.Sort(w.files)
	return w.files, nil
}

func (w *walker) visit(ctx context.Context, f folder) {
	if ctx.Err() != nil {
		return
	}
	entries := readDir(w.root, f.path)
	if !w.all && slices.ContainsFunc(entries, bringsRules) {
		f.rules = f.rules.enter(filepath.Join(w.base, f.path), f.fromTop)
	}
	files := make([]string, 0, len(entries))
	for _, e := range entries {
		name := e.Name()
		if name == ".git" || f.rules.ignores(f.fromTop, name, e.IsDir()) {
			continue
		}
		switch {
		case e.IsDir():
			w.visitInParallel(ctx, folder{path: join(f.path, name), fromTop: join(f.fromTop, name), rules: f.rules})
		case e.Type().IsRegular(), e.Type() == fs.ModeSymlink:
			files = append(files, join(f.path, name))
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.files = append(w.files, files...)
}

// visitInParallel visits f on another goroutine if one is free, and otherwise on this one.
// Waiting for a free goroutine while holding one would deadlock.
func (w *walker) visitInParallel(ctx context.Context, f folder) {
	started := w.group.TryGo(func() error {
		w.visit(ctx, f)
		return nil
	})
	if !started {
		w.visit(ctx, f)
	}
}

func bringsRules(e fs.DirEntry) bool { return e.Name() == ".gitignore" || e.Name() == ".git" }
