// Package deps gives a private checkout the ignored files that its tests need,
// such as node_modules or a virtual environment, by copying the user's and by
// running a setup command. Stamps make a call that has nothing to do cheap.
package deps

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/workspace/detect"
	"github.com/muster/muster/internal/workspace/slots"
)

// Spec says where a project's dependencies come from.
type Spec struct {
	// Project is the user's project folder, as an absolute path.
	Project string
	// Top is the top of its repository. Empty means Project.
	Top string
	// Copy lists paths and globs relative to Project. Nil means the dependency
	// folders that package detect finds, and empty means nothing.
	Copy []string
	// Private, if set, reports whether a path leads to what workers may not see. It is not copied.
	Private func(path string) bool
	// Setup is a shell command that prepares a checkout. It may be empty.
	Setup string
	// Run runs Setup in dir. Its failure is not empty if the command exited non-zero.
	Run func(ctx context.Context, dir, command string) (failure string, err error)
}

// Provisioner serves the slots of one run: it looks at the project's layout
// once, and at the contents on every call. It is safe for concurrent use on
// different slots.
type Provisioner struct {
	spec      Spec
	patterns  func() ([]string, error)
	installs  []install // nil unless Setup does nothing but install
	manifests *manifests
	versioned versioned
}

// New returns a Provisioner for spec. It reads nothing yet.
func New(spec Spec) *Provisioner {
	spec.Project = filepath.Clean(spec.Project)
	spec.Top = filepath.Clean(cmp.Or(spec.Top, spec.Project))
	return &Provisioner{
		spec: spec,
		patterns: sync.OnceValues(func() ([]string, error) {
			if spec.Copy == nil {
				return escapeAll(detect.Dir(spec.Project).Copy), nil
			}
			return patterns(spec.Project, spec.Copy)
		}),
		installs:  parseInstalls(spec.Setup),
		manifests: newManifests(spec.Project),
		versioned: versioned{project: spec.Project},
	}
}

// Provide brings the dependencies in dir, the project's folder inside a slot, up
// to date after a checkout. It keeps its stamps in state, a folder of that slot's
// outside the checkout. Only paths that the checkout ignores are written.
//
// A copy is made again when the user's has changed or a worker has altered the
// slot's, and is removed once it is no longer wanted. Setup runs once for each
// state of the slot's manifests and lockfiles, unless it only installs what the
// copies already hold. If it fails, Provide returns the failure, and the next
// call runs it again. beforeSetup is called if Setup is to run, which may write anywhere.
func (p *Provisioner) Provide(ctx context.Context, dir, state string, beforeSetup func()) (failure string, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", fmt.Errorf("provide dependencies: %w", err)
	}
	defer root.Close()
	s := &slot{Provisioner: p, root: root, stamp: loadStamp(state)}
	if s.dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	names, err := s.wanted(ctx)
	if err != nil {
		return "", err
	}
	setupKey := s.setupKey(names)
	if err := s.prune(ctx, names, setupKey); err != nil {
		return "", err
	}
	for _, name := range names {
		if err := s.refresh(ctx, name, setupKey); err != nil {
			return "", fmt.Errorf("copy %s into the workspace: %w", name, err)
		}
	}
	if setupKey == s.stamp.Setup {
		return "", nil
	}
	if setupKey != "" {
		beforeSetup()
	}
	return s.setup(ctx, setupKey)
}

// slot is one call of Provide. Its names are slash paths below dir.
type slot struct {
	*Provisioner
	dir     string
	root    *os.Root
	stamp   *stamp
	userKey string // the digest of the user's manifests, once it is needed
}

func join(dir, name string) string {
	return filepath.Join(dir, filepath.FromSlash(name))
}

// prune removes the copies that are no longer wanted, and the folders that
// setup made if a worker has altered them or setup no longer applies.
func (s *slot) prune(ctx context.Context, wanted []string, setupKey string) error {
	var stale []string
	for name := range s.stamp.Copies {
		if !slices.Contains(wanted, name) {
			stale = append(stale, name)
		}
	}
	for name, was := range s.stamp.Made {
		if setupKey == "" || fingerprint(join(s.dir, name)) != was {
			stale = append(stale, name)
		}
	}
	if len(stale) == 0 {
		return nil
	}
	versioned, err := s.versioned.below(ctx, stale)
	if err != nil {
		return err
	}
	for _, name := range stale {
		if len(versioned[name]) == 0 && s.reachable(name) && s.ignored(name, s.dir) {
			if _, err := slots.RemoveAll(join(s.dir, name)); err != nil {
				return err
			}
		}
		delete(s.stamp.Copies, name)
		delete(s.stamp.Made, name)
	}
	s.stamp.Setup = ""
	return s.stamp.save()
}

// refresh copies name unless the slot's copy is current.
func (s *slot) refresh(ctx context.Context, name, setupKey string) error {
	from := join(s.spec.Project, name)
	to := join(s.dir, name)
	source := digest(from, to, fingerprint(from))
	if kindOf(from) != "" {
		if s.userKey == "" {
			s.userKey = s.manifests.digest(s.spec.Project, nil)
		}
		source = digest(source, s.userKey)
	}
	was := s.stamp.Copies[name]
	sameSetup := was.Setup == "" || was.Setup == setupKey
	if was.Source == source && sameSetup && was.Fingerprint == fingerprint(to) {
		return nil
	}
	// Setup must run again, since it may have worked deeper inside a folder than the fingerprint shows.
	if was.Setup != "" || ondisk.IsDir(from) {
		s.stamp.Setup = ""
	}
	// If the copy is interrupted, this blank entry makes the next call repeat or remove it.
	s.stamp.Copies[name] = copied{}
	delete(s.stamp.Made, name)
	if err := s.stamp.save(); err != nil {
		return err
	}
	if _, err := slots.RemoveAll(to); err != nil {
		return err
	}
	if err := s.root.MkdirAll(filepath.FromSlash(path.Dir(name)), 0o777); err != nil {
		return err
	}
	if err := copyTree(ctx, from, to, newMoves(s.spec, s.dir, name)); err != nil {
		return err
	}
	s.stamp.Copies[name] = copied{Source: source, Fingerprint: fingerprint(to)}
	return s.stamp.save()
}

// setup runs the setup command, unless key is empty, and stamps what it left.
func (s *slot) setup(ctx context.Context, key string) (failure string, err error) {
	s.stamp.Setup = ""
	if err := s.stamp.save(); err != nil || key == "" {
		return "", err
	}
	if s.spec.Run == nil {
		return "", fmt.Errorf("run %q: no way to run commands was given", s.spec.Setup)
	}
	if failure, err := s.spec.Run(ctx, s.dir, s.spec.Setup); failure != "" || err != nil {
		return failure, err
	}
	for name, was := range maps.Clone(s.stamp.Copies) {
		if now := fingerprint(join(s.dir, name)); now != was.Fingerprint {
			s.stamp.Copies[name] = copied{Source: was.Source, Fingerprint: now, Setup: key}
		}
	}
	clear(s.stamp.Made)
	for _, dir := range s.manifests.folders(s.dir) {
		for _, base := range []string{"node_modules", ".venv", "venv", "env"} {
			name := path.Join(dir, base)
			if _, isCopy := s.stamp.Copies[name]; !isCopy && kindOf(join(s.dir, name)) != "" {
				s.stamp.Made[name] = fingerprint(join(s.dir, name))
			}
		}
	}
	s.stamp.Setup = key
	return "", s.stamp.save()
}
