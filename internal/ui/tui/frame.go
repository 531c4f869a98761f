package tui

import (
	"cmp"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
)

// View draws, from the top: the work under way, any question, the draft and a hint.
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
		draft = m.draftView()
	}
	work := m.workView(room - len(question) - len(draft) - 1)
	essential := len(question) + len(draft) + min(1, len(work))
	if m.typing() && essential < room {
		hint = []string{"  " + faint.on(m.hintText(len(work) > 0))}
	}
	lines := lastLines(slices.Concat(work, question, draft, hint), room)
	for i, line := range lines {
		lines[i] = truncate(line, m.width)
	}
	switch {
	case m.typing():
		view.Cursor = m.editor.area.Cursor()
		if view.Cursor != nil {
			view.Cursor.Y += len(lines) - len(hint) - len(draft)
		}
	case m.editor == nil: // Ctrl-Z is a signal then, and must not leave the cursor hidden
		lines = lastLines(append(lines, ""), room)
		view.Cursor = tea.NewCursor(0, len(lines)-1)
	}
	// After a print, Bubble Tea puts the cursor back only if the frame differs. An invisible change sees to that.
	resets := strings.Repeat(ansi.ResetStyle, 1+m.prints%2)
	view.Content = strings.Join(lines, "\n") + resets
	return view
}

func lastLines(lines []string, n int) []string { return lines[max(0, len(lines)-n):] }

// draftView returns the editor's lines without their padding, which would wrap when the terminal narrows.
func (m *model) draftView() []string {
	lines := strings.Split(m.editor.area.View(), "\n")
	for i, line := range lines {
		unpadded := strings.TrimRight(ansi.Strip(line), " ")
		lines[i] = ansi.Truncate(line, ansi.StringWidth(unpadded), "")
	}
	return lines
}

// workView draws the board and the status line within height lines. The status line is drawn even if there is no room.
func (m *model) workView(height int) []string {
	s := m.screen
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.board.running && (s.work == nil || m.question != nil) {
		m.minWorkHeight = 0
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
	m.minWorkHeight = min(max(m.minWorkHeight, len(lines)), height+len(gap))
	lines = append(lines, make([]string, max(0, m.minWorkHeight-len(lines)))...)
	if s.lastWasBlank.Load() {
		return append(lines, m.status(now))
	}
	return slices.Concat(gap, lines, []string{m.status(now)})
}

// status is the line that says what the run is doing, and what it has spent. The caller holds the lock.
func (m *model) status(now time.Time) string {
	b := &m.screen.board
	w := m.screen.work
	mark := cyan.on(spinner(now))
	label := "Working"
	switch {
	case w != nil && w.ctx.Err() != nil:
		label = "Stopping"
	case m.question != nil:
		mark = yellow.on("■")
		label = "Waiting for you"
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
	return addWhatFits(m.width, mark+" "+label, b.spend(now)...)
}

func spinner(now time.Time) string {
	signs := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	frame := now.UnixMilli() / frameEvery.Milliseconds()
	return string(signs[frame%int64(len(signs))])
}

func (m *model) hintText(working bool) string {
	usual := "Enter sends · Alt-Enter adds a line · /help"
	switch {
	case m.question != nil && m.draftIsOlder:
		usual = "Enter sends your message · Tab sets it aside, so that you can answer"
	case m.question != nil:
		usual = "Type your answer, then Enter"
	case working:
		usual = "Type to steer · Esc interrupts"
	}
	return cmp.Or(m.hint, m.editor.suggestion(), usual)
}
