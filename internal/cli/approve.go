package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/muster/muster"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
)

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// width is that of the terminal on standard error.
func (a *app) width() int {
	if f, ok := a.Stderr.(*os.File); ok {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil && width > 0 {
			return width
		}
	}
	return 80
}

// interactive reports whether there is somebody to ask. A batch never asks.
func (a *app) interactive() bool {
	return a.reports == nil && isTerminal(a.Stdin) && isTerminal(a.Stderr)
}

func (a *app) terminal() *asker {
	if a.asker == nil {
		a.asker = &asker{in: bufio.NewReader(a.Stdin), out: a.Stderr}
	}
	return a.asker
}

// approver returns who decides on commands, or nil if there is nobody to ask.
func (a *app) approver(progress *ui.Progress) func(context.Context, muster.Approval) bool {
	if !a.interactive() {
		return nil
	}
	return func(ctx context.Context, request muster.Approval) bool {
		defer progress.Pause()()
		return a.terminal().approve(ctx, request)
	}
}

// asker puts questions to the user, one at a time.
type asker struct {
	in  *bufio.Reader
	out io.Writer
	// line is non-nil while a read is under way. A terminal read cannot be cancelled,
	// so the next question takes it over.
	line chan string

	all   bool
	rules []string // allowed for this run
}

// ask returns the answer in lower case.
func (q *asker) ask(ctx context.Context, question string) (string, error) {
	fmt.Fprint(q.out, question)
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
		return "", ctx.Err()
	case line := <-q.line:
		q.line = nil
		return strings.ToLower(strings.TrimSpace(line)), nil
	}
}

func (q *asker) approve(ctx context.Context, request muster.Approval) bool {
	ruled := len(request.Rules) > 0
	if q.all || ruled && !slices.ContainsFunc(request.Rules, func(rule string) bool { return !slices.Contains(q.rules, rule) }) {
		return true
	}
	choices := "[y]es, [N]o, "
	if ruled {
		choices += "the [r]ule " + inFull(strings.Join(request.Rules, ", ")) + " for this run, "
	}
	answer, _ := q.ask(ctx, fmt.Sprintf("\n%s wants to run this, and %s:\n    %s\nAllow it? %s[a]ll commands in this run: ",
		request.Agent, inFull(request.Reason), strings.ReplaceAll(inFull(request.Command), "\n", "\n    "), choices)) // no answer is a no
	switch answer {
	case "a", "all":
		q.all = true
	case "r", "rule":
		q.rules = append(q.rules, request.Rules...)
		return ruled
	}
	return q.all || answer == "y" || answer == "yes"
}

// inFull spells out what a terminal would hide: the user must see all that is being allowed.
func inFull(s string) string {
	if text.Printable(s) != s {
		return strconv.Quote(s)
	}
	return s
}
