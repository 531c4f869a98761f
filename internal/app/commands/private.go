package commands

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"mvdan.cc/sh/v3/syntax"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/files/private"
	"github.com/muster/muster/internal/files/walk"
	"github.com/muster/muster/internal/shell/proc"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/internal/workspace/gitstore"
)

// Privacy remembers a project's private files and secrets, which are searched for at the first need.
// The zero value is ready, and is safe for concurrent use.
type Privacy struct {
	mu    sync.Mutex // held during a search
	found atomic.Pointer[findings]
	// ahead says that found is for the next run.
	ahead atomic.Bool
	// earlier are the secrets of earlier searches, which stay hidden.
	earlier []string
	// wantsSlot says that the next slot is to be searched.
	wantsSlot bool
}

// findings are the results of one search. They are immutable.
type findings struct {
	dir    string // the project's folder
	files  *private.Files
	walker walk.Walker
	// paths are the private files and folders, from the project's folder. folded has them as slash paths in lower case.
	paths  []string
	folded map[string]bool
	// private are the files in those, by their absolute paths.
	private []string
	// local are private in the user's folder alone, since a slot has git's version or its own. They are slash paths from dir.
	local map[string]bool
	// edited has git's text of the files with edits that it overlooks, and repositories are by their tops.
	edited       map[string]string
	repositories map[string]gitstore.Tracked
	// overlooks says that git overlooks some file, edited or not.
	overlooks bool
	standIns  standIns
	// settings are the untracked settings of package managers, as slash paths from dir.
	settings []string
	// unsearched are the far parts of large ignored folders.
	unsearched []string
	// lines is [findings.privateLines], and deep has the private files in unsearched, by their
	// absolute paths. Both are slow, so they wait for the first command.
	lines, deep func() []string

	secrets []string
	redact  func(string) string
}

// SearchFirstSlot is for a project whose files exist only in slots, as on a cluster's worker.
func (v *Privacy) SearchFirstSlot() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.wantsSlot = true
}

