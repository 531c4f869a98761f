package acpclient

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/muster/muster/internal/text"
)

// running is a process whose streams have become channels, so that no read or write can block the client.
type running struct {
	*Process
	// lines has its standard output. It is unbuffered, so a fast program waits for muster.
	lines chan []byte
	// overlong says that lines was closed at a line over the limit.
	overlong atomic.Bool
	input    chan []byte
	// writingSince is when the write that is under way began, or nil.
	writingSince   atomic.Pointer[time.Time]
	stdout, stderr tail
	stderrEnded    chan struct{}
	// Once exited is closed, code is the exit code.
	exited chan struct{}
	code   int
	// unwanted is closed when nobody reads lines any more.
	unwanted chan struct{}
	group    sync.WaitGroup
}

func watch(process *Process, maxLine int) *running {
	r := &running{
		Process:     process,
		lines:       make(chan []byte),
		input:       make(chan []byte, maxWaiting),
		stderrEnded: make(chan struct{}),
		exited:      make(chan struct{}),
		unwanted:    make(chan struct{}),
	}
	r.group.Go(func() { r.read(maxLine) })
	r.group.Go(r.write)
	r.group.Go(func() {
		defer close(r.stderrEnded)
		_, _ = io.Copy(&r.stderr, r.Stderr) // It fails only when Kill closes the stream.
	})
	r.group.Go(func() {
		defer close(r.exited)
		r.code = r.Wait()
	})
	return r
}

func (r *running) read(maxLine int) {
	defer close(r.lines)
	scanner := bufio.NewScanner(io.TeeReader(r.Stdout, &r.stdout))
	scanner.Buffer(make([]byte, 64<<10), maxLine)
	for scanner.Scan() {
		select {
		case r.lines <- bytes.Clone(scanner.Bytes()):
		case <-r.unwanted:
		}
	}
	r.overlong.Store(errors.Is(scanner.Err(), bufio.ErrTooLong))
}

// write ignores errors: a program that has closed its input either exits or falls silent, which says more.
func (r *running) write() {
	for line := range r.input {
		r.writingSince.Store(new(time.Now()))
		_, _ = r.Stdin.Write(line)
		r.writingSince.Store(nil)
	}
	_ = r.Stdin.Close()
}

// deafFor returns how long the program has left a message unread that is too large for the pipe.
func (r *running) deafFor() time.Duration {
	since := r.writingSince.Load()
	if since == nil {
		return 0
	}
	return time.Since(*since)
}

// stop closes the program's input, gives it grace to save its session and exit, and kills what is left. Call it once.
func (r *running) stop(grace time.Duration) error {
	close(r.unwanted)
	close(r.input)
	closedWithin(r.exited, grace)
	err := r.Kill()
	freed := make(chan struct{})
	go func() {
		r.group.Wait()
		close(freed)
	}()
	// A process that survived may hold the streams for ever.
	closedWithin(freed, killWait)
	return err
}

func closedWithin(channel <-chan struct{}, limit time.Duration) bool {
	select {
	case <-channel:
		return true
	case <-time.After(limit):
		return false
	}
}

// tail keeps the end of what is written to it, and counts the bytes. It is safe for concurrent use.
type tail struct {
	mu    sync.Mutex
	end   []byte
	count atomic.Int64
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.count.Add(int64(len(p)))
	t.end = append(t.end, p[max(0, len(p)-excerptBytes):]...)
	t.end = t.end[max(0, len(t.end)-excerptBytes):]
	return len(p), nil
}

// String returns the last lines, safe for a terminal.
func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	end := t.end
	if len(end) == excerptBytes { // Its first word may be the rest of a secret, which could not be hidden.
		end = bytes.TrimLeftFunc(end, func(r rune) bool { return !unicode.IsSpace(r) })
	}
	lines := strings.Split(strings.TrimSpace(text.Printable(string(end))), "\n")
	return strings.Join(lines[max(0, len(lines)-12):], "\n")
}
