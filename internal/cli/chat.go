package cli

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/ui/tui"
	"github.com/muster/muster/orchestrator"
)

// resendEvery is how soon a message reaches a run that was not listening yet. A user does not notice that delay.
const resendEvery = 100 * time.Millisecond

// chatDisplay is where a chat meets its user: a [tui.Screen], which describes the methods, or an [editorDisplay].
type chatDisplay interface {
	view
	Messages() <-chan string
	Restore(message string)
	Ask(context.Context, tui.Question) tui.Answer
	Work(parent context.Context, label string) (ctx context.Context, done func())

	Note(format string, args ...any)
	Problem(error)
	List(heading string, entries []tui.Step)
	Diff(patch string)
	Todos()
	Undone([]changeset.FileChange)
	Applied(changeset.Delivery, changeset.Verdict)
	Result(r orchestrator.Result, next ...tui.Step)

	Recall(orchestrator.Event)
	SoFar() orchestrator.Result
	Workers() []orchestrator.AgentResult
	FailsVerification(agent string) bool
	HasRejected() bool
}

// chat is a conversation, on the terminal or in an editor: one run, resumed for each message. One goroutine uses it.
type chat struct {
	*Launcher
	display chatDisplay
	// cmd has the flags, which /verify lays over the settings again.
	cmd *cobra.Command
	// verifyCommand is the latest that /verify was given.
	verifyCommand string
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
	// afterCommand, if set, is called when a slash command that came during a turn has been dealt with.
	afterCommand func()
}

// onTerminal reports whether the chat has the terminal's keys and commands.
func (c *chat) onTerminal() bool { return c.screen != nil }

// prepare sets the options of the chat's sessions. If a run is resumed, it returns that run's last exchange.
func (c *chat) prepare(config *configs.Config) (last exchange, err error) {
	if c.resumed.ID != "" {
		last, err = c.replay()
		if err != nil {
			return last, err
		}
		if !c.cmd.Flags().Changed("plan") {
			c.Flags.plan = last.planFirst
		}
	}
	c.opts = c.options(config, c.display)
	c.opts.Chat = true
	c.opts.Observe = withChatTerms(c.opts.Observe)
	return last, nil
}

// open gives a prepared chat its first session.
func (c *chat) open() error {
	session, err := openSession(c.opts, c.resumed.ID)
	c.session.Store(session)
	return err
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

// replay gives the display the past of the chat that is resumed, and returns its last exchange.
func (c *chat) replay() (exchange, error) {
	var last exchange
	err := journal.Read(c.resumed.Dir, func(e orchestrator.Event) {
		c.display.Recall(e)
		last.apply(e)
	})
	if err != nil {
		return exchange{}, err
	}
	if last.result == nil { // the process was killed
		last.result = new(c.display.SoFar())
		last.result.Status = orchestrator.StatusInterrupted
	}
	last.result.Notices = nil
	return last, nil
}

// advance does the next thing that needs no new input, and reports whether there was any.
func (c *chat) advance(ctx context.Context) bool {
	planWaits := c.status == orchestrator.StatusPlanned && !c.planDeclined
	switch {
	case len(c.inbox) > 0:
		message := c.inbox[0]
		c.inbox = c.inbox[1:]
		c.turn(ctx, message)
	case planWaits && len(c.display.Messages()) == 0:
		c.askAboutPlan(ctx)
	default:
		return false
	}
	return true
}

// askAboutPlan asks once. If the answer is a slash command, [chat.advance] asks again.
func (c *chat) askAboutPlan(ctx context.Context) {
	answer := c.display.Ask(ctx, planQuestion())
	switch {
	case answer.Choice == "yes":
		c.turn(ctx, "")
	case answer.Text != "":
		c.handleInput(ctx, answer.Text, false)
	default:
		c.planDeclined = true
		c.display.Note("The plan waits. /continue carries it out, and a message revises it.")
	}
}

// turn has the run work on a message, or go on without one.
func (c *chat) turn(parent context.Context, message string) {
	// Leaving keeps the work on the screen, so that Ctrl-C can still end a stop that hangs.
	ctx, leave := context.WithCancel(parent)
	defer leave()
	ctx, done := c.display.Work(ctx, "Starting")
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
				c.display.Restore(strings.Join(c.inbox, "\n"))
				c.inbox = nil
			}
			return
		case typed := <-c.display.Messages():
			c.handleInput(parent, typed, true)
			if name, _ := splitSlash(typed); name != "" && c.afterCommand != nil {
				c.afterCommand()
			}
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
