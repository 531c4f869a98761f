package configs

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/internal/yamltree"
)

// Merge lays YAML text over c: maps merge, and lists and single values replace. file names the
// text in errors, and relative paths in it start at file's folder. After an error, c is partly changed.
func (c *Config) Merge(file, source string) error {
	node, err := yamltree.Parse(file, quoteProse(pastedSpace.ReplaceAllStringFunc(source, plainSpaces)))
	if err != nil {
		return err
	}
	if err := yamltree.Decode(file, node, c); err != nil {
		return err
	}
	if node.Get("skill_dirs") != nil {
		for i, dir := range c.SkillDirs {
			c.SkillDirs[i] = c.locate(file, dir)
		}
	}
	if agents := node.Get("agents"); agents != nil {
		for _, entry := range agents.Fields {
			if err := c.finishAgent(file, entry); err != nil {
				return err
			}
		}
	}
	return nil
}

// pastedSpace matches a line up to its value, where text from a web page has no-break spaces.
var pastedSpace = regexp.MustCompile(`(?m)^[ \x{A0}]*(?:-[ \x{A0}]+)?(?:[\w./-]+:[ \x{A0}]+)?`)

func plainSpaces(s string) string { return strings.ReplaceAll(s, "\u00a0", " ") }

// finishAgent notes where a type came from, and reads its prompt file.
func (c *Config) finishAgent(file string, entry yamltree.Field) error {
	t := c.Agents[entry.Key]
	if t.Origins == nil {
		t.Origins = map[string]string{}
	}
	if t.Source = file; t.Origins[""] == "" {
		t.Origins[""] = c.Origins["agents."+entry.Key]
	}
	switch hasPrompt, hasFile := entry.Value.Get("prompt") != nil, entry.Value.Get("prompt_file") != nil; {
	case hasPrompt && hasFile:
		return fmt.Errorf("%s: agents.%s has both prompt and prompt_file; keep one", t.Origins["prompt_file"], entry.Key)
	case hasPrompt:
		t.PromptFile = ""
	case hasFile:
		t.PromptFile = c.locate(file, t.PromptFile)
		prompt, err := textfile.Read(t.PromptFile)
		if err == nil && strings.TrimSpace(prompt) == "" {
			err = fmt.Errorf("%s is empty", t.PromptFile)
		}
		if err != nil {
			return fmt.Errorf("%s: agents.%s.prompt_file: %w", t.Origins["prompt_file"], entry.Key, err)
		}
		t.Prompt, t.Origins["prompt"] = prompt, t.PromptFile+":1"
	}
	c.Agents[entry.Key] = t
	return nil
}

// locate makes absolute a path that was written in file, on any system.
func (c *Config) locate(file, path string) string {
	path = filepath.FromSlash(strings.ReplaceAll(path, `\`, "/"))
	if rest, ok := strings.CutPrefix(path, "~"+string(filepath.Separator)); ok {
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

// quoteProse quotes the unquoted descriptions and prompts that YAML would misread: it takes
// "Use when: x" for a map and "bug #12" for a comment, and drops tabs. Line numbers stay.
func quoteProse(source string) string {
	lines := strings.Split(source, "\n")
	indent := func(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
	for i := 0; i < len(lines); i++ {
		key, value, _ := strings.Cut(strings.TrimLeft(lines[i], " "), ": ")
		if value = strings.TrimSpace(value); value == "" || strings.ContainsAny(value[:1], "{[&#") {
			continue
		}
		// A text value runs on over the deeper lines, whatever they look like.
		end := i + 1
		for end < len(lines) && (strings.TrimSpace(lines[end]) == "" || indent(lines[end]) > indent(lines[i])) {
			end++
		}
		if (key == "description" || key == "prompt") && !strings.ContainsAny(value[:1], `|>"'*!`) {
			words := []string{dropComment(value)}
			for _, line := range lines[i+1 : end] {
				words = append(words, dropComment(strings.TrimSpace(line)))
			}
			words = slices.DeleteFunc(words, func(s string) bool { return s == "" })
			if prose := strings.Join(words, " "); strings.ContainsAny(prose, ":#\t") || strings.ContainsAny(prose[:1], "@`%") {
				lines[i] = fmt.Sprintf("%*s%s: '%s'", indent(lines[i]), "", key, strings.ReplaceAll(prose, "'", "''"))
				clear(lines[i+1 : end])
			}
		}
		i = end - 1
	}
	return strings.Join(lines, "\n")
}

// dropComment takes # for a comment only at the start, or with a space on both sides.
func dropComment(line string) string {
	if strings.HasPrefix(line, "#") {
		return ""
	}
	prose, _, _ := strings.Cut(line+" ", " # ")
	return strings.TrimSpace(prose)
}
