package gitstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// This file keeps the local edits of some tracked files with the user: those of private files, and of
// files that git is told to overlook. Commands in a slot can read every object of the store, so the
// edited content never becomes one. Snapshots have git's version, and changes are merged with the user's in memory.

// indexEntry is a line of ls-files -v --stage.
type indexEntry struct {
	path    string
	version version
	// skipsWorktree and assumedUnchanged are the two flags that make git overlook a file.
	skipsWorktree, assumedUnchanged bool
}

// listIndex returns the entries of g's index.
func listIndex(ctx context.Context, g git, args ...string) ([]indexEntry, error) {
	lines, err := g.list(ctx, append([]string{"ls-files", "-z", "-v", "--stage"}, args...)...)
	if err != nil {
		return nil, err
	}
	entries := make([]indexEntry, len(lines))
	for i, line := range lines {
		meta, p, _ := strings.Cut(line, "\t")
		f := strings.Fields(meta) // a tag of one letter, a mode, an id and a stage
		if len(f) != 4 {
			return nil, fmt.Errorf("git ls-files printed %q", line)
		}
		entries[i] = indexEntry{
			path:             p,
			version:          version{mode: f[1], id: f[2]},
			skipsWorktree:    strings.EqualFold(f[0], "S"),
			assumedUnchanged: f[0] == strings.ToLower(f[0]),
		}
	}
	return entries, nil
}

func (e indexEntry) overlooked() bool { return e.skipsWorktree || e.assumedUnchanged }

