package orchestrator

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/workers"
)

// open readies the agent for a job, and returns what its first message must add. Skills join the system
// prompt if the conversation is new, and the message if it is not, so that history only grows.
func (a *agent) open(j *job) (news []string) {
	set := a.run.scan()
	before := a.skills.Swap(set)
	news = a.updateSkills(set, j)
	if a.worker.Conversation.Started() {
		if changes := catalogNews(before, set); changes != "" && a.typ.SkillMode != agenttypes.SkillsOff && !a.guided {
			news = append(news, changes)
		}
		return news
	}
	for _, warning := range a.typ.Warnings {
		a.run.notify("", fmt.Sprintf("%s: %s", a.typ.Source, warning))
	}
	shared := a.run.guidedSystem(a.typ)
	if !a.guided {
		shared = a.run.systemPrompt(a.typ, set)
	}
	shared = a.run.Redact(shared)
	a.worker.System = joinParagraphs(shared, joinParagraphs(news...))
	a.worker.Shared = len(shared)
	return nil
}

// equip builds the worker for a rung, once. It runs inside a job, so that a panic in the caller's code costs only that.
func (a *agent) equip(ctx context.Context, rung int) {
	if a.model != nil && a.rung == rung {
		return
	}
	seat := Seat{
		Agent:    a.id,
		Type:     a.typ.AtRung(rung),
		Dir:      func() string { return a.slot.Dir() },
		Track:    func(path string) error { return a.slot.Track(path) },
		Roam:     func() { a.slot.Roam() },
		Planning: a.run.planning,
		Readable: func() []string { return slices.Concat(a.skills.Load().Roots(), []string{a.run.IndexDir}) },
		Notify:   func(text string) { a.run.notify(a.id, text) },
		Meter:    a.meter,
	}
	if a.tools == nil {
		a.giveTools(ctx, seat)
	}
	a.model = a.run.Model(seat)
	a.rung = rung
	a.worker = workers.Worker{
		Model:    a.model,
		Settings: workers.Settings{Temperature: a.typ.Temperature, Effort: seat.Type.Effort, MaxOutputTokens: a.typ.MaxOutputTokens},
		Record:   a.record,
		Redact:   a.run.Redact,
		Inbox:    a.inbox,
		Restate:  a.restate,

		Tools:        a.worker.Tools,
		Conversation: a.worker.Conversation,
		Shared:       a.worker.Shared,
	}
	if a.typ.Has("read") {
		a.worker.Archive = a.run.Archive
	}
	a.guide(seat)
}

func (a *agent) giveTools(ctx context.Context, seat Seat) {
	if a.worker.Conversation.Started() {
		a.skills.Store(a.run.scan())
	}
	tools := a.run.Tools(seat)
	for _, name := range a.typ.ToolNames() {
		switch name {
		case todoToolName:
			a.worker.Tools = append(a.worker.Tools, a.todoTool())
		case taskToolName:
			a.worker.Tools = append(a.worker.Tools, taskTool{parent: a, args: workers.NewArgs[taskArgs]()})
		default:
			if tool, ok := tools.Tool(name); ok && name == "read" {
				a.worker.Tools = append(a.worker.Tools, skillReader{tool, a})
			} else if ok {
				a.worker.Tools = append(a.worker.Tools, tool)
			} else if many, ok := tools.(Expanding); ok {
				for _, tool := range many.Expand(ctx, name) {
					if !slices.ContainsFunc(a.worker.Tools, func(t workers.Tool) bool { return t.Spec().Name == tool.Spec().Name }) {
						a.worker.Tools = append(a.worker.Tools, tool)
					}
				}
			}
		}
	}
	if a.typ.SkillMode == agenttypes.SkillsByTool {
		a.worker.Tools = append(a.worker.Tools, a.skillTool())
	}
	if a.run.Wrap != nil {
		for i, tool := range a.worker.Tools {
			a.worker.Tools[i] = a.run.Wrap(seat, tool)
		}
	}
	a.tools = tools
}

// Preview returns the system prompt and tools with which an agent of type t would start,
// for a task that triggers no skill. It uses neither the workspace nor the journal.
// ctx bounds the wait for the tools of an [Expanding] toolset.
func Preview(ctx context.Context, cfg Config, t agenttypes.Type) (system string, tools []workers.ToolSpec) {
	cfg.Journal, cfg.Observe, cfg.Redact = nil, nil, func(s string) string { return s }
	cfg.Guided = nil // the steps have no one prompt
	a := (&run{Config: cfg}).newAgent(TopAgent, t, nil)
	a.equip(ctx, 0)
	a.open(new(job))
	for _, tool := range a.worker.Tools {
		tools = append(tools, tool.Spec())
	}
	return a.worker.System, tools
}
