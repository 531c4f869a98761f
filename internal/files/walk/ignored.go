package walk

import (
	"os"
	"path"
	"path/filepath"
)

// Ignored reports whether [Files] would leave out the file at a slash path below root.
// The file need not exist.
func Ignored(root *os.Root, file string) (bool, error) {
	base, err := filepath.Abs(root.Name())
	if err == nil {
		base, err = filepath.EvalSymlinks(base)
	}
	if err != nil {
		return false, err
	}
	f, ignored := descend(base, path.Dir(file))
	inside := f.rules.enter(filepath.Join(base, f.path), len(f.names))
	return ignored || inside.ignores(append(f.names, path.Base(file)), false), nil
}
