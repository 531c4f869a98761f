package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/workers"
)

// beginChatTurn readies a chat for the user's new message, before any agent works. before is the
// result of the last turn, or nil. It returns what the top agent should know of the tasks that this ended.
func (r *run) beginChatTurn(top *agent, before *Result) (news []string, err error) {
	if r.state.Agent(TopAgent) == nil {
		return nil, nil
	}
	var unstarted []string
	for _, call := range r.progress.of(TopAgent).open {
		if call.detached && !call.started {
			unstarted = append(unstarted, fmt.Sprintf(neverStartedNote, call.Agent, call.Todo))
		}
	}
	news, err = r.abandonTasks(top, true)
	if err != nil {
		return nil, err
	}
	news = append(news, unstarted...)
	// The user has seen what was left, and asks for something else. A plan is only being revised.
	turnEnded := before != nil && !before.Status.Resumable() && before.Status != StatusPlanned
	for _, state := range slices.Clone(r.state.Agents) {
		var changed []Todo
		for _, todo := range state.todos.open() {
			switch {
			case turnEnded || state.ID != TopAgent:
				todo.Status = TodoCancelled
				todo.FailedBy = nil
			case todo.Status == TodoInProgress:
				todo.Status = TodoPending
			default:
				continue
			}
			changed = append(changed, todo)
		}
		if changed == nil {
			continue
		}
		if err := r.emit(Event{Type: EventTodos, Agent: state.ID, Todos: changed}); err != nil {
			return nil, err
		}
	}
	return news, nil
}

// abandonTasks ends the unfinished tasks of a and its workers. A follow-up continues from their edits.
// ownSlot is false below a writer, whose change holds those of its workers.
func (r *run) abandonTasks(a *agent, ownSlot bool) (news []string, err error) {
	for _, state := range r.state.workersOf(a.id) {
		child := a.children[state.ID]
		if state.Report == nil {
			news = append(news, fmt.Sprintf(interruptedNote, child.id, state.Task.Todo))
		}
		if _, err := r.abandonTasks(child, ownSlot && !a.typ.Writer()); err != nil {
			return nil, err
		}
	}
	if r.stateOf(a.id).Report != nil {
		return news, nil
	}
	if err := r.abandonReview(a.id); err != nil {
		return nil, err
	}
	if ownSlot {
		slot := r.workspace.Claim(changeset.Claim{Agent: a.id, Writes: a.typ.Writer(), Resumed: true})
		if err := slot.Close(); err != nil {
			return nil, fatalError{err}
		}
	}
	return news, r.emit(Event{Type: EventAgentFinished, Agent: a.id, Report: &Report{Status: workers.Interrupted}})
}

// FailureIsOld reports whether verification had failed before the current request, for which nothing has landed.
// The user and the top agent know of that failure, and a question should not bring it up again.
func (s *State) FailureIsOld() bool {
	return s.failedBefore && s.landedIn < s.earlier && s.Verify == changeset.VerifyFailed
}

// OnlyOldFailure reports whether the run has ended as incomplete for no other reason than [State.FailureIsOld].
func (s *State) OnlyOldFailure() bool {
	top := s.Agent(TopAgent)
	answered := top != nil && top.Report != nil && top.Report.ok()
	return answered && s.FailureIsOld() && s.Result != nil && s.Result.Status == StatusIncomplete && s.Result.Undelivered.Problem == ""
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
	newJob(top, taskSpec{})
	top.equip(ctx, 0)
	if top.outside != nil {
		return nil, nil // the program keeps its own conversation short
	}
	if top.guided {
		return nil, top.tools.Close() // each of its requests stands alone
	}
	compaction, err := top.worker.Compact(ctx)
	return compaction, errors.Join(err, top.tools.Close(), r.sync())
}
