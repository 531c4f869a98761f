package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// commitDir, in the run's folder, is the [gitstore.CommitRequest.Dir].
const commitDir = "commit"

// History is the part of a [Record] that tells of commits in the user's repository.
type History struct {
	// Onto is the existing branch that the run starts from and adds to, if any.
	Onto string `json:"onto,omitempty"`
	// Delivering is how far the latest delivery to Onto was to go.
	Delivering string `json:"delivering,omitempty"`
	// Committed has the steps that the branch holds, by their commits in the store. One with Reverts has a revert that was left out.
	Committed map[string]Commit `json:"committed,omitempty"`
	// Reverted has, for each step that has left Committed, the commit that took it back.
	Reverted map[string]Commit `json:"reverted,omitempty"`
	// Committing is the commit that is being made, or was when the process died. It has no ID yet.
	Committing Commit `json:"committing,omitzero"`
	// Rewrites is [gitstore.CommitRequest.Rewrites].
	Rewrites map[string]string `json:"rewrites,omitempty"`
}

// Commit is one that muster has made in the user's repository. ID is "" if the branch had its change already.
type Commit struct {
	ID      string `json:"id,omitempty"`
	Parent  string `json:"parent,omitempty"`
	Subject string `json:"subject"`
	// Step is the store's commit that it holds, or with Reverts takes back.
	Step    string `json:"step"`
	Reverts bool   `json:"reverts,omitempty"`
	// Partial says that some of the change may have been left out, since the user's files lacked it.
	Partial bool `json:"partial,omitempty"`
	// Dropped says that the branch has lost the commit, as after git reset. ID is then "".
	Dropped bool `json:"dropped,omitempty"`
}

// open reports whether the user's files may yet bring more of the step to commit, as after git stash pop.
func (c Commit) open() bool { return c.ID == "" || c.Partial }

// LastCommittedUndo returns when a delivery was last undone, if the branch still has commits of the run, or the zero time.
func (r Record) LastCommittedUndo() time.Time {
	for _, commit := range r.Committed {
		if commit.ID != "" && len(r.Undone) > 0 {
			return r.Undone[0].UndoneAt
		}
	}
	return time.Time{}
}

func inFiles(s Step) bool { return s.InFiles }

func notUndone(s Step) bool { return !s.Undone }

// CommitWhereBegun is [Change.Commit] for the end of a run. It commits nothing if the user has switched branches meanwhile.
func (c *Change) CommitWhereBegun(ctx context.Context, notify func(string)) ([]Commit, error) {
	r := c.Record()
	if r.Onto != "" || c.Store.CurrentBranch(ctx) == r.Branch {
		return c.Commit(ctx, notify)
	}
	due, err := c.commitsDue(ctx)
	if err != nil || !due {
		return nil, err
	}
	return nil, fmt.Errorf("the change is in your files but not committed, since you have left %s, where the work began; "+
		"check out the branch that should have the commits", cmp.Or(r.Branch, "the detached head"))
}

// commitsDue reports whether a step has entered or left the user's files since the last [Change.Commit].
func (c *Change) commitsDue(ctx context.Context) (bool, error) {
	steps, err := c.Steps(ctx)
	if err != nil {
		return false, err
	}
	r := c.Record()
	r.Committed, err = c.BranchCommits(ctx)
	dropped := slices.ContainsFunc(steps, func(s Step) bool { return s.InFiles && r.Committed[s.Commit].Dropped })
	return dropped || len(r.uncommitted(steps, inFiles, false)) > 0, err
}

// remindToCommit tells a user who has asked for commits that a delivery has made none.
func (c *Change) remindToCommit(ctx context.Context, notify func(string)) {
	saved, err := c.run.Settings()
	if err != nil || !saved.Commit && saved.Onto == "" {
		return
	}
	if due, _ := c.commitsDue(ctx); due { // muster commit reports any error
		notify(fmt.Sprintf("the change is not committed yet; muster commit %s does that", c.run.ID))
	}
}

// String gives the start of the id, and the subject.
func (c Commit) String() string { return fmt.Sprintf("%.10s %s", c.ID, c.Subject) }

