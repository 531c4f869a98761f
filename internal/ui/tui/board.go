package tui

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

const (
	thinking = "thinking"
	// standing marks a notice about the settings, with which every turn opens. It is shown once.
	standing = -1
)

// block is output that stays in the scrollback. It is laid out when it is printed,
// so that the run does not wait for that.
type block func(width int) []string

// board is what the events so far add up to.
type board struct {
	// chat has an answer printed at once. Otherwise it waits for the result, on standard output.
	mono, chat bool
	state      orchestrator.State
	tally      ui.Tally
	// began is when this turn did, and running says that it has not ended.
	began   time.Time
	running bool
	// rows are the agents at work, in the order in which they started.
	rows []*row
	// earlier has the todos that were closed before this turn.
	earlier map[string]bool
	// noticed has the turn in which each notice was last shown, or standing.
	noticed map[string]int
	// turn counts from 1, and opening says that no agent has acted in it yet.
	turn    int
	opening bool
	// reply is the top agent's latest text that has not been printed. whole says that its stream has ended.
	reply []byte
	whole bool
	// printed is the latest reply that was, and answered says that the top agent's last message had no calls.
	printed  string
	answered bool
}

// row is one agent at work.
type row struct {
	id, doing    string
	task         orchestrator.TaskInfo
	began, since time.Time
	calls        int  // of its latest reply, that have no result yet
	landing      bool // its change waits to be merged and verified, from since
}

// apply takes in an event, and returns what it adds to the scrollback.
func (b *board) apply(e orchestrator.Event) []block {
	if !e.Whole() {
		return nil
	}
	b.state.Apply(e)
	b.tally.Add(e)
	b.opening = b.opening && e.Type == orchestrator.EventNotice
	switch e.Type {
	case orchestrator.EventRunStarted, orchestrator.EventRunResumed:
		b.begin(e.Time)
		b.resume()
		if b.turn, b.opening = b.turn+1, true; e.Run.Sandbox != "" {
			return b.notice("sandbox: " + e.Run.Sandbox)
		}
	case orchestrator.EventBatch:
		if !b.running {
			b.begin(e.Time)
		}
	case orchestrator.EventRunFinished:
		if b.running, b.rows = false, nil; e.Result.Summary != "" && !e.Result.Status.Resumable() && b.whole {
			b.reply = nil // the ending shows it
		}
		return b.flush()
	case orchestrator.EventNotice:
		return b.notice(e.Text)
	case orchestrator.EventTodos:
		for _, todo := range e.Todos {
			if e.Agent == orchestrator.TopAgent {
				delete(b.earlier, todo.ID)
			}
		}
	case orchestrator.EventItem:
		if e.Item.Status == orchestrator.ItemFailed {
			return marked(red.on("✗ "), plain, ui.FailedItem(*e.Item))
		}
	case orchestrator.EventSettled:
		if e.Landing.Feedback != "" {
			return marked(yellow.on("↺ "), plain, ui.FirstLine(e.Landing.Feedback))
		}
	default:
		return append(b.hear(e), b.track(e)...)
	}
	return nil
}

func (b *board) begin(at time.Time) {
	b.began, b.running, b.rows, b.earlier = at, true, nil, map[string]bool{}
	b.reply, b.whole, b.printed, b.answered = nil, false, "", false
	for _, todo := range b.todos() {
		b.earlier[todo.ID] = todo.Status == orchestrator.TodoDone || todo.Status == orchestrator.TodoCancelled
	}
}

// resume gives a row to each agent that goes on mid-task, which may be silent for a whole request.
// A batch has no top agent, and takes up its items when it has room.
func (b *board) resume() {
	if top := b.state.Agent(orchestrator.TopAgent); top == nil || top.Task.Type == "" {
		return
	}
	for _, a := range b.state.Agents {
		if a.Report == nil && a.Task.Type != "" {
			b.rows = append(b.rows, &row{id: a.ID, task: a.Task, doing: thinking, began: b.began})
		}
	}
}

// todos returns those of the top agent.
func (b *board) todos() []orchestrator.Todo {
	if top := b.state.Agent(orchestrator.TopAgent); top != nil {
		return top.Todos()
	}
	return nil
}

// current leaves out the todos that earlier turns closed.
func (b *board) current(todos []orchestrator.Todo) []orchestrator.Todo {
	return slices.DeleteFunc(slices.Clone(todos), func(t orchestrator.Todo) bool { return b.earlier[t.ID] })
}

// checking reports whether the top agent has answered, and only muster's own steps are left.
func (b *board) checking() bool {
	return b.answered && len(b.rows) <= 1
}

func (b *board) isBatch() bool {
	_, total := b.tally.Counts()
	return total > 0
}

func (b *board) notice(s string) []block {
	if turn, shown := b.noticed[s]; shown && (turn == b.turn || turn == standing) {
		return nil
	}
	if b.noticed == nil {
		b.noticed = map[string]int{}
	}
	if b.noticed[s] = b.turn; b.opening {
		b.noticed[s] = standing
	}
	return marked(faint.on("· "), faint, s)
}

func marked(mark string, s style, what string) []block {
	return []block{func(width int) []string { return hang(mark, s.on(oneLine(what)), width) }}
}

