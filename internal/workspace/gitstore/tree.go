package gitstore

import (
	"bytes"
	"context"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
)

// cursor steps through a tree object without copying it, since one may list thousands of files.
type cursor struct {
	rest   []byte
	idSize int
	err    error
	// The present entry, whole and in parts. raw is nil at the end.
	raw, name, id []byte
	mode          string
}

// treeOf returns the tree of a commit, or id itself if that is a tree.
func (s *Store) treeOf(ctx context.Context, id string) (string, error) {
	o, err := s.object(ctx, id)
	if err != nil || o.kind == "tree" {
		return id, err
	}
	first, _, _ := bytes.Cut(o.data, []byte("\n"))
	tree, ok := strings.CutPrefix(string(first), "tree ")
	if !ok || o.kind != "commit" {
		return "", errNeedsGit
	}
	return tree, nil
}

// readTree returns a cursor on the first entry of a tree, or of a commit's tree. An id of "" has no entries.
func (s *Store) readTree(ctx context.Context, id string) *cursor {
	if id == "" {
		return &cursor{}
	}
	tree, err := s.treeOf(ctx, id)
	if err != nil {
		return &cursor{err: err}
	}
	o, err := s.object(ctx, tree)
	if err != nil {
		return &cursor{err: err}
	}
	c := &cursor{rest: o.data, idSize: len(id) / 2}
	c.next()
	return c
}

var modes = []string{modeRegular, modeFolder, modeExecutable, modeSymlink, modeSubmodule}

// next moves to the next entry, which is a mode, a space, a name, a zero byte and an id.
func (c *cursor) next() {
	c.raw = nil
	if len(c.rest) == 0 {
		return
	}
	space := bytes.IndexByte(c.rest, ' ')
	zero := bytes.IndexByte(c.rest, 0)
	end := zero + 1 + c.idSize
	wellFormed := 0 < space && space < zero && end <= len(c.rest)
	for _, mode := range modes {
		if wellFormed && mode == string(c.rest[:space]) {
			c.mode = mode
			c.raw = c.rest[:end]
			c.name = c.rest[space+1 : zero]
			c.id = c.rest[zero+1 : end]
			c.rest = c.rest[end:]
			return
		}
	}
	c.err = errNeedsGit
}

func (c *cursor) version() version { return version{mode: c.mode, id: hex.EncodeToString(c.id)} }

// take returns the present entry and moves past it, if it has the given key. Otherwise it returns no file.
func (c *cursor) take(key string) version {
	if c.raw == nil || c.key() != key {
		return version{}
	}
	v := c.version()
	c.next()
	return v
}

// key is what git sorts a tree by.
func (c *cursor) key() string {
	if c.mode == modeFolder {
		return string(c.name) + "/"
	}
	return string(c.name)
}

// lookUp returns the file or folder at p, which is the zero version if there is none.
func (s *Store) lookUp(ctx context.Context, tree, p string) (version, error) {
	first, rest, deeper := strings.Cut(p, "/")
	c := s.readTree(ctx, tree)
	for c.raw != nil && string(c.name) != first {
		c.next()
	}
	switch {
	case c.raw == nil || (deeper && c.mode != modeFolder):
		return version{}, c.err
	case deeper:
		return s.lookUp(ctx, c.version().id, rest)
	}
	return c.version(), nil
}

// compare appends to deltas what diff-tree -r would list for two trees, either of which may be "".
// folder is the path of the trees, which is empty or ends in a slash.
func (s *Store) compare(ctx context.Context, deltas []delta, folder, from, to string) ([]delta, error) {
	a := s.readTree(ctx, from)
	b := s.readTree(ctx, to)
	for a.raw != nil || b.raw != nil {
		if bytes.Equal(a.raw, b.raw) {
			a.next()
			b.next()
			continue
		}
		key := firstKey(a, b)
		d := delta{path: folder + key, from: a.take(key), to: b.take(key)}
		if !strings.HasSuffix(key, "/") {
			deltas = append(deltas, d)
			continue
		}
		var err error
		if deltas, err = s.compare(ctx, deltas, d.path, d.from.id, d.to.id); err != nil {
			return nil, err
		}
	}
	if a.err != nil {
		return nil, a.err
	}
	return deltas, b.err
}

