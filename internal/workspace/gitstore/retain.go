package gitstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// This file keeps the objects that the store borrows from going with the user's git gc.
//
// The store has a hard link to each of the user's packs and loose objects, which takes no room until the user's own
// name for it is gone. Where files cannot be linked, it has copies of only the objects that its commits need.

// copiedHistory is how many commits are copied behind one that is needed. Few rebases go deeper.
const copiedHistory = 100

// retention is what a [Store] remembers of the user's objects.
type retention struct {
	mu sync.Mutex
	// linked has the time that each folder of objects had when its files were linked.
	linked     map[string]time.Time
	cannotLink bool
	// commands is how many git commands had ended before the last linking.
	commands atomic.Int64
}

// retainedRepository is the repository, with nothing in it but objects, that holds the links and the copies.
// It lies among the store's objects, so that whoever can read those can read these.
func (s *Store) retainedRepository() string { return filepath.Join(s.gitDir, "objects", "retained") }

func (s *Store) retained() string { return filepath.Join(s.retainedRepository(), "objects") }

// Retain makes commits independent of what the user's repository drops. done are commits that were retained before.
func (s *Store) Retain(ctx context.Context, commits, done []string) error {
	if len(commits) == 0 || !s.IsRepository() || s.borrowsNothingNew(commits) || s.linkObjects() {
		return nil
	}
	if err := s.copyObjects(ctx, commits, done); err != nil {
		return fmt.Errorf("copy the objects that the run needs: %w", err)
	}
	return nil
}

// borrowsNothingNew reports whether commits can only need objects of the user's that are linked already.
// The shortcuts store all that they make, so it takes a git command to come by another one.
func (s *Store) borrowsNothingNew(commits []string) bool {
	isBorrowed := func(id string) bool { return !s.isOwn(id) }
	return s.retention.commands.Load() == s.plain.ended.Load() && !slices.ContainsFunc(commits, isBorrowed)
}

// linkObjects links what is new among the user's objects, and reports false if that cannot be done.
func (s *Store) linkObjects() bool {
	r := &s.retention
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.linked == nil {
		r.linked = map[string]time.Time{}
	}
	for attempt := 0; attempt < attempts && !r.cannotLink; attempt++ {
		commands := s.plain.ended.Load()
		err := s.linkFolders()
		if err == nil {
			r.commands.Store(commands)
			return true
		}
		// A file that has just gone was packed by a gc, so the next attempt finds its objects.
		r.cannotLink = !errors.Is(err, fs.ErrNotExist)
	}
	return false
}

func (s *Store) linkFolders() error {
	// The packs come last, since that is where a gc moves loose objects.
	for _, folder := range objectFolders(filepath.Join(s.commonDir, "objects")) {
		info, err := os.Stat(folder)
		if err != nil {
			return err
		}
		if info.ModTime().Equal(s.retention.linked[folder]) {
			continue
		}
		settled := time.Since(info.ModTime()) > clockLag // otherwise a new file might leave the time as it is
		if err := linkFolder(folder, filepath.Join(s.retained(), filepath.Base(folder))); err != nil {
			return err
		}
		if settled {
			s.retention.linked[folder] = info.ModTime()
		}
	}
	return nil
}

