package cli

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/text"
)

// maxListDescription keeps a row of a list on one line.
const maxListDescription = 80

// group returns a command that only holds others, and refuses a word that names none of them.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, RunE: func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		var names []string
		for _, c := range commands {
			names = append(names, c.Name())
		}
		return fmt.Errorf("unknown command %q for %s; %s", args[0], cmd.CommandPath(), text.Choices(args[0], names))
	}}
	cmd.AddCommand(commands...)
	return cmd
}

// oneName accepts exactly one argument.
func oneName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give one name: %s", cmd.UseLine())
	}
	return nil
}

func (a *program) openProject() (*app.Project, error) {
	config, err := a.loadConfig()
	if err != nil {
		return nil, err
	}
	return app.Open(app.Options{Dir: a.dir, Config: config, Env: a.Env})
}

func (a *program) wantsJSON() bool { return a.output.value != "text" }

// printf writes to standard output text that may come from anybody's files.
func (a *program) printf(format string, args ...any) {
	fmt.Fprint(a.Stdout, text.Printable(fmt.Sprintf(format, args...)))
}

// printTable aligns rows, each on one line.
func (a *program) printTable(rows [][]string) {
	table := tabwriter.NewWriter(a.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = text.OneLine(text.Printable(cell))
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // as for any write to a terminal
}

// finding is one line of a check.
type finding struct {
	// Level is "error" for a file that was left out, "shadowed" or "warning".
	Level   string `json:"level"`
	Path    string `json:"path"`
	Message string `json:"message"`
}

// printFindings ends a check, which fails only if a file was left out.
func (a *program) printFindings(findings []finding, checked string) {
	failed := 0
	for _, f := range findings {
		if f.Level == "error" {
			failed++
			a.exit = exitIncomplete
		}
	}
	if a.wantsJSON() {
		a.printJSON(append([]finding{}, findings...))
		return
	}
	for _, f := range findings {
		a.printf("%s: %s: %s\n", f.Level, f.Path, f.Message)
	}
	a.printf("%s, %s, %s\n", checked, text.Count(failed, "error"), text.Count(len(findings)-failed, "warning"))
}

// warnSkipped keeps a list from hiding the files that are not in it.
func (a *program) warnSkipped(project *app.Project) {
	for _, notice := range project.Skipped() {
		a.note(notice)
	}
}
