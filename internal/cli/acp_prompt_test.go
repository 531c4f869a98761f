//go:build unix

package cli

import (
	"strings"
	"testing"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestEditorsInvalidPromptLeavesTheTurnRunning(t *testing.T) {
	t.Parallel()
	reached := make(chan struct{}, 1)
	refused := make(chan struct{})
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		reached <- struct{}{}
		select {
		case <-refused:
			time.Sleep(1500 * time.Millisecond) // longer than muster waits before it takes a prompt as withdrawn
		case <-r.Context().Done():
		}
		return s.Say("Finished.")
	})
	e := startEditor(t, editorEnv(t, server))
	id := e.open(fixture.Dir(t, nil))
	ends := e.begin(id, "WORK")
	fixture.Await(t, reached)
	_, err := e.prompt(id, "   ")
	e.fails(err, "empty")
	_, err = e.prompt(id, "LOOK", acp.ImageBlock("?", "image/png"))
	e.fails(err, "base64")
	_, err = e.prompt(id, "HEAR", acp.AudioBlock("", "audio/wav"))
	e.fails(err, "audio")
	close(refused)
	ends(acp.StopReasonEndTurn)
}

func TestEditorTakesCommandsBeforeAnAnswer(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{"": {s.Use(s.Tool("ask", s.Args{"question": "Which name?", "assume": "none"})), s.Say("Noted.")}}.Play)
	dir := fixture.Dir(t, fixture.Files{"a.txt": "a"})
	e := startEditor(t, editorEnv(t, server))
	id := e.open(dir)
	e.willAnswer("own-words")
	e.say(id, "ASK")
	fixture.Contains(t, e.say(id, "/cost"), "total", "still open")
	fixture.Contains(t, e.say(id, "/send nobody look", acp.ResourceLinkBlock("a", "file://"+dir+"/a.txt")), "attachments are left out", "still open")
	fixture.Contains(t, e.say(id, "Quillon"), "Noted.")
	fixture.Lacks(t, e.seen(), "asks: ", `"title":"ask"`)
	if n := strings.Count(e.seen(), `"status":"pending"`); n != 1 {
		t.Errorf("the question has %d calls", n)
	}
}

func TestEditorsStopSaysThatLandedWorkIsKept(t *testing.T) {
	t.Parallel()
	reached := make(chan struct{}, 1)
	parts := s.Parts{
		"BUILD": {s.Use(s.Task("code", "WRITE")), s.Say("Built.")},
		"WRITE": {s.Use(s.Write("a.txt", "new\n")), s.Say("ok")},
	}
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		if r.Turn() > 0 && strings.Contains(strings.Join(r.Tools, " "), "task") {
			reached <- struct{}{}
			<-r.Context().Done()
		}
		return parts.Play(r)
	})
	dir := fixture.Dir(t, nil)
	e := startEditor(t, editorEnv(t, server), "--verify", "true")
	id := e.open(dir)
	ends := e.begin(id, "BUILD")
	fixture.Await(t, reached)
	e.check(e.conn.Cancel(t.Context(), acp.CancelNotification{SessionId: id}))
	ends(acp.StopReasonCancelled)
	e.check(e.load(id, dir))
	fixture.Contains(t, e.seen(), "**interrupted: the work that has landed is kept, and not delivered yet")
	fixture.Lacks(t, e.seen(), "no files changed")
}
