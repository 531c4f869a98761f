package gitstore

import (
	"bufio"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// grace protects the objects of runs that are still going, which no caller knows of.
const grace = 24 * time.Hour

// Prune frees the store's objects that are older than a day, and that neither keep nor a younger
// object leads to. Ids that no longer exist are skipped. Git's own prune would walk the user's
// whole history, and fail on any part of it that is gone.
// What [Store.Retain] has kept stays only if keep needs it, or if the user still has it.
func (s *Store) Prune(ctx context.Context, keep []string) error {
	unlock, err := s.lock(ctx, "store")
	if err != nil {
		return err
	}
	defer unlock()
	defer s.Close() // the cache may hold objects that are freed here
	cutoff := time.Now().Add(-grace)
	stale := func(file string) bool {
		info, err := os.Lstat(file)
		return err == nil && info.ModTime().Before(cutoff)
	}
	roots := slices.DeleteFunc(slices.Clone(keep), func(id string) bool { return checkIDs(id) != nil })
	if s.IsRepository() {
		if err := s.pruneRetained(ctx, roots); err != nil {
			return fmt.Errorf("free the objects that the project has dropped: %w", err)
		}
	}
	garbage := map[string]string{} // files by id
	for _, folder := range children(filepath.Join(s.gitDir, "objects")) {
		if len(filepath.Base(folder)) != 2 {
			continue
		}
		for _, file := range children(folder) {
			id := filepath.Base(folder) + filepath.Base(file)
			if stale(file) {
				garbage[id] = file
			} else if checkIDs(id) == nil {
				roots = append(roots, id)
			}
		}
	}
	if len(garbage) > 0 {
		reached, err := s.reachable(ctx, roots)
		if err != nil {
			return fmt.Errorf("prune the store: %w", err)
		}
		for _, id := range reached {
			delete(garbage, id)
		}
	}
	for _, file := range children(filepath.Join(s.gitDir, "scratch")) {
		garbage[file] = file
	}
	for _, file := range garbage {
		// Git renews the time of an object that it would have written again.
		if stale(file) {
			err = errors.Join(err, os.RemoveAll(file))
		}
	}
	return err
}

// children returns the paths of the entries of dir, and none if it cannot be read.
func children(dir string) (files []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		files = append(files, filepath.Join(dir, entry.Name()))
	}
	return files
}

// reachable returns what roots lead to, but does not follow the history that the user's repository holds.
func (s *Store) reachable(ctx context.Context, roots []string) ([]string, error) {
	seen := pathSet{}
	for len(roots) > 0 {
		id := roots[0]
		roots = roots[1:]
		if seen[id] {
			continue
		}
		seen[id] = true
		links, err := s.links(id)
		if err != nil {
			return nil, fmt.Errorf("read the object %s: %w", id, err)
		}
		roots = append(roots, links...)
	}
	kinds, err := s.own.input(terminated(seen.sorted(), "\n")).line(ctx, "cat-file", "--batch-check=%(objectname) %(objecttype)")
	if err != nil {
		return nil, err
	}
	var trees []string
	for line := range strings.SplitSeq(kinds, "\n") {
		if id, ok := strings.CutSuffix(line, " tree"); ok {
			trees = append(trees, id)
		}
	}
	out, err := s.own.input(terminated(trees, "\n")).line(ctx, "rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--stdin")
	return append(seen.sorted(), strings.Fields(out)...), err
}

// links returns the tree and parents of id, if it is a commit in the store itself.
func (s *Store) links(id string) ([]string, error) {
	f, err := os.Open(s.loosePath(id))
	if absent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	content, err := zlib.NewReader(f)
	if err != nil {
		return nil, err
	}
	r := bufio.NewReader(content)
	if header, err := r.ReadString(0); err != nil || !strings.HasPrefix(header, "commit ") {
		return nil, err
	}
	var ids []string
	for {
		line, err := r.ReadString('\n')
		key, id, _ := strings.Cut(strings.TrimSpace(line), " ")
		if err != nil || (key != "tree" && key != "parent") {
			return ids, err
		}
		ids = append(ids, id)
	}
}
