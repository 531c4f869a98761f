package app_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

const guidedModel = "models: {m: {guided: true}}\n"

// inTurn answers the requests of one guided agent in order. Each of them is a conversation of its own.
func inTurn(replies ...string) s.Script {
	next := make(chan string, len(replies))
	for _, reply := range replies {
		next <- reply
	}
	close(next)
	return func(*s.Request) s.Reply {
		reply, ok := <-next
		if !ok {
			panic("one request too many")
		}
		return s.Say(reply)
	}
}

// asked returns all that the user messages of a request say.
func asked(r *s.Request) string {
	var texts []string
	for _, m := range r.Messages {
		if m.Role == "user" {
			texts = append(texts, m.Text)
		}
	}
	return strings.Join(texts, "\n\n")
}

func block(content string) string { return "```txt\n" + content + "```" }

// draft is a reply with the whole change, from pairs of a path and its content.
func draft(pairs ...string) string {
	parts := []string{"This must change."}
	for pair := range slices.Chunk(pairs, 2) {
		parts = append(parts, pair[0]+"\n"+block(pair[1]))
	}
	return strings.Join(parts, "\n\n")
}

func picks(paths ...string) string { return `{"files": ["` + strings.Join(paths, `", "`) + `"]}` }

func guidedRun(t *testing.T, settings, task string, files fixture.Files, script s.Script) *trial {
	t.Helper()
	return (&trial{yaml: guidedModel + settings, task: task, files: files, script: script, rewrites: true}).run(t)
}

func TestGuidedStepsStartOverWithTheChecksOutputAndThenRepair(t *testing.T) {
	for _, mode := range []string{"isolated", "inplace"} {
		settings := "agent: code\nverify: grep -q good p/a.txt || { echo it is not good; exit 1; }\nworkspace: {mode: " + mode + "}"
		files := fixture.Files{"p/a.txt": "bad\n", "p/AGENTS.md": strings.Repeat("Use short words.\n", 300)}
		script := inTurn(picks("p/a.txt"), draft("p/a.txt", "worse\n", "p/junk.txt", "junk\n"), draft("p/a.txt", "better\n", "p/new.txt", "made\n"), draft("p/a.txt", "good\n"))
		tr := guidedRun(t, settings, "Improve it", files, script).want("done passed [] [p/a.txt p/new.txt]")
		tr.wantFile("p/a.txt", "good\n")

		requests := tr.server.Requests()
		fixture.Contains(t, asked(requests[1]), block("bad\n"), "Improve it", "Use short words.")
		fixture.Contains(t, asked(requests[2]), block("bad\n"), "Improve it", "thrown away", "it is not good")
		fixture.Lacks(t, asked(requests[2])+tr.result.Summary, "junk")
		fixture.Contains(t, asked(requests[3]), block("better\n"), block("made\n"), "Use short words.", "as you left them", "it is not good")
		fixture.Contains(t, string(requests[2].Body), `"stop":[`)
		if len(requests[2].Tools) > 0 || tr.result.Usage.Requests != 4 {
			t.Errorf("tools %v, and %d requests billed", requests[2].Tools, tr.result.Usage.Requests)
		}
	}
}

func TestADraftsTaskHasAMessageToItself(t *testing.T) {
	tr := guidedRun(t, "agent: code", "Improve it", fixture.Files{"a.txt": "old\n"}, inTurn(draft("a.txt", "new\n")))
	messages := tr.server.Requests()[0].Messages
	files := messages[len(messages)-3].Text
	task := messages[len(messages)-1].Text
	fixture.Contains(t, files, block("old\n"))
	fixture.Lacks(t, files, "Improve it")
	fixture.Contains(t, task, "Improve it")
	fixture.Lacks(t, task, "a.txt")
}

func TestGuidedStepsStartOverAtEveryOtherFailureAndStopAtTheFourth(t *testing.T) {
	script := inTurn(draft("a.txt", "bad 1\n"), draft("a.txt", "bad 2\n"), draft("a.txt", "bad 3\n"), draft("a.txt", "bad 4\n"))
	tr := guidedRun(t, "agent: code\nverify: grep -vq bad a.txt", "Improve it", fixture.Files{"a.txt": "old\n"}, script)
	tr.wantFile("a.txt", "old\n")
	for i, shown := range []string{"old\n", "old\n", "bad 2\n", "old\n"} {
		fixture.Contains(t, asked(tr.server.Requests()[i]), block(shown))
	}
}

