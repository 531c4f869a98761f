package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/defs/toolname"
	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

func (a *program) agentsCommand() *cobra.Command {
	return group("agents", "List, show and check agent types",
		&cobra.Command{Use: "list", Short: "List the agent types", Args: cobra.NoArgs, RunE: a.listAgents},
		&cobra.Command{
			Use: "show NAME", Short: "Show a type's values, where each came from, and its system prompt",
			Example: "  muster agents show code", Args: oneName, ValidArgsFunction: a.completeAgents, RunE: a.showAgent,
		},
		&cobra.Command{Use: "check", Short: "Find faults in the agent types", Args: cobra.NoArgs, RunE: a.checkAgents},
	)
}

func (a *program) completeAgents(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	config, err := a.loadConfig()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return slices.Sorted(maps.Keys(config.Agents)), cobra.ShellCompDirectiveNoFileComp
}

type agentEntry struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Source      string   `json:"source"`
	Tools       []string `json:"tools"`
}

func (a *program) listAgents(*cobra.Command, []string) error {
	project, err := a.openProject()
	if err != nil {
		return err
	}
	var entries []agentEntry
	rows := [][]string{{"NAME", "TOOLS", "DESCRIPTION"}}
	for _, t := range project.Types().All() {
		entries = append(entries, agentEntry{t.Name, t.Description, t.Source, append([]string{}, t.Tools...)})
		rows = append(rows, []string{t.Name, strings.Join(t.ToolNames(), " "), text.Clip(t.Description, maxListDescription)})
	}
	a.warnSkipped(project)
	if a.wantsJSON() {
		a.printJSON(entries)
	} else {
		a.printTable(rows)
	}
	return nil
}

func (a *program) showAgent(cmd *cobra.Command, args []string) error {
	config, err := a.loadConfig()
	if err != nil {
		return err
	}
	project, err := app.Open(app.Options{Dir: a.dir, Config: config, Env: a.Env, Progress: a.Stderr})
	if err != nil {
		return err
	}
	t, err := project.Types().Get(args[0])
	if err != nil {
		a.warnSkipped(project)
		return err
	}
	system, tools := project.Preview(cmd.Context(), t)
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	toolBytes := 0
	var served []string
	for _, tool := range tools {
		if toolname.IsMCP(tool.Name) {
			served = append(served, tool.Name)
		}
		toolBytes += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	settings := describeSettings(yamltree.Flatten(t), t.Origins)
	if a.wantsJSON() {
		a.printJSON(struct {
			agentEntry
			Settings    []setting `json:"settings"`
			Warnings    []string  `json:"warnings,omitempty"`
			MCPTools    []string  `json:"mcp_tools,omitempty"`
			System      string    `json:"system_prompt"`
			SystemBytes int       `json:"system_prompt_bytes"`
			ToolBytes   int       `json:"tool_bytes"`
		}{agentEntry{t.Name, t.Description, t.Source, append([]string{}, t.Tools...)}, settings, t.Warnings, served, system, len(system), toolBytes})
		return nil
	}
	a.printf("%s (%s)\n\n", t.Name, t.Source)
	a.printSettings(settings)
	for _, warning := range t.Warnings {
		a.printf("warning: %s\n", warning)
	}
	if len(served) > 0 {
		a.printf("\nMCP tools: %s\n", strings.Join(served, ", "))
	}
	const bytesPerToken = 4
	a.printf("\nSystem prompt, %d bytes; with %s, %d bytes or about %d tokens:\n\n%s\n",
		len(system), text.Count(len(tools), "tool"), len(system)+toolBytes, (len(system)+toolBytes)/bytesPerToken, system)
	return nil
}

func (a *program) checkAgents(*cobra.Command, []string) error {
	config, err := a.loadConfig()
	if err != nil {
		return err
	}
	project, err := app.Open(app.Options{Dir: a.dir, Config: config, Env: a.Env})
	if err != nil {
		return err
	}
	var findings []finding
	seen := map[finding]bool{}
	add := func(f finding) {
		if !seen[f] {
			seen[f], findings = true, append(findings, f)
		}
	}
	for _, p := range config.Problems {
		add(finding{map[bool]string{true: "error", false: "warning"}[p.Skipped], p.Path, p.Message})
	}
	set, types := project.Skills(), project.Types().All()
	for _, t := range types {
		for _, warning := range t.Warnings {
			add(finding{"warning", t.Source, warning})
		}
		if t.Description == "" && !t.Lenient {
			add(finding{"warning", t.Origins[""], t.Name + " has no description, which the planner chooses by"})
		}
		for _, name := range t.Skills {
			skill, _ := orchestrator.Preloadable(set, name)
			if missing := skill.Missing(t.Tools); len(missing) > 0 {
				add(finding{"warning", cmp.Or(t.Origins["skills"], t.Source), t.Name + " preloads " + name + " but lacks " + strings.Join(missing, " and ")})
			}
		}
	}
	a.printFindings(findings, text.Count(len(types), "agent type"))
	return nil
}
