package isolated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/landing"
	"github.com/muster/muster/internal/workspace/verify"
)

// This file makes sure that what is delivered is what passed.

// settleTip verifies the tip, and confirms what would be delivered.
func (w *Workspace) settleTip(ctx context.Context) (landing.State, error) {
	state, err := w.queue.Settle(ctx)
	if err != nil || !w.Verifier.Active() || w.Record().Confirmed.Tip == state.Tip {
		return state, err
	}
	var confirmed delivery.Confirmed
	err = w.queue.Review(ctx, func(s landing.State) (landing.State, error) {
		s, confirmed, err = w.confirm(ctx, s)
		return s, err
	})
	if err != nil {
		return state, err
	}
	state = w.queue.State()
	confirmed.Tip = state.Tip
	return state, w.Update(func(r *delivery.Record) { r.Confirmed = confirmed })
}

// confirm judges the latest good tip as a whole. If that fails, nothing is good but the user's own tree.
func (w *Workspace) confirm(ctx context.Context, s landing.State) (landing.State, delivery.Confirmed, error) {
	r := w.Record()
	var confirmed delivery.Confirmed
	tipIsGood := s.Tip == s.Good
	if !tipIsGood && s.Good == r.Start {
		confirmed.Evidence = w.judge.FailureEvidence(ctx, s.Tip)
		return s, confirmed, nil
	}
	c, err := w.judge.Confirm(ctx, s.Good)
	if err != nil {
		return s, confirmed, err
	}
	confirmed.Evidence = c.Evidence
	if c.Result.Verdict == changeset.VerifyPassed && c.Commit != r.Start && !w.DeliversElsewhere {
		if w.Target.Branch != "" {
			confirmed.BranchTried = true
			confirmed.Needed, err = w.NeededOnBranch(ctx, c.Commit)
		} else if w.Target.Patch == "" {
			confirmed.Merged, confirmed.Clash, err = w.tryUsersEdits(ctx, c.Commit)
		}
	}
	if confirmed.Clash != "" {
		c.Result = verify.Result{Verdict: changeset.VerifyFailed, Failure: confirmed.Clash}
	}

	switch {
	case c.Result.Failed():
		s.Good = r.Start
	case tipIsGood:
		s.Tip = c.Commit
		s.Good = c.Commit
	}
	if tipIsGood {
		s.Result = c.Result
	}
	return s, confirmed, err
}

// NeededOnBranch returns the user's uncommitted files without which the branch would fail.
// No verification may be under way.
func (w *Workspace) NeededOnBranch(ctx context.Context, commit string) ([]string, error) {
	branch, leftOut, err := w.Store.AsBranch(ctx, w.Record().Snapshot(), commit)
	if err != nil {
		return nil, ctx.Err() // the delivery says why there can be no such branch
	}
	if len(leftOut) == 0 {
		return nil, nil
	}
	return w.judge.Needs(ctx, commit, branch, leftOut)
}

// tryUsersEdits checks the change together with what the user has edited meanwhile. It returns the merged tree if that
// passes, and a problem if it fails although both sides pass alone. A failure of the user's own edits is theirs to see to.
func (w *Workspace) tryUsersEdits(ctx context.Context, commit string) (tree, problem string, err error) {
	start := w.Record().Start
	now, err := w.Store.Snapshot(ctx)
	if err != nil {
		return "", "", err
	}
	edits, err := w.Files(ctx, start, now.Commit)
	if err != nil || !slices.ContainsFunc(edits, w.IsUsersEdit) {
		return "", "", err
	}
	merged, conflicts, err := w.merge(ctx, now.Commit, landing.Change{Base: start, Commit: commit, Message: collectMessage})
	if err != nil || len(conflicts) > 0 {
		return "", "", err
	}
	failure, err := w.judge.Holds(ctx, commit, merged)
	if err != nil {
		return "", "", err
	}
	if failure == "" {
		tree, err = w.Store.Tree(ctx, merged)
		return tree, "", err
	}
	ownFailure, err := w.judge.Holds(ctx, start, now.Commit)
	if err != nil || ownFailure != "" {
		return "", "", err
	}
	headline := verify.Result{Failure: failure}.Headline()
	return "", "the change passes, and so do the edits that you made meanwhile, but they fail together, so nothing was delivered. " + headline, nil
}

// Recheck verifies an earlier run's change afresh, and delivers what passes. It first gives another try
// to the rejected changes. It needs [Config.Afresh], and leaves unfinished tasks as they are.
func (w *Workspace) Recheck(ctx context.Context, rejected []Pending) (changeset.Recheck, error) {
	result := changeset.Recheck{Landings: map[string]changeset.Landing{}}
	if err := w.restore(); err != nil {
		return result, err
	}
	if !w.begun.Load() && len(rejected) == 0 {
		return result, errors.New("the run has no change left to verify")
	}
	if err := w.begin(); err != nil { // a follow-up may have closed the round of the rejected changes
		return result, err
	}
	state, err := w.queue.Settle(ctx)
	if err != nil {
		return result, err
	}
	// On a failing tip nobody is blamed, so a bad change would land.
	if !state.Result.Failed() || state.Tip == w.Record().Start {
		for _, p := range rejected {
			result.Landings[p.Agent], err = w.resubmit(ctx, p)
			if err != nil {
				return result, fmt.Errorf("verify the change of %s: %w", p.Agent, err)
			}
		}
	}
	state, err = w.settleTip(ctx)
	if err != nil {
		return result, err
	}
	result.Settled = changeset.Landing{Verify: state.Result.Verdict, Feedback: state.Result.Failure, Evidence: new(w.Record().Confirmed.Evidence)}
	result.Delivery, err = w.DeliverOnce(context.WithoutCancel(ctx), w.Target, state.Good, w.Notify)
	if err == nil && result.Delivery.Problem == "" {
		result.Delivery.Problem = w.commitDelivered(ctx)
	}
	result.Delivery.Patches = w.Patches()
	result.Delivery.Problem = cmp.Or(result.Delivery.Problem, w.lacking(ctx))
	return result, err
}

func (w *Workspace) resubmit(ctx context.Context, p Pending) (changeset.Landing, error) {
	l := changeset.Landing{Outcome: changeset.Rejected}
	change, ok := w.Record().Shelved[p.Agent]
	if !ok {
		return l, nil
	}
	change.Agent = p.Agent
	change.Message = gitstore.WithAuthors(commitMessage(p.Submission), []gitstore.Author{{Agent: p.Agent}})
	verdict, err := w.land(ctx, w.queue.Submit, change, func(r *delivery.Record) {
		delete(r.Shelved, p.Agent)
		r.Drop(p.Agent, repairPatch(p.Agent))
	})
	switch {
	case err != nil:
	case verdict.Landed:
		l.Outcome = changeset.Landed
	case len(verdict.Conflicts) > 0:
		w.Notify(fmt.Sprintf("the change of %s conflicts with other work in %s", p.Agent, text.List(w.RelativeAll(verdict.Conflicts))))
	default:
		l.Feedback = verdict.Result.Failure
	}
	return l, err
}
