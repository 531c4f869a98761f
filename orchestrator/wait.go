package orchestrator

import (
	"context"
	"slices"

	"github.com/muster/muster/workers"
)

// This file has the steps of a job in which it waits for others, or is stopped.

// await returns once ready is true, or with the error of ctx. ready runs under the run's lock, again after each [run.wake].
func (r *run) await(ctx context.Context, ready func() bool) error {
	for {
		r.mu.Lock()
		done := ready()
		if r.changed == nil {
			r.changed = make(chan struct{})
		}
		changed := r.changed
		r.mu.Unlock()
		if done {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// wake has all who wait look again. The caller holds the run's lock.
func (r *run) wake() {
	if r.changed != nil {
		close(r.changed)
		r.changed = nil
	}
}

// untilStopped returns a context that also ends when the agent's task is stopped. An agent has one at a time.
func (r *run) untilStopped(ctx context.Context, agent string) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.progress.of(agent).stop != "" {
		cancel()
	}
	r.stoppers[agent] = cancel
	return ctx, func() {
		cancel()
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.stoppers, agent)
	}
}

// hasNews reports whether the agent has mail to answer within this task. Once nothing else
// is under way, a message from the user is the top agent's next task. Reports wait for the tasks that
// the agent meant to block on, as they would have if nothing had woken it. The caller holds the run's lock.
func (j *job) hasNews() bool {
	a := j.agent
	blocked := slices.ContainsFunc(j.tasks, func(d *dispatch) bool { return !d.background && !d.ended })
	return slices.ContainsFunc(j.run.state.mailboxes[a.id].unread, func(m mail) bool {
		switch {
		case m.kind == MailReport:
			return !blocked
		case m.toAll: // a worker that waits for an answer reads it with that
			return j.run.state.Agent(a.id).Question == nil
		default:
			return a.parent != nil || len(j.tasks) > 0 || m.answers || !m.isUsers()
		}
	})
}

// askingWorkers returns the agent's workers that have an open question. The caller holds the run's lock.
func (j *job) askingWorkers() (ids []string) {
	for _, d := range j.tasks {
		if state := j.run.state.Agent(d.id); state != nil && state.Question != nil && !d.ended {
			ids = append(ids, d.id)
		}
	}
	return ids
}

// wait returns when the agent has news, is stopped, or has nothing left to wait for. It returns
// the error that has paused those from whom the news would come.
func (j *job) wait(ctx context.Context) error {
	a := j.agent
	r := j.run
	j.releasePlace()
	if !a.canAsk() { // it asked in an earlier process
		if err := r.leaveUnanswered(a.id); err != nil {
			return err
		}
	}
	var paused error
	_ = r.await(j.unstopped, func() bool {
		if j.hasNews() {
			return true
		}
		asks := r.state.Agent(a.id).Question != nil
		if asks && a.parent != nil && a.parent.job.pausedBy != nil {
			paused = a.parent.job.pausedBy
			return true
		}
		if !allEnded(j.tasks) {
			return false
		}
		paused = worstError(j.tasks)
		return paused != nil || !asks
	})
	if paused != nil {
		return paused
	}
	return ctx.Err()
}

// tellNews gives a worker that had stopped its mail, and lets it work.
func (j *job) tellNews(ctx context.Context) error {
	if err := j.prepare(ctx); err != nil { // more mail may come while it waits for a place
		return err
	}
	notes, ids := j.agent.unreadMail()
	advice := goOnAdvice
	if j.situation().supervises {
		advice = waitAdvice
	} else if j.agent.typ.Has(taskToolName) {
		advice = lastAdvice
	}
	return j.work(ctx, userMessage{why: whyNews, mail: ids}, joinParagraphs(append(notes, advice)...))
}

// stop ends the worker's part of a task that has been stopped. Its edits are then handed in as unfinished.
func (j *job) stop(ctx context.Context, reason string) error {
	if err := j.openSlot(ctx); err != nil {
		return err
	}
	j.observe(cancelled{reason: reason})
	return nil
}

// stopWorkers stops the agent's tasks, whose reports it can no longer take, and waits for them.
func (j *job) stopWorkers() error {
	r := j.run
	j.releasePlace()
	err := j.stopTasks(stoppedWithParent, func(*dispatch) bool { return true })
	if err != nil {
		r.halt(err)
	}
	return j.awaitWorkers(err)
}

// stopTasks tells those of the agent's tasks to stop that match. match runs under the run's lock.
func (j *job) stopTasks(reason string, match func(*dispatch) bool) error {
	r := j.run
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, d := range j.tasks {
		if d.ended || !match(d) || !r.takesOrders(d.id) || r.progress.of(d.id).stop != "" {
			continue
		}
		if err := r.emitLocked(Event{Type: EventStopping, Agent: d.id, From: j.agent.id, Text: reason}); err != nil {
			return err
		}
	}
	return nil
}

// awaitWorkers waits until all of the agent's tasks have ended, and forgets them. It returns what kept any
// from a result. pausedBy, if set, pauses those that wait for an answer.
func (j *job) awaitWorkers(pausedBy error) error {
	r := j.run
	j.releasePlace()
	r.mu.Lock()
	j.pausedBy = pausedBy
	r.wake()
	r.mu.Unlock()

	var err error
	_ = r.await(context.Background(), func() bool { // each task ends soon after its own context does
		if !allEnded(j.tasks) {
			return false
		}
		err = worstError(j.tasks)
		j.tasks = nil
		return true
	})
	return err
}

func allEnded(tasks []*dispatch) bool {
	return !slices.ContainsFunc(tasks, func(d *dispatch) bool { return !d.ended })
}

// worstError returns what kept any of the ended tasks from a result. A failure counts before a pause.
func worstError(tasks []*dispatch) error {
	var err error
	for _, d := range tasks {
		if d.err != nil && (err == nil || onlyPauses(err) && !onlyPauses(d.err)) {
			err = d.err
		}
	}
	return err
}

// heedful is a tool that may change something. It refuses the calls that were made before a message was read.
type heedful struct {
	workers.Tool
	agent *agent
}

func (h heedful) Run(ctx context.Context, call workers.Call) (workers.Result, error) {
	r := h.agent.run
	r.mu.Lock()
	outdated := r.state.hasInstructions(h.agent.id)
	r.mu.Unlock()
	if outdated {
		return outdatedCall(), nil
	}
	return h.Tool.Run(ctx, call)
}

// hasInstructions reports whether the agent has an unread message.
func (s *State) hasInstructions(agent string) bool {
	return slices.ContainsFunc(s.mailboxes[agent].unread, mail.instructs)
}

func outdatedCall() workers.Result {
	return workers.Faultf("outdated", "not run, because a message for you has come since you wrote this call. Read it, then repeat the call if it is still right.")
}
