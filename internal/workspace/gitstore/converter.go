package gitstore

import (
	"cmp"
	"context"
	"crypto/cipher"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Converter translates between a store's commits, which have each file's real content, and a remote's, which
// have it as the project's git filters store it. Line endings and encodings hide nothing, so they stay as they are.
// It is safe for concurrent use. A nil Converter is that of a project without filters, and changes nothing.
type Converter struct {
	store   *Store
	remote  *Remote
	filters Filters
	// drivers are those of the filters that work on this machine, and lacks says why each other one does not.
	drivers map[string]driver
	lacks   []string
	// hidden has the first commit's files that a filter may encrypt, and startFiles all its filtered ones, with their real content.
	hidden     pathSet
	startFiles []delta
	// cipher is nil unless some filter may encrypt, and this machine can read all their files.
	cipher cipher.AEAD

	// mu guards the rest, and the attributes of the remote's git.
	mu                   sync.Mutex
	toRemote, fromRemote map[string]string
	// cleaned has the remote's blob for each of the store's that has been seen. It lets a file pass on a machine that lacks its filter.
	cleaned map[fileVersion]string
}

type fileVersion struct{ path, id string }

// UnfilteredError says that files cannot go to the remote, since this machine lacks their filter.
type UnfilteredError struct {
	Filter string
	Paths  []string
}

// Error implements the error interface.
func (e *UnfilteredError) Error() string {
	return fmt.Sprintf("%s cannot be pushed without the git filter %s; set it up on this machine", listPaths(e.Paths), e.Filter)
}

// ToRemote returns the remote's form of a commit of the store's, or "" for "". All its ancestors are in that form too,
// and their messages are sealed. The error may be an [*UnfilteredError].
func (c *Converter) ToRemote(ctx context.Context, commit string) (string, error) {
	if c == nil {
		return commit, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.translate(ctx, commit, direction{known: c.toRemote, reverse: c.fromRemote, files: c.cleanNew, message: c.Seal})
}

// FromRemote is the reverse of [Converter.ToRemote], for a commit that has been fetched.
func (c *Converter) FromRemote(ctx context.Context, commit string) (string, error) {
	if c == nil {
		return commit, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	unseal := func(message string) string {
		message, _ = c.Unseal(message) // it stays sealed on a machine without the key
		return message
	}
	return c.translate(ctx, commit, direction{known: c.fromRemote, reverse: c.toRemote, files: c.smudgeNew, message: unseal})
}

// direction is one of the two ways in which commits are translated.
type direction struct {
	known, reverse map[string]string
	files          func(ctx context.Context, filter string, files []delta) ([]delta, error)
	message        func(string) string
}

// translate makes the changes of commit, converted, on the translation of its parent.
func (c *Converter) translate(ctx context.Context, commit string, way direction) (string, error) {
	if commit == "" || way.known[commit] != "" {
		return way.known[commit], nil
	}
	parts, err := c.store.readCommit(ctx, commit)
	if err != nil {
		return "", err
	}
	parent := cmp.Or(parts.parents...) // a run's commits have one at most
	deltas, err := c.store.diff(ctx, parent, commit)
	if err != nil {
		return "", err
	}
	otherParent, err := c.translate(ctx, parent, way)
	if err != nil {
		return "", err
	}
	parts.parents = []string{otherParent}
	groups, err := c.byFilter(ctx, commit, deltas)
	if err != nil {
		return "", err
	}
	for _, name := range c.filters.names() {
		converted, err := way.files(ctx, name, groups[name])
		if err != nil {
			return "", err
		}
		deltas = replaced(deltas, converted)
	}
	parts.tree, err = c.store.editTree(ctx, otherParent, deltas)
	if err != nil {
		return "", err
	}
	parts.message = way.message(strings.TrimSuffix(parts.message, "\n")) + "\n"
	other, err := c.store.putCommit(parts)
	if err != nil {
		return "", err
	}
	way.known[commit] = other
	way.reverse[other] = commit
	return other, nil
}

// neverSeen returns the files whose form on the remote is not known.
func (c *Converter) neverSeen(files []delta) []delta {
	return slices.DeleteFunc(slices.Clone(files), func(d delta) bool { return c.cleaned[fileVersion{d.path, d.to.id}] != "" })
}

// remember takes two forms of the same files.
func (c *Converter) remember(local, stored []delta) {
	for i, d := range local {
		c.cleaned[fileVersion{d.path, d.to.id}] = stored[i].to.id
	}
}

// cleanNew is clean for files that may have been seen before.
func (c *Converter) cleanNew(ctx context.Context, name string, files []delta) ([]delta, error) {
	if unseen := c.neverSeen(files); len(unseen) > 0 {
		if c.drivers[name] == nil {
			return nil, &UnfilteredError{Filter: name, Paths: pathsOf(unseen)}
		}
		stored, err := c.clean(ctx, name, unseen)
		if err != nil {
			return nil, err
		}
		c.remember(unseen, stored)
	}
	files = slices.Clone(files)
	for i, d := range files {
		files[i].to.id = c.cleaned[fileVersion{d.path, d.to.id}]
	}
	return files, nil
}

// smudgeNew is smudge, and remembers the way back.
func (c *Converter) smudgeNew(ctx context.Context, name string, files []delta) ([]delta, error) {
	local, err := c.smudge(ctx, name, files)
	c.remember(local, files)
	return local, err
}

// WithoutUnfiltered returns a commit on base that has the changes of commit, but for those that would meet an [UnfilteredError].
func (c *Converter) WithoutUnfiltered(ctx context.Context, base, commit string) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	deltas, err := c.store.diff(ctx, base, commit)
	if err != nil {
		return "", err
	}
	groups, err := c.byFilter(ctx, commit, deltas)
	if err != nil {
		return "", err
	}
	unfiltered := pathSet{}
	for _, name := range c.filters.names() {
		if c.drivers[name] == nil {
			maps.Copy(unfiltered, setOf(pathsOf(c.neverSeen(groups[name]))))
		}
	}
	deltas = slices.DeleteFunc(deltas, func(d delta) bool { return unfiltered[d.path] })
	return c.store.commitEdits(ctx, base, deltas, "Leave out the files that need a filter")
}
