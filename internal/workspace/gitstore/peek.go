package gitstore

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/muster/muster/changeset"
)

// maxPeeked bounds the text that one look at a change holds in memory. Later files are opaque.
const maxPeeked = 32 << 20

// ErrRefilled says that a slot was given other files while it was being read.
var ErrRefilled = errors.New("the slot was filled anew while it was read")

// Peek returns how the commit to differs from the commit from, sorted by path. If dir is set, it is a slot that
// was checked out at to, and its files count in that commit's place. Peek writes nothing, so the slot may be in use.
func (s *Store) Peek(ctx context.Context, from, to, dir string) ([]changeset.Edit, error) {
	paths, err := s.ChangedPaths(ctx, from, to)
	if err != nil {
		return nil, err
	}
	if dir == "" {
		return s.editsAt(ctx, from, paths, func(p string) (*changeset.Content, error) { return s.contentAt(ctx, to, p) })
	}

	sl := s.slot(dir)
	commit, token, err := sl.checkedOut()
	if err != nil || commit != to || !sl.isFolder() {
		return nil, ErrRefilled
	}
	touched, err := s.touchedPaths(ctx, sl, to)
	var edits []changeset.Edit
	if err == nil {
		view := newDisk(sl.dir)
		edits, err = s.editsAt(ctx, from, append(paths, touched...), func(p string) (*changeset.Content, error) {
			info, statErr := view.stat(p)
			return contentOnDisk(filepath.Join(sl.dir, p), info, statErr), nil
		})
	}
	if commitNow, tokenNow, _ := sl.checkedOut(); commitNow != commit || tokenNow != token {
		return nil, ErrRefilled
	}
	return edits, err
}

// touchedPaths lists the files that may have changed since a slot was checked out at base, and that a commit would take.
func (s *Store) touchedPaths(ctx context.Context, sl slot, base string) ([]string, error) {
	f, err := s.newSieve(ctx, sl, s.orEmpty(base))
	if err != nil {
		return nil, err
	}
	found, err := sl.status(ctx)
	changed := slices.DeleteFunc(pathsOf(found.changed), func(p string) bool { return f.provided[p] })
	others := slices.DeleteFunc(found.others, func(p string) bool { return isTemporary(p) || f.stops(p) })
	return append(changed, others...), err
}

// editsAt compares paths in the commit from with what after returns for them.
func (s *Store) editsAt(ctx context.Context, from string, paths []string, after func(string) (*changeset.Content, error)) ([]changeset.Edit, error) {
	var edits []changeset.Edit
	room := maxPeeked
	for _, p := range setOf(paths).sorted() {
		old, err := s.contentAt(ctx, from, p)
		if err != nil {
			return nil, err
		}
		now, err := after(p)
		if err != nil {
			return nil, err
		}
		if old == now || old != nil && now != nil && *old == *now && !now.Opaque {
			continue
		}
		for _, c := range []*changeset.Content{old, now} {
			switch {
			case c == nil:
			case len(c.Text) > room:
				*c = changeset.Content{Opaque: true, Executable: c.Executable}
			default:
				room -= len(c.Text)
			}
		}
		edits = append(edits, changeset.Edit{Path: s.Relative(p), Before: old, After: now})
	}
	return edits, ctx.Err()
}

func (s *Store) contentAt(ctx context.Context, commit, p string) (*changeset.Content, error) {
	v, err := s.lookUp(ctx, commit, p)
	if errors.Is(err, errNeedsGit) { // its folder is too large to read
		return &changeset.Content{Opaque: true}, nil
	}
	if err != nil || !v.exists() || v.mode == modeFolder {
		return nil, err
	}
	data, err := s.content(ctx, v) // it refuses a large file
	return &changeset.Content{Text: string(data), Opaque: err != nil, Executable: v.mode == modeExecutable}, nil
}

// contentOnDisk reads a file of a slot, given the result of its lstat. It follows no link.
func contentOnDisk(file string, info fs.FileInfo, statErr error) *changeset.Content {
	switch {
	case absent(statErr) || statErr == nil && !storable(info):
		return nil
	case statErr != nil || info.Size() > maxObject:
		return &changeset.Content{Opaque: true}
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(file)
		return &changeset.Content{Text: target, Opaque: err != nil}
	}
	f, err := os.OpenFile(file, os.O_RDONLY|openAsIs, 0)
	if err != nil {
		return &changeset.Content{Opaque: true}
	}
	defer func() { _ = f.Close() }()
	opened, err := f.Stat()
	if err != nil || !os.SameFile(info, opened) {
		return &changeset.Content{Opaque: true}
	}
	data, err := io.ReadAll(io.LimitReader(f, maxObject))
	return &changeset.Content{Text: string(data), Opaque: err != nil, Executable: info.Mode()&0o100 != 0}
}
