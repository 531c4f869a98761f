package gitstore

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/internal/text"
)

// IgnoredPaths returns the outermost ignored files and folders of the slot at dir, or of the user's tree
// if dir is [Store.Top]. Folders end in a slash, and one that holds nothing but ignored files counts as
// ignored. It never reads a slot's own git configuration.
func (s *Store) IgnoredPaths(ctx context.Context, dir string) ([]string, error) {
	sl := s.slot(dir)
	g := sl.git
	isUsers := resolve(dir) == s.top
	if isUsers {
		// The snapshot's index has the files of submodules, so git looks inside those.
		index := filepath.Join(s.gitDir, "snapshot-index")
		g = s.own.workTree(s.top).index(index)
		if s.IsRepository() && !exists(index) {
			g = s.userReadOnly()
		}
	}
	listed, err := sl.fastIgnored(ctx)
	if err != nil {
		listed, err = g.list(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	}
	if err != nil {
		return nil, fmt.Errorf("list the ignored files in %s: %w", dir, err)
	}
	slices.Sort(listed) // a folder then comes right before what it holds
	var paths []string
	for _, p := range listed {
		last := len(paths) - 1
		inLast := last >= 0 && strings.HasSuffix(paths[last], "/") && strings.HasPrefix(p, paths[last])
		excluded := isUsers && s.excluded.covers(strings.TrimSuffix(p, "/"))
		if !inLast && !excluded {
			paths = append(paths, p)
		}
	}
	return paths, nil
}

// Ignored reports whether a write of path in the slot at dir is to be refused, since git ignores it or no change can hold it.
func (s *Store) Ignored(ctx context.Context, dir, path string) (bool, error) {
	sl := s.slot(dir)
	p, ok := below(sl.dir, resolve(filepath.Join(sl.dir, path)))
	if !ok || inGitDir(p) {
		return true, nil
	}
	commit, _, err := sl.checkedOut()
	if err != nil {
		return false, err
	}
	// A file of the slot's commit is tracked, and so git need not be asked.
	v, err := s.lookUp(ctx, commit, p)
	if err == nil && v.exists() && v.mode != modeFolder && !s.noShortcuts {
		return false, nil
	}
	f, err := s.newSieve(ctx, sl, commit)
	if err != nil {
		return false, err
	}
	if !f.stops(p) {
		// A worker that has removed a rule may write what that hid. Given the index, check-ignore would take the path for a pattern.
		match, err := sl.git.config("core.excludesFile="+os.DevNull).optional(ctx, "check-ignore", "--no-index", "--", "./"+p)
		if err != nil || match == "" {
			return false, err
		}
	}
	tracked, err := sl.git.list(ctx, "ls-files", "-z", "--", ":(literal)"+p)
	return !slices.Contains(tracked, p), err
}

// WhyIgnored returns the reason, as a clause, for a path that is [Store.Ignored].
func (s *Store) WhyIgnored(p string) string {
	name := s.Relative(p)
	if s.usersPrivate(p) {
		return "the user's " + name + " is private"
	}
	untracked := func(string) bool { return false }
	if s.newDependencyFinder(s.top, untracked).covering(path.Dir(p)) != "" {
		return name + " lies among installed packages or in a cache"
	}
	if folder := s.repositoryAround(p); folder != "." {
		return fmt.Sprintf("git ignores %s (to change an ignored repository, start muster in %s)", name, s.Relative(folder))
	}
	return "git ignores " + name
}

// filesIn returns the files at or below paths, except those of a repository's .git and of the folders that skip, if set, is true for.
func (sl slot) filesIn(paths []string, skip func(folder string) bool) (files []string) {
	for _, p := range paths {
		_ = filepath.WalkDir(filepath.Join(sl.dir, p), func(file string, entry fs.DirEntry, err error) error {
			rel, _ := below(sl.dir, file)
			switch {
			case err != nil:
			case entry.IsDir() && (inGitDir(rel) || skip != nil && skip(rel)):
				return fs.SkipDir
			case !inGitDir(rel) && (entry.Type().IsRegular() || entry.Type() == fs.ModeSymlink):
				files = append(files, rel)
			}
			return nil
		})
	}
	return files
}

// readSmall returns the content of the slot's file at p, and none unless it is a regular file of at most limit bytes.
func (sl slot) readSmall(p string, limit int64) []byte {
	f, err := os.OpenFile(filepath.Join(sl.dir, p), os.O_RDONLY|openAsIs, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return nil
	}
	data, _ := io.ReadAll(io.LimitReader(f, limit))
	return data
}

// What a worker writes by hand stays below these, and most build output does not.
const (
	maxWorkFiles = 100 // in one ignored folder
	maxWorkSize  = 1 << 20
	maxWorkLine  = 2000
)

// bytecode is part of the path of Python's compiled files.
const bytecode = "__pycache__/"

// byproduct matches the paths of what tests, compilers and installers leave behind.
var byproduct = text.Regexp(`(^|/)(__pycache__|[^/]*\.(egg|dist)-info|htmlcov|coverage|CMakeFiles|test-results|[\w.-]*cache|\.(gradle|hypothesis|next|nyc_output|tox|yarn))/` +
	`|\.(log|map|d|o|out|pyc|tmp|pid|lock|tsbuildinfo)$|(^|/)(\.gitignore|\.pnp\.[\w.]+|\.\w*cache|(coverage|junit)\.\w+|[\w-]+-lock\.\w+)$|^target/`)

// NoteIgnoredWork adds to c, which was just collected from the slot at dir, the ignored files that look like a worker's own writing.
func (s *Store) NoteIgnoredWork(ctx context.Context, dir string, c *Collected) error {
	sl := s.slot(dir)
	ignored, err := s.IgnoredPaths(ctx, dir)
	if err != nil || len(ignored) == 0 {
		return err
	}
	f, err := s.newSieve(ctx, sl, c.Commit)
	if err != nil {
		return err
	}
	work, err := s.ownWriting(ctx, sl, f, ignored, c.Commit)
	left := omissions{}
	left.add(leftIgnored, work...)
	patched := s.patchedPackages(sl, f)
	left.add(leftInDependencies, patched...)
	c.Refused = append(c.Refused, left.sentences()...)
	c.Left = slices.Concat(c.Left, work, patched)
	return err
}

// isHandMade reports whether folder is a new node_modules without the hidden files of an installer, as a test's fixture is.
func (sl slot) isHandMade(f sieve, folder string) bool {
	if path.Base(folder) != "node_modules" || f.provided.covers(folder) {
		return false
	}
	entries, _ := os.ReadDir(filepath.Join(sl.dir, folder))
	return !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name()[0] == '.' })
}

