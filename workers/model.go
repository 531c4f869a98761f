package workers

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// Model answers a conversation. Implementations are safe for concurrent use,
// leave the request unchanged, and return promptly once ctx is done.
// A provider's failure is a [*ModelError].
type Model interface {
	Generate(ctx context.Context, req Request) (Response, error)
}

// ModelFunc adapts a function to [Model].
type ModelFunc func(ctx context.Context, req Request) (Response, error)

// Generate calls f.
func (f ModelFunc) Generate(ctx context.Context, req Request) (Response, error) { return f(ctx, req) }

// Settings tune how a model answers. Zero values leave the choice to the provider.
type Settings struct {
	Temperature     *float64
	Effort          string
	MaxOutputTokens int
}

// ToolChoice says whether a reply may call tools.
type ToolChoice string

// The choices of a [Request]. Some servers ignore them.
const (
	ChoiceAuto     ToolChoice = ""
	ChoiceNone     ToolChoice = "none"
	ChoiceRequired ToolChoice = "required"
)

// Request is everything that a model sees for one reply.
type Request struct {
	Settings
	Messages   []Message
	Tools      []ToolSpec
	ToolChoice ToolChoice
	// Schema, if set, is the JSON Schema that the server should hold the reply's text to.
	// The model does not see it, and some servers ignore it.
	Schema json.RawMessage
	// Until, if set, is text at which the server should end the reply, leaving it out. Some servers ignore it.
	Until string
	// InputTokens is the worker's estimate of Messages and Tools. It errs on the high side.
	InputTokens int
	// Shared is how many bytes of the system message other conversations have too, with the same Tools; 0 is all.
	Shared int
	// LongCache says that the conversation's next request may be many minutes away, so its cache should last.
	LongCache bool
	// OnStart, if set, is called when the reply begins to stream, by which time the prompt is cached. A retry calls it again.
	OnStart func()
	// OnText, if set, receives the reply's text as it streams, on the calling goroutine.
	// Fragments are for display only: a retry repeats them.
	OnText func(fragment string)
	// OnOutput, if set, is told the bytes of the reply so far, with its calls and reasoning, on the calling goroutine.
	OnOutput func(size int)
	// Memo, if set, is the same for successive requests of one conversation. An adapter may keep
	// work there, such as the encoded history, so that a turn does not cost more than the last.
	Memo *any
}

// Stop says why a reply ended.
type Stop string

// The ways that a reply ends.
const (
	StopEnd    Stop = ""       // complete, with or without calls
	StopLength Stop = "length" // cut at the output limit; its calls must not run
)

// Response is one whole reply.
type Response struct {
	// Message has the role [RoleAssistant].
	Message Message
	Stop    Stop
	Usage   Usage
	// Surcharge, if set, multiplies the model's price for this reply: it was served on a dearer tier than was asked for.
	Surcharge float64
	// Free says that a program wrote the reply, with no request to a model.
	Free bool
}

// ErrorKind classifies a [ModelError] by what can be done about it.
type ErrorKind string

// The kinds of [ModelError].
const (
	// KindUnavailable may pass: an outage, an overload, a cut or silent stream.
	KindUnavailable ErrorKind = "unavailable"
	// KindRateLimit passes after a wait.
	KindRateLimit ErrorKind = "rate_limit"
	// KindAuth is a missing or wrong key.
	KindAuth ErrorKind = "auth"
	// KindQuota is an empty account or a spending limit.
	KindQuota ErrorKind = "quota"
	// KindOverflow is a conversation larger than the model's window.
	KindOverflow ErrorKind = "overflow"
	// KindRefused is any other refusal of this request, a content filter included.
	KindRefused ErrorKind = "refused"
)

// ModelError is a provider's failure to answer.
type ModelError struct {
	Kind ErrorKind
	// Status is the HTTP status, or 0 if there was none.
	Status int
	// Message is for the user: the cause and, where known, the fix.
	Message string
	// RetryAfter is the wait that the server asked for, or 0.
	RetryAfter time.Duration
	// Window is the size that an overflow's message gave, or 0.
	Window int
	// Billed says that the request was probably paid for: its reply had begun, or it was sent and never answered.
	Billed bool
	// WebPage says that the answer was HTML, as from a gateway or a wrong address.
	WebPage bool
	// Misconfigured says that a refusal is due to the model's name or address, so other settings might get an answer.
	Misconfigured bool
}

// Error implements the error interface.
func (e *ModelError) Error() string {
	if e.Status == 0 {
		return e.Message
	}
	return fmt.Sprintf("HTTP %d: %s", e.Status, e.Message)
}

// Fatal reports whether other conversations would fail the same way.
func (e *ModelError) Fatal() bool { return e.Kind != KindOverflow && e.Kind != KindRefused }
