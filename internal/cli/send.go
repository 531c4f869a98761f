package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/private"
	"github.com/muster/muster/internal/files/textfile"
	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui/tui"
	"github.com/muster/muster/orchestrator"
)

// maxMessage is about 25,000 tokens, which every agent of the run would pay for in each request.
const maxMessage = 100 << 10

// orderReport is the JSON of send and stop.
type orderReport struct {
	Run   string `json:"run"`
	Agent string `json:"agent,omitempty"`
}

func newSendCommand(inv *Invocation) *cobra.Command {
	var agent string
	cmd := &cobra.Command{
		Use:   "send [RUN] TEXT",
		Short: "Steer a run that is under way, or answer its question",
		Long: `Steer a run that is under way, or answer its question. The message goes to the planner and to all
its workers, who read it before they change anything more. TEXT may be - for standard input.`,
		Example: `  muster send "Hands off SECURITY.md"
  muster send --agent code-1-2 "Keep the old flag as an alias"`,
		ValidArgsFunction: CompleteRuns(inv),
	}
	cmd.Flags().StringVar(&agent, "agent", "", "send it only to the agent with this `ID`; the planner is main")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || len(args) > 2 {
			return errors.New(`give the message as one argument, in quotes: muster send [RUN] "TEXT"`)
		}
		last := len(args) - 1
		run, err := inv.findLiveRun(args[:last])
		if err != nil && last == 1 && run.ID == "" {
			return fmt.Errorf("%w; if both words are the message, put them in quotes", err)
		}
		if err != nil {
			return err
		}
		if last == 0 && (args[0] == run.ID || args[0] == ShortID(run.ID)) {
			return fmt.Errorf(`there is no message; use muster send %s "TEXT"`, args[0])
		}
		message, err := readMessage(args[last], inv)
		if err != nil {
			return err
		}
		question := openQuestion(run, cmp.Or(agent, orchestrator.TopAgent))
		if question != nil {
			message = tui.AgentQuestion(*question).Pick(strings.TrimSpace(message))
		}
		if message == "" {
			return fmt.Errorf("%s works only where the question is shown; say what the agent should do", tui.Skip)
		}
		if err := sendOrder(cmd.Context(), run, runs.Order{Agent: agent, Text: message}); err != nil {
			return err
		}
		if question != nil {
			inv.Note("this counts as the answer to an open question, which the agent can ask again: " + text.OneLine(question.Text))
		}
		inv.PrintText("sent to %s of run %s\n", cmp.Or(text.OneLine(agent), "all agents"), run.ID)
		inv.PrintJSON(orderReport{Run: run.ID, Agent: agent})
		return nil
	}
	return cmd
}

// openQuestion returns the question for whose answer an agent waits, or nil.
func openQuestion(run runs.Run, agent string) *orchestrator.Question {
	var state orchestrator.State
	_ = journal.Read(run.Dir, state.Apply) // the run is alive, so it has read its journal
	if a := state.Agent(agent); a != nil {
		return a.Question
	}
	return nil
}

func readMessage(arg string, inv *Invocation) (message string, err error) {
	message = arg
	if arg == "-" {
		message, err = textfile.ReadFrom("standard input", inv.Stdin)
	}
	switch {
	case err != nil:
		return "", fmt.Errorf("read the message: %w", err)
	case strings.TrimSpace(message) == "":
		return "", errors.New("the message is empty")
	case len(message) > maxMessage:
		return "", fmt.Errorf("the message is over %d KiB; say the main point, and name a file for the rest", maxMessage>>10)
	}
	return message, nil
}

func newStopCommand(inv *Invocation) *cobra.Command {
	var agent string
	cmd := &cobra.Command{
		Use:   "stop [RUN]",
		Short: "Stop a run or one of its workers, and keep the work",
		Long: `Stop a run, as Ctrl-C would, so that muster resume can continue it. With --agent, stop only that worker:
its edits are kept as a patch, the planner is told, and the run goes on.`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: CompleteRuns(inv),
	}
	cmd.Flags().StringVar(&agent, "agent", "", "stop only the worker with this `ID`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		run, err := inv.findLiveRun(args)
		if err != nil {
			return err
		}
		if err := sendOrder(cmd.Context(), run, runs.Order{Agent: agent, Stop: true}); err != nil {
			return err
		}
		if agent == "" || agent == orchestrator.TopAgent {
			inv.PrintText("%s\n", awaitEnd(cmd.Context(), run))
		} else {
			inv.PrintText("told %s of run %s to stop; its edits are kept\n", agent, run.ID)
		}
		inv.PrintJSON(orderReport{Run: run.ID, Agent: agent})
		return nil
	}
	return cmd
}

// awaitEnd waits for a run that was told to stop, so that a resume can follow at once. It says how the run has ended.
func awaitEnd(ctx context.Context, run runs.Run) string {
	for run.Alive() && ctx.Err() == nil {
		time.Sleep(runs.OrderPoll)
	}
	r, _ := readRun(run, func(orchestrator.Event) {}) // its status then says that it is unreadable
	if r.Status.Resumable() {
		return fmt.Sprintf("stopped run %s; muster resume %s continues it", run.ID, ShortID(run.ID))
	}
	return fmt.Sprintf("run %s was already ending when it was told to stop, and is now %s", run.ID, r.Status)
}

// findLiveRun returns the run that ids names, or else the only one that is under way in this folder or above it.
func (inv *Invocation) findLiveRun(ids []string) (runs.Run, error) {
	here := ondisk.Resolve(inv.projectDir())
	live := slices.DeleteFunc(inv.State().List(), func(run runs.Run) bool {
		return run.Project == "" || !private.Within(here, ondisk.Resolve(run.Project)) || !run.Alive()
	})
	var run runs.Run
	var err error
	switch {
	case len(ids) > 0:
		run, err = inv.FindRun(ids[0])
	case len(live) > 1:
		return run, fmt.Errorf("%d runs are under way here, such as %s and %s; name one", len(live), live[0].ID, live[1].ID)
	case len(live) == 1:
		run = live[0]
	default:
		run, err = inv.FindRun("")
	}
	switch {
	case err != nil:
		return run, err
	case run.OnCluster():
		return run, fmt.Errorf("run %[1]s is a cluster's, which takes no messages; muster-cluster cancel %[1]s stops it", run.ID)
	case !run.Alive():
		return run, notUnderWay(run)
	}
	return run, nil
}

func notUnderWay(run runs.Run) error {
	return fmt.Errorf(`run %s is not under way; muster resume %s "TEXT" continues it with a message`, run.ID, ShortID(run.ID))
}

func sendOrder(ctx context.Context, run runs.Run, order runs.Order) error {
	key, err := run.Send(ctx, order)
	if !errors.Is(err, runs.ErrEnded) {
		return err
	}
	journaled := false
	_ = journal.Read(run.Dir, func(e orchestrator.Event) { journaled = journaled || e.Key == key }) // a resume would not find it either
	if !journaled {
		return fmt.Errorf(`run %s ended before it could take that; muster resume %s "TEXT" continues it with a message`, run.ID, ShortID(run.ID))
	}
	return nil
}
