package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/batch/batchrun"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/internal/workspace/delivery"
	"github.com/muster/muster/internal/workspace/gitstore"
	"github.com/muster/muster/internal/workspace/landing"
	"github.com/muster/muster/orchestrator"
)

// version is that of all that a batch keeps on the remote.
const version = 1

// The refs of a batch.
const (
	refStart  = "start"
	refJob    = "job"
	refTip    = "tip"
	refLedger = "ledger"
	refItems  = "items/"
)

func refPrefix(id string) string { return "refs/muster/" + id + "/" }

// refStage has a suffix, so that it does not begin another item's name.
func refStage(agent string) string { return refItems + agent + ".stage" }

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
	// Made tells two submissions of the same work apart.
	Made time.Time `json:"made"`
}

// stage is a turn as far as it has come. Any worker can go on from it.
type stage struct {
	batchrun.Turn
	// Events only grow from stage to stage. Tail follows them if the change lands.
	Events []orchestrator.Event `json:"events"`
	Tail   []orchestrator.Event `json:"tail,omitempty"`
	// Item is set once the worker is through, and Submission if that holds only if Task lands.
	Item       *orchestrator.ItemResult `json:"item,omitempty"`
	Submission *changeset.Submission    `json:"submission,omitempty"`
	Task       delivery.Task            `json:"task,omitzero"`
	// Shelved is a change that did not land.
	Shelved landing.Change `json:"shelved,omitzero"`
	// Nested says which of Task's edits the agent's own workers made, while they are under way.
	Nested  string   `json:"nested,omitempty"`
	Notices []string `json:"notices,omitempty"`
}

func (s *stage) used() Amount { return amountOf(s.Events, s.Tail) }

// reopen takes back that the change has landed. What the tail cost still counts.
func (s *stage) reopen() {
	for _, e := range s.Tail {
		if e.Usage != nil {
			s.Events = append(s.Events, orchestrator.Event{Seq: e.Seq, Time: e.Time, Type: orchestrator.EventUsage, Agent: e.Agent, Usage: e.Usage, Request: e.Request})
		}
	}
	s.Tail, s.Item, s.Submission = nil, nil, nil
}

func (s *stage) commits() []string {
	t := s.Task
	return []string{t.Head, t.Files, t.Given, t.Clean.Base, t.Clean.Commit, s.Shelved.Base, s.Shelved.Commit}
}

// round is one entry of the ledger.
type round struct {
	Previous string    `json:"previous,omitempty"`
	Job      string    `json:"job,omitempty"`
	Time     time.Time `json:"time"`
	// Record has the tip and its verdict.
	Record   delivery.Record `json:"record"`
	Ended    []ended         `json:"ended,omitempty"`
	Returned []int           `json:"returned,omitempty"`
	// Settled is set in a submission's last round.
	Settled bool     `json:"settled,omitempty"`
	Notices []string `json:"notices,omitempty"`
}

// ended is a turn that is over.
type ended struct {
	Entry
	Stage   string             `json:"stage,omitempty"`
	Landing *changeset.Landing `json:"landing,omitempty"`
}

// landed keeps of a record what the landing queue needs.
func landed(r delivery.Record) delivery.Record {
	return delivery.Record{Start: r.Start, Tip: r.Tip, Good: r.Good, Verify: r.Verify, Failure: r.Failure, Verifier: r.Verifier}
}

// link is one machine's connection to a batch's refs.
type link struct {
	store   *gitstore.Store
	remote  *gitstore.Remote
	address string
}

type envelope[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

func (l link) pack(v any, with ...string) (string, error) {
	data, err := json.Marshal(envelope[any]{version, v})
	if err != nil {
		return "", err
	}
	return l.store.Parcel(data, with...)
}

func unpack[T any](ctx context.Context, l link, commit string) (*T, error) {
	data, err := l.store.Unparcel(ctx, commit)
	if err != nil {
		return nil, fmt.Errorf("read the batch's data: %w", err)
	}
	var e envelope[T]
	if err = json.Unmarshal(data, &e); e.Version > version {
		return nil, errors.New("a newer muster-cluster works on this batch; upgrade this one")
	} else if err != nil {
		return nil, fmt.Errorf("the batch's data in commit %s is damaged: %w", commit, err)
	}
	return &e.Data, nil
}

// patience is how long a remote may be down before work that needs it gives up. Paid work waits on it.
const patience = 2 * time.Minute

// persist repeats a transfer that fails, for a while.
func (l link) persist(ctx context.Context, transfer func() error) error {
	deadline := time.Now().Add(patience)
	for wait := 50 * time.Millisecond; ; wait = min(2*wait, 10*time.Second) {
		err := transfer()
		if err == nil || errors.Is(err, gitstore.ErrMoved) || time.Now().After(deadline) {
			return l.explain(err)
		}
		select {
		case <-ctx.Done():
			return l.explain(err)
		case <-time.After(wait):
		}
	}
}

// explain names the remote in an error, and keeps its credentials out.
func (l link) explain(err error) error {
	if err == nil || errors.Is(err, gitstore.ErrMoved) {
		return err
	}
	said := secret.Redactor(secret.InURL(l.address))(strings.ReplaceAll(err.Error(), l.address, public(l.address)))
	return fmt.Errorf("the git remote %s: %s", public(l.address), said)
}

func (l link) fetch(ctx context.Context, starts ...string) (refs map[string]string, err error) {
	err = l.persist(ctx, func() (err error) { refs, err = l.remote.Fetch(ctx, starts...); return err })
	return refs, err
}

func (l link) push(ctx context.Context, moves ...gitstore.Move) error {
	return l.persist(ctx, func() error { return l.remote.Push(ctx, moves...) })
}

// public returns an address without credentials. The user of an ssh address is none.
func public(address string) string {
	scheme, rest, ok := strings.Cut(address, "://")
	host, _, _ := strings.Cut(rest, "/")
	at := strings.LastIndex(host, "@")
	if !ok || at < 0 || !strings.HasPrefix(scheme, "http") && !strings.Contains(host[:at], ":") {
		return address
	}
	return scheme + "://" + rest[at+1:]
}