// Commit makes one commit on the current branch for each step in the user's files that has none yet, after one that reverts
// each step that was committed and has since been undone. It returns those that it made, also with an error.
// After an error or a crash, the same call goes on from where it was.
func (c *Change) Commit(ctx context.Context, notify func(string)) ([]Commit, error) {
	r := c.Record()
	steps, err := c.Steps(ctx)
	if err != nil {
		return nil, err
	}
	if c.OtherBranch(ctx) == "" {
		return c.commitSteps(ctx, "", steps, inFiles, notify)
	}
	// Only a delivery asks about files that would run, so a change that has had none is not committed here.
	if r.Delivering == "" && r.Tip != r.Start {
		return nil, fmt.Errorf("the change has not been delivered; muster apply --branch %s adds it to the branch", r.Onto)
	}
	passed := slices.IndexFunc(steps, func(s Step) bool { return s.Commit == r.Delivering })
	made, err := c.commitSteps(ctx, r.Onto, steps[:passed+1], notUndone, notify)
	if err != nil || passed < 0 {
		return made, err
	}
	_, err = c.Deliver(ctx, Target{Branch: r.Onto}, r.Delivering, notify)
	return made, err
}

// OtherBranch returns the branch that the run adds to, or "" if that is the current one.
func (c *Change) OtherBranch(ctx context.Context) string {
	onto := c.Record().Onto
	if c.Store.IsCurrent(ctx, onto) {
		return ""
	}
	return onto
}

// deliverOnto adds the steps up to commit to the branch that the run started from.
func (c *Change) deliverOnto(ctx context.Context, commit string, notify func(string)) (Receipt, error) {
	branch := c.OtherBranch(ctx)
	if branch == "" {
		problem := fmt.Sprintf("you have checked out the branch, so muster has left it alone; muster apply %s brings the change to your files, and muster commit then commits it", c.run.ID)
		return Receipt{Problem: problem, heldBack: true}, nil
	}
	steps, err := c.Steps(ctx)
	if err != nil {
		return Receipt{}, err
	}
	if err := c.Update(func(r *Record) { r.Delivering = commit }); err != nil {
		return Receipt{}, err
	}
	last := slices.IndexFunc(steps, func(s Step) bool { return s.Commit == commit })
	made, err := c.commitSteps(ctx, branch, steps[:last+1], notUndone, notify)
	if problem := c.ReportCommits(made, err, notify); problem != "" {
		return Receipt{Problem: problem, heldBack: true}, nil
	}
	return c.keepOffBranch(ctx, commit, Receipt{})
}

// ReportCommits passes to notify what [Change.Commit] has made, and returns its error as a problem of the run, or "".
func (c *Change) ReportCommits(made []Commit, err error, notify func(string)) (problem string) {
	for _, commit := range made {
		notify("committed " + commit.String())
	}
	if err == nil {
		return ""
	}
	return fmt.Sprintf("%v\nNo work is lost, and muster commit %s goes on from there", err, c.run.ID)
}

func (c *Change) commitSteps(ctx context.Context, branch string, steps []Step, wanted func(Step) bool, notify func(string)) (made []Commit, err error) {
	if err := c.Store.CheckCommit(ctx, branch); err != nil {
		return nil, err
	}
	unlock, err := c.Store.LockTree(c.Waiter)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if unfinished := c.Record().Committing; unfinished.Step != "" {
		result, err := c.Store.FinishCommit(ctx, c.commitDir(), branch)
		if err == nil && result.ID != "" {
			result.Partial = !unfinished.Reverts // nobody knows any more, and a second look is safe
			made, err = c.recordCommit(made, unfinished, result)
		}
		if err != nil {
			return made, err
		}
	}
	if err := c.followBranch(ctx); err != nil {
		return made, err
	}

	style := styleOf(c.Store.RecentSubjects(ctx, branch, styleSample))
	style.template = c.Subject
	for _, step := range c.Record().uncommitted(steps, wanted, branch == "") {
		request, commit := c.commitRequest(step, style, !wanted(step))
		request.Branch = branch
		if !commit.Reverts {
			request.Later = laterOnItsFiles(step, steps, wanted)
			request.Dropped = c.Record().droppedWith(step, request.Later)
			request.Again = request.Again && !request.Dropped
		}
		// What an earlier attempt has left must not pass for this one's.
		if err := os.RemoveAll(request.Dir); err != nil {
			return made, err
		}
		if err := c.Update(func(r *Record) { r.Committing = commit }); err != nil {
			return made, err
		}
		result, err := c.Store.Commit(ctx, request)
		if err != nil {
			return made, fmt.Errorf("%q is not committed: %w", commit.Subject, err)
		}
		if len(result.Left) > 0 && branch == "" && !request.Again {
			notify(fmt.Sprintf("the change to %s lies in a submodule or a nested repository, so commit it there", text.List(c.RelativeAll(result.Left))))
		}
		made, err = c.recordCommit(made, commit, result)
		if err != nil {
			return made, err
		}
	}
	return made, errors.Join(os.RemoveAll(c.commitDir()), c.Update(func(r *Record) { r.Committing = Commit{} }))
}

