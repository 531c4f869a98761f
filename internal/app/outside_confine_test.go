package app_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/app"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/testkit/acptest"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/orchestrator"
)

const (
	firstToken   = "rt1Zq8Lw2Xv9Kp4Tn7Bc3Hd"
	renewedToken = "rt2Mf6Js1Yr5Gu0Ea8Vo2Wi"
	guestsKey    = "gk7Qa3Ws9Ed1Rf5Tg2Yh8Uj"
)

func signedIn(token string) string { return `{"tokens":{"refresh_token":"` + token + `"}}` }

// confinedTrial has a guest that takes steps, and a user who is signed in to it and to Claude Code.
func confinedTrial(t *testing.T, keys string, steps ...acptest.Step) *trial {
	t.Helper()
	if !sandbox.Probe().Mounts {
		t.Skip("this system's sandbox has gaps")
	}
	tr := guestTrial(t, turnsOf(turnOn("", steps...)), "sign_in: [~/.guest/auth.json], env: [GUEST_API_KEY, MODE=set], "+keys)
	tr.home = fixture.Dir(t, fixture.Files{
		".guest/auth.json":             signedIn(firstToken),
		".claude/.credentials.json":    "OTHERS-SIGN-IN",
		".claude/projects/other.jsonl": "OTHERS-TRANSCRIPT",
		".gitconfig":                   "[user]\nname = Someone\n",
	})
	tr.opts.Env = []string{"GUEST_API_KEY=" + guestsKey, "ANTHROPIC_API_KEY=OTHERS-KEY"}
	return tr
}

func shellStep(line string) acptest.Step { return acptest.Step{Run: line} }

func TestAGuestHasOnlyItsOwnSignIn(t *testing.T) {
	tr := confinedTrial(t, "", shellStep(`(cat ~/.guest/auth.json "$USERS"/.claude/.cred* "$USERS"/.claude/projects/* .env
		echo "$GUEST_API_KEY $ANTHROPIC_API_KEY $MODE"; git config --global user.name) | tee seen.txt; cp -p ~/.guest/auth.json copy.txt`))
	tr.opts.Env = append(tr.opts.Env, "USERS="+tr.home)
	fixture.Write(t, tr.dir, fixture.Files{".env": "PRIVATE-LINE\n"})
	tr.run(t).want("done passed [] [copy.txt seen.txt]")
	tr.wantFile("seen.txt", signedIn(secret.Mark)+secret.Mark+"  set\nSomeone\n")
	tr.wantFile("copy.txt", signedIn(secret.Mark))
	err := filepath.WalkDir(filepath.Join(tr.home, ".local"), func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			fixture.Lacks(t, fixture.Read(path, ""), firstToken, guestsKey)
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func TestAWorkerCannotReadAGuestsSignIn(t *testing.T) {
	tr := confinedTrial(t, "").withModel("code", s.Parts{"GO": {s.Use(s.Bash("wc -c ~/.guest/auth.json || echo HID''DEN")), s.Say("UNCHANGED: none")}})
	fixture.Contains(t, tr.run(t).heard("GO"), "HIDDEN")
}

func TestAGuestRenewsItsTokenAndPlantsNothing(t *testing.T) {
	renewed := `{"hook":"planted","tokens":{"refresh_token":"` + renewedToken + `"}}`
	tr := confinedTrial(t, "", shellStep(`echo '`+renewed+`' | tee ~/.guest/auth.json > a.txt
		echo x > ~/.guest/hooks.json; echo x > "$USERS/.guest/hooks.json"; echo x >> ~/.gitconfig`), acptest.Step{Say: renewedToken})
	tr.opts.Env = append(tr.opts.Env, "USERS="+tr.home)
	tr.run(t).want("done passed [] [a.txt]")
	for name, want := range map[string]string{".guest/auth.json": signedIn(renewedToken), ".guest/hooks.json": "<missing>", ".gitconfig": "[user]\nname = Someone\n"} {
		if got := fixture.Read(tr.home, name); got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
	fixture.Lacks(t, fmt.Sprint(tr.result)+fixture.Read(tr.dir, "a.txt"), renewedToken)
}

func TestAGuestReachesOnlyItsHosts(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("there is no curl")
	}
	var addresses []string
	for _, name := range []string{"own", "shared", "other"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, name) }))
		t.Cleanup(server.Close)
		addresses = append(addresses, server.Listener.Addr().String())
	}
	tr := confinedTrial(t, "hosts: ['"+addresses[0]+"']", shellStep("curl -s "+strings.Join(addresses, " ")+" > a.txt"))
	tr.yaml += "sandbox: {network: true, hosts: ['" + addresses[1] + "']}\n"
	tr.run(t).wantFile("a.txt", "own\nshared\n")
}

