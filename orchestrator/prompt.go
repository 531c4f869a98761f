package orchestrator

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/defs/catalog"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/skills"
)

// typeListBudget is the bytes that the list of worker types may take: about 1,000 tokens.
const typeListBudget = 4000

// systemPrompt returns what all agents of one type share. It holds nothing that
// varies between them, so that they share a cached prefix.
func (r *run) systemPrompt(t agenttypes.Type, set *skills.Set) string {
	parts := []string{strings.TrimSpace(t.Prompt), strings.TrimSpace(t.PromptAppend), scopeRule(t)}
	if editsItself(t) {
		parts = append(parts, blockedRule+" "+unchangedRule)
	} else {
		parts = append(parts, blockedRule)
	}
	if t.Has(taskToolName) {
		list, ok := r.typeLists.Load(t.Name)
		if !ok {
			list, _ = r.typeLists.LoadOrStore(t.Name, r.listTypes(t))
		}
		parts = append(parts, list.(string))
	}
	if commands := t.Commands(); len(commands) > 0 && !slices.Contains(commands, "bash") {
		parts = append(parts, "You may run only these commands: "+strings.Join(commands, ", "))
	}
	if r.Instructions != "" {
		parts = append(parts, "# Project instructions\n"+r.Instructions)
	}
	if t.SkillMode != agenttypes.SkillsOff {
		parts = append(parts, r.listSkills(t, set))
	}
	return joinParagraphs(parts...)
}

// listSkills lists the skills that t can use, or pass to a worker that can.
func (r *run) listSkills(t agenttypes.Type, set *skills.Set) string {
	var tools []string
	for _, user := range r.Types.Reachable(t, r.Limits.Depth) {
		tools = append(tools, user.Tools...)
	}
	slices.Sort(tools)
	list, err := set.Catalog(skills.CatalogOptions{Task: r.request, Tools: slices.Compact(tools), ByTool: t.SkillMode == agenttypes.SkillsByTool})
	if err != nil {
		r.notify("", err.Error())
	}
	return list
}

// listTypes lists the types that t may start. Past the budget it keeps the
// general-purpose ones, then those nearest to the task, and points to the rest.
func (r *run) listTypes(t agenttypes.Type) string {
	var always, others []catalog.Entry
	for _, d := range r.offeredTypes(t) {
		entry := catalog.Entry{Name: d.Name, Description: d.Description}
		if len(d.Scope) > 0 && r.canChange(d) { // it comes first, since a long description is cut
			entry.Description = "(May change only " + describeScope(d) + ".) " + d.Description
		}
		if slices.Contains([]string{"code", "explore", "plan"}, d.Name) {
			always = append(always, entry)
		} else {
			others = append(others, entry)
		}
	}
	if len(always)+len(others) == 0 {
		return ""
	}
	shown, omitted := catalog.Fit(others, r.request, typeListBudget)
	lines := []string{"# Worker types"}
	for _, entry := range slices.Concat(always, shown) {
		lines = append(lines, catalog.Line(entry))
	}
	if omitted > 0 && r.IndexDir != "" {
		index, err := catalog.WriteIndex(r.IndexDir, others)
		if err != nil {
			r.notify("", fmt.Sprintf("%s are not listed for the %s agent: %v", text.Count(omitted, "agent type"), t.Name, err))
		} else {
			lines = append(lines, fmt.Sprintf("There are %d more. To find one, grep %s", omitted, index))
		}
	}
	return strings.Join(lines, "\n")
}

// offeredTypes returns the types that are worth showing to t: its delegates, less itself where
// the copy could delegate no further.
func (c *Config) offeredTypes(t agenttypes.Type) []agenttypes.Type {
	return slices.DeleteFunc(c.Types.Delegates(t), func(d agenttypes.Type) bool {
		return d.Name == t.Name && c.Limits.Depth < 2 && !slices.Contains(t.Delegates, t.Name)
	})
}

// maxTitle fits a line of a terminal.
const maxTitle = 100

// title shortens a prompt to a label.
func title(prompt string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(prompt), "\n")
	return text.Clip(text.OneLine(line), maxTitle)
}
