package delivery

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/workspace/gitstore"
)

// This file checks the record of commits against the current branch, which the user may have reset, rewritten or left.

// BranchCommits returns [History.Committed] as the current branch has it. For a run that adds to another branch, the record stands.
func (c *Change) BranchCommits(ctx context.Context) (map[string]Commit, error) {
	r := c.Record()
	if len(r.Committed)+len(r.Reverted) == 0 || !c.Store.IsRepository() || c.OtherBranch(ctx) != "" {
		return r.Committed, nil
	}
	own := map[string]bool{}
	for _, commit := range r.Committed {
		own[commit.ID] = true
	}
	commits := map[string]Commit{}
	for step, revert := range r.Reverted {
		found, err := c.locate(ctx, revert, own)
		if err != nil {
			return nil, err
		}
		if found.Dropped { // the branch may have the step again
			commits[step] = Commit{Step: step, Subject: revertedSubject(revert.Subject), Reverts: true}
		}
	}
	for step, commit := range r.Committed {
		found, err := c.locate(ctx, commit, own)
		if err != nil {
			return nil, err
		}
		commits[step] = found
	}
	return commits, nil
}

// locate finds commit on the current branch, or what a rebase or an amend has made of it. own has the ids of the run's commits.
func (c *Change) locate(ctx context.Context, commit Commit, own map[string]bool) (Commit, error) {
	if commit.ID == "" {
		return commit, nil
	}
	since, err := c.Store.CommitsSince(ctx, commit.Parent)
	if err != nil {
		return commit, err
	}
	at := slices.IndexFunc(since, func(b gitstore.BranchCommit) bool { return b.ID == commit.ID })
	if at < 0 {
		at = slices.IndexFunc(since, func(b gitstore.BranchCommit) bool { return b.Subject == commit.Subject && !own[b.ID] })
	}
	if at < 0 {
		return Commit{Step: commit.Step, Subject: commit.Subject, Reverts: commit.Reverts, Dropped: true}, nil
	}
	commit.ID = since[at].ID
	commit.Parent = since[at].Parent
	// A commit of the user's may have taken some of the change out.
	commit.Partial = commit.Partial || slices.ContainsFunc(since[:at+1], func(b gitstore.BranchCommit) bool { return !own[b.ID] })
	return commit, nil
}

// followBranch records what [Change.BranchCommits] finds.
func (c *Change) followBranch(ctx context.Context) error {
	commits, err := c.BranchCommits(ctx)
	if err != nil || maps.Equal(commits, c.Record().Committed) {
		return err
	}
	return c.Update(func(r *Record) { r.Committed = commits })
}

// droppedWith reports whether the branch has lost the commits of step and of all of later. If not, the step may
// have been squashed into one of them, or a newer one may have replaced it.
func (r Record) droppedWith(step Step, later []gitstore.Step) bool {
	return r.Committed[step.Commit].Dropped && !slices.ContainsFunc(later, func(s gitstore.Step) bool { return !r.Committed[s.Commit].Dropped })
}

// revertedSubject returns the subject that [style.revertMessage] has named in its own.
func revertedSubject(subject string) string {
	if _, quoted, ok := strings.Cut(subject, `Revert "`); ok {
		return strings.TrimSuffix(quoted, `"`)
	}
	return withoutPrefix(subject)
}