func TestGuidedStepsDoNotTakeBackAFileThatHoldsOtherWork(t *testing.T) {
	const settings = "agent: code\nworkspace: {mode: inplace}\n" +
		"verify: grep -q worse a.txt || exit 0; grep -q theirs a.txt || echo theirs >> a.txt; exit 1"
	script := inTurn(draft("a.txt", "worse\n"), draft("a.txt", "worse 2\ntheirs\n"), draft("a.txt", "worse 3\ntheirs\n"), draft("a.txt", "good\ntheirs\n"))
	tr := guidedRun(t, settings, "Improve it", fixture.Files{"a.txt": "bad\n"}, script).want("done passed [] [a.txt]")
	for _, r := range tr.server.Requests()[1:] {
		fixture.Contains(t, asked(r), "theirs\n```", "as you left them")
	}
}

func TestAFileIsWrittenAgainstTheEditedLongOne(t *testing.T) {
	files := fixture.Files{"long.txt": strings.Repeat("a line that stays as it is\n", 300) + "limit = 1\n", "short.txt": "old\n"}
	both := picks("long.txt", "short.txt")
	script := inTurn(both, both, `{"names": ["limit"]}`, block("limit = 2\n"), block("new\n"))
	tr := guidedRun(t, "agent: code", "Double it", files, script).want("done none [] [long.txt short.txt]")
	fixture.Contains(t, asked(tr.server.Requests()[4]), "limit = 2")
}

func TestGuidedStepsWriteAllFilesFromOneReply(t *testing.T) {
	files := fixture.Files{"a.txt": "stays\nmoves\n", "b.txt": "same\n", "c.txt": "one\ntwo\n"}
	reply := draft("a.txt", "stays\n", "b.txt", "same\n", "made/up/c.txt", "one\ntwo\nthree\n", "new/d.txt", "moves\n", "a.txt", "stays\n")
	tr := guidedRun(t, "agent: code", "Move it", files, inTurn(reply)).want("done none [] [a.txt c.txt new/d.txt]")
	tr.wantFile("c.txt", "one\ntwo\nthree\n")
}

func TestAWholeFileMayFollowASentenceThatNamesIt(t *testing.T) {
	reply := draft("Here is the new `a.txt`:", "one\ntwo\nthree\n")
	tr := guidedRun(t, "agent: code", "Count on", fixture.Files{"a.txt": "one\ntwo\n"}, inTurn(reply)).want("done none [] [a.txt]")
	tr.wantFile("a.txt", "one\ntwo\nthree\n")
}

func TestOnlyTheRefusedFileOfAReplyIsAskedForAgain(t *testing.T) {
	files := fixture.Files{"a.txt": "old\n", "b.txt": "old\n"}
	script := inTurn(draft("a.txt", "# ... the rest\n", "b.txt", "new b\n"), block("new a\n"))
	tr := guidedRun(t, "agent: code", "Change both", files, script).want("done none [] [a.txt b.txt]")
	tr.wantFile("a.txt", "new a\n")
	fixture.Contains(t, asked(tr.server.Requests()[1]), "just written b.txt", "stands for code", "content of a.txt")
}

func TestAfterAnUnclearReplyGuidedStepsWriteOneFileAtATimeAndNewOnesFirst(t *testing.T) {
	for name, unclear := range map[string]string{
		"only prose":        "I would move it.",
		"no path":           "Here it is:\n" + block("wrong\n"),
		"a heading":         draft("b.txt", "wrong\n", "Usage:", "run it\n"),
		"the example's":     draft("b.txt", "wrong\n", "window.rb", "class Window\n"),
		"part of a file":    draft("In a.txt, keep this:", "moves\n"),
		"left open":         draft("b.txt", "wrong\n") + "\n\na.txt\n```\nsta",
		"two versions":      draft("b.txt", "wrong\n", "b.txt", "worse\n"),
		"a fence inside":    draft("b.txt", "```sh\nwrong\n```\n"),
		"a file that nests": draft("README.md", "wrong\n"),
	} {
		t.Run(name, func(t *testing.T) {
			files := fixture.Files{"a.txt": "stays\nmoves\n", "b.txt": "same\n"}
			script := inTurn(unclear, picks("a.txt", "b.txt", "Makefile"), block("moves\n"), block("stays\n"), block("same\n"))
			tr := guidedRun(t, "agent: code", "Move it", files, script).want("done none [] [Makefile a.txt]")
			tr.wantFile("Makefile", "moves\n")
			fixture.Contains(t, asked(tr.server.Requests()[3]), "just written Makefile")
		})
	}
}

func TestGuidedStepsChooseAmongManyFilesAndEditPartOfALongOne(t *testing.T) {
	long := strings.Repeat("a line that stays as it is\r\n", 300)
	files := fixture.Files{"src/long.txt": long + "limit = 1\r\n"}
	for i := range 20 {
		files[fmt.Sprintf("src/other%d.txt", i)] = "unrelated\n"
	}
	script := inTurn(picks("src/long.txt"), picks("src/long.txt"), `{"names": ["limit", "floor"], "sibling": "limit"}`, block("limit = 2\n"), block("floor = 0\n"))
	tr := guidedRun(t, "agent: code", "Double the limit, and add a floor", files, script)
	tr.want("done none [] [src/long.txt]")
	tr.wantFile("src/long.txt", long+"limit = 2\r\n\r\nfloor = 0\r\n")

	requests := tr.server.Requests()
	fixture.Contains(t, string(requests[0].Body), `"response_format"`, `"enum":[`)
	fixture.Lacks(t, asked(requests[2]), "unrelated")
}

