// Package tui is muster on a terminal: the live view of a run, and the chat's prompt. It draws
// below the cursor and never on the alternate screen, so all that it prints stays in the scrollback.
// It knows a run only by its events, and cleans all text from users, models and tools.
package tui

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"golang.org/x/term"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/orchestrator"
)

const (
	// frameEvery is smooth enough for streamed text, and cheap.
	frameEvery = 100 * time.Millisecond
	// maxUnfinished bounds how much of a log line is held back while it has no end.
	maxUnfinished = 64 << 10
	// maxWaiting is how many of the user's messages may wait to be read.
	maxWaiting = 64
	// killWait is far longer than a terminal needs, unless it takes no output at all.
	killWait = 2 * time.Second
)

// Options describe the terminal.
type Options struct {
	// Out must pass [Usable]. In is the keyboard, or nil if there is none; Ctrl-C is then a signal.
	In, Out *os.File
	// Env is the environment, for TERM and NO_COLOR.
	Env []string
	// Chat keeps a prompt open, whose messages come from [Screen.Messages].
	Chat bool
	// History is the file of earlier messages, if any.
	History string
	// Redact, if set, hides the secrets in a message before it is saved there.
	Redact func(string) string
	// Commands are offered when a message begins with a slash. It is called on each such message.
	Commands func() []Step
	// Arguments, if set, returns what is offered after a command, and Files what is offered after an @.
	Arguments func(command string) []Step
	Files     func() []string
	// Abort, if set, is called for a Ctrl-C while work is being stopped already.
	Abort func()
}

// Screen is a live view. Its methods are safe for concurrent use, and only
// [Screen.Ask] and [Screen.Close] wait for the terminal.
//
// The least that shows a run is New, Start, Observe for each event, and Close.
type Screen struct {
	opts      Options
	run       func() Run // nil unless [Screen.Connect] has set it
	program   *tea.Program
	messages  chan string
	wake      chan struct{} // tells the print loop that there is news
	closing   chan struct{} // closed by Close
	ended     chan struct{} // closed when the program has ended
	printed   chan struct{} // closed when the print loop has ended
	closeOnce sync.Once
	// lastWasBlank is about the last line printed. Only the print loop sets it, until that has ended.
	lastWasBlank atomic.Bool

	mu         sync.Mutex
	board      board
	outbox     []any // blocks, and messages for the program that must keep their place among them
	work       *work
	unfinished []byte // the start of a written line
	closed     bool
}

// work is what the user can interrupt now.
type work struct {
	label  string
	cancel context.CancelFunc
	ctx    context.Context
}

// Usable reports whether a live view can be drawn on out. It cannot from a job in the background,
// which the terminal would stop.
func Usable(out *os.File, termName string) bool {
	return termName != "dumb" && term.IsTerminal(int(out.Fd())) && inForeground(out)
}

// New returns a screen that draws nothing until [Screen.Start]. It must be closed.
func New(opts Options) *Screen {
	noColour := configs.Env(opts.Env).Get("NO_COLOR") != ""
	return &Screen{
		opts:     opts,
		messages: make(chan string, maxWaiting),
		wake:     make(chan struct{}, 1),
		closing:  make(chan struct{}),
		ended:    make(chan struct{}),
		printed:  make(chan struct{}),
		board:    board{chat: opts.Chat, noColour: noColour},
	}
}

// Start takes over the terminal. Call it once, and before the screen is shared.
func (s *Screen) Start() {
	profile := colorprofile.ANSI
	if s.board.noColour {
		profile = colorprofile.ASCII
	}
	input := tea.WithInput(nil)
	if s.opts.In != nil {
		input = tea.WithInput(s.opts.In)
	}
	s.program = tea.NewProgram(newModel(s),
		input,
		tea.WithOutput(s.opts.Out),
		tea.WithEnvironment(s.opts.Env),
		tea.WithColorProfile(profile),
		tea.WithoutSignalHandler(),
	)
	go func() {
		defer close(s.ended)
		if _, err := s.program.Run(); err != nil {
			fmt.Fprintf(s.opts.Out, "muster: the live view ended: %v\n", err)
		}
	}()
	go s.printLoop()
}

// Ended is closed once the terminal has been given back, or is lost.
func (s *Screen) Ended() <-chan struct{} { return s.ended }

// IsChat reports whether the screen is that of a chat.
func (s *Screen) IsChat() bool { return s.opts.Chat }

// Messages has what the user sends in a chat. Ctrl-D sends "exit".
func (s *Screen) Messages() <-chan string { return s.messages }

// Close prints what is left, removes the view and restores the terminal. It may be called again.
func (s *Screen) Close() {
	s.closeOnce.Do(func() {
		s.mu.Lock()
		s.postWritten(len(s.unfinished))
		s.post(s.board.flushReply()...)
		s.mu.Unlock()
		close(s.closing)
		if s.program == nil { // it never started
			close(s.ended)
			s.printLoop()
		}
		<-s.printed
	})
}

// Kill restores the terminal without printing what is left, for a process that is about to exit.
func (s *Screen) Kill() {
	go s.program.Send(closeMsg{})
	select {
	case <-s.ended:
	case <-time.After(killWait):
	}
}

