package gitstore

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// CheckBranch returns an error if [Store.Branch] could not create a branch of this name.
func (s *Store) CheckBranch(ctx context.Context, name string) error {
	if !s.IsRepository() {
		return fmt.Errorf("cannot create the branch %q: %s is not a git repository", name, s.top)
	}
	if err := s.LocalBranches().CheckName(ctx, name); err != nil {
		return err
	}
	ref := branchPrefix + name
	refs, err := s.user.line(ctx, "for-each-ref", "--format=%(refname)", "refs/heads/")
	if err != nil {
		return err
	}
	// The current branch has no ref before its first commit, and to create it would move HEAD.
	current, err := s.user.optional(ctx, "symbolic-ref", "-q", "HEAD")
	if err != nil {
		return err
	}
	for other := range strings.SplitSeq(refs+"\n"+current, "\n") {
		if other == ref {
			return fmt.Errorf("the branch %q exists already; give --branch another name, or delete that one", name)
		}
		nested := strings.HasPrefix(other, ref+"/") || strings.HasPrefix(ref, other+"/")
		if other != "" && nested {
			return fmt.Errorf("cannot create the branch %q while %q exists; give --branch another name", name, strings.TrimPrefix(other, "refs/heads/"))
		}
	}
	return nil
}

// Branch creates a branch in the user's repository that replays each commit of start.Commit..tip
// on start.Head, with files converted as git add would, and signed as git commit would. The user's uncommitted work stays out,
// except for start.Needed and the files that the commits cannot do without, which come first in a commit of their own.
// The note says so, and says if the branch differs from tip. The working tree, index and HEAD are
// left alone. What [Store.OffBranch] lists stays out too, and if that is the whole change, there is an error and no branch.
//
// If old is set, the branch is one that an earlier call left there, and the commits that are
// still right stay. intent is told the new head first; its error stops the move.
func (s *Store) Branch(ctx context.Context, name, old string, start Snapshot, tip string, intent func(head string) error) (note string, err error) {
	verb := "move"
	var nameErr error
	if old == "" {
		verb = "create"
		nameErr = s.CheckBranch(ctx, name)
	}
	idErr := checkIDs(start.Commit, s.orEmpty(start.Head), s.orEmpty(old), tip)
	if err := errors.Join(nameErr, idErr); err != nil {
		return "", err
	}
	note, err = s.writeBranch(ctx, name, old, start, tip, intent)
	if err != nil {
		return "", fmt.Errorf("%s the branch %q: %w", verb, name, err)
	}
	return note, nil
}

// BranchHead returns the commit of one of the user's branches, or "" if there is no such branch,
// and whether some working tree has it checked out.
func (s *Store) BranchHead(ctx context.Context, name string) (head string, checkedOut bool, err error) {
	ref := "refs/heads/" + name
	head, err = s.user.optional(ctx, "rev-parse", "-q", "--verify", ref)
	if err != nil || head == "" {
		return "", false, err
	}
	workTree, err := s.user.line(ctx, "for-each-ref", "--format=%(worktreepath)", ref)
	return head, workTree != "", err
}

// Descends reports whether commit is ancestor or comes after it.
func (s *Store) Descends(ctx context.Context, commit, ancestor string) (bool, error) {
	if err := checkIDs(commit, ancestor); err != nil {
		return false, err
	}
	err := s.own.run(ctx, "merge-base", "--is-ancestor", ancestor, commit)
	if isExitOne(err) {
		return false, nil
	}
	return err == nil, err
}

// commitAll commits the revisions on head. It reuses those of head..old as far as they
// have the same trees, so that a branch which only grows is not rewritten.
func (s *Store) commitAll(ctx context.Context, head, old string, revisions []revision) (last string, err error) {
	var earlier []string
	if old != "" {
		span := old
		if head != "" {
			span = head + ".." + old
		}
		if earlier, err = s.own.list(ctx, "log", "-z", "--reverse", "--first-parent", "--format=%T %H %P", span); err != nil {
			return "", err
		}
	}
	last = head
	reused := 0
	for reused < min(len(earlier), len(revisions)) {
		tree, rest, _ := strings.Cut(earlier[reused], " ")
		commit, parent, _ := strings.Cut(rest, " ")
		if tree != revisions[reused].tree || parent != last {
			break
		}
		last = commit
		reused++
	}
	user, err := s.committer(ctx)
	if err != nil {
		return "", err
	}
	for _, r := range revisions[reused:] {
		if last, err = user.commit(ctx, r.tree, r.message, last); err != nil {
			return "", err
		}
	}
	return last, nil
}

