package orchestrator

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/text"
)

const waysOutOfFailure = "Run another task on it, or add new todos that name it in replaces and run the same kind of task on those"

// SystemPrompt returns the system prompt of every agent of one type. It holds nothing that
// varies between them, so that they share a cached prefix.
func (c *Config) SystemPrompt(t agenttypes.Type) string {
	parts := []string{strings.TrimSpace(t.Prompt)}
	if types := c.offered(t); len(types) > 0 && t.Has(taskToolName) {
		list := []string{"# Worker types"}
		for _, t := range types {
			list = append(list, fmt.Sprintf("- %s: %s", t.Name, text.OneLine(t.Description)))
		}
		parts = append(parts, strings.Join(list, "\n"))
	}
	if c.Instructions != "" {
		parts = append(parts, "# Project instructions\n"+c.Instructions)
	}
	if c.Skills != nil && t.Has("read") {
		if catalog := c.Skills.Catalog(); catalog != "" {
			parts = append(parts, catalog)
		}
	}
	return strings.Join(parts, "\n\n")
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

func brief(prompt string, reports []string) string {
	if len(reports) == 0 {
		return prompt
	}
	return prompt + "\n\n# Reports of the work before yours\n\n" + strings.Join(reports, "\n\n---\n")
}

func reminder(open []Todo) string {
	return "These todos are not closed: " + listTodos(open, true) + ".\n" +
		"For an open todo: run a task on it, or use todo to mark it done (nothing more is needed), cancelled (not wanted) or failed (you give up).\n" +
		"For a todo whose task failed: " + waysOutOfFailure + ".\n" +
		"Then give your whole final answer again. If the work cannot be done, say why."
}

func repairPrompt(feedback string) string {
	return feedback + "\n\nFix the cause, then reply with a summary of your whole change."
}

func fixPrompt(feedback string) string {
	return feedback + "\n\nThe work is not done until this passes. Have it fixed if it belongs to the task, then give your whole final answer again."
}

func condensePrompt(words int) string {
	return fmt.Sprintf("That is too long to pass on. Write it again in at most %d words. Keep the conclusions, paths and names, and what is left undone.", words)
}
