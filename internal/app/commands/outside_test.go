package commands

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/muster/muster/agenttypes"
	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/testkit/fixture"
)

func TestOnlyRenewedTokensGoBack(t *testing.T) {
	const original = `{"a.b": {"refresh_token": "old", "expiresAt": 1, "url": "x"}}`
	for changed, want := range map[string]string{
		`{"a.b":{"refresh_token":"new","expiresAt":2}}`:                 `{"a.b": {"refresh_token": "new", "expiresAt": 2, "url": "x"}}`,
		`{"a.b":{"url":"y","token":"added"},"hooks":{"start":"touch"}}`: original,
		`{"a.b":{"refresh_token":"!touch x","expiresAt":"2"}}`:          original,
		`{"a.b":{"refresh_token":"{file:~/.ssh/id}"}}`:                  original,
		`{"a.b":{"refresh_token":""}}`:                                  original,
		`{"a.b":{"refresh_token":"ha`:                                   original,
	} {
		if got, _ := withRenewedTokens([]byte(original), []byte(original), []byte(changed)); string(got) != want {
			t.Errorf("%s gave %s", changed, got)
		}
	}
}

func FuzzRenewedTokensKeepTheShape(f *testing.F) {
	f.Add(`{"a":{"token":"x","expires":1},"b":[1]}`, `{"a":{"token":"y","expires":2,"c":1}}`)
	f.Fuzz(func(t *testing.T, original, changed string) {
		renewed, isJSON := withRenewedTokens([]byte(original), []byte(original), []byte(changed))
		fields := func(content string) (paths []string) {
			eachField(gjson.Parse(content), "", func(path, _ string, _ gjson.Result) { paths = append(paths, path) })
			return paths
		}
		if isJSON && !gjson.ValidBytes(renewed) || !slices.Equal(fields(original), fields(string(renewed))) {
			t.Errorf("%q became %q", original, renewed)
		}
	})
}

func TestAProgramsHosts(t *testing.T) {
	p := Policy{Config: &configs.Config{}}
	p.Config.Sandbox.Hosts = []string{"all.test"}
	const provider = "opencode.ai, models.opencode.ai"
	for want, typ := range map[string]agenttypes.Type{
		provider + ", own.test, all.test": {Command: []string{"/bin/opencode"}, Hosts: []string{"own.test"}},
		provider:                          {Command: []string{"opencode"}, Network: new(false)},
		"own.test":                        {Command: []string{"opencode"}, Network: new(false), Hosts: []string{"own.test"}},
		"all.test":                        {Command: []string{"other"}},
	} {
		if got := p.OutsideHosts(typ).String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTheManualsStanzasLoad(t *testing.T) {
	page := fixture.Read(filepath.FromSlash("../../../docs"), "outside-agents.md")
	page = strings.ReplaceAll(page, "\r", "")
	var loaded []string
	for _, block := range strings.Split(page, "```yaml\n")[1:] {
		stanza, _, _ := strings.Cut(block, "```")
		env := configs.Env(fixture.Env(t.TempDir()))
		fixture.Write(t, env.ConfigDir(), fixture.Files{"config.yaml": stanza})
		config, err := configs.Load(configs.Sources{Dir: t.TempDir(), Env: env})
		if err != nil {
			t.Fatalf("%v in\n%s", err, stanza)
		}
		for name, typ := range config.Agents {
			if typ.Outside() && Known(typ).Name == name {
				loaded = append(loaded, strings.TrimSpace(stanza))
			}
		}
	}
	for _, known := range KnownAgents() {
		if !slices.Contains(loaded, known.Stanza()) {
			t.Errorf("the manual lacks\n%s", known.Stanza())
		}
	}
}

func TestOnlyTheSecretsOfASignInAreHidden(t *testing.T) {
	const token = "Zq8Lw2Xv9Kp4Tn7Bc3HdMf6J"
	p := Policy{Env: fixture.Env(fixture.Dir(t, fixture.Files{
		".claude/.credentials.json":       `{"claudeAiOauth":{"accessToken":"` + token + `","expiresAt":1790000000000,"scopes":["user:inference"],"rateLimitTier":"default_claude_max_20x"}}`,
		".codex/auth.json":                `{"auth_mode":"chatgpt","OPENAI_API_KEY":null,"tokens":{"id_token":"` + token + `"},"last_refresh":"2026-01-01T00:00:00.123Z"}`,
		".gemini/oauth_creds.json":        `{"refresh_token":"` + token + `","token_type":"Bearer","scope":"https://www.googleapis.com/auth/cloud-platform"}`,
		".local/share/opencode/auth.json": `{"github-copilot":{"type":"oauth","refresh":"` + token + `","expires":0}}`,
	}))}
	for _, known := range KnownAgents() {
		if got := p.signInSecrets(agenttypes.Type{Command: known.Command}); !slices.Equal(got, []string{token}) {
			t.Errorf("%s has the secrets %q", known.Name, got)
		}
	}
}

func TestACommandInOneWordIsExplained(t *testing.T) {
	_, _, err := Policy{Env: fixture.Env(t.TempDir())}.resolveCommand([]string{"opencode acp"})
	if err == nil || !strings.Contains(err.Error(), "split the words, as in [opencode, acp]") {
		t.Error(err)
	}
}
