package gitstore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// asideFile, in the private repository, holds the [Aside] of the latest snapshot.
const asideFile = "aside.json"

// Aside names what a snapshot leaves with the user although git does not ignore it. Slots that need it get copies.
type Aside struct {
	// Dependencies are the untracked folders of installed packages, environments and caches.
	Dependencies []string
	// Private are the untracked private files.
	Private []string
	// Edited are the tracked files whose local edits are the user's secret.
	Edited []string
	// Settings are those of Edited that git does not track: a package manager's settings, which the snapshot has without their tokens.
	Settings []string
	// Delivered are the ignored files that the snapshot has all the same, so that no copy may replace them.
	Delivered []string
}

// runStart is what a store knows of the start of the run that it serves.
type runStart struct {
	mu     sync.Mutex
	commit string
	aside  Aside
	rules  string // in the syntax of an ignore file at the top
}

func (r *runStart) ignoreRules() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.rules
}

// privateName returns the path by which the set of private files knows p. Outside the project, the patterns start at the top.
func (s *Store) privateName(p string) string { return strings.TrimPrefix(p, s.prefix+"/") }

// isPrivate reports whether the file at p is private, whether git tracks it or not.
func (s *Store) isPrivate(p string) bool { return s.private.Has(s.privateName(p), false) }

// isPrivateUntracked is [Store.isPrivate] for a file of the user's that git does not track.
func (s *Store) isPrivateUntracked(p string) bool {
	return s.isPrivate(p) || s.private.HasIfUntracked(s.privateName(p), filepath.Join(s.top, p))
}

// setAside records what v has set aside, and notes in v what workers will not have.
func (s *Store) setAside(v *survey) error {
	aside := Aside{Private: v.private.sorted(), Edited: v.editedPaths(), Settings: v.settings.sorted(), Delivered: v.ignored}
	// Nobody misses a .env, but the user may have meant to add one of the others.
	v.left.add(leftPrivate, slices.DeleteFunc(v.private.sorted(), s.isPrivate)...)
	v.left.add(leftEdits, slices.DeleteFunc(v.editedPaths(), v.settings.covers)...)
	for _, folder := range slices.Sorted(maps.Keys(v.dependencies)) {
		dir := filepath.Join(s.top, folder)
		isCache := exists(filepath.Join(dir, "CACHEDIR.TAG")) && !exists(filepath.Join(dir, "pyvenv.cfg"))
		if isCache && v.dependencies[folder] > s.untracked.total {
			v.left.add(fmt.Sprintf("Caches larger than %d MiB", s.untracked.total>>20), folder)
		} else {
			aside.Dependencies = append(aside.Dependencies, folder)
		}
	}
	data, _ := json.Marshal(aside) // it holds only texts
	return replaceFile(filepath.Join(s.gitDir, asideFile), string(data))
}

// StartFrom says that slots are from now on filled for a run that began at the commit start. They go on ignoring
// what was ignored then, unless a rule with ! takes it back. It returns what the latest snapshot has left aside.
func (s *Store) StartFrom(ctx context.Context, start string) (Aside, error) {
	r := &s.runStart
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.commit == start {
		return r.aside, nil
	}
	aside, err := s.readAside()
	if err != nil {
		return Aside{}, err
	}
	rules, err := s.rulesOf(ctx, start)
	if err != nil {
		return Aside{}, err
	}
	for _, folder := range aside.Dependencies {
		rules += "/" + literalPattern(folder) + "/\n"
	}
	r.commit = start
	r.aside = aside
	r.rules = rules
	return aside, nil
}

// rulesOf returns all the .gitignore files of a commit as one. It also ignores node_modules, unless the commit has one.
func (s *Store) rulesOf(ctx context.Context, commit string) (string, error) {
	paths, err := s.Paths(ctx, commit)
	if err != nil {
		return "", err
	}
	var rules strings.Builder
	if !slices.ContainsFunc(paths, func(p string) bool { return strings.Contains("/"+p, "/node_modules/") }) {
		rules.WriteString("node_modules/\n")
	}
	paths = slices.DeleteFunc(paths, func(p string) bool { return path.Base(p) != ".gitignore" })
	slices.SortStableFunc(paths, func(a, b string) int { return len(a) - len(b) }) // an inner file outranks those above it
	for _, p := range paths {
		text, _ := s.ReadFile(ctx, commit, p) // git does not follow a link either
		folder, _ := path.Split(p)
		for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
			rules.WriteString(ruleFromTop(folder, strings.TrimRight(line, "\r\n")))
		}
	}
	return rules.String(), nil
}

