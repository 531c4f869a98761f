package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/protocol/acpserver"
	"github.com/muster/muster/internal/protocol/acpview"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/internal/ui/tui"
	"github.com/muster/muster/orchestrator"
)

// maxEditorDiff keeps a message far below the length at which an editor may hang up.
const maxEditorDiff = 512 << 10

// editorDisplay is the [chatDisplay] of an editor. It words things in Markdown.
type editorDisplay struct {
	session *acpserver.Session
	log     io.Writer
	// ended is the latest result. Only the chat's goroutine uses it.
	ended orchestrator.Result
	// forMuster is [acpserver.Setup.ForMuster].
	forMuster bool

	mu    sync.Mutex
	state orchestrator.State
	// shown is the result that the turn's last event has shown in full, if it has.
	shown *orchestrator.Result
}

// Write takes the log, which editors keep apart from the conversation.
func (d *editorDisplay) Write(p []byte) (int, error) { return d.log.Write(p) }

func (d *editorDisplay) Observe(e orchestrator.Event) {
	d.Recall(e)
	d.noteResult(e)
	d.session.Observe(e)
}

// replay shows an event of a stored run.
func (d *editorDisplay) replay(e orchestrator.Event) {
	d.noteResult(e)
	d.session.Replay(e)
}

func (d *editorDisplay) noteResult(e orchestrator.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if e.Type == orchestrator.EventRunFinished || e.Type == orchestrator.EventRunResumed {
		d.shown = e.Result
	}
}

func (d *editorDisplay) Recall(e orchestrator.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if e.Whole() {
		d.state.Apply(e)
	}
}

func (d *editorDisplay) SoFar() orchestrator.Result {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.state.Summarize(orchestrator.StatusDone, "")
}

func (d *editorDisplay) Workers() []orchestrator.AgentResult {
	d.mu.Lock()
	defer d.mu.Unlock()
	return tui.WorkersOf(&d.state)
}

func (d *editorDisplay) FailsVerification(agent string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.state.FailsVerification(agent)
}

func (d *editorDisplay) HasRejected() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.state.Rejected()) > 0
}

// askAgain lets the user type if the top agent still waits for an answer.
func (d *editorDisplay) askAgain() {
	d.mu.Lock()
	top := d.state.Agent(orchestrator.TopAgent)
	waits := top != nil && top.Question != nil
	d.mu.Unlock()
	if waits {
		d.session.AskAgain()
	}
}

func (d *editorDisplay) Messages() <-chan string { return d.session.Messages() }

// Work shows nothing, since an editor shows an open prompt as busy.
func (d *editorDisplay) Work(parent context.Context, _ string) (ctx context.Context, done func()) {
	return context.WithCancel(parent)
}

func (d *editorDisplay) Restore(message string) {
	d.session.Say("This was not sent:\n" + text.Fence(text.Clip(message, maxLongDescription)))
}

func (d *editorDisplay) Note(format string, args ...any) {
	d.session.Say(plainMarkdown(fmt.Sprintf(format, args...)))
}

func (d *editorDisplay) Problem(err error) { d.session.Say("**Error:** " + plainMarkdown(err.Error())) }

func (d *editorDisplay) List(heading string, entries []tui.Step) {
	var lines []string
	if heading != "" {
		lines = append(lines, "**"+heading+"**\n")
	}
	for _, entry := range entries {
		lines = append(lines, "- **"+plainMarkdown(text.OneLine(entry.Command))+"** "+plainMarkdown(text.OneLine(entry.Does)))
	}
	d.session.Say(strings.Join(lines, "\n"))
}

func (d *editorDisplay) Diff(patch string) {
	fenced := text.Fence(text.Printable(text.Excerpt(patch, maxEditorDiff)))
	d.session.Say(strings.Replace(fenced, "\n", "diff\n", 1))
	if len(patch) > maxEditorDiff {
		d.Note("That is only a part. muster diff, in a terminal, shows all.")
	}
}

func (d *editorDisplay) Todos() {
	var todos []tui.Step
	for _, todo := range d.SoFar().Todos {
		status := string(todo.Status)
		if todo.Status == orchestrator.TodoDone && slices.ContainsFunc(todo.Agents, d.FailsVerification) {
			status = "fails verification"
		}
		todos = append(todos, tui.Step{Command: todo.ID + " (" + status + ")", Does: todo.Content})
	}
	if len(todos) == 0 {
		d.Note("There are no todos yet.")
		return
	}
	d.List("Todos", todos)
}

func (d *editorDisplay) Undone(files []changeset.FileChange) {
	d.showDelivery("undid", changeset.Delivery{Files: files})
}

func (d *editorDisplay) Applied(delivered changeset.Delivery, verdict changeset.Verdict) {
	d.showDelivery("applied", delivered)
	if verdict == changeset.VerifyFailed {
		d.Note("It fails verification.")
	} else if verdict != changeset.VerifyPassed {
		d.Note("It is not verified.")
	}
}

