package orchestrator

import (
	"context"
	"slices"
	"time"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// This file has the steps of a job in which its worker works.

// takeUp readies a task from an earlier process. One that has its verdict may never need its slot again.
func (j *job) takeUp(ctx context.Context) error {
	t := j.task()
	if t.phase == phaseJudged {
		j.announceStart()
		return j.equip(ctx)
	}
	if err := j.prepare(ctx); err != nil {
		return err
	}
	j.restartTasks()
	return nil
}

// prepare waits until the worker may work, and starts the task if it is new.
func (j *job) prepare(ctx context.Context) error {
	// A stop ends a task that has not started. Any other needs its slot to hand in its edits, but no place.
	t := j.task()
	needed := ctx
	if t.phase == phaseQueued {
		needed = j.unstopped
	}
	if err := j.admitProgram(needed); err != nil {
		return err
	}
	if err := j.openSlot(needed); err != nil {
		return err
	}
	_ = j.takePlace(j.unstopped) // it fails only with its context
	if err := needed.Err(); err != nil {
		return err
	}
	defer j.announceStart()
	if t.phase == phaseQueued {
		if err := j.start(t.rung); err != nil {
			return err
		}
	}
	return j.equip(ctx)
}

// equip builds the worker, unless a draft may yet do without one.
func (j *job) equip(ctx context.Context) error {
	switch {
	case j.beforeWorker():
	case j.run.Model == nil:
		return fatalError{errNoModel}
	default:
		j.agent.equip(ctx, j.task().rung)
	}
	return nil
}

func (j *job) announceStart() {
	if j.onStart != nil {
		j.onStart()
	}
}

func (j *job) openSlot(ctx context.Context) error {
	if j.slotOpen {
		return nil
	}
	if err := j.slot.Open(ctx); err != nil {
		return workspaceError(ctx, err)
	}
	j.slotOpen = true
	j.nested = j.workspace
	if j.agent.typ.Writer() {
		j.nested = j.slot.Nested()
	}
	return nil
}

// workspaceError makes the error of a workspace end the run, unless it only comes from the end of ctx.
func workspaceError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fatalError{err}
}

// takePlace waits for one of the places that [Limits.Parallel] allows. The top agent needs none.
func (j *job) takePlace(ctx context.Context) error {
	if j.agent.parent == nil || j.hasPlace {
		return nil
	}
	if err := j.run.scheduler.places.Acquire(ctx, 1); err != nil {
		return err
	}
	j.hasPlace = true
	return nil
}

func (j *job) releasePlace() {
	if j.hasPlace {
		j.hasPlace = false
		j.run.scheduler.places.Release(1)
	}
}

// start puts the task's todo in progress, and records that the task has begun.
func (j *job) start(rung int) error {
	a := j.agent
	info := &TaskInfo{Type: a.typ.Name, Todo: j.todo, Title: j.title, Effort: a.typ.AtRung(rung).Effort, Writes: a.typ.Writer()}
	info.HidesRequest = hidesRequest(a.typ)
	info.Subject = j.subject
	if j.reviews != "" {
		info.Parent = a.parent.id
		info.Reviews = j.reviews
	}
	if j.todo != "" {
		info.Parent = a.parent.id
		err := j.run.editTodos(a.parent.id, func(l *todoList) error {
			todo, _ := l.get(j.todo)
			todo.Status = TodoInProgress
			if a.typ.Writer() {
				todo.Unchanged = false
			}
			l.put(todo)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return j.run.emit(Event{Type: EventAgentStarted, Agent: a.id, Task: info})
}

// open tells the worker its task, and lets it work.
func (j *job) open(ctx context.Context) error {
	if err := j.prepare(ctx); err != nil {
		return err
	}
	if j.run.Model == nil { // an earlier process had one, and left a draft for it
		return fatalError{errNoModel}
	}
	j.agent.equip(ctx, j.task().rung)
	if j.agent.parent == nil {
		j.prompt = j.run.topPrompt()
	}
	if j.agent.guided || j.agent.outside != nil { // it has no way to close them
		if err := j.run.cancelOpenTodos(j.agent.id); err != nil {
			return err
		}
	}
	if err := j.inherit(ctx); err != nil {
		return err
	}
	o := composeOpening(ctx, j)
	return j.work(ctx, userMessage{why: whyTask, brief: j.run.Redact(o.essentials()), mail: o.mail}, o.String())
}

// sendPrompt gives the worker a further prompt, and lets it work.
func (j *job) sendPrompt(ctx context.Context, s step) error {
	if s.why == whyRepair {
		j.acted.Store(false) // a repair counts from here
	}
	return j.work(ctx, userMessage{why: s.why}, s.text)
}

// work runs the worker on what is left of its type's limits, until it stops.
// With no text, the worker goes on where its conversation ends.
func (j *job) work(ctx context.Context, message userMessage, text string) error {
	if err := j.prepare(ctx); err != nil {
		return err
	}
	a := j.agent
	t := j.task()
	a.worker.MaxTurns = a.typ.MaxTurns
	if a.typ.Timeout > 0 {
		a.worker.Timeout = a.typ.Timeout - j.worked
	}

	began := time.Now()
	var outcome workers.Report
	var err error
	if text == "" {
		a.worker.UsedTurns = t.earlierTurns
		outcome, err = a.worker.Continue(j.unstopped)
	} else {
		a.worker.UsedTurns = t.turns
		a.nextMessage = message
		outcome, err = a.worker.Run(j.unstopped, text)
	}
	j.worked += time.Since(began)

	outcome.Reason = j.run.Redact(outcome.Reason)
	answer := readAnswer(outcome, a.typ.Writer())
	answer.failure = j.workFailure(outcome, err)
	j.observe(answer)
	if j.stopsRun(err) && !j.leavesToNextRung(err) {
		return err
	}
	return nil // any other error is in the answer
}

// stopWorking ends what the worker's tools left running, and lets another worker have its place.
func (j *job) stopWorking() error {
	defer j.releasePlace()
	if j.agent.outside != nil && !j.mayLinger() {
		return j.agent.outside.close()
	}
	if j.agent.tools == nil {
		return nil
	}
	return j.agent.tools.Close()
}

// warn tells the user, and later the parent, of something that the worker has to do without.
func (j *job) warn(warning string) {
	if !slices.Contains(j.task().report.Warnings, warning) {
		j.observe(warned{warning: warning})
		j.run.notify(j.agent.id, warning)
	}
}

// A worker is asked for firstSummaryWords, which is about half of [maxSummary], and then for half as many.
const (
	firstSummaryWords  = 350
	fewestSummaryWords = 100
)

// condense has a worker shorten a summary that is too long for its parent. It asks in the worker's
// own conversation, where the prompt is already cached. Only if that fails is the text cut.
func (j *job) condense(ctx context.Context, r *Report) error {
	if j.todo == "" || j.handOver || len(r.Summary) <= maxSummary || j.task().answer.broken || r.Cancelled {
		return nil
	}
	defer j.releasePlace()
	err := j.takePlace(ctx)
	for words := firstSummaryWords; err == nil && words > fewestSummaryWords && len(r.Summary) > maxSummary; words /= 2 {
		var shorter string
		shorter, err = j.agent.worker.Ask(ctx, condensePrompt(words))
		if shorter != "" && len(shorter) < len(r.Summary) {
			r.Summary = shorter
		}
	}
	if len(r.Summary) > maxSummary {
		r.Summary = text.Excerpt(r.Summary, maxSummary) + "\n(The worker could not shorten this. Use resume to ask it for what is missing.)"
	}
	if ctx.Err() != nil || endsRun(err) {
		return err
	}
	return nil
}
