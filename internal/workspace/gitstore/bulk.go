package gitstore

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Caps on files that are not under version control yet. Past them lie data sets and build output
// that nobody ignored, which every slot would have to copy.
const (
	maxFileSize = 10 << 20
	maxFiles    = 20_000
	maxTotal    = 1 << 30
	// Where nothing is committed, the whole project counts.
	maxUnversionedFiles = 200_000
	maxUnversionedTotal = 4 << 30
)

type caps struct {
	fileSize, total int64
	files           int
}

type sizedFile struct {
	path string
	size int64
}

// admit returns the files that fit, and a note of those that do not. Files that belong together are taken
// or left together, and the largest groups are the ones left. tracks reports whether a folder is not new.
func (c caps) admit(files []sizedFile, tracks func(folder string) bool) (paths []string, left omissions) {
	left = omissions{}
	var small []sizedFile
	for _, f := range files {
		if f.size > c.fileSize {
			left.add(fmt.Sprintf("New files larger than %d MiB", c.fileSize>>20), f.path)
		} else {
			small = append(small, f)
		}
	}
	groups := []fileGroup{c.group(small)}
	if groups[0].share() > 1 {
		groups = c.split(small, "", tracks)
		slices.SortStableFunc(groups, func(a, b fileGroup) int { return cmp.Compare(a.share(), b.share()) })
	}
	tooMany := fmt.Sprintf("The largest groups of new files, past %d files or %d MiB in all,", c.files, c.total>>20)
	var total int64
	for _, g := range groups {
		if len(paths)+len(g.paths) > c.files || total+g.size > c.total {
			left.add(tooMany, g.paths...)
			continue
		}
		paths = append(paths, g.paths...)
		total += g.size
	}
	return paths, left
}

// A fileGroup is some new files that belong together.
type fileGroup struct {
	caps  caps
	paths []string
	size  int64
}

func (c caps) group(files []sizedFile) fileGroup {
	g := fileGroup{caps: c}
	for _, f := range files {
		g.paths = append(g.paths, f.path)
		g.size += f.size
	}
	return g
}

// share is the part of the caps that g would use up.
func (g fileGroup) share() float64 {
	return max(float64(len(g.paths))/float64(g.caps.files), float64(g.size)/float64(g.caps.total))
}

// split groups the files below folder, which is empty or ends in a slash. Those right in it go by their extension.
// The subfolders of a new folder stay together, unless most of the bulk is in one of them.
func (c caps) split(files []sizedFile, folder string, tracks func(string) bool) (groups []fileGroup) {
	byExtension := map[string][]sizedFile{}
	bySubfolder := map[string][]sizedFile{}
	var deeper []sizedFile
	for _, f := range files {
		name, _, isDeeper := strings.Cut(f.path[len(folder):], "/")
		if isDeeper {
			bySubfolder[name] = append(bySubfolder[name], f)
			deeper = append(deeper, f)
		} else {
			byExtension[path.Ext(name)] = append(byExtension[path.Ext(name)], f)
		}
	}
	for _, extension := range slices.Sorted(maps.Keys(byExtension)) {
		groups = append(groups, c.group(byExtension[extension]))
	}
	var largest float64
	for _, inner := range bySubfolder {
		largest = max(largest, c.group(inner).share())
	}
	together := c.group(deeper)
	isNew := folder != "" && !tracks(strings.TrimSuffix(folder, "/"))
	if isNew && largest < together.share()/2 {
		return append(groups, together)
	}
	for _, name := range slices.Sorted(maps.Keys(bySubfolder)) {
		groups = append(groups, c.split(bySubfolder[name], folder+name+"/", tracks)...)
	}
	return groups
}

// dependencySigns are the entries by which a folder says that a tool has filled it.
var dependencySigns = []string{"pyvenv.cfg", "CACHEDIR.TAG", "conda-meta", "composer/installed.json"}

// dependencyFinder finds the folders of installed packages, environments and caches that a project does not track.
// It remembers folders, so it serves for one pass only.
type dependencyFinder struct {
	top    string
	spared []string // no folder that holds one of these is one
	tracks func(folder string) bool
	found  map[string]string
}

func (s *Store) newDependencyFinder(top string, tracks func(folder string) bool) dependencyFinder {
	spared := append(s.excluded.sorted(), s.prefix)
	return dependencyFinder{top: top, spared: spared, tracks: tracks, found: map[string]string{".": ""}}
}

// covering returns the outermost such folder at or above folder, or "".
func (f dependencyFinder) covering(folder string) string {
	outer, known := f.found[folder]
	if known {
		return outer
	}
	outer = f.covering(path.Dir(folder))
	isSpared := slices.ContainsFunc(f.spared, func(p string) bool { return strings.HasPrefix(p+"/", folder+"/") })
	if outer == "" && !isSpared && f.hasSign(folder) && !f.tracks(folder) {
		outer = folder
	}
	f.found[folder] = outer
	return outer
}

func (f dependencyFinder) hasSign(folder string) bool {
	hasEntry := func(sign string) bool { return exists(filepath.Join(f.top, folder, sign)) }
	return path.Base(folder) == "node_modules" || slices.ContainsFunc(dependencySigns, hasEntry)
}
