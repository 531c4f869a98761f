package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/internal/ui/tui"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/orchestrator"
)

// slashCommand is one of the chat's own commands.
type slashCommand struct {
	name string
	// usage follows the name in the help. It is "" for a command that takes no arguments.
	usage string
	does  string
	// betweenTurns says that it changes the chat, so it cannot run during a turn.
	betweenTurns bool
	// showsAlone says that without arguments it only shows something, which it may do at any time.
	showsAlone bool
	run        func(ctx context.Context, args string) error
}

// call runs a command, unless it cannot take the arguments or must wait for the turn's end.
func (c *chat) call(ctx context.Context, s slashCommand, args string, duringTurn bool) error {
	takesArgs := s.usage != ""
	if args != "" && !takesArgs {
		return fmt.Errorf("/%s takes no arguments", s.name)
	}
	onlyShows := s.showsAlone && args == ""
	if duringTurn && s.betweenTurns && !onlyShows {
		return fmt.Errorf("/%s cannot run during a turn; wait for its end, or press %s", s.name, c.stopKey())
	}
	return s.run(ctx, args)
}

// stopKey names what the user presses to interrupt a turn.
func (c *chat) stopKey() string {
	if c.onTerminal() {
		return "Esc"
	}
	return "Stop"
}

func (c *chat) commands() []slashCommand {
	simple := func(f func()) func(context.Context, string) error {
		return func(context.Context, string) error {
			f()
			return nil
		}
	}
	commands := []slashCommand{
		{name: "help", does: "lists the commands and keys", run: simple(c.help)},
		{name: "todos", does: "shows the todo list", run: simple(c.display.Todos)},
		{name: "agents", does: "lists the agent types, and this chat's workers", run: simple(c.agents)},
		{name: "skills", does: "lists the skills", run: simple(c.skills)},
		{name: "send", usage: " ID TEXT", does: "sends a message to one worker", run: c.send},
		{name: "stop", usage: " ID", does: "stops one worker, and keeps its edits", run: c.stop},
		{name: "diff", usage: " [--stat] [--task ID]", does: "shows what this chat changed, or one task", run: c.diffByTask},
		{name: "undo", usage: " [--task ID]", does: "takes the latest change, or one task, out of your files", betweenTurns: true, run: c.undoByTask},
		{name: "commit", usage: " [TEMPLATE]", does: "commits the change, one commit a task", betweenTurns: true, run: c.commit},
		{name: "apply", does: "delivers what has landed, even if it fails verification", betweenTurns: true, run: c.apply},
		{name: "verify", usage: " [COMMAND]", does: "checks the work again, and delivers what passes", betweenTurns: true, run: c.verify},
		{name: "cost", does: "shows the tokens and cost so far", run: simple(c.cost)},
		{name: "model", usage: " [NAME]", does: "shows or changes the default model", betweenTurns: true, showsAlone: true, run: c.model},
		{name: "continue", does: "goes on with interrupted work, or approves a plan", betweenTurns: true, run: c.continueWork},
		{name: "compact", does: "sums up the conversation, so that it costs less", betweenTurns: true, run: c.compact},
	}
	if !c.onTerminal() { // an editor starts and ends conversations by itself
		return commands
	}
	return append(commands,
		slashCommand{name: "clear", does: "starts a new conversation", betweenTurns: true, run: c.clear},
		slashCommand{name: "exit", does: "leaves; so do exit and Ctrl-D", run: simple(func() { c.leaving = true })},
	)
}

func (c *chat) commandSteps() []tui.Step {
	var steps []tui.Step
	for _, s := range c.commands() {
		steps = append(steps, tui.Step{Command: "/" + s.name + s.usage, Does: s.does})
	}
	return steps
}

func (c *chat) skillSteps() []tui.Step {
	var steps []tui.Step
	for _, s := range c.session.Load().Skills().All() {
		steps = append(steps, tui.Step{Command: "/" + s.Name, Does: text.Clip(s.Description, maxLongDescription)})
	}
	return steps
}

// completions returns all that a slash can begin. The prompt calls it from its own goroutine.
func (c *chat) completions() []tui.Step {
	return append(c.commandSteps(), c.skillSteps()...)
}

// splitSlash splits "/NAME ARGS". It returns no name for other text, which includes a path such as /etc/hosts.
func splitSlash(typed string) (name, args string) {
	afterSlash, ok := strings.CutPrefix(typed, "/")
	words := strings.Fields(afterSlash)
	if !ok || len(words) == 0 {
		return "", ""
	}
	name = words[0]
	args, followsSlash := strings.CutPrefix(afterSlash, name)
	if !followsSlash || strings.ContainsAny(name, "/*") {
		return "", ""
	}
	return name, strings.TrimSpace(args)
}

