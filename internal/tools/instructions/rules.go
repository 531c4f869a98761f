package instructions

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/internal/defs/frontmatter"
	"github.com/muster/muster/internal/files/pathglob"
)

// A Rule is a file in .claude/rules that names the paths to which it applies.
type Rule struct {
	text     string
	patterns []string
	// folder is where the patterns start, and project where the paths of files do. Both are slash paths from one top.
	folder, project string
}

// covers reports whether the rule applies to the file at a slash path from the project.
func (r Rule) covers(rel string) bool {
	rel, inside := strings.CutPrefix(path.Join("/", r.project, rel), strings.TrimSuffix(path.Join("/", r.folder), "/")+"/")
	return inside && slices.ContainsFunc(r.patterns, func(pattern string) bool {
		if !strings.Contains(pattern, "/") { // as in .gitignore
			pattern = "**/" + pattern
		}
		pattern = strings.Trim(strings.TrimPrefix(pattern, "./"), "/")
		return doublestar.MatchUnvalidated(pattern, rel) || doublestar.MatchUnvalidated(pattern+"/**", rel)
	})
}

// String returns the rule as an agent is told it.
func (r Rule) String() string {
	return "# Instructions for " + strings.Join(r.patterns, ", ") + "\n" + r.text
}

// ruleFiles returns the texts of the rules in dir that apply to every file, and keeps the others in l.rules.
func (l *loader) ruleFiles(dir string) (parts []string) {
	folder := filepath.Join(dir, ".claude", "rules")
	if _, err := os.Stat(folder); err != nil {
		return nil
	}
	names, err := doublestar.Glob(os.DirFS(folder), "**/*", doublestar.WithNoFollow(), doublestar.WithFailOnIOErrors())
	if err != nil {
		l.leaveOut(fmt.Errorf("%s: %w", folder, err))
	}
	slices.Sort(names)
	for _, name := range names {
		file := filepath.Join(folder, name)
		if info, err := os.Lstat(file); err == nil && info.Mode()&os.ModeSymlink != 0 && !isFile(file) {
			l.leaveOut(fmt.Errorf("%s is a link to no file; copy the rules in, or link each of them", file))
			continue
		}
		if path.Ext(name) != ".md" {
			continue
		}
		body, patterns := l.parseRule(file)
		if patterns == nil {
			parts = append(parts, l.withImports(file, body, 0))
			continue
		}
		own := loader{top: l.top, project: l.project, hides: l.hides, seen: map[string]bool{}}
		body = own.join([]string{own.withImports(file, body, 0)})
		l.notices = append(l.notices, own.notices...)
		l.rules = append(l.rules, Rule{text: body, patterns: patterns, folder: l.fromTop(dir), project: l.fromTop(l.project)})
	}
	return parts
}

// parseRule returns a rule's text and its paths. A rule whose paths cannot be read applies to every file.
func (l *loader) parseRule(file string) (body string, patterns []string) {
	source := l.unseen(file)
	doc, err := frontmatter.Parse(source, []string{"paths"})
	if errors.Is(err, frontmatter.ErrNone) {
		return source, nil
	}
	if err != nil {
		l.notices = append(l.notices, fmt.Sprintf("%s applies to every file: %v", file, err))
		return source, nil
	}
	for _, pattern := range pathglob.Rejoin(doc.List("paths")) {
		if !doublestar.ValidatePattern(pattern) {
			l.notices = append(l.notices, fmt.Sprintf("%s applies to every file, since %q in its paths is not a valid pattern", file, pattern))
			return doc.Body, nil
		}
		patterns = append(patterns, pattern)
	}
	return doc.Body, patterns
}
