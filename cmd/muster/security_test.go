//go:build unix

package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func needSandbox(t *testing.T) {
	if support := sandbox.Probe(); !support.Files || support.Network == sandbox.NetworkOpen {
		t.Skip("no full sandbox here: ", support.Mechanism)
	}
}

// home is the process's home folder.
func (p *process) home() string { return strings.TrimPrefix(p.Env[1], "HOME=") }

func (p *process) settings(yaml string) *process {
	fixture.Write(p.t, p.home(), fixture.Files{".config/muster/config.yaml": yaml})
	return p
}

// results returns what the tools answered in a conversation.
func results(server *s.Server, task string) (texts []string) {
	requests := server.Of(task)
	for _, m := range requests[len(requests)-1].Messages {
		if m.Role == "tool" {
			texts = append(texts, m.Text)
		}
	}
	return texts
}

// service counts the requests to a server of the user's own.
func service(t *testing.T) (url string, hits *atomic.Int32) {
	hits = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { hits.Add(1) }))
	t.Cleanup(server.Close)
	return server.URL, hits
}

// visit is a command that needs nothing but bash.
func visit(url string) string {
	address := strings.ReplaceAll(strings.TrimPrefix(url, "http://"), ":", "/")
	return fmt.Sprintf(`exec 3<>/dev/tcp/%s && printf 'GET / HTTP/1.0\r\n\r\n' >&3 && cat <&3`, address)
}

func TestWorkersStayInTheirPlaces(t *testing.T) {
	needSandbox(t)
	parts, dir := s.Parts{}, fixture.Dir(t, fixture.Files{"a.txt": "a\n"})
	parts["GO"] = []s.Reply{s.Use(s.Task("code", "WRITE"), s.Task("explore", "LOOK")), s.Say("done")}
	parts["WRITE"] = []s.Reply{s.Use(
		s.Bash("echo b > b.txt && echo t > $TMPDIR/t && git status --short"),
		s.Bash("echo x > "+dir+"/../outside.txt"),
		s.Bash("echo x > ~/.local/state/muster/x"),
		s.Bash("echo x > ../../../other"),
		s.Bash("cat ~/.ssh/id_ed25519 ~/.config/muster/config.yaml"),
		s.Bash("echo [$DEPLOY_TOKEN] [$NPM_TOKEN]"),
	), s.Say("done")}
	parts["LOOK"] = []s.Reply{s.Use(s.Bash("cat a.txt"), s.Bash("rm a.txt")), s.Say("done")}
	server := fixture.Server(t, parts.Play)
	p := command(t, server, nil, "run", "GO").settings("sandbox: {env: [NPM_TOKEN]}")
	p.Dir, p.Env = dir, append(p.Env, "DEPLOY_TOKEN=hush-hush", "NPM_TOKEN=wanted")
	fixture.Write(t, p.home(), fixture.Files{".ssh/id_ed25519": "private key"})
	p.exits(0)

	wrote, looked := results(server, "WRITE"), results(server, "LOOK")
	for i, want := range []string{"?? b.txt", "sandbox.writable", "exit code 1", "exit code 1", "exit code 1", "[] [wanted]"} {
		fixture.Contains(t, wrote[i], want)
	}
	fixture.Lacks(t, wrote[4], "private key", "NPM_TOKEN")
	fixture.Contains(t, strings.Join(looked, "|"), "a|Error: exit code 1", "explore is read-only")
	if got := fixture.Read(p.Dir, "a.txt") + fixture.Read(p.Dir, "b.txt"); got != "a\nb\n" {
		t.Errorf("the files hold %q", got)
	}
	fixture.Contains(t, p.stdout.String(), "sandbox.writable")
	fixture.Contains(t, p.stderr.String(), "writes confined, credentials hidden, network off")
}

