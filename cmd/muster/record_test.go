//go:build unix

package main

import (
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/internal/state/runs"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/internal/workspace/delivery"
)

// twoTurns returns a run that wrote a and b, and then c and d.
func twoTurns(t *testing.T, settings string) *process {
	server := fixture.Server(t, s.Parts{"GO": {
		s.Use(s.Write("a", "line a\n"), s.Write("b", "line b\n")), s.Say("Two."),
		s.Use(s.Write("c", "line c\n"), s.Write("d", "line d\n")), s.Say("Two more."),
	}}.Play)
	p := command(t, server, nil, codeRun("GO")...).settings(settings).exits(0)
	return p.then("resume", "Add two more").exits(0)
}

// undoLatest does what /undo does in a chat.
func undoLatest(t *testing.T, p *process) {
	state := runs.State(strings.Split(p.runDir(), "/runs/")[0])
	change, err := delivery.Open(t.Context(), state, state.List()[0], p.Env)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = change.Close() }()
	if _, err := change.UndoLatest(t.Context()); err != nil {
		t.Fatal(err)
	}
}

// wantShown checks the files that show and runs give as delivered, and as undone.
func (p *process) wantShown(want string) {
	p.t.Helper()
	shown := p.then("show", "--output", "json").exits(0).object()
	if got := fmt.Sprint(shown["files"], " ", shown["undone"]); got != want {
		p.t.Errorf("show has %s, want %s", got, want)
	}
}

// reportData returns all that the run's HTML report holds.
func (p *process) reportData() string {
	html := p.then("show", "--html", "-").exits(0).stdout.String()
	var all strings.Builder
	for _, part := range regexp.MustCompile(`application/gzip"[^>]*>([^<]*)<`).FindAllStringSubmatch(html, -1) {
		data, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(part[1])))
		if err == nil {
			_, _ = io.Copy(&all, data) // a part that is cut short fails the caller's checks
		}
	}
	return all.String()
}

func TestTheRecordCoversAllTurnsAndSaysWhatWasUndone(t *testing.T) {
	t.Parallel()
	p := twoTurns(t, "{}")
	p.wantShown("[a b c d] <nil>")
	undoLatest(t, p)
	p.wantShown("[a b] [c d]")
	fixture.Contains(t, p.then("show").exits(0).stdout.String(), "Add two more", "2 files", "undone: c, d")
	fixture.Contains(t, p.then("runs").exits(0).stdout.String(), "2 files, 2 undone", "2 turns")
	diff := p.then("diff").exits(0)
	fixture.Contains(t, diff.stdout.String(), "+line a", "+line b")
	fixture.Lacks(t, diff.stdout.String(), "+line c", "+line d")
	fixture.Contains(t, diff.stderr.String(), "undone")
	fixture.Contains(t, p.reportData(), "+line a", `"undone":["c","d"]`)
	fixture.Lacks(t, p.reportData(), "+line c")
	fixture.Contains(t, p.then("diff", "--undone").exits(0).stdout.String(), "+line c")

	p.then("apply").exits(0).wantShown("[a b c d] <nil>")
	fixture.Write(t, p.Dir, fixture.Files{"a": "mine\n"})
	p.then("undo").exits(1).wantShown("[a] [b c d]")
	diff = p.then("diff").exits(0)
	fixture.Contains(t, diff.stdout.String(), "+line a")
	fixture.Lacks(t, diff.stdout.String(), "+line b", "+line c")
}

func TestApplyBringsBackAllThatUndoTook(t *testing.T) {
	t.Parallel()
	p := twoTurns(t, "{}")
	p.then("undo").exits(0).wantShown("[] [a b c d]")
	fixture.Write(t, p.Dir, fixture.Files{"a": "mine\n"})
	p.then("apply").exits(1).wantShown("[b] [a c d]")
	fixture.Write(t, p.Dir, fixture.Files{"a": "line a\n"})
	p.then("apply").exits(0).wantShown("[a b c d] <nil>")
	p.wantFiles(fixture.Files{"b": "line b\n", "c": "line c\n"})
	p.then("undo").exits(0).wantFiles(fixture.Files{"a": "<missing>", "b": "<missing>", "c": "<missing>"})
}

func TestShowCoversAllTurnsInPlace(t *testing.T) {
	t.Parallel()
	twoTurns(t, "workspace: {mode: inplace}").wantShown("[a b c d] <nil>")
}

func TestABareUndoTakesTheRunThatWasDeliveredLast(t *testing.T) {
	t.Parallel()
	pause := newPause(t, s.Write("a", "a\n"))
	slow := pause.begin(t, fixture.Repo(t, nil))
	slow.then(codeRun("QUICK")...).exits(0)
	close(pause.proceed)
	slow.exits(0)
	slow.then("undo").exits(0).wantFiles(fixture.Files{"a": "<missing>", "quick": "quick\n"})
	slow.then("undo").exits(0).wantFiles(fixture.Files{"quick": "<missing>"})
}
