package changeset

import (
	"context"
	"errors"
)

// ErrPending is how [Slot.Submit] says that the verdict will come from another process. The task is paused,
// without failing or stopping any other. It makes the same submission again when the run is resumed.
var ErrPending = errors.New("a change is waiting for its verdict")

// Workspace gives agents a place to work, and measures and verifies what they change.
// It is safe for concurrent use. Its errors end the run.
//
// It keeps its own record of the run. The process may die at any moment, and the workspace of the
// resumed run is then asked again for whatever the journal does not show as done.
type Workspace interface {
	// Claim returns the slot for one task. It does no work until the slot is opened.
	Claim(c Claim) Slot
	// Settle verifies all that has been submitted, held changes included, as one tree.
	// Feedback is set only the first time that a given tree fails.
	Settle(ctx context.Context) (Landing, error)
	// Finish ends the run's use of the workspace and returns the net change.
	Finish(ctx context.Context, deliver bool) (Delivery, error)
}

// Preparer is a [Workspace] that can find out, before any work is paid for, whether it could verify a change.
type Preparer interface {
	// Ready returns [ErrCannotVerify] if it could not.
	Ready(ctx context.Context) error
}

// Claim describes a task to a [Workspace]. Changes are named by the id of their agent.
type Claim struct {
	Agent  string
	Writes bool
	// On lists the held changes that the task starts from.
	On []string
	// Retries lists the failed attempts at the same todo.
	Retries []string
	// Resumed says that the task began in an earlier process. The slot then has the files as
	// that left them, whether it paused or died.
	Resumed bool
	// Afresh drops the edits that a resumed task had made. Only an isolated workspace can.
	Afresh bool
	// TracksWrites promises that the slot changes only at the paths given to Track, unless TrackAll is called.
	TracksWrites bool
}

// Slot is one task's place in a [Workspace]. Dir, Track, TrackAll and Resolve may be called
// concurrently while it is open; the other methods, but for Edits, may not.
type Slot interface {
	// Open waits until the agent may work. It is called at the start, and again after each Submit.
	Open(ctx context.Context) error
	// Dir returns the folder that holds the project for this agent now.
	Dir() string
	// Track announces a write to a path below Dir. An error refuses the write.
	Track(path string) error
	// TrackAll announces that a command, a check or a foreign tool is about to run in the open slot, and
	// may write anywhere. It holds until the next Open.
	TrackAll()
	// Resolve updates the lockfiles of an open writer whose manifests have changed, and installs what they name.
	// It is called before each command, and with final when the writer has finished. It is cheap if nothing has changed.
	Resolve(ctx context.Context, final bool) (Resolution, error)
	// Nested returns the workspace of an open writer's own workers, whose changes become part of its change.
	Nested() Workspace
	// Submit hands in a writer's change, and waits for the verdict or returns [ErrPending].
	Submit(ctx context.Context, s Submission) (Landing, error)
	// Try lets run work on the open slot's files, and then takes back what it changed, where the workspace can.
	Try(ctx context.Context, run func(dir string) error) error
	// Changes measures what an open writer has changed so far. No tool is running.
	Changes(ctx context.Context) ([]FileChange, error)
	// FinalEdits is Changes with the content of the files.
	FinalEdits(ctx context.Context) ([]Edit, error)
	// Edits is a look at what a writer has changed so far. It changes nothing, and may overlap any call and any tool.
	Edits(ctx context.Context) ([]Edit, error)
	// Close ends the task, and releases whatever the slot still holds.
	Close() error
	// Pause is called in place of Close when the run stops and may be resumed. It keeps the
	// task's work for a Resumed claim, and describes it as [Shelved] if there is any.
	Pause() (Landing, error)
}

// Keeper is a [Slot] in whose folder a program may go on running while the change is judged.
type Keeper interface {
	// Keep fixes an open writer's change as it is now: whatever is written later is not measured or
	// submitted, and the next Open drops it. Dir stays the same until the slot is closed or paused.
	Keep(ctx context.Context) error
	// KeptHas reports whether a file of the kept change has content that passes the test.
	KeptHas(ctx context.Context, test func(content string) bool) (bool, error)
}

// Intent is what should become of a submitted change.
type Intent int

// The intents of a [Submission].
const (
	Land   Intent = iota // verify it and let it count
	Hold                 // keep it for its dependents, unverified
	Shelve               // keep it, though its author did not finish
)

// Submission goes with a change.
type Submission struct {
	// Seq counts the agent's submissions from 1, over all its tasks. One that comes again
	// after a resume has no second effect, and gets the answer that it had or would have had.
	Seq    int
	Intent Intent
	// Title says in a line what the change is for, and Summary is its author's account.
	Title, Summary string
	// Subject, if set, begins the commit's message as it is. Otherwise a subject is made of Title.
	Subject string `json:",omitempty"`
	// Repeatable says that making the change again costs nothing. After a conflict it may then be discarded, even if it is Final.
	Repeatable bool `json:",omitempty"`
	// With lists the held changes that belong with this one.
	With []string
	// Acted says that the author has called a tool that may change something, since it last submitted.
	Acted bool
	// Final says that the author will make no further repair.
	Final bool
}
