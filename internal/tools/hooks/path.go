package hooks

import (
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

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
