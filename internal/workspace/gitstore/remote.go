package gitstore

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// ErrMoved says that a ref of a remote was not where a push expected it.
var ErrMoved = errors.New("a ref on the remote has moved")

// Remote moves a store's commits to and from the refs below one prefix of another repository.
// It is safe for concurrent use, and must be closed.
type Remote struct {
	address, prefix string
	// git works in a repository of its own on the store's objects. Its refs tell the other side what is here.
	git      git
	gitDir   string
	store    *Store
	remove   func()
	fetching sync.Mutex
	lfs      lfsQueue
	// notAtomic is set once the other side has refused an atomic push.
	notAtomic atomic.Bool
}

// networkPrefixes begin the entries of the environment that git needs to reach a remote.
var networkPrefixes = []string{"GIT_SSH", "GIT_ASKPASS=", "GIT_SSL_", "GIT_HTTP_", "GIT_PROXY_"}

// networked is newGit for reaching a remote with the user's credentials. Remote helpers stay
// off, since an address may come from another machine.
func networked(env []string) git {
	if env == nil {
		env = os.Environ()
	}
	g := newGit(env)
	for _, v := range env {
		if slices.ContainsFunc(networkPrefixes, func(prefix string) bool { return strings.HasPrefix(v, prefix) }) {
			g = g.with(v)
		}
	}
	for _, protocol := range []string{"file", "ssh", "https", "http", "git"} {
		g = g.config("protocol." + protocol + ".allow=always")
	}
	return g.config("gc.auto=0", "maintenance.auto=false", "fetch.writeCommitGraph=false", "http.lowSpeedLimit=1", "http.lowSpeedTime=60")
}

// Address returns the URL of the named remote of the repository at dir. Any other name is a URL or a path already.
func Address(ctx context.Context, dir, name string, env []string) (string, error) {
	if name == "" || strings.HasPrefix(name, "-") {
		return "", fmt.Errorf("%q is not the name, URL or path of a git remote", name)
	}
	g := newGit(env).in(dir)
	base := "."
	if url, err := g.line(ctx, "remote", "get-url", "--push", name); err == nil {
		name = url
		if top, err := g.line(ctx, "rev-parse", "--show-toplevel"); err == nil {
			base = top
		}
	}
	if filepath.IsAbs(name) || strings.Contains(name, ":") {
		return name, nil
	}
	path, err := filepath.Abs(filepath.Join(base, name))
	if err == nil && !exists(path) {
		return path, fmt.Errorf("%s has no remote %q, and that is no URL or folder either", dir, name)
	}
	return path, err
}

// Reach returns an error if the repository at dir cannot read address.
func Reach(ctx context.Context, address, dir string, env []string) error {
	return networked(env).in(dir).run(ctx, "ls-remote", "--", address, "HEAD")
}

// Remote returns the refs whose names begin with prefix at address, which it reaches as git would in the project.
func (s *Store) Remote(ctx context.Context, address, prefix string, env []string) (*Remote, error) {
	return s.RemoteAs(ctx, s.top, address, prefix, env)
}

// RemoteAs is [Store.Remote] with the credentials that git has in the folder caller, or only the user's if that is "".
func (s *Store) RemoteAs(ctx context.Context, caller, address, prefix string, env []string) (*Remote, error) {
	dir, remove, err := s.scratch()
	if err != nil {
		return nil, err
	}
	g := networked(env).in(dir).with("GIT_DIR=" + dir)
	if err := g.run(ctx, "init", "-q", "--bare", "--template=", "--object-format="+s.format); err != nil {
		remove()
		return nil, err
	}
	g, err = g.withSettingsOf(ctx, caller, env)
	if err != nil {
		remove()
		return nil, err
	}
	// The high limit keeps fetched objects out of packs, since Prune frees only loose ones.
	g = g.with("GIT_OBJECT_DIRECTORY="+filepath.Join(s.gitDir, "objects")).
		config("fetch.unpackLimit=100000000", "core.logAllRefUpdates=false", "core.alternateRefsPrefixes="+prefix)
	return &Remote{address: address, prefix: prefix, git: g, gitDir: dir, store: s, remove: remove}, nil
}

