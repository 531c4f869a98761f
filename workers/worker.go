package workers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"
)

// Worker is one agent: a model, its tools and their conversation. Set the fields before the
// first [Worker.Run]; only MaxTurns, UsedTurns and Timeout may change between runs, so that every request
// extends the one before it. A Worker is not safe for concurrent use.
type Worker struct {
	Model    Model
	Settings Settings
	// System is the system prompt of a new conversation.
	System string
	// Shared is the [Request.Shared] of its requests.
	Shared int
	// Tools are all that the worker may call. Any other name is refused.
	Tools []Tool
	// MaxTurns bounds the replies of one run; 0 is no limit. A worker that is stopped
	// gets one more request, without tools, to say what it found.
	MaxTurns int
	// UsedTurns are those of MaxTurns that earlier runs for the same task took.
	UsedTurns int
	// Unwatched turns off the warning and the stop for going round in circles. It is for a Model whose steps a program bounds.
	Unwatched bool
	// Timeout bounds one run; 0 is no limit.
	Timeout time.Duration
	// Record, if set, sees each event before the worker acts on it, from any goroutine.
	// An error ends the run.
	Record func(Event) error
	// Redact, if set, hides secrets in all text before it is recorded or sent.
	Redact func(string) string
	// Inbox, if set, is asked between turns for something to tell the model, or "".
	Inbox func() string
	// Restate, if set, returns texts that must follow a summary of the history word for word.
	// Those that it can shorten should take room tokens at most.
	Restate func(ctx context.Context, room int) ([]string, error)
	// Archive, if set, saves output that leaves the history, and returns a path that the model can read, or "".
	Archive func(text string) string

	// Conversation is empty, or built from the events of a worker that this one takes over from.
	Conversation Conversation

	usage Usage // of the current run
	memo  any
	room
}

var errTimeout = errors.New("worker timed out")

// Run adds prompt to the conversation and works until the model answers without calls or is
// stopped. It may be called again with a follow-up, however it ended.
// The error is non-nil exactly when the status is [Failed] or [Interrupted].
func (w *Worker) Run(ctx context.Context, prompt string) (Report, error) {
	return w.work(ctx, func() error {
		if !w.Conversation.Started() && w.System != "" {
			if err := w.record(Event{Message: new(w.redact(Message{Role: RoleSystem, Text: w.System}))}); err != nil {
				return err
			}
		}
		return w.tell(prompt, WhyPrompt, "")
	})
}

// Continue goes on with the latest [Worker.Run] after an error, or in another process. It makes no
// request whose reply the conversation has. A call that had begun and may have changed something
// is not run again: the model is told that its outcome is unknown.
func (w *Worker) Continue(ctx context.Context) (Report, error) {
	return w.work(ctx, func() error {
		if !w.Conversation.Started() {
			return errors.New("there is no conversation to continue")
		}
		return nil
	})
}

func (w *Worker) work(ctx context.Context, begin func() error) (Report, error) {
	work := ctx
	if w.Timeout > 0 {
		var cancel context.CancelFunc
		work, cancel = context.WithTimeoutCause(ctx, w.Timeout, errTimeout)
		defer cancel()
	}
	w.usage = Usage{}
	defer func() { w.memo = nil }() // it is as large as the history

	var report Report
	err := protect(func() (err error) {
		if err = begin(); err == nil {
			report, err = w.loop(work)
		}
		return err
	})
	switch {
	case err == nil:
	case ctx.Err() != nil:
		err = context.Cause(ctx)
		report = Report{Status: Interrupted, Reason: err.Error()}
	case work.Err() != nil:
		report = Report{Status: Stopped, Reason: fmt.Sprintf("it ran out of time (%s)", w.Timeout.Round(time.Millisecond))}
		if err = w.abandonCalls(); err != nil {
			report = Report{Status: Failed, Reason: err.Error()}
		}
	default:
		report = Report{Status: Failed, Reason: err.Error()}
	}
	c := &w.Conversation
	if report.Summary == "" {
		report.Summary = digest(c.messages[c.start:])
	}
	report.Usage, report.Turns = w.usage, c.turns
	return report, err
}

