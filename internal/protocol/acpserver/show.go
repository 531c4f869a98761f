package acpserver

import (
	"context"
	"slices"

	acp "github.com/coder/acp-go-sdk"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

func (s *Session) send(update acp.SessionUpdate) {
	// The last updates of interrupted work count too, and a failed write ends serving.
	_ = s.conn.SessionUpdate(context.WithoutCancel(s.ctx), acp.SessionNotification{SessionId: s.id, Update: update})
}

// Observe shows an event of a live run.
func (s *Session) Observe(e orchestrator.Event) { s.view.Observe(e) }

// Replay shows an event of a chat that is being loaded.
func (s *Session) Replay(e orchestrator.Event) { s.view.Replay(e) }

// EndReplay follows the last such event.
func (s *Session) EndReplay() { s.view.EndReplay() }

// EndWith makes a turn's answer its last words.
func (s *Session) EndWith(answer string) { s.view.EndWith(answer) }

// Say shows a paragraph of Markdown.
func (s *Session) Say(markdown string) {
	s.send(acp.UpdateAgentMessageText("\n\n" + text.Printable(markdown) + "\n\n"))
}

// Hide gives the patterns of sandbox.hide, whose files get no diff.
func (s *Session) Hide(patterns []string) { s.view.Hide(patterns) }

// Write shows the progress of something slow, such as the download of a model.
func (s *Session) Write(p []byte) (int, error) {
	s.send(acp.UpdateAgentThoughtText(text.Printable(string(p))))
	return len(p), nil
}

// offerCommands tells the editor of the commands, if they are news to it.
func (s *Session) offerCommands() {
	s.offering.Lock()
	defer s.offering.Unlock()
	commands := s.chat.Commands()
	if slices.Equal(commands, s.commands) {
		return
	}
	s.commands = commands
	var offered []acp.AvailableCommand
	for _, c := range commands {
		command := acp.AvailableCommand{Name: c.Name, Description: c.Does}
		if c.Hint != "" {
			command.Input = &acp.AvailableCommandInput{Unstructured: &acp.UnstructuredCommandInput{Hint: c.Hint}}
		}
		offered = append(offered, command)
	}
	s.send(acp.SessionUpdate{AvailableCommandsUpdate: &acp.SessionAvailableCommandsUpdate{AvailableCommands: offered}})
}
