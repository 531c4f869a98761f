package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui/tui"
)

// asker puts questions to the user, one at a time.
type asker struct {
	in  *bufio.Reader
	out io.Writer
	// ask, if set, takes the place of plain lines. It is that of a screen, which controls the terminal, or of an editor.
	ask func(context.Context, tui.Question) tui.Answer
	// pendingLine is non-nil while a read is under way. A terminal read cannot be cancelled,
	// so the next question takes it over.
	pendingLine chan string
	// withdrawn says that the pending line was begun for a question which is no longer asked.
	withdrawn bool

	// These are what the user has allowed for this run.
	allowsAll    bool
	allowedRules []string
}

func newAsker(in io.Reader, out io.Writer) *asker {
	return &asker{in: bufio.NewReader(in), out: out}
}

// read prints a question, and returns the line that answers it.
func (q *asker) read(ctx context.Context, question string) (string, error) {
	if q.withdrawn { // a late "yes" must not approve something else
		q.withdrawn = false
		if _, err := q.read(ctx, q.beforeNextQuestion()); err != nil {
			return "", err
		}
	}
	fmt.Fprint(q.out, question)
	if q.pendingLine == nil {
		q.pendingLine = make(chan string, 1)
		go func(pending chan<- string) {
			line, _ := q.in.ReadString('\n') // the end of the input is an empty answer
			pending <- line
		}(q.pendingLine)
	}
	select {
	case <-ctx.Done():
		fmt.Fprintln(q.out)
		q.withdrawn = true
		return "", ctx.Err()
	case line := <-q.pendingLine:
		q.pendingLine = nil
		return strings.TrimSpace(line), nil
	}
}

func (q *asker) beforeNextQuestion() string {
	if len(q.pendingLine) > 0 {
		return ""
	}
	return "(The earlier question is closed. Press Enter for this one.) "
}

// choose asks on the screen, or without one in plain lines that end with plainPrompt. No answer is an empty one.
func (q *asker) choose(ctx context.Context, question tui.Question, plainPrompt string) tui.Answer {
	if q.ask != nil {
		return q.ask(ctx, question)
	}
	if question.Heading != "" {
		if isTerminal(q.out) {
			fmt.Fprint(q.out, tui.Bell)
		}
		fmt.Fprintf(q.out, "\n%s\n    %s\n", question.Heading, indent(question.Detail, "    "))
	}
	typed, _ := q.read(ctx, plainPrompt)
	if choice := question.Choice(typed); choice != "" {
		return tui.Answer{Choice: choice}
	}
	return tui.Answer{Text: typed}
}

// approve reports whether a command may run. It asks, unless an earlier answer covers the command.
func (q *asker) approve(ctx context.Context, request app.Approval) bool {
	isNew := func(rule string) bool { return !slices.Contains(q.allowedRules, rule) }
	covered := len(request.Rules) > 0 && !slices.ContainsFunc(request.Rules, isNew)
	if q.allowsAll || covered {
		return true
	}
	const allCommands = "all commands in this run"
	question := tui.Question{
		Heading: fmt.Sprintf("%s wants to run this, and %s:", request.Agent, quoteIfUnprintable(request.Reason)),
		Detail:  quoteIfUnprintable(request.Command),
		Prompt:  "Allow " + request.Agent + " to run it?",
		Choices: []string{"yes", "no", allCommands},
		Agent:   request.Agent,
	}
	plainRule := ""
	if rules := quoteIfUnprintable(strings.Join(request.Rules, ", ")); rules != "" {
		question.Choices = slices.Insert(question.Choices, 2, "rule")
		question.Note = "The rule would allow " + rules + " for this run."
		plainRule = "the [r]ule " + rules + " for this run, "
	}
	answer := q.choose(ctx, question, "Allow it? [y]es, [N]o, "+plainRule+"[a]ll commands in this run: ")
	switch answer.Choice {
	case allCommands:
		q.allowsAll = true
		return true
	case "rule":
		q.allowedRules = append(q.allowedRules, request.Rules...)
		return true
	default:
		return answer.Choice == "yes"
	}
}

// maxDiffLines is as much of a diff as fits a terminal with its question.
const maxDiffLines = 30

// allowWeakening asks whether a change may remove or loosen tests. No answer is a no.
func (q *asker) allowWeakening(ctx context.Context, what, diff string) bool {
	lines := strings.Split(strings.TrimSpace(text.Printable(diff)), "\n")
	if rest := len(lines) - maxDiffLines; rest > 0 {
		lines = append(lines[:maxDiffLines], "and "+text.Count(rest, "more line"))
	}
	question := tui.Question{
		Heading: text.Printable(what),
		Detail:  strings.Join(lines, "\n"),
		Prompt:  "Is that what you asked for?",
		Choices: []string{"yes", "no"},
	}
	return q.choose(ctx, question, question.Prompt+" [y]es, [N]o: ").Choice == "yes"
}

// forget ends what was allowed for a run.
func (q *asker) forget() {
	q.allowsAll = false
	q.allowedRules = nil
}

func planQuestion() tui.Question {
	return tui.Question{Prompt: "Carry out this plan?", Choices: []string{"yes", "no"}, Free: "say what to change"}
}

// quoteIfUnprintable spells out what a terminal would hide: the user must see all that is being allowed.
func quoteIfUnprintable(s string) string {
	if text.Printable(s) != s {
		return strconv.Quote(s)
	}
	return s
}
