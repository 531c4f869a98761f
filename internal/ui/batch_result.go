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
	// maxCauses and maxRemarks keep each list to about one screen; --output json has all.
	maxCauses  = 12
	maxRemarks = 8
	// The examples of the first maxOutputs causes show maxOutput bytes of their output.
	maxOutputs = 5
	maxOutput  = 600
)

// PrintBatchResult writes an audit's answers in full, since they are its product,
// then the failures by cause and what was measured. It is safe for the log of a CI job.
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
	listRemarks(&b, r.Items)
	listCauses(&b, report.Groups(failed))
	counts := report.Count(r.Items).String() + report.Untried(r)
	fmt.Fprintf(&b, "%s: %s\n", text.Count(len(r.Items), "item"), Join("; ", counts, report.Authors(r.Items)))

	// Leave out the lists that would have a line for each item.
	rest = r
	rest.Summary = ""
	rest.Todos = nil
	rest.Patches = otherPatches(r.Patches, failed)
	return b.String(), rest
}

// listCauses gives each cause with its count and an example.
func listCauses(b *strings.Builder, groups []report.Group) {
	for i, g := range groups[:min(len(groups), maxCauses)] {
		example := g.Items[0]
		fmt.Fprintf(b, "%d failed: %s\n", len(g.Items), report.Line(g.Cause, maxNotice))
		fmt.Fprintf(b, "  e.g. %s\n", FailedItem(example))
		if _, output := report.Why(example); output != "" && i < maxOutputs {
			b.WriteString(indent(report.Excerpt(output, maxOutput)))
		}
		if example.Patch != "" {
			b.WriteString(indent("not delivered: " + text.OneLine(example.Patch)))
		}
	}
	if rest := len(groups) - maxCauses; rest > 0 {
		fmt.Fprintf(b, "and %s; --output json has all\n", text.Count(rest, "more cause"))
	}
}

// listRemarks gives what a reviewer should know of the items that did not fail.
func listRemarks(b *strings.Builder, items []orchestrator.ItemResult) {
	var unchanged, files, warnings []string
	for _, item := range report.With(items, orchestrator.ItemUnchanged) {
		if item.By != orchestrator.ByExec && (item.Unexplained || len(item.Matching) > 0) {
			unchanged = append(unchanged, fmt.Sprintf("unchanged %s: %s", report.Line(item.Item, maxReason), report.Line(item.Summary, maxReason)))
		}
	}
	for _, file := range report.OtherFiles(items) {
		files = append(files, fmt.Sprintf("also changed: %s, by %s", report.Line(file.Text, maxReason), file.Who(report.Line)))
	}
	for _, warning := range report.Warnings(items) {
		warnings = append(warnings, fmt.Sprintf("warning from %s: %s", warning.Who(report.Line), report.Line(warning.Text, maxNotice)))
	}
	for _, lines := range [][]string{unchanged, files, warnings} {
		for _, line := range lines[:min(len(lines), maxRemarks)] {
			b.WriteString(line + "\n")
		}
		if rest := len(lines) - maxRemarks; rest > 0 {
			fmt.Fprintf(b, "and %d more; --output json has all\n", rest)
		}
	}
	if names := report.StillMatching(items); len(names) > 0 {
		fmt.Fprintf(b, "%d changed, but still matching --grep: %s\n", len(names), report.Line(text.List(names), maxNotice))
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
