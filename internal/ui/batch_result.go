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

// SplitBatch returns the account of a batch's items, and what is left of r to show as for any run.
func SplitBatch(r orchestrator.Result) (items string, rest orchestrator.Result) {
	var b strings.Builder
	for _, item := range r.Items {
		if answer := report.Answer(item); answer != "" {
			fmt.Fprintf(&b, "%s:\n%s\n", report.Line(item.Item, 5*maxDetail), indent(answer))
		}
	}
	failed := report.With(r.Items, orchestrator.ItemFailed)
	for i, item := range failed[:min(len(failed), maxFailures)] {
		fmt.Fprintf(&b, "failed %s\n", FailedItem(item))
		if _, output := report.Why(item); output != "" && i < maxOutputs {
			b.WriteString(indent(report.Excerpt(output, maxOutput)))
		}
		if item.Patch != "" {
			b.WriteString(indent("not delivered: " + text.OneLine(item.Patch)))
		}
	}
	if rest := len(failed) - maxFailures; rest > 0 {
		fmt.Fprintf(&b, "and %s; --output json has all\n", text.Count(rest, "more failure"))
	}
	fmt.Fprintf(&b, "%s: %s\n", text.Count(len(r.Items), "item"), report.Count(r.Items))

	// Leave out the lists that would have a line for each item.
	r.Summary, r.Todos = "", nil
	kept := make(map[string]bool, len(failed))
	for _, item := range failed {
		kept[item.Patch] = true
	}
	patches := r.Patches
	r.Patches = nil
	for _, patch := range patches {
		if !kept[patch] && len(r.Patches) < maxFiles {
			r.Patches = append(r.Patches, text.OneLine(patch))
		}
	}
	return b.String(), r
}

// FailedItem names an item and the reason for its failure.
func FailedItem(item orchestrator.ItemResult) string {
	headline, _ := report.Why(item)
	return report.Line(item.Item, 2*maxDetail) + ": " + report.Line(headline, 2*maxDetail)
}

func indent(s string) string { return "    " + strings.ReplaceAll(s, "\n", "\n    ") + "\n" }
