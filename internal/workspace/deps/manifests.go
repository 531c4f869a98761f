package deps

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/text"
)

const (
	// manifestDepth reaches packages/group/name/package.json.
	manifestDepth = 3
	// settleTime exceeds the coarsest file clock. A younger file could change
	// again and keep its modification time.
	settleTime = 3 * time.Second
)

// manifestKind returns the ecosystem whose dependencies a file declares or locks, or "".
func manifestKind(name string) kind {
	switch path.Base(name) {
	case "package.json", "package-lock.json", "npm-shrinkwrap.json", "yarn.lock",
		"pnpm-lock.yaml", "pnpm-workspace.yaml", "bun.lock", "bun.lockb":
		return node
	case "pyproject.toml", "setup.py", "setup.cfg", "uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "Pipfile", "Pipfile.lock":
		return python
	case "composer.json", "composer.lock":
		return php
	case "go.mod", "go.sum", "go.work", "Cargo.toml", "Cargo.lock", "Gemfile", "Gemfile.lock", "mix.exs", "mix.lock",
		"pom.xml", "build.gradle", "build.gradle.kts", "pubspec.yaml", "pubspec.lock", "Package.resolved":
		return other
	}
	if path.Ext(name) == ".txt" && (strings.Contains(name, "requirements") || strings.Contains(name, "constraints")) {
		return python
	}
	return ""
}

// manifests digests the manifests and lockfiles of a project and its checkouts.
type manifests struct {
	top, prefix string // the user's tree, and the project's name in it
	// dirs lists the root of the user's project, the folders above it, and its folders that have a manifest.
	dirs    func() []string
	ignored sync.Map // whether the project ignores a name
	sums    sync.Map // a fileSum by path
}

type fileSum struct {
	info fs.FileInfo
	sum  string
}

func newManifests(top, prefix string) *manifests {
	m := &manifests{top: top, prefix: prefix}
	m.dirs = sync.OnceValue(func() []string {
		dirs := m.search(prefix, manifestDepth)
		for dir := prefix; dir != "."; dir = path.Dir(dir) {
			dirs = append(dirs, path.Dir(dir))
		}
		return dirs
	})
	return m
}

// search returns the folders at or below dir, down to depth more levels, that have a manifest. The root always counts.
func (m *manifests) search(dir string, depth int) []string {
	var dirs []string
	counts := dir == m.prefix
	for _, entry := range list(join(m.top, dir)) {
		name := path.Join(dir, entry.Name())
		switch {
		case !entry.IsDir():
			counts = counts || manifestKind(name) != ""
		case depth > 0 && m.mayHoldPackage(name):
			dirs = append(dirs, m.search(name, depth-1)...)
		}
	}
	if counts {
		dirs = append(dirs, dir)
	}
	return dirs
}

// mayHoldPackage reports whether a folder may hold a package of the project's own.
func (m *manifests) mayHoldPackage(dir string) bool {
	base := path.Base(dir)
	if base[0] == '.' || slices.Contains([]string{"node_modules", "vendor", "testdata", "fixtures"}, base) {
		return false
	}
	isVenv := ondisk.Exists(join(m.top, dir+"/pyvenv.cfg"))
	return !isVenv && !m.ignores(dir+anyFile)
}

// folders returns where to look in the tree at top: where the user has manifests, and
// beside the nested ones of those folders, where a worker may have added a package.
func (m *manifests) folders(top string) []string {
	dirs := slices.Clone(m.dirs())
	listed := map[string]bool{m.prefix: true}
	for _, dir := range m.dirs() {
		parent := path.Dir(dir)
		if listed[parent] || !inside(parent, m.prefix) {
			continue
		}
		listed[parent] = true
		for _, entry := range list(join(top, parent)) {
			name := parent + "/" + entry.Name()
			if entry.IsDir() && m.mayHoldPackage(name) {
				dirs = append(dirs, name)
			}
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// digest sums up the manifests of the given kinds, or of all if there are none,
// in the tree at top. Ignored ones do not count, as a checkout lacks them.
func (m *manifests) digest(top string, kinds []kind) string {
	var parts []string
	for _, dir := range m.folders(top) {
		for _, entry := range list(join(top, dir)) {
			name := path.Join(dir, entry.Name())
			kind := manifestKind(name)
			wanted := kind != "" && (kinds == nil || slices.Contains(kinds, kind))
			if wanted && !m.ignores(name) {
				parts = append(parts, name, m.sum(join(top, name)))
			}
		}
	}
	return text.Digest(parts...)
}

func (m *manifests) ignores(name string) bool {
	if known, ok := m.ignored.Load(name); ok {
		return known.(bool)
	}
	ignored := ignoredIn(m.top, name)
	m.ignored.Store(name, ignored)
	return ignored
}

// sum digests a file apart from its line ends, which a checkout may convert.
// Lockfiles run to megabytes, so it remembers the result.
func (m *manifests) sum(file string) string {
	info, err := os.Stat(file)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	if known, ok := m.sums.Load(file); ok {
		was := known.(fileSum)
		unchanged := os.SameFile(was.info, info) && was.info.Size() == info.Size() && was.info.ModTime().Equal(info.ModTime())
		if unchanged {
			return was.sum
		}
	}
	data, _ := os.ReadFile(file)
	sum := text.Digest(strings.ReplaceAll(string(data), "\r\n", "\n"))
	if time.Since(info.ModTime()) > settleTime {
		m.sums.Store(file, fileSum{info: info, sum: sum})
	}
	return sum
}
