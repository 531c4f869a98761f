//go:build unix

package main

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// signOut takes the keys away from a run, and gives it a home folder with files.
func (r *realRun) signOut(t *testing.T, files fixture.Files) (home string) {
	home = fixture.Dir(t, files)
	r.Env = slices.DeleteFunc(r.Env, func(entry string) bool { return strings.Contains(entry, realKey) })
	r.Env = append(r.Env, "HOME="+home)
	return home
}

// madeUpJWT returns a token that ends in a key, and runs out at a Unix time.
func madeUpJWT(key string, expires int64) string {
	claims := fmt.Sprintf(`{"exp":%d,"email":"a@example.com","https://api.openai.com/auth":{"chatgpt_account_id":"a","chatgpt_plan_type":"plus"}}`, expires)
	return "eyJhbGciOiJub25lIn0." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + "." + key
}

func TestRealAgentsUseTheirSignInFiles(t *testing.T) {
	const farOff = 4_000_000_000
	expired := madeUpJWT("old", 1)
	files := fixture.Files{
		".claude/.credentials.json":       `{"claudeAiOauth":{"accessToken":"` + realKey + `claude","refreshToken":"r","expiresAt":4000000000000,"scopes":["user:inference"]}}`,
		".local/share/opencode/auth.json": `{"test":{"type":"api","key":"` + realKey + `opencode"}}`,
		".codex/auth.json": `{"auth_mode":"chatgpt","last_refresh":"2020-01-01T00:00:00Z",` +
			`"tokens":{"id_token":"` + expired + `","access_token":"` + expired + `","refresh_token":"first","account_id":"a"}}`,
	}
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id_token":%[1]q,"access_token":%[1]q,"refresh_token":"second"}`, madeUpJWT(realKey+"codex", farOff))
	}))
	defer issuer.Close()
	withoutKeys := strings.NewReplacer(`,"apiKey":"{env:OPENCODE_API_KEY}"`, "", `"env_key":"OPENAI_API_KEY"`, `"requires_openai_auth":true`)
	for _, agent := range realAgents {
		if agent.name == "gemini" { // it would ask Google about the account
			continue
		}
		t.Run(agent.name, func(t *testing.T) {
			run := newRealRun(t, nil, "run", "--agent", agent.name, "GO")
			home := run.signOut(t, files)
			agent.env = strings.Split(withoutKeys.Replace(strings.Join(agent.env, "\n")), "\n")
			agent.env = append(agent.env, "CODEX_REFRESH_TOKEN_URL_OVERRIDE="+issuer.URL)
			settings := run.add(t, agent, func(_ *http.Request, body string) s.Reply {
				return firstUnseen(body, "work", agent.shell("go version > a.txt"))
			})
			settings["hosts"] = append(settings["hosts"].([]string), issuer.Listener.Addr().String())
			run.configure(t)
			run.exits(0)
			fixture.Contains(t, fixture.Read(run.Dir, "a.txt"), "go version")
			if agent.name == "codex" {
				fixture.Contains(t, fixture.Read(home, ".codex/auth.json"), `"refresh_token":"second"`)
			}
		})
	}
}

func TestRealAgentsSayHowToSignIn(t *testing.T) {
	for _, agent := range realAgents {
		if agent.name == "opencode" { // it has models that need no sign-in
			continue
		}
		t.Run(agent.name, func(t *testing.T) {
			run := newRealRun(t, nil, "run", "--agent", agent.name, "GO")
			run.signOut(t, nil)
			agent.env = nil
			run.add(t, agent, func(*http.Request, string) s.Reply { return s.Say("Done.") })
			run.configure(t)
			fixture.Contains(t, run.exits(4).stderr.String(), "_API_KEY")
			if agent.name == "codex" {
				fixture.Contains(t, run.stderr.String(), "codex login")
			}
			fixture.Lacks(t, run.stderr.String(), "refused a connection")
		})
	}
}
