package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/files/wholefile"
	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/ui/page"
	"github.com/muster/muster/internal/workspace/delivery"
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

	// name is its folder's.
	name string
}

// FailedCalls counts the calls of one tool that failed for one cause.
type FailedCalls struct {
	Tool  string `json:"tool"`
	Cause string `json:"cause"`
	Count int    `json:"count"`
}

// addCalls keeps the most frequent first.
func addCalls(all []FailedCalls, more ...FailedCalls) []FailedCalls {
	for _, m := range more {
		if i := slices.IndexFunc(all, func(c FailedCalls) bool { return c.Tool == m.Tool && c.Cause == m.Cause }); i >= 0 {
			all[i].Count += m.Count
		} else {
			all = append(all, m)
		}
	}
	slices.SortStableFunc(all, func(a, b FailedCalls) int { return b.Count - a.Count })
	return all
}

func (t *Trial) judged() bool { return t.Outcome == Passed || t.Outcome == Failed }

const (
	trialFile = "trial.json"
	pageFile  = "run.html"
	// maxReason keeps the start of a failure, where test runners name the cause.
	maxReason = 4 << 10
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
	t.Run, t.Seconds, t.Calls, t.FailedCalls = run.ID, 0, 0, []FailedCalls{}
	state, tools := new(orchestrator.State), map[[2]string]string{}
	var last time.Time
	err := journal.Read(run.Dir, func(e orchestrator.Event) {
		state.Apply(e)
		see(e)
		if e.Type != orchestrator.EventRunStarted && e.Type != orchestrator.EventRunResumed {
			t.Seconds += max(0, e.Time.Sub(last).Seconds())
		}
		if last = e.Time; e.Type != orchestrator.EventMessage {
			return
		}
		for _, call := range e.Message.Calls {
			t.Calls, tools[[2]string{e.Agent, call.ID}] = t.Calls+1, text.Clip(call.Name, 64)
		}
		if fault := e.Message.Fault; fault != "" {
			t.FailedCalls = addCalls(t.FailedCalls, FailedCalls{tools[[2]string{e.Agent, e.Message.CallID}], fault, 1})
		}
	})
	t.Usage = state.Usage
	return err
}

// stop is why an evaluation cannot go on now.
type stop struct {
	status orchestrator.Status
	reason string
}

func (s stop) Error() string { return s.reason }

// attempt takes t to its outcome, from wherever it stands. An error leaves it pending.
func (e *Eval) attempt(ctx context.Context, t *Trial, task *Task, v *Variant) error {
	s := e.workshop.scratch(t.name, task, v.configFor(task))
	save := func() error { return wholefile.WriteJSON(filepath.Join(s.home, trialFile), storedTrial{version, *t}) }
	// The status is saved before the check's files go in, so that no agent ever resumes beside them.
	if t.Status == "" {
		err := e.work(ctx, t, s, v)
		if fault, ok := errors.AsType[taskFault](err); ok {
			t.Outcome, t.Reason = Broken, text.Clip(fault.Error(), maxReason)
			return cmp.Or(save(), s.discard())
		}
		if err != nil {
			return err
		}
		if err := save(); err != nil {
			return err
		}
	}
	failure, err := s.judge(ctx)
	if err != nil { // its work is kept, for a resume to judge
		return fmt.Errorf("the check of %s: %w", t.Task, err)
	}
	if t.Outcome, t.Reason = Passed, text.Clip(failure, maxReason); failure != "" {
		t.Outcome = Failed
	}
	if err := save(); err != nil {
		return err
	}
	return s.discard()
}

