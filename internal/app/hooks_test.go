//go:build unix

package app_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

func (tr *trial) wantHeard(task string, wants ...string) {
	tr.t.Helper()
	for _, want := range wants {
		if heard := tr.heard(task); !strings.Contains(heard, want) {
			tr.t.Errorf("%q did not hear %q:\n%s", task, want, heard)
		}
	}
}

func TestAHookFormatsEachEditAndWhatElseItWritesLands(t *testing.T) {
	const odd = "-a $(touch owned).txt"
	tr := (&trial{
		yaml: `hooks: {after_tool: [{tools: [write, edit], paths: ["*.txt"], command: 'tr a-z A-Z <"$MUSTER_FILE" >"$TMPDIR/t"; cp "$TMPDIR/t" "$MUSTER_FILE"; echo x >>count'}]}`,
		parts: s.Parts{
			"GO": {s.Use(s.Task("code", "W")), s.Say("done")},
			"W":  {s.Use(s.Write(odd, "one\n"), s.Write("b.md", "two\n")), s.Use(s.Edit(odd, "ONE", "ONE three")), s.Say("wrote")},
		},
	}).run(t).want("done none [1:done] [" + odd + " b.md count]")
	tr.wantFile(odd, "ONE THREE\n")
	tr.wantFile("b.md", "two\n")
	tr.wantFile("count", "x\nx\n")
	tr.wantHeard("W", "A hook then changed "+odd)
}

func TestAHookRefusesACallWithItsReason(t *testing.T) {
	dir := fixture.Dir(t, fixture.Files{"gen/a": "old"})
	if err := os.Symlink("gen", filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	tr := (&trial{
		dir: dir,
		yaml: `
hooks:
  before_tool:
    - {tools: [write], paths: ["gen/**"], command: "echo gen is generated; exit 1"}
    - {tools: [task], command: "! grep -q FORBIDDEN || { echo not that task; exit 2; }"}
    - {tools: [glob], command: no-such-program}
    - {tools: [grep], command: sleep 60, timeout: 50ms}
    - {agents: [explore], command: exit 1}
  after_tool: [{paths: [ok], command: "echo line too long; exit 1"}]`,
		parts: s.Parts{
			"GO": {s.Use(s.Task("code", "FORBIDDEN"), s.Task("code", "W")), s.Say("done")},
			"W": {s.Use(s.Write("gen/a", "x"), s.Write("./x/../gen/b", "x"), s.Write(filepath.Join(dir, "gen/c"), "x"), s.Write("link/d", "x"), s.Write("ok", "x"),
				s.Tool("glob", s.Args{"pattern": "*"}), s.Tool("grep", s.Args{"pattern": "x"})), s.Say("wrote")},
		},
	}).run(t).want("done none [1:done] [ok]")
	tr.wantHeard("GO", "not run, by a rule of this project: not that task")
	tr.wantHeard("W", "a check of this project failed:\nline too long", "`no-such-program` exited 127", "more than its timeout of 50ms")
	if got := strings.Count(tr.heard("W"), "gen is generated"); got != 4 {
		t.Errorf("%d writes were refused, want 4", got)
	}
	if len(tr.result.Notices) != 2 {
		t.Errorf("the user should hear of the two broken hooks alone: %q", tr.result.Notices)
	}
}

func TestHooksReadJSON(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	tr := (&trial{
		yaml: strings.ReplaceAll(`
hooks:
  before_tool: [{command: LOG, sandbox: false, agents: [code]}]
  after_tool: [{command: LOG, sandbox: false, agents: [code]}]
  after_agent: [LOG]
  after_run: [LOG, "test -f a && exit 7"]`, "LOG", "cat >>"+log),
		parts: s.Parts{"GO": {s.Use(s.Task("code", "W")), s.Say("done")}, "W": writes("a", "1")},
	}).run(t).want("done none [1:done] [a]")
	var got []string
	for line := range strings.Lines(fixture.Read(filepath.Dir(log), "log")) {
		var in struct {
			Event, Run, Agent, Type, Tool, Path string
			Args                                struct{ Content string }
			Report, Result                      struct{ Status string }
		}
		if err := json.Unmarshal([]byte(line), &in); err != nil || in.Run != tr.result.Run {
			t.Fatalf("%v in %s", err, line)
		}
		got = append(got, strings.Join(strings.Fields(strings.Join([]string{in.Event, in.Agent, in.Type, in.Tool, in.Path, in.Args.Content, in.Report.Status, in.Result.Status}, " ")), " "))
	}
	want := []string{"before_tool code-1-1 code write a 1", "after_tool code-1-1 code write a 1", "after_agent code-1-1 code done", "after_agent main planner done", "after_run planner done"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"the after_run hook `test -f a && exit 7` exited 7"}, tr.result.Notices); diff != "" {
		t.Error(diff)
	}
}

