package report

import (
	"regexp"
	"strings"

	"github.com/muster/muster/internal/text"
)

// These match the start of a runner's command, which its last byte completes.
const (
	// GitHub's runner trims Unicode space before it looks for this one. A [Log] may see only the end of such a space.
	leadingColonsPattern = `(?m)(^|\r)([\t\v\f\x{85}\x{FFFD}\p{Z}\p{Cf}]*)::`
	// GitHub, Azure Pipelines, TeamCity and GitLab act on these anywhere in a line.
	markerPattern = `##(?i:vso|teamcity)?\[|section_(?:start|end):`
)

var (
	leadingColons = regexp.MustCompile(leadingColonsPattern)
	marker        = regexp.MustCompile(markerPattern)
	command       = regexp.MustCompile(leadingColonsPattern + "|" + markerPattern)
)

// Inert makes s safe for a terminal and for the log of a CI job: it is [text.Printable],
// with a backslash in whatever a runner would take for a command or a section marker.
// Joining or trimming can make a new command, so apply it to finished lines. It is idempotent.
func Inert(s string) string {
	s = marker.ReplaceAllStringFunc(text.Printable(s), func(found string) string {
		last := len(found) - 1
		return found[:last] + `\` + found[last:]
	})
	if !strings.Contains(s, "::") {
		return s
	}
	return leadingColons.ReplaceAllString(s, `$1$2\::`)
}

// Line makes s one inert line of at most limit bytes.
func Line(s string, limit int) string {
	return text.Clip(Inert(text.OneLine(text.Printable(s))), limit)
}

// Excerpt makes s inert, and keeps its start and end within about limit bytes.
func Excerpt(s string, limit int) string {
	return Inert(text.Excerpt(s, limit))
}
