package walk

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"
)

// maxIncludes is how deep git itself follows included files.
const maxIncludes = 10

// A GitConfig is one of git's configuration files.
type GitConfig struct{ Path, Text string }

// UserConfigs returns the user's own configuration of git and what it includes, in rising order of precedence.
// getenv looks up a variable.
func UserConfigs(getenv func(string) string) []GitConfig {
	if file := getenv("GIT_CONFIG_GLOBAL"); file != "" {
		return readConfig(file, getenv, 0)
	}
	return slices.Concat(readConfig(inConfigHome(getenv, "config"), getenv, 0), readConfig(expand("~/.gitconfig", "", getenv), getenv, 0))
}

// RepositoryConfigs returns the configuration of the repository at top, of its worktrees and of its submodules, and what those include.
func RepositoryConfigs(top string, getenv func(string) string) (configs []GitConfig) {
	for todo := []string{commonDir(top)}; len(todo) > 0; todo = todo[1:] {
		dir := todo[0]
		configs = append(configs, readConfig(filepath.Join(dir, "config"), getenv, 0)...)
		configs = append(configs, readConfig(filepath.Join(dir, "config.worktree"), getenv, 0)...)
		// The name of a submodule may have slashes, so folders that are no repositories lie between.
		isRepository := readSmall(filepath.Join(dir, "HEAD"), os.Stat) != ""
		entries, _ := os.ReadDir(dir) // git could not read them either
		for _, e := range entries {
			if e.IsDir() && (!isRepository || e.Name() == "modules" || e.Name() == "worktrees") {
				todo = append(todo, filepath.Join(dir, e.Name()))
			}
		}
	}
	return configs
}

// Worktrees returns the tops of the working trees of the repository at top, except for those that have been deleted.
func Worktrees(top string) (tops []string) {
	common := commonDir(top)
	if filepath.Base(common) == ".git" {
		tops = append(tops, filepath.Dir(common))
	}
	entries, _ := os.ReadDir(filepath.Join(common, "worktrees")) // most repositories have none
	for _, e := range entries {
		dir := filepath.Join(common, "worktrees", e.Name())
		link := strings.TrimSpace(readSmall(filepath.Join(dir, "gitdir"), os.Stat))
		dotGit := joinUnlessAbs(dir, link)
		if link != "" && ondisk.Exists(dotGit) {
			tops = append(tops, filepath.Dir(dotGit))
		}
	}
	return tops
}

// readConfig returns a file and all that it includes, whatever the condition.
func readConfig(file string, getenv func(string) string, depth int) []GitConfig {
	config := GitConfig{Path: file, Text: readSmall(file, os.Stat)}
	if config.Text == "" || depth > maxIncludes {
		return nil
	}
	configs := []GitConfig{config}
	for _, included := range config.values("include", "path") {
		configs = append(configs, readConfig(expand(included, filepath.Dir(file), getenv), getenv, depth+1)...)
	}
	return configs
}

// values returns those of a key in the sections whose names start with section. Both are in lower case.
func (c GitConfig) values(section, key string) (values []string) {
	inSection := false
	for line := range strings.Lines(c.Text) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") {
			inSection = strings.HasPrefix(strings.ToLower(line[1:]), section)
			_, line, _ = strings.Cut(line, "]")
		}
		name, value, _ := strings.Cut(line, "=")
		if inSection && strings.EqualFold(strings.TrimSpace(name), key) {
			value, _, _ = strings.Cut(strings.ReplaceAll(value, " ;", " #"), " #")
			values = append(values, strings.Trim(value, " \t\""))
		}
	}
	return values
}

// expand returns the path that a setting in the folder dir names.
func expand(path, dir string, getenv func(string) string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(cmp.Or(getenv("HOME"), getenv("USERPROFILE"), os.DevNull), rest)
	}
	return joinUnlessAbs(dir, path)
}

func joinUnlessAbs(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func inConfigHome(getenv func(string) string, name string) string {
	return filepath.Join(cmp.Or(getenv("XDG_CONFIG_HOME"), expand("~/.config", "", getenv)), "git", name)
}

// ForUser returns the [Walker] that also obeys the user's global ignore file, for the project in dir.
func ForUser(dir string, getenv func(string) string) Walker {
	top := Top(dir)
	file := inConfigHome(getenv, "ignore")
	for _, config := range append(UserConfigs(getenv), readConfig(filepath.Join(commonDir(top), "config"), getenv, 0)...) {
		for _, value := range config.values("core", "excludesfile") {
			file = expand(value, top, getenv)
		}
	}
	return Walker{global: readSmall(file, os.Stat)}
}

// Top returns the top of the repository that the folder at the absolute path dir belongs to, or else dir.
func Top(dir string) string {
	top, _ := Walker{}.enclosing(dir)
	return top
}
