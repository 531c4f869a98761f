package gitstore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Filters describe a project's git filters to other machines. They hold no command and no secret: each machine uses its own.
type Filters struct {
	Rules attributeRules `json:"rules"`
	// Locks has an entry for each filter that the user's git applies, by name.
	Locks map[string]filterLock `json:"locks"`
}

func (f Filters) names() []string { return slices.Sorted(maps.Keys(f.Locks)) }

// Shared is a commit that is ready for other machines.
type Shared struct {
	// Converter is nil if no filter applies.
	Converter *Converter
	// Start has the files as a machine with the filters will see them: without what those strip, and without LeftOut.
	Start string
	// LeftOut are the files of nested repositories that have a filter of their own.
	LeftOut []string
}

func (r *Remote) newConverter(ctx context.Context, filters Filters) (*Converter, error) {
	c := &Converter{
		store:      r.store,
		remote:     r,
		filters:    filters,
		hidden:     pathSet{},
		toRemote:   map[string]string{},
		fromRemote: map[string]string{},
		cleaned:    map[fileVersion]string{},
	}
	var err error
	c.drivers, err = readDrivers(ctx, r.store.configured())
	if err != nil {
		return nil, err
	}
	return c, r.findLFSServer(ctx)
}

// Share applies the user's filters to start, which is a commit of the user's files without history.
// Nothing else may use r meanwhile.
func (r *Remote) Share(ctx context.Context, start string) (Shared, error) {
	s := r.store
	files, err := s.diff(ctx, "", start)
	if err != nil {
		return Shared{}, err
	}
	rules, err := s.readRules(ctx, files)
	if err != nil {
		return Shared{}, err
	}
	mentioned := rules.filterNames()
	if len(mentioned) == 0 {
		return Shared{Start: start}, nil
	}
	c, err := r.newConverter(ctx, Filters{Rules: rules, Locks: map[string]filterLock{}})
	if err != nil {
		return Shared{}, err
	}
	groups, err := c.byFilter(ctx, start, files)
	if err != nil {
		return Shared{}, err
	}

	var stored, leftOut []delta
	secrets := map[string]string{}
	for _, name := range mentioned.sorted() {
		if c.drivers[name] == nil { // git add takes the files as they are
			nested, err := s.filteredByNestedRepository(ctx, name, groups[name])
			if err != nil {
				return Shared{}, err
			}
			leftOut = append(leftOut, nested...)
			continue
		}
		cleaned, secret, err := c.shareFilter(ctx, name, groups[name])
		if err != nil {
			return Shared{}, err
		}
		stored = append(stored, cleaned...)
		secrets[name] = secret
	}

	shared := Shared{LeftOut: pathsOf(leftOut)}
	shared.Start, err = s.amend(ctx, start, slices.Concat(c.startFiles, leftOut))
	if err != nil || len(secrets) == 0 {
		return shared, err
	}
	onRemote, err := s.amend(ctx, start, slices.Concat(stored, leftOut))
	if err != nil {
		return Shared{}, err
	}
	c.toRemote[start] = onRemote
	shared.Converter = c
	return shared, c.begin(onRemote, shared.Start, secrets)
}

// shareFilter returns the first commit's files of one filter as that stores them, and the filter's secret.
func (c *Converter) shareFilter(ctx context.Context, name string, files []delta) (stored []delta, secret string, err error) {
	stored, err = c.clean(ctx, name, files)
	if err != nil {
		return nil, "", err
	}
	if name != lfsFilter { // LFS gives back what it got
		files, err = c.smudge(ctx, name, stored)
		if err != nil {
			return nil, "", err
		}
	}
	c.filters.Locks[name], secret = c.newLock(ctx, name, files)
	c.addStartFiles(name, files, stored)
	return stored, secret, nil
}

// filteredByNestedRepository returns a removal of each of files that lies in a submodule, or the like, which has the named filter.
func (s *Store) filteredByNestedRepository(ctx context.Context, name string, files []delta) ([]delta, error) {
	var removals []delta
	hasFilter := map[string]bool{} // by repository
	for _, d := range files {
		dir := s.repositoryAround(d.path)
		if _, asked := hasFilter[dir]; !asked && dir != "." {
			drivers, err := readDrivers(ctx, s.plain.in(filepath.Join(s.top, dir)))
			if err != nil {
				return nil, err
			}
			hasFilter[dir] = drivers[name] != nil
		}
		if hasFilter[dir] {
			removals = append(removals, delta{path: d.path})
		}
	}
	return removals, nil
}

