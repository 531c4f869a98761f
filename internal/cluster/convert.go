package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/landing"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// This file keeps the real content of filtered files off the remote and the engine. Commits are converted on
// their way. Any text may quote such a file, so a machine that can read them encrypts all that it sends.

// convert replaces each commit by its other form, and returns the new ones.
func convert(ctx context.Context, other func(context.Context, string) (string, error), commits ...*string) ([]string, error) {
	var converted []string
	for _, commit := range commits {
		id, err := other(ctx, *commit)
		if err != nil {
			return nil, err
		}
		*commit = id
		converted = append(converted, id)
	}
	return converted, nil
}

// commits returns the places where s names a commit. No copy of s shares them.
func (s *stage) commits() []*string {
	t := &s.Task
	commits := []*string{&t.Head, &t.Files, &t.Given, &t.Began, &t.Clean.Base, &t.Clean.Commit, &s.Shelved.Base, &s.Shelved.Commit}
	t.Absorbed = slices.Clone(t.Absorbed)
	for i := range t.Absorbed {
		commits = append(commits, &t.Absorbed[i].Base, &t.Absorbed[i].Commit)
	}
	return commits
}

// commitsOf returns the places where a record from [queueState] names a commit.
func commitsOf(r *delivery.Record) []*string {
	return []*string{&r.Tip, &r.Start, &r.Good, &r.Confirmed.Tip}
}

func (l link) seal(v any) (string, error) {
	data, err := json.Marshal(v)
	return l.converter.Seal(string(data)), err
}

// unseal sets v to what was sealed, unless that is empty.
func (l link) unseal(sealed string, v any) error {
	if sealed == "" {
		return nil
	}
	data, whole := l.converter.Unseal(sealed)
	if whole {
		return json.Unmarshal([]byte(data), v)
	}
	if lack := l.converter.Lack(); lack != nil {
		return fmt.Errorf("a part of the batch is encrypted, and this machine %s; set the filter up here, or use only machines that have it", l.withoutSecrets(lack))
	}
	return errors.New("an encrypted part of the batch's data is damaged")
}

// reveal decrypts the workers' errors in a text from the engine.
func (l link) reveal(text string) string {
	text, _ = l.converter.Unseal(text) // what cannot be read stays as it is
	return text
}

// sealJob encrypts the results of earlier items, and the settings if any of them comes from an encrypted file.
// The rest is the user's own words, which a worker without the filter needs too.
func (l link) sealJob(j *job) error {
	if !l.converter.Seals() {
		return nil
	}
	var err error
	if len(j.Earlier) > 0 {
		j.SealedEarlier, err = l.seal(j.Earlier)
		j.Earlier = nil
	}
	if err == nil && slices.ContainsFunc(j.Settings.sources, l.converter.Hides) {
		j.SealedSettings, err = l.seal(j.Settings)
		j.Settings = settings{}
	}
	return err
}

// withoutOutput drops what a record has of the check's output, if that may quote an encrypted file. The lander then finds it again.
func (l link) withoutOutput(r delivery.Record) delivery.Record {
	if !l.converter.Seals() {
		return r
	}
	r.Confirmed = delivery.Confirmed{}
	if r.Failure != "" {
		r.Failure = ""
		r.Verify = ""
	}
	return r
}

// withholdUnfiltered fails a turn that has written a file whose filter this machine lacks. That file stays here, and so
// do the events from the given one on, which have its text. Their cost and the turn's other edits still travel.
func (r *replica) withholdUnfiltered(ctx context.Context, s *stage, pushedEvents int) error {
	trial := *s
	_, err := convert(ctx, r.converter.ToRemote, trial.commits()...)
	unfiltered, ok := errors.AsType[*gitstore.UnfilteredError](err)
	if !ok {
		return err
	}
	change := landing.Change{Base: s.Task.Head, Commit: s.Task.Files}
	if change.Base == change.Commit && s.Shelved.Commit != "" {
		change = s.Shelved
	}
	patch, err := r.keepHere(ctx, s.Agent, change)
	if err != nil {
		return err
	}
	change.Commit, err = r.converter.WithoutUnfiltered(ctx, change.Base, change.Commit)
	if err != nil {
		return err
	}

	reason := fmt.Sprintf("the worker %s lacks the git filter %s, so it did not push its change to %s, and keeps that in %s; set the filter up there, and resume with --retry-failed",
		r.node.Name, unfiltered.Filter, text.List(unfiltered.Paths), patch)
	events := append(slices.Clip(s.Events[:pushedEvents]), costsOnly(s.Agent, s.Events[pushedEvents:])...)
	report := &orchestrator.Report{Status: workers.Failed, Reason: reason}
	events = append(events, orchestrator.Event{Type: orchestrator.EventAgentFinished, Agent: s.Agent, Report: report})
	item := &orchestrator.ItemResult{Status: orchestrator.ItemFailed, Files: []string{}, Reason: reason}
	*s = stage{Turn: s.Turn, transcript: transcript{Events: events, Notices: s.Notices, Item: item}}
	if change.Commit != change.Base {
		s.Shelved = change
	}
	return nil
}

// costsOnly returns the start of a turn's agent, and what it and its own workers used.
func costsOnly(agent string, events []orchestrator.Event) []orchestrator.Event {
	var kept []orchestrator.Event
	for _, e := range events {
		switch {
		case e.Type == orchestrator.EventAgentStarted && e.Agent == agent:
			kept = append(kept, e)
		case e.Usage != nil:
			kept = append(kept, orchestrator.Event{Time: e.Time, Type: orchestrator.EventUsage, Agent: agent, Usage: e.Usage, Request: e.Request})
		}
	}
	return kept
}

// keepHere saves a change as a patch in the node's state folder, and returns its path.
func (r *replica) keepHere(ctx context.Context, agent string, change landing.Change) (string, error) {
	var patch strings.Builder
	if err := r.store.Patch(ctx, &patch, change.Base, change.Commit); err != nil {
		return "", err
	}
	path := filepath.Join(string(r.node.state()), "withheld", r.ref.Batch+"-"+agent+".patch")
	return path, writePrivate(path, patch.String())
}
