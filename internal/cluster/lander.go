package cluster

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/isolated"
	"github.com/muster/muster/internal/workspace/judge"
)

// Land merges and verifies one round. All that it decides is one move of the ledger that expects the round
// before, so a round that is asked for twice has one effect and one answer. The error may be a [Refusal].
func (n *Node) Land(ctx context.Context, l Landing) (Landed, error) {
	var out Landed
	err := n.serveAsLander(ctx, l.Ref, func(r *replica) (err error) {
		r.landing.Lock()
		defer r.landing.Unlock()
		out, err = r.land(ctx, l)
		if errors.Is(err, gitstore.ErrMoved) { // another lander has pushed this round, so the next try only reads it
			out, err = r.land(ctx, l)
		}
		return err
	})
	if err != nil {
		return out, err
	}
	n.Log.Info().Str("batch", l.Batch).Int("items", len(l.Entries)).Int("returned", len(out.Returned)).Msg("round")
	return out, nil
}

func (r *replica) land(ctx context.Context, l Landing) (Landed, error) {
	refs, err := r.fetchRequired(ctx, refLedger, refTip, refItems)
	if err != nil {
		return Landed{}, err
	}
	last, err := read[round](ctx, r.link, refs[refLedger])
	if err != nil {
		return Landed{}, err
	}
	if last.Previous == l.Ledger && last.Job == l.Job { // this round is on the remote already
		return last.landed(refs[refLedger]), r.push(ctx, last.sequel(refs)...)
	}
	if refs[refLedger] != l.Ledger {
		return Landed{}, errors.New("the batch's ledger has moved past this round")
	}
	if err := r.prepare(ctx); err != nil {
		return Landed{}, err
	}
	if _, err := convert(ctx, r.converter.FromRemote, commitsOf(&last.Record)...); err != nil {
		return Landed{}, err
	}
	if err := r.openLander(ctx, last.Record); err != nil {
		return Landed{}, err
	}

	next := &openRound{
		replica: r,
		refs:    refs,
		round:   round{Previous: l.Ledger, Job: l.Job, Settled: l.Settle, Notices: l.Notices},
	}
	out, err := next.decide(ctx, l)
	if err != nil {
		r.closeLander() // its tip is not the batch's
		return Landed{}, err
	}
	r.sawTip(out.Tip)
	return out, nil
}

// openLander makes sure that the lander's workspace stands where the ledger does.
func (r *replica) openLander(ctx context.Context, from delivery.Record) error {
	if r.lander != nil && r.lander.Record().Tip == from.Tip {
		return nil
	}
	r.closeLander()
	if err := r.checkVerifyPrograms(ctx); err != nil {
		return err
	}
	run := r.run
	run.Dir = filepath.Join(run.Dir, "lander")
	advisers := judge.Advisers{Host: changeset.Host{Request: func() string { return r.job.Batch.Prompt }}, ManyTasks: true}
	var err error
	r.lander, err = r.openWorkspace(isolated.Config{Run: run, Verifier: r.verifier, Advisers: advisers, DeliversElsewhere: true}, from)
	return err
}

func (r *replica) closeLander() {
	if r.lander != nil {
		_ = r.lander.Release() // it only unlocks files
		r.lander = nil
	}
}

// openRound is a round that is being decided.
type openRound struct {
	*replica
	round round
	// refs are those that the round began with.
	refs map[string]string
}

// decide settles what becomes of the entries, and pushes the round.
func (o *openRound) decide(ctx context.Context, l Landing) (Landed, error) {
	waiting, err := o.takeEntries(ctx, l.Entries)
	if err != nil {
		return Landed{}, err
	}
	waiting, err = o.deferContested(ctx, waiting, l.Contests)
	if err != nil {
		return Landed{}, err
	}
	if len(waiting) > 0 {
		if err := o.judge(ctx, waiting); err != nil {
			return Landed{}, err
		}
	}
	if o.round.Settled && (o.items.Writes || o.verifier.Always) {
		if _, err := o.lander.Settle(ctx); err != nil { // the verdict is in the record
			return Landed{}, err
		}
	}
	return o.pushRound(ctx)
}

// takeEntries ends the turns that need no verdict, and returns the stages of the others.
func (o *openRound) takeEntries(ctx context.Context, entries []Entry) (waiting []*stage, err error) {
	for _, entry := range entries {
		s, err := o.readStage(ctx, entry.Turn, o.refs[refStage(entry.Agent)])
		switch {
		case err != nil:
			return nil, err
		case s.Submission != nil:
			waiting = append(waiting, s)
		case s.Item != nil: // even if the entry says that no worker got that far
			o.end(Entry{Turn: entry.Turn}, transcript{})
		case entry.Problem != "":
			o.end(entry, transcript{})
		default:
			return nil, fmt.Errorf("the work of %s is not on the remote", entry.Agent)
		}
	}
	return waiting, nil
}

