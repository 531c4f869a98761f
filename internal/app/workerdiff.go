package app

import "context"

// Diff returns what an agent of the run under way has changed and not yet landed, as a unified diff without
// private files and secrets. It is safe at any time, from any goroutine. See [orchestrator.Inbox.Diff].
func (s *Session) Diff(ctx context.Context, agent string) (patch string, err error) {
	return s.inbox.Diff(ctx, agent)
}
