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

	"github.com/muster/muster/orchestrator"
)

const (
	// frameEvery is smooth enough for streamed text, and cheap.
	frameEvery = 100 * time.Millisecond
	// maxUnfinished bounds what is held back of a log line that has not ended.
	maxUnfinished = 64 << 10
	// maxWaiting is how many of the user's messages may wait to be read.
	maxWaiting = 64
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
	// Commands are offered when a message begins with a slash. It is called on each such message.
	Commands func() []Step
	// Abort, if set, is called for a Ctrl-C while work is being stopped already.
	Abort func()
}

// Screen is a live view. Its methods are safe for concurrent use, and only
// [Screen.Ask] and [Screen.Close] wait for the terminal.
//
// The least that shows a run is New, Start, Observe for each event, and Close.
type Screen struct {
	opts     Options
	program  *tea.Program
	messages chan string
	wake     chan struct{}
	closing  chan struct{}
	ended    chan struct{} // the program has
	pumped   chan struct{}
	once     sync.Once
	// blank says that the last line printed was. Only the pump sets it, until it has ended.
	blank atomic.Bool

	mu     sync.Mutex
	board  board
	outbox []any // blocks, and messages for the program that must keep their place among them
	// work is what the user can interrupt now.
	work       *work
	unfinished []byte
	closed     bool
}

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
	s := &Screen{
		opts: opts, messages: make(chan string, maxWaiting), wake: make(chan struct{}, 1),
		closing: make(chan struct{}), ended: make(chan struct{}), pumped: make(chan struct{}),
	}
	s.board.chat = opts.Chat
	s.board.mono = slices.ContainsFunc(opts.Env, func(v string) bool { return strings.HasPrefix(v, "NO_COLOR=") && v != "NO_COLOR=" })
	return s
}

// Start takes over the terminal. Call it once, and before the screen is shared.
func (s *Screen) Start() {
	profile, input := colorprofile.ANSI, tea.WithInput(nil)
	if s.board.mono {
		profile = colorprofile.ASCII
	}
	if s.opts.In != nil {
		input = tea.WithInput(s.opts.In)
	}
	s.program = tea.NewProgram(newModel(s), input, tea.WithOutput(s.opts.Out), tea.WithEnvironment(s.opts.Env),
		tea.WithColorProfile(profile), tea.WithoutSignalHandler())
	go func() {
		defer close(s.ended)
		if _, err := s.program.Run(); err != nil {
			fmt.Fprintf(s.opts.Out, "muster: the live view ended: %v\n", err)
		}
	}()
	go s.pump()
}

// Ended is closed once the terminal has been given back, or is lost.
func (s *Screen) Ended() <-chan struct{} { return s.ended }

// Messages has what the user sends in a chat. Ctrl-D sends "exit".
func (s *Screen) Messages() <-chan string { return s.messages }

// Close prints what is left, removes the view and restores the terminal. It may be called again.
func (s *Screen) Close() {
	s.once.Do(func() {
		s.mu.Lock()
		s.endLine(len(s.unfinished))
		s.post(s.board.flush()...)
		s.mu.Unlock()
		if close(s.closing); s.program == nil {
			close(s.ended)
			s.pump()
		}
		<-s.pumped
	})
}

// Kill restores the terminal without printing what is left, for a process that is about to exit.
func (s *Screen) Kill() {
	go s.program.Send(closeMsg{})
	select {
	case <-s.ended:
	case <-time.After(2 * time.Second): // the terminal takes no output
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
	s.board.state, s.board.earlier = orchestrator.State{}, nil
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
	if s.endLine(bytes.LastIndexByte(s.unfinished, '\n') + 1); len(s.unfinished) > maxUnfinished {
		s.endLine(len(s.unfinished))
	}
	return len(p), nil
}

// endLine prints the first n bytes that were written.
func (s *Screen) endLine(n int) {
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

// tell gives the program a message, once all before it has been printed.
func (s *Screen) tell(msg tea.Msg) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.outbox = append(s.outbox, msg)
	s.post()
}

// pump is the one goroutine that waits for the terminal on the run's behalf.
func (s *Screen) pump() {
	defer close(s.pumped)
	ticker := time.NewTicker(frameEvery)
	defer ticker.Stop()
	for ended, last := s.ended, false; !last; {
		woken := true
		select {
		case <-s.wake:
		case <-ticker.C:
			woken = false
		case <-ended:
			ended = nil
		case <-s.closing:
			last = true
		}
		s.mu.Lock()
		items, busy := s.outbox, s.work != nil || s.board.running
		if s.outbox, s.closed = nil, last; ended == nil && s.work != nil && s.opts.In != nil {
			s.work.cancel()
		}
		s.mu.Unlock()
		if s.deliver(items); (woken || busy) && s.program != nil {
			s.program.Send(printedMsg(0))
		}
	}
	if s.program != nil {
		s.program.Send(closeMsg{})
	}
	<-s.ended
}

func (s *Screen) deliver(items []any) {
	var lines []string
	for _, item := range items {
		if b, ok := item.(block); ok {
			lines = append(lines, s.layOut(b)...)
		} else if s.program != nil {
			s.above(lines)
			lines = nil
			s.program.Send(item)
		}
	}
	s.above(lines)
}

// above prints lines over the view. Bubble Tea garbles more of them at once than fit above it.
func (s *Screen) above(lines []string) {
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
