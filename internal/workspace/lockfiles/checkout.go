package lockfiles

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/files/walk"
	"github.com/muster/muster/internal/text"
)

// Runner runs package managers for a run's checkouts. With the zero value, none may run.
type Runner struct {
	// Run returns a failure that is not empty if the command exited non-zero.
	Run func(ctx context.Context, c Command) (failure string, err error)
	// Approve reports whether the user allows a tool something that the project did not use before.
	Approve func(ctx context.Context, what string) bool
	Notify  func(text string)
}

// ScratchFolder is the name of a [Checkout]'s Scratch, in the folder of its slot or, in place, of its run.
const ScratchFolder = "packages"

// Checkout keeps the lockfiles and the installed packages of one tree in step with its manifests.
// It is not safe for concurrent use.
type Checkout struct {
	Runner
	// Top is the tree's folder, and UsersTop that of the user's own, which may be the same.
	Top, UsersTop string
	// Prefix is the project's folder in both, as a slash path.
	Prefix string
	// Scratch is a folder outside the tree. It holds the Python packages; see [Environment].
	Scratch string
	// Users are the user's files, and Accepted are the tree's as they were last known to be in step.
	Users, Accepted Files
	// BeforeStep, if set, is called before anything is written.
	BeforeStep func() error

	// written has the lockfiles as the tools last left them.
	written Files
	// locked has the roots of the projects that have had a lock step.
	locked map[string]bool
	// slowFailure is the latest failure that is not worth waiting for again, and slowState the files that caused it.
	slowFailure error
	slowState   string
}

// slowStep is how long a failed step may take and still be tried again before each command.
const slowStep = 10 * time.Second

// Changes says where [Checkout.Resolve] looks for manifests that Accepted lacks.
type Changes struct {
	// Written are files that are known to have been written.
	Written []string
	// Search has the whole tree listed.
	Search bool
}

// Resolve locks and installs the projects whose dependencies differ from the accepted ones, and accepts
// them. final says that the worker has finished. If nothing has changed, it only reads the manifests and lockfiles.
func (c *Checkout) Resolve(ctx context.Context, changes Changes, final bool) (changeset.Resolution, error) {
	disk, err := os.OpenRoot(c.Top)
	if err != nil {
		return changeset.Resolution{}, err
	}
	defer disk.Close()
	changed, err := c.differs(ctx, disk, changes)
	mayLockAgain := final && len(c.locked) > 0
	if err != nil || !changed && !mayLockAgain {
		return changeset.Resolution{}, err
	}

	notes, err := c.lockAll(ctx, disk, final)
	resolution := changeset.Resolution{Note: strings.Join(notes, " ")}
	if problem, ok := errors.AsType[failure](err); ok && ctx.Err() == nil {
		resolution.Problem = "The dependencies could not be installed. " + string(problem)
		return resolution, nil
	}
	return resolution, err
}

// differs reports whether a manifest or a lockfile is not as it was accepted.
func (c *Checkout) differs(ctx context.Context, disk *os.Root, changes Changes) (bool, error) {
	names := slices.Clone(changes.Written)
	if changes.Search {
		all, err := walk.Files(ctx, disk, ".")
		if err != nil {
			return false, err
		}
		names = append(names, all...)
	}
	// A command such as npm init makes one of these.
	for _, base := range []string{"package.json", "go.mod", "Cargo.toml", "pyproject.toml", "requirements.txt"} {
		names = append(names, path.Join(c.Prefix, base))
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !Watched(name) || c.Accepted.has(name) })
	names = slices.AppendSeq(names, maps.Keys(c.Accepted))
	return slices.ContainsFunc(names, func(name string) bool {
		if IsSetting(name) {
			return false
		}
		now, exists := readFile(disk, name)
		was, existed := c.Accepted[name]
		return exists != existed || exists && now != was
	}), nil
}

func (c *Checkout) load(ctx context.Context) (Files, error) {
	return LoadFolder(ctx, c.Top, slices.Collect(maps.Keys(c.Accepted))...)
}

