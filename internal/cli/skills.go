package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/skills"
)

func (a *program) skillsCommand() *cobra.Command {
	var user bool
	create := &cobra.Command{
		Use: "new NAME", Short: "Start a skill in .agents/skills", Example: "  muster skills new release-notes", Args: oneName,
		RunE: func(_ *cobra.Command, args []string) error { return a.newSkill(args[0], user) },
	}
	create.Flags().BoolVar(&user, "user", false, "put it under your home folder, for all projects")
	return group("skills", "List, show, check and create skills",
		&cobra.Command{Use: "list", Short: "List the skills", Args: cobra.NoArgs, RunE: a.listSkills},
		&cobra.Command{
			Use: "show NAME", Short: "Show a skill as an agent gets it",
			Example: "  muster skills show code-review", Args: oneName, ValidArgsFunction: a.completeSkills, RunE: a.showSkill,
		},
		&cobra.Command{Use: "check", Short: "Find broken and shadowed skills", Args: cobra.NoArgs, RunE: a.checkSkills},
		create,
	)
}

func (a *program) completeSkills(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	project, err := a.openProject()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	var names []string
	for _, s := range project.Skills().All() {
		names = append(names, text.Printable(s.Name))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

type skillEntry struct {
	Name          string   `json:"name"`
	Description   string   `json:"description"`
	Source        string   `json:"source"`
	Path          string   `json:"path"`
	Triggers      []string `json:"triggers,omitempty"`
	RequiredTools []string `json:"required_tools,omitempty"`
	Priority      int      `json:"priority,omitempty"`
	Manual        bool     `json:"manual,omitempty"`
	Prompt        string   `json:"prompt,omitempty"`
}

func describeSkill(s skills.Skill) skillEntry {
	return skillEntry{
		Name: s.Name, Description: s.Description, Source: s.Source, Path: s.Path,
		Triggers: s.Triggers, RequiredTools: s.RequiredTools, Priority: s.Priority, Manual: s.Manual,
	}
}

func (a *program) listSkills(*cobra.Command, []string) error {
	project, err := a.openProject()
	if err != nil {
		return err
	}
	entries := []skillEntry{}
	rows := [][]string{{"NAME", "DESCRIPTION"}}
	for _, s := range project.Skills().All() {
		entries = append(entries, describeSkill(s))
		rows = append(rows, []string{s.Name, text.Clip(s.Description, maxListDescription)})
	}
	a.warnSkipped(project)
	if a.wantsJSON() {
		a.printJSON(entries)
	} else {
		a.printTable(rows)
	}
	return nil
}

func (a *program) showSkill(_ *cobra.Command, args []string) error {
	project, err := a.openProject()
	if err != nil {
		return err
	}
	s, err := project.Skills().Get(args[0])
	if err != nil {
		a.warnSkipped(project)
		return err
	}
	entry := describeSkill(s)
	if entry.Prompt, err = s.Prompt(""); err != nil {
		return err
	}
	if a.wantsJSON() {
		a.printJSON(entry)
		return nil
	}
	rows := [][]string{{"name", s.Name}, {"description", s.Description}, {"source", s.Source}}
	if len(s.Triggers) > 0 {
		rows = append(rows, []string{"triggers", fmt.Sprintf("%s (priority %d)", strings.Join(s.Triggers, ", "), s.Priority)})
	}
	if len(s.RequiredTools) > 0 {
		rows = append(rows, []string{"required_tools", strings.Join(s.RequiredTools, ", ")})
	}
	if s.Manual {
		rows = append(rows, []string{"loading", "only with --skill or /" + s.Name})
	}
	a.printTable(rows)
	a.printf("\n%s\n", entry.Prompt)
	return nil
}

func (a *program) checkSkills(*cobra.Command, []string) error {
	project, err := a.openProject()
	if err != nil {
		return err
	}
	set := project.Skills()
	levels := map[skills.ProblemKind]string{skills.Skipped: "error", skills.Shadowed: "shadowed", skills.Warning: "warning"}
	var findings []finding
	for _, p := range set.Problems() {
		findings = append(findings, finding{levels[p.Kind], p.Path, p.Message})
	}
	var tools []string
	for _, t := range project.Types().All() {
		tools = append(tools, t.Tools...)
	}
	for _, s := range set.All() {
		if missing := s.Missing(tools); len(missing) > 0 {
			findings = append(findings, finding{"warning", s.Path, "no agent type has the required tool " + strings.Join(missing, " or ")})
		}
	}
	a.printFindings(findings, text.Count(len(set.All()), "skill"))
	return nil
}

var skillName = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)

const skillTemplate = `---
name: %q
description: Say here what this skill does and when to use it. Agents choose by this line alone.
# triggers: [a word, a phrase]   # load it whenever a task holds one of these
# required_tools: [bash]         # never load it for an agent without these
---

Write the steps here, as you would for a new colleague: short, concrete and in order.

1. ...

Put long material in references/ and programs in scripts/, and name them here. They cost nothing until opened.
`

func (a *program) newSkill(name string, user bool) error {
	if !skillName.MatchString(name) || len(name) > 64 {
		return fmt.Errorf("%q is not a skill name; use up to 64 lower-case letters, digits and single dashes, as in release-notes", name)
	}
	base := a.dir
	if user {
		base = a.Env.Home()
	}
	path := filepath.Join(base, ".agents", "skills", name, "SKILL.md")
	if err := createFile(path, fmt.Sprintf(skillTemplate, name)); err != nil {
		return err
	}
	a.printCreated(path, "Edit it, then run: muster skills show "+name)
	return nil
}

// createFile writes a new file and its folders, and never replaces one.
func createFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; edit it, or move it away first", path)
	}
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Close())
}

func (a *program) printCreated(path, advice string) {
	if a.wantsJSON() {
		a.printJSON(map[string]string{"path": path})
		return
	}
	a.printf("Wrote %s. %s\n", path, advice)
}
