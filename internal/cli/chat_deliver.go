package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui/tui"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/orchestrator"
)

// This file has the ways out of a turn whose change did not reach the user.

// apply delivers all that has landed, whatever its verdict, to where the chat delivers.
func (c *chat) apply(ctx context.Context, _ string) error {
	var d changeset.Delivery
	err := c.withChange(ctx, true, func(change *delivery.Change) (err error) {
		record := change.Record()
		if !record.TipUndelivered() && len(record.Undone) == 0 {
			c.display.Note("Nothing that has landed is left to apply.")
			if len(record.Shelved) > 0 {
				c.display.List("", []tui.Step{verifyStep, unverifiedStep})
			}
			return nil
		}
		d, err = c.deliver(ctx, change)
		if len(d.Files) > 0 {
			c.display.Applied(d, record.Verify)
		}
		if d.Problem != "" {
			return errors.Join(errors.New(d.Problem), err)
		}
		if len(d.Files) == 0 && err == nil {
			c.display.Note("What has landed changes no file.")
		}
		return err
	})
	if len(d.Files) == 0 {
		return err
	}
	note := fmt.Sprintf("(I have since applied your change to %s. Those edits are in the %s now.)", text.List(pathsOf(d.Files)), d.To)
	return errors.Join(err, c.session.Load().Tell(note))
}

func (c *chat) deliver(ctx context.Context, change *delivery.Change) (changeset.Delivery, error) {
	run, err := c.FindRun(c.runID)
	if err != nil {
		return changeset.Delivery{}, err
	}
	saved, err := run.Settings()
	if err != nil {
		return changeset.Delivery{}, err
	}
	target := delivery.Target{Branch: saved.Branch, Patch: saved.Patch}
	if saved.Onto != "" {
		target = delivery.Target{Branch: saved.Onto, Onto: true}
	}
	release, err := target.Claim(ctx, c.State(), run, c.Env)
	if err != nil {
		return changeset.Delivery{}, err
	}
	defer release()
	notify := func(notice string) { c.display.Note("%s", inChatTerms(notice)) }
	return change.Deliver(context.WithoutCancel(ctx), target, change.Record().Tip, notify)
}

// verify is muster verify for the chat. The settings that it reads, and any command, hold for the later turns too.
func (c *chat) verify(parent context.Context, command string) error {
	if c.runID == "" {
		return errors.New("there is no change to verify yet")
	}
	run, err := c.FindRun(c.runID)
	if err != nil {
		return err
	}
	if err := c.reloadSettings(run, command); err != nil {
		return err
	}
	if command != "" {
		c.display.Note("From now on, this chat verifies with: %s", command)
	}
	seq := 0
	if err := journal.Read(run.Dir, func(e orchestrator.Event) { seq = e.Seq }); err != nil {
		return err
	}

	ctx, done := c.display.Work(parent, "Verifying")
	defer done()
	var result orchestrator.Result
	writeErr := c.session.Load().WriteFiles(func() error {
		result = app.Verify(ctx, c.opts, run.ID, func(string) {}) // a chat publishes nothing
		return nil
	})
	readErr := journal.Read(run.Dir, func(e orchestrator.Event) {
		if e.Seq > seq {
			c.display.Recall(e)
		}
	})
	result.Summary = "" // the user has read that answer
	c.showResult(result)
	if result.Run == "" {
		return errors.Join(writeErr, readErr)
	}
	return errors.Join(writeErr, readErr, c.session.Load().Tell(verifiedNote(result)))
}

// reloadSettings reopens the chat's run with the settings as they are now. command, unless it is "", acts as --verify.
func (c *chat) reloadSettings(run runs.Run, command string) error {
	saved, err := run.Settings()
	if err != nil {
		return err
	}
	sources := c.sources()
	sources.Trusted = saved.Trusted
	config, err := configs.Load(sources)
	if err != nil {
		return err
	}
	if command != "" {
		c.verifyCommand = command
	}
	if err := c.Flags.apply(c.cmd, config); err != nil {
		return err
	}
	if c.verifyCommand != "" {
		useVerifyFlag(config, c.verifyCommand)
	}
	config.Model = c.opts.Config.Model // /model may have changed it
	config.Origins["model"] = c.opts.Config.Origins["model"]
	return c.reopen(config)
}

// verifiedNote is what the top agent is told after /verify.
func verifiedNote(r orchestrator.Result) string {
	parts := []string{fmt.Sprintf("I had muster verify the change again. Verdict: %s.", r.Verify)}
	if len(r.Files) > 0 {
		parts = append(parts, fmt.Sprintf("The edits to %s are in the %s.", text.List(r.Files), r.Delivery))
	}
	if r.Error != nil {
		parts = append(parts, "Still open: "+*r.Error)
	}
	return "(" + strings.Join(parts, " ") + ")"
}
