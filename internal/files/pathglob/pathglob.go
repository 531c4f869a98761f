// Package pathglob matches the project's paths against the patterns with which users choose files.
package pathglob

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/internal/text"
)

// maxBraces bounds the alternatives of a pattern, which multiply.
const maxBraces = 8

var escaper = strings.NewReplacer(
	`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`, ",", `\,`, "!", `\!`,
)

// Escape returns the pattern that matches exactly name.
func Escape(name string) string { return escaper.Replace(name) }

// patternInList matches one pattern of a list with commas, which may have commas of its own in braces.
var patternInList = text.Regexp(`(?:[^,{\s]|\{[^}]*\}?)(?:[^,{\n]|\{[^}]*\}?)*`)

// Rejoin returns the patterns of a list that may have been cut at every comma, even that of *.{js,ts}.
func Rejoin(pieces []string) []string {
	return patternInList().FindAllString(strings.Join(pieces, ","), -1)
}

// Glob is one pattern, as in --files, --scope and the scope of an agent type.
type Glob struct {
	Typed    string // as the user wrote it
	Pattern  string
	Literal  string // if set, a second pattern, which takes as much of the first for a name as exists
	Excludes bool
	Anchored bool // it starts at the project's folder
	folder   bool // it also stands for all below what it matches
}

// Parse reads a pattern, which excludes if it starts with !. [Glob.Check] says whether it is valid.
func Parse(typed string) Glob {
	s, excludes := strings.CutPrefix(filepath.ToSlash(typed), "!")
	return Glob{
		Typed:    typed,
		Pattern:  s,
		Excludes: excludes,
		Anchored: strings.Contains(strings.TrimSuffix(s, "/"), "/"),
		folder:   strings.HasSuffix(s, "/") || !strings.ContainsAny(s, "*?"),
	}
}

// Check returns an error that starts with setting if g is not valid.
func (g Glob) Check(setting string) error {
	clean := path.Clean(g.Pattern)
	switch {
	case strings.TrimSpace(g.Pattern) == "":
		return fmt.Errorf("%s is empty; give a pattern such as '*.go'", setting)
	case path.IsAbs(clean) || filepath.IsAbs(clean) || strings.HasPrefix(clean+"/", "../"):
		return fmt.Errorf("%s %q: give a pattern that starts at the project's folder and stays inside it", setting, g.Typed)
	case strings.Count(clean, "{")-strings.Count(clean, `\{`) > maxBraces || !doublestar.ValidatePattern(clean):
		return fmt.Errorf("%s %q is not a valid pattern; try one such as '*.go' or 'src/**/*.{js,ts}'", setting, g.Typed)
	}
	return nil
}

// Matches reports whether the pattern fits a slash path, whether or not it excludes.
func (g Glob) Matches(file string) bool {
	pattern := path.Clean(g.Pattern)
	if pattern == "." {
		return g.Pattern != ""
	}
	fits := func(name string) bool {
		return doublestar.MatchUnvalidated(pattern, name) || g.Literal != "" && doublestar.MatchUnvalidated(g.Literal, name)
	}
	if fits(file) || !g.Anchored && fits(path.Base(file)) {
		return true
	}
	if !g.folder {
		return false
	}
	// A folder's name selects the one at the top, but excludes at any depth, as in .gitignore.
	anyDepth := g.Excludes && !g.Anchored
	for i := strings.LastIndexByte(file, '/'); i > 0; i = strings.LastIndexByte(file[:i], '/') {
		if fits(file[:i]) || anyDepth && fits(path.Base(file[:i])) {
			return true
		}
	}
	return false
}

// Selects reports whether file passes the globs. None may exclude it, and if there are any
// that include, one of those must match.
func Selects(globs []Glob, file string) bool {
	included := false
	hasIncludes := false
	for _, g := range globs {
		if !g.Excludes {
			hasIncludes = true
			included = included || g.Matches(file)
		} else if g.Matches(file) {
			return false
		}
	}
	return included || !hasIncludes
}
