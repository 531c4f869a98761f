package gitstore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// convert returns deltas with each new version, which is a file of commit, in the form that git add
// would give it in the user's repository if the index were at head. The index matters: text=auto
// spares a file that has CRLF there. With keep, LFS content goes into the user's repository.
func (s *Store) convert(ctx context.Context, head, commit string, deltas []delta, keep bool) ([]delta, error) {
	var files []string
	for _, d := range deltas {
		if d.to.convertible() {
			files = append(files, d.path)
		}
	}
	if len(files) == 0 {
		return deltas, nil
	}
	all, err := s.own.list(ctx, "ls-tree", "-r", "-z", "--name-only", commit)
	if err != nil {
		return nil, err
	}
	needed := setOf(files)
	for _, p := range all {
		if path.Base(p) == ".gitattributes" {
			needed[p] = true
		}
	}
	ids, err := s.add(ctx, head, commit, needed.sorted(), files, keep)
	if err != nil && ctx.Err() == nil {
		// A filter may be a script in the project.
		ids, err = s.add(ctx, head, commit, all, files, keep)
	}
	if err != nil {
		return nil, fmt.Errorf("convert %s for the repository: %w", listPaths(files), err)
	}
	deltas = slices.Clone(deltas)
	for i, d := range deltas {
		if !d.to.convertible() {
			continue
		}
		if ids[d.path] == "" {
			return nil, fmt.Errorf("convert %s for the repository: git did not take it", d.path)
		}
		deltas[i].to.id = ids[d.path]
	}
	return deltas, nil
}

// convertible reports whether v is a file that git add may convert.
func (v version) convertible() bool { return v.exists() && v.mode != modeSymlink }

// add checks out the paths in present from commit into a scratch folder. It has the user's git add
// files, which are among them, to a scratch index, and returns that index's ids by path.
func (s *Store) add(ctx context.Context, head, commit string, present, files []string, keep bool) (map[string]string, error) {
	dir, remove, err := s.scratch()
	if err != nil {
		return nil, err
	}
	defer remove()
	work := filepath.Join(dir, "work")
	index := filepath.Join(dir, "index")
	if err := os.Mkdir(work, 0o700); err != nil {
		return nil, err
	}
	own := s.own.workTree(work).index(index)
	if err := own.run(ctx, "read-tree", commit); err != nil {
		return nil, err
	}
	if err := own.paths(present).run(ctx, "checkout-index", "-z", "--stdin"); err != nil {
		return nil, err
	}
	if err := own.run(ctx, "read-tree", s.orEmpty(head)); err != nil {
		return nil, err
	}
	user := s.userReadOnly().workTree(work).index(index).
		config("core.sparseCheckout=false", "index.sparse=false", "core.safecrlf=false", "core.ignoreCase=false")
	if !keep {
		user = user.config("lfs.storage=" + filepath.Join(dir, "lfs"))
	}
	_, stderr, err := user.paths(files).output(ctx, "update-index", "--add", "--replace", "-z", "--stdin")
	if err != nil {
		return nil, err
	}
	// When a filter that is not "required" fails, git complains and adds the file as it is.
	if strings.Contains(stderr, "error: external filter") {
		return nil, errors.New(stderr)
	}
	entries, err := own.list(ctx, "ls-files", "-z", "--stage")
	if err != nil {
		return nil, err
	}
	ids := make(map[string]string, len(entries))
	for _, entry := range entries {
		meta, p, _ := strings.Cut(entry, "\t") // meta is a mode, an id and a stage
		ids[p] = strings.Fields(meta)[1]
	}
	return ids, nil
}
