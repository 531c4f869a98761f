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
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui/tui"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/orchestrator"
)

// resendEvery is how soon a message reaches a run that was not listening yet.
const resendEvery = 100 * time.Millisecond

// chat is a conversation: one run, resumed for each message. One goroutine uses it.
type chat struct {
	*program
	// muster is replaced by /model, and also read by the prompt.
	muster atomic.Pointer[app.Session]
	opts   app.Options
	// runID is "" until the first message, and after /clear. settingsOf is the latest run that there was.
	runID, settingsOf string
	// status is how the latest turn ended.
	status orchestrator.Status
	// declined says that the user has put off its plan.
	declined bool
	// inbox has the messages that wait for a turn.
	inbox   []string
	leaving bool
}

func (a *program) canChat() bool { return a.canDraw() && isTerminal(a.Stdin) && isTerminal(a.Stdout) }

// addChat makes the bare command a chat.
func (a *program) addChat(root *cobra.Command) {
	var f runFlags
	a.addRunFlags(root, &f)
	addTargetFlags(root, &f.target)
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			return errors.New(`the chat takes no arguments; use muster run "TASK"`)
		}
		if !a.canChat() {
			return errors.New(`the chat needs a terminal that is not dumb, and text output; use muster run "TASK", or muster run - to read the task from standard input. muster --help lists all commands`)
		}
		go sandbox.Probe()
		return a.chat(cmd, f, app.New)
	}
}

// chat talks with the user until they leave. It goes on with a.resumed, if that is set.
func (a *program) chat(cmd *cobra.Command, f runFlags, open opener) error {
	c := &chat{program: a}
	config, err := a.configure(cmd, f)
	if err != nil {
		return err
	}
	a.newScreen(c.offer)
	defer a.screen.Close()
	var last exchange
	if a.resumed != nil {
		if last, err = c.lastExchange(); err != nil {
			return err
		}
		if !cmd.Flags().Changed("plan") {
			f.plan = last.planFirst
		}
	}
	c.opts = a.options(f, config, a.screen)
	c.opts.Chat = true
	m, err := open(c.opts)
	if err != nil {
		return err
	}
	c.muster.Store(m)
	defer func() {
		if err := c.muster.Load().Close(); err != nil { // the screen is closed by now
			a.note(err.Error())
		}
	}()
	if c.banner(); a.resumed != nil {
		c.screen.Said(last.said)
		c.ended(*last.result)
	}
	defer a.startScreen()()
	c.converse(cmd.Context())
	if c.runID != "" {
		a.screen.List("", []tui.Step{{Command: "muster resume " + shortID(c.runID), Does: "reopens this chat"}})
	}
	if signal, ok := errors.AsType[signalled](context.Cause(cmd.Context())); ok {
		a.exit = signal.exitCode()
	}
	return nil
}

func (c *chat) banner() {
	m := c.muster.Load()
	var types, skills []string
	for _, t := range m.Types().All() {
		types = append(types, t.Name)
	}
	for _, s := range m.Skills().All() {
		skills = append(skills, s.Name)
	}
	dir, _ := filepath.Abs(c.dir) // it has been opened
	if rest, ok := strings.CutPrefix(dir, c.Env.Home()+string(filepath.Separator)); ok {
		dir = filepath.Join("~", rest)
	}
	facts := [][2]string{{"project", dir}, {"model", m.Model()}, {"agents", strings.Join(types, ", ")}}
	if skills != nil {
		facts = append(facts, [2]string{text.Count(len(skills), "skill"), strings.Join(skills, ", ")})
	}
	if c.opts.Plan {
		facts = append(facts, [2]string{"mode", "plan first: nothing changes until you approve"})
	}
	c.screen.Banner(version(c.Version), facts)
}

// exchange is a message, and how its turn ended.
type exchange struct {
	said      string
	planFirst bool
	result    *orchestrator.Result
}

