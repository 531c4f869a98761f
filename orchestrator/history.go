package orchestrator

import (
	"cmp"
	"fmt"

	"github.com/muster/muster/workers"
)

// History is a [State] with all that [Resume] needs: each conversation, and how far each task has come.
// The zero value is empty. It serves one Resume.
type History struct {
	State
	progress progress
	memories map[string]*memory // by agent
}

// memory is what one agent's worker takes over from an earlier process.
type memory struct {
	conversation workers.Conversation
	// shared is the [workers.Worker.Shared] of the conversation.
	shared int
	skills []LoadedSkill
}

// Apply folds one event into h.
func (h *History) Apply(e Event) {
	if h.progress == nil {
		h.progress = progress{}
		h.memories = map[string]*memory{}
	}
	h.State.Apply(e)
	h.progress.apply(e)
	switch {
	case e.Agent == "":
		return
	case e.Type == EventItem:
		dropTree(h.memories, e.Agent)
		return
	case e.Type == EventEscalated || h.memories[e.Agent] == nil:
		h.memories[e.Agent] = &memory{}
	}
	m := h.memories[e.Agent]
	m.shared = cmp.Or(e.Shared, m.shared)
	if e.Skills != nil {
		m.skills = e.Skills
	}
	m.conversation.Apply(workers.Event{Message: e.Message, Why: e.Why, Reason: e.Text, Usage: e.Usage, Call: e.Call, Compaction: e.Compaction})
}

// restore rebuilds the tree of agents, and returns the top one. root is the parent of a leader's workers, or nil.
func (r *run) restore(h *History, root *agent) (*agent, error) {
	agents := map[string]*agent{"": root}
	for _, state := range h.Agents {
		m := h.memories[state.ID]
		if m == nil {
			continue
		}
		typ, err := r.Types.Get(state.Task.Type)
		if err != nil {
			return nil, fmt.Errorf("resume the agent %s: %w", state.ID, err)
		}
		if root != nil && state.Task.Parent == "" {
			typ = r.Agent
		}
		a := r.newAgent(state.ID, typ, agents[state.Task.Parent])
		a.worker.Conversation = m.conversation
		a.worker.Shared = m.shared
		a.skills.restore(m.skills)
		agents[a.id] = a
		if a.parent != nil {
			a.parent.children[a.id] = a
		}
		if state.Task.Parent != "" && state.Task.Reviews == "" {
			*a.treeSize++
		}
	}
	if agents[TopAgent] == nil {
		return r.newAgent(TopAgent, r.Agent, nil), nil
	}
	return agents[TopAgent], nil
}
