package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// tally is how many of a turn's events a journal has, and what they cost.
type tally struct {
	events int
	used   Amount
}

// count sees every event of the journal, so that an import which was cut short goes on where it was.
func (f *follower) count(e orchestrator.Event) {
	if e.Agent == "" || e.Type == orchestrator.EventItem || e.Type == orchestrator.EventNotice {
		return
	}
	agent, _, _ := strings.Cut(e.Agent, ".")
	cost, t := amountOf([]orchestrator.Event{e}), f.imported[agent]
	f.imported[agent], f.spent = tally{t.events + 1, t.used.Plus(1, cost)}, f.spent.Plus(1, cost)
}

// importRounds brings the run up to the ledger.
func (f *follower) importRounds(ctx context.Context) error {
	refs, err := f.fetch(ctx, refLedger)
	if err != nil || refs[refLedger] == "" {
		return cmp.Or(err, errGone)
	}
	var rounds []*round
	for commit := refs[refLedger]; commit != f.ledger && commit != ""; commit = rounds[len(rounds)-1].Previous {
		r, err := unpack[round](ctx, f.link, commit)
		if err != nil {
			return err
		}
		rounds = append(rounds, r)
	}
	if len(rounds) == 0 {
		return nil
	}
	last := rounds[0]
	err = f.change.Update(func(r *delivery.Record) {
		r.Tip, r.Good, r.Verify, r.Failure, r.Verifier = last.Record.Tip, last.Record.Good, last.Record.Verify, last.Record.Failure, last.Record.Verifier
	})
	for _, r := range slices.Backward(rounds) {
		for _, notice := range r.Notices {
			if r.Job == f.saved.Job {
				f.notify(notice)
			}
		}
		for _, e := range r.Ended {
			if err == nil && f.open[e.Turn] {
				err = f.importEnded(ctx, r, e)
			}
		}
	}
	if err == nil {
		f.ledger, f.settled = refs[refLedger], last.Settled && last.Job == f.saved.Job
	}
	return err
}

func (f *follower) importEnded(ctx context.Context, r *round, e ended) (err error) {
	s := &stage{Turn: e.Turn}
	if e.Stage != "" {
		if s, err = unpack[stage](ctx, f.link, e.Stage); err != nil {
			return err
		}
	}
	item := *cmp.Or(s.Item, &orchestrator.ItemResult{Status: orchestrator.ItemFailed, Files: []string{}, Reason: e.Problem})
	if item.Patch = ""; s.Item == nil && s.Task.Files != s.Task.Head { // no worker got as far as shelving it
		s.Shelved.Base, s.Shelved.Commit = s.Task.Head, s.Task.Files
	}
	if s.Shelved.Commit != "" && item.Status == orchestrator.ItemFailed {
		if item.Patch, err = f.change.Keep(ctx, e.Agent, s.Shelved.Base, s.Shelved.Commit); err != nil {
			return err
		}
	}
	// The worker took the landing for granted, and named a patch of its own.
	for i := range s.Tail {
		t := &s.Tail[i]
		if t.Time = r.Time; t.Landing != nil && t.Agent == e.Agent {
			t.Landing = e.Landing
		} else if t.Report != nil && t.Agent == e.Agent && e.Landing != nil {
			t.Report.Verify = e.Landing.Verify
		}
	}
	if err := f.importEvents(s, slices.Concat(s.Events, s.Tail)); err != nil {
		return err
	}
	delete(f.open, e.Turn)
	return f.batch.Record(f.dispatcher, e.Turn, item)
}

// importStages adds what the turns that are still open have done and cost.
func (f *follower) importStages(ctx context.Context) error {
	refs, err := f.fetch(ctx, refItems)
	for t := range f.open {
		commit := refs[refStage(t.Agent)]
		if commit == "" || err != nil {
			continue
		}
		var s *stage
		if s, err = unpack[stage](ctx, f.link, commit); err == nil {
			s.Turn = t
			err = cmp.Or(f.importEvents(s, s.Events), f.batch.Record(f.dispatcher, t, orchestrator.ItemResult{Status: orchestrator.ItemPending, Files: []string{}}))
		}
	}
	return err
}

func (f *follower) importEvents(s *stage, events []orchestrator.Event) error {
	for _, notice := range s.Notices {
		f.notify(notice)
	}
	for _, e := range events[min(len(events), f.imported[s.Agent].events):] {
		if agent, _, _ := strings.Cut(e.Agent, "."); agent != s.Agent || !e.Whole() || e.Type == orchestrator.EventItem {
			return fmt.Errorf("the transcript of %s on the remote is damaged", s.Agent)
		}
		if err := f.dispatcher.Emit(e); err != nil {
			return err
		}
	}
	return nil
}

// importEarlier adds the items that ended while another machine followed the batch. Their transcripts are there.
func (f *follower) importEarlier(items []orchestrator.ItemResult) error {
	for _, item := range items {
		if known, _ := f.dispatcher.Item(item.Item); known.Agent == item.Agent {
			continue
		}
		used, _ := f.dispatcher.Agent(item.Agent)
		rest := item.Usage
		if used.Requests > 0 { // it was under way when this machine last looked
			rest = workers.Usage{}
		}
		report := &orchestrator.Report{Status: workers.Status(item.Status), Summary: item.Summary}
		for _, e := range []orchestrator.Event{
			{Type: orchestrator.EventAgentStarted, Task: &orchestrator.TaskInfo{Type: f.top.Name, Title: item.Item}},
			{Type: orchestrator.EventUsage, Usage: &rest},
			{Type: orchestrator.EventAgentFinished, Report: report},
			{Type: orchestrator.EventItem, Item: &item},
		} {
			e.Agent = item.Agent
			if err := f.dispatcher.Emit(e); err != nil {
				return err
			}
		}
	}
	return nil
}
