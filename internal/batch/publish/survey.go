package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/muster/muster/internal/batch/forge"
	"github.com/muster/muster/internal/batch/owners"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/orchestrator"
)

// found is what the destination has of a part.
type found struct {
	// tip is the branch's commit, or "" if there is no such branch. log has the commits that the base lacks.
	tip string
	log []gitstore.Logged
	// held are the items of those commits.
	held []*work
	// edited says that a person has made or changed one of them.
	edited bool
	// otherSplit says that they were made for another value of --split.
	otherSplit bool
	// pull is the open pull request, or else the latest. It is zero if there is none.
	pull  forge.Pull
	stamp stamp
}

// ended reports whether the pull request is merged or closed. Its branch is then never touched again.
func (f *found) ended() bool {
	return f.pull.State == orchestrator.PullMerged || f.pull.State == orchestrator.PullClosed
}

// declined reports whether a person has closed the pull request.
func (f *found) declined() bool {
	return f.pull.State == orchestrator.PullClosed && f.stamp.content != withdrawn
}

// part returns the part with that branch, which it adds if need be.
func (p *pass) part(branch string) *part {
	if p.parts[branch] == nil {
		p.parts[branch] = &part{branch: branch, found: found{tip: p.tips[branch]}}
	}
	return p.parts[branch]
}

// survey reads the base, and the parts that there are.
func (p *pass) survey(ctx context.Context) (err error) {
	p.localTips, err = p.Store.LocalBranches().List(ctx)
	if err != nil {
		return asFault(err)
	}
	p.tips = p.localTips
	p.base = p.batch.Head
	if p.PR {
		if err := p.surveyRemote(ctx); err != nil {
			return err
		}
	}
	if p.base == "" {
		return errors.New("the repository has no commit for the branches to start from; make one")
	}
	p.baseTree, err = p.Store.Tree(ctx, p.base)
	if err != nil {
		return asFault(err)
	}
	if err := p.readOwners(ctx); err != nil {
		return err
	}
	for name := range p.tips {
		if p.covers(name) {
			p.part(name)
		}
	}
	for _, part := range p.parts {
		if err := p.readBranch(ctx, part); err != nil {
			return asFault(err)
		}
	}
	return nil
}

// surveyRemote reads the pull requests, and fetches the base and the branches that may still change.
func (p *pass) surveyRemote(ctx context.Context) (err error) {
	p.tips, err = p.branches.List(ctx)
	if err != nil {
		return asFault(err)
	}
	if err := p.checkNames(p.tips); err != nil {
		return err
	}
	if err := p.readPulls(ctx); err != nil {
		return forgeError(err)
	}
	p.base = p.tips[p.Base]
	wanted := map[string]string{p.Base: p.base}
	for name, tip := range p.tips {
		if (p.covers(name) || p.parts[name] != nil) && !p.part(name).ended() {
			wanted[name] = tip
		}
	}
	err = p.branches.Fetch(ctx, wanted, p.Base)
	if errors.Is(err, gitstore.ErrMoved) {
		return errOvertaken
	}
	return asFault(err)
}

func (p *pass) readPulls(ctx context.Context) error {
	var branches []string
	for _, tips := range []map[string]string{p.tips, p.localTips} {
		for name := range tips {
			if p.covers(name) {
				branches = append(branches, name)
			}
		}
	}
	slices.Sort(branches)
	branches = slices.Compact(branches)
	for generation := 1; ; generation++ {
		name := Successor(p.Branch, generation)
		pulls, err := p.forge.Pulls(ctx, name, branches...)
		if err != nil {
			return err
		}
		for _, pull := range pulls {
			if !p.covers(pull.Branch) && (p.Split != "" || pull.Branch != name) {
				continue
			}
			part := p.part(pull.Branch)
			if part.pull.Number == 0 || part.ended() && pull.State == orchestrator.PullOpen {
				part.pull = pull
				part.stamp, _, _ = readBody(pull.Body)
			}
		}
		// The successors of an undivided branch do not lie below its name.
		if p.Split != "" || !p.part(name).ended() {
			return nil
		}
	}
}

// readOwners reads the base's CODEOWNERS. Only a split by owners cannot do without it.
func (p *pass) readOwners(ctx context.Context) error {
	var kind forge.Kind
	if p.PR {
		kind = p.forge.Kind()
	} else if address, err := gitstore.Address(ctx, p.Store.Top(), "origin", p.Env); err == nil {
		kind = forge.KindOf(forge.Config{Remote: address, Env: p.Env})
	}
	file, err := owners.Read(kind, func(path string) ([]byte, error) {
		content, ok := p.Store.ReadFile(ctx, p.base, path)
		if !ok {
			return nil, fs.ErrNotExist
		}
		return []byte(content), nil
	})
	if err == nil {
		p.codeowners = file
	}
	switch {
	case p.Split != byOwners:
		return nil
	case err != nil:
		return err
	case file.Path == "":
		p.notify("the base has no CODEOWNERS file, so no item has an owner; commit one, or use --split dir")
	}
	p.notices = append(p.notices, file.Notices...)
	return nil
}

// readBranch finds out what a part's branch holds, and whose it is.
func (p *pass) readBranch(ctx context.Context, t *part) (err error) {
	if t.tip == "" || t.ended() {
		return nil
	}
	t.log, err = p.Store.Log(ctx, t.tip, p.base)
	if err != nil {
		return err
	}
	t.log = withoutOldBase(t.log)
	byItem := map[string]*work{}
	for _, commit := range t.log {
		sealed := isSealed(commit)
		t.edited = t.edited || !sealed
		labels, message := readLabels(commit.Message)
		for _, l := range labels {
			if len(commit.Parents) != 1 {
				continue
			}
			paths, err := p.Store.ChangedPaths(ctx, commit.Parents[0], commit.ID)
			if err != nil {
				return err
			}
			w := byItem[l.item]
			if w == nil {
				w = &work{item: l.item}
				byItem[l.item] = w
				t.held = append(t.held, w)
			}
			w.picks = append(w.picks, gitstore.Pick{From: commit.Parents[0], To: commit.ID, Paths: paths, Message: message})
			w.digest = l.digest
			w.amended = w.amended || !sealed
			t.otherSplit = l.split != p.split()
		}
	}
	switch {
	case t.edited && len(t.held) == 0 && t.stamp.items == nil:
		t.stop("the branch exists already, and muster did not make it; delete it, or give --branch another name")
	case t.pull.Number != 0 && t.pull.Base != p.Base:
		t.stop("its pull request is for the branch %q, and not for %q; pass that as --base", t.pull.Base, p.Base)
	}
	return nil
}

// Successor names the branch that a part gets once the pull requests of earlier ones have ended. Generations count from 1.
func Successor(branch string, generation int) string {
	if generation == 1 {
		return branch
	}
	return fmt.Sprintf("%s-%d", branch, generation)
}
