package configs

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/files/private"
	"github.com/muster/muster/internal/files/textfile"
	"github.com/muster/muster/internal/shell/shellrule"
	"github.com/muster/muster/internal/text"
)

// Merge lays YAML text over c: maps merge, rules for commands, hooks, sandbox.hide and sandbox.hosts add up, and other lists and single
// values replace. file names the text in errors, and relative paths in it start at file's folder.
// The text is trusted. After an error, c is partly changed.
func (c *Config) Merge(file, source string) error {
	node, err := yamltree.ParseTyped(file, source)
	if err != nil {
		return err
	}
	return c.merge(file, node)
}

func (c *Config) merge(file string, node *yamltree.Node) error {
	// Decoding would replace the lists that must add up, so the earlier ones are set aside.
	rules := c.Permissions
	hooks := c.Hooks
	hide := c.Sandbox.Hide
	hosts := c.Sandbox.Hosts
	types := maps.Clone(c.Agents)
	c.Permissions = Permissions{}
	c.Hooks = Hooks{}
	c.Sandbox.Hide = nil
	c.Sandbox.Hosts = nil
	if err := c.extendProviders(file, node.Entries("providers")); err != nil {
		return err
	}
	c.replaceServers(node.Entries("mcp"))
	if err := yamltree.Decode(file, node, c); err != nil {
		return err
	}
	if err := errors.Join(
		c.addRules("allow", &c.Permissions.Allow, rules.Allow),
		c.addRules("ask", &c.Permissions.Ask, rules.Ask),
		c.addRules("deny", &c.Permissions.Deny, rules.Deny),
		c.addHooks(hooks),
		c.addHidden(hide),
		c.addHosts(hosts),
		c.checkServers(),
		c.checkVerify(),
	); err != nil {
		return err
	}
	if node.Get("skill_dirs") != nil {
		c.locateAll(file, c.SkillDirs)
	}
	if node.Get("sandbox").Get("writable") != nil {
		c.locateAll(file, c.Sandbox.Writable)
	}
	for _, entry := range node.Entries("agents") {
		if err := c.finishAgent(file, entry, types[entry.Key].Deny); err != nil {
			return err
		}
	}
	return nil
}

// extendProviders starts each provider that says extends as a copy of that one.
func (c *Config) extendProviders(file string, providers []yamltree.Field) error {
	earlier := maps.Clone(c.Providers)
	for _, entry := range providers {
		name := entry.Value.Get("extends")
		if name == nil {
			continue
		}
		base, ok := earlier[name.Text]
		if !ok {
			choices := text.Choices(name.Text, slices.Sorted(maps.Keys(earlier)))
			return fmt.Errorf("%s:%d: providers.%s extends the unknown provider %q; %s", file, name.Line, entry.Key, name.Text, choices)
		}
		base.Headers = maps.Clone(base.Headers)
		base.Body = maps.Clone(base.Body)
		base.DefaultModel = ""
		c.Providers[entry.Key] = base
	}
	return nil
}

// addRules checks the rules that a file has just set, and puts the earlier ones after them.
func (c *Config) addRules(list string, rules *[]string, earlier []string) error {
	for i, entry := range *rules {
		if !ruleForm.MatchString(entry) {
			entry = "bash(" + entry + ")"
		}
		rule, err := shellrule.ParseRule(entry)
		if err != nil {
			return fmt.Errorf("%s: permissions.%s: %w", c.Origins[fmt.Sprintf("permissions.%s.%d", list, i)], list, err)
		}
		(*rules)[i] = rule.String()
	}
	*rules = union(*rules, earlier)
	return nil
}

// addHidden checks the patterns of sandbox.hide that a file has just set, and puts them after the earlier ones, which they outrank.
func (c *Config) addHidden(earlier []string) error {
	for i, pattern := range c.Sandbox.Hide {
		if err := private.Check(pattern); err != nil {
			return fmt.Errorf("%s: sandbox.hide: %w", c.Origins[fmt.Sprintf("sandbox.hide.%d", i)], err)
		}
	}
	c.Sandbox.Hide = slices.Concat(earlier, c.Sandbox.Hide)
	return nil
}

// ruleForm tells a rule, or a tool's name that was meant as one, from a bare pattern such as git push *.
var ruleForm = regexp.MustCompile(`(?i)^\s*(\w+\s*\(|(bash|read|write|edit|glob|task|todo)\s*$)`)

func union(first, second []string) []string {
	return append(first, slices.DeleteFunc(slices.Clone(second), func(s string) bool { return slices.Contains(first, s) })...)
}

// finishAgent notes where a type came from, keeps its earlier deny rules, and reads its prompt file.
func (c *Config) finishAgent(file string, entry yamltree.Field, denied []string) error {
	t := c.Agents[entry.Key]
	t.Deny = union(t.Deny, denied)
	if t.Origins == nil {
		t.Origins = map[string]string{}
	}
	hasPrompt := entry.Value.Get("prompt") != nil
	hasFile := entry.Value.Get("prompt_file") != nil
	extends := entry.Value.Get("extends") != nil && t.Extends != ""
	// The built-in values would otherwise hide all those of the type that it extends.
	replaces := extends || agenttypes.Replaceable(entry.Key) && (hasPrompt || hasFile)
	if replaces && file != agenttypes.Builtin {
		t = t.WithoutBuiltin()
	}
	t.Source = file
	if t.Origins[""] == "" {
		t.Origins[""] = c.Origins["agents."+entry.Key]
	}
	switch {
	case hasPrompt && hasFile:
		return fmt.Errorf("%s: agents.%s has both prompt and prompt_file; keep one", t.Origins["prompt_file"], entry.Key)
	case hasPrompt:
		t.PromptFile = ""
	case hasFile:
		t.PromptFile = c.locate(file, t.PromptFile)
		prompt, err := readPrompt(t.PromptFile)
		if err != nil {
			return fmt.Errorf("%s: agents.%s.prompt_file: %w", t.Origins["prompt_file"], entry.Key, err)
		}
		t.Prompt = prompt
		t.Origins["prompt"] = t.PromptFile + ":1"
	}
	c.Agents[entry.Key] = t
	return checkProgramHosts(entry.Key, t)
}

func readPrompt(path string) (string, error) {
	prompt, err := textfile.Read(path)
	if err == nil && strings.TrimSpace(prompt) == "" {
		return "", fmt.Errorf("%s is empty", path)
	}
	return prompt, err
}

func (c *Config) locateAll(file string, paths []string) {
	for i, path := range paths {
		paths[i] = c.locate(file, path)
	}
}

// locate makes absolute a path that was written in file, on any system.
func (c *Config) locate(file, path string) string {
	path = filepath.FromSlash(strings.ReplaceAll(path, `\`, "/"))
	if rest, ok := strings.CutPrefix(path+string(filepath.Separator), "~"+string(filepath.Separator)); ok {
		return filepath.Join(c.env.Home(), rest)
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(file), path)
	}
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}
