package tools

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// maxBraces bounds the alternatives of a pattern, which multiply.
const maxBraces = 8

const ignoredHint = "Files in .gitignore are skipped, unless path names them or their folder."

type globArgs struct {
	Pattern string `json:"pattern" jsonschema:"such as *.go or src/**/*.{js,ts}"`
	Path    string `json:"path,omitempty" jsonschema:"folder to search"`
}

func (v *view) glob(ctx context.Context, in globArgs) (string, error) {
	found, err := v.find(ctx, in.Path, in.Pattern)
	if err != nil {
		return "", err
	}
	if len(found.files) == 0 {
		return "No files match. Try a wider pattern, such as *name*. " + ignoredHint + found.privateNote(), nil
	}
	var b strings.Builder
	for i, file := range found.files {
		if b.Len() > maxListBytes {
			fmt.Fprintf(&b, "[%d of %d files shown. Narrow the pattern or the path to see the rest.]", i, len(found.files))
			break
		}
		b.WriteString(found.show(file) + "\n")
	}
	return strings.TrimSuffix(b.String(), "\n") + found.privateNote(), nil
}

// A selection is some of the files at or under a place.
type selection struct {
	place
	files []string // sorted, from the area's root
	// private counts the files that were left out for being private.
	private int
	// redact hides the secrets in a line of one.
	redact func(string) string
}

// within returns a file's path from the place, or "" for the place itself.
func (s selection) within(file string) string {
	if s.rel == "." {
		return file
	}
	return strings.TrimPrefix(file[len(s.rel):], "/")
}

func (s selection) show(file string) string { return quoted(path.Join(s.shown, s.within(file))) }

// find selects the files under dir that pattern matches, or that it does not if it starts with "!".
func (v *view) find(ctx context.Context, dir, pattern string) (selection, error) {
	p, err := v.existing(ctx, dir)
	if err != nil {
		return selection{}, err
	}
	if !p.info.IsDir() && !p.info.Mode().IsRegular() {
		return selection{}, notFile(p)
	}
	pattern, negated := strings.CutPrefix(filepath.ToSlash(pattern), "!")
	tooComplex := len(pattern) > maxPathBytes || strings.Count(pattern, "{") > maxBraces
	if tooComplex || !doublestar.ValidatePattern(pattern) {
		return selection{}, faultf(faultArguments, "that is not a valid file pattern. Try one such as *.go or src/**/*.{js,ts}.")
	}
	anchored := false
	if !negated {
		p, pattern, anchored, err = v.descend(p, pattern)
		if err != nil {
			return selection{}, err
		}
	}
	files, err := v.config.Walker.Files(ctx, p.area.root, p.rel)
	if err != nil {
		return selection{}, ioFault("search", p.shown, err)
	}
	s := selection{place: p, redact: v.config.Redact}
	matches := globMatcher(pattern, anchored)
	s.files = slices.DeleteFunc(files, func(file string) bool {
		name := cmp.Or(s.within(file), path.Base(p.shown))
		return ctx.Err() != nil || matches(name) == negated
	})
	matched := len(s.files)
	s.files = slices.DeleteFunc(s.files, func(file string) bool { return v.hidesIn(p.area, file, false) })
	s.private = matched - len(s.files)
	return s, ctx.Err()
}

// descend moves the leading folders of a pattern into the place to search. That spares a walk
// of the rest, searches an ignored folder that is named, and takes a folder like [id] literally.
func (v *view) descend(p place, pattern string) (_ place, rest string, anchored bool, err error) {
	for i := strings.LastIndexByte(pattern, '/'); i >= 0; i = strings.LastIndexByte(pattern[:i], '/') {
		for _, name := range folderCandidates(p, pattern, i) {
			sub, subErr := v.locate(name)
			if subErr == nil && sub.info != nil && sub.info.IsDir() {
				return sub, pattern[i+1:], true, nil
			}
			if isFault(subErr, faultOutside) {
				err = subErr
			}
		}
	}
	return p, pattern, false, err
}

// folderCandidates returns the folders that pattern may name up to its slash at offset i, when the search starts at p.
func folderCandidates(p place, pattern string, i int) []string {
	if path.IsAbs(pattern) || filepath.IsAbs(pattern) {
		return []string{pattern[:i+1]}
	}
	names := []string{path.Join(p.shown, pattern[:i])}
	// Models often repeat the path in the pattern.
	if strings.HasPrefix(pattern[:i+1], p.shown+"/") {
		names = append(names, pattern[:i])
	}
	return names
}

// globMatcher returns a test of slash paths. Unless it is anchored,
// a pattern that fits a file's name matches at any depth.
func globMatcher(pattern string, anchored bool) func(string) bool {
	if pattern == "" || strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	if pattern == "**" {
		return func(string) bool { return true }
	}
	fits := func(name string) bool {
		ok, _ := doublestar.Match(pattern, name)
		return ok || name == pattern
	}
	return func(file string) bool { return fits(file) || !anchored && fits(path.Base(file)) }
}