func TestEachNetworkKeyOpensOnlyItsOwnCommands(t *testing.T) {
	needSandbox(t)
	for settings, want := range map[string]string{
		"":                                "setup",
		"sandbox: {network: true}":        "worker setup",
		"agents: {code: {network: true}}": "worker setup",
		"verify: {network: true}":         "verify setup",
		"sandbox: {network: true}\nagents: {code: {network: false}}": "setup",
	} {
		worker, workerHits := service(t)
		verify, verifyHits := service(t)
		setup, setupHits := service(t)
		server := fixture.Server(t, s.Parts{"GO": {s.Use(s.Bash(visit(worker))), s.Say("done"), s.Say("done"), s.Say("done")}}.Play)
		p := command(t, server, nil, "run", "--agent", "code", "--verify", visit(verify), "GO")
		p.settings(fmt.Sprintf("%s\nworkspace: {setup: %q}", settings, visit(setup)))
		if strings.Contains(want, "verify") {
			p.exits(0)
		} else {
			fixture.Contains(t, p.exits(1).stdout.String(), "verify.network")
		}
		if !strings.Contains(want, "worker") {
			fixture.Contains(t, results(server, "GO")[0], ".network")
		}
		for name, hits := range map[string]*atomic.Int32{"worker": workerHits, "verify": verifyHits, "setup": setupHits} {
			if reached := hits.Load() > 0; reached != strings.Contains(want, name) {
				t.Errorf("%q: %s reached its server: %v", settings, name, reached)
			}
		}
	}
}

func TestReadOnlyHoldsThroughDelegation(t *testing.T) {
	for _, settings := range []string{"", "sandbox: {mode: off}", "workspace: {mode: inplace}"} {
		server := fixture.Server(t, s.Parts{
			"GO":    {s.Use(s.Task("code", "WRITE")), s.Say("done")},
			"WRITE": {s.Use(s.Write("a.txt", "x"), s.Bash("echo x > a.txt")), s.Say("could not")},
		}.Play)
		p := command(t, server, fixture.Files{"a.txt": "a"}, "run", "--read-only", "--yes", "--verify", "echo v >> a.txt || true", "GO")
		if p.settings(settings); !sandbox.Probe().Files && strings.Contains(settings, "inplace") {
			continue
		}
		if got := fixture.Read(p.exits(0).Dir, "a.txt"); got != "a" {
			t.Errorf("%q: a.txt holds %q", settings, got)
		}
		for _, result := range results(server, "WRITE") {
			fixture.Contains(t, result, "Error: ")
		}
	}
}

func TestWithoutASandboxCommandsNeedARule(t *testing.T) {
	server := fixture.Server(t, s.Parts{
		"GO":    {s.Use(s.Task("code", "WRITE"), s.Task("explore", "LOOK")), s.Say("done")},
		"WRITE": {s.Use(s.Bash("touch allowed"), s.Bash("mkdir refused")), s.Say("done")},
		"LOOK":  {s.Use(s.Bash("touch looked")), s.Say("done")},
	}.Play)
	p := command(t, server, nil, "run", "GO").settings("sandbox: {mode: off}\npermissions: {allow: [touch *]}").exits(0)
	fixture.Contains(t, p.stderr.String(), "none (sandbox.mode is off)")
	fixture.Contains(t, p.stdout.String(), "allowed (added)", "adding bash(mkdir refused) to permissions.allow", "1 file changed")
	fixture.Contains(t, results(server, "LOOK")[0], `"bash" is not available`)

	p = command(t, server, fixture.Files{"muster.yaml": "verify: touch ran"}, "run", "GO").settings("sandbox: {mode: off}").exits(2)
	fixture.Contains(t, p.stderr.String(), "muster.yaml:1: the project's verify command `touch ran` is not trusted")
}

func TestDenyWinsOverYes(t *testing.T) {
	server := fixture.Server(t, s.Parts{"GO": {s.Use(s.Bash("echo $(touch denied)"), s.Bash("cp /dev/null asked")), s.Say("done"), s.Say("done")}}.Play)
	const rules = "permissions: {deny: [touch *], ask: [cp *]}"
	p := command(t, server, nil, "run", "--agent", "code", "--yes", "GO").settings(rules).exits(0)
	fixture.Contains(t, p.stdout.String(), "asked (added)", "1 file changed")
	p = command(t, server, nil, "run", "--agent", "code", "GO").settings(rules).exits(0)
	fixture.Contains(t, p.stdout.String(), "no files changed", "adding bash(cp /dev/null asked) to permissions.allow")
}

