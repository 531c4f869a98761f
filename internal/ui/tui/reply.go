package tui

import (
	"strings"

	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// reply is what the top agent is saying.
type reply struct {
	// text is its latest text that has not been printed, and complete says that its stream has ended.
	text     []byte
	complete bool
	// lastPrinted is the latest text that went to the scrollback.
	lastPrinted string
	// answered says that its last message had no calls, and so may be the answer.
	answered bool
}

// followReply collects the top agent's text, and returns what is ready to be printed.
func (b *board) followReply(e orchestrator.Event) []block {
	if e.Agent != orchestrator.TopAgent {
		return nil
	}
	switch {
	case e.Type == orchestrator.EventText:
		printed := b.flushCompleteReply()
		b.reply.text = append(b.reply.text, e.Text...)
		return printed
	case e.Type == orchestrator.EventUsage && !b.reply.complete:
		b.reply.text = nil // the stream broke off, and starts again
	case e.Type == orchestrator.EventMessage && e.Message.Role == workers.RoleAssistant:
		printed := b.flushCompleteReply()
		b.reply.text = []byte(e.Message.Text)
		b.reply.complete = true
		b.reply.answered = len(e.Message.Calls) == 0
		if b.chat || !b.reply.answered {
			printed = append(printed, b.flushReply()...)
		}
		return printed
	case e.Type == orchestrator.EventMessage && e.Message.Role == workers.RoleUser:
		b.reply.answered = false
		return b.flushReply()
	}
	return nil
}

func (b *board) flushCompleteReply() []block {
	if !b.reply.complete {
		return nil
	}
	return b.flushReply()
}

// flushReply moves the reply's text from the view to the scrollback.
func (b *board) flushReply() []block {
	text := strings.TrimSpace(string(b.reply.text))
	b.reply.text = nil
	b.reply.complete = false
	if text == "" {
		return nil
	}
	b.reply.lastPrinted = text
	noColour := b.noColour // a block runs without the lock, so it must not read the board
	return []block{func(width int) []string { return spaced(markdown(text, width, noColour)) }}
}
