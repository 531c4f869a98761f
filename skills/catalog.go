package skills

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/defs/catalog"
	"github.com/muster/muster/internal/text"
)

const (
	// defaultBudget, in tokens, holds about 25 typical skills.
	defaultBudget = 2000
	// bytesPerToken is the usual estimate for English.
	bytesPerToken = 4
	// maxCatalogs bounds what a Set remembers through a long batch of different tasks.
	maxCatalogs = 256
)

const (
	readHeader     = "# Skills\nA skill is a file of instructions. If one below fits your task, first read its file (the path in parentheses), then follow it."
	toolHeader     = "# Skills\nA skill is a set of instructions. If one below fits your task, first call the skill tool with its name, then follow it."
	builtinHeading = "Built in (%s):"
)

// CatalogOptions describe the agent that a catalog is for.
type CatalogOptions struct {
	// Task decides which skills are shown if not all fit.
	Task string
	// Tools are the agent's. A skill that requires others is left out.
	Tools []string
	// ByTool tells the agent to load skills with the skill tool, not by reading their files.
	ByTool bool
	// Budget is in tokens; zero means 2,000.
	Budget int
}

type catalogKey struct {
	task, tools string
	byTool      bool
	budget      int
}

// listing is a catalog, and the index file that it names, if any.
type listing struct{ text, index string }

// Catalog lists the skills for a system prompt, or is empty if the agent can use none. Past the
// budget it lists the most relevant, and names a file that lists all. Equal options give equal
// text, which is worked out once. It fails only if that file cannot be written.
func (s *Set) Catalog(o CatalogOptions) (string, error) {
	key := catalogKey{task: o.Task, tools: strings.Join(o.Tools, "\n"), byTool: o.ByTool, budget: o.Budget}
	s.mu.Lock()
	defer s.mu.Unlock()
	l, ok := s.catalogs[key]
	if ok && l.index != "" {
		_, err := os.Stat(l.index) // caches get cleared
		ok = err == nil
	}
	if ok {
		return l.text, nil
	}
	l, err := s.list(o)
	if err != nil {
		return "", fmt.Errorf("list the skills: %w", err)
	}
	if len(s.catalogs) >= maxCatalogs {
		clear(s.catalogs)
	}
	s.catalogs[key] = l
	return l.text, nil
}

func (s *Set) list(o CatalogOptions) (l listing, err error) {
	entries := s.entries(func(skill Skill) bool { return len(skill.Missing(o.Tools)) == 0 })
	if len(entries) == 0 {
		return l, nil
	}
	lines := []string{readHeader}
	if o.ByTool {
		lines[0] = toolHeader
	}
	room := cmp.Or(o.Budget, defaultBudget)*bytesPerToken - len(lines[0]) - len(builtinHeading)
	shown, omitted := catalog.Fit(entries, o.Task, room)
	if omitted > 0 && s.indexDir != "" {
		if l.index, err = catalog.WriteIndex(s.indexDir, entries); err != nil {
			return l, err
		}
	}
	// The last line needs room too.
	for omitted > 0 && len(shown) > 0 && size(shown)+len(overflow(omitted, l.index)) >= room {
		shown = shown[:len(shown)-1]
		omitted++
	}
	lines = append(lines, s.lines(shown, o.ByTool)...)
	if omitted > 0 {
		lines = append(lines, overflow(omitted, l.index))
	}
	l.text = strings.Join(lines, "\n")
	return l, nil
}

// lines writes the entries. The built-in skills come last, below one path that stands for them all.
func (s *Set) lines(entries []catalog.Entry, byTool bool) []string {
	var lines, builtins []string
	var folder string
	for _, e := range entries {
		skill := s.skills[s.byName[strings.ToLower(e.Name)]]
		if !skill.IsBuiltin() {
			lines = append(lines, catalog.Line(e))
			continue
		}
		folder = filepath.Dir(skill.dir)
		e.Path = ""
		builtins = append(builtins, catalog.Line(e))
	}
	if len(builtins) > 0 && !byTool {
		lines = append(lines, fmt.Sprintf(builtinHeading, filepath.Join(folder, "NAME", "SKILL.md")))
	}
	return append(lines, builtins...)
}

func size(entries []catalog.Entry) (bytes int) {
	for _, e := range entries {
		bytes += len(catalog.Line(e)) + 1
	}
	return bytes
}

func overflow(omitted int, index string) string {
	line := "Not listed: " + text.Count(omitted, "more skill") + "."
	if index != "" {
		line += " To find one, grep for a keyword in " + index
	}
	return line
}

// entries lists the skills that a model may choose and that keep accepts.
func (s *Set) entries(keep func(Skill) bool) []catalog.Entry {
	var entries []catalog.Entry
	for _, skill := range s.skills {
		if !skill.Manual && keep(skill) {
			entries = append(entries, catalog.Entry{Name: skill.Name, Description: skill.Description, Path: skill.Path})
		}
	}
	return entries
}
