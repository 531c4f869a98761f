package app_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/testkit/acptest"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/internal/ui"
	"github.com/muster/muster/orchestrator"
)

func init() { acptest.ServeIfAsked() }

const refusesBad = "verify: {command: \"! grep -r BAD --include='*.txt' .\"}\n"

// guestTrial has the type guest, which plays script and has more keys, as its top agent. It has no model.
func guestTrial(t *testing.T, script acptest.Script, keys string) *trial {
	t.Helper()
	if !sandbox.Probe().Hosts {
		t.Skip("this system cannot confine an outside agent")
	}
	t.Parallel()
	command, err := json.Marshal(script.Command())
	if err != nil {
		t.Fatal(err)
	}
	return &trial{
		dir:    fixture.Repo(t, fixture.Files{"README": "hello\n"}),
		yaml:   refusesBad + fmt.Sprintf("agents:\n  guest: {description: d, command: %s, %s}\n", command, keys),
		opts:   app.Options{Agent: "guest"},
		direct: true,
	}
}

// withModel gives the trial a scripted model, and another top agent.
func (tr *trial) withModel(top string, parts s.Parts) *trial {
	tr.direct = false
	tr.opts.Agent = top
	tr.parts = parts
	return tr
}

func turnOn(when string, steps ...acptest.Step) acptest.Turn {
	return acptest.Turn{When: when, Steps: steps}
}

func turnsOf(turns ...acptest.Turn) acptest.Script { return acptest.Script{Turns: turns} }

func putStep(path, content string) acptest.Step { return acptest.Step{Write: path, Content: content} }

var echoPrompt = acptest.Step{Say: "$PROMPT"}

func (tr *trial) eventsOf(kind orchestrator.EventType) []orchestrator.Event {
	return slices.DeleteFunc(slices.Clone(tr.events), func(e orchestrator.Event) bool { return e.Type != kind })
}

func (tr *trial) wantSessions(want int) {
	tr.t.Helper()
	if got := len(tr.eventsOf(orchestrator.EventSession)); got != want {
		tr.t.Errorf("%d sessions began, want %d", got, want)
	}
}

func (tr *trial) guestBatch(t *testing.T, b app.Batch, items int) *trial {
	b.Prompt = "write {item} now"
	for i := range items {
		b.Items = append(b.Items, batch.Item{Name: fmt.Sprint("f", i)})
	}
	tr.result = tr.setUp(t).Batch(t.Context(), b)
	return tr
}

func TestAGuestHearsARefusalInTheSameConversation(t *testing.T) {
	tr := guestTrial(t, turnsOf(
		turnOn("GO", acptest.Step{Say: "I begin."}, putStep("a.txt", "BAD")),
		turnOn("Fix the cause", putStep("a.txt", "good"), echoPrompt),
	), "")
	tr.yaml += "limits: {cost: 5, tokens: 1000}\n"
	tr.run(t).want("done passed [] [a.txt]").wantFile("a.txt", "good")
	tr.wantSessions(1)
	fixture.Lacks(t, tr.result.Summary, "GO", "BLOCKED")
	fixture.Contains(t, tr.notices(), "the cost limit cannot bind an outside agent (guest)", "the token limit cannot bind")
	fixture.Contains(t, ui.Usage(tr.result.Usage), "at least 2 requests", "cost unknown", "turn counts as one request")
	fixture.Contains(t, ui.Tokens(tr.result.Usage), "≥")

	var shown strings.Builder
	progress := ui.NewProgress(&shown)
	for _, e := range tr.events {
		progress.Observe(e)
		ui.PrintTranscript(&shown, e)
	}
	fixture.Contains(t, shown.String(), "edit a.txt", "I begin.")
}

func TestAGuestsOpeningSaysNothingOfMustersTools(t *testing.T) {
	script := turnsOf(turnOn("GO", putStep("a.txt", "x"), acptest.Step{Say: "$MODEL $EFFORT $PROMPT"}))
	script.Models = []string{"small", "big/one"}
	script.Efforts = []string{"low", "high"}
	tr := guestTrial(t, script, "extends: code, prompt_append: Be terse., skills: [style], model: big/one, effort: high")
	fixture.Write(t, tr.dir, fixture.Files{".agents/skills/style/SKILL.md": "---\nname: style\ndescription: d\n---\nUse tabs."})
	tr.run(t).want("done passed [] [a.txt]")
	fixture.Contains(t, tr.result.Summary, "big/one high", "Be terse.", "Use tabs.", "BLOCKED", "UNCHANGED", "GO")
	fixture.Lacks(t, tr.result.Summary, "bash", "glob", "tool call")
}

