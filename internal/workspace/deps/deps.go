// Package deps decides which ignored files a private checkout has. It gives it those that
// its tests need, such as node_modules or a virtual environment, by copying the user's and by
// running a setup command, and it removes what earlier commands left. Stamps make a call that
// has nothing to do cheap.
package deps

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/text"
)

// Spec says where a project's dependencies come from.
type Spec struct {
	// Project is the user's project folder, as an absolute path.
	Project string
	// Top is the top of its repository.
	Top string
	// Copy lists paths and globs relative to Project. Nil means the dependency folders that package
	// detect finds. Unless it is empty, the dependency folders above Project are copied too.
	// What .worktreeinclude matches is copied in any case.
	Copy []string
	// Private, if set, reports whether a path leads to what workers may not see. It is not copied.
	Private func(path string) bool
	// Ignored returns the outermost ignored paths of Top or of a checkout. Folders end in a slash.
	Ignored func(ctx context.Context, top string) ([]string, error)
	// Mounted, if set, reports whether commands see a checkout at top, the user's own path.
	// The paths in a copy are then right as they are.
	Mounted func(top string) bool
	// Installed names the tools, "uv" or "poetry", that have an environment for the project outside it.
	Installed []string
	// Setup is a shell command that prepares a checkout. It may be empty.
	Setup string
	// Run runs Setup in dir. Its failure is not empty if the command exited non-zero.
	Run     func(ctx context.Context, dir, command string) (failure string, err error)
	Offline Offline
}

// Provisioner serves the slots of one run: it looks at the project's layout
// once, and at the contents on every call. It is safe for concurrent use on
// different slots. Its names are slash paths from the top of the repository.
type Provisioner struct {
	spec      Spec
	prefix    string // the name of the project's folder; "." at the top
	mounted   bool
	sources   sources
	installs  []install // nil unless Setup does nothing but install
	manifests *manifests
	versioned versioned
	// fingerprints serves [Provisioner.sourceFingerprint].
	fingerprints sync.Map
}

// New returns a Provisioner for spec.
func New(spec Spec) *Provisioner {
	spec.Project = filepath.Clean(spec.Project)
	spec.Top = filepath.Clean(spec.Top)
	prefix := "."
	if rel, inside := within(ondisk.Resolve(spec.Top), ondisk.Resolve(spec.Project)); inside {
		prefix = filepath.ToSlash(rel)
	}
	return &Provisioner{
		spec:      spec,
		prefix:    prefix,
		mounted:   spec.Mounted != nil && spec.Mounted(spec.Top),
		installs:  parseInstalls(spec.Setup, prefix),
		manifests: newManifests(spec.Top, prefix),
		versioned: versioned{project: spec.Top},
	}
}

// Checkout is a slot whose files have just been checked out.
type Checkout struct {
	// Top is the absolute top of its repository.
	Top string
	// State is a folder of the slot's outside the checkout, for the stamps.
	State string
	// Tree is the id of its files.
	Tree string
	// Changed, if set, returns the paths at which its files differ from the user's. No copy replaces one of them.
	// They grow with a batch, so it is called only if there is something to copy.
	Changed func(context.Context) ([]string, error)
	// Unignored are dependency folders of the user's that git neither tracks nor ignores. They are always copied.
	Unignored []string
	// Installed, if set, returns such folders of the checkout. It is called after Setup.
	Installed func(context.Context) ([]string, error)
	// Clean says that no command has run in it since the last Provide, which spares a search.
	Clean bool
	// BeforeSetup, if set, is called if Setup is to run, which may write anywhere.
	BeforeSetup func()
	// Installation runs before Setup, and as often. It takes the place of a Setup that would only
	// update the copies, since that would run the scripts of the new packages.
	Installation Installation
	// WithoutChanges is set if the files are not the user's own.
	WithoutChanges WithoutChanges
}

// Installation installs the packages that a checkout needs and the user's copies lack.
type Installation struct {
	// Key differs between any two checkouts that need different packages. If it is "", Run is not called.
	Key string
	Run func(context.Context) (failure string, err error)
}

// Provide brings the ignored files of c to a known state: the copies, what Setup makes, and the
// caches that no other tree can mislead. Only paths that the checkout ignores are written.
//
// A copy is made again when the user's has changed or a worker has altered the
// slot's, and is removed once it is no longer wanted. Setup runs once for each
// state of the slot's manifests and lockfiles, unless it only installs what the
// copies already hold. If it builds something, it runs once for each tree.
// If it fails, Provide returns the failure, and the next call runs it again.
func (p *Provisioner) Provide(ctx context.Context, c Checkout) (failure string, err error) {
	s := &slot{Provisioner: p, Checkout: c, stamp: loadStamp(c.State)}
	names, err := s.wanted(ctx)
	if err != nil {
		return "", err
	}
	s.commandKey = s.setupKey(names)
	setupKey := s.commandKey
	if c.Installation.Key != "" {
		setupKey = text.Digest(setupKey, c.Installation.Key, c.Top)
	}
	if err := s.prune(ctx, names, setupKey); err != nil {
		return "", err
	}
	for _, name := range names {
		if err := s.refresh(ctx, name, setupKey); err != nil {
			return "", fmt.Errorf("copy %s into the workspace: %w", name, err)
		}
	}
	if !c.Clean {
		if err := s.sweep(ctx); err != nil {
			return "", fmt.Errorf("remove what earlier commands left in the workspace: %w", err)
		}
	}
	if setupKey == s.stamp.Setup {
		return "", nil
	}
	return s.setup(ctx, setupKey)
}

