package gitstore

import (
	"context"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

// This file finds the files of the user's tree that their git runs or obeys without being asked.

var (
	// commandSetting matches the keys of git's configuration whose value is a command.
	commandSetting = text.Regexp(`^alias\.|\.(command|cmd|clean|smudge|process|driver|textconv|helper|program|external|fsmonitor|sshcommand|editor|pager|askpass)$`)
	includeSetting = text.Regexp(`^include(if\..*)?\.path$`)
	pathWord       = text.Regexp(`[^\s"'=;|&()<>!{}$` + "`" + `]+`)
	// agentSettings matches the files from which other vendors' agents take hooks and plugins.
	agentSettings = text.Regexp(`(?i)(^|/)(\.claude/settings(\.local)?\.json$|\.codex/(config\.toml|hooks\.json)$|\.gemini/settings\.json$|opencode\.jsonc?$|\.opencode/(plugins?|tools?)/)`)
	// agentCommand matches the command of a hook in the JSON of such a file.
	agentCommand = text.Regexp(`"command"\s*:\s*("(\\.|[^"\\])*")`)
	// scriptName tells what a hook runs from the sources and manifests that it only looks at.
	scriptName = text.Regexp(`(^|/)[^./]+$|\.(sh|bash|zsh|py|[cm]?js|rb|pl|ps1|bat|cmd|ya?ml)$`)
)

// managerSettings are the files that hold the commands of hook managers, by a word in the hooks that each installs.
var managerSettings = map[string]*regexp.Regexp{
	"lefthook":    regexp.MustCompile(`^(\.config/)?\.?lefthook(-local)?[./]`),
	"pre-commit":  regexp.MustCompile(`^\.pre-commit-config\.ya?ml$`),
	"lint-staged": regexp.MustCompile(`(^|/)(\.lintstagedrc|lint-staged\.config\.)`),
	"overcommit":  regexp.MustCompile(`^(\.overcommit\.yml$|\.git-hooks/)`),
}

// autorun is what one repository runs. Its paths are absolute, in lower case, and lead through no link.
type autorun struct {
	top, home string
	places    []string
	settings  []*regexp.Regexp
}

// Autorun returns the files that from..to adds or alters, and that would then run with the user's rights unasked: git's
// hooks, and what those, git's configuration or commands name. The commands run in the project's folder.
// A file counts even if a later commit restores it, since hooks may run in a checkout of each, and the later one may be undone.
func (s *Store) Autorun(ctx context.Context, from, to string, commands []string) ([]string, error) {
	written, err := s.everWritten(ctx, from, to)
	if err != nil {
		return nil, err
	}
	byRepository := map[string]*autorun{}
	var found []string
	for _, p := range written {
		top := filepath.Join(s.top, s.repositoryAround(p))
		if byRepository[top] == nil {
			byRepository[top], err = s.readAutorun(ctx, top, commands)
			if err != nil {
				return nil, err
			}
		}
		if byRepository[top].has(filepath.Join(s.top, p)) {
			found = append(found, p)
		}
	}
	return found, nil
}

// everWritten returns the paths that from..to, or any of its commits, adds or alters.
func (s *Store) everWritten(ctx context.Context, from, to string) ([]string, error) {
	deltas, err := s.diff(ctx, from, to)
	if err != nil || from == to {
		return nil, err
	}
	deltas = slices.DeleteFunc(deltas, func(d delta) bool { return !d.to.exists() })
	paths, err := s.own.list(ctx, "log", "-z", "--first-parent", "-m", "--format=", "--name-only", "--no-renames", "--diff-filter=d", from+".."+to, "--")
	return setOf(append(paths, pathsOf(deltas)...)).sorted(), err
}

// repositoryAround returns the folder of the innermost nested repository that holds p, or "." if there is none.
func (s *Store) repositoryAround(p string) string {
	dir := path.Dir(p)
	for dir != "." && !exists(filepath.Join(s.top, dir, ".git")) {
		dir = path.Dir(dir)
	}
	return dir
}

func (s *Store) readAutorun(ctx context.Context, top string, commands []string) (*autorun, error) {
	a := &autorun{top: top, home: s.home(), settings: []*regexp.Regexp{agentSettings()}}
	for _, command := range commands {
		a.addScripts(filepath.Join(s.top, s.prefix), command)
	}
	a.addAgentHooks(top)
	a.addAgentHooks(filepath.Join(s.top, s.prefix))
	if !exists(filepath.Join(top, ".git")) {
		return a, nil
	}
	g := s.plain.in(top)
	g.flags = nil // they would hide the user's own settings, and neither command runs any
	entries, err := g.list(ctx, "config", "-z", "--list", "--show-origin")
	if err != nil {
		return nil, err
	}
	// Each entry is an origin, and then a key and a value with a newline between them.
	for ; len(entries) >= 2; entries = entries[2:] {
		key, value, _ := strings.Cut(entries[1], "\n")
		origin := a.locate(top, strings.TrimPrefix(entries[0], "file:"))
		a.add(origin)
		if includeSetting().MatchString(key) {
			a.add(a.locate(filepath.Dir(origin), value))
		} else if commandSetting().MatchString(key) {
			a.addScripts(top, value)
		}
	}
	hooks, err := g.line(ctx, "rev-parse", "--git-path", "hooks")
	if err != nil {
		return nil, err
	}
	hooks = a.locate(top, hooks)
	a.addHooks(hooks)
	if filepath.Base(hooks) == "_" { // husky's, which passes each event on to the folder above
		a.addHooks(filepath.Dir(hooks))
	}
	return a, nil
}

func (a *autorun) locate(dir, name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return filepath.Join(a.home, rest)
	}
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}

