// Package skills finds skill files and lists them for a system prompt.
//
// A skill is a folder with a SKILL.md: front matter with a name and a description, then
// instructions. An agent always sees the first two, and reads the rest when it needs it.
package skills

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/internal/yamltree"
)

// Skill is one skill's entry in the catalog.
type Skill struct {
	Name, Description string
	// Path is its SKILL.md.
	Path string
}

// Library is the skills of some folders. It is safe for concurrent use.
type Library struct {
	skills   []Skill
	problems []error
}

// Open reads the skills in dirs. Of two with one name, the first wins.
// A file that cannot be read is left out, and named by [Library.Problems].
func Open(dirs ...string) *Library {
	l := new(Library)
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir) // most of the folders do not exist
		for _, entry := range entries {
			skill, err := read(filepath.Join(dir, entry.Name(), "SKILL.md"))
			switch {
			case !entry.IsDir() || errors.Is(err, fs.ErrNotExist):
			case err != nil:
				l.problems = append(l.problems, err)
			case !slices.ContainsFunc(l.skills, func(s Skill) bool { return s.Name == skill.Name }):
				l.skills = append(l.skills, skill)
			}
		}
	}
	return l
}

func read(path string) (Skill, error) {
	source, err := textfile.Read(path)
	if err != nil {
		return Skill{}, err
	}
	front, _, _ := strings.Cut(source, "\n---")
	node, err := yamltree.Parse(path, front)
	if err != nil {
		return Skill{}, err
	}
	fields := map[string]string{}
	for _, f := range node.Fields {
		fields[f.Key] = text.OneLine(f.Value.Text)
	}
	if fields["description"] == "" {
		return Skill{}, fmt.Errorf("%s has no description; add one between --- lines at its top", path)
	}
	return Skill{Name: cmp.Or(fields["name"], filepath.Base(filepath.Dir(path))), Description: fields["description"], Path: path}, nil
}

// Problems says what was left out, and why.
func (l *Library) Problems() []error { return l.problems }

// Catalog lists the skills for a system prompt, or is empty if there are none.
func (l *Library) Catalog() string {
	if len(l.skills) == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString("# Skills\nIf a skill fits your task, read its file first and follow it.")
	for _, s := range l.skills {
		fmt.Fprintf(&b, "\n- %s: %s (%s)", s.Name, s.Description, s.Path)
	}
	return b.String()
}
