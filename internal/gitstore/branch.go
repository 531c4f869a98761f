package gitstore

import (
	"context"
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
	ref := "refs/heads/" + name
	err := s.user.run(ctx, "check-ref-format", ref)
	if saidNo(err) || name == "HEAD" || name == "@" || strings.HasPrefix(name, "-") {
		return fmt.Errorf("%q is not a valid branch name", name)
	} else if err != nil {
		return err
	}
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
			return fmt.Errorf("the branch %q exists already", name)
		}
		if other != "" && (strings.HasPrefix(other, ref+"/") || strings.HasPrefix(ref, other+"/")) {
			return fmt.Errorf("cannot create the branch %q while %q exists", name, strings.TrimPrefix(other, "refs/heads/"))
		}
	}
	return nil
}

// Branch creates a branch in the user's repository that replays each commit of start.Commit..tip
// on start.Head, with files converted as git add would. The user's uncommitted work stays out,
// except for files that the commits cannot do without, which come first in a commit of their own.
// The note says so, and says if the branch differs from tip. The working tree, index and HEAD are
// left alone. A change inside a submodule or outside a sparse checkout is an error, and makes no branch.
func (s *Store) Branch(ctx context.Context, name string, start Snapshot, tip string) (note string, err error) {
	if err := errors.Join(s.CheckBranch(ctx, name), checkIDs(start.Commit, s.orEmpty(start.Head), tip)); err != nil {
		return "", err
	}
	if note, err = s.createBranch(ctx, name, start, tip); err != nil {
		return "", fmt.Errorf("create the branch %q: %w", name, err)
	}
	return note, nil
}

func (s *Store) createBranch(ctx context.Context, branch string, start Snapshot, tip string) (string, error) {
	v, err := s.survey(ctx)
	if err != nil {
		return "", err
	}
	h, err := s.translate(ctx, v, start, tip)
	if err != nil {
		return "", err
	}
	commits, included, err := s.replay(ctx, h)
	if err != nil {
		return "", err
	}
	g, last := s.own.with(s.identity(ctx)...), start.Head
	for _, c := range commits {
		if last, err = commitTree(ctx, g, c.tree, last, c.message); err != nil {
			return "", err
		}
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
	// The empty old value makes git refuse a branch that has appeared since the check.
	if err := s.user.run(ctx, "update-ref", "-m", "muster: created", "refs/heads/"+branch, last, ""); err != nil {
		return "", err
	}
	var notes []string
	if len(included) > 0 {
		notes = append(notes, fmt.Sprintf("The branch begins with a commit of your uncommitted changes to %s, which the work builds on.", name(included)))
	}
	if len(differing) > 0 {
		notes = append(notes, fmt.Sprintf("The branch differs from the verified tree: it lacks your uncommitted changes to %s.", name(differing)))
	}
	return strings.Join(notes, " "), nil
}

// identity returns the environment that names the user as author and committer, as far as that is configured.
func (s *Store) identity(ctx context.Context) (env []string) {
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		ident, err := s.user.config("user.useConfigOnly=true").line(ctx, "var", role+"_IDENT")
		who, rest, _ := strings.Cut(ident, " <")
		if email, _, ok := strings.Cut(rest, ">"); err == nil && ok {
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
		switch {
		case v.submodules.covers(d.path) || v.closed.covers(d.path):
		case d.from.exists() && d.to.exists():
			modified = append(modified, d)
		default:
			paths = append(paths, d.path)
		}
	}
	if modified, err = s.convert(ctx, branch, tip, modified, false); err != nil {
		return nil, err
	}
	fileMode, err := s.user.optional(ctx, "config", "--type=bool", "--get", "core.fileMode")
	for _, d := range modified {
		if d.from.id != d.to.id || d.from.mode != d.to.mode && fileMode != "false" {
			paths = append(paths, d.path)
		}
	}
	slices.Sort(paths)
	return paths, err
}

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
	revs := last + "\n"
	if head != "" {
		revs += "^" + head + "\n"
	}
	if _, err := s.own.stream(ctx, strings.NewReader(revs), pack, "pack-objects", "-q", "--revs", "--window=0", "--stdout"); err != nil {
		return err
	}
	if _, err := pack.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err = s.user.stream(ctx, pack, nil, "unpack-objects", "-q")
	return err
}
