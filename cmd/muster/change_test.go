//go:build unix

package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// then returns another command in the same project and home.
func (p *process) then(args ...string) *process {
	next := &process{t: p.t, Cmd: exec.CommandContext(p.t.Context(), binary, args...)}
	next.Dir, next.Env, next.Stdout, next.Stderr = p.Dir, p.Env, &next.stdout, &next.stderr
	return next
}

func (p *process) wantFiles(want fixture.Files) {
	p.t.Helper()
	got := fixture.Files{}
	for name := range want {
		got[name] = fixture.Read(p.Dir, name)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		p.t.Error(diff)
	}
}

var (
	original = fixture.Files{"a": "1\n\n\n2\n", "b": "<missing>"}
	changed  = fixture.Files{"a": "one\n\n\n2\n", "b": "b\n"}
)

// twoTasks returns a run that turns original into changed, and whose planner then ends as given.
func twoTasks(t *testing.T, end s.Reply, flags ...string) *process {
	server := fixture.Server(t, s.Parts{
		"GO": {s.Use(
			s.Todos(s.Args{"id": "1", "content": "spell out the first number."}, s.Args{"id": "2", "content": "Add b", "after": []string{"1"}}),
			s.Task("code", "A", "todo", "1"), s.Task("code", "B", "todo", "2"),
		), end},
		"A": {s.Use(s.Edit("a", "1", "one")), s.Say("It reads better.")}, "B": {s.Use(s.Write("b", "b\n")), s.Say("Added.")},
	}.Play)
	p := command(t, server, nil, append([]string{"run", "GO"}, flags...)...)
	p.Dir = fixture.Repo(t, fixture.Files{"a": original["a"]})
	return p
}

func TestDiffUndoAndApply(t *testing.T) {
	t.Parallel()
	p := twoTasks(t, s.Say("ok"))
	gitFiles := func() string {
		out, _ := exec.Command("find", filepath.Join(p.Dir, ".git"), "-type", "f", "-exec", "cksum", "{}", "+").Output()
		return string(out)
	}
	before := gitFiles()
	p.exits(0).wantFiles(changed)
	fixture.Contains(t, p.then("diff").exits(0).stdout.String(), "-1\n+one\n", "+++ b/b\n")

	fixture.Write(t, p.Dir, fixture.Files{"a": "one\n\n\nmine\n"})
	p.then("undo").exits(0).wantFiles(fixture.Files{"a": "1\n\n\nmine\n", "b": "<missing>"})
	fixture.Contains(t, p.then("undo").exits(2).stderr.String(), "undone already")
	p.then("apply").exits(0).then("apply").exits(0).wantFiles(fixture.Files{"a": "one\n\n\nmine\n", "b": "b\n"})

	fixture.Write(t, p.Dir, fixture.Files{"b": "mine\n"})
	undo := p.then("undo").exits(1)
	undo.wantFiles(fixture.Files{"a": "1\n\n\nmine\n", "b": "mine\n"})
	fixture.Contains(t, undo.stderr.String(), "your later edits to b overlap")
	if diff := cmp.Diff(before, gitFiles()); diff != "" || before == "" {
		t.Errorf(".git changed: %s", diff)
	}
}

func TestDeliveryToABranch(t *testing.T) {
	t.Parallel()
	p := twoTasks(t, s.Say("ok"), "--branch", "work")
	fixture.Write(t, p.Dir, fixture.Files{"private": "x"})
	p.exits(0).wantFiles(original)
	got := fixture.Git(t, p.Dir, "log", "--format=%s: %b", "--name-only", "HEAD..work")
	if diff := cmp.Diff("Add b: > Added. b Spell out the first number: > It reads better. a", strings.Join(strings.Fields(got), " ")); diff != "" {
		t.Error(diff)
	}
	fixture.Contains(t, p.then("run", "GO", "--branch", "work").exits(2).stderr.String(), "work")
	fixture.Contains(t, p.then("undo").exits(2).stderr.String(), "it went to the branch work")
}

