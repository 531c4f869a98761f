package gitstore

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// This file records what the user's git status said when a snapshot was taken, so that a slot's git can say the same.

// UserState is the state of the user's repository at a snapshot. Its zero value stands for a folder without one.
type UserState struct {
	// Start, Head and Branch are the snapshot's Commit, Head and Branch.
	Start, Head, Branch string
	// Index is what [Store.RecordIndex] returned.
	Index string
}

// uncommitted is the user's uncommitted work. Its files are in the form that they have on disk.
type uncommitted struct {
	// toHead and toIndex take the snapshot back to the user's HEAD and to the user's index.
	toHead, toIndex []delta
	// intended are the files that were added with git add -N.
	intended []string
}

// RecordIndex returns a commit of the user's index, whose parent has the files of the user's HEAD. Both differ
// from snap only where git status reports a change, and never in a private file. So they hold no secret, and what a checkout
// converts, omits or takes from a submodule counts as committed. The result is "" if there is nothing to record.
func (s *Store) RecordIndex(ctx context.Context, snap Snapshot) (string, error) {
	if !s.IsRepository() {
		return "", nil
	}
	if snap.Commit == snap.Head && s.userReadOnly().run(ctx, "diff-index", "--cached", "--quiet", snap.Head, "--") == nil {
		return "", nil
	}
	work, err := s.findUncommitted(ctx, snap)
	if err != nil {
		return "", err
	}
	headTree, err := s.editTree(ctx, snap.Commit, work.toHead)
	if err != nil {
		return "", err
	}
	indexTree, err := s.editTree(ctx, snap.Commit, work.toIndex)
	if err != nil {
		return "", err
	}
	parent, err := s.commitIfChanged(ctx, snap.Head, headTree, "Record the committed files")
	if err != nil {
		return "", err
	}
	message, _ := json.Marshal(work.intended) // it holds only texts
	return s.commitTree(ctx, s.own, indexTree, parent, string(message))
}

// ShownAsCommitted is the notice for an error of [Store.RecordIndex], which need not stop a run.
func ShownAsCommitted(err error) string {
	return fmt.Sprintf("Git could not list your uncommitted work, so the agents' git shows it as committed: %v", err)
}

// readUncommitted returns what [Store.RecordIndex] has recorded.
func (s *Store) readUncommitted(ctx context.Context, user UserState) (work uncommitted, err error) {
	if user.Index == "" {
		return work, nil
	}
	parts, err := s.readCommit(ctx, user.Index)
	if err != nil {
		return work, err
	}
	if len(parts.parents) != 1 || json.Unmarshal([]byte(parts.message), &work.intended) != nil {
		return work, fmt.Errorf("the commit %s is no record of an index", user.Index)
	}
	work.toHead, err = s.diff(ctx, user.Start, parts.parents[0])
	if err != nil {
		return work, err
	}
	work.toIndex, err = s.diff(ctx, user.Start, user.Index)
	return work, err
}

func (s *Store) findUncommitted(ctx context.Context, snap Snapshot) (work uncommitted, err error) {
	statuses, err := s.userStatus(ctx)
	if err != nil {
		return work, err
	}
	aside, err := s.readAside()
	if err != nil {
		return work, err
	}
	sinceHead, err := s.diff(ctx, snap.Head, snap.Commit)
	if err != nil {
		return work, err
	}
	delivered := setOf(aside.Delivered)
	for _, d := range sinceHead {
		status, listed := statuses[d.path]
		if status.unmerged { // a slot has no merge under way, so the conflict is an unstaged edit
			statuses[d.path] = fileStatus{head: d.from, index: d.from}
		}
		if listed || d.from.exists() || delivered[d.path] {
			continue
		}
		if snap.Head == "" || s.repositoryAround(d.path) == "." { // it is untracked
			work.toHead = append(work.toHead, delta{path: d.path})
			work.toIndex = append(work.toIndex, delta{path: d.path})
		}
	}
	withheld := setOf(slices.Concat(aside.Private, aside.Settings))
	for p, status := range statuses {
		isSubmodule := status.head.mode == modeSubmodule || status.index.mode == modeSubmodule
		if status.unmerged || isSubmodule || withheld[p] || s.isPrivate(p) || s.excluded.covers(p) {
			continue
		}
		work.toHead = append(work.toHead, delta{path: p, to: status.head})
		work.toIndex = append(work.toIndex, delta{path: p, to: status.index})
		if status.intended {
			work.intended = append(work.intended, p)
		}
	}
	work.toHead, err = s.asOnDisk(ctx, snap.Commit, work.toHead)
	if err != nil {
		return work, err
	}
	work.toIndex, err = s.asOnDisk(ctx, snap.Commit, work.toIndex)
	return work, err
}

