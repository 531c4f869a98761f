package app_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

const (
	inPlace = "workspace: {mode: inplace}\n"
	noBad   = "verify: '! grep -r --exclude-dir=.git bad .'\n"
)

// eachMode runs a test of behaviour that every workspace must have.
func eachMode(t *testing.T, test func(t *testing.T, mode string)) {
	t.Parallel()
	for _, mode := range []string{"inplace", "isolated"} {
		t.Run(mode, func(t *testing.T) { test(t, "workspace: {mode: "+mode+"}\n") })
	}
}

func one(part ...s.Reply) s.Parts {
	return s.Parts{"GO": stubborn(s.Use(s.Task("code", "A"))), "A": part}
}

func TestACommandsChangesAreMeasured(t *testing.T) {
	eachMode(t, func(t *testing.T, mode string) {
		tr := (&trial{
			yaml:  mode,
			files: fixture.Files{"a": "1\n2\n3\n", "gone": "x\n", "same": "x\n", "run": "x\n", ".gitignore": "*.log\n"},
			parts: one(s.Use(s.Bash(`printf '1\nx\n3\n' >a; rm gone; echo x >same; chmod +x run; printf '\0' >bin; echo x >junk.log`)), s.Say("ok")),
		}).run(t)
		want := []changeset.FileChange{
			{Path: "a", Kind: "modified", Added: 1, Removed: 1}, {Path: "bin", Kind: "added", Uncounted: true},
			{Path: "gone", Kind: "deleted", Removed: 1}, {Path: "run", Kind: "modified"},
		}
		if diff := cmp.Diff(want, tr.result.Changes); diff != "" {
			t.Error(diff)
		}
	})
}

func TestAFailureGoesBackToItsAuthor(t *testing.T) {
	eachMode(t, func(t *testing.T, mode string) {
		tr := (&trial{yaml: mode + noBad, parts: one(append(writes("a", "bad\n"), writes("a", "good\n")...)...)}).run(t).want("done passed [1:done] [a]")
		tr.wantRequests("GO", 2)
		tr.wantFile("a", "good\n")
		fixture.Contains(t, tr.heard("A"), "exited with code 1", "./a:bad")
		fixture.Contains(t, tr.heard("GO"), "verify: passed")
	})
}

func TestPartialStepsAreVerifiedWithTheirDependents(t *testing.T) {
	eachMode(t, func(t *testing.T, mode string) {
		tr := (&trial{
			yaml:  mode + "verify: cmp def use1 && cmp def use2",
			files: fixture.Files{"def": "old", "use1": "old", "use2": "old"},
			parts: s.Parts{
				"GO": {s.Use(s.Todos(s.Todo("a"), s.Todo("b", "a"), s.Todo("c", "a"), s.Todo("d")),
					s.Task("code", "A", "todo", "a", "verify", false), s.Task("code", "B", "todo", "b"), s.Task("code", "C", "todo", "c"), s.Task("code", "D", "todo", "d")), s.Say("ok")},
				"A": edits("def", "old", "new"), "D": writes("other", "x"),
				"B": {s.Use(s.Bash("cp def use1")), s.Say("b")}, "C": {s.Use(s.Bash("cp def use2")), s.Say("c")},
			},
		}).run(t).want("done passed [a:done b:done c:done d:done] [def other use1 use2]")
		tr.wantFile("use2", "new")
	})
}

func TestAFailureAtTheEndGoesBackToThePlanner(t *testing.T) {
	for name, tc := range map[string]struct {
		yaml  string
		first s.Call
	}{
		"when: end":           {"verify: {command: '! grep -r --exclude-dir=.git bad .', when: end}", s.Task("code", "A")},
		"a lone partial step": {noBad, s.Task("code", "A", "verify", false)},
	} {
		t.Run(name, func(t *testing.T) {
			eachMode(t, func(t *testing.T, mode string) {
				tr := (&trial{yaml: mode + tc.yaml, parts: s.Parts{
					"GO": {s.Use(tc.first), s.Say("done?"), s.Use(s.Task("code", "B")), s.Say("done")},
					"A":  writes("a", "bad\n"), "B": {s.Use(s.Edit("a", "bad", "good")), s.Say("b")},
				}}).run(t).want("done passed [1:done 2:done] [a]")
				fixture.Contains(t, tr.heard("GO"), "./a:bad")
			})
		})
	}
}

func TestAWriterMayDelegateToWriters(t *testing.T) {
	eachMode(t, func(t *testing.T, mode string) {
		tr := (&trial{yaml: mode + noBad + "limits: {parallel: 1, depth: 2}\nagents: {lead: {extends: code, delegates: [code, explore]}}", parts: s.Parts{
			"GO":   {s.Use(s.Task("lead", "LEAD")), s.Say("ok")},
			"LEAD": {s.Use(s.Write("a", "draft"), s.Task("code", "B"), s.Task("explore", "C")), s.Say("lead")},
			"B":    writes("b", "b"), "C": {s.Use(s.Read("a")), s.Say("c")},
		}}).run(t).want("done passed [1:done lead-1-1/1:done lead-1-1/2:done] [a b]")
		fixture.Contains(t, tr.heard("C"), "draft")
		fixture.Contains(t, tr.heard("LEAD"), "files: b (added, +1 -0)\n")
		fixture.Contains(t, tr.heard("GO"), "files: a (added, +1 -0), b (added, +1 -0)\nverify: passed")
	})
}

