package gitstore

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// driver has the commands of a filter, by their keys in git's configuration: clean, smudge and process.
type driver map[string]string

// configured returns a git that has the user's configuration for the project.
func (s *Store) configured() git {
	if s.IsRepository() {
		return s.user
	}
	return s.plain.in(s.top).with("GIT_DIR=" + s.gitDir)
}

// readDrivers returns the filters that change what git add stores, by name.
func readDrivers(ctx context.Context, g git) (map[string]driver, error) {
	entries, err := g.list(ctx, "config", "-z", "--get-regexp", `^filter\..+\.(clean|smudge|process)$`)
	if err != nil && !isExitOne(err) {
		return nil, err
	}
	drivers := map[string]driver{}
	for _, entry := range entries {
		setting, command, _ := strings.Cut(strings.TrimPrefix(entry, "filter."), "\n")
		dot := strings.LastIndexByte(setting, '.')
		name := setting[:dot]
		if drivers[name] == nil {
			drivers[name] = driver{}
		}
		drivers[name][setting[dot+1:]] = command
	}
	for name, d := range drivers {
		if d["clean"] == "" && d["process"] == "" {
			delete(drivers, name)
		}
	}
	return drivers, nil
}

// gitWith returns the remote's git, with rules that outrank all other attributes until the next call.
func (c *Converter) gitWith(rules string) (git, error) {
	g := c.remote.git.with("GIT_ATTR_NOSYSTEM=1").
		config("core.sparseCheckout=false", "index.sparse=false", "core.splitIndex=false", "core.ignoreCase=false")
	return g, replaceFile(filepath.Join(c.remote.gitDir, "info", "attributes"), rules)
}

// inProject begins a filter's command. It runs where git add would run it, so it finds its key, and
// a script of the project's is the user's own, and never one that a worker has changed.
const inProject = `cd "$MUSTER_TOP" || exit; unset GIT_INDEX_FILE GIT_OBJECT_DIRECTORY; export GIT_WORK_TREE="$MUSTER_TOP" GIT_DIR="$MUSTER_GIT_DIR"; `

// filtering returns a git that passes every file through the named filter, and fails if that does.
func (c *Converter) filtering(name string) (git, error) {
	g, err := c.gitWith("* filter=muster -text !eol !ident !working-tree-encoding\n")
	prefix := inProject
	if name == lfsFilter { // it must not fill the user's repository, and looks at the file that it is given
		prefix = ""
		g = c.remote.withLFS(g)
	}
	d := c.drivers[name]
	g = g.with("MUSTER_TOP="+c.store.top, "MUSTER_GIT_DIR="+lookup(c.store.configured().env, "GIT_DIR")).config(
		"filter.muster.required=true",
		"filter.muster.clean="+prefix+cmp.Or(d["clean"], "cat"),
		"filter.muster.smudge="+prefix+cmp.Or(d["smudge"], "cat"))
	if d["process"] != "" {
		g = g.config("filter.muster.process=" + prefix + d["process"])
	}
	return g, err
}

// clean returns files with their new versions as the named filter stores them. This machine must have it.
func (c *Converter) clean(ctx context.Context, name string, files []delta) ([]delta, error) {
	g, err := c.filtering(name)
	if err != nil {
		return nil, err
	}
	cleaned, err := c.pass(ctx, files, c.store.own, g)
	if err != nil {
		return nil, fmt.Errorf("the git filter %s: %w", name, err)
	}
	if name == lfsFilter {
		err = c.remote.queueLFS(ctx, cleaned)
	}
	return cleaned, err
}

// smudge is the reverse of clean. Without the filter, it leaves the files as they are.
func (c *Converter) smudge(ctx context.Context, name string, files []delta) ([]delta, error) {
	if c.drivers[name] == nil {
		return files, nil
	}
	g, err := c.filtering(name)
	if err != nil {
		return nil, err
	}
	smudged, err := c.pass(ctx, files, g, c.store.own)
	if err != nil {
		return nil, fmt.Errorf("the git filter %s: %w", name, err)
	}
	return smudged, nil
}

// pass has one git check the files out, and another add them. It returns them with the versions that result.
func (c *Converter) pass(ctx context.Context, files []delta, checkingOut, adding git) ([]delta, error) {
	if len(files) == 0 {
		return nil, nil
	}
	dir, remove, err := c.store.scratch()
	if err != nil {
		return nil, err
	}
	defer remove()
	work := filepath.Join(dir, "work")
	if err := os.Mkdir(work, 0o700); err != nil {
		return nil, err
	}
	if err := checkOut(ctx, checkingOut.workTree(work).index(filepath.Join(dir, "before")), files); err != nil {
		return nil, err
	}
	adding = adding.workTree(work).index(filepath.Join(dir, "after"))
	if err := adding.paths(pathsOf(files)).run(ctx, "update-index", "--add", "-z", "--stdin"); err != nil {
		return nil, err
	}
	entries, err := adding.list(ctx, "ls-files", "-z", "--stage")
	if err != nil {
		return nil, err
	}
	ids := map[string]string{}
	for _, entry := range entries {
		meta, p, _ := strings.Cut(entry, "\t") // meta is a mode, an id and a stage
		ids[p] = strings.Fields(meta)[1]
	}
	files = slices.Clone(files)
	for i, d := range files {
		if ids[d.path] == "" {
			return nil, fmt.Errorf("git did not take %s", d.path)
		}
		files[i].to.id = ids[d.path]
	}
	return files, nil
}

// checkOut writes the new versions of files, of which there must be some, to the work tree of g. Its index must be a new one.
func checkOut(ctx context.Context, g git, files []delta) error {
	if err := editIndex(ctx, g, files, len(files[0].to.id)); err != nil {
		return err
	}
	return g.run(ctx, "checkout-index", "--all", "--force")
}
