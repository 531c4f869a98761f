// Package inplace is the workspace in which writers edit one folder directly, one at a time.
//
// It measures and verifies each change, but takes none back: it cannot tell a worker's
// edit from one that the user made at the same moment. The edits outlive the process
// by themselves, and a log does the same for the account of who made them.
package inplace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/workspace/judge"
	"github.com/muster/muster/internal/workspace/verify"
)

// Workspace implements [changeset.Workspace] for one folder.
type Workspace struct {
	*ledger
	verifier verify.Verifier
	judge    *judge.Folder
	notify   func(string) // may be nil
	// owners are the agents whose own workers this workspace serves, innermost first.
	owners []string
	// turn is held by the writer at work.
	turn *semaphore.Weighted
}

// New returns the workspace for dir. It keeps its measurements and copies of files in scratch, and goes
// on from those of an earlier process. Without any, it does nothing until a writer opens a slot.
func New(dir, scratch string, verifier verify.Verifier) *Workspace {
	t := &tree{dir: dir, spoolDir: scratch, files: map[string]*version{}}
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if info, err := stream.Stat(); err == nil {
			t.streams = append(t.streams, info)
		}
	}
	w := &Workspace{ledger: newLedger(t), verifier: verifier, turn: semaphore.NewWeighted(1)}
	w.Advise(judge.Advisers{})
	return w
}

// Advise says, before any other call, who can tell what the user meant.
func (w *Workspace) Advise(advisers judge.Advisers) {
	w.notify = advisers.Notify
	w.judge = judge.NewFolder(w.verifier, w.tree.dir, advisers)
}

// Recheck verifies the folder afresh, with the edits of an earlier run in it.
func (w *Workspace) Recheck(ctx context.Context) (changeset.Recheck, error) {
	defer w.Close()
	if err := w.restore(); err != nil {
		return changeset.Recheck{}, err
	}
	if err := w.lockTree(ctx); err != nil {
		return changeset.Recheck{}, err
	}
	d := w.delivery()
	result, err := w.judge.Verify(ctx, d.Files)
	return changeset.Recheck{Settled: changeset.Landing{Verify: result.Verdict, Feedback: result.Failure}, Delivery: d}, err
}

func (w *Workspace) delivery() changeset.Delivery {
	d := changeset.Delivery{Files: w.tree.describe(w.total)}
	if w.ended != nil {
		d.Files = w.ended.Files
	}
	if len(d.Files) > 0 {
		d.To = "working tree"
	}
	return d
}

// InCopy is [New], without verification, for a checkout that a resumed run makes anew.
func InCopy(dir, scratch string) *Workspace {
	w := New(dir, scratch, verify.Verifier{})
	w.tree.copied = true
	return w
}

// Recorded reports whether the run has used this kind of workspace.
func (w *Workspace) Recorded() bool {
	_, err := os.Stat(filepath.Join(w.tree.spoolDir, LogFile))
	return err == nil
}

// FollowUp says, before any other call, that a finished run has got a new message.
// Finish then reports only what changes from now on.
func (w *Workspace) FollowUp() { w.followUp = true }

// Claim implements [changeset.Workspace].
func (w *Workspace) Claim(c changeset.Claim) changeset.Slot {
	s := &slot{w: w, claim: c}
	// The writer whose edits are half done goes first, if it can. Open reports the error.
	if c.Resumed && c.Writes && w.restore() == nil {
		if t, _ := w.task(c.Agent); t.Busy {
			s.hasTurn = w.turn.TryAcquire(1)
		}
	}
	return s
}

// Settle implements [changeset.Workspace]. No writer may be at work.
func (w *Workspace) Settle(ctx context.Context) (changeset.Landing, error) {
	if err := w.restore(); err != nil {
		return changeset.Landing{}, err
	}
	if w.ended != nil && w.ended.Verify != "" {
		return changeset.Landing{Verify: w.ended.Verify}, nil
	}
	if !w.used && !w.verifier.Always {
		return changeset.Landing{Verify: changeset.VerifyNone}, nil
	}
	if err := w.lockTree(ctx); err != nil {
		return changeset.Landing{}, err
	}
	defer w.unlockTree()
	if len(w.held) > 0 {
		if err := w.commit(entry{Released: w.held}); err != nil {
			return changeset.Landing{}, err
		}
	}
	if err := w.refresh(ctx); err != nil {
		return changeset.Landing{}, err
	}
	landing := changeset.Landing{Verify: w.last.Verdict}
	if len(w.judge.Evidence.Lines()) > 0 {
		landing.Evidence = new(w.judge.Evidence)
	}
	if !w.reported && !w.told {
		w.told = w.last.Failed()
		landing.Feedback = w.last.Failure
	}
	return landing, nil
}

// Finish implements [changeset.Workspace]. The edits are in place already, whatever deliver says,
// but with it the run is over, and only the list of its files is kept.
func (w *Workspace) Finish(ctx context.Context, deliver bool) (d changeset.Delivery, err error) {
	defer w.Close()
	if err := w.restore(); err != nil {
		return d, err
	}
	d = w.delivery()
	if w.ended != nil {
		d.Dependencies = w.ended.Dependencies
	} else if len(d.Files) > 0 {
		d.Dependencies, err = w.resolver.added(ctx)
	}
	if deliver && w.used {
		err = errors.Join(err, w.end(ending{Files: d.Files, Verify: w.last.Verdict, Dependencies: d.Dependencies}))
	}
	return d, err
}

// refresh is verify after a scan for changes that no writer made, such as the user's.
func (w *Workspace) refresh(ctx context.Context) error {
	if w.used && w.verifier.Active() {
		if err := w.measure(ctx, entry{}); err != nil {
			return err
		}
	}
	return w.verify(ctx)
}

// verify brings w.last up to date.
func (w *Workspace) verify(ctx context.Context) error {
	if !w.stale {
		return nil
	}
	result, err := w.judge.Verify(ctx, w.tree.describe(w.total))
	if err != nil {
		return err
	}
	if w.used && w.verifier.Active() {
		// What the command left behind is charged to nobody.
		if err := w.measure(ctx, entry{Verdict: result.Verdict, Failure: result.Failure}); err != nil {
			return err
		}
	}
	w.last = result
	w.stale = false
	return nil
}

// measure commits e with the changes since the last scan.
func (l *ledger) measure(ctx context.Context, e entry) error {
	l.scanning.Lock()
	defer l.scanning.Unlock()
	files, err := l.tree.scan(ctx)
	if err != nil {
		return fmt.Errorf("measure the changes in %s: %w", l.tree.dir, err)
	}
	e.Files = files
	if len(files) == 0 {
		e.Charged = nil
	}
	return l.commit(e)
}
