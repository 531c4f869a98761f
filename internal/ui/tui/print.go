package tui

import (
	"fmt"
	"io"
	"strings"

	"github.com/charmbracelet/colorprofile"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
)

func (s *Screen) print(blocks ...block) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.post(blocks...)
}

// Note prints a remark.
func (s *Screen) Note(format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	s.print(func(width int) []string { return append(indented(faint, width, note), "") })
}

// Problem prints what went wrong.
func (s *Screen) Problem(err error) {
	s.print(func(width int) []string { return append(hang(red.on("✗ "), clean(err.Error()), width), "") })
}

// Said prints a message as the user's.
func (s *Screen) Said(message string) { s.print(said(message)) }

func said(message string) block {
	return func(width int) []string {
		lines := wrap(bold.on(clean(message)), min(width, maxProse)-2)
		if rest := len(lines) - maxListed; rest > 1 {
			lines = append(lines[:maxListed], faint.on("and "+text.Count(rest, "more line")))
		}
		return spaced(prefixed(cyan.on(prompt), "  ", lines))
	}
}

// List prints a heading, if there is one, over names and what each is.
func (s *Screen) List(heading string, entries []Step) {
	s.print(func(width int) []string {
		lines := steps(entries, width)
		if heading != "" {
			lines = append(wrap(bold.on(oneLine(heading)), width), lines...)
		}
		return spaced(lines)
	})
}

// Banner opens a chat. Each fact is a label and its value, and gets one line.
func (s *Screen) Banner(title string, facts [][2]string) {
	s.print(func(width int) []string {
		lines := []string{bold.and(cyan).on("muster") + " " + faint.on(oneLine(title))}
		for _, fact := range facts {
			lines = append(lines, truncate("  "+faint.on(pad(fact[0], 11))+oneLine(fact[1]), width))
		}
		return spaced(lines)
	})
}

// Diff prints a patch.
func (s *Screen) Diff(patch string) {
	s.print(func(width int) (lines []string) {
		for _, line := range styledDiff(patch) {
			for _, part := range hardWrap(line.text, width) {
				lines = append(lines, line.colour.on(part))
			}
		}
		return spaced(lines)
	})
}

type diffLine struct {
	text   string
	colour style
}

func styledDiff(patch string) (lines []diffLine) {
	heading := true
	for line := range strings.Lines(clean(patch)) {
		colour := plain
		switch {
		case strings.HasPrefix(line, "diff "):
			colour = bold
			heading = true
		case strings.HasPrefix(line, "@@"):
			colour = cyan
			heading = false
		case heading:
			colour = faint
		case strings.HasPrefix(line, "+"):
			colour = green
		case strings.HasPrefix(line, "-"):
			colour = red
		}
		lines = append(lines, diffLine{text: strings.TrimSuffix(line, "\n"), colour: colour})
	}
	return lines
}

// diffLines returns a row for each line of a patch, less those that only repeat a file's name or give its hash.
func diffLines(patch string) (rows []string) {
	for _, line := range styledDiff(patch) {
		kind, _, _ := strings.Cut(line.text, " ")
		if line.colour == faint && (kind == "index" || kind == "---" || kind == "+++") {
			continue
		}
		rows = append(rows, line.colour.on(text.Clip(line.text, maxLine)))
	}
	return rows
}

// Undone prints what an undo did to the user's files.
func (s *Screen) Undone(files []changeset.FileChange) {
	s.print(func(width int) []string {
		total := hang(green.on("✓ "), "undone"+faint.on(dot)+ui.Diffstat(files), width)
		return spaced(append(diffstat(files, width), total...))
	})
}

// Todos prints the whole todo list.
func (s *Screen) Todos() {
	todos := s.SoFar().Todos
	s.mu.Lock()
	todos = s.board.withVerdicts(todos)
	s.mu.Unlock()
	if len(todos) == 0 {
		s.Note("There are no todos yet.")
		return
	}
	s.print(func(width int) []string { return spaced(todoList(todos, width)) })
}

// SoFar sums up the run's events. The result's status means nothing.
func (s *Screen) SoFar() orchestrator.Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.board.state.Summarize(orchestrator.StatusDone, "")
}

// Workers returns all but the top agent. One that is at work has no status.
func (s *Screen) Workers() []orchestrator.AgentResult {
	s.mu.Lock()
	defer s.mu.Unlock()
	return WorkersOf(&s.board.state)
}

// WorkersOf is [Screen.Workers] for any run.
func WorkersOf(state *orchestrator.State) (workers []orchestrator.AgentResult) {
	for _, a := range state.Agents {
		if a.ID == orchestrator.TopAgent {
			continue
		}
		w := orchestrator.AgentResult{ID: a.ID, Type: a.Task.Type, Title: a.Task.Title, Usage: a.Usage}
		if a.Report != nil {
			w.Status = a.Report.Status
		}
		workers = append(workers, w)
	}
	return workers
}

// Result prints the end of a run, or of a chat's turn.
func (s *Screen) Result(r orchestrator.Result, next ...Step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.post(s.board.ending(r, next))
}

// WriteResult is [Screen.Result] for a closed screen, to a terminal that may be another.
func (s *Screen) WriteResult(out io.Writer, r orchestrator.Result, next ...Step) {
	s.mu.Lock()
	end := s.board.ending(r, next)
	s.mu.Unlock()
	s.write(out, end)
}

// WriteSteps is [Screen.WriteResult] for a result that has been shown.
func (s *Screen) WriteSteps(out io.Writer, next ...Step) {
	s.write(out, func(width int) []string { return steps(next, width) })
}

func (s *Screen) write(out io.Writer, b block) {
	fmt.Fprintln(out, strings.TrimRight(strings.Join(s.layOut(b), "\n"), "\n"))
}

// layOut returns the lines of a block as the terminal gets them: within its width, and no two blank ones together.
func (s *Screen) layOut(b block) (lines []string) {
	width, _ := s.size()
	for _, line := range b(width) {
		if line == "" && s.lastWasBlank.Load() {
			continue
		}
		s.lastWasBlank.Store(line == "")
		if s.board.noColour {
			line = withoutColour(line)
		}
		lines = append(lines, hardWrap(line, width)...)
	}
	return lines
}

func withoutColour(line string) string {
	var b strings.Builder
	fmt.Fprint(&colorprofile.Writer{Forward: &b, Profile: colorprofile.ASCII}, line)
	return b.String()
}
