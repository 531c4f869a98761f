package eval

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func near(a, b float64) bool { return math.Abs(a-b) < 1e-4 }

func TestPassRate(t *testing.T) {
	tasks := func(passing, failing, repeats int) []score {
		return append(slices.Repeat([]score{{repeats, repeats}}, passing), slices.Repeat([]score{{0, repeats}}, failing)...)
	}
	for name, tc := range map[string]struct {
		scores          []score
		rate, low, high float64
	}{
		"Wilson's for 8 of 10":             {tasks(8, 2, 1), 0.8, 0.4902, 0.9433},
		"none of 10":                       {tasks(0, 10, 1), 0, 0, 0.2775},
		"repeats that agree add nothing":   {tasks(8, 2, 5), 0.8, 0.4902, 0.9433},
		"tasks that are alike count fully": {slices.Repeat([]score{{4, 5}}, 2), 0.8, 0.4902, 0.9433},
		"no trials":                        {nil, 0, 0, 1},
	} {
		if rate, interval := passRate(tc.scores); !near(rate, tc.rate) || !near(interval[0], tc.low) || !near(interval[1], tc.high) {
			t.Errorf("%s: got %v in %v", name, rate, interval)
		}
	}
}

func TestSignFlip(t *testing.T) {
	for want, differences := range map[float64][]int{
		1: {1, -1, 0}, 0.0625: {1, 1, 1, 1, 1, 0}, 0.03125: {-1, -3, -1, -1, -2, -1}, 0.75: {3, 1, -1},
	} {
		if got := signFlip(differences); !near(got, want) {
			t.Errorf("%v: got %v, want %v", differences, got, want)
		}
	}
}

func TestHolm(t *testing.T) {
	a, b, c := 0.04, 0.01, 0.03
	if holm([]*float64{&a, &b, &c}); !near(a, 0.06) || !near(b, 0.03) || !near(c, 0.06) {
		t.Error(a, b, c)
	}
}

// Two equal variants, on tasks that range from hard to easy, must seldom be told apart.
func TestTheStatisticsKeepTheirPromises(t *testing.T) {
	const rounds, tasks, repeats = 2000, 12, 5
	random := rand.New(rand.NewPCG(1, 2))
	called, covered := 0, 0
	for range rounds {
		var scores []score
		var differences []int
		for range tasks {
			chance, passed := random.Float64(), [2]int{}
			for i := range 2 * repeats {
				if random.Float64() < chance {
					passed[i%2]++
				}
			}
			scores, differences = append(scores, score{passed[0], repeats}), append(differences, passed[0]-passed[1])
		}
		if signFlip(differences) < significance {
			called++
		}
		if _, interval := passRate(scores); interval[0] <= 0.5 && 0.5 <= interval[1] {
			covered++
		}
	}
	if called > rounds*5/100 || covered < rounds*93/100 {
		t.Errorf("of %d rounds, %d called a difference, and %d intervals held the true rate", rounds, called, covered)
	}
}
