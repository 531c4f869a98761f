// Package acpview shows a run in an editor, as the session updates of the Agent Client Protocol. It changes nothing.
//
// Only the top agent's words are messages. All that muster measured is a tool call or the plan, so that a model
// cannot pass its words off as muster's, and any other text from a model or a tool is quoted.
package acpview

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/coder/acp-go-sdk"

	"github.com/muster/muster/internal/files/private"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// View turns the events of one session into its updates. It is safe for concurrent use.
type View struct {
	dir  string
	send func(acp.SessionUpdate)

	mu      sync.Mutex
	private *private.Files
	state   orchestrator.State
	// replaying says that the current event comes from a journal, and shown counts the calls that it has begun.
	replaying bool
	shown     int
	// open has the calls that have not ended, oldest first.
	open []*call
	// notices has those that are not to be shown again.
	notices map[string]bool
	plan    []acp.PlanEntry
	// used and window are the tokens that the top agent's context holds, and has room for.
	used, window int
	// usage is the latest that was sent, or else empty.
	usage *acp.SessionUsageUpdate

	// streamed is what has been sent of the top agent's current reply, and lastReply its latest whole one.
	streamed  strings.Builder
	lastReply string
	// afterWords says that the latest update was a part of the top agent's words.
	afterWords bool
}

// New returns the view of a session in the project at dir, which is absolute.
// send gets the updates one at a time and in order, and must not call the view.
func New(dir string, send func(acp.SessionUpdate)) *View {
	return &View{dir: dir, send: send, private: private.New(nil), notices: map[string]bool{}, usage: &acp.SessionUsageUpdate{}}
}

// Hide gives the patterns of sandbox.hide. Without them, only the usual private files get no diff.
func (v *View) Hide(patterns []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.private = private.New(patterns)
}

// Observe shows an event of a live run.
func (v *View) Observe(e orchestrator.Event) { v.show(e, false) }

// Replay shows an event of a stored run, with the user's own messages.
func (v *View) Replay(e orchestrator.Event) { v.show(e, true) }

// EndReplay follows a stored run's last event, and ends the calls that a kill has left open.
func (v *View) EndReplay() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.abandon(func(*call) bool { return true })
}

// CallOf returns the open call that a permission request of the agent belongs to: its latest, or else that of the worker itself.
func (v *View) CallOf(agent string) (acp.ToolCallId, bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, c := range slices.Backward(v.open) {
		if c.agent == agent {
			return c.id, true
		}
	}
	return "", false
}

// EndWith says the turn's answer again if a call has come after it. A program takes the last words for the answer.
func (v *View) EndWith(answer string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.afterWords {
		v.say(answer)
	}
}

