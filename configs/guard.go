package configs

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/files/ondisk"
)

// guard decides which of a project's own settings need the user's trust, and have it.
type guard struct {
	c        *Config // as the layers below the project's leave it
	trustAll bool
	answers  answers
	top      string // the top folder of the project's repository
	// usersFile is the user's own configuration.
	usersFile string
	// usersServers are the MCP servers of that file that the project has not replaced.
	usersServers map[string]bool
}

func newGuard(c *Config, src Sources) *guard {
	folders := ondisk.Ancestors(src.project())
	answers := src.answers()
	answers.Trusted = append(answers.Trusted, src.Trusted...)
	return &guard{
		c:         c,
		trustAll:  src.Trust,
		answers:   answers,
		top:       folders[len(folders)-1],
		usersFile: src.usersFile(),
	}
}

// grant records a setting, and reports whether it is trusted. shown describes a value that is not
// text, a list of texts or a boolean. needed says that the setting is left out if it lacks trust.
func (g *guard) grant(key, origin string, value any, shown string, needed bool) bool {
	exact, _ := json.Marshal(value) // settings are plain data
	grant := Grant{Key: key, Value: shown, Origin: origin, ID: digest(key, string(exact))}
	switch v := value.(type) {
	case string:
		grant.Value = v
	case []string:
		grant.Value = "[" + strings.Join(v, ", ") + "]"
	case bool:
		grant.Value = string(exact)
	}
	grant.Trusted = g.trustAll || slices.Contains(g.answers.Trusted, grant.ID)
	grant.Declined = slices.Contains(g.answers.Declined, grant.ID)
	grant.Ignored = needed && !grant.Trusted
	g.c.Grants = append(g.c.Grants, grant)
	return grant.Trusted
}

func (g *guard) inside(path string) bool {
	rel, err := filepath.Rel(g.top, ondisk.Resolve(path))
	return err == nil && filepath.IsLocal(rel)
}

// noteCommands notes a type's command patterns, which count as rules where there is no sandbox.
func (g *guard) noteCommands(name string, t agenttypes.Type) {
	patterns := slices.DeleteFunc(t.Commands(), func(rule string) bool { return rule == "bash" })
	if len(patterns) > 0 {
		g.grant("agents."+name+".tools", t.Origins["tools"], patterns, "", false)
	}
}

// noteAgentFiles covers the commands that the project's Markdown agent files grant.
func (g *guard) noteAgentFiles(home string) {
	for _, name := range slices.Sorted(maps.Keys(g.c.Agents)) {
		t := g.c.Agents[name]
		if t.Source != agenttypes.Builtin && g.ownsAgentFile(t.Source, home) {
			g.noteCommands(name, t)
		}
	}
}

// ownsAgentFile reports whether a Markdown agent file is the project's, and not the user's.
func (g *guard) ownsAgentFile(path, home string) bool {
	const separator = string(filepath.Separator)
	if g.top == ondisk.Resolve(home) {
		return false
	}
	return strings.HasPrefix(ondisk.Resolve(filepath.Dir(path))+separator, g.top+separator)
}
