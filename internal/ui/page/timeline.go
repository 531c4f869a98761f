package page

import (
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// clock counts the milliseconds for which a run has worked. It leaves out the time before each resume,
// so that a chat's pauses do not squeeze its turns to nothing, and never goes back.
type clock struct {
	Started time.Time `json:"started"`
	Now     int64     `json:"length"` // worked, in milliseconds
	Marks   []mark    `json:"marks,omitempty"`

	last   time.Time
	worked time.Duration
}

// mark is a moment at which the user resumed the run or spoke to it.
type mark struct {
	At   int64  `json:"at"`
	Text string `json:"text,omitempty"`
	// Resumed says that the run had stopped, for Idle milliseconds.
	Resumed bool  `json:"resumed,omitempty"`
	Idle    int64 `json:"idle,omitempty"`
}

// maxMark is as much of a message as fits in a menu.
const maxMark = 120

// advance moves the clock to the time of e, and returns its reading.
func (c *clock) advance(e orchestrator.Event) int64 {
	if c.Started.IsZero() {
		c.Started = e.Time
		c.last = e.Time
	}
	passed := max(0, e.Time.Sub(c.last))
	c.last = e.Time
	if e.Type == orchestrator.EventRunResumed {
		c.Marks = append(c.Marks, mark{At: c.Now, Text: markText(e), Resumed: true, Idle: passed.Milliseconds()})
		return c.Now
	}
	c.worked += passed
	c.Now = c.worked.Milliseconds()
	if e.Type == orchestrator.EventSent && e.From == "" && e.Kind == "" {
		c.Marks = append(c.Marks, mark{At: c.Now, Text: markText(e)})
	}
	return c.Now
}

func markText(e orchestrator.Event) string { return text.Clip(text.OneLine(e.Text), maxMark) }

// activity is what an agent spends time on. The script knows these by number.
type activity int64

const (
	idle activity = iota
	inModel
	inTools
	waiting
	verifying
)

// lane is one agent's row of the timeline.
type lane struct {
	// Spans are its activity, start and end, in order and without overlap.
	Spans [][3]int64 `json:"spans,omitempty"`

	doing activity
	since int64
	// calls are those that have no result yet. Each says whether it waits for a worker.
	calls map[string]bool
}

// enter ends the present activity, and begins the next.
func (l *lane) enter(next activity, now int64) {
	if l.doing != idle && now > l.since {
		l.addSpan(l.doing, l.since, now)
	}
	l.doing = next
	l.since = max(l.since, now)
}

// addSpan appends a span, or extends the last one if it has the same activity and ends at start.
func (l *lane) addSpan(what activity, start, end int64) {
	if len(l.Spans) > 0 {
		last := &l.Spans[len(l.Spans)-1]
		if activity(last[0]) == what && last[2] == start {
			last[2] = end
			return
		}
	}
	l.Spans = append(l.Spans, [3]int64{int64(what), start, end})
}

func (l *lane) follow(e orchestrator.Event, now int64) {
	if e.Usage != nil {
		l.request(e, now)
	}
	switch e.Type {
	case orchestrator.EventAgentStarted, orchestrator.EventLanding:
		l.enter(waiting, now)
	case orchestrator.EventCall:
		if l.calls == nil {
			l.calls = map[string]bool{}
		}
		l.calls[e.Call.ID] = e.Call.Name == "task"
		l.enter(l.busyWith(), now)
	case orchestrator.EventMessage:
		delete(l.calls, e.Message.CallID)
		if e.Message.Role == workers.RoleAssistant {
			l.enter(waiting, now)
		} else {
			l.enter(l.busyWith(), now)
		}
	case orchestrator.EventSubmitted:
		l.enter(verifying, now)
	case orchestrator.EventSettled: // no event marks the start of this check, so it counts from the agent's last reply
		if l.doing == waiting && e.Landing.Verify != changeset.VerifyNone {
			l.doing = verifying
			l.enter(waiting, now)
		}
	case orchestrator.EventAgentFinished, orchestrator.EventAgentPaused:
		l.enter(idle, now)
		l.calls = nil
	}
}

// request records a model request that ends now. If the journal does not say when it began, it gets all the time
// since the agent's last step.
func (l *lane) request(e orchestrator.Event, now int64) {
	before := l.doing
	if e.Request != nil {
		if l.doing != idle {
			l.doing = waiting
		}
		took := max(0, e.Time.Sub(e.Request.Began).Milliseconds())
		l.enter(inModel, now-took)
	}
	l.enter(before, now)
}

// busyWith returns the activity that the open calls imply. If one of them is a task, that is waiting:
// results are recorded in call order, so they do not say when the other tools ended.
func (l *lane) busyWith() activity {
	if len(l.calls) == 0 {
		return inModel
	}
	for _, task := range l.calls {
		if task {
			return waiting
		}
	}
	return inTools
}
