package configs

import (
	"path/filepath"
	"slices"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/files/ondisk"
)

// nearestFirst joins each name to the project's folder, the folders above it in its repository, and the home folder.
func nearestFirst(dir string, env Env, names ...string) []string {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	var folders []string
	for _, base := range append(ondisk.Ancestors(dir), env.Home()) {
		for _, name := range names {
			if folder := filepath.Join(base, name); !slices.Contains(folders, folder) {
				folders = append(folders, folder)
			}
		}
	}
	return folders
}

// SkillFolders returns the folders that may hold skills for the project in dir, nearest first.
func (c *Config) SkillFolders(dir string, env Env) []string {
	return append(nearestFirst(dir, env, "skills", ".agents/skills", ".claude/skills"), c.SkillDirs...)
}

const nativeAgents = ".agents/agents"

// AgentFolders returns the folders that may hold Markdown agent files for the project in dir, nearest first.
func AgentFolders(dir string, env Env) []string {
	paths := nearestFirst(dir, env, nativeAgents, ".claude/agents", ".opencode/agents", ".opencode/agent", ".github/agents")
	opencode := filepath.Join(filepath.Dir(env.ConfigDir()), "opencode")
	return append(paths, filepath.Join(opencode, "agents"), filepath.Join(opencode, "agent"), filepath.Join(env.Home(), ".copilot/agents"))
}

// importAgents adds the Markdown agent files. One with the name of a built-in type tunes it.
func (c *Config) importAgents(src Sources) {
	paths := AgentFolders(src.Dir, src.Env)
	folders := make([]agenttypes.Folder, len(paths))
	for i, path := range paths {
		native := filepath.Base(filepath.Dir(path)) == filepath.Dir(nativeAgents)
		folders[i] = agenttypes.Folder{Path: path, Native: native}
	}

	var imported map[string]agenttypes.Type
	imported, c.Problems = agenttypes.Import(folders)
	for name, t := range imported {
		builtin, ok := c.Agents[name]
		tunes := t.Extends == name || t.Extends == "" && name != agenttypes.Lead
		if ok && tunes {
			t.Extends = ""
			t = t.Over(builtin)
		}
		c.Agents[name] = t
	}
}
