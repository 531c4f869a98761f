// Package delivery keeps the record of what a run changed, and takes that change to the
// user: to the working tree, to a branch or to a patch, and back again.
package delivery

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/files/wholefile"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/judge"
)

const (
	recordFile    = "change.json"
	recordVersion = 1
)

// Record is a run's change, as commits of its project's store. It is saved before anything
// that it describes is acted on, so that it also serves after a crash.
type Record struct {
	Version int `json:"version"`
	// Store names the project's folder in the state folder.
	Store string `json:"store"`
	// Hide is the setting sandbox.hide, which later commands on the run must heed too.
	Hide []string `json:"hide,omitempty"`
	// Start is the user's tree when the round's first writer began; Head and Branch are what it stood on.
	Start  string `json:"start"`
	Head   string `json:"head,omitempty"`
	Branch string `json:"branch,omitempty"`
	// Index records which of Start's files were staged, unstaged and untracked; see [gitstore.Store.RecordIndex].
	Index string `json:"index,omitempty"`
	// Began is when Start was taken.
	Began time.Time `json:"began,omitzero"`
	// Tip has everything that landed, and Verify is its verdict, if it has one.
	Tip    string            `json:"tip"`
	Verify changeset.Verdict `json:"verify,omitempty"`
	// Failure goes with a failed verdict, and Verifier is a digest of the settings that gave it.
	Failure  string `json:"failure,omitempty"`
	Verifier string `json:"verifier,omitempty"`
	// Good is the latest tip that passed, if any did.
	Good      string        `json:"good,omitempty"`
	Confirmed Confirmed     `json:"confirmed,omitzero"`
	Answers   judge.Answers `json:"answers,omitzero"`
	// Delivered is the last commit that reached the user whole, and To says where.
	Delivered string `json:"delivered,omitempty"`
	To        string `json:"to,omitempty"`
	// Receipts has the latest delivery of the round to each target, by its To.
	Receipts map[string]Receipt `json:"receipts,omitempty"`
	// Problem is that of the round's latest delivery.
	Problem string `json:"problem,omitempty"`
	// Applied is the latest delivery of the round that the user asked for, which no journal has.
	Applied Applied `json:"applied,omitzero"`
	// Writes are the deliveries to the working tree that have not been undone.
	Writes []Write `json:"writes,omitempty"`
	// Undone are those that have been undone and not made again, latest first. One that is undone in part is in both lists.
	Undone []Write `json:"undone,omitempty"`
	// Reverts are the steps of Writes that were undone by themselves.
	Reverts []Revert `json:"reverts,omitempty"`
	// Unapproved are the files for which a delivery was last held back; see [Autorun].
	Unapproved []string `json:"unapproved,omitempty"`
	// Exported has a digest of each patch that was delivered.
	Exported []string `json:"exported,omitempty"`
	// Patches are the files in the run's patches folder: work that is nowhere else.
	Patches []string `json:"patches,omitempty"`
	// Earlier has the start and tip of the rounds before this one.
	Earlier [][2]string `json:"earlier,omitempty"`
	// Closed says that a follow-up has ended this round, and that its first writer begins the next.
	Closed bool `json:"closed,omitempty"`
	Work
	History
}

// Applied is what reached the user, as in a [changeset.Delivery].
type Applied struct {
	Files        []changeset.FileChange   `json:"files,omitempty"`
	To           string                   `json:"to"`
	Target       changeset.Target         `json:"target,omitzero"`
	Dependencies []changeset.Dependencies `json:"dependencies,omitempty"`
}

// Confirmed is what the last look at the whole change found, when the run's tip was Tip.
type Confirmed struct {
	Tip      string             `json:"tip"`
	Evidence changeset.Evidence `json:"evidence"`
	// Needed are the user's uncommitted files without which a branch would fail, if BranchTried says that this was measured.
	Needed      []string `json:"needed,omitempty"`
	BranchTried bool     `json:"branch_tried,omitempty"`
	// Merged is the tree of the change with the user's later edits, if that passed. Clash says why it did not.
	Merged string `json:"merged,omitempty"`
	Clash  string `json:"clash,omitempty"`
}

// Snapshot returns what the round began with.
func (r Record) Snapshot() gitstore.Snapshot {
	return gitstore.Snapshot{Commit: r.Start, Head: r.Head, Branch: r.Branch, Needed: r.Confirmed.Needed, Tried: r.Confirmed.BranchTried}
}

// UserState returns the state of the user's repository when the round began.
func (r Record) UserState() gitstore.UserState {
	return gitstore.UserState{Start: r.Start, Head: r.Head, Branch: r.Branch, Index: r.Index}
}

// Receipt is a delivery that ran to its end.
type Receipt struct {
	Commit string    `json:"commit,omitempty"`
	At     time.Time `json:"at,omitzero"`
	// Left are the files that conflicted with the user's edits, and Problem says so.
	Left    []string `json:"left,omitempty"`
	Problem string   `json:"problem,omitempty"`
	// Renamed has the names that the user has given to files, by their names in Commit.
	Renamed map[string]string `json:"renamed,omitempty"`
	// Head is where a branch was left, and Next where it was about to go.
	Head string `json:"head,omitempty"`
	Next string `json:"next,omitempty"`
	// heldBack says that nothing was tried, so that only the problem is recorded.
	heldBack bool
}

