package orchestrator

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/workers"
)

// This file accounts for a run whose change is verified again, with no agent at work.

// Rejected returns the agents whose finished change was refused, and whose work nobody has done since.
func (s *State) Rejected() []*AgentState {
	owed := map[string]bool{}
	for _, item := range s.items {
		owed[item.Agent] = item.Status == ItemFailed
	}
	if top := s.Agent(TopAgent); top != nil {
		owed[TopAgent] = true
		for _, todo := range top.Todos() {
			if len(todo.FailedBy) > 0 { // the latest attempt stands for all
				owed[todo.FailedBy[len(todo.FailedBy)-1]] = true
			}
			// A chat's next message cancels a failed todo, even if it is only a question.
			if todo.Status == TodoCancelled && len(todo.Agents) > 0 && !todo.Changed {
				last := s.Agent(todo.Agents[len(todo.Agents)-1])
				if last != nil && last.request >= s.landedIn {
					owed[last.ID] = true
				}
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(s.Agents), func(a *AgentState) bool {
		return !owed[a.ID] || a.Report == nil || a.Report.Outcome != changeset.Rejected
	})
}

// FailsVerification reports whether the agent's change has landed, and has a part in the failure of the whole tree.
func (s *State) FailsVerification(agent string) bool {
	a := s.Agent(agent)
	if s.Verify != changeset.VerifyFailed || a == nil || a.Report == nil || !a.Report.changedFiles() {
		return false
	}
	delivered := s.Result == nil || len(s.Result.Changes) > 0
	passed := a.Report.Verify == changeset.VerifyPassed && delivered
	return a.Report.Verify == changeset.VerifyFailed || a.request == s.landedIn && !passed
}

// Recheck returns the run's result after its change was verified again, and the events that record it, still without
// their numbers. A run that has not finished gets no new result in its journal, so that it can be resumed.
func (s *State) Recheck(r changeset.Recheck, notices []string) (Result, []Event) {
	finished := s.Result != nil && !s.Result.Status.Resumable() && s.Result.Status != StatusPlanned
	result := s.Summarize(StatusDone, "")
	if s.Result != nil {
		result.Items = slices.Clone(s.Result.Items)
		result.Untried = s.Result.Untried
		result.NoModel = s.Result.NoModel
	}
	result.Notices = notices
	result.Verify = r.Settled.Verify
	result.Evidence = evidenceOf(r.Settled)
	result.takeDelivery(r.Delivery)

	landed := func(agent string) bool { return r.Landings[agent].Outcome == changeset.Landed }
	hadOpenTodos := slices.ContainsFunc(result.Todos, func(t Todo) bool { return !t.closed() })
	events := result.acceptWork(landed)
	result.Causes = CausesOf(result.Items)
	problems := result.openWork()
	if top := s.Agent(TopAgent); top != nil && top.Report != nil && !top.Report.ok() && !landed(TopAgent) {
		onlyForTodos := hadOpenTodos && top.Report.Status == workers.Failed && !top.Report.Blocked
		if !onlyForTodos {
			problems = append(problems, "the top agent did not finish: "+top.Report.Reason)
		}
	}
	if result.Verify == changeset.VerifyFailed {
		problems = append(problems, text.Excerpt(changeset.WithoutAdvice(r.Settled.Feedback), maxEvidence))
	}
	for _, a := range s.Agents {
		if feedback := r.Landings[a.ID].Feedback; feedback != "" && len(problems) < maxListed {
			problems = append(problems, "the change of "+a.ID+" is still refused. "+text.Excerpt(changeset.WithoutAdvice(feedback), maxEvidence))
		}
	}
	if !finished {
		problems = append(problems, fmt.Sprintf("the run has not finished; muster resume %s continues it", s.Run.ID))
	}
	result.AddProblem(strings.Join(problems, "; "))
	result.addDeliveryProblem(r.Delivery)
	if finished {
		events = append(events, Event{Type: EventSettled, Landing: &r.Settled}, Event{Type: EventRunFinished, Result: &result})
	}
	return result, events
}

// acceptWork marks as done the agents whose changes have landed after all, with their todos and items.
func (r *Result) acceptWork(landed func(agent string) bool) (events []Event) {
	for i, a := range r.Agents {
		if landed(a.ID) {
			r.Agents[i].Status = workers.Done
			r.Agents[i].Reason = ""
		}
	}
	for i, todo := range r.Todos {
		if slices.ContainsFunc(slices.Concat(todo.FailedBy, todo.Agents), landed) {
			todo.Status = TodoDone
			todo.FailedBy = nil
			todo.Changed = true
			r.Todos[i] = todo
			events = append(events, Event{Type: EventTodos, Agent: TopAgent, Todos: []Todo{todo}})
		}
	}
	for i, item := range r.Items {
		if landed(item.Agent) {
			item.Status = ItemDone
			item.Reason = ""
			item.Failure = ""
			item.Cause = ""
			item.Patch = ""
			r.Items[i] = item
			events = append(events, Event{Type: EventItem, Agent: item.Agent, Item: &item})
		}
	}
	return events
}

// openWork says what is left of the top agent's todos, or of the items.
func (r *Result) openWork() (problems []string) {
	open := slices.DeleteFunc(slices.Clone(r.Todos), func(t Todo) bool { return t.closed() || strings.Contains(t.ID, "/") })
	if len(open) > 0 {
		problems = append(problems, "todos are open or failed: "+listTodos(open))
	}
	left := slices.DeleteFunc(slices.Clone(r.Items), func(item ItemResult) bool { return item.Status != ItemFailed && item.Status != ItemPending })
	if len(left) > 0 {
		problems = append(problems, text.Count(len(left), "item")+" failed or pending")
	}
	if nothing := NothingDone(r.Items); nothing != "" {
		problems = append(problems, nothing)
	}
	return problems
}
