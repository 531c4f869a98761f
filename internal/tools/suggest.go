package tools

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/files/walk"
	"github.com/muster/muster/internal/text"
)

const (
	// maxSuggestions is few enough for a model to try each.
	maxSuggestions = 3
	// suggestTime keeps a hint from holding up the answer in a huge tree.
	suggestTime = 2 * time.Second
)

// notFound reports that nothing is at p, with the paths that were most likely meant.
func (v *view) notFound(ctx context.Context, p place) error {
	var near []string
	if p.area == v.project {
		if v.leftBehind(p.rel) {
			return faultf(faultNotFound, "%s is not in your copy of the project, because git ignores it. "+
				"The user can have it copied by listing it in workspace.copy or .worktreeinclude.", p.shown)
		}
		ctx, cancel := context.WithTimeout(ctx, suggestTime)
		defer cancel()
		files, _ := v.files(ctx)
		near = nearPaths(p.rel, withFolders(files))
	}
	if len(near) == 0 {
		return faultf(faultNotFound, "%s does not exist. Use glob to find the right path.", p.shown)
	}
	return faultf(faultNotFound, "%s does not exist. Did you mean %s?", p.shown, strings.Join(near, " or "))
}

// leftBehind reports whether rel, which the root lacks, is an ignored file or folder of the user's.
func (v *view) leftBehind(rel string) bool {
	if v.config.Project == "" {
		return false
	}
	user, err := v.open(v.config.Project)
	if err != nil {
		return false
	}
	info, err := user.root.Lstat(rel)
	if err != nil {
		return false
	}
	if info.IsDir() {
		rel += "/any" // walk judges only files
	}
	// A slot has the user's global rules too, and only the user's tree has those inside an ignored folder.
	inSlot, _ := walk.Ignored(v.project.root, rel)
	inUsers, _ := walk.Ignored(user.root, rel)
	return inSlot || inUsers
}

// outside reports that name is not in the project. Models invent a folder for the project, so the end of
// name is often right. It gives no made-up example, since a weak model would use that next.
func (v *view) outside(name string) error {
	advice := "Give a path relative to the project root, with no / or .. at its start."
	rest := filepath.ToSlash(filepath.Clean(name))
	for strings.Contains(rest, "/") {
		_, rest, _ = strings.Cut(rest, "/")
		if !filepath.IsLocal(rest) {
			continue
		}
		if _, err := v.project.root.Lstat(rest); err == nil {
			advice = "Paths are relative to the project root. Did you mean " + rest + "?"
			break
		}
	}
	return faultf(faultOutside, "%s is outside the project. %s", v.hideRoot(name), advice)
}

// withFolders adds to sorted files the folders that hold them.
func withFolders(files []string) []string {
	seen := map[string]bool{".": true}
	for _, file := range files {
		for dir := path.Dir(file); !seen[dir]; dir = path.Dir(dir) {
			seen[dir] = true
			files = append(files, dir)
		}
	}
	return files
}

// nearPaths returns a similar name in the same folder and the same name in others,
// or failing both, a similar name anywhere.
func nearPaths(want string, paths []string) []string {
	dir, name := path.Split(want)
	var siblings, names []string
	for _, p := range paths {
		d, n := path.Split(p)
		names = append(names, n)
		if d == dir {
			siblings = append(siblings, n)
		}
	}
	named := func(name string) []string {
		found := slices.DeleteFunc(slices.Clone(paths), func(p string) bool { return path.Base(p) != name })
		slices.SortStableFunc(found, func(a, b string) int { return likeness(b, want) - likeness(a, want) })
		return found
	}
	near := named(name)
	if sibling := text.Closest(name, siblings); sibling != "" {
		near = slices.Insert(near, min(1, len(near)), dir+sibling)
	}
	if len(near) == 0 {
		near = named(text.Closest(name, names))
	}
	return near[:min(len(near), maxSuggestions)]
}

func likeness(a, b string) int { return commonPrefix(a, b) + commonSuffix(a, b) }
