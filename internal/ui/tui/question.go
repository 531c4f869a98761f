package tui

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/orchestrator"
)

const (
	// Skip is what the user types to leave an agent's question to its assumption.
	Skip = "/skip"
	// maxOption is as much of an option as stays in view. It is printed in full above.
	maxOption = 30
)

// Question is put to the user at the prompt. An answer is typed and ends with Enter, so no
// single key decides, and only what was begun after the question appeared can be one.
type Question struct {
	// Heading, Detail and Note are printed in full, and Prompt stays in view.
	Heading, Detail, Note, Prompt string
	// Choices are each chosen by their first word or letter.
	Choices []string
	// Free, if set, says what any other text does, and makes that an answer too. Otherwise
	// such text is a message in a chat, and refused elsewhere.
	Free string
	// Agent is set if Detail is a command, and says who wants to run it.
	Agent string

	// fromAgent marks an [AgentQuestion], whose options are chosen by number.
	fromAgent bool
	options   []string
}

// AgentQuestion returns the top agent's question. Its answer is always text, which is empty if the user skips it.
// In a chat, words of the user's own go as a message, which steers the workers and answers the question too.
func AgentQuestion(q orchestrator.Question) Question {
	detail := []string{q.Text}
	for i, choice := range q.Choices {
		detail = append(detail, fmt.Sprintf("%d. %s", i+1, choice))
	}
	return Question{
		Heading:   "The agent has a question:",
		Detail:    strings.Join(detail, "\n"),
		Note:      "Without an answer, it assumes: " + q.Assume,
		Prompt:    q.Text,
		fromAgent: true,
		options:   q.Choices,
	}
}

// Pick returns the answer to an [AgentQuestion] that typed stands for: an option, "" for [Skip], or else typed itself.
func (q Question) Pick(typed string) string {
	if typed == Skip {
		return ""
	}
	if n, err := strconv.Atoi(typed); err == nil && n >= 1 && n <= len(q.options) {
		return q.options[n-1]
	}
	return typed
}

// Answer is a choice, or else free text. Both are empty if the question was dismissed.
type Answer struct{ Choice, Text string }

// asked is a question that waits for its answer.
type asked struct {
	Question
	answer chan Answer
}

// withdrawnMsg takes a question back.
type withdrawnMsg struct{ *asked }

// Ask waits for an answer, or for ctx to end. It needs a keyboard.
// If calls overlap, an [AgentQuestion] gives way to the others.
func (s *Screen) Ask(ctx context.Context, q Question) Answer {
	if q.Heading != "" {
		s.print(func(width int) []string {
			lines := hang(yellow.on("? "), bold.on(clean(q.Heading)), width)
			detail := hardWrap(clean(q.Detail), width-4)
			if q.fromAgent { // it is prose, and not a command or a diff
				detail = wrap(clean(q.Detail), width-4)
			}
			lines = append(lines, prefixed("    ", "    ", detail)...)
			if q.Note != "" {
				lines = append(lines, indented(faint, width, q.Note)...)
			}
			return spaced(lines)
		})
		s.postMessage(q.alert())
	}
	a := &asked{Question: q, answer: make(chan Answer, 1)}
	s.postMessage(a)
	select {
	case answer := <-a.answer:
		return answer
	case <-ctx.Done():
	case <-s.ended:
	}
	s.postMessage(withdrawnMsg{asked: a})
	return Answer{}
}

// Choice returns the choice that typed names, or "".
func (q Question) Choice(typed string) string {
	for _, c := range q.Choices {
		word, _, _ := strings.Cut(c, " ")
		if strings.EqualFold(typed, word) || strings.EqualFold(typed, c[:1]) {
			return c
		}
	}
	return ""
}

func (q Question) alert() alert {
	if q.fromAgent {
		return "a question waits for your answer"
	}
	return "an approval waits for you"
}

func (q Question) view(width int) []string {
	var choices []string
	if q.fromAgent {
		for i, option := range q.options {
			choices = append(choices, bold.on(fmt.Sprintf("[%d] ", i+1))+truncate(oneLine(option), maxOption))
		}
		lines := []string{yellow.on("? ") + oneLine(q.Prompt)}
		if len(choices) > 0 {
			lines = append(lines, hang("  ", strings.Join(choices, ", "), width)...)
		}
		return lines
	}
	for _, c := range q.Choices {
		choices = append(choices, bold.on("["+c[:1]+"]")+c[1:])
	}
	if q.Free != "" {
		choices = append(choices, "or "+q.Free)
	}
	return hang(yellow.on("? "), oneLine(q.Prompt)+"  "+strings.Join(choices, ", "), width)
}

// pickQuestion chooses the waiting question that has the prompt. An agent's gives way to any other, and to an open worker.
func (m *model) pickQuestion() {
	var next *asked
	if i := slices.IndexFunc(m.waiting, func(a *asked) bool { return !a.fromAgent }); i >= 0 {
		next = m.waiting[i]
	} else if len(m.waiting) > 0 && m.panel == nil {
		next = m.waiting[0]
	}
	if next != m.question {
		m.question = next
		m.draftIsOlder = next != nil && !m.editor.empty()
	}
	if !m.typing() {
		m.editor.take()
	}
}

// answer closes a question, if it still waits.
func (m *model) answer(q *asked, a Answer) {
	i := slices.Index(m.waiting, q)
	if i < 0 {
		return
	}
	q.answer <- a
	m.waiting = slices.Delete(m.waiting, i, i+1)
	m.pickQuestion()
	if m.setAside != "" && m.typing() {
		m.editor.prepend(m.setAside)
		m.draftIsOlder = m.question != nil
	}
	m.setAside = ""
}
