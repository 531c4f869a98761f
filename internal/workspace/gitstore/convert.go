package gitstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// convert returns deltas with each new version, which is a file of commit, in the form that git add
// would give it in the user's repository if the index were at head. The index matters: text=auto
// spares a file that has CRLF there. With keep, LFS content goes into the user's repository.
func (s *Store) convert(ctx context.Context, head, commit string, deltas []delta, keep bool) ([]delta, error) {
	files := slices.DeleteFunc(slices.Clone(deltas), func(d delta) bool { return !d.to.convertible() })
	if len(files) == 0 {
		return deltas, nil
	}
	all, err := s.diff(ctx, "", commit)
	if err != nil {
		return nil, err
	}
	attributes := slices.DeleteFunc(slices.Clone(all), func(d delta) bool { return path.Base(d.path) != attributesFile })
	c := conversion{
		checkingOut: s.own,
		adding:      s.userReadOnly().config("core.sparseCheckout=false", "index.sparse=false", "core.safecrlf=false", "core.ignoreCase=false"),
		head:        head,
		beside:      attributes,
		discardLFS:  !keep,
	}
	converted, err := s.pass(ctx, c, files)
	if err != nil && ctx.Err() == nil {
		c.beside = all // a filter may be a script in the project
		converted, err = s.pass(ctx, c, files)
	}
	if err != nil {
		return nil, fmt.Errorf("convert %s for the repository: %w", listPaths(pathsOf(files)), err)
	}
	return replaced(deltas, converted), nil
}

// convertible reports whether v is a file that git add may convert.
func (v version) convertible() bool { return v.exists() && v.mode != modeSymlink }

// replaced returns a copy of deltas with others in the place of those that have the same paths.
func replaced(deltas, others []delta) []delta {
	byPath := map[string]delta{}
	for _, d := range others {
		byPath[d.path] = d
	}
	deltas = slices.Clone(deltas)
	for i, d := range deltas {
		deltas[i] = cmp.Or(byPath[d.path], d)
	}
	return deltas
}

// A conversion has one git check files out into a scratch folder, and another add them.
type conversion struct {
	checkingOut, adding git
	// head, if set, is what the index holds when the files are added.
	head string
	// beside are checked out too, and not added.
	beside []delta
	// discardLFS keeps LFS content out of the repository of adding.
	discardLFS bool
}

// pass returns files with their new versions as c converts them.
func (s *Store) pass(ctx context.Context, c conversion, files []delta) ([]delta, error) {
	if len(files) == 0 {
		return nil, nil
	}
	dir, remove, err := s.scratch()
	if err != nil {
		return nil, err
	}
	defer remove()
	work := filepath.Join(dir, "work")
	if err := os.Mkdir(work, 0o700); err != nil {
		return nil, err
	}
	if err := checkOut(ctx, c.checkingOut.workTree(work).index(filepath.Join(dir, "before")), slices.Concat(c.beside, files)); err != nil {
		return nil, err
	}
	index := filepath.Join(dir, "after")
	own := s.own.workTree(work).index(index)
	if c.head != "" {
		if err := own.run(ctx, "read-tree", c.head); err != nil {
			return nil, err
		}
	}
	adding := c.adding.workTree(work).index(index)
	if c.discardLFS {
		adding = adding.config("lfs.storage=" + filepath.Join(dir, "lfs"))
	}
	_, stderr, err := adding.paths(pathsOf(files)).output(ctx, "update-index", "--add", "--replace", "-z", "--stdin")
	if err != nil {
		return nil, err
	}
	// When a filter that is not "required" fails, git complains and adds the file as it is.
	if strings.Contains(stderr, "error: external filter") {
		return nil, errors.New(stderr)
	}
	return asIndexed(ctx, own, files)
}

// asIndexed returns files with the ids that they have in g's index.
func asIndexed(ctx context.Context, g git, files []delta) ([]delta, error) {
	entries, err := listIndex(ctx, g)
	if err != nil {
		return nil, err
	}
	ids := make(map[string]string, len(entries))
	for _, e := range entries {
		ids[e.path] = e.version.id
	}
	files = slices.Clone(files)
	for i, d := range files {
		if ids[d.path] == "" {
			return nil, fmt.Errorf("git did not take %s", d.path)
		}
		files[i].to.id = ids[d.path]
	}
	return files, nil
}

// checkOut writes the new versions of files, of which there must be some, to the work tree of g. Its index must be a new one.
func checkOut(ctx context.Context, g git, files []delta, flags ...string) error {
	if err := editIndex(ctx, g, files, len(files[0].to.id)); err != nil {
		return err
	}
	return g.run(ctx, append([]string{"checkout-index", "--all"}, flags...)...)
}
