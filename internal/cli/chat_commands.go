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
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/internal/ui/tui"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/orchestrator"
)

// slash is one of the chat's own commands.
type slash struct {
	name, args, does string
	// idle says that it cannot run during a turn.
	idle bool
	run  func(ctx context.Context, args string) error
}

func (c *chat) commands() []slash {
	simple := func(f func()) func(context.Context, string) error {
		return func(context.Context, string) error { f(); return nil }
	}
	return []slash{
		{"help", "", "lists the commands and keys", false, simple(c.help)},
		{"todos", "", "shows the todo list", false, simple(c.screen.Todos)},
		{"agents", "", "lists the agent types, and this chat's workers", false, simple(c.agents)},
		{"skills", "", "lists the skills", false, simple(c.skills)},
		{"diff", "", "shows what this chat changed", false, c.diff},
		{"undo", "", "takes the latest change out of your files", true, c.undo},
		{"cost", "", "shows the tokens and cost so far", false, simple(c.cost)},
		{"model", " [NAME]", "shows or changes the default model", true, c.model},
		{"continue", "", "goes on with interrupted work, or approves a plan", true, c.goOn},
		{"compact", "", "sums up the conversation, so that it costs less", true, c.compact},
		{"clear", "", "starts a new conversation", true, c.clear},
		{"exit", "", "leaves; so do exit and Ctrl-D", false, simple(func() { c.leaving = true })},
	}
}

func (c *chat) ownSteps() (steps []tui.Step) {
	for _, s := range c.commands() {
		steps = append(steps, tui.Step{Command: "/" + s.name + s.args, Does: s.does})
	}
	return steps
}

func (c *chat) skillSteps() (steps []tui.Step) {
	for _, s := range c.muster.Load().Skills().All() {
		steps = append(steps, tui.Step{Command: "/" + s.Name, Does: text.Clip(s.Description, 2*maxListDescription)})
	}
	return steps
}

// offer is all that a slash can begin. The prompt calls it from its own goroutine.
func (c *chat) offer() []tui.Step { return append(c.ownSteps(), c.skillSteps()...) }

// slashed splits "/NAME ARGS". A path such as /etc/hosts has no name.
func slashed(typed string) (name, args string) {
	rest, ok := strings.CutPrefix(typed, "/")
	if words := strings.Fields(rest); ok && len(words) > 0 && strings.HasPrefix(rest, words[0]) && !strings.ContainsAny(words[0], "/*") {
		return words[0], strings.TrimSpace(rest[len(words[0]):])
	}
	return "", ""
}

func (c *chat) isSkill(typed string) bool {
	name, _ := slashed(typed)
	if name == "" {
		return false
	}
	_, err := c.muster.Load().Skills().Get(name)
	return err == nil
}

// command carries out what was typed, unless that is a message.
func (c *chat) command(ctx context.Context, typed string, busy bool) bool {
	name, args := slashed(typed)
	if typed == "exit" || typed == "quit" || typed == "/quit" {
		name = "exit"
	}
	commands := c.commands()
	i := slices.IndexFunc(commands, func(s slash) bool { return s.name == name })
	var err error
	switch {
	case name == "":
		return false
	case i < 0 && c.isSkill(typed):
		if busy {
			c.screen.Note("/%s starts when this turn has ended.", name)
		}
		return false
	case i < 0:
		err = c.unknown(name)
	case args != "" && commands[i].args == "":
		err = fmt.Errorf("/%s takes no arguments", name)
	case busy && commands[i].idle && (args != "" || commands[i].args == ""):
		err = fmt.Errorf("/%s cannot run during a turn; wait for its end, or press Esc", name)
	default:
		err = commands[i].run(ctx, args)
	}
	if err != nil {
		c.screen.Problem(err)
	}
	return true
}

