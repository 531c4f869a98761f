package workers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"
)

// Worker is one agent: a model, its tools and their conversation. Set the fields before the
// first [Worker.Run]; only MaxTurns and Timeout may change between runs, so that every request
// extends the one before it. A Worker is not safe for concurrent use.
type Worker struct {
	Model    Model
	Settings Settings
	// System is the system prompt.
	System string
	// Tools are all that the worker may call. Any other name is refused.
	Tools []Tool
	// MaxTurns bounds the replies of one run; 0 is no limit. A worker that is stopped
	// gets one more request, without tools, to say what it found.
	MaxTurns int
	// Timeout bounds one run; 0 is no limit.
	Timeout time.Duration
	// Record, if set, sees each event before the worker acts on it, from several
	// goroutines at once. An error ends the run.
	Record func(Event) error
	// Redact, if set, hides secrets in all text before it is recorded or sent.
	Redact func(string) string

	history []Message
	usage   Usage // of the current run
	memo    any
}

// Event is one thing that a worker did. Exactly one of Message, Call and Text is set.
type Event struct {
	// Message joins the conversation. Tool results are recorded as they finish,
	// but join in the order of their calls.
	Message *Message
	// Usage is what an assistant Message cost.
	Usage *Usage
	// Call is about to run.
	Call *Call
	// Text is a fragment of a streaming reply. Record's error is ignored for it.
	Text string
}

var errTimeout = errors.New("worker timed out")

// Run adds prompt to the conversation and works until the model answers without calls or is
// stopped. It may be called again with a follow-up, however it ended: every call in the history
// has its result. The error is non-nil exactly when the status is [Failed] or [Interrupted].
func (w *Worker) Run(ctx context.Context, prompt string) (Report, error) {
	work := ctx
	if w.Timeout > 0 {
		var cancel context.CancelFunc
		work, cancel = context.WithTimeoutCause(ctx, w.Timeout, errTimeout)
		defer cancel()
	}
	start := len(w.history)
	w.usage = Usage{}
	defer func() { w.memo = nil }() // it is as large as the history

	var report Report
	err := protect(func() (err error) {
		report, err = w.loop(work, prompt)
		return err
	})
	switch {
	case err == nil:
	case ctx.Err() != nil:
		err = context.Cause(ctx)
		report = Report{Status: Interrupted, Reason: err.Error()}
	case work.Err() != nil:
		err = nil
		report = Report{Status: Stopped, Reason: fmt.Sprintf("it ran out of time (%s)", w.Timeout.Round(time.Millisecond))}
	default:
		report = Report{Status: Failed, Reason: err.Error()}
	}
	if report.Summary == "" {
		report.Summary = digest(w.history[start:])
	}
	report.Usage = w.usage
	return report, err
}

func (w *Worker) loop(ctx context.Context, prompt string) (Report, error) {
	var watch watchdog
	note := prompt
	for turn := 1; ; turn++ {
		reply, err := w.ask(ctx, note, ChoiceAuto)
		if err != nil {
			return Report{}, err
		}
		calls := reply.Message.Calls
		var results []Result
		note = ""
		switch {
		case len(calls) > 0 && reply.Stop == StopLength:
			results, err = w.refuse(calls, Faultf("cut", cutCallNote))
		case len(calls) > 0:
			results, err = w.runCalls(ctx, calls)
		case reply.Stop == StopLength:
			note = cutReplyNote
		case strings.TrimSpace(reply.Message.Text) == "":
			note = emptyReplyNote
		default:
			return Report{Status: Done, Summary: strings.TrimSpace(reply.Message.Text)}, nil
		}
		if err != nil {
			return Report{}, err
		}

		stuck, level := watch.observe(calls, results, w.changes)
		switch {
		case level == alarmStop:
			return w.stop(ctx, "it was stuck: it kept "+stuck)
		case turn == w.MaxTurns:
			return w.stop(ctx, fmt.Sprintf("it ran out of turns (%d)", w.MaxTurns))
		case level == alarmWarn:
			note = strings.TrimSpace(note + "\n" + fmt.Sprintf(stuckNote, stuck))
		}
	}
}

// stop asks for the findings so far. The status is Stopped whatever the model then claims.
func (w *Worker) stop(ctx context.Context, reason string) (Report, error) {
	summary, err := w.Ask(ctx, stopNote)
	if refusal, ok := errors.AsType[*ModelError](err); ok && !refusal.Fatal() {
		err = nil
	}
	return Report{Status: Stopped, Reason: reason, Summary: summary}, err
}

// Ask adds prompt to the conversation and returns the text of one reply. No tool runs.
func (w *Worker) Ask(ctx context.Context, prompt string) (string, error) {
	reply, err := w.ask(ctx, prompt, ChoiceNone)
	if err != nil {
		return "", err
	}
	_, err = w.refuse(reply.Message.Calls, Faultf("not_run", "not run: only text was asked for."))
	return strings.TrimSpace(reply.Message.Text), err
}

// ask appends note, if any, as a user message, and then the model's reply.
func (w *Worker) ask(ctx context.Context, note string, choice ToolChoice) (Response, error) {
	if len(w.history) == 0 && w.System != "" {
		if err := w.add(Message{Role: RoleSystem, Text: w.System}, nil); err != nil {
			return Response{}, err
		}
	}
	if note != "" {
		if err := w.add(Message{Role: RoleUser, Text: note}, nil); err != nil {
			return Response{}, err
		}
	}
	if err := ctx.Err(); err != nil {
		return Response{}, err
	}
	req := Request{Settings: w.Settings, Messages: slices.Clip(w.history), ToolChoice: choice, Memo: &w.memo}
	for _, tool := range w.Tools {
		req.Tools = append(req.Tools, tool.Spec())
	}
	if w.Record != nil {
		req.OnText = func(fragment string) { _ = w.Record(Event{Text: w.redact(Message{Text: fragment}).Text}) }
	}
	reply, err := w.Model.Generate(ctx, req)
	if err != nil {
		return Response{}, err
	}
	reply.Message.Role = RoleAssistant
	reply.Message = w.redact(reply.Message)
	reply.Usage.Requests = cmp.Or(reply.Usage.Requests, 1)
	w.usage = w.usage.Add(reply.Usage)
	return reply, w.add(reply.Message, &reply.Usage)
}

func (w *Worker) add(m Message, usage *Usage) error {
	if usage == nil {
		m = w.redact(m)
	}
	if err := w.record(Event{Message: &m, Usage: usage}); err != nil {
		return err
	}
	w.history = append(w.history, m)
	return nil
}

func (w *Worker) redact(m Message) Message {
	if w.Redact == nil {
		return m
	}
	inJSON := func(data json.RawMessage) json.RawMessage {
		if clean := w.Redact(string(data)); clean != string(data) && json.Valid([]byte(clean)) {
			return json.RawMessage(clean)
		}
		return data
	}
	m.Text, m.Calls = w.Redact(m.Text), slices.Clone(m.Calls)
	for i, call := range m.Calls {
		m.Calls[i].Args, m.Calls[i].Malformed = inJSON(call.Args), w.Redact(call.Malformed)
	}
	if m.Opaque != nil {
		m.Opaque = &Opaque{Model: m.Opaque.Model, Data: inJSON(m.Opaque.Data)}
	}
	return m
}

func (w *Worker) record(e Event) error {
	if w.Record == nil {
		return nil
	}
	return w.Record(e)
}

// protect turns a panic in a model or tool into an error, so that it costs one worker and not the run.
func protect(f func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v\n%s", v, debug.Stack())
		}
	}()
	return f()
}
