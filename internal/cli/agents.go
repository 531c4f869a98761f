package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/defs/toolname"
	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/text"
)

// bytesPerToken is the usual rule of thumb for English text.
const bytesPerToken = 4

type agentsCommand struct {
	*Invocation
}

func newAgentsCommand(inv *Invocation) *cobra.Command {
	c := &agentsCommand{Invocation: inv}
	list := &cobra.Command{
		Use:   "list",
		Short: "List the agent types",
		Args:  cobra.NoArgs,
		RunE:  inv.withProject(c.list),
	}
	show := &cobra.Command{
		Use:               "show NAME",
		Short:             "Show a type's values, where each came from, and its system prompt",
		Example:           "  muster agents show code",
		Args:              oneName,
		ValidArgsFunction: completeAgents(inv),
		RunE:              inv.withProject(c.show),
	}
	check := &cobra.Command{
		Use:   "check",
		Short: "Find faults in the agent types",
		Args:  cobra.NoArgs,
		RunE:  inv.withProject(c.check),
	}
	return newGroup("agents", "List, show and check agent types", list, show, check)
}

// agentEntry is the JSON of one type in agents list.
type agentEntry struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Source      string   `json:"source"`
	Tools       []string `json:"tools"`
	Command     []string `json:"command,omitempty"`
}

// agentDetails is the JSON of agents show.
type agentDetails struct {
	agentEntry
	Settings    []setting `json:"settings"`
	Warnings    []string  `json:"warnings,omitempty"`
	MCPTools    []string  `json:"mcp_tools,omitempty"`
	System      string    `json:"system_prompt"`
	SystemBytes int       `json:"system_prompt_bytes"`
	ToolBytes   int       `json:"tool_bytes"`
}

func describeAgent(t agenttypes.Type) agentEntry {
	return agentEntry{Name: t.Name, Description: t.Description, Source: t.Source, Tools: neverNil(t.Tools), Command: t.Command}
}

func agentTypeNames(project *app.Project) []string {
	var names []string
	for _, t := range project.Types().All() {
		names = append(names, t.Name)
	}
	return names
}

func (c *agentsCommand) list(_ context.Context, project *app.Project, _ []string) error {
	var entries []agentEntry
	rows := [][]string{{"NAME", "TOOLS", "DESCRIPTION"}}
	for _, t := range project.Types().All() {
		entries = append(entries, describeAgent(t))
		tools := strings.Join(t.ToolNames(), " ")
		if t.Outside() {
			tools = "those of " + t.Command[0]
		}
		rows = append(rows, []string{t.Name, tools, text.Clip(t.Description, maxListDescription)})
	}
	warnSkipped(c.Invocation, project)
	c.PrintList(entries, rows, "")
	return nil
}

func (c *agentsCommand) show(ctx context.Context, project *app.Project, args []string) error {
	t, err := project.Types().Get(args[0])
	if err != nil {
		warnSkipped(c.Invocation, project)
		return err
	}
	system, tools := project.Preview(ctx, t)
	if err := ctx.Err(); err != nil {
		return err
	}
	details := agentDetails{
		agentEntry:  describeAgent(t),
		Settings:    describeSettings(yamltree.Flatten(t), t.Origins),
		Warnings:    t.Warnings,
		System:      system,
		SystemBytes: len(system),
	}
	for _, tool := range tools {
		if toolname.IsMCP(tool.Name) {
			details.MCPTools = append(details.MCPTools, tool.Name)
		}
		details.ToolBytes += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	c.PrintJSON(details)
	c.PrintText("%s (%s)\n\n", t.Name, t.Source)
	c.PrintTable(settingsTable(details.Settings))
	for _, message := range t.Warnings {
		c.PrintText("warning: %s\n", message)
	}
	if len(details.MCPTools) > 0 {
		c.PrintText("\nMCP tools: %s\n", strings.Join(details.MCPTools, ", "))
	}
	total := len(system) + details.ToolBytes
	c.PrintText("\nSystem prompt, %d bytes; with %s, %d bytes or about %d tokens:\n\n%s\n",
		len(system), text.Count(len(tools), "tool"), total, total/bytesPerToken, system)
	return nil
}

func (c *agentsCommand) check(_ context.Context, project *app.Project, _ []string) error {
	findings := agentFindings(project)
	for _, grant := range project.Commands().Config.Ignored() { // muster doctor lists these apart
		if strings.HasPrefix(grant.Key, "agents.") {
			message := quoteIfUnprintable(grant.Key) + " is left out, since this project is not trusted; muster trust allows it"
			findings = append(findings, finding{Level: levelWarning, Path: grant.Origin, Message: message})
		}
	}
	printFindings(c.Invocation, findings, text.Count(len(project.Types().All()), "agent type"))
	if len(project.SettingFlaws()) > 0 {
		c.exitCode = exitInvalid // as for any other error in a YAML file
	}
	return nil
}

// agentFindings returns all that is wrong with the agent types, and with the settings that choose them and their models.
func agentFindings(project *app.Project) []finding {
	var findings []finding
	add := func(level, path, message string) {
		if !slices.ContainsFunc(findings, func(f finding) bool { return f.Path == path && f.Message == message }) {
			findings = append(findings, finding{Level: level, Path: path, Message: message})
		}
	}
	for _, flaw := range project.SettingFlaws() {
		add(levelError, flaw.Path, flaw.Message)
	}
	for _, p := range project.Commands().Config.Problems {
		level := levelWarning
		if (p.Skipped || p.Mistake) && !configs.InOtherToolsHome(p.Path, project.Commands().Env) {
			level = levelError
		}
		add(level, p.Path, p.Message)
	}
	for _, t := range project.Types().All() {
		for _, flaw := range project.TypeFlaws(t) {
			add(levelWarning, flaw.Path, flaw.Message)
		}
		if t.Description == "" && !t.Lenient {
			add(levelWarning, t.Origins[""], t.Name+" has no description, which the planner chooses by")
		}
	}
	return findings
}

func completeAgents(inv *Invocation) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, err := inv.loadConfig()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return slices.Sorted(maps.Keys(config.Agents)), cobra.ShellCompDirectiveNoFileComp
	}
}
