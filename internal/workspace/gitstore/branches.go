package gitstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

const branchPrefix = "refs/heads/"

// ErrRefused says that a remote was reached, and would not take a push.
var ErrRefused = errors.New("the remote refused the push")

// Branches are those of the user's repository, or of a remote that is reached from there. No hook runs for them.
type Branches struct {
	store *Store
	git   git
	// address is empty for the user's own.
	address string
}

// LocalBranches returns those of the user's repository.
func (s *Store) LocalBranches() Branches { return Branches{store: s, git: s.user} }

// RemoteBranches returns those at address. credentials are variables for git, beside those of env.
func (s *Store) RemoteBranches(address string, env, credentials []string) Branches {
	g := networked(env).workTree(s.top).with("GIT_DIR=" + lookup(s.user.env, "GIT_DIR")).with(credentials...)
	return Branches{store: s, git: g, address: address}
}

// List returns the commit of each branch, by its name.
func (b Branches) List(ctx context.Context) (map[string]string, error) {
	args := []string{"for-each-ref", "--format=%(objectname)%09%(refname)", branchPrefix}
	if b.address != "" {
		args = []string{"ls-remote", "--heads", "--", b.address}
	}
	out, err := b.git.line(ctx, args...)
	return refsIn(out, branchPrefix), err
}

// CheckName returns an error if no branch can have the name.
func (b Branches) CheckName(ctx context.Context, name string) error {
	err := b.git.run(ctx, "check-ref-format", branchPrefix+name)
	if isExitOne(err) || name == "HEAD" || name == "@" || strings.HasPrefix(name, "-") {
		return fmt.Errorf("%q is not a valid branch name", name)
	}
	return err
}

// CheckPush returns an error if the remote would let the user push nothing. It sends no commit.
func (b Branches) CheckPush(ctx context.Context) error {
	return b.git.run(ctx, slices.Concat(pushArgs, []string{"--dry-run", "--", b.address, "HEAD:" + branchPrefix + "muster-" + rand.Text()})...)
}

// Fetch brings the commits that [Branches.List] gave for some branches, among which is base. It moves no ref.
// A shallow clone gets its whole history if it cannot otherwise show where a branch has left base.
// The error is [ErrMoved] if a branch no longer has its commit.
func (b Branches) Fetch(ctx context.Context, tips map[string]string, base string) error {
	if b.address == "" {
		return nil
	}
	commits := slices.Collect(maps.Values(tips))
	missing, err := missingFrom(ctx, b.store.user, commits)
	if err != nil {
		return err
	}
	var refs []string
	for name, commit := range tips {
		if slices.Contains(missing, commit) {
			refs = append(refs, branchPrefix+name)
		}
	}
	if len(refs) > 0 {
		err = b.fetchRefs(ctx, refs, missing)
	}
	if err == nil && exists(filepath.Join(b.store.commonDir, "shallow")) {
		err = b.deepen(ctx, commits, base, tips[base])
	}
	if err != nil {
		return err
	}
	unlock, err := b.store.lock(ctx, "store")
	if err != nil {
		return err
	}
	defer unlock()
	return b.store.syncWithUser(ctx)
}

// fetchRefs fetches refs for the sake of commits.
func (b Branches) fetchRefs(ctx context.Context, refs, commits []string) error {
	err := b.git.input(terminated(refs, "\n")).run(ctx, slices.Concat(fetchArgs, []string{"--stdin", "--", b.address})...)
	if err != nil {
		return err
	}
	missing, err := missingFrom(ctx, b.store.user, commits)
	if err == nil && len(missing) > 0 {
		return ErrMoved
	}
	return err
}

// deepen ends the shallowness of a clone in which some of tips seems to have a beginning of its own.
func (b Branches) deepen(ctx context.Context, tips []string, base, baseTip string) error {
	roots, err := b.store.user.input(terminated(tips, "\n")+"^"+baseTip+"\n").line(ctx, "rev-list", "--max-parents=0", "--stdin")
	if err != nil || roots == "" {
		return err
	}
	return b.git.run(ctx, slices.Concat(fetchArgs, []string{"--unshallow", "--", b.address, branchPrefix + base})...)
}

