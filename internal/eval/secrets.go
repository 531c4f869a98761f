package eval

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// secrets are the files and folders from which an agent could learn a check or a solution.
type secrets struct {
	paths []string
	// notices name those that cannot be hidden.
	notices []string
}

// findSecrets also tells each task that starts from a commit what to leave out of its copy.
func findSecrets(ctx context.Context, dir string, tasks []*Task, env configs.Env) (s secrets) {
	home, own := realPath(env.Home()), []string{}
	s.hide(ctx, realPath(dir), env)
	for _, t := range tasks {
		own = append(own, t.file, t.Check.Files, t.Solution.Files)
	}
	own = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(own))), func(path string) bool { return path == "" })
	for _, path := range own {
		s.hide(ctx, path, env)
	}
	committed := map[string][]string{} // by project
	for _, t := range tasks {
		if t.history == nil {
			continue
		}
		project := t.history.Dir()
		if _, known := committed[project]; !known {
			committed[project] = inside(project, own)
			s.hide(ctx, t.history.Top, env) // it has today's code and tests
			if within(home, t.history.Top) {
				s.notices = append(s.notices, fmt.Sprintf("%s holds your home folder and cannot be hidden, so an agent's commands could read today's code and tests", project))
			}
		}
		t.withheld = committed[project]
	}
	return s
}

// hide adds path, the history of its repository, and its twins in that repository's other working trees.
func (s *secrets) hide(ctx context.Context, path string, env configs.Env) {
	// Each path that the sandbox gets slows every command.
	if slices.ContainsFunc(s.paths, func(known string) bool { return within(path, known) }) {
		return
	}
	found, dir := []string{path}, path
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		dir = filepath.Dir(path)
	}
	if history, err := gitstore.OpenHistory(ctx, dir, env); err == nil {
		found = append(found, history.GitDir)
		if rel, err := filepath.Rel(history.Top, path); err == nil {
			for _, tree := range history.Trees(ctx) {
				found = append(found, filepath.Join(tree, rel))
			}
		}
	}
	home := realPath(env.Home()) // it holds the tools
	for _, path := range found {
		if !within(home, path) && !slices.Contains(s.paths, path) {
			s.paths = append(s.paths, path)
		}
	}
}

// inside returns those of paths that lie below dir, relative to it.
func inside(dir string, paths []string) (below []string) {
	for _, path := range paths {
		if rel, err := filepath.Rel(dir, path); err == nil && rel != "." && filepath.IsLocal(rel) {
			below = append(below, rel)
		}
	}
	return below
}

// realPath follows the links in path, if it exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil && path != "" {
		return resolved
	}
	return path
}

func within(path, dir string) bool {
	rel, err := filepath.Rel(dir, path)
	return dir != "" && err == nil && filepath.IsLocal(rel)
}