// Close leaves the remote as it is.
func (r *Remote) Close() { r.remove() }

var fetchArgs = []string{"fetch", "-q", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc", "--update-head-ok"}

// Fetch brings the refs whose names begin with any of starts, and returns their commits by name.
func (r *Remote) Fetch(ctx context.Context, starts ...string) (map[string]string, error) {
	const local = "refs/fetched/"
	r.fetching.Lock()
	defer r.fetching.Unlock()
	fetch := slices.Concat(fetchArgs, []string{"--prune", "--", r.address})
	list := []string{"for-each-ref", "--format=%(objectname)%09%(refname)"}
	for _, start := range starts {
		pattern := start + "*"
		fetch = append(fetch, "+"+r.prefix+pattern+":"+local+pattern)
		list = append(list, local+pattern)
	}
	if err := r.git.run(ctx, fetch...); err != nil {
		return nil, err
	}
	out, err := r.git.line(ctx, list...)
	return refsIn(out, local), err
}

// List returns the commits of all the refs by name, and fetches nothing.
func (r *Remote) List(ctx context.Context) (map[string]string, error) {
	out, err := r.git.line(ctx, "ls-remote", "--", r.address, r.prefix+"*")
	return refsIn(out, r.prefix), err
}

func refsIn(listing, prefix string) map[string]string {
	refs := map[string]string{}
	for line := range strings.SplitSeq(listing, "\n") {
		if commit, name, ok := strings.Cut(line, "\t"+prefix); ok {
			refs[name] = commit
		}
	}
	return refs
}

// Move changes one ref. Old is "" for a ref that must not exist, and New is "" to delete it.
type Move struct {
	Name, Old, New string
	// Force ignores Old.
	Force bool
}

var refPushArgs = []string{"push", "-q", "--no-verify", "--no-signed", "--no-follow-tags", "--no-recurse-submodules"}

// Push makes the first move, and the others only if that one is made. Where the remote has atomic pushes, it makes all or none.
// The error is [ErrMoved] if some ref was at neither its Old nor its New. It first uploads the LFS objects that a [Converter] has made.
func (r *Remote) Push(ctx context.Context, moves ...Move) error {
	if err := r.uploadLFS(ctx); err != nil {
		return err
	}
	if len(moves) == 1 {
		return r.push(ctx, moves)
	}
	if !r.notAtomic.Load() {
		err := r.push(ctx, moves, "--atomic")
		if !lacksAtomic(err) {
			return err
		}
		r.notAtomic.Store(true)
	}
	if err := r.push(ctx, moves[:1]); err != nil {
		return err
	}
	return r.push(ctx, moves[1:])
}

// lacksAtomic reports whether git found that the remote has no atomic pushes. Only its own wording tells.
func lacksAtomic(err error) bool {
	failure, ok := errors.AsType[*gitError](err)
	return ok && strings.Contains(failure.stderr, "does not support --atomic")
}

func (r *Remote) push(ctx context.Context, moves []Move, flags ...string) error {
	args := slices.Concat(refPushArgs, flags)
	specs := []string{"--", r.address}
	for _, m := range moves {
		ref := r.prefix + m.Name
		if m.Force {
			specs = append(specs, "+"+m.New+":"+ref)
		} else {
			args = append(args, "--force-with-lease="+ref+":"+m.Old)
			specs = append(specs, m.New+":"+ref)
		}
	}
	// Git takes it that the remote has only what its refs lead to, as far as those are known here. Once others
	// have moved them, it would send their whole history again, unless it asks. Older gits cannot ask about a deletion.
	g := r.git
	if !slices.ContainsFunc(moves, func(m Move) bool { return m.New == "" }) {
		g = g.config("push.negotiate=true")
	}
	err := g.run(ctx, append(args, specs...)...)
	if err == nil || ctx.Err() != nil || lacksAtomic(err) {
		return err
	}
	refs, listErr := r.List(ctx)
	if listErr != nil {
		return err
	}
	return pushOutcome(refs, moves, err)
}

// pushOutcome tells from a remote's refs what became of a push that failed with err. It returns nil, [ErrMoved] or err.
// Servers word a refusal in many ways, and the answer to a push that worked may be lost.
func pushOutcome(refs map[string]string, moves []Move, err error) error {
	notMade := func(m Move) bool { return refs[m.Name] != m.New }
	movedByOthers := func(m Move) bool { return !m.Force && refs[m.Name] != m.Old && notMade(m) }
	switch {
	case !slices.ContainsFunc(moves, notMade):
		return nil
	case slices.ContainsFunc(moves, movedByOthers):
		return ErrMoved
	}
	return err
}

// CheckPush returns an error if the remote does not let this machine begin a push of commit to the named ref. It changes nothing.
func (r *Remote) CheckPush(ctx context.Context, name, commit string) error {
	return r.git.run(ctx, slices.Concat(refPushArgs, []string{"--dry-run", "--", r.address, "+" + commit + ":" + r.prefix + name})...)
}

// Base returns the remote's default branch if the store has that commit, or else "". A push of a
// commit that descends from it leaves out the files that the remote has.
func (r *Remote) Base(ctx context.Context) string {
	out, _ := r.git.line(ctx, "ls-remote", "--", r.address, "HEAD") // the push reports a remote that is down
	commit, _, _ := strings.Cut(out, "\t")
	if checkIDs(commit) != nil || r.git.run(ctx, "cat-file", "-e", commit) != nil {
		return ""
	}
	return commit
}

// initArgs make a repository that can hold commit, whose length tells the object format.
func initArgs(commit string) []string {
	format := "sha1"
	if len(commit) > hex.EncodedLen(sha1.Size) {
		format = "sha256"
	}
	return []string{"init", "-q", "--template=", "--object-format=" + format}
}

// unconverted turns off conversions in a clone. The project's other attributes, such as merge, still hold there.
const unconverted = "* -text !eol !filter !ident !working-tree-encoding\n"

// Clone makes dir a repository with the files of commit, byte for byte, which ref leads to at address.
// What an earlier Clone left there is reused. caller is as for [Store.RemoteAs].
func Clone(ctx context.Context, dir, caller, address, ref, commit string, env []string) error {
	if err := errors.Join(checkIDs(commit), os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	gitDir := filepath.Join(dir, ".git")
	g := networked(env).workTree(dir).with("GIT_DIR="+gitDir, "GIT_DEFAULT_REF_FORMAT=files").config("core.sparseCheckout=false")
	// The caller holds dir, so a lock is that of a process that was killed.
	locks, _ := filepath.Glob(filepath.Join(gitDir, "*.lock"))
	for _, lock := range append(locks, filepath.Join(gitDir, "refs", "muster")) {
		if err := os.RemoveAll(lock); err != nil {
			return err
		}
	}
	if err := g.run(ctx, initArgs(commit)...); err != nil {
		return err
	}
	if err := replaceFile(filepath.Join(gitDir, "info", "attributes"), unconverted); err != nil {
		return err
	}
	fetcher, err := g.withSettingsOf(ctx, caller, env)
	if err != nil {
		return err
	}
	if err := fetcher.run(ctx, slices.Concat(fetchArgs, []string{"--", address, "+" + ref + ":" + ref})...); err != nil {
		return err
	}
	if err := g.run(ctx, "checkout", "-q", "--force", "--detach", commit); err != nil {
		return err
	}
	return g.run(ctx, "clean", "-qffdx")
}
