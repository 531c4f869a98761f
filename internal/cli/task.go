package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/internal/workspace/delivery"
)

// This file has what the commands and the chat do with one task of a run.

// taskFlag is --task. It refuses an empty id, which would otherwise mean the whole run.
type taskFlag string

func (f *taskFlag) String() string { return string(*f) }
func (f *taskFlag) Type() string   { return "id" }

func (f *taskFlag) Set(id string) error {
	if id == "" {
		return errors.New("give the id of an agent or a todo")
	}
	*f = taskFlag(id)
	return nil
}

func (f *taskFlag) register(cmd *cobra.Command, verb string) {
	cmd.Flags().Var(f, "task", verb+" only the change of the agent or the todo with this `id`; muster diff --stat lists them")
}

// taskChoice is a run's steps, and those of them that the user has named.
type taskChoice struct {
	app.Tasks
	all, chosen []delivery.Step
	// commits is [delivery.Change.BranchCommits].
	commits map[string]delivery.Commit
}

// chooseTask finds the steps of an agent or a todo. An id of "" chooses all.
func chooseTask(ctx context.Context, change *delivery.Change, id string) (taskChoice, error) {
	tasks, err := app.ReadTasks(change.Owner())
	if err != nil {
		return taskChoice{}, Failed(err)
	}
	steps, err := change.Steps(ctx)
	if err != nil {
		return taskChoice{}, Failed(err)
	}
	commits, _ := change.BranchCommits(ctx) // a repository that cannot be read has none to cite
	choice := taskChoice{Tasks: tasks, all: steps, chosen: steps, commits: commits}
	if id != "" {
		choice.chosen, err = tasks.Find(steps, id)
	}
	return choice, err
}

// diffOptions say which part of a change to show, and how.
type diffOptions struct {
	task         taskFlag
	stat, undone bool
}

// shownDiff is a part of a change. With --stat, text is the summary, and otherwise the patch.
type shownDiff struct {
	text  string
	files []changeset.FileChange
	tasks []taskReport
}

// taskReport is one step in the JSON of diff --stat.
type taskReport struct {
	Task    string                 `json:"task"`
	Agents  []string               `json:"agents"`
	Changes []changeset.FileChange `json:"changes"`
	Commit  string                 `json:"commit,omitempty"`
	Undone  bool                   `json:"undone,omitempty"`
}

func (o diffOptions) read(ctx context.Context, change *delivery.Change) (d shownDiff, err error) {
	if o.task == "" {
		var patch strings.Builder
		err := change.Diff(ctx, o.undone, func(part string, changed []changeset.FileChange) {
			patch.WriteString(part)
			d.files = changeset.Sum(d.files, changed)
		})
		d.text = patch.String()
		if err != nil {
			return d, Failed(err)
		}
		if !o.stat {
			return d, nil
		}
	}
	choice, err := chooseTask(ctx, change, string(o.task))
	if err != nil {
		return d, err
	}
	for _, step := range choice.chosen {
		if o.task != "" {
			d.files = changeset.Sum(d.files, step.Files)
		} else if o.undone && !step.Undone {
			continue
		}
		report := taskReport{Task: choice.Name(step), Agents: []string{}, Changes: step.Files, Commit: choice.commits[step.Commit].ID, Undone: step.Undone}
		for _, author := range step.Authors {
			report.Agents = append(report.Agents, author.Agent)
		}
		d.tasks = append(d.tasks, report)
	}
	if o.stat {
		d.text = d.stat()
		return d, nil
	}
	d.text, err = change.Patch(ctx, choice.chosen)
	if err != nil {
		return d, Failed(err)
	}
	return d, nil
}

// stat lists each task with its files, and then the total.
func (d shownDiff) stat() string {
	var b strings.Builder
	for _, task := range d.tasks {
		b.WriteString(text.OneLine(task.Task))
		if task.Commit != "" {
			fmt.Fprintf(&b, " [%.10s]", task.Commit)
		}
		if task.Undone {
			b.WriteString(" [undone]")
		}
		b.WriteString("\n")
		for _, f := range task.Changes {
			fmt.Fprintf(&b, "  %s\n", text.OneLine(f.String()))
		}
	}
	return text.Printable(b.String() + ui.Diffstat(d.files) + "\n")
}

// undoneTask is what the undo of one task did. notes are for the user, and message is for the top agent.
type undoneTask struct {
	files             []changeset.FileChange
	dependents, notes []string
	message           string
}

// undoTask takes the change of an agent or a todo out of the user's files. The error may be a [*delivery.OverlapError].
func undoTask(ctx context.Context, change *delivery.Change, id string) (undoneTask, error) {
	choice, err := chooseTask(ctx, change, id)
	if err != nil {
		return undoneTask{}, err
	}
	record := change.Record()
	steps := slices.DeleteFunc(slices.Clone(choice.chosen), func(s delivery.Step) bool { return !s.InFiles })
	switch {
	case len(steps) > 0:
	case change.OtherBranch(ctx) != "":
		return undoneTask{}, fmt.Errorf("your files hold nothing of task %s; check out the branch %s, and then undo it", id, record.Onto)
	case record.Onto == "" && record.To != "" && record.To != delivery.WorkingTree:
		to, _ := destinationOf(change.Owner(), record.To)
		return undoneTask{}, fmt.Errorf("your files hold nothing of task %s: it went to the %s, where git revert takes a commit back", id, to)
	default:
		return undoneTask{}, fmt.Errorf("your files do not hold task %s: it was not delivered whole, or is undone already", id)
	}

	u := undoneTask{dependents: choice.Dependents(choice.all, steps)}
	for _, dependent := range u.dependents {
		u.notes = append(u.notes, "a later task depends on it: "+dependent)
	}
	u.files, err = change.UndoSteps(context.WithoutCancel(ctx), steps)
	u.message = fmt.Sprintf("(I undid the change of %s, to %s. Those edits are no longer in the project.)", choice.Name(steps[0]), text.List(pathsOf(u.files)))
	if _, overlaps := errors.AsType[*delivery.OverlapError](err); overlaps {
		return u, fmt.Errorf("task %s was not undone: %w; undo the later tasks or your own edits there first", id, err)
	}
	if err != nil {
		return u, Failed(err)
	}
	if len(u.dependents) > 0 {
		u.notes = append(u.notes, "the later work stays in your files, and has not been verified without this task")
	}
	for _, step := range steps {
		if len(step.Authors) > 1 {
			u.notes = append(u.notes, "these landed as one change, and were undone together: "+choice.Name(step))
		}
		if commit := choice.commits[step.Commit]; commit.ID != "" {
			u.notes = append(u.notes, fmt.Sprintf("the commit %.10s stays; muster commit, or /commit in the chat, adds one that reverts it", commit.ID))
		}
	}
	return u, nil
}

// undoOne is muster undo --task.
func (c changeCommand) undoOne(ctx context.Context, run runs.Run, change *delivery.Change, id string) error {
	u, err := undoTask(ctx, change, id)
	if len(u.files) > 0 {
		c.tellTopAgent(run, "undo", u.message)
	}
	d := changeset.Delivery{Files: u.files, To: delivery.WorkingTree}
	if _, overlaps := errors.AsType[*delivery.OverlapError](err); overlaps {
		d.Problem = err.Error()
	} else if err != nil {
		return err
	}
	c.dependents = u.dependents
	c.printDelivery(run, change, d, "undid task "+id+" of", nil)
	for _, note := range u.notes {
		c.Note(note)
	}
	return nil
}