func (v *View) show(e orchestrator.Event, replaying bool) {
	if !e.Whole() {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.replaying = replaying
	if e.Type == orchestrator.EventText {
		v.stream(e)
		return
	}
	v.shown = 0
	if e.Type == orchestrator.EventRunStarted {
		v.state = orchestrator.State{}
	}
	v.state.Apply(e)
	v.showUser(e)
	v.showReply(e)
	v.showWorker(e)
	v.showCall(e)
	v.showVerification(e)
	v.showRun(e)
	v.showPlan(e)
	v.showUsage(e)
}

func (v *View) update(u acp.SessionUpdate) {
	if u.ToolCall != nil || u.UserMessageChunk != nil {
		v.afterWords = false
	}
	v.send(u)
}

// showUser shows a stored message of the user's. The editor has shown a live one itself.
func (v *View) showUser(e orchestrator.Event) {
	var said string
	switch {
	case e.Type == orchestrator.EventRunStarted:
		said = e.Run.Task
	case e.Type == orchestrator.EventRunResumed, isFromUser(e):
		said = e.Text
	}
	if said != "" && v.replaying && !e.Note {
		v.update(acp.UpdateUserMessageText(text.Excerpt(text.Printable(said), maxMessage)))
	}
}

func isFromUser(e orchestrator.Event) bool {
	return e.Type == orchestrator.EventSent && e.From == "" && e.Kind == ""
}

func (v *View) stream(e orchestrator.Event) {
	if e.Agent == orchestrator.TopAgent {
		v.say(e.Text)
	}
}

// say adds to the top agent's current reply.
func (v *View) say(words string) {
	shown := text.Excerpt(text.Printable(words), maxMessage)
	if shown == "" {
		return
	}
	if v.streamed.Len() == 0 && v.afterWords { // an editor joins chunks that follow each other
		shown = "\n\n" + shown
	}
	v.streamed.WriteString(words)
	v.afterWords = true
	v.update(acp.UpdateAgentMessageText(shown))
}

// complete says what the current reply lacks of whole.
func (v *View) complete(whole string) {
	if rest, continues := strings.CutPrefix(whole, v.streamed.String()); continues {
		v.say(rest)
	}
}

// showReply shows what has not streamed of the top agent's words.
func (v *View) showReply(e orchestrator.Event) {
	isTop := e.Agent == orchestrator.TopAgent
	switch {
	case isTop && e.Type == orchestrator.EventMessage && e.Message.Role == workers.RoleAssistant:
		v.complete(e.Message.Text)
		v.lastReply = e.Message.Text
	case isTop && e.Type == orchestrator.EventCall && e.Outside:
		v.complete(e.Text)
	case isTop && (e.Type == orchestrator.EventUsage || e.Type == orchestrator.EventRefused):
		// The stream broke off, and any next one starts again.
	case e.Type == orchestrator.EventRunFinished:
		v.streamed.Reset()
		// An answer need not be a reply: it may be the report of the only worker.
		if !e.Result.Status.Resumable() && !strings.Contains(v.lastReply, e.Result.Summary) {
			v.say(e.Result.Summary)
		}
	default:
		return
	}
	v.streamed.Reset()
}

// showRun shows what concerns the whole run.
func (v *View) showRun(e orchestrator.Event) {
	switch e.Type {
	case orchestrator.EventRunStarted, orchestrator.EventRunResumed:
		v.abandon(func(*call) bool { return true })
		v.streamed.Reset()
		v.afterWords = false
		if e.Run.Verify != "" {
			v.notice("note: changes will be verified with " + e.Run.Verify)
		}
		if e.Run.Sandbox != "" {
			v.notice("sandbox: " + e.Run.Sandbox)
		}
	case orchestrator.EventNotice:
		v.notice(e.Text)
	case orchestrator.EventEscalated:
		v.remark(e.Agent + ": " + e.Escalation.String())
	case orchestrator.EventCompacted:
		if e.Agent == orchestrator.TopAgent {
			v.remark(ui.Compaction(e))
		}
	case orchestrator.EventSent, orchestrator.EventQuestion, orchestrator.EventStopping:
		if what := ui.Supervision(e); what != "" && !isFromUser(e) && !v.isAskedHere(e) {
			v.remark(ui.Subject(e) + ": " + what)
		}
	case orchestrator.EventRunFinished:
		v.abandon(func(*call) bool { return true })
		v.showResult(*e.Result)
	}
}

// isAskedHere reports whether e is about a question that the user gets as a permission request, which has a call of its own.
func (v *View) isAskedHere(e orchestrator.Event) bool {
	asks := e.Type == orchestrator.EventQuestion && !e.Question.Nobody
	assumes := e.Type == orchestrator.EventSent && e.Kind == orchestrator.MailNoAnswer
	return (asks || assumes) && e.Agent == orchestrator.TopAgent && !v.replaying
}

// notice shows a notice once, since each turn repeats those about the settings.
func (v *View) notice(s string) {
	if !v.notices[s] {
		v.notices[s] = true
		v.remark(s)
	}
}

// remark shows a line of muster's. It is a call because an editor need not know the protocol's notices.
func (v *View) remark(s string) {
	var whole string
	if len(s) > maxTitle || strings.Contains(s, "\n") {
		whole = s
	}
	v.report(inline(s), true, whole)
}

func (v *View) showUsage(e orchestrator.Event) {
	if e.Usage == nil {
		return
	}
	if e.Agent == orchestrator.TopAgent && e.Type == orchestrator.EventMessage && e.Request != nil {
		v.used = e.Usage.InputTokens + e.Usage.OutputTokens
		v.window = e.Request.Window
	}
	if e.Agent == orchestrator.TopAgent && e.Type == orchestrator.EventCompacted {
		v.used = e.Compaction.After
	}
	usage := &acp.SessionUsageUpdate{}
	if v.window > 0 { // an editor would show a context of unknown size as overfull
		usage.Used = int64(v.used)
		usage.Size = int64(v.window)
	}
	if cost := v.state.Usage.CostUSD; cost != nil {
		usage.Cost = &acp.Cost{Amount: *cost, Currency: "USD"}
	}
	if !reflect.DeepEqual(usage, v.usage) {
		v.usage = usage
		v.update(acp.SessionUpdate{UsageUpdate: usage})
	}
}
