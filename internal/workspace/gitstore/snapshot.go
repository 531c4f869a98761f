package gitstore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Snapshot is the user's tree at one moment.
type Snapshot struct {
	// Commit holds the files as they are on disk: staged, unstaged and untracked. Its parent
	// is Head. It equals Head if the tree is clean, unless git converts some file on
	// checkout, the checkout is sparse, or there are submodules.
	Commit string
	// Head is empty if there is no commit, and Branch if there is no branch.
	Head   string
	Branch string
	// LeftOut says in sentences what Commit lacks, ignored and excluded files aside.
	LeftOut []string
	// Needed are the paths whose uncommitted changes [Store.Branch] must include, and Tried says
	// that the branch has been verified without the others. The caller sets both.
	Needed []string
	Tried  bool
}

// Snapshot records the user's tree. It leaves out what [Aside] describes, unreadable files,
// untracked files over 10 MiB, and the largest groups of them past 20,000 files or 1 GiB; where nothing is
// committed, past 200,000 or 4 GiB.
func (s *Store) Snapshot(ctx context.Context) (Snapshot, error) {
	snap, _, err := s.snapshot(ctx, nil, false)
	return snap, err
}

// snapshot also takes in the files that change is about, even if they are ignored or past the
// caps by now. With reread, it trusts no file to be as it was last time.
func (s *Store) snapshot(ctx context.Context, change []delta, reread bool) (Snapshot, *survey, error) {
	unlock, err := s.lock(ctx, "store")
	if err != nil {
		return Snapshot{}, nil, fmt.Errorf("snapshot %s: %w", s.top, err)
	}
	defer unlock()
	// The user's git may replace HEAD meanwhile, and free the old one before the store has linked it.
	for attempt := 1; ; attempt++ {
		snap, v, err := s.trySnapshot(ctx, change, reread)
		if err == nil {
			return snap, v, nil
		}
		if ctx.Err() != nil || attempt == attempts {
			return Snapshot{}, nil, fmt.Errorf("snapshot %s: %w", s.top, err)
		}
	}
}

func (s *Store) trySnapshot(ctx context.Context, change []delta, reread bool) (snap Snapshot, v *survey, err error) {
	if s.IsRepository() {
		if snap.Head, err = s.user.optional(ctx, "rev-parse", "-q", "--verify", "HEAD^{commit}"); err != nil {
			return snap, nil, err
		}
		s.linkObjects()
	}
	if err := s.syncWithUser(ctx); err != nil {
		return snap, nil, err
	}
	if v, err = s.survey(ctx); err != nil {
		return snap, nil, err
	}
	tree, err := s.recordSurvey(ctx, v, snap.Head, change, reread)
	if err != nil {
		return snap, nil, err
	}
	if err := s.setAside(v); err != nil {
		return snap, nil, err
	}
	snap.Branch = *s.branch.Load()
	snap.LeftOut = v.left.sentences()
	snap.Commit, err = s.commitIfChanged(ctx, snap.Head, tree, "Record the working tree")
	return snap, v, err
}

// recordSurvey returns the tree of the files that v has found, as far as they fit.
func (s *Store) recordSurvey(ctx context.Context, v *survey, head string, change []delta, reread bool) (string, error) {
	limits := s.untracked
	if head == "" {
		limits = s.unversioned
	}
	admitted, left := limits.admit(s.withoutLeftovers(v.others), v.tracksFolder())
	maps.Copy(v.left, left)
	files := setOf(admitted)
	maps.Copy(files, v.tracked)
	s.addChangedFiles(files, v, change)

	tree, err := s.record(ctx, files, v.left, reread)
	if err != nil && !reread && ctx.Err() == nil {
		tree, err = s.record(ctx, files, v.left, true)
	}
	if err != nil {
		return "", err
	}
	standIns, err := s.standIns(ctx, v, change)
	if err != nil || len(standIns) == 0 {
		return tree, err
	}
	return s.editTree(ctx, tree, standIns)
}

// addChangedFiles adds the files on disk that change starts from or has already produced.
func (s *Store) addChangedFiles(files pathSet, v *survey, change []delta) {
	var folded map[string]string
	for _, d := range change {
		if files[d.path] || v.unwritable.covers(d.path) || s.withholds(v, d.path) {
			continue
		}
		info, err := v.disk.stat(d.path)
		if err != nil || !storable(info) {
			continue
		}
		// Where the change adds a file, any other content there is the user's own.
		if !d.from.exists() && !s.matches(filepath.Join(s.top, d.path), d.to) {
			continue
		}
		if folded == nil {
			folded = byFoldedName(files)
		}
		if s.alias(folded, d.path) == "" {
			files[d.path] = true
		}
	}
}

// byFoldedName maps the lower case of each path to the path.
func byFoldedName(files pathSet) map[string]string {
	folded := make(map[string]string, len(files))
	for p := range files {
		folded[strings.ToLower(p)] = p
	}
	return folded
}

// alias returns the path in folded that differs from p in case alone and is the same file on disk, or "".
func (s *Store) alias(folded map[string]string, p string) string {
	other, ok := folded[strings.ToLower(p)]
	if !ok || other == p {
		return ""
	}
	a, errA := os.Lstat(filepath.Join(s.top, p))
	b, errB := os.Lstat(filepath.Join(s.top, other))
	if errA != nil || errB != nil || !os.SameFile(a, b) {
		return ""
	}
	return other
}

// record returns the tree of the given files. Its index is kept only to spare the reading of
// unchanged files; the user's cannot serve, as it describes converted contents.
func (s *Store) record(ctx context.Context, files pathSet, left omissions, reread bool) (string, error) {
	index := filepath.Join(s.gitDir, "snapshot-index")
	err := os.RemoveAll(index + ".lock")
	if reread {
		err = errors.Join(err, os.RemoveAll(index))
	}
	if err != nil {
		return "", err
	}
	g := s.own.workTree(s.top).index(index)
	known, err := g.list(ctx, "ls-files", "-z")
	if err != nil {
		return "", err
	}
	gone := slices.DeleteFunc(known, files.has)
	if err := stage(ctx, g, gone, files.sorted(), left); err != nil {
		return "", err
	}
	if err := stage(ctx, g, left[leftUnreadable], nil, left); err != nil {
		return "", err
	}
	tree, err := g.line(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	if s.IsRepository() {
		s.linkObjects() // git has stored no object that the user's repository had
	}
	// The index may name an object that the user's gc, or Prune, has freed since. This fails if so.
	return tree, s.own.run(ctx, "rev-list", "--quiet", "--objects", tree)
}