// ruleFromTop rewrites a line of the .gitignore in folder, which is empty or ends in a slash, for one at the top.
func ruleFromTop(folder, line string) string {
	pattern := strings.TrimPrefix(line, "!")
	negation := line[:len(line)-len(pattern)]
	name := strings.TrimRight(pattern, "/ ")
	if name == "" || line[0] == '#' {
		return ""
	}
	if folder == "" {
		return line + "\n"
	}
	if !strings.Contains(name, "/") {
		pattern = "**/" + pattern
	}
	return negation + "/" + literalPattern(folder) + strings.TrimPrefix(pattern, "/") + "\n"
}

// literalPattern returns the pattern that matches a path. An ignore file cannot hold a newline.
var literalPattern = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "\n", "?").Replace

// SetProvided records which files and folders the slot at dir has been given since its Checkout,
// as copies of the user's or by a setup command. They are never collected.
func (s *Store) SetProvided(dir string, paths []string) error {
	return os.WriteFile(s.slot(dir).provided, []byte(terminated(paths, "\x00")), 0o600)
}

// sieve tells which of a slot's new files are no part of a change. It serves for one pass only.
type sieve struct {
	store        *Store
	provided     pathSet
	tracks       func(folder string) bool
	dependencies dependencyFinder
}

func (s *Store) newSieve(ctx context.Context, sl slot, base string) (sieve, error) {
	provided, err := readOptional(sl.provided)
	tracks := func(folder string) bool { return s.hasFolder(ctx, base, folder) }
	return sieve{
		store:        s,
		provided:     setOf(fields(provided)),
		tracks:       tracks,
		dependencies: s.newDependencyFinder(sl.dir, tracks),
	}, err
}

func (s *Store) hasFolder(ctx context.Context, commit, folder string) bool {
	v, err := s.lookUp(ctx, commit, folder)
	if errors.Is(err, errNeedsGit) {
		kind, _ := s.own.line(ctx, "cat-file", "-t", commit+":"+folder) // it fails if there is none
		return kind == "tree"
	}
	return err == nil && v.mode == modeFolder
}

// stops reports whether the new file p stays out of the change.
func (f sieve) stops(p string) bool {
	return f.provided.covers(p) || f.dependencies.covering(path.Dir(p)) != "" || f.store.usersPrivate(p)
}

// usersPrivate reports whether the user has a private file at p. Where they have none, a worker may make one.
func (s *Store) usersPrivate(p string) bool {
	return exists(filepath.Join(s.top, p)) && s.isPrivateUntracked(p)
}

// sift returns the files that pass, and adds to left those of the others that a worker has made. written are those of file tools.
func (f sieve) sift(files []sizedFile, written pathSet, left omissions) []sizedFile {
	return slices.DeleteFunc(files, func(file sizedFile) bool {
		folder := f.dependencies.covering(path.Dir(file.path))
		switch {
		case !f.stops(file.path):
			return false
		case f.provided.covers(file.path):
		case folder == "":
			left.add(leftReplacements, file.path)
		case written[file.path]:
			left.add(leftInDependencies, file.path)
		default:
			left.add(leftDependencies, folder)
		}
		return true
	})
}

// NewDependencies returns the folders of packages, environments and caches in the slot at dir that git neither tracks nor ignores.
func (s *Store) NewDependencies(ctx context.Context, dir, commit string) ([]string, error) {
	sl := s.slot(dir)
	found, err := sl.status(ctx)
	if err != nil {
		return nil, err
	}
	finder := s.newDependencyFinder(sl.dir, func(folder string) bool { return s.hasFolder(ctx, commit, folder) })
	folders := pathSet{}
	for _, p := range found.others {
		folders[finder.covering(path.Dir(p))] = true
	}
	delete(folders, "")
	return folders.sorted(), nil
}