func TestDeliveryToAPatch(t *testing.T) {
	t.Parallel()
	patch := filepath.Join(t.TempDir(), "out.patch")
	p := twoTasks(t, s.Say("ok"), "--patch", patch).exits(0)
	p.wantFiles(original)
	fixture.Git(t, p.Dir, "apply", patch)
	p.wantFiles(changed)
	p.then("run", "GO", "--patch", "no/such/folder").exits(2)
	p.then("run", "GO", "--patch", patch, "--branch", "b").exits(2)
}

func TestWhatLandedSurvivesAFaultAndACleaning(t *testing.T) {
	t.Parallel()
	p := twoTasks(t, s.Reply{Status: 401}).exits(4)
	p.wantFiles(original)
	fixture.Contains(t, p.stderr.String(), "muster apply takes it")
	if report := p.then("clean", "--all", "--output", "json").exits(0).object(); report["runs"] != 0.0 || report["slots"] == 0.0 {
		t.Errorf("%v", report)
	}
	p.then("apply").exits(0).wantFiles(changed)
	fixture.Contains(t, p.then("clean").exits(0).stdout.String(), "0 runs")
	fixture.Contains(t, p.then("clean", "--all").exits(0).stdout.String(), "1 run,")
	fixture.Contains(t, p.then("diff").exits(2).stderr.String(), "there is no run for")
}

func TestALiveRunIsLeftAlone(t *testing.T) {
	t.Parallel()
	p, alive := busy(t)
	fixture.Contains(t, p.then("clean", "--all", "--force").exits(0).stdout.String(), "0 slots and 0 runs")
	fixture.Contains(t, p.then("apply").exits(2).stderr.String(), "still running")
	if err := p.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	p.exits(-1)
	if _, err := io.ReadAll(alive); err != nil { // its commands die with it
		t.Error(err)
	}
	fixture.Contains(t, p.then("clean", "--all").exits(0).stdout.String(), "0 slots and 0 runs", "undelivered work")
	fixture.Contains(t, p.then("clean", "--all", "--force").exits(0).stdout.String(), "1 slot and 1 run")
}

func TestWithoutGitItWorksInPlace(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{"missing": "", "too old": "#!/bin/sh\necho git version 2.25.1\n"} {
		bin := t.TempDir()
		if script != "" {
			if err := os.WriteFile(filepath.Join(bin, "git"), []byte(script), 0o755); err != nil {
				t.Fatal(err)
			}
		}
		p := twoTasks(t, s.Say("ok"))
		p.Env = append(p.Env, "PATH="+bin)
		p.exits(0).wantFiles(changed)
		if !strings.Contains(p.stderr.String(), "in place") {
			t.Errorf("%s: %s", name, &p.stderr)
		}
	}
}

func TestApplyTakesWhatFailedAfterWhatPassed(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{
		"GO": {s.Use(s.Task("code", "A")), s.Use(s.Task("code", "B", "verify", false)), s.Say("ok"), s.Say("no")},
		"A":  {s.Use(s.Edit("a", "x", "one")), s.Say("a")}, "B": {s.Use(s.Edit("a", "one", "bad")), s.Say("b")},
	}.Play)
	p := command(t, server, fixture.Files{"a": "x\n"}, "run", "--verify", "! grep bad a", "GO").exits(1)
	p.wantFiles(fixture.Files{"a": "one\n"})
	p.then("apply").exits(0).wantFiles(fixture.Files{"a": "bad\n"})
	p.then("undo").exits(0).wantFiles(fixture.Files{"a": "x\n"})
}

func TestAFollowUpKnowsOfAnUndo(t *testing.T) {
	server := fixture.Server(t, s.Parts{"GO": {s.Use(s.Write("a.txt", "a\n")), s.Say("written"), s.Say("UNCHANGED: noted")}}.Play)
	p := command(t, server, nil, "run", "--agent", "code", "GO").exits(0)
	p.then("undo").exits(0)
	fixture.Contains(t, p.then("runs").exits(0).stdout.String(), "done")
	p.then("resume", "And now?").exits(0)
	fixture.Contains(t, fmt.Sprint(server.Requests()[2].Messages), "I undid the latest delivered change, to a.txt", "And now?")
}
