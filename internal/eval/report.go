package eval

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// Report is the outcome of an evaluation.
type Report struct {
	Eval   string              `json:"eval"`
	Status orchestrator.Status `json:"status"`
	Error  *string             `json:"error"`
	Suite  string              `json:"suite"`
	Tasks  []string            `json:"tasks"`
	// Usage includes the trials that have not ended.
	Usage       workers.Usage `json:"usage"`
	Variants    []Summary     `json:"variants"`
	Comparisons []Comparison  `json:"comparisons"`
	Trials      []*Trial      `json:"trials"`
	Notices     []string      `json:"notices,omitempty"`

	// cells has the trials by task and variant, in the order of their repeats.
	cells map[cell][]*Trial
}

type cell struct{ task, variant string }

func (r *Report) trialsOf(task, variant string) []*Trial {
	return r.cells[cell{task: task, variant: variant}]
}

// Summary sums the trials of one variant that passed or failed.
type Summary struct {
	Variant
	Trials int `json:"trials"`
	Passed int `json:"passed"`
	// PassRate weighs every task alike. Interval holds it with 95% confidence.
	PassRate    float64       `json:"pass_rate"`
	Interval    [2]float64    `json:"interval"`
	Usage       workers.Usage `json:"usage"`
	CacheShare  float64       `json:"cache_share"`
	Seconds     float64       `json:"seconds"`
	Calls       int           `json:"calls"`
	FailedCalls []FailedCalls `json:"failed_calls"`
}

// Comparison sets Variant against another, over the trials that both have ended.
type Comparison struct {
	Variant string `json:"variant"`
	Against string `json:"against"`
	// Better and Worse are the tasks that it passed more and less often, and Same counts the rest.
	Better []string `json:"better"`
	Worse  []string `json:"worse"`
	Same   int      `json:"same"`
	// Difference is that between the pass rates. P is the chance that two equal variants would differ by as much.
	Difference float64 `json:"difference"`
	P          float64 `json:"p"`
	// Verdict is "better", "worse" or "too_small".
	Verdict string `json:"verdict"`
	// The ratios are nil where there is nothing to divide by.
	UncachedRatio *float64 `json:"uncached_ratio"`
	CostRatio     *float64 `json:"cost_ratio"`
}

const (
	tooSmall = "too_small"
	// rateTolerance allows for the rounding in a mean of fractions.
	rateTolerance = 1e-9
)

// report sums up the trials. stopped is why the evaluation stopped early, if it did.
func (e *Eval) report(trials []*Trial, stopped error) *Report {
	record := e.Record
	r := &Report{
		Eval:        record.folder.ID,
		Status:      orchestrator.StatusDone,
		Suite:       record.Suite,
		Tasks:       record.Tasks,
		Usage:       e.dropped,
		Comparisons: []Comparison{},
		Trials:      trials,
		Notices:     record.Notices,
		cells:       map[cell][]*Trial{},
	}
	for _, t := range trials {
		key := cell{task: t.Task, variant: t.Variant}
		r.cells[key] = append(r.cells[key], t)
		r.Usage = r.Usage.Add(t.Usage)
	}
	for i, v := range record.Variants {
		r.Variants = append(r.Variants, r.summarize(*v))
		for _, earlier := range record.Variants[:i] {
			r.Comparisons = append(r.Comparisons, r.compare(v.Name, earlier.Name))
		}
	}
	r.setVerdicts()

	problems := r.problems(e.MinPass)
	stop, hasStatus := errors.AsType[stopError](stopped)
	switch {
	case hasStatus:
		r.Status = stop.status
		r.Error = &stop.reason
	case stopped != nil:
		r.Status = orchestrator.StatusFailed
		r.Error = new(stopped.Error())
	case problems != nil:
		r.Status = orchestrator.StatusIncomplete
		r.Error = new(strings.Join(problems, "\n"))
	}
	return r
}

// problems names the broken tasks, and the variants whose pass rate is below minPass.
func (r *Report) problems(minPass float64) []string {
	var problems []string
	for _, t := range r.Trials {
		if t.Outcome != Broken {
			continue
		}
		headline, _, _ := strings.Cut(t.Reason, "\n")
		problem := fmt.Sprintf("the task %s is broken. %s", t.Task, headline)
		if !slices.Contains(problems, problem) {
			problems = append(problems, problem)
		}
	}
	for _, v := range r.Variants {
		if !v.Baseline && v.PassRate < minPass-rateTolerance {
			problems = append(problems, fmt.Sprintf("%s passed %.1f%%, and --min-pass is %.4g%%", v.Name, 100*v.PassRate, 100*minPass))
		}
	}
	return problems
}

