package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/workers"
)

// modelRow is the JSON of one usable model. Unknown values are null.
type modelRow struct {
	Name    string             `json:"name"`
	Default bool               `json:"default"`
	Context *int               `json:"context"`
	Price   map[string]float64 `json:"price"`
}

func (a *program) modelsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "models [PROVIDER...]", Short: "List the models that you can use now",
		Long: `List the models that your keys and settings give you, with their windows and their
prices in US dollars a million tokens. Name a provider to ask its server for all that it has.`,
		Example: "  muster models\n  muster models ollama",
		RunE: func(cmd *cobra.Command, args []string) error {
			project, err := a.openProject()
			if err != nil {
				return err
			}
			models, err := project.Models(cmd.Context(), args...)
			if err != nil {
				return err
			}
			list, rows := []modelRow{}, [][]string{{"MODEL", "WINDOW", "INPUT", "CACHED", "OUTPUT", ""}}
			for _, m := range models {
				entry, row := modelRow{Name: m.Name, Default: m.Name == project.Model()}, []string{m.Name, "-", "-", "-", "-", ""}
				if m.Window > 0 {
					entry.Context, row[1] = &m.Window, fmt.Sprint(m.Window)
				}
				if p := m.Price; p != nil {
					entry.Price = map[string]float64{"input": p.Input, "cached": p.Cached, "cache_write": p.CacheWrite, "output": p.Output}
					row[2], row[3], row[4] = fmt.Sprint(p.Input), fmt.Sprint(p.Cached), fmt.Sprint(p.Output)
				}
				if entry.Default {
					row[5] = "default"
				}
				list, rows = append(list, entry), append(rows, row)
			}
			switch {
			case a.wantsJSON():
				a.printJSON(list)
			case len(list) > 0:
				a.printTable(rows)
			case len(args) > 0:
				a.note(strings.Join(args, ", ") + " listed no model; check that the server is running, and its address and key")
			default:
				a.note("no model is usable yet. Set a key such as ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY; or for a server on this machine, try muster models ollama (or llamacpp, vllm, lmstudio)")
			}
			return nil
		},
	}
}

func checkModels(ctx context.Context, project *app.Project) (checks []check) {
	for _, m := range project.CheckModels(ctx) {
		c := check{Name: "model", Level: "ok", Message: m.Name + " calls tools; " + describeModel(m.Facts)}
		if m.Problem != "" {
			lines := strings.Split(strings.TrimPrefix(m.Name+": "+m.Problem, ": "), "\n")
			if c.Level, c.Message, c.Details = "error", lines[0], lines[1:]; m.Untried {
				c.Level = "warning"
			}
		}
		checks = append(checks, c)
	}
	return checks
}

func describeModel(m workers.Facts) string {
	window, price := "window unknown", "price unknown"
	if m.Window > 0 {
		window = fmt.Sprintf("a window of %d tokens", m.Window)
	}
	if m.Price != nil {
		price = fmt.Sprintf("$%g in and $%g out a million", m.Price.Input, m.Price.Output)
	}
	return window + ", " + price
}
