package report

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/muster/muster/internal/text"
)

var (
	// GitHub's runner trims Unicode space before it looks for a command.
	leadingColons = regexp.MustCompile(`(?m)^([\t\p{Z}\p{Cf}]*)::`)
	// markers escapes what GitHub, Azure Pipelines and GitLab act on anywhere in a line.
	markers = strings.NewReplacer(
		"##[", `##\[`,
		"##vso[", `##vso\[`,
		"section_start:", `section_start\:`,
		"section_end:", `section_end\:`,
	)
)

// Inert makes s safe for a terminal and for the log of a CI job: it is [text.Printable],
// with a backslash in whatever a runner would take for a command or a section marker.
// Joining or trimming can make a new command, so apply it to finished lines. It is idempotent.
func Inert(s string) string {
	s = markers.Replace(text.Printable(s))
	if !strings.Contains(s, "::") {
		return s
	}
	return leadingColons.ReplaceAllString(s, `$1\::`)
}

// Line makes s one inert line of at most limit bytes.
func Line(s string, limit int) string {
	return text.Clip(Inert(text.OneLine(text.Printable(s))), limit)
}

// Excerpt makes s inert, and keeps its start and end within about limit bytes.
func Excerpt(s string, limit int) string {
	if len(s) > limit {
		head := text.RuneStart(s, limit/2)
		tail := text.RuneStart(s, len(s)-limit/2)
		s = fmt.Sprintf("%s\n[%d bytes left out]\n%s", s[:head], tail-head, s[tail:])
	}
	return Inert(s)
}
