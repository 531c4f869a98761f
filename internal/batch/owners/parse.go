package owners

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/muster/muster/internal/batch/forge"
	"github.com/muster/muster/internal/text"
)

var (
	// word matches up to a space that no backslash escapes.
	word = text.Regexp(`(?:\\.?|[^\s\p{Zs}\\])+`)
	// owner matches @user, @group/team, GitLab's @@role and an e-mail address.
	owner = text.Regexp(`^(@@?[\w.-]+(/[\w.-]+)*|[^@\s,]+@[\w-]+(\.[\w-]+)+)$`)
	// heading matches the start of one of GitLab's sections, with its name and default owners.
	heading = text.Regexp(`^\^?\[([^\]]+)\](?:\[\s*\d*\s*\])?(\s.*)?$`)
	// giteaEscape matches what Gitea unescapes before it compiles a pattern.
	giteaEscape = text.Regexp(`\\([\\# ])`)
)

type parser struct {
	File
	// section is the index of the one being read, and defaults its default owners.
	section  int
	defaults []string
	named    map[string]int
}

func parse(kind forge.Kind, file, content string) *File {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content), "\n")
	if kind == "" {
		kind = dialectOf(file, lines)
	}
	p := parser{File: File{Path: file, sections: make([][]rule, 1)}, named: map[string]int{}}
	skipped := 0
	for i, line := range lines {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		err := p.addLine(kind, line)
		if err == nil {
			continue
		}
		skipped++
		if skipped <= maxNotices {
			p.Notices = append(p.Notices, fmt.Sprintf("%s:%d is skipped: %s", file, i+1, text.Printable(text.Clip(err.Error(), 200))))
		}
	}
	if skipped > maxNotices {
		p.Notices = append(p.Notices, fmt.Sprintf("%s: %d more lines are skipped", file, skipped-maxNotices))
	}
	return &p.File
}

// dialectOf tells the dialect by the file's folder, or else by what only one of them has.
func dialectOf(file string, lines []string) forge.Kind {
	switch path.Dir(file) {
	case ".github":
		return forge.GitHub
	case ".gitlab":
		return forge.GitLab
	case ".gitea", ".forgejo":
		return forge.Gitea
	}
	for _, line := range lines {
		line = strings.TrimSpace(line)
		if heading().MatchString(line) {
			return forge.GitLab
		}
		if strings.HasPrefix(line, `.*\`) {
			return forge.Gitea
		}
	}
	return forge.GitHub
}

func (p *parser) addLine(kind forge.Kind, line string) error {
	if kind == forge.GitLab && heading().MatchString(line) {
		return p.startSection(heading().FindStringSubmatch(line))
	}
	words := word().FindAllString(line, -1)
	if len(words) == 0 {
		return nil
	}
	owners, err := parseOwners(kind, words[1:])
	if err != nil {
		return err
	}
	switch kind {
	case forge.GitLab:
		return p.addGitLab(words[0], owners)
	case forge.Gitea:
		return p.addGitea(words[0], owners)
	}
	return p.addGitHub(words[0], owners)
}

// parseOwners reads up to a comment. A word that is no owner spoils the line on GitHub, and elsewhere only if there is no other.
func parseOwners(kind forge.Kind, words []string) (owners []string, err error) {
	for _, w := range words {
		if w[0] == '#' {
			break
		}
		if kind != forge.GitHub {
			w = strings.TrimSuffix(w, ",")
		}
		if kind == forge.Gitea && !strings.Contains(w, "@") {
			w = "@" + w
		}
		if owner().MatchString(w) {
			owners = append(owners, w)
		} else {
			err = fmt.Errorf("%q is not @user, @group/team or an e-mail address", w)
		}
	}
	if kind != forge.GitHub && len(owners) > 0 {
		return owners, nil
	}
	return owners, err
}

func (p *parser) startSection(match []string) (err error) {
	name := strings.ToLower(match[1])
	if p.named[name] == 0 {
		p.named[name] = len(p.sections)
		p.sections = append(p.sections, nil)
	}
	p.section = p.named[name]
	p.defaults, err = parseOwners(forge.GitLab, strings.Fields(match[2]))
	return err
}

func (p *parser) addGitHub(pattern string, owners []string) error {
	unescaped := strings.NewReplacer(`\[`, "", `\]`, "").Replace(pattern)
	if pattern[0] == '!' || strings.ContainsAny(unescaped, "[]") {
		return errors.New("GitHub's patterns have no ! and no [ ]")
	}
	glob := strings.TrimSuffix(pattern, "/")
	if !strings.Contains(glob, "/") {
		glob = "**/" + glob
	}
	switch {
	case strings.HasSuffix(pattern, "/"):
		return p.addGlobs(rule{owners: owners}, glob+"/**/*")
	case strings.HasSuffix(pattern, "/*"): // one level only
		return p.addGlobs(rule{owners: owners}, glob)
	}
	return p.addGlobs(rule{owners: owners}, glob, glob+"/**/*")
}

// addGitLab differs in that any relative path matches at every depth, and only a final slash makes a folder.
func (p *parser) addGitLab(pattern string, owners []string) error {
	if strings.HasPrefix(strings.TrimPrefix(pattern, "^"), "[") && !strings.Contains(pattern, "]") {
		return errors.New("the section's name lacks its ]")
	}
	glob, excludes := strings.CutPrefix(pattern, "!")
	if len(owners) == 0 {
		owners = p.defaults
	}
	if !strings.HasPrefix(glob, "/") {
		glob = "**/" + glob
	}
	if strings.HasSuffix(glob, "/") {
		glob += "**/*"
	}
	return p.addGlobs(rule{owners: owners, excludes: excludes}, glob)
}

// addGlobs adds r for each glob. Braces are plain characters in CODEOWNERS.
func (p *parser) addGlobs(r rule, globs ...string) error {
	for _, glob := range globs {
		glob = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`).Replace(strings.TrimPrefix(glob, "/"))
		if !doublestar.ValidatePattern(glob) {
			return errors.New("its pattern is malformed")
		}
		// Large files have thousands of rules, and most fail at their first letters.
		prefix := glob[:strings.IndexAny(glob+"*", `*?[\`)]
		r.matches = func(path string) bool {
			return strings.HasPrefix(path, prefix) && doublestar.MatchUnvalidated(glob, path)
		}
		p.sections[p.section] = append(p.sections[p.section], r)
	}
	return nil
}

// addGitea makes each rule a section, since all that match count.
func (p *parser) addGitea(pattern string, owners []string) error {
	if len(owners) == 0 {
		return errors.New("it names no owner")
	}
	pattern, negated := strings.CutPrefix(giteaEscape().ReplaceAllString(pattern, "$1"), "!")
	_, err := regexp.Compile(pattern)
	if err != nil {
		return fmt.Errorf("patterns are regular expressions on Gitea, such as .* or docs/.*: %w", err)
	}
	re, err := regexp.Compile("^" + pattern + "$")
	if err != nil {
		return err
	}
	p.sections = append(p.sections, []rule{{owners: owners, matches: func(path string) bool { return re.MatchString(path) != negated }}})
	return nil
}