// Write is the user's tree before and after one delivery.
type Write struct {
	Before string `json:"before"`
	After  string `json:"after"`
	// Commit is what was delivered, and Round counts from 0.
	Commit string `json:"commit"`
	Round  int    `json:"round,omitempty"`
	// Pending says that the write may not have ended, and Whole that it did, without a conflict.
	Pending bool `json:"pending,omitempty"`
	Whole   bool `json:"whole,omitempty"`
	// At is when it was made, and Files is what it changed. An earlier release recorded neither.
	At    time.Time              `json:"at,omitzero"`
	Files []changeset.FileChange `json:"files,omitempty"`
	// UndoneAt is when it was undone, and Left are the files that had to stay as they were.
	UndoneAt time.Time `json:"undone_at,omitzero"`
	Left     []string  `json:"left,omitempty"`
}

func (w Write) same(other Write) bool { return w.Before == other.Before && w.After == other.After }

// Load reads a run's record. The error is [os.ErrNotExist] if no writer had a slot in it.
func Load(run runs.Run) (Record, error) {
	var r Record
	path := filepath.Join(run.Dir, recordFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return r, err
	}
	err = json.Unmarshal(data, &r)
	// The version comes first, since a newer one may give a field another type, which is no damage.
	if r.Version > recordVersion {
		return r, fmt.Errorf("%s was written by a newer muster; upgrade to use it", path)
	}
	if err != nil {
		return r, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return r, nil
}

// Create gives a run a record that was made elsewhere, in place of any that it has. [Open] then goes on from it.
// The project's store must have its commits.
func Create(run runs.Run, r Record) error {
	r.Version = recordVersion
	return r.save(run)
}

func (r Record) save(run runs.Run) error {
	if err := wholefile.WriteJSON(filepath.Join(run.Dir, recordFile), r); err != nil {
		return fmt.Errorf("record the run's change: %w", err)
	}
	return nil
}

// Recorded reports whether a run has a record.
func Recorded(run runs.Run) bool {
	_, err := Load(run)
	return !errors.Is(err, os.ErrNotExist)
}

// Undelivered reports whether the run holds work that the user does not have.
func (r Record) Undelivered() bool {
	for _, t := range r.Tasks {
		if t.Slot != "" || t.Unfinished() {
			return true
		}
	}
	return len(r.Patches) > 0 || r.TipUndelivered()
}

// TipUndelivered reports whether changes have landed that the user does not have.
func (r Record) TipUndelivered() bool {
	return r.Tip != r.Start && r.Tip != r.Delivered
}

// Rounds returns the start and the tip of each round, oldest first. A round
// is the work on one snapshot of the user's files; a follow-up may begin another.
func (r Record) Rounds() [][2]string {
	return append(slices.Clone(r.Earlier), [2]string{r.Start, r.Tip})
}

// RoundIsOver reports whether a follow-up for target can begin a new round: nothing is in progress,
// and all that landed has been in the user's files.
func (r Record) RoundIsOver(target Target) bool {
	if len(r.Tasks)+len(r.Held) > 0 || r.owns(target) {
		return false
	}
	receipt := r.Receipts[WorkingTree]
	nothingLanded := r.Tip == r.Start
	nothingToDeliver := r.Tip == r.Delivered && r.To == ""
	applied := r.Tip == receipt.Commit && receipt.Problem == ""
	return nothingLanded || nothingToDeliver || applied
}

// Commits lists what the store must keep for the record.
func (r Record) Commits() []string {
	commits := append(r.commits(), r.Good, r.Head, r.Index)
	for _, round := range r.Rounds() {
		commits = append(commits, round[:]...)
	}
	for _, w := range slices.Concat(r.Writes, r.Undone) {
		commits = append(commits, w.Before, w.After, w.Commit)
	}
	return slices.DeleteFunc(commits, func(id string) bool { return id == "" })
}

// clone returns a copy whose lists and maps can be edited. Their elements must be replaced whole.
func (r Record) clone() Record {
	r.Writes = slices.Clone(r.Writes)
	r.Undone = slices.Clone(r.Undone)
	r.Exported = slices.Clone(r.Exported)
	r.Patches = slices.Clone(r.Patches)
	r.Earlier = slices.Clone(r.Earlier)
	r.Held = slices.Clone(r.Held)
	r.Untold = slices.Clone(r.Untold)
	r.Reverts = slices.Clone(r.Reverts)
	r.Committed = editable(r.Committed)
	r.Reverted = editable(r.Reverted)
	r.Rewrites = editable(r.Rewrites)
	r.Receipts = editable(r.Receipts)
	r.Tasks = editable(r.Tasks)
	r.Shelved = editable(r.Shelved)
	r.Stranded = editable(r.Stranded)
	return r
}

func editable[V any](m map[string]V) map[string]V {
	if m == nil {
		return map[string]V{}
	}
	return maps.Clone(m)
}
