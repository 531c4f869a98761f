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

	// sources are the submitter's files that all this was read from.
	sources []string
}

type file struct {
	Data       []byte `json:"data"`
	Executable bool   `json:"executable,omitempty"`
}

// gather returns what the workers of the type top need, and notices of what stays behind.
func gather(p *app.Project, here commands.Policy, top agenttypes.Type) (s settings, notices []string, err error) {
	c := here.Config
	redact := secret.Redactor(here.Secrets())
	holdsKey := func(value string) bool { return redact(value) != value }
	if len(c.Workspace.Copy) > 0 {
		notices = append(notices, "workspace.copy does not reach other machines; have workspace.setup make "+text.List(c.Workspace.Copy))
	}

	types := p.Types().Reachable(top, math.MaxInt32)
	if reviewer := p.Reviewer(); reviewer != nil {
		types = append(types, *reviewer)
	}
	needed := neededConfig(c, types)
	s.Imported = map[string][]string{}
	for name, def := range needed.Agents {
		needed.Agents[name] = withoutWithheld(def, name, p.Types(), here)
		if def.Lenient {
			s.Imported[name] = def.Aliases
		}
	}
	tree := yamltree.Encode(needed).(map[string]any)
	tree["limits"] = map[string]int{"depth": c.Limits.Depth, "agents": c.Limits.Agents}
	if !c.Workspace.Resolve { // Encode leaves out a false value
		tree["workspace"] = map[string]any{"setup": c.Workspace.Setup, "resolve": false}
	}
	for _, section := range []string{"providers", "mcp"} {
		entries := tree[section].(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			if anyText(entries[name], holdsKey) {
				delete(entries, name)
				notices = append(notices, fmt.Sprintf("%s.%s has a key written in it, so it stays here; each worker needs its own, or write the key as ${VARIABLE}", section, name))
			}
		}
	}
	if anyText(tree, holdsKey) || holdsKey(c.BaseURL) {
		return s, nil, errors.New("a key is written in the settings or --base-url, and keys never leave this machine; name its variable there, and set that on each worker")
	}

	s.Config, err = json.Marshal(tree)
	if err != nil {
		return s, nil, err
	}
	skills, err := gatherSkills(p, holdsKey)
	s.Skills = skills.files
	s.sources = slices.Concat(skills.sources, configSources(c.Origins, needed.Agents))
	return s, notices, err
}

// withoutWithheld spells out what the definition of an outside type does not inherit from a type in another file.
// A worker gets all types in one file, where it would.
func withoutWithheld(def agenttypes.Type, name string, types *agenttypes.Set, here commands.Policy) agenttypes.Type {
	t, _ := types.Get(name)
	parent, err := types.Get(def.Extends)
	if err != nil || !t.Outside() {
		return def
	}
	if t.Hosts == nil && parent.Hosts != nil {
		def.Hosts = []string{}
	}
	if t.Env == nil && parent.Env != nil {
		def.Env = []string{}
	}
	if t.SignIn == nil && parent.SignIn != nil {
		def.SignIn = []string{}
	}
	if t.Network == nil && commands.HasNetwork(parent) {
		def.Network = new(false)
		def.Hosts = append([]string{}, here.OutsideHosts(t).Hosts...)
	}
	return def
}

// configSources returns the files that the settings and the agent types came from.
func configSources(settings map[string]string, types map[string]agenttypes.Type) []string {
	var files []string
	origins := slices.Collect(maps.Values(settings))
	for _, t := range types {
		files = append(files, t.Source)
		origins = slices.AppendSeq(origins, maps.Values(t.Origins))
	}
	for _, origin := range origins {
		if colon := strings.LastIndexByte(origin, ':'); colon > 0 { // a line follows
			files = append(files, origin[:colon])
		}
	}
	return files
}

