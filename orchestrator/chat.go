package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/workers"
)

// turnOver readies a chat for the user's new message. It returns what the top agent should know
// of the tasks that this ended.
func (r *run) turnOver(top *agent, before *Result) (news []string, err error) {
	if r.state.Agent(TopAgent) == nil {
		return nil, nil
	}
	if news, err = top.abandon(true); err != nil {
		return nil, err
	}
	// The user has seen what was left, and asks for something else. A plan is only being revised.
	over := before != nil && !before.Status.Resumable() && before.Status != StatusPlanned
	for _, state := range slices.Clone(r.state.Agents) {
		var changed []Todo
		for _, todo := range state.todos.open() {
			switch {
			case over || state.ID != TopAgent:
				todo.Status, todo.FailedBy = TodoCancelled, nil
			case todo.Status == TodoInProgress:
				todo.Status = TodoPending
			default:
				continue
			}
			changed = append(changed, todo)
		}
		if changed != nil {
			err = errors.Join(err, r.emit(Event{Type: EventTodos, Agent: state.ID, Todos: changed}))
		}
	}
	return news, err
}

// abandon ends the unfinished tasks of a and its workers. A follow-up continues from their edits.
// ownSlot is false below a writer, whose change holds those of its workers.
func (a *agent) abandon(ownSlot bool) (news []string, err error) {
	r := a.run
	for _, state := range slices.Clone(r.state.Agents) {
		if child := a.children[state.ID]; child != nil {
			open := state.Report == nil
			if _, err := child.abandon(ownSlot && !a.typ.Writer()); err != nil {
				return nil, err
			}
			if open {
				news = append(news, fmt.Sprintf("The user interrupted %s on todo %s. Its edits are kept, and task with resume continues it, if that is still wanted.", child.id, state.Task.Todo))
			}
		}
	}
	if a.state().Report != nil {
		return news, nil
	}
	if a.unfinished, a.dispatched = (progress{}), nil; ownSlot {
		if err := r.workspace.Claim(changeset.Claim{Agent: a.id, Writes: a.typ.Writer(), Resumed: true}).Close(); err != nil {
			return nil, fatalError{err}
		}
	}
	return news, r.emit(Event{Type: EventAgentFinished, Agent: a.id, Report: &Report{Status: workers.Interrupted}})
}

// Compact has the top agent of the finished run in h sum up its conversation, with cfg.Journal open
// after its last event. It returns nil if that would gain too little. No workspace is used.
func Compact(ctx context.Context, cfg Config, h *History) (*workers.Compaction, error) {
	if state := h.Agent(TopAgent); state == nil || state.Report == nil || state.Paused {
		return nil, errors.New("the run is in the middle of a task; continue it, or give it another, first")
	}
	r := newRun(cfg, h)
	r.ctx, r.halt = context.WithCancelCause(ctx)
	defer r.halt(nil)
	top, err := r.restore(h, nil)
	if err != nil {
		return nil, err
	}
	top.job = &job{progress: progress{submitted: true}}
	top.equip(ctx, 0)
	if top.guided {
		return nil, top.tools.Close() // each of its requests stands alone
	}
	compaction, err := top.worker.Compact(ctx)
	return compaction, errors.Join(err, top.tools.Close(), r.sync())
}