// lockAll locks the projects that need it, as far as the first failure.
func (c *Checkout) lockAll(ctx context.Context, disk *os.Root, final bool) (notes []string, err error) {
	files, err := c.load(ctx)
	if err != nil {
		return nil, err
	}
	users := c.Users.projects()
	accepted := c.Accepted.projects()
	projects := files.projects()
	for i := 0; i < len(projects); i++ { // a step changes the files of the projects after it too
		p := projects[i]
		s := &step{project: p, checkout: c, disk: disk, all: projects, users: find(users, p.root), accepted: find(accepted, p.root), final: final}
		if !s.needsLock() {
			continue
		}
		if p.tool == nil {
			notes = append(notes, s.warnOfOtherLockfiles())
			continue
		}
		if err := c.lockOnce(ctx, s, users); err != nil {
			return notes, err
		}
		after, err := c.load(ctx)
		if err != nil {
			return notes, err
		}
		c.noteLocked(s, after)
		notes = append(notes, s.describe(files, after))
		files = after
		projects = files.projects()
	}
	c.Accepted = files
	return notes, c.pruneOverlays(projects)
}

func (s *step) needsLock() bool {
	if s.invalid != nil && s.lockfile == "" { // a template, perhaps
		return false
	}
	if s.isEmpty() && s.invalid == nil && (s.accepted == nil || s.accepted.isEmpty()) {
		return false
	}
	importsMayHaveChanged := s.final && s.checkout.locked[s.root] && s.tool != nil && s.tool.readsCode
	return importsMayHaveChanged || s.state() != s.accepted.state()
}

// lockOnce is lock, unless the same files have just failed slowly, as they do when a registry is down.
func (c *Checkout) lockOnce(ctx context.Context, s *step, users []*project) error {
	state := s.state()
	if state == c.slowState && !s.final {
		return c.slowFailure
	}
	began := time.Now()
	err := s.lock(ctx, users)
	c.slowState = ""
	if err != nil && ctx.Err() == nil && time.Since(began) > slowStep {
		c.slowState = state
		c.slowFailure = err
	}
	return err
}

func (s *step) lock(ctx context.Context, users []*project) error {
	if s.invalid != nil {
		return failure(s.invalid.Error())
	}
	if s.checkout.BeforeStep != nil {
		if err := s.checkout.BeforeStep(); err != nil {
			return err
		}
	}
	if err := s.mendLockfile(); err != nil {
		return err
	}
	if err := s.approveAll(ctx, users); err != nil {
		return err
	}
	if err := s.do(ctx, s.tool.lock); err != nil {
		return errors.Join(err, s.restore())
	}
	return nil
}

var conflictMarker = text.Regexp(`(?m)^(<<<<<<<|>>>>>>>) `)

// mendLockfile goes back to the accepted lockfile if this one has conflicts, or was deleted along with
// a change of the dependencies. The lock step then adds what the manifests ask for.
func (s *step) mendLockfile() error {
	if s.accepted == nil || s.accepted.locked() == "" {
		return nil
	}
	deleted := s.locked() == "" && s.declared() != s.users.declared()
	conflicted := s.lockfile == s.accepted.lockfile && conflictMarker().MatchString(s.locked())
	if !deleted && !conflicted {
		return nil
	}
	s.files = maps.Clone(s.files)
	s.tool = s.accepted.tool
	s.lockfile = s.accepted.lockfile
	s.files[s.lockfile] = s.accepted.locked()
	return s.write(s.lockfile, s.locked())
}

func (c *Checkout) noteLocked(s *step, after Files) {
	if c.locked == nil {
		c.locked = map[string]bool{}
		c.written = Files{}
	}
	c.locked[s.root] = true
	for _, base := range s.eco.lockfiles {
		c.written[s.at(base)] = after[s.at(base)]
	}
}

// describe tells the worker what the step did.
func (s *step) describe(before, after Files) string {
	prefix := s.checkout.Prefix
	var updated []string
	for _, name := range append(s.names(), s.lockfile) {
		if before[name] != after[name] {
			updated = append(updated, relative(prefix, name))
		}
	}
	note := fmt.Sprintf("muster installed the dependencies of %s with %s, without their scripts", relative(prefix, s.root), s.tool.name)
	if len(updated) > 0 {
		note += ", and updated " + text.List(updated)
	}
	return strings.TrimSpace(note + ". " + s.warnOfOtherLockfiles())
}

// warnOfOtherLockfiles tells the user of the project's lockfiles that no step keeps up to date, and returns the same for the worker.
func (s *step) warnOfOtherLockfiles() string {
	var others []string
	for _, base := range s.eco.lockfiles {
		if name := s.at(base); name != s.lockfile && s.files.has(name) {
			others = append(others, relative(s.checkout.Prefix, name))
		}
	}
	if len(others) == 0 {
		return ""
	}
	warning := fmt.Sprintf("the dependencies in %s have changed, and muster does not update %s", relative(s.checkout.Prefix, s.root), text.List(others))
	s.checkout.Notify(warning)
	return "Note that " + warning + "."
}
