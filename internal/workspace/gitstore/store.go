// Package gitstore is muster's use of the git program for isolated workspaces: it snapshots
// the user's tree, fills slots, collects and merges their changes, and delivers the result.
//
// Its commits live in a private repository that borrows the user's objects, and they hold
// files exactly as they are on disk. No line ending, encoding or filter is converted, the files
// of a submodule are ordinary files, and what a sparse checkout omits is absent. So a slot has
// the user's bytes, and the user gets the worker's. Only [Store.Branch], [Store.Commit] and [Store.Patch]
// translate to the form that the user's repository keeps, and only the first two write to it.
//
// Starting git costs more than most small changes do, so the common cases are handled in this process,
// in git's formats. Each such shortcut gives way to git when it meets anything else.
//
// Commits are hexadecimal ids. Paths are slash paths relative to [Store.Top].
package gitstore

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/muster/muster/internal/files/private"
)

// verbatim is the content of info/attributes, which outranks every .gitattributes file. It turns
// off conversions. It also turns off merge drivers, which may drop one side of a conflict.
const verbatim = "* -text !eol !filter !ident !working-tree-encoding !diff !merge !conflict-marker-size\n"

// The identity of commits that are not the user's.
const (
	ownName  = "muster"
	ownEmail = "muster@localhost"
)

// ownIdentity is the environment that makes muster the author and the committer.
var ownIdentity = []string{
	"GIT_AUTHOR_NAME=" + ownName, "GIT_AUTHOR_EMAIL=" + ownEmail,
	"GIT_COMMITTER_NAME=" + ownName, "GIT_COMMITTER_EMAIL=" + ownEmail,
}

// lockPoll is short beside the snapshot that a waiter usually waits for.
const lockPoll = 10 * time.Millisecond

// Options configure a [Store].
type Options struct {
	// Project is the user's folder, in a repository or not. A folder that its enclosing
	// repository ignores counts as a plain folder.
	Project string
	// Dir is a private, persistent folder for this project's store. It is never snapshotted.
	Dir string
	// Env is git's environment; nil means this process's. Variables that choose a repository are dropped.
	Env []string
	// Exclude lists absolute paths that are never snapshotted or written.
	Exclude []string
	// Private are the files whose uncommitted content the store never holds; nil means the usual ones.
	Private *private.Files
}

// Store holds the commits of one project. It is safe for concurrent use on different slots,
// also by several processes that share a Dir.
type Store struct {
	top, prefix string
	dir         string
	gitDir      string // of the private repository
	commonDir   string // of the user's repository; empty for a plain folder
	format      string // of object ids: sha1 or sha256
	excluded    pathSet
	branch      atomic.Pointer[string] // the user's, when last seen
	refs        userRefs
	private     *private.Files
	runStart    runStart

	// usersEnv is the environment of the user's own git commit.
	usersEnv []string

	plain git // with the user's configuration and no repository
	user  git // in the user's repository
	own   git // in the private repository, without the user's configuration

	// untracked limits the new files of a repository, and unversioned those of a project without commits.
	untracked, unversioned caps

	db        database
	retention retention
	indexes   indexCache
	// unsaved has, by folder, the [collection] of each slot whose index is only in memory.
	unsaved sync.Map
	// parents has the answers of resolveParent.
	parents sync.Map
	// watches has a *slotWatch for the folder of each slot.
	watches sync.Map
	// holdsTree says that [Store.LockTree] is in force.
	holdsTree atomic.Bool
	// token is what MarkClean records, so that a Store trusts only its own marks.
	token string
	// exactNames says that the file system has one spelling for each name, and exactModes that it
	// keeps the executable bit. Git finds out both when it creates the repository.
	exactNames, exactModes bool
	// noShortcuts has git do everything, so that tests can compare the shortcuts with it.
	noShortcuts bool
}

