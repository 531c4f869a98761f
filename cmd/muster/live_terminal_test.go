//go:build unix

package main

import (
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// patience is how long a test waits for something to appear before it gives up.
const patience = 30 * time.Second

// terminal is a process on a pseudo-terminal, with an emulator that shows what a user would see.
type terminal struct {
	*process
	keyboard, tty *os.File
	modes         *term.State
	changed       chan struct{}

	mu     sync.Mutex
	screen *vt.Emulator
	raw    strings.Builder
}

// onTerminal prepares p to run on a terminal. A test may redirect a stream before open.
func onTerminal(p *process, width, height int) *terminal {
	p.t.Helper()
	keyboard, tty, err := pty.Open()
	if err != nil {
		p.t.Skipf("no pseudo-terminal: %v", err)
	}
	t := &terminal{process: p, keyboard: keyboard, tty: tty, screen: vt.NewEmulator(width, height), changed: make(chan struct{}, 1)}
	t.resize(width, height)
	if t.modes, err = term.GetState(int(keyboard.Fd())); err != nil {
		p.t.Fatal(err)
	}
	p.Stdin, p.Stdout, p.Stderr = tty, tty, tty
	p.Env = append(p.Env, "TERM=xterm-256color")
	p.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 2}
	return t
}

func (t *terminal) open() *terminal {
	t.start()
	_ = t.tty.Close() // the process has its own
	var wg sync.WaitGroup
	wg.Go(func() { // the emulator's answers to queries, which it waits to have read
		for buffer := make([]byte, 256); ; {
			n, err := t.screen.Read(buffer)
			if err != nil {
				return
			}
			_, _ = t.keyboard.Write(buffer[:n]) // the process may have ended
		}
	})
	wg.Go(func() {
		_, _ = io.Copy(t, t.keyboard) // it ends with the process
		close(t.changed)
		_ = t.screen.InputPipe().(io.Closer).Close()
	})
	t.t.Cleanup(func() {
		wg.Wait()
		_ = t.keyboard.Close()
	})
	return t
}

func (t *terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.raw.Write(p)
	select {
	case t.changed <- struct{}{}:
	default:
	}
	return t.screen.Write(p)
}

func (t *terminal) resize(width, height int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.screen.Resize(width, height)
	if err := pty.Setsize(t.keyboard, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}); err != nil {
		t.t.Fatal(err)
	}
}

// text is the scrollback and the screen.
func (t *terminal) text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var b strings.Builder
	for _, line := range t.screen.Scrollback().Lines() {
		b.WriteString(line.String() + "\n")
	}
	return b.String() + t.screen.String()
}

// sees waits until the terminal shows all of wants, in order.
func (t *terminal) sees(wants ...string) *terminal {
	t.t.Helper()
	for timeout, open := time.After(patience), true; ; {
		rest, found := t.text(), true
		for _, want := range wants {
			if _, rest, found = strings.Cut(rest, want); !found {
				break
			}
		}
		if found {
			return t
		}
		if !open {
			t.t.Fatalf("want %q on:\n%s", wants, t.text())
		}
		select {
		case _, open = <-t.changed:
		case <-timeout:
			open = false
		}
	}
}

func (t *terminal) press(keys string) *terminal {
	t.t.Helper()
	if _, err := t.keyboard.WriteString(keys); err != nil {
		t.t.Fatal(err)
	}
	return t
}

func (t *terminal) enter(line string) *terminal { return t.press(line + "\r") }

// ends checks the exit code, and that the terminal is as it was.
func (t *terminal) ends(code int) *terminal {
	t.t.Helper()
	for timeout, open := time.After(patience), true; open; {
		select {
		case _, open = <-t.changed:
		case <-timeout:
			t.t.Fatalf("it has not ended:\n%s", t.text())
		}
	}
	t.stderr.WriteString(t.text())
	t.exits(code)
	modes, err := term.GetState(int(t.keyboard.Fd()))
	if err == nil && *modes != *t.modes || t.screen.CursorHidden() {
		t.t.Errorf("the terminal was not restored:\n%s", t.text())
	}
	fixture.Lacks(t.t, t.raw.String(), "\x1b[?1049h")
	return t
}

// gate holds back the replies of a script until it is opened.
type gate chan struct{}

func (g gate) hold(r *s.Request) {
	select {
	case <-g:
	case <-r.Context().Done():
	}
}

// sibling is another command in the same project and home.
func (p *process) sibling(server *s.Server, args ...string) *process {
	next := command(p.t, server, nil, args...)
	next.Dir, next.Env = p.Dir, p.Env
	return next
}

const askForTouch = "permissions: {ask: ['bash(touch *)']}"

func fileIs(t *testing.T, dir, name, want string) {
	t.Helper()
	if got := fixture.Read(dir, name); got != want {
		t.Errorf("%s = %q, want %q", name, got, want)
	}
}
