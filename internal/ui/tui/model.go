package tui

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/orchestrator"
)

type (
	// printedMsg counts the lines that were printed above the view, and has it drawn again.
	printedMsg int
	// draftMsg is text to put back at the prompt.
	draftMsg string
	closeMsg struct{}
)

// model is the Bubble Tea side of a [Screen]: the keys, and the frame.
type model struct {
	screen        *Screen
	editor        *editor // nil without a keyboard
	width, height int
	closed        bool

	reflow reflow
	// panel is the worker that is open, if any.
	panel *panel

	// question is the one of waiting that has the prompt.
	question *asked
	waiting  []*asked
	// draftIsOlder says that the draft was begun before the question, so it cannot be the answer.
	draftIsOlder bool
	// setAside is a draft that comes back once the question is answered.
	setAside string
	// hint replaces the usual one until the next key.
	hint string
	// afterCtrlC says that the last key was a Ctrl-C which a second one escalates: it leaves, or aborts the work.
	afterCtrlC bool
	// afterCtrlX says that the last key was a Ctrl-X, so that a second one stops the open worker.
	afterCtrlX bool
	// minWorkHeight is the height that the work's part of the frame has reached. It keeps that, so that the prompt stays still.
	minWorkHeight int
	// prints counts how often lines were printed above the view.
	prints int
}

func newModel(s *Screen) *model {
	m := &model{screen: s}
	m.reflow.rewraps = rewrapsRows(configs.Env(s.opts.Env))
	if s.opts.In != nil {
		m.editor = newEditor(s.opts)
	}
	m.resize()
	return m
}

// Restore puts a message that could not be sent back at the prompt.
func (s *Screen) Restore(message string) { s.postMessage(draftMsg(message)) }

func (m *model) Init() tea.Cmd {
	if m.reflow.rewraps || m.editor == nil {
		return nil
	}
	return tea.RequestTerminalVersion
}

func (m *model) resize() {
	m.width, m.height = m.screen.size()
	if m.editor != nil {
		m.editor.resize(m.width, m.height)
	}
	m.minWorkHeight = 0
}

// typing reports whether the prompt is open.
func (m *model) typing() bool {
	return m.editor != nil && (m.screen.opts.Chat || m.question != nil || m.panel != nil)
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		return m, m.followResize()
	case settledMsg:
		if int(msg) == m.reflow.resizes {
			m.reflow.settling = false
		}
	case tea.TerminalVersionMsg:
		m.reflow.rewraps = namesRewrapper(msg.Name)
	case diffMsg:
		return m, m.takeDiff(msg)
	case printedMsg:
		if msg > 0 {
			m.minWorkHeight = max(0, m.minWorkHeight-int(msg))
			m.prints++
		}
		m.followWorker()
		return m, m.reflow.redraw()
	case closeMsg:
		m.closeWorker()
		m.closed = true
		return m, tea.Quit
	case draftMsg:
		m.editor.prepend(string(msg))
	case *asked:
		if m.editor == nil {
			msg.answer <- Answer{}
			break
		}
		m.waiting = append(m.waiting, msg)
		m.pickQuestion()
	case withdrawnMsg:
		m.answer(msg.asked, Answer{})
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
	afterCtrlC := m.afterCtrlC
	afterCtrlX := m.afterCtrlX
	m.afterCtrlC = false
	m.afterCtrlX = false
	m.hint = ""

	name := key.String()
	if m.panel != nil {
		cmd, taken := m.pressInPanel(name, afterCtrlX)
		if taken {
			return cmd
		}
	}
	chat := m.screen.opts.Chat
	endOfInput := name == "ctrl+d" && m.typing() && m.editor.empty()
	dismissible := m.question != nil && m.question.Free != ""
	switch {
	case name == "ctrl+z":
		return tea.Suspend
	case name == "ctrl+c":
		m.cancel(afterCtrlC)
	case name == "ctrl+o":
		return m.openWorker(0)
	case !m.typing():
	case name == "ctrl+l":
		return tea.ClearScreen
	case dismissible && (name == "esc" || endOfInput):
		m.answer(m.question, Answer{})
	case chat && name == "esc":
		m.screen.interrupt()
	case chat && endOfInput:
		m.send("exit")
	case name == "tab" && m.question != nil && m.draftIsOlder:
		m.setDraftAside()
	case name == "enter":
		if !m.editor.continueLine() {
			m.submit()
		}
	default:
		m.editor.press(key)
	}
	if m.draftIsOlder && m.editor.empty() {
		m.draftIsOlder = false
	}
	return nil
}

