package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/workers"
)

// A taskSpec says what an agent is to do.
type taskSpec struct {
	prompt, title string
	// subject is [changeset.Submission.Subject].
	subject string
	// todo is the entry of the parent's list that the task belongs to. The top agent and the items of a batch have none.
	todo   string
	skills []string
	files  []string // to attach; see fileRange
	// siblings are the tasks of the same reply, this one among them.
	siblings   []sibling
	projectMap *sharedMap
	// reports are those of the tasks that it comes after.
	reports  []string
	handOver bool
	partial  bool // verify: false
	// on and retries are those of its [changeset.Claim].
	on, retries []string
	// assignment is set for a task from a [Leader].
	assignment *Assignment
	// reviews is set for a review. See [TaskInfo.Reviews].
	reviews string

	// resumed says that the task began in an earlier process.
	resumed bool
	// onStart, if set, is called once the worker has a place, and perhaps again later.
	onStart func()
}

// A job carries out one task in this process: it takes the steps that [next] gives it.
// It holds what those need, such as the slot, and none of the task's progress.
type job struct {
	taskSpec
	run   *run
	agent *agent
	// ctx is the one with which it is performed, and which the tasks that it gives out get. unstopped also ends when the task is stopped.
	ctx, unstopped context.Context
	// tasks are those that it has given out, and whose reports it has not been sent. pausedBy is why it
	// can answer none of them any more. The run's lock guards both.
	tasks    []*dispatch
	pausedBy error

	workspace changeset.Workspace
	slot      changeset.Slot
	// slotOpen says that the worker may work without another call of Open. Submitting and settling end that.
	slotOpen bool
	// nested is the workspace of the agent's own workers.
	nested changeset.Workspace
	// hasPlace says that it holds one of the places that [Limits.Parallel] allows.
	hasPlace bool
	// hasProgram says that it counts among the scheduler's programs.
	hasProgram bool
	// acted is [changeset.Submission.Acted].
	acted atomic.Bool
	// worked is the time that the worker has had, against its type's timeout.
	worked time.Duration
	// inherited is the draft with a problem that the worker took over in this process, if it had edits.
	inherited *inheritance
	// draftNote is what the worker was told of a draft in this process.
	draftNote string
	// cutPatch says that a review is shown only a part of its diff.
	cutPatch bool
}

// newJob makes spec the agent's current task.
func newJob(a *agent, spec taskSpec) *job {
	j := &job{taskSpec: spec, run: a.run, agent: a, workspace: a.run.workspace}
	if a.parent != nil {
		j.workspace = a.parent.job.nested
	}
	j.acted.Store(spec.resumed) // nobody knows what it did before
	a.job = j
	return j
}

// task returns the state of the job's task as it is now.
func (j *job) task() task {
	j.run.mu.Lock()
	defer j.run.mu.Unlock()
	return j.run.progress.of(j.agent.id).task
}

// observe advances the task by the result of a step that is not journaled.
func (j *job) observe(e taskEvent) {
	j.run.mu.Lock()
	defer j.run.mu.Unlock()
	j.run.progress.of(j.agent.id).task.apply(e)
}

// perform takes the task to its end, or as far as the run goes. A task's failure is in the report.
// An error means that the task is left for a resume, or that it never started.
func (j *job) perform(ctx context.Context) (Report, error) {
	a := j.agent
	unstopped, release := j.run.untilStopped(ctx, a.id)
	defer release()
	j.ctx = ctx
	j.unstopped = unstopped
	if !j.resumed {
		j.observe(queued{})
	}
	j.slot = j.workspace.Claim(changeset.Claim{
		Agent:        a.id,
		Writes:       a.typ.Writer(),
		On:           j.on,
		Retries:      j.retries,
		Resumed:      j.resumed,
		Afresh:       j.owesDraft(),
		TracksWrites: true,
	})
	hideSlot := j.showSlot()
	defer hideSlot()

	err := j.takeSteps(ctx)
	report := j.task().report
	if err == nil {
		err = j.run.abandonReview(a.id)
	}
	if err == nil {
		err = j.condense(ctx, &report)
	}
	if endErr := j.endProgram(); endErr != nil {
		j.run.notify(a.id, endErr.Error())
	}
	if err == nil && a.typ.Writer() {
		err = j.run.sync() // the workspace forgets a task that it has closed
	}
	if j.stopsRun(err) {
		return report, j.pause(report, err)
	}
	if err != nil {
		_ = j.stopWorkers() // what cut the task short says more
	}
	return j.finish(ctx, report, err)
}

// takeSteps is the one loop of a task. It starts from whatever phase the task is in.
func (j *job) takeSteps(ctx context.Context) (err error) {
	defer func() {
		if v := recover(); v != nil { // in the caller's code, it costs only this task
			err = fmt.Errorf("panic: %v", v)
		}
	}()
	finished := false
	defer func() {
		if !finished {
			_ = j.stopWorking() // what cut the task short says more
		}
	}()

	if j.resumed {
		if err := j.takeUp(ctx); err != nil {
			return err
		}
	}
	for {
		s := next(j.task(), j.situation())
		if s.action == actionFinish {
			finished = true
			return nil
		}
		if err := j.take(ctx, s); err != nil {
			return err
		}
	}
}