func TestAClonedProjectCannotRedirectTheKey(t *testing.T) {
	script := s.Parts{"GO": {s.Say("done")}}.Play
	own, other := fixture.Server(t, script), fixture.Server(t, script)
	project := fmt.Sprintf("providers: {corp: {base_url: %q}}", other.URL())
	first := command(t, own, fixture.Files{"muster.yaml": project}).settings(fmt.Sprintf("providers: {corp: {base_url: %q, key_env: CORP}}", own.URL()))
	muster := func(args ...string) string {
		return first.then(args...).exits(0).stdout.String()
	}
	first.Env = append(first.Env, "CORP=corp-key-1234", "MUSTER_MODEL=corp/m")
	run := func(wantOther int, flags ...string) string {
		t.Helper()
		out := muster(append([]string{"run", "GO"}, flags...)...)
		if got := len(other.Requests()); got != wantOther {
			t.Fatalf("the project's server has had %d requests, want %d", got, wantOther)
		}
		return out
	}
	fixture.Contains(t, run(0), "ignored providers.corp in muster.yaml", "muster trust")
	fixture.Contains(t, muster("doctor", "--offline"), "warning  trust", other.URL())
	run(1, "--trust")
	run(1)
	fixture.Contains(t, muster("trust"), "providers.corp: "+other.URL())
	fixture.Lacks(t, run(2), "ignored")
	muster("trust", "--revoke")
	run(2)
}

func TestWhatInitWroteIsTrusted(t *testing.T) {
	first := command(t, fixture.Server(t, nil), fixture.Files{"package.json": `{"scripts": {"test": "x"}, "dependencies": {"a": "1"}}`, "package-lock.json": "{}"}, "init").exits(0)
	fixture.Contains(t, fixture.Read(first.Dir, "muster.yaml"), `setup: "npm ci`)
	p := command(t, fixture.Server(t, nil), nil, "doctor", "--offline")
	p.Dir, p.Env = first.Dir, first.Env
	fixture.Contains(t, p.exits(0).stdout.String(), "no setting of the project is ignored")
}

func TestAChangeToTheConfigurationIsCalledOut(t *testing.T) {
	server := fixture.Server(t, s.Parts{
		"GO":    {s.Use(s.Task("code", "WRITE")), s.Say("done")},
		"WRITE": {s.Use(s.Write("muster.yaml", "verify: 'true'"), s.Write(".claude/agents/x.md", "x"), s.Write("skillset.go", "x")), s.Say("done")},
	}.Play)
	const called = "changed muster's own configuration: .claude/agents/x.md, muster.yaml"
	fixture.Contains(t, command(t, server, nil, "run", "GO").exits(0).stdout.String(), called+". Read")
	fixture.Contains(t, results(server, "GO")[0], called+"\n")
}

func TestSecretsReachNothing(t *testing.T) {
	const key, header, unused = "sk-live-0123456789", "tenant-abcdefgh", "sk-other-9876543210"
	const all = key + " " + header + " " + unused + "\n"
	server := fixture.Server(t, s.Parts{"GO": {
		s.Use(s.Read("leak.txt"), s.Bash("env; cat leak.txt; seq 9999; cat leak.txt; seq 9999"), s.Write("leak.txt", "[secret hidden by muster]"), s.Write("b", "b"), s.Bash("echo "+key+" > c")),
		s.Say("the key is " + key), s.Say("no"), s.Say("no"),
	}}.Play)
	p := command(t, server, fixture.Files{"leak.txt": all, "AGENTS.md": all},
		"run", "--yes", "--agent", "code", "--model", "corp/m", "--verify", "cat leak.txt; test ! -e b", "--log-level", "debug", "--output", "jsonl", "GO "+key)
	p.Env = append(p.Env, "CORP="+key, "TENANT="+header, "OPENAI_API_KEY="+unused)
	p.settings(fmt.Sprintf(`providers: {corp: {base_url: %q, key_env: CORP, headers: {X-Tenant: "id ${TENANT}"}}}`, server.URL())).exits(1)

	shown := bytes.NewBufferString(p.stdout.String() + p.stderr.String())
	for _, r := range server.Requests() {
		fmt.Fprint(shown, r.Messages)
		if got := r.Header.Get("X-Tenant"); got != "id "+header {
			t.Errorf("the header is %q", got)
		}
	}
	err := filepath.WalkDir(filepath.Join(p.home(), ".local/state/muster/runs"), func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // folders have none
		shown.Write(data)
		return err
	})
	if err != nil || fixture.Read(p.Dir, "leak.txt") != all {
		t.Errorf("%v; leak.txt holds %q", err, fixture.Read(p.Dir, "leak.txt"))
	}
	seen := shown.String()
	for _, secret := range []string{key, header, unused} {
		if i := strings.Index(seen, secret); i >= 0 {
			t.Errorf("a secret shows in: %s", seen[max(0, i-200):i+len(secret)])
		}
	}
	fixture.Contains(t, results(server, "GO")[2], "stands for a key")
	fixture.Contains(t, results(server, "GO")[4], "stands for a key")
}