func TestAGuestWorksUnderThePlannerAndIsResumed(t *testing.T) {
	script := turnsOf(turnOn("SECOND", putStep("b.txt", "b"), echoPrompt), turnOn("FIRST", putStep("a.txt", "a"), acptest.Step{Say: "made a"}))
	tr := guestTrial(t, script, "").withModel("", s.Parts{"GO": {
		s.Use(s.Task("guest", "FIRST")),
		s.Use(s.Tool("task", s.Args{"resume": "guest-1-1", "prompt": "SECOND"})),
		s.Say("all done"),
	}})
	tr.run(t).wantFile("b.txt", "b")
	tr.wantFile("a.txt", "a")
	tr.wantHeard("GO", "# You answered\nmade a") // it cannot load a session
}

func TestAGuestsLateEditIsNeitherCheckedNorLanded(t *testing.T) {
	signals := t.TempDir()
	late := fmt.Sprintf("(until [ -e %[1]s/checking ]; do sleep 0.01; done; echo late > late.md; touch %[1]s/written) >/dev/null 2>&1 &", signals)
	tr := guestTrial(t, turnsOf(turnOn("write", putStep("a.txt", "a"), acptest.Step{Run: late})), "scope: ['*.txt']")
	tr.yaml += writable(signals)
	check := fmt.Sprintf("touch %[1]s/checking; until [ -e %[1]s/written ]; do sleep 0.01; done; test ! -e late.md", signals)
	tr.guestBatch(t, app.Batch{Check: check}, 1).want("done passed [] [a.txt]")
}

func TestAGuestIsHeldToItsScope(t *testing.T) {
	tr := guestTrial(t, turnsOf(
		turnOn("GO", putStep("a.txt", "a"), putStep("b.md", "b")),
		turnOn("out of scope", acptest.Step{Run: "rm b.md"}),
	), "scope: ['*.txt']")
	tr.run(t).want("done passed [] [a.txt]").wantSessions(1)
}

func TestAGuestThatMayNotWriteChangesNothing(t *testing.T) {
	for name, keys := range map[string]string{"writes": "writes: false", "extends": "extends: explore", "read-only": ""} {
		t.Run(name, func(t *testing.T) {
			tr := guestTrial(t, turnsOf(turnOn("GO", acptest.Step{Run: "echo x > a.txt"}, echoPrompt)), keys)
			tr.opts.ReadOnly = keys == ""
			tr.run(t).want("done none [] []").wantFile("a.txt", "<missing>")
			fixture.Contains(t, tr.result.Summary, "You cannot change")
		})
	}
}

func TestAGuestsBatchRepairsConflictsWithFewPrograms(t *testing.T) {
	tr := guestTrial(t, turnsOf(
		turnOn("now", acptest.Step{Run: "name=$(mktemp own-XXXXXX); echo $name > $name; echo $name > README"}, acptest.Step{Cost: 0.25}),
		turnOn("", acptest.Step{Run: "git checkout HEAD -- README"}, acptest.Step{Cost: 0.5}),
	), "")
	tr.yaml += "limits: {parallel: 2}\n"
	running := 0
	most := 0
	tr.opts.Observe = func(e orchestrator.Event) {
		switch e.Type {
		case orchestrator.EventSession:
			running++
			most = max(most, running)
		case orchestrator.EventAgentFinished:
			running--
		}
	}
	tr.guestBatch(t, app.Batch{}, 6).wantSessions(6)
	if r := tr.result; r.Status != orchestrator.StatusDone || len(r.Files) != 7 || r.Usage.CostUSD == nil || *r.Usage.CostUSD < 1.5 || most > 5 {
		t.Errorf("%s with the files %v, the usage %s and %d programs: %s", r.Status, r.Files, ui.Usage(r.Usage), most, tr.problem())
	}
}

func TestAFailureThatEveryGuestWouldMeetStopsABatch(t *testing.T) {
	for name, want := range map[string]string{"sign-in": "sign", "missing": "no-such-agent"} {
		t.Run(name, func(t *testing.T) {
			tr := guestTrial(t, turnsOf(turnOn("", acptest.Step{Error: acptest.SignIn})), "")
			if name == "missing" {
				tr.yaml = "agents: {guest: {command: [no-such-agent]}}"
			}
			tr.guestBatch(t, app.Batch{}, 50)
			fixture.Contains(t, tr.problem(), want)
			if len(tr.eventsOf(orchestrator.EventItem)) > 0 || len(tr.result.Agents) > 10 {
				t.Errorf("%d workers started, and some items ended", len(tr.result.Agents))
			}
		})
	}
}

func TestAGuestsReportedCostStopsTheNextTurn(t *testing.T) {
	tr := guestTrial(t, turnsOf(turnOn("GO", putStep("a.txt", "BAD"), acptest.Step{Cost: 2})), "")
	tr.yaml += "limits: {cost: 1}\n"
	fixture.Contains(t, tr.run(t).problem(), "spent $2.0000")
}