// Observe takes in one event. It is quick, and never waits for the terminal.
func (s *Screen) Observe(e orchestrator.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.Type == orchestrator.EventRunFinished && s.work != nil { // hooks may still run
		s.work.label = "Finishing"
	}
	if blocks := s.board.apply(e); len(blocks) > 0 {
		s.post(blocks...)
	}
	stoppedHere := s.work != nil && s.work.ctx.Err() != nil
	if e.Type == orchestrator.EventRunFinished && e.Whole() && !stoppedHere {
		s.outbox = append(s.outbox, alert("the run has ended: "+oneLine(string(e.Result.Status))))
		s.post()
	}
}

// Recall takes in an event of an earlier process, for the todos and the spend, and shows nothing.
func (s *Screen) Recall(e orchestrator.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.Whole() {
		s.board.state.Apply(e)
	}
}

// Forget starts over, for another run.
func (s *Screen) Forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.board.state = orchestrator.State{}
	s.board.closedEarlier = nil
}

// Write prints other output, such as the log, above the view. A line waits for its end.
func (s *Screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		fmt.Fprint(s.opts.Out, clean(string(p)))
		return len(p), nil
	}
	s.unfinished = append(s.unfinished, p...)
	s.postWritten(bytes.LastIndexByte(s.unfinished, '\n') + 1)
	if len(s.unfinished) > maxUnfinished {
		s.postWritten(len(s.unfinished))
	}
	return len(p), nil
}

// postWritten queues the first n unfinished bytes for printing. The caller holds the lock.
func (s *Screen) postWritten(n int) {
	if n == 0 {
		return
	}
	lines := strings.TrimSuffix(string(s.unfinished[:n]), "\n")
	s.unfinished = append(s.unfinished[:0], s.unfinished[n:]...)
	s.post(func(width int) []string { return wrap(faint.on(clean(lines)), width) })
}

// Work shows that something is under way, until done is called. The
// context ends on Ctrl-C, on Esc in a chat, and if the terminal is lost.
func (s *Screen) Work(parent context.Context, label string) (ctx context.Context, done func()) {
	ctx, cancel := context.WithCancel(parent)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.work = &work{label: label, ctx: ctx, cancel: cancel}
	s.post()
	return ctx, func() {
		cancel()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.work = nil
		s.post()
	}
}

// interrupt stops the work. It reports whether there is any, and whether that was stopping already.
func (s *Screen) interrupt() (working, stopping bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.work
	if w == nil {
		return false, false
	}
	stopping = w.ctx.Err() != nil
	w.cancel()
	return true, stopping
}

// post queues blocks for printing, and has the view drawn again. The caller holds the lock.
func (s *Screen) post(blocks ...block) {
	for _, b := range blocks {
		s.outbox = append(s.outbox, b)
	}
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// postMessage gives the program a message, once all before it has been printed.
func (s *Screen) postMessage(msg tea.Msg) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outbox = append(s.outbox, msg)
	s.post()
}

// printLoop is the one goroutine that waits for the terminal on the run's behalf.
func (s *Screen) printLoop() {
	defer close(s.printed)
	ticker := time.NewTicker(frameEvery)
	defer ticker.Stop()
	ended := s.ended
	closing := false
	for !closing {
		onlyTick := false
		select {
		case <-s.wake:
		case <-ticker.C:
			onlyTick = true
		case <-ended:
			ended = nil // a closed channel would be ready for ever
		case <-s.closing:
			closing = true
		}
		if ended == nil && s.opts.In != nil { // the keyboard can no longer stop the work
			s.interrupt()
		}
		items, busy := s.takeOutbox(closing)
		s.deliver(items)
		if s.program != nil && (busy || !onlyTick) {
			s.program.Send(printedMsg(0))
		}
	}
	if s.program != nil {
		s.program.Send(closeMsg{})
	}
	<-s.ended
}

// takeOutbox empties the outbox, and reports whether work is under way.
// After the last time, [Screen.Write] goes straight to the terminal.
func (s *Screen) takeOutbox(last bool) (items []any, busy bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	items = s.outbox
	s.outbox = nil
	s.closed = last
	return items, s.work != nil || s.board.running
}

// deliver prints the blocks among items and sends the messages, in their order.
func (s *Screen) deliver(items []any) {
	var lines []string
	for _, item := range items {
		switch item := item.(type) {
		case block:
			lines = append(lines, s.layOut(item)...)
		case alert: // it does not move the cursor, so it can go past Bubble Tea
			fmt.Fprint(s.opts.Out, item.sequence(configs.Env(s.opts.Env)))
		default:
			if s.program != nil {
				s.printAbove(lines)
				lines = nil
				s.program.Send(item)
			}
		}
	}
	s.printAbove(lines)
}

// printAbove prints lines above the view, in chunks: Bubble Tea garbles more lines at once than fit there.
func (s *Screen) printAbove(lines []string) {
	_, height := s.size()
	for chunk := range slices.Chunk(lines, headroom(height)) {
		select {
		case <-s.ended:
			fmt.Fprintln(s.opts.Out, strings.Join(chunk, "\n"))
		default:
			s.program.Println(strings.Join(chunk, "\n") + "\x1b[m") // it would drop a lone blank line
			s.program.Send(printedMsg(len(chunk)))
		}
	}
}

// headroom is the rows of a terminal that the view leaves free.
func headroom(height int) int { return max(1, height/5) }

// size leaves the last column free, since some terminals wrap as soon as it is written.
func (s *Screen) size() (width, height int) {
	width, height, err := term.GetSize(int(s.opts.Out.Fd()))
	if err != nil || width <= 0 || height <= 0 {
		width, height = 80, 24
	}
	return max(1, width-1), height
}
