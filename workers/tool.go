package workers

import (
	"context"
	"encoding/json"
	"fmt"
)

// Tool is something that a model can call.
type Tool interface {
	// Spec returns the same value every time.
	Spec() ToolSpec
	// Run returns promptly once ctx is done. A failure that the model can act on
	// is a [Result] with a Fault; an error ends the worker.
	Run(ctx context.Context, call Call) (Result, error)
}

// FanOut is a [Tool] whose calls depend on each other, so it takes all the calls
// that would run side by side at once. Its order is [Concurrent].
type FanOut interface {
	Tool
	// RunAll calls done once for each call as it finishes, from any goroutine,
	// and returns after the last. On error it may leave calls unanswered.
	RunAll(ctx context.Context, calls []Call, done func(i int, r Result)) error
}

// Order says when a tool's calls run among the others of one reply.
type Order int

// The orders of a [ToolSpec].
const (
	// Serial calls may change something: each runs alone, in the reply's order.
	Serial Order = iota
	// Concurrent calls run side by side with their Concurrent neighbours.
	Concurrent
	// First calls run alone, before all others, wherever they stand in the reply.
	First
)

// ToolSpec describes a tool. The model sees all of it but Order and Repeatable.
type ToolSpec struct {
	Name        string
	Description string
	// Schema is the JSON Schema of the arguments.
	Schema json.RawMessage
	Order  Order
	// Repeatable says that a [Serial] call may run again when it is unknown whether it ran. Other orders always may.
	Repeatable bool
}

// Result is a tool's answer to the model.
type Result struct {
	Text string
	// Media are images and PDFs that go with Text. A model that cannot see them is told so.
	Media []Media
	// Fault is empty on success. Otherwise it is a short, fixed name for the kind of
	// failure, such as "not_found", by which a stuck worker is recognised.
	Fault string
	// Changed reports that the call altered the project, which counts as progress.
	Changed bool
	// Keep says that Text holds instructions, which must survive when the history is shortened.
	Keep bool
	// Instructions are a part of Text that outlives the rest when the history is shortened, as far as the window allows.
	Instructions string
	// Answer, if set by the only call of a reply, ends the run as the worker's own answer would.
	Answer string
}

// Faultf returns a failed [Result]. Its text should say what to try next.
func Faultf(kind, format string, args ...any) Result {
	return Result{Fault: kind, Text: "Error: " + fmt.Sprintf(format, args...)}
}
