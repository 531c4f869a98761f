package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/muster/muster/configs"
)

// Most terminals wrap their rows anew when they narrow. The frame then begins further above the cursor
// than Bubble Tea believes, and its first rows would never be erased. This file corrects that.

// settleTime is longer than the gaps between the sizes of one drag. tmux reports one every 250 ms.
const settleTime = 300 * time.Millisecond

// settledMsg ends the wait that began with that resize.
type settledMsg int

// reflow knows what narrowing does to the frame on the terminal.
type reflow struct {
	// rewraps says that the terminal is known to do so. On one that cuts its rows, the correction would erase output.
	rewraps bool
	// widths are those of the frame's rows above the cursor, and column is the cursor's.
	widths []int
	column int
	// shrunk says that one of those rows has got shorter. tmux wraps a row at the greatest length
	// that it has had since it was last cleared, so the frame must be drawn afresh.
	shrunk bool
	// settling says that the size is still changing. The frame is empty meanwhile, so that none of it can wrap.
	settling bool
	resizes  int
}

// rewrapsRows reports whether the environment names a terminal that wraps its rows anew.
func rewrapsRows(env configs.Env) bool {
	isSet := func(variable string) bool { return env.Get(variable) != "" }
	variables := []string{"TMUX", "TERM_PROGRAM", "VTE_VERSION", "KONSOLE_VERSION", "WT_SESSION", "ALACRITTY_WINDOW_ID"}
	return slices.ContainsFunc(variables, isSet) || namesRewrapper(env.Get("TERM"))
}

// namesRewrapper is [rewrapsRows] for TERM, or for the name that a terminal reports, which also works over ssh.
func namesRewrapper(name string) bool {
	known := []string{"tmux", "screen", "kitty", "alacritty", "foot", "wezterm", "ghostty", "iterm", "vte", "konsole", "xterm.js"}
	return slices.ContainsFunc(known, func(k string) bool { return strings.Contains(strings.ToLower(name), k) })
}

// record notes the frame that is about to be drawn.
func (r *reflow) record(lines []string, cursor *tea.Cursor) {
	var widths []int
	r.column = 0
	if cursor != nil {
		r.column = cursor.X
		for _, line := range lines[:min(max(0, cursor.Y), len(lines))] {
			widths = append(widths, ansi.StringWidth(line))
		}
	}
	for i := range min(len(widths), len(r.widths)) {
		r.shrunk = r.shrunk || widths[i] < r.widths[i]
	}
	r.widths = widths
}

// redraw returns the command that draws the frame afresh, if that is needed.
func (r *reflow) redraw() tea.Cmd {
	if !r.shrunk || !r.rewraps {
		return nil
	}
	r.shrunk = false
	return tea.ClearScreen // off the alternate screen, it clears only the frame
}

// addedRows counts the rows that wrapping at that many columns adds above the cursor.
func (r *reflow) addedRows(columns int) int {
	added := max(0, r.column-1) / columns
	for _, width := range r.widths {
		added += max(0, width-1) / columns
	}
	return added
}

// followResize takes the terminal's new size. Bubble Tea draws nothing until it has the next frame,
// so the cursor can be moved here to where it expects it.
func (m *model) followResize() tea.Cmd {
	before := m.width
	m.resize()
	r := &m.reflow
	if !r.rewraps || m.width >= before && !r.settling {
		return nil
	}
	if added := r.addedRows(m.width + 1); added > 0 { // the frame leaves the last column free
		fmt.Fprint(m.screen.opts.Out, ansi.CursorUp(added))
	}
	r.settling = true
	r.resizes++
	settled := settledMsg(r.resizes)
	return tea.Tick(settleTime, func(time.Time) tea.Msg { return settled })
}
