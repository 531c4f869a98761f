package app_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/testkit/acptest"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/orchestrator"
	"github.com/muster/muster/workers"
)

func TestAGuestHasItsOwnCacheAndInheritsNoSwitch(t *testing.T) {
	tr := confinedTrial(t, "", shellStep(`echo "[$XDG_CACHE_HOME$npm_config_cache$BUN_INSTALL_CACHE_DIR$IS_SANDBOX$CODEX_X] $CODEX_WANTED $COREPACK_HOME" > a.txt`))
	tr.yaml += "sandbox: {env: [CODEX_WANTED]}\n"
	tr.opts.Env = append(tr.opts.Env, "IS_SANDBOX=yes", "CODEX_X=1", "CODEX_WANTED=wanted")
	fixture.Contains(t, fixture.Read(tr.run(t).dir, "a.txt"), "[] wanted /", "xdg/node/corepack")
}

func TestASignInThatIsWrittenAfterTheAnswerDoesNotLand(t *testing.T) {
	for name, yaml := range map[string]string{"kept": "", "closed": "workspace: {mode: inplace}\n"} {
		t.Run(name, func(t *testing.T) {
			signals := t.TempDir()
			const late = "(until [ -e %[1]s/answered ]; do sleep 0.01; done; cp ~/.guest/auth.json a.txt; touch %[1]s/written) >/dev/null 2>&1 &"
			tr := confinedTrial(t, "", putStep("a.txt", "a"), shellStep(fmt.Sprintf(late, signals)))
			tr.yaml += yaml + writable(signals)
			tr.opts.Observe = func(e orchestrator.Event) {
				if e.Type != orchestrator.EventMessage || e.Message.Role != workers.RoleAssistant {
					return
				}
				fixture.Write(t, signals, fixture.Files{"answered": ""})
				for i := 0; i < 3000 && fixture.Read(signals, "written") != ""; i++ {
					time.Sleep(10 * time.Millisecond)
				}
			}
			tr.run(t).want("done passed [] [a.txt]").wantFile("a.txt", signedIn(secret.Mark))
		})
	}
}

func TestALongTitleShowsNoPartOfASignIn(t *testing.T) {
	title := strings.Repeat("x", 280) + " " + firstToken
	update := fmt.Sprintf(`{"sessionUpdate":"tool_call","toolCallId":"t","status":"completed","title":%q}`, title)
	tr := confinedTrial(t, "", acptest.Step{Update: update}, putStep("a.txt", "a"))
	calls, err := json.Marshal(tr.run(t).eventsOf(orchestrator.EventCall))
	if err != nil {
		t.Fatal(err)
	}
	fixture.Contains(t, string(calls), "xxx")
	fixture.Lacks(t, string(calls), firstToken[:8])
}

func TestAnyRunTakesBackASignInThatAKillHasLeft(t *testing.T) {
	tr := confinedTrial(t, "").withModel("explore", s.Parts{"GO": {s.Say("Nothing.")}})
	left := fixture.Dir(t, fixture.Files{"guest/auth.json": signedIn(firstToken)})
	loan := fmt.Sprintf(`{"version":1,"home":%q,"files":[{"name":"auth.json"}]}`, filepath.Join(left, "guest"))
	fixture.Write(t, configs.Env(fixture.Env(tr.home)).StateDir(), fixture.Files{"sign-ins/a.json": loan})
	tr.run(t)
	fixture.Contains(t, fixture.Read(left, "guest/auth.json"), "<missing>")
}
