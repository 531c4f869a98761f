package app_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/testkit/acptest"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

func TestATopGuestThatCrashesHandsItsEditsToTheNextRung(t *testing.T) {
	tr := guestTrial(t, turnsOf(turnOn("GO", putStep("a.txt", "half"), acptest.Step{Exit: 7})), "escalate: [{agent: code}]")
	tr.withModel("guest", s.Parts{"GO": edits("a.txt", "half", "whole")}).run(t).want("done passed [] [a.txt]").wantFile("a.txt", "whole")
	tr.wantHeard("GO", "code 7")
}

func TestNoPartOfALongTokenIsRecorded(t *testing.T) {
	token := "eyJ" + strings.Repeat("Zx81Qp4Lm7", 250)
	tr := confinedTrial(t, "", shellStep("cat ~/.guest/auth.json"), acptest.Step{Say: token[:2100]}, acptest.Step{Say: token[2100:]},
		putStep("a.txt", "a"), acptest.Step{Stderr: token + "\nlast words\n"}, acptest.Step{Exit: 7})
	fixture.Write(t, tr.home, fixture.Files{".guest/auth.json": signedIn(token)})
	fixture.Contains(t, tr.run(t).problem(), "last words")
	for _, e := range tr.events {
		recorded, err := json.Marshal(e)
		if err != nil {
			t.Fatal(err)
		}
		if e.Type != orchestrator.EventText && bytes.Contains(recorded, []byte(token[3:23])) {
			t.Errorf("an event has a part of the token: %.200s", recorded)
		}
	}
}

func TestAGuestGetsAnImageIfItTakesAny(t *testing.T) {
	for _, takes := range []bool{true, false} {
		t.Run(fmt.Sprint(takes), func(t *testing.T) {
			logs := t.TempDir()
			script := turnsOf(turnOn("Again", putStep("b.txt", "b")), turnOn("", putStep("a.txt", "a")))
			script.Images = takes
			script.Log = filepath.Join(logs, "log")
			tr := guestTrial(t, script, "")
			tr.yaml += writable(logs)
			tr.opts.Chat = true
			tr.opts.Images = new(app.Images)
			var picture bytes.Buffer
			if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))); err != nil {
				t.Fatal(err)
			}
			attacher, err := app.NewAttacher(configs.Sources{Dir: tr.dir, Env: fixture.Env(t.TempDir())}, tr.opts.Images)
			if err != nil {
				t.Fatal(err)
			}
			mark, err := attacher.Attach(t.Context(), app.Attachment{Name: "shot.png", Data: picture.Bytes()})
			if err != nil {
				t.Fatal(err)
			}
			tr.task = "GO" + mark
			tr.run(t).resume("", "Again.") // it cannot load its session, so it gets the image twice
			got := strings.Count(fixture.Read(logs, "log"), `"data":"iVBOR`) == 2
			told := strings.Contains(tr.notices(), "cannot be shown shot.png")
			if got != takes || told == takes {
				t.Errorf("it got the image: %v, with the notices %q: %s", got, tr.notices(), tr.problem())
			}
		})
	}
}

func TestTheUserHearsThatAGuestLacksTheEditorsServers(t *testing.T) {
	tr := guestTrial(t, turnsOf(turnOn("", putStep("a.txt", "a"))), "")
	tr.opts.EditorServers = map[string]configs.MCPServer{"docs": {Command: "no-such-server"}}
	fixture.Contains(t, tr.run(t).notices(), "the editor's MCP servers do not reach an outside agent (guest)")
}
