package eval

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app/commands"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/slots"
)

// scratchArea is where the scratch copies of one evaluation are made.
type scratchArea struct {
	// folder lies in the user's state folder, which no command can read.
	folder runs.Run
	env    configs.Env
	// hidden are further paths that the sandbox hides.
	hidden []string
}

// caches is the folder of two build caches. Agents and checks have one each, so that no agent finds a compiled check.
func (a scratchArea) caches() string { return filepath.Join(a.folder.Dir, "caches") }

// scratch is one copy of a task's files. Everything in it may be an agent's work, links included.
type scratch struct {
	task *Task
	// home is the trial's folder, and dir the copy in it.
	home, dir string
	env       configs.Env
	config    configs.Config
	caches    string
}

// newScratch describes the copy of t in the trial folder of that name. It writes nothing.
func (a scratchArea) newScratch(name string, t *Task, config *configs.Config) *scratch {
	home := a.folder.Trial(name)
	s := &scratch{
		task:   t,
		home:   home,
		dir:    filepath.Join(home, "project"),
		env:    append(slices.Clone(a.env.List()), "XDG_STATE_HOME="+home),
		config: *config,
		caches: a.caches(),
	}
	s.config.Sandbox.Hidden = append(slices.Clone(a.hidden), a.env.StateDir())
	s.config.Sandbox.Cache = filepath.Join(s.caches, "agents")
	s.config.SignInDir = config.SignIns(a.env)
	return s
}

// forChecks returns s with the checks' cache in place of the agents'.
func (s scratch) forChecks() *scratch {
	s.config.Sandbox.Cache = filepath.Join(s.caches, "checks")
	return &s
}

func (s *scratch) state() runs.State { return runs.State(s.env.StateDir()) }

// checkFilesDir is where the check's files are collected before they go into the copy.
func (s *scratch) checkFilesDir() string { return filepath.Join(s.home, "hidden") }

// warmCheckCache runs the task's setup with the checks' cache, once in an evaluation. A check has no network,
// and Go, Cargo and Maven keep what they download in the cache. The copy must be filled again afterwards.
func (s *scratch) warmCheckCache(ctx context.Context) error {
	key := fmt.Appendf(nil, "%q", []string{s.task.Fixture, s.task.Commit, s.task.Setup})
	stamp := filepath.Join(s.caches, fmt.Sprintf("stocked-%.8x", sha256.Sum256(key)))
	policy := commands.Policy{Config: &s.config}
	if s.task.Setup == "" || ondisk.Exists(stamp) || !policy.Confined() {
		return nil
	}
	if _, err := s.forChecks().fill(ctx, false); err != nil {
		return err
	}
	return os.WriteFile(stamp, nil, 0o600)
}

// taskFault is a fault of the task itself, which says nothing about a variant.
type taskFault struct{ error }

var globCharacter = regexp.MustCompile(`[*?[{]`)

// fill makes the copy afresh, as a repository with one commit, and runs the task's setup. The copy has the task's
// solution if solved is set. fill returns the ignored files that slots then need, as globs for workspace.copy.
func (s *scratch) fill(ctx context.Context, solved bool) (ignored []string, err error) {
	if err := makeEmptyDir(s.dir); err != nil {
		return nil, err
	}
	commit := s.task.Commit
	folders := []string{s.task.Fixture}
	if solved {
		if s.task.Solution.Commit != "" {
			commit = s.task.Solution.Commit
			folders = nil
		}
		folders = append(folders, s.task.Solution.Files)
	}
	if err := s.copySources(ctx, commit, folders); err != nil {
		return nil, copyFailure(ctx, err)
	}
	ignored, err = gitstore.InitRepository(ctx, s.dir, s.env, commit != "", func() error { return s.setUp(ctx) })
	for i, path := range ignored {
		ignored[i] = globCharacter.ReplaceAllString(strings.TrimSuffix(path, "/"), "[$0]")
	}
	return ignored, err
}

// copySources extracts commit, and lays the folders over it. Any of them may be "".
func (s *scratch) copySources(ctx context.Context, commit string, folders []string) error {
	if commit != "" {
		if err := s.task.history.Extract(ctx, commit, s.dir, nil); err != nil {
			return err
		}
		if err := removeInside(s.dir, s.task.withheld); err != nil {
			return err
		}
	}
	for _, folder := range folders {
		if err := overlay(folder, s.dir); err != nil {
			return err
		}
	}
	return nil
}

