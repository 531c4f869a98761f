package hooks

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// maxLinks is how many links the file tools follow in one path.
const maxLinks = 40

// spellings returns the absolute paths that the file tools take for a worker's folder, longest first.
func spellings(dirs ...string) []string {
	all := slices.Clone(dirs)
	for _, dir := range dirs {
		if target, err := filepath.EvalSymlinks(dir); err == nil {
			all = append(all, target)
		}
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

// follow returns where the file tools end up for name, which is past links whose targets
// need not exist. It returns name itself if that leads out of dir.
func follow(name, dir string, roots []string) string {
	if !filepath.IsLocal(name) {
		return name
	}
	at := "."
	for todo, links := strings.Split(name, "/"), 0; len(todo) > 0; {
		next := path.Join(at, todo[0])
		if todo = todo[1:]; !filepath.IsLocal(next) || links > maxLinks {
			return name
		}
		target, err := os.Readlink(filepath.Join(dir, next))
		if err != nil {
			at = next
			continue
		}
		if links++; filepath.IsAbs(target) {
			if at, target = ".", relative(target, roots); !filepath.IsLocal(target) {
				return name
			}
		}
		todo = slices.Concat(strings.Split(filepath.ToSlash(target), "/"), todo)
	}
	return at
}

// covers reports whether a glob names a path or a folder around it, as in a .gitignore.
func covers(glob, name string) bool {
	// Some file systems ignore case, and a guard must hold there too.
	glob, name = strings.TrimSuffix(strings.ToLower(glob), "/"), strings.ToLower(name)
	if !strings.Contains(glob, "/") {
		glob = "**/" + glob
	}
	glob = strings.TrimPrefix(glob, "./")
	return name != "" && slices.ContainsFunc([]string{glob, strings.TrimPrefix(glob, "/")}, func(glob string) bool {
		return doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(glob+"/**", name)
	})
}