func TestAGuestThatFailsKeepsItsEdits(t *testing.T) {
	for want, step := range map[string]acptest.Step{"gave up": {Stop: "max_tokens"}, "ran out of time": {AwaitCancel: true}, "7": {Exit: 7}} {
		t.Run(want, func(t *testing.T) {
			keys := ""
			if step.AwaitCancel {
				keys = "timeout: 3s"
			}
			tr := guestTrial(t, turnsOf(turnOn("", putStep("a.txt", "half"), step)), keys).guestBatch(t, app.Batch{}, 1)
			finished := tr.eventsOf(orchestrator.EventAgentFinished)
			if len(finished) != 1 {
				t.Fatalf("the item did not end: %s", tr.problem())
			}
			report := finished[0].Report
			fixture.Contains(t, report.Reason, want)
			if len(tr.eventsOf(orchestrator.EventCall)) > 0 { // on a slow machine, the time may have run out before that
				fixture.Contains(t, fixture.Read("/", report.Patch), "half")
			}
		})
	}
}

func TestAGuestGoesOnAfterAnInterruption(t *testing.T) {
	for _, loads := range []bool{true, false} {
		t.Run(fmt.Sprint("loads ", loads), func(t *testing.T) {
			script := turnsOf(
				turnOn("interrupted", acptest.Step{Run: "cp a.txt b.txt"}, acptest.Step{Say: "$SESSION $PROMPT"}),
				turnOn("GO", putStep("a.txt", "a"), acptest.Step{AwaitCancel: true}),
			)
			script.Load = loads
			tr := guestTrial(t, script, "")
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			tr.opts.Observe = func(e orchestrator.Event) {
				if e.Type == orchestrator.EventMessage && e.Outside {
					interrupt()
				}
			}
			tr.result = tr.setUp(t).Run(ctx, "GO")
			first := tr.eventsOf(orchestrator.EventSession)[0].Text
			tr.resume("", "").want("done passed [] [a.txt b.txt]")
			fixture.Contains(t, tr.result.Summary, "GO", "- edit")
			if strings.HasPrefix(tr.result.Summary, first) != loads || strings.Contains(tr.notices(), "could not load") == loads {
				t.Errorf("after the session %s, it said %q, with the notices %q", first, tr.result.Summary, tr.notices())
			}
		})
	}
}

func TestAGuestIsARungInBothDirections(t *testing.T) {
	t.Run("up", func(t *testing.T) {
		tr := guestTrial(t, turnsOf(turnOn("Another worker tried", putStep("a.txt", "good"))), "")
		tr.yaml += "  code: {escalate: [{agent: guest}]}\n"
		tr.withModel("code", s.Parts{"GO": says("no", "no")}).run(t).want("done passed [] [a.txt]")
	})
	t.Run("down", func(t *testing.T) {
		tr := guestTrial(t, turnsOf(turnOn("GO", putStep("a.txt", "BAD"))), "escalate: [{agent: code}]")
		tr.withModel("guest", s.Parts{"GO": edits("a.txt", "BAD", "good")}).run(t).want("done passed [] [a.txt]").wantFile("a.txt", "good")
	})
}

func TestAGuestsChangeIsReviewedWithoutAModel(t *testing.T) {
	tr := guestTrial(t, turnsOf(turnOn("VERDICT", acptest.Step{Say: "VERDICT: PASS"}), turnOn("GO", putStep("a.txt", "a"))), "")
	tr.yaml += "review: {agent: review}\n"
	tr.run(t).want("done passed [] [a.txt]").wantAgents("main:done main.review-1:done")
}

func TestAGuestInPlaceEndsBeforeItsChangeIsChecked(t *testing.T) {
	tr := guestTrial(t, turnsOf(turnOn("Fix the cause", putStep("a.txt", "good"), echoPrompt), turnOn("GO", putStep("a.txt", "BAD"))), "")
	tr.yaml += "workspace: {mode: inplace}\n"
	tr.run(t).want("done passed [] [a.txt]").wantSessions(2)
	fixture.Contains(t, tr.result.Summary, "# You were told\nGO")
}

func TestWithoutAModelAGuestMayNotWeakenTests(t *testing.T) {
	tr := guestTrial(t, turnsOf(turnOn("GO", acptest.Step{Run: "rm tests/test_a.py"})), "")
	tr.dir = fixture.Repo(t, fixture.Files{"tests/test_a.py": "def test_a():\n    assert 1 + 1 == 2\n"})
	fixture.Contains(t, tr.run(t).notices(), "no model of its own", "weakens the check")
}