func TestAWriterAtTheTop(t *testing.T) {
	eachMode(t, func(t *testing.T, mode string) {
		(&trial{yaml: mode + noBad, opts: app.Options{Agent: "code"}, parts: s.Parts{"GO": append(writes("a", "bad"), writes("a", "good")...)}}).
			run(t).want("done passed [] [a]")
	})
}

func TestAQuestionIsVerifiedOnlyOnRequest(t *testing.T) {
	eachMode(t, func(t *testing.T, mode string) {
		(&trial{yaml: mode + "verify: 'false'", parts: s.Parts{"GO": says("42")}}).run(t).want("done none [] []")
		(&trial{yaml: mode + "verify: {command: 'false', always: true}", parts: s.Parts{"GO": says("fixed it", "really")}}).run(t).want("incomplete failed [] []")
	})
}

func TestInPlaceRepairsAreBounded(t *testing.T) {
	part := append(append(writes("a", "bad 1"), writes("a", "bad 2")...), writes("a", "bad 3")...)
	tr := (&trial{yaml: inPlace + noBad, parts: one(part...)}).run(t).want("incomplete failed [1:failed] [a]")
	fixture.Contains(t, tr.heard("GO"), "status: failed", "still in the project's files", "./a:bad 3")
}

func TestInPlaceDoesNotVerifyTheSameTreeTwice(t *testing.T) {
	log := t.TempDir()
	tr := (&trial{yaml: inPlace + writable(log) + "verify: 'echo >>" + log + "/runs; echo >litter; ! grep -r --exclude-dir=.git bad .'", parts: one(append(writes("a", "bad"), s.Say("it is fine"))...)}).
		run(t).want("incomplete failed [1:failed] [a]")
	tr.wantRequests("A", 3)
	if got := fixture.Read(log, "runs"); got != "\n\n" {
		t.Errorf("verified %d times, want the baseline and the change", len(got))
	}
}

func TestInPlaceBlamesNobodyForAFailingBaseline(t *testing.T) {
	tr := (&trial{yaml: inPlace + noBad, files: fixture.Files{"a": "bad", "b": "bad"}, parts: s.Parts{
		"GO": {s.Use(s.Task("code", "A"), s.Task("code", "B")), s.Say("ok")},
		"A":  append(edits("a", "bad", "good"), s.Say("b is not mine")), "B": edits("b", "bad", "good"),
	}}).run(t).want("done passed [1:done 2:done] [a b]")
	fixture.Contains(t, tr.heard("GO"), "failing before this change too")
}

func TestInPlaceSeesEditsToIgnoredFiles(t *testing.T) {
	tr := (&trial{yaml: inPlace, files: fixture.Files{".gitignore": "local.txt\n", "local.txt": "a\nb\n"}, parts: one(s.Use(s.Edit("local.txt", "a", "c")), s.Say("ok"))}).
		run(t).want("done none [1:done] [local.txt]")
	fixture.Contains(t, tr.heard("GO"), "local.txt (+1 -1)")
}

func TestAFollowUpCanFinishAStoppedChange(t *testing.T) {
	eachMode(t, func(t *testing.T, mode string) {
		(&trial{yaml: mode + noBad + "agents: {code: {max_turns: 1}}", parts: s.Parts{
			"GO": {s.Use(s.Task("code", "A")), s.Use(s.Task("code", "go on", "resume", "code-1-1")), s.Say("ok")},
			"A":  append(writes("a", "a"), s.Say("nothing was left")),
		}}).run(t).want("done passed [1:done] [a]")
	})
}

func TestInPlaceNeverTrustsAnOldVerdict(t *testing.T) {
	files := fixture.Files{".gitignore": "gen\n", "gen/x": ""}
	t.Run("an ignored file is broken", func(t *testing.T) {
		(&trial{yaml: inPlace + "verify: test -e gen/x", files: files, opts: app.Options{Agent: "code"}, parts: s.Parts{"GO": stubborn(s.Use(s.Bash("rm -r gen")))}}).
			run(t).want("incomplete failed [] []")
	})
	t.Run("an ignored file is the repair", func(t *testing.T) {
		(&trial{yaml: inPlace + "verify: test ! -e a -o -e gen/y", files: files, parts: one(append(writes("a", "a"), s.Use(s.Bash("touch gen/y")), s.Say("ok"))...)}).
			run(t).want("done passed [1:done] [a]")
	})
	t.Run("the user breaks it", func(t *testing.T) {
		tr := &trial{yaml: inPlace + noBad, parts: one(writes("a", "a")...)}
		tr.opts.Observe = func(e orchestrator.Event) {
			if e.Type == orchestrator.EventAgentFinished {
				fixture.Write(t, tr.dir, fixture.Files{"mine": "bad"})
			}
		}
		tr.run(t).want("incomplete failed [1:done] [a]")
	})
	t.Run("a failed worker broke it", func(t *testing.T) {
		(&trial{yaml: inPlace + noBad, parts: s.Parts{
			"GO": stubborn(s.Use(s.Task("code", "A"), s.Task("code", "B"))),
			"A":  {s.Use(s.Write("a", "bad")), refused[0]}, "B": append(writes("b", "b"), s.Say("a is not mine")),
		}}).run(t).want("incomplete failed [1:failed 2:done] [a b]")
	})
}
