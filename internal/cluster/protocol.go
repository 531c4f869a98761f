// Package cluster runs a batch on several machines. It has all of that but the scheduling, which
// is an [Engine]'s: what travels through the git remote, a [Node]'s work, and the [Submitter].
//
// A batch has these refs below refs/muster/ID/, and nothing but ids and counts goes to the engine:
//
//	start              the submitter's files, without history
//	job                the items, settings and skills of the latest submission
//	tip                start with all that has landed
//	ledger             a chain of landing rounds, which carries each finished item's transcript
//	items/AGENT.stage  an item under way: its transcript and edits so far
//
// Files travel as the project's git filters store them, so the commits that the remote and the engine know are not
// those of any machine's store. See convert.go, which also has what is encrypted, and when.
//
// A worker takes an item as far as the submission of its change, and pushes the stage. The lander gets the verdict
// from a landing queue like that of a local batch. If the change has landed, the lander also finishes
// the item. Otherwise it puts the verdict in the stage, and any worker goes on from there.
//
// Quick items travel in groups: see group.go. A worker that cannot do a batch's work leaves it: see fitness.go.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster/muster/internal/batch/batchrun"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// Ref names one submission of a batch.
type Ref struct {
	Batch string `json:"batch"`
	// Remote is the git remote's address, without credentials. Start and Job are commits.
	Remote string `json:"remote"`
	Start  string `json:"start"`
	Job    string `json:"job"`
	// Name is that of the repository's folder, and Prefix the project's place in it.
	Name   string `json:"name"`
	Prefix string `json:"prefix,omitempty"`
}

// Submission returns r. It gives the Ref of any value that embeds one.
func (r Ref) Submission() Ref { return r }

// Amount is tokens and US dollars.
type Amount struct {
	Tokens int     `json:"tokens,omitempty"`
	Cost   float64 `json:"cost,omitempty"`
}

// Plus returns a + b.
func (a Amount) Plus(b Amount) Amount {
	return Amount{Tokens: min(a.Tokens+b.Tokens, workers.MaxCount), Cost: a.Cost + b.Cost}
}

// Minus returns a - b.
func (a Amount) Minus(b Amount) Amount {
	return Amount{Tokens: a.Tokens - b.Tokens, Cost: a.Cost - b.Cost}
}

// Order is a submission, as an [Engine] gets it.
type Order struct {
	Ref
	Queue string `json:"queue"`
	// Turns counts the attempts that are due, and Window is how many may be under way at once.
	Turns       int `json:"turns"`
	Window      int `json:"window"`
	MaxFailures int `json:"max_failures,omitempty"`
	// Verifications is how many the lander may run at once, if that is above 1.
	Verifications int `json:"verifications,omitempty"`
	// Budget bounds Spent in each of its parts that is not 0.
	Budget  Amount        `json:"budget,omitzero"`
	Timeout time.Duration `json:"timeout,omitempty"`
	// LostAfter is how long a worker may be silent before its work goes to another.
	LostAfter time.Duration `json:"lost_after"`
	Progress
}

// Progress is how far a submission has come.
type Progress struct {
	Ledger string `json:"ledger"`
	Tip    string `json:"tip"`
	// Ended counts its turns that are over, and Failed those among them that failed.
	Ended  int `json:"ended,omitempty"`
	Failed int `json:"failed,omitempty"`
	// Spent is that of the whole batch. Lost is the part of it that lost workers may have used.
	Spent Amount `json:"spent,omitzero"`
	Lost  Amount `json:"lost,omitzero"`
	// Left says why workers have left the batch, for the first few that did.
	Left []string `json:"left,omitempty"`
	// Halted tells the workers to save their work and stop.
	Halted bool `json:"halted,omitempty"`
}

// Turn is one attempt that is due.
type Turn struct {
	batchrun.Turn
	// After has the indexes of the items that must end first, since they share a file with this one.
	After []int `json:"after,omitempty"`
	// Begun says that it may have a stage on the remote, and Used is what that has cost.
	Begun bool   `json:"begun,omitempty"`
	Used  Amount `json:"used,omitzero"`
}

// Page asks for N of a submission's turns, from the one at From.
type Page struct {
	Ref
	From int `json:"from"`
	N    int `json:"n"`
}

// Attempt asks a worker to take a turn as far as it can.
type Attempt struct {
	Ref
	Turn
	// Tip is the earliest tip from which it may start.
	Tip string `json:"tip"`
	// Grant is what it may add to Used. Last says that the budget has no more.
	Grant Amount `json:"grant,omitzero"`
	Last  bool   `json:"last,omitempty"`
	// More are the rest of its group: turns that have not been begun, to be taken one after another with what is left of Grant.
	More []batchrun.Turn `json:"more,omitempty"`
	// UntilFailure ends the group at an item that fails.
	UntilFailure bool `json:"until_failure,omitempty"`
}

// Step says what an [Attempt] left to do.
type Step string

