package app

import (
	"slices"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/text"
)

// mayBeOutside reports whether a program does a type's work on any of its rungs.
func mayBeOutside(t agenttypes.Type) bool {
	return slices.ContainsFunc(t.Rungs(), agenttypes.Type.Outside)
}

// limitNotices says which of a run's limits, checks and tools do not reach its outside agents.
func (s *Session) limitNotices() []string {
	var names []string
	for _, t := range s.usedTypes() {
		if mayBeOutside(t) {
			names = append(names, t.Name)
		}
	}
	if names == nil {
		return nil
	}
	who := "an outside agent (" + text.List(names) + ")"
	c := s.opts.Config
	shared := s.opts.Budget
	var notices []string
	if c.Limits.Cost > 0 || shared != nil && shared.Cost > 0 {
		notices = append(notices, "the cost limit cannot bind "+who+": it counts only what the program reports, once its turn is over; --timeout does bind it")
	}
	if c.Limits.Tokens > 0 || shared != nil && shared.Tokens > 0 {
		notices = append(notices, "the token limit cannot bind "+who+": it counts only what the program reports, once its turn is over; --timeout does bind it")
	}
	if len(c.Hooks.BeforeTool)+len(c.Hooks.AfterTool) > 0 {
		notices = append(notices, "the hooks before_tool and after_tool do not see the calls of "+who)
	}
	if len(s.opts.EditorServers) > 0 {
		notices = append(notices, "the editor's MCP servers do not reach "+who)
	}
	return notices
}
