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
	base, err := filepath.Abs(root.Name())
	if err == nil {
		base, err = filepath.EvalSymlinks(base)
	}
	if err != nil {
		return nil, fmt.Errorf("list files: %w", err)
	}
	if start, ignored := descend(base, dir); !ignored {
		files, err := (&walker{root: root, base: base}).run(ctx, start)
		if err != nil || len(files) > 0 || dir == "." {
			return files, err
		}
	}
	return (&walker{root: root, base: base, all: true}).run(ctx, folder{path: dir})
}

// A folder is a place still to be listed.
type folder struct {
	path  string   // from the root
	names []string // from the top of the outermost rules
	rules *rules   // those around it, without its own
}

// descend gathers the rules on the way to dir, and reports whether they ignore it.
func descend(base, dir string) (f folder, ignored bool) {
	f.path = dir
	f.rules, f.names = enclosing(base)
	if dir == "." {
		return f, false
	}
	for name := range strings.SplitSeq(dir, "/") {
		f.rules = f.rules.enter(base, len(f.names))
		base, f.names = filepath.Join(base, name), append(f.names, name)
		if f.rules.ignores(f.names, true) {
			return f, true
		}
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
		f.rules = f.rules.enter(filepath.Join(w.base, f.path), len(f.names))
	}
	prefix := f.path + "/"
	if f.path == "." {
		prefix = ""
	}
	files := make([]string, 0, len(entries))
	names := append(slices.Clip(f.names), "")
	for _, e := range entries {
		names[len(f.names)] = e.Name()
		switch {
		case e.Name() == ".git", f.rules.ignores(names, e.IsDir()):
		case e.IsDir():
			sub := folder{prefix + e.Name(), slices.Clone(names), f.rules}
			// Waiting for a free goroutine while holding one would deadlock.
			if !w.group.TryGo(func() error { w.visit(ctx, sub); return nil }) {
				w.visit(ctx, sub)
			}
		case e.Type().IsRegular(), e.Type() == fs.ModeSymlink:
			files = append(files, prefix+e.Name())
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.files = append(w.files, files...)
}

func bringsRules(e fs.DirEntry) bool { return e.Name() == ".gitignore" || e.Name() == ".git" }