// surveyEdits finds the local edits among entries, which are private or overlooked files of the repository at prefix.
func (s *Store) surveyEdits(ctx context.Context, v *survey, g git, prefix string, entries []indexEntry) error {
	if len(entries) == 0 {
		return nil
	}
	raw, headErr := g.list(ctx, "diff-index", "--cached", "-z", "--raw", "HEAD", "--")
	staged, _ := parseRaw(raw)
	committed := map[string]version{}
	for _, d := range staged {
		committed[d.path] = d.from
	}
	for _, e := range entries {
		p := prefix + e.path
		public := e.version
		// To stage a secret is not yet to publish it.
		if old, isStaged := committed[e.path]; s.isPrivate(p) && (isStaged || headErr != nil) {
			public = old
		}
		if !public.exists() {
			delete(v.tracked, p)
			v.private[p] = true
			continue
		}
		v.unseen[p] = true
		if err := s.compareWithDisk(ctx, v, g, prefix, e.path, public); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// compareWithDisk notes the file as edited, unless it is what git would check out for public, or what was delivered.
func (s *Store) compareWithDisk(ctx context.Context, v *survey, g git, prefix, name string, public version) error {
	file := filepath.Join(s.top, prefix, name)
	if s.matches(file, public) {
		return nil
	}
	content, _, err := g.output(ctx, "cat-file", "--filters", "--path="+name, public.id)
	if err != nil || public.mode == modeSymlink {
		content, _, err = g.output(ctx, "cat-file", "blob", public.id)
	}
	if err != nil {
		return err
	}
	public.id, err = s.put("blob", []byte(content))
	if err != nil {
		return err
	}
	public, err = s.withDelivered(ctx, v, prefix+name, public)
	if err == nil && !s.matches(file, public) {
		delete(v.tracked, prefix+name)
		v.edited[prefix+name] = public
	}
	return err
}

func (v *survey) editedPaths() []string { return slices.Sorted(maps.Keys(v.edited)) }

// standIns returns what a snapshot has in place of the files whose content it must not store. Where change is
// about such a file, that is one of its two sides, so that the step which is planned is the change itself.
func (s *Store) standIns(ctx context.Context, v *survey, change []delta) ([]delta, error) {
	versions := maps.Clone(v.edited)
	for _, d := range change {
		file := filepath.Join(s.top, d.path)
		info, err := v.disk.stat(d.path)
		if err != nil || !storable(info) || !s.withholds(v, d.path) {
			continue
		}
		switch {
		case d.to.exists() && s.matches(file, d.to):
			versions[d.path] = d.to
		case !d.from.exists(): // the user's file is in the way
		case s.matches(file, d.from):
			versions[d.path] = d.from
		default:
			versions[d.path], err = s.planMerge(ctx, v, d)
			if err != nil {
				return nil, err
			}
		}
	}
	var deltas []delta
	for p, standIn := range versions {
		deltas = append(deltas, delta{path: p, to: standIn})
	}
	return deltas, nil
}

// withholds reports whether the content of the user's file at p must stay out of the store.
func (s *Store) withholds(v *survey, p string) bool {
	return v.edited[p].exists() || !v.tracked[p] && s.isPrivateUntracked(p)
}

// planMerge notes in v how d is written to a file with local edits, or that it cannot be. It returns the file's stand-in.
func (s *Store) planMerge(ctx context.Context, v *survey, d delta) (version, error) {
	users, merged, err := s.mergeWithUsers(ctx, d)
	switch {
	case errors.Is(err, errClash):
		v.unwritable[d.path] = true
	case err != nil:
		return version{}, err
	case bytes.Equal(users, merged) && d.from.id != d.to.id:
		return d.to, nil
	default:
		v.merges[d.path] = delta{
			path: d.path,
			from: version{mode: d.from.mode, id: s.idOf("blob", users), unstored: &users},
			to:   version{mode: d.to.mode, id: s.idOf("blob", merged), unstored: &merged},
		}
	}
	return d.from, nil
}

// withLocalEdits returns steps as they are taken on disk, where some files are not as the snapshot has them.
func (v *survey) withLocalEdits(steps []delta) []delta {
	steps = slices.Clone(steps)
	for i, d := range steps {
		if merge, ok := v.merges[d.path]; ok {
			steps[i] = merge
		}
	}
	return steps
}

var errClash = errors.New("the change cannot be merged with the local edits")

// mergeWithUsers returns the content of the user's file, and that content with d merged into it.
func (s *Store) mergeWithUsers(ctx context.Context, d delta) (users, merged []byte, err error) {
	file := filepath.Join(s.top, d.path)
	info, err := os.Lstat(file)
	if err != nil || !info.Mode().IsRegular() || !d.from.regular() || !d.to.regular() {
		return nil, nil, errClash
	}
	users, err = os.ReadFile(file)
	if err != nil {
		return nil, nil, errClash
	}
	if d.from.id == d.to.id {
		return users, users, nil
	}
	dir, remove, err := s.scratch()
	if err != nil {
		return nil, nil, err
	}
	defer remove()
	args := []string{"merge-file", "-p", file}
	for _, side := range []version{d.from, d.to} {
		content, err := s.text(ctx, side)
		if err != nil {
			return nil, nil, err
		}
		args = append(args, filepath.Join(dir, side.id))
		if err := os.WriteFile(filepath.Join(dir, side.id), []byte(content), 0o600); err != nil {
			return nil, nil, err
		}
	}
	out, _, err := s.own.output(ctx, args...)
	if _, refused := errors.AsType[*gitError](err); refused { // it conflicts, or is binary
		return nil, nil, errClash
	}
	return users, []byte(out), err
}

// AddLocalEdits merges the user's edits of paths into the slot at dir, which holds commit. A file in which
// they clash with start..commit stays as it is. The caller must name paths to [Store.SetProvided].
func (s *Store) AddLocalEdits(ctx context.Context, dir, start, commit string, paths []string) error {
	view := newDisk(dir)
	for _, p := range paths {
		if info, err := view.stat(p); err != nil || !info.Mode().IsRegular() {
			continue
		}
		from, fromErr := s.lookUp(ctx, start, p)
		to, toErr := s.lookUp(ctx, commit, p)
		if err := errors.Join(fromErr, toErr); err != nil {
			return err
		}
		_, merged, err := s.mergeWithUsers(ctx, delta{path: p, from: from, to: to})
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, p), merged, 0o600)
		}
		if err != nil && !errors.Is(err, errClash) {
			return err
		}
	}
	return nil
}
