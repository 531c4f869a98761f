package gitstore

import (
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
	kinds, err := s.own.input(terminated(roots, "\n")).line(ctx, "cat-file", "--batch-check=%(objecttype) %(objectname)")
	if err != nil {
		return nil, err
	}
	byKind := map[string][]string{}
	for line := range strings.SplitSeq(kinds, "\n") {
		kind, id, _ := strings.Cut(line, " ")
		byKind[kind] = append(byKind[kind], id)
	}
	commits := byKind["commit"]
	trees := byKind["tree"]
	seen := pathSet{}
	for i := 0; i < len(commits); i++ {
		id := commits[i]
		if seen[id] || !s.isOwn(id) {
			continue
		}
		seen[id] = true
		parts, err := s.readCommit(ctx, id)
		if err != nil {
			return nil, err
		}
		commits = append(commits, parts.parents...)
		trees = append(trees, parts.tree)
	}
	files, err := s.listObjects(ctx, trees)
	return slices.Concat(roots, commits, files), err
}
