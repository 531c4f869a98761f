//go:build unix

package app_test

import (
	"context"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func TestAgentsSeeForceAddedFiles(t *testing.T) {
	eachMode(t, func(t *testing.T, mode string) {
		dir := fixture.Repo(t, fixture.Files{".gitignore": "dist/\n*.gen\n.env\n", "a": ""})
		fixture.Write(t, dir, fixture.Files{
			"dist/kept": "needle\n", "dist/built": "needle\n", "staged.gen": "needle\n", "other.gen": "needle\n", "dist/.env": "needle=private\n",
		})
		fixture.Git(t, dir, "add", "-f", "dist/kept", "dist/.env")
		fixture.Git(t, dir, "commit", "-qm", "Add")
		fixture.Git(t, dir, "add", "-f", "staged.gen")
		search := []s.Reply{s.Use(s.Tool("grep", s.Args{"pattern": "needle"}), s.Tool("glob", s.Args{"pattern": "*"})), s.Say("UNCHANGED")}
		tr := (&trial{dir: dir, yaml: mode, parts: s.Parts{
			"GO": stubborn(s.Use(s.Task("explore", "READER"), s.Task("code", "WRITER"))), "READER": search, "WRITER": append(search, says("none", "none")...),
		}}).run(t)
		for _, task := range []string{"READER", "WRITER"} {
			tr.wantHeard(task, "dist/kept:1:needle\nstaged.gen:1:needle", "a\ndist/kept\nstaged.gen")
			fixture.Lacks(t, tr.heard(task), "built", "other.gen", "needle=")
		}
		fixture.Contains(t, tr.server.Of("WRITER")[0].Last().Text, "staged.gen") // in the map of the project
	})
}

func TestRulesApprovalsAndHooksSeeCwd(t *testing.T) {
	eachMode(t, func(t *testing.T, mode string) {
		var asked []string
		in := func(cwd string) s.Call { return s.Tool("bash", s.Args{"command": "rm notes", "cwd": cwd}) }
		tr := (&trial{
			files: fixture.Files{"notes": "", "web/notes": "", "docs/notes": "", "gen/notes": "", "vault/notes": ""},
			yaml: mode + `
permissions: {ask: ["bash(rm *)"], deny: ["bash(cd vault)"]}
hooks: {before_tool: [{tools: [bash], paths: [gen], command: "echo not in $MUSTER_FILE; exit 1"}]}`,
			opts: app.Options{Approve: func(_ context.Context, a app.Approval) bool {
				asked = append(asked, a.Command)
				return strings.Contains(a.Command, "web")
			}},
			parts: one(s.Use(in("web"), in("docs"), in("gen"), in("vault")), s.Say("ok")),
		}).run(t).want("done none [1:done] [web/notes]")
		tr.wantHeard("A", "did not approve", "not in gen", "denied to you")
		if want := []string{"cd web; rm notes", "cd docs; rm notes"}; !slices.Equal(asked, want) {
			t.Errorf("the user was asked about %q, want %q", asked, want)
		}
	})
}

func TestABackgroundServerIsReachedAndEndsBeforeTheChangeIsHandedIn(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip(err)
	}
	const server = `import os, socket
s = socket.create_server(("127.0.0.1", 0))
print("key", open("key").read())
with open("port.log", "w") as f: f.write(str(s.getsockname()[1]))
while True: s.accept()[0].sendall(b"pong\n")
`
	eachMode(t, func(t *testing.T, mode string) {
		const key = "sk-live-4f9a8b7c6d5e4f3a2b1c"
		background := func(command string) s.Call { return s.Tool("bash", s.Args{"command": command, "background": true}) }
		tr := (&trial{
			files: fixture.Files{"server.py": server, ".gitignore": "*.log\n", "key": key, "count": ""},
			opts:  app.Options{Env: []string{"SERVICE_API_KEY=" + key}},
			yaml:  mode + "\nverify: {command: 'a=$(wc -l <count); sleep 0.3; test $a = $(wc -l <count)'}",
			parts: one(
				s.Use(background("python3 server.py"), background("while :; do echo x >>count; sleep 0.02; done")),
				s.Use(s.Bash("until test -s port.log -a -s count; do sleep 0.01; done; head -1 </dev/tcp/127.0.0.1/$(cat port.log)")),
				s.Use(s.Bash("kill %1"), s.Bash("wait %1")),
				s.Say("ok")),
		}).run(t).want("done passed [1:done] [count]")
		tr.wantHeard("A", "pong", "Job 1 has ended", "key [secret hidden by muster]")
		_, log, _ := strings.Cut(tr.heard("A"), "exit code, in ")
		log, _, _ = strings.Cut(log, "\n")
		fixture.Contains(t, fixture.Read(log, ""), "key [secret hidden by muster]", "[exit code 143]")
	})
}
