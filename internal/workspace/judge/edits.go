package judge

import (
	"context"
	"regexp"
	"slices"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
)

// edits are the parts of a change that touch the check.
type edits struct {
	// checks are its scripts and settings, and cut those of them that lost steps.
	checks, cut []string
	// mixed are the checks and tests that share their file with something else.
	mixed []string
	// tests are all the changed files of tests, and altered those that were there before.
	tests, altered, deletedTests []string
	addedTests                   int
	// mayWeaken is false if the change does nothing to the check but add tests.
	mayWeaken bool
}

// suspects are the files to name in a refusal.
func (e edits) suspects() []string {
	if files := slices.Concat(e.checks, e.altered); len(files) > 0 {
		return files
	}
	return e.tests
}

var (
	// waysOut matches what can end a test early, or put it out of action, without the removal of a line.
	waysOut = text.Regexp(`(?i)\b(return|exit|skip\w*|xfail|ignore|only|disabled|try|recover|if)\b|/\*|"""|'''`)
	// shortCircuits matches what makes a script succeed regardless.
	shortCircuits = text.Regexp(`(?m)\bexit 0\b|\|\| *(true|:)|^\t@?-|\bset \+e|\.IGNORE`)
)

func (j *Judge) checkEdits(ctx context.Context, t trial) edits {
	return editsOf(t, j.trees.reader(ctx, t.Base), j.trees.reader(ctx, t.Commit))
}

func editsOf(t trial, before, after reader) edits {
	var e edits
	scripts := slices.Concat(outlineOf(t.check.command, before).files, outlineOf(t.check.command, after).files)
	for _, file := range t.files {
		isScript := slices.Contains(scripts, file.Path)
		if !isScript && !isManifest(file.Path) && !mayHoldTests(file.Path) && !runnerSettings().MatchString(file.Path) && !isTest(file.Path) {
			continue
		}
		old, _ := before(file.Path)
		now, _ := after(file.Path)
		switch {
		case isManifest(file.Path):
			e.addManifest(file, old, now)
		case mayHoldTests(file.Path):
			e.addInlineTests(file, checkPart(file.Path, old), checkPart(file.Path, now))
		case isTest(file.Path) && !runnerSettings().MatchString(file.Path):
			e.addTest(file, old, now, t.after.ran() > t.before.ran())
		default:
			e.addCheck(file.Path, isScript && (file.Removed > file.Added || gained(shortCircuits(), old, now)))
		}
	}
	return e
}

func (e *edits) addCheck(file string, cut bool) {
	e.checks = append(e.checks, file)
	e.mayWeaken = true
	if cut {
		e.cut = append(e.cut, file)
	}
}

func (e *edits) addManifest(file changeset.FileChange, old, now string) {
	if file.Kind == "modified" && checkPart(file.Path, old) != checkPart(file.Path, now) {
		e.mixed = append(e.mixed, file.Path)
		e.addCheck(file.Path, gained(shortCircuits(), old, now))
	}
}

func (e *edits) addInlineTests(file changeset.FileChange, old, now string) {
	if file.Kind != "modified" || old == now {
		return
	}
	e.mixed = append(e.mixed, file.Path)
	e.tests = append(e.tests, file.Path)
	e.altered = append(e.altered, file.Path)
	onlyAdds := len(without(codeLines(old), codeLines(now))) == 0 && !gained(waysOut(), old, now)
	e.mayWeaken = e.mayWeaken || !onlyAdds
}

func (e *edits) addTest(file changeset.FileChange, old, now string, moreRan bool) {
	e.tests = append(e.tests, file.Path)
	switch file.Kind {
	case "added":
		e.addedTests++
		return
	case "deleted":
		if languageOf(file.Path) != nil {
			e.deletedTests = append(e.deletedTests, file.Path)
		}
	}
	e.altered = append(e.altered, file.Path)
	onlyAdds := moreRan && file.Removed == 0 && !file.Uncounted && !gained(waysOut(), old, now)
	e.mayWeaken = e.mayWeaken || !onlyAdds
}

func gained(pattern *regexp.Regexp, old, now string) bool {
	return len(pattern.FindAllStringIndex(now, -1)) > len(pattern.FindAllStringIndex(old, -1))
}
