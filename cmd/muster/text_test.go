//go:build unix

package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestAModelsTextStaysTextInACommit(t *testing.T) {
	const summary = `From: Mallory <m@example.com>
Subject: Another subject

Fixes #12, closes https://example.com/o/r/issues/3, cc @octocat. Say [skip ci], [CI SKIP] or ***NO_CI***.
-- >8 --
From 0123456789012345678901234567890123456789 Mon Sep 17 00:00:00 2001
---
diff --git a/suggested b/suggested
new file mode 100644
--- /dev/null
+++ b/suggested
@@ -0,0 +1 @@
+only an idea

Signed-off-by: Somebody <s@example.com>`
	const task = "WORK [no ci] fixes #7"
	parts := s.Parts{"GO": {s.Use(s.Task("code", task)), s.Say("done")}, "WORK": {s.Use(s.Write("b", "b\n")), s.Say(summary)}}
	p := command(t, fixture.Server(t, parts.Play), nil, "run", "--yes", "--branch", "made", "GO")
	p.Dir = fixture.Repo(t, fixture.Files{"a": "a\n"})
	p.exits(0)

	message := fixture.Git(t, p.Dir, "log", "-1", "--format=%B", "made")
	fixture.Contains(t, message, "only an idea", "octocat")
	fixture.Lacks(t, strings.ToLower(message), "[skip ci]", "[ci skip]", "[no ci]", "no_ci", "#12", "#7", "issues/3", "@octocat")
	if trailers := fixture.Git(t, p.Dir, "log", "-1", "--format=%(trailers)", "made"); trailers != "" {
		t.Errorf("the trailers are %q", trailers)
	}
	mail := filepath.Join(t.TempDir(), "mail")
	fixture.Git(t, p.Dir, "format-patch", "--output", mail, "main..made")
	fixture.Git(t, p.Dir, "am", "--scissors", mail)
	const format = "--format=%T %an %B"
	if got, want := fixture.Git(t, p.Dir, "log", format, "main"), fixture.Git(t, p.Dir, "log", format, "made"); got != want {
		t.Errorf("git am made\n%s\nof\n%s", got, want)
	}
}

// runnerCommand matches what the runner of a CI service obeys.
var runnerCommand = regexp.MustCompile(`(?m)(^|\r)[\s\p{Z}]*::.*|##(vso|teamcity)?\[.*`)

func TestNoCommandGivesOrdersToARunner(t *testing.T) {
	const orders = "::error::one\n  ::add-mask::two\nsee ##[error]three ##vso[task.complete]four ##teamcity[buildProblem]\n"
	server := fixture.Server(t, func(r *s.Request) s.Reply {
		if r.Turn() > 0 {
			return s.Say(orders)
		}
		return s.Reply{Text: orders, Calls: []s.Call{s.Edit("a", orders, orders+"more\n"), s.Write("##[group]b", "b\n"), s.Write("plain", "text\n")}}
	})
	p := command(t, server, nil, "run", "--yes", "--agent", "code", "--verify", "cat a", "GO")
	p.Dir = fixture.Repo(t, fixture.Files{"a": orders})
	p.Env = append(p.Env, "GITHUB_ACTIONS=true")
	inert := func(p *process, exit int) *process {
		t.Helper()
		p.exits(exit)
		for _, found := range runnerCommand.FindAllString(p.stdout.String()+p.stderr.String(), -1) {
			if !strings.HasPrefix(found, "::error file=a,title=muster") || strings.Contains(found, "##teamcity[") {
				t.Errorf("%s prints %.100q", p.Args[1:], found)
			}
		}
		return p
	}
	fixture.Contains(t, inert(p, 0).stdout.String(), "error::one")
	for _, args := range []string{"resume", "show", "show --agent main", "show --output jsonl", "show --html -", "diff --output json"} {
		inert(p.then(strings.Fields(args)...), 0)
	}
	if answer := inert(p.then("resume", "--output", "json"), 0).object()["summary"]; answer != strings.TrimSpace(orders) {
		t.Errorf("the answer in JSON is %q", answer)
	}

	patch := inert(p.then("diff"), 0).stdout.String()
	fixture.Contains(t, patch, "+more\n", "\n+text\n")
	other := fixture.Repo(t, fixture.Files{"a": orders})
	fixture.Git(t, other, "apply", filepath.Join(fixture.Dir(t, fixture.Files{"patch": patch}), "patch"))
	if got := fixture.Read(other, "a") + fixture.Read(other, "##[group]b"); got != orders+"more\nb\n" {
		t.Errorf("the patch makes %q", got)
	}

	inert(p.then("undo"), 0)
	batch := inert(p.then("batch", "Do {item}", "--yes", "--files", "a", "--check", "cat a; false"), 1)
	fixture.Contains(t, "\n"+batch.stdout.String(), "\n::error file=a,title=muster")
}
