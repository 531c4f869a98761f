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
	// screen, if set, controls the terminal, so approvals are asked there.
	screen *tui.Screen
	// pendingLine is non-nil while a read is under way. A terminal read cannot be cancelled,
	// so the next question takes it over.
	pendingLine chan string

	// These are what the user has allowed for this run.
	allowsAll    bool
	allowedRules []string
}

func newAsker(in io.Reader, out io.Writer) *asker {
	return &asker{in: bufio.NewReader(in), out: out}
}

// ask returns the answer in lower case.
func (q *asker) ask(ctx context.Context, question string) (string, error) {
	answer, err := q.read(ctx, question)
	return strings.ToLower(answer), err
}

func (q *asker) read(ctx context.Context, question string) (string, error) {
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
		return "", ctx.Err()
	case line := <-q.pendingLine:
		q.pendingLine = nil
		return strings.TrimSpace(line), nil
	}
}

func isYes(answer string) bool {
	return answer == "y" || answer == "yes"
}

// approve reports whether a command may run. It asks, unless an earlier answer covers the command.
func (q *asker) approve(ctx context.Context, request app.Approval) bool {
	isNew := func(rule string) bool { return !slices.Contains(q.allowedRules, rule) }
	covered := len(request.Rules) > 0 && !slices.ContainsFunc(request.Rules, isNew)
	if q.allowsAll || covered {
		return true
	}
	answer := q.askCommand(ctx, request)
	switch answer {
	case "a", "all":
		q.allowsAll = true
		return true
	case "r", "rule":
		q.allowedRules = append(q.allowedRules, request.Rules...)
		return len(request.Rules) > 0
	default:
		return isYes(answer)
	}
}

// askCommand returns "" for no answer, which is a no.
func (q *asker) askCommand(ctx context.Context, request app.Approval) string {
	heading := fmt.Sprintf("%s wants to run this, and %s:", request.Agent, quoteIfUnprintable(request.Reason))
	command := quoteIfUnprintable(request.Command)
	rules := quoteIfUnprintable(strings.Join(request.Rules, ", "))

	if q.screen != nil {
		question := tui.Question{
			Heading: heading,
			Detail:  command,
			Prompt:  "Allow " + request.Agent + " to run it?",
			Choices: []string{"yes", "no", "all commands in this run"},
		}
		if rules != "" {
			question.Choices = slices.Insert(question.Choices, 2, "rule")
			question.Note = "The rule would allow " + rules + " for this run."
		}
		answer := q.screen.Ask(ctx, question)
		firstWord, _, _ := strings.Cut(answer.Choice, " ")
		return firstWord
	}

	ruleChoice := ""
	if rules != "" {
		ruleChoice = "the [r]ule " + rules + " for this run, "
	}
	question := fmt.Sprintf("\n%s\n    %s\nAllow it? [y]es, [N]o, %s[a]ll commands in this run: ", heading, indent(command, "    "), ruleChoice)
	answer, _ := q.ask(ctx, question)
	return answer
}

// maxDiffLines is as much of a diff as fits a terminal with its question.
const maxDiffLines = 30

// allowWeakening asks whether a change may remove or loosen tests. No answer is a no.
func (q *asker) allowWeakening(ctx context.Context, what, diff string) bool {
	what = text.Printable(what)
	lines := strings.Split(strings.TrimSpace(text.Printable(diff)), "\n")
	if rest := len(lines) - maxDiffLines; rest > 0 {
		lines = append(lines[:maxDiffLines], "and "+text.Count(rest, "more line"))
	}
	diff = strings.Join(lines, "\n")
	if q.screen != nil {
		question := tui.Question{Heading: what, Detail: diff, Prompt: "Is that what you asked for?", Choices: []string{"yes", "no"}}
		return q.screen.Ask(ctx, question).Choice == "yes"
	}
	answer, _ := q.ask(ctx, fmt.Sprintf("\n%s\n    %s\nIs that what you asked for? [y]es, [N]o: ", what, indent(diff, "    ")))
	return isYes(answer)
}

// forget ends what was allowed for a run.
func (q *asker) forget() {
	q.allowsAll = false
	q.allowedRules = nil
}

func planQuestion() tui.Question {
	return tui.Question{Prompt: "Carry out this plan?", Choices: []string{"yes", "no"}, Free: "say what to change"}
}

// askPlan asks [planQuestion] without a screen.
func (q *asker) askPlan(ctx context.Context) tui.Answer {
	answer, _ := q.read(ctx, "Carry out this plan? [y]es, [N]o, or say what to change: ") // no answer is a no
	if choice := planQuestion().Choice(answer); choice != "" {
		return tui.Answer{Choice: choice}
	}
	return tui.Answer{Text: answer}
}

// quoteIfUnprintable spells out what a terminal would hide: the user must see all that is being allowed.
func quoteIfUnprintable(s string) string {
	if text.Printable(s) != s {
		return strconv.Quote(s)
	}
	return s
}