func (m *model) setDraftAside() {
	m.setAside = strings.TrimSpace(m.setAside + "\n" + m.editor.take())
}

// cancel is Ctrl-C: it clears the draft, or else stops the work, or else leaves.
func (m *model) cancel(again bool) {
	opts := m.screen.opts
	if (opts.Chat || m.panel != nil) && !m.editor.empty() {
		m.editor.take()
		return
	}
	working, stopping := m.screen.interrupt()
	switch {
	case stopping && again && opts.Abort != nil:
		go opts.Abort() // it waits for this goroutine to restore the terminal
	case working:
		m.afterCtrlC = true
	case m.question != nil:
		m.answer(m.question, Answer{})
	case !opts.Chat && opts.Abort != nil:
		go opts.Abort()
	case again:
		m.send("exit")
	default:
		m.hint = "Press Ctrl-C again to leave"
		m.afterCtrlC = true
	}
}

// submit is Enter: it takes the draft as a choice, a free answer or a message.
func (m *model) submit() {
	raw := m.editor.text()
	typed := strings.TrimSpace(raw)
	q := m.question
	chat := m.screen.opts.Chat
	switch {
	case typed == "":
		m.editor.take()
		return
	case q != nil && !m.draftIsOlder && q.Choice(typed) != "":
		m.editor.take()
		m.screen.print(said(q.Choice(typed)))
		m.answer(m.question, Answer{Choice: q.Choice(typed)})
		return
	case q != nil && q.fromAgent && m.answersAgent(typed):
		m.editor.take()
		if typed != Skip {
			m.screen.print(said(q.Pick(typed)))
		}
		m.answer(q, Answer{Text: q.Pick(typed)})
		return
	case q != nil && q.Free != "":
		m.editor.take()
		m.screen.print(said(typed))
		m.answer(m.question, Answer{Text: typed})
	case m.panel != nil && !m.isCommand(typed) && (chat || q == nil || m.draftIsOlder):
		if !m.order(orchestrator.Order{Agent: m.panel.row.id, Text: typed}) {
			return
		}
		m.editor.take()
	case !chat && m.draftIsOlder:
		m.setDraftAside()
		m.hint = "Your text is set aside until you have answered this"
		return
	case !chat:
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
	private := strings.HasPrefix(raw, " ") // as in a shell, a leading space keeps it out of the history
	if !private && typed != "exit" {
		m.remember(typed)
	}
}

// answersAgent reports whether typed is for the agent's question alone. In a chat, other text is a command or a message.
func (m *model) answersAgent(typed string) bool {
	if !m.screen.opts.Chat {
		return true
	}
	return m.question.Pick(typed) != typed || slices.Contains(m.question.options, typed)
}

// isCommand reports whether typed is for the chat itself, even while a worker is open.
func (m *model) isCommand(typed string) bool {
	isCommand := typed == "exit" || strings.HasPrefix(typed, "/") || strings.HasPrefix(typed, "!")
	return m.screen.opts.Chat && isCommand
}

func (m *model) remember(message string) {
	if err := m.editor.history.add(message); err != nil {
		m.editor.history.path = "" // so that this is reported only once
		m.screen.Problem(fmt.Errorf("the prompt's history is not saved: %w", err))
	}
}

func (m *model) send(message string) {
	select {
	case m.screen.messages <- message:
	default: // submit checks for room, so this drops only an exit, which the user can repeat
	}
}
