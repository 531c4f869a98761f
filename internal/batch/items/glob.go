package items

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/batch"
)

// maxBraces bounds the alternatives of a pattern, which multiply.
const maxBraces = 8

var escapeGlob = strings.NewReplacer(
	`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`, ",", `\,`, "!", `\!`,
).Replace

// A glob is one value of --files or --scope.
type glob struct {
	typed    string // as the user wrote it
	pattern  string
	literal  string // if set, a second pattern, which takes as much of the first for a name as exists
	excludes bool
	anchored bool // it starts at the project's folder
	folder   bool // it also stands for all below what it matches
}

func parseGlob(typed string) glob {
	s, excludes := strings.CutPrefix(filepath.ToSlash(typed), "!")
	return glob{
		typed:    typed,
		pattern:  s,
		excludes: excludes,
		anchored: strings.Contains(strings.TrimSuffix(s, "/"), "/"),
		folder:   strings.HasSuffix(s, "/") || !strings.ContainsAny(s, "*?"),
	}
}

func (g glob) check(flag string) error {
	clean := path.Clean(g.pattern)
	switch {
	case strings.TrimSpace(g.pattern) == "":
		return fmt.Errorf("%s is empty; give a pattern such as '*.go'", flag)
	case path.IsAbs(clean) || filepath.IsAbs(clean) || strings.HasPrefix(clean+"/", "../"):
		return fmt.Errorf("%s %q: give a pattern that starts at the project's folder and stays inside it", flag, g.typed)
	case strings.Count(clean, "{")-strings.Count(clean, `\{`) > maxBraces || !doublestar.ValidatePattern(clean):
		return fmt.Errorf("%s %q is not a valid pattern; try one such as '*.go' or 'src/**/*.{js,ts}'", flag, g.typed)
	}
	return nil
}

func (g glob) matches(file string) bool {
	pattern := path.Clean(g.pattern)
	if pattern == "." {
		return g.pattern != ""
	}
	fits := func(name string) bool {
		return doublestar.MatchUnvalidated(pattern, name) || g.literal != "" && doublestar.MatchUnvalidated(g.literal, name)
	}
	if fits(file) || !g.anchored && fits(path.Base(file)) {
		return true
	}
	if !g.folder {
		return false
	}
	// A folder's name selects the one at the top, but excludes at any depth, as in .gitignore.
	anyDepth := g.excludes && !g.anchored
	for i := strings.LastIndexByte(file, '/'); i > 0; i = strings.LastIndexByte(file[:i], '/') {
		if fits(file[:i]) || anyDepth && fits(path.Base(file[:i])) {
			return true
		}
	}
	return false
}

// selects reports whether file passes the globs. None may exclude it, and if there are any
// that include, one of those must match.
func selects(globs []glob, file string) bool {
	included := false
	hasIncludes := false
	for _, g := range globs {
		if !g.excludes {
			hasIncludes = true
			included = included || g.matches(file)
		} else if g.matches(file) {
			return false
		}
	}
	return included || !hasIncludes
}

// CheckScope returns an error for the first --scope glob that is not valid.
func CheckScope(globs []string) error {
	for _, s := range globs {
		if err := parseGlob(s).check("--scope"); err != nil {
			return err
		}
	}
	return nil
}

// InScope reports whether a slash path matches the --scope globs, which read like those of
// --files. Placeholders stand for literal text, and {item} also for each of the item's Paths.
// With no globs, every path is in scope.
func InScope(globs []string, item batch.Item, path string) bool {
	literal := batch.Item{Values: item.Placeholders()}
	for name, value := range literal.Values {
		literal.Values[name] = escapeGlob(value)
	}
	own := literal.Values["item"]
	var filled []glob
	for _, s := range globs {
		g := parseGlob(s)
		choices := []string{own}
		if len(item.Paths) > 0 && strings.Contains(s, "{item}") {
			// The item main.go must not open sub/main.go to changes.
			g.anchored = true
			for _, file := range item.Paths {
				choices = append(choices, escapeGlob(file))
			}
		}
		template := g.pattern
		for _, choice := range slices.Compact(choices) {
			literal.Values["item"] = choice
			g.pattern = literal.Expand(template)
			filled = append(filled, g)
		}
	}
	return selects(filled, path)
}