func (r *Report) score(task, variant string) (s score) {
	for _, t := range r.trialsOf(task, variant) {
		s.add(t)
	}
	return s
}

func (s *score) add(t *Trial) {
	if t.judged() {
		s.trials++
	}
	if t.Outcome == Passed {
		s.passed++
	}
}

func (r *Report) summarize(v Variant) Summary {
	s := Summary{Variant: v, FailedCalls: []FailedCalls{}}
	var scores []score
	for _, task := range r.Tasks {
		if score := r.score(task, v.Name); score.trials > 0 {
			scores = append(scores, score)
			s.Trials += score.trials
			s.Passed += score.passed
		}
		for _, t := range r.trialsOf(task, v.Name) {
			if t.judged() {
				s.Usage = s.Usage.Add(t.Usage)
				s.Seconds += t.Seconds
				s.Calls += t.Calls
				s.FailedCalls = addCalls(s.FailedCalls, t.FailedCalls...)
			}
		}
	}
	s.PassRate, s.Interval = passRate(scores)
	s.CacheShare = float64(s.Usage.CachedTokens) / float64(max(1, s.Usage.InputTokens))
	return s
}

func (r *Report) compare(variant, against string) Comparison {
	c := Comparison{Variant: variant, Against: against, Better: []string{}, Worse: []string{}}
	var differences []int
	var ourUsage, theirUsage workers.Usage
	for _, task := range r.Tasks {
		var ours, theirs score
		for i, t := range r.trialsOf(task, variant) {
			other := r.trialsOf(task, against)[i]
			if t.judged() && other.judged() {
				ours.add(t)
				theirs.add(other)
				ourUsage = ourUsage.Add(t.Usage)
				theirUsage = theirUsage.Add(other.Usage)
			}
		}
		if ours.trials == 0 {
			continue
		}
		difference := ours.passed - theirs.passed
		switch {
		case difference > 0:
			c.Better = append(c.Better, task)
		case difference < 0:
			c.Worse = append(c.Worse, task)
		default:
			c.Same++
		}
		differences = append(differences, difference)
		c.Difference += float64(difference) / float64(ours.trials)
	}
	c.Difference /= float64(max(1, len(differences)))
	c.P = signFlip(differences)
	if uncached(theirUsage) > 0 {
		c.UncachedRatio = new(uncached(ourUsage) / uncached(theirUsage))
	}
	if ourUsage.CostUSD != nil && dollars(theirUsage) > 0 {
		c.CostRatio = new(dollars(ourUsage) / dollars(theirUsage))
	}
	return c
}

// setVerdicts corrects each comparison's P for the number of comparisons, and sets its verdict.
func (r *Report) setVerdicts() {
	var values []*float64
	for i := range r.Comparisons {
		values = append(values, &r.Comparisons[i].P)
	}
	holm(values)
	for i := range r.Comparisons {
		c := &r.Comparisons[i]
		switch {
		case c.P >= significance:
			c.Verdict = tooSmall
		case c.Difference > 0:
			c.Verdict = "better"
		default:
			c.Verdict = "worse"
		}
	}
}

// uncached counts the tokens that were paid in full: the input that no cache served, and the output.
func uncached(u workers.Usage) float64 {
	return float64(u.InputTokens - u.CachedTokens + u.OutputTokens)
}

// String gives the comparison in a few sentences.
func (c Comparison) String() string {
	if len(c.Better)+len(c.Worse)+c.Same == 0 {
		return fmt.Sprintf("%s against %s: no task has ended for both.", c.Variant, c.Against)
	}
	verdict := c.Variant + " is " + c.Verdict
	if c.Verdict == tooSmall {
		verdict = "the difference is too small to call"
	}
	s := fmt.Sprintf("%s against %s: %s (%+.0f points, p = %.2g). Better on %s, worse on %d, the same on %d.",
		c.Variant, c.Against, verdict, 100*c.Difference, c.P, text.Count(len(c.Better), "task"), len(c.Worse), c.Same)
	if c.UncachedRatio != nil {
		s += fmt.Sprintf(" It used %.2f times the uncached tokens", *c.UncachedRatio)
		if c.CostRatio != nil {
			s += fmt.Sprintf(", at %.2f times the cost", *c.CostRatio)
		}
		s += "."
	}
	return s
}
