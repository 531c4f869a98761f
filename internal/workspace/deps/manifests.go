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
	"github.com/muster/muster/internal/files/walk"
)

const (
	// manifestDepth reaches packages/group/name/package.json.
	manifestDepth = 3
	// settled exceeds the coarsest file clock. A younger file could change
	// again and keep its modification time.
	settled = 3 * time.Second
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
	project string
	// homes lists the folders in which the user's project has any, and its root.
	homes   func() []string
	ignored sync.Map // whether the project ignores a name
	sums    sync.Map // a fileSum by path
}

type fileSum struct {
	info fs.FileInfo
	sum  string
}

func newManifests(project string) *manifests {
	m := &manifests{project: project}
	m.homes = sync.OnceValue(func() []string { return m.search(".", manifestDepth) })
	return m
}

func (m *manifests) search(dir string, depth int) []string {
	var homes []string
	home := dir == "."
	for _, entry := range list(join(m.project, dir)) {
		name := path.Join(dir, entry.Name())
		switch {
		case !entry.IsDir():
			home = home || manifestKind(name) != ""
		case depth > 0 && m.own(name):
			homes = append(homes, m.search(name, depth-1)...)
		}
	}
	if home {
		homes = append(homes, dir)
	}
	return homes
}

// own reports whether a folder may hold a package of the project's own.
func (m *manifests) own(dir string) bool {
	base := path.Base(dir)
	return base[0] != '.' && !slices.Contains([]string{"node_modules", "vendor", "testdata", "fixtures"}, base) &&
		!ondisk.Exists(join(m.project, dir+"/pyvenv.cfg")) && !m.ignores(dir+probe)
}

// folders returns where to look in the tree at top: in the homes, and beside
// nested ones, where a worker may have added a package.
func (m *manifests) folders(top string) []string {
	dirs := slices.Clone(m.homes())
	listed := map[string]bool{".": true}
	for _, home := range m.homes() {
		parent := path.Dir(home)
		if listed[parent] {
			continue
		}
		listed[parent] = true
		for _, entry := range list(join(top, parent)) {
			if name := parent + "/" + entry.Name(); entry.IsDir() && m.own(name) {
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
			if kind := manifestKind(name); kind != "" && (kinds == nil || slices.Contains(kinds, kind)) && !m.ignores(name) {
				parts = append(parts, name, m.sum(join(top, name)))
			}
		}
	}
	return digest(parts...)
}

func (m *manifests) ignores(name string) bool {
	if known, ok := m.ignored.Load(name); ok {
		return known.(bool)
	}
	root, err := os.OpenRoot(m.project)
	if err != nil {
		return false
	}
	defer root.Close()
	ignored, _ := walk.Ignored(root, name)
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
		if os.SameFile(was.info, info) && was.info.Size() == info.Size() && was.info.ModTime().Equal(info.ModTime()) {
			return was.sum
		}
	}
	data, _ := os.ReadFile(file)
	sum := digest(strings.ReplaceAll(string(data), "\r\n", "\n"))
	if time.Since(info.ModTime()) > settled {
		m.sums.Store(file, fileSum{info, sum})
	}
	return sum
}
