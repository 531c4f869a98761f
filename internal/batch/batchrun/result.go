package batchrun

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// maxReason holds the head of a failure's output. The item's transcript has all of it.
const maxReason = 4000

// passedLine matches what go test says of a package that is not the trouble. Hundreds of them would bury the one that is.
var passedLine = regexp.MustCompile(`(?m)^(ok|\?) +\t.*\n`)

func count(items []orchestrator.ItemResult) map[orchestrator.ItemStatus]int {
	n := map[orchestrator.ItemStatus]int{}
	for _, item := range items {
		n[item.Status]++
	}
	return n
}

// Conclude implements [orchestrator.Leader].
func (b *Batch) Conclude(r *orchestrator.Result) {
	r.Items = []orchestrator.ItemResult{}
	settled := map[string]bool{} // by the id of the first attempt
	for i, item := range b.results {
		if !b.skipped[i] {
			r.Items = append(r.Items, item)
		}
		settled[agentID(i, 1)] = item.Status == orchestrator.ItemDone || item.Status == orchestrator.ItemUnchanged
	}
	r.Patches = slices.DeleteFunc(r.Patches, func(path string) bool {
		first, _, _ := strings.Cut(strings.TrimSuffix(filepath.Base(path), ".patch"), "-try")
		return settled[first]
	})
	n := count(r.Items)
	failed, pending := n[orchestrator.ItemFailed], n[orchestrator.ItemPending]
	r.Summary = fmt.Sprintf("%s: %d done, %d unchanged, %d failed, %d pending.", text.Count(len(r.Items), "item"), n[orchestrator.ItemDone], n[orchestrator.ItemUnchanged], failed, pending)
	if tried := len(r.Items) - pending; len(b.skipped) > 0 && tried > 0 {
		r.Notices = append(r.Notices, projection(r.Usage, tried, len(b.results))+fmt.Sprintf("; muster resume %s does the other %d", r.Run, len(b.skipped)+pending))
	}
	if r.Status.Resumable() || failed+pending == 0 {
		return
	}
	var problems []string
	if r.Error != nil {
		problems = append(problems, *r.Error)
	}
	if failed > 0 {
		problems = append(problems, fmt.Sprintf("%s failed; muster resume %s --retry-failed tries again", text.Count(failed, "item"), r.Run))
	}
	if pending > 0 {
		problems = append(problems, fmt.Sprintf("the batch stopped at --max-failures with %d pending, which muster resume continues", pending))
	}
	r.Status, r.Error = orchestrator.StatusIncomplete, new(strings.Join(problems, "; "))
}

func projection(u workers.Usage, tried, total int) string {
	scale := float64(total) / float64(tried)
	s := fmt.Sprintf("at the rate of these %d, all %d items would take about %.0f tokens", tried, total, scale*float64(u.InputTokens+u.OutputTokens))
	if u.CostUSD != nil {
		s += fmt.Sprintf(" and $%.2f", scale**u.CostUSD)
	}
	return s
}
