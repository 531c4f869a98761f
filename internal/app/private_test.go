package app_test

import (
	"encoding/base64"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/batch"
	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/internal/text/secret"
)

// prose looks like no secret, so only keeping its file unread keeps it from a model.
const prose = "the walrus sleeps at noon"

// recorded returns the requests, events and result of a run, and the files in its folder.
func (tr *trial) recorded() string {
	var all strings.Builder
	for _, r := range tr.server.Requests() {
		_ = json.NewEncoder(&all).Encode(r.Messages)
	}
	_ = json.NewEncoder(&all).Encode([]any{tr.events, tr.result})
	_ = filepath.WalkDir(filepath.Join(tr.home, ".local/state/muster/runs"), func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		all.Write(data)
		return nil
	})
	return all.String()
}

func needMounts(t *testing.T) {
	t.Helper()
	if !sandbox.Probe().Mounts {
		t.Skip("this system's sandbox has no mounts")
	}
}

// alone is a trial in which one agent of the given type makes the calls.
func alone(agent, dir string, calls ...s.Call) *trial {
	return &trial{dir: dir, opts: app.Options{Agent: agent}, parts: s.Parts{"GO": {s.Use(calls...), s.Say("ok"), s.Say("UNCHANGED: ok")}}}
}

func TestPrivateFilesAreUnreadable(t *testing.T) {
	needMounts(t)
	for name, way := range map[string]struct{ agent, yaml string }{
		"in a slot":            {agent: "code"},
		"in place":             {agent: "code", yaml: inPlace},
		"in the user's folder": {agent: "explore", yaml: "agents: {explore: {tools: [read, grep, glob, bash]}}\n"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := fixture.Repo(t, fixture.Files{
				".gitignore": ".env\nlocal/\n", ".env": prose, "local/prod.env": prose, "web/.env.test": prose, "secrets/a.txt": prose,
				".env.example": "an example at noon", "AGENTS.md": "@web/.env.test\n", "web/AGENTS.md": "@../secrets/a.txt\n", "web/a.txt": "a\n",
			})
			if err := os.Symlink("web/.env.test", filepath.Join(dir, "link")); err != nil {
				t.Fatal(err)
			}
			calls := []s.Call{s.Tool("grep", s.Args{"pattern": "noon"}), s.Tool("grep", s.Args{"pattern": "noon", "path": "local"}), s.Read("web/a.txt")}
			names := []string{".env", "local/prod.env", "web/.env.test", "secrets/a.txt", "link", dir + "/.env", dir + "/secrets/a.txt"}
			for _, name := range names {
				calls = append(calls, s.Read(name))
			}
			calls = append(calls, s.Bash("cat .env.example "+strings.Join(names, " ")))
			if way.agent == "code" {
				calls = append(calls, s.Write("web/.env.test", "new"), s.Edit("secrets/a.txt", "walrus", "seal"), s.Bash("echo new > web/b.txt"))
			}
			tr := alone(way.agent, dir, calls...)
			tr.yaml = way.yaml + "sandbox: {hide: [secrets/]}"
			tr.run(t)
			fixture.Lacks(t, tr.recorded(), prose)
			fixture.Contains(t, tr.heard("GO"), "an example at noon", ".env is private", "sandbox.hide")
			tr.wantFile("web/.env.test", prose)
			tr.wantFile("secrets/a.txt", prose)
			if way.agent == "code" {
				tr.wantFile("web/b.txt", "new\n")
			}
		})
	}
}

func TestAReaderOfTheTipCannotReadPrivateFiles(t *testing.T) {
	needMounts(t)
	tr := (&trial{
		dir:  fixture.Repo(t, fixture.Files{".env": prose, "a.txt": "old"}),
		yaml: "agents: {explore: {tools: [read, bash]}}",
		parts: s.Parts{
			"GO":    {s.Use(s.Task("code", "WRITE", "files", []string{".env"})), s.Use(s.Task("explore", "LOOK")), s.Say("ok")},
			"WRITE": edits("a.txt", "old", "new"),
			"LOOK":  {s.Use(s.Bash("cat a.txt .env")), s.Say("ok")},
		},
	}).run(t)
	fixture.Lacks(t, tr.recorded(), prose)
	fixture.Contains(t, tr.heard("LOOK"), "new", "sandbox.hide")
}

func TestGitWorksBesideATrackedPrivateFile(t *testing.T) {
	needMounts(t)
	dir := fixture.Repo(t, fixture.Files{".env": prose, "a.txt": "old\n"})
	tr := alone("code", dir, s.Bash("echo new > a.txt; git diff && git stash -q && git stash pop -q && git add -A && echo it-$?")).run(t)
	fixture.Contains(t, tr.heard("GO"), "+new", "it-0")
	fixture.Lacks(t, tr.recorded(), prose)
	tr.want("done none [] [a.txt]")
}

