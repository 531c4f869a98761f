package flow

import (
	"fmt"

	"github.com/muster/muster/internal/cluster"
	"github.com/muster/muster/orchestrator"
)

// slicesPerPlace is how many first grants the budget holds for each place in the window. Lost workers then cost it little.
const slicesPerPlace = 4

// maxSlice covers most items. It is the most that a lost attempt costs the budget, unless its item had asked for more.
var maxSlice = cluster.Amount{Tokens: 400_000, Cost: 2}

// share is an item's part of the budget. An attempt never spends more than its grant, and all grants
// together fit what is left, so the budget holds without any machine asking another.
type share struct {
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
	var nothing cluster.Amount
	if b.Budget == nothing {
		return true
	}
	if b.Slice == nothing {
		parts := slicesPerPlace * b.Window
		tokens := (b.Budget.Tokens + parts - 1) / parts // rounded up, since 0 is no limit
		b.Slice = smaller(maxSlice, cluster.Amount{Tokens: tokens, Cost: b.Budget.Cost / float64(parts)})
	}
	free := b.Budget.Minus(b.Spent)
	for _, other := range b.Open {
		if other.Phase == running {
			free = free.Minus(other.Grant)
		}
	}
	want := b.wanted(it)
	it.Grant = larger(smaller(want, free), nothing)
	it.Last = it.Grant != want
	if !it.Last {
		return true
	}
	noTokens := want.Tokens > 0 && free.Tokens <= 0
	noMoney := want.Cost > 0 && free.Cost <= 0
	if alone && (noTokens || noMoney) {
		b.runOut()
		return false
	}
	return alone
}

// wanted is the grant that the item gets if the budget has that much.
func (b *batchRun) wanted(it *item) cluster.Amount { return larger(b.Slice, it.Want) }

// account books the outcome of an attempt at an item.
func (b *batchRun) account(it *item, r cluster.Outcome) {
	if r.Found { // the lost attempt's real cost is in r.Used
		b.Spent = b.Spent.Minus(it.Charged)
		b.Lost = b.Lost.Minus(it.Charged)
	}
	progress := r.Used.Minus(it.Used)
	b.Spent = b.Spent.Plus(progress)
	b.chargeAsLost(r.Wasted)
	it.Used = r.Used
	it.Charged = cluster.Amount{}
	hadOwnGrant := it.Place == 0
	if r.Step != cluster.StepStarved || r.Found || !hadOwnGrant {
		return
	}

	doubled := it.Grant.Plus(it.Grant)
	if it.Last {
		doubled = larger(doubled, b.wanted(it))
	}
	switch {
	case it.Last && b.exhausted(it):
		b.runOut()
	case progress.Tokens == 0 && r.Used.Tokens == 0: // too little for a first request, so for any item
		b.Slice = larger(b.Slice, doubled)
	default:
		it.Want = doubled
	}
}

func (b *batchRun) chargeAsLost(a cluster.Amount) {
	b.Spent = b.Spent.Plus(a)
	b.Lost = b.Lost.Plus(a)
}

// exhausted reports whether an item's last grant was all that was left in every part of the budget.
// If not, the other part may have been what stopped it.
func (b *batchRun) exhausted(it *item) bool {
	want := b.wanted(it)
	allTokens := want.Tokens == 0 || it.Grant.Tokens < want.Tokens
	allMoney := want.Cost == 0 || it.Grant.Cost < want.Cost
	return allTokens && allMoney
}

// runOut starts no further attempt. What is paid for still lands.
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
