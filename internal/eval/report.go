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
	cells map[[2]string][]*Trial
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
	// Difference is between the pass rates, and P the chance of one as large between equals.
	Difference float64 `json:"difference"`
	P          float64 `json:"p"`
	// Verdict is "better", "worse" or "too_small".
	Verdict string `json:"verdict"`
	// The ratios are nil where there is nothing to divide by.
	UncachedRatio *float64 `json:"uncached_ratio"`
	CostRatio     *float64 `json:"cost_ratio"`
}

const tooSmall = "too_small"

func (e *Eval) report(trials []*Trial, stopped error) *Report {
	record := e.Record
	r := &Report{
		Eval: record.folder.ID, Status: orchestrator.StatusDone, Suite: record.Suite, Tasks: record.Tasks, Trials: trials,
		Comparisons: []Comparison{}, Notices: record.Notices, Usage: e.dropped, cells: map[[2]string][]*Trial{},
	}
	var problems []string
	for _, t := range trials {
		key := [2]string{t.Task, t.Variant}
		r.Usage, r.cells[key] = r.Usage.Add(t.Usage), append(r.cells[key], t)
		headline, _, _ := strings.Cut(t.Reason, "\n")
		if problem := fmt.Sprintf("the task %s is broken. %s", t.Task, headline); t.Outcome == Broken && !slices.Contains(problems, problem) {
			problems = append(problems, problem)
		}
	}
	for i, v := range record.Variants {
		s := r.summarize(*v)
		r.Variants = append(r.Variants, s)
		if !v.Baseline && s.PassRate < e.MinPass-1e-9 { // a mean of fractions is not exact
			problems = append(problems, fmt.Sprintf("%s passed %.1f%%, and --min-pass is %.4g%%", v.Name, 100*s.PassRate, 100*e.MinPass))
		}
		for _, earlier := range record.Variants[:i] {
			r.Comparisons = append(r.Comparisons, r.compare(v.Name, earlier.Name))
		}
	}
	r.callVerdicts()
	switch why, known := errors.AsType[stop](stopped); {
	case known:
		r.Status, r.Error = why.status, &why.reason
	case stopped != nil:
		r.Status, r.Error = orchestrator.StatusFailed, new(stopped.Error())
	case problems != nil:
		r.Status, r.Error = orchestrator.StatusIncomplete, new(strings.Join(problems, "\n"))
	}
	return r
}

func (r *Report) score(task, variant string) (s score) {
	for _, t := range r.cells[[2]string{task, variant}] {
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
			scores, s.Trials, s.Passed = append(scores, score), s.Trials+score.trials, s.Passed+score.passed
		}
		for _, t := range r.cells[[2]string{task, v.Name}] {
			if t.judged() {
				s.Usage, s.Seconds, s.Calls, s.FailedCalls = s.Usage.Add(t.Usage), s.Seconds+t.Seconds, s.Calls+t.Calls, addCalls(s.FailedCalls, t.FailedCalls...)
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
		for i, t := range r.cells[[2]string{task, variant}] {
			if other := r.cells[[2]string{task, against}][i]; t.judged() && other.judged() {
				ours.add(t)
				theirs.add(other)
				ourUsage, theirUsage = ourUsage.Add(t.Usage), theirUsage.Add(other.Usage)
			}
		}
		d := ours.passed - theirs.passed
		switch {
		case ours.trials == 0:
			continue
		case d > 0:
			c.Better = append(c.Better, task)
		case d < 0:
			c.Worse = append(c.Worse, task)
		default:
			c.Same++
		}
		differences, c.Difference = append(differences, d), c.Difference+float64(d)/float64(ours.trials)
	}
	c.Difference, c.P = c.Difference/float64(max(1, len(differences))), signFlip(differences)
	if uncached(theirUsage) > 0 {
		c.UncachedRatio = new(uncached(ourUsage) / uncached(theirUsage))
	}
	if ourUsage.CostUSD != nil && theirUsage.CostUSD != nil && *theirUsage.CostUSD > 0 {
		c.CostRatio = new(*ourUsage.CostUSD / *theirUsage.CostUSD)
	}
	return c
}

func (r *Report) callVerdicts() {
	var values []*float64
	for i := range r.Comparisons {
		values = append(values, &r.Comparisons[i].P)
	}
	holm(values)
	for i := range r.Comparisons {
		switch c := &r.Comparisons[i]; {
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

// String says it in a sentence or two.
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