// Join returns the converter for commits that another process has shared, or nil if filters is. start is the remote's first
// commit, and local is the store's form of it, or "" if it has none yet. Nothing else may use r meanwhile.
// A filter that is missing or fails here is no error, unless local has needed it: see [Converter.Lack].
func (r *Remote) Join(ctx context.Context, filters *Filters, start, local string) (*Converter, error) {
	if filters == nil {
		return nil, nil
	}
	c, err := r.newConverter(ctx, *filters)
	if err != nil {
		return nil, err
	}
	files, err := r.store.diff(ctx, "", start)
	if err != nil {
		return nil, err
	}
	groups, err := c.byFilter(ctx, start, files)
	if err != nil {
		return nil, err
	}
	secrets := map[string]string{}
	for _, name := range filters.names() {
		if err := c.joinFilter(ctx, name, groups[name], local, secrets); err != nil {
			return nil, err
		}
	}
	if local == "" {
		local, err = r.store.amend(ctx, start, c.startFiles)
		if err != nil {
			return nil, err
		}
	}
	return c, c.begin(start, local, secrets)
}

// joinFilter finds out whether a filter works here, given its stored files of the first commit. It adds to secrets if it can.
func (c *Converter) joinFilter(ctx context.Context, name string, stored []delta, local string, secrets map[string]string) error {
	files, problem := c.realFiles(ctx, name, stored, local)
	secret, unlocked := c.unlock(ctx, name, files)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case c.drivers[name] == nil:
		problem = errors.New("git's configuration does not define it")
	case problem == nil && !unlocked:
		problem = errors.New("it gives other content than the submitter's, so its key may be wrong")
	}
	if problem != nil {
		if local != "" && !slices.Equal(files, stored) {
			return fmt.Errorf("the run needs the git filter %s, as it was at the start: %w", name, problem)
		}
		c.lacks = append(c.lacks, fmt.Sprintf("%s (%v)", name, problem))
		delete(c.drivers, name)
		files = stored
		secret, unlocked = c.unlock(ctx, name, files) // a filter that only strips hides nothing
	}
	if unlocked {
		secrets[name] = secret
	}
	c.addStartFiles(name, files, stored)
	return nil
}

// realFiles returns stored files as the commit local has them, or if that is "", as their filter gives them.
func (c *Converter) realFiles(ctx context.Context, name string, stored []delta, local string) ([]delta, error) {
	if local == "" {
		return c.smudge(ctx, name, stored)
	}
	files := slices.Clone(stored)
	for i, d := range files {
		var err error
		files[i].to, err = c.store.lookUp(ctx, local, d.path)
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

func (c *Converter) addStartFiles(name string, files, stored []delta) {
	c.remember(files, stored)
	c.startFiles = append(c.startFiles, files...)
	if name != lfsFilter {
		maps.Copy(c.hidden, setOf(pathsOf(files)))
	}
}

// begin pairs the two forms of the first commit, and makes the key of the filters' secrets.
func (c *Converter) begin(onRemote, local string, secrets map[string]string) error {
	c.fromRemote[onRemote] = local
	c.toRemote[local] = onRemote
	return c.makeCipher(secrets)
}

// Filters returns what [Remote.Join] needs. The caller must not change it.
func (c *Converter) Filters() *Filters {
	if c == nil {
		return nil
	}
	return &c.filters
}

// Lack names the filters that do not work on this machine, or is nil. Their files stay as git stores them.
func (c *Converter) Lack() error {
	if c == nil || len(c.lacks) == 0 {
		return nil
	}
	return errors.New("lacks the git filter " + strings.Join(c.lacks, " and the filter "))
}

// Hides reports whether a file on disk is one of the first commit's that a filter may encrypt.
func (c *Converter) Hides(file string) bool {
	if c == nil {
		return false
	}
	p, inProject := below(c.store.top, resolve(file))
	return inProject && c.hidden[p]
}

// CheckOut gives their real content to the filtered files of a project that [Clone] has made.
func (c *Converter) CheckOut(ctx context.Context) error {
	if c == nil || len(c.startFiles) == 0 {
		return nil
	}
	dir, remove, err := c.store.scratch()
	if err != nil {
		return err
	}
	defer remove()
	return checkOut(ctx, c.store.own.workTree(c.store.top).index(filepath.Join(dir, "index")), c.startFiles, "--force")
}
