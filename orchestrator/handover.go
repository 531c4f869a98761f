package orchestrator

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/changeset"
	"github.com/muster/muster/workers"
)

// handOver makes t the parent's own task, whole. It runs under the run's lock.
func (f *fanOut) handOver(t *task, in taskArgs) error {
	if in.Resume != "" && f.mayMeanWorker(in.Resume) {
		return errors.New("prompt is empty; tell the worker what to do next")
	}
	if f.taskCalls > 1 {
		return errors.New("a task without a prompt takes the whole request, so it must be the only task of its reply; give each task a prompt")
	}
	t.prompt = f.parent.job.prompt
	if f.parent.parent == nil {
		_, t.prompt = f.parent.run.state.userWords()
	}
	t.whole = true
	return nil
}

// mayTakeWhole says why a type cannot be handed the parent's whole task, or returns nil.
func (f *fanOut) mayTakeWhole(t agenttypes.Type) error {
	switch {
	case t.Request != nil && !*t.Request:
		return fmt.Errorf("the type %s is not shown the user's request, so it needs a prompt", t.Name)
	case f.parent.typ.Writer() && !t.Writer():
		return fmt.Errorf("prompt is empty; tell the %s worker what to find out", t.Name)
	}
	return nil
}

// settles reports whether the agent answers for the whole tree, and so hears when that fails its check.
// The top agent does, and the writer to which a top agent that does not write has handed everything.
func (a *agent) settles(j *job) bool {
	if a.run.planning {
		return false
	}
	if a.parent == nil {
		return true
	}
	return j.whole && !j.partial && a.typ.Writer() && a.parent.parent == nil && !a.parent.typ.Writer()
}

// answer returns the report of a hand-over that leaves its parent nothing to add, or "".
func (f *fanOut) answer(t *task, report Report) string {
	needless := report.Status == workers.Unchanged && report.NeedsNoChange && len(t.retries) == 0
	succeeded := (report.Status == workers.Done || needless) && report.Verify != changeset.VerifyFailed
	if !t.whole || t.partial || !succeeded || f.parent.run.planning {
		return ""
	}
	return report.Summary
}

// noteSiblings records the reply's task calls, those answered in an earlier process too, except the refused.
func (f *fanOut) noteSiblings(refused []string) {
	var siblings []sibling
	for _, call := range f.parent.state().lastCalls {
		var in taskArgs
		if call.Name != taskToolName || slices.Contains(refused, call.ID) || json.Unmarshal(call.Args, &in) != nil {
			continue
		}
		name := strings.TrimSpace(in.Agent)
		if name == "" {
			name = in.Resume
		}
		siblings = append(siblings, sibling{call: call.ID, agent: name, title: title(in.Prompt), files: in.Files})
	}
	projectMap := new(sharedMap)
	for _, t := range f.tasks {
		t.siblings = siblings
		t.sharedMap = projectMap
	}
}

func countTaskCalls(calls []workers.Call) int {
	n := 0
	for _, call := range calls {
		if call.Name == taskToolName {
			n++
		}
	}
	return n
}
