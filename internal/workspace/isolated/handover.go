package isolated

import (
	"context"
	"maps"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/landing"
)

// This file moves tasks between the workspaces of several processes. The workspaces must have
// been opened on a record, and the caller carries the commits from one store to the other.

// Export is all that a workspace has of one agent's task.
type Export struct {
	Task delivery.Task
	// Shelved is its change, if that got a final answer and did not land.
	Shelved landing.Change
}

// ImportTasks records tasks by their agents, who continue them with a Resumed claim.
func (w *Workspace) ImportTasks(tasks map[string]delivery.Task) error {
	if err := w.begin(); err != nil {
		return err
	}
	return w.Update(func(r *delivery.Record) { maps.Copy(r.Tasks, tasks) })
}

// ExportTasks removes the agents' tasks and their patches from the workspace, and returns the tasks by agent.
// It returns them even with an error, which only says that they could not be removed.
func (w *Workspace) ExportTasks(agents ...string) (map[string]Export, error) {
	record := w.Record()
	exports := map[string]Export{}
	for _, agent := range agents {
		exports[agent] = Export{Task: record.Tasks[agent], Shelved: record.Shelved[agent]}
	}
	return exports, w.Update(func(r *delivery.Record) {
		for _, agent := range agents {
			delete(r.Tasks, agent)
			delete(r.Shelved, agent)
			r.Drop(agent)
		}
	})
}

// Pending is a submission that got [changeset.ErrPending] in another workspace.
type Pending struct {
	Agent      string
	Submission changeset.Submission
}

// SubmitTogether makes the submissions of imported tasks, and returns the answers in the same order. The landing
// queue waits until it has them all, so that it verifies them together. Cancelling ctx leaves the workspace fit only for Release.
func (w *Workspace) SubmitTogether(ctx context.Context, submissions []Pending) ([]changeset.Landing, error) {
	// The verification of the baseline does not watch ctx, and must not outlast it.
	stopWatching := context.AfterFunc(ctx, w.cancel)
	defer stopWatching()

	startQueue := w.queue.Gather(ctx, len(submissions))
	answers := make([]changeset.Landing, len(submissions))
	group, ctx := errgroup.WithContext(ctx)
	for i, p := range submissions {
		group.Go(func() error {
			defer startQueue() // one that is answered early never joins the queue
			var err error
			slot := w.Claim(changeset.Claim{Agent: p.Agent, Writes: true, Resumed: true})
			answers[i], err = slot.Submit(ctx, p.Submission)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return answers, nil
}