func (j *job) take(ctx context.Context, s step) error {
	switch s.action {
	case actionStart:
		return j.prepare(ctx)
	case actionDraft:
		return j.draft(ctx)
	case actionOpen:
		return j.open(ctx)
	case actionPrompt:
		return j.sendPrompt(ctx, s)
	case actionContinue:
		return j.work(ctx, userMessage{}, "")
	case actionFail:
		j.observe(failed{status: s.status, kind: s.failure, reason: s.text})
		return nil
	case actionCheck:
		return j.runChecks(ctx)
	case actionSubmit:
		return j.submit(ctx)
	case actionSettle:
		return j.settle(ctx)
	case actionEscalate:
		return j.escalate(s.text)
	case actionPause:
		return j.run.budget.low()
	case actionWait:
		return j.wait(ctx)
	case actionTellNews:
		return j.tellNews(ctx)
	case actionDecline:
		return j.run.leaveUnanswered(j.situation().asking...)
	case actionStop:
		return j.stop(ctx, s.text)
	case actionStopWorkers:
		return j.stopWorkers()
	default:
		return fmt.Errorf("a task has no action %d", s.action)
	}
}

func (j *job) situation() situation {
	a := j.agent
	r := j.run
	s := situation{
		top:         a.parent == nil,
		item:        j.assignment != nil,
		drafts:      j.assignment != nil && j.assignment.Draft != nil,
		noModel:     r.Model == nil || j.assignment != nil && j.assignment.DraftOnly,
		writer:      a.typ.Writer(),
		editsItself: editsItself(a.typ),
		guided:      a.guided,
		settles:     j.settles(),
		maxTurns:    a.typ.MaxTurns,
		rungs:       len(a.typ.Escalate),
		outOfTime:   a.typ.Timeout > 0 && j.worked >= a.typ.Timeout,
		budgetLow:   r.budget.low() != nil,
		acted:       j.acted.Load(),
	}
	s.canChange = s.settles && r.canChange(a.typ)

	r.mu.Lock()
	defer r.mu.Unlock()
	s.treeFailure = r.state.failure
	s.handedFailure = r.state.handedFailure
	s.oldFailure = r.state.FailureIsOld()
	s.stop = r.progress.of(a.id).stop
	s.news = j.hasNews()
	s.supervises = len(j.tasks) > 0
	s.asking = j.askingWorkers()
	if state := r.state.Agent(a.id); state != nil {
		s.asks = state.Question != nil
		s.toldToWrapUp = state.toldToWrapUp
		if !s.top || !r.planning { // the todos of a plan are meant to stay open
			s.openTodos = state.todos.open()
		}
	}
	return s
}

// stopsRun reports whether err stops the whole run, which leaves the task open for a resume.
func (j *job) stopsRun(err error) bool {
	return err != nil && (j.agent.parent == nil || endsRun(err) || j.run.ctx.Err() != nil)
}

// finish gives the slot back, and records the end of the task. err is what cut the task short, if anything did.
func (j *job) finish(ctx context.Context, report Report, err error) (Report, error) {
	var fatal error
	if closeErr := j.slot.Close(); closeErr != nil {
		fatal = fatalError{closeErr}
		err = fatal
		j.run.halt(fatal)
	}
	if j.task().phase == phaseQueued {
		return report, err
	}
	switch {
	case err != nil && ctx.Err() != nil:
		report.Status = workers.Interrupted
		report.Reason = ""
	case err != nil:
		report.Status = workers.Failed
		report.Failure = FailureOther
		report.Reason = j.run.Redact(err.Error())
	}
	j.run.mu.Lock()
	defer j.run.mu.Unlock()
	event := Event{Type: EventAgentFinished, Agent: j.agent.id}
	if j.agent.parent != nil {
		report.Notes = append(slices.Clip(report.Notes), j.run.mailNotes(j.agent.id)...)
	} else if j.agent.guided { // it could not hear them while it waited, and would have them carried out again
		event.Mail = j.run.state.readByWorkers()
	}
	event.Report = new(report)
	emitErr := j.run.emitLocked(event)
	return report, errors.Join(emitErr, fatal)
}

// pause keeps the task for a resume, and returns the error that stops the run. At a limit the
// other agents go on until they meet it too, so that nothing which is paid for is cut short.
func (j *job) pause(report Report, err error) error {
	r := j.run
	id := j.agent.id
	top := j.agent.parent == nil
	if cause := context.Cause(r.ctx); cause != nil && top {
		err = cause
	}
	report.Status = workers.Interrupted
	report.Reason = ""
	// The failure is the agent's own if it met it first. The top agent answers for that of any worker.
	ownFailure := r.ctx.Err() == nil || top && endsRun(err)
	if ownFailure && !onlyPauses(err) {
		report.Status = workers.Failed
		report.Reason = r.Redact(err.Error())
		r.halt(err)
	}
	_ = j.awaitWorkers(err) // they are paused too

	kept, pauseErr := j.slot.Pause()
	if pauseErr != nil {
		r.notify(id, fmt.Sprintf("the edits of %s stay in its slot until the run is resumed: %v", id, pauseErr))
	} else if kept.Outcome != "" {
		report.Landing = kept
	}
	if j.task().phase != phaseQueued {
		_ = r.emit(Event{Type: EventAgentPaused, Agent: id, Report: &report}) // a resume does not need it
	}
	return err
}
