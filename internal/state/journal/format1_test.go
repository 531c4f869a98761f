package journal_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/state/journal"
	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/orchestrator"
)

const wrapUp = "The run's budget is nearly used up. Start nothing new. Finish the step that you are on, then give your final answer. " +
	"If any of your task is left, begin it with UNFINISHED and say what."

const stopped = "nothing was delivered; muster diff shows what has landed, and muster apply takes it"

const format1 = `{"version":1,"seq":1,"type":"run_started","run":{"id":"r","dir":"/p","task":"GO"}}
{"seq":2,"type":"agent_started","agent":"main","task":{"type":"code"}}
{"seq":3,"type":"sent","text":"one"}
{"seq":4,"type":"message","agent":"main","why":"nudge","message":{"role":"user","text":"The user adds:\none\n\n` + wrapUp + `"}}
{"seq":5,"type":"sent","text":"two"}
{"seq":6,"type":"agent_finished","agent":"main","report":{"status":"done"}}
{"seq":7,"type":"agent_started","agent":"main","task":{"type":"code"}}
{"seq":8,"type":"notice","text":"main changed muster's own configuration: muster.yaml. Read that change before the next run"}
{"seq":9,"type":"notice","text":"nothing was delivered"}
{"seq":10,"type":"run_finished","result":{"status":"budget","delivery":"branch my work","notices":["other","` + stopped + `"]}}
{"seq":11,"type":"run_resumed","run":{"id":"r","dir":"/p","task":"GO"},"text":"two"}
{"seq":12,"type":"message","agent":"main","why":"nudge","message":{"role":"user","text":"The user adds:\ntwo\n\nThe run's budget has been raised, so you need not wrap up. Finish the whole task."}}
`

// facts are the fields that format 2 added.
type facts struct {
	Mail        []int
	Budget      orchestrator.BudgetNews
	Lasting     bool
	Target      changeset.Target
	Undelivered changeset.Undelivered
}

func readEvents(t *testing.T, dir string) []orchestrator.Event {
	t.Helper()
	var events []orchestrator.Event
	if err := journal.Read(dir, func(e orchestrator.Event) { events = append(events, e) }); err != nil {
		t.Fatal(err)
	}
	return events
}

func factsBySeq(events []orchestrator.Event) map[int]facts {
	found := map[int]facts{}
	for _, e := range events {
		f := facts{Mail: e.Mail, Budget: e.Budget, Lasting: e.Lasting}
		if e.Result != nil {
			f.Target = e.Result.Target
			f.Undelivered = e.Result.Undelivered
		}
		if !cmp.Equal(f, facts{}) {
			found[e.Seq] = f
		}
	}
	return found
}

func TestFormat1IsReadWithTheFactsOfItsWording(t *testing.T) {
	dir := fixture.Dir(t, fixture.Files{runs.JournalFile: format1})
	want := map[int]facts{
		4:  {Mail: []int{3}, Budget: orchestrator.BudgetLow},
		8:  {Lasting: true},
		10: {Target: changeset.Target{Branch: "my work"}, Undelivered: changeset.Undelivered{Stopped: true, Notice: stopped}},
		12: {Mail: []int{11}, Budget: orchestrator.BudgetRaised},
	}
	if diff := cmp.Diff(want, factsBySeq(readEvents(t, dir))); diff != "" {
		t.Error(diff)
	}
	if fixture.Read(dir, runs.JournalFile) != format1 {
		t.Error("reading changed the journal")
	}
}

func TestFormat2IsNotReadByItsWording(t *testing.T) {
	dir := fixture.Dir(t, fixture.Files{runs.JournalFile: strings.Replace(format1, `"version":1`, `"version":2`, 1)})
	if got := factsBySeq(readEvents(t, dir)); len(got) > 0 {
		t.Errorf("found %+v", got)
	}
}

func TestOpeningFormat1MigratesItWhole(t *testing.T) {
	dir := fixture.Dir(t, fixture.Files{runs.JournalFile: format1 + `{"seq":13,"ty`})
	want := readEvents(t, dir)
	if err := journal.Tell(dir, "three"); err != nil {
		t.Fatal(err)
	}
	if content := fixture.Read(dir, runs.JournalFile); !strings.HasPrefix(content, `{"version":2,`) {
		t.Errorf("the journal begins with %.40s", content)
	}
	got := readEvents(t, dir)
	if diff := cmp.Diff(want, got[:len(got)-1]); diff != "" {
		t.Error(diff)
	}
	if last := got[len(got)-1]; last.Text != "three" {
		t.Errorf("the last event is %+v", last)
	}
}