// fileStatus is what git status says of a tracked file that has changed.
type fileStatus struct {
	head, index        version
	unmerged, intended bool
}

// userStatus returns the user's changes of tracked files, by path.
func (s *Store) userStatus(ctx context.Context) (map[string]fileStatus, error) {
	dir, remove, err := s.scratch()
	if err != nil {
		return nil, err
	}
	defer remove()
	g := s.userReadOnly().config("lfs.storage=" + dir) // to compare a file, LFS stores it
	lines, err := g.list(ctx, "status", "--porcelain=v2", "-z", "--untracked-files=no", "--no-renames", "--ignore-submodules=all")
	if err != nil {
		return nil, err
	}
	statuses := map[string]fileStatus{}
	for _, line := range lines {
		switch {
		case strings.HasPrefix(line, "1 "):
			f := strings.SplitN(line, " ", 9) // a kind, two letters, a submodule's state, three modes, two ids and a path
			statuses[f[8]] = fileStatus{head: versionOf(f[3], f[6]), index: versionOf(f[4], f[7]), intended: f[1] == ".A"}
		case strings.HasPrefix(line, "u "):
			f := strings.SplitN(line, " ", 11) // it has one more mode and one more id
			statuses[f[10]] = fileStatus{unmerged: true}
		}
	}
	return statuses, nil
}

func versionOf(mode, id string) version {
	if mode == "000000" {
		return version{}
	}
	return version{mode: mode, id: id}
}

// asOnDisk returns edits with their new versions, which are git's, converted as the files of snapshot have been.
// Otherwise a file with other line endings would differ in every line.
func (s *Store) asOnDisk(ctx context.Context, snapshot string, edits []delta) ([]delta, error) {
	files := slices.DeleteFunc(slices.Clone(edits), func(d delta) bool { return !d.to.regular() })
	if len(files) == 0 {
		return edits, nil
	}
	values, err := s.userReadOnly().attributes(ctx, pathsOf(files), "filter", "ident", "working-tree-encoding")
	if err != nil {
		return nil, err
	}
	converts := func(value string) bool { return value != "unspecified" && value != "unset" }
	var converted []delta
	for i, d := range files {
		content, _ := s.ReadFile(ctx, snapshot, d.path) // a deleted or huge file keeps git's line endings
		if slices.ContainsFunc(values[i], converts) || strings.Contains(content, "\r\n") {
			converted = append(converted, d)
		}
	}
	if len(converted) == 0 {
		return edits, nil
	}
	all, err := s.diff(ctx, "", snapshot)
	if err != nil {
		return nil, err
	}
	converted, err = s.pass(ctx, conversion{
		checkingOut: s.userReadOnly().with("GIT_LFS_SKIP_SMUDGE=1").config("core.sparseCheckout=false", "index.sparse=false"),
		adding:      s.own,
		beside:      slices.DeleteFunc(all, func(d delta) bool { return path.Base(d.path) != attributesFile }),
	}, converted)
	return replaced(edits, converted), err
}

// readAside returns what the latest snapshot has left aside.
func (s *Store) readAside() (aside Aside, err error) {
	saved, err := readOptional(filepath.Join(s.gitDir, asideFile))
	if saved != "" {
		err = json.Unmarshal([]byte(saved), &aside)
	}
	if err != nil {
		return Aside{}, fmt.Errorf("read what the snapshot left aside: %w", err)
	}
	return aside, nil
}