func TestAPatternShowsAPrivateFileAgain(t *testing.T) {
	tr := alone("code", fixture.Repo(t, fixture.Files{".env.test": "TOKEN=shown-4f7a9c2e\n"}), s.Read(".env.test"), s.Bash("rev .env.test"))
	tr.yaml = "sandbox: {hide: ['!.env.test']}"
	fixture.Contains(t, tr.run(t).heard("GO"), "shown-4f7a9c2e", "e2c9a7f4")
}

func TestTheCheckReadsPrivateFilesAndTheirValuesStayHidden(t *testing.T) {
	dir := fixture.Repo(t, fixture.Files{".env": "HOST=localhost\nMODE=development\nDB_PASSWORD=made-up-db-word\nPIN_PASS=tulip7\n"})
	tr := alone("code", dir, s.Bash("git show HEAD:.env"), s.Write("a.txt", "localhost in development"))
	tr.yaml = "verify: cat .env && grep -q made .env"
	tr.run(t)
	fixture.Lacks(t, tr.recorded(), "made-up-db-word", "tulip7", "HOST=localhost")
	fixture.Contains(t, tr.heard("GO"), secret.Mark)
	tr.wantFile("a.txt", "localhost in development")
}

func TestValuesInTheUsersOwnFilesStayHidden(t *testing.T) {
	header := base64.StdEncoding.EncodeToString([]byte("x-access-token:made-up-header-token"))
	dir := fixture.Repo(t, fixture.Files{"settings.ini": "password = none\n"})
	fixture.Git(t, dir, "update-index", "--skip-worktree", "settings.ini")
	fixture.Git(t, dir, "remote", "add", "origin", "https://me:made-up-url-token@example.invalid/a.git")
	fixture.Git(t, dir, "config", "include.path", "more.config")
	fixture.Write(t, dir, fixture.Files{
		"settings.ini":            "password = made-up-local-word\n",
		"notes.mine":              prose + "\napi_key: made-up-note-key\n",
		".git/more.config":        "[http]\n\textraheader = AUTHORIZATION: basic " + header + "\n",
		".git/modules/a/b/config": "[remote \"origin\"]\n\turl = https://made-up-module-token-0001@example.invalid/b.git\n",
	})
	home := fixture.Dir(t, fixture.Files{
		".config/git/ignore": "*.mine\n",
		".bashrc":            "export GITHUB_TOKEN=made-up-shell-token\nexport EDITOR=some-editor\n. ~/.more\n",
		".more":              "NPM_TOKEN='made-up-sourced-token'\n",
	})
	tr := alone("explore", dir, s.Tool("grep", s.Args{"pattern": "walrus"}), s.Read(".git/config"), s.Read("settings.ini"),
		s.Bash("git config -l; cat .git/modules/a/b/config ~/.bashrc ~/.more; tail -1 notes.mine"))
	tr.home = home
	tr.yaml = "agents: {explore: {tools: [read, grep, bash]}}"
	tr.run(t)
	fixture.Lacks(t, tr.recorded(), "made-up-", header, prose)
	fixture.Contains(t, tr.heard("GO"), "example.invalid/a.git", "password = none", "export GITHUB_TOKEN=", "EDITOR=some-editor")
}

func TestCredentialsStayHiddenInTheHomeFolder(t *testing.T) {
	needMounts(t)
	for _, yaml := range []string{"", inPlace} {
		home := fixture.Dir(t, fixture.Files{".ssh/work": prose, ".aws/credentials": prose, ".config/gh/hosts.yml": prose, "a.txt": "at noon"})
		tr := alone("code", home, s.Tool("grep", s.Args{"pattern": "noon"}), s.Read(".ssh/work"), s.Read(home+"/.aws/credentials"),
			s.Bash("cat .ssh/work .config/gh/hosts.yml ~/.ssh/work; git show HEAD:.ssh/work"), s.Write(".ssh/authorized_keys", "x"), s.Write("b.txt", "b"))
		tr.home = home
		tr.yaml = yaml
		tr.run(t)
		fixture.Lacks(t, tr.recorded(), prose)
		fixture.Contains(t, tr.heard("GO"), "a.txt:1:at noon")
		tr.wantFile(".ssh/authorized_keys", "<missing>")
		tr.wantFile("b.txt", "b")
	}
}

