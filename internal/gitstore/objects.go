package gitstore

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Modes of tree entries.
const (
	modeExecutable = "100755"
	modeSymlink    = "120000"
	modeSubmodule  = "160000"
)

// version is a file as a tree holds it. The zero version is no file.
type version struct{ mode, id string }

func (v version) exists() bool { return v != version{} }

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
		if raw, err := hex.DecodeString(id); err != nil || len(raw) != sha1.Size && len(raw) != sha256.Size {
			return fmt.Errorf("%q is not the id of a commit", id)
		}
	}
	return nil
}

// hasher returns a hash that yields an object's id once it has been given the content.
func (s *Store) hasher(kind string, size int64) hash.Hash {
	h := sha1.New()
	if s.format == "sha256" {
		h = sha256.New()
	}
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
	args := []string{"rev-parse"}
	for _, commit := range commits {
		args = append(args, commit+"^{tree}")
	}
	out, err := s.own.line(ctx, args...)
	return strings.Fields(out), err
}

// commitTree commits tree on parent, which may be empty.
func commitTree(ctx context.Context, g git, tree, parent, message string) (string, error) {
	args := []string{"commit-tree", tree}
	if parent != "" {
		args = append(args, "-p", parent)
	}
	message = strings.TrimRight(strings.ReplaceAll(message, "\x00", ""), "\n") + "\n"
	return g.input(message).line(ctx, args...)
}

// advance commits tree on parent, or returns parent if that has the same tree.
func (s *Store) advance(ctx context.Context, parent, tree, message string) (string, error) {
	if parent != "" {
		if old, err := s.Tree(ctx, parent); err != nil || old == tree {
			return parent, err
		}
	}
	return commitTree(ctx, s.own, tree, parent, message)
}

// diff compares two commits or trees.
func (s *Store) diff(ctx context.Context, from, to string, flags ...string) ([]delta, error) {
	deltas, _, err := s.diffWithRest(ctx, from, to, flags...)
	return deltas, err
}

func (s *Store) diffWithRest(ctx context.Context, from, to string, flags ...string) ([]delta, []string, error) {
	from, to = s.orEmpty(from), s.orEmpty(to)
	if err := checkIDs(from, to); err != nil {
		return nil, nil, err
	}
	out, err := s.own.list(ctx, append(append([]string{"diff-tree", "-r", "-z", "--raw"}, flags...), from, to)...)
	if err != nil {
		return nil, nil, err
	}
	deltas, rest := parseRaw(out)
	return deltas, rest, nil
}

// parseRaw reads the leading records of git's raw diff format, and returns the fields after them.
func parseRaw(out []string) (deltas []delta, rest []string) {
	side := func(mode, id string) version {
		if mode == "000000" {
			return version{}
		}
		return version{mode, id}
	}
	for len(out) >= 2 && strings.HasPrefix(out[0], ":") {
		f := strings.Fields(out[0][1:])
		d := delta{path: out[1], from: side(f[0], f[2]), to: side(f[1], f[3])}
		if out = out[2:]; f[4][0] == 'R' {
			d.source, d.path, out = d.path, out[0], out[1:]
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

// blobs holds the contents of some objects in a file, since they may be large.
type blobs struct {
	spool  *os.File
	places map[string][2]int64 // offset and size
	remove func()
}

// readBlobs fetches both versions of every delta. The caller closes the result.
func (s *Store) readBlobs(ctx context.Context, deltas []delta) (*blobs, error) {
	ids := pathSet{}
	for _, d := range deltas {
		ids[d.from.id], ids[d.to.id] = true, true
	}
	delete(ids, "")
	dir, remove, err := s.scratch()
	if err != nil {
		return nil, err
	}
	b := &blobs{places: map[string][2]int64{}, remove: remove}
	if b.spool, err = os.Create(filepath.Join(dir, "blobs")); err == nil {
		_, err = s.own.stream(ctx, strings.NewReader(terminated(ids.sorted(), "\n")), b.spool, "cat-file", "--batch")
	}
	if err == nil {
		err = b.locate(len(ids))
	}
	if err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *blobs) locate(count int) error {
	const maxHeader = 128 // an id, a type and a size
	var offset int64
	for range count {
		header, err := bufio.NewReaderSize(io.NewSectionReader(b.spool, offset, maxHeader), maxHeader).ReadString('\n')
		if err != nil {
			return fmt.Errorf("read an object: %w", err)
		}
		var id string
		var size int64
		if _, err := fmt.Sscanf(header, "%s blob %d", &id, &size); err != nil {
			return fmt.Errorf("read an object: %s", strings.TrimSpace(header))
		}
		offset += int64(len(header))
		b.places[id] = [2]int64{offset, size}
		offset += size + 1
	}
	return nil
}

// open returns a version's content, which is empty for no file.
func (b *blobs) open(v version) io.Reader {
	return io.NewSectionReader(b.spool, b.places[v.id][0], b.places[v.id][1])
}

func (b *blobs) text(v version) (string, error) {
	data, err := io.ReadAll(b.open(v))
	return string(data), err
}

func (b *blobs) close() {
	_ = b.spool.Close()
	b.remove()
}

// matches reports whether file is of the version's kind and has its content.
func (s *Store) matches(file string, v version) bool {
	info, err := os.Lstat(file)
	if err != nil || !storable(info) || info.Mode().IsRegular() == (v.mode == modeSymlink) {
		return false
	}
	if v.mode == modeSymlink {
		target, err := os.Readlink(file)
		h := s.hasher("blob", int64(len(target)))
		fmt.Fprint(h, filepath.ToSlash(target))
		return err == nil && hex.EncodeToString(h.Sum(nil)) == v.id
	}
	f, err := os.Open(file)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	h := s.hasher("blob", info.Size())
	_, err = io.Copy(h, f)
	return err == nil && hex.EncodeToString(h.Sum(nil)) == v.id
}
