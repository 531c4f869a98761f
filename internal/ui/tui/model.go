package tui

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"
)

type (
	// printedMsg counts the lines that were printed above the view, and has it drawn again.
	printedMsg int
	draftMsg   string
	closeMsg   struct{}
)

// model is the Bubble Tea side of a [Screen]: the keys, and the frame.
type model struct {
	screen        *Screen
	editor        *editor // nil without a keyboard
	width, height int
	closed        bool

	question *asked
	// stale says that the draft was begun before the question, and aside is one that waits for the answer.
	stale bool
	aside string
	// hint replaces the usual one until the next key. leaving says that another Ctrl-C leaves, or aborts the work.
	hint    string
	leaving bool
	// floor is the height that the work's part of the frame has had, and keeps so that the prompt stays still.
	floor int
	// prints counts them. After one, Bubble Tea puts the cursor back only if the frame differs.
	prints int
}

func newModel(s *Screen) *model {
	m := &model{screen: s}
	if s.opts.In != nil {
		m.editor = newEditor(s.opts)
	}
	m.resize()
	return m
}

// Restore puts a message that could not be sent back at the prompt.
func (s *Screen) Restore(message string) { s.tell(draftMsg(message)) }

func (m *model) Init() tea.Cmd { return nil }

func (m *model) resize() {
	if m.width, m.height = m.screen.size(); m.editor != nil {
		m.editor.resize(m.width, m.height)
	}
	m.floor = 0
}

func (m *model) typing() bool { return m.editor != nil && (m.screen.opts.Chat || m.question != nil) }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.resize()
	case printedMsg:
		m.floor, m.prints = max(0, m.floor-int(msg)), m.prints+min(1, int(msg))
	case closeMsg:
		m.closed = true
		return m, tea.Quit
	case draftMsg:
		m.editor.set(strings.TrimSpace(string(msg) + "\n" + m.editor.take()))
	case *asked:
		if m.editor == nil {
			msg.answer <- Answer{}
			break
		}
		m.question, m.stale = msg, !m.editor.empty()
	case withdrawnMsg:
		if m.question == msg.asked {
			m.answer(Answer{})
		}
	case tea.PasteMsg:
		if m.typing() {
			m.editor.paste(msg.Content)
		}
	case tea.KeyPressMsg:
		return m, m.press(msg)
	}
	return m, nil
}

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	name, leaving, chat := key.String(), m.leaving, m.screen.opts.Chat
	m.hint, m.leaving = "", false
	switch {
	case name == "ctrl+z":
		return tea.Suspend
	case name == "ctrl+c":
		m.cancel(leaving)
	case !m.typing():
	case name == "ctrl+l":
		return tea.ClearScreen
	case m.question != nil && m.question.Free != "" && (name == "esc" || name == "ctrl+d" && m.editor.empty()):
		m.answer(Answer{})
	case name == "esc" && chat:
		m.interrupt()
	case name == "ctrl+d" && chat && m.editor.empty():
		m.send("exit")
	case name == "tab" && m.question != nil && m.stale:
		m.aside, m.stale = strings.TrimSpace(m.aside+"\n"+m.editor.take()), false
	case name == "enter":
		if !m.editor.continued() {
			m.submit()
		}
	default:
		m.editor.press(key)
	}
	m.stale = m.stale && !m.editor.empty()
	return nil
}

// interrupt stops the work. It reports whether there is any, and whether that was stopping already.
func (m *model) interrupt() (working, stopping bool) {
	m.screen.mu.Lock()
	defer m.screen.mu.Unlock()
	w := m.screen.work
	if w == nil {
		return false, false
	}
	defer w.cancel()
	return true, w.ctx.Err() != nil
}

// cancel is Ctrl-C: it clears the draft, or else stops the work, or else leaves.
func (m *model) cancel(again bool) {
	opts := m.screen.opts
	if opts.Chat && !m.editor.empty() {
		m.editor.take()
		return
	}
	switch working, stopping := m.interrupt(); {
	case stopping && again && opts.Abort != nil:
		go opts.Abort() // it waits for this goroutine to restore the terminal
	case working:
		m.leaving = true
	case m.question != nil:
		m.answer(Answer{})
	case !opts.Chat && opts.Abort != nil:
		go opts.Abort()
	case again:
		m.send("exit")
	default:
		m.hint, m.leaving = "Press Ctrl-C again to leave", true
	}
}

func (m *model) submit() {
	raw := m.editor.text()
	typed, q := strings.TrimSpace(raw), m.question
	switch {
	case typed == "":
		m.editor.take()
		return
	case q != nil && !m.stale && q.Choice(typed) != "":
		m.editor.take()
		m.screen.print(said(q.Choice(typed)))
		m.answer(Answer{Choice: q.Choice(typed)})
		return
	case q != nil && q.Free != "":
		m.editor.take()
		m.screen.print(said(typed))
		m.answer(Answer{Text: typed})
	case !m.screen.opts.Chat:
		m.editor.take()
		m.hint = "Type one of the letters, then Enter"
		return
	case len(m.screen.messages) == maxWaiting:
		m.hint = "Too many messages wait; try again in a moment"
		return
	default:
		m.editor.take()
		m.screen.print(said(typed))
		m.send(typed)
	}
	if strings.HasPrefix(raw, " ") || typed == "exit" { // as in a shell, a space keeps it out
		return
	}
	if err := m.editor.history.add(typed); err != nil {
		m.editor.history.path = ""
		m.screen.Problem(fmt.Errorf("the prompt's history is not saved: %w", err))
	}
}

func (m *model) send(message string) {
	select {
	case m.screen.messages <- message:
	default: // only an exit, which can be pressed again
	}
}

func (m *model) answer(a Answer) {
	m.question.answer <- a
	if m.question, m.stale = nil, false; !m.screen.opts.Chat {
		m.editor.take()
	}
	if m.aside != "" {
		m.editor.set(strings.TrimSpace(m.aside + "\n" + m.editor.take()))
		m.aside = ""
	}
}
