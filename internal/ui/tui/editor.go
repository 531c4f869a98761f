package tui

import (
	"strings"

	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/muster/muster/internal/text"
)

const (
	prompt = "› "
	// maxEditorRows leaves most of the terminal to the run. A longer draft scrolls.
	maxEditorRows = 10
	// maxDraftRows is the text area's own limit. Unless it is set, its height limits the text too.
	maxDraftRows = 10000
)

// editor is the prompt: a text area with history, pastes and completion.
type editor struct {
	area    textarea.Model
	history history
	// stepsBack counts the steps into the history, and draft is what was typed before the first.
	stepsBack int
	draft     string
	// pastes has pairs of a label and the text that it stands for, as [strings.NewReplacer] takes them.
	pastes []string
	completer
}

func newEditor(opts Options) *editor {
	area := textarea.New()
	area.ShowLineNumbers = false
	area.DynamicHeight = true
	area.MaxContentHeight = maxDraftRows
	area.MaxWidth = 0
	area.KeyMap.InsertNewline.SetKeys("alt+enter", "shift+enter", "ctrl+j")
	// These would run the system's clipboard program. The terminal's own keys do both.
	area.KeyMap.Paste.SetEnabled(false)
	area.KeyMap.CopySelection.SetEnabled(false)
	area.SetPromptFunc(2, func(p textarea.PromptInfo) string {
		if p.LineNumber == 0 {
			return prompt
		}
		return "  "
	})
	look := textarea.StyleState{
		Prompt:      lipgloss.NewStyle().Foreground(lipgloss.Cyan),
		Placeholder: lipgloss.NewStyle().Faint(true),
		Selection:   lipgloss.NewStyle().Reverse(true),
	}
	// A blinking block without a colour is the one style that leaves the user's own cursor as it is.
	cursor := textarea.CursorStyle{Shape: tea.CursorBlock, Blink: true}
	area.SetStyles(textarea.Styles{Focused: look, Blurred: look, Cursor: cursor})
	area.SetVirtualCursor(false)
	area.Focus()
	earlier := loadHistory(opts.History)
	earlier.redact = opts.Redact
	return &editor{area: area, history: earlier, completer: completer{opts: opts}}
}

func (e *editor) resize(width, height int) {
	e.area.MaxHeight = max(1, min(maxEditorRows, height/3))
	e.area.SetWidth(width)
}

func (e *editor) empty() bool { return e.area.Value() == "" }

// text is the draft with its pastes in place.
func (e *editor) text() string { return strings.NewReplacer(e.pastes...).Replace(e.area.Value()) }

func (e *editor) set(s string) {
	e.area.Reset()
	e.pastes = nil
	e.paste(s)
}

// take empties the prompt and returns its text.
func (e *editor) take() string {
	s := e.text()
	e.set("")
	e.stepsBack = 0
	return s
}

// prepend puts s on a line before the draft.
func (e *editor) prepend(s string) {
	draft := e.take()
	e.set(strings.TrimSpace(s + "\n" + draft))
}

func (e *editor) update(msg tea.Msg) {
	before := e.area.Value()
	from := e.cursor()
	selected := e.area.HasSelection()
	e.area, _ = e.area.Update(msg) // its commands only blink a cursor of its own
	e.keepLabelsWhole(before, from, selected)
	e.completer.update(e.area.Value()[:e.cursor()])
}

// cursor returns how many bytes of the draft lie before the cursor.
func (e *editor) cursor() (offset int) {
	lines := strings.Split(e.area.Value(), "\n")
	for _, line := range lines[:e.area.Line()] {
		offset += len(line) + 1
	}
	line := []rune(lines[e.area.Line()])
	return offset + len(string(line[:min(len(line), e.area.Column())]))
}

// replace makes the draft head and tail, with the cursor between them, and keeps the pastes.
func (e *editor) replace(head, tail string) {
	e.area.SetValue(tail)
	e.area.MoveToBegin()
	e.area.InsertString(head)
}

func (e *editor) press(key tea.KeyPressMsg) {
	line := e.area.LineInfo()
	switch key.String() {
	case "up", "ctrl+p":
		onFirstRow := e.area.Line() == 0 && line.RowOffset == 0
		if onFirstRow {
			e.recall(e.stepsBack + 1)
			return
		}
	case "down", "ctrl+n":
		onLastRow := e.area.Line() == e.area.LineCount()-1 && line.RowOffset >= line.Height-1
		if onLastRow {
			e.recall(e.stepsBack - 1)
			return
		}
	case "tab":
		e.complete()
		return
	}
	e.update(key)
}

// recall shows the message that is back steps into the history, or the draft for 0.
func (e *editor) recall(back int) {
	entries := e.history.entries
	if back < 0 || back > len(entries) {
		return
	}
	if e.stepsBack == 0 {
		e.draft = e.text()
	}
	e.stepsBack = back
	if back == 0 {
		e.set(e.draft)
	} else {
		e.set(entries[len(entries)-back])
	}
}

// continueLine turns a backslash at the end into a new line, and reports whether there was one.
func (e *editor) continueLine() bool {
	if !strings.HasSuffix(e.area.Value(), `\`) {
		return false
	}
	e.area.MoveToEnd()
	e.update(tea.KeyPressMsg{Code: tea.KeyBackspace})
	e.paste("\n")
	return true
}

// complete is Tab.
func (e *editor) complete() {
	e.update(nil) // the workers may have changed since the last key
	draft := e.area.Value()
	cursor := e.cursor()
	e.replace(draft[:cursor-len(e.word)]+text.Printable(e.completion()), draft[cursor:])
	e.update(nil)
}
