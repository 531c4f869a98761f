package sandbox

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/muster/muster/internal/shell/sandbox/confine"
)

func newLayout(p Policy, temp string, credentials []string) confine.Layout {
	writable := slices.Concat(p.Writable, []string{temp, p.CacheDir})
	// A command could otherwise widen the next one's policy, by putting a link in place of a listed path.
	roots := slices.Concat(writable, confine.ResolveAll(writable))
	planted := func(path string) bool {
		return slices.ContainsFunc(roots, func(root string) bool {
			return confine.Within(path, root) && !confine.Within(confine.Resolve(path), confine.Resolve(root))
		})
	}
	credentials = confine.ResolveAll(slices.Concat(credentials, linkedFiles(credentials), p.Private))
	l := confine.Layout{
		Writable:  confine.ResolveAll(slices.DeleteFunc(writable, planted)),
		Protected: confine.ResolveAll(p.Protected),
		Hidden:    confine.ResolveAll(slices.Concat(p.Hidden, credentials, []string{filepath.Dir(temp), p.Original})),
		Readable:  confine.ResolveAll(slices.DeleteFunc(slices.Clone(p.Readable), planted)),
		Mounts:    p.Mounts,
		Network:   p.Network,
	}
	l.Readable = slices.DeleteFunc(l.Readable, func(path string) bool { return confine.Innermost(path, credentials) != "" })
	l.Hidden = slices.DeleteFunc(l.Hidden, func(path string) bool {
		return slices.Contains(l.Writable, path) || slices.Contains(l.Readable, path)
	})
	return l
}

// Conceals reports whether path leads to something that p hides, or to a folder that holds some.
// It serves the caller's own reads on behalf of a command.
func Conceals(p Policy, env []string, path string) bool {
	path = confine.Resolve(path)
	hidden := confine.ResolveAll(slices.Concat(p.Hidden, Credentials(p.Home, env)))
	return slices.ContainsFunc(hidden, func(root string) bool { return confine.Within(path, root) || confine.Within(root, path) })
}

// Credentials returns the files and folders in which the user's programs keep credentials. Not all of them exist.
func Credentials(home string, env []string) []string {
	t := &toolEnv{env: variables(env), home: home}
	paths := append(t.credentials(), t.inHome(".npmrc"), t.inHome(".m2/settings.xml"))
	return slices.DeleteFunc(slices.Concat(paths, linkedFiles(paths)), func(path string) bool { return path == "" })
}

// linkedFiles returns the links in dirs that lead to files, as a manager of dotfiles leaves them.
func linkedFiles(dirs []string) (links []string) {
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir) // most are missing, or files
		for _, e := range entries {
			if e.Type()&os.ModeSymlink == 0 {
				continue
			}
			path := filepath.Join(dir, e.Name())
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				links = append(links, path)
			}
		}
	}
	return links
}
