package adapter

import "github.com/muster/muster/workers"

// replyBase is what a streaming reply has in every protocol.
type replyBase struct {
	*endpoint
	onStart func()
	onText  func(string)
	// begun says that the model has read the prompt and its output has begun, so the request is probably billed.
	begun bool
}

func (e *endpoint) newReply(req workers.Request) replyBase {
	return replyBase{endpoint: e, onStart: req.OnStart, onText: req.OnText}
}

// start notes that the output has begun. It may be called again.
func (r *replyBase) start() {
	if !r.begun && r.onStart != nil {
		r.onStart()
	}
	r.begun = true
}

// stream passes a fragment of text on to the caller.
func (r *replyBase) stream(text string) {
	if text != "" && r.onText != nil {
		r.onText(text)
	}
}

// unreadableEvent fails the reply. Skipping the event could drop a piece from the middle of a file.
func (r *replyBase) unreadableEvent(raw string) error {
	return failure(workers.KindUnavailable, "%s sent an unreadable event: %s", r.base, r.quote(raw))
}
