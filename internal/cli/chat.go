package cli

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui/tui"
	"github.com/muster/muster/orchestrator"
)

// resendEvery is how soon a message reaches a run that was not listening yet. A user does not notice that delay.
const resendEvery = 100 * time.Millisecond

// chat is a conversation: one run, resumed for each message. One goroutine uses it.
type chat struct {
	*Launcher
	// cmd has the flags, which /verify lays over the settings again.
	cmd *cobra.Command
	// session is replaced by /model, and also read by the prompt's goroutine.
	session atomic.Pointer[app.Session]
	opts    app.Options
	// runID is "" until the first message, and after /clear.
	runID string
	// latestRunID is like runID, but /clear keeps it. /model takes the settings from that run.
	latestRunID string
	// status is how the latest turn ended.
	status orchestrator.Status
	// planDeclined says that the user has put off the plan that the latest turn made.
	planDeclined bool
	// inbox has the messages that wait for a turn.
	inbox []string
	// shellNotes tell of the commands that the user has run since the last message.
	shellNotes []string
	leaving    bool
}

// addChat makes the bare command a chat.
func addChat(inv *Invocation, root *cobra.Command) {
	launcher := &Launcher{Invocation: inv}
	launcher.Flags.addForTask(inv, root)
	launcher.Flags.AddTarget(root)
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return errors.New(`the chat takes no arguments; use muster run "TASK"`)
		}
		if !launcher.canChat() {
			return errors.New(`the chat needs a terminal that is not dumb, and text output; use muster run "TASK", or muster run - to read the task from standard input. muster --help lists all commands`)
		}
		go sandbox.Probe() // it takes as long as loading the settings, so the two overlap
		return runChat(cmd, launcher)
	}
}

func (l *Launcher) canChat() bool {
	return l.canDraw() && isTerminal(l.Stdin) && isTerminal(l.Stdout)
}

// runChat talks with the user until they leave. It goes on with the launcher's resumed run, if there is one.
func runChat(cmd *cobra.Command, launcher *Launcher) error {
	c := &chat{Launcher: launcher, cmd: cmd}
	config, err := c.configure(cmd)
	if err != nil {
		return err
	}
	screenOpts := c.screenOptions()
	screenOpts.Chat = true
	screenOpts.Commands = c.completions
	screenOpts.Arguments = c.arguments
	screenOpts.Files = c.files
	screenOpts.History = filepath.Join(c.Env.StateDir(), "history.jsonl")
	screenOpts.Redact = app.Redactor(c.sources())
	c.screen = tui.New(screenOpts)
	defer c.screen.Close()
	c.screen.Connect(func() tui.Run { return c.session.Load() })

	var last exchange
	if c.resumed.ID != "" {
		last, err = c.replay()
		if err != nil {
			return err
		}
		if !cmd.Flags().Changed("plan") {
			c.Flags.plan = last.planFirst
		}
	}
	c.opts = c.options(config, c.screen)
	c.opts.Chat = true
	c.opts.Observe = withChatTerms(c.opts.Observe)
	session, err := openSession(c.opts, c.resumed.ID)
	if err != nil {
		return err
	}
	c.session.Store(session)
	defer func() { c.closeAndNote(c.session.Load()) }() // this writes to standard error, so the screen must close first

	c.showBanner()
	if c.resumed.ID != "" {
		c.screen.Said(last.message)
		c.endTurn(*last.result)
	}
	stop := c.startScreen()
	defer stop()
	c.converse(cmd.Context())
	if c.runID != "" {
		c.screen.List("", []tui.Step{{Command: "muster resume " + ShortID(c.runID), Does: "reopens this chat"}})
	}
	if signal, ok := endingSignal(cmd.Context()); ok {
		c.exitCode = signal.exitCode()
	}
	return nil
}

func (c *chat) showBanner() {
	session := c.session.Load()
	var skills []string
	for _, s := range session.Skills().All() {
		skills = append(skills, s.Name)
	}
	dir := c.projectDir()
	if inHome, ok := strings.CutPrefix(dir, c.Env.Home()+string(filepath.Separator)); ok {
		dir = filepath.Join("~", inHome)
	}
	facts := [][2]string{
		{"project", dir},
		{"model", session.Model()},
		{"agents", strings.Join(agentTypeNames(session.Project), ", ")},
	}
	if len(skills) > 0 {
		facts = append(facts, [2]string{text.Count(len(skills), "skill"), strings.Join(skills, ", ")})
	}
	if c.opts.Plan {
		facts = append(facts, [2]string{"mode", "plan first: nothing changes until you approve"})
	}
	c.screen.Banner(version(c.Version), facts)
}

// exchange is a message, and how its turn ended.
type exchange struct {
	message   string
	planFirst bool
	// result is nil during the turn.
	result *orchestrator.Result
}

