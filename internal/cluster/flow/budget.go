package flow

import (
	"fmt"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/orchestrator"
)

// maxSlice covers most items. It is the most that a lost attempt costs the budget, unless its item had asked for more.
var maxSlice = cluster.Amount{Tokens: 400_000, Cost: 2}

// claim is an item's part of the budget. An attempt never spends more than its grant, and all grants
// together fit what is left, so the budget holds without any machine asking another.
type claim struct {
	Grant cluster.Amount `json:"grant,omitzero"`
	// Last says that Grant is all that is left.
	Last bool `json:"last,omitempty"`
	// Want is what it needs, if a slice was too little. Charged is the grant of its latest lost attempt.
	Want    cluster.Amount `json:"want,omitzero"`
	Charged cluster.Amount `json:"charged,omitzero"`
}

func larger(a, b cluster.Amount) cluster.Amount {
	return cluster.Amount{Tokens: max(a.Tokens, b.Tokens), Cost: max(a.Cost, b.Cost)}
}

func smaller(a, b cluster.Amount) cluster.Amount {
	return cluster.Amount{Tokens: min(a.Tokens, b.Tokens), Cost: min(a.Cost, b.Cost)}
}

// grant sets the item's grant, or reports that it must wait. One that is alone gets what is left.
func (b *batchRun) grant(it *item, alone bool) bool {
	if b.Budget == (cluster.Amount{}) {
		return true
	}
	if parts := 4 * b.Window; b.Slice == (cluster.Amount{}) {
		b.Slice = smaller(maxSlice, cluster.Amount{Tokens: (b.Budget.Tokens + parts - 1) / parts, Cost: b.Budget.Cost / float64(parts)})
	}
	free := b.Budget.Plus(-1, b.Spent)
	for _, other := range b.Open {
		if other.Phase == running {
			free = free.Plus(-1, other.Grant)
		}
	}
	want := larger(b.Slice, it.Want)
	it.Grant = larger(smaller(want, free), cluster.Amount{})
	if it.Last = it.Grant != want; it.Last && alone && (want.Tokens > 0 && free.Tokens <= 0 || want.Cost > 0 && free.Cost <= 0) {
		b.runOut()
		return false
	}
	return !it.Last || alone
}

// account books the end of an attempt.
func (b *batchRun) account(it *item, r report) {
	lose := func(n int, a cluster.Amount) { b.Spent, b.Lost = b.Spent.Plus(n, a), b.Lost.Plus(n, a) }
	if r.Lost != "" {
		it.Charged = it.Grant
		lose(1, it.Grant)
		return
	}
	if r.Found {
		lose(-1, it.Charged)
	}
	progress := r.Used.Plus(-1, it.Used)
	b.Spent, it.Used, it.Charged = b.Spent.Plus(1, progress), r.Used, cluster.Amount{}
	lose(1, r.Wasted)
	doubled := it.Grant.Plus(1, it.Grant)
	if it.Last {
		doubled = larger(doubled, larger(b.Slice, it.Want))
	}
	switch {
	case r.Step != cluster.StepStarved || r.Found:
	case it.Last && b.exhausted(it):
		b.runOut()
	case progress.Tokens == 0 && r.Used.Tokens == 0: // too little for a first request, so for any item
		b.Slice = larger(b.Slice, doubled)
	default:
		it.Want = doubled
	}
}

// exhausted reports whether an item's last grant was the whole rest in every part of the budget.
// If not, the other part may have been what stopped it.
func (b *batchRun) exhausted(it *item) bool {
	want := larger(b.Slice, it.Want)
	return (want.Tokens == 0 || it.Grant.Tokens < want.Tokens) && (want.Cost == 0 || it.Grant.Cost < want.Cost)
}

// runOut stops the batch, but for landing what is paid for.
func (b *batchRun) runOut() {
	if b.stop == nil {
		b.stop = &cluster.End{Status: orchestrator.StatusBudget, Reason: b.shortfall()}
	}
}

func (b *batchRun) shortfall() string {
	switch {
	case b.Budget.Cost == 0:
		return fmt.Sprintf("the run has too little left of its %d tokens to go on; raise --max-tokens or limits.tokens", b.Budget.Tokens)
	case b.Budget.Tokens == 0:
		return fmt.Sprintf("the run has too little left of its $%g to go on; raise --max-cost or limits.cost", b.Budget.Cost)
	}
	return fmt.Sprintf("the run has too little left of its %d tokens or its $%g to go on; raise --max-tokens or --max-cost", b.Budget.Tokens, b.Budget.Cost)
}
