package gitstore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// This file reads a run's commits as plain data, for a run on another base.

// Blob is one version of a file. The zero value is no file.
type Blob struct {
	Mode string `json:"mode,omitempty"`
	ID   string `json:"id,omitempty"`
}

// IsLink reports whether the content is the target of a symbolic link.
func (b Blob) IsLink() bool { return b.Mode == modeSymlink }

// IsRegular reports whether it is a plain file, and not absent, a link or a submodule.
func (b Blob) IsRegular() bool { return version{mode: b.Mode, id: b.ID}.regular() }

// IsExecutable reports whether the file may be run.
func (b Blob) IsExecutable() bool { return b.Mode == modeExecutable }

func (v version) blob() Blob { return Blob{Mode: v.mode, ID: v.id} }

// Blob returns the version of a file.
func (l *Listing) Blob(name string) Blob { return l.versions[name].blob() }

// ReadBlob returns the content of a file of any size.
func (s *Store) ReadBlob(ctx context.Context, b Blob) ([]byte, error) {
	content, err := s.text(ctx, version{mode: b.Mode, id: b.ID})
	return []byte(content), err
}

// BlobChange is what a commit does to one file.
type BlobChange struct {
	Path   string `json:"path"`
	Before Blob   `json:"before,omitzero"`
	After  Blob   `json:"after,omitzero"`
}

// BlobChanges returns the difference between two commits.
func (s *Store) BlobChanges(ctx context.Context, from, to string) (changes []BlobChange, err error) {
	deltas, err := s.diff(ctx, from, to)
	for _, d := range deltas {
		changes = append(changes, BlobChange{Path: d.path, Before: d.from.blob(), After: d.to.blob()})
	}
	return changes, err
}

// Landed is one of a run's commits, with what it changed.
type Landed struct {
	Authors []Author
	Changes []BlobChange
}

// Landed returns the commits of start..tip, oldest first. Unlike [Store.Steps] it reads nothing
// older than start, which is gone if the project has become another shallow clone.
func (s *Store) Landed(ctx context.Context, start, tip string) ([]Landed, error) {
	var all []Landed
	for id := tip; id != start; {
		if err := checkIDs(id); err != nil {
			return nil, err
		}
		commit, err := s.object(ctx, id)
		if err != nil {
			return nil, err
		}
		header, message, _ := strings.Cut(string(commit.data), "\n\n")
		_, parent, _ := strings.Cut(header, "\nparent ")
		parent, _, _ = strings.Cut(parent, "\n")
		changes, err := s.BlobChanges(ctx, parent, id)
		if err != nil {
			return nil, err
		}
		_, authors := SplitAuthors(message)
		all = append(all, Landed{Authors: authors, Changes: changes})
		id = parent
	}
	slices.Reverse(all)
	return all, nil
}

// MergeText applies the difference between base and theirs to ours. clean is false if they conflict, or are not text.
func MergeText(ctx context.Context, ours, base, theirs []byte) (merged []byte, clean bool, err error) {
	dir, err := os.MkdirTemp("", "muster-merge-")
	if err != nil {
		return nil, false, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	args := []string{"merge-file", "-p", "-q"}
	for i, content := range [][]byte{ours, base, theirs} {
		file := filepath.Join(dir, fmt.Sprint(i))
		if err := os.WriteFile(file, content, 0o600); err != nil {
			return nil, false, err
		}
		args = append(args, file)
	}
	out, _, mergeErr := newGit(nil).in(dir).output(ctx, args...)
	return []byte(out), mergeErr == nil, ctx.Err()
}
