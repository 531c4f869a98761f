package orchestrator

import (
	"errors"
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/workers"
)

// Failure is the way in which a task or an item failed.
type Failure string

// The kinds of failure.
const (
	FailureBlocked      Failure = "blocked"      // the worker gave up
	FailureScope        Failure = "scope"        // the change touches a path that it may not
	FailureCheck        Failure = "check"        // the batch's own check refused it
	FailureCodemod      Failure = "codemod"      // the codemod failed, and no worker took over
	FailureMatchLeft    Failure = "match_left"   // the codemod left a match, and no worker took over
	FailureVerification Failure = "verification" // of the merged tree
	FailureConflict     Failure = "conflict"     // with others' changes
	FailureReview       Failure = "review"       // it found a fault, or gave no verdict
	FailureSchema       Failure = "schema"       // the answer does not fit
	FailureDependencies Failure = "dependencies" // a lockfile could not be brought up to date
	FailureTurnLimit    Failure = "turn_limit"   // of the agent's type
	FailureTimeLimit    Failure = "time_limit"   // of the agent's type
	FailureStuck        Failure = "stuck"        // the worker went round in circles
	FailureTodos        Failure = "todos"        // its own workers left some open or failed
	FailureProvider     Failure = "provider"     // a request to the model failed
	FailureStopped      Failure = "stopped"      // by the user, or at the run's limit
	FailureNoReason     Failure = "no_reason"    // nothing changed, the item still matches, and the worker did not say why
	FailureOther        Failure = "other"
)

// FailureKind returns how a task that did not succeed failed.
func (r *Report) FailureKind() Failure {
	switch {
	case r.Cancelled:
		return FailureStopped
	case r.Blocked:
		return FailureBlocked
	case r.Outcome == changeset.Rejected && r.Verify == changeset.VerifyFailed:
		return FailureVerification
	case r.Outcome == changeset.Rejected:
		return FailureConflict
	case r.Failure != "":
		return r.Failure
	default:
		return FailureOther
	}
}

// workFailure returns what kept the job's worker from answering, or "". err came with outcome.
func (j *job) workFailure(outcome workers.Report, err error) Failure {
	if _, ok := errors.AsType[*workers.ModelError](err); ok {
		return FailureProvider
	}
	if outcome.Status != workers.Stopped {
		return ""
	}
	s := j.situation()
	switch {
	case s.outOfTime:
		return FailureTimeLimit
	case s.maxTurns > 0 && j.task().turns >= s.maxTurns:
		return FailureTurnLimit
	default:
		return FailureStuck
	}
}

// Cause stands for the items of a batch that failed alike.
type Cause struct {
	// Cause and Failure are those of each of the items.
	Cause   string  `json:"cause"`
	Failure Failure `json:"failure"`
	Count   int     `json:"count"`
	// Example is the name of the first.
	Example string `json:"example"`
}

// CausesOf groups the failed items by [ItemResult.Cause], the largest group first.
func CausesOf(items []ItemResult) []Cause {
	var causes []Cause
	at := map[string]int{}
	for _, item := range items {
		if item.Status != ItemFailed {
			continue
		}
		if _, known := at[item.Cause]; !known {
			at[item.Cause] = len(causes)
			causes = append(causes, Cause{Cause: item.Cause, Failure: item.Failure, Example: item.Item})
		}
		causes[at[item.Cause]].Count++
	}
	slices.SortStableFunc(causes, func(a, b Cause) int { return b.Count - a.Count })
	return causes
}

// NothingDone says why a batch in which no item failed has done nothing for its user, or is "".
// That it changed nothing is not enough, since there may have been nothing to change.
func NothingDone(items []ItemResult) string {
	tried := 0
	allMatch := true
	noneExplained := true
	for _, item := range items {
		if item.Status == ItemDropped {
			continue
		}
		if item.Status != ItemUnchanged {
			return ""
		}
		tried++
		allMatch = allMatch && len(item.Matching) > 0 && len(item.Answer) == 0
		noneExplained = noneExplained && item.Unexplained
	}
	switch {
	case tried == 0:
		return ""
	case allMatch:
		return "the batch changed nothing, and --grep still matches every item; read the workers' reasons, and change the prompt or --grep"
	case noneExplained:
		return "the batch changed nothing, and no worker gave a reason; read what they said, and change the prompt or the model"
	default:
		return ""
	}
}
