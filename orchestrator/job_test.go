package orchestrator_test

import (
	"context"
	"errors"
	"testing"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/workspace/inplace"
	"github.com/muster/muster/internal/workspace/verify"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

// oneTask leads a run of one task, and keeps its report.
type oneTask struct{ report orchestrator.Report }

func (l *oneTask) Lead(ctx context.Context, d *orchestrator.Dispatcher) (err error) {
	l.report, err = d.Do(ctx, orchestrator.Assignment{Agent: "w", Prompt: "Write a."})
	return err
}

func (*oneTask) Conclude(*orchestrator.Result) {}

// closer is a toolset that has only a Close.
type closer func() error

func (closer) Tool(string) (workers.Tool, bool) { return nil, false }
func (c closer) Close() error                   { return c() }

func TestToolsThatCannotBeClosedFailOnlyTheirTask(t *testing.T) {
	types, err := agenttypes.Resolve(nil, agenttypes.Known{})
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		tools   closer
		status  workers.Status
		outcome changeset.Outcome
	}{
		"closed": {func() error { return nil }, workers.Done, changeset.Landed},
		"error":  {func() error { return errors.New("a process lives on") }, workers.Failed, changeset.Shelved},
		"panic":  {func() error { panic("boom") }, workers.Failed, ""},
	} {
		dir := t.TempDir()
		model := workers.ModelFunc(func(context.Context, workers.Request) (workers.Response, error) {
			fixture.Write(t, dir, fixture.Files{"a": "a"})
			return workers.Response{Message: workers.Message{Text: "done"}}, nil
		})
		leader := new(oneTask)
		result := orchestrator.Resume(t.Context(), orchestrator.Config{
			Agent:  agenttypes.Type{Name: "writer", Writes: new(true), MaxTurns: 1},
			Types:  types,
			Leader: leader,
			Model:  func(orchestrator.Seat) workers.Model { return model },
			Tools:  func(orchestrator.Seat) orchestrator.Toolset { return c.tools },
			Workspace: func(context.Context, changeset.Host) changeset.Workspace {
				return inplace.New(dir, t.TempDir(), verify.Verifier{})
			},
		}, new(orchestrator.History), "GO")
		if got := leader.report; got.Status != c.status || got.Outcome != c.outcome || result.Status != orchestrator.StatusDone {
			t.Errorf("%s: the run is %s, with the report %+v", name, result.Status, got)
		}
	}
}
