package gitstore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/text"
)

// The files of [CommitRequest.Dir], which commitGate names too.
const (
	// foreignFile lists the paths at which the hooks see something that is not in the commit.
	foreignFile = "foreign"
	// sweptFile lists those of them that a hook has staged.
	sweptFile = "swept"
	// stagedFile has the tree that the hooks have left, and passedFile the parent and the tree that they were given.
	stagedFile = "staged"
	passedFile = "passed"
	// excludesFile has the ignore rules of the copy.
	excludesFile = "excludes"
)

// commitGate is the editor of git commit, which git runs after the pre-commit hook and before it commits.
// It stops the commit if muster has died, if the branch has moved, or if a hook has staged work that does not belong in it.
const commitGate = `test -z "$MUSTER_PID" || kill -0 "$MUSTER_PID" || exit 1
test "$(git rev-parse -q --verify HEAD)" = "$MUSTER_HEAD" || { echo "the branch has moved meanwhile" >&2; exit 1; }
git -c core.quotePath=true diff-index --cached --name-only "$MUSTER_TREE" | grep -Fxf "$MUSTER_DIR/foreign" >"$MUSTER_DIR/swept" && exit 1
git write-tree >"$MUSTER_DIR/staged" && echo "$MUSTER_HEAD $MUSTER_TREE" >"$MUSTER_DIR/passed" && true`

const messageAdvice = `If the subject is at fault, give another: muster commit --message "PREFIX {title}", or /commit PREFIX {title} in the chat`

// maxHookOutput is about a screen of what a hook says.
const maxHookOutput = 4000

// A commitAttempt has git commit make one commit of tree on head, from an index of its own. paths are those that it changes.
type commitAttempt struct {
	store      *Store
	request    CommitRequest
	head, tree string
	paths      []string
}

// A commitSite is a working tree in which git commit can run.
type commitSite struct {
	// git is muster's own way to run git there, and env and flags are added to the user's.
	git        git
	env, flags []string
}

func (a commitAttempt) file(name string) string { return filepath.Join(a.request.Dir, name) }

// run commits in the user's working tree, where hooks find all their tools. If a hook stages whole files that
// hold other work too, or if the branch is not checked out, it commits in a copy that has only the commit's files.
func (a commitAttempt) run(ctx context.Context) error {
	if a.request.Branch == "" {
		err := a.commitIn(ctx, a.usersTree)
		if a.swept() == "" {
			return err
		}
	}
	defer func() { _ = ondisk.RemoveAll(a.file("copy")) }() // a leftover goes with the next attempt
	err := a.commitIn(ctx, a.copiedTree)
	if swept := a.swept(); swept != "" {
		return fmt.Errorf("a hook stages files that do not belong in the commit: %s", listPaths(strings.Split(swept, "\n")))
	}
	return err
}

func (a commitAttempt) swept() string {
	swept, _ := readOptional(a.file(sweptFile)) // the gate writes it, and has stopped the commit if it could not
	return strings.TrimSpace(swept)
}

func (a commitAttempt) commitIn(ctx context.Context, prepare func(context.Context) (commitSite, error)) error {
	if err := errors.Join(ondisk.RemoveAll(a.request.Dir), os.MkdirAll(a.request.Dir, 0o700)); err != nil {
		return err
	}
	site, err := prepare(ctx)
	if err != nil {
		return err
	}
	foreign, err := site.git.config("core.quotePath=true").line(ctx, "ls-files", "--modified", "--others", "--exclude-standard")
	if err != nil {
		return err
	}
	// A nested repository is listed with a slash, and staged without one.
	foreign = strings.ReplaceAll(foreign+"\n", "/\n", "\n")
	if err := os.WriteFile(a.file(foreignFile), []byte(foreign), 0o600); err != nil {
		return err
	}
	before, err := site.git.list(ctx, "ls-files", "-z", "--modified")
	if err != nil {
		return err
	}
	refusal := a.gitCommit(ctx, site)
	if refusal == nil || a.swept() != "" {
		return refusal
	}

	// Many hooks mend a file and then refuse, so that the user stages it and tries again.
	after, err := site.git.list(ctx, "ls-files", "-z", "--modified")
	mended := slices.DeleteFunc(after, func(p string) bool { return !slices.Contains(a.paths, p) || slices.Contains(before, p) })
	if err != nil || len(mended) == 0 {
		return refusal
	}
	if err := site.git.paths(mended).run(ctx, "update-index", "--remove", "-z", "--stdin"); err != nil {
		return err
	}
	return a.gitCommit(ctx, site)
}