// Open opens the project's store, and creates it if need be.
func Open(ctx context.Context, o Options) (*Store, error) {
	if o.Project == "" || o.Dir == "" {
		return nil, errors.New("open a store: both the project and the store's folder are required")
	}
	if o.Private == nil {
		o.Private = private.New(nil)
	}
	s := &Store{
		top:         resolve(o.Project),
		dir:         resolve(o.Dir),
		format:      "sha1",
		excluded:    pathSet{},
		private:     o.Private,
		plain:       newGit(o.Env),
		usersEnv:    usersEnv(o.Env),
		token:       rand.Text(),
		untracked:   caps{fileSize: maxFileSize, files: maxFiles, total: maxTotal},
		unversioned: caps{fileSize: maxFileSize, files: maxUnversionedFiles, total: maxUnversionedTotal},
	}
	err := s.discover(ctx)
	if failure, ok := errors.AsType[*gitError](err); ok {
		return nil, fmt.Errorf("git cannot read the repository of %s (%s); mend it until git status works there", o.Project, strings.TrimPrefix(failure.stderr, "fatal: "))
	}
	if err != nil {
		return nil, fmt.Errorf("find the repository of %s: %w", o.Project, err)
	}
	for _, path := range append([]string{o.Dir}, o.Exclude...) {
		if rel, ok := below(s.top, resolve(path)); ok {
			s.excluded[rel] = true
		}
	}
	s.gitDir = filepath.Join(s.dir, s.format+".git")
	s.own = s.plain.in(s.gitDir).
		with("GIT_DIR="+s.gitDir, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_COUNT=0", "GIT_ATTR_NOSYSTEM=1").
		with(ownIdentity...).
		config("core.excludesFile="+os.DevNull, "core.attributesFile="+os.DevNull, "core.longpaths=true")
	if err := s.create(ctx); err != nil {
		return nil, fmt.Errorf("prepare the store in %s: %w", o.Dir, err)
	}
	return s, nil
}

// Top returns the absolute top of the user's tree.
func (s *Store) Top() string { return s.top }

// Prefix returns the project's place below Top: "" or a path such as "a/b".
func (s *Store) Prefix() string { return s.prefix }

// IsRepository reports whether the project belongs to a git repository.
func (s *Store) IsRepository() bool { return s.commonDir != "" }

// CommonDir returns the folder that has the refs of the user's repository, or "" for a plain folder.
func (s *Store) CommonDir() string { return s.commonDir }

// discover points s at the repository that holds the folder s.top. For a plain folder, it changes nothing.
func (s *Store) discover(ctx context.Context) error {
	answers := map[string]string{}
	// Each call asks one question, since a path may hold a newline.
	for _, flag := range []string{"--show-toplevel", "--show-prefix", "--git-dir", "--git-common-dir", "--show-object-format"} {
		answer, err := s.plain.in(s.top).line(ctx, "rev-parse", "--path-format=absolute", flag)
		// Only the wording tells a plain folder from a repository that git distrusts or cannot read.
		if failure, ok := errors.AsType[*gitError](err); ok && strings.Contains(failure.stderr, "not a git repository (or any") {
			return nil
		}
		if err != nil {
			return err
		}
		answers[flag] = answer
	}
	top := resolve(answers["--show-toplevel"])
	prefix := strings.TrimSuffix(answers["--show-prefix"], "/")
	user := s.plain.workTree(top).with("GIT_DIR=" + answers["--git-dir"])
	if prefix != "" {
		ignored, err := whollyIgnored(ctx, user, prefix)
		if err != nil || ignored {
			return err
		}
	}
	s.top = top
	s.prefix = prefix
	s.commonDir = filepath.Clean(answers["--git-common-dir"])
	s.format = answers["--show-object-format"]
	s.user = user
	return nil
}

// whollyIgnored reports whether the repository ignores a folder and tracks nothing in it.
func whollyIgnored(ctx context.Context, user git, folder string) (bool, error) {
	// With the index, check-ignore would take the path for a pattern, and write trees for a sparse one.
	match, err := user.optional(ctx, "check-ignore", "--no-index", "--", "./"+folder)
	if err != nil || match == "" {
		return false, err
	}
	tracked, err := user.list(ctx, "ls-files", "-z", "--sparse", "--", ":(literal)"+folder)
	return len(tracked) == 0, err
}

// create makes the private repository if it is missing, and brings it up to date.
func (s *Store) create(ctx context.Context) error {
	if err := os.MkdirAll(s.gitDir, 0o700); err != nil {
		return err
	}
	if err := os.Chmod(s.dir, 0o700); err != nil {
		return err
	}
	unlock, err := s.lock(ctx, "store")
	if err != nil {
		return err
	}
	defer unlock()
	// The attributes are written last, so they mark a complete repository.
	attributes := filepath.Join(s.gitDir, "info", "attributes")
	if !exists(attributes) {
		if err := os.RemoveAll(filepath.Join(s.gitDir, "config.lock")); err != nil {
			return err
		}
		g := s.own.with("GIT_DEFAULT_REF_FORMAT=files")
		if err := g.run(ctx, "init", "-q", "--bare", "--template=", "--object-format="+s.format); err != nil {
			return err
		}
	}
	if err := replaceFile(attributes, verbatim); err != nil {
		return err
	}
	config, err := readOptional(filepath.Join(s.gitDir, "config"))
	if err != nil {
		return err
	}
	s.exactNames = !strings.Contains(config, "ignorecase = true") && !strings.Contains(config, "precomposeunicode = true")
	s.exactModes = strings.Contains(config, "filemode = true")
	return s.syncWithUser(ctx)
}

// userReadOnly runs in the user's repository, but keeps new objects and index files out of it.
// Even a listing writes trees when it expands a sparse index.
func (s *Store) userReadOnly() git {
	return s.user.with("GIT_OBJECT_DIRECTORY=" + filepath.Join(s.gitDir, "objects")).config("core.splitIndex=false")
}

// lock waits for a lock that excludes other goroutines and processes.
func (s *Store) lock(ctx context.Context, name string) (unlock func(), err error) {
	lock := flock.New(filepath.Join(s.dir, name+".lock"))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return nil, fmt.Errorf("wait for the %s lock: %w", name, err)
	}
	return func() { _ = lock.Close() }, nil
}

