package commands

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/walk"
	"github.com/muster/muster/internal/shell/proc"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// replaceable reports whether commands can do without the user's tree at top. They cannot if it holds the home folder or muster's own.
func (p Policy) replaceable(top string) bool {
	needed := []string{p.Env.Home(), p.Env.StateDir(), p.Env.CacheDir(), p.Config.Sandbox.Cache, os.TempDir(), "/tmp"}
	return !slices.ContainsFunc(needed, func(dir string) bool {
		_, inside := below(top, dir)
		return inside
	})
}

// mounts reports whether commands see their slot in the place of the user's tree at top.
func (p Policy) mounts(top string) bool {
	return p.Confined() && sandbox.Probe().Mounts && p.replaceable(top)
}

// show makes sure that whatever leads to the project leads c to the files in its own folder.
// If that is a slot, the sandbox shows it in the place of the user's tree. Where it cannot, the
// environment is made to point into the slot, and a sandbox hides the user's tree.
func (p Policy) show(c *proc.Command, r rights, state runs.Project) {
	top, inSlot := state.Checkout(c.Dir)
	if !inSlot {
		c.Env = p.pythonEnv(c, false)
		return
	}
	origin, err := gitstore.ReadOrigin(state.Store())
	if err != nil { // only a slot that no store has filled lacks one
		origin = gitstore.Origin{Top: ondisk.Resolve(p.Dir)}
		r.seesUsersTree = true
	}
	s := standIn{Origin: origin, slot: ondisk.Resolve(top)}
	replaces := !r.seesUsersTree && p.replaceable(s.Top)
	mounted := replaces && p.mounts(s.Top)
	c.Env = p.pythonEnv(c, !mounted)
	if !mounted {
		c.Env = s.redirect(c.Env, replaces)
	}
	if !replaces || c.Sandbox == nil {
		return
	}
	box := c.Sandbox
	box.Readable = append(box.Readable, s.Objects)
	for _, name := range toolHomes {
		if _, inside := below(s.Top, p.Env.Get(name)); inside {
			box.Readable = append(box.Readable, p.Env.Get(name))
		}
	}
	if mounted {
		box.Mounts = s.mounts(box, p.private)
		return
	}
	box.Original = s.Top
	box.Readable = slices.DeleteFunc(box.Readable, func(path string) bool {
		rel, inside := below(s.Top, path)
		return inside && path != s.Objects && s.has(rel)
	})
}

// toolHomes are the variables that name where tools and their downloads are. CI jobs often keep those in the project.
var toolHomes = []string{"CARGO_HOME", "CONDA_PREFIX", "GOMODCACHE", "GOPATH", "GOROOT", "GRADLE_USER_HOME", "JAVA_HOME", "RUSTUP_HOME"}

// standIn is a slot that stands in for the user's tree.
type standIn struct {
	gitstore.Origin
	slot string // its top
}

// below returns path relative to top, and whether it leads there. Links are followed as far as path exists.
func below(top, path string) (rel string, inside bool) {
	if !filepath.IsAbs(path) {
		return "", false
	}
	missing := ""
	for !ondisk.Exists(path) && path != filepath.Dir(path) {
		missing = filepath.Join(filepath.Base(path), missing)
		path = filepath.Dir(path)
	}
	rel, err := filepath.Rel(top, filepath.Join(ondisk.Resolve(path), missing))
	return rel, err == nil && filepath.IsLocal(rel)
}

// has reports whether the slot has something at rel. An empty file or folder may be left from a mount, and does not count.
func (s standIn) has(rel string) bool {
	path := filepath.Join(s.slot, rel)
	info, err := os.Lstat(path)
	if err != nil || !info.IsDir() {
		return err == nil && info.Size() > 0
	}
	entries, err := os.ReadDir(path)
	return err != nil || len(entries) > 0 || rel == "."
}

