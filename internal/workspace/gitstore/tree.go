package gitstore

import (
	"bytes"
	"cmp"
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
		return "", errUnusual
	}
	return tree, nil
}

// readTree returns a cursor on the first entry of a commit's tree, of a tree, or for "" of none.
func (s *Store) readTree(ctx context.Context, id string) *cursor {
	c := &cursor{idSize: len(id) / 2}
	if id == "" {
		return c
	}
	if id, c.err = s.treeOf(ctx, id); c.err == nil {
		var o object
		o, c.err = s.object(ctx, id)
		c.rest = o.data
	}
	c.next()
	return c
}

var modes = []string{modeRegular, modeFolder, modeExecutable, modeSymlink, modeSubmodule}

func (c *cursor) next() {
	if c.raw = nil; len(c.rest) == 0 {
		return
	}
	space, zero := bytes.IndexByte(c.rest, ' '), bytes.IndexByte(c.rest, 0)
	if end := zero + 1 + c.idSize; 0 < space && space < zero && end <= len(c.rest) {
		for _, mode := range modes {
			if mode == string(c.rest[:space]) {
				c.mode, c.raw, c.name, c.id, c.rest = mode, c.rest[:end], c.rest[space+1:zero], c.rest[zero+1:end], c.rest[end:]
				return
			}
		}
	}
	c.err = errUnusual
}

func (c *cursor) version() version { return version{c.mode, hex.EncodeToString(c.id)} }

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
	case c.raw == nil || deeper && c.mode != modeFolder:
		return version{}, c.err
	case deeper:
		return s.lookUp(ctx, c.version().id, rest)
	}
	return c.version(), nil
}

// compare appends what diff-tree -r would list for two trees, either of which may be "".
func (s *Store) compare(ctx context.Context, deltas []delta, folder, from, to string) (_ []delta, err error) {
	a, b := s.readTree(ctx, from), s.readTree(ctx, to)
	for err == nil && (a.raw != nil || b.raw != nil) {
		if bytes.Equal(a.raw, b.raw) {
			a.next()
			b.next()
			continue
		}
		var key string
		if b.raw == nil || a.raw != nil && a.key() < b.key() {
			key = a.key()
		} else {
			key = b.key()
		}
		take := func(c *cursor) (v version) {
			if c.raw != nil && c.key() == key {
				v = c.version()
				c.next()
			}
			return v
		}
		if d := (delta{path: folder + key, from: take(a), to: take(b)}); strings.HasSuffix(key, "/") {
			deltas, err = s.compare(ctx, deltas, d.path, d.from.id, d.to.id)
		} else {
			deltas = append(deltas, d)
		}
	}
	return deltas, cmp.Or(err, a.err, b.err)
}

// graft returns tree with each path set to its delta's new version. With strict, each must have
// had the old one. It gives up where a file and a folder meet under one name.
func (s *Store) graft(ctx context.Context, tree string, edits []delta, strict bool) (string, error) {
	id, err := s.graftFolder(ctx, tree, edits, strict)
	if err == nil && id == "" {
		return s.put("tree", nil)
	}
	return id, err
}

// graftFolder takes and returns "" for an empty folder.
func (s *Store) graftFolder(ctx context.Context, tree string, edits []delta, strict bool) (string, error) {
	byKey := map[string][]delta{}
	for _, d := range edits {
		key := d.path
		if slash := strings.IndexByte(key, '/'); slash >= 0 {
			key, d.path = key[:slash+1], key[slash+1:]
		}
		byKey[key] = append(byKey[key], d)
	}
	keys := slices.Sorted(maps.Keys(byKey))
	c := s.readTree(ctx, tree)
	data := make([]byte, 0, len(c.raw)+len(c.rest))
	var added []string
	for _, key := range keys {
		for ; c.raw != nil && c.precedes(key); c.next() {
			data = append(data, c.raw...)
		}
		var old version
		if c.raw != nil && c.key() == key {
			old = c.version()
			c.next()
		}
		name, isFolder := strings.CutSuffix(key, "/")
		v := byKey[key][0].to
		if isFolder {
			id, err := s.graftFolder(ctx, old.id, byKey[key], strict)
			if err != nil {
				return "", err
			}
			v = version{modeFolder, id}
		} else if len(byKey[key]) > 1 || strict && byKey[key][0].from != old {
			return "", errUnusual
		}
		if v.id == "" {
			continue
		}
		if !old.exists() {
			added = append(added, name)
		}
		data, _ = hex.AppendDecode(append(data, v.mode+" "+name+"\x00"...), []byte(v.id)) // ids come from git or put
	}
	for ; c.raw != nil; c.next() {
		data = append(data, c.raw...)
	}
	if c.err != nil || len(data) == 0 {
		return "", c.err
	}
	if s.twice(data, added) {
		return "", errUnusual
	}
	return s.put("tree", data)
}

// precedes reports whether the present entry sorts before key.
func (c *cursor) precedes(key string) bool {
	if c.mode == modeFolder {
		return c.key() < key
	}
	return string(c.name) < key
}

// twice reports whether a tree has two entries for one of names.
func (s *Store) twice(tree []byte, names []string) bool {
	if len(names) == 0 {
		return false
	}
	wanted, seen := setOf(names), pathSet{}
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
