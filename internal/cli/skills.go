package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/skills"
)

// maxSkillName is the limit of the Agent Skills format.
const maxSkillName = 64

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

type skillsCommand struct {
	*Invocation
	// user is the flag of skills new.
	user bool
}

func newSkillsCommand(inv *Invocation) *cobra.Command {
	c := &skillsCommand{Invocation: inv}
	list := &cobra.Command{
		Use:   "list",
		Short: "List the skills",
		Args:  cobra.NoArgs,
		RunE:  inv.withProject(c.list),
	}
	show := &cobra.Command{
		Use:               "show NAME",
		Short:             "Show a skill as an agent gets it",
		Example:           "  muster skills show code-review",
		Args:              oneName,
		ValidArgsFunction: completeSkills(inv),
		RunE:              inv.withProject(c.show),
	}
	check := &cobra.Command{
		Use:   "check",
		Short: "Find broken and shadowed skills, misspelt keys and dead links",
		Args:  cobra.NoArgs,
		RunE:  inv.withProject(c.check),
	}
	create := &cobra.Command{
		Use:     "new NAME",
		Short:   "Start a skill in .agents/skills",
		Example: "  muster skills new release-notes",
		Args:    oneName,
		RunE:    c.create,
	}
	create.Flags().BoolVar(&c.user, "user", false, "put it under your home folder, for all projects")
	return newGroup("skills", "List, show, check and create skills", list, show, check, create)
}

// skillEntry is the JSON of one skill. Only skills show fills in Prompt.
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
		Name:          s.Name,
		Description:   s.Description,
		Source:        s.Source,
		Path:          s.Path,
		Triggers:      s.Triggers,
		RequiredTools: s.RequiredTools,
		Priority:      s.Priority,
		Manual:        s.Manual,
	}
}

func (c *skillsCommand) list(_ context.Context, project *app.Project, _ []string) error {
	entries := []skillEntry{}
	rows := [][]string{{"NAME", "DESCRIPTION"}}
	for _, s := range project.Skills().All() {
		entries = append(entries, describeSkill(s))
		rows = append(rows, []string{s.Name, text.Clip(s.Description, maxListDescription)})
	}
	warnSkipped(c.Invocation, project)
	c.PrintList(entries, rows, "")
	return nil
}

func (c *skillsCommand) show(_ context.Context, project *app.Project, args []string) error {
	s, err := project.Skills().Get(args[0])
	if err != nil {
		warnSkipped(c.Invocation, project)
		return err
	}
	entry := describeSkill(s)
	entry.Prompt, err = s.Prompt("")
	if err != nil {
		return err
	}
	c.PrintJSON(entry)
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
	c.PrintTable(rows)
	c.PrintText("\n%s\n", entry.Prompt)
	return nil
}

func (c *skillsCommand) check(_ context.Context, project *app.Project, _ []string) error {
	printFindings(c.Invocation, skillFindings(project), text.Count(len(project.Skills().All()), "skill"))
	return nil
}

// skillFindings returns all that is wrong with the skills.
func skillFindings(project *app.Project) []finding {
	set := project.Skills()
	problems := set.Problems()
	for _, s := range set.All() {
		problems = append(problems, s.DeadLinks(project.Commands().Dir)...)
	}
	levels := map[skills.ProblemKind]string{
		skills.Skipped:  levelError,
		skills.Mistake:  levelError,
		skills.Shadowed: levelShadowed,
		skills.Warning:  levelWarning,
	}
	var findings []finding
	for _, p := range problems {
		level := levels[p.Kind]
		if level == levelError && configs.InOtherToolsHome(p.Path, project.Commands().Env) {
			level = levelWarning
		}
		findings = append(findings, finding{Level: level, Path: p.Path, Message: p.Message})
	}
	var tools []string
	for _, t := range project.Types().All() {
		tools = append(tools, t.Tools...)
	}
	for _, s := range set.All() {
		if missing := s.Missing(tools); len(missing) > 0 {
			findings = append(findings, warning(s.Path, "no agent type has the required tool "+strings.Join(missing, " or ")))
		}
	}
	return findings
}

func (c *skillsCommand) create(_ *cobra.Command, args []string) error {
	name := args[0]
	if !skillName.MatchString(name) || len(name) > maxSkillName {
		return fmt.Errorf("%q is not a skill name; use up to %d lower-case letters, digits and single dashes, as in release-notes", name, maxSkillName)
	}
	base := c.Dir
	if c.user {
		base = c.Env.Home()
	}
	path := filepath.Join(base, ".agents", "skills", name, "SKILL.md")
	if err := createFile(path, fmt.Sprintf(skillTemplate, name)); err != nil {
		return err
	}
	printCreated(c.Invocation, path, "Edit it, then run: muster skills show "+name)
	return nil
}

func completeSkills(inv *Invocation) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		project, err := inv.openProject()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		var names []string
		for _, s := range project.Skills().All() {
			names = append(names, text.Printable(s.Name))
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
