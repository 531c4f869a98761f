package orchestrator

import (
	"errors"
	"fmt"

	"github.com/muster/muster/agenttypes"
)

var errPlanning = errors.New("the user has not approved the plan, so no worker that changes files may start. Put this step on the todo list, and reply with the plan")

// CanPlan says why t cannot be the top agent under [Config.Plan], or is nil.
func CanPlan(t agenttypes.Type) error {
	if t.Writer() || !t.Has(todoToolName) || !t.Has(taskToolName) {
		return fmt.Errorf("planning first needs a top agent that has todo and task and does not write, as planner does, and %s is not one; --read-only has it describe a change", t.Name)
	}
	return nil
}

// plans reports whether this process only plans, and returns the message to begin with.
func (c *Config) plans(s *State, message string) (bool, string) {
	top := s.Agent(TopAgent)
	midTask := top != nil && (top.Report == nil || top.Paused) && !c.Chat
	switch {
	case s.Result != nil && s.Result.Status == StatusPlanned && message == "":
		return false, approvalNote
	case s.Run.Plan: // however the planning ended, only an approval ends it
		return true, message
	}
	return c.Plan && c.Leader == nil && message != "" && !midTask, message
}
