package sandbox

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/muster/muster/internal/shell/sandbox/confine"
)

// writeStandIns saves the stand-ins of p where no command can alter them, and returns the mounts that show them.
func (b *Box) writeStandIns(p Policy) (mounts []Mount, err error) {
	if len(p.StandIns) == 0 || !b.system.support().Mounts {
		return nil, nil
	}
	if b.standIns == nil {
		b.standIns, err = newTempDir()
		if err != nil {
			return nil, err
		}
	}
	root, err := os.OpenRoot(b.standIns.path)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for file, content := range p.StandIns {
		file = confine.Resolve(file)
		info, err := os.Stat(file)
		isCovered := slices.ContainsFunc(p.Mounts, func(m Mount) bool { return confine.Within(file, m.Target) })
		if err != nil || isCovered {
			continue
		}
		name := fmt.Sprintf("%x", sha256.Sum256([]byte(file)))
		if err := replace(root, name, content); err != nil {
			return nil, err
		}
		// Git compares the time of its index with those of files.
		if err := root.Chtimes(name, info.ModTime(), info.ModTime()); err != nil {
			return nil, err
		}
		mounts = append(mounts, Mount{Source: filepath.Join(root.Name(), name), Target: p.Seen(file)})
	}
	return mounts, nil
}
