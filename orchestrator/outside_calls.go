package orchestrator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// These keep what one turn of an outside agent adds to the journal to a few megabytes.
const (
	maxOutsideCalls  = 1000
	maxOutsideTitle  = 300
	maxOutsideOutput = 1000
	// maxOutsideSteps is enough for a program to see where it was.
	maxOutsideSteps = 20
)

// outsideProgress is what the journal knows of the program that does an agent's work.
type outsideProgress struct {
	session string
	// unanswered says that its latest turn was cut short, and steps are the last calls since it answered.
	unanswered bool
	steps      []string
}

func (p *outsideProgress) apply(e Event) {
	switch {
	case e.Type == EventSession:
		p.session = e.Text
	case e.Type == EventEscalated:
		*p = outsideProgress{}
	case e.Type == EventRequest && e.Outside:
		p.unanswered = true
	case e.Type == EventCall && e.Outside:
		p.unanswered = true // a cluster does not keep the request
		p.steps = append(slices.Clip(p.steps), fmt.Sprintf("- %s %s", e.Call.Name, e.Call.Args))
		p.steps = p.steps[max(0, len(p.steps)-maxOutsideSteps):]
	case e.Type == EventAgentStarted, e.Type == EventMessage && e.Message.Role == workers.RoleAssistant:
		*p = outsideProgress{session: p.session}
	}
}

func (r *run) outsideProgress(agent string) outsideProgress {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.progress.of(agent).outside
}

// A callRecorder turns the calls of one turn into the events that any agent's calls have. No reply asks for
// them, so they join no [workers.Conversation]. It drops a journal's error, which the turn's reply meets again.
type callRecorder struct {
	agent *agent
	// prefix makes the ids unique in the run, and begun counts the calls.
	prefix string
	begun  int
	// open has the journal's id of each call that has not ended, by the program's own.
	open map[string]string
	// said is the start of its words since its last call.
	said string
}

func newCallRecorder(a *agent) *callRecorder {
	a.run.mu.Lock()
	defer a.run.mu.Unlock()
	return &callRecorder{agent: a, prefix: fmt.Sprint("outside_", a.run.state.Seq, "_"), open: map[string]string{}}
}

func (c *callRecorder) hear(fragment string) {
	if len(c.said) < OutsideExcerpt {
		c.said += fragment
	}
}

func (c *callRecorder) record(call OutsideCall) {
	if c.open[call.ID] == "" {
		c.begin(call)
	}
	if call.Ended && c.open[call.ID] != "" {
		c.end(call)
	}
}

func (c *callRecorder) begin(call OutsideCall) {
	a := c.agent
	c.begun++
	if c.begun == maxOutsideCalls+1 {
		a.run.notify(a.id, fmt.Sprintf("%s has made %d calls in one turn, and the rest are not shown", a.id, maxOutsideCalls))
	}
	if c.begun > maxOutsideCalls {
		return
	}
	args := map[string]string{"title": c.clip(call.Title, maxOutsideTitle)}
	if len(call.Paths) > 0 && call.Kind != "execute" {
		args["path"] = c.clip(call.Paths[0], maxOutsideTitle)
	}
	encoded, _ := json.Marshal(args) // it holds only texts
	id := fmt.Sprint(c.prefix, c.begun)
	c.open[call.ID] = id
	recorded := &workers.Call{ID: id, Name: toolOfKind(call.Kind), Args: encoded}
	_ = a.run.emit(Event{Type: EventCall, Agent: a.id, Call: recorded, Text: c.clip(c.said, maxOutsideOutput), Outside: true})
	c.said = ""
}

func (c *callRecorder) end(call OutsideCall) {
	result := &workers.Message{Role: workers.RoleTool, CallID: c.open[call.ID], Text: c.clip(call.Output, maxOutsideOutput)}
	if call.Failed {
		result.Fault = "failed"
		result.Text = "Error: " + cmp.Or(result.Text, "the call failed")
	}
	delete(c.open, call.ID)
	_ = c.agent.run.emit(Event{Type: EventMessage, Agent: c.agent.id, Message: result, Outside: true})
}

// endAll gives a result to each call that the program has left without one.
func (c *callRecorder) endAll(failed bool) {
	for _, id := range slices.Sorted(maps.Keys(c.open)) {
		c.end(OutsideCall{ID: id, Failed: failed, Output: "the turn ended before this call had a result"})
	}
}

// clip hides secrets first, since half of one would not be recognized.
func (c *callRecorder) clip(s string, limit int) string {
	return text.Clip(c.agent.run.Redact(strings.TrimSpace(s)), limit)
}

// toolOfKind names a call after muster's own tool for the same job, if there is one.
func toolOfKind(kind string) string {
	switch kind {
	case "execute":
		return "bash"
	case "search":
		return "grep"
	case "fetch":
		return "web_fetch"
	case "read", "edit", "delete", "move", "think":
		return kind
	default:
		return "tool"
	}
}