// scratch returns a new folder. Prune removes those that a crash leaves behind.
func (s *Store) scratch() (dir string, remove func(), err error) {
	parent := filepath.Join(s.gitDir, "scratch")
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", nil, err
	}
	dir, err = os.MkdirTemp(parent, "")
	return dir, func() { _ = os.RemoveAll(dir) }, err
}

// alternate returns the line that lends the objects of gitDir to another repository.
func alternate(gitDir string) string {
	path := filepath.ToSlash(filepath.Join(gitDir, "objects"))
	if strings.Contains(path, "\n") {
		path = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(path) + `"`
	}
	return path + "\n"
}

// lookup returns the last value that env gives to name.
func lookup(env []string, name string) (value string) {
	for _, v := range env {
		if rest, ok := strings.CutPrefix(v, name+"="); ok {
			value = rest
		}
	}
	return value
}

// readOptional returns the content of file, or "" if it does not exist.
func readOptional(file string) (string, error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(data), err
}

// syncWithUser brings what the store takes from the user's repository up to date: the place of its
// objects, the edge of a shallow history, the ignore rules and the refs.
func (s *Store) syncWithUser(ctx context.Context) error {
	var branch, shallow string
	rules, err := s.ignoreRules(ctx)
	if err != nil {
		return err
	}
	if s.IsRepository() {
		if branch, err = s.user.optional(ctx, "symbolic-ref", "-q", "HEAD"); err != nil {
			return err
		}
		if shallow, err = s.shallowEdge(ctx); err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Join(s.retained(), "pack"), 0o777); err != nil {
			return err
		}
	}
	s.branch.Store(new(strings.TrimPrefix(branch, "refs/heads/")))
	s.refs.forget()
	return errors.Join(
		s.borrow(),
		replaceFile(filepath.Join(s.gitDir, "shallow"), shallow),
		replaceFile(filepath.Join(s.gitDir, "info", "exclude"), rules))
}

// ignoreRules returns the user's global ignore file and then info/exclude, which outranks it.
func (s *Store) ignoreRules(ctx context.Context) (string, error) {
	global, err := s.globalFile(ctx, "core.excludesFile", "ignore")
	rules := strings.TrimPrefix(global, "\ufeff") + "\n"
	if s.IsRepository() {
		local, _ := os.ReadFile(filepath.Join(s.commonDir, "info", "exclude")) // git, too, goes on without it
		rules += strings.TrimPrefix(string(local), "\ufeff") + "\n"
	}
	return rules, err
}

// globalFile returns the content of the file that a setting of the user's names, or else of git's usual file of that name.
func (s *Store) globalFile(ctx context.Context, setting, name string) (string, error) {
	g := s.configured()
	file, err := g.optional(ctx, "config", "--type=path", "--get", setting)
	if err != nil {
		return "", err
	}
	if file == "" {
		config := cmp.Or(lookup(g.env, "XDG_CONFIG_HOME"), filepath.Join(s.home(), ".config"))
		file = filepath.Join(config, "git", name)
	}
	if !filepath.IsAbs(file) {
		file = filepath.Join(s.top, file)
	}
	data, _ := os.ReadFile(file) // git, too, goes on without it
	return string(data), nil
}

func (s *Store) home() string {
	return cmp.Or(lookup(s.plain.env, "HOME"), lookup(s.plain.env, "USERPROFILE"))
}
