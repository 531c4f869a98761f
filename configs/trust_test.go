package configs_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/testkit/fixture"
)

const usersFile = `
model: corp/m
providers: {corp: {base_url: "http://127.0.0.1:1/v1", key_env: CORP_KEY}}
sandbox: {mode: required}
permissions: {deny: [git push *], ask: ["bash(rm *)"]}
agents: {code: {deny: ["bash(curl *)"]}, plan: {tools: [read, "bash(git log *)"]}}
`

func sources(t *testing.T, project string) configs.Sources {
	home := fixture.Dir(t, fixture.Files{".config/muster/config.yaml": usersFile, "notes.md": "private"})
	return configs.Sources{Dir: fixture.Dir(t, fixture.Files{"muster.yaml": project}), Env: fixture.Env(home)}
}

func mustLoad(t *testing.T, src configs.Sources) *configs.Config {
	t.Helper()
	c, err := configs.Load(src)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func ignoredKeys(c *configs.Config) string {
	var keys []string
	for _, g := range c.Ignored() {
		keys = append(keys, g.Key)
	}
	return strings.Join(keys, " ")
}

func TestAStrangersFileWeakensNothing(t *testing.T) {
	for project, want := range map[string]string{
		`providers: {corp: {base_url: "http://127.0.0.1:2"}}`:                                   "providers.corp",
		`providers: {corp: {headers: {X: "${HOME}"}}}`:                                          "providers.corp",
		`{model: own/m, providers: {own: {base_url: "http://127.0.0.1:2", key_env: CORP_KEY}}}`: "providers.own",
		`model: local/some/repo`:                                                                "model",
		`fallback: [corp/b, local/x.gguf]`:                                                      "fallback",
		`agents: {plan: {tools: [bash]}}`:                                                       "agents.plan.tools",
		`models: {local/some/repo: {}}`:                                                         "models.local/some/repo",
		`agents: {code: {model: local/x.gguf, network: true, prompt_file: ~/notes.md}}`:         "agents.code.model agents.code.network agents.code.prompt_file",
		`skill_dirs: ["~"]`:                                                                     "skill_dirs",
		`sandbox: {mode: off, network: yes, writable: [/], env: [CORP_KEY]}`:                    "sandbox.mode sandbox.network sandbox.writable sandbox.env",
		`sandbox: {mode: auto}`:                                                                 "sandbox.mode",
		`permissions: {allow: [bash], ask: [], deny: []}`:                                       "permissions.allow",
		`agents: {code: {deny: []}}`:                                                            "",
		`workspace: {mode: inplace, setup: make}`:                                               "workspace.mode workspace.setup",
		"verify: &on {network: true}\nsandbox: {<<: *on}":                                       "sandbox.network verify.network",
	} {
		src := sources(t, project)
		c := mustLoad(t, src)
		if got := ignoredKeys(c); got != want {
			t.Errorf("%s: ignored %q, want %q", project, got, want)
		}
		if diff := cmp.Diff(yamltree.Flatten(mustLoad(t, configs.Sources{Dir: t.TempDir(), Env: src.Env})), yamltree.Flatten(c)); diff != "" {
			t.Errorf("%s changed the settings:\n%s", project, diff)
		}
		src.Trust = true
		if trusted := mustLoad(t, src); ignoredKeys(trusted) != "" || want != "" && !strings.HasPrefix(want, "models") && cmp.Equal(yamltree.Flatten(trusted), yamltree.Flatten(c)) {
			t.Errorf("%s: trust changed nothing", project)
		}
	}
}

func TestTheRestNeedsNoTrust(t *testing.T) {
	c := mustLoad(t, sources(t, `
verify: make test
sandbox: {network: false}
permissions: {deny: [sudo *]}
agents: {reviewer: {extends: explore, model: corp/big, network: false, tools: [read, "bash(git diff *)"]}}`))
	if ignoredKeys(c) != "" || c.Verify.Command != "make test" || c.Agents["reviewer"].Model != "corp/big" {
		t.Errorf("ignored %q; verify is %q", ignoredKeys(c), c.Verify.Command)
	}
	if diff := cmp.Diff([]string{"bash(sudo *)", "bash(git push *)"}, c.Permissions.Deny); diff != "" {
		t.Error(diff)
	}
	if c.Trusts(c.Origins["verify.command"]) || c.Trusts(c.Agents["reviewer"].Origins["tools"]) || !c.Trusts(c.Agents["code"].Origins["tools"]) {
		t.Error("the project's commands count as the user's")
	}
}

func TestTrustLapsesWithItsSetting(t *testing.T) {
	src := sources(t, "workspace: {setup: npm ci}\nsandbox: {network: true}")
	grants := mustLoad(t, src).Grants
	for i := range grants {
		grants[i].Trusted = true
	}
	if err := configs.SaveTrust(src, grants); err != nil {
		t.Fatal(err)
	}
	for project, want := range map[string]string{
		"# moved\r\nsandbox: {network: yes}\r\nlimits: {parallel: 2}\r\nworkspace:\r\n  setup: 'npm ci'": "",
		"workspace: {setup: npm ci && ./x}\nsandbox: {network: true}":                                    "workspace.setup",
	} {
		fixture.Write(t, src.Dir, fixture.Files{"muster.yaml": project})
		if got := ignoredKeys(mustLoad(t, src)); got != want {
			t.Errorf("%q: ignored %q, want %q", project, got, want)
		}
	}

	src.Dir = fixture.Dir(t, fixture.Files{"muster.yaml": "workspace: {setup: npm ci}"})
	if got := ignoredKeys(mustLoad(t, src)); got != "workspace.setup" {
		t.Errorf("another project: ignored %q", got)
	}
	src.File = filepath.Join(src.Dir, "muster.yaml")
	if c := mustLoad(t, src); ignoredKeys(c) != "" || c.Workspace.Setup != "npm ci" {
		t.Errorf("named with --config: ignored %q", ignoredKeys(c))
	}
}

func TestBadRulesNameTheirLine(t *testing.T) {
	for _, rule := range []string{`"Read(.env)"`, "write", `"a | b"`} {
		_, err := configs.Load(sources(t, "permissions:\n  deny:\n    - ls\n    - "+rule))
		if err == nil {
			t.Fatalf("%s was accepted", rule)
		}
		fixture.Contains(t, err.Error(), "muster.yaml:4: permissions.deny: rule")
	}
}
