package judge

import (
	"context"
	"path/filepath"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/files/textfile"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/verify"
)

// Folder judges the changes that are made in the user's own folder. No other tree can be tried there,
// so it only compares each run of the check with the first. Its methods must not overlap.
type Folder struct {
	verifier verify.Verifier
	dir      string
	adviser  *adviser
	// first has what each command did before any change, and scripts the files of the check as they were then.
	first   map[string]*run
	scripts map[string]string
	// Evidence is that of the latest verification.
	Evidence changeset.Evidence
}

// NewFolder returns a judge that has run nothing yet.
func NewFolder(v verify.Verifier, dir string, advisers Advisers) *Folder {
	return &Folder{verifier: v, dir: dir, adviser: newAdviser(advisers), first: map[string]*run{}, scripts: map[string]string{}}
}

// Verify judges the folder, in which files have changed since the run began.
func (f *Folder) Verify(ctx context.Context, files []changeset.FileChange) (verify.Result, error) {
	if refusal := protected(f.verifier, files); refusal.Failed() {
		return refusal, nil
	}
	f.Evidence = changeset.Evidence{}
	overall := verify.Result{Verdict: changeset.VerifyNone}
	for _, command := range f.verifier.Commands(paths(files)...) {
		result, err := f.verifyCommand(ctx, command, files)
		if err != nil || result.Failed() {
			return result, err
		}
		overall = combine(overall, result)
	}
	return overall, nil
}

func (f *Folder) verifyCommand(ctx context.Context, command string, files []changeset.FileChange) (verify.Result, error) {
	none := verify.Result{Verdict: changeset.VerifyNone}
	first := f.first[command]
	outline := outlineOf(command, f.readAndKeep(len(files) == 0))
	if first != nil && givesUp(f.verifier, first) || outline.usesList && len(files) == 0 {
		return none, nil
	}
	c := verify.Check{Command: command, Changed: existing(f.dir, paths(files))}
	outcome, err := f.verifier.Test(ctx, f.dir, c)
	if err == nil && outcome.Failed() && objection().MatchString(outcome.Output) {
		c.Plain = true
		outcome, err = f.verifier.Test(ctx, f.dir, c)
	}
	if err != nil {
		return verify.Result{}, err
	}
	r := &run{Outcome: outcome}
	if len(files) == 0 {
		r.cannotRun = cannotRun(r, f.read)
		first = r
		f.first[command] = r
	}
	if givesUp(f.verifier, r) && first == r {
		f.adviser.Notify(describe(f.verifier, command, r))
		return none, nil
	}
	if r.Failed() {
		return r.Result, nil
	}
	if first == nil { // an earlier process had it, so only the changed files tell anything
		first = &run{Outcome: verify.Outcome{Result: r.Result}}
		r = first
	}
	return f.compareWithFirst(ctx, trial{check: check{command: command}, files: files, before: first, after: r})
}

func (f *Folder) compareWithFirst(ctx context.Context, t trial) (verify.Result, error) {
	asItWas := func(file string) (string, bool) {
		text, ok := f.scripts[file]
		return text, ok
	}
	e := editsOf(t, asItWas, f.read)
	checks := without(e.checks, e.mixed) // what those held before is not known
	addEvidence(&f.Evidence, t, checks, nil)
	result := compare(t.check.command, t.before, t.after)
	w := lostTests(t, e)
	if cut := without(e.cut, e.mixed); w == nil && len(cut) > 0 {
		w = &weakening{files: cut, reason: "it does less than it did"}
	}
	if result.Failed() || w == nil || !f.verifier.Strict {
		return result, nil
	}
	allowed, err := f.adviser.allows(ctx, "", *w, "In "+text.List(w.files)+": "+w.reason)
	if err != nil || allowed {
		return result, err
	}
	return w.refusal(), nil
}

func (f *Folder) read(file string) (string, bool) {
	text, err := textfile.Read(filepath.Join(f.dir, file))
	return text, err == nil
}

// readAndKeep returns a reader of the folder that, if keep is set, remembers what it has read.
func (f *Folder) readAndKeep(keep bool) reader {
	return func(file string) (string, bool) {
		text, ok := f.read(file)
		if ok && keep {
			f.scripts[file] = text
		}
		return text, ok
	}
}
