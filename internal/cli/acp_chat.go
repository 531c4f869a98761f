package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/protocol/acpserver"
	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

// listModelsWait bounds how long a server that does not list its models keeps a conversation from opening.
const listModelsWait = 3 * time.Second

// editorChat is a [chat] that an editor drives. It implements [acpserver.Chat].
// It has no session while the project cannot be opened without trust.
type editorChat struct {
	*chat
	editor *editorDisplay
	images app.Images
	// usable are the models to choose from.
	usable []string
	// untrusted, if set, has settings that the user is asked about before the next message.
	untrusted *configs.Config
}

func newEditorChat(l *Launcher, cmd *cobra.Command, session *acpserver.Session) *editorChat {
	editor := &editorDisplay{session: session, log: l.Stderr}
	l.asker.ask = editor.Ask
	return &editorChat{chat: &chat{Launcher: l, cmd: cmd, display: editor, afterCommand: editor.askAgain}, editor: editor}
}

// start opens the chat, and shows its past.
func (c *editorChat) start(ctx context.Context, setup acpserver.Setup) error {
	if setup.Load {
		if err := c.findRun(setup.ID); err != nil {
			return err
		}
		if setup.ForMuster && c.resumed.ID == "" { // it then tells the task again, which it would take as known
			return fmt.Errorf("%w: %q", acpserver.ErrNoSession, setup.ID)
		}
	}
	config, err := c.configure(c.cmd)
	if err != nil {
		return err
	}
	if len(grantsToAskAbout(config)) > 0 {
		c.untrusted = config
	}
	last, err := c.prepare(config)
	if err != nil {
		return err
	}
	c.editor.session.Hide(config.Sandbox.Hide)
	c.opts.RunID = setup.ID
	c.opts.EditorServers = setup.Servers
	c.opts.Images = &c.images
	c.opts.Progress = c.editor.session
	c.opts.Approve = c.asker.approve
	c.opts.Ask = c.editor.session.AskForAgent
	if !c.Flags.yes {
		c.opts.AllowWeakening = c.asker.allowWeakening
	}
	if setup.ForMuster {
		c.workForMuster()
	}
	// Trust may be all that is missing, and an editor can only be asked once it has a session.
	if err := c.open(); err != nil && c.untrusted == nil {
		return err
	}
	c.listModels(ctx)

	if c.resumed.ID == "" {
		if setup.Load {
			c.display.Note("This conversation has no stored messages: it had none, or its run has been cleaned away.")
		}
		return nil
	}
	err = journal.Read(c.resumed.Dir, withChatTerms(c.editor.replay))
	c.editor.session.EndReplay()
	if err != nil {
		return errors.Join(err, c.Close())
	}
	// A killed run has no result that says so, and the user may have applied the work since.
	last.result.Undelivered.Stopped = last.result.Status.Resumable() && c.hasUndelivered(c.resumed.ID)
	last.result.Run = c.resumed.ID
	c.endTurn(*last.result)
	return nil
}

// findRun resumes the run of a conversation that is loaded. One that had no message has no run.
func (c *editorChat) findRun(id string) error {
	if !runs.IsID(id) {
		return fmt.Errorf("%w: %q", acpserver.ErrNoSession, id)
	}
	all := c.State().List()
	i := slices.IndexFunc(all, func(run runs.Run) bool { return run.ID == id && run.Project != "" })
	if i < 0 {
		return nil
	}
	run := all[i]
	batch, err := run.Batch()
	switch {
	case err != nil:
		return err
	case batch != nil:
		return fmt.Errorf("run %[1]s is a batch, which is no conversation; muster resume %[1]s continues it", id)
	case run.Alive():
		return fmt.Errorf("run %s is at work in another process; wait for that, or stop it", id)
	case !run.In(c.Dir) && !c.canMove(run):
		return fmt.Errorf("this conversation belongs to %s; open that folder to go on with it", run.Project)
	}
	_, err = c.useRun(run)
	return err
}

func (c *editorChat) listModels(parent context.Context) {
	session := c.session.Load()
	if session == nil {
		return
	}
	ctx, cancel := context.WithTimeout(parent, listModelsWait)
	defer cancel()
	models, err := session.Models(ctx)
	if err != nil {
		c.opts.Log.Warn().Msgf("could not list the models: %v", err)
	}
	c.usable = nil
	for _, model := range models {
		c.usable = append(c.usable, model.Name)
	}
}

