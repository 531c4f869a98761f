package tui

import (
	"fmt"
	"strings"

	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/muster/muster/internal/text"
)

const (
	prompt = "› "
	// A paste beyond these is shown as a label, which keeps the prompt small and quick.
	maxPasteLines = 8
	maxPasteBytes = 1000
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
	// commands are those on offer, while the text begins with a slash.
	commands     []Step
	listCommands func() []Step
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
	return &editor{area: area, history: earlier, listCommands: opts.Commands}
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

func (e *editor) update(msg tea.Msg) {
	e.area, _ = e.area.Update(msg) // its commands only blink a cursor of its own
	switch {
	case !strings.HasPrefix(e.area.Value(), "/"):
		e.commands = nil
	case e.commands == nil && e.listCommands != nil:
		e.commands = e.listCommands()
	}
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

// matches are the commands that begin with what was typed.
func (e *editor) matches() (found []Step) {
	for _, c := range e.commands {
		if name, _, _ := strings.Cut(c.Command, " "); strings.HasPrefix(name, e.area.Value()) {
			found = append(found, Step{Command: name, Does: c.Does})
		}
	}
	return found
}

// complete types as much as all matches have in common.
func (e *editor) complete() {
	found := e.matches()
	if len(found) == 0 {
		return
	}
	common := found[0].Command + " "
	for _, c := range found[1:] {
		for !strings.HasPrefix(c.Command+" ", common) {
			common = common[:text.RuneStart(common, len(common)-1)]
		}
	}
	e.set(common)
}

// suggestion is a line about the commands that match, or "".
func (e *editor) suggestion() string {
	found := e.matches()
	if len(found) == 1 {
		return oneLine(found[0].Command + "  " + found[0].Does)
	}
	var names []string
	for _, c := range found {
		names = append(names, c.Command)
	}
	return oneLine(strings.Join(names, " "))
}
