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

// A Walker lists files. The zero value knows only the project's own rules; see [ForUser].
type Walker struct {
	global  string // the content of the user's global ignore file
	tracked bool
}

// WithTracked returns a walker that also lists the files which git tracks although the rules
// exclude them, as it does after git add --force.
func (w Walker) WithTracked() Walker {
	w.tracked = true
	return w
}

// Files is [Walker.Files] by the project's own rules.
func Files(ctx context.Context, root *os.Root, dir string) ([]string, error) {
	return Walker{}.Files(ctx, root, dir)
}

// Ignored is [Walker.Ignored] by the project's own rules.
func Ignored(root *os.Root, file string) (bool, error) { return Walker{}.Ignored(root, file) }

// Files returns the regular files and symbolic links under dir as sorted slash paths
// relative to root. If dir is a file, it returns just that.
//
// It follows no links, and skips .git, unreadable folders, and whatever .gitignore and
// .git/info/exclude files exclude, including those of a repository that encloses root.
// It reads git's index only after [Walker.WithTracked]. If dir is below root and is itself
// ignored, or holds only ignored files, Files lists it with no rules at all.
func (w Walker) Files(ctx context.Context, root *os.Root, dir string) ([]string, error) {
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
	if start, ignored := w.locate(base, dir); !ignored {
		filtered := &listing{root: root, base: base, tracked: w.tracked}
		files, err := filtered.run(ctx, start)
		if err != nil || len(files) > filtered.forced || dir == "." {
			return files, err
		}
	}
	unfiltered := &listing{root: root, base: base, all: true}
	return unfiltered.run(ctx, folder{path: dir})
}

// Ignored reports whether [Walker.Files] would leave out the file at a slash path below root.
// The file need not exist.
func (w Walker) Ignored(root *os.Root, file string) (bool, error) {
	base, err := realPath(root)
	if err != nil {
		return false, err
	}
	f, ignored := w.locate(base, path.Dir(file))
	if !ignored {
		f.rules = f.rules.enter(filepath.Join(base, f.path), f.fromTop)
		ignored = f.rules.ignores(f.fromTop, path.Base(file), false)
	}
	if ignored && w.tracked {
		_, top := w.enclosing(base)
		return !f.rules.index.holds(top.fromTop, file, false), nil
	}
	return ignored, nil
}

// An Entry is a file or folder that [Walker.Each] has come to.
type Entry struct {
	// Path is a slash path from the root.
	Path  string
	IsDir bool
	// Ignored says that the rules exclude it, and Personal that it is not a .gitignore which does.
	Ignored, Personal bool
}

// Each calls see, from several goroutines, for all that lies in the folders which [Walker.Files] lists.
// That includes each .git and each ignored entry, but not what is in them.
func (w Walker) Each(ctx context.Context, root *os.Root, see func(Entry)) error {
	base, err := realPath(root)
	if err != nil {
		return err
	}
	start, _ := w.locate(base, ".")
	_, err = (&listing{root: root, base: base, see: see}).run(ctx, start)
	return err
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
	ignored bool   // the rules exclude it, so only its tracked files count
}

// locate returns the folder dir of the root at base, and reports whether it is ignored.
func (w Walker) locate(base, dir string) (_ folder, ignored bool) {
	_, root := w.enclosing(base)
	return root.descend(base, dir)
}

// descend gathers the rules on the way from f, which lies at base, to dir, and reports whether they ignore it.
func (f folder) descend(base, dir string) (_ folder, ignored bool) {
	f.path = dir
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

// A listing is one walk under way.
type listing struct {
	root    *os.Root
	base    string      // the root's absolute path
	all     bool        // read no ignore files
	tracked bool        // list the ignored files that git tracks
	see     func(Entry) // may be nil
	folders Opener
	group   errgroup.Group

	mu     sync.Mutex
	files  []string
	forced int // how many of them are listed only because git tracks them
}

func (w *listing) run(ctx context.Context, start folder) ([]string, error) {
	w.folders = NewOpener(w.root)
	defer w.folders.Close()
	w.group.SetLimit(runtime.GOMAXPROCS(0))
	w.visit(ctx, start)
	_ = w.group.Wait() // no visit fails
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	slices.Sort(w.files)
	return w.files, nil
}

func (w *listing) visit(ctx context.Context, f folder) {
	if ctx.Err() != nil {
		return
	}
	entries := w.folders.readDir(f.path)
	if !w.all && slices.ContainsFunc(entries, bringsRules) {
		f.rules = f.rules.enter(filepath.Join(w.base, f.path), f.fromTop)
		f.ignored = f.ignored && !isRepository(filepath.Join(w.base, f.path))
	}
	files := make([]string, 0, len(entries))
	forced := 0
	for _, e := range entries {
		name := e.Name()
		ignored := f.ignored || f.rules.ignores(f.fromTop, name, e.IsDir())
		if w.see != nil {
			isPersonal := ignored && f.rules.onlyUserIgnores(f.fromTop, name, e.IsDir())
			w.see(Entry{Path: join(f.path, name), IsDir: e.IsDir(), Ignored: ignored, Personal: isPersonal})
		}
		leftOut := ignored && (!w.tracked || !f.rules.index.holds(f.fromTop, name, e.IsDir()))
		if name == ".git" || leftOut {
			continue
		}
		switch {
		case e.IsDir():
			w.visitInParallel(ctx, folder{path: join(f.path, name), fromTop: join(f.fromTop, name), rules: f.rules, ignored: ignored})
		case e.Type().IsRegular(), e.Type() == fs.ModeSymlink:
			files = append(files, join(f.path, name))
			if ignored {
				forced++
			}
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.files = append(w.files, files...)
	w.forced += forced
}

// visitInParallel visits f on another goroutine if one is free, and otherwise on this one.
// Waiting for a free goroutine while holding one would deadlock.
func (w *listing) visitInParallel(ctx context.Context, f folder) {
	started := w.group.TryGo(func() error {
		w.visit(ctx, f)
		return nil
	})
	if !started {
		w.visit(ctx, f)
	}
}

func bringsRules(e fs.DirEntry) bool { return e.Name() == ".gitignore" || e.Name() == ".git" }
