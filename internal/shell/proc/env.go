package proc

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"
)

// searchPaths are the variables through which an activated environment finds a project's own programs and code.
var searchPaths = []string{"PATH", "VIRTUAL_ENV", "PYTHONPATH", "NODE_PATH"}

// rebase points the search paths that lead into project at the same places in dir, its copy.
// Otherwise a bare pytest would test the user's files.
func rebase(env []string, project, dir string) []string {
	if project == "" || project == dir {
		return env
	}
	env = slices.Clone(env)
	for i, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if !slices.Contains(searchPaths, name) {
			continue
		}
		paths := filepath.SplitList(value)
		for j, path := range paths {
			rel, err := filepath.Rel(project, path)
			if err != nil || !filepath.IsLocal(rel) {
				continue
			}
			// A project that is the home folder holds the user's tools as well, and those are not copied.
			if name != "PATH" || ondisk.Exists(filepath.Join(dir, rel)) {
				paths[j] = filepath.Join(dir, rel)
			}
		}
		env[i] = name + "=" + strings.Join(paths, string(filepath.ListSeparator))
	}
	return env
}
