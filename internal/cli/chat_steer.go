package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/orchestrator"
)

// sendInbox passes waiting messages to all agents of the turn that is under way, for as long as it takes them.
func (c *chat) sendInbox(ctx context.Context, session *app.Session) {
	var waiting []string
	listening := ctx.Err() == nil
	for _, message := range c.inbox {
		if !listening || c.isSkill(message) { // a skill is loaded only by the message that begins a turn
			waiting = append(waiting, message)
			continue
		}
		listening = session.Send(message)
		if listening {
			c.display.Note("Sent. All agents read it before they change anything more.")
		} else {
			waiting = append(waiting, message)
		}
	}
	c.inbox = waiting
}

// send is /send ID TEXT.
func (c *chat) send(_ context.Context, args string) error {
	words := strings.Fields(args)
	if len(words) < 2 {
		return fmt.Errorf("name a worker and a message: /send ID TEXT. %s, and a plain message goes to all agents", c.howToFindID())
	}
	id := words[0]
	if err := c.give(orchestrator.Order{Agent: id, Text: strings.TrimPrefix(args, id)}); err != nil {
		return err
	}
	c.display.Note("Sent to %s alone.", id)
	return nil
}

// stop is /stop ID.
func (c *chat) stop(_ context.Context, id string) error {
	if len(strings.Fields(id)) != 1 || id == orchestrator.TopAgent {
		return fmt.Errorf("name one worker: /stop ID. %s, and %s stops all agents", c.howToFindID(), c.stopKey())
	}
	if err := c.give(orchestrator.Order{Agent: id, Stop: true}); err != nil {
		return err
	}
	c.display.Note("Told %s to stop. Its edits are kept, and the others go on.", id)
	return nil
}

func (c *chat) howToFindID() string {
	if c.onTerminal() {
		return "Tab completes the id"
	}
	return "/agents lists the ids"
}

func (c *chat) give(order orchestrator.Order) error {
	err := c.session.Load().Give(order)
	if errors.Is(err, orchestrator.ErrNotListening) {
		return errors.New("no agent is at work; a plain message starts a turn")
	}
	return err
}
