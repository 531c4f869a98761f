package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

const (
	// maxAnnotations is how many errors GitHub shows for one step.
	maxAnnotations = 10
	// maxAnnotationText bytes hold a headline and the most telling part of a check's output.
	maxAnnotationText = 2000
)

var (
	escapeData     = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	escapeProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// Annotations writes a GitHub workflow command for each of the first failed items, one that counts the rest,
// and one for any assumptions. Prefix leads from the repository's root to the project, as "" or "sub/".
func Annotations(w io.Writer, r orchestrator.Result, prefix string) error {
	var b strings.Builder
	failed := With(r.Items, orchestrator.ItemFailed)
	for _, item := range failed[:min(len(failed), maxAnnotations)] {
		b.WriteString("::error ")
		if len(item.Paths) > 0 {
			fmt.Fprintf(&b, "file=%s,", escapeProperty.Replace(Inert(prefix+item.Paths[0])))
		}
		headline, output := Why(item)
		// The log shows the message without the title, so both name the item.
		name := Line(item.Item, maxName-len("muster: "))
		message := Excerpt(strings.TrimSpace(name+": "+headline+"\n"+output), maxAnnotationText)
		fmt.Fprintf(&b, "title=%s::%s\n", escapeProperty.Replace("muster: "+name), escapeData.Replace(message))
	}
	if rest := len(failed) - maxAnnotations; rest > 0 {
		// GitHub limits warnings separately from errors, so this one is still shown.
		fmt.Fprintf(&b, "::warning title=muster::%s failed\n", text.Count(rest, "more item"))
	}
	if len(r.Assumptions) > 0 {
		fmt.Fprintf(&b, "::notice title=muster::%s\n", escapeData.Replace(assumptions(r, maxAnnotationText)))
	}
	if log, ok := w.(*Log); ok {
		return log.writeCommands(b.String())
	}
	_, err := io.WriteString(w, b.String())
	return err
}
