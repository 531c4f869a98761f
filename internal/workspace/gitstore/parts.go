package gitstore

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/muster/muster/internal/text"
)

// This file takes a run's commits apart, so that they can be put together again on another base.

// Pick is one change in the form of the user's repository.
type Pick struct {
	// From and To are trees or commits, and Paths are where they differ.
	From, To string
	Paths    []string
	Message  string
	// Agent made it. It is empty for what the verify command wrote to files that no agent has touched.
	Agent string
	// Digest stands for the versions of its files before and after.
	Digest string
	// Obstacle, if set, says why no branch may have it.
	Obstacle string
}

// Picks returns the commits of start.Commit..tip, oldest first. What the verify command rewrote is divided
// among the agents that last changed those files. Uncommitted work is on both sides of a pick, and so no part of it.
func (s *Store) Picks(ctx context.Context, start Snapshot, tip string) ([]Pick, error) {
	v, err := s.survey(ctx)
	if err != nil {
		return nil, err
	}
	start.Needed = nil
	h, err := s.translate(ctx, v, start, tip)
	if err != nil {
		return nil, err
	}
	steps, err := s.Steps(ctx, start.Commit, tip)
	if err != nil {
		return nil, err
	}
	var picks []Pick
	lastAgent := map[string]string{}
	tree := h.base
	for _, step := range steps {
		paths, err := s.ChangedPaths(ctx, step.Parent, step.Commit)
		if err != nil {
			return nil, err
		}
		off := slices.DeleteFunc(slices.Clone(paths), func(p string) bool { return !v.offBranch(p) })
		if len(off) == len(paths) { // it has no revision
			continue
		}
		if len(step.Authors) > 0 {
			for _, p := range paths {
				lastAgent[p] = step.Authors[0].Agent
			}
		}
		revision := h.revisions[0]
		h.revisions = h.revisions[1:]
		divided, err := s.divide(ctx, tree, revision, lastAgent)
		if err != nil {
			return nil, err
		}
		for _, pick := range divided {
			if len(off) > 0 {
				pick.Obstacle = "a branch cannot hold its change to " + listPaths(off)
			}
			picks = append(picks, pick)
		}
		tree = revision.tree
	}
	return picks, nil
}

// divide returns a pick of from..r for each agent, given the agent of each path.
func (s *Store) divide(ctx context.Context, from string, r revision, agentOf map[string]string) ([]Pick, error) {
	deltas, err := s.diff(ctx, from, r.tree)
	if err != nil {
		return nil, err
	}
	var agents []string
	byAgent := map[string][]delta{}
	for _, d := range deltas {
		agent := agentOf[d.path]
		if byAgent[agent] == nil {
			agents = append(agents, agent)
		}
		byAgent[agent] = append(byAgent[agent], d)
	}
	var picks []Pick
	for _, agent := range agents {
		pick := Pick{From: from, To: r.tree, Paths: pathsOf(byAgent[agent]), Message: r.message, Agent: agent}
		if len(agents) > 1 {
			pick.To, err = s.editTree(ctx, from, byAgent[agent])
			if err != nil {
				return nil, err
			}
		}
		for _, d := range byAgent[agent] {
			pick.Digest = text.Digest(pick.Digest, d.path, d.from.id, d.to.id, d.to.mode)
			if d.to.exists() && s.isPrivate(d.path) {
				pick.Obstacle = "it writes the private file " + d.path
			}
		}
		picks = append(picks, pick)
	}
	return picks, nil
}

// PickOnto applies from..to to onto, and returns the tree, or else the paths that conflict. Each may be a tree or a commit.
func (s *Store) PickOnto(ctx context.Context, onto, from, to string) (tree string, conflicts []string, err error) {
	trees, err := s.trees(ctx, onto, from, to)
	if err != nil {
		return "", nil, err
	}
	m, err := s.mergeAsAttributed(ctx, trees[0], trees[1], trees[2], true)
	return m.tree, slices.DeleteFunc(m.conflicts.sorted(), m.displaced), err
}

// MadeFor reports whether p began with its files as commit has them.
func (s *Store) MadeFor(ctx context.Context, p Pick, commit string) bool {
	return !slices.ContainsFunc(p.Paths, func(file string) bool {
		before, errBefore := s.lookUp(ctx, p.From, file)
		there, errThere := s.lookUp(ctx, commit, file)
		return errBefore != nil || errThere != nil || before != there
	})
}

// AsCheckedOut returns a child of the store's commit onDisk, with from..to applied as a checkout would write it.
// to is in the form of the user's repository. from is either onDisk itself, or what that is a checkout of.
func (s *Store) AsCheckedOut(ctx context.Context, onDisk, from, to string) (string, error) {
	edits, err := s.diff(ctx, from, to)
	if err != nil || len(edits) == 0 {
		return onDisk, err
	}
	v, err := s.survey(ctx)
	if err != nil {
		return "", err
	}
	edits = slices.DeleteFunc(edits, func(d delta) bool { return v.offBranch(d.path) || d.to.mode == modeSubmodule })
	all, err := s.diff(ctx, "", to)
	if err != nil {
		return "", err
	}
	c := conversion{
		checkingOut: s.userReadOnly().config("core.sparseCheckout=false", "index.sparse=false"),
		adding:      s.own,
		beside:      slices.DeleteFunc(all, func(d delta) bool { return path.Base(d.path) != attributesFile }),
	}
	files := slices.DeleteFunc(slices.Clone(edits), func(d delta) bool { return !d.to.convertible() || s.isPrivate(d.path) })
	files, err = s.pass(ctx, c, files)
	if err != nil {
		return "", fmt.Errorf("check out %s: %w", to, err)
	}
	tree, err := s.editTree(ctx, onDisk, replaced(edits, files))
	if err != nil {
		return "", err
	}
	return s.commitIfChanged(ctx, onDisk, tree, "Record the files of a branch")
}

// Draft is a commit still to be made. Merges, if set, is its second parent.
type Draft struct{ Tree, Message, Merges string }

// CommitDrafts is [Store.CommitAsUser] for a row of commits on parent. It returns the last.
func (s *Store) CommitDrafts(ctx context.Context, parent string, drafts []Draft) (string, error) {
	user, err := s.committer(ctx)
	if err != nil {
		return "", err
	}
	last := parent
	for _, d := range drafts {
		parents := []string{last}
		if d.Merges != "" {
			parents = append(parents, d.Merges)
		}
		last, err = user.commit(ctx, d.Tree, d.Message, parents...)
		if err != nil {
			return "", err
		}
	}
	return last, s.export(ctx, parent, last)
}
