package deps

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// install is a step of a setup command that only fills a dependency folder in dir.
type install struct {
	kind kind
	dir  string
}

var (
	assignments = regexp.MustCompile(`^(\w+=\S* )+`)
	changeDir   = regexp.MustCompile(`^cd ([\w./@-]+)$`)
	installers  = map[kind]*regexp.Regexp{
		node: regexp.MustCompile(`^((npm|pnpm|yarn|bun) (ci|i|install)|yarn)( -\S+)*$`),
		python: regexp.MustCompile(`^(\S*/)?(uv (sync|venv|pip (install|sync))|(poetry|pdm|pipenv) (install|sync)|` +
			`pip[\d.]* install|python[\d.]*(\.exe)? -m (pip install|venv))( |$)`),
		php: regexp.MustCompile(`^composer install( -\S+)*$`),
	}
	// elsewhere matches the flags that send an installer to another folder.
	elsewhere = regexp.MustCompile(` (-g|--(global|prefix|dir|cwd|directory|project|target|working-dir))\b`)
)

// parseInstalls returns the steps of a command that is nothing but well-known
// installers joined by &&, and otherwise nil. When in doubt nil is safe, since the command then runs.
func parseInstalls(command string) []install {
	var steps []install
	dir := "."
	for step := range strings.SplitSeq(strings.TrimSpace(command), "&&") {
		if strings.ContainsAny(step, ";|&()`\n") || elsewhere.MatchString(step) {
			return nil
		}
		step = assignments.ReplaceAllString(strings.Join(strings.Fields(step), " "), "")
		if m := changeDir.FindStringSubmatch(step); m != nil && !path.IsAbs(m[1]) {
			dir = path.Join(dir, m[1])
			continue
		}
		before := len(steps)
		for kind, installer := range installers {
			if installer.MatchString(step) {
				steps = append(steps, install{kind: kind, dir: dir})
			}
		}
		if len(steps) == before {
			return nil
		}
	}
	return steps
}

// setupKey returns what a run of the setup command is remembered by, or "" if
// there is no need for one because copies holds all that it would install.
func (s *slot) setupKey(copies []string) string {
	if strings.TrimSpace(s.spec.Setup) == "" {
		return ""
	}
	var kinds []kind
	allCopied := s.installs != nil
	for _, step := range s.installs {
		kinds = append(kinds, step.kind)
		filledByStep := func(name string) bool {
			return path.Dir(name) == step.dir && kindOf(join(s.spec.Project, name)) == step.kind
		}
		allCopied = allCopied && slices.ContainsFunc(copies, filledByStep)
	}
	declared := s.manifests.digest(s.dir, kinds)
	if allCopied && declared == s.manifests.digest(s.spec.Project, kinds) {
		return ""
	}
	return digest(s.spec.Setup, s.dir, declared)
}
