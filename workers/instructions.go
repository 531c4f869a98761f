package workers

import (
	"slices"
	"strings"
)

// standingInstructions returns what to put after the line that replaces an old result.
// It leaves to a summary those that were too long to show whole.
func (m Message) standingInstructions() string {
	if m.Instructions == "" || !strings.Contains(m.Text, m.Instructions) {
		return ""
	}
	return "\n\n" + m.Instructions
}

// instructionsWithin returns the newest instructions that fit in room tokens, and the first line of each of the others.
func (c *Conversation) instructionsWithin(room int) []string {
	texts := slices.Clone(c.instructions)
	for i, text := range slices.Backward(texts) {
		if countTokens(text) > room {
			heading, _, _ := strings.Cut(text, "\n")
			texts[i] = heading + "\n[They no longer fit. Read their file again if you need them.]"
		}
		room -= countTokens(texts[i])
	}
	return texts
}
