package skills

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
)

const (
	// maxDepth is how far below a skills folder a skill's own folder may lie.
	maxDepth = 6
	// maxFolders bounds the search of one skills folder, at ten times the largest collections.
	maxFolders = 20_000
)

// file is a file that may be a skill.
type file struct {
	// path and dir have their links resolved; dir is empty for a flat file.
	path, dir string
	// rel is the slash path by which it was found, and label its folder's or file's name there.
	rel, label string
	builtin    bool
	// stray marks a flat file below the top of a skills folder, where it is no skill.
	stray bool
}

// tree is what one skills folder holds.
type tree struct {
	// root is the folder if agents may read all of it.
	root     string
	files    []file
	problems []Problem
	// aliases are further ways to folders that were already found.
	aliases []alias
}

// alias is a name by which a skill's file or folder was found.
type alias struct{ label, path string }

// folder is a folder to search, and then what the search found.
type folder struct {
	path, rel string
	linked    bool
	tree
	below []folder
}

func isSkillFile(name string) bool { return strings.EqualFold(name, "SKILL.md") }

func isClutter(name string) bool {
	return name == ".git" || name == "node_modules" || name == "__pycache__" || name == ".venv"
}

// isNearMiss reports whether name was probably meant to be SKILL.md.
func isNearMiss(name string) bool {
	stem, ext, _ := strings.Cut(strings.ToLower(name), ".")
	return slices.Contains([]string{"skill", "skills", "skil"}, strings.TrimSpace(stem)) &&
		slices.Contains([]string{"md", "mdx", "markdown", "txt", "md.txt", "md.md"}, ext)
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// discover searches dir level by level, so that a limit costs the deepest skills first.
func discover(dir string, folderLimit int) (t tree) {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		absent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
		if !absent || isLink(dir) {
			t.skip(dir, "cannot be searched: "+reason(err))
		}
		return t
	}
	if info, err := os.Stat(resolved); err != nil || !info.IsDir() {
		return t
	}
	// A cloned project's skills folder may be a link to anywhere, such as the user's home.
	if !isLink(dir) || strings.EqualFold(filepath.Base(resolved), "skills") {
		t.root = resolved
	}
	level := []folder{{path: resolved}}
	seen := map[string]bool{resolved: true}
	for depth := 0; len(level) > 0; depth++ {
		if depth > maxDepth {
			t.skip(level[0].path, fmt.Sprintf("folders more than %d deep are not searched; move any skills in them up", maxDepth))
			break
		}
		inParallel(len(level), func(i int) { level[i].search() })
		var next []folder
		for _, f := range level {
			t.files = append(t.files, f.files...)
			t.problems = append(t.problems, f.problems...)
			next = append(next, f.below...)
		}
		level = t.admit(next, seen, folderLimit)
	}
	if len(seen) > folderLimit {
		t.skip(dir, fmt.Sprintf("only its first %d folders were searched; name smaller folders instead", folderLimit))
	}
	return t
}

// admit returns the folders that are new and within the limit. Real ones go before links, so
// that a link to a skill beside it does not rename that skill.
func (t *tree) admit(folders []folder, seen map[string]bool, limit int) (admitted []folder) {
	for _, linked := range []bool{false, true} {
		for _, f := range folders {
			switch {
			case f.linked != linked:
			case seen[f.path]:
				t.aliases = append(t.aliases, alias{label: path.Base(f.rel), path: f.path})
			default:
				seen[f.path] = true
				if len(seen) <= limit {
					admitted = append(admitted, f)
				}
			}
		}
	}
	return admitted
}

func (t *tree) skip(path, message string) {
	t.problems = append(t.problems, Problem{Path: path, Kind: Skipped, Message: message})
}

func (f *folder) search() {
	entries, err := os.ReadDir(f.path)
	if err != nil {
		f.skip(f.path, "cannot be searched: "+reason(err))
	}
	top := f.rel == ""
	// Below a SKILL.md lie its resources, not more skills.
	if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return isSkillFile(e.Name()) && !e.IsDir() }); i >= 0 {
		f.addSkillFile(entries[i])
		if !top {
			return
		}
		entries = slices.Delete(entries, i, i+1)
	}
	for _, entry := range entries {
		name := entry.Name()
		// Editors leave locks such as .#name.md, which are broken links.
		if isClutter(name) || strings.HasPrefix(name, ".#") || strings.HasPrefix(name, "._") {
			continue
		}
		target, isDir, ok := f.follow(entry)
		ext := path.Ext(name)
		label := strings.TrimSuffix(name, ext)
		switch {
		case !ok:
		case isDir:
			f.below = append(f.below, folder{path: target, rel: path.Join(f.rel, name), linked: !entry.IsDir()})
		case top && strings.EqualFold(ext, ".md") && !strings.HasPrefix(strings.ToUpper(name)+".", "README."):
			f.files = append(f.files, file{path: target, dir: ownFolder(target, ""), rel: name, label: label})
		case !top && isNearMiss(name):
			f.skip(filepath.Join(f.path, name), "not loaded; if it is a skill, rename it to SKILL.md")
		case !top && strings.EqualFold(ext, ".md"):
			f.files = append(f.files, file{path: target, rel: path.Join(f.rel, name), stray: true})
		}
	}
}

func (f *folder) addSkillFile(entry fs.DirEntry) {
	label := path.Base(f.rel)
	if f.rel == "" {
		label = filepath.Base(f.path)
	}
	if target, _, ok := f.follow(entry); ok {
		f.files = append(f.files, file{path: target, dir: ownFolder(target, f.path), rel: path.Join(f.rel, entry.Name()), label: label})
	}
}

// ownFolder returns the folder of a SKILL.md, where its resources are even if a link led to it.
func ownFolder(target, otherwise string) string {
	if isSkillFile(filepath.Base(target)) {
		return filepath.Dir(target)
	}
	return otherwise
}

// follow resolves an entry, and reports it if it is a broken link.
func (f *folder) follow(entry fs.DirEntry) (target string, isDir, ok bool) {
	at := filepath.Join(f.path, entry.Name())
	// A Windows junction is irregular rather than a link.
	if entry.Type()&(fs.ModeSymlink|fs.ModeIrregular) == 0 {
		return at, entry.IsDir(), true
	}
	info, err := os.Stat(at)
	if err == nil {
		target, err = filepath.EvalSymlinks(at)
	}
	if err != nil {
		f.skip(at, "the link is broken: "+reason(err))
		return "", false, false
	}
	return target, info.IsDir(), true
}

// reason is an error without the path, which a Problem gives by itself.
func reason(err error) string {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err.Error()
	}
	return err.Error()
}

// inParallel calls do for each index below n, and waits.
func inParallel(n int, do func(i int)) {
	var next atomic.Int64
	var wg sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) {
		wg.Go(func() {
			for {
				i := int(next.Add(1)) - 1
				if i >= n {
					return
				}
				do(i)
			}
		})
	}
	wg.Wait()
}