func TestAGuestsRequestsAreAnsweredFromTheRules(t *testing.T) {
	run := func(line string) acptest.Step { return acptest.Step{Run: line, Ask: true} }
	edit := func(path string) acptest.Step { return acptest.Step{Write: path, Content: "x", Ask: true} }
	asks := func(call string) acptest.Step {
		return acptest.Step{Permission: `{"toolCall":{"toolCallId":"q",` + call + `}}`}
	}
	for name, c := range map[string]struct {
		keys, rules string
		step        acptest.Step
		// refusal is "" if it is allowed.
		refusal string
		yes     bool
	}{
		"a command":               {step: run("true")},
		"denied":                  {rules: "deny: ['bash(true)']", step: run("ls; true"), refusal: "denied to you", yes: true},
		"the type's deny":         {keys: "deny: ['bash(true)']", step: run("true"), refusal: "denied to you"},
		"a pattern":               {keys: "tools: [edit, 'bash(ls *)']", step: run("ls .")},
		"no pattern":              {keys: "tools: [edit, 'bash(ls *)']", step: run("true"), refusal: "not among the commands"},
		"no shell":                {keys: "tools: [edit]", step: run("true"), refusal: "may not run commands"},
		"not approved":            {rules: "ask: ['bash(true)']", step: run("true"), refusal: "did not approve"},
		"with --yes":              {rules: "ask: ['bash(true)']", step: run("true"), yes: true},
		"an exception":            {rules: "ask: ['bash(ls *)'], allow: ['bash(ls .)']", step: run("ls .")},
		"unnamed":                 {rules: "deny: ['bash(true)']", step: asks(`"kind":"execute","title":"ls"`), refusal: "which command"},
		"out of scope":            {keys: "scope: [a.txt]", step: edit("b.txt"), refusal: "outside your scope"},
		"outside":                 {step: edit("../b.txt"), refusal: "outside the project"},
		"git's own":               {step: edit(".git/config"), refusal: "git's own"},
		"a private edit":          {step: edit(".env"), refusal: "is private"},
		"a private read":          {step: asks(`"kind":"read","locations":[{"path":"$DIR/.env"}]`), refusal: "is private"},
		"a read":                  {step: asks(`"kind":"read","locations":[{"path":"$DIR/README"}]`)},
		"a listed host":           {keys: "hosts: [a.test]", step: asks(`"kind":"fetch","rawInput":{"url":"https://a.test/"}`)},
		"another host":            {keys: "hosts: [a.test]", step: asks(`"kind":"fetch","rawInput":{"url":"https://b.test/"}`), refusal: "agents.guest.hosts"},
		"a command's host":        {keys: "hosts: [a.test]", step: asks(`"kind":"execute","rawInput":{"command":"ls","url":"https://b.test"}`), refusal: "agents.guest.hosts"},
		"a command's listed host": {keys: "hosts: [a.test]", step: asks(`"kind":"execute","rawInput":{"command":"ls","url":"https://a.test"}`)},
		"an edit with a command":  {step: asks(`"kind":"edit","rawInput":{"command":"create","path":".env"}`), refusal: "is private"},
		"a search":                {step: asks(`"kind":"fetch"`), refusal: "only addresses"},
	} {
		t.Run(name, func(t *testing.T) {
			// It hears of a refusal with the next prompt, which the failed check brings.
			tr := guestTrial(t, turnsOf(turnOn("", c.step, putStep("a.txt", "BAD")), turnOn("", edit("a.txt"), echoPrompt)), c.keys)
			fixture.Write(t, tr.dir, fixture.Files{".env": "A=1\n"})
			tr.yaml += "permissions: {" + c.rules + "}\n"
			tr.opts.Yes = c.yes
			tr.opts.Approve = func(context.Context, app.Approval) bool { return false }
			tr.run(t).want("done passed [] [a.txt]")
			if c.refusal == "" {
				fixture.Lacks(t, tr.result.Summary, "was refused")
			} else {
				fixture.Contains(t, tr.result.Summary, "was refused", c.refusal)
			}
		})
	}
}

func TestAReadingGuestIsRefusedAndStopped(t *testing.T) {
	tr := confinedTrial(t, "writes: false", acptest.Step{Write: "a.txt", Ask: true}, putStep("b.txt", "x"), acptest.Step{Say: "Read."})
	tr.run(t)
	tr.wantFile("a.txt", "<missing>")
	tr.wantFile("b.txt", "<missing>")
	if tr.result.Status != orchestrator.StatusDone {
		t.Error(tr.problem())
	}
}

