package ui

import (
	"fmt"
	"io"
	"strings"

	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

const (
	// maxFailures keeps the list to about one screen; --output json has all.
	maxFailures = 20
	// The first maxOutputs failures show maxOutput bytes of their output.
	maxOutputs = 5
	maxOutput  = 600
)

// PrintBatchResult writes an audit's answers in full, since they are its product,
// then the first failures and what was measured. It is safe for the log of a CI job.
func PrintBatchResult(out io.Writer, r orchestrator.Result) {
	if r.Run == "" && len(r.Items) == 0 {
		return
	}
	var b strings.Builder
	items, rest := SplitBatch(r)
	b.WriteString(items)
	PrintResult(&b, rest)
	fmt.Fprint(out, report.Inert(b.String()))
}

// SplitBatch returns the text about a batch's items, and the rest of r, which can be shown like any run's result.
func SplitBatch(r orchestrator.Result) (items string, rest orchestrator.Result) {
	var b strings.Builder
	for _, item := range r.Items {
		if answer := report.Answer(item); answer != "" {
			fmt.Fprintf(&b, "%s:\n%s\n", report.Line(item.Item, maxNotice), indent(answer))
		}
	}
	failed := report.With(r.Items, orchestrator.ItemFailed)
	listFailures(&b, failed)
	fmt.Fprintf(&b, "%s: %s\n", text.Count(len(r.Items), "item"), report.Count(r.Items))

	// Leave out the lists that would have a line for each item.
	rest = r
	rest.Summary = ""
	rest.Todos = nil
	rest.Patches = otherPatches(r.Patches, failed)
	return b.String(), rest
}

func listFailures(b *strings.Builder, failed []orchestrator.ItemResult) {
	for i, item := range failed[:min(len(failed), maxFailures)] {
		fmt.Fprintf(b, "failed %s\n", FailedItem(item))
		if _, output := report.Why(item); output != "" && i < maxOutputs {
			b.WriteString(indent(report.Excerpt(output, maxOutput)))
		}
		if item.Patch != "" {
			b.WriteString(indent("not delivered: " + text.OneLine(item.Patch)))
		}
	}
	if rest := len(failed) - maxFailures; rest > 0 {
		fmt.Fprintf(b, "and %s; --output json has all\n", text.Count(rest, "more failure"))
	}
}

// otherPatches returns the first patches that belong to none of the failed items.
func otherPatches(patches []string, failed []orchestrator.ItemResult) []string {
	ofFailed := make(map[string]bool, len(failed))
	for _, item := range failed {
		ofFailed[item.Patch] = true
	}
	var others []string
	for _, patch := range patches {
		if !ofFailed[patch] && len(others) < maxFiles {
			others = append(others, text.OneLine(patch))
		}
	}
	return others
}

// FailedItem names an item and the reason for its failure.
func FailedItem(item orchestrator.ItemResult) string {
	headline, _ := report.Why(item)
	return report.Line(item.Item, maxReason) + ": " + report.Line(headline, maxReason)
}

func indent(s string) string { return "    " + strings.ReplaceAll(s, "\n", "\n    ") + "\n" }
