package skills

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/defs/catalog"
	"github.com/muster/muster/internal/text"
)

// ProblemKind says how serious a [Problem] is.
type ProblemKind string

// The kinds of [Problem].
const (
	// Skipped is a file or folder that could not be loaded.
	Skipped ProblemKind = "skipped"
	// Shadowed is a skill that a nearer one of the same name hides.
	Shadowed ProblemKind = "shadowed"
	// Mistake is a misspelt key or a dead link: the skill was loaded, but will not work as it was meant to.
	Mistake ProblemKind = "mistake"
	// Warning is a lesser flaw in a skill that was loaded.
	Warning ProblemKind = "warning"
)

// Problem is something to tell the user about a file or folder. Message does not repeat Path.
type Problem struct {
	Path, Message string
	Kind          ProblemKind
}

// String gives the path and the message.
func (p Problem) String() string { return p.Path + ": " + p.Message }

// Set is the skills at one moment. It never changes, and is safe for concurrent use.
type Set struct {
	skills []Skill
	// byName indexes skills by their names and labels in lower case.
	byName   map[string]int
	problems []Problem
	roots    []string
	indexDir string

	mu       sync.Mutex
	catalogs map[catalogKey]listing
}

// candidate is a skill that has yet to get its name.
type candidate struct {
	Skill
	file file
}

func newSet(trees []tree, records map[file]*record, indexDir string) *Set {
	s := &Set{byName: map[string]int{}, indexDir: indexDir, catalogs: map[catalogKey]listing{}}
	var roots []string
	var aliases []alias
	seen := map[string]bool{}
	reported := map[Problem]bool{}
	for _, t := range trees {
		// Two folders may be the same one, as in a project at the user's home.
		for _, p := range t.problems {
			if !reported[p] {
				reported[p] = true
				s.problems = append(s.problems, p)
			}
		}
		var found []candidate
		for _, f := range t.files {
			aliases = append(aliases, alias{label: f.label, path: f.path})
			if seen[f.path] {
				continue
			}
			seen[f.path] = true
			r := records[f]
			s.problems = append(s.problems, r.problems...)
			if r.skill.Name != "" {
				found = append(found, candidate{Skill: r.skill, file: f})
			}
		}
		s.addTree(found)
		roots = append(roots, t.root)
		aliases = append(aliases, t.aliases...)
	}
	byPath := map[string]int{}
	for i, skill := range s.skills {
		byPath[skill.dir] = i
		byPath[skill.Path] = i
		roots = append(roots, cmp.Or(skill.dir, skill.Path), skill.Path)
	}
	for _, a := range aliases {
		if i, ok := byPath[a.path]; ok && !s.has(a.label) {
			s.byName[strings.ToLower(a.label)] = i
		}
	}
	s.roots = outermost(roots)
	return s
}

func (s *Set) has(name string) bool {
	_, ok := s.byName[strings.ToLower(name)]
	return ok
}

func (s *Set) report(kind ProblemKind, path, message string) {
	s.problems = append(s.problems, Problem{Path: path, Message: message, Kind: kind})
}

// addTree adds the skills of one skills folder in the order of their names.
func (s *Set) addTree(found []candidate) {
	// Of two skills with one name, the one whose folder has that name goes first and keeps it,
	// since it has no other name to fall back on.
	misnamed := func(c candidate) int {
		if strings.EqualFold(c.Name, c.file.label) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(found, func(a, b candidate) int { return misnamed(a) - misnamed(b) })
	start := len(s.skills)
	add := func(skill Skill) {
		s.byName[strings.ToLower(skill.Name)] = len(s.skills)
		s.skills = append(s.skills, skill)
	}
	var duplicates []candidate
	for _, c := range found {
		switch i, taken := s.byName[strings.ToLower(c.Name)]; {
		case !taken:
			add(c.Skill)
		case i < start:
			s.report(Shadowed, c.Path, fmt.Sprintf("skill %s is shadowed by %s", c.Name, s.skills[i].Path))
		default:
			duplicates = append(duplicates, c)
		}
	}
	for _, c := range duplicates {
		taken := fmt.Sprintf("the name %s is taken by %s", c.Name, s.skills[s.byName[strings.ToLower(c.Name)]].Path)
		names := []string{tidy(c.file.label), tidy(path.Dir(c.file.rel)), tidy(c.file.rel)}
		if i := slices.IndexFunc(names, func(n string) bool { return n != "" && n != "." && !s.has(n) }); i >= 0 {
			c.Name = names[i]
			add(c.Skill)
			s.report(Warning, c.Path, taken+"; this one is called "+c.Name)
		} else {
			s.report(Shadowed, c.Path, taken)
		}
	}
	slices.SortFunc(s.skills[start:], func(a, b Skill) int { return cmp.Compare(a.Name, b.Name) })
	for i := start; i < len(s.skills); i++ {
		s.byName[strings.ToLower(s.skills[i].Name)] = i
	}
}

// outermost sorts paths, and drops those that are empty or lie inside another.
func outermost(paths []string) []string {
	all := make(map[string]bool, len(paths))
	for _, p := range paths {
		all[p] = true
	}
	paths = slices.DeleteFunc(paths, func(p string) bool {
		for {
			parent := filepath.Dir(p)
			if parent == p {
				return p == "." // where an empty path ends up
			}
			if all[parent] {
				return true
			}
			p = parent
		}
	})
	slices.Sort(paths)
	return slices.Compact(paths)
}

// All returns every skill: those of the nearest folder first, and within a folder by name.
func (s *Set) All() []Skill { return slices.Clone(s.skills) }

// Problems says what was left out or guessed, and why.
func (s *Set) Problems() []Problem { return slices.Clone(s.problems) }

// Roots lists the folders and files that an agent must be able to read to use these skills and
// their index, with links resolved. A link out of a skills folder adds only the skill it leads to.
func (s *Set) Roots() []string { return slices.Clone(s.roots) }

// Get returns the skill with a name, or else with that folder or file name, in any case.
// The error suggests near names.
func (s *Set) Get(name string) (Skill, error) {
	key := strings.ToLower(strings.TrimSpace(name))
	for _, key := range []string{key, strings.TrimSuffix(key, ".md")} {
		if i, ok := s.byName[key]; ok {
			return s.skills[i], nil
		}
	}
	var names []string
	for _, skill := range s.skills {
		if !skill.Manual { // models read this error too
			names = append(names, skill.Name)
		}
	}
	return Skill{}, fmt.Errorf("unknown skill %q; %s", name, text.Choices(key, names))
}

// Search returns at most n skills that are relevant to query, best first.
func (s *Set) Search(query string, n int) []Skill {
	var found []Skill
	for _, e := range catalog.Search(s.entries(func(Skill) bool { return true }), query) {
		if len(found) < n {
			found = append(found, s.skills[s.byName[strings.ToLower(e.Name)]])
		}
	}
	return found
}