// Logged is a commit of the user's repository.
type Logged struct {
	ID, Tree, Message string
	Parents           []string
}

// Log returns the commits that tip has and none of known does, parents first.
func (s *Store) Log(ctx context.Context, tip string, known ...string) ([]Logged, error) {
	if err := checkIDs(append([]string{tip}, known...)...); err != nil {
		return nil, err
	}
	args := []string{"log", "-z", "--reverse", "--topo-order", "--no-show-signature", "--no-notes", "--encoding=UTF-8", "--format=%H %T %P%n%B", tip}
	entries, err := s.user.list(ctx, slices.Concat(args, negated(known), []string{"--"})...)
	var commits []Logged
	for _, entry := range entries {
		header, message, _ := strings.Cut(entry, "\n")
		if ids := strings.Fields(header); len(ids) >= 2 {
			commits = append(commits, Logged{ID: ids[0], Tree: ids[1], Parents: ids[2:], Message: message})
		}
	}
	return commits, err
}

// MergeBase returns the latest commit that two of the user's have in common, or "".
func (s *Store) MergeBase(ctx context.Context, a, b string) (string, error) {
	if err := checkIDs(a, b); err != nil {
		return "", err
	}
	return s.user.optional(ctx, "merge-base", a, b)
}

var pushArgs = []string{"push", "--porcelain", "--no-verify", "--no-follow-tags", "--no-recurse-submodules"}

// Move moves a branch if it is still at m.Old; otherwise the error of a remote is [ErrMoved].
// A remote first gets the LFS objects of the files that differ from base.
func (b Branches) Move(ctx context.Context, m Move, base string) error {
	if b.address == "" {
		return b.moveLocal(ctx, m)
	}
	if err := b.uploadLFS(ctx, base, m.New); err != nil {
		return err
	}
	ref := branchPrefix + m.Name
	out, said, err := b.git.output(ctx, slices.Concat(pushArgs, []string{"--force-with-lease=" + ref + ":" + m.Old, "--", b.address, m.New + ":" + ref})...)
	if err == nil || ctx.Err() != nil {
		return err
	}
	tips, listErr := b.List(ctx)
	if listErr != nil {
		return err
	}
	if strings.Contains(out, "\n!\t") { // the flag of a rejected ref
		err = fmt.Errorf("%w: %s", ErrRefused, said)
	}
	return pushOutcome(tips, []Move{m}, err)
}

func (b Branches) moveLocal(ctx context.Context, m Move) error {
	_, checkedOut, err := b.store.BranchHead(ctx, m.Name)
	if err != nil {
		return err
	}
	if checkedOut {
		return fmt.Errorf("the branch %q is checked out, so muster cannot move it; switch to another", m.Name)
	}
	if m.New == "" {
		return b.git.run(ctx, "update-ref", "-d", branchPrefix+m.Name, m.Old)
	}
	return b.git.run(ctx, "update-ref", "-m", "muster: delivered", branchPrefix+m.Name, m.New, m.Old)
}

// uploadLFS does for base..commit what the pre-push hook of git-lfs would.
func (b Branches) uploadLFS(ctx context.Context, base, commit string) error {
	s := b.store
	objects := filepath.Join(s.commonDir, "lfs", "objects")
	if commit == "" || !exists(objects) {
		return nil
	}
	deltas, err := s.diff(ctx, base, commit)
	if err != nil {
		return err
	}
	var ids []string
	for _, d := range deltas {
		if !d.to.regular() {
			continue
		}
		content, _ := s.content(ctx, d.to) // only a large file cannot be read, and that is no pointer
		match := lfsPointer().FindStringSubmatch(string(content))
		if match != nil && exists(filepath.Join(objects, match[1][:2], match[1][2:4], match[1])) {
			ids = append(ids, match[1])
		}
	}
	return pushLFS(ctx, b.git.config("remote."+lfsRemote+".url="+b.address), ids)
}

// Head returns the user's current commit, or "" if there is none.
func (s *Store) Head(ctx context.Context) string {
	head, _ := s.user.optional(ctx, "rev-parse", "-q", "--verify", "HEAD^{commit}") // whatever uses it meets the same error
	return head
}
