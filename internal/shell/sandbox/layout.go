package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"
)

// A layout is a policy as a kernel takes it: every path is absolute, exists and has no links in it.
type layout struct {
	Writable, Protected, Hidden, Readable []string
	Mounts                                []Mount
	Network                               bool
}

func newLayout(p Policy, temp string, credentials []string) layout {
	writable := slices.Concat(p.Writable, []string{temp, p.CacheDir})
	// A command could otherwise widen the next one's policy, by putting a link in place of a listed path.
	roots := slices.Concat(writable, resolveAll(writable))
	planted := func(path string) bool {
		return slices.ContainsFunc(roots, func(root string) bool {
			return within(path, root) && !within(resolve(path), resolve(root))
		})
	}
	credentials = resolveAll(slices.Concat(credentials, linkedFiles(credentials), p.Private))
	l := layout{
		Writable:  resolveAll(slices.DeleteFunc(writable, planted)),
		Protected: resolveAll(p.Protected),
		Hidden:    resolveAll(slices.Concat(p.Hidden, credentials, []string{filepath.Dir(temp), p.Original})),
		Readable:  resolveAll(slices.DeleteFunc(slices.Clone(p.Readable), planted)),
		Mounts:    p.Mounts,
		Network:   p.Network,
	}
	l.Readable = slices.DeleteFunc(l.Readable, func(path string) bool { return innermost(path, credentials) != "" })
	l.Hidden = slices.DeleteFunc(l.Hidden, func(path string) bool {
		return slices.Contains(l.Writable, path) || slices.Contains(l.Readable, path)
	})
	return l
}

// Conceals reports whether path leads to something that p hides, or to a folder that holds some.
// It serves the caller's own reads on behalf of a command.
func Conceals(p Policy, env []string, path string) bool {
	path = resolve(path)
	hidden := resolveAll(slices.Concat(p.Hidden, Credentials(p.Home, env)))
	return slices.ContainsFunc(hidden, func(root string) bool { return within(path, root) || within(root, path) })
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

// source returns the path outside the sandbox of what a command finds at path.
func (l layout) source(path string) string {
	for _, m := range slices.Backward(l.Mounts) {
		if within(path, m.Target) {
			return m.Source + path[len(m.Target):]
		}
	}
	return path
}

// hides reports whether path, which is resolved, cannot be read.
func (l layout) hides(path string) bool {
	return depthIn(path, l.Hidden) > max(depthIn(path, l.Readable), depthIn(path, l.Writable))
}

// writes reports whether path, which is resolved, can be written.
func (l layout) writes(path string) bool {
	return depthIn(path, l.Writable) > max(depthIn(path, l.Protected), depthIn(path, l.Hidden))
}

// depthIn ranks lists of roots by how closely they enclose path. It is 0 if none of roots does.
func depthIn(path string, roots []string) int { return len(innermost(path, roots)) }

// paths returns every path at which access may change, each after those that hold it.
func (l layout) paths() []string {
	paths := slices.Concat(l.Writable, l.Protected, l.Hidden, l.Readable)
	slices.Sort(paths)
	return slices.Compact(paths)
}

// innermost returns the longest of roots that is or holds path, or "".
func innermost(path string, roots []string) (found string) {
	for _, root := range roots {
		if within(path, root) && len(root) > len(found) {
			found = root
		}
	}
	return found
}

// within reports whether path is root or lies in it.
func within(path, root string) bool {
	const separator = string(filepath.Separator)
	return root != "" && (path == root || strings.HasPrefix(path, strings.TrimSuffix(root, separator)+separator))
}

// resolve returns where path really is, or "" if it leads nowhere.
func resolve(path string) string {
	if !ondisk.Exists(path) {
		return ""
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return ""
	}
	path, _ = filepath.EvalSymlinks(path) // it is "" after an error
	return path
}

func resolveAll(paths []string) (resolved []string) {
	for _, path := range paths {
		if target := resolve(path); target != "" {
			resolved = append(resolved, target)
		}
	}
	slices.Sort(resolved)
	return slices.Compact(resolved)
}