func (c *Change) commitDir() string { return filepath.Join(c.run.Dir, commitDir) }

// uncommitted returns the steps to revert, latest first, and then those to commit. Later work may build on an undo.
// With again, it includes those that were left out, whole or in part.
func (r Record) uncommitted(steps []Step, wanted func(Step) bool, again bool) []Step {
	var reverts, additions []Step
	for _, step := range steps {
		earlier, committed := r.Committed[step.Commit]
		switch {
		case wanted(step) && (!committed || again && earlier.open()):
			additions = append(additions, step)
		case !wanted(step) && committed && step.Undone && (again || !earlier.Reverts):
			reverts = append(reverts, step)
		}
	}
	slices.Reverse(reverts)
	return append(reverts, additions...)
}

// laterOnItsFiles returns the wanted steps after step that change one of its files.
func laterOnItsFiles(step Step, steps []Step, wanted func(Step) bool) (later []gitstore.Step) {
	paths := map[string]bool{}
	for _, f := range step.Files {
		paths[f.Path] = true
	}
	at := slices.IndexFunc(steps, func(s Step) bool { return s.Commit == step.Commit })
	for _, next := range steps[at+1:] {
		if wanted(next) && slices.ContainsFunc(next.Files, func(f changeset.FileChange) bool { return paths[f.Path] }) {
			later = append(later, next.Step)
		}
	}
	return later
}

func (c *Change) commitRequest(step Step, style style, revert bool) (gitstore.CommitRequest, Commit) {
	r := c.Record()
	request := gitstore.CommitRequest{From: step.Parent, To: step.Commit, Dir: c.commitDir(), Rewrites: r.Rewrites}
	earlier, tried := r.Committed[step.Commit]
	request.Again = tried && earlier.Reverts == revert
	if revert {
		request.From = step.Commit
		request.To = step.Parent
		request.Message = style.revertMessage(earlier)
	} else {
		var why string
		if c.Request != nil {
			why = c.Request(step)
		}
		request.Message = style.message(step, why, r.Branch)
	}
	return request, Commit{Subject: gitstore.Step{Message: request.Message}.Subject(), Step: step.Commit, Reverts: revert}
}

// recordCommit records that commit is done with, and adds it to made unless there was nothing to commit.
func (c *Change) recordCommit(made []Commit, commit Commit, result gitstore.Committed) ([]Commit, error) {
	commit.ID = result.ID
	commit.Parent = result.Parent
	commit.Partial = result.Partial
	if commit.ID != "" {
		made = append(made, commit)
	}
	return made, c.Update(func(r *Record) {
		r.Committing = Commit{}
		maps.Copy(r.Rewrites, result.Rewrites)
		earlier, tried := r.Committed[commit.Step]
		switch {
		case commit.Reverts && !commit.Partial:
			delete(r.Committed, commit.Step)
			r.Reverted[commit.Step] = commit
		case commit.Reverts || tried && commit.ID == "": // the branch still has the earlier commit
			earlier.Reverts = commit.Reverts
			earlier.Partial = commit.Partial
			earlier.Dropped = false
			r.Committed[commit.Step] = earlier
		default:
			r.Committed[commit.Step] = commit
		}
	})
}
