package muster_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/internal/fixture"
	s "github.com/muster/muster/internal/scripted"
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

func wholeFile(path, content string) string { return path + "\n```\n" + content + "```\n" }

func guidedRun(t *testing.T, settings, task string, files fixture.Files, script s.Script) *trial {
	t.Helper()
	return (&trial{yaml: guidedModel + settings, task: task, files: files, script: script, rewrites: true}).run(t)
}

func TestGuidedStepsTryAgainWithTheChecksOutput(t *testing.T) {
	for _, mode := range []string{"isolated", "inplace"} {
		settings := "agent: code\nverify: grep -q good a.txt || { echo it is not good; exit 1; }\nworkspace: {mode: " + mode + "}"
		script := inTurn(wholeFile("a.txt", "better\n"), wholeFile("a.txt", "good\n"))
		tr := guidedRun(t, settings, "Improve it", fixture.Files{"a.txt": "bad\n"}, script).want("done passed [] [a.txt]")
		tr.wantFile("a.txt", "good\n")

		requests := tr.server.Requests()
		fixture.Contains(t, requests[0].Opening(), wholeFile("a.txt", "bad\n"), "Improve it")
		fixture.Contains(t, requests[1].Opening(), wholeFile("a.txt", "better\n"), "Improve it", "it is not good")
		if len(requests[0].Tools) > 0 || tr.result.Usage.Requests != 2 {
			t.Errorf("tools %v, and %d requests billed", requests[0].Tools, tr.result.Usage.Requests)
		}
	}
}

func TestGuidedStepsChooseAmongManyFilesAndEditPartOfALongOne(t *testing.T) {
	long := strings.Repeat("a line that stays as it is\r\n", 300)
	files := fixture.Files{"src/long.txt": long + "limit = 1\r\n"}
	for i := range 20 {
		files[fmt.Sprintf("src/other%d.txt", i)] = "unrelated\n"
	}
	change := wholeFile("src/long.txt", "<<<<<<< OLD\nlimit = 1\n=======\nlimit = 2\n>>>>>>> NEW\n")
	tr := guidedRun(t, "agent: code", "Double the limit", files, inTurn(`{"files": ["src/long.txt"]}`, change))
	tr.want("done none [] [src/long.txt]")
	tr.wantFile("src/long.txt", long+"limit = 2\r\n")

	requests := tr.server.Requests()
	fixture.Contains(t, string(requests[0].Body), `"response_format"`, `"enum":[`)
	fixture.Lacks(t, requests[1].Opening(), "unrelated")
}

func TestGuidedStepsLoseNoLines(t *testing.T) {
	var lines string
	for i := range 12 {
		lines += fmt.Sprintf("line %d\n", i)
	}
	for name, reply := range map[string]string{
		"a fragment":  wholeFile("a.txt", "line 3, changed\n"),
		"an elision":  wholeFile("a.txt", strings.Replace(lines, "line 11\n", "// ... the rest of the file\n", 1)),
		"a torn edit": wholeFile("a.txt", "<<<<<<< OLD\n"+lines),
	} {
		t.Run(name, func(t *testing.T) {
			tr := guidedRun(t, "agent: code", "Change it", fixture.Files{"a.txt": lines}, inTurn(reply, reply, reply))
			tr.want("incomplete none [] []")
			fixture.Contains(t, tr.server.Requests()[1].Opening(), "could not be used")
		})
	}
}

func TestGuidedStepsReplaceNoFileThatWasNotShown(t *testing.T) {
	files := fixture.Files{"a.txt": "a\n", ".settings.json": "precious\n"}
	script := inTurn(wholeFile(".settings.json", "guessed\n"), wholeFile(".settings.json", "precious\nadded\n"))
	tr := guidedRun(t, "agent: code", "Add a setting", files, script).want("done none [] [.settings.json]")
	fixture.Lacks(t, tr.server.Requests()[0].Opening(), "precious")
	fixture.Contains(t, tr.server.Requests()[1].Opening(), "precious")
	tr.wantFile(".settings.json", "precious\nadded\n")
}

func TestAGuidedPlannerHandsOverOrAsksAnExplorer(t *testing.T) {
	files := fixture.Files{"a.txt": "old\n"}
	tr := guidedRun(t, "", "Renew it", files, inTurn(`{"kind": "change"}`, wholeFile("a.txt", "new\n")))
	tr.want("done none [1:done] [a.txt]").wantAgents("main:done code-1-1:done")
	fixture.Contains(t, string(tr.server.Requests()[0].Body), `"enum":["change","question"]`)

	tr = guidedRun(t, "", "What is in it?", files, inTurn(`{"kind": "question"}`, "The word old."))
	tr.want("done none [1:done] []")
	fixture.Contains(t, tr.result.Summary, "The word old.")
}

func TestAGuidedPlannerSplitsByFile(t *testing.T) {
	files := fixture.Files{"a.txt": "old\n", "b.txt": "old\n", "c.txt": "old\n"}
	script := func(r *s.Request) s.Reply {
		switch {
		case strings.Contains(string(r.Body), "response_format"):
			return s.Say(`{"files": ["a.txt", "b.txt"], "kind": "split"}`)
		case strings.Contains(r.Opening(), "belongs in a.txt"):
			return s.Say(wholeFile("a.txt", "new a\n") + wholeFile("b.txt", "meddled\n"))
		}
		return s.Say(wholeFile("b.txt", "new b\n"))
	}
	tr := guidedRun(t, "verify: grep -q new a.txt && grep -q new b.txt", "Renew a.txt and b.txt, but not c.txt", files, script)
	tr.want("done passed [1:done 2:done] [a.txt b.txt]")
	tr.wantFile("b.txt", "new b\n")
	fixture.Contains(t, tr.notices(), "b.txt was not used")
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
