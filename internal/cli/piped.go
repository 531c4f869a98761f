package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/rs/zerolog"

	"github.com/muster/muster/internal/files/textfile"
	"github.com/muster/muster/internal/text"
)

const (
	// pipePatience is how long a run waits for the first byte of a pipe. Many programs open one for a child, and never write.
	pipePatience = 2 * time.Second
	// sendInterval is the time between tries to give late input to a run that has not begun to listen.
	sendInterval = 50 * time.Millisecond
)

// pipedInput is text on standard input that comes beside a task.
type pipedInput struct {
	// begun is closed at its first text or its end, and ended once text and err are set.
	begun, ended chan struct{}
	text         string
	err          error
}

func readPiped(stdin io.Reader) *pipedInput {
	p := &pipedInput{begun: make(chan struct{}), ended: make(chan struct{})}
	go func() {
		defer close(p.ended)
		buffered := bufio.NewReader(stdin)
		hasText := awaitText(buffered)
		close(p.begun)
		if !hasText {
			return
		}
		p.text, p.err = textfile.ReadFrom("standard input", buffered)
		if p.text != "" { // a diff or a log may mix encodings, and the rest of it still serves
			p.err = nil
		}
	}()
	return p
}

// awaitText returns at the first byte that is not white space. It reports false if there is none, or if the input is closed, as by nohup.
func awaitText(r *bufio.Reader) bool {
	for n := 1; n <= r.Size(); n++ {
		start, err := r.Peek(n)
		if err != nil || !unicode.IsSpace(rune(start[n-1])) {
			return err == nil
		}
	}
	return true
}

// message returns the input as the model is told it, or "" if it is blank.
func (p *pipedInput) message() string {
	if strings.TrimSpace(p.text) == "" {
		return ""
	}
	return "This was piped in with the request:\n" + text.Fence(p.text)
}

// readTaskAndInput returns the task, with any text that is piped in beside it. If the pipe stays silent, it returns that too.
// A last argument of "-" waits for it, however long that takes.
func (inv *Invocation) readTaskAndInput(args []string, file string) (task string, late *pipedInput, err error) {
	waits := len(args) > 0 && args[len(args)-1] == "-" && (len(args) > 1 || file != "")
	if waits {
		args = args[:len(args)-1]
	}
	task, err = readTask(args, file, inv.Stdin)
	if err != nil {
		return "", nil, err
	}
	taskWasPiped := file == "-" || file == "/dev/stdin" || slices.Equal(args, []string{"-"})
	if taskWasPiped || inv.Stdin == nil || isTerminal(inv.Stdin) && !waits {
		return task, nil, nil
	}

	piped := readPiped(inv.Stdin)
	if !waits && !closesSoon(piped.begun) {
		inv.Note("nothing has come on standard input, so the run starts without it, and what comes later is sent as a message. " +
			"To wait for it, add - after the task; to skip it, add </dev/null")
		return task, piped, nil
	}
	if !closesSoon(piped.ended) {
		inv.Note("waiting for the end of standard input")
		<-piped.ended
	}
	if piped.err != nil {
		return "", nil, fmt.Errorf("read the text that was piped in: %w", piped.err)
	}
	return strings.TrimSpace(task + "\n\n" + piped.message()), nil, nil
}

func closesSoon(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	case <-time.After(pipePatience):
		return false
	}
}

// forward sends the input once it has ended, unless stop is called first. p may be nil.
func (p *pipedInput) forward(ctx context.Context, send func(string) bool, log zerolog.Logger) (stop func()) {
	if p == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var forwarding sync.WaitGroup
	forwarding.Go(func() {
		if err := p.sendWhenEnded(ctx, send); err != nil {
			log.Warn().Msgf("the agents did not get the text that was piped in: %v", err)
		}
	})
	return func() {
		cancel()
		forwarding.Wait()
	}
}

func (p *pipedInput) sendWhenEnded(ctx context.Context, send func(string) bool) error {
	select {
	case <-p.begun:
	case <-ctx.Done():
		return nil
	}
	for {
		select {
		case <-p.ended:
			if p.err != nil || p.message() == "" || send(p.message()) {
				return p.err
			}
		default:
		}
		select {
		case <-time.After(sendInterval):
		case <-ctx.Done():
			return errors.New("the run ended first; add - after the task to wait for it")
		}
	}
}
