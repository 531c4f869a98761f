//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/mcptest"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// pasteRedirect starts a sign-in, and answers it as a user does over SSH.
func pasteRedirect(t *testing.T, p *process) *process {
	p.Stderr = nil
	screen, err := p.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	keyboard, err := p.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	p.start()
	for lines := bufio.NewScanner(io.TeeReader(screen, &p.stderr)); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "http") {
			fmt.Fprintln(keyboard, mcptest.Approve(t, lines.Text()))
		}
	}
	return p
}

func TestSignInToAnMCPServer(t *testing.T) {
	t.Parallel()
	server := mcptest.NewOAuthServer(t, mcptest.OAuthOptions{ShortLived: true})
	home := t.TempDir()
	store := configs.Default().SignIns(fixture.Env(home))
	files := fixture.Files{"muster.yaml": fmt.Sprintf(`
mcp: {docs: {url: %q}, local: {command: x}}
agents: {asker: {prompt: Ask., tools: [read, bash, mcp__docs]}}`, server.URL)}
	model := fixture.Server(t, func(r *s.Request) s.Reply {
		if len(r.Results()) > 0 || len(r.Tools) < 5 {
			return s.Say("done")
		}
		stored, _ := filepath.Glob(filepath.Join(store, "*.json"))
		return s.Use(s.Tool("mcp__docs__whoami", nil), s.Tool("read", s.Args{"path": stored[0]}), s.Tool("bash", s.Args{"command": "cat " + stored[0]}))
	})
	muster := func(args ...string) *process {
		p := command(t, model, files, args...)
		p.Env = fixture.Env(home, "OPENAI_BASE_URL="+model.URL(), "MUSTER_MODEL=m")
		return p
	}
	run := func(task string) *process { return muster("run", "--trust", "--yes", "--agent", "asker", task) }

	fixture.Contains(t, run("EARLY").exits(0).stderr.String(), "muster mcp login docs")
	fixture.Contains(t, muster("mcp", "login", "docs").exits(2).stderr.String(), "not trusted")
	fixture.Contains(t, muster("mcp", "login", "--trust", "dcos").exits(2).stderr.String(), `no MCP server "dcos"`)
	fixture.Contains(t, muster("mcp", "login", "--trust", "local").exits(2).stderr.String(), "is a command")
	fixture.Contains(t, pasteRedirect(t, muster("mcp", "login", "--trust", "docs")).exits(0).stdout.String(), "Signed in to docs, which offers 6 tools.")

	// Every request of each process renews the token.
	for _, p := range []*process{run("ONE").start(), run("TWO").start(), run("THREE").start()} {
		fixture.Lacks(t, p.exits(0).stderr.String(), "muster mcp login")
	}
	results := model.Of("TWO")[1].Results()
	fixture.Contains(t, results[0], "Bearer [secret hidden")
	fixture.Lacks(t, results[1], "access_token")
	if sandbox.Probe().Files {
		fixture.Lacks(t, results[2], "access_token")
	}
	issued := server.Issued()
	run("PASTED " + issued[len(issued)-1]).exits(0)
	fixture.Lacks(t, string(model.Of("PASTED")[1].Body)+string(model.Of("TWO")[1].Body), server.Issued()...)

	fixture.Contains(t, muster("mcp", "logout", "--trust", "docs").exits(0).stdout.String(), "Signed out of docs.")
	fixture.Contains(t, run("LATE").exits(0).stderr.String(), "muster mcp login docs")
}
