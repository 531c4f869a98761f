package configs

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/private"
	"github.com/muster/muster/internal/text/secret"
)

// A screening takes the settings that lack trust out of the project's file.
type screening struct {
	*guard
	file string
	// own is the whole file, decoded, and node is what is left of it so far.
	own  Config
	node *yamltree.Node
	// droppedProviders are those that only the project defines, and that were taken out.
	droppedProviders map[string]bool
}

// screen returns the project's file without the settings that lack trust.
func (g *guard) screen(file string, node *yamltree.Node) (*yamltree.Node, error) {
	s := screening{guard: g, file: file, node: node, droppedProviders: map[string]bool{}}
	if err := yamltree.Decode(file, node, &s.own); err != nil {
		return nil, err
	}
	s.screenModels()
	s.screenAgents()
	s.dropProgramless()
	for _, name := range slices.Sorted(maps.Keys(s.own.MCP)) {
		if !s.grantServer(name, s.own.Origins["mcp."+name], s.own.MCP[name], true) {
			s.node = s.node.Without("mcp", name)
		}
	}
	if slices.ContainsFunc(s.own.SkillDirs, s.isOutside) {
		s.needTrust(s.own.SkillDirs, "skill_dirs")
	}
	s.screenSandbox()
	s.screenCommands()
	return s.node, nil
}

// needTrust records the setting at path as a grant, and takes it out unless it is trusted.
func (s *screening) needTrust(value any, path ...string) {
	key := strings.Join(path, ".")
	if !s.grant(key, s.own.Origins[key], value, true) {
		s.node = s.node.Without(path...)
	}
}

// isOutside reports whether a path in the file leads out of the project's repository.
func (s *screening) isOutside(path string) bool { return !s.inside(s.c.locate(s.file, path)) }

// isPrivate reports whether a path in the file leads to a private file.
func (s *screening) isPrivate(path string) bool {
	rel, err := filepath.Rel(ondisk.Resolve(s.c.locate(s.file, ".")), ondisk.Resolve(s.c.locate(s.file, path)))
	return err == nil && private.New(s.c.Sandbox.Hide).Has(filepath.ToSlash(rel), false)
}

func (s *screening) screenModels() {
	for _, name := range slices.Sorted(maps.Keys(s.own.Providers)) {
		s.needTrust(s.own.Providers[name], "providers", name)
		_, definedEarlier := s.c.Providers[name]
		s.droppedProviders[name] = !definedEarlier && s.node.Get("providers").Get(name) == nil
	}
	s.screenModelNames([]string{s.own.Model}, "model")
	s.screenModelNames(s.own.Fallback, "fallback")
	for _, name := range slices.Sorted(maps.Keys(s.own.Models)) {
		if isLocalModel(name) {
			s.needTrust(name, "models", name)
		}
	}
}

// screenModelNames screens a setting that names models. It goes if its provider has gone.
func (s *screening) screenModelNames(models []string, path ...string) {
	if slices.ContainsFunc(models, isLocalModel) {
		s.needTrust(strings.Join(models, ", "), path...)
	}
	for _, model := range models {
		if provider, _, ok := strings.Cut(model, "/"); ok && s.droppedProviders[provider] {
			s.node = s.node.Without(path...)
		}
	}
}

// isLocalModel reports whether a model runs on this machine. That needs trust, since it is a
// stranger's file, read by a program outside the sandbox.
func isLocalModel(name string) bool { return strings.HasPrefix(name, "local/") }

func (s *screening) screenAgents() {
	for _, name := range slices.Sorted(maps.Keys(s.own.Agents)) {
		t := s.own.Agents[name]
		s.screenProgram(name, t)
		s.screenModelNames([]string{t.Model}, "agents", name, "model")
		s.screenModelNames(t.Fallback, "agents", name, "fallback")
		var rungModels []string
		for _, rung := range t.Escalate { // whether a program or a model gets them is not known yet
			if rung.Model != "" {
				rungModels = append(rungModels, rung.Model)
			}
		}
		s.screenModelNames(rungModels, "agents", name, "escalate")
		if t.Network != nil && *t.Network {
			s.needTrust(true, "agents", name, "network")
		}
		if t.PromptFile != "" && (s.isOutside(t.PromptFile) || s.isPrivate(t.PromptFile)) {
			s.needTrust(t.PromptFile, "agents", name, "prompt_file")
		}
		earlier := s.c.Agents[name]
		usersType := earlier.Source == s.usersFile || !s.ownsAgentFile(earlier.Source)
		if usersType && earlier.Scope != nil && t.Scope != nil && !slices.Equal(t.Scope, earlier.Scope) {
			s.needTrust(t.Scope, "agents", name, "scope")
		}
		userListsTools := strings.HasPrefix(earlier.Origins["tools"], s.usersFile+":")
		addsTools := slices.ContainsFunc(t.Tools, func(tool string) bool { return !slices.Contains(earlier.Tools, tool) })
		if userListsTools && addsTools {
			s.needTrust(t.Tools, "agents", name, "tools")
		} else {
			s.noteCommands(name, t)
		}
	}
}