// The steps of an [Outcome].
const (
	StepLand    Step = "land"    // the turn is ready for the lander
	StepStarved Step = "starved" // it needs a larger grant
	StepPaused  Step = "paused"  // it was told to stop
	StepFault   Step = "fault"   // the worker or its provider cannot go on
	StepSkipped Step = "skipped" // nothing was done about it
	StepWorking Step = "working" // it is under way, and a later report has its outcome
)

// Report answers an [Attempt].
type Report struct {
	// Outcome is that of the first turn. More has those of the attempt's More, as far as any was not skipped.
	Outcome
	More []Outcome `json:"more,omitempty"`
	// Fits is how large a group of such items should be, or 0 if the attempt does not tell.
	Fits int `json:"fits,omitempty"`
	// Refusal is set if the worker has left the batch. No fault is the item's then.
	Refusal *Refusal `json:"refusal,omitempty"`
}

// At returns the outcome of the turn at a place in the group, where the first has 0.
func (r Report) At(place int) Outcome {
	switch {
	case place == 0:
		return r.Outcome
	case place <= len(r.More):
		return r.More[place-1]
	}
	return Outcome{Step: StepSkipped}
}

// Outcome is what became of one turn of an [Attempt].
type Outcome struct {
	Step   Step `json:"step"`
	Failed bool `json:"failed,omitempty"`
	// Used is what the stage on the remote has cost, and Wasted what did not get there.
	Used   Amount `json:"used,omitzero"`
	Wasted Amount `json:"wasted,omitzero"`
	// Found says that an attempt which was given up for lost had pushed its work.
	Found   bool   `json:"found,omitempty"`
	Problem string `json:"problem,omitempty"`
}

// Landing asks for one round of the lander.
type Landing struct {
	Ref
	// Ledger is the round before it.
	Ledger  string  `json:"ledger"`
	Entries []Entry `json:"entries,omitempty"`
	// Contests are those of earlier rounds that still hold.
	Contests []Contest `json:"contests,omitempty"`
	// Settle makes it the last round, which verifies the whole tree.
	Settle  bool     `json:"settle,omitempty"`
	Notices []string `json:"notices,omitempty"`
}

// Entry is a turn in a round.
type Entry struct {
	batchrun.Turn
	// Problem, if set, fails the item: no worker could finish it.
	Problem string `json:"problem,omitempty"`
}

// Landed answers a [Landing].
type Landed struct {
	Ledger string `json:"ledger"`
	Tip    string `json:"tip"`
	// Returned has the indexes of the items that go back for repair, and Contests the conflicts among those.
	Returned []int     `json:"returned,omitempty"`
	Contests []Contest `json:"contests,omitempty"`
	// Deferred wait for a later round. All other items have ended.
	Deferred []Deferral `json:"deferred,omitempty"`
}

// End is how a submission ended: [orchestrator.StatusDone] if it ran its course, or else a resumable status.
type End struct {
	Status orchestrator.Status `json:"status"`
	Reason string              `json:"reason,omitempty"`
	Progress
}

// Status is what an [Engine] knows of a batch's latest submission.
type Status struct {
	Order
	// End is nil while it runs.
	End *End `json:"end,omitempty"`
}

// Roles says what the workers of a queue do between them. A batch needs both.
type Roles struct{ Attempts, Lands bool }

// Shortage says why the batches of a queue cannot go on, or is "" if they can or the engine does not answer.
func Shortage(ctx context.Context, e Engine, queue string) string {
	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	roles, err := e.Roles(ctx, queue)
	switch {
	case err != nil, roles.Attempts && roles.Lands:
		return ""
	case roles.Attempts:
		return fmt.Sprintf("no worker of the queue %q lands changes, so the batch waits; start one without --no-landing", queue)
	case roles.Lands:
		return fmt.Sprintf("no worker of the queue %q takes items, so the batch waits; start one without --parallel 0", queue)
	}
	return fmt.Sprintf("no worker serves the queue %q, so the batch waits; start one with muster-cluster worker --queue %[1]q", queue)
}

// ErrUnknown reports a batch that an [Engine] has no record of.
var ErrUnknown = errors.New("the server does not know this batch")

// Engine schedules the batches of a cluster.
type Engine interface {
	// Start does nothing if the batch is running that order already.
	Start(ctx context.Context, o Order) error
	Status(ctx context.Context, batch string) (Status, error)
	// Cancel asks a batch to stop, and keeps what is paid for.
	Cancel(ctx context.Context, batch string) error
	// List returns the latest batches, newest first.
	List(ctx context.Context) ([]Status, error)
	// Roles describes the workers that have lately asked the queue for work.
	Roles(ctx context.Context, queue string) (Roles, error)
	// Serve gives the node work from the queue until ctx ends.
	Serve(ctx context.Context, queue string, n *Node) error
	Close()
}

// amountOf returns what the requests in events used.
func amountOf(events ...orchestrator.Event) Amount {
	var sum Amount
	for _, e := range events {
		if e.Usage == nil {
			continue
		}
		used := e.Usage.Bounded()
		amount := Amount{Tokens: used.InputTokens + used.OutputTokens}
		if used.CostUSD != nil {
			amount.Cost = *used.CostUSD
		}
		sum = sum.Plus(amount)
	}
	return sum
}
