// Package changeset holds what the orchestrator and the workspaces say to each other: the slot in which
// a task works, the submission of its change, and the verdict on it. It imports nothing of muster.
package changeset

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Outcome is what became of a change.
type Outcome string

// The outcomes of a [Landing].
const (
	Landed   Outcome = "landed"
	Held     Outcome = "held"
	Empty    Outcome = "empty"
	Returned Outcome = "returned" // to its author, for repair
	Rejected Outcome = "rejected"
	Shelved  Outcome = "shelved"
)

// Verdict is the result of verification.
type Verdict string

// The verdicts.
const (
	VerifyNone   Verdict = "none" // there is no command, or it did not run
	VerifyPassed Verdict = "passed"
	VerifyFailed Verdict = "failed"
)

// Landing is what a [Workspace] measured about a change.
type Landing struct {
	Outcome Outcome      `json:"outcome,omitempty"`
	Files   []FileChange `json:"files,omitempty"`
	Verify  Verdict      `json:"verify,omitempty"`
	// Note is one more measured fact, in a line.
	Note string `json:"note,omitempty"`
	// Patch is the file that keeps a change which did not land.
	Patch string `json:"patch,omitempty"`
	// Feedback says what is wrong, with the relevant output, for whoever is to repair it.
	Feedback string `json:"feedback,omitempty"`
	// Discarded says that a change was Returned for a conflict, and that its slot now has only the others' work.
	// See [Submission.Repeatable].
	Discarded bool `json:"discarded,omitempty"`
	// Evidence goes with a verdict on the whole tree.
	Evidence *Evidence `json:"evidence,omitempty"`
}

// AddNote adds a fact to Note.
func (l *Landing) AddNote(note string) {
	if l.Note != "" {
		l.Note += "; "
	}
	l.Note += note
}

// FileChange is the change to one file.
type FileChange struct {
	Path string `json:"path"`
	// Kind is "added", "modified" or "deleted".
	Kind string `json:"kind"`
	// Added and Removed count lines, unless Uncounted says that the file is binary or too large.
	Added     int  `json:"added"`
	Removed   int  `json:"removed"`
	Uncounted bool `json:"uncounted,omitempty"`
}

// Sum returns the files of changes that follow one another, in the order of their paths. Their lines are added up.
func Sum(changes ...[]FileChange) []FileChange {
	byPath := map[string]FileChange{}
	for _, f := range slices.Concat(changes...) {
		before, again := byPath[f.Path]
		switch {
		case before.Kind == "added" && f.Kind == "deleted":
			delete(byPath, f.Path)
			continue
		case before.Kind == "added":
			f.Kind = "added"
		case again && f.Kind == "added":
			f.Kind = "modified"
		}
		f.Added += before.Added
		f.Removed += before.Removed
		f.Uncounted = f.Uncounted || before.Uncounted
		byPath[f.Path] = f
	}
	return slices.SortedFunc(maps.Values(byPath), func(a, b FileChange) int { return strings.Compare(a.Path, b.Path) })
}

// Target is where a change goes. The zero value is the working tree.
type Target struct {
	Branch string `json:"branch,omitempty"`
	Patch  string `json:"patch,omitempty"`
}

// Delivery is what a run left for the user.
type Delivery struct {
	// Files are those that reached the user, and To says where: "working tree", "branch NAME" or "patch FILE".
	Files []FileChange
	To    string
	// Target is where To says, for programs.
	Target Target
	// Patches keep the work that did not.
	Patches []string
	// Problem says why some work that counted as done did not.
	Problem string
	// Undelivered is the part that a later delivery can make up for.
	Undelivered Undelivered
	// Dependencies are those that the delivered files add.
	Dependencies []Dependencies
}

// Undelivered tells of changes that have landed and did not reach the user. It is zero if there are none.
type Undelivered struct {
	// Stopped says that the run stopped before it could deliver.
	Stopped bool `json:"stopped,omitempty"`
	// Notice is what the user was told of that, or of changes that were left out because they fail verification.
	Notice string `json:"notice,omitempty"`
	// Problem says why the delivery had to keep back changes that passed. OtherError is the result's error without it.
	Problem    string `json:"problem,omitempty"`
	OtherError string `json:"other_error,omitempty"`
}

// Dependencies are the packages that a change adds to one manifest.
type Dependencies struct {
	Manifest string   `json:"manifest"`
	Added    []string `json:"added"`
	// Install is the command that installs them, from the project's folder. It is "" if muster knows none.
	Install string `json:"install,omitempty"`
}

// String names the packages and the command.
func (d Dependencies) String() string {
	line := "new in " + d.Manifest + ": " + strings.Join(d.Added, ", ")
	if d.Install == "" {
		return line
	}
	return line + "; install with `" + d.Install + "`"
}

// Resolution is what [Slot.Resolve] has to tell the worker. It is zero if no dependency has changed.
type Resolution struct {
	// Note says what was locked and installed, and Problem why something was not.
	Note, Problem string
}

// String gives the path and the lines changed.
func (f FileChange) String() string {
	switch {
	case f.Uncounted || f.Added+f.Removed == 0:
		return fmt.Sprintf("%s (%s)", f.Path, f.Kind)
	case f.Kind == "modified":
		return fmt.Sprintf("%s (+%d -%d)", f.Path, f.Added, f.Removed)
	}
	return fmt.Sprintf("%s (%s, +%d -%d)", f.Path, f.Kind, f.Added, f.Removed)
}
