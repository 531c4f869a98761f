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
	// maxPluses is the longest bar of + and - beside a file, which leaves most of a line to its path.
	maxPluses = 20
)

// Step is something that the user may type next.
type Step struct{ Command, Does string }

// ending is the end of a run or of a chat's turn: the answer, what was measured, and what to do next.
type ending struct {
	result         orchestrator.Result
	items          string // the text about a batch's items
	notices        []block
	next           []Step
	took           string // "" if it is unknown
	chat, noColour bool
	// oldFailure says that the turn changed nothing, and is incomplete only because an earlier change fails.
	oldFailure bool
}

// ending returns the block for a result, without what the turn has shown already.
func (b *board) ending(r orchestrator.Result, next []Step) block {
	end := ending{next: next, chat: b.chat, noColour: b.noColour}
	if r.Items != nil {
		end.items, r = ui.SplitBatch(r)
	}
	r.Todos = b.withVerdicts(b.ofThisTurn(r.Todos))
	if b.chat && !b.turnBegan.IsZero() && b.state.OnlyOldFailure() { // the user has seen all this
		end.oldFailure = true
		r.Changes = nil
		r.Patches = nil
		r.Dependencies = nil
	}
	if b.chat && strings.TrimSpace(r.Summary) == b.reply.lastPrinted {
		r.Summary = ""
	}
	if r.Status.Resumable() { // there is no answer yet, and a resume takes up the patches
		r.Summary = ""
		r.Patches = nil
	}
	end.result = r
	for _, notice := range r.Notices {
		// A result repeats the notices that earlier turns journaled and showed.
		_, shown := b.noticeTurns[notice]
		if !shown || !slices.Contains(b.state.Notices, notice) {
			end.notices = append(end.notices, b.notice(notice)...)
		}
	}
	if !b.turnBegan.IsZero() {
		end.took = ui.Clock(time.Since(b.turnBegan))
		b.turnBegan = time.Time{}
	}
	return end.layOut
}

func (e ending) layOut(width int) (lines []string) {
	r := e.result
	for _, notice := range e.notices[:min(len(e.notices), maxListed)] {
		lines = append(lines, notice(width)...)
	}
	if r.Unchanged {
		lines = append(lines, spaced(hang("", yellow.on(ui.NothingChanged), width))...)
	}
	lines = append(lines, spaced(markdown(r.Summary, width, e.noColour))...)
	if e.items != "" {
		lines = append(lines, hardWrap(clean(e.items), width)...)
	}
	dependencies := indented(yellow, width, ui.Dependencies(r.Dependencies)...)
	lines = append(lines, spaced(slices.Concat(diffstat(r.Changes, width), dependencies, unfinishedWork(r, width)))...)
	lines = append(lines, spaced(indented(yellow, width, ui.Assumptions(r.Assumptions)...))...)
	onlyAnswered := e.chat && r.Status == orchestrator.StatusDone && len(r.Changes) == 0
	if e.oldFailure {
		lines = append(lines, indented(yellow, width, "Verification still fails, as it did before this turn.")...)
	} else if !onlyAnswered {
		lines = append(lines, verdict(r, width)...)
	}
	if r.Run != "" {
		lines = append(lines, indented(faint, width, e.usageLine())...)
	}
	if !e.chat { // a chat has them under /cost
		lines = append(lines, indented(faint, width, ui.Rungs(r)...)...)
	}
	lines = append(lines, steps(e.next, width)...)
	return append(lines, "")
}

// diffstat lists changed files as git does, each with a bar of its added and removed lines.
func diffstat(files []changeset.FileChange, width int) (lines []string) {
	shown := files[:min(len(files), maxListed)]
	pathWidth, largest := 0, 1
	for _, f := range shown {
		pathWidth = max(pathWidth, ansi.StringWidth(oneLine(f.Path)))
		largest = max(largest, f.Added+f.Removed)
	}
	pathWidth = min(pathWidth, max(minColumn, width*3/5))
	digits := len(fmt.Sprint(largest))
	// It rounds up, so that even one line gets a sign.
	scale := func(n int) int { return (n*min(largest, maxPluses) + largest - 1) / largest }
	for _, f := range shown {
		path := oneLine(f.Path)
		if over := ansi.StringWidth(path) - pathWidth; over > 0 {
			path = ansi.TruncateLeft(path, over+2, "…") // its end says most, and a wide character may straddle the cut
		}
		bar := green.on(strings.Repeat("+", scale(f.Added))) + red.on(strings.Repeat("-", scale(f.Removed)))
		line := fmt.Sprintf("  %s %s %*d %s", pad(path, pathWidth), faint.on("│"), digits, f.Added+f.Removed, bar)
		if f.Kind != "modified" {
			line += faint.on(" " + oneLine(f.Kind))
		}
		lines = append(lines, truncate(line, width))
	}
	return append(lines, andMore(len(files)-len(shown), "file")...)
}

