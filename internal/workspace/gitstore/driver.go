package gitstore

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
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
	cleaned, err := c.store.pass(ctx, conversion{checkingOut: c.store.own, adding: g}, files)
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
	smudged, err := c.store.pass(ctx, conversion{checkingOut: g, adding: c.store.own}, files)
	if err != nil {
		return nil, fmt.Errorf("the git filter %s: %w", name, err)
	}
	return smudged, nil
}
