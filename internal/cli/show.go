package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/internal/ui/page"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/orchestrator"
)

// maxShownTask keeps a long task from pushing the result off the screen.
const maxShownTask = 1000

type showCommand struct {
	*Invocation
	agent string
	html  string
}

func newShowCommand(inv *Invocation) *cobra.Command {
	c := &showCommand{Invocation: inv}
	cmd := &cobra.Command{
		Use:   "show [RUN]",
		Short: "Show what happened in a run, and what each agent cost",
		Long: `Show what happened in a run, and what each agent cost.

RUN is an id, or its start or end. The default is this project's latest run.
With --output jsonl, it prints the run's events.`,
		Example: `  muster show
  muster show 7k2qfa --agent code-1-2
  muster show --html report.html`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: CompleteRuns(inv),
		RunE:              c.run,
	}
	cmd.Flags().StringVar(&c.agent, "agent", "", "print the conversation of the agent with this `id`")
	cmd.Flags().StringVar(&c.html, "html", "", "write the run as one web page to this `file`; - is standard output")
	_ = cmd.MarkFlagFilename("html", "html")
	return cmd
}

func (c *showCommand) run(cmd *cobra.Command, args []string) error {
	run, err := c.FindRun(optionalArg(args))
	found := err == nil
	if !found && len(args) > 0 { // it may be the run of an evaluation's trial
		run, found = c.State().FindTrial(args[0])
	}
	switch {
	case !found:
		return err
	case c.html != "" && c.agent != "":
		return errors.New("--html has every agent's conversation; leave out --agent")
	case c.html != "":
		return c.showHTML(cmd.Context(), run)
	case cmd.Flags().Changed("html"):
		return errors.New("--html needs a file, or - for standard output")
	case c.agent != "":
		return c.showAgent(run)
	case c.output.value == outputJSONL:
		_, err := readRun(run, c.printEvent)
		return err
	default:
		return c.showSummary(run)
	}
}

func (c *showCommand) printEvent(e orchestrator.Event) {
	if c.WantsJSON() {
		c.PrintJSON(e)
	} else {
		ui.PrintTranscript(c.Stdout, e)
	}
}

func (c *showCommand) showAgent(run runs.Run) error {
	found := false
	r, err := readRun(run, func(e orchestrator.Event) {
		if e.Agent == c.agent {
			found = true
			c.printEvent(e)
		}
	})
	if err != nil || found {
		return err
	}
	var ids []string
	for _, agent := range r.Agents {
		ids = append(ids, agent.ID)
	}
	return fmt.Errorf("run %s has no agent %q; %s", run.ID, c.agent, text.Choices(c.agent, ids))
}

func (c *showCommand) showSummary(run runs.Run) error {
	r, err := readRun(run, func(orchestrator.Event) {})
	if err != nil {
		return err
	}
	c.PrintJSON(r)
	c.PrintText("%s, in %s:\n%s\n\n", r.localStart(), r.Dir, text.Clip(r.Task, maxShownTask))
	for i := 1; i < len(r.Turns); i++ {
		c.PrintText("Turn %d:\n%s\n\n", i+1, text.Clip(r.Turns[i], maxShownTask))
	}
	rows := [][]string{{"AGENT", "STATUS", "REQUESTS", "IN", "CACHED", "OUT", "COST", "TASK"}}
	for _, agent := range r.Agents {
		task := agent.Title
		if agent.Reason != "" {
			task += " (" + agent.Reason + ")"
		}
		mark := ""
		if agent.Usage.Incomplete {
			mark = agent.Usage.Mark()
		}
		rows = append(rows, []string{
			agent.ID,
			string(agent.Status),
			fmt.Sprint(mark, agent.Usage.Requests),
			fmt.Sprint(mark, agent.Usage.InputTokens),
			fmt.Sprint(mark, agent.Usage.CachedTokens),
			fmt.Sprint(mark, agent.Usage.OutputTokens),
			ui.Cost(agent.Usage),
			text.Clip(task, maxLongDescription),
		})
	}
	c.PrintTable(rows)
	c.PrintText("\n")
	printPlainResult(c.textOut(), r.Result)
	if len(r.Undone) > 0 {
		c.PrintText("undone: %s\n", text.OneLine(text.List(r.Undone)))
	}
	if r.Error != nil {
		c.PrintText("%s\n", *r.Error)
	}
	if r.Status.Resumable() {
		c.PrintText("%s\n", howToResume(programName, r.Run))
	}
	return nil
}

// showHTML writes the run's page to the file that --html names, or for "-" to standard output.
func (c *showCommand) showHTML(ctx context.Context, run runs.Run) error {
	redact := app.Redactor(configs.Sources{Dir: run.Project, File: c.ConfigFile, Env: c.Env, Trust: c.Trust})
	var p page.Page
	r, err := readRun(run, p.Add)
	if err != nil {
		return err
	}
	p.Turns = r.Turns
	p.Undone = r.Undone
	err = delivery.EachPatch(ctx, c.State(), run, c.Env, func(patch string) { p.AddDiff(redact(patch)) })
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil { // the rest of the page is still worth having
		problem := fmt.Sprintf("the report lacks the diff: %v", err)
		p.Note(problem)
		c.Note(problem)
	}
	write := func(w io.Writer) error { return p.Write(w, r.Result, r.Status == statusRunning) }
	if c.html == "-" {
		if err := write(c.Stdout); err != nil {
			return Failed(fmt.Errorf("write the report: %w", err))
		}
		return nil
	}
	if err := writePrivate(c.html, write); err != nil {
		return fmt.Errorf("--html: %w", err)
	}
	c.PrintJSON(r)
	c.Note("wrote " + c.html)
	return nil
}
