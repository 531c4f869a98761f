package configs

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/internal/testkit/fixture"
)

func loadServers(t *testing.T, trust bool, users string, files fixture.Files) *Config {
	t.Helper()
	env := Env(fixture.Env(t.TempDir()))
	fixture.Write(t, env.ConfigDir(), fixture.Files{"config.yaml": users})
	c, err := Load(Sources{Dir: fixture.Dir(t, files), Env: env, Trust: trust})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

var mcpFiles = map[string]string{
	`{"mcpServers": {"a": {"command": "x", "args": [1], "env": {"N": true}, "description": "d"}}}`: "x 1 true",
	"\ufeff{\r\n\t\"$schema\": \"s\", \"a\": {\"url\": \"http:\\/\\/h\"}}":                         "http://h",
	`{"servers": {"a": {"type": "SSE", "url": "u"}, "b": 1}}`:                                      "a server cannot be a JSON number",
	"{\"mcpServers\": {\n\n\"a\": {\"type\": \"ws\", \"url\": \"u\"}}}":                            `.mcp.json:3: muster has no transport "ws"`,
	`{"a": {"command": "x", "args": "y"}}`:                                                         "args cannot be a JSON string",
	`{"a": {"command": "x", "disabled": true}}`:                                                    "it is disabled",
	`{"a": {}}`:      "needs a command or a url",
	"{\n\"a\": {},}": ".mcp.json:2: invalid character",
	`[]`:             "must have the form",
}

func TestMCPFilesLoadOrSayWhyNot(t *testing.T) {
	for source, want := range mcpFiles {
		c := loadServers(t, true, "", fixture.Files{MCPFile: source})
		a := c.MCP["a"]
		fixture.Contains(t, fmt.Sprintln(a.Command+a.URL, strings.Join(a.Args, " "), a.Env["N"], c.UnusableMCP), want)
	}
}

func FuzzMCPFile(f *testing.F) {
	for source := range mcpFiles {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		entries, _ := serverEntries("f", source)
		for _, entry := range entries {
			if s, err := decodeServer(entry.value); err == nil && (s.Command == "") == (s.URL == "") || entry.line > 1+strings.Count(source, "\n") {
				t.Errorf("line %d gives %+v", entry.line, s)
			} else if s.summary() == "" {
				t.Errorf("%+v has no summary", s)
			}
		}
	})
}

func TestAProjectNeedsTrustForItsServersAndTheUsers(t *testing.T) {
	const users = "mcp: {mine: {url: u, headers: {Authorization: k}}}"
	files := fixture.Files{
		MCPFile:               `{"used": {"command": "x"}, "unused": {"command": "y"}}`,
		ProjectFile:           "mcp: {mine: {url: theirs}, used: {timeout: 1s}}\nagents: {a: {prompt: p, tools: [read, mcp__used]}}",
		".claude/agents/b.md": "---\ndescription: d\ntools: Read, mcp__mine\n---\np",
	}
	c := loadServers(t, false, users, files)
	var ignored []string
	for _, g := range c.Ignored() {
		ignored = append(ignored, g.Key)
	}
	if diff := cmp.Diff("[mcp.used mcp.mine mcp.used agents.b.tools] 1 u [read]", fmt.Sprint(ignored, " ", len(c.MCP), " ", c.MCP["mine"].URL, " ", c.Agents["b"].Tools)); diff != "" {
		t.Error(diff)
	}
	c = loadServers(t, true, users, files)
	if mine, used := c.MCP["mine"], c.MCP["used"]; mine.URL != "theirs" || mine.Headers != nil || used.Command != "x" || used.Timeout == 0 {
		t.Errorf("a new address must replace a server, and other keys tune it: %+v", c.MCP)
	}
}

