// Package lockfiles lets a worker that has no network add a dependency. The worker edits a manifest,
// and this package has the ecosystem's own tool update the lockfile and install from it.
//
// Those steps have the network, so they run nothing that a worker or a package supplies: no script,
// no build and no plugin. A source or a setting of the tool that the user's files lack needs approval.
//
// Names of files are slash paths from the top of the repository.
package lockfiles

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/internal/files/walk"
)

const (
	// maxFile is several times the size of the largest lockfiles.
	maxFile = 64 << 20
	// unreadable stands for the content of a file that exists and cannot be read. No format accepts it.
	unreadable = "\x00unreadable"
)

// Files holds the contents of a tree's manifests, lockfiles and tool settings, by name.
type Files map[string]string

// Source is a tree from which [Load] reads.
type Source struct {
	// Names are the tree's files, apart from the ignored ones.
	Names []string
	// Read returns the content of any file, and whether there is one.
	Read func(name string) (string, bool)
	// glob, if set, also finds ignored files.
	glob func(pattern string) []string
}

// Load reads the manifests and lockfiles among src.Names, and then all else that their tools would
// read, even if git ignores it: settings, enclosing workspaces, members and local packages.
func Load(src Source) Files {
	files := Files{}
	queue := slices.DeleteFunc(slices.Clone(src.Names), func(name string) bool { return !Watched(name) })
	seen := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		if seen[name] || !fs.ValidPath(name) {
			continue
		}
		seen[name] = true
		content, exists := src.Read(name)
		if !exists {
			continue
		}
		files[name] = content
		links := settingLinks(name, content)
		if eco := ecosystemOf(name); eco != nil {
			m, _ := eco.parse(name, content) // its project reports the error
			links = m.links
			queue = append(queue, around(name, slices.Concat(eco.manifests, eco.settings))...)
		}
		for _, link := range links {
			queue = append(queue, src.expand(beside(name, link))...)
		}
	}
	return files
}

// expand returns the names that a path or a glob may stand for.
func (src Source) expand(pattern string) []string {
	switch {
	case !strings.ContainsAny(pattern, "*?[{"):
		return []string{pattern}
	case src.glob != nil:
		return append(src.glob(pattern), pattern)
	}
	return slices.DeleteFunc(slices.Clone(src.Names), func(name string) bool {
		matched, _ := doublestar.Match(pattern, name) // a malformed glob matches nothing
		isInstalled := strings.Contains("/"+name, "/node_modules/")
		return name != pattern && (!matched || isInstalled)
	})
}

// beside resolves a path that is written in the named file.
func beside(name, link string) string {
	link = strings.ReplaceAll(link, `\`, "/")
	if path.IsAbs(link) || strings.HasPrefix(link, "~") {
		return path.Join("/", link)
	}
	return path.Join(path.Dir(name), link)
}

// around returns each of bases in the folder of the named file, and in every folder above it.
func around(name string, bases []string) []string {
	var names []string
	for dir := name; dir != "."; {
		dir = path.Dir(dir)
		for _, base := range bases {
			names = append(names, path.Join(dir, base))
		}
	}
	return names
}

// LoadFolder is [Load] for the tree in a folder. also names files that count even if git ignores them.
func LoadFolder(ctx context.Context, top string, also ...string) (Files, error) {
	root, err := os.OpenRoot(top)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	names, err := walk.Files(ctx, root, ".")
	if err != nil {
		return nil, err
	}
	return Load(Source{
		Names: append(names, also...),
		Read:  func(name string) (string, bool) { return readFile(root, name) },
		glob: func(pattern string) []string {
			matches, _ := doublestar.Glob(withoutPackages{root.FS()}, pattern) // a malformed glob matches nothing
			return matches
		},
	}), nil
}

// withoutPackages keeps a glob out of node_modules, as the tools do.
type withoutPackages struct{ fs.FS }

func (w withoutPackages) Stat(name string) (fs.FileInfo, error) { return fs.Stat(w.FS, name) }

func (w withoutPackages) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(w.FS, name)
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "node_modules" }), err
}

// readFile reads a file that a worker may have replaced with a pipe, or with a link that leads out of root.
func readFile(root *os.Root, name string) (content string, exists bool) {
	info, err := root.Stat(name)
	if err != nil {
		// A tool would follow the link that root refuses.
		_, err := os.Stat(path.Join(root.Name(), name))
		return unreadable, err == nil
	}
	if info.IsDir() {
		return "", false
	}
	if !info.Mode().IsRegular() || info.Size() > maxFile {
		return unreadable, true
	}
	data, err := root.ReadFile(name)
	if err != nil {
		return unreadable, true
	}
	return string(data), true
}

// WithoutSettings returns f with a digest in place of each tool setting, since those may hold tokens.
// The result serves wherever the user's files are asked for.
func (f Files) WithoutSettings() Files {
	public := maps.Clone(f)
	for name, content := range f {
		if IsSetting(name) {
			public[name] = digest(content)
		}
	}
	return public
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.ReplaceAll(strings.Join(parts, "\x00"), "\r\n", "\n")))
	return hex.EncodeToString(sum[:])
}
