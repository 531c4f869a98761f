package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/muster/muster"
	"github.com/muster/muster/internal/runs"
	"github.com/muster/muster/orchestrator"
)

// findRun returns the run with that id, or for "" this project's latest.
func (a *app) findRun(id string) (runs.Run, error) {
	dir, err := filepath.Abs(a.dir)
	if err != nil {
		return runs.Run{}, err
	}
	return a.state().Find(dir, id)
}

func (a *app) resumeCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "resume [RUN] [MORE TO DO]",
		Short: "Continue a run that stopped, or follow up one that finished",
		Long: `Continue a run after a crash, an interrupt, a limit or an outage. Every agent goes on mid-task,
with its edits. The run keeps the flags that it had, unless you give them anew.

RUN is an id, or its start or end. The default is this project's latest run.`,
		Example: `  muster resume
  muster resume --max-cost 10 --model corp/large
  muster resume 7k2qfa "Now add tests for it"`,
		ValidArgsFunction: a.completeRuns,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || strings.ContainsFunc(args[0], unicode.IsSpace) { // no id has a space
				args = append([]string{""}, args...)
			}
			run, err := a.findRun(args[0])
			if err != nil {
				return err
			}
			saved, err := run.Settings()
			if err != nil {
				return err
			}
			a.dir, a.trustedBefore = run.Project, saved.Trusted
			if info, err := os.Stat(saved.ConfigFile); a.configFile == "" && saved.ConfigFile != "" {
				if err != nil || !info.Mode().IsRegular() {
					return fmt.Errorf("the run's configuration %s is gone; name it with --config", saved.ConfigFile)
				}
				a.configFile = saved.ConfigFile
			}
			return a.run(cmd, f, func(opts muster.Options) (*muster.Muster, error) { return muster.Reopen(opts, run.ID) },
				func(m *muster.Muster) orchestrator.Result {
					return m.Resume(cmd.Context(), strings.Join(args[1:], " "))
				})
		},
	}
	a.addRunFlags(cmd, &f)
	return cmd
}
