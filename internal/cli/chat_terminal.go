package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui/tui"
	"github.com/muster/muster/internal/workspace/delivery"
)

// This file has what only a chat on the terminal does.

// listFilesWait bounds how long the prompt stands still while a huge folder is listed.
const listFilesWait = 2 * time.Second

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
	c.display = c.screen

	last, err := c.prepare(config)
	if err != nil {
		return err
	}
	if err := c.open(); err != nil {
		return err
	}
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

func (c *chat) converse(ctx context.Context) {
	for !c.leaving && ctx.Err() == nil {
		if c.advance(ctx) {
			continue
		}
		select {
		case typed := <-c.screen.Messages():
			c.handleInput(ctx, typed, false)
		case <-c.screen.Ended():
			return
		case <-ctx.Done():
		}
	}
}

func (c *chat) listKeys() {
	c.screen.List("Keys", []tui.Step{
		{Command: "Enter", Does: "sends; during a turn, to all agents at once"},
		{Command: "Alt-Enter", Does: `adds a line; so do Ctrl-J, and \ before Enter`},
		{Command: "Up, Down", Does: "go through earlier messages"},
		{Command: "Tab", Does: "completes a command, a worker's id or an @file"},
		{Command: "Ctrl-O", Does: "opens a worker, to follow, message or stop it"},
		{Command: "Esc", Does: "interrupts the turn, and keeps the conversation"},
		{Command: "Ctrl-C", Does: "clears the prompt, or interrupts; twice, leaves"},
	})
}

func (c *chat) clear(context.Context, string) error {
	note := "A new conversation begins."
	if c.runID != "" {
		if target := c.usedTarget(); target != "" {
			return fmt.Errorf("the %s holds this chat's change, and a new conversation needs its own; leave, and start muster with another", target)
		}
		note += " muster resume " + ShortID(c.runID) + " reopens the last one."
	}
	c.runID = ""
	c.status = ""
	c.shellNotes = nil
	c.asker.forget()
	c.screen.Forget()
	c.screen.Note("%s", note)
	return nil
}

// usedTarget names the chat's branch or patch once it has delivered there, and is "" otherwise.
func (c *chat) usedTarget() string {
	run, err := c.FindRun(c.runID)
	if err != nil {
		return ""
	}
	saved, _ := run.Settings()      // a run that cannot be read is a good reason to start anew
	record, _ := delivery.Load(run) // there is none before a writer has begun
	hasTarget := saved.Branch != "" || saved.Patch != ""
	if !hasTarget || record.To == delivery.WorkingTree {
		return ""
	}
	return record.To
}

// arguments returns what may follow a command. The prompt calls it from its own goroutine.
func (c *chat) arguments(command string) (steps []tui.Step) {
	if command != "/send" && command != "/stop" {
		return nil
	}
	for _, w := range c.screen.Workers() {
		if w.Status == "" {
			steps = append(steps, tui.Step{Command: w.ID, Does: w.Title})
		}
	}
	return steps
}

// files returns what an @ can name. The prompt calls it from its own goroutine.
func (c *chat) files() []string {
	ctx, cancel := context.WithTimeout(context.Background(), listFilesWait)
	defer cancel()
	files, err := c.session.Load().Files(ctx)
	if err != nil {
		c.screen.Problem(fmt.Errorf("the project's files could not be listed, so type the whole path: %w", err))
	}
	return files
}