// hear follows the top agent's text. A reply without calls may be the answer.
func (b *board) hear(e orchestrator.Event) (out []block) {
	switch {
	case e.Agent != orchestrator.TopAgent:
	case e.Type == orchestrator.EventText:
		if b.whole {
			out = b.flush()
		}
		b.reply = append(b.reply, e.Text...)
	case e.Type == orchestrator.EventUsage && !b.whole:
		b.reply = nil // the stream broke off, and starts again
	case e.Type == orchestrator.EventMessage && e.Message.Role == workers.RoleAssistant:
		if b.whole {
			out = b.flush()
		}
		if b.reply, b.whole, b.answered = []byte(e.Message.Text), true, len(e.Message.Calls) == 0; b.chat || !b.answered {
			out = append(out, b.flush()...)
		}
	case e.Type == orchestrator.EventMessage && e.Message.Role == workers.RoleUser:
		b.answered = false
		return b.flush()
	}
	return out
}

func (b *board) flush() []block {
	reply, mono := strings.TrimSpace(string(b.reply)), b.mono
	if b.reply, b.whole = nil, false; reply == "" {
		return nil
	}
	b.printed = reply
	return []block{func(width int) []string { return spaced(markdown(reply, width, mono)) }}
}

// spaced sets lines off from their neighbours. Printing merges blank lines that meet.
func spaced(lines []string) []string { return slices.Concat([]string{""}, lines, []string{""}) }

// track keeps an agent's row up to date.
func (b *board) track(e orchestrator.Event) []block {
	agent := b.state.Agent(e.Agent)
	if agent == nil || agent.Task.Type == "" {
		return nil
	}
	ends := e.Type == orchestrator.EventAgentFinished || e.Type == orchestrator.EventAgentPaused
	i := slices.IndexFunc(b.rows, func(r *row) bool { return r.id == e.Agent })
	if i < 0 { // a resumed agent does not start again
		if agent.Report != nil && !ends {
			return nil
		}
		i, b.rows = len(b.rows), append(b.rows, &row{id: e.Agent, task: agent.Task, doing: thinking, began: e.Time})
	}
	r := b.rows[i]
	switch {
	case ends:
		b.rows = slices.Delete(b.rows, i, i+1)
		if e.Type == orchestrator.EventAgentFinished && r.id != orchestrator.TopAgent && !b.isBatch() {
			return r.ended(e)
		}
	case e.Type == orchestrator.EventLanding && e.Landing.Outcome == changeset.Returned && !b.isBatch():
		r.landing, r.doing = false, "repairing"
		return marked(yellow.on("↺ "), plain, r.id+" sent back: "+ui.FirstLine(e.Landing.Feedback))
	case e.Type == orchestrator.EventEscalated && !b.isBatch():
		r.landing = false
		r.doing = thinking
		return marked(yellow.on("↑ "), plain, r.id+": "+e.Escalation.String())
	case e.Type == orchestrator.EventCompacted && r.id == orchestrator.TopAgent:
		return marked(faint.on("· "), faint, ui.Compaction(e))
	default:
		r.follow(e)
	}
	// A worker's steps come to one line, and those of the agent that the user talks with each leave their own.
	if b.chat && r.id == orchestrator.TopAgent && e.Type == orchestrator.EventCall && e.Call.Name != "task" && e.Call.Name != "todo" {
		step := r.doing
		return []block{func(width int) []string { return []string{faint.on(fit("· "+step, width))} }}
	}
	return nil
}

func (r *row) follow(e orchestrator.Event) {
	switch e.Type {
	case orchestrator.EventText:
		r.doing = "writing"
	case orchestrator.EventCall:
		switch e.Call.Name {
		case "task":
			r.doing = "waiting for its workers"
		case "todo":
			r.doing = "planning"
		default:
			r.doing = oneLine(e.Call.Name + " " + ui.CallDetail(e.Call.Args))
		}
	case orchestrator.EventMessage:
		if r.calls = max(0, r.calls-1); e.Message.Role == workers.RoleAssistant {
			r.calls = len(e.Message.Calls)
		}
		// Most calls are over at once, and the last one says more than "thinking" alone.
		if r.calls == 0 && !strings.HasPrefix(r.doing, thinking) {
			last := r.doing
			if r.doing = thinking; e.Message.Role == workers.RoleTool && last != "planning" && !strings.HasPrefix(last, "waiting") {
				if e.Message.Fault != "" {
					last = "a failed " + last
				}
				r.doing += faint.on(dot + "after " + last)
			}
		}
	case orchestrator.EventSubmitted:
		r.landing, r.since = true, e.Time
	case orchestrator.EventLanding:
		r.landing = false
	}
}

// ended is the line that a worker leaves behind, with the reason below if it did not finish.
func (r *row) ended(e orchestrator.Event) []block {
	report, mark, facts := e.Report, green.on("✓ "), []string{oneLine(r.id)}
	switch report.Status {
	case workers.Done:
	case workers.Unchanged, workers.Interrupted:
		mark, facts = yellow.on("– "), append(facts, string(report.Status))
	default:
		mark, facts = red.on("✗ "), append(facts, string(report.Status))
	}
	if len(report.Files) > 0 {
		facts = append(facts, strings.Replace(ui.Diffstat(report.Files), " changed", "", 1))
	}
	if report.Status != workers.Interrupted { // its time was that of an earlier turn
		facts = append(facts, ui.Clock(e.Time.Sub(r.began)))
	}
	title, tail := cmp.Or(r.task.Title, r.task.Type), dot+ui.Join(dot, facts...)
	return []block{func(width int) []string {
		lines := hang(mark, fit(oneLine(title), max(width/3, width-2-ansi.StringWidth(tail)))+faint.on(tail), width)
		if report.Reason != "" {
			lines = append(lines, hang("  ", faint.on(oneLine(report.Reason)), width)...)
		}
		return lines
	}}
}
