package confine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Layout is a policy as a kernel takes it: every path is absolute, exists and has no links in it.
type Layout struct {
	Writable, Protected, Hidden, Readable []string
	Mounts                                []Mount
	Network                               bool
}

// A Mount shows Source at Target.
type Mount struct{ Source, Target string }

// Source returns the path outside the sandbox of what a command finds at path.
func (l Layout) Source(path string) string {
	for _, m := range slices.Backward(l.Mounts) {
		if Within(path, m.Target) {
			return m.Source + path[len(m.Target):]
		}
	}
	return path
}

// Hides reports whether path, which is resolved, cannot be read.
func (l Layout) Hides(path string) bool {
	return depthIn(path, l.Hidden) > max(depthIn(path, l.Readable), depthIn(path, l.Writable))
}

// Writes reports whether path, which is resolved, can be written.
func (l Layout) Writes(path string) bool {
	return depthIn(path, l.Writable) > max(depthIn(path, l.Protected), depthIn(path, l.Hidden))
}

// depthIn ranks lists of roots by how closely they enclose path. It is 0 if none of roots does.
func depthIn(path string, roots []string) int { return len(Innermost(path, roots)) }

// Paths returns every path at which access may change, each after those that hold it.
func (l Layout) Paths() []string {
	paths := slices.Concat(l.Writable, l.Protected, l.Hidden, l.Readable)
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Innermost returns the longest of roots that is or holds path, or "".
func Innermost(path string, roots []string) (found string) {
	for _, root := range roots {
		if Within(path, root) && len(root) > len(found) {
			found = root
		}
	}
	return found
}

// Within reports whether path is root or lies in it.
func Within(path, root string) bool {
	const separator = string(filepath.Separator)
	return root != "" && (path == root || strings.HasPrefix(path, strings.TrimSuffix(root, separator)+separator))
}

// Resolve returns where path really is, or "" if it leads nowhere.
func Resolve(path string) string {
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return ""
	}
	path, _ = filepath.EvalSymlinks(path) // it is "" after an error
	return path
}

// ResolveAll returns where paths really are, sorted and each once. It leaves out those that lead nowhere.
func ResolveAll(paths []string) (resolved []string) {
	for _, path := range paths {
		if target := Resolve(path); target != "" {
			resolved = append(resolved, target)
		}
	}
	slices.Sort(resolved)
	return slices.Compact(resolved)
}