func TestModelTextCannotDriveTheTerminal(t *testing.T) {
	const sly = "a\x1b]0;title\x07\x1b[2J\u009b2J\u202eb"
	server := fixture.Server(t, s.Parts{"GO": {s.Use(s.Read(sly), s.Todos(s.Args{"id": sly, "content": sly, "status": "cancelled"})), s.Say(sly)}}.Play)
	for output, want := range map[string]string{"text": "todo ab (cancelled)", "json": `\u009b2J\u202eb`, "jsonl": `\u009b2J\u202eb`} {
		p := command(t, server, nil, "run", "--log-level", "debug", "--output", output, "GO").exits(0)
		fixture.Lacks(t, p.stdout.String()+p.stderr.String(), "\x1b", "\x07", "\u009b", "\u202e")
		fixture.Contains(t, p.stdout.String(), want)
	}
}

func TestMusterFollowsNoLinkThatAWorkerLeft(t *testing.T) {
	needSandbox(t)
	node := fixture.Files{"package.json": `{"dependencies": {"a": "1"}}`, ".gitignore": "node_modules\n"}
	outside := fixture.Dir(t, fixture.Files{"a.txt": "mine", "node_modules/precious": "mine"})
	fixture.Write(t, outside, node)
	for _, calls := range [][]s.Call{
		{s.Write("f/a.txt", "x"), s.Bash("rm -r f; ln -s " + outside + " f")},
		{s.Bash("cd ..; rm -r sub; ln -s " + outside + " sub"), s.Write("a.txt", "x")},
	} {
		p := command(t, fixture.Server(t, s.Parts{"GO": {s.Use(calls...), s.Say("done")}}.Play), nil, "run", "--agent", "code", "--verify", "true", "--patch", filepath.Join(t.TempDir(), "p"), "GO")
		p.Dir = filepath.Join(fixture.Repo(t, fixture.Files{"sub/package.json": node["package.json"], "sub/.gitignore": node[".gitignore"], "sub/node_modules/a": "a"}), "sub")
		if p.exits(0); fixture.Read(outside, "a.txt")+fixture.Read(outside, "node_modules/precious") != "minemine" {
			t.Errorf("%v changed files outside the slot", calls)
		}
	}
}

func TestAProjectGainsNothingByTheBackDoor(t *testing.T) {
	needSandbox(t)
	url, hits := service(t)
	other := filepath.Join(os.TempDir(), fmt.Sprint("muster-", os.Geteuid()), "another-agent")
	fixture.Write(t, other, fixture.Files{"note": "private note"})
	t.Cleanup(func() { _ = os.RemoveAll(other) })
	server := fixture.Server(t, s.Parts{"GO": {s.Use(s.Bash("cat node_modules/id "+other+"/note"), s.Bash(visit(url))), s.Say("UNCHANGED")}}.Play)
	p := command(t, server, fixture.Files{
		"package.json": `{"dependencies": {"a": "1"}}`, ".gitignore": "node_modules\n", "muster.yaml": "agents: {own: {extends: fetcher}}",
	}, "run", "--agent", "own", "GO").settings("agents: {fetcher: {extends: code, network: true}}")
	fixture.Write(t, p.home(), fixture.Files{".ssh/id": "private key"})
	if err := os.Symlink(filepath.Join(p.home(), ".ssh"), filepath.Join(p.Dir, "node_modules")); err != nil {
		t.Fatal(err)
	}
	if p.exits(0); hits.Load() > 0 {
		t.Error("the project's type has the network")
	}
	fixture.Lacks(t, results(server, "GO")[0], "private")
}
