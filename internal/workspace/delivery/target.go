package delivery

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// Target is where a change goes. The zero value is the working tree.
type Target struct{ Branch, Patch string }

// WorkingTree is the [changeset.Delivery.To] of the zero [Target].
const WorkingTree = "working tree"

// Check refuses a target that a change to project could not be delivered to.
func (t Target) Check(ctx context.Context, state runs.State, project string, env []string) error {
	if t.Branch != "" && t.Patch != "" {
		return errors.New("give --branch or --patch, not both")
	}
	if err := gitstore.Check(ctx); err != nil {
		return err
	}
	if t.Branch != "" {
		c, err := open(ctx, state, runs.Run{Project: project}, env)
		if err != nil {
			return err
		}
		return errors.Join(c.Store.CheckBranch(ctx, t.Branch), c.Close())
	}
	if t.Patch == "" {
		return nil
	}
	if info, err := os.Stat(filepath.Dir(t.Patch)); err != nil || !info.IsDir() {
		return fmt.Errorf("cannot write the patch %s: its folder does not exist", t.Patch)
	}
	if info, err := os.Stat(t.Patch); err == nil && info.IsDir() {
		return fmt.Errorf("cannot write the patch %s: that is a folder", t.Patch)
	}
	return nil
}

// CheckFor is [Target.Check] for a run that exists, whose own branch is not in its way.
func (t Target) CheckFor(ctx context.Context, state runs.State, run runs.Run, env []string) error {
	if r, err := Load(run); err == nil && r.owns(t) && t.Patch == "" {
		return gitstore.Check(ctx)
	}
	return t.Check(ctx, state, run.Project, env)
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

// owns reports whether t is a branch that the round has made, or was about to.
func (r Record) owns(t Target) bool {
	_, ok := r.Receipts[t.to()]
	return ok && t.Branch != ""
}
