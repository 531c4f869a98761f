package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/muster/muster/internal/workspace/delivery"
)

// This file has the chat's commands that work by task.

// parseSlashFlags reads the arguments of a slash command as those of the muster command of the same name.
func parseSlashFlags(args, usage string, define func(*pflag.FlagSet)) error {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	define(flags)
	err := flags.Parse(strings.Fields(args))
	if err != nil || flags.NArg() > 0 {
		return fmt.Errorf("use %s; /diff --stat lists the tasks", usage)
	}
	return nil
}

// diffByTask is /diff with its flags.
func (c *chat) diffByTask(ctx context.Context, args string) error {
	var o diffOptions
	err := parseSlashFlags(args, "/diff [--stat] [--task ID]", func(flags *pflag.FlagSet) {
		flags.Var(&o.task, "task", "")
		flags.BoolVar(&o.stat, "stat", false, "")
	})
	if err != nil {
		return err
	}
	var whole bool
	err = c.withChange(ctx, false, func(change *delivery.Change) error {
		whole = args == "" && len(change.Record().Reverts) == 0
		if whole {
			return nil
		}
		d, err := o.read(ctx, change)
		switch {
		case err != nil:
		case d.text == "":
			c.display.Note(noChangeInFiles)
		default:
			c.display.Diff(d.text)
		}
		return err
	})
	if err != nil || !whole {
		return err
	}
	return c.diff(ctx, "")
}

// undoByTask is /undo with its flag.
func (c *chat) undoByTask(ctx context.Context, args string) error {
	var task taskFlag
	err := parseSlashFlags(args, "/undo [--task ID]", func(flags *pflag.FlagSet) { flags.Var(&task, "task", "") })
	if err != nil {
		return err
	}
	if task == "" {
		return c.undo(ctx, "")
	}
	var u undoneTask
	err = c.withChange(ctx, true, func(change *delivery.Change) (err error) {
		u, err = undoTask(ctx, change, string(task))
		return err
	})
	if len(u.files) > 0 {
		c.display.Undone(u.files)
		err = errors.Join(err, c.session.Load().Tell(u.message))
	}
	for _, note := range u.notes {
		c.display.Note("%s", note)
	}
	return err
}

// commit is /commit. The template needs no quotes, but may have them as in a shell.
func (c *chat) commit(parent context.Context, template string) error {
	for _, quote := range []string{`"`, "'"} {
		if strings.Count(template, quote) == 2 && strings.HasPrefix(template, quote) && strings.HasSuffix(template, quote) {
			template = strings.Trim(template, quote)
		}
	}
	ctx, done := c.display.Work(parent, "Committing")
	defer done()
	note := func(line string) { c.display.Note("%s", line) }
	return c.withChange(ctx, true, func(change *delivery.Change) error {
		if err := checkCommittable(ctx, change); err != nil {
			return err
		}
		change.Subject = strings.TrimSpace(template)
		made, err := change.Commit(ctx, note)
		change.ReportCommits(made, nil, note)
		if err != nil {
			return fmt.Errorf("%w\nNo work is lost, and /commit goes on from there", err)
		}
		if len(made) == 0 {
			note(nothingToCommit)
		}
		return nil
	})
}
