package workers_test

import (
	"math"
	"testing"

	"github.com/muster/muster/workers"
)

func TestATotalNeverWrapsOrFalls(t *testing.T) {
	huge := workers.Usage{Requests: 1, InputTokens: math.MaxInt, OutputTokens: math.MaxInt, CostUSD: new(math.Inf(1))}
	negative := workers.Usage{Requests: 1, InputTokens: math.MinInt, OutputTokens: -1, CostUSD: new(-1.0)}
	notANumber := workers.Usage{Requests: 1, CostUSD: new(math.NaN())}
	total := workers.Usage{Requests: 1, InputTokens: 5, OutputTokens: 5, CostUSD: new(1.0)}
	for range 2000 {
		for _, used := range []workers.Usage{negative, huge, notANumber} {
			sum := total.Add(used)
			costHolds := *sum.CostUSD >= *total.CostUSD && *sum.CostUSD <= workers.MaxCost
			if sum.InputTokens < total.InputTokens || sum.OutputTokens < total.OutputTokens || !costHolds {
				t.Fatalf("%+v and %+v make %+v", total, used, sum)
			}
			total = sum
		}
	}
}