// add takes in a file or folder, and what it links to, even if that is yet to be made.
func (a *autorun) add(file string) {
	places := []string{file, resolve(file)}
	if target, err := os.Readlink(file); err == nil {
		places = append(places, resolve(a.locate(resolve(filepath.Dir(file)), target)))
	}
	for _, place := range places {
		a.places = append(a.places, strings.ToLower(place))
	}
}

func (a *autorun) addHooks(folder string) {
	a.add(folder)
	entries, _ := os.ReadDir(folder) // without the folder there are no hooks yet
	for _, entry := range entries {
		hook := filepath.Join(folder, entry.Name())
		if info, err := os.Stat(hook); strings.HasSuffix(hook, ".sample") || err == nil && !info.Mode().IsRegular() {
			continue
		}
		a.add(hook)
		script, _ := os.ReadFile(hook) // git cannot run what cannot be read
		a.addScripts(a.top, string(script))
	}
}

// addAgentHooks takes in the scripts that other vendors' agents run when they are started in dir.
func (a *autorun) addAgentHooks(dir string) {
	for _, name := range []string{".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json", ".gemini/settings.json"} {
		settings, _ := os.ReadFile(filepath.Join(dir, name)) // most projects have none
		for _, match := range agentCommand().FindAllSubmatch(settings, -1) {
			var command string
			if json.Unmarshal(match[1], &command) == nil {
				a.addScripts(dir, command)
			}
		}
	}
}

// addScripts takes in the scripts that a command, which runs in dir, names.
func (a *autorun) addScripts(dir, command string) {
	for line := range strings.Lines(command) {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		for _, word := range pathWord().FindAllString(line, -1) {
			if settings := managerSettings[path.Base(word)]; settings != nil {
				a.settings = append(a.settings, settings)
			}
			if !scriptName().MatchString(word) {
				continue
			}
			a.addScript(a.locate(dir, word))
			// The word may start with a variable or a substitution that stands for the folder.
			if _, rest, ok := strings.Cut(word, "/"); ok {
				a.addScript(filepath.Join(dir, rest))
			}
		}
	}
}

// addScript takes in a file that exists, or that has the extension of a script, and what a shell script names in its turn.
func (a *autorun) addScript(file string) {
	info, err := os.Stat(file)
	isScript := err == nil && !info.IsDir() || err != nil && filepath.Ext(file) != ""
	if !isScript || slices.Contains(a.places, strings.ToLower(file)) {
		return
	}
	a.add(file)
	if err == nil && info.Mode().IsRegular() && filepath.Ext(file) == ".sh" {
		script, _ := os.ReadFile(file) // no shell could run it either
		a.addScripts(a.top, string(script))
		a.addScripts(filepath.Dir(file), string(script))
	}
}

// has reports whether file is one of the places, lies in one, or would take the place of a folder on the way to one.
func (a *autorun) has(file string) bool {
	rel, _ := below(a.top, file)
	if slices.ContainsFunc(a.settings, func(settings *regexp.Regexp) bool { return settings.MatchString(rel) }) {
		return true
	}
	file = strings.ToLower(file)
	return !strings.HasSuffix(file, ".md") && slices.ContainsFunc(a.places, func(place string) bool {
		_, inside := below(place, file)
		_, onTheWay := below(file, place)
		return place == file || inside || onTheWay
	})
}