func (a commitAttempt) gitCommit(ctx context.Context, site commitSite) error {
	if err := os.WriteFile(a.file("message"), []byte(a.request.Message), 0o600); err != nil {
		return err
	}
	// With a file in place of a pipe, neither muster's death nor a hook's daemon holds git up.
	output, err := os.Create(a.file("output"))
	if err != nil {
		return err
	}
	defer func() { _ = output.Close() }()
	args := []string{"-c", "advice.waitingForEditor=false", "commit", "--quiet", "--edit", "--no-status", "--cleanup=whitespace", "--file", a.file("message")}
	cmd := exec.CommandContext(ctx, "git", slices.Concat(site.flags, args)...)
	cmd.Dir = site.git.dir
	cmd.Env = slices.Concat(a.store.usersEnv, site.env, []string{
		"GIT_INDEX_FILE=" + a.file("index"), "GIT_EDITOR=" + commitGate,
		"MUSTER_DIR=" + filepath.ToSlash(a.request.Dir), "MUSTER_HEAD=" + a.head, "MUSTER_TREE=" + a.tree,
	})
	if runtime.GOOS != "windows" { // git's shell has process ids of its own there
		cmd.Env = append(cmd.Env, "MUSTER_PID="+strconv.Itoa(os.Getpid()))
	}
	cmd.Stdout = output
	cmd.Stderr = output
	if err := cmd.Run(); err != nil {
		said, _ := readOptional(a.file("output")) // the refusal stands without it
		said, _, _ = strings.Cut(said, commitGate)
		said = text.Excerpt(text.Printable(strings.TrimSpace(said)), maxHookOutput)
		if passed, _ := readOptional(a.file(passedFile)); passed != "" { // the commit-msg hook comes after the gate
			said += "\n" + messageAdvice
		}
		return fmt.Errorf("git commit or one of its hooks refused (%w):\n%s", err, said)
	}
	return nil
}

// usersTree starts from a copy of the user's index, which knows the files that are unchanged or not checked out.
func (a commitAttempt) usersTree(ctx context.Context) (commitSite, error) {
	s := a.store
	err := copyIndex(filepath.Join(gitDirOf(s.top), "index"), a.file("index"))
	if err != nil && !absent(err) {
		return commitSite{}, err
	}
	g := s.user.index(a.file("index")).config("core.splitIndex=false")
	return commitSite{git: g}, g.run(ctx, "read-tree", "--reset", a.tree)
}

// copiedTree makes a linked working tree that git does not list, so that a kill leaves nothing in the user's repository.
// Links stand in for the user's ignored files, among which are the hooks' tools.
func (a commitAttempt) copiedTree(ctx context.Context) (commitSite, error) {
	s := a.store
	top := a.file("copy")
	gitDir := gitDirOf(s.top)
	if branch := a.request.Branch; branch != "" {
		gitDir = a.file("git")
		err := errors.Join(
			replaceFile(filepath.Join(gitDir, "commondir"), s.commonDir+"\n"),
			replaceFile(filepath.Join(gitDir, "HEAD"), "ref: "+refOf(branch)+"\n"))
		if err != nil {
			return commitSite{}, err
		}
	}
	hooks, err := s.user.withHooksPath().line(ctx, "rev-parse", "--path-format=absolute", "--git-path", "hooks")
	if err != nil {
		return commitSite{}, err
	}
	env := []string{"GIT_DIR=" + gitDir, "GIT_WORK_TREE=" + top}
	g := s.plain.in(top).with(env...).index(a.file("index")).config("core.splitIndex=false", "core.sparseCheckout=false")
	if err := os.Mkdir(top, 0o700); err != nil {
		return commitSite{}, err
	}
	if err := g.run(ctx, "read-tree", "--reset", "-u", "--no-recurse-submodules", a.tree); err != nil {
		return commitSite{}, err
	}
	if err := a.linkIgnored(ctx, top); err != nil {
		return commitSite{}, err
	}
	excludes := "core.excludesFile=" + a.file(excludesFile)
	flags := []string{"-c", "core.hooksPath=" + hooks, "-c", "core.fsmonitor=", "-c", excludes}
	return commitSite{git: g.config(excludes), env: env, flags: flags}, nil
}

// linkIgnored links the user's ignored files into top, and writes excludesFile. The user's own rules
// are not enough: one for a folder does not match a link, and another branch may lack it.
func (a commitAttempt) linkIgnored(ctx context.Context, top string) error {
	s := a.store
	ignored, err := s.user.list(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	if err != nil {
		return err
	}
	own, err := s.ignoreRules(ctx)
	if err != nil {
		return err
	}
	rules := []string{own}
	view := newDisk(top)
	for _, p := range ignored {
		p = strings.TrimSuffix(p, "/")
		if _, err := view.stat(p); absent(err) {
			_ = os.Symlink(filepath.Join(s.top, p), filepath.Join(top, p)) // the commit may lack its folder, and a hook says if it misses the file
			rules = append(rules, "/"+literalPattern(p))
		}
	}
	return os.WriteFile(a.file(excludesFile), []byte(terminated(rules, "\n")), 0o600)
}

// withHooksPath drops muster's settings, which hide where the user's hooks are. It is for commands that run none.
func (g git) withHooksPath() git {
	g.flags = nil
	return g
}
