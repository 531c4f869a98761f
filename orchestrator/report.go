package orchestrator

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

const (
	// maxSummary is about 1,000 tokens: room for a plan, and a parent can take dozens.
	maxSummary = 4000
	// maxEvidence is how much of a failure's output a parent gets. The author has seen more.
	maxEvidence = 1500
)

// Report is the end of one task: what muster measured, then what the worker said.
type Report struct {
	Status workers.Status `json:"status"`
	// Reason explains a stop or a failure.
	Reason string `json:"reason,omitempty"`
	// Failure is its kind, where no other field tells. See [Report.FailureKind].
	Failure Failure `json:"failure,omitempty"`
	// Blocked says that the worker gave up, and NeedsNoChange that it saw nothing to change.
	Blocked       bool `json:"blocked,omitempty"`
	NeedsNoChange bool `json:"needs_no_change,omitempty"`
	// NoReason says that NeedsNoChange came as a bare word.
	NoReason bool `json:"no_reason,omitempty"`
	// Matching is what [Assignment.Matching] found in the work that was handed in.
	Matching []string `json:"matching,omitempty"`
	// Cancelled says that somebody stopped it.
	Cancelled bool `json:"cancelled,omitempty"`
	// Draft is set if no worker had a hand in the task.
	Draft *Draft `json:"draft,omitempty"`
	// AddedNothing says that a worker took a draft over, and left its edits as they were.
	AddedNothing bool `json:"added_nothing,omitempty"`
	// Landing is zero for a type that does not write.
	changeset.Landing
	// Warnings say what the worker had to do without, such as a skill.
	Warnings []string `json:"warnings,omitempty"`
	// Findings are those of the review of its change. A review's own report has them too.
	Findings []Finding `json:"findings,omitempty"`
	// Notes are other facts for its parent, such as what the user told it.
	Notes   []string `json:"notes,omitempty"`
	Summary string   `json:"summary"`
}

func (r *Report) ok() bool { return r.Status == workers.Done || r.Status == workers.Unchanged }

// ExplainsNoChange reports whether the worker said that no change is needed, and why.
func (r *Report) ExplainsNoChange() bool { return r.NeedsNoChange && !r.NoReason }

func (r *Report) takeAnswer(a answered) {
	r.Status = a.status
	r.Reason = a.reason
	r.Summary = a.summary
	r.Blocked = a.blocked
	r.NeedsNoChange = a.needsNoChange
	r.NoReason = a.noReason
	r.Failure = a.failure
	r.Draft = nil
	r.AddedNothing = false
}

// takeVerdict lets the measurement overrule the worker's own word.
func (r *Report) takeVerdict(l changeset.Landing) {
	if l.Outcome == changeset.Empty && r.Outcome == changeset.Landed {
		return // asked for more after landing, it added nothing
	}
	if l.Outcome == changeset.Landed && r.Outcome == changeset.Landed {
		l.Files = changeset.Sum(r.Files, l.Files)
	}
	if l.Outcome != changeset.Landed && r.Outcome == changeset.Landed {
		r.Notes = append(slices.Clip(r.Notes), "an earlier part of its change has landed, and counts: "+listSome(r.Files, changeset.FileChange.String))
	}
	r.Landing = l
	switch l.Outcome {
	case changeset.Empty:
		if r.Status == workers.Done {
			r.Status = workers.Unchanged
		}
	case changeset.Rejected:
		r.Status = workers.Failed
		r.Reason = "its change was rejected"
	}
}

// describe writes the report for the parent, and for the tasks that come after.
func (r *Report) describe(agent, todo string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "worker: %s\ntodo: %s\nstatus: %s", agent, todo, r.Status)
	if r.Reason != "" {
		fmt.Fprintf(&b, " (%s)", text.Clip(text.OneLine(r.Reason), maxReason))
	}
	if len(r.Files) > 0 {
		fmt.Fprintf(&b, "\nfiles: %s", listSome(r.Files, changeset.FileChange.String))
	}
	switch {
	case r.Outcome == changeset.Held:
		b.WriteString("\nverify: later, together with the todos that belong to it")
	case r.Verify != "":
		fmt.Fprintf(&b, "\nverify: %s", r.Verify)
	}
	if r.Note != "" {
		fmt.Fprintf(&b, "\nnote: %s", r.Note)
		if r.Patch != "" {
			b.WriteString(", and resume continues from it")
		}
	}
	for _, note := range slices.Concat(r.Warnings, r.Notes) {
		fmt.Fprintf(&b, "\nnote: %s", note)
	}
	for _, f := range r.Findings {
		kind := "review"
		if f.Blocking {
			kind = "review, blocking"
		}
		fmt.Fprintf(&b, "\n%s: %s", kind, text.OneLine(f.String()))
	}
	if r.Outcome == changeset.Rejected || r.Verify == changeset.VerifyFailed && r.Feedback != "" {
		fmt.Fprintf(&b, "\n%s", text.Excerpt(changeset.WithoutAdvice(r.Feedback), maxEvidence))
	}
	if r.Summary != "" {
		fmt.Fprintf(&b, "\n\nThe worker says:\n%s", r.Summary)
	}
	return b.String()
}
