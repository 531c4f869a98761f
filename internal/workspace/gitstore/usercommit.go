package gitstore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// CommitRequest asks for one commit in the user's repository.
type CommitRequest struct {
	// From..To is the change, in commits of the store's.
	From, To, Message string
	// Branch is one that is not checked out, or "" for the current branch, whose files have the change already.
	Branch string
	// Dir is a private folder that outlives the process. It tells [Store.FinishCommit] what was attempted.
	Dir string
	// Rewrites has, for each blob that a hook has written, the one that it replaced. A later change to the
	// same lines is made to that one, for the hook to rewrite again.
	Rewrites map[string]string
	// Later are the steps that will be committed after this one, and that change some of its files.
	Later []Step
	// Again says that an earlier request has left out some of the change. Only what the files have regained is committed.
	Again bool
	// Dropped says that the branch has lost an earlier commit of the change. What the files have lost too stays out.
	Dropped bool
}

// Committed is the result of a [CommitRequest].
type Committed struct {
	// ID is "" if no commit was made, and Parent for a first commit.
	ID, Parent string
	// Rewrites are this commit's part of [CommitRequest.Rewrites].
	Rewrites map[string]string
	// Left are the paths that no commit can hold, as for [Store.OffBranch].
	Left []string
	// Partial says that some of the change is left out, since the user's files lack it.
	Partial bool
}

// CurrentBranch returns the branch that is checked out in dir, or "".
func CurrentBranch(ctx context.Context, dir string, env []string) string {
	ref, _ := newGit(env).in(dir).line(ctx, "symbolic-ref", "-q", "HEAD") // whoever needs a repository checks that
	return strings.TrimPrefix(ref, "refs/heads/")
}

// CurrentBranch returns the branch that the user's working tree has checked out, or "".
func (s *Store) CurrentBranch(ctx context.Context) string {
	return CurrentBranch(ctx, s.top, s.usersEnv)
}

// IsCurrent reports whether the user's working tree has the named branch checked out.
func (s *Store) IsCurrent(ctx context.Context, branch string) bool {
	return branch != "" && s.CurrentBranch(ctx) == branch
}

// CheckCommit returns an error if no commit could be made on the branch, which is as in [CommitRequest].
func (s *Store) CheckCommit(ctx context.Context, branch string) error {
	if !s.IsRepository() {
		return fmt.Errorf("cannot commit: %s is not a git repository; git init makes it one", s.top)
	}
	if s.user.run(ctx, "var", "GIT_AUTHOR_IDENT") != nil || s.user.run(ctx, "var", "GIT_COMMITTER_IDENT") != nil {
		return errors.New("cannot commit: git does not know who you are; set user.name and user.email with git config")
	}
	if branch == "" {
		return nil
	}
	head, checkedOut, err := s.BranchHead(ctx, branch)
	switch {
	case err != nil || head == "" || s.user.run(ctx, "check-ref-format", "refs/heads/"+branch) != nil:
		return fmt.Errorf("there is no local branch %q; git branch makes one from a remote's, and --branch starts a new one", branch)
	case checkedOut:
		return fmt.Errorf("the branch %q is checked out, so muster cannot move it; switch away from it, or use --commit where it is checked out", branch)
	}
	return nil
}

func refOf(branch string) string {
	if branch == "" {
		return "HEAD"
	}
	return "refs/heads/" + branch
}

// RecentSubjects returns those of the latest n commits of the branch, without merges. A branch that cannot be read has none.
func (s *Store) RecentSubjects(ctx context.Context, branch string, n int) []string {
	subjects, _ := s.user.config("log.showSignature=false").list(ctx, "log", "-z", "--no-merges", "--format=%s", "-n", fmt.Sprint(n), refOf(branch), "--")
	return subjects
}

// BranchCommit is a commit of the user's. Parent is its first parent, or "".
type BranchCommit struct{ ID, Parent, Subject string }

