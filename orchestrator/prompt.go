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

const waysOutOfFailure = "Run another task on it, or add new todos that name it in replaces and run the same kind of task on those"

// rosterBudget is the bytes that the list of worker types may take: about 1,000 tokens.
const rosterBudget = 4000

// systemPrompt returns what all agents of one type share. It holds nothing that
// varies between them, so that they share a cached prefix.
func (r *run) systemPrompt(t agenttypes.Type, set *skills.Set) string {
	parts := []string{strings.TrimSpace(t.Prompt)}
	if t.Has("write") || t.Has("edit") {
		parts = append(parts, blockedRule+" "+unchangedRule)
	} else {
		parts = append(parts, blockedRule)
	}
	if t.Has(taskToolName) {
		roster, ok := r.rosters.Load(t.Name)
		if !ok {
			roster, _ = r.rosters.LoadOrStore(t.Name, r.roster(t))
		}
		parts = append(parts, roster.(string))
	}
	if commands := t.Commands(); len(commands) > 0 && !slices.Contains(commands, "bash") {
		parts = append(parts, "You may run only these commands: "+strings.Join(commands, ", "))
	}
	if r.Instructions != "" {
		parts = append(parts, "# Project instructions\n"+r.Instructions)
	}
	if t.SkillMode != agenttypes.SkillsOff {
		parts = append(parts, r.catalog(t, set))
	}
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "\n\n")
}

// catalog lists the skills that t can use, or pass to a worker that can.
func (r *run) catalog(t agenttypes.Type, set *skills.Set) string {
	var tools []string
	for _, user := range r.Types.Reachable(t, r.Limits.Depth) {
		tools = append(tools, user.Tools...)
	}
	slices.Sort(tools)
	list, err := set.Catalog(skills.CatalogOptions{Task: r.task, Tools: slices.Compact(tools), ByTool: t.SkillMode == agenttypes.SkillsByTool})
	if err != nil {
		r.notify("", err.Error())
	}
	return list
}

// roster lists the types that t may start. Past the budget it keeps the
// general-purpose ones, then those nearest to the task, and points to the rest.
func (r *run) roster(t agenttypes.Type) string {
	var always, others []catalog.Entry
	for _, d := range r.offered(t) {
		if entry := (catalog.Entry{Name: d.Name, Description: d.Description}); slices.Contains([]string{"code", "explore", "plan"}, d.Name) {
			always = append(always, entry)
		} else {
			others = append(others, entry)
		}
	}
	if len(always)+len(others) == 0 {
		return ""
	}
	shown, omitted := catalog.Fit(others, r.task, rosterBudget)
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

// offered returns the types that are worth showing to t: its delegates, less itself where
// the copy could delegate no further.
func (c *Config) offered(t agenttypes.Type) []agenttypes.Type {
	return slices.DeleteFunc(c.Types.Delegates(t), func(d agenttypes.Type) bool {
		return d.Name == t.Name && c.Limits.Depth < 2 && !slices.Contains(t.Delegates, t.Name)
	})
}

// title shortens a prompt to a label.
func title(prompt string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(prompt), "\n")
	return text.Clip(text.OneLine(line), 100)
}

func reminder(open []Todo) string {
	return "These todos are not closed: " + listTodos(open, true) + ".\n" +
		"For an open todo: run a task on it, or use todo to mark it done (nothing more is needed), cancelled (not wanted) or failed (you give up).\n" +
		"For a todo whose task failed: " + waysOutOfFailure + ".\n" +
		"Then give your whole final answer again. If the work cannot be done, say why."
}

const (
	repairAdvice = "Fix the cause, then reply with a summary of your whole change."
	fixAdvice    = "The work is not done until this passes. Have it fixed if it belongs to the task, then give your whole final answer again."
)

// sendBack returns the prompt that tells the agent of a problem. Guided steps have their own advice.
func (a *agent) sendBack(problem, advice string) string {
	if a.guided {
		return problem
	}
	return problem + "\n\n" + advice
}

func condensePrompt(words int) string {
	return fmt.Sprintf("That is too long to pass on. Write it again in at most %d words. Keep the conclusions, paths and names, and what is left undone.", words)
}
