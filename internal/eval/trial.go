package eval

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster/muster/internal/files/wholefile"
	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// Outcome says how a trial stands. Only those that passed or failed count.
type Outcome string

// The outcomes of a trial.
const (
	Passed  Outcome = "passed"
	Failed  Outcome = "failed"
	Broken  Outcome = "broken" // the task's copy or setup failed
	Pending Outcome = "pending"
)

// Trial is one variant's attempt at one task.
type Trial struct {
	Task    string  `json:"task"`
	Variant string  `json:"variant"`
	Repeat  int     `json:"repeat"`
	Outcome Outcome `json:"outcome"`
	// Reason is why the check or the setup failed.
	Reason string `json:"reason,omitempty"`
	// Run is its run's id. Status and Error, once set, are what that run said of itself.
	Run         string              `json:"run,omitempty"`
	Status      orchestrator.Status `json:"status,omitempty"`
	Error       string              `json:"error,omitempty"`
	Usage       workers.Usage       `json:"usage"`
	Seconds     float64             `json:"seconds"`
	Calls       int                 `json:"calls"`
	FailedCalls []FailedCalls       `json:"failed_calls"`
	// Page is the path of its run's report.
	Page string `json:"page,omitempty"`

	folderName string
}

// FailedCalls counts the calls of one tool that failed for one cause.
type FailedCalls struct {
	Tool  string `json:"tool"`
	Cause string `json:"cause"`
	Count int    `json:"count"`
}

func (c FailedCalls) sameKind(other FailedCalls) bool {
	return c.Tool == other.Tool && c.Cause == other.Cause
}

// addCalls adds the counts of more to all, and keeps the most frequent first.
func addCalls(all []FailedCalls, more ...FailedCalls) []FailedCalls {
	for _, m := range more {
		if i := slices.IndexFunc(all, m.sameKind); i >= 0 {
			all[i].Count += m.Count
		} else {
			all = append(all, m)
		}
	}
	slices.SortStableFunc(all, func(a, b FailedCalls) int { return b.Count - a.Count })
	return all
}

// judged reports whether the trial's check has given its verdict.
func (t *Trial) judged() bool { return t.Outcome == Passed || t.Outcome == Failed }

const (
	trialFile = "trial.json"
	pageFile  = "run.html"
	// maxReason keeps the start of a failure, where test runners name the cause.
	maxReason = 4 << 10
	// maxToolName is the longest name that providers take. A model may make up a longer one.
	maxToolName = 64
)

// runIn returns the run that a trial's folder holds, if it got as far as its first event.
func runIn(home string) (runs.Run, bool) {
	all := runs.State(filepath.Join(home, "muster")).List()
	if len(all) == 0 || all[0].Started.IsZero() {
		return runs.Run{}, false
	}
	return all[0], true
}

// measure takes t's figures from its run's journal, and passes each event to see.
func (t *Trial) measure(run runs.Run, see func(orchestrator.Event)) error {
	t.Run = run.ID
	t.Seconds = 0
	t.Calls = 0
	t.FailedCalls = []FailedCalls{}

	type agentCall struct{ agent, id string }
	toolOf := map[agentCall]string{}
	var state orchestrator.State
	var previous time.Time
	err := journal.Read(run.Dir, func(e orchestrator.Event) {
		state.Apply(e)
		see(e)
		// The time before a start or a resume was not spent on the trial.
		if e.Type != orchestrator.EventRunStarted && e.Type != orchestrator.EventRunResumed {
			t.Seconds += max(0, e.Time.Sub(previous).Seconds())
		}
		previous = e.Time
		if e.Type != orchestrator.EventMessage {
			return
		}
		for _, call := range e.Message.Calls {
			t.Calls++
			toolOf[agentCall{agent: e.Agent, id: call.ID}] = text.Clip(call.Name, maxToolName)
		}
		if e.Message.Fault != "" {
			tool := toolOf[agentCall{agent: e.Agent, id: e.Message.CallID}]
			t.FailedCalls = addCalls(t.FailedCalls, FailedCalls{Tool: tool, Cause: e.Message.Fault, Count: 1})
		}
	})
	t.Usage = state.Usage.Add(state.Unanswered())
	return err
}

// storedTrial is the content of a trial's file.
type storedTrial struct {
	Version int `json:"version"`
	Trial
}

func (t *Trial) save(home string) error {
	return wholefile.WriteJSON(filepath.Join(home, trialFile), storedTrial{Version: version, Trial: *t})
}

// load fills in what is known of t from its folder.
func (t *Trial) load(home string) error {
	var stored storedTrial
	err := runs.Run{Dir: home}.Load(trialFile, &stored, &stored.Version)
	switch {
	case err != nil && !errors.Is(err, os.ErrNotExist):
		return err
	case err == nil && (stored.Task != t.Task || stored.Variant != t.Variant || stored.Repeat != t.Repeat):
		return fmt.Errorf("%s is damaged: it is not that of %s with %s", filepath.Join(home, trialFile), t.Task, t.Variant)
	case err != nil || stored.Outcome == Broken: // a broken trial stays pending, so that its setup is tried again
		if run, begun := runIn(home); begun {
			return t.measure(run, func(orchestrator.Event) {})
		}
		return nil
	}
	stored.folderName = t.folderName
	if stored.Page != "" {
		stored.Page = filepath.Join(home, pageFile) // the state folder may have moved
	}
	*t = stored.Trial
	return nil
}