func (c *chat) isSkill(typed string) bool {
	name, _ := splitSlash(typed)
	if name == "" {
		return false
	}
	_, err := c.session.Load().Skills().Get(name)
	return err == nil
}

// handleInput deals with what the user typed: a command is carried out, and a message or a skill joins the inbox.
func (c *chat) handleInput(ctx context.Context, typed string, duringTurn bool) {
	name, args := splitSlash(typed)
	if c.onTerminal() && (typed == "exit" || typed == "quit" || typed == "/quit") {
		name = "exit"
	}
	commands := c.commands()
	i := slices.IndexFunc(commands, func(s slashCommand) bool { return s.name == name })
	var err error
	switch {
	case c.onTerminal() && isShellCommand(typed): // it has no sandbox, so only a person at a keyboard may run one
		err = c.shell(ctx, typed, duringTurn)
	case name == "":
		c.inbox = append(c.inbox, typed)
	case i >= 0:
		err = c.call(ctx, commands[i], args, duringTurn)
	case c.isSkill(typed):
		if duringTurn {
			c.display.Note("/%s starts when this turn has ended.", name)
		}
		c.inbox = append(c.inbox, typed)
	default:
		err = c.unknownCommand(name)
	}
	if err != nil {
		c.display.Problem(errors.New(inChatTerms(err.Error())))
	}
}

func (c *chat) unknownCommand(name string) error {
	var names []string
	for _, step := range c.completions() {
		names = append(names, strings.Fields(step.Command)[0])
	}
	if closest := text.Closest("/"+name, names); closest != "" {
		return fmt.Errorf("there is no command or skill /%s; did you mean %s?", name, closest)
	}
	return fmt.Errorf("there is no command or skill /%s; /help and /skills list them", name)
}

func (c *chat) help() {
	steps := append(c.commandSteps(), tui.Step{Command: "/SKILL [ARGS]", Does: "sends a message with that skill loaded"})
	if !c.onTerminal() {
		c.display.List("Commands", steps)
		return
	}
	c.display.List("Commands", append(steps,
		tui.Step{Command: "!COMMAND", Does: "runs it in your folder; !!COMMAND keeps the output from the agents"},
		tui.Step{Command: "@FILE", Does: "in a message, attaches that file"},
	))
	c.listKeys()
}

func (c *chat) agents() {
	var types []tui.Step
	for _, t := range c.session.Load().Types().All() {
		types = append(types, tui.Step{Command: t.Name, Does: text.Clip(t.Description, maxLongDescription)})
	}
	c.display.List("Agent types", types)

	var workers []tui.Step
	for _, w := range c.display.Workers() {
		status := cmp.Or(string(w.Status), "working")
		if c.display.FailsVerification(w.ID) {
			status = "fails verification"
		}
		workers = append(workers, tui.Step{Command: w.ID, Does: fmt.Sprintf("%s · %s tokens · %s", status, ui.Tokens(w.Usage), w.Title)})
	}
	if len(workers) > 0 {
		c.display.List("Workers", workers)
	}
}

func (c *chat) skills() {
	steps := c.skillSteps()
	if len(steps) == 0 {
		c.display.Note("There are no skills; muster skills new NAME starts one.")
		return
	}
	c.display.List("Skills", steps)
}

func (c *chat) cost() {
	r := c.display.SoFar()
	var rows []tui.Step
	for _, t := range r.Types {
		rows = append(rows, tui.Step{Command: fmt.Sprint(t.Agents, " ", t.Type), Does: ui.Usage(t.Usage)})
	}
	for _, rung := range ui.Rungs(r) {
		rows = append(rows, tui.Step{Command: "of which", Does: rung})
	}
	rows = append(rows, tui.Step{Command: "total", Does: ui.Usage(r.Usage)})
	c.display.List("Cost", rows)
	if r.Usage.Requests > 0 && r.Usage.CostUSD == nil && !r.Usage.Unreported {
		c.display.Note("A model's price is unknown; models.NAME.price sets it.")
	}
}

func (c *chat) continueWork(ctx context.Context, _ string) error {
	if !c.status.Resumable() && c.status != orchestrator.StatusPlanned {
		return errors.New("there is no interrupted work or plan to continue")
	}
	c.turn(ctx, "")
	return nil
}

