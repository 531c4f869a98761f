package gitstore

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/muster/muster/internal/files/ondisk"
)

// This file writes a slot's own repository, which is there for the commands that run in the slot. The store never relies on it.

// landedMessage is that of the commit which a slot has on top of the user's, once other tasks have landed.
const landedMessage = "Add the work of other tasks"

// replaceRefs is the folder of the refs that have git show one object in the place of another.
const replaceRefs = "refs/replace"

// slotState is what a slot's repository shows.
type slotState struct {
	// branch is "" for a detached head, and head is "" for a branch without commits.
	branch, head string
	// index is a commit or a tree, and intended are the files that were added with git add -N.
	index    string
	intended []string
	// files are further files of the repository, by their paths in it.
	files map[string]string
}

// stateAt returns the state that shows the user's uncommitted work in a slot whose task began at head. What has landed
// since the snapshot is committed, except in the files that the user had changed, where the two cannot be told apart.
func (s *Store) stateAt(ctx context.Context, head string, user UserState) (slotState, error) {
	state := slotState{branch: user.Branch, head: head, index: head, files: map[string]string{}}
	if user.Head == "" && user.Index == "" {
		state.branch = cmp.Or(*s.branch.Load(), ownName)
	}
	if user.Index == "" {
		return state, nil
	}
	work, err := s.readUncommitted(ctx, user)
	if err != nil {
		return state, err
	}
	state.intended = work.intended
	state.index, err = s.editTree(ctx, head, work.toIndex)
	if err != nil {
		return state, err
	}
	committed, err := s.editTree(ctx, user.Start, work.toHead)
	if err != nil {
		return state, err
	}
	withLanded, err := s.editTree(ctx, head, work.toHead)
	if err != nil {
		return state, err
	}
	state.head = user.Head
	if withLanded != committed {
		state.head, err = s.commitTree(ctx, s.own, withLanded, user.Head, landedMessage)
		if err != nil {
			return state, err
		}
	}
	if len(work.toHead)+len(work.toIndex) > 0 {
		state.files[gitLogFile] = "\n"
	}
	return state, s.replaceHead(ctx, state, user.Head, committed)
}

// replaceHead has git take tree for the files of the user's head, which keeps its id. The two differ
// where a checkout converts or omits files, and where there are submodules.
func (s *Store) replaceHead(ctx context.Context, state slotState, head, tree string) error {
	if head == "" {
		return nil
	}
	parts, err := s.readCommit(ctx, head)
	if err != nil || parts.tree == tree {
		return err
	}
	parts.tree = tree
	replacement, err := s.putCommit(parts)
	state.files[replaceRefs+"/"+head] = replacement + "\n"
	return err
}

// slotRepository returns the files of a slot's repository, other than its index.
func (s *Store) slotRepository(ctx context.Context, state slotState) (map[string]string, error) {
	ref := "refs/heads/" + cmp.Or(state.branch, ownName)
	files := map[string]string{"HEAD": "ref: " + ref + "\n", "objects/info/alternates": alternate(s.gitDir)}
	for _, file := range []string{"config", "shallow", "info/exclude", "info/attributes"} {
		content, err := readOptional(filepath.Join(s.gitDir, file))
		if err != nil {
			return nil, err
		}
		files[file] = content
	}
	files["info/exclude"] = s.runStart.ignoreRules() + files["info/exclude"]
	refs, remotes, err := s.slotRefs(ctx, ref)
	if err != nil {
		return nil, err
	}
	maps.Copy(files, refs)
	maps.Copy(files, state.files)
	files["config"] += slotConfig + remotes
	switch {
	case state.branch == "":
		files["HEAD"] = state.head + "\n"
	case state.head != "":
		files[ref] = state.head + "\n"
	}
	return files, nil
}

// writeSlotRepository writes the repository of a slot that has the files of commit.
func (s *Store) writeSlotRepository(ctx context.Context, sl slot, commit string, state slotState) error {
	gitDir := filepath.Join(sl.dir, ".git")
	files, err := s.slotRepository(ctx, state)
	if err != nil {
		return err
	}
	// A slot that was not searched still has its repository, most of which is right as a rule.
	if !holdsOnly(gitDir, files) {
		if err := ondisk.RemoveAll(gitDir); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Join(gitDir, "refs", "heads"), 0o777); err != nil {
		return err
	}
	for file, content := range files {
		file = filepath.Join(gitDir, file)
		if old, _ := readOptional(file); old == content {
			continue
		}
		if err := os.RemoveAll(file); err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(file, []byte(content), 0o666); err != nil {
			return err
		}
	}
	index := filepath.Join(gitDir, "index")
	if err := s.writeSlotIndex(ctx, sl, index, commit, state.index); err != nil {
		return err
	}
	present := slices.DeleteFunc(slices.Clone(state.intended), func(p string) bool { return !s.Has(ctx, commit, p) })
	if len(present) == 0 {
		return nil
	}
	g := sl.git.index(index).with("GIT_LITERAL_PATHSPECS=1").paths(present)
	return g.run(ctx, "add", "--intent-to-add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul")
}

// holdsOnly reports whether a slot's repository has nothing but an index, and ordinary files and folders that files calls for.
func holdsOnly(gitDir string, files map[string]string) bool {
	folders := pathSet{".": true, "refs": true, "refs/heads": true}
	for name := range files {
		for folder := path.Dir(name); !folders[folder]; folder = path.Dir(folder) {
			folders[folder] = true
		}
	}
	return filepath.WalkDir(gitDir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		name, _ := filepath.Rel(gitDir, file) // it lies below
		name = filepath.ToSlash(name)
		_, links := statOf(info)
		rightFolder := info.IsDir() && info.Mode()&0o700 == 0o700 && folders[name]
		ordinary := info.Mode().IsRegular() && info.Mode()&0o600 == 0o600 && links <= 1
		rightFile := ordinary && (name == "index" || files[name] != "" && info.Size() == int64(len(files[name])))
		if !rightFolder && !rightFile {
			return fs.ErrInvalid
		}
		return nil
	}) == nil
}

// writeSlotIndex writes to file an index of tree, for a slot that has the files of commit.
func (s *Store) writeSlotIndex(ctx context.Context, sl slot, file, commit, tree string) error {
	if tree == commit {
		return copyIndex(sl.index, file)
	}
	deltas, err := s.diff(ctx, commit, tree)
	if err != nil {
		return err
	}
	if s.fastEditIndex(sl.index, file, deltas) == nil {
		return nil
	}
	if err := copyIndex(sl.index, file); err != nil {
		return err
	}
	return editIndex(ctx, sl.git.index(file), deltas, len(commit))
}

// fastEditIndex is the shortcut for a copy of an index with a few edits.
func (s *Store) fastEditIndex(from, to string, edits []delta) error {
	if s.noShortcuts || len(edits) > maxFastCollect {
		return errNeedsGit
	}
	x, err := s.readIndex(from)
	if err != nil {
		return err
	}
	for _, d := range edits {
		if err := x.set(d.path, d.to, fileStat{}); err != nil {
			return err
		}
	}
	return x.save(to)
}