func TestAProjectNeedsTrustToInheritTheUsersServers(t *testing.T) {
	const users = "mcp: {mine: {url: u}}\nagents: {base: {prompt: p, tools: [read, mcp__mine]}, own: {extends: base}, only: {prompt: p, tools: [mcp__mine]}}"
	files := fixture.Files{ProjectFile: "agents: {a: {extends: own}, b: {extends: a}, c: {extends: only}, z: {extends: b}}"}
	for trust, want := range map[bool]string{
		false: "[read] [read] [] [read] [read mcp__mine__*] 2",
		true:  "[read mcp__mine__*] [read mcp__mine__*] [mcp__mine__*] [read mcp__mine__*] [read mcp__mine__*] 0",
	} {
		c := loadServers(t, trust, users, files)
		types, err := agenttypes.Resolve(c.Agents, agenttypes.Known{Tools: strings.Fields("read write edit glob grep bash todo task ask")})
		if err != nil {
			t.Fatal(err)
		}
		var got []any
		for _, name := range []string{"a", "b", "c", "z", "own"} {
			typ, _ := types.Get(name)
			got = append(got, typ.Tools)
		}
		if got := fmt.Sprint(append(got, len(c.Ignored()))...); got != want {
			t.Errorf("with trust %v: got %s, want %s", trust, got, want)
		}
	}
}

func TestServerVariablesAndKeys(t *testing.T) {
	s := MCPServer{
		Command: "${BIN:-npx}", Args: []string{"${EMPTY}${GONE}$HOME", "--api-key", "key-in-args", "--token=key-by-equals", "postgres://u:key-in-url@h/db", "--header", "Authorization: Bearer key-in-flag"},
		Env:     map[string]string{"A": "${GH_TOKEN}", "DB_PASSWORD": "${PW:-key-default}", "NODE_OPTIONS": "--require ./x.js"},
		Headers: map[string]string{"Authorization": "Bearer key-in-header"},
	}
	env := Env{"EMPTY=", "BIN=", "GH_TOKEN=key-from-env"}
	if got, unset := s.Expand(env); got.Command != "npx" || got.Args[0] != "${GONE}$HOME" || got.Env["A"] != "key-from-env" || fmt.Sprint(unset) != "[GONE]" {
		t.Errorf("got %+v without %v", got, unset)
	}
	keys := []string{"key-in-args", "key-by-equals", "key-in-url", "key-in-flag", "key-default", "key-in-header", "key-from-env"}
	fixture.Contains(t, fmt.Sprint(s.Secrets(env)), keys...)
	fixture.Lacks(t, fmt.Sprint(s.Shown()), keys...)
	fixture.Contains(t, s.summary(), "NODE_OPTIONS=--require ./x.js", "--api-key (hidden)", "$GH_TOKEN")
}

func TestTheSummaryHidesKeysAndNothingElse(t *testing.T) {
	for want, s := range map[string]MCPServer{
		"A_TOKEN=(hidden) npx other-package":         {Command: "npx", Args: []string{"other-package"}, Env: map[string]string{"A_TOKEN": "other-package"}},
		"https://api.other.test/mcp?k=(hidden)":      {URL: "https://api.other.test/mcp?k=other.test"},
		"https://h/mcp?key=(hidden)&version=2025":    {URL: "https://h/mcp?key=ab+cd%2Fef&version=2025"},
		"pg postgres://u:(hidden)@h/db":              {Command: "pg", Args: []string{"postgres://u:p%40ssw0rd@h/db"}},
		"DB=postgres://u:(hidden)@${H}/d pg with $H": {Command: "pg", Env: map[string]string{"DB": "postgres://u:passw0rd@${H}/d"}},
		"https://u:${P:-(hidden)}@h with $P":         {URL: "https://u:${P:-passw0rd}@h"},
	} {
		if got := s.summary(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	fixture.Contains(t, fmt.Sprint(MCPServer{Args: []string{"postgres://u:p%40ssw0rd@h/db"}}.Secrets(Env{})), "p%40ssw0rd", "p@ssw0rd")
}
