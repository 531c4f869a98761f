package tui

import (
	"cmp"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/muster/muster/internal/ui"
)

// maxHintRows has room for the keys of an open worker on a narrow terminal.
const maxHintRows = 3

// View draws, from the top: the work under way, any question, the draft and a hint.
func (m *model) View() tea.View {
	view := tea.View{DisableBracketedPasteMode: m.editor == nil}
	if m.closed {
		return view
	}
	if m.reflow.settling {
		view.Content = ansi.ResetStyle
		view.Cursor = tea.NewCursor(0, 0)
		m.reflow.record(nil, nil)
		return view
	}
	room := max(1, m.height-headroom(m.height))
	var question, draft, hint []string
	if m.question != nil {
		question = m.question.view(m.width)
	}
	if m.typing() {
		draft = m.draftView()
		hint = wrap(m.hintText(), m.width-2)
		hint = hint[:min(len(hint), maxHintRows, max(0, room-len(question)-len(draft)-1))]
		for i, line := range hint {
			hint[i] = "  " + faint.on(line)
		}
	}
	work := m.workView(room - len(question) - len(draft) - max(1, len(hint)))
	lines := lastLines(slices.Concat(work, question, draft, hint), room)
	for i, line := range lines {
		lines[i] = truncate(line, m.width)
	}
	if m.typing() {
		view.Cursor = m.editor.area.Cursor()
		if view.Cursor != nil {
			view.Cursor.Y += len(lines) - len(hint) - len(draft)
		}
	} else { // a resize needs to know where the cursor is, and Ctrl-Z as a signal must not leave it hidden
		lines = lastLines(append(lines, truncate(m.keysWithoutPrompt(), m.width)), room)
		view.Cursor = tea.NewCursor(0, len(lines)-1)
	}
	m.reflow.record(lines, view.Cursor)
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
	var lines []string
	if m.panel != nil {
		lines = m.panel.view(s, now, m.width, height)
	} else {
		lines = s.board.view(now, m.width, height)
	}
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
	case len(m.waiting) > 0:
		mark = yellow.on("■")
		label = "A question waits; Esc shows it"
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

const openKey = "Ctrl-O opens a worker"

// keys says whether work is under way, and returns openKey if there is a worker to open.
func (m *model) keys() (working bool, open string) {
	s := m.screen
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.editor != nil && len(s.workerRows()) > 0 {
		open = openKey
	}
	return s.board.running || s.work != nil, open
}

// keysWithoutPrompt is the last line while there is no prompt.
func (m *model) keysWithoutPrompt() string {
	_, open := m.keys()
	if open == "" {
		return ""
	}
	return "  " + faint.on(open+dot+"Ctrl-C interrupts")
}

func (m *model) hintText() string {
	working, open := m.keys()
	q := m.question
	usual := "Enter sends · Alt-Enter adds a line · /help"
	switch {
	case q != nil && q.fromAgent && len(q.options) > 0:
		usual = ui.Join(dot, "Type a number or your own answer", Skip+" lets it assume", open)
	case q != nil && q.fromAgent:
		usual = ui.Join(dot, "Type your answer", Skip+" lets it assume", open)
	case q != nil && m.draftIsOlder && (m.screen.opts.Chat || m.panel != nil):
		usual = "Enter sends your message · Tab sets it aside, so that you can answer"
	case q != nil && m.draftIsOlder:
		usual = "Tab sets your text aside, so that you can answer"
	case q != nil:
		usual = "Type your answer, then Enter"
	case m.panel != nil:
		usual = "Type to message " + oneLine(m.panel.row.id) + " · Tab next worker · Ctrl-X stops it · Esc back"
	case working:
		usual = ui.Join(dot, "Type to steer · Esc interrupts", open)
	}
	return cmp.Or(m.hint, m.editor.suggestion(), usual)
}
