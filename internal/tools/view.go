package tools

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/workers"
)

// A view is a [Set] during one call, in which the project stays in one place.
type view struct {
	*Set
	project *area
	opened  []*area
	// root is the project's root as it was given.
	root string
	// rootPaths are the absolute paths of the project's root, longest first.
	rootPaths []string
	// call is the id of the call.
	call string
	// touched is the place in the project that the call named, if any.
	touched string
	// instructions are what [Config.Touched] has given during the call.
	instructions []string
	// changed says that the call has written or removed a file.
	changed bool
	// media are the images and PDFs that go with the call's answer.
	media []workers.Media
}

// An area is a folder that the tools may reach.
type area struct {
	root *os.Root
	// paths are the absolute paths that stand for the folder, longest first.
	paths []string
}

func newView(s *Set) (*view, error) {
	v := &view{Set: s}
	dir, err := filepath.Abs(s.config.Root())
	if err != nil {
		return nil, fmt.Errorf("open the project: %w", err)
	}
	v.project, err = v.open(dir)
	if err != nil {
		return nil, fmt.Errorf("open the project: %w", err)
	}
	v.root = dir
	v.rootPaths = v.project.paths
	v.project.paths = spellings(dir, s.config.Project)
	return v, nil
}

func (v *view) open(dir string) (*area, error) {
	// The final dot keeps a FIFO in the folder's place from being opened, which would block.
	root, err := os.OpenRoot(dir + string(filepath.Separator) + ".")
	if err != nil {
		return nil, err
	}
	a := &area{root: root, paths: spellings(dir)}
	v.opened = append(v.opened, a)
	return a, nil
}

func (v *view) close() {
	for _, a := range v.opened {
		a.root.Close()
	}
}

// spellings returns the given paths with and without their links resolved, longest first.
func spellings(paths ...string) []string {
	var all []string
	for _, p := range paths {
		if p == "" {
			continue
		}
		all = append(all, filepath.Clean(p))
		if resolved, err := filepath.EvalSymlinks(p); err == nil {
			all = append(all, resolved)
		}
	}
	slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(all)
}

// relative returns name as a slash path from the area's root, if it is written as one inside it.
func (a *area) relative(name string) (string, bool) {
	if !filepath.IsAbs(name) {
		name = filepath.Clean(name)
		return filepath.ToSlash(name), filepath.IsLocal(name)
	}
	for _, dir := range a.paths {
		if rel, ok := under(dir, name); ok {
			return rel, true
		}
	}
	return "", false
}

// under returns name as a slash path from dir, if it is dir or inside it.
func under(dir, name string) (string, bool) {
	rel, err := filepath.Rel(dir, name)
	return filepath.ToSlash(rel), err == nil && filepath.IsLocal(rel)
}

// hideRoot writes the root's absolute path in s as ".". That path differs between
// agents and changes when one resumes, so a model must not come to rely on it.
func (v *view) hideRoot(s string) string {
	for _, dir := range v.rootPaths {
		if filepath.Dir(dir) != dir {
			s = replacePath(s, dir, ".")
		}
	}
	return s
}

// replacePath replaces dir wherever it is a whole path or the start of one.
func replacePath(s, dir, with string) string {
	var b strings.Builder
	for {
		before, after, found := strings.Cut(s, dir)
		b.WriteString(before)
		if !found {
			return b.String()
		}
		// A compiler's flag, as in -I/dir, is not part of the path.
		word := before[len(strings.TrimRightFunc(before, inName)):]
		isFlag := len(word) == 2 && word[0] == '-'
		startsPath := word == "" || isFlag
		// Nor is the full stop that ends a sentence.
		next, _ := utf8.DecodeRuneInString(strings.TrimLeft(after, "."))
		if startsPath && !inName(next) {
			b.WriteString(with)
		} else {
			b.WriteString(dir)
		}
		s = after
	}
}

// inName reports whether r is usual in the name of a file.
func inName(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("._-", r)
}
