package gitstore

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	// searchedHistory is how many commits are searched for earlier versions of private files.
	searchedHistory = 1000
	// maxVersions is how many of those versions are read.
	maxVersions = 200
)

// Tracked is what one of the user's repositories holds. It changes nothing there, and takes and gives
// absolute paths. Where git cannot tell, as without git, the repository holds nothing.
type Tracked struct {
	top     string
	git     git
	entries map[string]indexEntry
}

// ReadTracked reads the index of the repository at top.
func ReadTracked(ctx context.Context, top string, env []string) Tracked {
	t := Tracked{top: top, git: newGit(env).in(top), entries: map[string]indexEntry{}}
	entries, _ := listIndex(ctx, t.git, "--sparse")
	for _, e := range entries {
		t.entries[filepath.Join(top, e.path)] = e
	}
	return t
}

// Has reports whether file is in the index.
func (t Tracked) Has(file string) bool { return t.entries[file].version.exists() }

// Overlooked returns git's text of each file on disk that is marked skip-worktree or assume-unchanged.
func (t Tracked) Overlooked(ctx context.Context) map[string]string {
	var files, ids []string
	for file, e := range t.entries {
		if e.overlooked() && e.version.regularOrNone() && exists(file) {
			files = append(files, file)
			ids = append(ids, e.version.id)
		}
	}
	texts := map[string]string{}
	for i, text := range t.read(ctx, ids) {
		texts[files[i]] = text
	}
	return texts
}

// Versions returns the texts that the chosen files have in the index, in HEAD, in the stash and in recent commits.
func (t Tracked) Versions(ctx context.Context, chosen func(file string) bool) []string {
	g := t.git.config("log.showSignature=false", "log.showRoot=true")
	log, _ := g.list(ctx, "log", "--all", "-n", strconv.Itoa(searchedHistory), "--format=", "-z", "--raw",
		"--no-abbrev", "--no-renames", "--diff-merges=first-parent")
	past, _ := parseRaw(log)
	var ids []string
	for _, d := range slices.Concat(t.committed(ctx, chosen), past) {
		if !chosen(filepath.Join(t.top, d.path)) {
			continue
		}
		for _, v := range []version{d.from, d.to} {
			if v.regular() && len(ids) < maxVersions && !slices.Contains(ids, v.id) {
				ids = append(ids, v.id)
			}
		}
	}
	return t.read(ctx, ids)
}

// committed returns the steps that take each chosen file from its version in the index to that in HEAD.
func (t Tracked) committed(ctx context.Context, chosen func(file string) bool) []delta {
	steps := map[string]delta{}
	for file, e := range t.entries {
		if chosen(file) {
			steps[e.path] = delta{path: e.path, from: e.version}
		}
	}
	if len(steps) == 0 {
		return nil
	}
	lines, _ := t.git.with("GIT_LITERAL_PATHSPECS=1").list(ctx, append([]string{"ls-tree", "-z", "HEAD", "--"}, slices.Collect(maps.Keys(steps))...)...)
	for _, line := range lines {
		meta, p, _ := strings.Cut(line, "\t")
		f := strings.Fields(meta) // a mode, a kind and an id
		steps[p] = delta{path: p, from: steps[p].from, to: version{mode: f[0], id: f[2]}}
	}
	return slices.Collect(maps.Values(steps))
}

// read returns the text of each blob, or "" for one that is missing.
func (t Tracked) read(ctx context.Context, ids []string) []string {
	if len(ids) == 0 {
		return nil
	}
	out, _, _ := t.git.input(terminated(ids, "\n")).output(ctx, "cat-file", "--batch=%(objectsize)")
	texts := make([]string, len(ids))
	for i := range ids {
		var header string
		header, out, _ = strings.Cut(out, "\n")
		size, err := strconv.Atoi(header)
		if err == nil && size < len(out) {
			texts[i] = out[:size]
			out = out[size+1:]
		}
	}
	return texts
}

// IndexWithout returns a copy of the index of the checkout at top, which is the repository's own or a slot of it.
// The chosen files are as in HEAD there, and git passes over them. file is where the index is, or "" if none is chosen.
func (t Tracked) IndexWithout(ctx context.Context, top string, chosen func(file string) bool) (file string, content []byte, err error) {
	steps := t.committed(ctx, chosen)
	if len(steps) == 0 {
		return "", nil, nil
	}
	gitDir, err := t.git.line(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return "", nil, err
	}
	file = filepath.Join(gitDir, "index")
	if top != t.top {
		file = filepath.Join(top, ".git", "index")
	}
	if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() {
		return "", nil, fmt.Errorf("%s is not a file", file)
	}
	dir, err := os.MkdirTemp("", "muster-index-")
	if err != nil {
		return "", nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	index := filepath.Join(dir, "index")
	if err := copyIndex(file, index); err != nil {
		return "", nil, err
	}
	// In a tree without files, git has no cause to run a filter.
	g := t.git.workTree(dir).with("GIT_DIR=" + gitDir).index(index).config("core.splitIndex=false")
	if err := editIndex(ctx, g, steps, len(steps[0].from.id)); err != nil {
		return "", nil, err
	}
	kept := slices.DeleteFunc(steps, func(d delta) bool { return !d.to.exists() })
	if err := g.paths(pathsOf(kept)).run(ctx, "update-index", "-z", "--skip-worktree", "--stdin"); err != nil {
		return "", nil, err
	}
	content, err = os.ReadFile(index)
	return file, content, err
}
