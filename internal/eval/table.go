package eval

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/internal/ui"
)

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

func duration(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	if d < 10*time.Second {
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

// VariantTable has a heading, and a row of totals for each variant.
func (r *Report) VariantTable() [][]string {
	rows := [][]string{{"Variant", "Passed", "Rate", "95% interval", "Tokens", "Uncached", "Cache share", "Cost", "Time", "Failed calls"}}
	for _, v := range r.Variants {
		failed := 0
		for _, calls := range v.FailedCalls {
			failed += calls.Count
		}
		rate := percent(v.PassRate)
		if v.Trials == 0 {
			rate = "-"
		}
		rows = append(rows, []string{
			v.Name,
			fmt.Sprintf("%d of %d", v.Passed, v.Trials),
			rate,
			percent(v.Interval[0]) + " to " + percent(v.Interval[1]),
			ui.Tokens(v.Usage),
			fmt.Sprintf("%.0f", uncached(v.Usage)),
			percent(v.CacheShare),
			ui.Cost(v.Usage),
			duration(v.Seconds),
			fmt.Sprintf("%d of %d", failed, v.Calls),
		})
	}
	return rows
}

// TaskTable has a heading, and for each task how often each variant passed it.
func (r *Report) TaskTable() [][]string {
	rows := [][]string{r.heading("Task")}
	for _, task := range r.Tasks {
		row := []string{task}
		for _, v := range r.Variants {
			passed := "-"
			if s := r.score(task, v.Name); s.trials > 0 {
				passed = fmt.Sprintf("%d of %d", s.passed, s.trials)
			}
			row = append(row, passed)
		}
		rows = append(rows, row)
	}
	return rows
}

// heading returns the given columns, followed by one for each variant.
func (r *Report) heading(columns ...string) []string {
	for _, v := range r.Variants {
		columns = append(columns, v.Name)
	}
	return columns
}

// CallTable has a heading, and the failed calls of each variant by tool and cause. It is nil if none failed.
func (r *Report) CallTable() [][]string {
	var all []FailedCalls
	for _, v := range r.Variants {
		all = addCalls(all, v.FailedCalls...)
	}
	if all == nil {
		return nil
	}
	rows := [][]string{r.heading("Failed calls of", "Cause")}
	for _, kind := range all {
		row := []string{kind.Tool, kind.Cause}
		for _, v := range r.Variants {
			count := 0
			if i := slices.IndexFunc(v.FailedCalls, kind.sameKind); i >= 0 {
				count = v.FailedCalls[i].Count
			}
			row = append(row, fmt.Sprint(count))
		}
		rows = append(rows, row)
	}
	return rows
}

// String is the line that shows a trial's end.
func (t Trial) String() string {
	s := fmt.Sprintf("%s with %s, try %d: %s", t.Task, t.Variant, t.Repeat, t.Outcome)
	if t.Run != "" {
		s += fmt.Sprintf(" in %s and %s tokens (run %s)", duration(t.Seconds), ui.Tokens(t.Usage), t.Run)
	}
	return s
}
