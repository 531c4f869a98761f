package gitstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/shell/subprocess"
)

// ErrEmpty says that a repository has no branch yet.
var ErrEmpty = errors.New("the repository is empty")

// A Follower is a clone that muster keeps for itself, and in which nobody edits. Its remote is named origin.
// Whoever uses it must hold it alone.
type Follower struct {
	Dir, Address string
	// Env is git's environment, with any credentials.
	Env []string
}

// OriginOf returns the address of the remote named origin, if dir is the top of a checkout that has one.
func OriginOf(ctx context.Context, dir string, env []string) (string, bool) {
	if !exists(filepath.Join(dir, ".git")) { // git would answer for a repository above it
		return "", false
	}
	address, err := newGit(env).in(dir).line(ctx, "config", "--get", "remote.origin.url")
	return address, err == nil
}

// Update makes the clone if need be, and checks out the remote's branch base, which it returns. "" is the default branch.
// It mends what a killed call has left.
func (f Follower) Update(ctx context.Context, base string) (string, error) {
	if err := os.MkdirAll(f.Dir, 0o700); err != nil {
		return "", err
	}
	base, commit, err := f.findBase(ctx, base)
	if err != nil {
		return "", err
	}
	if err := f.removeLocks(); err != nil {
		return "", err
	}
	tracking := "refs/remotes/origin/" + base
	for _, args := range [][]string{
		initArgs(commit),
		{"config", "remote.origin.url", f.Address},
		{"config", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"},
		slices.Concat(fetchArgs, []string{"origin", "+refs/heads/" + base + ":" + tracking}),
		{"checkout", "-q", "--force", "--detach", tracking},
		{"clean", "-qffdx"},
	} {
		if _, err := f.run(ctx, args...); err != nil {
			return "", err
		}
	}
	return base, nil
}

// findBase returns the name and the commit of a branch of the remote.
func (f Follower) findBase(ctx context.Context, base string) (name, commit string, err error) {
	listing, err := f.run(ctx, "ls-remote", "--symref", "--", f.Address, "HEAD", "refs/heads/*")
	if err != nil {
		return "", "", err
	}
	branches := refsIn(listing, "refs/heads/")
	if len(branches) == 0 {
		return "", "", ErrEmpty
	}
	if base == "" {
		head, _, _ := strings.Cut(listing, "\tHEAD\n")
		base = strings.TrimPrefix(head, "ref: refs/heads/")
		if branches[base] == "" {
			return "", "", errors.New("the repository has no default branch; name one with base")
		}
	}
	if branches[base] == "" {
		return "", "", fmt.Errorf("the repository has no branch %q; name another with base", base)
	}
	return base, branches[base], nil
}

// removeLocks removes those of a git that was killed.
func (f Follower) removeLocks() error {
	return filepath.WalkDir(filepath.Join(f.Dir, ".git"), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return nil // a new clone has no such folder
		case entry.IsDir() && path == filepath.Join(f.Dir, ".git", "objects"):
			return fs.SkipDir
		case !entry.IsDir() && strings.HasSuffix(path, ".lock"):
			return os.Remove(path)
		}
		return nil
	})
}

// Push sends branches to the remote. It replaces only what an earlier Push has left there, since no
// such branch is ever fetched.
func (f Follower) Push(ctx context.Context, branches []string) error {
	if len(branches) == 0 { // git would choose some itself
		return nil
	}
	args := []string{"push", "-q", "--force-with-lease", "--no-verify", "--no-follow-tags", "--no-recurse-submodules", "origin"}
	for _, branch := range branches {
		args = append(args, "refs/heads/"+branch)
	}
	_, err := f.run(ctx, args...)
	return err
}

// run runs a git that cannot outlive muster, since a fetch may take long and holds the clone.
func (f Follower) run(ctx context.Context, args ...string) (string, error) {
	g := networked(f.Env).workTree(f.Dir).with("GIT_DIR=" + filepath.Join(f.Dir, ".git")).config("core.sparseCheckout=false")
	if args[0] == "init" { // it would record the working tree's path
		g = networked(f.Env).in(f.Dir)
	}
	if lookup(g.env, "SSH_ASKPASS") == "" {
		g = g.with("SSH_ASKPASS=false")
	}
	// Outside the terminal's process group, a question from ssh would stop it for ever.
	g, err := g.with("SSH_ASKPASS_REQUIRE=force").withoutHooks(ctx, args[0])
	if err != nil {
		return "", err
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", slices.Concat(g.flags, args)...)
	cmd.Dir = g.dir
	cmd.Env = g.env
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	cmd.WaitDelay = pipeWait
	kill, err := subprocess.Start(cmd)
	if err != nil {
		return "", fmt.Errorf("git %s: %w", args[0], err)
	}
	killOnCancel := context.AfterFunc(ctx, kill)
	err = cmd.Wait()
	if killOnCancel() {
		kill()
	}
	if err != nil {
		return "", &gitError{command: args[0], code: cmd.ProcessState.ExitCode(), stderr: strings.TrimSpace(stderr.String())}
	}
	return stdout.String(), nil
}