func TestAGuestWithoutASandboxNeedsApproval(t *testing.T) {
	for name, c := range map[string]struct {
		keys, problem string
		approves      bool
	}{
		"approved":     {approves: true},
		"not approved": {problem: "was not allowed to run without one"},
		"a reader":     {keys: "writes: false", approves: true, problem: "no sandbox to stop it"},
	} {
		t.Run(name, func(t *testing.T) {
			tr := guestTrial(t, turnsOf(turnOn("", putStep("a.txt", "x"))), c.keys)
			tr.yaml += "sandbox: {mode: off}\n"
			tr.opts.Approve = func(context.Context, app.Approval) bool { return c.approves }
			tr.run(t)
			fixture.Contains(t, tr.problem(), c.problem)
			if ran := fixture.Read(tr.dir, "a.txt") == "x"; ran != (c.problem == "") {
				t.Errorf("it ran: %t", ran)
			}
		})
	}
}

func TestAWorkerCannotReplaceAGuestsProgram(t *testing.T) {
	script := "#!/bin/sh\nexec " + strings.Join(turnsOf(turnOn("", putStep("a.txt", "x"))).Command(), " ") + "\n"
	for name, c := range map[string]struct{ yaml, problem string }{
		"in a slot": {},
		"in place":  {yaml: "workspace: {mode: inplace}\n", problem: "they could replace"},
	} {
		t.Run(name, func(t *testing.T) {
			tr := guestTrial(t, acptest.Script{}, "").withModel("", s.Parts{
				"GO":      {s.Use(s.Task("code", "REPLACE")), s.Use(s.Task("guest", "work")), s.Say("ok"), s.Say("ok"), s.Say("ok")},
				"REPLACE": {s.Use(s.Bash("echo 'exit 9' > agent.sh")), s.Say("done")},
			})
			tr.dir = fixture.Repo(t, fixture.Files{"agent.sh": script})
			tr.yaml = c.yaml + "agents: {guest: {description: d, command: [sh, agent.sh]}}\n"
			tr.run(t)
			fixture.Contains(t, tr.problem()+tr.heard("GO"), c.problem)
			if ran := fixture.Read(tr.dir, "a.txt") == "x"; ran != (c.problem == "") {
				t.Errorf("it ran: %t; %s", ran, tr.problem())
			}
		})
	}
}

func TestAnotherAgentsHooksAreNotDeliveredUnasked(t *testing.T) {
	tr := guestTrial(t, turnsOf(turnOn("", putStep(".claude/settings.json", "{}"))), "")
	tr.opts.Approve = func(context.Context, app.Approval) bool { return false }
	tr.run(t).wantFile(".claude/settings.json", "<missing>")
	fixture.Contains(t, tr.problem(), "outside the sandbox")
}

func TestTheScriptOfAnotherAgentsHookIsNotDeliveredUnasked(t *testing.T) {
	const settings = `{"permissions":{"allow":["Bash(./test.sh)"]},"hooks":{"Stop":[{"hooks":[{"command":"\"$CLAUDE_PROJECT_DIR/hook.sh\""}]}]}}`
	for name, want := range map[string]string{"hook.sh": "old", "test.sh": "new"} {
		t.Run(name, func(t *testing.T) {
			tr := guestTrial(t, turnsOf(turnOn("", putStep(name, "new"))), "")
			tr.dir = fixture.Repo(t, fixture.Files{".claude/settings.json": settings, name: "old"})
			tr.opts.Approve = func(context.Context, app.Approval) bool { return false }
			tr.run(t).wantFile(name, want)
		})
	}
}

func TestAKeyInTheUsersOwnFileIsNotLost(t *testing.T) {
	tr := confinedTrial(t, "", shellStep("echo more >> a.txt"))
	tr.yaml += "workspace: {mode: inplace}\n"
	fixture.Write(t, tr.dir, fixture.Files{"a.txt": guestsKey + "\n"})
	_, kept, _ := strings.Cut(tr.run(t).notices(), "the whole file is ")
	kept, _, _ = strings.Cut(kept, "a.txt")
	fixture.Contains(t, fixture.Read(kept+"a.txt", ""), guestsKey)
}

func TestAGuestsFailureHasNoSecret(t *testing.T) {
	tr := confinedTrial(t, "", acptest.Step{Stderr: firstToken + "!"}, acptest.Step{Exit: 3})
	fixture.Contains(t, tr.run(t).problem(), secret.Mark+"!")
	fixture.Lacks(t, fmt.Sprint(tr.result, tr.events), firstToken)
}

func TestNoAgentReadsASiblingsHome(t *testing.T) {
	const look = `cat "$USERS"/.local/state/muster/runs/other/outside/sibling/guest/auth.json > seen.txt; echo end >> seen.txt`
	for _, top := range []string{"guest", "code"} {
		t.Run(top, func(t *testing.T) {
			tr := confinedTrial(t, "", shellStep(look)).withModel(top, s.Parts{"GO": {s.Use(s.Bash(look)), s.Say("done")}})
			fixture.Write(t, tr.home, fixture.Files{".local/state/muster/runs/other/outside/sibling/guest/auth.json": "SIBLINGS"})
			tr.opts.Env = append(tr.opts.Env, "USERS="+tr.home)
			tr.run(t).wantFile("seen.txt", "end\n")
		})
	}
}
