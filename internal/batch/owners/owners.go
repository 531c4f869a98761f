// Package owners reads CODEOWNERS files in the dialects of GitHub, GitLab and Gitea.
package owners

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/muster/muster/internal/batch/forge"
	"github.com/muster/muster/internal/text"
)

const (
	// maxBytes is where GitHub stops reading the file.
	maxBytes   = 3 << 20
	maxNotices = 10
)

// File says who owns what. The zero value gives nothing an owner.
type File struct {
	// Path is where it was found, or "" if the repository has none.
	Path string
	// Notices name the lines that were skipped.
	Notices []string
	// sections are matched separately, and a path has the owners that any gives it.
	sections [][]rule
}

type rule struct {
	matches func(path string) bool
	owners  []string
	// excludes takes the path out of its section, whatever other rules say.
	excludes bool
}

// places returns where a forge looks, in its order.
func places(kind forge.Kind) []string {
	switch kind {
	case forge.GitHub:
		return []string{".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"}
	case forge.GitLab:
		return []string{"CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS"}
	case forge.Gitea:
		return []string{"CODEOWNERS", "docs/CODEOWNERS", ".gitea/CODEOWNERS", ".forgejo/CODEOWNERS"}
	}
	return []string{".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS", ".gitea/CODEOWNERS", ".forgejo/CODEOWNERS"}
}

// Read parses the file that a forge of that kind would use. With no kind, it takes whichever exists.
// read gets a path from the top of the repository, and returns [fs.ErrNotExist] or nil for a missing file.
func Read(kind forge.Kind, read func(path string) ([]byte, error)) (*File, error) {
	for _, path := range places(kind) {
		data, err := read(path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && data == nil {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
		if len(data) > maxBytes {
			return nil, fmt.Errorf("%s is over the limit of 3 MB; merge its lines with wildcards", path)
		}
		content, err := text.Decode(data)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
		return parse(kind, path, content), nil
	}
	return &File{}, nil
}

// Of returns the sorted owners of a file, whose slash path starts at the top of the repository.
func (f *File) Of(path string) []string {
	var owners []string
	for _, rules := range f.sections {
		if slices.ContainsFunc(rules, func(r rule) bool { return r.excludes && r.matches(path) }) {
			continue
		}
		for _, r := range slices.Backward(rules) {
			if r.matches(path) {
				owners = append(owners, r.owners...)
				break
			}
		}
	}
	// Forges ignore the case of names.
	slices.SortStableFunc(owners, func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) })
	return slices.CompactFunc(owners, strings.EqualFold)
}
