package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
)

// The statuses of a run that has no result.
const (
	statusRunning    orchestrator.Status = "running"
	statusUnreadable orchestrator.Status = "unreadable"
)

// account is what runs and show say of one run.
type account struct {
	orchestrator.Result
	Dir     string    `json:"dir"`
	Task    string    `json:"task"`
	Started time.Time `json:"started"`
}

// readRun passes each of the run's events to see, too.
func readRun(run runs.Run, see func(orchestrator.Event)) (account, error) {
	var state orchestrator.State
	alive := run.Alive() // asked first, so that a run which ends meanwhile has its result
	err := journal.Read(run.Dir, func(e orchestrator.Event) { state.Apply(e); see(e) })
	r := account{Dir: run.Project, Task: state.Run.Task, Started: run.Started}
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
	return r, err
}

func (a *program) runsCommand() *cobra.Command {
	var all bool
	var limit int
	cmd := &cobra.Command{
		Use: "runs", Short: "List this project's runs, with how they ended and what they cost", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			dir, err := filepath.Abs(a.dir)
			if err != nil {
				return err
			}
			found := slices.DeleteFunc(a.state().List(), func(r runs.Run) bool { return r.Project == "" || !all && !r.In(dir) })
			if limit > 0 && len(found) > limit {
				a.note(fmt.Sprintf("showing the latest %d of %d runs; --limit 0 shows all", limit, len(found)))
				found = found[:limit]
			}
			accounts, rows := []account{}, [][]string{{"RUN", "STARTED", "STATUS", "TOKENS", "COST", "TASK"}}
			for _, run := range found {
				r, _ := readRun(run, func(orchestrator.Event) {}) // the row says so, and show says why
				task := text.Clip(text.OneLine(r.Task), maxListDescription*3/4)
				if all {
					task = filepath.Base(r.Dir) + ": " + task
				}
				accounts = append(accounts, r)
				rows = append(rows, []string{r.Run, r.Started.Local().Format("2006-01-02 15:04"), string(r.Status), ui.Tokens(r.Usage), ui.Cost(r.Usage), task})
			}
			switch {
			case a.wantsJSON():
				a.printJSON(accounts)
			case len(accounts) == 0:
				a.note("there are no runs here yet; --all lists those of every project")
			default:
				a.printTable(rows)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&all, "all", false, "list the runs of every project")
	cmd.Flags().IntVar(&limit, "limit", 20, "list at most `N` runs; 0 is all")
	return cmd
}

func (a *program) showCommand() *cobra.Command {
	var agent, html string
	cmd := &cobra.Command{
		Use: "show [RUN]", Short: "Show what happened in a run, and what each agent cost",
		Long:    "Show what happened in a run, and what each agent cost.\n\nRUN is an id, or its start or end. The default is this project's latest run.\nWith --output jsonl, it prints the run's events.",
		Example: "  muster show\n  muster show 7k2qfa --agent code-1-2\n  muster show --html report.html",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: a.completeRuns,
		RunE: func(cmd *cobra.Command, args []string) error {
			run, err := a.findRun(strings.Join(args, ""))
			if err != nil && len(args) > 0 {
				if trial, ok := a.state().FindTrial(args[0]); ok {
					run, err = trial, nil
				}
			}
			switch {
			case err != nil:
				return err
			case html != "" && agent != "":
				return errors.New("--html has every agent's conversation; leave out --agent")
			case html != "":
				return a.showHTML(cmd.Context(), run, html)
			case cmd.Flags().Changed("html"):
				return errors.New("--html needs a file, or - for standard output")
			}
			events := a.output.value == "jsonl" || agent != ""
			r, err := readRun(run, func(e orchestrator.Event) {
				switch {
				case !events || agent != "" && e.Agent != agent:
				case a.wantsJSON():
					a.printJSON(e)
				default:
					ui.PrintTranscript(a.Stdout, e)
				}
			})
			var ids []string
			for _, known := range r.Agents {
				ids = append(ids, known.ID)
			}
			switch {
			case err != nil:
				return err
			case agent != "" && !slices.Contains(ids, agent):
				return fmt.Errorf("run %s has no agent %q; %s", run.ID, agent, text.Choices(agent, ids))
			case events:
			case a.wantsJSON():
				a.printJSON(r)
			default:
				a.printAccount(r)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&agent, "agent", "", "print the conversation of the agent with this `id`")
	cmd.Flags().StringVar(&html, "html", "", "write the run as one web page to this `file`; - is standard output")
	_ = cmd.MarkFlagFilename("html", "html")
	return cmd
}

func (a *program) printAccount(r account) {
	a.printf("%s, in %s:\n%s\n\n", r.Started.Local().Format("2006-01-02 15:04"), r.Dir, text.Clip(r.Task, 1000))
	rows := [][]string{{"AGENT", "STATUS", "REQUESTS", "IN", "CACHED", "OUT", "COST", "TASK"}}
	for _, agent := range r.Agents {
		u, what := agent.Usage, agent.Title
		if agent.Reason != "" {
			what += " (" + agent.Reason + ")"
		}
		rows = append(rows, []string{agent.ID, string(agent.Status), fmt.Sprint(u.Requests), fmt.Sprint(u.InputTokens),
			fmt.Sprint(u.CachedTokens), fmt.Sprint(u.OutputTokens), ui.Cost(u), text.Clip(what, 2*maxListDescription)})
	}
	a.printTable(rows)
	a.printf("\n")
	if r.Items != nil {
		ui.PrintBatchResult(a.Stdout, r.Result)
	} else {
		ui.PrintResult(a.Stdout, r.Result)
	}
	if r.Error != nil {
		a.printf("%s\n", *r.Error)
	}
	if r.Status.Resumable() {
		a.printf("%s\n", howToResume("muster", r.Run))
	}
}