func (c *chat) unknown(name string) error {
	var names []string
	for _, step := range c.offer() {
		names = append(names, strings.Fields(step.Command)[0])
	}
	if near := text.Closest("/"+name, names); near != "" {
		return fmt.Errorf("there is no command or skill /%s; did you mean %s?", name, near)
	}
	return fmt.Errorf("there is no command or skill /%s; /help and /skills list them", name)
}

func (c *chat) help() {
	c.screen.List("Commands", append(c.ownSteps(), tui.Step{Command: "/SKILL [ARGS]", Does: "sends a message with that skill loaded"}))
	c.screen.List("Keys", []tui.Step{
		{Command: "Enter", Does: "sends, during a turn too"},
		{Command: "Alt-Enter", Does: `adds a line; so do Ctrl-J, and \ before Enter`},
		{Command: "Up, Down", Does: "go through earlier messages"},
		{Command: "Tab", Does: "completes a command"},
		{Command: "Esc", Does: "interrupts the turn, and keeps the conversation"},
		{Command: "Ctrl-C", Does: "clears the prompt, or interrupts; twice, leaves"},
	})
}

func (c *chat) agents() {
	var types, workers []tui.Step
	for _, t := range c.muster.Load().Types().All() {
		types = append(types, tui.Step{Command: t.Name, Does: text.Clip(t.Description, 2*maxListDescription)})
	}
	c.screen.List("Agent types", types)
	for _, w := range c.screen.Workers() {
		workers = append(workers, tui.Step{Command: w.ID, Does: fmt.Sprintf("%s · %s tokens · %s", cmp.Or(string(w.Status), "working"), ui.Tokens(w.Usage), w.Title)})
	}
	if workers != nil {
		c.screen.List("Workers", workers)
	}
}

func (c *chat) skills() {
	if steps := c.skillSteps(); steps != nil {
		c.screen.List("Skills", steps)
	} else {
		c.screen.Note("There are no skills; muster skills new NAME starts one.")
	}
}

func (c *chat) cost() {
	r := c.screen.SoFar()
	var rows []tui.Step
	for _, t := range r.Types {
		rows = append(rows, tui.Step{Command: fmt.Sprint(t.Agents, " ", t.Type), Does: ui.Usage(t.Usage)})
	}
	for _, rung := range ui.Rungs(r) {
		rows = append(rows, tui.Step{Command: "of which", Does: rung})
	}
	c.screen.List("Cost", append(rows, tui.Step{Command: "total", Does: ui.Usage(r.Usage)}))
	if r.Usage.Requests > 0 && r.Usage.CostUSD == nil {
		c.screen.Note("A model's price is unknown; models.NAME.price sets it.")
	}
}

func (c *chat) goOn(ctx context.Context, _ string) error {
	if !c.status.Resumable() && c.status != orchestrator.StatusPlanned {
		return errors.New("there is no interrupted work or plan to continue")
	}
	c.turn(ctx, "")
	return nil
}

func (c *chat) clear(context.Context, string) error {
	note := "A new conversation begins."
	if c.runID != "" {
		if to := c.ownTarget(); to != "" {
			return fmt.Errorf("the %s holds this chat's change, and a new conversation needs its own; leave, and start muster with another", to)
		}
		note += " muster resume " + shortID(c.runID) + " reopens the last one."
	}
	c.runID, c.status = "", ""
	c.terminal().forget()
	c.screen.Forget()
	c.screen.Note("%s", note)
	return nil
}

// ownTarget names the chat's branch or patch, once it has delivered there.
func (c *chat) ownTarget() string {
	run, err := c.findRun(c.runID)
	if err != nil {
		return ""
	}
	saved, _ := run.Settings()      // a run that cannot be read is a good reason to start anew
	record, _ := delivery.Load(run) // there is none before a writer has begun
	if saved.Branch+saved.Patch == "" || record.To == delivery.WorkingTree {
		return ""
	}
	return record.To
}

