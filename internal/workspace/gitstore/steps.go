package gitstore

import (
	"context"
	"fmt"
	"strings"
)

// tasksTrailer begins the last line of a landed commit's message. It never reaches the user's repository.
const tasksTrailer = "\nMuster-Tasks: "

// Author is a worker whose change is in a [Step]. Seq is that of its submission, or 0 if the change was held first.
type Author struct {
	Agent string
	Seq   int
}

// Step is one of a run's commits: the change of a task, or of several that could only be verified together.
type Step struct {
	Parent, Commit, Message string
	// Authors is empty for a change of muster's own, and in the runs of an earlier release.
	Authors []Author
}

// Subject returns the first line of the message.
func (s Step) Subject() string {
	subject, _, _ := strings.Cut(s.Message, "\n")
	return subject
}

// WithAuthors returns a message from which [SplitAuthors] can read the authors. A commit carries them, so that no record grows with the run.
func WithAuthors(message string, authors []Author) string {
	var words []string
	for _, a := range authors {
		words = append(words, fmt.Sprint(a.Agent, " ", a.Seq))
	}
	return message + tasksTrailer + strings.Join(words, ",") + "\n"
}

// SplitAuthors is the reverse of [WithAuthors].
func SplitAuthors(full string) (message string, authors []Author) {
	message, list, _ := strings.Cut(full, tasksTrailer)
	for words := range strings.SplitSeq(list, ",") {
		var a Author
		if _, err := fmt.Sscan(words, &a.Agent, &a.Seq); err == nil {
			authors = append(authors, a)
		}
	}
	return message, authors
}

// Steps returns the commits of start..tip, oldest first.
func (s *Store) Steps(ctx context.Context, start, tip string) ([]Step, error) {
	if err := checkIDs(start, tip); err != nil {
		return nil, err
	}
	log, err := s.own.list(ctx, "log", "-z", "--reverse", "--first-parent", "--format=%H %B", start+".."+tip)
	var steps []Step
	parent := start
	for _, entry := range log {
		id, full, _ := strings.Cut(entry, " ")
		message, authors := SplitAuthors(full)
		steps = append(steps, Step{Parent: parent, Commit: id, Message: message, Authors: authors})
		parent = id
	}
	return steps, err
}

// UndoConflicts returns the paths that [Store.Undo] would have to leave as they are. It writes nothing.
func (s *Store) UndoConflicts(ctx context.Context, after, before string) ([]string, error) {
	p, err := s.plan(ctx, s.mergeTrees, after, before, false)
	return p.Conflicts, err
}

// Intact reports whether the store can still read all the files of the given commits. It is slow, and serves to explain a failure.
func (s *Store) Intact(ctx context.Context, commits ...string) bool {
	if checkIDs(commits...) != nil {
		return false
	}
	return s.own.input(terminated(commits, "\n")).run(ctx, "rev-list", "--quiet", "--objects", "--no-walk", "--stdin") == nil
}
