package orchestrator

import (
	"fmt"
	"slices"
	"testing"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/workers"
)

// A history is the events of one task.
type history = []taskEvent

func told(why workers.Why) Event {
	return Event{Type: EventMessage, Why: why, Message: &workers.Message{Role: workers.RoleUser, Text: "text"}}
}

func replied() Event {
	return Event{Type: EventMessage, Message: &workers.Message{Role: workers.RoleAssistant}}
}

func says(summary string) answered {
	return readAnswer(workers.Report{Status: workers.Done, Summary: summary}, true)
}

// handsIn is a worker's way from its answer to the verdict on its change.
func handsIn(summary string, verdict changeset.Landing) history {
	var report Report
	report.takeAnswer(says(summary))
	return history{
		says(summary),
		checked{},
		Event{Type: EventSubmitted, Report: &report},
		Event{Type: EventLanding, Landing: &verdict},
		reviewed{},
	}
}

// begun returns the history of a task that has been started and told, followed by the parts.
func begun(parts ...history) history {
	return slices.Concat(history{Event{Type: EventAgentStarted}, told(whyTask)}, slices.Concat(parts...))
}

func replay(events history) task {
	var t task
	for _, e := range events {
		t.apply(e)
	}
	return t
}

func describe(s step) string {
	names := map[action]string{
		actionStart: "start", actionOpen: "open", actionContinue: "continue", actionCheck: "check", actionSubmit: "submit",
		actionSettle: "settle", actionPause: "pause", actionFinish: "finish",
		actionWait: "wait", actionTellNews: "tell news", actionDecline: "decline", actionStop: "stop", actionStopWorkers: "stop workers",
		actionPrompt:   "prompt " + string(s.why),
		actionFail:     "fail " + string(s.status),
		actionEscalate: "escalate: " + s.text,
	}
	return names[s.action]
}