// filled returns when the slot had got all its files. A slot of an earlier release has no such record.
func (sl slot) filled() time.Time {
	info, err := os.Stat(sl.provided)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// patchedPackages returns the files that a worker has edited in the slot's copies of installed packages.
// It passes over a folder in which an installer has been at work.
func (s *Store) patchedPackages(sl slot, f sieve) (patched []string) {
	filled := sl.filled()
	isCache := func(folder string) bool {
		return strings.HasPrefix(path.Base(folder), ".") && !f.provided[folder] && path.Base(folder) != ".pnpm"
	}
	isInstallers := func(p string) bool {
		return slices.Contains([]string{"package.json", "RECORD", "installed.json"}, path.Base(p))
	}
	for folder := range f.provided {
		if !f.dependencies.hasSign(folder) {
			continue
		}
		files := slices.DeleteFunc(sl.filesIn([]string{folder}, isCache), func(p string) bool {
			info, err := os.Lstat(filepath.Join(sl.dir, p))
			return err != nil || !info.ModTime().After(filled) || byproduct().MatchString(p)
		})
		if len(files) > maxWorkFiles || slices.ContainsFunc(files, isInstallers) {
			continue
		}
		patched = append(patched, slices.DeleteFunc(files, func(p string) bool {
			return !exists(filepath.Join(s.top, p)) || !looksWritten(sl.readSmall(p, maxWorkSize))
		})...)
	}
	return patched
}

// ownWriting returns the files at or below the paths in ignored that look like a worker's own writing, and not like products of commit.
func (s *Store) ownWriting(ctx context.Context, sl slot, f sieve, ignored []string, commit string) (work []string, err error) {
	filled := sl.filled()
	skip := func(folder string) bool {
		return byproduct().MatchString(folder+"/") || f.dependencies.hasSign(folder) && !sl.isHandMade(f, folder)
	}
	tracked := sync.OnceValues(func() ([]string, error) { return s.Paths(ctx, commit) })
	for _, outer := range ignored {
		files := slices.DeleteFunc(sl.filesIn([]string{outer}, skip), func(p string) bool {
			info, err := os.Lstat(filepath.Join(sl.dir, p))
			if err != nil || byproduct().MatchString(p) {
				return true
			}
			return !info.ModTime().After(filled) && (f.provided.covers(p) || f.isCopy(sl, p))
		})
		if len(files) > maxWorkFiles {
			continue
		}
		files = slices.DeleteFunc(files, func(p string) bool { return !looksWritten(sl.readSmall(p, maxWorkSize)) })
		if len(files) == 0 {
			continue
		}
		sources, err := tracked()
		if err != nil {
			return nil, err
		}
		work = append(work, withoutProducts(files, sources)...)
	}
	return work, nil
}

// looksWritten reports whether data is text such as a person writes.
func looksWritten(data []byte) bool {
	for line := range bytes.Lines(data) {
		if len(line) > maxWorkLine {
			return false
		}
	}
	return len(data) > 0 && !bytes.Contains(data, []byte{0})
}

// withoutProducts drops from the files of one ignored folder those that are among sources, and those that are named after them.
func withoutProducts(files, sources []string) []string {
	stem := func(p string) string {
		name, _, _ := strings.Cut(path.Base(p), ".")
		return cmp.Or(name, path.Base(p))
	}
	names := pathSet{}
	stems := pathSet{}
	for _, p := range sources {
		names[path.Base(p)] = true
		stems[stem(p)] = true
	}
	files = slices.DeleteFunc(files, setOf(sources).has)
	others := slices.DeleteFunc(slices.Clone(files), func(p string) bool { return stems[stem(p)] })
	// One or two files may be named like a source by chance. A compiler changes the extension.
	hasSourceName := slices.ContainsFunc(files, func(p string) bool { return names[path.Base(p)] })
	if 2*len(others) >= len(files) || len(files) <= 2 && hasSourceName {
		return files
	}
	return others
}
