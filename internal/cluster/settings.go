package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/app/commands"
	"github.com/muster/muster/internal/defs/toolname"
	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/secret"
)

// maxSkillBytes keeps a folder of assets from being sent to every worker unasked.
const maxSkillBytes = 32 << 20

// settings are the submitter's configuration and skills, as far as they mean anything elsewhere.
type settings struct {
	// Config is in the form of a project's file, and a worker screens it like one.
	Config json.RawMessage `json:"config"`
	// Imported has the aliases of the agent types that came from other tools' files.
	Imported map[string][]string `json:"imported,omitempty"`
	Skills   map[string]file     `json:"skills,omitempty"`
}

type file struct {
	Data       []byte `json:"data"`
	Executable bool   `json:"executable,omitempty"`
}

// gather returns what the workers of the type top need, and notices of what stays behind.
func gather(p *app.Project, here commands.Policy, top agenttypes.Type) (s settings, notices []string, err error) {
	c := here.Config
	out := configs.Config{
		Model: c.Model, Fallback: c.Fallback, Verify: c.Verify, Permissions: c.Permissions,
		Workspace: configs.Workspace{Setup: c.Workspace.Setup}, Sandbox: configs.Sandbox{Network: c.Sandbox.Network},
		Hooks:  configs.Hooks{BeforeTool: c.Hooks.BeforeTool, AfterTool: c.Hooks.AfterTool},
		Agents: map[string]agenttypes.Type{}, Providers: map[string]configs.Provider{}, Models: map[string]configs.Model{}, MCP: map[string]configs.MCPServer{},
	}
	if len(c.Workspace.Copy) > 0 {
		notices = append(notices, "workspace.copy does not reach other machines; have workspace.setup make "+text.List(c.Workspace.Copy))
	}
	s.Imported = map[string][]string{}
	secrets := here.Secrets()
	holdsKey := func(value string) bool { return secret.Redactor(secrets)(value) != value }
	models, tools := append([]string{c.Model}, c.Fallback...), []string{}
	for _, t := range p.Types().Reachable(top, math.MaxInt32) {
		models, tools = slices.Concat(models, []string{t.Model}, t.Fallback, t.RungModels()), append(tools, t.Tools...)
		for name := t.Name; name != "" && out.Agents[name].Source == ""; name = c.Agents[name].Extends {
			if def := c.Agents[name]; def.Source != agenttypes.Builtin && def.Source != "" {
				if def.PromptFile = ""; def.Lenient {
					s.Imported[name] = def.Aliases
				}
				out.Agents[name] = def
			}
		}
	}
	for _, model := range models {
		if facts, ok := c.Models[model]; ok {
			out.Models[model] = facts
		}
		name, _, _ := strings.Cut(model, "/")
		if provider, ok := c.Providers[name]; ok && c.Origins["providers."+name] != "" {
			provider.Extends = ""
			out.Providers[name] = provider
		}
	}
	for name, server := range c.MCP {
		if slices.ContainsFunc(tools, func(entry string) bool { return toolname.Reaches(entry, name) }) {
			out.MCP[name] = server
		}
	}
	tree := yamltree.Encode(out).(map[string]any)
	tree["limits"] = map[string]int{"depth": c.Limits.Depth, "agents": c.Limits.Agents}
	for _, key := range []string{"providers", "mcp"} {
		entries := tree[key].(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			if anyText(entries[name], holdsKey) {
				delete(entries, name)
				notices = append(notices, fmt.Sprintf("%s.%s has a key written in it, so it stays here; each worker needs its own, or write the key as ${VARIABLE}", key, name))
			}
		}
	}
	if anyText(tree, holdsKey) || holdsKey(c.BaseURL) {
		return s, nil, errors.New("a key is written in the settings or --base-url, and keys never leave this machine; name its variable there, and set that on each worker")
	}
	if s.Config, err = json.Marshal(tree); err == nil {
		s.Skills, err = gatherSkills(p, holdsKey)
	}
	return s, notices, err
}

func anyText(tree any, test func(string) bool) bool {
	switch v := tree.(type) {
	case string:
		return test(v)
	case []any:
		return slices.ContainsFunc(v, func(item any) bool { return anyText(item, test) })
	case map[string]any:
		return anyText(slices.Collect(maps.Values(v)), test)
	}
	return false
}

// gatherSkills leaves out hidden files, such as a .env, and what a package manager would install.
func gatherSkills(p *app.Project, holdsKey func(string) bool) (map[string]file, error) {
	files, total := map[string]file{}, int64(0)
	add := func(name, from string) error {
		info, err := os.Lstat(from)
		if err != nil || !info.Mode().IsRegular() {
			return err
		}
		if total += info.Size(); total > maxSkillBytes {
			return fmt.Errorf("the skills' files pass %d MiB at %s; move what workers do not need out of the skill folders", maxSkillBytes>>20, from)
		}
		data, err := os.ReadFile(from)
		if holdsKey(string(data)) {
			return fmt.Errorf("a key is written in %s, and keys never leave this machine; move it to a hidden file such as .env, which stays here", from)
		}
		files[name] = file{data, info.Mode()&0o100 != 0}
		return err
	}
	for i, skill := range p.Skills().All() {
		var err error
		// A skill may have its name from its file or folder, which another may share.
		switch base := fmt.Sprint(i); {
		case skill.Source == agenttypes.Builtin:
		case skill.Dir() == "":
			err = add(path.Join(base, filepath.Base(skill.Path)), skill.Path)
		default:
			err = fs.WalkDir(os.DirFS(skill.Dir()), ".", func(name string, d fs.DirEntry, err error) error {
				skip := err == nil && name != "." && (strings.HasPrefix(d.Name(), ".") || d.Name() == "node_modules" || d.Name() == "__pycache__")
				if skip && d.IsDir() {
					return fs.SkipDir
				} else if skip || err != nil {
					return err
				}
				return add(path.Join(base, filepath.Base(skill.Dir()), name), filepath.Join(skill.Dir(), name))
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// unpack writes the settings into dir, and returns the folders of skills.
func (s settings) unpack(dir string) (skillDirs []string, err error) {
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, name := range slices.Sorted(maps.Keys(s.Skills)) {
		if !fs.ValidPath(name) {
			return nil, fmt.Errorf("the batch has a skill file with the path %q", name)
		}
		base, _, _ := strings.Cut(name, "/")
		to, mode := path.Join("sent", name), fs.FileMode(0o600)
		if s.Skills[name].Executable {
			mode = 0o700
		}
		if err := errors.Join(root.MkdirAll(path.Dir(to), 0o700), root.WriteFile(to, s.Skills[name].Data, mode)); err != nil {
			return nil, err
		}
		skillDirs = append(skillDirs, filepath.Join(dir, "sent", base))
	}
	return slices.Compact(skillDirs), root.WriteFile(configs.ProjectFile, s.Config, 0o600)
}
