package app_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func (tr *trial) opening(task string) string {
	tr.t.Helper()
	requests := tr.server.Of(task)
	if len(requests) == 0 {
		tr.t.Fatalf("no request for %q", task)
	}
	return requests[0].Opening()
}

func (tr *trial) notices() string { return strings.Join(tr.result.Notices, "\n") }

func TestWorkersStartInformed(t *testing.T) {
	tr := (&trial{
		task:  "GO, and keep the old names",
		files: fixture.Files{"src/a.txt": "first of a\n", "src/b.txt": "one\ntwo\nthree\nfour\n", "docs/guide.md": "unasked\n"},
		yaml:  "verify: test -d src",
		parts: s.Parts{
			"GO": {s.Use(s.Task("code", "A", "files", []string{"src/a.txt"}), s.Task("code", "B", "files", []string{"src/b.txt:2-3"})), s.Say("ok")},
			"A":  {s.Use(s.Edit("src/a.txt", "first", "last")), s.Say("a")},
			"B":  {s.Use(s.Edit("src/b.txt", "two", "2")), s.Say("b")},
		},
	}).run(t).want("done passed [1:done 2:done] [src/a.txt src/b.txt]")

	sharedByA, ownA, _ := strings.Cut(tr.opening("A"), "# Your task")
	sharedByB, ownB, _ := strings.Cut(tr.opening("B"), "# Your task")
	if sharedByA != sharedByB {
		t.Errorf("the siblings share no prefix:\n%s\n%s", sharedByA, sharedByB)
	}
	fixture.Contains(t, sharedByA, tr.task, "test -d src", "guide.md", "code: A (src/a.txt)", "code: B")
	fixture.Contains(t, ownA, "first of a")
	fixture.Contains(t, ownB, "two", "three")
	fixture.Lacks(t, ownB, "one\n", "four", "first of a", "unasked")
}

func TestATypeCanGoWithoutTheRequest(t *testing.T) {
	tr := (&trial{
		task:  "GO with private words",
		yaml:  "agents: {explore: {request: false}}",
		parts: s.Parts{"GO": {s.Use(s.Task("explore", "LOOK")), s.Say("ok")}, "LOOK": says("seen")},
	}).run(t).want("done none [1:done] []")
	fixture.Lacks(t, tr.opening("LOOK"), "private words")
}

func TestAttachedFilesFillTheWindowAndTheRestAreNamed(t *testing.T) {
	files := fixture.Files{}
	names := []string{"missing.txt"}
	for i := range 6 {
		name := fmt.Sprintf("f%d.txt", i)
		files[name] = strings.Repeat("a line that is as long as those of most programs\n", 300) + "end of " + name + "\n"
		names = append(names, name)
	}
	for window, fitting := range map[int]int{200_000: 6, 32_000: 1} {
		tr := (&trial{
			files: files,
			yaml:  fmt.Sprintf("models: {m: {context: %d}}", window),
			parts: s.Parts{"GO": {s.Use(s.Task("explore", "LOOK", "files", names)), s.Say("ok")}, "LOOK": says("seen")},
		}).run(t).want("done none [1:done] []")
		attached, leftOut, _ := strings.Cut(tr.opening("LOOK"), "These are not attached")
		if got := strings.Count(attached, "end of f"); got != fitting {
			t.Errorf("a window of %d got %d whole files, want %d", window, got, fitting)
		}
		omitted := append([]string{"missing.txt"}, names[1+fitting:]...)
		fixture.Contains(t, leftOut, omitted...)
		fixture.Contains(t, tr.notices(), omitted...)
	}
}

func TestTheMapOfALargeProjectIsShort(t *testing.T) {
	files := fixture.Files{"go.mod": ""}
	for i := range 600 {
		files[fmt.Sprintf("services/s%d/inner/file_%d.go", i%5, i)] = ""
	}
	tr := (&trial{files: files, parts: s.Parts{"GO": {s.Use(s.Task("explore", "LOOK")), s.Say("ok")}, "LOOK": says("seen")}}).run(t)
	opening := tr.opening("LOOK")
	fixture.Contains(t, opening, "go.mod", "services/s4")
	if len(opening) > 3000 {
		t.Errorf("the opening has %d bytes", len(opening))
	}
}

func TestAHandOverCostsThePlannerOneRequest(t *testing.T) {
	tr := (&trial{
		yaml:  "verify: test -f a.txt",
		parts: s.Parts{"GO": {s.Use(s.HandOver("code"))}, s.HandedOver: writes("a.txt", "a")},
	}).run(t).want("done passed [1:done] [a.txt]")
	tr.wantRequests("GO", 1)
	fixture.Contains(t, tr.opening(s.HandedOver), "# The user's request\nGO")
	if tr.result.Summary != "wrote a.txt" {
		t.Errorf("the answer is %q", tr.result.Summary)
	}
}

func TestAFailedHandOverReturnsToThePlanner(t *testing.T) {
	tr := (&trial{parts: s.Parts{
		"GO":         {s.Use(s.HandOver("code")), s.Use(s.Task("code", "OTHER", "todo", "1")), s.Say("found a way")},
		s.HandedOver: says("BLOCKED: no such module"),
		"OTHER":      writes("a.txt", "a"),
	}}).run(t).want("done none [1:done] [a.txt]")
	fixture.Contains(t, tr.heard("GO"), "no such module")
}

func TestAHandOverMustBeTheOnlyTask(t *testing.T) {
	tr := (&trial{parts: s.Parts{
		"GO":   {s.Use(s.HandOver("code"), s.Task("explore", "LOOK")), s.Say("ok")},
		"LOOK": says("seen"),
	}}).run(t)
	fixture.Contains(t, tr.heard("GO"), "must be the only task")
	tr.wantRequests(s.HandedOver, 0)
}

func TestALeadEditsAndDelegatesOnlyReading(t *testing.T) {
	tr := (&trial{
		yaml: "agent: lead",
		parts: s.Parts{
			"GO":   {s.Use(s.Task("explore", "LOOK"), s.Task("code", "WRITE")), s.Use(s.Write("a.txt", "a")), s.Say("ok")},
			"LOOK": says("seen"),
		},
	}).run(t).want("done none [1:done] [a.txt]")
	tr.wantRequests("WRITE", 0)
	fixture.Contains(t, tr.heard("GO"), "seen", "explore, plan")
}

func TestSomeTypesNeedAPrompt(t *testing.T) {
	for _, settings := range []string{"agent: lead", "agents: {explore: {request: false}}"} {
		tr := (&trial{yaml: settings, parts: s.Parts{"GO": {s.Use(s.HandOver("explore")), s.Say("UNCHANGED")}}}).run(t)
		tr.wantRequests("GO", 2)
		fixture.Contains(t, tr.server.Requests()[1].Results()[0], "Error:", "prompt")
	}
}
