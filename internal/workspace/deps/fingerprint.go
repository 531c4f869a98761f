package deps

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/text"
)

const (
	// glanceFolders is enough to reach the packages of any dependency folder, in a few milliseconds.
	glanceFolders = 32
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

// installerFiles are the hidden entries of node_modules that hold packages or belong to their
// manager. The others are caches, which every test run touches.
var installerFiles = []string{".bin", ".package-lock.json", ".pnpm", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml", ".bun", ".prisma"}

// fingerprint returns a digest of a file, or of the names, sizes and times in a folder, or "" if it is missing.
// An edit at any depth changes it, and the caches that running tests leaves do not.
func fingerprint(path string) string { return fingerprintTop(path, math.MaxInt) }

// sourceFingerprint is the fingerprint of something of the user's. It is read whole once in a run, and again if its top changes.
func (p *Provisioner) sourceFingerprint(path string) string {
	key := text.Digest(path, fingerprintTop(path, glanceFolders))
	whole, _ := p.fingerprints.LoadOrStore(key, sync.OnceValue(func() string { return fingerprint(path) }))
	return whole.(func() string)()
}

// fingerprintTop is [fingerprint] as far as the given number of folders, breadth first.
func fingerprintTop(path string, folders int) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	h := sha256.New()
	link, _ := os.Readlink(path)
	fmt.Fprintln(h, link)
	if info.IsDir() {
		hashTree(h, path, folders)
	} else {
		hashInfo(h, info)
	}
	if info.Mode().IsRegular() && info.Size() <= maxHashed {
		data, _ := os.ReadFile(path)
		h.Write(data)
	}
	return hex.EncodeToString(h.Sum(nil))
}

func hashTree(w io.Writer, top string, folders int) {
	for level := []string{top}; len(level) > 0 && folders > 0; {
		level = level[:min(len(level), folders)]
		folders -= len(level)
		sums := make([][]byte, len(level))
		inner := make([][]string, len(level))
		var readers errgroup.Group
		readers.SetLimit(copiers)
		for i, dir := range level {
			readers.Go(func() error {
				sums[i], inner[i] = hashFolder(dir)
				return nil
			})
		}
		_ = readers.Wait() // none fails
		_, _ = w.Write(slices.Concat(sums...))
		level = slices.Concat(inner...)
	}
}

// hashFolder returns a digest of a folder's own entries, and the folders among them. It leaves out their times, which a new cache changes.
func hashFolder(dir string) (sum []byte, inner []string) {
	h := sha256.New()
	for _, entry := range list(dir) {
		name := entry.Name()
		isCache := filepath.Base(dir) == "node_modules" && name[0] == '.' && !slices.Contains(installerFiles, name)
		if isCache || name == ".lock" { // uv locks an environment whenever it runs a command
			continue
		}
		fmt.Fprintln(h, name)
		if entry.IsDir() {
			inner = append(inner, filepath.Join(dir, name))
		} else if info, err := entry.Info(); err == nil {
			hashInfo(h, info)
		}
	}
	return h.Sum(nil), inner
}

func hashInfo(w io.Writer, info fs.FileInfo) {
	fmt.Fprintln(w, uint32(info.Mode()), info.Size(), info.ModTime().UnixNano())
}

// list returns a folder's entries in order, without Python's caches.
func list(dir string) []fs.DirEntry {
	entries, _ := os.ReadDir(dir)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == bytecode })
}
