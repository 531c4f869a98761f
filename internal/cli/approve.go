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

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/internal/ui/tui"
)

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// interactive reports whether there is somebody to ask. A batch never asks.
func (a *program) interactive() bool {
	return a.reports == nil && isTerminal(a.Stdin) && isTerminal(a.Stderr)
}

func (a *program) terminal() *asker {
	if a.asker == nil {
		a.asker = &asker{in: bufio.NewReader(a.Stdin), out: a.Stderr}
	}
	return a.asker
}

// approver returns who decides on commands, or nil if there is nobody to ask.
func (a *program) approver(v view) func(context.Context, app.Approval) bool {
	if !a.interactive() {
		return nil
	}
	q := a.terminal()
	q.screen = a.screen
	return func(ctx context.Context, request app.Approval) bool {
		if progress, ok := v.(*ui.Progress); ok {
			defer progress.Pause()()
		}
		return q.approve(ctx, request)
	}
}

// asker puts questions to the user, one at a time.
type asker struct {
	in  *bufio.Reader
	out io.Writer
	// screen, if set, has the terminal and takes the approvals.
	screen *tui.Screen
	// line is non-nil while a read is under way. A terminal read cannot be cancelled,
	// so the next question takes it over.
	line chan string

	all   bool
	rules []string // allowed for this run
}

// ask returns the answer in lower case.
func (q *asker) ask(ctx context.Context, question string) (string, error) {
	answer, err := q.read(ctx, question)
	return strings.ToLower(answer), err
}

func (q *asker) read(ctx context.Context, question string) (string, error) {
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
		return strings.TrimSpace(line), nil
	}
}

func (q *asker) approve(ctx context.Context, request app.Approval) bool {
	ruled := len(request.Rules) > 0
	if q.all || ruled && !slices.ContainsFunc(request.Rules, func(rule string) bool { return !slices.Contains(q.rules, rule) }) {
		return true
	}
	answer := q.askCommand(ctx, request)
	switch answer {
	case "a", "all":
		q.all = true
	case "r", "rule":
		q.rules = append(q.rules, request.Rules...)
		return ruled
	}
	return q.all || answer == "y" || answer == "yes"
}

// askCommand returns "" for no answer, which is a no.
func (q *asker) askCommand(ctx context.Context, request app.Approval) string {
	heading, command := fmt.Sprintf("%s wants to run this, and %s:", request.Agent, inFull(request.Reason)), inFull(request.Command)
	choices, rule := []string{"yes", "no", "all commands in this run"}, ""
	if len(request.Rules) > 0 {
		rule = inFull(strings.Join(request.Rules, ", "))
		choices = slices.Insert(choices, 2, "rule")
	}
	if q.screen != nil {
		question := tui.Question{Heading: heading, Detail: command, Prompt: "Allow " + request.Agent + " to run it?", Choices: choices}
		if rule != "" {
			question.Note = "The rule would allow " + rule + " for this run."
		}
		answer, _, _ := strings.Cut(q.screen.Ask(ctx, question).Choice, " ")
		return answer
	}
	if rule != "" {
		rule = "the [r]ule " + rule + " for this run, "
	}
	answer, _ := q.ask(ctx, fmt.Sprintf("\n%s\n    %s\nAllow it? [y]es, [N]o, %s[a]ll commands in this run: ", heading, strings.ReplaceAll(command, "\n", "\n    "), rule))
	return answer
}

// forget ends what was allowed for a run.
func (q *asker) forget() { q.all, q.rules = false, nil }

func (q *asker) askPlan(ctx context.Context) tui.Answer {
	answer, _ := q.read(ctx, "Carry out this plan? [y]es, [N]o, or say what to change: ") // no answer is a no
	if choice := planQuestion().Choice(answer); choice != "" {
		return tui.Answer{Choice: choice}
	}
	return tui.Answer{Text: answer}
}

// inFull spells out what a terminal would hide: the user must see all that is being allowed.
func inFull(s string) string {
	if text.Printable(s) != s {
		return strconv.Quote(s)
	}
	return s
}
