package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/landing"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// tally is how many of a turn's events a journal has, and what they cost.
type tally struct {
	events int
	used   Amount
}

// turnAgent returns the agent of the turn that an agent works for: itself, or the top of its tree.
func turnAgent(agent string) string {
	top, _, _ := strings.Cut(agent, ".")
	return top
}

// count sees every event of the journal, so that an import which was cut short goes on where it was.
func (f *follower) count(e orchestrator.Event) {
	if e.Agent == "" || e.Type == orchestrator.EventItem || e.Type == orchestrator.EventNotice {
		return
	}
	agent := turnAgent(e.Agent)
	cost := amountOf(e)
	t := f.imported[agent]
	f.imported[agent] = tally{events: t.events + 1, used: t.used.Plus(cost)}
	f.spent = f.spent.Plus(cost)
}

// importRounds brings the run up to the ledger.
func (f *follower) importRounds(ctx context.Context) error {
	refs, err := f.fetchRequired(ctx, refLedger)
	if err != nil {
		return err
	}
	var rounds []*round // those that have not been imported, newest first
	for commit := refs[refLedger]; commit != f.ledger && commit != ""; {
		r, err := read[round](ctx, f.link, commit)
		if err != nil {
			return err
		}
		rounds = append(rounds, r)
		commit = r.Previous
	}
	if len(rounds) == 0 {
		return nil
	}
	latest := rounds[0]
	if _, err := convert(ctx, f.converter.FromRemote, commitsOf(&latest.Record)...); err != nil {
		return err
	}
	err = f.change.Update(func(r *delivery.Record) {
		r.Tip = latest.Record.Tip
		r.Good = latest.Record.Good
		r.Verify = latest.Record.Verify
		r.Failure = latest.Record.Failure
		r.Verifier = latest.Record.Verifier
		r.Confirmed = delivery.Confirmed{Tip: latest.Record.Confirmed.Tip, Evidence: latest.Record.Confirmed.Evidence}
	})
	if err != nil {
		return err
	}
	for _, r := range slices.Backward(rounds) {
		if err := f.importRound(ctx, r); err != nil {
			return err
		}
	}
	f.ledger = refs[refLedger]
	f.settled = latest.Settled && latest.Job == f.saved.Job
	return nil
}

func (f *follower) importRound(ctx context.Context, r *round) error {
	if r.Job == f.saved.Job {
		for _, text := range r.Notices {
			f.notify(f.reveal(text))
		}
	}
	for _, e := range r.Ended {
		if !f.open[e.Turn] {
			continue
		}
		if err := f.importEnded(ctx, r, e); err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) importEnded(ctx context.Context, r *round, e endedTurn) error {
	s, err := f.readEnded(ctx, r, e)
	if err != nil {
		return err
	}
	item := orchestrator.ItemResult{Status: orchestrator.ItemFailed, Files: []string{}, Reason: e.Problem}
	shelved := s.Shelved
	if s.Item != nil {
		item = *s.Item
		item.Patch = "" // it names a file on a worker
	} else if s.Task.Files != s.Task.Head { // no worker got as far as shelving the edits
		shelved = landing.Change{Base: s.Task.Head, Commit: s.Task.Files}
	}
	if shelved.Commit != "" && item.Status == orchestrator.ItemFailed {
		item.Patch, err = f.change.Keep(ctx, e.Agent, shelved.Base, shelved.Commit)
		if err != nil {
			return err
		}
	}
	if err := f.importTranscript(e.Agent, s.transcript); err != nil {
		return err
	}
	delete(f.open, e.Turn)
	return f.batch.Record(f.dispatcher, e.Turn, item)
}

// importStages adds what the turns that are still open have done and cost.
func (f *follower) importStages(ctx context.Context) error {
	refs, err := f.fetch(ctx, refItems)
	if err != nil {
		return err
	}
	for t := range f.open {
		commit := refs[refStage(t.Agent)]
		if commit == "" {
			continue
		}
		s, err := f.readStage(ctx, t, commit)
		if err != nil {
			return err
		}
		if err := f.importTranscript(t.Agent, s.transcript); err != nil {
			return err
		}
		pending := orchestrator.ItemResult{Status: orchestrator.ItemPending, Files: []string{}}
		if err := f.batch.Record(f.dispatcher, t, pending); err != nil {
			return err
		}
	}
	return nil
}

// importTranscript adds a turn's notices to the journal, and those of its events that are not there yet.
func (f *follower) importTranscript(agent string, t transcript) error {
	for _, n := range t.Notices {
		if err := f.dispatcher.Emit(orchestrator.Event{Type: orchestrator.EventNotice, Text: n.Text, Lasting: n.Lasting}); err != nil {
			return err
		}
	}
	known := min(len(t.Events), f.imported[agent].events)
	for _, e := range t.Events[known:] {
		if turnAgent(e.Agent) != agent || !e.Whole() || e.Type == orchestrator.EventItem {
			return fmt.Errorf("the transcript of %s on the remote is damaged", agent)
		}
		if err := f.dispatcher.Emit(e); err != nil {
			return err
		}
	}
	return nil
}

// importEarlier adds the items that ended while another machine followed the batch. Their transcripts stay on that machine.
func (f *follower) importEarlier(items []orchestrator.ItemResult) error {
	for _, item := range items {
		if known, _ := f.dispatcher.Item(item.Item); known.Agent == item.Agent {
			continue
		}
		usage := item.Usage
		if used, _ := f.dispatcher.Agent(item.Agent); used.Requests > 0 { // it was under way when this machine last looked
			usage = workers.Usage{}
		}
		report := &orchestrator.Report{Status: workers.Status(item.Status), Summary: item.Summary}
		for _, e := range []orchestrator.Event{
			{Type: orchestrator.EventAgentStarted, Task: &orchestrator.TaskInfo{Type: f.top.Name, Title: item.Item}},
			{Type: orchestrator.EventUsage, Usage: &usage},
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
