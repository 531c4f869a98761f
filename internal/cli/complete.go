package cli

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/text"
)

// CompleteRuns offers the shell the ids of this project's runs, newest first.
func CompleteRuns(inv *Invocation) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		dir, _ := filepath.Abs(inv.Dir) // without it nothing matches
		var ids []string
		for _, run := range inv.State().List() {
			if run.Project == dir {
				ids = append(ids, run.ID)
			}
		}
		return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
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

func completeSkills(inv *Invocation) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		project, err := inv.openProject()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		var names []string
		for _, s := range project.Skills().All() {
			names = append(names, text.Printable(s.Name))
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
