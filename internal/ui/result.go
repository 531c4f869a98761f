package ui

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

// These keep the end of a large run on one screen; --output json has everything.
const (
	maxFiles         = 30
	maxListedNotices = 20
	maxRungs         = 12
)

// NothingChanged comes before the answer of a run whose writers left no change, since that answer may claim one.
const NothingChanged = "No file was changed."

// PrintResult writes the top agent's answer, then what was measured.
func PrintResult(out io.Writer, r orchestrator.Result) {
	var b strings.Builder
	if r.Unchanged {
		b.WriteString(NothingChanged + "\n\n")
	}
	if r.Summary != "" {
		b.WriteString(r.Summary + "\n\n")
	}
	listFiles(&b, r.Changes)
	listDependencies(&b, r.Dependencies)
	listTodos(&b, r)
	for _, path := range r.Patches {
		fmt.Fprintf(&b, "  not delivered: %s\n", path)
	}
	for _, line := range r.Evidence.Lines() {
		fmt.Fprintf(&b, "  %s\n", text.OneLine(line))
	}
	for _, line := range Assumptions(r.Assumptions) {
		fmt.Fprintf(&b, "  %s\n", line)
	}
	listNotices(&b, r.Notices)
	fmt.Fprintln(&b, Verdict(r))
	fmt.Fprintf(&b, "run %s: %s, %s\n", r.Run, text.Count(len(r.Agents), "agent"), Usage(r.Usage))
	if len(r.Types) > 1 {
		for _, t := range r.Types {
			fmt.Fprintf(&b, "  %d %s: %s\n", t.Agents, t.Type, Usage(t.Usage))
		}
	}
	for _, line := range Rungs(r) {
		fmt.Fprintf(&b, "  %s\n", line)
	}
	fmt.Fprint(out, text.Printable(b.String()))
}

// Verdict says in a line how a run ended.
func Verdict(r orchestrator.Result) string {
	return fmt.Sprintf("%s: %s%s, %s", r.Status, Diffstat(r.Changes), destination(r.Delivery), verification(r))
}

// listTodos lists the todos that are not done, and those that are done but changed nothing.
func listTodos(b *strings.Builder, r orchestrator.Result) {
	for _, todo := range r.Todos {
		if todo.Status == orchestrator.TodoDone && !todo.Unchanged {
			continue
		}
		status := string(todo.Status)
		if todo.Unchanged {
			status += ", changed nothing"
		}
		if r.Status == orchestrator.StatusPlanned && len(todo.After) > 0 {
			status += ", after " + strings.Join(todo.After, ", ")
		}
		fmt.Fprintf(b, "  todo %s (%s): %s\n", text.OneLine(todo.ID), text.OneLine(status), text.OneLine(todo.Content))
	}
}

func listNotices(b *strings.Builder, notices []string) {
	for _, notice := range notices[:min(len(notices), maxListedNotices)] {
		fmt.Fprintf(b, "  note: %s\n", text.Clip(text.OneLine(notice), maxNotice))
	}
	if rest := len(notices) - maxListedNotices; rest > 0 {
		fmt.Fprintf(b, "  and %s\n", text.Count(rest, "more note"))
	}
}

func verification(r orchestrator.Result) string {
	switch {
	case r.Verify == changeset.VerifyNone:
		return "not verified"
	case PassedUndelivered(r):
		return "verification passed on the undelivered change"
	case r.Verify == changeset.VerifyPassed && len(r.Changes) == 0 && r.Status != orchestrator.StatusDone:
		return "verification passed on the files as they were"
	}
	return "verification " + string(r.Verify)
}

// PassedUndelivered reports whether a run's change passed verification, and none of it reached the user.
func PassedUndelivered(r orchestrator.Result) bool {
	kept := r.Undelivered.Stopped || r.Undelivered.Problem != ""
	return kept && r.Verify == changeset.VerifyPassed && len(r.Changes) == 0
}

// Rungs returns a line for each worker of the tasks that were escalated, with its cost.
func Rungs(r orchestrator.Result) []string {
	var lines []string
	for _, agent := range r.Agents {
		for _, rung := range agent.Rungs {
			who := rung.Model
			if rung.Effort != "" {
				who = Join(", ", who, "effort "+rung.Effort)
			}
			line := fmt.Sprintf("%s, rung %d (%s): %s", agent.ID, rung.Rung, who, Usage(rung.Usage))
			lines = append(lines, text.OneLine(line))
		}
	}
	if rest := len(lines) - maxRungs; rest > 0 {
		return append(lines[:maxRungs], "and "+text.Count(rest, "more rung"))
	}
	return lines
}

// PrintDelivery writes what applying or undoing a run did. The line begins with verb.
// already, which is sorted, has the files that needed no write.
func PrintDelivery(out io.Writer, verb, run string, d changeset.Delivery, already []string) {
	var b strings.Builder
	written := slices.DeleteFunc(slices.Clone(d.Files), func(f changeset.FileChange) bool {
		_, found := slices.BinarySearch(already, f.Path)
		return found
	})
	listFiles(&b, written)
	if len(already) > 0 {
		fmt.Fprintf(&b, "  apart from any later edits of yours, these files have the change already: %s\n", text.OneLine(text.List(already)))
	}
	listDependencies(&b, d.Dependencies)
	fmt.Fprintf(&b, "%s run %s: %s%s\n", verb, run, Diffstat(written), destination(d.To))
	fmt.Fprint(out, text.Printable(b.String()))
}

func listFiles(b *strings.Builder, files []changeset.FileChange) {
	for _, file := range files[:min(len(files), maxFiles)] {
		fmt.Fprintf(b, "  %s\n", text.OneLine(file.String()))
	}
	if len(files) > maxFiles {
		fmt.Fprintf(b, "  and %d more\n", len(files)-maxFiles)
	}
}

func listDependencies(b *strings.Builder, all []changeset.Dependencies) {
	for _, line := range Dependencies(all) {
		fmt.Fprintf(b, "  %s\n", line)
	}
}

// Dependencies returns a line for each manifest that has new dependencies.
func Dependencies(all []changeset.Dependencies) []string {
	var lines []string
	for _, d := range all[:min(len(all), maxFiles)] {
		lines = append(lines, text.OneLine(d.String()))
	}
	if rest := len(all) - maxFiles; rest > 0 {
		lines = append(lines, "and new dependencies in "+text.Count(rest, "more manifest"))
	}
	return lines
}

func destination(to string) string {
	if to == "" {
		return ""
	}
	return " in the " + to
}
