package delivery

import (
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/workspace/landing"
)

// Work is the part of a [Record] that has not landed. Its maps are by agent.
type Work struct {
	// Tasks are those of the writers that have begun and not ended.
	Tasks map[string]Task `json:"tasks,omitempty"`
	// Held are the changes that wait for their dependents, oldest first.
	Held []Group `json:"held,omitempty"`
	// Shelved are the changes that an agent's next task continues from.
	Shelved map[string]landing.Change `json:"shelved,omitempty"`
	// Stranded says why a held change could not land.
	Stranded map[string]string `json:"stranded,omitempty"`
	// Lacking are the files that accepted changes had to leave behind.
	Lacking []KeptFiles `json:"lacking,omitempty"`
	// Untold is feedback that the planner is yet to get, and Reported the last tip that it got some on.
	Untold   []string `json:"untold,omitempty"`
	Reported string   `json:"reported,omitempty"`
}

// KeptFiles are a worker's files that no commit could take, and the folder that has them.
type KeptFiles struct {
	Paths  []string `json:"paths"`
	Folder string   `json:"folder"`
}

// Group is one held change, and the agents whose work it holds.
type Group struct {
	Agents []string       `json:"agents"`
	Change landing.Change `json:"change"`
}

// Task is a writer's progress.
type Task struct {
	// Files is what the next checkout holds, and Head..Files is the change so far.
	Head  string `json:"head,omitempty"`
	Files string `json:"files,omitempty"`
	// Given is Files as it stood at the start, or after the latest answer.
	Given string `json:"given,omitempty"`
	// Slot names the slot that may hold later edits than Files.
	Slot string `json:"slot,omitempty"`
	// Note says what Files could not carry.
	Note string `json:"note,omitempty"`
	// Lacking is the part of that which belongs to the change.
	Lacking []KeptFiles `json:"lacking,omitempty"`
	// Absorbed are the held changes that Head..Files includes.
	Absorbed []landing.Change `json:"absorbed,omitempty"`
	// Conflicted and Markers are the paths and lines of the conflicts that the agent was given.
	Conflicted []string `json:"conflicted,omitempty"`
	Markers    []string `json:"markers,omitempty"`
	// InConflict says that a conflict was the latest reason for giving the agent merged files.
	InConflict bool `json:"in_conflict,omitempty"`
	// Began is Head as it was before others' work was first merged into Files.
	Began string `json:"began,omitempty"`
	// Disputed has digests of the lines of that work which the agent has been asked to decide about.
	Disputed []string `json:"disputed,omitempty"`
	// HalfRepaired says that the agent has worked on Files, which still has markers.
	HalfRepaired bool `json:"half_repaired,omitempty"`
	// Clean is the latest form of the change without markers, and Feedback and Verdict why it came back.
	Clean    landing.Change    `json:"clean,omitzero"`
	Feedback string            `json:"feedback,omitempty"`
	Verdict  changeset.Verdict `json:"verdict,omitempty"`
	// Answer is what became of the submission Seq, the latest that was decided.
	Seq    int               `json:"seq,omitempty"`
	Answer changeset.Landing `json:"answer,omitzero"`
}

// Unfinished reports whether the task has collected work that is neither accepted nor shelved.
func (t Task) Unfinished() bool { return t.Files != t.Given || t.Feedback != "" }

// Groups returns the held changes of the given agents, oldest first.
func (w Work) Groups(agents []string) []Group {
	return slices.DeleteFunc(slices.Clone(w.Held), func(g Group) bool {
		return !slices.ContainsFunc(g.Agents, func(agent string) bool { return slices.Contains(agents, agent) })
	})
}

func (w Work) commits() (commits []string) {
	var changes []landing.Change
	for _, t := range w.Tasks {
		commits = append(commits, t.Head, t.Files, t.Given, t.Began)
		changes = append(changes, t.Clean)
	}
	for _, g := range w.Held {
		changes = append(changes, g.Change)
	}
	for _, c := range w.Shelved {
		changes = append(changes, c)
	}
	for _, c := range changes {
		commits = append(commits, c.Base, c.Commit)
	}
	return commits
}
