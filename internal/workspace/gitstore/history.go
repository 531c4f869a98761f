package gitstore

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// History reads the past of one folder of a repository, and changes nothing in it. Paths are relative to that folder.
type History struct {
	// Top is the top of the repository's working tree, and GitDir holds its objects.
	Top, GitDir string
	prefix      string
	git         git
}

// OpenHistory returns the history of dir.
func OpenHistory(ctx context.Context, dir string, env []string) (*History, error) {
	g := newGit(env).in(dir)
	out, err := g.line(ctx, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir", "--show-prefix")
	lines := strings.Split(out, "\n")
	if err != nil || len(lines) != 3 {
		return nil, fmt.Errorf("%s is not in a git repository", dir)
	}
	return &History{
		Top:    filepath.FromSlash(lines[0]),
		GitDir: filepath.FromSlash(lines[1]),
		prefix: lines[2],
		git:    g,
	}, nil
}

// Dir returns the folder, without links in its path.
func (h *History) Dir() string { return filepath.Join(h.Top, filepath.FromSlash(h.prefix)) }

// Trees returns the tops of all the repository's working trees, as far as git can list them.
func (h *History) Trees(ctx context.Context) (tops []string) {
	fields, _ := h.git.list(ctx, "worktree", "list", "--porcelain", "-z")
	for _, field := range fields {
		if top, ok := strings.CutPrefix(field, "worktree "); ok {
			tops = append(tops, filepath.FromSlash(top))
		}
	}
	return tops
}

// Resolve returns the id of a commit.
func (h *History) Resolve(ctx context.Context, name string) (string, error) {
	id, err := h.git.line(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", name+"^{commit}")
	if err != nil {
		return "", fmt.Errorf("%s has no commit %q; if the clone is shallow, run git fetch --unshallow", h.Top, name)
	}
	return id, nil
}

// Extract writes the files of commit into the empty folder dest. With paths, it writes only those of them that the commit has.
func (h *History) Extract(ctx context.Context, commit, dest string, paths []string) error {
	index := filepath.Clean(dest) + ".index"
	_ = os.Remove(index + ".lock")          // a kill may have left it; if it stays, git says so
	defer func() { _ = os.Remove(index) }() // a leftover is overwritten
	g := h.git.in(h.Top).index(index).config("core.sparseCheckout=false", "core.splitIndex=false", "index.sparse=false", "submodule.recurse=false")
	if err := g.run(ctx, "read-tree", commit+":"+h.prefix); err != nil {
		return err
	}
	names, err := g.list(ctx, "ls-files", "-z")
	if err != nil {
		return err
	}
	if paths != nil {
		wanted := setOf(paths)
		names = slices.DeleteFunc(names, func(name string) bool { return !wanted.covers(name) })
	}
	return g.paths(names).run(ctx, "checkout-index", "--force", "--prefix="+filepath.ToSlash(dest)+"/", "-z", "--stdin")
}

// Past is one commit that has a single parent.
type Past struct {
	ID, Message string
	// Paths are those that it changed in the folder.
	Paths []string
}

// Log returns up to n of the commits that changed the folder, newest first.
func (h *History) Log(ctx context.Context, n int) (commits []Past, err error) {
	if isExitOne(h.git.run(ctx, "rev-parse", "--verify", "--quiet", "HEAD")) {
		return nil, nil
	}
	// No path starts with a slash, so that marks a commit.
	g := h.git.config("log.showSignature=false", "log.follow=false")
	out, err := g.list(ctx, "log", "-z", "--min-parents=1", "--max-parents=1", "--no-renames", "--relative",
		"--name-only", "--encoding=UTF-8", "--format=/%H%n%B", "-n", strconv.Itoa(n), "HEAD", "--", ".")
	for _, field := range out {
		if header, ok := strings.CutPrefix(field, "/"); ok {
			id, message, _ := strings.Cut(header, "\n")
			commits = append(commits, Past{ID: id, Message: strings.TrimSpace(message)})
		} else if last := len(commits) - 1; last >= 0 {
			commits[last].Paths = append(commits[last].Paths, strings.TrimPrefix(field, "\n"))
		}
	}
	return commits, err
}

// InitRepository makes dir a repository of one commit, after prepare has run. With all, the commit also has the
// ignored files that were there before. It returns the ignored files and folders that are left.
func InitRepository(ctx context.Context, dir string, env []string, all bool, prepare func() error) (ignored []string, err error) {
	g := newGit(env).in(dir).with("GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_COUNT=0").
		with(ownIdentity...).
		config("gc.auto=0", "maintenance.auto=false", "core.excludesFile="+os.DevNull)
	if err := g.run(ctx, "init", "-q", "--template=", "-b", "main"); err != nil {
		return nil, err
	}
	if all {
		if err := g.run(ctx, "add", "-A", "-f"); err != nil {
			return nil, err
		}
	}
	if err := prepare(); err != nil {
		return nil, err
	}
	if err := excludeEnvironments(dir); err != nil {
		return nil, err
	}
	if err := g.run(ctx, "add", "-A"); err != nil {
		return nil, err
	}
	if err := g.run(ctx, "commit", "-q", "--allow-empty", "-m", "Start"); err != nil {
		return nil, err
	}
	return g.list(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
}

// excludeEnvironments has the repository in dir ignore the virtual environments at its top. Many
// users ignore theirs through their global settings, which a new repository does not read.
func excludeEnvironments(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	configs, _ := fs.Glob(root.FS(), "*/pyvenv.cfg") // the pattern is valid
	for _, config := range configs {
		if err := root.WriteFile(path.Join(path.Dir(config), ".gitignore"), []byte("*\n"), 0o666); err != nil {
			return err
		}
	}
	return nil
}
