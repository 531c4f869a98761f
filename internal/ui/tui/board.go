package tui

import (
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// allTurns stands for the turn of a notice about the settings. Every turn opens with those, and they are shown only once.
const allTurns = -1

// block is output that stays in the scrollback. It is laid out when it is printed,
// so that the run does not wait for that.
type block func(width int) []string

// board is the state of the view, built from the events so far. A turn runs from the start
// or the resume of a run to its end, so a chat has one for each message.
type board struct {
	noColour bool
	// chat says that an answer is printed at once. Otherwise it waits for the result, on standard output.
	chat  bool
	state orchestrator.State
	tally ui.Tally

	turn      int // counts from 1
	turnBegan time.Time
	running   bool // the turn has not ended
	opening   bool // the turn has had only notices so far

	// rows are the agents at work, in the order in which they started.
	rows []*row
	// closedEarlier has the todos that were closed before this turn.
	closedEarlier map[string]bool
	// noticeTurns has the turn in which each notice was last shown, or allTurns.
	noticeTurns map[string]int
	reply       reply
}

// apply takes in an event, and returns what it adds to the scrollback.
func (b *board) apply(e orchestrator.Event) []block {
	if !e.Whole() {
		return nil
	}
	b.state.Apply(e)
	b.tally.Add(e)
	if e.Type != orchestrator.EventNotice {
		b.opening = false
	}
	switch e.Type {
	case orchestrator.EventRunStarted, orchestrator.EventRunResumed:
		return b.beginTurn(e)
	case orchestrator.EventBatch:
		if !b.running {
			b.reset(e.Time)
		}
	case orchestrator.EventRunFinished:
		return b.endTurn(e.Result)
	case orchestrator.EventNotice:
		return b.notice(e.Text)
	case orchestrator.EventSent, orchestrator.EventQuestion, orchestrator.EventStopping:
		return b.supervise(e)
	case orchestrator.EventTodos:
		if e.Agent == orchestrator.TopAgent {
			for _, todo := range e.Todos {
				delete(b.closedEarlier, todo.ID)
			}
		}
	case orchestrator.EventItem:
		if e.Item.Status == orchestrator.ItemFailed {
			return marked(red.on("✗ "), plain, ui.FailedItem(*e.Item))
		}
	case orchestrator.EventSettled:
		if e.Landing.Feedback != "" && !b.state.FailureIsOld() {
			return marked(yellow.on("↺ "), plain, ui.FirstLine(e.Landing.Feedback))
		}
	default:
		printed := b.followReply(e)
		return append(printed, b.updateRow(e)...)
	}
	return nil
}

func (b *board) beginTurn(e orchestrator.Event) []block {
	b.reset(e.Time)
	b.addResumedRows()
	b.turn++
	b.opening = true
	var blocks []block
	if e.Run.Verify != "" {
		blocks = b.notice("verify: " + e.Run.Verify)
	}
	if e.Run.Sandbox != "" {
		blocks = append(blocks, b.notice("sandbox: "+e.Run.Sandbox)...)
	}
	return blocks
}

func (b *board) endTurn(r *orchestrator.Result) []block {
	b.running = false
	b.rows = nil
	endingShowsReply := r.Summary != "" && !r.Status.Resumable() && b.reply.complete
	if endingShowsReply {
		b.reply.text = nil
	}
	return b.flushReply()
}

// reset clears what belongs to one turn, for a turn that begins at the given time.
func (b *board) reset(at time.Time) {
	b.turnBegan = at
	b.running = true
	b.rows = nil
	b.reply = reply{}
	b.closedEarlier = map[string]bool{}
	for _, todo := range b.todos() {
		b.closedEarlier[todo.ID] = isClosed(todo)
	}
}

func isClosed(t orchestrator.Todo) bool {
	return t.Status == orchestrator.TodoDone || t.Status == orchestrator.TodoCancelled
}

// addResumedRows gives a row to each agent that goes on mid-task, since it may be silent for a whole request.
// A batch gets none: it has no top agent, and continues its items only when it has room for them.
func (b *board) addResumedRows() {
	if top := b.state.Agent(orchestrator.TopAgent); top == nil || top.Task.Type == "" {
		return
	}
	for _, a := range b.state.Agents {
		if a.Report == nil && a.Task.Type != "" {
			b.rows = append(b.rows, newRow(a, b.turnBegan))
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

// ofThisTurn returns todos without those that earlier turns closed.
func (b *board) ofThisTurn(todos []orchestrator.Todo) []orchestrator.Todo {
	return slices.DeleteFunc(slices.Clone(todos), func(t orchestrator.Todo) bool { return b.closedEarlier[t.ID] })
}

// checking reports whether the top agent has answered, and only muster's own steps are left.
func (b *board) checking() bool {
	return b.reply.answered && len(b.rows) <= 1
}

func (b *board) isBatch() bool {
	_, total := b.tally.Counts()
	return total > 0
}

// notice returns the line for a notice, unless it has been shown already.
func (b *board) notice(s string) []block {
	if turn, shown := b.noticeTurns[s]; shown && (turn == b.turn || turn == allTurns) {
		return nil
	}
	if b.noticeTurns == nil {
		b.noticeTurns = map[string]int{}
	}
	b.noticeTurns[s] = b.turn
	if b.opening {
		b.noticeTurns[s] = allTurns
	}
	return marked(faint.on("· "), faint, s)
}

// marked returns one line of text in a style, after a mark.
func marked(mark string, s style, what string) []block {
	return []block{func(width int) []string { return hang(mark, s.on(oneLine(what)), width) }}
}

// reply is what the top agent is saying.
type reply struct {
	// text is its latest text that has not been printed, and complete says that its stream has ended.
	text     []byte
	complete bool
	// lastPrinted is the latest text that went to the scrollback.
	lastPrinted string
	// answered says that its last message had no calls and that it waits for nobody, so that may be the answer.
	answered bool
}

// followReply collects the top agent's text, and returns what is ready to be printed.
func (b *board) followReply(e orchestrator.Event) (printed []block) {
	if e.Agent != orchestrator.TopAgent {
		return nil
	}
	replied := e.Type == orchestrator.EventMessage && e.Message.Role == workers.RoleAssistant
	if b.reply.complete && (replied || e.Type == orchestrator.EventText) { // another reply begins
		printed = b.flushReply()
	}
	switch {
	case e.Type == orchestrator.EventText:
		b.reply.text = append(b.reply.text, e.Text...)
	case e.Type == orchestrator.EventCall && e.Outside: // its words so far were no answer
		b.reply.answered = false
		return b.flushReply()
	case e.Type == orchestrator.EventUsage && !b.reply.complete:
		b.reply.text = nil // the stream broke off, and starts again
	case replied:
		b.reply.text = []byte(e.Message.Text)
		b.reply.complete = true
		b.reply.answered = len(e.Message.Calls) == 0 && b.waitsFor(e.Agent) == ""
		if b.chat || !b.reply.answered {
			printed = append(printed, b.flushReply()...)
		}
	case e.Type == orchestrator.EventMessage && e.Message.Role == workers.RoleUser:
		b.reply.answered = false
		return b.flushReply()
	}
	return printed
}

// flushReply moves the reply's text from the view to the scrollback.
func (b *board) flushReply() []block {
	text := strings.TrimSpace(string(b.reply.text))
	b.reply.text = nil
	b.reply.complete = false
	if text == "" {
		return nil
	}
	b.reply.lastPrinted = text
	noColour := b.noColour // a block runs without the lock, so it must not read the board
	return []block{func(width int) []string { return spaced(markdown(text, width, noColour)) }}
}
