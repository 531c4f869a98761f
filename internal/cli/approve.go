package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sync/semaphore"
	"golang.org/x/term"

	"github.com/muster/muster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
)

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// approver returns who decides on commands, or nil if there is nobody to ask.
func (a *app) approver(yes bool, progress *ui.Progress) func(context.Context, muster.Approval) bool {
	switch {
	case yes:
		return func(context.Context, muster.Approval) bool { return true }
	case isTerminal(a.Stdin) && isTerminal(a.Stderr):
		return newAsker(a.Stdin, a.Stderr, progress).approve
	}
	return nil
}

// asker puts one question at a time to the user, and never the same one twice.
type asker struct {
	in       *bufio.Reader
	out      io.Writer
	progress *ui.Progress

	turn    *semaphore.Weighted // guards the fields below
	all     bool
	answers map[string]bool
	// line is non-nil while a read is under way. A terminal read cannot be cancelled,
	// so the next question takes it over.
	line chan string
}

func newAsker(in io.Reader, out io.Writer, progress *ui.Progress) *asker {
	return &asker{in: bufio.NewReader(in), out: out, progress: progress, turn: semaphore.NewWeighted(1), answers: map[string]bool{}}
}

func (q *asker) approve(ctx context.Context, request muster.Approval) bool {
	if q.turn.Acquire(ctx, 1) != nil {
		return false
	}
	defer q.turn.Release(1)
	if answer, ok := q.answers[request.Command]; ok || q.all {
		return answer || !ok
	}
	defer q.progress.Pause()()
	shown := request.Command
	if text.Printable(shown) != shown {
		shown = strconv.Quote(shown) // the user must see all that would run
	}
	fmt.Fprintf(q.out, "\n%s wants to run:\n    %s\nAllow it? [y]es, [N]o, [a]ll commands in this run: ", request.Agent, strings.ReplaceAll(shown, "\n", "\n    "))
	if q.line == nil {
		q.line = make(chan string, 1)
		go func(line chan<- string) {
			s, _ := q.in.ReadString('\n')
			line <- s
		}(q.line)
	}
	select {
	case <-ctx.Done():
		fmt.Fprintln(q.out)
		return false
	case line := <-q.line:
		answer := strings.ToLower(strings.TrimSpace(line))
		q.line, q.all = nil, answer == "a" || answer == "all"
		q.answers[request.Command] = q.all || answer == "y" || answer == "yes"
		return q.answers[request.Command]
	}
}