// mounts returns the mounts that put the slot in the place of the user's tree. They keep in sight the
// user's git objects, and those paths of box that the slot never had.
func (s standIn) mounts(box *sandbox.Policy, private func(string) bool) []sandbox.Mount {
	mounts := []sandbox.Mount{{Source: s.slot, Target: s.Top}}
	if ondisk.IsDir(s.Objects) {
		mounts = append(mounts, sandbox.Mount{Source: ondisk.Resolve(s.Objects), Target: s.Borrowed})
	}
	var named []string
	for _, path := range slices.Concat(box.Readable, box.Writable) {
		rel, inside := below(s.Top, path)
		if inside && path != s.Objects && ondisk.Exists(path) && s.leftOut(rel) && !private(path) {
			named = append(named, rel)
		}
	}
	slices.Sort(named) // outer paths come first
	for _, rel := range slices.Compact(named) {
		path := filepath.Join(s.Top, rel)
		inOuter := slices.ContainsFunc(mounts[1:], func(m sandbox.Mount) bool {
			return strings.HasPrefix(path, m.Target+string(filepath.Separator))
		})
		// A worker may have put something else in the way, and then has to do without.
		if !inOuter && !s.has(rel) && s.makeMountPoint(rel) == nil {
			mounts = append(mounts, sandbox.Mount{Source: path, Target: path})
		}
	}
	return mounts
}

// leftOut reports whether the user's file or folder at rel is one that checkouts lack. What a worker has deleted is not.
func (s standIn) leftOut(rel string) bool {
	if rel == "." {
		return false
	}
	path := filepath.Join(s.Top, rel)
	name := filepath.ToSlash(rel)
	if ondisk.IsDir(path) {
		name += "/any" // walk judges only files
	}
	isRepository := ondisk.Exists(filepath.Join(path, ".git"))
	// Only a slot has the user's global rules, and only the user's tree has those inside an ignored folder.
	return isRepository || ignores(s.slot, name) || ignores(s.Top, name)
}

func ignores(top, name string) bool {
	root, err := os.OpenRoot(top)
	if err != nil {
		return false
	}
	defer root.Close()
	ignored, _ := walk.Ignored(root, name)
	return ignored
}

// makeMountPoint gives the slot an empty file or folder, whichever the user has, at rel.
func (s standIn) makeMountPoint(rel string) error {
	root, err := os.OpenRoot(s.slot)
	if err != nil {
		return err
	}
	defer root.Close()
	if ondisk.IsDir(filepath.Join(s.Top, rel)) {
		return root.MkdirAll(rel, 0o777)
	}
	if err := root.MkdirAll(filepath.Dir(rel), 0o777); err != nil {
		return err
	}
	if info, err := root.Lstat(rel); err == nil && info.Mode().IsRegular() {
		return nil
	}
	file, err := root.OpenFile(rel, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	return file.Close()
}

// searchPaths are the variables through which an activated environment finds a project's own code.
var searchPaths = []string{"VIRTUAL_ENV", "PYTHONPATH", "NODE_PATH"}

// redirect points the search paths that lead into the user's tree at the same places in the slot. Otherwise
// a bare pytest would test the user's files. With all, it does so for any variable that holds paths.
func (s standIn) redirect(env []string, all bool) []string {
	env = slices.Clone(env)
	for i, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		findsCode := slices.Contains(searchPaths, name)
		if !findsCode && name != "PATH" && (!all || !filepath.IsAbs(value)) {
			continue
		}
		paths := filepath.SplitList(value)
		for j, path := range paths {
			rel, inside := below(s.Top, path)
			if !inside { // a link in the tree, such as .venv, may lead out of it
				rel, inside = strings.CutPrefix(path, s.Top+string(filepath.Separator))
			}
			// The tree may hold the user's tools as well, and those are not copied.
			if inside && (findsCode || ondisk.Exists(filepath.Join(s.slot, rel))) {
				paths[j] = filepath.Join(s.slot, rel)
			}
		}
		env[i] = name + "=" + strings.Join(paths, string(filepath.ListSeparator))
	}
	return env
}
