package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/workers"
)

type modelsCommand struct {
	*Invocation
}

func newModelsCommand(inv *Invocation) *cobra.Command {
	c := &modelsCommand{Invocation: inv}
	return &cobra.Command{
		Use:   "models [PROVIDER...]",
		Short: "List the models that you can use now",
		Long: `List the models that your keys and settings give you, with their windows and their
prices in US dollars a million tokens. Name a provider to ask its server for all that it has.`,
		Example: "  muster models\n  muster models ollama",
		RunE:    c.run,
	}
}

func (c *modelsCommand) run(cmd *cobra.Command, providers []string) error {
	project, err := c.openProject()
	if err != nil {
		return err
	}
	models, err := project.Models(cmd.Context(), providers...)
	if err != nil {
		return err
	}
	entries := []modelEntry{}
	rows := [][]string{{"MODEL", "WINDOW", "INPUT", "CACHED", "OUTPUT", ""}}
	for _, m := range models {
		entry := newModelEntry(m, project.Model())
		entries = append(entries, entry)
		rows = append(rows, entry.row())
	}
	switch {
	case c.WantsJSON():
		c.PrintJSON(entries)
	case len(entries) > 0:
		c.PrintTable(rows)
	case len(providers) > 0:
		c.Note(strings.Join(providers, ", ") + " listed no model; check that the server is running, and its address and key")
	default:
		c.Note("no model is usable yet. Set a key such as ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY; or for a server on this machine, try muster models ollama (or llamacpp, vllm, lmstudio)")
	}
	return nil
}

// modelEntry is the JSON of one usable model. Unknown values are null.
type modelEntry struct {
	Name    string             `json:"name"`
	Default bool               `json:"default"`
	Context *int               `json:"context"`
	Price   map[string]float64 `json:"price"`
}

func newModelEntry(m workers.Facts, defaultModel string) modelEntry {
	entry := modelEntry{Name: m.Name, Default: m.Name == defaultModel}
	if m.Window > 0 {
		entry.Context = &m.Window
	}
	if p := m.Price; p != nil {
		entry.Price = map[string]float64{"input": p.Input, "cached": p.Cached, "cache_write": p.CacheWrite, "output": p.Output}
	}
	return entry
}

// row returns the model's line of the table. Unknown values are dashes.
func (e modelEntry) row() []string {
	window := "-"
	if e.Context != nil {
		window = fmt.Sprint(*e.Context)
	}
	price := func(kind string) string {
		if e.Price == nil {
			return "-"
		}
		return fmt.Sprint(e.Price[kind])
	}
	mark := ""
	if e.Default {
		mark = "default"
	}
	return []string{e.Name, window, price("input"), price("cached"), price("output"), mark}
}