func TestWithheldVariablesAreHiddenEverywhere(t *testing.T) {
	shaped := "sk_live_" + "madeUp0123456789"
	files := fixture.Files{"a.txt": "made-up-ssh-word " + shaped + " made-up-gh-token /run/user/agent.sock disabled\n"}
	tr := alone("code", fixture.Repo(t, files), s.Read("a.txt"), s.Bash(`echo "[$SSHPASS$BILLING]" $NPM_TOKEN ${#NPM_TOKEN}`),
		s.Write("a.txt", strings.Repeat(secret.Mark+" ", 3)+"more\n"))
	tr.opts.Env = []string{
		"SSHPASS=made-up-ssh-word", "BILLING=" + shaped, "GITHUB_TOKEN=made-up-gh-token", "NPM_TOKEN=made-up-npm-token",
		"SSH_AUTH_SOCK=/run/user/agent.sock", "AUTH=disabled",
	}
	tr.yaml = "sandbox: {env: ['NPM_*']}"
	tr.run(t)
	fixture.Lacks(t, tr.recorded(), "made-up-", shaped)
	fixture.Contains(t, tr.heard("GO"), "/run/user/agent.sock disabled", "[] "+secret.Mark+" 17")
	tr.wantFile("a.txt", files["a.txt"])
}

func TestABatchKeepsNoSecretAndResumes(t *testing.T) {
	const token = "made-up-batch-token"
	tr := &trial{dir: fixture.Repo(t, fixture.Files{"a.txt": "a", ".env": prose}), opts: app.Options{Agent: "code", Branch: "out"}}
	tr.opts.Env = []string{"DEPLOY_TOKEN=" + token}
	tr.opts.Batch.Limit = 1
	tr.yaml = "verify: test $(printf %s " + token + " | wc -c) = 19"
	tr.script = func(r *s.Request) s.Reply {
		if slices.ContainsFunc(r.Messages, func(m s.Message) bool { return m.Role == "tool" }) {
			return s.Say("ok")
		}
		return s.Use(s.Bash("mktemp new-XXXXXX"))
	}
	spec := batch.Spec{Prompt: "Use " + token + " for {item}", Items: []batch.Item{{Name: "one " + token, Paths: []string{".env"}}, {Name: "two"}}}
	tr.result = tr.setUp(t).Batch(t.Context(), app.Batch{Spec: spec, Check: "test $(printf %s " + token + " | wc -c) = 19"})
	tr.opts.Batch.Limit = 0
	tr.yaml = ""
	tr.resume("", "")
	if len(tr.result.Files) != 2 || tr.result.Verify != "passed" || len(tr.server.Requests()) != 4 {
		t.Errorf("%d requests gave %+v: %s", len(tr.server.Requests()), tr.result, tr.problem())
	}
	fixture.Lacks(t, tr.recorded()+fixture.Git(t, tr.dir, "log", "out"), token, prose)
}

func TestABranchKeepsTheTrackedCredentialsOfAHomeFolder(t *testing.T) {
	home := fixture.Repo(t, fixture.Files{".npmrc": prose, "a.txt": "old"})
	tr := alone("code", home, s.Read(".npmrc"), s.Edit("a.txt", "old", "new"))
	tr.home = home
	tr.opts.Branch = "out"
	fixture.Lacks(t, tr.run(t).recorded(), prose)
	if got := fixture.Git(t, home, "diff", "--name-only", "main", "out"); got != "a.txt" {
		t.Errorf("the branch changes %q", got)
	}
}

func TestTheMarkNeverReplacesAValueInUTF16(t *testing.T) {
	content := "\xff\xfe" + strings.Join(strings.Split("key made-up-wide-token\n", ""), "\x00") + "\x00"
	tr := alone("code", fixture.Repo(t, fixture.Files{"a.txt": content}), s.Read("a.txt"), s.Write("a.txt", "key "+secret.Mark+"\nmore\n"))
	tr.opts.Env = []string{"API_TOKEN=made-up-wide-token"}
	fixture.Contains(t, tr.run(t).heard("GO"), "key "+secret.Mark)
	tr.wantFile("a.txt", content)
}

func TestALongLineIsNotCutThroughASecret(t *testing.T) {
	const token = "made-up-long-line-token"
	files := fixture.Files{"a.txt": strings.Repeat("x", 1990) + token, "b.txt": "find" + strings.Repeat("x", 283) + token}
	tr := alone("explore", fixture.Dir(t, files), s.Read("a.txt"), s.Tool("grep", s.Args{"pattern": "find"}))
	tr.opts.Env = []string{"API_TOKEN=" + token}
	fixture.Lacks(t, tr.run(t).recorded(), "made-up")
}
