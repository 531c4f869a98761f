package walk

import (
	"slices"
	"strings"
	"sync"

	"github.com/git-pkgs/gitignore"
)

// rules are the ignore files that apply inside one folder. They are immutable, and nil ignores nothing.
type rules struct {
	files []*ignoreFile // in rising order of precedence
	// matcher holds the patterns of all the files. Most folders never need it.
	matcher func() *gitignore.Matcher
}

// An ignoreFile is the patterns of one file.
type ignoreFile struct {
	dir      string // the folder that they apply to, as a path of [folder.fromTop]
	patterns []byte
	// A matcher tries each of its patterns on every folder above a path as well, which would make
	// a walk much slower. These two rule out most paths sooner. Neither holds the negated patterns.
	byName *gitignore.Matcher // the patterns without a slash, which need only the last name of a path
	byPath *gitignore.Matcher // the others
}

// with adds the content of an ignore file that applies to dir, and takes precedence over r.
func (r *rules) with(content, dir string) *rules {
	if content == "" {
		return r
	}
	var files []*ignoreFile
	if r != nil {
		files = slices.Clone(r.files)
	}
	files = append(files, parseIgnoreFile(content, dir))
	matcher := sync.OnceValue(func() *gitignore.Matcher {
		m := gitignore.New("") // with no root, it reads no files and does not run git
		for _, f := range files {
			m.AddPatterns(f.patterns, f.dir)
		}
		return m
	})
	return &rules{files: files, matcher: matcher}
}

func parseIgnoreFile(content, dir string) *ignoreFile {
	f := &ignoreFile{dir: dir, byName: gitignore.New(""), byPath: gitignore.New("")}
	for line := range strings.SplitSeq(strings.TrimPrefix(content, "\uFEFF"), "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		pattern, anchored := respell(line)
		f.patterns = append(f.patterns, pattern+"\n"...)
		switch {
		case pattern[0] == '!':
		case anchored:
			f.byPath.AddPatterns([]byte(pattern), dir)
		default:
			f.byName.AddPatterns([]byte(pattern), "")
		}
	}
	return f
}

// ignores reports whether the rules exclude the entry called name in dir, a folder that they do not exclude.
func (r *rules) ignores(dir, name string, isDir bool) bool {
	if r == nil {
		return false
	}
	entry := join(dir, name)
	for _, f := range r.files {
		if f.byName.MatchPath(name, isDir) || f.byPath.MatchPath(entry, isDir) {
			return r.matcher().MatchPath(entry, isDir)
		}
	}
	return false
}

// join is a faster path.Join for a clean folder, which may be "" or ".", and one name.
func join(dir, name string) string {
	if dir == "" || dir == "." {
		return name
	}
	return dir + "/" + name
}
