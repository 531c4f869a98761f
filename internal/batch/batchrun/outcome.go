package batchrun

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// This file makes an item's result of the report on its task.

const (
	// maxReason holds the head and the end of a failure's output. The item's transcript has all of it.
	maxReason = 4000
	// maxWarning is a few sentences, and maxWarnings as many as a reviewer will read of one item.
	maxWarning  = 500
	maxWarnings = 5
)

var (
	// passedLine matches what go test says of a package that is not the trouble. Hundreds of them would bury the one that is.
	passedLine = text.Regexp(`(?m)^(ok|\?) +\t.*\n`)
	// flagged matches the start of a sentence that a worker wants its reader to notice.
	flagged = text.Regexp(`(?i)(^|[.!] )[^\pL\pN]*(warning|caution|caveat|important|note|heads[- ]up)[*_]*[:!]`)
)

func (b *Batch) resultOf(item batch.Item, task orchestrator.Report) orchestrator.ItemResult {
	r := orchestrator.ItemResult{
		Item:     item.Name,
		Paths:    item.Paths,
		By:       orchestrator.ByModel,
		Files:    []string{},
		Summary:  task.Summary,
		Patch:    task.Patch,
		Findings: task.Findings,
		Warnings: task.Warnings,
	}
	if task.Draft != nil {
		r.By = orchestrator.ByExec
		r.Kept = task.Draft.Kept
	}
	for _, file := range task.Files {
		r.Files = append(r.Files, file.Path)
	}
	switch task.Status {
	case workers.Done:
		r.Status = orchestrator.ItemDone
		r.OtherFiles = otherFiles(item, r.Files)
	case workers.Unchanged:
		r.Status = orchestrator.ItemUnchanged
		// An answer that has to be JSON cannot begin with UNCHANGED, and is the item's product anyway.
		r.Unexplained = !task.ExplainsNoChange() && b.spec.Schema == nil
	default:
		reason := cmp.Or(task.Reason, string(task.Status))
		if task.Outcome == changeset.Rejected {
			reason = cmp.Or(task.Feedback, reason)
		}
		return failed(r, item, task.FailureKind(), reason)
	}

	r.Matching = task.Matching
	if r.Unexplained && len(r.Matching) > 0 {
		reason := "nothing changed, --grep still matches " + text.List(r.Matching) + ", and the worker gave no reason\nIt said: " + task.Summary
		return failed(r, item, orchestrator.FailureNoReason, reason)
	}
	switch {
	case task.AddedNothing:
		r.By = orchestrator.ByExec
		said := "it added nothing to the codemod's edits, and said: " + text.OneLine(text.Excerpt(task.Summary, maxWarning))
		r.Warnings = slices.Concat(r.Warnings, []string{said})
	case task.Draft == nil && len(r.Files) > 0:
		r.Warnings = slices.Concat(r.Warnings, warningsIn(task.Summary, r.OtherFiles))
	}
	r.Answer, _ = b.answers.read(task.Summary) // the check has accepted it
	return r
}

func failed(r orchestrator.ItemResult, item batch.Item, kind orchestrator.Failure, reason string) orchestrator.ItemResult {
	r.Status = orchestrator.ItemFailed
	r.Failure = kind
	r.Reason = passedLine().ReplaceAllString(changeset.WithoutAdvice(reason), "")
	r.Cause = report.CauseOf(r, slices.Sorted(maps.Values(item.Columns()))...)
	r.Reason = text.Excerpt(r.Reason, maxReason)
	return r
}

// otherFiles returns those of changed that are not the item's own. An item that stands for no file may change any.
func otherFiles(item batch.Item, changed []string) []string {
	if len(item.Paths) == 0 {
		return nil
	}
	own := map[string]bool{}
	for _, p := range item.Paths {
		own[path.Clean(p)] = true
	}
	var others []string
	for _, file := range changed {
		within := file
		for !own[within] && within != path.Dir(within) { // an item may be a folder
			within = path.Dir(within)
		}
		if !own[within] {
			others = append(others, file)
		}
	}
	return others
}

// warningsIn returns what a worker's summary flags, and what it says of the other files that it changed.
// If it names none of those, all of it is returned, since it may speak of them in other words.
func warningsIn(summary string, others []string) []string {
	var warnings []string
	named := false
	for line := range strings.Lines(summary) {
		start := -1
		if found := flagged().FindStringIndex(line); found != nil {
			start = found[0]
		}
		if mention := firstMention(line, others); mention >= 0 {
			named = true
			sentence := max(0, strings.LastIndex(line[:mention], ". "))
			if start < 0 || sentence < start {
				start = sentence
			}
		}
		if start >= 0 && len(warnings) < maxWarnings {
			warnings = append(warnings, text.Clip(text.OneLine(strings.TrimLeft(line[start:], ".!- ")), maxWarning))
		}
	}
	if len(others) > 0 && !named && len(warnings) == 0 && strings.TrimSpace(summary) != "" {
		return []string{text.OneLine(text.Excerpt(summary, maxWarning))}
	}
	return warnings
}

// firstMention returns where line first names one of files, or -1.
func firstMention(line string, files []string) int {
	first := -1
	for _, file := range files {
		if i := strings.Index(line, path.Base(file)); i >= 0 && (first < 0 || i < first) {
			first = i
		}
	}
	return first
}
