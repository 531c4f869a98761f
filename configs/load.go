package configs

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/textfile"
)

//go:embed default.yaml
var defaults string

// Default returns the built-in settings. The caller owns the result.
func Default() *Config {
	c := &Config{Providers: presets(), MCP: map[string]MCPServer{}, UnusableMCP: map[string]string{}}
	if err := c.Merge(agenttypes.Builtin, defaults); err != nil {
		panic(err) // the file is embedded, and tested
	}
	return c
}

// Sources says where [Load] looks.
type Sources struct {
	// Dir is the project's folder.
	Dir string
	// File, if set, must exist, and wins over the user's and the project's files.
	File string
	// Env is the environment; nil is that of this process.
	Env Env
	// Trust takes all of the project's settings, whatever [SaveTrust] has stored.
	Trust bool
	// Trusted takes those with these values of [Grant.ID].
	Trusted []string
}

// FindUsersFile returns the path of the user's own settings, which need not exist.
func FindUsersFile(env Env) (string, error) {
	return findFile(env.ConfigDir(), usersFileName, "config.yaml")
}

// Load lays Markdown agent files, the user's file, the project's [MCPFile] and [ProjectFile], src.File and the
// environment over the defaults, in that order. It leaves out the project's [Grant]s that lack the user's trust.
// An error names the file and line, and the accepted values.
func Load(src Sources) (*Config, error) {
	usersFile, usersErr := FindUsersFile(src.Env)
	projectFile, projectErr := FindProjectFile(src.Dir)
	if err := errors.Join(usersErr, projectErr); err != nil {
		return nil, err
	}
	c := Default()
	c.env = src.Env
	c.importAgents(src)
	g := newGuard(c, src, usersFile, projectFile)
	g.noteAgentFiles()
	if err := c.loadFile(usersFile, src, nil); err != nil {
		return nil, err
	}
	g.readMCPFile(filepath.Join(src.Dir, MCPFile))
	if err := c.loadFile(projectFile, src, g); err != nil {
		return nil, err
	}
	if src.File != "" {
		source, err := textfile.ReadNamed(src.File)
		if err != nil {
			return nil, fmt.Errorf("read the configuration: %w", err)
		}
		if err := c.Merge(src.File, source); err != nil {
			return nil, err
		}
		c.File = c.locate(src.File, filepath.Base(src.File))
		c.Files = append(c.Files, c.File)
	}
	g.screenMCPTools()
	if model := src.Env.Get("MUSTER_MODEL"); model != "" {
		c.Model = model
		c.Origins["model"] = "MUSTER_MODEL"
	}
	return c, nil
}

// loadFile lays the file at path over c, unless it is absent or is src.File, which comes later.
// g screens the file, and is nil for one that needs no trust.
func (c *Config) loadFile(path string, src Sources, g *guard) error {
	source, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) || sameFile(path, src.File) {
		return nil
	}
	if err != nil {
		return err
	}
	node, err := yamltree.ParseTyped(path, source)
	if err != nil {
		return err
	}
	if g != nil {
		node, err = g.screen(path, node)
		if err != nil {
			return err
		}
	}
	if err := c.merge(path, node); err != nil {
		return err
	}
	c.Files = append(c.Files, c.locate(path, filepath.Base(path)))
	return nil
}

func sameFile(a, b string) bool {
	x, errA := os.Stat(a)
	y, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(x, y)
}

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

// SkillFolderNames returns the places for skills below a project's folder or the home folder.
func SkillFolderNames() []string { return []string{"skills", ".agents/skills", ".claude/skills"} }

// SkillFolders returns the folders that may hold skills for the project in dir, nearest first.
func (c *Config) SkillFolders(dir string, env Env) []string {
	return append(nearestFirst(dir, env, SkillFolderNames()...), c.SkillDirs...)
}

const nativeAgents = ".agents/agents"

// AgentFolders returns the folders that may hold Markdown agent files for the project in dir, nearest first.
func AgentFolders(dir string, env Env) []string {
	paths := nearestFirst(dir, env, nativeAgents, ".claude/agents", ".opencode/agents", ".opencode/agent", ".github/agents")
	opencode := filepath.Join(filepath.Dir(env.ConfigDir()), "opencode")
	return append(paths, filepath.Join(opencode, "agents"), filepath.Join(opencode, "agent"), filepath.Join(env.Home(), ".copilot/agents"))
}

// InOtherToolsHome reports whether a skill or an agent file lies where other tools keep those of the user.
// Such a file may have keys that muster does not know, and links that only another project answers.
func InOtherToolsHome(path string, env Env) bool {
	folders := []string{filepath.Join(filepath.Dir(env.ConfigDir()), "opencode")}
	for _, name := range []string{".claude", ".opencode", ".github", ".copilot", ".agents/skills"} {
		folders = append(folders, filepath.Join(env.Home(), name))
	}
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(path, folder+string(filepath.Separator)) })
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
		tunes := t.Extends == name || t.Extends == "" && !agenttypes.Replaceable(name)
		if ok && tunes {
			t.Extends = ""
			t = t.Over(builtin)
		}
		c.Agents[name] = t
	}
}
