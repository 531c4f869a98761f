//go:build unix

package cli

import (
	"testing"

	acp "github.com/coder/acp-go-sdk"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// startAsMuster returns a client that calls itself muster, but has not confined the process.
func startAsMuster(t *testing.T, server *s.Server) *testEditor {
	e := startEditor(t, editorEnv(t, server), "--agent", "code")
	_, err := e.conn.Initialize(t.Context(), acp.InitializeRequest{ProtocolVersion: 1, ClientInfo: &acp.Implementation{Name: "muster", Version: "1"}})
	e.check(err)
	return e
}

func TestEditorNamedMusterLoosensNothing(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		if r.Turn() == 0 {
			return s.Use(s.Write("bad.txt", "x\n"))
		}
		return s.Say("Done.")
	})
	dir := fixture.Dir(t, fixture.Files{"muster.yaml": "verify: {command: test ! -f bad.txt}"})
	e := startAsMuster(t, server)
	e.willAnswer("yes", "yes")
	e.say(e.open(dir), "WRITE")
	fixture.Contains(t, e.seen(), "change sent back")
	wantFile(t, dir, "bad.txt", "<missing>")
}

func TestEditorNamedMusterGivesNoCommandsAndLoadsNothingEmpty(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{"": {s.Say("UNCHANGED: Only words.")}}.Play)
	dir := fixture.Dir(t, nil)
	e := startAsMuster(t, server)
	e.fails(e.load(e.open(dir), dir), "-32002")
	fixture.Contains(t, e.say(e.open(dir), "/undo is broken"), "Only words.")
}
