package judge

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/shell/testlog"
	"github.com/muster/muster/internal/text"
)

// This file finds out whether a check fails only because a slot differs from the user's folder.

const (
	// maxBorrowed bounds the copy of the user's ignored files to some seconds.
	maxBorrowed = 1 << 30
	// maxNarrowing is how many runs may go into finding what a check needs. It finds one of a thousand.
	maxNarrowing = 12
)

var (
	// missingProgram matches what shells, make and package managers print for a program that is not installed.
	missingProgram = text.Regexp(`(?m)sh: (line \d+: |\d+: )?[\w.+-]+: (command )?not found$|\] Error 127$|No module named '?(pytest|tox|nox)\b` +
		`|python[\d.]*(\.exe)?: No module named|Missing script:|No rule to make target '[^']*'\.|error: no such command|: unknown command$|error: unrecognized arguments`)
	// missingPackage has the name of a package that a program could not import.
	missingPackage = text.Regexp(`(?:No module named|Cannot find (?:module|package)) '(@?[\w-]+)`)
	// junk matches the ignored paths that no check needs.
	junk = text.Regexp(`(^|/)(__pycache__|\.\w+_cache|\.idea|\.vscode|\.tox|\.nox|\.gradle|target|htmlcov|coverage)/$|\.(pyc|log|swp)$|(^|/)\.(DS_Store|coverage)$`)
	// personal matches the files that may hold somebody's own settings or keys.
	personal = text.Regexp(`(?i)secret|credential|password|token|key|local|private|settings|conf|env`)
)

// cannotRun reports whether a check failed for want of a program or of a declared dependency.
func cannotRun(r *run, read reader) bool {
	if !r.Failed() || r.Tests.Count(testlog.Passed) > 0 {
		return false
	}
	if missingProgram().MatchString(r.Output) {
		return true
	}
	if r.ExitCode == 126 || r.ExitCode == 127 { // the shell's codes for a file that it cannot run
		return true
	}
	missing := missingPackage().FindStringSubmatch(r.Output)
	if missing == nil {
		return false
	}
	declared := regexp.MustCompile(`(?im)(^|["'])` + regexp.QuoteMeta(missing[1]) + `\b`)
	return slices.ContainsFunc([]string{"package.json", "pyproject.toml", "setup.py", "requirements.txt"}, func(manifest string) bool {
		text, _ := read(manifest)
		return declared.MatchString(ownName().ReplaceAllString(text, ""))
	})
}

// ownName matches the line in which a manifest names its own package.
var ownName = text.Regexp(`(?m)^\s*"?name"?\s*[=:].*`)

// diagnose mends what muster can of a failing baseline, and names the difference that it cannot.
func (j *Judge) diagnose(ctx context.Context, c check, commit string, r *run) (*run, error) {
	for _, mend := range []func(context.Context, check, string, *run) (*run, error){j.tryPlain, j.tryInstall} {
		var err error
		r, err = mend(ctx, c, commit, r)
		if err != nil || !r.Failed() {
			return r, err
		}
	}
	c.goOnAfter = r.excusedStages()
	files, err := j.neededFiles(ctx, c, commit, r)
	if err != nil {
		return nil, err
	}
	generated, others := j.splitGenerated(ctx, commit, files)
	if len(generated) > 0 && len(others) == 0 {
		j.checkout.Provide(generated)
		j.generated = append(j.generated, generated...)
		j.adviser.Notify(fmt.Sprintf("the check needs %s, which git ignores, so every slot gets your copy", text.List(j.trees.fromProject(generated...))))
		return j.steady(ctx, c, commit)
	}
	if len(files) > 0 {
		r.cannotRun = false
		return r.causedBy("It needs %s, which git ignores. If the check can build that, have it do so; otherwise list it under workspace.copy or in .worktreeinclude.",
			text.List(j.trees.fromProject(files...))), nil
	}

	variables, err := j.neededVariables(ctx, c, commit, r)
	switch {
	case err != nil:
		return nil, err
	case len(variables) > 0:
		return r.causedBy("It needs %s, which the sandbox withholds; naming that in sandbox.env lets it through.", text.List(variables)), nil
	case r.Hint != "":
		r.cannotRun = r.cannotRun || r.Tests.Count(testlog.Passed) == 0
		return r.causedBy("%s", r.Hint), nil
	}
	return r, nil
}