// slot is one call of Provide.
type slot struct {
	*Provisioner
	Checkout
	stamp      *stamp
	userKey    string // the digest of the user's manifests, once it is needed
	commandKey string // is "" unless the setup command is to run
}

func join(dir, name string) string {
	return filepath.Join(dir, filepath.FromSlash(name))
}

// inside reports whether name is outer or lies below it.
func inside(name, outer string) bool {
	return outer == "." || strings.HasPrefix(name+"/", outer+"/")
}

// prune removes the copies that are no longer wanted, and what setup made if a command
// has altered it, or if it was made for other manifests or from another tree.
func (s *slot) prune(ctx context.Context, wanted []string, setupKey string) error {
	var stale []string
	for name, was := range s.stamp.Copies {
		if !slices.Contains(wanted, name) || s.builtElsewhere(was.Tree) {
			stale = append(stale, name)
		}
	}
	for name, was := range s.stamp.Made {
		if was.Setup != setupKey || s.builtElsewhere(was.Tree) || s.altered(name, was) {
			stale = append(stale, name)
		}
	}
	if len(stale) == 0 {
		return nil
	}
	// The checkout may have files of its own in those places by now.
	ignored, err := s.spec.Ignored(ctx, s.Top)
	if err != nil {
		return err
	}
	for _, name := range stale {
		if err := s.removeIgnored(name, ignored); err != nil {
			return err
		}
		delete(s.stamp.Copies, name)
		delete(s.stamp.Made, name)
	}
	s.stamp.Setup = ""
	return s.stamp.save()
}

// altered reports whether name is no longer as the slot was given it.
func (s *slot) altered(name string, was record) bool {
	file := join(s.Top, name)
	if s.Clean && ondisk.IsDir(file) {
		return false
	}
	return fingerprint(file) != was.Fingerprint
}

// builtElsewhere reports whether something with the given [record.Tree] is a product of other files than the checkout's.
func (s *slot) builtElsewhere(tree string) bool { return tree != "" && tree != s.Tree }

// removeIgnored removes as much of name as the checkout's ignored paths cover.
func (s *slot) removeIgnored(name string, ignored []string) error {
	var covered []string
	for _, target := range ignored {
		target = path.Clean(target)
		if inside(name, target) {
			return s.remove(name)
		}
		if inside(target, name) {
			covered = append(covered, target)
		}
	}
	return s.remove(covered...)
}

// remove deletes files and folders of the checkout, except those that lie beyond a link.
func (s *slot) remove(names ...string) error {
	for _, name := range names {
		if !reachable(s.Top, name) {
			continue
		}
		if err := ondisk.RemoveAll(join(s.Top, name)); err != nil {
			return err
		}
	}
	return nil
}

// refresh copies name unless the slot's copy is current.
func (s *slot) refresh(ctx context.Context, name, setupKey string) error {
	from := join(s.spec.Top, name)
	to := join(s.Top, name)
	source := text.Digest(from, to, s.sourceFingerprint(from), strconv.FormatBool(s.mounted))
	if kindOf(from) != "" {
		if s.userKey == "" {
			s.userKey = s.manifests.digest(s.spec.Top, nil)
		}
		source = text.Digest(source, s.userKey)
	}
	was := s.stamp.Copies[name]
	sameSetup := was.Setup == "" || was.Setup == setupKey
	if was.Source == source && sameSetup && !s.altered(name, was) {
		return nil
	}
	// Setup must run again, since it may have work to do on the new copy.
	if was.Setup != "" || ondisk.IsDir(from) {
		s.stamp.Setup = ""
	}
	// If the copy is interrupted, this blank entry makes the next call repeat or remove it.
	s.stamp.Copies[name] = record{}
	delete(s.stamp.Made, name)
	if err := s.stamp.save(); err != nil {
		return err
	}
	c := copier{moves: s.moves(name), relocates: !s.mounted, mends: was.Source == source && was.Setup == ""}
	if err := c.replace(ctx, from, to); err != nil {
		return err
	}
	s.stamp.Copies[name] = record{Source: source, Fingerprint: fingerprint(to)}
	return s.stamp.save()
}
