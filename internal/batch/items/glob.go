package items

import (
	"slices"
	"strings"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/files/pathglob"
)

// CheckScope returns an error for the first --scope glob that is not valid.
func CheckScope(globs []string) error {
	for _, s := range globs {
		if err := pathglob.Parse(s).Check("--scope"); err != nil {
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
		literal.Values[name] = pathglob.Escape(value)
	}
	own := literal.Values["item"]
	var filled []pathglob.Glob
	for _, s := range globs {
		g := pathglob.Parse(s)
		choices := []string{own}
		if len(item.Paths) > 0 && strings.Contains(s, "{item}") {
			// The item main.go must not open sub/main.go to changes.
			g.Anchored = true
			for _, file := range item.Paths {
				choices = append(choices, pathglob.Escape(file))
			}
		}
		template := g.Pattern
		for _, choice := range slices.Compact(choices) {
			literal.Values["item"] = choice
			g.Pattern = literal.Expand(template)
			filled = append(filled, g)
		}
	}
	return pathglob.Selects(filled, path)
}