// tryInstall has the project's dependencies installed, if no test could run without them.
func (j *Judge) tryInstall(ctx context.Context, c check, commit string, failed *run) (*run, error) {
	nothingRan := failed.cannotRun || failed.Hint != "" && failed.Tests.Count(testlog.Passed) == 0
	if !nothingRan {
		return failed, nil
	}
	installs, err := j.checkout.Install(ctx)
	if err != nil || !installs {
		return failed, err
	}
	r, err := j.steady(ctx, c, commit)
	if err != nil {
		return nil, err
	}
	if r.ExitCode == 0 && r.Failed() { // the check was not even started
		r.cannotRun = true
	}
	return r, nil
}

// objection matches what a check prints when the variables that make runners name their tests are in its way.
var objection = text.Regexp(`-test\.v\b|--junitxml|\.xml\b.*(?i:no such file|not found)|(?i:no such file).*\.xml\b`)

// tryPlain does without those variables from now on, if the check does better so.
func (j *Judge) tryPlain(ctx context.Context, c check, commit string, failed *run) (*run, error) {
	if j.plain || !objection().MatchString(failed.Output) {
		return failed, nil
	}
	j.plain = true
	r, err := j.steady(ctx, c, commit)
	if err != nil {
		return nil, err
	}
	if r.Failed() && objection().MatchString(r.Output) {
		j.plain = false
		return failed, nil
	}
	j.adviser.Notify("the check fails when muster has Go or pytest name their tests, so muster can compare only the tests that it prints by itself")
	return r, nil
}

// causedBy records that muster is why a run fails. Its failures are then no known ones, since they would hide real ones.
func (r *run) causedBy(format string, args ...any) *run {
	r.cause = fmt.Sprintf(format, args...)
	r.explained = false
	return r
}

// improves reports whether a run did better than the one that failed.
func improves(r, failed *run) bool {
	fewerFailures := r.complete() && r.Tests.Count(testlog.Failed) < failed.Tests.Count(testlog.Failed)
	return !r.Failed() || r.Tests.Count(testlog.Passed) > failed.Tests.Count(testlog.Passed) || r.Tests.Reported() && fewerFailures
}

// needed returns the fewest of candidates with which a check does as well as with all, or nil if all do not help.
func (j *Judge) needed(ctx context.Context, c check, commit string, failed *run, candidates []string, with func([]string) *experiment) ([]string, error) {
	if len(candidates) == 0 {
		return nil, nil
	}
	best, err := j.execute(ctx, c, commit, with(candidates))
	if err != nil || !improves(best, failed) {
		return nil, err
	}
	return narrow(candidates, func(some []string) (bool, error) {
		r, err := j.execute(ctx, c, commit, with(some))
		return err == nil && (!r.Failed() || best.Failed() && !improves(best, r)), err
	})
}

func (j *Judge) neededFiles(ctx context.Context, c check, commit string, failed *run) ([]string, error) {
	lacking, err := j.checkout.Lacking(ctx)
	if err != nil {
		return nil, err
	}
	lacking = j.affordable(slices.DeleteFunc(lacking, junk().MatchString))
	if len(lacking) == 0 {
		return nil, nil
	}
	files, err := j.needed(ctx, c, commit, failed, lacking, func(some []string) *experiment { return &experiment{borrowed: some} })
	if err != nil {
		return nil, err
	}
	_, _, err = j.checkout.Fill(ctx, commit) // the user's files must not stay in the checkout
	return files, err
}

