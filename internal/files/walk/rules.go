package walk

import (
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/git-pkgs/gitignore"
)

// rules are the ignore files that apply inside one folder. They are immutable, and nil ignores nothing.
type rules struct {
	global string        // the user's global ignore file, with which each repository starts
	files  []*ignoreFile // in rising order of precedence
	index  *index        // that of the repository, or nil outside one
	// matcher holds the patterns of all the files. Most folders never need it.
	matcher func() *gitignore.Matcher
}

// The sources of an [ignoreFile].
const (
	shared   = "shared"   // a .gitignore, which is part of the project
	personal = "personal" // one that only this user has
)

// newRules returns the rules with which the project at dir starts.
func newRules(global, dir string) *rules {
	return (&rules{global: global}).with(global, dir, personal)
}

// An ignoreFile is the patterns of one file.
type ignoreFile struct {
	dir      string // the folder that they apply to, as a path of [folder.fromTop]
	source   string
	patterns []byte

	// A matcher tries each of its patterns on every folder above a path as well, which would make
	// a walk much slower. These two rule out most paths sooner, and hold no negated patterns.
	byName *gitignore.Matcher // the last part of each pattern, to try on the last name of a path
	byPath *gitignore.Matcher // patterns such as build/*, whose last part would rule out too little; nil if there are none
}

// with adds the content of an ignore file that applies to dir, and takes precedence over r.
func (r *rules) with(content, dir, source string) *rules {
	if content == "" {
		return r
	}
	file := parseIgnoreFile(content, dir)
	file.source = source
	files := append(slices.Clone(r.files), file)
	matcher := sync.OnceValue(func() *gitignore.Matcher {
		m := gitignore.New("") // with no root, it reads no files and does not run git
		for _, f := range files {
			m.AddPatternsWithSource(f.patterns, f.dir, f.source)
		}
		return m
	})
	return &rules{global: r.global, files: files, index: r.index, matcher: matcher}
}

func parseIgnoreFile(content, dir string) *ignoreFile {
	f := &ignoreFile{dir: dir, byName: gitignore.New("")}
	for line := range strings.SplitSeq(strings.TrimPrefix(content, "\uFEFF"), "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		pattern, ending := cutEnding(line)
		pattern = respell(pattern)
		f.patterns = append(f.patterns, pattern+ending+"\n"...)

		dirs, last := path.Split(pattern)
		switch {
		case strings.HasPrefix(pattern, "!"):
		case dirs != "" && dirs != "**/" && strings.Contains(last, "*"):
			if f.byPath == nil {
				f.byPath = gitignore.New("")
			}
			f.byPath.AddPatterns([]byte(pattern+ending), dir)
		default:
			f.byName.AddPatterns([]byte("**/"+last+ending), "")
		}
	}
	return f
}

// cutEnding splits a line before its final slash and its trailing white space.
func cutEnding(line string) (pattern, ending string) {
	pattern = strings.TrimSuffix(strings.TrimRight(line, " \r"), "/")
	return pattern, line[len(pattern):]
}

// ignores reports whether the rules exclude the entry called name in dir, a folder that they do not exclude.
func (r *rules) ignores(dir, name string, isDir bool) bool {
	if r == nil {
		return false
	}
	for _, f := range r.files {
		if f.mayIgnore(dir, name, isDir) {
			return r.matcher().MatchPath(join(dir, name), isDir)
		}
	}
	return false
}

// onlyUserIgnores reports whether it is a personal rule that excludes an entry, given that one does.
func (r *rules) onlyUserIgnores(dir, name string, isDir bool) bool {
	if isDir {
		name += "/"
	}
	return r.matcher().MatchDetail(join(dir, name)).Source == personal
}

func (f *ignoreFile) mayIgnore(dir, name string, isDir bool) bool {
	if f.byName.MatchPath(name, isDir) {
		return true
	}
	return f.byPath != nil && f.byPath.MatchPath(join(dir, name), isDir)
}

// join is a faster [path.Join] for a clean folder, which may be "" or ".", and one name.
func join(dir, name string) string {
	if dir == "" || dir == "." {
		return name
	}
	return dir + "/" + name
}
