package eval

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"math"
	"net/url"
	"path/filepath"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui/page"
	"github.com/muster/muster/workers"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string
)

// The plot's frame, in its own units. Passed and failed trials have a strip each, above and below the rates.
const (
	plotLeft    = 64.0
	plotWidth   = 1000.0
	plotTop     = 54.0
	plotHeight  = 260.0
	stripGap    = 14.0
	stripHeight = 30.0
	// costTicks is about how many labels fit along the cost axis.
	costTicks = 6
	// colours is how many colours the stylesheet has for variants.
	colours = 6
)

type plot struct {
	Unit   string
	Ticks  []mark
	Rates  []mark
	Means  []mark
	Trials []mark
}

// mark is a tick, a grid line or a dot of the plot. Low and High are the ends of a mean's interval.
type mark struct {
	X, Y, Low, High float64
	Label, Link     string
	Colour          int
}

// PageName is the name that a trial's page takes beside the evaluation's.
func (t *Trial) PageName() string { return t.Run + ".html" }

// WriteHTML writes the report as a page without scripts. It links to the trials' pages in the folder pages, which lies beside it.
func (r *Report) WriteHTML(w io.Writer, pages string) error {
	link := func(t *Trial) string {
		if t.Page == "" {
			return ""
		}
		return "./" + url.PathEscape(pages) + "/" + t.PageName()
	}
	layout, err := template.New("").Funcs(template.FuncMap{
		"link":      link,
		"printable": printable,
		"cell":      r.trialsOf,
		"colour":    func(i int) int { return i % colours },
	}).Parse(pageSource)
	if err != nil {
		return err
	}
	style, _ := text.Decode([]byte(page.Style() + pageStyle)) // with the line ends that a browser hashes
	sum := sha256.Sum256([]byte(style))
	return layout.Execute(w, map[string]any{
		"R":     r,
		"Name":  filepath.Base(r.Suite),
		"Plot":  r.plot(link),
		"Style": template.CSS(style),
		"Hash":  base64.StdEncoding.EncodeToString(sum[:]),
	})
}

func printable(v any) string {
	if s, ok := v.(*string); ok {
		v = *s
	}
	return text.Printable(fmt.Sprint(v))
}

// dollars returns 0 for a usage that has no cost, such as that of a trial which made no request.
func dollars(u workers.Usage) float64 {
	if u.CostUSD == nil {
		return 0
	}
	return *u.CostUSD
}

// plot sets success against the cost of a trial, or against its uncached tokens if a price is unknown.
func (r *Report) plot(link func(*Trial) string) plot {
	p := plot{Unit: "uncached tokens a trial"}
	cost := uncached
	format := "%.0f"
	if dollars(r.Usage) > 0 {
		p.Unit = "US dollars a trial"
		cost = dollars
		format = "$%.4g"
	}
	highest := 0.0
	for _, t := range r.Trials {
		highest = max(highest, cost(t.Usage))
	}
	step := roundStep(highest / costTicks)
	steps := math.Floor(highest/step) + 1
	x := func(amount float64) float64 { return math.Round(plotLeft + plotWidth*amount/(steps*step)) }
	y := func(rate float64) float64 { return math.Round(plotTop + plotHeight*(1-rate)) }

	for i := 0.0; i <= steps; i++ {
		p.Ticks = append(p.Ticks, mark{X: x(i * step), Label: fmt.Sprintf(format, i*step)})
	}
	for rate := 0.0; rate <= 1; rate += 0.25 {
		p.Rates = append(p.Rates, mark{Y: y(rate), Label: percent(rate)})
	}
	for i, v := range r.Variants {
		if v.Trials > 0 {
			p.Means = append(p.Means, mark{
				X:      x(cost(v.Usage) / float64(v.Trials)),
				Y:      y(v.PassRate),
				Low:    y(v.Interval[0]),
				High:   y(v.Interval[1]),
				Label:  v.Name,
				Colour: i % colours,
			})
		}
		// Each variant has its own row within a strip.
		offset := stripGap + stripHeight*(float64(i)+0.5)/float64(len(r.Variants))
		for _, t := range r.Trials {
			if t.Variant != v.Name || !t.judged() {
				continue
			}
			dot := mark{X: x(cost(t.Usage)), Y: y(0) + offset, Label: t.String(), Link: link(t), Colour: i % colours}
			if t.Outcome == Passed {
				dot.Y = y(1) - offset
			}
			p.Trials = append(p.Trials, dot)
		}
	}
	return p
}

// roundStep rounds least up to 1, 2 or 5 times a power of ten.
func roundStep(least float64) float64 {
	if least <= 0 {
		return 1
	}
	power := math.Pow(10, math.Floor(math.Log10(least)))
	for _, times := range []float64{1, 2, 5} {
		if times*power >= least {
			return times * power
		}
	}
	return 10 * power
}
