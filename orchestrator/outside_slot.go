package orchestrator

import (
	"context"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/workers"
)

// This file keeps an outside agent's program running while its change is judged, so that a refusal reaches the same conversation.

// programsPerPlace lets as many programs wait for a verdict as work. Each takes hundreds of megabytes.
const programsPerPlace = 2

// admitProgram waits until one more outside writer may run. It comes before the slot and the place, which those
// that run may need again. A writer's own workers are exempt, since their parent holds a slot and they wait for no verdict.
func (j *job) admitProgram(ctx context.Context) error {
	a := j.agent
	if j.hasProgram || !a.typ.Writer() || !a.typ.AtRung(j.task().rung).Outside() || j.slotOpen {
		return nil
	}
	for above := a.parent; above != nil; above = above.parent {
		if above.typ.Writer() {
			return nil
		}
	}
	if j.situation().drafts { // by the time that it needs a program, others may be waiting for its slot or its repair
		return nil
	}
	if err := j.run.scheduler.programs.Acquire(ctx, 1); err != nil {
		return err
	}
	j.hasProgram = true
	return nil
}

// endProgram ends the agent's program, if it has one, and lets another run.
func (j *job) endProgram() error {
	err := j.agent.outside.close()
	if j.hasProgram {
		j.hasProgram = false
		j.run.scheduler.programs.Release(1)
	}
	return err
}

// mayLinger reports whether the agent's program may go on running while its work is checked.
// Where a slot cannot be kept, nothing would tell its later edits from those that were checked.
func (j *job) mayLinger() bool {
	if j.task().report.Status != workers.Done {
		return false
	}
	if !j.agent.typ.Writer() {
		return true
	}
	if _, ok := j.slot.(changeset.Keeper); !ok {
		return false
	}
	if !j.hasProgram && j.agent.outside != nil { // it follows a draft
		j.hasProgram = j.run.scheduler.programs.TryAcquire(1)
	}
	return j.hasProgram
}

// keepSlot is the step of the checks that fixes the change of a writer whose program is still running.
func (j *job) keepSlot(ctx context.Context, _ Work) (string, error) {
	keeper, ok := j.slot.(changeset.Keeper)
	running := j.agent.outside != nil && j.agent.outside.session != ""
	if !ok || !running || !j.agent.typ.Writer() {
		return "", nil
	}
	j.slotOpen = false
	if err := keeper.Keep(ctx); err != nil {
		return "", err
	}
	// A process may have written the sign-in since the program answered, and only what is kept can no longer change.
	hasSecret, err := keeper.KeptHas(ctx, func(content string) bool { return j.run.Redact(content) != content })
	if err != nil || !hasSecret {
		return "", err
	}
	if err := j.openSlot(ctx); err != nil {
		return "", err
	}
	return "", j.agent.outside.close()
}
