//go:build unix

package cli

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestEditorSeesWhatAWriteReplaces(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{"": {s.Use(s.Read("a.txt")), s.Use(s.Write("a.txt", "new\n"), s.Write("b.txt", "added\n")), s.Say("Done.")}}.Play)
	for _, mode := range []string{"", "workspace: {mode: inplace}"} {
		dir := fixture.Dir(t, fixture.Files{"a.txt": "old\n", "muster.yaml": mode})
		env := editorEnv(t, server)
		e := startEditor(t, env, "--agent", "code", "--trust")
		id := e.open(dir)
		e.say(id, "WRITE "+mode)
		fixture.Contains(t, e.seen(), `"oldText":"old\n"`, `"newText":"new\n"`, `"newText":"added\n"`)

		later := startEditor(t, env)
		later.check(later.load(id, dir))
		fixture.Contains(t, later.seen(), "Replaced a.txt", `"newText":"added\n"`)
		fixture.Lacks(t, later.seen(), `"newText":"new\n"`)
	}
}

func TestEditorCommitsAndCompacts(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		switch {
		case r.Turn() == 0 && strings.Contains(r.Last().Text, "WRITE") && len(r.Tools) > 0:
			return s.Use(s.Write("b.txt", strings.Repeat("a long line of words\n", 2000)))
		case r.Turn() == 1:
			return s.Say("Done.")
		}
		return s.Say("UNCHANGED: In short, b.txt is there.")
	})
	dir := fixture.Repo(t, fixture.Files{"a.txt": "old\n"})
	fixture.Git(t, dir, "config", "user.name", "Me")
	fixture.Git(t, dir, "config", "user.email", "me@example.com")
	e := startEditor(t, editorEnv(t, server), "--agent", "code")
	id := e.open(dir)
	e.say(id, "WRITE")
	fixture.Lacks(t, e.say(id, "/commit Add b"), "Error")
	fixture.Contains(t, fixture.Git(t, dir, "log", "-1", "--stat"), "Add b", "b.txt")
	e.say(id, "MORE")
	fixture.Contains(t, e.say(id, "/compact"), "The conversation went from")
	fixture.Contains(t, e.say(id, "AGAIN"), "In short")
}
