package tui

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/muster/muster/internal/text"
)

// A paste beyond these is shown as a label, which keeps the prompt small and quick.
const (
	maxPasteLines = 8
	maxPasteBytes = 1000
)

func (e *editor) paste(s string) {
	s = text.Printable(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(s))
	lines := strings.Count(strings.TrimSuffix(s, "\n"), "\n") + 1
	large := lines > maxPasteLines || len(s) > maxPasteBytes
	if large || strings.Contains(s, "\t") { // the text area would turn tabs into spaces
		label := fmt.Sprintf("[paste %d: %s]", len(e.pastes)/2+1, text.Count(lines, "line"))
		e.pastes = append(e.pastes, label, s)
		s = label
	}
	e.update(tea.PasteMsg{Content: s})
}

// labels returns the start and the end of each paste's label in draft.
func (e *editor) labels(draft string) (spans [][2]int) {
	for pair := range slices.Chunk(e.pastes, 2) {
		if start := strings.Index(draft, pair[0]); start >= 0 {
			spans = append(spans, [2]int{start, start + len(pair[0])})
		}
	}
	return spans
}

// keepLabelsWhole follows an edit of the draft before, whose cursor was at from. A damaged label would be sent in place
// of its paste, so each acts as one character: the cursor steps over it, a deletion takes all of it, and nothing else changes it.
func (e *editor) keepLabelsWhole(before string, from int, selected bool) {
	after := e.area.Value()
	cursor := e.cursor()
	if len(e.labels(after)) < len(e.labels(before)) {
		start, end := cursor, cursor+len(before)-len(after)
		isDeletion := start < end && before[:start]+before[end:] == after
		switch {
		case isDeletion:
			for _, label := range e.labels(before) {
				if label[0] < end && start < label[1] {
					start = min(start, label[0])
					end = max(end, label[1])
				}
			}
			e.replace(before[:start], before[end:])
		case !selected: // what replaces a selection takes whole labels, since the cursor rests in none
			e.replace(before[:from], before[from:])
		}
		return
	}
	for _, label := range e.labels(after) {
		if cursor <= label[0] || cursor >= label[1] {
			continue
		}
		edge := label[1]
		if cursor < from {
			edge = label[0]
		}
		e.area.SetCursorColumn(len([]rune(after[strings.LastIndexByte(after[:edge], '\n')+1 : edge])))
	}
}