func (c *chat) compact(parent context.Context, _ string) error {
	if c.runID == "" {
		return errors.New("there is no conversation to sum up yet")
	}
	ctx, done := c.screen.Work(parent, "Summing up")
	defer done()
	compaction, err := c.muster.Load().Compact(ctx)
	switch {
	case err != nil && ctx.Err() != nil:
		c.screen.Note("Interrupted; the conversation is as it was.")
	case err != nil:
		return err
	case compaction == nil:
		c.screen.Note("The conversation is too short to gain from that.")
	default:
		c.screen.Note("The conversation went from about %d to %d tokens.", compaction.Before, compaction.After)
	}
	return nil
}

// model keeps the old model unless the new one can be used.
func (c *chat) model(_ context.Context, name string) error {
	if name == "" {
		c.screen.Note("The model is %s. /model NAME changes it, and muster models lists them.", c.muster.Load().Model())
		return nil
	}
	opts, config := c.opts, *c.opts.Config
	config.Model, config.Origins = name, maps.Clone(config.Origins)
	config.Origins["model"], opts.Config = "--model", &config
	open := opener(app.New)
	if c.settingsOf != "" {
		opts.Skills = nil // the run has them
		open = func(opts app.Options) (*app.Session, error) { return app.Reopen(opts, c.settingsOf) }
	}
	m, err := open(opts)
	if err != nil {
		return err
	}
	c.opts = opts
	c.screen.Note("The model is now %s.", name)
	return c.muster.Swap(m).Close()
}

// withChange calls work with the chat's change, if it has one.
func (c *chat) withChange(ctx context.Context, exclusive bool, work func(*delivery.Change) error) (err error) {
	var run runs.Run
	if id := cmp.Or(c.runID, c.screen.SoFar().Run); id != "" {
		if run, err = c.findRun(id); err != nil {
			return err
		}
	}
	if run.ID == "" || !delivery.Recorded(run) {
		c.screen.Note("This chat has no recorded change: it changed nothing, or worked in place.")
		return nil
	}
	if exclusive {
		release, holdErr := run.Hold()
		if holdErr != nil {
			return holdErr
		}
		defer func() { err = errors.Join(err, release()) }()
	}
	change, err := delivery.Open(ctx, c.state(), run, c.Env)
	if err != nil {
		return err
	}
	return errors.Join(work(change), change.Close())
}

// diff shows what the user's files hold of the chat, and then what has landed and is not in them.
func (c *chat) diff(ctx context.Context, _ string) error {
	return c.withChange(ctx, false, func(change *delivery.Change) error {
		record := change.Record()
		var held, landed strings.Builder
		var err error
		for _, w := range record.Writes {
			err = cmp.Or(err, change.Store.Patch(ctx, &held, w.Before, w.After))
		}
		if from := cmp.Or(record.Receipts[delivery.WorkingTree].Commit, record.Start); from != record.Tip {
			err = cmp.Or(err, change.Store.Patch(ctx, &landed, from, record.Tip))
		}
		if held.Len() > 0 {
			c.screen.Diff(held.String())
		}
		if landed.Len() > 0 {
			c.screen.Note("This has landed, and is not in your files:")
			c.screen.Diff(landed.String())
		}
		if held.Len()+landed.Len() == 0 && err == nil {
			c.screen.Note("Your files hold no change of this chat.")
		}
		return err
	})
}

func (c *chat) undo(ctx context.Context, _ string) error {
	var files []changeset.FileChange
	err := c.withChange(ctx, true, func(change *delivery.Change) error {
		d, err := change.UndoLatest(context.WithoutCancel(ctx))
		if files = d.Files; len(files) > 0 {
			c.screen.Undone(files)
		}
		switch {
		case d.Problem != "":
			return errors.Join(errors.New(d.Problem), err)
		case len(d.Files) == 0 && err == nil:
			c.screen.Note("Your files hold no change of this chat.")
		}
		return err
	})
	if len(files) > 0 {
		err = errors.Join(err, c.muster.Load().Tell(undone(files)))
	}
	return err
}
