//go:build unix

package app

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/mcptest"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

func init() { mcptest.ServeIfAsked() }

// served is a project with the MCP server docs, and the type asker that has the given tools.
type served struct {
	*Session
	model   *s.Server
	log     string
	notices []string
}

func serve(t *testing.T, mode, tools string, opts Options, parts s.Parts) *served {
	t.Helper()
	v := &served{model: fixture.Server(t, parts.Play), log: filepath.Join(t.TempDir(), "pids")}
	opts.Dir, opts.Config = t.TempDir(), configs.Default()
	opts.Env = fixture.Env(t.TempDir(), "OPENAI_API_KEY=model-key-1234", "ALIAS=model-key-1234", "MY_TOKEN=docs-key-1234", "GORACE=atexit_sleep_ms=0")
	opts.Config.Model, opts.Config.BaseURL = "m", v.model.URL()
	opts.Observe = func(e orchestrator.Event) {
		if e.Type == orchestrator.EventNotice && strings.Contains(strings.ToLower(e.Text), "mcp") {
			v.notices = append(v.notices, e.Text)
		}
	}
	err := opts.Config.Merge("test.yaml", fmt.Sprintf(`
mcp: {docs: {command: %q, args: [%s, %s, %q], env: {DOCS_TOKEN: "${MY_TOKEN}", LEVEL: "${LEVEL:-low}"}}}
agents: {asker: {prompt: Ask., skill_mode: "off", tools: [%s]}}`, os.Args[0], mcptest.Flag, mode, v.log, tools))
	if err == nil {
		v.Session, err = New(opts)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := v.Close(); err != nil || mcptest.Alive(v.log) != nil {
			t.Errorf("closing: %v; the processes were %v", err, mcptest.Processes(v.log))
		}
	})
	return v
}

// outcome runs a task, and returns the tools and results of a conversation's last request.
func (v *served) outcome(t *testing.T, task string) (tools, results string) {
	t.Helper()
	if result := v.Run(t.Context(), "GO"); result.Error != nil {
		t.Fatal(*result.Error)
	}
	requests := v.model.Of(task)
	last := requests[len(requests)-1]
	return strings.Join(last.Tools, " "), strings.Join(last.Results(), "\n")
}

func fanOut(replies ...s.Reply) s.Parts {
	return s.Parts{"GO": {s.Use(s.Task("asker", "ASK 1"), s.Task("asker", "ASK 2"), s.Task("asker", "ASK 3")), s.Say("done")}, "ASK": replies}
}

func TestMCPToolsGoToTheTypesThatListThem(t *testing.T) {
	v := serve(t, "plain", "mcp__docs__get.env, mcp__docs__e*, mcp__docs__echo", Options{}, nil)
	asker, _ := v.Types().Get("asker")
	_, specs := v.Preview(t.Context(), asker)
	env := specs[0].Name
	if len(specs) != 2 || mcptest.Alive(v.log) != nil {
		t.Fatalf("the preview has %v, and left %v running", specs, mcptest.Alive(v.log))
	}

	v = serve(t, "plain", "mcp__docs__get.env, mcp__docs__e*, mcp__docs__ehco, mcp__dcos", Options{}, fanOut(s.Use(s.Tool(env, nil)), s.Say("ok")))
	tools, results := v.outcome(t, "ASK 2")
	if diff := cmp.Diff(env+" mcp__docs__echo", tools); diff != "" || len(mcptest.Processes(v.log)) != 1 {
		t.Errorf("%s\nprocesses: %v", diff, mcptest.Processes(v.log))
	}
	fixture.Contains(t, results, "LEVEL=low", "DOCS_TOKEN=[secret hidden")
	fixture.Lacks(t, results, "OPENAI_API_KEY", "ALIAS", "MY_TOKEN", "key-1234")
	fixture.Lacks(t, string(v.model.Of("GO")[0].Body), env)
	fixture.Contains(t, strings.Join(v.notices, "\n"), `mcp__docs__ehco, which asker lists, matches no tool`, `there is no MCP server "dcos"`)
}

func TestAnEntryThatNamesAServerReachesNoOther(t *testing.T) {
	c := configs.Default()
	if err := c.Merge("test.yaml", `mcp: {db: {url: u}, db__admin: {url: u}, my_db: {url: u}, my.db: {url: u}, a.b: {url: u}}`); err != nil {
		t.Fatal(err)
	}
	p := &Project{opts: Options{Config: c}}
	for entry, want := range map[string]string{
		"mcp__db__*": "db", "mcp__my_db__*": "my_db", "mcp__my.db__query": "my.db", "mcp__a_b__*": "a.b",
		"mcp__db*": "db db__admin", "mcp__*": "a.b db db__admin my.db my_db",
	} {
		if got := strings.Join(p.reached(entry), " "); got != want {
			t.Errorf("%s reaches %q, want %q", entry, got, want)
		}
	}
}

func TestNoMCPServerStartsWithoutAGrant(t *testing.T) {
	v := serve(t, "plain", "mcp__docs", Options{}, s.Parts{"GO": {s.Say("done")}})
	if v.outcome(t, "GO"); len(mcptest.Processes(v.log)) > 0 {
		t.Error("a server started for a type that did not run")
	}
}

func TestABrokenMCPServerCostsOneNotice(t *testing.T) {
	v := serve(t, "broken", "read, mcp__docs__echo, mcp__docs__wait", Options{}, fanOut(s.Say("ok")))
	if tools, _ := v.outcome(t, "ASK 3"); tools != "read" || len(v.notices) != 1 || len(mcptest.Processes(v.log)) != 1 {
		t.Fatalf("got the tools %q and the notices %q", tools, v.notices)
	}
	fixture.Contains(t, v.notices[0], "docs did not start", "cannot log in with [secret hidden")
}

func TestMCPToolsThatMayWriteRunOnlyWhenChangesMay(t *testing.T) {
	for name, c := range map[string]struct {
		opts            Options
		offered, effect bool
	}{"run": {Options{}, true, true}, "plan": {Options{Plan: true}, true, false}, "read-only": {Options{ReadOnly: true}, false, false}} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			v := serve(t, "plain", "mcp__*", c.opts, fanOut(
				s.Use(s.Tool("mcp__docs__touch", s.Args{"text": filepath.Join(dir, "f")}), s.Tool("mcp__docs__echo", s.Args{"text": "heard"})), s.Say("done"),
			))
			tools, results := v.outcome(t, "ASK 1")
			if strings.Contains(tools, "touch") != c.offered || (fixture.Read(dir, "f") == "touched") != c.effect || !strings.HasSuffix(results, "heard") {
				t.Errorf("got the tools %q and the results %q", tools, results)
			}
		})
	}
}
