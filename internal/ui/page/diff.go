package page

import (
	"strconv"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
)

// maxHunks is about 5,000 lines of one file, which is more than anyone reviews in a page.
const maxHunks = 256 << 10

const fileHeader = "diff --git "

// file is the change to one file in one round.
type file struct {
	changeset.FileChange
	Round int `json:"round,omitempty"`
	// Mode is its new mode, if that changed.
	Mode string `json:"mode,omitempty"`
	// Omitted counts the bytes of its hunks that the page lacks.
	Omitted int `json:"omitted,omitempty"`
	location
}

// AddDiff takes a patch in git's format, without renames. A run that was delivered several times has one for each round.
func (p *Page) AddDiff(patch string) {
	p.index.Rounds++
	for strings.HasPrefix(patch, fileHeader) {
		// No line of a hunk starts so, since each has a sign or a space first.
		end := strings.Index(patch, "\n"+fileHeader) + 1
		if end == 0 {
			end = len(patch)
		}
		f, hunks := parseFile(patch[:end])
		if len(hunks) > maxHunks {
			kept := text.RuneStart(hunks, maxHunks)
			f.Omitted = len(hunks) - kept
			hunks = hunks[:kept]
		}
		if hunks != "" {
			p.parts.add(&f.location, hunks)
		}
		f.Round = p.index.Rounds
		p.index.Files = append(p.index.Files, f)
		patch = patch[end:]
	}
}

// parseFile reads the section of a patch that is about one file.
func parseFile(section string) (f *file, hunks string) {
	head := section
	if i := strings.Index(section, "\n@@ "); i >= 0 {
		head = section[:i+1]
		hunks = section[i+1:]
	}
	names, head, _ := strings.Cut(strings.TrimPrefix(head, fileHeader), "\n")
	name := names[:len(names)/2] // "a/NAME b/NAME", in which NAME may have spaces
	if unquoted, err := strconv.Unquote(name); err == nil {
		name = unquoted
	}
	f = &file{FileChange: changeset.FileChange{
		Path:    strings.Clone(strings.TrimPrefix(name, "a/")), // a copy, so that the patch can be freed
		Kind:    "modified",
		Added:   strings.Count(hunks, "\n+"),
		Removed: strings.Count(hunks, "\n-"),
	}}
	for line := range strings.Lines(head) {
		switch {
		case strings.HasPrefix(line, "new file mode "):
			f.Kind = "added"
		case strings.HasPrefix(line, "deleted file mode "):
			f.Kind = "deleted"
		case strings.HasPrefix(line, "new mode "):
			f.Mode = strings.Clone(strings.TrimSpace(strings.TrimPrefix(line, "new mode ")))
		case strings.HasPrefix(line, "GIT binary patch"), strings.HasPrefix(line, "Binary files "):
			f.Uncounted = true
		}
	}
	return f, hunks
}