// lastExchange reads the chat that is resumed.
func (c *chat) lastExchange() (last exchange, err error) {
	err = c.recall(*c.resumed, func(e orchestrator.Event) {
		switch {
		case !e.Whole():
		case e.Type == orchestrator.EventRunStarted:
			last = exchange{said: e.Run.Task, planFirst: e.Run.Plan}
		case e.Type == orchestrator.EventRunResumed:
			approved := last.result != nil && last.result.Status == orchestrator.StatusPlanned && !e.Run.Plan
			if last.result = nil; e.Text != "" && !approved {
				last = exchange{said: e.Text, planFirst: e.Run.Plan}
			}
		case e.Type == orchestrator.EventSent && last.result == nil: // one between turns is the note of an undo
			last.said = e.Text
		case e.Type == orchestrator.EventRunFinished:
			last.result = e.Result
		}
	})
	if last.result == nil { // the process was killed
		last.result = new(c.screen.SoFar())
		last.result.Status = orchestrator.StatusInterrupted
	}
	last.result.Notices = nil
	return last, err
}

func (c *chat) converse(ctx context.Context) {
	for !c.leaving && ctx.Err() == nil {
		switch {
		case len(c.inbox) > 0:
			message := c.inbox[0]
			c.inbox = c.inbox[1:]
			c.turn(ctx, message)
		case c.status == orchestrator.StatusPlanned && !c.declined && len(c.screen.Messages()) == 0:
			c.review(ctx)
		default:
			select {
			case message := <-c.screen.Messages():
				c.take(ctx, message, false)
			case <-c.screen.Ended():
				return
			case <-ctx.Done():
			}
		}
	}
}

// review asks about the plan. After a command, the question comes again.
func (c *chat) review(ctx context.Context) {
	switch answer := c.screen.Ask(ctx, planQuestion()); {
	case answer.Choice == "yes":
		c.turn(ctx, "")
	case answer.Text != "":
		c.take(ctx, answer.Text, false)
	default:
		c.declined = true
		c.screen.Note("The plan waits. /continue carries it out, and a message revises it.")
	}
}

// take deals with what the user typed: a command is carried out, and a message joins the inbox.
func (c *chat) take(ctx context.Context, typed string, busy bool) {
	if !c.command(ctx, typed, busy) {
		c.inbox = append(c.inbox, typed)
	}
}

// turn has the run work on a message, or go on without one.
func (c *chat) turn(parent context.Context, message string) {
	// Leaving keeps the work on the screen, so that Ctrl-C can still end a stop that hangs.
	ctx, leave := context.WithCancel(parent)
	defer leave()
	ctx, done := c.screen.Work(ctx, "Starting")
	defer done()
	m, results := c.muster.Load(), make(chan orchestrator.Result)
	work := m.Resume
	if c.runID == "" {
		work = m.Run
	}
	go func() { results <- work(ctx, message) }()
	resend := time.NewTicker(resendEvery)
	defer resend.Stop()
	for {
		select {
		case result := <-results:
			if result.Run == "" && message != "" { // the run did not get it
				c.inbox = slices.Insert(c.inbox, 0, message)
			}
			if c.ended(result); result.Run == "" || result.Status.Resumable() {
				c.takeBack()
			}
			return
		case typed := <-c.screen.Messages():
			if c.take(parent, typed, true); c.leaving {
				leave()
			}
		case <-resend.C:
		}
		// A skill is loaded only by the message that begins a turn.
		for len(c.inbox) > 0 && ctx.Err() == nil && !c.isSkill(c.inbox[0]) && m.Send(c.inbox[0]) {
			c.inbox = c.inbox[1:]
			c.screen.Note("Sent. It is read at the next turn; Esc stops the work first.")
		}
	}
}

// takeBack returns unsent messages to the prompt: a turn that was stopped must not start another.
func (c *chat) takeBack() {
	if len(c.inbox) > 0 {
		c.screen.Restore(strings.Join(c.inbox, "\n"))
		c.inbox = nil
	}
}

// ended shows the end of a turn.
func (c *chat) ended(r orchestrator.Result) {
	if r.Run != "" {
		c.runID, c.settingsOf, c.status, c.declined = r.Run, r.Run, r.Status, false
	}
	var next []tui.Step
	switch {
	case c.leaving || r.Run == "":
	case r.Status == orchestrator.StatusBudget:
		next = []tui.Step{{Command: "/clear", Does: "starts a new budget; or leave, and give muster resume a higher limit"}}
	case r.Status.Resumable():
		next = []tui.Step{{Command: "/continue", Does: "goes on from here; or say what to do instead"}}
	case len(r.Changes) > 0 && r.Delivery == delivery.WorkingTree:
		next = []tui.Step{{Command: "/diff", Does: "shows the change, and /undo takes it back"}}
	}
	c.screen.Result(r, next...)
}