func linkFolder(from, to string) error {
	have := setOf(objectFiles(to))
	wanted := slices.DeleteFunc(objectFiles(from), have.has)
	if len(wanted) == 0 {
		return nil
	}
	if err := os.MkdirAll(to, 0o777); err != nil {
		return err
	}
	// Git finds a pack by its index, which therefore comes second.
	for _, name := range slices.Backward(wanted) {
		err := os.Link(filepath.Join(from, name), filepath.Join(to, name))
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// objectFolders returns the folders of loose objects in dir, and then that of the packs.
func objectFolders(dir string) []string {
	return slices.DeleteFunc(children(dir), func(folder string) bool {
		name := filepath.Base(folder)
		return len(name) != 2 && name != "pack"
	})
}

// objectFiles returns the sorted names of the loose objects, the packs and their indexes in folder.
func objectFiles(folder string) (names []string) {
	entries, _ := os.ReadDir(folder) // no folder, no objects
	for _, entry := range entries {
		name := entry.Name()
		isPack := strings.HasSuffix(name, ".pack") || strings.HasSuffix(name, ".idx")
		isLoose := checkIDs(filepath.Base(folder)+name) == nil
		unfinished := strings.HasPrefix(name, ".") || strings.HasPrefix(name, "tmp_")
		if (isPack || isLoose) && !unfinished {
			names = append(names, name)
		}
	}
	return names
}

// copyObjects is [Store.Retain] without links. A commit that has been copied has its files with it.
func (s *Store) copyObjects(ctx context.Context, commits, done []string) error {
	uncopied, err := s.unretained(ctx, commits)
	if err != nil {
		return err
	}
	var revisions []string
	for _, id := range commits {
		if s.isOwn(id) || slices.Contains(uncopied, id) {
			revisions = append(revisions, id)
		} else {
			revisions = append(revisions, "^"+id)
		}
	}
	limit := fmt.Sprint("--max-count=", len(commits)+copiedHistory)
	needed, err := s.listObjects(ctx, append(revisions, negated(done)...), limit)
	if err != nil {
		return err
	}
	needed, err = s.unretained(ctx, needed)
	if err != nil {
		return err
	}
	_, err = s.packRetained(ctx, needed)
	return err
}

func (s *Store) isOwn(id string) bool { return exists(s.loosePath(id)) }

// unretained returns those of ids that the store only borrows.
func (s *Store) unretained(ctx context.Context, ids []string) ([]string, error) {
	return missingFrom(ctx, s.own.with("GIT_OBJECT_DIRECTORY="+s.retained()), slices.DeleteFunc(slices.Clone(ids), s.isOwn))
}

// missingFrom returns those of ids that g's repository lacks.
func missingFrom(ctx context.Context, g git, ids []string) (missing []string, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	out, err := g.input(terminated(ids, "\n")).line(ctx, "cat-file", "--buffer", "--batch-check=%(objectname)")
	for line := range strings.SplitSeq(out, "\n") {
		if id, ok := strings.CutSuffix(line, " missing"); ok {
			missing = append(missing, id)
		}
	}
	return missing, err
}

// listObjects returns the objects that revisions lead to, as far as they exist.
func (s *Store) listObjects(ctx context.Context, revisions []string, flags ...string) ([]string, error) {
	args := slices.Concat([]string{"rev-list", "--objects", "--no-object-names", "--ignore-missing", "--missing=allow-any"}, flags, []string{"--stdin"})
	out, err := s.own.input(terminated(revisions, "\n")).line(ctx, args...)
	return strings.Fields(out), err
}

func negated(ids []string) (revisions []string) {
	for _, id := range ids {
		revisions = append(revisions, "^"+id)
	}
	return revisions
}

// packRetained copies objects into one retained pack, and returns the hash in its name. It searches for no new deltas, to be quick.
func (s *Store) packRetained(ctx context.Context, ids []string) (hash string, err error) {
	if len(ids) == 0 {
		return "", nil
	}
	g := s.own.config("pack.compression=1", "pack.writeReverseIndex=false").input(terminated(ids, "\n"))
	return g.line(ctx, "pack-objects", "-q", "--window=1", "--delta-base-offset", filepath.Join(s.retained(), "pack", "pack"))
}

// usersTips returns what the user's refs name. The user's gc keeps all that they lead to.
func (s *Store) usersTips(ctx context.Context) ([]string, error) {
	out, err := s.user.line(ctx, "for-each-ref", "--format=%(objectname)")
	return strings.Fields(out), err
}

// pruneRetained replaces the retained files that the user no longer has by one pack of what keep needs.
func (s *Store) pruneRetained(ctx context.Context, keep []string) error {
	linked := s.linkObjects()
	var stale []string
	for _, folder := range objectFolders(s.retained()) {
		users := setOf(objectFiles(filepath.Join(s.commonDir, "objects", filepath.Base(folder))))
		for _, name := range slices.DeleteFunc(objectFiles(folder), users.has) {
			stale = append(stale, filepath.Join(folder, name))
		}
	}
	if linked && len(stale) == 0 {
		return nil
	}
	tips, err := s.usersTips(ctx)
	if err != nil {
		return err
	}
	needed, err := s.listObjects(ctx, slices.Concat(keep, negated(tips)))
	if err != nil {
		return ctx.Err() // some of their history is gone, so there is no telling what they need
	}
	// What the tips lead to is safe only if it is linked, and that includes what a gc has packed just now.
	if !s.linkObjects() {
		files, err := s.listObjects(ctx, keep, "--no-walk")
		if err != nil {
			return err
		}
		needed = append(needed, files...)
	}
	hash, err := s.packRetained(ctx, needed)
	if err != nil {
		return err
	}
	for _, file := range stale {
		if !strings.HasPrefix(filepath.Base(file), "pack-"+hash+".") {
			err = errors.Join(err, os.Remove(file))
		}
	}
	return err
}

// shallowEdge returns the commits whose parents are absent by design: the user's, and the earlier ones that
// the user's gc has forgotten along with the commit. The store may have retained those.
func (s *Store) shallowEdge(ctx context.Context) (string, error) {
	users, err := readOptional(filepath.Join(s.commonDir, "shallow"))
	if err != nil {
		return "", err
	}
	earlier, err := readOptional(filepath.Join(s.gitDir, "shallow"))
	if err != nil {
		return "", err
	}
	dropped := slices.DeleteFunc(strings.Fields(earlier), setOf(strings.Fields(users)).has)
	forgotten, err := missingFrom(ctx, s.user, dropped)
	return users + terminated(forgotten, "\n"), err
}

// notInUsers returns the revisions that leave out of an export what the user's repository has. That is head,
// unless the user has rewritten it and a gc has freed it.
func (s *Store) notInUsers(ctx context.Context, head string) (string, error) {
	if head == "" {
		return "", nil
	}
	if s.user.run(ctx, "cat-file", "-e", head) == nil {
		return "^" + head + "\n", nil
	}
	tips, err := s.usersTips(ctx)
	return terminated(negated(tips), "\n"), err
}