// affordable returns as many of the user's ignored paths as are cheap to copy, and tells the user of the rest.
func (j *Judge) affordable(ignored []string) []string {
	var taken, left []string
	room := int64(maxBorrowed)
	for _, name := range ignored {
		size := sizeUpTo(filepath.Join(j.trees.store.Top(), name), room)
		if size > room {
			left = append(left, name)
			continue
		}
		room -= size
		taken = append(taken, name)
	}
	if len(left) > 0 {
		j.adviser.Notify("muster did not try whether the check needs " + text.List(j.trees.fromProject(left...)) + ", which git ignores, since that is too large to copy")
	}
	return taken
}

// sizeUpTo returns the bytes in a file or folder, and stops counting past limit.
func sizeUpTo(root string, limit int64) (size int64) {
	_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // it cannot be copied either
		}
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
		if size > limit {
			return fs.SkipAll
		}
		return nil
	})
	return size
}

// neededVariables tries the withheld variables that the project mentions. They get a stand-in, never their values.
func (j *Judge) neededVariables(ctx context.Context, c check, commit string, failed *run) ([]string, error) {
	mentioned, err := j.trees.store.Mentioned(ctx, commit, failed.Withheld)
	if err != nil {
		return nil, err
	}
	for _, name := range without(failed.Withheld, mentioned) {
		if strings.Contains(c.command, name) {
			mentioned = append(mentioned, name)
		}
	}
	return j.needed(ctx, c, commit, failed, mentioned, func(some []string) *experiment {
		e := &experiment{}
		for _, name := range some {
			e.env = append(e.env, name+"=withheld")
		}
		return e
	})
}

// splitGenerated picks out the ignored paths that are safe to give to every slot: source files that are
// nobody's own settings, and are not built from a file of the same name, which a change would outdate.
func (j *Judge) splitGenerated(ctx context.Context, commit string, ignored []string) (generated, others []string) {
	if len(ignored) == 0 {
		return nil, nil
	}
	tracked, _ := j.trees.store.Paths(ctx, commit) // without the list, nothing counts as built from it
	for _, name := range ignored {
		hasOrigin := slices.ContainsFunc(tracked, func(file string) bool {
			return path.Dir(file) == path.Dir(name) && strings.HasPrefix(stem(name), stem(file)) && stem(file) != ""
		})
		if MayBeGenerated(name) && !hasOrigin {
			generated = append(generated, name)
		} else {
			others = append(others, name)
		}
	}
	return generated, others
}

// MayBeGenerated reports whether an ignored path is of the kind that slots get if the check turns out to need it.
func MayBeGenerated(name string) bool {
	return languageOf(name) != nil && !personal().MatchString(path.Base(name))
}

// narrow returns as few of all as are enough, given that all are. It finds each by bisection, the last first.
// If the runs are used up, the rest stays in.
func narrow(all []string, enough func([]string) (bool, error)) ([]string, error) {
	var needed []string
	runs := 0
	for len(all) > 0 {
		// The shortest enough prefix of all is longer than short, and no longer than long.
		short := -1
		long := len(all)
		if len(needed) == 0 {
			short = 0
		}
		for long-short > 1 {
			if runs == maxNarrowing {
				return slices.Concat(all[:long], needed), nil
			}
			runs++
			middle := (short + long) / 2
			if short < 0 { // most often, nothing more is needed
				middle = 0
			}
			ok, err := enough(slices.Concat(all[:middle], needed))
			if err != nil {
				return nil, err
			}
			if ok {
				long = middle
			} else {
				short = middle
			}
		}
		if long == 0 {
			break
		}
		needed = slices.Insert(needed, 0, all[long-1])
		all = all[:long-1]
	}
	return needed, nil
}

// existing returns those of files that are in dir.
func existing(dir string, files []string) []string {
	return slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !ondisk.Exists(filepath.Join(dir, file)) })
}
