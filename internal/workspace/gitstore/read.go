package gitstore

import (
	"context"
	"path"
)

// Listing is the files of one commit.
type Listing struct {
	store    *Store
	versions map[string]version
	// Paths are those of its files and links.
	Paths []string
}

// List returns the files of a commit.
func (s *Store) List(ctx context.Context, commit string) (*Listing, error) {
	deltas, _, err := s.diffWithRest(ctx, "", commit)
	if err != nil {
		return nil, err
	}
	l := &Listing{store: s, versions: make(map[string]version, len(deltas)), Paths: pathsOf(deltas)}
	for _, d := range deltas {
		l.versions[d.path] = d.to
	}
	return l, nil
}

// Read returns the content of a file, or of the file that a link names, and whether there is one.
func (l *Listing) Read(ctx context.Context, name string) (content string, exists bool, err error) {
	v := l.versions[name]
	if v.mode == modeSymlink {
		target, err := l.store.content(ctx, v)
		if err != nil {
			return "", false, err
		}
		v = l.versions[path.Join(path.Dir(name), string(target))]
	}
	if !v.regular() {
		return "", false, nil
	}
	content, err = l.store.text(ctx, v)
	return content, true, err
}

// ChangedPaths lists the paths at which two commits differ.
func (s *Store) ChangedPaths(ctx context.Context, from, to string) ([]string, error) {
	if from == to {
		return nil, nil
	}
	deltas, err := s.diff(ctx, from, to)
	return pathsOf(deltas), err
}

// Has reports whether a commit has a file or a link at path.
func (s *Store) Has(ctx context.Context, commit, path string) bool {
	v, err := s.lookUp(ctx, commit, path)
	return err == nil && v.exists() && v.mode != modeFolder
}
