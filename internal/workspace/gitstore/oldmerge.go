package gitstore

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// isUsage reports whether git did not know a command's options.
func isUsage(err error) bool {
	failure, ok := errors.AsType[*gitError](err)
	return ok && failure.code == 129
}

// mergeOnDisk is mergeCommits for git before 2.38, which merges only in a working tree.
// A scratch folder serves as one, and holds just the files that either side has changed.
func (s *Store) mergeOnDisk(ctx context.Context, g git, ours, theirs string) (merge, error) {
	m := merge{conflicts: pathSet{}, ours: ours, theirs: theirs}
	scratch, remove, err := s.scratch()
	if err != nil {
		return m, err
	}
	defer remove()
	dir := filepath.Join(scratch, "files")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return m, err
	}
	g = g.workTree(dir).index(filepath.Join(scratch, "index"))
	base := ours + "^"
	changed, err := g.list(ctx, "diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", base, ours)
	if err != nil {
		return m, err
	}
	if err := g.run(ctx, "read-tree", ours); err != nil {
		return m, err
	}
	if err := g.paths(changed).run(ctx, "checkout-index", "--index", "-z", "--stdin"); err != nil {
		return m, err
	}
	err = g.run(ctx, "merge-recursive", "--diff-algorithm=histogram", base, "--", ours, theirs)
	if isExitOne(err) {
		m.conflicts, err = stageConflicts(ctx, g)
	}
	if err != nil {
		return m, err
	}
	m.tree, err = g.line(ctx, "write-tree")
	return m, err
}

// stageConflicts puts in the index what a merge has left in the working tree, and returns the conflicted paths.
func stageConflicts(ctx context.Context, g git) (pathSet, error) {
	unmerged, err := g.list(ctx, "ls-files", "-z", "--unmerged")
	if err != nil {
		return nil, err
	}
	displaced, err := g.list(ctx, "ls-files", "-z", "--others")
	if err != nil {
		return nil, err
	}
	conflicts := setOf(displaced)
	var submodules []string
	for _, entry := range unmerged {
		info, path, _ := strings.Cut(entry, "\t") // the mode, the id and the stage
		conflicts[path] = true
		if ourSide, ok := strings.CutSuffix(info, " 2"); ok && strings.HasPrefix(info, "160000") {
			submodules = append(submodules, ourSide+"\t"+path)
		}
	}
	if len(conflicts) == 0 {
		return nil, errors.New("a conflict names no path")
	}
	var files []string
	for path := range conflicts {
		if info, err := os.Lstat(filepath.Join(g.dir, path)); err == nil && !info.IsDir() {
			files = append(files, path)
		}
	}
	if err := g.paths(conflicts.sorted()).run(ctx, "update-index", "--force-remove", "-z", "--stdin"); err != nil {
		return nil, err
	}
	if err := g.paths(files).run(ctx, "update-index", "--add", "-z", "--stdin"); err != nil {
		return nil, err
	}
	return conflicts, g.paths(submodules).run(ctx, "update-index", "-z", "--index-info")
}