// andMore returns the line that counts what a list left out, if it left out anything.
func andMore(n int, noun string) []string {
	if n <= 0 {
		return nil
	}
	return []string{faint.on("  and " + text.Count(n, "more "+noun))}
}

// unfinishedWork lists the todos that are not done or changed nothing, and the work that was not delivered.
func unfinishedWork(r orchestrator.Result, width int) []string {
	open := slices.DeleteFunc(r.Todos, func(t orchestrator.Todo) bool {
		return t.Status == orchestrator.TodoDone && !t.Unchanged
	})
	if r.Status == orchestrator.StatusPlanned { // the user must see all of it to approve it
		return append([]string{bold.on("Plan")}, todoList(open, width)...)
	}
	lines := todoList(open[:min(len(open), maxListed)], width)
	lines = append(lines, andMore(len(open)-maxListed, "todo")...)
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
		id := faint.on(truncate(oneLine(t.ID), width/4))
		lines = append(lines, hang("  "+todoMark(t)+id+" ", content, width)...)
	}
	return lines
}

// runMark returns the sign and the colour of a run's status.
func runMark(s orchestrator.Status) (string, style) {
	switch s {
	case orchestrator.StatusDone:
		return "✓ ", green
	case orchestrator.StatusPlanned:
		return "○ ", cyan
	case orchestrator.StatusInterrupted, orchestrator.StatusBudget:
		return "■ ", yellow
	}
	return "✗ ", red
}

// verdict says how a run ended, what it changed and whether that was verified.
func verdict(r orchestrator.Result, width int) []string {
	mark, colour := runMark(r.Status)
	parts := []string{colour.and(bold).on(string(r.Status))}
	if r.Run != "" {
		parts = append(parts, ui.Diffstat(r.Changes))
	}
	if r.Delivery != "" {
		parts[len(parts)-1] += " in the " + oneLine(r.Delivery)
	}
	switch {
	case r.Status.Resumable() || r.Status == orchestrator.StatusPlanned: // it is too early to say
	case ui.PassedUndelivered(r):
		parts = append(parts, green.on("verification passed on the undelivered change"))
	case r.Verify == changeset.VerifyPassed && len(r.Changes) == 0 && r.Status != orchestrator.StatusDone: // it is about the files as they were
	case r.Verify == changeset.VerifyPassed:
		parts = append(parts, green.on("verification passed"))
	case r.Verify == changeset.VerifyFailed:
		parts = append(parts, red.on("verification failed"))
	case len(r.Changes) > 0:
		parts = append(parts, yellow.on("not verified"))
	}
	lines := hang(colour.on(mark), strings.Join(parts, faint.on(dot)), width)
	for _, line := range r.Evidence.Lines() {
		lines = append(lines, indented(faint, width, oneLine(line))...)
	}
	if r.Error != nil && r.Status != orchestrator.StatusInterrupted {
		lines = append(lines, indented(plain, width, *r.Error)...)
	}
	return lines
}

// usageLine says what a run has cost. In a chat, that covers all its turns.
func (e ending) usageLine() string {
	u := e.result.Usage
	spent := shortTokens(u) + " tokens"
	if u.CachedTokens > 0 {
		spent += fmt.Sprintf(" (%d%% cached)", 100*u.CachedTokens/max(1, u.InputTokens))
	}
	if u.CostUSD != nil {
		spent += dot + dollars(*u.CostUSD)
	}
	if u.Unreported {
		spent += dot + "cost unknown"
	}
	if e.chat {
		return ui.Join(dot, e.took, spent+" so far")
	}
	return ui.Join(dot, e.took, text.Count(len(e.result.Agents), "agent"), spent, "run "+oneLine(e.result.Run))
}

// steps lists commands and what they do, in two columns if the commands leave room for that.
func steps(next []Step, width int) (lines []string) {
	column := 0
	for _, step := range next {
		column = max(column, ansi.StringWidth(oneLine(step.Command)))
	}
	for _, step := range next {
		command := oneLine(step.Command)
		does := faint.on(oneLine(step.Does))
		if column > width*3/5 {
			lines = append(lines, hang("  ", cyan.on(command)+"  "+does, width)...)
		} else {
			lines = append(lines, hang("  "+cyan.on(pad(command, column))+"  ", does, width)...)
		}
	}
	return lines
}
