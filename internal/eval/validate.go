package eval

import (
	"context"
	"errors"
	"strings"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/text"
)

// Finding says whether a task can tell good work from none.
type Finding struct {
	Task string `json:"task"`
	// Problem is "" if its check fails at the start, and passes on any solution that it has.
	Problem string `json:"problem,omitempty"`
	// AtStart is the first line of the check's failure, for a task with no solution.
	// It is then the only way for the user to spot a check that can never pass.
	AtStart string `json:"at_start,omitempty"`
	// Solved says that it has a solution.
	Solved bool `json:"solved"`
}

// Tester tries tasks without a model, one at a time. It must be closed.
type Tester struct {
	area    scratchArea
	config  *configs.Config
	release func() error
}

// NewTester runs commands under the sandbox settings of config.
func NewTester(env configs.Env, config *configs.Config) (*Tester, error) {
	folder, err := runs.State(env.StateDir()).CreateEval()
	if err != nil {
		return nil, err
	}
	release, err := folder.Hold()
	return &Tester{area: scratchArea{folder: folder, env: env}, config: config, release: release}, err
}

// Close removes its copies and caches.
func (v *Tester) Close() error { return errors.Join(v.release(), removeAll(v.area.folder.Dir)) }

// try returns how t's check fails on its start or its solution, or "". A copy or a setup that fails is a [taskFault].
func (v *Tester) try(ctx context.Context, t *Task, solved bool) (failure string, err error) {
	s := v.area.newScratch("test", t, v.config).forChecks() // no agent works here
	if _, err := s.fill(ctx, solved); err != nil {
		return "", err
	}
	return s.runCheck(ctx)
}

// Validate tries t's check on its start and on its solution.
func (v *Tester) Validate(ctx context.Context, t *Task) (Finding, error) {
	f, err := v.tryStartAndSolution(ctx, t)
	if fault, ok := errors.AsType[taskFault](err); ok {
		f.Problem = text.Clip(fault.Error(), maxReason)
		return f, nil
	}
	return f, err
}

func (v *Tester) tryStartAndSolution(ctx context.Context, t *Task) (Finding, error) {
	f := Finding{Task: t.Name, Solved: t.Solution != Solution{}}
	failure, err := v.try(ctx, t, false)
	if !f.Solved {
		f.AtStart, _, _ = strings.Cut(text.Clip(failure, maxReason), "\n")
	}
	if err != nil {
		return f, err
	}
	if failure == "" {
		f.Problem = "Its check passes before any work is done."
		return f, nil
	}
	if !f.Solved {
		return f, nil
	}
	failure, err = v.try(ctx, t, true)
	if failure != "" {
		f.Problem = text.Clip("Its solution does not pass. "+failure, maxReason)
	}
	return f, err
}
