// Package private says which of a project's files no model may see, and no commit may carry.
package private

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/git-pkgs/gitignore"
)

// defaults are the files in which people keep secrets beside their code. A template of such a
// file holds none, and a folder named like one is a Python environment.
var defaults = strings.Fields(`
	.env .env.* .env-* .env_* .env[0-9]* *.env .envrc .envrc.* .flaskenv .dev.vars .dev.vars.*
	.netrc .pgpass .pypirc .git-credentials *.tfstate *.tfstate.backup
	.secrets **/.streamlit/secrets.toml **/config/master.key **/config/credentials/*.key
	id_rsa id_dsa id_ecdsa id_ed25519
	!.env*/ !*.env/
	!.env*.example !.env*.sample !.env*.template !.env*.dist !.env*.defaults !.dev.vars.example
	!.env[_-]example !.env[_-]sample !.env[_-]template !example.env !sample.env !template.env`)

// forWork are what people have git ignore for themselves although agents need it: notes, skills, and what tools make.
var forWork = strings.Fields(`
	*.md *.mdc skills/ *.log *.out *.lock *.d *.map *.tsbuildinfo coverage* tags TAGS go.work go.work.sum compile_commands.json
	.python-version .node-version .nvmrc .ruby-version .tool-versions
	build/ dist/ out/ target/ bin/ obj/ vendor/ venv/ env/ tmp/ cmake-build-*/ *.egg-info/ .*_cache/ .gradle/`)

// IsForWork reports whether a file that only the user ignores is still of a kind that agents may read. path is a slash path.
func IsForWork(path string) bool { return forWorkMatcher().MatchPath(path, false) }

var forWorkMatcher = sync.OnceValue(func() *gitignore.Matcher { return newMatcher(forWork) })

func newMatcher(patterns []string) *gitignore.Matcher {
	matcher := gitignore.New("")
	matcher.AddPatterns([]byte(strings.Join(patterns, "\n")), "")
	return matcher
}

// Files is a set of private files. It is safe for concurrent use.
type Files struct {
	patterns []string
	matcher  *gitignore.Matcher
	// shown matches what the user has taken out of the set.
	shown *gitignore.Matcher
	// clues has a piece of each pattern, one of which a private path must hold. They spare most paths the slow matcher.
	clues []string
}

// New returns the usual private files, changed by the patterns of sandbox.hide. These have the syntax
// of .gitignore, so one that starts with ! takes files out of the set.
func New(hide []string) *Files {
	f := &Files{patterns: slices.Concat(defaults, hide)}
	f.matcher = newMatcher(f.patterns)
	var shown []string
	for _, pattern := range hide {
		if rest, ok := strings.CutPrefix(pattern, "!"); ok {
			shown = append(shown, rest)
		}
	}
	f.shown = newMatcher(shown)
	for _, pattern := range f.patterns {
		if !strings.HasPrefix(pattern, "!") {
			f.clues = append(f.clues, clue(pattern))
		}
	}
	return f
}

// clue returns a text that every match of pattern holds. It may be empty.
func clue(pattern string) (longest string) {
	pattern, _, _ = strings.Cut(pattern, "[")
	for piece := range strings.FieldsFuncSeq(pattern, func(r rune) bool { return strings.ContainsRune("*?/\\ \t\r", r) }) {
		if len(piece) > len(longest) {
			longest = piece
		}
	}
	return longest
}

// Check returns an error if pattern cannot be a line of sandbox.hide.
func Check(pattern string) error {
	path := strings.TrimPrefix(pattern, "!")
	switch {
	case strings.TrimSpace(path) == "" || strings.HasPrefix(pattern, "#") || strings.Contains(pattern, "\n"):
		return fmt.Errorf("%q matches no file; write one pattern, such as secrets/", pattern)
	case strings.HasPrefix(path, "~/") || strings.HasPrefix(path, "./") || strings.HasPrefix(path, "../"):
		return fmt.Errorf("%q matches no file; write a path inside the project, such as /config/keys.json", pattern)
	}
	if problems := newMatcher([]string{pattern}).Errors(); len(problems) > 0 {
		return fmt.Errorf("%q is not a line of .gitignore: %s", pattern, problems[0].Message)
	}
	return nil
}

// Has reports whether the file or folder at path, a slash path from the project's folder, is private. The copy of a private file is.
func (f *Files) Has(path string, isDir bool) bool {
	if !holdsAny(path, f.clues) {
		return false
	}
	if isDir || f.Shows(path) {
		return f.matcher.MatchPath(path, isDir)
	}
	return slices.ContainsFunc(originals(path), func(path string) bool { return f.matcher.MatchPath(path, false) })
}

func holdsAny(s string, pieces []string) bool {
	return slices.ContainsFunc(pieces, func(piece string) bool { return strings.Contains(s, piece) })
}

// copyMarks matches what editors, file managers and people add to the name of a swap file or a backup.
var copyMarks = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^#|(#|~|\.~\d+~|[ _-]+copy( \d+)?| ?\(\w+\)| \d+|[._-](sw[a-p]|un|bak|backup|old|orig|save|tmp)[.\d]*)+$`)
})

// originals returns file, and the paths of which it may be a copy.
func originals(file string) []string {
	folder, name := path.Split(file)
	original := copyMarks().ReplaceAllString(name, "")
	if original == name {
		return []string{file}
	}
	return []string{file, folder + original, folder + strings.TrimPrefix(original, ".")} // a swap file gains a dot
}

// Shows reports whether a line of sandbox.hide that starts with ! matches the file at path.
func (f *Files) Shows(path string) bool { return f.shown.MatchPath(path, false) }

// Patterns returns the set as the lines of an ignore file in the project's folder.
func (f *Files) Patterns() []string { return slices.Clone(f.patterns) }