// judge submits the stages' changes to the landing queue, and gives each turn its verdict.
func (o *openRound) judge(ctx context.Context, waiting []*stage) error {
	if err := o.lander.Ready(ctx); err != nil {
		return err
	}
	var agents []string
	var submissions []isolated.Pending
	tasks := map[string]delivery.Task{}
	for _, s := range waiting {
		agents = append(agents, s.Agent)
		submissions = append(submissions, isolated.Pending{Agent: s.Agent, Submission: *s.Submission})
		tasks[s.Agent] = s.Task
	}
	if err := o.lander.ImportTasks(tasks); err != nil {
		return err
	}
	verdicts, err := o.lander.SubmitTogether(ctx, submissions)
	if err != nil {
		return err
	}
	exports, err := o.lander.ExportTasks(agents...)
	if err != nil {
		return err
	}

	for i, s := range waiting {
		if verdicts[i].Outcome == changeset.Landed {
			err = o.finish(ctx, s, verdicts[i])
		} else if o.takeTurn(s, verdicts[i], exports[s.Agent].Task) {
			err = o.sendBack(ctx, s, exports[s.Agent])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// finish resumes a turn whose change has landed. That takes no model request, so the turn need not go back to a worker.
func (o *openRound) finish(ctx context.Context, s *stage, verdict changeset.Landing) error {
	var ending transcript
	item, err := o.items.Finish(ctx, app.ItemRun{Turn: s.Turn, Earlier: s.Events, Observe: ending.observe}, verdict)
	if err != nil {
		return err
	}
	item.Seconds = s.Seconds
	ending.Item = &item
	o.end(Entry{Turn: s.Turn}, ending)
	return nil
}

// sendBack leaves a turn for a worker to resume. The task now has the verdict, which the repeated submission gets.
func (o *openRound) sendBack(ctx context.Context, s *stage, judged isolated.Export) error {
	s.Submission = nil
	s.Task = judged.Task
	s.Shelved = judged.Shelved
	commit, err := o.writeStage(ctx, *s)
	if err != nil {
		return err
	}
	o.round.Returned = append(o.round.Returned, s.Index)
	o.round.SentBack = append(o.round.SentBack, sentBack{Agent: s.Agent, Old: o.refs[refStage(s.Agent)], New: commit})
	return nil
}

// end moves a turn's stage from its own ref into the ledger.
func (o *openRound) end(entry Entry, ending transcript) {
	o.round.Ended = append(o.round.Ended, endedTurn{Entry: entry, Stage: o.refs[refStage(entry.Agent)], Ending: ending})
}

func (o *openRound) pushRound(ctx context.Context) (Landed, error) {
	r := o.round
	r.Time = time.Now().UTC()
	r.Record = queueState(o.lander.Record())
	r.Notices = slices.Concat(r.Notices, o.notices.take())
	tips, err := convert(ctx, o.converter.ToRemote, commitsOf(&r.Record)...)
	if err != nil {
		return Landed{}, err
	}
	carried := append([]string{r.Previous}, tips...)
	for _, e := range r.Ended {
		carried = append(carried, e.Stage)
	}
	for _, s := range r.SentBack {
		carried = append(carried, s.New)
	}
	commit, err := o.write(r, carried...)
	if err != nil {
		return Landed{}, err
	}
	moves := []gitstore.Move{{Name: refLedger, Old: r.Previous, New: commit}}
	if err := o.push(ctx, append(moves, r.sequel(o.refs)...)...); err != nil {
		return Landed{}, err
	}
	return r.landed(commit), nil
}

// sequel returns the moves that bring refs in line with the round. A lander may die between the ledger's move and these,
// so the one that is asked again makes what is left. None is forced over newer work, however late it comes.
func (r round) sequel(refs map[string]string) []gitstore.Move {
	var moves []gitstore.Move
	if refs[refTip] != r.Record.Tip {
		moves = append(moves, gitstore.Move{Name: refTip, Old: refs[refTip], New: r.Record.Tip})
	}
	for _, s := range r.SentBack {
		if refs[refStage(s.Agent)] == s.Old {
			moves = append(moves, gitstore.Move{Name: refStage(s.Agent), Old: s.Old, New: s.New})
		}
	}
	for _, e := range r.Ended {
		if refs[refStage(e.Agent)] != "" {
			moves = append(moves, deletion(refStage(e.Agent)))
		}
	}
	return moves
}

// landed is the answer to a round that has been pushed as the commit ledger.
func (r round) landed(ledger string) Landed {
	return Landed{Ledger: ledger, Tip: r.Record.Tip, Returned: r.Returned, Contests: r.Contests, Deferred: r.Deferred}
}
