package workers

import (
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
	// Tools are offered to the model. A name that is neither here nor in Unlisted is refused.
	Tools []Tool
	// Unlisted may be called as well, though no request offers them.
	Unlisted []Tool
	// MaxTurns bounds the replies of one run; 0 is no limit. A worker that is stopped
	// gets one more request, without tools, to say what it found.
	MaxTurns int
	// UsedTurns are those of MaxTurns that earlier runs for the same task took.
	UsedTurns int
	// Unwatched turns off loop detection. It is for a Model whose steps a program chooses and bounds.
	Unwatched bool
	// Timeout bounds one run; 0 is no limit.
	Timeout time.Duration
	// Record, if set, sees each event before the worker acts on it, from any goroutine.
	// An error ends the run.
	Record func(Event) error
	// Redact, if set, hides secrets in all text before it is recorded or sent.
	Redact func(string) string
	// Attached, if set, returns the images that go with a user's message.
	Attached func(text string) []Media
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
	memo  any   // the [Request.Memo] of the current run
	sizes sizes
}

var errTimeout = errors.New("worker timed out")

// Run adds prompt to the conversation and works until the model answers without calls or is
// stopped. It may be called again with a follow-up, however it ended.
// The error is non-nil exactly when the status is [Failed] or [Interrupted].
func (w *Worker) Run(ctx context.Context, prompt string) (Report, error) {
	return w.supervise(ctx, func(ctx context.Context) (Report, error) {
		if !w.Conversation.Started() && w.System != "" {
			system := Message{Role: RoleSystem, Text: w.redactText(w.System)}
			if err := w.record(Event{Message: &system}); err != nil {
				return Report{}, err
			}
		}
		if err := w.tell(prompt, WhyPrompt, ""); err != nil {
			return Report{}, err
		}
		return w.loop(ctx)
	})
}

// Continue goes on with the latest [Worker.Run] after an error, or in another process. It makes no
// request whose reply the conversation has. A call that had begun and may have changed something
// is not run again: the model is told that its outcome is unknown.
func (w *Worker) Continue(ctx context.Context) (Report, error) {
	return w.supervise(ctx, func(ctx context.Context) (Report, error) {
		if !w.Conversation.Started() {
			return Report{}, errors.New("there is no conversation to continue")
		}
		return w.loop(ctx)
	})
}

// loop is the agent loop: run the calls of the latest reply, check the limits, and get the next reply.
// It reads where it stands from the conversation, so a new run and a continued one take the same path.
func (w *Worker) loop(ctx context.Context) (Report, error) {
	c := &w.Conversation
	var watch watchdog
	for c.answer == "" {
		if c.stopReason != "" { // it was interrupted while stopping
			return w.stop(ctx, c.stopReason)
		}

		results, err := w.runCalls(ctx)
		if err != nil {
			return Report{}, err
		}
		if c.answer != "" { // a tool gave it
			break
		}

		note, stopReason := w.checkTurn(&watch, results)
		if stopReason != "" {
			return w.stop(ctx, stopReason)
		}
		if err := w.nudge(note); err != nil {
			return Report{}, err
		}

		if err := w.nextReply(ctx, ChoiceAuto); err != nil {
			return Report{}, err
		}
	}
	return Report{Status: Done, Summary: c.answer}, nil
}

// checkTurn judges the latest reply, if there is one, and the results of its calls.
// It returns what to tell the model, or why to stop it.
func (w *Worker) checkTurn(watch *watchdog, results []Result) (note, stopReason string) {
	reply := w.Conversation.reply
	if reply == nil {
		return "", ""
	}
	var warn, stop string
	if !w.Unwatched {
		warn, stop = watch.observe(reply.Calls, results, w.mayChange)
	}
	if stop != "" {
		return "", "it was stuck: it kept " + stop
	}
	if w.MaxTurns > 0 && w.UsedTurns+w.Conversation.turns >= w.MaxTurns {
		return "", fmt.Sprintf("it ran out of turns (%d)", w.MaxTurns)
	}

	if len(reply.Calls) == 0 {
		note = emptyReplyNote
		if reply.Cut {
			note = cutReplyNote
		}
	}
	if warn != "" {
		note += "\n" + fmt.Sprintf(stuckNote, warn)
	}
	return strings.TrimSpace(note), ""
}

// nudge tells the model note and whatever is in the inbox, unless both are empty.
func (w *Worker) nudge(note string) error {
	c := &w.Conversation
	firstTurn := len(c.messages) <= c.firstPrompt()+1
	if w.Inbox != nil && !firstTurn {
		note = strings.TrimSpace(note + "\n" + w.Inbox())
	}
	if note == "" {
		return nil
	}
	return w.tell(note, WhyNudge, "")
}

// stop asks for the findings so far. The status is Stopped whatever the model then claims.
func (w *Worker) stop(ctx context.Context, reason string) (Report, error) {
	summary, err := w.askAside(ctx, stopNote, WhyStop, reason)
	if err != nil && !isRefusal(err) {
		return Report{}, err
	}
	return Report{Status: Stopped, Reason: reason, Summary: summary}, nil
}

// supervise calls run under the worker's timeout, and completes its report however it ends.
func (w *Worker) supervise(ctx context.Context, run func(context.Context) (Report, error)) (Report, error) {
	timed := ctx
	if w.Timeout > 0 {
		var cancel context.CancelFunc
		timed, cancel = context.WithTimeoutCause(ctx, w.Timeout, errTimeout)
		defer cancel()
	}
	w.usage = Usage{}
	defer func() { w.memo = nil }() // it is as large as the history

	var report Report
	err := catchPanic(func() (err error) {
		report, err = run(timed)
		return err
	})
	if err != nil {
		report, err = w.reportError(ctx, timed, err)
	}

	c := &w.Conversation
	if report.Summary == "" {
		report.Summary = digest(c.messages[c.start:])
	}
	report.Usage = w.usage
	report.Turns = c.turns
	return report, err
}

// reportError tells an interruption (ctx is done) and a timeout (only timed is) from a failure.
func (w *Worker) reportError(ctx, timed context.Context, err error) (Report, error) {
	switch {
	case ctx.Err() != nil:
		cause := context.Cause(ctx)
		return Report{Status: Interrupted, Reason: cause.Error()}, cause
	case timed.Err() != nil:
		if err := w.abandonCalls(); err != nil {
			return Report{Status: Failed, Reason: err.Error()}, err
		}
		reason := fmt.Sprintf("it ran out of time (%s)", w.Timeout.Round(time.Millisecond))
		return Report{Status: Stopped, Reason: reason}, nil
	default:
		return Report{Status: Failed, Reason: err.Error()}, err
	}
}

// catchPanic turns a panic in a model or tool into an error, so that it costs one worker and not the run.
func catchPanic(f func() error) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v\n%s", v, debug.Stack())
		}
	}()
	return f()
}
