package tui

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
)

const (
	// maxListed keeps the end of a large run on about one screen; --output json has everything.
	maxListed = 20
	maxPluses = 20
)

// Step is something that the user may type next.
type Step struct{ Command, Does string }

// ending lays out a result: the answer, what was measured, and what to do next.
// In a chat, a turn that only answered gets no verdict.
func (b *board) ending(r orchestrator.Result, next []Step) block {
	var items string
	if r.Items != nil {
		items, r = ui.SplitBatch(r)
	}
	if r.Todos = b.current(r.Todos); b.chat && strings.TrimSpace(r.Summary) == b.printed {
		r.Summary = ""
	}
	if r.Status.Resumable() { // there is no answer yet, and a resume takes up the patches
		r.Summary, r.Patches = "", nil
	}
	var notices []block
	for _, notice := range r.Notices {
		// A result also has some that earlier turns journaled.
		if _, shown := b.noticed[notice]; !shown || !slices.Contains(b.state.Notices, notice) {
			notices = append(notices, b.notice(notice)...)
		}
	}
	mono, chat, took := b.mono, b.chat, ""
	if !b.began.IsZero() {
		took, b.began = ui.Clock(time.Since(b.began)), time.Time{}
	}
	return func(width int) (lines []string) {
		for _, notice := range notices[:min(len(notices), maxListed)] {
			lines = append(lines, notice(width)...)
		}
		if r.Unchanged {
			lines = append(lines, spaced(hang("", yellow.on(ui.NothingChanged), width))...)
		}
		lines = append(lines, spaced(markdown(r.Summary, width, mono))...)
		if items != "" {
			lines = append(lines, chop(clean(items), width)...)
		}
		lines = append(lines, spaced(slices.Concat(diffstat(r.Changes, width), loose(r, width)))...)
		if !chat || r.Status != orchestrator.StatusDone || len(r.Changes) > 0 {
			lines = append(lines, verdict(r, width)...)
		}
		if r.Run != "" {
			lines = append(lines, hang("  ", faint.on(bill(r, took, chat)), width)...)
		}
		if !chat { // its /cost has them
			for _, rung := range ui.Rungs(r) {
				lines = append(lines, hang("  ", faint.on(clean(rung)), width)...)
			}
		}
		return append(append(lines, steps(next, width)...), "")
	}
}

func diffstat(files []changeset.FileChange, width int) (lines []string) {
	shown, paths, most := files[:min(len(files), maxListed)], 0, 1
	for _, f := range shown {
		paths, most = max(paths, ansi.StringWidth(oneLine(f.Path))), max(most, f.Added+f.Removed)
	}
	paths = min(paths, max(minColumn, width*3/5))
	for _, f := range shown {
		path := oneLine(f.Path)
		if over := ansi.StringWidth(path) - paths; over > 0 {
			path = ansi.TruncateLeft(path, over+2, "…") // its end says most, and a wide character may straddle the cut
		}
		scale := func(n int) int { return (n*min(most, maxPluses) + most - 1) / most }
		line := fmt.Sprintf("  %s %s %*d ", pad(path, paths), faint.on("│"), len(fmt.Sprint(most)), f.Added+f.Removed) +
			green.on(strings.Repeat("+", scale(f.Added))) + red.on(strings.Repeat("-", scale(f.Removed)))
		if f.Kind != "modified" {
			line += faint.on(" " + oneLine(f.Kind))
		}
		lines = append(lines, fit(line, width))
	}
	return append(lines, more(len(files)-len(shown), "file")...)
}

func more(n int, noun string) []string {
	if n <= 0 {
		return nil
	}
	return []string{faint.on("  and " + text.Count(n, "more "+noun))}
}