func TestNext(t *testing.T) {
	var (
		landed   = changeset.Landing{Outcome: changeset.Landed, Verify: changeset.VerifyPassed}
		empty    = changeset.Landing{Outcome: changeset.Empty}
		returned = changeset.Landing{Outcome: changeset.Returned, Verify: changeset.VerifyFailed, Feedback: "red"}
		rejected = changeset.Landing{Outcome: changeset.Rejected, Verify: changeset.VerifyFailed, Feedback: "red"}
		shelved  = changeset.Landing{Outcome: changeset.Shelved}
		redTree  = settled{landing: changeset.Landing{Verify: changeset.VerifyFailed, Feedback: "red"}}

		done        = history{says("done")}
		problem     = history{says("done"), checked{problem: "bad"}}
		repair      = history{told(whyRepair)}
		reminded    = history{says("done"), told(whyReminder)}
		fixed       = slices.Concat(handsIn("done", landed), history{redTree, told(whyFix)})
		onlyTalked  = slices.Concat(handsIn("done", empty), history{told(whyUnchanged)}, handsIn("done", empty))
		interrupted = readAnswer(workers.Report{Status: workers.Interrupted}, true)
		escalated   = history{Event{Type: EventEscalated, Escalation: &Escalation{Rung: 1}}}
	)
	type change func(*situation)
	var (
		openTodo    change = func(s *situation) { s.openTodos = []Todo{{ID: "1"}} }
		top         change = func(s *situation) { s.top = true }
		guided      change = func(s *situation) { s.guided = true }
		settles     change = func(s *situation) { s.settles = true }
		hasRung     change = func(s *situation) { s.rungs = 1 }
		acted       change = func(s *situation) { s.acted = true }
		budgetLow   change = func(s *situation) { s.budgetLow = true }
		toldToWrap  change = func(s *situation) { s.toldToWrapUp = true }
		outOfTime   change = func(s *situation) { s.outOfTime = true }
		oneTurn     change = func(s *situation) { s.maxTurns = 1 }
		cannotEdit  change = func(s *situation) { s.editsItself = false }
		handedRed   change = func(s *situation) { s.handedFailure = "red" }
		treeIsRed   change = func(s *situation) { s.treeFailure = "red" }
		cannotWrite change = func(s *situation) { s.canChange = false }
		stopped     change = func(s *situation) { s.stop = "why" }
		supervises  change = func(s *situation) { s.supervises = true }
		news        change = func(s *situation) { s.news = true }
		asks        change = func(s *situation) { s.asks = true }
		workerAsks  change = func(s *situation) { s.asking = []string{"w"} }
	)
	for _, c := range []struct {
		name    string
		events  history
		changes []change
		want    string
	}{
		{"a new task", nil, nil, "start"},
		{"a started task", history{Event{Type: EventAgentStarted}}, nil, "open"},
		{"a task that was resumed mid-work", begun(history{replied()}), nil, "continue"},
		{"a task that was resumed without its verdict", begun(handsIn("done", landed)[:3]), nil, "submit"},
		{"a task that was resumed with its verdict", begun(handsIn("done", landed)[:4]), nil, "submit"},
		{"an ended task", begun(history{Event{Type: EventAgentFinished}}), nil, "finish"},
		{"an agent's next task", begun(history{Event{Type: EventAgentFinished}, queued{}}), nil, "start"},

		{"an answer", begun(done), nil, "check"},
		{"an open todo", begun(done), []change{openTodo}, "prompt reminder"},
		{"an open todo after two reminders", begun(reminded, reminded, done), []change{openTodo}, "fail failed"},
		{"an open todo of a guided planner", begun(done), []change{openTodo, guided}, "fail failed"},
		{"an open todo with no turn left", begun(history{replied()}, done), []change{openTodo, oneTurn}, "fail failed"},
		{"an aside takes no turn", begun(history{told(workers.WhyAside), replied()}, done), []change{openTodo, oneTurn}, "prompt reminder"},
		{"an open todo at the run's limit", begun(done), []change{openTodo, top, budgetLow}, "pause"},
		{"an open todo of a blocked agent", begun(history{says("BLOCKED")}), []change{openTodo}, "check"},
		{"a failure overrules the answer", begun(done, history{failed{status: workers.Failed}}), []change{openTodo}, "check"},

		{"an answer while workers run", begun(done), []change{supervises, openTodo}, "wait"},
		{"an open question", begun(done), []change{asks}, "wait"},
		{"news while workers run", begun(done), []change{supervises, news}, "tell news"},
		{"a reply to news takes no turn", begun(done, history{told(whyNews), replied()}, done), []change{openTodo, oneTurn}, "prompt reminder"},
		{"a worker's question", begun(done), []change{supervises, workerAsks}, "prompt unanswered"},
		{"a worker's question that was passed on", begun(done), []change{supervises, workerAsks, asks}, "wait"},
		{"a worker's question after a reminder", begun(done, history{told(whyUnanswered)}, done), []change{supervises, workerAsks}, "decline"},
		{"giving up while workers run", begun(history{says("BLOCKED")}), []change{supervises, news}, "stop workers"},
		{"news during the checks", begun(done, history{checked{}}), []change{news}, "tell news"},
		{"news during verification", begun(handsIn("done", landed)), []change{news}, "tell news"},
		{"no more change after news", begun(handsIn("done", landed), history{told(whyNews), says("done"), Event{Type: EventLanding, Landing: &empty}, reviewed{}}), nil, "finish"},
		{"news for a failed worker", begun(handsIn("done", rejected)), []change{news}, "finish"},

		{"a stop at work", begun(history{replied()}), []change{stopped}, "stop"},
		{"a stop after the checks", begun(done, history{checked{}}), []change{stopped}, "stop"},
		{"a stopped task is handed in", begun(history{cancelled{}, checked{}}), []change{stopped, news}, "submit"},
		{"a stop during verification", begun(handsIn("done", landed)[:3]), []change{stopped}, "submit"},
		{"a stop before a repair", begun(handsIn("done", returned)), []change{stopped}, "stop"},
		{"no rung after a stop", begun(handsIn("done", rejected)), []change{stopped, hasRung}, "finish"},

		{"a wrap-up", begun(history{says("UNFINISHED")}), []change{toldToWrap, budgetLow}, "pause"},
		{"a wrap-up after the budget was raised", begun(history{says("UNFINISHED")}), []change{toldToWrap}, "prompt raised"},
		{"a wrap-up with no time left", begun(history{says("UNFINISHED")}), []change{toldToWrap, outOfTime}, "fail stopped"},
		{"the word without a call to wrap up", begun(history{says("UNFINISHED")}), []change{budgetLow}, "check"},

		{"a passed check", begun(done, history{checked{}}), nil, "submit"},
		{"a failed check", begun(problem), nil, "prompt repair"},
		{"the same problem with no new work", begun(problem, repair, problem), nil, "fail failed"},
		{"the same problem after more work", begun(problem, repair, problem), []change{acted}, "prompt repair"},
		{"a problem after two repairs", begun(problem, repair, problem, repair, problem), []change{acted}, "fail failed"},
		{"a guided worker's third repair", begun(problem, repair, problem, repair, problem), []change{acted, guided}, "prompt repair"},
		{"a failed change is still handed in", begun(problem, history{failed{status: workers.Failed}}), nil, "submit"},

		{"a landed change", begun(handsIn("done", landed)), []change{hasRung}, "finish"},
		{"a returned change", begun(handsIn("done", returned)), nil, "prompt repair"},
		{"a rejected change", begun(handsIn("done", rejected)), nil, "finish"},
		{"no change", begun(handsIn("done", empty)), nil, "prompt unchanged"},
		{"no change, with a reason", begun(handsIn("UNCHANGED: it is so", empty)), []change{hasRung}, "finish"},
		{"no change from a type without file tools", begun(handsIn("done", empty)), []change{cannotEdit}, "finish"},
		{"no change twice", begun(onlyTalked), nil, "finish"},

		{"a rejected change, with a rung", begun(handsIn("done", rejected)), []change{hasRung}, "escalate: red"},
		{"no change twice, with a rung", begun(onlyTalked), []change{hasRung}, "escalate: It answered without changing any file."},
		{"no rung at the run's limit", begun(handsIn("done", rejected)), []change{hasRung, budgetLow}, "finish"},
		{"no rung for a blocked worker", begun(handsIn("BLOCKED", shelved)), []change{hasRung}, "finish"},
		{"a rung for blocked guided steps", begun(handsIn("BLOCKED: why", shelved)), []change{hasRung, guided}, "escalate: it is blocked: why"},
		{"no rung after an interruption", begun(history{interrupted, checked{}, reviewed{}}), []change{hasRung, settles}, "finish"},
		{"a fresh rung", begun(handsIn("done", rejected), escalated), []change{hasRung}, "open"},
		{"the last rung", begun(handsIn("done", rejected), escalated, handsIn("done", rejected)), []change{hasRung}, "finish"},

		{"an agent that answers for the tree", begun(handsIn("done", landed)), []change{settles}, "settle"},
		{"a green tree", begun(handsIn("done", landed), history{settled{}}), []change{settles}, "finish"},
		{"a red tree", begun(handsIn("done", landed), history{redTree}), []change{settles}, "prompt fix"},
		{"a red tree and no way to change it", begun(handsIn("done", landed), history{redTree}), []change{settles, cannotWrite}, "finish"},
		{"a red tree that a worker gave up on", begun(handsIn("done", landed), history{redTree}), []change{settles, top, handedRed}, "finish"},
		{"a red tree after two fixes", begun(fixed, fixed, handsIn("done", landed), history{redTree}), []change{settles, hasRung, treeIsRed}, "escalate: red"},
	} {
		s := situation{writer: true, editsItself: true, canChange: true, maxTurns: 10}
		for _, change := range c.changes {
			change(&s)
		}
		if got := describe(next(replay(c.events), s)); got != c.want {
			t.Errorf("%s: the next step is %q, want %q", c.name, got, c.want)
		}
	}
}

