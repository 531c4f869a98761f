package gitstore

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Operation is a git command that has stopped halfway. Aborting it resets the files of its repository.
type Operation struct {
	// Command is such as "rebase", and Dir is the top of its repository.
	Command, Dir string
	// Stopped is when it came to where it stands now.
	Stopped time.Time
	// Resolves says that the change in question is to a file which the operation has left in conflict.
	Resolves bool
}

// operationMarks are the files by which git knows its operations. A later one may be a part of an earlier one.
var operationMarks = []struct{ file, command string }{
	{"rebase-merge", "rebase"},
	{"rebase-apply/applying", "am"},
	{"rebase-apply", "rebase"},
	{"MERGE_HEAD", "merge"},
	{"CHERRY_PICK_HEAD", "cherry-pick"},
	{"REVERT_HEAD", "revert"},
	{"sequencer", "cherry-pick or revert"},
	{"BISECT_LOG", "bisect"},
}

// StoppedOperations returns the operations of the repositories that hold a file which from..to changes.
func (s *Store) StoppedOperations(ctx context.Context, from, to string) ([]Operation, error) {
	change, err := s.diff(ctx, from, to)
	if err != nil {
		return nil, err
	}
	changed := setOf(pathsOf(change))
	folders := pathSet{}
	for p := range changed {
		for folder := path.Dir(p); !folders[folder]; folder = path.Dir(folder) {
			folders[folder] = true
		}
	}
	var found []Operation
	for _, folder := range folders.sorted() {
		dir := filepath.Join(s.top, folder)
		gitDir := gitDirOf(dir)
		g := s.plain.workTree(dir).with("GIT_DIR=" + gitDir)
		op, stopped := stoppedIn(ctx, g, gitDir)
		if !stopped {
			continue
		}
		unmerged, err := g.list(ctx, "ls-files", "-z", "--unmerged", "--sparse")
		if err != nil {
			return nil, err
		}
		op.Dir = dir
		op.Resolves = slices.ContainsFunc(unmerged, func(entry string) bool {
			_, p, _ := strings.Cut(entry, "\t")
			return changed[path.Join(folder, p)]
		})
		found = append(found, op)
	}
	return found, nil
}

// gitDirOf returns where the repository at dir, if there is one, keeps the state of that working tree.
func gitDirOf(dir string) string {
	gitDir := filepath.Join(dir, ".git")
	pointer, _ := os.ReadFile(gitDir) // it is a file only in a submodule or a linked worktree
	target, isPointer := strings.CutPrefix(strings.TrimSpace(string(pointer)), "gitdir: ")
	switch {
	case !isPointer:
		return gitDir
	case filepath.IsAbs(target):
		return target
	}
	return filepath.Join(dir, target)
}

func stoppedIn(ctx context.Context, g git, gitDir string) (op Operation, stopped bool) {
	hasReftable := exists(filepath.Join(gitDir, "reftable"))
	for _, mark := range operationMarks {
		info, err := os.Lstat(filepath.Join(gitDir, mark.file))
		// Such a repository has no file for these marks, but it has the message of the commit to come.
		if err != nil && hasReftable && strings.HasSuffix(mark.file, "_HEAD") && g.run(ctx, "rev-parse", "-q", "--verify", mark.file) == nil {
			info, err = os.Lstat(filepath.Join(gitDir, "MERGE_MSG"))
		}
		if err == nil {
			return Operation{Command: mark.command, Stopped: info.ModTime()}, true
		}
	}
	return Operation{}, false
}
