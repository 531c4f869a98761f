package app_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestTheWebNeedsPermission(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<h1>Manual</h1>") }))
	defer server.Close()
	hosts := fmt.Sprintf("sandbox: {hosts: [%q]}\n", server.Listener.Addr())
	fetch := s.Call{Name: "web_fetch", Args: fmt.Sprintf(`{"url":%q}`, server.URL)}
	const imported = "---\ndescription: Reads.\ntools: WebFetch\n---\nYou read."
	run := func(t *testing.T, agent, yaml, project string, call s.Call) *trial {
		return (&trial{
			yaml:  yaml,
			opts:  app.Options{Agent: agent},
			files: fixture.Files{".claude/agents/reader.md": imported, "muster.yaml": project},
			parts: s.Parts{"GO": {s.Use(call), s.Say("ok"), s.Say("ok")}},
		}).run(t)
	}
	t.Run("an imported agent", func(t *testing.T) {
		fixture.Contains(t, run(t, "reader", hosts, "", fetch).heard("GO"), "# Manual")
	})
	t.Run("a type that does not list the tool", func(t *testing.T) {
		fixture.Lacks(t, run(t, "code", hosts, "", fetch).heard("GO"), "Manual")
	})
	t.Run("a project that is not trusted", func(t *testing.T) {
		tr := run(t, "reader", "", hosts, fetch)
		fixture.Contains(t, tr.heard("GO"), "not in `sandbox.hosts`")
		fixture.Contains(t, strings.Join(tr.result.Notices, "\n"), "ignored sandbox.hosts")
	})
	t.Run("no sandbox", func(t *testing.T) {
		tr := run(t, "reader", strings.Replace(hosts, "{", "{mode: off, ", 1), "", fetch)
		fixture.Contains(t, strings.Join(tr.result.Notices, "\n"), "holds only for web_fetch")
	})
	t.Run("commands", func(t *testing.T) {
		if _, err := exec.LookPath("curl"); err != nil || sandbox.Probe().Network != sandbox.NetworkPrivate {
			t.Skip("this needs curl, and a sandbox with a network of its own")
		}
		curl := s.Bash("curl -fsS " + server.URL)
		fixture.Contains(t, run(t, "code", hosts, "", curl).heard("GO"), "Manual")
		fixture.Lacks(t, run(t, "code", hosts+"agents: {code: {network: false}}", "", curl).heard("GO"), "Manual")
	})
}