func TestConflictsCountAsRepairsOnlyOutsideABatch(t *testing.T) {
	conflict := slices.Concat(handsIn("done", changeset.Landing{Outcome: changeset.Returned}), history{told(whyRepair)})
	for _, c := range []struct {
		item      bool
		conflicts int
		want      bool
	}{
		{false, maxRepairs - 1, true},
		{false, maxRepairs, false},
		{true, maxRepairs + maxFreeConflicts - 1, true},
		{true, maxRepairs + maxFreeConflicts, false},
	} {
		state := replay(begun(slices.Repeat(conflict, c.conflicts)))
		if got := state.mayRepair(situation{item: c.item, maxTurns: 1}); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestARungKeepsWhatLandedAndNothingElse(t *testing.T) {
	landed := changeset.Landing{Outcome: changeset.Landed, Files: []changeset.FileChange{{Path: "a"}}}
	escalated := Event{Type: EventEscalated, Escalation: &Escalation{Rung: 1}}
	state := replay(begun(history{replied(), told(whyRepair)}, handsIn("done", landed), history{told(whyFix), escalated}))
	got := fmt.Sprint(state.rung, state.turns, state.repairs, state.fixes, state.report.Files, state.report.Summary == "")
	if want := "1 0 0 0 [a ()] true"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	state.apply(Event{Type: EventAgentFinished})
	state.apply(queued{})
	state.apply(Event{Type: EventAgentStarted})
	if state.rung != 1 || state.escalation != nil {
		t.Errorf("the agent's next task is on rung %d, with the escalation %v", state.rung, state.escalation)
	}
}