// work starts or resumes the trial's run, and sets its status if the run is over for good.
func (e *Eval) work(ctx context.Context, t *Trial, s *scratch, v *Variant) error {
	opts := e.options(s.dir, v, &s.config)
	opts.Env = s.env
	var m *app.Session
	var err error
	run, begun := runIn(s.home)
	if begun {
		m, err = app.Reopen(opts, run.ID)
	} else {
		s.config.Workspace.Setup = ""
		if err := s.stock(ctx); err != nil {
			return err
		}
		if s.config.Workspace.Copy, err = s.fill(ctx, false); err != nil {
			return err
		}
		if len(s.config.Workspace.Copy) > 0 {
			s.config.Workspace.Setup = s.task.Setup
		}
		m, err = app.New(opts)
	}
	if err != nil {
		return stop{orchestrator.StatusFailed, fmt.Sprintf("%s with %s: %v", t.Task, t.Variant, err)}
	}
	var result orchestrator.Result
	if begun {
		result = m.Resume(ctx, "")
	} else {
		result = m.Run(ctx, s.task.Prompt)
	}
	if err := m.Close(); err != nil && ctx.Err() == nil {
		e.Log.Warn().Msg(err.Error())
	}
	if run, begun = runIn(s.home); begun {
		if err := t.writePage(ctx, s, run, result); err != nil {
			return err
		}
	}
	problem := *cmp.Or(result.Error, new(""))
	switch status := result.Status; {
	case ctx.Err() != nil:
		return ctx.Err()
	case status == orchestrator.StatusBudget && e.budget.Reached():
		return stop{status, "the evaluation has too little left of its budget to go on; raise --max-tokens or --max-cost"}
	case status == orchestrator.StatusInvalid || !begun:
		return stop{orchestrator.StatusFailed, fmt.Sprintf("%s with %s: %s", t.Task, t.Variant, problem)}
	case status == orchestrator.StatusFailed && !e.KeepGoing: // an outage says nothing about a variant
		return stop{status, fmt.Sprintf("%s with %s: %s\nIf that is the variant's own fault, --keep-going counts it as a failure", t.Task, t.Variant, problem)}
	}
	t.Status, t.Error = result.Status, text.Clip(problem, maxReason)
	return nil
}

func (e *Eval) options(dir string, v *Variant, c *configs.Config) app.Options {
	return app.Options{Dir: dir, Config: c, Env: e.Env, Agent: v.Agent, Budget: e.budget, Yes: e.Yes, Progress: e.Progress, Log: e.Log}
}

// writePage measures the run, and writes its report while its diff can still be made.
func (t *Trial) writePage(ctx context.Context, s *scratch, run runs.Run, result orchestrator.Result) error {
	var p page.Page
	if err := t.measure(run, p.Add); err != nil {
		return err
	}
	if err := delivery.EachPatch(ctx, s.state(), run, s.env, p.AddDiff); err != nil {
		p.Note(fmt.Sprintf("the report lacks the diff: %v", err))
	}
	t.Page = filepath.Join(s.home, pageFile)
	return wholefile.Write(t.Page, func(w io.Writer) error { return p.Write(w, result, false) })
}

// storedTrial is the content of a trial's file.
type storedTrial struct {
	Version int `json:"version"`
	Trial
}

// load fills in what is known of t from its folder.
func (t *Trial) load(home string) error {
	var stored storedTrial
	switch err := (runs.Run{Dir: home}).Load(trialFile, &stored, &stored.Version); {
	case err == nil && (stored.Task != t.Task || stored.Variant != t.Variant || stored.Repeat != t.Repeat):
		return fmt.Errorf("%s is damaged: it is not that of %s with %s", filepath.Join(home, trialFile), t.Task, t.Variant)
	case err == nil && stored.Outcome != Broken: // a setup is tried again
		if stored.name = t.name; stored.Page != "" {
			stored.Page = filepath.Join(home, pageFile) // the state folder may have moved
		}
		*t = stored.Trial
	case err != nil && !errors.Is(err, os.ErrNotExist):
		return err
	default:
		if run, begun := runIn(home); begun {
			return t.measure(run, func(orchestrator.Event) {})
		}
	}
	return nil
}