func (c *chat) compact(parent context.Context, _ string) error {
	if c.runID == "" {
		return errors.New("there is no conversation to sum up yet")
	}
	ctx, done := c.display.Work(parent, "Summing up")
	defer done()
	compaction, err := c.session.Load().Compact(ctx)
	switch {
	case err != nil && ctx.Err() != nil:
		c.display.Note("Interrupted; the conversation is as it was.")
	case err != nil:
		return err
	case compaction == nil:
		c.display.Note("The conversation is too short to gain from that.")
	default:
		c.display.Note("The conversation went from about %d to %d tokens.", compaction.Before, compaction.After)
	}
	return nil
}

func (c *chat) model(_ context.Context, name string) error {
	if name == "" {
		c.display.Note("The model is %s. /model NAME changes it, and muster models lists them.", c.session.Load().Model())
		return nil
	}
	if err := c.useModel(name); err != nil {
		return err
	}
	c.display.Note("The model is now %s.", name)
	return nil
}

// useModel keeps the old model unless the new one can be used.
func (c *chat) useModel(name string) error {
	config := *c.opts.Config
	config.Model = name
	config.Origins = maps.Clone(config.Origins)
	config.Origins["model"] = "--model"
	return c.reopen(&config)
}

// reopen replaces the session by one with other settings, unless they cannot be used.
func (c *chat) reopen(config *configs.Config) error {
	opts := c.opts
	opts.Config = config
	if c.latestRunID != "" {
		opts.Skills = nil // the run has them
	}
	session, err := openSession(opts, c.latestRunID)
	if err != nil {
		return err
	}
	c.opts = opts
	previous := c.session.Swap(session)
	if previous == nil { // an editor's chat may have waited for trust
		return nil
	}
	return previous.Close()
}

const noChangeInFiles = "Your files hold no change of this chat."

// withChange is [Invocation.useChange] for the chat's change, if it has one.
func (c *chat) withChange(ctx context.Context, writes bool, work func(*delivery.Change) error) (err error) {
	var run runs.Run
	if id := cmp.Or(c.runID, c.display.SoFar().Run); id != "" { // only the display knows the id during the first turn
		run, err = c.FindRun(id)
		if err != nil {
			return err
		}
	}
	if run.ID == "" || !delivery.Recorded(run) {
		c.display.Note("This chat has no recorded change: it changed nothing, or worked in place.")
		return nil
	}
	return c.useChange(ctx, run, writes, func(change *delivery.Change) error {
		change.Waiter.Notify = func(notice string) { c.display.Note("%s", notice) }
		if !writes {
			return work(change)
		}
		return c.session.Load().WriteFiles(func() error { return work(change) })
	})
}

// diff shows what the user's files hold of the chat, and then what has landed and is not in them.
func (c *chat) diff(ctx context.Context, _ string) error {
	return c.withChange(ctx, false, func(change *delivery.Change) error {
		// A patch that fails does not keep the others from being shown.
		var firstErr error
		addPatch := func(out *strings.Builder, from, to string) {
			err := change.Store.Patch(ctx, out, from, to)
			if firstErr == nil {
				firstErr = err
			}
		}
		record := change.Record()
		var delivered, undelivered strings.Builder
		for _, w := range record.Writes {
			addPatch(&delivered, w.Before, w.After)
		}
		deliveredUpTo := cmp.Or(record.Receipts[delivery.WorkingTree].Commit, record.Start)
		if deliveredUpTo != record.Tip {
			addPatch(&undelivered, deliveredUpTo, record.Tip)
		}

		if delivered.Len() > 0 {
			c.display.Diff(delivered.String())
		}
		if undelivered.Len() > 0 {
			c.display.Note("This has landed, and is not in your files:")
			c.display.Diff(undelivered.String())
		}
		if delivered.Len() == 0 && undelivered.Len() == 0 && firstErr == nil {
			c.display.Note(noChangeInFiles)
		}
		return firstErr
	})
}

func (c *chat) undo(ctx context.Context, _ string) error {
	var files []changeset.FileChange
	err := c.withChange(ctx, true, func(change *delivery.Change) error {
		d, err := change.UndoLatest(context.WithoutCancel(ctx))
		files = d.Files
		if len(files) > 0 {
			c.display.Undone(files)
		}
		if d.Problem != "" {
			return errors.Join(errors.New(d.Problem), err)
		}
		if len(files) == 0 && err == nil {
			c.display.Note(noChangeInFiles)
		}
		return err
	})
	if len(files) == 0 {
		return err
	}
	tellErr := c.session.Load().Tell(undoneMessage(files))
	return errors.Join(err, tellErr)
}
