package tui

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
)

const (
	// diffEvery feels live, and leaves the machine to the workers.
	diffEvery = time.Second
	// panelFrame counts the panel's lines that are neither steps nor diff: two of heading, and one above the diff.
	panelFrame = 3
)

// Run is the run on show, as the user can act on it.
type Run interface {
	Give(orchestrator.Order) error
	// Diff returns what an agent has changed so far.
	Diff(ctx context.Context, agent string) (patch string, err error)
}

// Connect lets the user open the workers of the run that current returns. Call it before [Screen.Start].
func (s *Screen) Connect(current func() Run) { s.run = current }

// panel is the one worker that the user has opened. It stays open when the worker ends,
// so that what is typed for it does not go elsewhere.
type panel struct {
	// row belongs to the board, and is read under the screen's lock.
	row *row
	// diff has the lines of the worker's change, and diffNote says why there are none, or why they are old.
	diff     []string
	diffNote string
	// scrolled counts the diff's lines above those on show, and page those on show.
	scrolled, page int
	// ctx ends when the panel is closed.
	ctx   context.Context
	close context.CancelFunc
}

// diffMsg brings a panel its worker's diff.
type diffMsg struct {
	panel *panel
	lines []string
	err   error
}

// workerRows returns the rows that can be opened. The caller holds the lock.
func (s *Screen) workerRows() []*row {
	if s.run == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.board.rows), func(r *row) bool { return r.id == orchestrator.TopAgent })
}

// openWorker opens the worker that is step rows from the open one, or else the first.
func (m *model) openWorker(step int) tea.Cmd {
	m.screen.mu.Lock()
	rows := m.screen.workerRows()
	m.screen.mu.Unlock()
	if len(rows) == 0 {
		m.hint = "No worker is running"
		return nil
	}
	next := 0
	if m.panel != nil {
		if i := slices.Index(rows, m.panel.row); i >= 0 {
			next = (i + step + len(rows)) % len(rows)
		}
		m.panel.close()
	}
	ctx, cancel := context.WithCancel(context.Background())
	m.panel = &panel{row: rows[next], diffNote: "reading…", ctx: ctx, close: cancel}
	m.pickQuestion()
	return m.readDiff(0)
}

func (m *model) closeWorker() {
	if m.panel == nil {
		return
	}
	m.panel.close()
	m.panel = nil
	m.minWorkHeight = 0
	m.pickQuestion()
}

// followWorker closes the panel at the end of the turn, and moves it on to its worker's next task.
func (m *model) followWorker() {
	if m.panel == nil {
		return
	}
	s := m.screen
	s.mu.Lock()
	running := s.board.running
	if i := slices.IndexFunc(s.board.rows, func(r *row) bool { return r.id == m.panel.row.id }); i >= 0 {
		m.panel.row = s.board.rows[i]
	}
	s.mu.Unlock()
	if !running {
		m.closeWorker()
	}
}

// readDiff returns the command that reads the open worker's diff after a delay.
func (m *model) readDiff(delay time.Duration) tea.Cmd {
	p := m.panel
	id := p.row.id
	run := m.screen.run()
	return func() tea.Msg {
		select {
		case <-time.After(delay):
		case <-p.ctx.Done():
			return nil
		}
		patch, err := run.Diff(p.ctx, id)
		return diffMsg{panel: p, lines: diffLines(patch), err: err}
	}
}

func (m *model) takeDiff(msg diffMsg) tea.Cmd {
	p := m.panel
	if msg.panel != p {
		return nil
	}
	m.screen.mu.Lock()
	handedIn := p.row.ended != "" || p.row.landing
	m.screen.mu.Unlock()
	switch {
	case handedIn && len(msg.lines) == 0:
		p.diffNote = "as last read; the worker has handed in its work"
	case msg.err != nil:
		p.diffNote = oneLine(msg.err.Error())
	case len(msg.lines) == 0:
		p.diff = nil
		p.diffNote = "no change yet"
	default:
		p.diff = msg.lines
		p.diffNote = ""
	}
	return m.readDiff(diffEvery)
}

// pressInPanel takes a key of the open worker. It reports false for any other.
func (m *model) pressInPanel(name string, confirmsStop bool) (tea.Cmd, bool) {
	p := m.panel
	scrolls := map[string]int{"up": -1, "down": 1, "pgup": -p.page, "pgdown": p.page}
	switch {
	case name == "esc" || name == "ctrl+o":
		m.closeWorker()
	case name == "ctrl+x" && confirmsStop:
		m.order(orchestrator.Order{Agent: p.row.id, Stop: true})
	case name == "ctrl+x":
		m.afterCtrlX = true
		m.hint = "Press Ctrl-X again to stop " + oneLine(p.row.id) + ". Its edits are kept"
	case !m.editor.empty(): // the other keys edit the draft
		return nil, false
	case name == "tab":
		return m.openWorker(1), true
	case name == "shift+tab":
		return m.openWorker(-1), true
	case scrolls[name] != 0:
		p.scrolled += scrolls[name]
	default:
		return nil, false
	}
	return nil, true
}

// order gives the run an order, and reports whether it was taken. If not, the hint says why.
func (m *model) order(o orchestrator.Order) bool {
	err := m.screen.run().Give(o)
	switch {
	case errors.Is(err, orchestrator.ErrNotListening):
		m.hint = "Not sent: the run is ending"
	case err != nil:
		m.hint = "Not sent: " + oneLine(err.Error())
	}
	return err == nil
}

// view draws the worker's heading, its latest steps and its diff, in at most height lines. The caller holds the lock.
func (p *panel) view(s *Screen, now time.Time, width, height int) []string {
	r := p.row
	b := &s.board
	rows := s.workerRows()
	place := ""
	if i := slices.Index(rows, r); i >= 0 {
		place = fmt.Sprintf("worker %d of %d", i+1, len(rows))
		place += dot + ui.Clock(now.Sub(r.began))
	}
	used := ""
	if a := b.state.Agent(r.id); a != nil {
		used = shortTokens(a.Usage) + " tokens"
	}
	heading := cyan.on("● ") + bold.on(oneLine(r.id)) + " " + truncate(oneLine(r.task.Title), width/2)
	lines := []string{addWhatFits(width, heading, place, used)}

	heights := share(height-panelFrame, []int{len(r.steps), len(p.diff)})
	for _, step := range r.steps[len(r.steps)-heights[0]:] {
		lines = append(lines, "  "+step.mark+step.text)
	}
	lines = append(lines, "  "+faint.on("now: ")+b.doing(r))
	if r.task.Writes {
		lines = append(lines, p.diffView(width, heights[1])...)
	}
	return lines[:min(len(lines), height)]
}

// diffView draws a heading, and then the height lines of the diff to which the user has scrolled.
func (p *panel) diffView(width, height int) []string {
	p.page = max(1, height)
	p.scrolled = max(0, min(p.scrolled, len(p.diff)-height))
	position := ""
	if height < len(p.diff) {
		position = fmt.Sprintf("lines %d-%d of %d%s↑ ↓ PgUp PgDn scroll", p.scrolled+1, p.scrolled+height, len(p.diff), dot)
	}
	heading := bold.on("Diff so far") + " " + faint.on(ui.Join(dot, p.diffNote, position))
	return append([]string{truncate(heading, width)}, p.diff[p.scrolled:p.scrolled+height]...)
}
