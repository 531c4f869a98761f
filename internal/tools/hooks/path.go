package hooks

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/internal/files/ondisk"
)

// maxLinks is how many links the file tools follow in one path.
const maxLinks = 40

// withRealPaths returns dirs and the paths that their links lead to, longest first.
// The file tools take each of them to mean the worker's folder.
func withRealPaths(dirs ...string) []string {
	all := slices.Clone(dirs)
	for _, dir := range dirs {
		all = append(all, ondisk.Resolve(dir))
	}
	slices.SortFunc(all, func(a, b string) int { return len(b) - len(a) })
	return all
}

// relative returns a clean slash path, from the first of roots that holds it.
func relative(name string, roots []string) string {
	for _, root := range roots {
		if rel, err := filepath.Rel(root, name); err == nil && filepath.IsLocal(rel) {
			return filepath.ToSlash(rel)
		}
	}
	return filepath.ToSlash(filepath.Clean(name))
}

// followLinks returns the path in dir that the file tools reach for name. The links' targets
// need not exist. It returns name itself if the path leads out of dir.
func followLinks(name, dir string, roots []string) string {
	if !filepath.IsLocal(name) {
		return name
	}
	resolved := "."
	remaining := strings.Split(name, "/")
	links := 0
	for len(remaining) > 0 {
		next := path.Join(resolved, remaining[0])
		remaining = remaining[1:]
		if !filepath.IsLocal(next) || links > maxLinks {
			return name
		}
		target, err := os.Readlink(filepath.Join(dir, next))
		if err != nil { // it is not a link
			resolved = next
			continue
		}
		links++
		if filepath.IsAbs(target) {
			resolved = "."
			target = relative(target, roots)
			if !filepath.IsLocal(target) {
				return name
			}
		}
		remaining = slices.Concat(strings.Split(filepath.ToSlash(target), "/"), remaining)
	}
	return resolved
}

// matchesPath reports whether a glob names a path or a folder around it, as in a .gitignore.
func matchesPath(glob, name string) bool {
	if name == "" {
		return false
	}
	// Some file systems ignore case, and a guard must hold there too.
	name = strings.ToLower(name)
	glob = strings.TrimSuffix(strings.ToLower(glob), "/")
	if !strings.Contains(glob, "/") {
		glob = "**/" + glob
	}
	glob = strings.TrimPrefix(glob, "./")
	matches := func(glob string) bool {
		return doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(glob+"/**", name)
	}
	// A leading slash may mean an absolute path, or the top of the project.
	return matches(glob) || matches(strings.TrimPrefix(glob, "/"))
}
