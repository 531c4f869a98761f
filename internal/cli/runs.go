package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
)

const (
	// defaultRunsListed fits a terminal of 24 lines.
	defaultRunsListed = 20
	// maxListedTask leaves room on the line for the six other columns.
	maxListedTask = 60
)

func newRunsCommand(inv *Invocation) *cobra.Command {
	var all bool
	var limit int
	cmd := &cobra.Command{
		Use:   "runs",
		Short: "List this project's runs, with how they ended and what they cost",
		Args:  cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&all, "all", false, "list the runs of every project")
	cmd.Flags().IntVar(&limit, "limit", defaultRunsListed, "list at most `N` runs; 0 is all")
	cmd.RunE = func(*cobra.Command, []string) error {
		found := slices.DeleteFunc(inv.State().List(), func(run runs.Run) bool {
			return run.Project == "" || (!all && !run.In(inv.projectDir()))
		})
		if limit > 0 && len(found) > limit {
			inv.Note(fmt.Sprintf("showing the latest %d of %d runs; --limit 0 shows all", limit, len(found)))
			found = found[:limit]
		}
		summaries := []runSummary{}
		rows := [][]string{{"RUN", "STARTED", "STATUS", "TOKENS", "COST", "CHANGE", "TASK"}}
		for _, run := range found {
			r, _ := readRun(run, func(orchestrator.Event) {}) // its status is then "unreadable", and muster show says why
			task := text.Clip(text.OneLine(r.Task), maxListedTask)
			if len(r.Turns) > 1 {
				task += fmt.Sprintf(" (%d turns)", len(r.Turns))
			}
			if all {
				task = filepath.Base(r.Dir) + ": " + task
			}
			summaries = append(summaries, r)
			rows = append(rows, []string{r.Run, r.localStart(), string(r.Status), ui.Tokens(r.Usage), ui.Cost(r.Usage), r.changeInBrief(), task})
		}
		inv.PrintList(summaries, rows, "there are no runs here yet; --all lists those of every project")
		return nil
	}
	return cmd
}

// The statuses of a run that has no result.
const (
	statusRunning    orchestrator.Status = "running"
	statusUnreadable orchestrator.Status = "unreadable"
)

// runSummary is what runs and show say of one run.
type runSummary struct {
	orchestrator.Result
	Dir     string    `json:"dir"`
	Task    string    `json:"task"`
	Started time.Time `json:"started"`
	// Turns are the user's messages that began them. The result's files cover them all.
	Turns []string `json:"turns,omitempty"`
	// Undone are the files whose change was taken back.
	Undone []string `json:"undone,omitempty"`
}

func (r runSummary) localStart() string {
	return r.Started.Local().Format("2006-01-02 15:04")
}

// readRun sums up a run's journal, and passes each event to observe. With an error, the summary covers what could be read.
func readRun(run runs.Run, observe func(orchestrator.Event)) (runSummary, error) {
	var state orchestrator.State
	var all turns
	alive := run.Alive() // asked first, so that a run which ends meanwhile has its result
	err := journal.Read(run.Dir, func(e orchestrator.Event) {
		state.Apply(e)
		all.apply(e)
		observe(e)
	})
	r := runSummary{Dir: run.Project, Task: state.Run.Task, Started: run.Started}
	switch {
	case err != nil:
		r.Result = state.Summarize(statusUnreadable, err.Error())
	case state.Result != nil:
		r.Result = *state.Result
	case alive:
		r.Result = state.Summarize(statusRunning, "")
		r.Error = nil
		for i, agent := range state.Agents {
			if agent.Report == nil {
				r.Agents[i].Status = "running"
			}
		}
	default:
		r.Result = state.Summarize(orchestrator.StatusInterrupted, "its process ended without a result")
	}
	r.Run = run.ID
	r.cover(run, &all)
	return r, err
}

// CompleteRuns offers the shell the ids of this project's runs, newest first.
func CompleteRuns(inv *Invocation) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		var ids []string
		for _, run := range inv.Runs() {
			ids = append(ids, run.ID)
		}
		return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}
