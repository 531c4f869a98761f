package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/batch/batchrun"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/landing"
	"github.com/muster/muster/orchestrator"
)

// version is that of all that a batch keeps on the remote. Version 1 is still read: see [stage.upgrade].
// Version 2 is today's without filters, and version 3 without codemods, which its workers would leave to a model.
const version = 4

// job is all of a submission that is too large or too private for the engine.
type job struct {
	Batch runs.Batch `json:"batch"`
	Turns []Turn     `json:"turns"`
	// Run has the choices of the command line, and Settings the configuration.
	Run      runs.Settings `json:"run"`
	Settings settings      `json:"settings"`
	// Head and Branch are what the submitter's files stood on.
	Head   string `json:"head,omitempty"`
	Branch string `json:"branch,omitempty"`
	// Earlier are the items that had ended before.
	Earlier []orchestrator.ItemResult `json:"earlier,omitempty"`
	// Filters are the project's git filters, if it has any.
	Filters *gitstore.Filters `json:"filters,omitempty"`
	// SealedSettings and SealedEarlier stand for the fields that may quote an encrypted file. See [link.sealJob].
	SealedSettings string `json:"sealed_settings,omitempty"`
	SealedEarlier  string `json:"sealed_earlier,omitempty"`
	// Made tells two submissions of the same work apart.
	Made time.Time `json:"made"`
}

// transcript is what a turn has to tell the submitter. It only grows.
type transcript struct {
	Events  []orchestrator.Event `json:"events"`
	Notices []notice             `json:"notices,omitempty"`
	// Item is set once the turn has ended.
	Item *orchestrator.ItemResult `json:"item,omitempty"`
}

// notice is the part of an [orchestrator.EventNotice] that travels.
type notice struct {
	Text    string `json:"text"`
	Lasting bool   `json:"lasting,omitempty"`
}

// observe keeps the notices, and the journaled events of the turn's agents.
// A pause is left out, since every stage is one, and so is a request's start, which the submitter would charge after a crash.
func (t *transcript) observe(e orchestrator.Event) {
	switch {
	case e.Type == orchestrator.EventNotice:
		t.addNotice(notice{Text: e.Text, Lasting: e.Lasting})
	case e.Type == orchestrator.EventAgentPaused, e.Type == orchestrator.EventRequest, e.Type == orchestrator.EventRefused:
	case e.Agent != "" && e.Seq > 0:
		t.Events = append(t.Events, e)
	}
}

// addNotice keeps each text once. It lasts if any of its copies does.
func (t *transcript) addNotice(n notice) {
	i := slices.IndexFunc(t.Notices, func(known notice) bool { return known.Text == n.Text })
	if i < 0 {
		t.Notices = append(t.Notices, n)
	} else if n.Lasting {
		t.Notices[i] = n
	}
}

// extend adds a later part of the transcript.
func (t *transcript) extend(later transcript) {
	t.Events = append(t.Events, later.Events...)
	for _, n := range later.Notices {
		t.addNotice(n)
	}
	if later.Item != nil {
		t.Item = later.Item
	}
}

// stage is a turn as far as it has come. Any worker can go on from it.
type stage struct {
	batchrun.Turn
	transcript
	Task delivery.Task `json:"task,omitzero"`
	// Submission is set while the change in Task waits for the lander's verdict. Seconds is how long the work on it took.
	Submission *changeset.Submission `json:"submission,omitempty"`
	Seconds    float64               `json:"seconds,omitempty"`
	// Shelved is a change that did not land.
	Shelved landing.Change `json:"shelved,omitzero"`
	// Nested says which of Task's edits the agent's own workers made, while they are under way.
	Nested string `json:"nested,omitempty"`
	// TailV1 is set only until [stage.upgrade].
	TailV1 []orchestrator.Event `json:"tail,omitempty"`
}

// forLander reports whether the turn has nothing left for a worker to do.
func (s *stage) forLander() bool { return s.Item != nil || s.Submission != nil }

func (s *stage) used() Amount { return amountOf(s.Events...) }