// neededConfig returns the part of c that agents of the given types need on another machine.
func neededConfig(c *configs.Config, types []agenttypes.Type) configs.Config {
	needed := configs.Config{
		Model:         c.Model,
		Fallback:      c.Fallback,
		Verify:        c.Verify,
		Review:        c.Review,
		BuiltinSkills: c.BuiltinSkills,
		Permissions:   c.Permissions,
		Workspace:     configs.Workspace{Setup: c.Workspace.Setup},
		Sandbox:       configs.Sandbox{Network: c.Sandbox.Network, Hosts: c.Sandbox.Hosts, Hide: c.Sandbox.Hide},
		Hooks:         configs.Hooks{BeforeTool: c.Hooks.BeforeTool, AfterTool: c.Hooks.AfterTool},
		Agents:        ownDefinitions(c, types),
		Providers:     map[string]configs.Provider{},
		Models:        map[string]configs.Model{},
		MCP:           map[string]configs.MCPServer{},
	}
	models := append([]string{c.Model}, c.Fallback...)
	var tools []string
	for _, t := range types {
		for _, rung := range t.Rungs() {
			if !rung.Outside() {
				models = slices.Concat(models, []string{rung.Model}, rung.Fallback)
			}
		}
		tools = append(tools, t.Tools...)
	}
	for _, model := range models {
		if facts, ok := c.Models[model]; ok {
			needed.Models[model] = facts
		}
		name, _, _ := strings.Cut(model, "/")
		if provider, ok := c.Providers[name]; ok && c.Origins["providers."+name] != "" {
			provider.Extends = ""
			needed.Providers[name] = provider
		}
	}
	for name, server := range c.MCP {
		if slices.ContainsFunc(tools, func(entry string) bool { return toolname.Reaches(entry, name) }) {
			needed.MCP[name] = server
		}
	}
	return needed
}

// ownDefinitions returns the definitions of types and of all that they extend, without those that every muster has.
func ownDefinitions(c *configs.Config, types []agenttypes.Type) map[string]agenttypes.Type {
	definitions := map[string]agenttypes.Type{}
	var names []string
	for _, t := range types {
		names = append(names, t.Name)
	}
	for i := 0; i < len(names); i++ { // the types that rungs name join the list
		name := names[i]
		for name != "" && definitions[name].Source == "" {
			def := c.Agents[name]
			if def.Source != agenttypes.Builtin && def.Source != "" {
				def.PromptFile = "" // it has been read
				definitions[name] = def
				for _, rung := range def.Escalate {
					names = append(names, rung.Agent)
				}
			}
			name = def.Extends
		}
	}
	return definitions
}

// anyText reports whether any string in a tree of lists and maps passes the test.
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

// gatherSkills returns the files of the project's skills, by their paths on a worker.
func gatherSkills(p *app.Project, holdsKey func(string) bool) (skillFiles, error) {
	gathered := skillFiles{files: map[string]file{}, holdsKey: holdsKey}
	for i, skill := range p.Skills().All() {
		if skill.Source == agenttypes.Builtin {
			continue
		}
		// A skill may have its name from its file or folder, which another may share. So each gets a parent of its own.
		parent := fmt.Sprint(i)
		var err error
		if skill.Dir() == "" {
			err = gathered.addFile(path.Join(parent, filepath.Base(skill.Path)), skill.Path)
		} else {
			err = gathered.addFolder(path.Join(parent, filepath.Base(skill.Dir())), skill.Dir())
		}
		if err != nil {
			return gathered, err
		}
	}
	return gathered, nil
}

// skillFiles collects files, and refuses a key or too many bytes.
type skillFiles struct {
	files    map[string]file
	sources  []string
	size     int64
	holdsKey func(string) bool
}

// addFolder leaves out hidden files, such as a .env, and what a package manager would install.
func (s *skillFiles) addFolder(to, from string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		leftOut := strings.HasPrefix(d.Name(), ".") || d.Name() == "node_modules" || d.Name() == "__pycache__"
		switch {
		case !leftOut:
			return s.addFile(path.Join(to, name), filepath.Join(from, name))
		case d.IsDir():
			return fs.SkipDir
		default:
			return nil
		}
	})
}

// addFile skips all but regular files.
func (s *skillFiles) addFile(to, from string) error {
	info, err := os.Lstat(from)
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	s.size += info.Size()
	if s.size > maxSkillBytes {
		return fmt.Errorf("the skills' files pass %d MiB at %s; move what workers do not need out of the skill folders", maxSkillBytes>>20, from)
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if s.holdsKey(string(data)) {
		return fmt.Errorf("a key is written in %s, and keys never leave this machine; move it to a hidden file such as .env, which stays here", from)
	}
	s.sources = append(s.sources, from)
	s.files[to] = file{Data: data, Executable: info.Mode()&0o100 != 0}
	return nil
}

// unpack writes the settings into dir, and returns the folders of skills.
func (s settings) unpack(dir string) (skillDirs []string, err error) {
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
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
		mode := fs.FileMode(0o600)
		if s.Skills[name].Executable {
			mode = 0o700
		}
		to := path.Join("sent", name)
		if err := root.MkdirAll(path.Dir(to), 0o700); err != nil {
			return nil, err
		}
		if err := root.WriteFile(to, s.Skills[name].Data, mode); err != nil {
			return nil, err
		}
		parent, _, _ := strings.Cut(name, "/")
		skillDirs = append(skillDirs, filepath.Join(dir, "sent", parent))
	}
	return slices.Compact(skillDirs), root.WriteFile(configs.ProjectFile, s.Config, 0o600)
}