// copyFailure blames the task for files that cannot be copied, unless an interrupt or a full disk is the cause.
func copyFailure(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if diskFull(err) {
		return err
	}
	return taskFault{fmt.Errorf("Its files cannot be copied: %w", err)} //nolint:staticcheck // a reason is a sentence
}

func diskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

func (s *scratch) setUp(ctx context.Context) error {
	if s.task.Setup == "" {
		return nil
	}
	policy := commands.Policy{Dir: s.dir, Config: &s.config, Env: s.env}
	verifier := policy.Verifier(runs.Run{Dir: s.home}, nil)
	failure, err := policy.Deps(verifier, nil).Run(ctx, s.dir, s.task.Setup)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return err
	case failure != "":
		redact := secret.Redactor(policy.Secrets())
		return taskFault{errors.New(redact(failure))}
	}
	return nil
}

// runCheck lays the check's files over the copy and runs the check. It returns how the check failed, or "".
func (s *scratch) runCheck(ctx context.Context) (failure string, err error) {
	// The files are collected first, so that a fault of the task is not blamed on the agents.
	if err := s.collectCheckFiles(ctx); err != nil {
		return "", copyFailure(ctx, err)
	}
	if _, err := os.Stat(s.dir); err != nil {
		return "", fmt.Errorf("%w; remove %s to do that trial again", err, s.home)
	}
	if err := s.placeCheckFiles(); err != nil {
		if diskFull(err) {
			return "", err
		}
		return "The check's files cannot be put in place: " + err.Error(), nil
	}
	config := s.forChecks().config
	config.Verify.Command = s.task.Check.Command
	config.Verify.Timeout = s.task.Check.Timeout
	policy := commands.Policy{Dir: s.dir, Config: &config, Env: s.env}
	verifier := policy.Verifier(runs.Run{Dir: s.home}, nil)
	verifier.Name = "The check"
	result, err := verifier.Run(ctx, s.dir)
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	redact := secret.Redactor(policy.Secrets())
	return redact(result.Failure), err
}

func (s *scratch) collectCheckFiles(ctx context.Context) error {
	check := s.task.Check
	dir := s.checkFilesDir()
	if err := makeEmptyDir(dir); err != nil {
		return err
	}
	if check.Commit != "" {
		if err := s.task.history.Extract(ctx, check.Commit, dir, check.Paths); err != nil {
			return err
		}
	}
	return overlay(check.Files, dir)
}

func (s *scratch) placeCheckFiles() error {
	if err := removeInside(s.dir, s.task.Check.Paths); err != nil {
		return err
	}
	return overlay(s.checkFilesDir(), s.dir)
}

// discard removes the copy and its slots, and keeps the journal.
func (s *scratch) discard() error {
	return removeAll(s.dir, s.checkFilesDir(), filepath.Join(string(s.state()), "projects"))
}

func removeAll(paths ...string) error {
	var errs []error
	for _, path := range paths {
		_, err := slots.RemoveAll(path)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// makeEmptyDir creates dir, and removes whatever was there.
func makeEmptyDir(dir string) error {
	if err := removeAll(dir); err != nil {
		return err
	}
	return os.MkdirAll(dir, 0o700)
}

// removeInside removes paths that are relative to dir. It follows no link out of dir.
func removeInside(dir string, paths []string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, path := range paths {
		if err := root.RemoveAll(path); err != nil {
			return err
		}
	}
	return nil
}

// overlay copies the folder from, if there is one, over dir. It replaces whatever is in the way, and follows no link.
func overlay(from, dir string) error {
	if from == "" {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	source := os.DirFS(from)
	return fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Name() == ".git":
			return nil
		}
		existing, err := root.Lstat(name)
		if err == nil && existing.IsDir() && entry.IsDir() {
			return nil // the two folders are merged
		}
		if err := root.RemoveAll(name); err != nil {
			return err
		}
		return copyEntry(source, root, name, entry)
	})
}

func copyEntry(source fs.FS, root *os.Root, name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return root.Mkdir(name, 0o777)
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := fs.ReadLink(source, name)
		if err != nil {
			return err
		}
		return root.Symlink(target, name)
	case !info.Mode().IsRegular():
		return nil // git would not keep it either
	}
	in, err := source.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	out, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm()|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}

// within reports whether path is dir, or lies below it.
func within(path, dir string) bool {
	rel, err := filepath.Rel(dir, path)
	return dir != "" && err == nil && filepath.IsLocal(rel)
}
