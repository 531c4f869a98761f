package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// finish delivers the run's change and records its result. ctx is the caller's, top is the
// last report of the top agent or the leader, and err is what stopped the run, if anything did.
func (r *run) finish(ctx context.Context, top Report, err error) Result {
	if cause := context.Cause(r.ctx); err != nil && cause != nil {
		err = cause
	}
	status, problem := r.judge(ctx, top, err)
	stopped := err != nil

	delivery, finishErr := r.workspace.Finish(context.WithoutCancel(ctx), !stopped && !r.planning)
	syncErr := r.sync()
	if finishErr == nil {
		finishErr = syncErr
	}
	if finishErr != nil && !stopped {
		status = StatusFailed
		problem = finishErr.Error()
	}

	result := r.state.Summarize(status, problem)
	result.Usage = r.Spent.Add(result.Usage)
	_, isModelError := errors.AsType[*workers.ModelError](err)
	result.ModelFailed = isModelError && status == StatusFailed
	result.takeDelivery(delivery)
	result.Unchanged = !stopped && len(result.Files) == 0 && delivery.Problem == "" && r.Leader == nil && r.state.writerStarted
	if r.Leader != nil {
		r.Leader.Conclude(&result)
	}
	if result.Status == StatusDone || result.Status == StatusIncomplete {
		result.addDeliveryProblem(delivery)
	}
	result = text.MapStrings(result, r.Redact)
	if err := r.emit(Event{Type: EventRunFinished, Result: &result}); err != nil && result.Status != StatusFailed {
		result.Notices = append(result.Notices, err.Error())
	}
	return result
}

func (r *Result) takeDelivery(d changeset.Delivery) {
	r.Delivery = d.To
	r.Target = d.Target
	r.Patches = d.Patches
	r.Undelivered = changeset.Undelivered{Stopped: d.Undelivered.Stopped, Notice: d.Undelivered.Notice}
	r.Dependencies = d.Dependencies
	for _, file := range d.Files {
		r.Files = append(r.Files, file.Path)
		r.Changes = append(r.Changes, file)
	}
}

// addDeliveryProblem adds the last of a result's problems. It keeps the others apart, so that they can stand alone after a later delivery.
func (r *Result) addDeliveryProblem(d changeset.Delivery) {
	r.Undelivered.Problem = d.Undelivered.Problem
	if d.Undelivered.Problem != "" && r.Error != nil {
		r.Undelivered.OtherError = *r.Error
	}
	r.AddProblem(d.Problem)
}

// judge returns the run's status before delivery, and the problem that explains it.
func (r *run) judge(ctx context.Context, top Report, err error) (Status, string) {
	if limit, ok := errors.AsType[limitError](err); ok {
		return StatusBudget, limit.Error()
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return StatusInterrupted, "the run was interrupted"
	case errors.Is(err, changeset.ErrPending):
		return StatusInterrupted, err.Error()
	case errors.Is(err, changeset.ErrCannotVerify):
		return StatusInvalid, err.Error()
	case err != nil:
		return StatusFailed, err.Error()
	case !top.ok():
		return StatusIncomplete, fmt.Sprintf("the %s agent did not finish: %s", r.Agent.Name, top.Reason)
	case r.planning:
		return StatusPlanned, ""
	case r.state.Verify != changeset.VerifyFailed:
		return StatusDone, ""
	case r.Leader != nil && top.Feedback != "": // no agent has seen the failure, or will speak of it
		return StatusIncomplete, "verification failed on all the items together, so nothing past the last passing state is delivered. " +
			text.Excerpt(changeset.WithoutAdvice(top.Feedback), maxEvidence)
	default:
		firstLine, _, _ := strings.Cut(r.state.failure, "\n")
		why := strings.TrimPrefix(firstLine, "Verification failed: ")
		return StatusIncomplete, strings.TrimSuffix("verification failed: "+why, ": ")
	}
}