func (s *Store) writeBranch(ctx context.Context, branch, old string, start Snapshot, tip string, intent func(string) error) (string, error) {
	v, err := s.survey(ctx)
	if err != nil {
		return "", err
	}
	commits, included, err := s.replay(ctx, v, start, tip)
	if err != nil {
		return "", err
	}
	last, err := s.commitAll(ctx, start.Head, old, commits)
	if err != nil {
		return "", err
	}
	if last == "" {
		return "", errors.New("there is nothing to commit")
	}
	differing, err := s.differences(ctx, v, last, tip)
	if err != nil {
		return "", err
	}
	if err := s.export(ctx, start.Head, last); err != nil {
		return "", err
	}
	if err := intent(last); err != nil {
		return "", err
	}
	// The old value makes git refuse a branch that has appeared or moved since the check.
	if err := s.user.run(ctx, "update-ref", "-m", "muster: delivered", "refs/heads/"+branch, last, old); err != nil {
		return "", err
	}
	var notes []string
	if len(included) > 0 {
		notes = append(notes, fmt.Sprintf("The branch begins with a commit of your uncommitted changes to %s, which the work builds on.", listPaths(included)))
	}
	switch {
	case len(differing) == 0:
	case start.Tried:
		notes = append(notes, fmt.Sprintf("The branch lacks your uncommitted changes to %s, and passes without them.", listPaths(differing)))
	default:
		notes = append(notes, fmt.Sprintf("The branch differs from the verified tree: it lacks your uncommitted changes to %s.", listPaths(differing)))
	}
	return strings.Join(notes, " "), nil
}

// identity returns the environment that names the user as author and committer, as far as that is configured.
func (s *Store) identity(ctx context.Context) (env []string) {
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		ident, err := s.user.config("user.useConfigOnly=true").line(ctx, "var", role+"_IDENT")
		who, rest, _ := strings.Cut(ident, " <")
		email, _, ok := strings.Cut(rest, ">")
		if err == nil && ok {
			env = append(env, role+"_NAME="+who, role+"_EMAIL="+email)
		}
	}
	return env
}

// differences lists the paths where the branch is not tip, other than in how git stores them.
func (s *Store) differences(ctx context.Context, v *survey, branch, tip string) ([]string, error) {
	deltas, err := s.diff(ctx, branch, tip)
	if err != nil {
		return nil, err
	}
	var paths []string
	var modified []delta
	for _, d := range deltas {
		if v.offBranch(d.path) {
			continue
		}
		if d.from.exists() && d.to.exists() {
			modified = append(modified, d)
		} else {
			paths = append(paths, d.path)
		}
	}
	if modified, err = s.convert(ctx, branch, tip, modified, false); err != nil {
		return nil, err
	}
	fileMode, err := s.user.optional(ctx, "config", "--type=bool", "--get", "core.fileMode")
	for _, d := range modified {
		modeDiffers := d.from.mode != d.to.mode && fileMode != "false"
		if d.from.id != d.to.id || modeDiffers {
			paths = append(paths, d.path)
		}
	}
	slices.Sort(paths)
	return paths, err
}

// unpackLimit is the number of objects from which git fetch, too, keeps them in a pack.
const unpackLimit = 100

// export copies the objects of head..last into the user's repository.
func (s *Store) export(ctx context.Context, head, last string) error {
	dir, remove, err := s.scratch()
	if err != nil {
		return err
	}
	defer remove()
	pack, err := os.Create(filepath.Join(dir, "pack"))
	if err != nil {
		return err
	}
	defer func() { _ = pack.Close() }()
	known, err := s.notInUsers(ctx, head)
	if err != nil {
		return err
	}
	revs := last + "\n" + known
	packArgs := []string{"pack-objects", "-q", "--revs", "--window=2", "--compression=1", "--delta-base-offset", "--stdout"}
	if _, err := s.own.stream(ctx, strings.NewReader(revs), pack, packArgs...); err != nil {
		return err
	}
	if _, err := pack.Seek(0, io.SeekStart); err != nil {
		return err
	}
	var header [12]byte // a signature, a version and the number of objects
	if _, err := pack.ReadAt(header[:], 0); err != nil {
		return err
	}
	args := []string{"unpack-objects", "-q"}
	if binary.BigEndian.Uint32(header[8:]) >= unpackLimit {
		args = []string{"index-pack", "--stdin"}
	}
	_, err = s.user.stream(ctx, pack, nil, args...)
	return err
}
