package tui

import (
	"fmt"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// style is a list of SGR parameters. The colours are the terminal's own, which suit its background.
type style string

const (
	plain     style = ""
	bold      style = "1"
	faint     style = "2"
	italic    style = "3"
	underline style = "4"
	struck    style = "9"
	red       style = "31"
	green     style = "32"
	yellow    style = "33"
	cyan      style = "36"
)

// and adds one style to s, unless s has it already, as it may when Markdown nests.
func (s style) and(more style) style {
	if s == plain {
		return more
	}
	if slices.Contains(strings.Split(string(s), ";"), string(more)) {
		return s
	}
	return s + ";" + more
}

// on styles each line of t, so that no style outlives a line that is cut or moved.
func (s style) on(t string) string {
	if s == plain {
		return t
	}
	lines := strings.Split(t, "\n")
	for i, line := range lines {
		if line != "" {
			lines[i] = "\x1b[" + string(s) + "m" + line + ansi.ResetStyle
		}
	}
	return strings.Join(lines, "\n")
}

const (
	dot = " · "
	// maxLine is more bytes than any terminal's line holds.
	maxLine = 2000
)

// clean makes anybody's text safe to show, and of a width that can be measured.
func clean(s string) string { return strings.ReplaceAll(text.Printable(s), "\t", "    ") }

// oneLine is clean for text that gets one row.
func oneLine(s string) string { return text.OneLine(text.Printable(text.Clip(s, maxLine))) }

func truncate(s string, width int) string { return ansi.Truncate(s, max(1, width), "…") }

// elide cuts the middle of s. Either end may be what tells it from its neighbours.
func elide(s string, width int) string {
	over := ansi.StringWidth(s) - width
	if over <= 0 {
		return s
	}
	return ansi.Truncate(s, width/2, "") + ansi.TruncateLeft(s, width/2+over+1, "…")
}

// pad makes s exactly width columns wide.
func pad(s string, width int) string {
	s = truncate(s, width)
	return s + strings.Repeat(" ", max(0, width-ansi.StringWidth(s)))
}

func wrap(s string, width int) []string {
	return strings.Split(lipgloss.Wrap(s, max(2, width), ""), "\n") // a wide character needs two
}

// hardWrap breaks lines at the width and keeps their spaces, as code needs.
func hardWrap(s string, width int) []string {
	return strings.Split(ansi.Hardwrap(s, max(2, width), true), "\n")
}

// hang wraps s after a mark, and indents the other lines to match.
func hang(mark, s string, width int) []string {
	n := ansi.StringWidth(mark)
	return prefixed(mark, strings.Repeat(" ", n), wrap(s, width-n))
}

// indented cleans and wraps each of texts, in a style and two columns in.
func indented(s style, width int, texts ...string) (lines []string) {
	for _, t := range texts {
		lines = append(lines, hang("  ", s.on(clean(t)), width)...)
	}
	return lines
}

// spaced sets lines off from their neighbours. Printing merges blank lines that meet.
func spaced(lines []string) []string { return slices.Concat([]string{""}, lines, []string{""}) }

// prefixed puts first before the first line and rest before the others, in place.
func prefixed(first, rest string, lines []string) []string {
	prefix := first
	for i := range lines {
		lines[i] = prefix + lines[i]
		prefix = rest
	}
	return lines
}

// gauge draws a bar that is filled to share, from 0 to 1.
func gauge(share float64, width int, s style) string {
	full := int(min(max(share, 0), 1) * float64(width))
	return s.on(strings.Repeat("━", full)) + faint.on(strings.Repeat("─", width-full))
}

// shortCount writes a count in at most five columns.
func shortCount(n int) string {
	switch {
	case n < 1000:
		return fmt.Sprint(n)
	case n < 99_950:
		return strings.TrimSuffix(fmt.Sprintf("%.1f", float64(n)/1e3), ".0") + "k"
	case n < 1_000_000:
		return fmt.Sprint(n/1000, "k")
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", float64(n)/1e6), ".0") + "M"
}

func tokens(u workers.Usage) int { return u.InputTokens + u.OutputTokens }

// shortTokens gives the tokens, marked if the figure is not exact.
func shortTokens(u workers.Usage) string { return u.Mark() + shortCount(tokens(u)) }

func dollars(usd float64) string {
	if usd > 0 && usd < 0.1 {
		return fmt.Sprintf("$%.4f", usd)
	}
	return fmt.Sprintf("$%.2f", usd)
}
