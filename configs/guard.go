package configs

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/text/secret"
)

// guard decides which of a project's own settings need the user's trust, and have it.
type guard struct {
	c       *Config // as the layers below the project's leave it
	all     bool
	answers answers
	top     string // of the project's repository
	// usersFile is the user's own configuration.
	usersFile string
	// usersServers are the MCP servers of that file that the project has not replaced.
	usersServers map[string]bool
}

func newGuard(c *Config, src Sources) *guard {
	folders := ondisk.Ancestors(src.project())
	answers := src.answers()
	answers.Trusted = append(answers.Trusted, src.Trusted...)
	return &guard{c: c, all: src.Trust, answers: answers, usersFile: src.usersFile(), top: folders[len(folders)-1]}
}

// grant notes a setting, and reports whether it is trusted. shown defaults to the value.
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
	grant.Trusted = g.all || slices.Contains(g.answers.Trusted, grant.ID)
	grant.Declined, grant.Ignored = slices.Contains(g.answers.Declined, grant.ID), needed && !grant.Trusted
	g.c.Grants = append(g.c.Grants, grant)
	return grant.Trusted
}

func (g *guard) inside(path string) bool {
	rel, err := filepath.Rel(g.top, ondisk.Resolve(path))
	return err == nil && filepath.IsLocal(rel)
}

// noteCommands notes a type's command patterns, which count as rules where there is no sandbox.
func (g *guard) noteCommands(name string, t agenttypes.Type) {
	if patterns := slices.DeleteFunc(t.Commands(), func(rule string) bool { return rule == "bash" }); len(patterns) > 0 {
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
	return g.top != ondisk.Resolve(home) && strings.HasPrefix(ondisk.Resolve(filepath.Dir(path))+string(filepath.Separator), g.top+string(filepath.Separator))
}

// screen returns the project's file without the settings that lack trust.
func (g *guard) screen(file string, node *yamltree.Node) (*yamltree.Node, error) {
	var own Config
	if err := yamltree.Decode(file, node, &own); err != nil {
		return nil, err
	}
	check := func(weakens bool, value any, shown string, path ...string) {
		key := strings.Join(path, ".")
		if weakens && !g.grant(key, own.Origins[key], value, shown, true) {
			node = node.Without(path...)
		}
	}
	lost := map[string]bool{} // providers
	for _, name := range slices.Sorted(maps.Keys(own.Providers)) {
		check(true, own.Providers[name], own.Providers[name].summary(), "providers", name)
		_, users := g.c.Providers[name]
		lost[name] = !users && node.Get("providers").Get(name) == nil
	}
	// A local model is a stranger's file, read by a program outside the sandbox.
	checkModels := func(models []string, path ...string) {
		from := func(match func(prefix string) bool) bool {
			return slices.ContainsFunc(models, func(model string) bool { prefix, _, ok := strings.Cut(model, "/"); return ok && match(prefix) })
		}
		check(from(func(prefix string) bool { return prefix == "local" }), strings.Join(models, ", "), "", path...)
		if from(func(prefix string) bool { return lost[prefix] }) {
			node = node.Without(path...)
		}
	}
	checkModels([]string{own.Model}, "model")
	checkModels(own.Fallback, "fallback")
	for _, name := range slices.Sorted(maps.Keys(own.Models)) {
		check(strings.HasPrefix(name, "local/"), name, "", "models", name)
	}
	outside := func(path string) bool { return !g.inside(g.c.locate(file, path)) }
	for _, name := range slices.Sorted(maps.Keys(own.Agents)) {
		t := own.Agents[name]
		checkModels([]string{t.Model}, "agents", name, "model")
		checkModels(t.Fallback, "agents", name, "fallback")
		checkModels(t.RungModels(), "agents", name, "escalate")
		check(t.Network != nil && *t.Network, true, "", "agents", name, "network")
		check(t.PromptFile != "" && outside(t.PromptFile), t.PromptFile, "", "agents", name, "prompt_file")
		if users := g.c.Agents[name]; strings.HasPrefix(users.Origins["tools"], g.usersFile+":") && slices.ContainsFunc(t.Tools, func(tool string) bool { return !slices.Contains(users.Tools, tool) }) {
			check(true, t.Tools, "", "agents", name, "tools")
		} else {
			g.noteCommands(name, t)
		}
	}
	node = g.screenServers(&own, node)
	s := own.Sandbox
	check(slices.ContainsFunc(own.SkillDirs, outside), own.SkillDirs, "", "skill_dirs")
	check(s.Mode == SandboxOff || s.Mode == SandboxAuto && g.c.Sandbox.Mode == SandboxRequired, s.Mode, "", "sandbox", "mode")
	check(s.Network, true, "", "sandbox", "network")
	check(len(s.Writable) > 0, s.Writable, "", "sandbox", "writable")
	check(len(s.Env) > 0, s.Env, "", "sandbox", "env")
	check(len(own.Permissions.Allow) > 0, own.Permissions.Allow, "", "permissions", "allow")
	for _, point := range own.Hooks.points() {
		check(len(*point.hooks) > 0, *point.hooks, describeHooks(*point.hooks), "hooks", point.key)
	}
	check(own.Workspace.Mode == "inplace", own.Workspace.Mode, "", "workspace", "mode")
	check(own.Workspace.Setup != "", own.Workspace.Setup, "", "workspace", "setup")
	check(own.Verify.Network, true, "", "verify", "network")
	if own.Verify.Command != "" {
		// The user's own network key was meant for the user's own command.
		open := g.c.Verify.Network && node.Get("verify").Get("network") == nil
		if !g.grant("verify.command", own.Origins["verify.command"], own.Verify.Command, "", open) && open {
			node = node.Without("verify")
		}
	}
	return node, nil
}

// summary says where requests would go, and which of the user's variables would go with them.
func (p Provider) summary() string {
	s := secret.CleanURL(p.BaseURL)
	if p.Extends != "" {
		s += " with the key of " + p.Extends
	}
	if p.BaseURLEnv != "" {
		s += " at $" + p.BaseURLEnv
	}
	if names := p.Variables(); len(names) > 0 {
		s += " with $" + strings.Join(names, ", $")
	}
	return strings.TrimSpace(s)
}
