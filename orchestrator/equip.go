package orchestrator

import (
	"context"
	"slices"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/changeset"
	"github.com/muster/muster/workers"
)

// equip builds the worker for a rung, unless it is built already.
// It runs inside a job, so that a panic in the caller's code costs only that.
func (a *agent) equip(ctx context.Context, rung int) {
	if a.model != nil && a.rung == rung {
		return
	}
	seat := Seat{
		Agent:    a.id,
		Type:     a.typ.AtRung(rung),
		Dir:      func() string { return a.job.slot.Dir() },
		Track:    func(path string) error { return a.job.track(path) },
		TrackAll: func() { a.job.slot.TrackAll() },
		Resolve:  func(ctx context.Context) (changeset.Resolution, error) { return a.job.slot.Resolve(ctx, false) },
		Planning: a.run.planning,
		Readable: func() []string { return slices.Concat(a.skills.known.Load().Roots(), []string{a.run.IndexDir}) },
		Notify:   func(text string) { a.run.notify(a.id, text) },
		Meter:    a.meter,
		Messages: func() []workers.Message { return a.worker.Conversation.Messages() },
	}
	if a.tools == nil && a.worker.Conversation.Started() {
		a.skills.known.Store(a.run.scanSkills())
	}
	if seat.Type.Outside() {
		a.outside = newOutsideModel(a, seat, rung)
		a.model = a.outside
	} else {
		if a.tools == nil {
			a.giveTools(ctx, seat)
		}
		a.model = a.run.Model(seat)
	}
	a.rung = rung
	a.worker = workers.Worker{
		Model:    a.model,
		Settings: workers.Settings{Temperature: a.typ.Temperature, Effort: seat.Type.Effort, MaxOutputTokens: a.typ.MaxOutputTokens},
		Record:   a.record,
		Redact:   a.run.Redact,
		Attached: a.run.Attached,
		Inbox:    a.readMail,
		Restate:  func(ctx context.Context, room int) ([]string, error) { return a.job.restate(ctx, room) },

		Tools:        a.worker.Tools,
		Unlisted:     a.worker.Unlisted,
		Conversation: a.worker.Conversation,
		Shared:       a.worker.Shared,
	}
	if a.typ.Has("read") {
		a.worker.Archive = a.run.Archive
	}
	a.guide(seat)
}

func (a *agent) giveTools(ctx context.Context, seat Seat) {
	toolset := a.run.Tools(seat)
	for _, name := range a.typ.ToolNames() {
		for _, tool := range toolsNamed(ctx, a, toolset, name) {
			if a.tool(tool.Spec().Name) == nil { // two patterns may match the same tool
				a.worker.Tools = append(a.worker.Tools, tool)
			}
		}
	}
	if a.typ.SkillMode == agenttypes.SkillsByTool {
		a.worker.Tools = append(a.worker.Tools, newSkillTool(a))
	}
	for i, tool := range a.worker.Tools {
		a.worker.Tools[i] = a.guard(seat, tool)
	}
	a.givePatching(seat, toolset)
	a.tools = toolset
}

// guard puts the run's wrapper around a tool, and holds back its changes while the agent has unread mail.
func (a *agent) guard(seat Seat, tool workers.Tool) workers.Tool {
	if a.run.Wrap != nil {
		tool = a.run.Wrap(seat, tool)
	}
	if tool.Spec().Order == workers.Serial {
		tool = heedful{Tool: tool, agent: a}
	}
	return tool
}

// toolsNamed returns the tools that one entry of the agent's type stands for.
func toolsNamed(ctx context.Context, a *agent, toolset Toolset, name string) []workers.Tool {
	switch name {
	case todoToolName:
		return []workers.Tool{newTodoTool(a)}
	case taskToolName:
		return []workers.Tool{newTaskTool(a)}
	}
	if tool, ok := toolset.Tool(name); ok {
		if name == "read" {
			tool = skillReader{Tool: tool, skills: a.skills}
		}
		return []workers.Tool{tool}
	}
	if name == askToolName { // the caller's own tool of that name comes first
		return []workers.Tool{newAskTool(a)}
	}
	if expanding, ok := toolset.(Expanding); ok {
		return expanding.Expand(ctx, name)
	}
	return nil
}

// Preview returns the system prompt and tools with which an agent of type t would start,
// for a task that triggers no skill. It uses neither the workspace nor the journal.
// ctx bounds the wait for the tools of an [Expanding] toolset.
func Preview(ctx context.Context, cfg Config, t agenttypes.Type) (system string, tools []workers.ToolSpec) {
	cfg.Journal = nil
	cfg.Observe = nil
	cfg.Redact = nil
	cfg.Outsider = func(Seat) Outsider { return nil } // it is never opened
	cfg.Guided = nil                                  // the steps have no one prompt
	a := newRun(cfg, new(History)).newAgent(TopAgent, t, nil)
	j := newJob(a, taskSpec{})
	a.equip(ctx, 0)
	j.loadSkills()
	for _, tool := range a.worker.Tools {
		tools = append(tools, tool.Spec())
	}
	return a.worker.System, tools
}
