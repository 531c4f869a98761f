package cli

import (
	"fmt"
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/orchestrator"
)

// turns adds up the turns of a run, since each result tells only of its own.
type turns struct {
	// messages began the turns.
	messages []string
	// earlier is what the turns before the latest delivered, and latest is that turn's last result.
	earlier changeset.Delivery
	latest  *orchestrator.Result
}

func (t *turns) apply(e orchestrator.Event) {
	if !e.Whole() {
		return
	}
	switch {
	case e.Type == orchestrator.EventRunStarted:
		t.messages = append(t.messages, e.Run.Task)
	case e.Type == orchestrator.EventRunResumed && e.Text != "":
		approvesPlan := t.latest != nil && t.latest.Status == orchestrator.StatusPlanned && !e.Run.Plan
		if !approvesPlan { // an approval is in muster's words
			t.messages = append(t.messages, e.Text)
		}
		// The next result of a turn that was stopped has its files again.
		if t.latest != nil && !t.latest.Status.Resumable() {
			t.earlier = t.delivered()
			t.latest = nil
		}
	case e.Type == orchestrator.EventRunFinished:
		t.latest = e.Result
	}
}

// delivered returns what all the turns have delivered, as far as the journal knows.
func (t *turns) delivered() changeset.Delivery {
	r := t.latest
	if r == nil || r.Delivery == "" {
		return t.earlier
	}
	d := changeset.Delivery{Files: r.Changes, To: r.Delivery, Target: r.Target, Dependencies: r.Dependencies}
	// A branch or a patch holds all the turns by itself.
	if d.To == delivery.WorkingTree && t.earlier.To == d.To {
		d.Files = changeset.Sum(t.earlier.Files, d.Files)
		d.Dependencies = slices.Concat(t.earlier.Dependencies, d.Dependencies)
	}
	return d
}

// cover makes the summary tell of all the run's turns, and of each apply and undo since.
func (r *runSummary) cover(run runs.Run, t *turns) {
	record, err := delivery.Load(run)
	restated := false
	if err == nil {
		restated = r.restate(record)
	}
	// An apply tells where the change is, if it has mended the run's own delivery or there was none.
	if a := record.Applied; a.To != "" && (restated || t.delivered().To == "") {
		t.latest = &orchestrator.Result{Changes: a.Files, Delivery: a.To, Target: a.Target, Dependencies: a.Dependencies}
	}
	d := t.delivered()
	if err == nil { // a run that worked in place has none, and muster diff says what is wrong with a damaged one
		r.Undone = pathsOf(record.UndoneFiles())
		r.Patches = record.PatchPaths(run)
	}
	inTree, known := record.InTree()
	switch {
	case d.Target != changeset.Target{}:
	case known:
		d.Files = inTree
		d.To = delivery.WorkingTree
	default:
		d.Files = slices.DeleteFunc(slices.Clone(d.Files), func(f changeset.FileChange) bool { return slices.Contains(r.Undone, f.Path) })
	}
	if len(d.Files) == 0 && len(r.Undone) > 0 {
		d.To = ""
	}
	r.Turns = t.messages
	r.Changes = neverNil(d.Files)
	r.Files = neverNil(pathsOf(d.Files))
	r.Delivery, _ = destinationOf(run, d.To)
	r.Target = d.Target
	r.Unchanged = r.Unchanged && len(r.Files)+len(r.Undone) == 0
	r.Dependencies = slices.DeleteFunc(slices.Clone(d.Dependencies), func(added changeset.Dependencies) bool {
		return slices.Contains(r.Undone, added.Manifest) && !slices.Contains(r.Files, added.Manifest)
	})
}

// restate takes out of the summary what later deliveries have made untrue, and reports whether that has changed its error.
func (r *runSummary) restate(record delivery.Record) bool {
	before := r.Undelivered
	r.Undelivered = record.Remaining(before)
	if r.Undelivered.Notice != before.Notice {
		r.Notices = slices.DeleteFunc(slices.Clone(r.Notices), func(notice string) bool { return notice == before.Notice })
	}
	if r.Undelivered.Problem == before.Problem {
		return false
	}
	r.Status = orchestrator.StatusDone
	r.Error = nil
	r.AddProblem(before.OtherError)
	r.AddProblem(r.Undelivered.Problem)
	return true
}

// changeInBrief counts the files that the run has changed, and those that were undone.
func (r runSummary) changeInBrief() string {
	brief := text.Count(len(r.Files), "file")
	if len(r.Undone) > 0 {
		brief += fmt.Sprintf(", %d undone", len(r.Undone))
	}
	return brief
}
