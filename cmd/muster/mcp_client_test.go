//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/mcptest"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func init() { mcptest.ServeIfAsked() }

// claudeProject is a project set up for Claude Code, and the file of its servers' process ids.
func claudeProject(t *testing.T, mode string) (files fixture.Files, log string) {
	log = filepath.Join(t.TempDir(), "pids")
	server := fmt.Sprintf(`{"command": %q, "args": [%q, %q, %q], "env": {"DOCS_TOKEN": "key-12345678"}}`, os.Args[0], mcptest.Flag, mode, log)
	return fixture.Files{
		".mcp.json":               `{"mcpServers": {"docs": ` + server + `, "spare": ` + server + `}}`,
		".claude/agents/asker.md": "---\nname: asker\ndescription: Asks.\ntools: Read, mcp__docs__echo\n---\nAsk.",
	}, log
}

func TestAProjectsMCPServerNeedsTrust(t *testing.T) {
	t.Parallel()
	files, log := claudeProject(t, "plain")
	model := fixture.Server(t, s.Parts{"LACK": {s.Say("no")}, "HAVE": {s.Use(s.Tool("mcp__docs__echo", s.Args{"text": "heard"})), s.Say("yes")}}.Play)
	p := command(t, model, files, "run", "--agent", "asker", "LACK").exits(0)
	fixture.Contains(t, p.stderr.String(), "ignored mcp.docs in .mcp.json")
	if len(mcptest.Processes(log)) > 0 {
		t.Fatal("an untrusted server started")
	}

	command(t, model, files, "run", "--trust", "--agent", "asker", "HAVE").exits(0)
	if got := model.Of("HAVE")[1].Results()[0]; got != "heard" || len(mcptest.Processes(log)) != 1 || mcptest.Alive(log) != nil {
		t.Errorf("got %q from the processes %v", got, mcptest.Processes(log))
	}
}

func TestCommandsDescribeMCPServersWithoutTheirKeys(t *testing.T) {
	t.Parallel()
	files, log := claudeProject(t, "plain")
	model := fixture.Server(t, func(*s.Request) s.Reply { return s.Say("no tools") })
	for _, c := range []struct {
		args []string
		exit int
		want []string
	}{
		{[]string{"trust"}, 0, []string{"mcp.docs: DOCS_TOKEN=(hidden) " + os.Args[0]}},
		{[]string{"config", "show", "--trust"}, 0, []string{"mcp.docs.env.DOCS_TOKEN", ".mcp.json:1"}},
		{[]string{"agents", "show", "asker", "--trust"}, 0, []string{"MCP tools: mcp__docs__echo\n"}},
		{[]string{"doctor", "--trust"}, 1, []string{"docs offers 5 tools; granted to asker", "add mcp__spare__* to"}},
	} {
		p := command(t, model, files, c.args...).exits(c.exit)
		fixture.Contains(t, p.stdout.String(), c.want...)
		fixture.Lacks(t, p.stdout.String()+p.stderr.String(), "key-12345678")
	}
	if alive := mcptest.Alive(log); alive != nil {
		t.Errorf("%v still run", alive)
	}
}

func TestMCPServersDieWithAKilledMuster(t *testing.T) {
	t.Parallel()
	files, log := claudeProject(t, "stubborn")
	asked := make(chan struct{})
	model := fixture.Server(t, func(r *s.Request) s.Reply {
		close(asked)
		<-r.Context().Done()
		return s.Say("late")
	})
	p := command(t, model, files, "run", "--trust", "--agent", "asker", "GO").start()
	fixture.Await(t, asked)
	if err := p.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	p.exits(-1)
	if alive := mcptest.Alive(log); alive != nil || len(mcptest.Processes(log)) == 0 {
		t.Errorf("of %v, %v still run", mcptest.Processes(log), alive)
	}
}
