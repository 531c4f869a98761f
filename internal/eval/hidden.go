package eval

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// hiddenPaths are the files and folders from which an agent could learn a check or a solution.
type hiddenPaths struct {
	paths []string
	// notices name those that cannot be hidden.
	notices []string
}

// findHiddenPaths returns what to hide for the suite in dir. It also tells each task
// that starts from a commit what to leave out of its copy.
func findHiddenPaths(ctx context.Context, dir string, tasks []*Task, env configs.Env) hiddenPaths {
	var h hiddenPaths
	h.add(ctx, ondisk.Resolve(dir), env)
	var taskPaths []string
	for _, t := range tasks {
		taskPaths = append(taskPaths, t.privatePaths()...)
	}
	slices.Sort(taskPaths)
	taskPaths = slices.Compact(taskPaths)
	for _, path := range taskPaths {
		h.add(ctx, path, env)
	}
	home := ondisk.Resolve(env.Home())
	withheld := map[string][]string{} // by project
	for _, t := range tasks {
		if t.history == nil {
			continue
		}
		project := t.history.Dir()
		if _, known := withheld[project]; !known {
			withheld[project] = pathsBelow(project, taskPaths)
			h.add(ctx, t.history.Top, env) // it has today's code and tests
			if within(home, t.history.Top) {
				h.notices = append(h.notices, fmt.Sprintf("%s holds your home folder and cannot be hidden, so an agent's commands could read today's code and tests", project))
			}
		}
		t.withheld = withheld[project]
	}
	return h
}

// privatePaths returns the task's own file, and the folders of its check and solution if it has them.
func (t *Task) privatePaths() []string {
	paths := []string{t.file, t.Check.Files, t.Solution.Files}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// add hides path, the history of its repository, and the same path in that repository's other working trees.
func (h *hiddenPaths) add(ctx context.Context, path string, env configs.Env) {
	// Each path that the sandbox gets slows every command, so none is added below another.
	if slices.ContainsFunc(h.paths, func(known string) bool { return within(path, known) }) {
		return
	}
	dir := path
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		dir = filepath.Dir(path)
	}
	found := []string{path}
	if history, err := gitstore.OpenHistory(ctx, dir, env); err == nil {
		found = append(found, history.GitDir)
		if rel, err := filepath.Rel(history.Top, path); err == nil {
			for _, tree := range history.Trees(ctx) {
				found = append(found, filepath.Join(tree, rel))
			}
		}
	}
	home := ondisk.Resolve(env.Home()) // it must stay visible, since it holds the tools
	for _, path := range found {
		if !within(home, path) && !slices.Contains(h.paths, path) {
			h.paths = append(h.paths, path)
		}
	}
}

// pathsBelow returns those of paths that lie below dir, relative to it.
func pathsBelow(dir string, paths []string) (below []string) {
	for _, path := range paths {
		if rel, err := filepath.Rel(dir, path); err == nil && rel != "." && filepath.IsLocal(rel) {
			below = append(below, rel)
		}
	}
	return below
}
