package configs

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/text"
)

// Grant is a setting in a project's own files that gives the project more than a stranger should have.
type Grant struct {
	Key string `json:"key"`
	// Value is fit to show: it holds no secret.
	Value string `json:"value"`
	// Origin is "file:line".
	Origin string `json:"source"`
	// Trusted and Declined are the user's answers about this key with this value.
	Trusted  bool `json:"trusted"`
	Declined bool `json:"-"`
	// Ignored says that it was left out for lack of trust. A command that a project
	// names is not: it needs trust only where it would run outside the sandbox.
	Ignored bool `json:"ignored"`
	// ID stands for this key with this value.
	ID string `json:"-"`
}

// Ignored returns the grants that were left out.
func (c *Config) Ignored() []Grant {
	return slices.DeleteFunc(slices.Clone(c.Grants), func(g Grant) bool { return !g.Ignored })
}

// Trusts reports whether the user stands behind the setting at origin:
// it is not from the project's files, or it is trusted.
func (c *Config) Trusts(origin string) bool {
	return !slices.ContainsFunc(c.Grants, func(g Grant) bool { return g.Origin == origin && !g.Trusted })
}

// answers is what the user has said about one project's grants, by digest.
type answers struct {
	Version  int      `json:"version"`
	Project  string   `json:"project"`
	Trusted  []string `json:"trusted"`
	Declined []string `json:"declined"`
}

func (s Sources) project() string {
	dir, _ := filepath.Abs(s.Dir) // it fails only if the current folder is gone
	return ondisk.Resolve(dir)
}

func (s Sources) trustFile() string {
	return filepath.Join(s.Env.StateDir(), "trust", text.Digest(s.project())[:24]+".json")
}

// answers returns none if the record is missing or damaged, which errs on the safe side.
func (s Sources) answers() (a answers) {
	data, err := os.ReadFile(s.trustFile())
	if err != nil || json.Unmarshal(data, &a) != nil {
		return answers{}
	}
	return a
}

// SaveTrust stores the Trusted and Declined marks of grants as all that the user has said
// about the project in src.Dir. An answer holds for as long as that setting keeps its value.
func SaveTrust(src Sources, grants []Grant) error {
	a := answers{Version: 1, Project: src.project()}
	for _, g := range grants {
		if g.Trusted {
			a.Trusted = append(a.Trusted, g.ID)
		} else if g.Declined {
			a.Declined = append(a.Declined, g.ID)
		}
	}
	if err := a.save(src.trustFile()); err != nil {
		return fmt.Errorf("record what is trusted: %w; set XDG_STATE_HOME to a folder that you can write, or pass --trust", err)
	}
	return nil
}

func (a answers) save(path string) error {
	data, _ := json.Marshal(a) // it holds only texts and a number
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

// guard decides which of a project's own settings need the user's trust, and have it.
type guard struct {
	c       *Config // as the layers below the project's leave it
	src     Sources
	answers answers
	top     string // the top folder of the project's repository
	// usersFile is the user's own configuration, and projectFile the project's.
	usersFile, projectFile string
	// usersServers are the MCP servers of that file that the project has not replaced.
	usersServers map[string]bool
}

func newGuard(c *Config, src Sources, usersFile, projectFile string) *guard {
	folders := ondisk.Ancestors(src.project())
	return &guard{
		c:           c,
		src:         src,
		answers:     src.answers(),
		top:         folders[len(folders)-1],
		usersFile:   usersFile,
		projectFile: projectFile,
	}
}

// grant records a setting, and reports whether it is trusted. needed says that the setting is left out if it lacks trust.
func (g *guard) grant(key, origin string, value any, needed bool) bool {
	exact, _ := json.Marshal(value) // settings are plain data
	grant := Grant{Key: key, Value: describe(value), Origin: origin, ID: text.Digest(key, string(exact))}
	grant.Trusted = g.src.Trust || slices.Contains(g.src.Trusted, grant.ID) || slices.Contains(g.answers.Trusted, grant.ID)
	grant.Declined = slices.Contains(g.answers.Declined, grant.ID)
	grant.Ignored = needed && !grant.Trusted
	g.c.Grants = append(g.c.Grants, grant)
	return grant.Trusted
}

// describe returns the [Grant.Value] of a setting.
func describe(value any) string {
	var lines []string
	switch v := value.(type) {
	case Provider:
		return v.summary()
	case MCPServer:
		return v.summary()
	case []string:
		return "[" + strings.Join(v, ", ") + "]"
	case []VerifyRule:
		for _, rule := range v {
			lines = append(lines, rule.Command)
		}
	case []Hook:
		for _, hook := range v {
			if hook.Sandbox != nil && !*hook.Sandbox {
				hook.Command += " (outside the sandbox)"
			}
			lines = append(lines, hook.Command)
		}
	case string, bool:
		return fmt.Sprint(v)
	}
	return strings.Join(lines, "\n")
}

func (g *guard) inside(path string) bool {
	rel, err := filepath.Rel(g.top, ondisk.Resolve(path))
	return err == nil && filepath.IsLocal(rel)
}

// noteCommands notes a type's command patterns, which count as rules where there is no sandbox.
func (g *guard) noteCommands(name string, t agenttypes.Type) {
	patterns := slices.DeleteFunc(t.Commands(), func(rule string) bool { return rule == "bash" })
	if len(patterns) > 0 {
		g.grant("agents."+name+".tools", t.Origins["tools"], patterns, false)
	}
}

// noteAgentFiles covers the commands that the project's Markdown agent files grant.
func (g *guard) noteAgentFiles() {
	for _, name := range slices.Sorted(maps.Keys(g.c.Agents)) {
		t := g.c.Agents[name]
		if t.Source != agenttypes.Builtin && g.ownsAgentFile(t.Source) {
			g.noteCommands(name, t)
		}
	}
}

// ownsAgentFile reports whether a Markdown agent file is the project's, and not the user's.
func (g *guard) ownsAgentFile(path string) bool {
	const separator = string(filepath.Separator)
	if g.top == ondisk.Resolve(g.src.Env.Home()) {
		return false
	}
	return strings.HasPrefix(ondisk.Resolve(filepath.Dir(path))+separator, g.top+separator)
}