// loose lists the ends that a run left: todos that are not simply done, and work that was not delivered.
func loose(r orchestrator.Result, width int) []string {
	open := slices.DeleteFunc(r.Todos, func(t orchestrator.Todo) bool { return t.Status == orchestrator.TodoDone && !t.Unchanged })
	if r.Status == orchestrator.StatusPlanned { // the user approves all of it
		return append([]string{bold.on("Plan")}, todoList(open, width)...)
	}
	lines := append(todoList(open[:min(len(open), maxListed)], width), more(len(open)-maxListed, "todo")...)
	switch n := len(r.Patches); {
	case n == 1:
		lines = append(lines, "  not delivered: "+oneLine(r.Patches[0]))
	case n > 1:
		lines = append(lines, fmt.Sprintf("  not delivered: %d patches in %s", n, oneLine(filepath.Dir(r.Patches[0]))))
	}
	return lines
}

func todoList(todos []orchestrator.Todo, width int) (lines []string) {
	for _, t := range todos {
		var notes []string
		if len(t.After) > 0 && t.Status == orchestrator.TodoPending {
			notes = append(notes, "after "+strings.Join(t.After, ", "))
		}
		if t.Unchanged {
			notes = append(notes, "changed nothing")
		}
		if t.Status == orchestrator.TodoCancelled {
			notes = append(notes, "cancelled")
		}
		content := text.OneLine(clean(t.Content))
		if notes != nil {
			content += faint.on(dot + oneLine(strings.Join(notes, dot)))
		}
		lines = append(lines, hang("  "+todoMark(t)+faint.on(fit(oneLine(t.ID), width/4))+" ", content, width)...)
	}
	return lines
}

func verdict(r orchestrator.Result, width int) []string {
	mark, colour := "✗ ", red
	switch r.Status {
	case orchestrator.StatusDone:
		mark, colour = "✓ ", green
	case orchestrator.StatusPlanned:
		mark, colour = "○ ", cyan
	case orchestrator.StatusInterrupted, orchestrator.StatusBudget:
		mark, colour = "■ ", yellow
	}
	parts := []string{colour.and(bold).on(string(r.Status))}
	if r.Run != "" {
		parts = append(parts, ui.Diffstat(r.Changes))
	}
	if r.Delivery != "" {
		parts[len(parts)-1] += " in the " + oneLine(r.Delivery)
	}
	switch {
	case r.Status.Resumable() || r.Status == orchestrator.StatusPlanned:
	case r.Verify == changeset.VerifyPassed:
		parts = append(parts, green.on("verification passed"))
	case r.Verify == changeset.VerifyFailed:
		parts = append(parts, red.on("verification failed"))
	case len(r.Changes) > 0:
		parts = append(parts, yellow.on("not verified"))
	}
	lines := hang(colour.on(mark), strings.Join(parts, faint.on(dot)), width)
	if r.Error != nil && r.Status != orchestrator.StatusInterrupted {
		lines = append(lines, hang("  ", clean(*r.Error), width)...)
	}
	return lines
}

// bill says what a run has cost. That of a chat is for all its turns.
func bill(r orchestrator.Result, took string, chat bool) string {
	u := r.Usage
	spent := brief(tokens(u)) + " tokens"
	if u.Estimated {
		spent = "~" + spent
	}
	if u.CachedTokens > 0 {
		spent += fmt.Sprintf(" (%d%% cached)", 100*u.CachedTokens/max(1, u.InputTokens))
	}
	if u.CostUSD != nil {
		spent += dot + dollars(*u.CostUSD)
	}
	if chat {
		return ui.Join(dot, took, spent+" so far")
	}
	return ui.Join(dot, took, text.Count(len(r.Agents), "agent"), spent, "run "+oneLine(r.Run))
}

func steps(next []Step, width int) (lines []string) {
	column := 0
	for _, step := range next {
		column = max(column, ansi.StringWidth(oneLine(step.Command)))
	}
	for _, step := range next {
		command, does := oneLine(step.Command), faint.on(oneLine(step.Does))
		if column > width*3/5 {
			lines = append(lines, hang("  ", cyan.on(command)+"  "+does, width)...)
		} else {
			lines = append(lines, hang("  "+cyan.on(pad(command, column))+"  ", does, width)...)
		}
	}
	return lines
}