// surveySlot searches the slot at dir, if one is wanted.
func (p Policy) surveySlot(dir string) {
	v := p.Privacy
	if _, inSlot := p.project().Checkout(dir); !inSlot || v == nil {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.wantsSlot {
		v.wantsSlot = false
		v.store(p.search(dir, v.earlier))
	}
}

func (v *Privacy) store(f *findings) {
	v.earlier = f.secrets
	v.found.Store(f)
}

// learn hides more secrets from now on.
func (p Policy) learn(secrets []string) {
	v := p.Privacy
	if v == nil {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	known := len(v.earlier)
	v.earlier = secret.Usable(slices.Concat(v.earlier, secrets))
	if old := v.found.Load(); old != nil && len(v.earlier) > known {
		f := *old
		f.secrets = v.earlier
		f.redact = secret.Redactor(f.secrets)
		v.store(&f)
	}
}

// Refresh has the next use search again, since the user's files may have changed between runs.
func (p Policy) Refresh() {
	if !p.Privacy.ahead.Swap(false) {
		p.Privacy.found.Store(nil)
	}
}

// SearchAhead searches now for a run that is about to begin, whose Refresh then keeps the findings.
func (p Policy) SearchAhead() {
	p.findings()
	p.Privacy.ahead.Store(true)
}

func (p Policy) findings() *findings {
	v := p.Privacy
	if v == nil {
		return p.search(p.Dir, nil)
	}
	if f := v.found.Load(); f != nil {
		return f
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	f := v.found.Load()
	if f == nil {
		f = p.search(p.Dir, v.earlier)
		v.store(f)
	}
	return f
}

// search finds the private files of the project in dir, and all secrets.
func (p Policy) search(dir string, known []string) *findings {
	dir = ondisk.Resolve(dir)
	f := &findings{
		dir:          dir,
		files:        private.New(p.Config.Sandbox.Hide),
		walker:       walk.ForUser(dir, p.Env.Get),
		folded:       map[string]bool{},
		standIns:     standIns{},
		local:        map[string]bool{},
		edited:       map[string]string{},
		repositories: map[string]gitstore.Tracked{},
	}
	f.lines = sync.OnceValue(f.privateLines)
	var outside []string
	inHome := standIns{}
	var group sync.WaitGroup
	group.Go(func() { outside = p.secretsOutsideProject(inHome) })

	own := []string{ondisk.Resolve(p.Env.StateDir()), ondisk.Resolve(p.Env.CacheDir())}
	own = slices.DeleteFunc(own, func(folder string) bool { return private.Within(dir, folder) })
	survey := f.files.Search(dir, f.walker, own)
	for _, top := range survey.Repositories {
		f.repositories[top] = gitstore.ReadTracked(context.Background(), top, p.Env)
	}
	f.searchWorktrees(&survey, own)
	survey.Private = append(survey.Private, slices.DeleteFunc(survey.IfUntracked, f.tracks)...)
	f.unsearched = survey.Unsearched
	f.deep = sync.OnceValue(func() []string {
		rest := f.files.SearchRest(dir, survey.Unsearched, own)
		others := slices.DeleteFunc(slices.Concat(rest.IfUntracked, rest.Settings), func(file string) bool { return !f.isDeepSecret(f.rel(file)) })
		return slices.DeleteFunc(append(rest.Private, others...), f.isNeeded)
	})
	credentials := p.credentialsIn(dir)
	for _, path := range slices.Concat(survey.Private, credentials) {
		if f.isNeeded(path) {
			continue
		}
		f.add(path)
		if target := ondisk.Resolve(path); target != path {
			f.add(target)
		}
	}
	inPrivate := slices.Concat(f.secretsInPrivate(survey.Private), f.searchLocal(survey.Personal))
	inside := slices.Concat(secret.NotIn(inPrivate, f.publicTexts(f.tracks)), p.searchSettings(f, survey.Settings, credentials))
	group.Wait()
	maps.Copy(f.standIns, inHome)
	f.secrets = secret.Usable(slices.Concat(known, outside, inside))
	f.redact = secret.Redactor(f.secrets)
	return f
}

// isNeeded reports whether path is a link to something that commands cannot do without.
func (f *findings) isNeeded(path string) bool {
	target := ondisk.Resolve(path)
	return private.Within(f.dir, target) || target == os.DevNull
}

// isDeepSecret reports whether rel is an untracked file with credentials that the first search did not reach.
func (f *findings) isDeepSecret(rel string) bool {
	if len(f.unsearched) == 0 {
		return false
	}
	file := filepath.Join(f.dir, rel)
	_, hasTokens := f.files.WithoutTokens(rel, file)
	if !hasTokens && !f.files.HasIfUntracked(rel, file) || f.tracks(file) {
		return false
	}
	return slices.ContainsFunc(f.unsearched, func(folder string) bool { return private.Within(file, folder) })
}

func (f *findings) add(path string) {
	if rel := f.rel(path); rel != "" {
		f.paths = append(f.paths, rel)
		f.folded[strings.ToLower(rel)] = true
	}
}

// rel returns an absolute path as a slash path from the project's folder, or "" if it is on another drive.
func (f *findings) rel(path string) string {
	rel, _ := filepath.Rel(f.dir, path)
	return filepath.ToSlash(rel)
}

// credentialsIn returns the user's credentials and muster's settings that lie in dir, as they do in the home folder.
func (p Policy) credentialsIn(dir string) []string {
	paths := append(sandbox.Credentials(ondisk.Resolve(p.Env.Home()), p.Env.List()), p.Env.ConfigDir())
	paths = slices.Concat(paths, p.cloudFiles(), p.signIns())
	for _, path := range paths {
		paths = append(paths, ondisk.Resolve(path))
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return path == dir || !private.Within(path, dir) })
}

// Hides reports whether the file or folder at rel, a slash path from the project's folder, is kept from agents.
func (p Policy) Hides(rel string, isDir bool) bool { return p.findings().hides(rel, isDir) }

// HidesInPlace is [Policy.Hides] for the user's own folder, in which more is private than in a slot.
func (p Policy) HidesInPlace(rel string, isDir bool) bool {
	return p.Hides(rel, isDir) || p.findings().local[rel]
}

// MayCreate reports whether rel is private by its name alone, so that an agent may make a file there if the user has none.
func (p Policy) MayCreate(rel string) bool {
	f := p.findings()
	return f.files.Has(rel, false) && !f.wasFound(rel)
}

func (f *findings) hidesFile(path string) bool { return f.hides(f.rel(path), false) }

func (f *findings) hides(rel string, isDir bool) bool {
	return f.files.Has(rel, isDir) || f.wasFound(rel) || f.isDeepSecret(rel)
}

// wasFound reports whether rel is one of f.paths, or lies in one.
func (f *findings) wasFound(rel string) bool {
	// Many file systems ignore case.
	for rel = strings.ToLower(rel); len(f.folded) > 0 && rel != ""; rel = rel[:max(0, strings.LastIndexByte(rel, '/'))] {
		if f.folded[rel] {
			return true
		}
	}
	return false
}

// HidesFrom is [Policy.Hides] for the tools of an agent that works in dir. It also hides what is private in the user's
// folder alone, and muster's state, if that lies in the project, except for what readable returns.
func (p Policy) HidesFrom(dir func() string, readable func() []string) func(rel string, isDir bool) bool {
	state, inProject := below(ondisk.Resolve(p.Dir), p.Env.StateDir())
	return func(rel string, isDir bool) bool {
		rest, inState := strings.CutPrefix(rel+"/", filepath.ToSlash(state)+"/")
		if !inProject || !inState {
			return p.Hides(rel, isDir) || p.findings().local[rel] && !p.isSlot(dir())
		}
		path := filepath.Join(p.Env.StateDir(), rest)
		return !slices.ContainsFunc(readable(), func(dir string) bool { return dir != "" && private.Within(path, dir) })
	}
}

func (p Policy) isSlot(dir string) bool {
	_, inSlot := p.project().Checkout(dir)
	return inSlot
}

// Walker returns what lists the project's files as the user's git would.
func (p Policy) Walker() walk.Walker { return p.findings().walker }

// hidePrivate keeps the private files from a sandboxed command, in the user's folder and in its own.
func (p Policy) hidePrivate(c *proc.Command, r rights) {
	project := ondisk.Resolve(p.Dir)
	top, inSlot := p.project().Checkout(c.Dir)
	f := p.findings()
	c.Sandbox.StandIns = maps.Clone(f.standIns)
	for rel := range f.local {
		file := filepath.Join(project, rel)
		if f.standIns[file] == nil { // git cannot do without those
			c.Sandbox.Private = append(c.Sandbox.Private, file)
		}
	}
	for _, rel := range f.settings {
		if own := filepath.Join(c.Dir, rel); inSlot && private.Within(own, top) { // workspace.copy may have brought it
			standIns(c.Sandbox.StandIns).add(own, readText(own))
		}
	}
	if !inSlot {
		f.hideStaged(c, "")
	} else if !r.writes {
		f.hideStaged(c, top)
	}
	paths := slices.Clone(f.paths)
	for _, file := range f.deep() {
		paths = append(paths, f.rel(file))
	}
	var inOwn []string
	for _, rel := range paths {
		c.Sandbox.Private = append(c.Sandbox.Private, filepath.Join(project, rel))
		own := filepath.Join(c.Dir, rel)
		if inSlot && private.Within(own, top) && ondisk.Exists(own) {
			c.Sandbox.Private = append(c.Sandbox.Private, own)
			if quoted, err := syntax.Quote(rel, syntax.LangPOSIX); err == nil {
				inOwn = append(inOwn, quoted)
			}
		}
	}
	if r.writes && len(inOwn) > 0 {
		// Git fails on a tracked file that it cannot read, unless it is told to pass over the file.
		c.Line = "{ git --literal-pathspecs ls-files -z -- " + strings.Join(inOwn, " ") +
			" | git update-index -z --skip-worktree --stdin; } >/dev/null 2>&1; " + c.Line
	}
}