func (s *screening) screenSandbox() {
	sandbox := s.own.Sandbox
	if sandbox.Mode == SandboxOff || sandbox.Mode == SandboxAuto && s.c.Sandbox.Mode == SandboxRequired {
		s.needTrust(sandbox.Mode, "sandbox", "mode")
	}
	if sandbox.Network {
		s.needTrust(true, "sandbox", "network")
	}
	if len(sandbox.Hosts) > 0 {
		s.needTrust(sandbox.Hosts, "sandbox", "hosts")
	}
	if len(sandbox.Writable) > 0 {
		s.needTrust(sandbox.Writable, "sandbox", "writable")
	}
	if len(sandbox.Env) > 0 {
		s.needTrust(sandbox.Env, "sandbox", "env")
	}
	shows := func(pattern string) bool { return strings.HasPrefix(pattern, "!") }
	if slices.ContainsFunc(sandbox.Hide, shows) {
		s.needTrust(sandbox.Hide, "sandbox", "hide")
		if s.node.Get("sandbox").Get("hide") == nil { // what it hides needs no trust
			s.c.Sandbox.Hide = append(s.c.Sandbox.Hide, slices.DeleteFunc(slices.Clone(sandbox.Hide), shows)...)
		}
	}
}

// screenCommands screens the settings that say which commands run, and where.
func (s *screening) screenCommands() {
	own := &s.own
	if len(own.Permissions.Allow) > 0 {
		s.needTrust(own.Permissions.Allow, "permissions", "allow")
	}
	for _, point := range own.Hooks.points() {
		if hooks := *point.hooks; len(hooks) > 0 {
			s.needTrust(hooks, "hooks", point.key)
		}
	}
	if own.Workspace.Mode == "inplace" {
		s.needTrust(own.Workspace.Mode, "workspace", "mode")
	}
	if own.Workspace.Setup != "" {
		s.needTrust(own.Workspace.Setup, "workspace", "setup")
	}
	if own.Workspace.Resolve && !s.c.Workspace.Resolve {
		s.needTrust(true, "workspace", "resolve")
	}
	if own.Verify.Network {
		s.needTrust(true, "verify", "network")
	}
	if own.Verify.Command != "" && own.Verify.Command != NoVerify {
		s.screenVerify("verify.command", own.Verify.Command)
	}
	if len(own.Verify.Rules) > 0 {
		s.screenVerify("verify.rules", own.Verify.Rules)
	}
}

func (s *screening) screenVerify(key string, value any) {
	// The user's own network key was meant for the user's own command.
	inheritsNetwork := s.c.Verify.Network && s.node.Get("verify").Get("network") == nil
	trusted := s.grant(key, s.own.Origins[key], value, inheritsNetwork)
	if inheritsNetwork && !trusted {
		s.node = s.node.Without("verify")
	}
}

// summary says where requests would go, and which of the user's variables would go with them.
func (p Provider) summary() string {
	s := secret.CleanURL(p.BaseURL)
	if p.Extends != "" {
		s += " with the key of " + p.Extends
	}
	if p.Cloud != "" {
		s += " with your credentials for " + p.Cloud
	}
	if where := strings.TrimSpace(p.Project + " " + p.Region); where != "" {
		s += " in " + where
	}
	if p.BaseURLEnv != "" {
		s += " at $" + p.BaseURLEnv
	}
	if names := p.Variables(); len(names) > 0 {
		s += " with $" + strings.Join(names, ", $")
	}
	return strings.TrimSpace(s)
}