func (c *editorChat) Handle(ctx context.Context, message string) (orchestrator.Status, error) {
	c.editor.ended = orchestrator.Result{}
	if err := c.settleTrust(ctx); err != nil {
		return "", err
	}
	if c.editor.forMuster { // its messages may come from a model, and are never commands
		c.inbox = append(c.inbox, message)
	} else {
		c.handleInput(ctx, message, false)
	}
	for busy := true; busy && ctx.Err() == nil; {
		busy = c.advance(ctx)
	}
	for _, unsent := range c.inbox {
		c.Restore(unsent)
	}
	c.inbox = nil
	ended := c.editor.ended
	if isFailure(ended) {
		return ended.Status, errors.New(*ended.Error)
	}
	return ended.Status, nil
}

// settleTrust asks about the project's settings if that is due, and leaves the chat with a session unless it fails.
func (c *editorChat) settleTrust(ctx context.Context) error {
	trusted := false
	if c.untrusted != nil {
		answer := c.editor.askForTrust(ctx, grantsToAskAbout(c.untrusted))
		if ctx.Err() != nil {
			return ctx.Err()
		}
		trusted = answer == trustYes
		if trusted || answer == trustNever {
			if err := saveTrustAnswer(c.sources(), c.untrusted, trusted); err != nil {
				return err
			}
		}
		c.untrusted = nil
	}
	if !trusted && c.session.Load() != nil {
		return nil
	}
	config, err := c.configure(c.cmd)
	if err != nil {
		return err
	}
	if c.opts.Config.Origins["model"] == "--model" { // the user may have chosen one in the editor
		config.Model = c.opts.Config.Model
		config.Origins["model"] = "--model"
	}
	if err := c.reopen(config); err != nil {
		return err
	}
	c.listModels(ctx)
	return nil
}

func (c *editorChat) Compose(ctx context.Context, prompt []acpserver.Part) (string, error) {
	var words strings.Builder
	for _, part := range prompt {
		words.WriteString(part.Text)
	}
	typed := strings.TrimSpace(words.String())
	name, _ := splitSlash(typed)
	// Some editors attach the open file to every prompt, and it must not become a command's arguments.
	isCommand := slices.ContainsFunc(c.commands(), func(s slashCommand) bool { return s.name == name })
	hasAttachments := slices.ContainsFunc(prompt, func(part acpserver.Part) bool { return part.Attached != nil })
	if hasAttachments && name == "send" {
		c.display.Note("The attachments are left out, since /send takes only text. Name a file by its path, or attach it to a plain message.")
	}
	message := typed
	if hasAttachments && !isCommand {
		var err error
		message, err = c.withAttachments(ctx, prompt)
		if err != nil {
			return "", err
		}
	}
	if message == "" {
		return "", errors.New("the message is empty; say what to do")
	}
	return message, nil
}

// withAttachments returns the text of a prompt. It tells the user and the agents of what is left out.
func (c *editorChat) withAttachments(ctx context.Context, prompt []acpserver.Part) (string, error) {
	attacher, err := app.NewAttacher(c.sources(), &c.images)
	if err != nil {
		return "", err
	}
	var message strings.Builder
	for _, part := range prompt {
		message.WriteString(part.Text)
		if part.Attached == nil {
			continue
		}
		attached, err := attacher.Attach(ctx, app.Attachment(*part.Attached))
		if err != nil {
			problem := fmt.Sprintf("%s is not attached: %v", part.Attached.Name, err)
			c.display.Note("%s.", problem)
			attached = " (" + problem + ".) "
		}
		message.WriteString(attached)
	}
	return strings.TrimSpace(message.String()), nil
}

func (c *editorChat) Restore(message string) { c.editor.Restore(message) }

func (c *editorChat) Commands() (commands []acpserver.Command) {
	for _, s := range c.commands() {
		commands = append(commands, acpserver.Command{Name: s.name, Hint: strings.TrimSpace(s.usage), Does: s.does})
	}
	session := c.session.Load()
	if session == nil {
		return commands
	}
	for _, skill := range session.Skills().All() {
		if !slices.ContainsFunc(commands, func(command acpserver.Command) bool { return command.Name == skill.Name }) {
			commands = append(commands, acpserver.Command{Name: skill.Name, Hint: "[ARGS]", Does: text.Clip(skill.Description, maxLongDescription)})
		}
	}
	return commands
}

func (c *editorChat) Models() (current string, usable []string) {
	if session := c.session.Load(); session != nil {
		current = session.Model()
	}
	return current, c.usable
}

func (c *editorChat) SetModel(name string) error { return c.useModel(name) }

func (c *editorChat) Close() error {
	if session := c.session.Load(); session != nil {
		return session.Close()
	}
	return nil
}