// CommitsSince returns the current branch's commits that base lacks, latest first. base may be "", or pruned.
func (s *Store) CommitsSince(ctx context.Context, base string) ([]BranchCommit, error) {
	args := []string{"log", "-z", "--format=%H%n%P%n%s", "--ignore-missing", "HEAD"}
	if base != "" {
		args = append(args, "^"+base)
	}
	entries, err := s.user.config("log.showSignature=false").list(ctx, append(args, "--")...)
	var commits []BranchCommit
	for _, entry := range entries {
		id, rest, _ := strings.Cut(entry, "\n")
		parents, subject, _ := strings.Cut(rest, "\n")
		parent, _, _ := strings.Cut(parents, " ")
		commits = append(commits, BranchCommit{ID: id, Parent: parent, Subject: subject})
	}
	return commits, err
}

// Commit commits a change through the user's own git commit, so that their identity, signing and hooks apply.
// Their staged and unstaged work stays out, and stays as it was. The error may be an [*EntangledError].
//
// The caller holds [Store.LockTree]. If it is killed, or gets an error, it must call [Store.FinishCommit] before another Commit.
func (s *Store) Commit(ctx context.Context, r CommitRequest) (Committed, error) {
	if op, stopped := stoppedIn(ctx, s.user, gitDirOf(s.top)); stopped && r.Branch == "" {
		return Committed{}, fmt.Errorf("a git %s is stopped in %s; finish or abort it", op.Command, s.top)
	}
	head, err := s.user.optional(ctx, "rev-parse", "-q", "--verify", refOf(r.Branch))
	if err != nil {
		return Committed{}, err
	}
	p, err := s.pick(ctx, head, r)
	if err != nil || len(p.edits) == 0 {
		return Committed{Left: p.left, Partial: p.partial}, err
	}
	tree, err := s.exportEdits(ctx, head, head, p.edits)
	if err != nil {
		return Committed{}, err
	}
	a := commitAttempt{store: s, request: r, head: head, tree: tree, paths: pathsOf(p.edits)}
	if r.Branch == "" {
		if err := s.stageAhead(ctx, r.Dir, head, tree); err != nil {
			return Committed{}, errors.Join(err, s.unstage(context.WithoutCancel(ctx), r.Dir))
		}
	}
	commitErr := a.run(ctx)
	// An interruption may have come after the branch had moved.
	committed, err := s.finishCommit(context.WithoutCancel(ctx), r.Dir, r.Branch, commitErr == nil)
	err = errors.Join(err, s.unstage(context.WithoutCancel(ctx), r.Dir))
	committed.Left = p.left
	committed.Partial = p.partial
	switch {
	case err != nil || committed.ID != "":
		return committed, err
	case commitErr == nil:
		return committed, errors.New("a hook has taken the commit back; look at git log")
	}
	return committed, commitErr
}

// exportEdits returns a tree with edits made to it, after giving the user's repository what it lacks of that beside head.
func (s *Store) exportEdits(ctx context.Context, head, tree string, edits []delta) (string, error) {
	tree, err := s.editTree(ctx, tree, edits)
	if err != nil {
		return "", err
	}
	carrier, err := s.commitTree(ctx, s.own, tree, head, "Carry a tree")
	if err != nil {
		return "", err
	}
	return tree, s.export(ctx, head, carrier)
}

// FinishCommit returns the commit that the last attempt in dir has made, if any, and brings the user's index up to it.
// It is safe to repeat.
func (s *Store) FinishCommit(ctx context.Context, dir, branch string) (Committed, error) {
	committed, err := s.finishCommit(ctx, dir, branch, false)
	if err != nil {
		return committed, err
	}
	return committed, s.unstage(ctx, dir)
}

