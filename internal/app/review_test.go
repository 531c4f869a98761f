package app_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

const (
	reviewOn   = "review: {agent: review}\nlimits: {parallel: 1}\n"
	aReview    = "Review the change"
	passes     = "NOTE a.txt:1: terse\nVERDICT: PASS"
	blocksOnIt = "BLOCKING a.txt:1: it is bad\nVERDICT: FAIL"
)

// reviewed has the planner give out the task EDIT, which takes the given turns. review answers each request of a review.
func reviewed(review s.Script, writer ...s.Reply) s.Script {
	parts := s.Parts{"GO": stubborn(s.Use(s.Task("code", "EDIT"))), "EDIT": writer}
	return func(r *s.Request) s.Reply {
		if strings.HasPrefix(r.Task(), aReview) {
			return review(r)
		}
		return parts.Play(r)
	}
}

func blocksBad(r *s.Request) s.Reply {
	if strings.Contains(r.Opening(), "+bad") {
		return s.Say(blocksOnIt)
	}
	return s.Say(passes)
}

func mentions(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestAReviewSendsBackWhatBlocksAndReportsTheRest(t *testing.T) {
	for _, mode := range []string{"isolated", "inplace"} {
		t.Run(mode, func(t *testing.T) {
			tr := &trial{
				files: fixture.Files{"a.txt": "old\n"},
				yaml:  reviewOn + "workspace: {mode: " + mode + "}\nagents: {code: {model: strong, effort: high}}",
				script: reviewed(func(r *s.Request) s.Reply {
					if r.Turn() == 0 {
						return s.Use(s.Read("a.txt"))
					}
					return blocksBad(r)
				}, slices.Concat([]s.Reply{s.Use(s.Read("a.txt"))}, writes("a.txt", "bad\n"), writes("a.txt", "good\n"))...),
			}
			tr.run(t).want("done none [1:done] [a.txt]").wantFile("a.txt", "good\n")
			tr.wantAgents("main:done code-1-1:done code-1-1.review-1:done code-1-1.review-2:done")
			mentions(t, tr.heard("EDIT"), "a.txt:1: it is bad")
			mentions(t, tr.heard("GO"), "review: a.txt:1: terse")
			mentions(t, tr.heard(aReview), "# The user's request\nGO", "# The writer's task\nEDIT", "-old\n+good\n")
			mentions(t, strings.Join(tr.result.Notices, "\n"), "the review of code-1-1: a.txt:1: terse")
			last := tr.server.Of(aReview)[3]
			mentions(t, last.Last().Text, "good")
			if last.Model != "strong" || strings.Join(last.Tools, " ") != "read glob grep" {
				t.Errorf("the review has the model %s and the tools %v", last.Model, last.Tools)
			}
			want := []orchestrator.Finding{{Agent: "code-1-1", Path: "a.txt", Line: 1, Text: "terse"}}
			if diff := cmp.Diff(want, tr.result.Findings); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAChangeThatStaysBlockedDoesNotLand(t *testing.T) {
	tr := &trial{yaml: reviewOn, script: reviewed(blocksBad, append(writes("a.txt", "bad\n"), says("it is fine")...)...)}
	tr.run(t).want("incomplete none [1:failed] []").wantRequests(aReview, 1)
	mentions(t, tr.heard("GO"), "review, blocking: a.txt:1: it is bad")
	if len(tr.result.Patches) != 1 {
		t.Errorf("patches: %v", tr.result.Patches)
	}
}

func TestAReviewWithoutAVerdictFailsTheTask(t *testing.T) {
	tr := &trial{yaml: reviewOn, script: reviewed(func(*s.Request) s.Reply { return s.Say("Looks fine.") }, writes("a.txt", "good\n")...)}
	tr.run(t).want("incomplete none [1:failed] []").wantRequests(aReview, 3)
	mentions(t, tr.heard("GO"), "its review gave no verdict")
}

func TestReviewsAreOffByDefaultAndCostThePlannerNothing(t *testing.T) {
	off := (&trial{script: reviewed(blocksBad, writes("a.txt", "bad\n")...)}).run(t).want("done none [1:done] [a.txt]")
	off.wantRequests(aReview, 0)
	if system := off.server.Of("GO")[0].System(); strings.Contains(system, "Reviews a change") {
		t.Error(system)
	}
}

func TestAUsersOwnReviewTypeIsStillAWorkerAndOnlyReadsInAReview(t *testing.T) {
	tr := &trial{
		yaml:   reviewOn + "agents: {review: {description: Mends style., prompt: MINE, tools: [read, edit, bash]}}",
		script: reviewed(blocksBad, writes("a.txt", "good\n")...),
	}
	tr.run(t).want("done none [1:done] [a.txt]")
	mentions(t, tr.server.Of("GO")[0].System(), "Mends style.")
	r := tr.server.Of(aReview)[0]
	if !strings.HasPrefix(r.System(), "MINE") || strings.Join(r.Tools, " ") != "glob grep read" {
		t.Errorf("%v\n%s", r.Tools, r.System())
	}
}

func TestAGuidedModelReviewsInOneRequest(t *testing.T) {
	tr := &trial{
		yaml:   reviewOn + "agents: {review: {model: small}}\nmodels: {small: {guided: true}}",
		script: reviewed(blocksBad, writes("a.txt", "good\n")...),
	}
	tr.run(t).want("done none [1:done] [a.txt]").wantRequests(aReview, 1)
	if tools := tr.server.Of(aReview)[0].Tools; len(tools) > 0 {
		t.Error(tools)
	}
}

func TestStoppingAWriterEndsItsReview(t *testing.T) {
	tr := new(supervised)
	tr.yaml = reviewOn
	tr.script = reviewed(func(r *s.Request) s.Reply {
		tr.give(orchestrator.Order{Agent: "code-1-1", Stop: true})
		forever(r)
		return s.Say(passes)
	}, writes("a.txt", "good\n")...)
	tr.carryOut(t).wantAgents("main:failed code-1-1:stopped code-1-1.review-1:interrupted")
	if len(tr.result.Files) != 0 || len(tr.result.Patches) != 1 {
		t.Errorf("files %v, patches %v", tr.result.Files, tr.result.Patches)
	}
}

func TestAResumeDoesNotPayForAReviewTwice(t *testing.T) {
	for _, at := range []orchestrator.EventType{orchestrator.EventAgentStarted, orchestrator.EventCall, orchestrator.EventAgentFinished} {
		for _, agent := range []string{"planner", "lead"} {
			t.Run(string(at)+"/"+agent, func(t *testing.T) {
				ctx, interrupt := context.WithCancel(t.Context())
				defer interrupt()
				tr := &trial{yaml: reviewOn, script: reviewed(func(r *s.Request) s.Reply {
					if r.Turn() == 0 {
						return s.Use(s.Read("a.txt"))
					}
					return s.Say(passes)
				}, writes("a.txt", "good\n")...)}
				tr.opts.Agent = agent
				if agent == "lead" {
					tr.task = "EDIT"
				}
				tr.opts.Observe = func(e orchestrator.Event) {
					if e.Type == at && strings.HasSuffix(e.Agent, ".review-1") {
						interrupt()
					}
				}
				tr.result = tr.setUp(t).Run(ctx, tr.task)
				if tr.result.Status != orchestrator.StatusInterrupted {
					t.Fatal(tr.result.Status, tr.problem())
				}
				tr.resume("", "").wantFile("a.txt", "good\n")
				tr.wantRequests(aReview, 2)
				if tr.result.Status != orchestrator.StatusDone || len(tr.result.Findings) != 1 {
					t.Error(tr.result.Status, tr.problem(), tr.result.Findings)
				}
			})
		}
	}
}

func TestAReviewIsPaidFromTheBudget(t *testing.T) {
	tr := &trial{yaml: "review: {agent: review}\nlimits: {tokens: 100000}", script: reviewed(func(r *s.Request) s.Reply {
		if r.Turn() > 0 {
			return s.Say(passes)
		}
		reply := s.Use(s.Read("a.txt"))
		reply.Usage = &s.Usage{Input: 100000}
		return reply
	}, writes("a.txt", "good\n")...)}
	tr.run(t).want("budget none [1:in_progress] []")
	tr.resume("limits: {tokens: 0}", "").want("done none [1:done] [a.txt]").wantRequests(aReview, 2)
}
