package orchestrator

import (
	"context"

	"github.com/muster/muster/workers"
)

// An Outsider is a program that does an agent's work with a model and tools of its own. It is not safe for concurrent use.
type Outsider interface {
	// Open starts the program in the seat's folder. If session is not "", it tries to take up that earlier conversation.
	// It returns the id of the conversation that it has, which is a new one if it could not.
	Open(ctx context.Context, session string) (id string, err error)
	// Prompt has the program work until it answers. If ctx ends, it stops the program's turn, and returns soon.
	// After any error the program may have ended, so it must be opened again. Its edits stay.
	Prompt(ctx context.Context, prompt OutsidePrompt) (OutsideAnswer, error)
	// Close ends all its processes, and then takes its sign-in out of the files that they changed. It may be opened again.
	Close() error
}

// OutsidePrompt is one message to an [Outsider]. Its functions may be nil. They are called one at a time, and not after Prompt returns.
type OutsidePrompt struct {
	Text  string
	Media []workers.Media
	// OnText receives its words as they stream.
	OnText func(fragment string)
	// OnCall is told of one of its tool calls when that begins, and again when it ends.
	OnCall func(OutsideCall)
}

// OutsideExcerpt is how many bytes of a call's title or output an [Outsider] passes on. Far fewer are recorded,
// but a long token that begins among those must be whole, or it could not be hidden.
const OutsideExcerpt = 16 << 10

// OutsideCall is what an [Outsider] says of one of its tool calls.
type OutsideCall struct {
	ID string
	// Kind is read, edit, delete, move, search, execute, think, fetch or other.
	Kind, Title string
	// Paths are the files that it is about, relative to the project where they are in it.
	Paths []string
	// Ended says that it is over, and Output has the start of what it gave.
	Ended, Failed bool
	Output        string
}

// OutsideAnswer is how a turn of an [Outsider] ended. Its Cost and Tokens also hold beside an error.
type OutsideAnswer struct {
	// Text is what it said after its last tool call.
	Text string
	// Stopped says why it gave up before it had finished, such as at a limit of its own. It is "" for a whole answer.
	Stopped string
	// Cost is the US dollars of this turn alone, or nil if it reported none. Usage has the tokens that it reported, if any.
	Cost  *float64
	Usage workers.Usage
}
