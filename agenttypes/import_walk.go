package agenttypes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// The limits of one folder's search hold the largest public collections, and end a search that a
// link has led somewhere vast.
const (
	maxImportDepth   = 6
	maxImportFolders = 2000
	maxImportFiles   = 2000
)

type agentFinder struct {
	root Folder
	// seen holds real paths, so that each file is loaded once however many links lead to it.
	seen     map[string]bool
	queue    []agentFolder
	files    []*agentFile
	problems []Problem
}

type agentFolder struct {
	path, real string
	depth      int
}

// findAgents lists the Markdown files below root, the shallowest first and then by name.
func findAgents(root Folder, seen map[string]bool) ([]*agentFile, []Problem) {
	w := agentFinder{root: root, seen: seen}
	resolved, info, err := followLinks(root.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
	case err != nil:
		w.skip(root.Path, "%v", err)
	case !info.IsDir():
		w.skip(root.Path, "this is not a folder")
	case !seen[resolved]:
		seen[resolved] = true
		w.queue = []agentFolder{{path: root.Path, real: resolved}}
	}
	// The queue grows as its folders are listed.
	for listed := 0; len(w.queue) > 0; listed++ {
		folder := w.queue[0]
		w.queue = w.queue[1:]
		if listed == maxImportFolders || !w.list(folder) {
			w.skip(root.Path, "stopped at the limit of %d files or %d folders; move the rest elsewhere", maxImportFiles, maxImportFolders)
			break
		}
	}
	return w.files, w.problems
}

func followLinks(path string) (resolved string, info fs.FileInfo, err error) {
	if info, err = os.Stat(path); err != nil {
		return "", nil, err
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", nil, err
	}
	resolved, err = filepath.EvalSymlinks(path)
	return resolved, info, err
}

// list adds the files of one folder, and queues its subfolders. It returns false at the limit on files.
func (w *agentFinder) list(dir agentFolder) bool {
	entries, err := os.ReadDir(dir.path)
	if err != nil {
		w.skip(dir.path, "%v", err)
	}
	for _, entry := range entries {
		name := entry.Name()
		if name == ".git" || name == "node_modules" || strings.HasPrefix(name, "._") {
			continue
		}
		path := filepath.Join(dir.path, name)
		resolved := filepath.Join(dir.real, name)
		isDir := entry.IsDir()
		if entry.Type()&fs.ModeSymlink != 0 {
			var info fs.FileInfo
			if resolved, info, err = followLinks(path); err != nil {
				w.skip(path, "cannot follow the link: %v", err)
				continue
			}
			isDir = info.IsDir()
		}
		stem, markdown := cutSuffixFold(name, ".md")
		switch {
		case w.seen[resolved] || !isDir && !markdown:
			continue
		case isDir && dir.depth == maxImportDepth:
			w.skip(path, "it lies deeper than the limit of %d folders; move it up", maxImportDepth)
			continue
		case !isDir && len(w.files) == maxImportFiles:
			return false
		case isDir:
			w.queue = append(w.queue, agentFolder{path: path, real: resolved, depth: dir.depth + 1})
		default:
			f := &agentFile{path: path, native: w.root.Native}
			f.stem, f.copilot = cutSuffixFold(stem, ".agent")
			parent := filepath.Base(filepath.Dir(w.root.Path))
			f.copilot = f.copilot || parent == ".github" || parent == ".copilot"
			w.files = append(w.files, f)
		}
		w.seen[resolved] = true
	}
	return true
}

func (w *agentFinder) skip(path, format string, args ...any) {
	w.problems = append(w.problems, Problem{Path: path, Message: fmt.Sprintf(format, args...), Skipped: true})
}

func cutSuffixFold(s, suffix string) (string, bool) {
	if n := len(s) - len(suffix); n >= 0 && strings.EqualFold(s[n:], suffix) {
		return s[:n], true
	}
	return s, false
}
