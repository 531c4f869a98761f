package eval

import (
	"cmp"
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
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/slots"
)

// workshop is where the scratch copies of one evaluation are made.
type workshop struct {
	// folder lies in the user's state folder, which no command can read.
	folder runs.Run
	env    configs.Env
	secret []string
}

// caches holds two build caches, so that an agent finds nothing of a compiled check in its own.
func (w workshop) caches() string { return filepath.Join(w.folder.Dir, "caches") }

// scratch is one copy of a task's files. Everything in it may be an agent's work, links included.
type scratch struct {
	task *Task
	// home is the trial's folder, and dir the copy in it.
	home, dir string
	env       configs.Env
	config    configs.Config
	caches    string
}

func (w workshop) scratch(name string, t *Task, config *configs.Config) *scratch {
	home := w.folder.Trial(name)
	s := &scratch{task: t, home: home, dir: filepath.Join(home, "project"), config: *config, caches: w.caches()}
	s.env = append(slices.Clone(w.env.List()), "XDG_STATE_HOME="+home)
	s.config.Sandbox.Hidden, s.config.Sandbox.Cache = append(slices.Clone(w.secret), w.env.StateDir()), filepath.Join(s.caches, "agents")
	return s
}

// forChecks returns s with the checks' cache in place of the agents'.
func (s scratch) forChecks() *scratch {
	s.config.Sandbox.Cache = filepath.Join(s.caches, "checks")
	return &s
}

// stock runs the task's setup for the checks' cache, once an evaluation. A check has no network, and
// Go, Cargo and Maven keep what they download in the cache. It leaves the copy to be filled again.
func (s *scratch) stock(ctx context.Context) error {
	stamp := filepath.Join(s.caches, fmt.Sprintf("stocked-%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{s.task.Fixture, s.task.Commit, s.task.Setup}))))
	if _, err := os.Stat(stamp); err == nil || s.task.Setup == "" || !(commands.Policy{Config: &s.config}).Confined() {
		return nil
	}
	if _, err := s.forChecks().fill(ctx, false); err != nil {
		return err
	}
	return os.WriteFile(stamp, nil, 0o600)
}

func (s *scratch) state() runs.State { return runs.State(s.env.StateDir()) }

// taskFault is a fault of the task itself, which says nothing about a variant.
type taskFault struct{ error }

var globSign = regexp.MustCompile(`[*?[{]`)

// fill makes the copy afresh, as a repository with no past, and runs the task's setup. It returns the
// ignored files that slots then need, as workspace.copy takes them.
func (s *scratch) fill(ctx context.Context, solved bool) (ignored []string, err error) {
	t := s.task
	folders, commit := []string{t.Fixture}, t.Commit
	if solved {
		if t.Solution.Commit != "" {
			folders, commit = nil, t.Solution.Commit
		}
		folders = append(folders, t.Solution.Files)
	}
	if err := renew(s.dir); err != nil {
		return nil, err
	}
	if commit != "" {
		err = cmp.Or(t.history.Extract(ctx, commit, s.dir, nil), remove(s.dir, t.withheld))
	}
	for _, folder := range folders {
		err = cmp.Or(err, overlay(folder, s.dir))
	}
	if err != nil {
		return nil, uncopied(ctx, err)
	}
	ignored, err = gitstore.Found(ctx, s.dir, s.env, commit != "", func() error { return s.setUp(ctx) })
	for i, path := range ignored {
		ignored[i] = globSign.ReplaceAllString(strings.TrimSuffix(path, "/"), "[$0]")
	}
	return ignored, err
}

// uncopied blames the task for files that cannot be had, unless the machine or an interrupt is the cause.
func uncopied(ctx context.Context, err error) error {
	if ctx.Err() != nil || outOfRoom(err) {
		return cmp.Or(ctx.Err(), err)
	}
	return taskFault{fmt.Errorf("Its files cannot be copied: %w", err)} //nolint:staticcheck // a reason is a sentence
}

func outOfRoom(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

func (s *scratch) setUp(ctx context.Context) error {
	if s.task.Setup == "" {
		return nil
	}
	place := commands.Policy{Dir: s.dir, Config: &s.config, Env: s.env}
	failure, err := place.Deps(place.Verifier(runs.Run{Dir: s.home}, nil)).Run(ctx, s.dir, s.task.Setup)
	if err = cmp.Or(ctx.Err(), err); err == nil && failure != "" {
		return taskFault{errors.New(secret.Redactor(place.Secrets())(failure))}
	}
	return err
}

// judge lays the check's files over the copy and runs it. It returns how it failed, or "".
func (s *scratch) judge(ctx context.Context) (failure string, err error) {
	// The files are gathered first, so that a fault on their side is not taken for the agents'.
	check, hidden := s.task.Check, filepath.Join(s.home, "hidden")
	if err = renew(hidden); err == nil && check.Commit != "" {
		err = s.task.history.Extract(ctx, check.Commit, hidden, check.Paths)
	}
	if err = cmp.Or(err, overlay(check.Files, hidden)); err != nil {
		return "", uncopied(ctx, err)
	}
	if _, err := os.Stat(s.dir); err != nil {
		return "", fmt.Errorf("%w; remove %s to do that trial again", err, s.home)
	}
	if err := cmp.Or(remove(s.dir, check.Paths), overlay(hidden, s.dir)); outOfRoom(err) {
		return "", err
	} else if err != nil {
		return "The check's files cannot be put in place: " + err.Error(), nil
	}
	config := s.forChecks().config
	config.Verify.Command, config.Verify.Timeout = check.Command, check.Timeout
	place := commands.Policy{Dir: s.dir, Config: &config, Env: s.env}
	verifier := place.Verifier(runs.Run{Dir: s.home}, nil)
	verifier.Name = "The check"
	result, err := verifier.Run(ctx, s.dir)
	return secret.Redactor(place.Secrets())(result.Failure), cmp.Or(ctx.Err(), err)
}

// discard frees the copy and its slots, and keeps the journal.
func (s *scratch) discard() error {
	return removeAll(s.dir, filepath.Join(s.home, "hidden"), filepath.Join(string(s.state()), "projects"))
}

func removeAll(paths ...string) error {
	var errs []error
	for _, path := range paths {
		_, err := slots.RemoveAll(path)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func renew(dir string) error {
	if err := removeAll(dir); err != nil {
		return err
	}
	return os.MkdirAll(dir, 0o700)
}

func remove(dir string, paths []string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, path := range paths {
		err = cmp.Or(err, root.RemoveAll(path))
	}
	return err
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
		switch there, _ := root.Lstat(name); {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Name() == ".git", entry.IsDir() && there != nil && there.IsDir():
			return nil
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
	return cmp.Or(err, out.Close())
}
