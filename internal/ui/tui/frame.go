package tui

import (
	"cmp"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
)

func (m *model) View() tea.View {
	view := tea.View{DisableBracketedPasteMode: m.editor == nil}
	if m.closed {
		return view
	}
	room := max(1, m.height-headroom(m.height))
	var question, draft, hint []string
	if m.question != nil {
		question = m.question.view(m.width)
	}
	if m.typing() {
		draft = strings.Split(m.editor.area.View(), "\n")
		for i, line := range draft { // padding would wrap when the terminal narrows
			draft[i] = ansi.Truncate(line, ansi.StringWidth(strings.TrimRight(ansi.Strip(line), " ")), "")
		}
	}
	work := m.workView(room - len(question) - len(draft) - 1)
	if m.typing() && len(question)+len(draft)+min(1, len(work)) < room {
		hint = []string{"  " + faint.on(m.hintText(len(work) > 0))}
	}
	lines := slices.Concat(work, question, draft, hint)
	lines = lines[max(0, len(lines)-room):]
	for i, line := range lines {
		lines[i] = fit(line, m.width)
	}
	switch {
	case m.typing():
		if view.Cursor = m.editor.area.Cursor(); view.Cursor != nil {
			view.Cursor.Y += len(lines) - len(hint) - len(draft)
		}
	case m.editor == nil: // Ctrl-Z is a signal then, and must not leave the cursor hidden
		lines = append(lines, "")[max(0, len(lines)+1-room):]
		view.Cursor = tea.NewCursor(0, len(lines)-1)
	}
	view.Content = strings.Join(lines, "\n") + strings.Repeat(ansi.ResetStyle, 1+m.prints%2)
	return view
}

// workView draws the board and the status line: that line at least, and else at most height lines.
func (m *model) workView(height int) []string {
	s, now := m.screen, time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.board.running && (s.work == nil || m.question != nil) {
		m.floor = 0
		return nil
	}
	var gap []string
	if height >= minColumn { // a short terminal has no rows to spare
		gap = []string{""}
	}
	height = max(0, height-1-2*len(gap))
	lines := s.board.view(now, m.width, height)
	if len(lines) > 0 && lines[len(lines)-1] == "" {
		lines = lines[:len(lines)-1]
	}
	if len(lines) > 0 {
		lines = slices.Concat(lines, gap)
	}
	m.floor = min(max(m.floor, len(lines)), height+len(gap))
	lines = append(lines, make([]string, max(0, m.floor-len(lines)))...)
	if s.blank.Load() {
		return append(lines, m.status(now))
	}
	return slices.Concat(gap, lines, []string{m.status(now)})
}

// status is the line that says what the run is at, and what it has spent. The caller holds the lock.
func (m *model) status(now time.Time) string {
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	b, w := &m.screen.board, m.screen.work
	mark, label := cyan.on(string(spinner[int(now.UnixMilli()/frameEvery.Milliseconds())%len(spinner)])), "Working"
	switch {
	case w != nil && w.ctx.Err() != nil:
		label = "Stopping"
	case m.question != nil:
		mark, label = yellow.on("■"), "Waiting for you"
	case !b.running:
		label = w.label
	case b.checking():
		label = "Checking and delivering"
	case b.state.Run.Plan:
		label = "Planning"
	}
	if !b.running {
		return mark + " " + label
	}
	return within(m.width, mark+" "+label, b.spend(now)...)
}

func (m *model) hintText(working bool) string {
	usual := "Enter sends · Alt-Enter adds a line · /help"
	switch {
	case m.question != nil && m.stale:
		usual = "Enter sends your message · Tab sets it aside, so that you can answer"
	case m.question != nil:
		usual = "Type your answer, then Enter"
	case working:
		usual = "Type to steer · Esc interrupts"
	}
	return cmp.Or(m.hint, m.editor.suggestion(), usual)
}
