package judge

import (
	"context"
	"go/build"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/reads"
	"github.com/muster/muster/internal/text"
)

// This file measures whether a check depends on the changed source at all, by breaking that on purpose.

// maxParts bounds the runs that the measure takes. Further parts of a project are broken together.
const maxParts = 4

// A part is the source files of one language in one package of the project.
type part struct {
	// changed are those that the change touches, and all the rest besides.
	changed, all []string
	hasTests     bool
}

// sight is what a check was found to depend on.
type sight struct {
	// sees is nil if there was nothing to measure, or no way to. unseen are the changed files that the check passes without.
	sees   *bool
	unseen []string
}

// measureSight finds a check blind if it needs none of the changed source, or if it needs
// nothing at all of a changed package that has tests, which then run some other copy.
func (j *Judge) measureSight(ctx context.Context, t trial) (sight, error) {
	parts, err := j.changedParts(ctx, t)
	if err != nil || len(parts) == 0 {
		return sight{}, err
	}
	var s sight
	var missed []part
	for _, p := range parts {
		notices, err := j.notices(ctx, t, p.changed)
		if err != nil || notices == nil {
			return sight{}, err
		}
		if !*notices {
			missed = append(missed, p)
			s.unseen = append(s.unseen, p.changed...)
		}
	}
	for _, p := range parts {
		s.unseen = union(s.unseen, slices.DeleteFunc(slices.Clone(p.changed), func(file string) bool { return !j.unopened[file] }))
	}
	s.sees = new(len(missed) < len(parts))
	for _, p := range missed {
		if !*s.sees || !p.hasTests {
			continue
		}
		s.sees, err = j.notices(ctx, t, slices.Concat(p.changed, p.all))
		if err != nil || s.sees == nil {
			return sight{}, err
		}
	}
	return s, nil
}

// notices reports whether a check depends on files, or returns nil if there is no telling.
func (j *Judge) notices(ctx context.Context, t trial, files []string) (*bool, error) {
	contents := map[string]string{}
	for _, file := range files {
		contents[file] = brokenVersion(file)
	}
	broken, err := j.trees.rewrite(ctx, t.Commit, contents)
	if err != nil || broken == t.Commit {
		return nil, err
	}
	var read *bool
	r, err := j.execute(ctx, t.check, broken, &experiment{
		before: func(dir string) { reads.Reset(inFolder(dir, files)) },
		after:  func(dir string) { read = reads.Any(inFolder(dir, files)) },
	})
	if err != nil {
		return nil, err
	}
	if compare(t.check.command, t.after, r).Failed() || r.ran() < t.after.ran() {
		return new(true), nil
	}
	// Tests must run the files. A check without tests, such as a search for an old name, need only read them.
	if t.after.Tests.Reported() {
		return new(false), nil
	}
	if t.before.Failed() { // nothing but the change has made it pass
		return new(true), nil
	}
	return read, nil
}

// noteUnopened records which of files the check has just left unread. Another command may have read them before.
func (j *Judge) noteUnopened(files map[string]bool) {
	for file, unopened := range files {
		if before, known := j.unopened[file]; !known || before {
			j.unopened[file] = unopened
		}
	}
}

func inFolder(dir string, files []string) []string {
	var all []string
	for _, file := range files {
		all = append(all, filepath.Join(dir, file))
	}
	return all
}

// packageFiles mark the top folder of a package.
var packageFiles = []string{"package.json", "pyproject.toml", "setup.py", "go.mod", "Cargo.toml", "pom.xml", "build.gradle", "build.gradle.kts", "composer.json", "Gemfile"}

type partKey struct {
	folder   string
	language *language
}

// changedParts groups the changed source files that the trial's command is to judge. A language that is
// neither the project's main one nor that of any test is left out, as for the release script of a Go project.
func (j *Judge) changedParts(ctx context.Context, t trial) ([]part, error) {
	scripts := outlineOf(t.check.command, j.trees.reader(ctx, t.Commit)).files
	var changed, foreign []string
	for _, file := range t.files {
		judgedHere := slices.Contains(j.verifier.Commands(file.Path), t.check.command)
		if file.Kind == "deleted" || !isSource(file.Path) || !judgedHere || slices.Contains(scripts, file.Path) {
			continue
		}
		old, _ := j.trees.reader(ctx, t.Base)(file.Path)
		now, readable := j.trees.reader(ctx, t.Commit)(file.Path)
		switch {
		case readable && sameCode(file.Path, old, now):
		case isForAnotherSystem(file.Path, now):
			foreign = append(foreign, file.Path)
		default:
			changed = append(changed, file.Path)
		}
	}
	if len(foreign) > 0 {
		j.adviser.Notify("a plain build on this system leaves out " + text.List(foreign) + ", so the check may say nothing about that")
	}
	if len(changed) == 0 {
		return nil, nil
	}
	original, err := j.trees.store.Paths(ctx, j.start)
	if err != nil {
		return nil, err
	}
	return layoutOf(without(j.trees.fromProject(original...), scripts)).group(changed), nil
}

// isForAnotherSystem reports whether a file is Go code whose name or build tags keep it out of a build here. No test could be added for it.
func isForAnotherSystem(file, text string) bool {
	if path.Ext(file) != ".go" {
		return false
	}
	system := build.Default
	system.OpenFile = func(string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(text)), nil }
	matches, err := system.MatchFile(".", path.Base(file))
	return err == nil && !matches
}

// A layout is how a project's code falls into parts.
type layout struct {
	packages map[string]bool
	parts    map[partKey]part
	// held are the languages that the check is expected to cover.
	held map[*language]bool
}

func layoutOf(files []string) layout {
	l := layout{packages: map[string]bool{}, parts: map[partKey]part{}, held: map[*language]bool{}}
	for _, file := range files {
		if slices.Contains(packageFiles, path.Base(file)) {
			l.packages[path.Dir(file)] = true
		}
	}
	counts := map[*language]int{}
	for _, file := range files {
		key := l.keyOf(file)
		p := l.parts[key]
		switch {
		case key.language == nil:
			continue
		case isSource(file):
			p.all = append(p.all, file)
			counts[key.language]++
		case isTest(file) && !isData(file):
			p.hasTests = true
			l.held[key.language] = true
		}
		l.parts[key] = p
	}
	most := slices.Max(append(slices.Collect(maps.Values(counts)), 0))
	for language, count := range counts {
		if count == most {
			l.held[language] = true
		}
	}
	return l
}

// group returns the parts that hold the changed files, if the check is expected to cover their languages.
func (l layout) group(changed []string) []part {
	var parts []part
	index := map[partKey]int{}
	for _, file := range changed {
		key := l.keyOf(file)
		if !l.held[key.language] && len(l.held) > 0 {
			continue
		}
		if _, known := index[key]; !known {
			if len(parts) < maxParts {
				parts = append(parts, l.parts[key])
			}
			index[key] = len(parts) - 1
		}
		p := &parts[index[key]]
		p.changed = append(p.changed, file)
	}
	return parts
}

func (l layout) keyOf(file string) partKey {
	folder := path.Dir(file)
	for !l.packages[folder] && folder != "." {
		folder = path.Dir(folder)
	}
	return partKey{folder: folder, language: languageOf(file)}
}