func TestAProjectsHooksNeedTrustAndAddToTheUsers(t *testing.T) {
	home := t.TempDir()
	env := configs.Env(fixture.Env(home))
	if err := os.MkdirAll(env.ConfigDir(), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(env.ConfigDir(), "config.yaml"), []byte("hooks: {before_tool: [mine]}"), 0o600); err != nil {
		t.Fatal(err)
	}
	dir := fixture.Dir(t, fixture.Files{"muster.yaml": "hooks: {before_tool: [theirs]}"})
	for trust, want := range map[bool][]configs.Hook{false: {{Command: "mine"}}, true: {{Command: "mine"}, {Command: "theirs"}}} {
		c, err := configs.Load(configs.Sources{Dir: dir, Env: env, Trust: trust})
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, c.Hooks.BeforeTool); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAGuardSeesEverySpellingOfACall(t *testing.T) {
	dir := fixture.Dir(t, fixture.Files{"gen/a": "old", "build/out/a": "old"})
	alias := filepath.Join(t.TempDir(), "alias")
	for link, target := range map[string]string{alias: dir, dir + "/dangling": "gen/new", dir + "/absolute": dir + "/gen", dir + "/out": "build/out"} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}
	tr := (&trial{
		dir: alias,
		yaml: `
hooks:
  before_tool:
    - {tools: [write], paths: ["gen/**", "/out/*", vendor/, third_party], command: "echo guarded; exit 1"}
    - {tools: [bash], command: "true"}`,
		parts: s.Parts{
			"GO": {s.Use(s.Task("code", "W")), s.Say("done")},
			"W": {s.Use(s.Write("dangling", "x"), s.Write("absolute/b", "x"), s.Write(dir+"/gen/c", "x"), s.Write("out/d", "x"), s.Write("vendor/e", "x"), s.Write("a/third_party/f", "x"),
				s.Tool("bash", s.Args{"COMMAND": "true", "command": "touch g"}), s.Write("generous", "x")), s.Say("wrote")},
		},
	}).run(t).want("done none [1:done] [generous]")
	tr.wantHeard("W", `"command" is given in two spellings`)
	if got := strings.Count(tr.heard("W"), "guarded"); got != 6 {
		t.Errorf("%d writes were refused, want 6", got)
	}
}

func TestAHookThatCouldNeverRunIsAnError(t *testing.T) {
	for narrowed, want := range map[string]string{`tools: ["Edit|Write"]`: "is no name", `tools: ["bash(git *)"]`: "is no name", "paths: []": "matches nothing"} {
		dir := fixture.Dir(t, fixture.Files{"muster.yaml": "hooks: {before_tool: [{command: x, " + narrowed + "}]}"})
		if _, err := configs.Load(configs.Sources{Dir: dir, Env: fixture.Env(t.TempDir()), Trust: true}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", narrowed, err)
		}
	}
}

func TestAWorkerStartsWithTheFilesThatItsTaskNamesUnlessAHookRefuses(t *testing.T) {
	tr := (&trial{
		files: fixture.Files{"a.txt": "apple\n", "b.txt": "banana\n"},
		yaml:  "hooks: {before_tool: [{tools: [read], paths: [b.txt], command: 'exit 2'}]}\nagents: {blind: {extends: code, read_named: false}}",
		parts: s.Parts{
			"GO": {s.Use(s.Task("code", "W a.txt b.txt"), s.Task("blind", "B a.txt")), s.Say("done")},
			"W":  {s.Use(s.Edit("a.txt", "apple", "plum")), s.Say("edited")},
			"B":  writes("c.txt", "c\n"),
		},
	}).run(t).want("done none [1:done 2:done] [a.txt c.txt]")
	for task, want := range map[string]string{"W": "W a.txt b.txt\n\n# Files for your task, as read shows them before your first edit\n{\"path\": \"a.txt\"}\n1\tapple" +
		"\n\nThese are not attached. Read what you need of them:\n- b.txt: not run: the before_tool hook `exit 2` exited 2.", "B": "B a.txt"} {
		if diff := cmp.Diff(want, tr.server.Of(task)[0].Task()); diff != "" {
			t.Error(diff)
		}
	}
}