// firstKey returns the lesser key of two cursors, of which one may be at its end.
func firstKey(a, b *cursor) string {
	switch {
	case a.raw == nil:
		return b.key()
	case b.raw == nil:
		return a.key()
	}
	return min(a.key(), b.key())
}

// patchTree returns tree with each path set to its delta's new version. With strict, each must have
// had the old one. It gives up where a file and a folder meet under one name.
func (s *Store) patchTree(ctx context.Context, tree string, edits []delta, strict bool) (string, error) {
	id, err := s.patchFolder(ctx, tree, edits, strict)
	if err == nil && id == "" {
		return s.put("tree", nil)
	}
	return id, err
}

// groupByKey groups edits by the key of the tree entry that they fall under. The paths of those in a
// folder become relative to it.
func groupByKey(edits []delta) map[string][]delta {
	byKey := map[string][]delta{}
	for _, d := range edits {
		key := d.path
		if slash := strings.IndexByte(d.path, '/'); slash >= 0 {
			key = d.path[:slash+1]
			d.path = d.path[slash+1:]
		}
		byKey[key] = append(byKey[key], d)
	}
	return byKey
}

// patchFolder is patchTree for one folder. It takes and returns "" for an empty one.
func (s *Store) patchFolder(ctx context.Context, tree string, edits []delta, strict bool) (string, error) {
	byKey := groupByKey(edits)
	keys := slices.Sorted(maps.Keys(byKey))
	c := s.readTree(ctx, tree)
	data := make([]byte, 0, len(c.raw)+len(c.rest))
	var added []string
	for _, key := range keys {
		for ; c.raw != nil && c.precedes(key); c.next() {
			data = append(data, c.raw...)
		}
		old := c.take(key)
		v, err := s.patchEntry(ctx, key, old, byKey[key], strict)
		if err != nil {
			return "", err
		}
		if v.id == "" {
			continue
		}
		name := strings.TrimSuffix(key, "/")
		if !old.exists() {
			added = append(added, name)
		}
		data = append(data, v.mode+" "+name+"\x00"...)
		data, _ = hex.AppendDecode(data, []byte(v.id)) // ids come from git or put
	}
	for ; c.raw != nil; c.next() {
		data = append(data, c.raw...)
	}
	if c.err != nil || len(data) == 0 {
		return "", c.err
	}
	if s.hasDuplicate(data, added) {
		return "", errNeedsGit
	}
	return s.put("tree", data)
}

// patchEntry returns what the entry at key becomes. Its id is empty if nothing is left of it.
func (s *Store) patchEntry(ctx context.Context, key string, old version, edits []delta, strict bool) (version, error) {
	if strings.HasSuffix(key, "/") {
		id, err := s.patchFolder(ctx, old.id, edits, strict)
		return version{mode: modeFolder, id: id}, err
	}
	if len(edits) > 1 || (strict && edits[0].from != old) {
		return version{}, errNeedsGit
	}
	return edits[0].to, nil
}

// precedes reports whether the present entry sorts before key.
func (c *cursor) precedes(key string) bool {
	if c.mode == modeFolder {
		return c.key() < key
	}
	return string(c.name) < key
}

// hasDuplicate reports whether a tree has two entries for one of names.
func (s *Store) hasDuplicate(tree []byte, names []string) bool {
	if len(names) == 0 {
		return false
	}
	wanted := setOf(names)
	seen := pathSet{}
	c := &cursor{rest: tree, idSize: s.idSize()}
	for c.next(); c.raw != nil; c.next() {
		if wanted[string(c.name)] {
			if seen[string(c.name)] {
				return true
			}
			seen[string(c.name)] = true
		}
	}
	return false
}
