package app

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/batch/publish"
	"github.com/muster/muster/internal/files/ondisk"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/isolated"
)

// partVerifier runs the project's check on the parts of a batch. It sets nothing up until a tree needs it, and must be closed.
type partVerifier struct {
	project *Project
	pub     *publisher
	notify  func(string)
	// settings stands for all that a verdict depends on, beside the files.
	settings string
	// passed is kept in the run's folder, and failed only for this process.
	passed, failed map[string]publish.Verdict

	// workspace starts from onDisk, which is base as a checkout has it.
	workspace    *isolated.Workspace
	base, onDisk string
}

func (p *Project) newPartVerifier(pub *publisher, notify func(string)) *partVerifier {
	c := p.opts.Config
	settings, _ := json.Marshal([]any{c.Verify, c.Workspace, p.commands.Detected}) // it is plain data
	return &partVerifier{
		project:  p,
		pub:      pub,
		notify:   notify,
		settings: string(settings),
		passed:   runs.PassedParts[publish.Verdict](pub.run),
		failed:   map[string]publish.Verdict{},
	}
}

// partCheck names the project's commands, or is "" if it has none.
func (p *Project) partCheck() string {
	return strings.Join(p.commands.Verifier(runs.Run{}, nil).Commands(), ", and ")
}

// verify is [publish.Options.Verify].
func (v *partVerifier) verify(ctx context.Context, base, tree string) (publish.Verdict, error) {
	if v.project.partCheck() == "" {
		return publish.Verdict{Verify: changeset.VerifyNone}, nil
	}
	key := text.Digest(v.settings, tree)
	if verdict, ok := v.passed[key]; ok {
		return verdict, nil
	}
	if verdict, ok := v.failed[key]; ok {
		return verdict, nil
	}
	verdict, err := v.judge(ctx, base, tree)
	if err != nil {
		return verdict, err
	}
	if verdict.Verify == changeset.VerifyFailed {
		v.failed[key] = verdict
		return verdict, nil
	}
	v.passed[key] = verdict
	return verdict, runs.SavePassedParts(v.pub.run, v.passed)
}

func (v *partVerifier) judge(ctx context.Context, base, tree string) (verdict publish.Verdict, err error) {
	if base != v.base {
		if err := v.useBase(ctx, base); err != nil {
			return verdict, err
		}
	}
	commit, err := v.pub.Store.AsCheckedOut(ctx, v.onDisk, base, tree)
	if err != nil {
		return verdict, err
	}
	if record := v.pub.record; v.hasPassedAsBatch(ctx, commit) {
		return v.clean(publish.Verdict{Verify: record.Verify, Evidence: record.Confirmed.Evidence}), nil
	}
	if v.workspace == nil {
		if err := v.open(ctx); err != nil {
			return verdict, err
		}
	}
	result, evidence, err := v.workspace.VerifyAlone(ctx, commit)
	verdict = publish.Verdict{Verify: result.Verdict, Evidence: evidence}
	if result.Failed() {
		verdict.Failure = result.Headline()
	}
	return v.clean(verdict), err
}

func (v *partVerifier) clean(verdict publish.Verdict) publish.Verdict {
	return text.MapStrings(verdict, v.project.commands.Redact)
}

// hasPassedAsBatch reports whether commit has the very files with which the whole batch has passed.
func (v *partVerifier) hasPassedAsBatch(ctx context.Context, commit string) bool {
	record := v.pub.record
	if record.Verify != changeset.VerifyPassed || record.Confirmed.Tip != record.Tip {
		return false
	}
	differing, err := v.pub.Store.ChangedPaths(ctx, record.Tip, commit)
	return err == nil && len(differing) == 0
}

// useBase works out the files of a checkout of base. It starts from the user's, which have those of the submodules.
func (v *partVerifier) useBase(ctx context.Context, base string) error {
	if err := v.close(); err != nil {
		return err
	}
	start := v.pub.record.Start
	if start == "" {
		now, err := v.pub.Store.Snapshot(ctx)
		if err != nil {
			return err
		}
		start = now.Commit
	}
	onDisk, err := v.pub.Store.AsCheckedOut(ctx, start, start, base)
	if err != nil {
		return err
	}
	v.base = base
	v.onDisk = onDisk
	return nil
}

// folder has the record of the workspace, so that the run's own is left alone.
func (v *partVerifier) folder() string { return filepath.Join(v.pub.run.Dir, "parts") }

func (v *partVerifier) open(ctx context.Context) error {
	p := v.project
	gate := p.newGate()
	if err := p.approveVerify(ctx, gate); err != nil {
		return err
	}
	if p.unverified != "" && v.pub.record.Verify == changeset.VerifyPassed {
		return errors.New(p.unverified)
	}
	run := v.pub.run
	run.Dir = v.folder()
	if err := errors.Join(ondisk.RemoveAll(run.Dir), os.MkdirAll(run.Dir, 0o700)); err != nil {
		return err
	}
	record := delivery.Record{Store: v.pub.record.Store, Start: v.onDisk, Tip: v.onDisk, Head: v.base}
	if err := delivery.Create(run, record); err != nil {
		return err
	}
	cfg := p.isolatedConfig(ctx, run, gate, changeset.Host{Notify: v.notify})
	cfg.Verifier.AtEnd = true // so that no baseline runs beside this
	var err error
	v.workspace, err = isolated.Open(ctx, cfg)
	return err
}

// close leaves the folder, since it has the logs.
func (v *partVerifier) close() error {
	if v.workspace == nil {
		return nil
	}
	workspace := v.workspace
	v.workspace = nil
	return workspace.Release()
}
