package delivery

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// Target is where a change goes. The zero value is the working tree.
type Target struct {
	Branch, Patch string
	// Onto says that Branch exists, and that the change starts from it and adds commits to it.
	Onto bool
}

// WorkingTree is the [changeset.Delivery.To] of the zero [Target].
const WorkingTree = "working tree"

// Check refuses a target that a change to project could not be delivered to.
func (t Target) Check(ctx context.Context, state runs.State, project string, env []string) error {
	return t.CheckFor(ctx, state, runs.Run{Project: project}, env)
}

// CheckFor is [Target.Check] for a run that exists, whose own branch or patch is not in its way.
func (t Target) CheckFor(ctx context.Context, state runs.State, run runs.Run, env []string) error {
	if t.Branch != "" && t.Patch != "" {
		return errors.New("give --branch or --patch, not both")
	}
	if err := gitstore.Check(ctx); err != nil {
		return err
	}
	if t.Patch != "" {
		if !ondisk.IsDir(filepath.Dir(t.Patch)) {
			return fmt.Errorf("cannot write the patch %s: its folder does not exist", t.Patch)
		}
		_, err := olderPatch(run, t.Patch, nil)
		return err
	}
	if t.Branch == "" || recordOf(run).owns(t) {
		return nil
	}
	c, err := OpenStore(ctx, state, run, env)
	if err != nil {
		return err
	}
	check := c.Store.CheckBranch
	if t.Onto {
		check = c.Store.CheckCommit
	}
	return errors.Join(check(ctx, t.Branch), c.Close())
}

// CheckCommit refuses a project in which no commit could be made.
func CheckCommit(ctx context.Context, state runs.State, project string, env []string) error {
	if err := gitstore.Check(ctx); err != nil {
		return err
	}
	c, err := OpenStore(ctx, state, runs.Run{Project: project}, env)
	if err != nil {
		return err
	}
	return errors.Join(c.Store.CheckCommit(ctx, ""), c.Close())
}

// Claim reserves the target for a run until release is called, and checks it. A run that is yet to be made needs only its Project.
// The working tree needs no claim, since runs take turns to merge into it.
func (t Target) Claim(ctx context.Context, state runs.State, run runs.Run, env []string) (release func(), err error) {
	switch {
	case t.Patch != "":
		release, err = state.ClaimFile(t.Patch)
	case t.Branch != "":
		release, err = claimBranch(ctx, state, run, env, t.Branch)
	default:
		return func() {}, nil
	}
	if err != nil {
		return nil, err
	}
	// Whoever had the claim before may have delivered since the last check.
	if err := t.CheckFor(ctx, state, run, env); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// claimBranch claims a name in all the working trees of a repository. Git cannot have both a and a/b, so those exclude each other too.
func claimBranch(ctx context.Context, state runs.State, run runs.Run, env []string, name string) (release func(), err error) {
	c, err := OpenStore(ctx, state, run, env)
	if err != nil {
		return nil, err
	}
	prefix := "branch " + ondisk.Resolve(c.Store.CommonDir()) + " "
	// A key that cannot sign is found here, once, and not at the delivery of work that is paid for.
	if err := errors.Join(c.Store.CheckSigning(ctx), c.Close()); err != nil {
		return nil, err
	}
	var parents []string
	for parent := path.Dir(name); parent != path.Dir(parent); parent = path.Dir(parent) {
		parents = append(parents, prefix+parent)
	}
	release, err = state.Claim(prefix+name, parents...)
	if err != nil {
		return nil, fmt.Errorf("the branch %q: %w; give --branch another name", name, err)
	}
	return release, nil
}

// recordOf returns a run's record, which is empty before the run is made and until a writer has begun.
func recordOf(run runs.Run) Record {
	if run.Dir == "" {
		return Record{}
	}
	r, _ := Load(run) // opening the change reports a damaged one
	return r
}

// to is the target's [changeset.Delivery.To].
func (t Target) to() string {
	switch {
	case t.Patch != "":
		return "patch " + t.Patch
	case t.Branch != "":
		return "branch " + t.Branch
	}
	return WorkingTree
}

// owns reports whether t is a branch that the round has made, was about to make, or adds to.
func (r Record) owns(t Target) bool {
	_, ok := r.Receipts[t.to()]
	return t.Branch != "" && (ok || t.Branch == r.Onto)
}