func TestADefinitionWithNoPlaceBlocksAGuidedTask(t *testing.T) {
	files := fixture.Files{"long.txt": strings.Repeat("a line that stays as it is\n", 300)}
	const nowhere = `{"names": ["floor"], "sibling": "ceiling"}`
	script := inTurn(picks("long.txt"), picks("long.txt"), nowhere, nowhere, nowhere)
	tr := guidedRun(t, "agent: code", "Add a floor", files, script).want("incomplete none [] []")
	fixture.Contains(t, tr.result.Summary, "no place in long.txt for floor")
}

func TestAModelThatNamesNoDefinitionIsAskedAgain(t *testing.T) {
	long := strings.Repeat("a line that stays as it is\n", 300)
	script := inTurn(picks("long.txt"), picks("long.txt"), `{"names": ["floor"]}`, `{"names": ["limit"]}`, block("limit = 2\n"))
	tr := guidedRun(t, "agent: code", "Double it", fixture.Files{"long.txt": long + "limit = 1\n"}, script).want("done none [] [long.txt]")
	tr.wantFile("long.txt", long+"limit = 2\n")
	fixture.Contains(t, asked(tr.server.Requests()[3]), "no place in long.txt for floor")
}

func TestAFileThatCannotBeWrittenFailsTheWholeTask(t *testing.T) {
	files := fixture.Files{"a.txt": "old\n", "b.txt": "old\n"}
	const claim = "Both files are updated now."
	tr := guidedRun(t, "agent: code", "Change both", files, inTurn(draft("a.txt", "new\n", "b.txt", ""), claim, claim))
	tr.want("incomplete none [] []")
	fixture.Contains(t, asked(tr.server.Requests()[2]), "could not be used")
}

func TestAGuidedWorkerThatIsStuckEscalates(t *testing.T) {
	script := inTurn("BLOCKED: too hard\n"+block("half\n"), draft("a.txt", "new\n"))
	tr := guidedRun(t, "agent: code\nagents: {code: {escalate: [{}]}}", "Change it", fixture.Files{"a.txt": "old\n"}, script)
	tr.want("done none [] [a.txt]")
	fixture.Contains(t, asked(tr.server.Requests()[1]), block("old\n"), "too hard")
}

func TestGuidedStepsShowNoPrivateFileThatTheTaskDoesNotName(t *testing.T) {
	files := fixture.Files{"credentials.json": "made-up secret\n", ".env": "made-up secret\n", ".ci.yml": "old\n", "z.txt": strings.Repeat("z\n", 2500)}
	script := inTurn("no JSON at all", draft(".env", "x\n", "credentials.json", "x\n", ".ci.yml", "unseen\n"), block("old\nadded\n"))
	tr := guidedRun(t, "agent: code", "Add a step to .ci.yml", files, script).want("done none [] [.ci.yml]")
	for _, r := range tr.server.Requests() {
		fixture.Lacks(t, string(r.Body), "made-up secret")
	}
	fixture.Contains(t, asked(tr.server.Requests()[2]), "old\n")
	fixture.Contains(t, tr.notices(), ".env", "credentials.json")
}

func TestAGuidedPlannerHandsOverOrAsksAnExplorer(t *testing.T) {
	files := fixture.Files{"a.txt": "old\n"}
	tr := guidedRun(t, "", "Renew it", files, inTurn(`{"kind": "change"}`, draft("a.txt", "new\n")))
	tr.want("done none [1:done] [a.txt]").wantAgents("main:done code-1-1:done")
	fixture.Contains(t, string(tr.server.Requests()[0].Body), `"enum":["change","question"]`)

	tr = guidedRun(t, "", "What is in it?", files, inTurn(`{"kind": "question"}`, "The word old."))
	tr.want("done none [1:done] []")
	fixture.Contains(t, tr.result.Summary, "The word old.")
}

func TestAFailingCheckDoesNotTurnAGuidedQuestionIntoAnEdit(t *testing.T) {
	tr := guidedRun(t, "verify: {command: grep -q new a.txt, always: true}", "What is in it?", fixture.Files{"a.txt": "old\n"}, inTurn(`{"kind": "question"}`, "The word old."))
	tr.wantFile("a.txt", "old\n")
	tr.wantAgents("main:done explore-1-1:done")
	fixture.Contains(t, tr.result.Summary, "The word old.")
}

