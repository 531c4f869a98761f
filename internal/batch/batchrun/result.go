package batchrun

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// maxReason holds the head of a failure's output. The item's transcript has all of it.
const maxReason = 4000

// passedLine matches what go test says of a package that is not the trouble. Hundreds of them would bury the one that is.
var passedLine = regexp.MustCompile(`(?m)^(ok|\?) +\t.*\n`)

// Conclude implements [orchestrator.Leader].
func (b *Batch) Conclude(r *orchestrator.Result) {
	r.Notices = slices.Concat(b.spec.Notices, r.Notices)
	r.Items = make([]orchestrator.ItemResult, 0, len(b.results)-len(b.skipped))
	for i := range b.results {
		if !b.skipped[i] {
			r.Items = append(r.Items, b.result(i))
		}
	}
	r.Patches = b.dropObsolete(r.Patches)

	counts := report.Count(r.Items)
	r.Summary = fmt.Sprintf("%s: %d done, %d unchanged, %d failed, %d pending.",
		text.Count(len(r.Items), "item"), counts.Done, counts.Unchanged, counts.Failed, counts.Pending)
	if tried := counts.Ended(); len(b.skipped) > 0 && tried > 0 {
		advice := fmt.Sprintf("%s resume %s does the other %d", b.Program, r.Run, len(b.skipped)+counts.Pending)
		r.Notices = append(r.Notices, projection(r.Usage, tried, len(b.results))+"; "+advice)
	}
	if r.Status.Resumable() || r.Status == orchestrator.StatusInvalid {
		return
	}

	if counts.Failed > 0 {
		r.AddProblem(fmt.Sprintf("%s failed; %s resume %s --retry-failed tries again", text.Count(counts.Failed, "item"), b.Program, r.Run))
	}
	if counts.Pending > 0 {
		r.AddProblem(fmt.Sprintf("the batch stopped at --max-failures with %d pending, which %s resume continues", counts.Pending, b.Program))
	}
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

// projection says what the whole batch would cost, given that tried of its items used u.
func projection(u workers.Usage, tried, total int) string {
	scale := float64(total) / float64(tried)
	s := fmt.Sprintf("at the rate of these %d, all %d items would take about %.0f tokens", tried, total, scale*float64(u.InputTokens+u.OutputTokens))
	if u.CostUSD != nil {
		s += fmt.Sprintf(" and $%.2f", scale*(*u.CostUSD))
	}
	return s
}
