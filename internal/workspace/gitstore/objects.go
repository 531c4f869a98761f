package gitstore

import (
	"cmp"
	"context"
	"crypto"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Modes of tree entries.
const (
	modeFolder     = "40000"
	modeRegular    = "100644"
	modeExecutable = "100755"
	modeSymlink    = "120000"
	modeSubmodule  = "160000"
)

// version is a file as a tree holds it. The zero version is no file.
type version struct {
	mode, id string
	// unstored is the content, if the store must not hold it.
	unstored *[]byte
}

func (v version) exists() bool { return v != version{} }

func (v version) regular() bool { return v.mode == modeRegular || v.mode == modeExecutable }

func (v version) regularOrNone() bool { return !v.exists() || v.regular() }

// delta is how one path differs between two trees.
type delta struct {
	path     string
	source   string // the old path of a rename
	from, to version
}

func pathsOf(deltas []delta) []string {
	paths := make([]string, len(deltas))
	for i, d := range deltas {
		paths[i] = d.path
	}
	return paths
}

// checkIDs keeps options and revision expressions away from git.
func checkIDs(ids ...string) error {
	for _, id := range ids {
		raw, err := hex.DecodeString(id)
		rightSize := len(raw) == sha1.Size || len(raw) == sha256.Size
		if err != nil || !rightSize {
			return fmt.Errorf("%q is not the id of a commit", id)
		}
	}
	return nil
}

// algorithm is the hash of the store's object ids.
func (s *Store) algorithm() crypto.Hash {
	if s.format == "sha256" {
		return crypto.SHA256
	}
	return crypto.SHA1
}

// idSize is the bytes of an id that is not in hexadecimal.
func (s *Store) idSize() int { return s.algorithm().Size() }

// hasher returns a hash that yields an object's id once it has been given the content.
func (s *Store) hasher(kind string, size int64) hash.Hash {
	h := s.algorithm().New()
	fmt.Fprintf(h, "%s %d\x00", kind, size)
	return h
}

// orEmpty returns id, or the empty tree for the missing head of a project without commits.
func (s *Store) orEmpty(id string) string {
	return cmp.Or(id, hex.EncodeToString(s.hasher("tree", 0).Sum(nil)))
}

// Tree returns the id of a commit's tree. Commits with the same files have the same tree.
func (s *Store) Tree(ctx context.Context, commit string) (string, error) {
	trees, err := s.trees(ctx, s.orEmpty(commit))
	if err != nil {
		return "", err
	}
	return trees[0], nil
}

func (s *Store) trees(ctx context.Context, commits ...string) ([]string, error) {
	if err := checkIDs(commits...); err != nil {
		return nil, err
	}
	var trees []string
	args := []string{"rev-parse"}
	for _, commit := range commits {
		if tree, err := s.treeOf(ctx, commit); err == nil {
			trees = append(trees, tree)
		}
		args = append(args, commit+"^{tree}")
	}
	if len(trees) == len(commits) && !s.noShortcuts {
		return trees, nil
	}
	out, err := s.own.line(ctx, args...)
	return strings.Fields(out), err
}

// diff compares two commits or trees.
func (s *Store) diff(ctx context.Context, from, to string, flags ...string) ([]delta, error) {
	if len(flags) == 0 && !s.noShortcuts {
		if deltas, err := s.compare(ctx, nil, "", from, to); err == nil {
			return deltas, nil
		}
	}
	deltas, _, err := s.diffWithRest(ctx, from, to, flags...)
	return deltas, err
}

// diffWithRest has git compare two commits or trees. It also returns what the flags made git print after the deltas.
func (s *Store) diffWithRest(ctx context.Context, from, to string, flags ...string) ([]delta, []string, error) {
	from = s.orEmpty(from)
	to = s.orEmpty(to)
	if err := checkIDs(from, to); err != nil {
		return nil, nil, err
	}
	args := slices.Concat([]string{"diff-tree", "-r", "-z", "--raw"}, flags, []string{from, to})
	out, err := s.own.list(ctx, args...)
	if err != nil {
		return nil, nil, err
	}
	deltas, rest := parseRaw(out)
	return deltas, rest, nil
}

// parseRaw reads the leading records of git's raw diff format, and returns the fields after them.
func parseRaw(out []string) (deltas []delta, rest []string) {
	for len(out) >= 2 && strings.HasPrefix(out[0], ":") {
		f := strings.Fields(out[0][1:]) // two modes, two ids and a status
		d := delta{path: out[1], from: versionOf(f[0], f[2]), to: versionOf(f[1], f[3])}
		out = out[2:]
		if f[4][0] == 'R' { // a rename has a second path
			d.source = d.path
			d.path = out[0]
			out = out[1:]
		}
		deltas = append(deltas, d)
	}
	return deltas, out
}

// editTree returns the tree of start with each path set to its delta's new version.
// A new file displaces a folder of its name, and the reverse.
func (s *Store) editTree(ctx context.Context, start string, edits []delta) (string, error) {
	if len(edits) == 0 {
		return s.Tree(ctx, start)
	}
	hasOddPath := slices.ContainsFunc(edits, func(d delta) bool { return !ordinaryPath(d.path) })
	if !s.noShortcuts && !hasOddPath {
		if tree, err := s.patchTree(ctx, start, edits, false); err == nil {
			return tree, nil
		}
	}
	dir, remove, err := s.scratch()
	if err != nil {
		return "", err
	}
	defer remove()
	g := s.own.index(filepath.Join(dir, "index"))
	start = s.orEmpty(start)
	if err := g.run(ctx, "read-tree", start); err != nil {
		return "", err
	}
	if err := editIndex(ctx, g, edits, len(start)); err != nil {
		return "", err
	}
	// A partial clone lacks the blobs of files that are not checked out.
	return g.line(ctx, "write-tree", "--missing-ok")
}

// editIndex sets each path in g's index to its delta's new version.
func editIndex(ctx context.Context, g git, edits []delta, idLength int) error {
	var removals, additions []string
	for _, d := range edits {
		if d.to.exists() {
			additions = append(additions, d.to.mode+" "+d.to.id+"\t"+d.path)
		} else {
			removals = append(removals, "0 "+strings.Repeat("0", idLength)+"\t"+d.path)
		}
	}
	return g.paths(append(removals, additions...)).run(ctx, "update-index", "--add", "--replace", "-z", "--index-info")
}

// matches reports whether file is of the version's kind and has its content.
func (s *Store) matches(file string, v version) bool {
	info, err := os.Lstat(file)
	if err != nil || !storable(info) {
		return false
	}
	isLink := !info.Mode().IsRegular()
	if isLink != (v.mode == modeSymlink) {
		return false
	}
	if isLink {
		target, err := os.Readlink(file)
		return err == nil && s.idOf("blob", []byte(filepath.ToSlash(target))) == v.id
	}
	f, err := os.Open(file)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	h := s.hasher("blob", info.Size())
	size := info.Size() + 1 // one more byte shows a file that has grown, and the limit keeps the buffer small
	_, err = io.Copy(h, io.LimitReader(f, size))
	return err == nil && hex.EncodeToString(h.Sum(nil)) == v.id
}
