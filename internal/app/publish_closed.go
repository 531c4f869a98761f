package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/batch/carry"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
)

// This file keeps a batch from paying for work that no open pull request would take.

// closedItems returns, by item, the address of its pull request if a person has closed that.
func (s *Session) closedItems(ctx context.Context, items []batch.Item) (_ map[string]string, err error) {
	if !s.opts.Publish.PR {
		return nil, nil
	}
	p, err := openPublisher(ctx, s.opts, runs.Run{Project: s.opts.Dir}, func(line string) { s.opts.Log.Info().Msg(line) })
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, p.change.Close()) }()
	return p.Closed(ctx, items)
}

// checkRedo refuses to redo an item whose pull request is closed.
func (s *Session) checkRedo(ctx context.Context, b *newBatch) error {
	redone := slices.DeleteFunc(slices.Clone(b.amendments), func(a carry.Amendment) bool { return a.Drop })
	if len(redone) == 0 {
		return nil
	}
	closed, err := s.closedItems(ctx, b.Items)
	for _, a := range redone {
		if address, ok := closed[a.Item]; ok {
			return fmt.Errorf("the pull request of %s is closed, so new work on it would go nowhere; reopen %s, and run this again", a.Item, address)
		}
	}
	return err
}

// setAsideClosed has this process leave the items of closed pull requests alone. It returns a notice for each pull request.
func (s *Session) setAsideClosed(ctx context.Context, work *carry.Work, items []batch.Item) (notices []string) {
	closed, err := s.closedItems(ctx, items)
	if err != nil {
		return []string{"muster cannot tell which pull requests are closed, so it does their items too: " + err.Error()}
	}
	byAddress := map[string][]string{}
	for _, item := range items {
		address, ok := closed[item.Name]
		earlier := work.Items[item.Name]
		if ok && (earlier == nil || !earlier.Dropped()) {
			work.SetAside(item.Name, "Its pull request is closed.")
			byAddress[address] = append(byAddress[address], item.Name)
		}
	}
	for _, address := range slices.Sorted(maps.Keys(byAddress)) {
		notices = append(notices, fmt.Sprintf("%s is closed; reopen it to go on, and until then no work is done on %s", address, text.List(byAddress[address])))
	}
	return notices
}

// noteNothingOpen rewords a result if no pull request is open although items were dropped or closed. closed is from the publication.
func noteNothingOpen(result *orchestrator.Result, closed map[string]string) {
	isLive := func(p orchestrator.Part) bool { return p.State == orchestrator.PullOpen || p.Problem != "" }
	var dropped []string
	for _, item := range result.Items {
		if item.Status == orchestrator.ItemDropped {
			dropped = append(dropped, item.Item)
		}
	}
	if len(closed)+len(dropped) == 0 || slices.ContainsFunc(result.Parts, isLive) {
		return
	}
	var left []string
	if len(closed) > 0 {
		left = append(left, "left in closed pull requests, which go on if you reopen them: "+text.List(slices.Sorted(maps.Keys(closed))))
	}
	if len(dropped) > 0 {
		left = append(left, "dropped, which muster resume --redo ITEM takes back: "+text.List(dropped))
	}
	result.Notices = slices.Concat([]string{"no pull request is open"}, left, result.Notices)
	result.Summary += " No pull request is open; " + strings.Join(left, "; ") + "."
	result.Changes = result.Changes[:0] // they have gone nowhere
	result.Delivery = ""
}
