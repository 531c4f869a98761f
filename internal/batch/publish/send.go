package publish

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/orchestrator"
)

// send moves a part's branch, and then opens, updates or closes its pull request.
func (p *pass) send(ctx context.Context, t *part) error {
	action := p.actionFor(t)
	if p.dryRun() {
		t.action = action
		return nil
	}
	if action != "" && t.pull.Number != 0 {
		if err := p.reread(ctx, t); err != nil {
			return err
		}
	}
	if t.emptied {
		return p.withdraw(ctx, t)
	}
	if t.moves {
		if err := p.move(ctx, t); err != nil {
			return err
		}
	}
	if !p.PR || len(t.holds) == 0 {
		t.action = action
		return nil
	}
	p.mirror(ctx, t.branch, t.tip)
	if action == "" {
		return nil
	}
	if err := p.propose(ctx, t); err != nil {
		return forgeError(err)
	}
	t.action = action
	return nil
}

// actionFor returns what a part needs, or "".
func (p *pass) actionFor(t *part) orchestrator.PartAction {
	switch {
	case t.emptied:
		return orchestrator.PartRemoved
	case len(t.holds) == 0:
		return ""
	case p.PR && t.pull.Number == 0 || !p.PR && t.tip == "":
		return orchestrator.PartCreated
	case t.moves || p.needsProposal(t):
		return orchestrator.PartUpdated
	}
	return ""
}

// reread takes up what people have done to a pull request since the survey, which may be long ago.
func (p *pass) reread(ctx context.Context, t *part) error {
	pull, err := p.forge.Pull(ctx, t.pull.Number)
	if err != nil {
		return forgeError(err)
	}
	if pull.State != orchestrator.PullOpen {
		return errOvertaken
	}
	t.pull = pull
	return nil
}

// move makes a part's commits, and moves its branch unless someone else has.
func (p *pass) move(ctx context.Context, t *part) error {
	tip, err := p.Store.CommitDrafts(ctx, t.parent, t.drafts)
	if err != nil {
		return err
	}
	move := gitstore.Move{Name: t.branch, Old: t.tip, New: tip}
	if p.PR {
		err = p.push(ctx, move)
	} else {
		err = p.moveLocal(ctx, move)
	}
	if err == nil {
		t.tip = tip
	}
	return err
}

func (p *pass) push(ctx context.Context, move gitstore.Move) error {
	if err := p.forge.AwaitPush(ctx); err != nil {
		return err
	}
	p.Progress("pushing " + move.Name)
	err := p.branches.Move(ctx, move, p.base)
	switch {
	case errors.Is(err, gitstore.ErrMoved):
		return errOvertaken
	case errors.Is(err, gitstore.ErrRefused):
		return err
	}
	return asFault(err)
}

// moveLocal moves one of the user's branches. The undivided branch that muster has made first makes way for the parts.
func (p *pass) moveLocal(ctx context.Context, move gitstore.Move) error {
	local := p.Store.LocalBranches()
	if plain := p.localTips[p.Branch]; p.Split != "" && plain != "" {
		if plain != p.batch.Plain {
			return fmt.Errorf("git cannot have %s beside your branch %q; delete or rename that", p.Branches(p.Branch), p.Branch)
		}
		if err := local.Move(ctx, gitstore.Move{Name: p.Branch, Old: plain}, ""); err != nil {
			return err
		}
		delete(p.localTips, p.Branch)
		p.notify("the parts take the place of the branch %s, which was at %.12s", p.Branch, plain)
	}
	return local.Move(ctx, move, "")
}

// mirror has the user's branch follow the remote's to tip, which is "" to delete it. One with the user's own commits stays.
func (p *pass) mirror(ctx context.Context, branch, tip string) {
	old := p.localTips[branch]
	if old == tip {
		return
	}
	if old != "" && old != p.batch.Plain {
		known := slices.DeleteFunc([]string{p.base, p.batch.Head, tip}, func(id string) bool { return id == "" })
		log, err := p.Store.Log(ctx, old, known...)
		if err != nil || slices.ContainsFunc(log, func(c gitstore.Logged) bool { return !isSealed(c) }) {
			p.notify("your own branch %s has commits that the remote's lacks, so it stays as it is, and they are not pushed", branch)
			return
		}
	}
	err := p.moveLocal(ctx, gitstore.Move{Name: branch, Old: old, New: tip})
	if err != nil && ctx.Err() == nil {
		p.notify("a local branch does not follow the remote's: %s", strings.TrimSpace(err.Error()))
	}
}

// withdraw ends a part that has no item left. A remote keeps the branch, so that its pull request can still be read.
func (p *pass) withdraw(ctx context.Context, t *part) error {
	var err error
	switch {
	case !p.PR:
		err = p.moveLocal(ctx, gitstore.Move{Name: t.branch, Old: t.tip})
	case t.pull.Number == 0:
		err = p.push(ctx, gitstore.Move{Name: t.branch, Old: t.tip})
	default:
		err = forgeError(p.close(ctx, t))
	}
	if err != nil {
		return err
	}
	if p.PR {
		p.mirror(ctx, t.branch, "")
	}
	t.action = orchestrator.PartRemoved
	return nil
}