// finishCommit takes succeeded to mean that the next commit is the attempt's, even if a hook has amended it.
func (s *Store) finishCommit(ctx context.Context, dir, branch string, succeeded bool) (Committed, error) {
	passed, err := readOptional(filepath.Join(dir, passedFile))
	ids := strings.Split(strings.TrimSuffix(passed, "\n"), " ")
	if err != nil || len(ids) != 2 {
		return Committed{}, err
	}
	head := ids[0]
	intended := ids[1]
	now, err := s.user.optional(ctx, "rev-parse", "-q", "--verify", refOf(branch))
	if err != nil || now == head || now == "" {
		return Committed{}, err
	}
	known, err := s.notInUsers(ctx, head)
	if err != nil {
		return Committed{}, err
	}
	later, err := s.user.input(now+"\n"+known).line(ctx, "rev-list", "--first-parent", "--reverse", "--stdin")
	if err != nil || later == "" {
		return Committed{}, err
	}
	id, _, _ := strings.Cut(later, "\n")
	tree, err := s.Tree(ctx, id)
	if err != nil {
		return Committed{}, err
	}
	staged, err := readOptional(filepath.Join(dir, stagedFile))
	if err != nil || !succeeded && strings.TrimSpace(staged) != tree { // the commit is somebody else's
		return Committed{}, err
	}
	committed := Committed{ID: id, Parent: head, Rewrites: map[string]string{}}
	rewritten, _ := s.diff(ctx, intended, tree) // git gc may have freed the first, and a later conflict is then reported
	for _, d := range rewritten {
		if d.from.regular() && d.to.regular() {
			committed.Rewrites[d.to.id] = d.from.id
		}
	}
	if branch != "" {
		return committed, nil
	}
	// The index has the intended change already, and lacks only what the hooks have made of it.
	if !s.hasTree(ctx, intended) {
		intended = head
	}
	if err := s.advanceIndex(ctx, intended, now); err != nil {
		return Committed{}, fmt.Errorf("the commit %.10s is made, but git's index could not follow it: %w", id, err)
	}
	return committed, nil
}

// SnapshotOf is [Store.Snapshot] for the files that a checkout of one of the user's branches would have.
func (s *Store) SnapshotOf(ctx context.Context, branch string) (Snapshot, error) {
	head, _, err := s.BranchHead(ctx, branch)
	if err != nil || head == "" {
		return Snapshot{}, errors.Join(err, s.CheckCommit(ctx, branch))
	}
	now, v, err := s.snapshot(ctx, nil, false)
	if err != nil {
		return Snapshot{}, err
	}
	edits, err := s.diff(ctx, now.Commit, head)
	if err != nil {
		return Snapshot{}, err
	}
	edits = slices.DeleteFunc(edits, func(d delta) bool { return v.offBranch(d.path) || d.to.mode == modeSubmodule })
	all, err := s.diff(ctx, "", head)
	if err != nil {
		return Snapshot{}, err
	}
	c := conversion{
		checkingOut: s.userReadOnly().config("core.sparseCheckout=false", "index.sparse=false"),
		adding:      s.own,
		beside:      slices.DeleteFunc(all, func(d delta) bool { return filepath.Base(d.path) != attributesFile }),
	}
	files := slices.DeleteFunc(slices.Clone(edits), func(d delta) bool { return !d.to.convertible() || s.isPrivate(d.path) })
	files, err = s.pass(ctx, c, files)
	if err != nil {
		return Snapshot{}, fmt.Errorf("check out the branch %q: %w", branch, err)
	}
	tree, err := s.editTree(ctx, now.Commit, replaced(edits, files))
	if err != nil {
		return Snapshot{}, err
	}
	commit, err := s.commitIfChanged(ctx, head, tree, "Record the working tree")
	return Snapshot{Commit: commit, Head: head, Branch: branch}, err
}

// usersEnv returns the environment as the user has it, less what would point git at another repository.
func usersEnv(env []string) []string {
	if env == nil {
		env = os.Environ()
	}
	return slices.DeleteFunc(slices.Clone(env), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE"}, name)
	})
}
