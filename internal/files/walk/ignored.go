package walk

import (
	"os"
	"path"
	"path/filepath"
)

// Ignored reports whether [Files] would leave out the file at a slash path below root.
// The file need not exist.
func Ignored(root *os.Root, file string) (bool, error) {
	base, err := realPath(root)
	if err != nil {
		return false, err
	}
	f, ignored := descend(base, path.Dir(file))
	if ignored {
		return true, nil
	}
	inside := f.rules.enter(filepath.Join(base, f.path), f.fromTop)
	return inside.ignores(f.fromTop, path.Base(file), false), nil
}