// apply advances x to the latest exchange, given the next event of the chat.
func (x *exchange) apply(e orchestrator.Event) {
	if !e.Whole() {
		return
	}
	switch e.Type {
	case orchestrator.EventRunStarted:
		*x = exchange{message: e.Run.Task, planFirst: e.Run.Plan}
	case orchestrator.EventRunResumed:
		wasPlanned := x.result != nil && x.result.Status == orchestrator.StatusPlanned
		approvesPlan := wasPlanned && !e.Run.Plan
		// A message to unfinished work is not planned, which says nothing about later requests.
		wasUnfinished := x.result == nil || x.result.Status.Resumable()
		x.result = nil
		if e.Text != "" && !approvesPlan {
			*x = exchange{message: e.Text, planFirst: e.Run.Plan || x.planFirst && wasUnfinished}
		}
	case orchestrator.EventSent:
		toAll := e.From == "" && e.Kind == "" && e.Agent == ""
		if toAll && x.result == nil { // a message between turns is muster's own, such as that of an undo
			x.message = e.Text
		}
	case orchestrator.EventRunFinished:
		x.result = e.Result
	}
}

// plansFirst reports whether the run's latest request was planned first, as its follow-ups then are.
func plansFirst(run runs.Run) bool {
	var last exchange
	_ = journal.Read(run.Dir, last.apply) // the resume reports any damage
	return last.planFirst
}

// replay gives the screen the past of the chat that is resumed, and returns its last exchange.
func (c *chat) replay() (exchange, error) {
	var last exchange
	err := journal.Read(c.resumed.Dir, func(e orchestrator.Event) {
		c.screen.Recall(e)
		last.apply(e)
	})
	if err != nil {
		return exchange{}, err
	}
	if last.result == nil { // the process was killed
		last.result = new(c.screen.SoFar())
		last.result.Status = orchestrator.StatusInterrupted
	}
	last.result.Notices = nil
	return last, nil
}

func (c *chat) converse(ctx context.Context) {
	for !c.leaving && ctx.Err() == nil {
		planWaits := c.status == orchestrator.StatusPlanned && !c.planDeclined
		switch {
		case len(c.inbox) > 0:
			message := c.inbox[0]
			c.inbox = c.inbox[1:]
			c.turn(ctx, message)
		case planWaits && len(c.screen.Messages()) == 0:
			c.askAboutPlan(ctx)
		default:
			select {
			case typed := <-c.screen.Messages():
				c.handleInput(ctx, typed, false)
			case <-c.screen.Ended():
				return
			case <-ctx.Done():
			}
		}
	}
}

// askAboutPlan asks once. If the answer is a slash command, [chat.converse] asks again.
func (c *chat) askAboutPlan(ctx context.Context) {
	answer := c.screen.Ask(ctx, planQuestion())
	switch {
	case answer.Choice == "yes":
		c.turn(ctx, "")
	case answer.Text != "":
		c.handleInput(ctx, answer.Text, false)
	default:
		c.planDeclined = true
		c.screen.Note("The plan waits. /continue carries it out, and a message revises it.")
	}
}

// turn has the run work on a message, or go on without one.
func (c *chat) turn(parent context.Context, message string) {
	// Leaving keeps the work on the screen, so that Ctrl-C can still end a stop that hangs.
	ctx, leave := context.WithCancel(parent)
	defer leave()
	ctx, done := c.screen.Work(ctx, "Starting")
	defer done()

	session := c.session.Load()
	work := session.Resume
	if c.runID == "" {
		work = session.Run
	}
	results := make(chan orchestrator.Result)
	request := c.withShellNotes(message)
	go func() { results <- work(ctx, request) }()

	resend := time.NewTicker(resendEvery)
	defer resend.Stop()
	for {
		select {
		case result := <-results:
			refused := result.Run == ""
			if refused && message != "" {
				c.inbox = slices.Insert(c.inbox, 0, message)
			}
			if !refused && message != "" {
				c.shellNotes = nil
			}
			c.endTurn(result)
			stopped := refused || result.Status.Resumable()
			if stopped && len(c.inbox) > 0 { // a stopped turn must not start another, so the user gets the messages back
				c.screen.Restore(strings.Join(c.inbox, "\n"))
				c.inbox = nil
			}
			return
		case typed := <-c.screen.Messages():
			c.handleInput(parent, typed, true)
			if c.leaving {
				leave()
			}
		case <-resend.C:
		}
		c.sendInbox(ctx, session)
	}
}

// endTurn records and shows the result of a turn.
func (c *chat) endTurn(r orchestrator.Result) {
	if r.Run != "" {
		c.runID = r.Run
		c.latestRunID = r.Run
		c.status = r.Status
		c.planDeclined = false
	}
	c.showResult(r)
}
