package ui

import (
	"fmt"
	"io"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// These keep the end of a large run on one screen; --output json has everything.
const (
	maxFiles   = 30
	maxNotices = 20
	maxRungs   = 12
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
	for _, todo := range r.Todos {
		status := string(todo.Status)
		if todo.Unchanged {
			status += ", changed nothing"
		}
		if r.Status == orchestrator.StatusPlanned {
			status = strings.TrimSuffix(status+", after "+strings.Join(todo.After, ", "), ", after ")
		}
		if todo.Status != orchestrator.TodoDone || todo.Unchanged {
			fmt.Fprintf(&b, "  todo %s (%s): %s\n", text.OneLine(todo.ID), text.OneLine(status), text.OneLine(todo.Content))
		}
	}
	for _, path := range r.Patches {
		fmt.Fprintf(&b, "  not delivered: %s\n", path)
	}
	for _, notice := range r.Notices[:min(len(r.Notices), maxNotices)] {
		fmt.Fprintf(&b, "  note: %s\n", text.Clip(text.OneLine(notice), 5*maxDetail))
	}
	if rest := len(r.Notices) - maxNotices; rest > 0 {
		fmt.Fprintf(&b, "  and %s\n", text.Count(rest, "more note"))
	}
	verification := "not verified"
	if r.Verify == changeset.VerifyPassed && len(r.Changes) == 0 && r.Status != orchestrator.StatusDone {
		verification = "verification passed on the files as they were"
	} else if r.Verify != changeset.VerifyNone {
		verification = "verification " + string(r.Verify)
	}
	fmt.Fprintf(&b, "%s: %s%s, %s\n", r.Status, Diffstat(r.Changes), destination(r.Delivery), verification)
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

// Rungs returns a line for each worker of the tasks that were escalated, with its cost.
func Rungs(r orchestrator.Result) []string {
	var lines []string
	for _, agent := range r.Agents {
		for _, rung := range agent.Rungs {
			who := rung.Model
			if rung.Effort != "" {
				who = Join(", ", who, "effort "+rung.Effort)
			}
			lines = append(lines, text.OneLine(fmt.Sprintf("%s, rung %d (%s): %s", agent.ID, rung.Rung, who, Usage(rung.Usage))))
		}
	}
	if rest := len(lines) - maxRungs; rest > 0 {
		return append(lines[:maxRungs], "and "+text.Count(rest, "more rung"))
	}
	return lines
}

// PrintDelivery writes what applying or undoing a run did. did is the verb that tells them apart.
func PrintDelivery(out io.Writer, did, run string, d changeset.Delivery) {
	var b strings.Builder
	listFiles(&b, d.Files)
	fmt.Fprintf(&b, "%s run %s: %s%s\n", did, run, Diffstat(d.Files), destination(d.To))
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

func destination(to string) string {
	if to == "" {
		return ""
	}
	return " in the " + to
}

// Diffstat counts the files and lines that changed.
func Diffstat(files []changeset.FileChange) string {
	if len(files) == 0 {
		return "no files changed"
	}
	added, removed := 0, 0
	for _, f := range files {
		added, removed = added+f.Added, removed+f.Removed
	}
	return fmt.Sprintf("%s changed (+%d -%d)", text.Count(len(files), "file"), added, removed)
}

// Usage gives the requests, the tokens and any known cost.
func Usage(u workers.Usage) string {
	s := fmt.Sprintf("%s, %d tokens in (%d%% cached), %d out", text.Count(u.Requests, "request"), u.InputTokens, 100*u.CachedTokens/max(1, u.InputTokens), u.OutputTokens)
	if u.CostUSD != nil {
		s += fmt.Sprintf(", $%.4f", *u.CostUSD)
	}
	if u.Estimated {
		s += " (partly estimated)"
	}
	return s
}

// Tokens gives the tokens in and out, with ~ if some are estimated.
func Tokens(u workers.Usage) string { return roughly(u) + fmt.Sprint(u.InputTokens+u.OutputTokens) }

// Cost gives the dollars, or a dash if they are unknown.
func Cost(u workers.Usage) string {
	if u.CostUSD == nil {
		return "-"
	}
	return fmt.Sprintf("%s$%.4f", roughly(u), *u.CostUSD)
}

func roughly(u workers.Usage) string {
	if u.Estimated {
		return "~"
	}
	return ""
}
