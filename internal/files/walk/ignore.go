package walk

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/muster/muster/internal/files/ondisk"
)

// maxIgnoreBytes is far more than any real ignore file holds.
const maxIgnoreBytes = 4 << 20

// enter returns the rules that hold inside a folder, given those around it. The folder has the
// absolute path abs, and the path fromTop for the rules. A repository starts afresh, wherever it lies.
func (r *rules) enter(abs, fromTop string) *rules {
	if isRepository(abs) {
		r = newRules(r.global, fromTop).with(readSmall(filepath.Join(commonDir(abs), "info", "exclude"), os.Stat), fromTop, personal)
		r.index = newIndex(abs, fromTop)
	}
	// git does not follow a .gitignore that is a link.
	return r.with(readSmall(filepath.Join(abs, ".gitignore"), os.Lstat), fromTop, shared)
}

func isRepository(path string) bool {
	_, err := os.Lstat(filepath.Join(path, ".git"))
	return err == nil
}

// gitDir returns the git directory of the working tree at top. In a submodule or a
// linked worktree, .git is a file that leads there.
func gitDir(top string) string {
	dir := filepath.Join(top, ".git")
	if target, ok := strings.CutPrefix(readSmall(dir, os.Stat), "gitdir:"); ok {
		return joinUnlessAbs(top, strings.TrimSpace(target))
	}
	return dir
}

// commonDir returns the git directory that the working tree at top shares with the others of its repository.
func commonDir(top string) string {
	dir := gitDir(top)
	return joinUnlessAbs(dir, strings.TrimSpace(readSmall(filepath.Join(dir, "commondir"), os.Stat)))
}

// enclosing returns the top of the repository that holds the folder at abs, and that folder with the rules which
// the repository brings to it. A folder that the repository ignores is a project in its own right, and gets only the user's.
func (w Walker) enclosing(abs string) (top string, f folder) {
	alone := folder{rules: newRules(w.global, "")}
	folders := ondisk.Ancestors(abs)
	top = folders[len(folders)-1]
	fromTop, _ := filepath.Rel(top, abs) // top holds abs
	f, ignored := alone.descend(top, filepath.ToSlash(fromTop))
	if ignored {
		return abs, alone
	}
	return top, f
}

// readSmall returns the content of a regular file, or "" if there is none to read.
func readSmall(path string, stat func(string) (os.FileInfo, error)) string {
	return readUpTo(maxIgnoreBytes, path, stat)
}

// readUpTo is [readSmall] with another limit.
func readUpTo(limit int64, path string, stat func(string) (os.FileInfo, error)) string {
	info, err := stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer f.Close() //nolint:errcheck // only read
	var data strings.Builder
	data.Grow(int(min(info.Size(), limit)))
	_, _ = io.CopyBuffer(&data, io.LimitReader(f, limit), make([]byte, min(info.Size()+1, 64<<10)))
	return data.String()
}
