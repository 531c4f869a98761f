package eval

import (
	"cmp"
	"math"
	"slices"
)

const (
	// z95 is the normal quantile of a two-sided 95% interval.
	z95 = 1.959964
	// significance is the usual accepted chance of reporting a difference that is not there. It covers all comparisons together.
	significance = 0.05
)

// score counts one variant's trials of one task.
type score struct{ passed, trials int }

func (s score) rate() float64 { return float64(s.passed) / float64(s.trials) }

// passRate returns the mean of the tasks' pass rates, and its 95% Wilson interval.
func passRate(scores []score) (rate float64, interval [2]float64) {
	if len(scores) == 0 {
		return 0, [2]float64{0, 1}
	}
	for _, s := range scores {
		rate += s.rate()
	}
	rate /= float64(len(scores))
	return rate, wilsonInterval(rate, effectiveTrials(scores, rate))
}

// effectiveTrials returns how many independent trials the scores are worth, given their mean rate. Repeats of a
// task tend to agree, so the result lies between one trial a task and all trials, by how much the tasks differ.
func effectiveTrials(scores []score, rate float64) float64 {
	tasks := float64(len(scores))
	if rate <= 0 || rate >= 1 || tasks == 1 {
		return tasks
	}
	var trials, spread float64
	for _, s := range scores {
		trials += float64(s.trials)
		spread += math.Pow(s.rate()-rate, 2)
	}
	estimate := rate * (1 - rate) * tasks * (tasks - 1) / spread
	return min(max(estimate, tasks), trials)
}

// wilsonInterval returns the 95% interval of a rate that was measured in n trials. It always holds the rate.
func wilsonInterval(rate, n float64) [2]float64 {
	const zz = z95 * z95
	middle := (rate + zz/(2*n)) / (1 + zz/n)
	halfWidth := z95 * math.Sqrt(rate*(1-rate)/n+zz/(4*n*n)) / (1 + zz/n)
	low := max(0, min(rate, middle-halfWidth))
	high := min(1, max(rate, middle+halfWidth))
	return [2]float64{low, high}
}

// signFlip is the exact sign-flip test. It returns the chance that differences, one for each task, would
// sum to at least as far from 0 as they do, if each were as likely to have the other sign.
func signFlip(differences []int) (p float64) {
	// chances[n] is the chance that the differences which come out positive add up to n.
	chances := []float64{1}
	var observed, total int
	for _, d := range differences {
		size := abs(d)
		observed += d
		total += size
		next := make([]float64, total+1)
		for sum, chance := range chances {
			next[sum] += chance / 2
			next[sum+size] += chance / 2
		}
		chances = next
	}
	for positive, chance := range chances {
		negative := total - positive
		if abs(positive-negative) >= abs(observed) {
			p += chance
		}
	}
	return min(p, 1)
}

func abs(n int) int { return max(n, -n) }

// holm raises each of several p-values to allow for the others, by Holm's method.
func holm(values []*float64) {
	slices.SortFunc(values, func(a, b *float64) int { return cmp.Compare(*a, *b) })
	least := 0.0
	for i, p := range values {
		least = max(least, min(1, *p*float64(len(values)-i)))
		*p = least
	}
}
