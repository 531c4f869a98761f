package tui

import (
	"context"
	"strings"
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

// Ask waits for an answer, or for ctx to end. It needs a keyboard, and calls must not overlap.
func (s *Screen) Ask(ctx context.Context, q Question) Answer {
	if q.Heading != "" {
		s.print(func(width int) []string {
			lines := hang(yellow.on("? "), bold.on(clean(q.Heading)), width)
			detail := hardWrap(clean(q.Detail), width-4)
			lines = append(lines, prefixed("    ", "    ", detail)...)
			if q.Note != "" {
				lines = append(lines, indented(faint, width, q.Note)...)
			}
			return spaced(lines)
		})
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

func (q Question) view(width int) []string {
	var choices []string
	for _, c := range q.Choices {
		choices = append(choices, bold.on("["+c[:1]+"]")+c[1:])
	}
	if q.Free != "" {
		choices = append(choices, "or "+q.Free)
	}
	return hang(yellow.on("? "), oneLine(q.Prompt)+"  "+strings.Join(choices, ", "), width)
}