// round is one entry of the ledger.
type round struct {
	Previous string    `json:"previous,omitempty"`
	Job      string    `json:"job,omitempty"`
	Time     time.Time `json:"time"`
	// Record has the tip and its verdict.
	Record   delivery.Record `json:"record"`
	Ended    []endedTurn     `json:"ended,omitempty"`
	Returned []int           `json:"returned,omitempty"`
	SentBack []sentBack      `json:"sent_back,omitempty"`
	Contests []Contest       `json:"contests,omitempty"`
	Deferred []Deferral      `json:"deferred,omitempty"`
	// Settled is set in a submission's last round.
	Settled bool     `json:"settled,omitempty"`
	Notices []string `json:"notices,omitempty"`
}

// sentBack has the commits of a returned turn's stage, before and after its verdict.
type sentBack struct {
	Agent string `json:"agent"`
	Old   string `json:"old"`
	New   string `json:"new"`
}

// endedTurn is a turn that is over.
type endedTurn struct {
	Entry
	// Stage is the commit of its last stage, if it pushed any.
	Stage string `json:"stage,omitempty"`
	// Ending is what followed that stage once the change had landed.
	Ending transcript `json:"ending,omitzero"`
	// LandingV1 is the verdict, which version 1 had in place of Ending.
	LandingV1 *changeset.Landing `json:"landing,omitempty"`
}

// queueState returns the part of a record that the landing queue needs.
func queueState(r delivery.Record) delivery.Record {
	r.Confirmed.Merged = "" // it is a tree of this machine's
	return delivery.Record{Start: r.Start, Tip: r.Tip, Good: r.Good, Verify: r.Verify, Failure: r.Failure, Verifier: r.Verifier, Confirmed: r.Confirmed}
}

// envelope is the form of every stored value.
type envelope[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
	// Sealed, if set, stands for Data.
	Sealed string `json:"sealed,omitempty"`
}

// write stores v in a commit, encrypted if this machine reads encrypted files.
// A push of that commit also carries the commits in with, which must be in the remote's form.
func (l link) write(v any, with ...string) (commit string, err error) {
	if !l.converter.Seals() {
		return l.writeUnsealed(v, with...)
	}
	sealed, err := l.seal(v)
	if err != nil {
		return "", err
	}
	return l.writeEnvelope(envelope[any]{Version: version, Sealed: sealed}, with)
}

// writeUnsealed is write for what every worker must be able to read.
func (l link) writeUnsealed(v any, with ...string) (commit string, err error) {
	return l.writeEnvelope(envelope[any]{Version: version, Data: v}, with)
}

func (l link) writeEnvelope(e envelope[any], with []string) (commit string, err error) {
	data, err := json.Marshal(e)
	if err != nil {
		return "", err
	}
	return l.store.CommitData(data, with...)
}

func (l link) writeStage(ctx context.Context, s stage) (commit string, err error) {
	carried, err := convert(ctx, l.converter.ToRemote, s.commits()...)
	if err != nil {
		return "", err
	}
	return l.write(s, carried...)
}

// read returns the value in a commit. It refuses one of a newer version than this program's.
func read[T any](ctx context.Context, l link, commit string) (*T, error) {
	data, err := l.store.ReadData(ctx, commit)
	if err != nil {
		return nil, fmt.Errorf("read the batch's data: %w", err)
	}
	var stored envelope[T]
	err = json.Unmarshal(data, &stored)
	if stored.Version > version {
		return nil, errors.New("a newer muster-cluster works on this batch; upgrade this one")
	}
	if err != nil {
		return nil, fmt.Errorf("the batch's data in commit %s is damaged: %w", commit, err)
	}
	return &stored.Data, l.unseal(stored.Sealed, &stored.Data)
}

// readStage returns the stage of an open turn, which is empty if commit is "".
func (l link) readStage(ctx context.Context, t batchrun.Turn, commit string) (*stage, error) {
	return l.readEnded(ctx, &round{}, endedTurn{Entry: Entry{Turn: t}, Stage: commit})
}

// readEnded returns the whole of a turn that ended in the round r.
func (l link) readEnded(ctx context.Context, r *round, e endedTurn) (*stage, error) {
	if e.Stage == "" {
		return &stage{Turn: e.Turn}, nil
	}
	s, err := read[stage](ctx, l, e.Stage)
	if err != nil {
		return nil, err
	}
	s.upgrade(e.LandingV1, r.Time)
	s.extend(e.Ending)
	_, err = convert(ctx, l.converter.FromRemote, s.commits()...)
	return s, err
}
