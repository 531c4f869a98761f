package batchrun

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// Conclude implements [orchestrator.Leader].
func (b *Batch) Conclude(r *orchestrator.Result) {
	r.Notices = slices.Concat(b.spec.Notices, r.Notices)
	r.Items = make([]orchestrator.ItemResult, 0, len(b.results)-len(b.skipped))
	for i := range b.results {
		if !b.skipped[i] {
			r.Items = append(r.Items, b.result(i))
		}
	}
	r.Items = report.WithCauses(r.Items)
	r.Causes = orchestrator.CausesOf(r.Items)
	r.Untried = len(b.skipped)
	r.Patches = b.dropObsolete(r.Patches)

	counts := report.Count(r.Items)
	r.Summary = fmt.Sprintf("%s: %d done, %d unchanged, %d failed, %d pending%s.",
		text.Count(len(r.Items), "item"), counts.Done, counts.Unchanged, counts.Failed, counts.Pending, report.Untried(*r))
	if counts.Dropped > 0 {
		r.Summary += fmt.Sprintf(" You have dropped %d.", counts.Dropped)
	}
	r.Notices = append(r.Notices, b.projections(r, counts)...)
	if r.Status.Resumable() || r.Status == orchestrator.StatusInvalid {
		return
	}

	r.AddProblem(orchestrator.NothingDone(r.Items))
	if idleCodemod(r.Items) {
		r.Notices = append(r.Notices, "the codemod changed no file, and no item went to a worker, which only a match of --grep or a failed --check brings about")
	}
	failures := text.Count(counts.Failed, "item") + " failed"
	r.NoModel = counts.Failed > 0 && b.lacksModel(r.Items)
	switch {
	case r.NoModel:
		r.AddProblem(failures + ", and there is no model; run the batch with a prompt, --model NAME and --retry-failed to give them to one")
	case counts.Failed > 0:
		r.AddProblem(fmt.Sprintf("%s; %s resume %s --retry-failed tries again", failures, b.Program, r.Run))
	}
	if counts.Pending > 0 {
		r.AddProblem(fmt.Sprintf("the batch stopped at --max-failures with %d pending, which %s resume continues", counts.Pending, b.Program))
	}
}

// projections returns what the items past the limit would cost, and how to do them.
func (b *Batch) projections(r *orchestrator.Result, counts report.Counts) (notices []string) {
	failed := 0
	for i := range b.skipped {
		if b.result(i).Status == orchestrator.ItemFailed {
			failed++
		}
	}
	if pending := len(b.skipped) - failed; pending > 0 && counts.Ended() > 0 {
		advice := fmt.Sprintf("%s resume %s does the other %d", b.Program, r.Run, pending+counts.Pending)
		notices = append(notices, projection(r.Items, len(b.results)-failed)+"; "+advice)
	}
	if failed > 0 {
		advice := fmt.Sprintf("%s resume %s --retry-failed does the rest", b.Program, r.Run)
		notices = append(notices, b.retried.projection(failed)+"; "+advice)
	}
	return notices
}

// A sample is what the failed items that this process has tried again used in that try.
type sample struct {
	mu    sync.Mutex
	items int
	used  workers.Usage
}

func (s *sample) add(used workers.Usage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.items++
	s.used = s.used.Add(used)
}

// projection says what it would cost to retry so many more.
func (s *sample) projection(more int) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	rest := text.Count(more, "failed item") + " not tried again"
	if s.used.Requests == 0 {
		return "no model retried an item, so nothing shows what the " + rest + " would cost"
	}
	return fmt.Sprintf("at the rate of the %d retried, the %s would take about %s", s.items, rest, scaled(s.used, more, s.items))
}

// lacksModel reports whether the batch has no model. Of other machines, only the items can tell that.
func (b *Batch) lacksModel(items []orchestrator.ItemResult) bool {
	if b.Modelless != nil {
		return *b.Modelless
	}
	return slices.ContainsFunc(items, lackedModel)
}

// lackedModel reports whether a worker would have taken the item over from the codemod, had there been one.
func lackedModel(item orchestrator.ItemResult) bool {
	cutShort := item.Failure == orchestrator.FailureStopped || item.Failure == orchestrator.FailureOther
	return item.Status == orchestrator.ItemFailed && item.By == orchestrator.ByExec && item.Usage.Requests == 0 && !cutShort
}

// idleCodemod reports whether the codemod ended every item, and changed none.
func idleCodemod(items []orchestrator.ItemResult) bool {
	return len(items) > 0 && !slices.ContainsFunc(items, func(item orchestrator.ItemResult) bool {
		return item.Status != orchestrator.ItemUnchanged || item.By != orchestrator.ByExec || item.Kept != ""
	})
}

// dropObsolete removes the patches of failed attempts at the items that have succeeded since.
func (b *Batch) dropObsolete(patches []string) []string {
	succeeded := map[string]bool{} // by the id of the first attempt
	for i, item := range b.results {
		if item != nil {
			succeeded[agentID(i, 1)] = item.Status == orchestrator.ItemDone || item.Status == orchestrator.ItemUnchanged
		}
	}
	return slices.DeleteFunc(patches, func(path string) bool {
		agent := strings.TrimSuffix(filepath.Base(path), ".patch")
		firstAttempt, _, _ := strings.Cut(agent, "-try")
		return succeeded[firstAttempt]
	})
}

// projection says what all of a batch's total items would cost, by those that have ended.
// A codemod's items cost nothing, so it gives the rate of the others too.
func projection(items []orchestrator.ItemResult, total int) string {
	var used workers.Usage
	var tried, byCodemod int
	for _, item := range items {
		switch {
		case item.Status == orchestrator.ItemPending || item.Status == orchestrator.ItemDropped:
		case item.By == orchestrator.ByExec && item.Usage.Requests == 0:
			tried++
			byCodemod++
		default:
			tried++
			used = used.Add(item.Usage)
		}
	}
	if byCodemod == tried {
		return fmt.Sprintf("no model worked on these %d, so they do not show what all %d items would cost", tried, total)
	}
	s := fmt.Sprintf("at the rate of these %d, all %d items would take about %s", tried, total, scaled(used, total, tried))
	if byCodemod > 0 {
		s += fmt.Sprintf(" if the codemod goes on doing %d in %d, and %s if it does no more", byCodemod, tried, scaled(used, total-byCodemod, tried-byCodemod))
	}
	return s
}

// scaled gives the cost of total items, given that some of them used u.
func scaled(u workers.Usage, total, some int) string {
	scale := float64(total) / float64(some)
	s := fmt.Sprintf("%.0f tokens", scale*float64(u.InputTokens+u.OutputTokens))
	if u.Incomplete {
		s += " or more"
	}
	if u.CostUSD != nil {
		s += fmt.Sprintf(" and $%.2f", scale*(*u.CostUSD))
	}
	return s
}