// loop takes each step from the conversation alone, so that it can start anywhere.
func (w *Worker) loop(ctx context.Context) (Report, error) {
	var watch watchdog
	for c := &w.Conversation; c.answer == ""; {
		note, stop := "", c.stopped
		if stop == "" && c.reply != nil {
			var err error
			if note, stop, err = w.react(ctx, &watch); err != nil {
				return Report{}, err
			}
		}
		if c.answer != "" { // a tool gave it
			break
		}
		if stop != "" {
			return w.stop(ctx, stop)
		}
		if w.Inbox != nil && len(c.messages) > c.firstPrompt()+1 {
			note = strings.TrimSpace(note + "\n" + w.Inbox())
		}
		if note != "" {
			if err := w.tell(note, WhyNudge, ""); err != nil {
				return Report{}, err
			}
		}
		if err := w.ask(ctx, ChoiceAuto); err != nil {
			return Report{}, err
		}
	}
	return Report{Status: Done, Summary: w.Conversation.answer}, nil
}

// react deals with a reply that is no answer. It returns what to tell the model, or why to stop it.
func (w *Worker) react(ctx context.Context, watch *watchdog) (note, stop string, err error) {
	reply := w.Conversation.reply
	var results []Result
	switch {
	case len(reply.Calls) > 0:
		if results, err = w.runCalls(ctx); err != nil {
			return "", "", err
		}
	case reply.Cut:
		note = cutReplyNote
	default:
		note = emptyReplyNote
	}
	var stuck string
	var level alarm
	if !w.Unwatched {
		stuck, level = watch.observe(reply.Calls, results, w.changes)
	}
	switch {
	case level == alarmStop:
		stop = "it was stuck: it kept " + stuck
	case w.MaxTurns > 0 && w.UsedTurns+w.Conversation.turns >= w.MaxTurns:
		stop = fmt.Sprintf("it ran out of turns (%d)", w.MaxTurns)
	case level == alarmWarn:
		note += "\n" + fmt.Sprintf(stuckNote, stuck)
	}
	return strings.TrimSpace(note), stop, nil
}

// stop asks for the findings so far. The status is Stopped whatever the model then claims.
func (w *Worker) stop(ctx context.Context, reason string) (Report, error) {
	summary, err := w.aside(ctx, stopNote, WhyStop, reason)
	if refusal, ok := errors.AsType[*ModelError](err); ok && !refusal.Fatal() {
		err = nil
	}
	return Report{Status: Stopped, Reason: reason, Summary: summary}, err
}

// Ask adds prompt to the conversation and returns the text of one reply. No tool runs.
// Until the next [Worker.Run], the same prompt gets the same reply at no cost.
func (w *Worker) Ask(ctx context.Context, prompt string) (string, error) {
	return w.aside(ctx, prompt, WhyAside, "")
}

func (w *Worker) aside(ctx context.Context, prompt string, why Why, reason string) (string, error) {
	c, prompt := &w.Conversation, w.redact(Message{Text: prompt}).Text
	if _, answered := c.asides[prompt]; !answered {
		if c.asking != prompt {
			if err := w.tell(prompt, why, reason); err != nil {
				return "", err
			}
		}
		if err := w.ask(ctx, ChoiceNone); err != nil {
			return "", err
		}
	}
	return c.asides[prompt], w.abandonCalls()
}

// tell adds a user message. Servers want every call answered before one.
func (w *Worker) tell(text string, why Why, reason string) error {
	if err := w.abandonCalls(); err != nil {
		return err
	}
	return w.record(Event{Message: new(w.redact(Message{Role: RoleUser, Text: text})), Why: why, Reason: reason})
}

// ask adds the model's next reply.
func (w *Worker) ask(ctx context.Context, choice ToolChoice) error {
	reply, err := w.generateWithin(ctx, choice)
	if err != nil {
		return err
	}
	reply.Message.Role, reply.Message.Cut = RoleAssistant, reply.Stop == StopLength
	reply.Message = w.redact(reply.Message)
	reply.Message.Calls = distinct(reply.Message.Calls)
	if reply.Free {
		return w.record(Event{Message: &reply.Message})
	}
	return w.record(Event{Message: &reply.Message, Usage: &reply.Usage})
}

func (w *Worker) generate(ctx context.Context, req Request) (Response, error) {
	if err := ctx.Err(); err != nil {
		return Response{}, err
	}
	req.Shared = w.Shared
	for _, tool := range w.Tools {
		req.Tools = append(req.Tools, tool.Spec())
	}
	reply, err := w.Model.Generate(ctx, req)
	if err == nil && !reply.Free {
		reply.Usage.Requests = cmp.Or(reply.Usage.Requests, 1)
		w.usage = w.usage.Add(reply.Usage)
	}
	return reply, err
}

// record is not safe for concurrent use.
func (w *Worker) record(e Event) error {
	if w.Record != nil {
		if err := w.Record(e); err != nil {
			return err
		}
	}
	w.Conversation.Apply(e)
	return nil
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