func (d *editorDisplay) showDelivery(verb string, delivered changeset.Delivery) {
	var lines strings.Builder
	ui.PrintDelivery(&lines, verb, d.SoFar().Run, delivered, nil)
	d.session.Say(text.Fence(lines.String()))
}

func (d *editorDisplay) Result(r orchestrator.Result, next ...tui.Step) {
	d.ended = r
	if d.forMuster {
		d.handIn(r)
		return
	}
	d.mu.Lock()
	shown := d.shown
	d.shown = nil
	d.mu.Unlock()
	switch {
	case r.Run == "": // the answer to the prompt says why nothing began
	case shown != nil:
		d.sumUp(r, text.MapStrings(shown.Notices, inChatTerms))
	default:
		r.Summary = ""
		var lines strings.Builder
		lines.WriteString(acpview.Details(r))
		if r.Error != nil {
			lines.WriteString(text.Printable(*r.Error))
		}
		d.session.Say(text.Fence(lines.String()))
	}
	if len(next) > 0 {
		d.List("", next)
	}
}

// sumUp is for a result whose details the editor has in a tool call, which it may fold away. A mere answer needs nothing.
func (d *editorDisplay) sumUp(r orchestrator.Result, shownNotices []string) {
	onlyAnswers := r.Status == orchestrator.StatusDone && len(r.Files) == 0 && !r.Unchanged
	if !onlyAnswers {
		d.session.Say("**" + plainMarkdown(acpview.Verdict(r)) + "**")
	}
	if len(r.Files) > 0 {
		d.Note("Changed: %s", text.List(r.Files))
	}
	if r.Error != nil && r.Status != orchestrator.StatusInterrupted {
		d.Note("%s", *r.Error)
	}
	for _, notice := range r.Notices {
		if !slices.Contains(shownNotices, notice) { // such as that of a hook after the run
			d.Note("%s", notice)
		}
	}
}

// isFailure reports whether a turn could not do its work, as opposed to work that fell short.
func isFailure(r orchestrator.Result) bool {
	return r.Error != nil && (r.Status == orchestrator.StatusFailed || r.Status == orchestrator.StatusInvalid)
}

// Ask puts one of the chat's questions as a permission request. If it takes free text, a message answers it too.
func (d *editorDisplay) Ask(parent context.Context, q tui.Question) tui.Answer {
	ctx, withdraw := context.WithCancel(parent)
	defer withdraw()
	var messages <-chan string
	if q.Free != "" {
		messages = d.Messages()
	}
	chosen := make(chan string, 1)
	go func() { chosen <- d.session.Ask(ctx, permissionRequest(q)) }()
	select {
	case choice := <-chosen:
		return tui.Answer{Choice: choice}
	case message := <-messages:
		withdraw()
		<-chosen
		return tui.Answer{Text: message}
	}
}

func permissionRequest(q tui.Question) acpserver.Request {
	r := acpserver.Request{Title: q.Prompt, Agent: q.Agent}
	if q.Heading != "" {
		r.Detail = plainMarkdown(q.Heading) + "\n" + text.Fence(q.Detail) + "\n" + plainMarkdown(q.Note)
	}
	if q.Agent != "" {
		r.Title = q.Detail
		r.Command = q.Detail
	}
	for _, choice := range q.Choices {
		option := acpserver.Option{ID: choice, Label: "Allow " + choice, Kind: acpserver.AllowAlways}
		switch choice {
		case "yes":
			option = acpserver.Option{ID: choice, Label: "Yes", Kind: acpserver.AllowOnce}
		case "no":
			option = acpserver.Option{ID: choice, Label: "No", Kind: acpserver.RejectOnce}
		case "rule":
			option.Label = "Allow the rule for this run"
		}
		r.Options = append(r.Options, option)
	}
	return r
}

// The answers about trust that are remembered.
const (
	trustYes   = "trust"
	trustNever = "never"
)

func (d *editorDisplay) askForTrust(ctx context.Context, grants []configs.Grant) string {
	return d.session.Ask(ctx, acpserver.Request{
		Title:  "Trust this project's settings?",
		Detail: trustHeading + "\n" + text.Fence(listGrants(grants)),
		Options: []acpserver.Option{
			{ID: trustYes, Label: "Trust them, until they change", Kind: acpserver.AllowAlways},
			{ID: "no", Label: "Go on without them", Kind: acpserver.RejectOnce},
			{ID: trustNever, Label: "Go on without them, and do not ask again", Kind: acpserver.RejectAlways},
		},
	})
}

// markup matches what Markdown would take for emphasis, code, a link, an image or HTML.
var markup = text.Regexp("[\\\\`*\\[<]|\\b_")

// plainMarkdown returns Markdown that shows as s does.
func plainMarkdown(s string) string {
	escaped := markup().ReplaceAllString(text.Printable(s), `\$0`)
	return strings.ReplaceAll(escaped, "\n", "  \n")
}
