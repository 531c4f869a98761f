package deps

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"
)

const (
	// maxEntries bounds the entries read of an unfamiliar folder to a few milliseconds' worth.
	maxEntries = 1000
	// maxHashed is the size up to which a file's content counts too, which covers any .env.
	maxHashed = 64 << 10
)

// bytecode is the folder in which Python caches compiled modules.
const bytecode = "__pycache__"

// kind is an ecosystem whose installer fills a folder inside the project.
type kind string

const (
	node   kind = "node"
	python kind = "python"
	php    kind = "php"
	other  kind = "other" // has manifests, but no such folder
)

// kindOf returns the kind of a dependency folder, and "" for anything else.
func kindOf(path string) kind {
	switch base := filepath.Base(path); {
	case base == "node_modules" && ondisk.IsDir(path):
		return node
	case ondisk.Exists(filepath.Join(path, "pyvenv.cfg")):
		return python
	case base == "vendor" && ondisk.Exists(filepath.Join(path, "composer", "installed.json")):
		return php
	}
	return ""
}

// installerFiles are the hidden entries of node_modules that belong to a package
// manager. The others are caches, which every test run touches.
var installerFiles = []string{".bin", ".package-lock.json", ".pnpm", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml", ".bun"}

// fingerprint returns a cheap digest of a file or folder, or "" if it is missing.
// Installing or removing a package changes it, and running tests does not.
// An edit deep inside a package goes unnoticed.
func fingerprint(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	h := sha256.New()
	link, _ := os.Readlink(path)
	fmt.Fprintln(h, link)
	switch kind := kindOf(path); {
	case !info.IsDir():
		hashInfo(h, info)
		if info.Mode().IsRegular() && info.Size() <= maxHashed {
			data, _ := os.ReadFile(path)
			h.Write(data)
		}
	case kind == node:
		for _, entry := range list(path) {
			if name := entry.Name(); name[0] != '.' || slices.Contains(installerFiles, name) {
				hashEntry(h, entry, true)
			}
		}
	case kind == python:
		hashVenv(h, path)
	default:
		hashTree(h, path)
	}
	return hex.EncodeToString(h.Sum(nil))
}

// hashVenv leaves out the times of package folders, which a first import
// changes by adding __pycache__.
func hashVenv(w io.Writer, venv string) {
	dirs := []string{".", "bin", "Scripts", "Lib/site-packages"}
	for _, version := range list(join(venv, "lib")) {
		dirs = append(dirs, "lib/"+version.Name()+"/site-packages")
	}
	for _, dir := range dirs {
		for _, entry := range list(join(venv, dir)) {
			// uv locks the environment whenever it runs a command.
			if entry.Name() != ".lock" {
				detailed := !entry.IsDir() || strings.HasSuffix(entry.Name(), "-info")
				hashEntry(w, entry, detailed)
			}
		}
	}
}

// hashTree goes breadth first, so that a large folder is judged by its top.
func hashTree(w io.Writer, top string) {
	left := maxEntries
	for queue := []string{top}; len(queue) > 0; queue = queue[1:] {
		for _, entry := range list(queue[0]) {
			if left == 0 {
				return
			}
			left--
			hashEntry(w, entry, !entry.IsDir())
			if entry.IsDir() {
				queue = append(queue, filepath.Join(queue[0], entry.Name()))
			}
		}
	}
}

func hashEntry(w io.Writer, entry fs.DirEntry, detailed bool) {
	fmt.Fprintln(w, entry.Name())
	if !detailed {
		return
	}
	if info, err := entry.Info(); err == nil {
		hashInfo(w, info)
	}
}

func hashInfo(w io.Writer, info fs.FileInfo) {
	fmt.Fprintln(w, uint32(info.Mode()), info.Size(), info.ModTime().UnixNano())
}

// list returns a folder's entries in order, without Python's caches.
func list(dir string) []fs.DirEntry {
	entries, _ := os.ReadDir(dir)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == bytecode })
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])
}
