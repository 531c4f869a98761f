package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/app"
)

func newModelsCommand(inv *Invocation) *cobra.Command {
	return &cobra.Command{
		Use:   "models [PROVIDER...]",
		Short: "List the models that you can use now",
		Long: `List the models that your keys and settings give you, with their windows and their
prices in US dollars a million tokens. Name a provider to ask its server for all that it has.`,
		Example: "  muster models\n  muster models ollama",
		RunE: inv.withProject(func(ctx context.Context, project *app.Project, providers []string) error {
			models, err := project.Models(ctx, providers...)
			if err != nil {
				return err
			}
			entries := []modelEntry{}
			rows := [][]string{{"MODEL", "WINDOW", "INPUT", "CACHED", "OUTPUT", ""}}
			for _, m := range models {
				entry := modelEntry{Name: m.Name, Default: m.Name == project.Model()}
				window := "-"
				if m.Window > 0 {
					entry.Context = &m.Window
					window = fmt.Sprint(m.Window)
				}
				prices := []string{"-", "-", "-"}
				if p := m.Price; p != nil {
					entry.Price = map[string]float64{"input": p.Input, "cached": p.Cached, "cache_write": p.CacheWrite, "output": p.Output}
					prices = []string{fmt.Sprint(p.Input), fmt.Sprint(p.Cached), fmt.Sprint(p.Output)}
				}
				mark := ""
				if entry.Default {
					mark = "default"
				}
				entries = append(entries, entry)
				rows = append(rows, slices.Concat([]string{m.Name, window}, prices, []string{mark}))
			}
			ifEmpty := "no model is usable yet. Set a key such as ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY; or for a server on this machine, try muster models ollama (or llamacpp, vllm, lmstudio)"
			if len(providers) > 0 {
				ifEmpty = strings.Join(providers, ", ") + " listed no model; check that the server is running, and its address and key"
			}
			inv.PrintList(entries, rows, ifEmpty)
			return nil
		}),
	}
}

// modelEntry is the JSON of one usable model. Unknown values are null.
type modelEntry struct {
	Name    string             `json:"name"`
	Default bool               `json:"default"`
	Context *int               `json:"context"`
	Price   map[string]float64 `json:"price"`
}
