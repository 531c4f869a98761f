package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/isolated"
)

// Land merges and verifies one round. All that it decides is one atomic push that expects the round
// before, so a round that is asked for twice has one effect and one answer.
func (n *Node) Land(ctx context.Context, l Landing) (out Landed, err error) {
	err = n.with(ctx, l.Ref, func(p *place) error {
		p.landing.Lock()
		defer p.landing.Unlock()
		if out, err = p.land(ctx, l); errors.Is(err, gitstore.ErrMoved) {
			out, err = p.land(ctx, l)
		}
		return err
	})
	if err != nil {
		return out, errors.New(n.problem(err))
	}
	n.Log.Info().Str("batch", l.Batch).Int("items", len(l.Entries)).Int("returned", len(out.Returned)).Msg("round")
	return out, nil
}

func (p *place) land(ctx context.Context, l Landing) (Landed, error) {
	refs, err := p.fetch(ctx, refTip, refLedger, refItems)
	if err != nil {
		return Landed{}, err
	}
	if refs[refLedger] == "" {
		return Landed{}, errGone
	}
	last, err := unpack[round](ctx, p.link, refs[refLedger])
	switch {
	case err != nil:
		return Landed{}, err
	case last.Previous == l.Ledger && last.Job == l.Job:
		return Landed{refs[refLedger], last.Record.Tip, last.Returned}, nil
	case refs[refLedger] != l.Ledger:
		return Landed{}, errors.New("the batch's ledger has moved past this round")
	}
	if err := p.ready(ctx); err != nil {
		return Landed{}, err
	}
	r := &round{Previous: l.Ledger, Job: l.Job}
	moves, err := p.decide(ctx, l, last.Record, refs, r)
	var commit string
	if err == nil {
		r.Time, r.Record, r.Notices = time.Now().UTC(), landed(p.lander.Record()), slices.Concat(l.Notices, p.notices.take())
		with := []string{l.Ledger, r.Record.Tip}
		for _, e := range r.Ended {
			with = append(with, e.Stage)
		}
		commit, err = p.pack(r, with...)
	}
	if err == nil {
		err = p.push(ctx, append(moves, gitstore.Move{Name: refLedger, Old: l.Ledger, New: commit}, gitstore.Move{Name: refTip, New: r.Record.Tip, Force: true})...)
	}
	if err != nil {
		p.dropLander() // its tip is not the batch's
		return Landed{}, err
	}
	p.sawTip(r.Record.Tip)
	return Landed{commit, r.Record.Tip, r.Returned}, nil
}

// decide fills in r, and returns what becomes of the entries' refs.
func (p *place) decide(ctx context.Context, l Landing, from delivery.Record, refs map[string]string, r *round) (moves []gitstore.Move, err error) {
	if p.lander == nil || p.lander.Record().Tip != from.Tip {
		p.dropLander()
		p.lander = p.workspace(isolated.Config{Verifier: p.verifier, Draft: delivery.Draft(p.store, p.run, from)})
	}
	var offers []*stage
	r.Ended = make([]ended, 0, len(l.Entries))
	for _, entry := range l.Entries {
		e, s := ended{Entry: entry, Stage: refs[refStage(entry.Agent)]}, new(stage)
		if e.Stage != "" {
			if s, err = unpack[stage](ctx, p.link, e.Stage); err != nil {
				return nil, err
			}
		}
		if s.Item != nil {
			e.Problem = "" // it got through after all
		} else if e.Problem == "" {
			return nil, fmt.Errorf("the work of %s is not on the remote", e.Agent)
		}
		if s.Submission != nil {
			offers = append(offers, s)
			continue
		}
		if r.Ended = append(r.Ended, e); e.Stage != "" {
			moves = append(moves, gitstore.Move{Name: refStage(e.Agent), Force: true})
		}
	}
	answers, err := p.submit(ctx, offers)
	for i, answer := range answers {
		s, move := offers[i], gitstore.Move{Name: refStage(offers[i].Agent), Force: true}
		if answer.Outcome == changeset.Landed {
			r.Ended = append(r.Ended, ended{Entry: Entry{Turn: s.Turn}, Stage: refs[move.Name], Landing: &answer})
		} else {
			record := p.lander.Record()
			s.reopen()
			s.Task, s.Shelved, r.Returned = record.Tasks[s.Agent], record.Shelved[s.Agent], append(r.Returned, s.Index)
			var packErr error
			move.New, packErr = p.pack(s, s.commits()...)
			err = cmp.Or(err, packErr)
		}
		moves, err = append(moves, move), cmp.Or(err, p.lander.Update(func(r *delivery.Record) { forget(r, s.Agent) }))
	}
	if r.Settled = l.Settle; err == nil && l.Settle && (p.writes || p.verifier.Always) {
		_, err = p.lander.Settle(ctx) // the verdict is in the record
	}
	return moves, err
}

// submit hands the changes to the landing queue together.
func (p *place) submit(ctx context.Context, offers []*stage) ([]changeset.Landing, error) {
	if len(offers) == 0 {
		return nil, nil
	}
	// The baseline's verification is the workspace's own, and must not outlast the round.
	defer context.AfterFunc(ctx, p.lander.Stop)()
	release := p.lander.Gather(ctx, len(offers))
	answers := make([]changeset.Landing, len(offers))
	group, ctx := errgroup.WithContext(ctx)
	for i, s := range offers {
		group.Go(func() (err error) {
			defer release()
			if err = p.lander.Update(func(r *delivery.Record) { r.Tasks[s.Agent] = s.Task }); err == nil {
				answers[i], err = p.lander.Claim(changeset.Claim{Agent: s.Agent, Writes: true, Resumed: true}).Submit(ctx, *s.Submission)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return answers, nil
}

func (p *place) dropLander() {
	if p.lander != nil {
		_, _ = p.lander.Finish(context.Background(), false) // it only lets go of slots
		p.lander = nil
	}
}