func TestAGuidedReaderMayAskForAHiddenFileThatTheTaskNames(t *testing.T) {
	files := fixture.Files{".ci.yml": "python: 3.12\n", ".env": "made-up secret\n", "a.txt": "old\n"}
	tr := guidedRun(t, "agent: explore", "Does process.env matter to `.ci.yml`?", files, inTurn(picks(".ci.yml", ".env"), "No."))
	fixture.Contains(t, asked(tr.server.Requests()[1]), "python: 3.12")
	fixture.Lacks(t, asked(tr.server.Requests()[1]), "made-up secret")
}

func TestAGuidedWriterSaysWhatItDidNotDo(t *testing.T) {
	files := fixture.Files{"a.txt": "old\n"}
	guidedRun(t, "agent: code", "Make it old", files, inTurn("UNCHANGED: it is old already.")).want("done none [] []")

	tr := guidedRun(t, "agent: code", "Rename it", files, inTurn(draft("b.txt", "old\n")))
	fixture.Contains(t, tr.notices(), "a.txt, which remains")
}

func TestAGuidedPlannersFollowUpReplacesWhatFailed(t *testing.T) {
	const change = `{"kind": "change"}`
	script := inTurn(change, "BLOCKED: which word?", change, draft("a.txt", "new\n"))
	tr := guidedRun(t, "", "Renew it", fixture.Files{"a.txt": "old\n"}, script).want("incomplete none [1:failed] []")
	tr.resume("", "The word is new").want("done none [1:cancelled 2:done] [a.txt]")
	fixture.Contains(t, asked(tr.server.Requests()[3]), "Renew it", "The word is new")
}

func TestAGuidedPlannerSplitsByFile(t *testing.T) {
	files := fixture.Files{"a.txt": "old\n", "b.txt": "old\n", "c.txt": "old\n"}
	script := func(r *s.Request) s.Reply {
		switch {
		case strings.Contains(string(r.Body), "response_format"):
			return s.Say(`{"files": ["a.txt", "b.txt"], "kind": "split"}`)
		case strings.Contains(asked(r), "belongs in a.txt"):
			fixture.Contains(t, asked(r), "a.txt\n```", "c.txt\n```")
			fixture.Lacks(t, asked(r), "b.txt\n```")
			return s.Say(draft("a.txt", "new a\n", "c.txt", "not its own\n"))
		}
		return s.Say(draft("b.txt", "new b\n", "d.txt", "made\n"))
	}
	tr := guidedRun(t, "verify: grep -q new a.txt && grep -q new b.txt", "Renew a.txt and b.txt, but not c.txt", files, script)
	tr.want("done passed [1:done 2:done] [a.txt b.txt d.txt]")
	fixture.Lacks(t, tr.result.Summary, "verify: later")
	tr.wantFile("b.txt", "new b\n")
	if tr.result.Usage.Requests != 3 {
		t.Errorf("it took %d requests", tr.result.Usage.Requests)
	}
}

func TestAGuidedPlannerDoesNotSplitAroundANewFile(t *testing.T) {
	files := fixture.Files{"a.txt": "old\n", "b.txt": "old\n"}
	script := inTurn(`{"files": ["a.txt", "b.txt"], "kind": "split"}`, draft("a.txt", "see c\n", "b.txt", "see c\n", "c.txt", "old\n"))
	tr := guidedRun(t, "", "Move what a.txt and b.txt share to c.txt.", files, script)
	tr.want("done none [1:done] [a.txt b.txt c.txt]")
	fixture.Lacks(t, string(tr.server.Requests()[0].Body), "split")
}

func TestARunThatBeganWithFreeCallsCanBeResumedGuided(t *testing.T) {
	guided := inTurn(`{"kind": "change"}`, draft("a.txt", "new\n"))
	tr := (&trial{files: fixture.Files{"a.txt": "old\n"}, rewrites: true, script: func(r *s.Request) s.Reply {
		switch {
		case len(r.Tools) == 0:
			return guided(r)
		case r.Turn() == 0:
			return s.Use(s.Read("a.txt"))
		}
		return s.Reply{Status: 401}
	}}).run(t).want("failed none [] []")
	tr.resume(guidedModel, "").want("done none [1:done] [a.txt]")
}

func TestSmallLocalModelsAreGuidedUnlessToldOtherwise(t *testing.T) {
	for settings, guided := range map[string]bool{
		"model: tiny-3b": true,
		"model: big-70b": false,
		"model: tiny-3b\nmodels: {tiny-3b: {guided: false}}": false,
	} {
		tr := (&trial{yaml: "agent: explore\n" + settings, script: inTurn("an answer"), rewrites: true}).run(t)
		if tools := tr.server.Requests()[0].Tools; (len(tools) == 0) != guided {
			t.Errorf("with %q, the tools are %v", settings, tools)
		}
	}
}
