package eval

import (
	"cmp"
	"math"
	"slices"
)

const (
	// z95 is the normal quantile of a two-sided 95% interval.
	z95 = 1.959964
	// significance is the chance of a false call that is accepted, over all comparisons together.
	significance = 0.05
)

// score counts one variant's trials of one task.
type score struct{ passed, trials int }

// passRate returns the mean of the tasks' pass rates, and its 95% Wilson interval. Repeats of a task
// tend to agree, so they count for between one trial and all, by how much the tasks differ.
func passRate(scores []score) (rate float64, interval [2]float64) {
	if len(scores) == 0 {
		return 0, [2]float64{0, 1}
	}
	tasks, trials, spread := float64(len(scores)), 0.0, 0.0
	for _, s := range scores {
		rate, trials = rate+float64(s.passed)/float64(s.trials), trials+float64(s.trials)
	}
	rate /= tasks
	for _, s := range scores {
		spread += math.Pow(float64(s.passed)/float64(s.trials)-rate, 2)
	}
	n := tasks
	if rate > 0 && rate < 1 && tasks > 1 {
		n = min(max(rate*(1-rate)*tasks*(tasks-1)/spread, tasks), trials)
	}
	const zz = z95 * z95
	middle, half := (rate+zz/(2*n))/(1+zz/n), z95*math.Sqrt(rate*(1-rate)/n+zz/(4*n*n))/(1+zz/n)
	return rate, [2]float64{max(0, min(rate, middle-half)), min(1, max(rate, middle+half))}
}

// signFlip returns the chance that differences, one for each task, sum to as far from 0 as these do,
// if each is as likely to have the other sign. It is exact.
func signFlip(differences []int) (p float64) {
	chances, observed, total := []float64{1}, 0, 0 // by the sum of those that come out positive
	for _, d := range differences {
		size := max(d, -d)
		observed, total = observed+d, total+size
		next := make([]float64, total+1)
		for sum, chance := range chances {
			next[sum] += chance / 2
			next[sum+size] += chance / 2
		}
		chances = next
	}
	for positive, chance := range chances {
		if sum := 2*positive - total; max(sum, -sum) >= max(observed, -observed) {
			p += chance
		}
	}
	return min(p, 1)
}

// holm raises each of several p-values to allow for the others, by Holm's method.
func holm(values []*float64) {
	slices.SortFunc(values, func(a, b *float64) int { return cmp.Compare(*a, *b) })
	least := 0.0
	for i, p := range values {
		least = max(least, min(1, *p*float64(len(values)-i)))
		*p = least
	}
}
