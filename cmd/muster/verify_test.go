//go:build unix

package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// writesNew is a planner that hands over to a worker, who writes a.txt and mends nothing.
func writesNew(r *s.Request) s.Reply {
	switch {
	case r.Turn() > 0:
		return s.Say("done")
	case r.Task() == "GO":
		return s.Use(s.Task("code", "write"))
	}
	return s.Use(s.Bash("echo new >a.txt"))
}

func TestTheFirstLineNamesTheCheck(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, writesNew)
	files := fixture.Files{"a.txt": "old\n", "Makefile": "test:\n\t@grep -q old a.txt && echo 'ok 1 - old' && echo 1..1\n"}
	p := command(t, server, files, "run", "GO", "--output", "json").exits(1)
	first, _, _ := strings.Cut(p.stderr.String(), "\n")
	fixture.Contains(t, first, "make test", "detected")
	evidence, _ := json.Marshal(p.object()["evidence"])
	const want = `{"checks_changed":[],"sees_change":null,"tests":{"added":[],"flaky":[],"known_failures":[],"passed":1,"removed":[],"skipped":[]}}`
	if string(evidence) != want {
		t.Errorf("got %s", evidence)
	}
	p.then("run", "GO", "--verify", "none").exits(0).wantFiles(fixture.Files{"a.txt": "new\n"})
}

func TestTheSettingsAreReadUnderEveryUsualName(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, writesNew)
	const settings = "verify: |\n  grep -q old a.txt\n  true\n"
	for _, name := range []string{"muster.yaml", "muster.yml", ".muster.yaml", ".muster.yml"} {
		command(t, server, fixture.Files{"a.txt": "old\n", name: settings}, "run", "GO", "--trust").exits(1).wantFiles(fixture.Files{"a.txt": "old\n"})
	}
	p := command(t, server, fixture.Files{"muster.yaml": settings, "muster.yml": settings}, "run", "GO").exits(2)
	fixture.Contains(t, p.stderr.String(), "both muster.yaml and muster.yml")
}

func TestPaidWorkIsVerifiedAgain(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		wrong string
		again []string
	}{
		"a check that cannot run":   {"verify: grpe -q . a.txt", []string{"verify"}},
		"a check that refuses":      {"verify: grep -q old a.txt", []string{"verify"}},
		"a protected file":          {"verify: {command: grep -q . a.txt, protect: [a.txt]}", []string{"verify"}},
		"a setup that fails":        {"verify: grep -q . a.txt\nworkspace: {setup: 'false'}", []string{"resume"}},
		"a resume, after a refusal": {"verify: grep -q old a.txt", []string{"resume"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := fixture.LaxServer(t, writesNew)
			p := command(t, server, fixture.Files{"a.txt": "old\n", "muster.yaml": tc.wrong}, "run", "GO", "--trust").exits(1)
			paid := len(server.Requests())
			p.then("verify", "--trust").exits(1).wantFiles(fixture.Files{"a.txt": "old\n"})

			fixture.Write(t, p.Dir, fixture.Files{"muster.yaml": "verify: grep -q . a.txt"})
			again := p.then(append(tc.again, "--trust")...).exits(0)
			again.wantFiles(fixture.Files{"a.txt": "new\n"})
			fixture.Contains(t, again.stdout.String(), "verification passed")
			fixture.Lacks(t, again.stdout.String(), "not delivered", "todo 1")
			if status := p.then("resume", "--trust", "--output", "json").exits(0).object()["status"]; status != "done" || len(server.Requests()) != paid {
				t.Errorf("%s, after %d more requests", status, len(server.Requests())-paid)
			}
			p.then("undo").exits(0).wantFiles(fixture.Files{"a.txt": "old\n"})
		})
	}
}

func TestRejectedItemsAreVerifiedAgain(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, replacer)
	p := command(t, server, oldFiles("a", "bad", "c"), "batch", modernise, "--files", "{a,bad,c}", "--verify", "! grep bad bad && grep old c").exits(1)
	again := p.then("verify", "--verify", "! grep bad bad", "--output", "json").exits(1).wantItems("a:done bad:failed c:done")
	again.wantFiles(fixture.Files{"a": "new a\n", "bad": "old \n", "c": "new c\n"})
	fixture.Contains(t, p.then("verify").exits(1).stderr.String(), "is still refused", "`! grep bad bad` exited")
}

func TestTheDoctorTriesTheCheck(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{}.Play)
	files := fixture.Files{"Makefile": "test:\n\tcat data/a\n", ".gitignore": "data/\n", "data/a": ""}
	p := command(t, server, files, "doctor", "--verify").exits(1)
	fixture.Contains(t, p.stdout.String(), "It needs data, which git ignores", "The log is in")
	fixture.Write(t, p.Dir, fixture.Files{".worktreeinclude": "data/\n"})
	fixture.Contains(t, p.then("doctor", "--verify").exits(0).stdout.String(), "`make test` passes")
	fixture.Contains(t, p.then("doctor", "--verify", "pytset -q").exits(1).stdout.String(), "cannot run")
	if fixture.Read(filepath.Join(p.Dir, "data"), "a") != "" || len(server.Requests()) > 0 {
		t.Error("it touched the project, or called the model")
	}
}
