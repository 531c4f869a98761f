//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// campaignOutput is what both campaign commands print as JSON.
type campaignOutput struct {
	Totals map[string]int
	Spent  struct {
		Tokens int
		Cost   float64 `json:"cost_usd"`
	}
	Repositories []struct {
		Repository, Status, Error, Run, Clone string
		Removed                               bool
		Pulls                                 []struct{ Branch, State string }
	}
}

func (p *process) campaign() (out campaignOutput) {
	p.t.Helper()
	if err := json.Unmarshal(p.stdout.Bytes(), &out); err != nil {
		p.t.Fatalf("%v in %s", err, &p.stdout)
	}
	return out
}

// wantRepositories checks each repository's status, given as "api:done web:pending".
func (p *process) wantRepositories(want string) *process {
	p.t.Helper()
	var all []string
	for _, r := range p.campaign().Repositories {
		all = append(all, filepath.Base(r.Repository)+":"+r.Status)
	}
	if got := strings.Join(all, " "); got != want {
		p.t.Fatalf("got the repositories %q, want %q\n%s", got, want, &p.stderr)
	}
	return p
}

// runCampaign is the next run of c.yaml.
func (p *process) runCampaign(flags ...string) *process {
	return p.then(append([]string{"campaign", "run", "c.yaml", "--output", "json"}, flags...)...)
}

// campaignOf returns a folder with c.yaml, and beside it a repository for each of repositories.
func campaignOf(t *testing.T, server *s.Server, yaml string, repositories map[string]fixture.Files) *process {
	p := command(t, server, fixture.Files{"c.yaml": "prompt: " + modernise + "\ngrep: ^old\nbranch: modern\n" + yaml})
	for name, files := range repositories {
		if err := os.Rename(fixture.Repo(t, files), filepath.Join(p.Dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	return p
}

func TestOneBadRepositoryStopsNoOther(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, replacer)
	p := campaignOf(t, server, `exec: sed -f "$MUSTER_CAMPAIGN_DIR/rule.sed" {item} >tmp && mv tmp {item}
repositories:
  - missing
  - empty
  - modern
  - {url: unverifiable, verify: no-such-tests}
  - {url: mistaken, exec: "sed -i -f rule.sed {item}"}
  - {url: good, setup: echo ready >.ready, verify: test -f .ready && ! grep -q bad a}
`, map[string]fixture.Files{
		"modern":       {"a": "new\n"},
		"unverifiable": oldFiles("a"),
		"mistaken":     oldFiles("a"),
		"good":         {"a": "old a\n", "b": "old b\n", ".gitignore": ".ready\n", "muster.yaml": "hooks: {after_run: [touch ran]}"},
	})
	fixture.Write(t, p.Dir, fixture.Files{"rule.sed": "s/old a/new by rule/\n"})
	fixture.Git(t, p.Dir, "init", "-q", "empty")

	dry := p.then("campaign", "run", "c.yaml", "--dry-run", "--only", "good").exits(0)
	fixture.Contains(t, dry.stdout.String(), "- a\n- b\n", "No model was called")

	first := p.runCampaign().exits(1).wantRepositories("missing:failed empty:done modern:done unverifiable:invalid mistaken:invalid good:done")
	fixture.Contains(t, first.stderr.String(), "there is no folder", `"$MUSTER_CAMPAIGN_DIR/rule.sed"`, "trust")
	good := filepath.Join(p.Dir, "good")
	fixture.Contains(t, fixture.Git(t, good, "grep", "new", "modern"), "a:new by rule", "b:new b")
	if fixture.Read(first.campaign().Repositories[5].Clone, "ran") != "<missing>" {
		t.Error("a repository's hook ran without trust")
	}
	if slots, _ := filepath.Glob(filepath.Join(p.home(), ".local/state/muster/projects/*/*/*/tree")); len(slots) > 0 {
		t.Errorf("slots were left: %s", slots)
	}

	p.then("clean", "--all").exits(0)
	again := p.then("campaign", "run", "c.yaml", "--only", "good").exits(0)
	fixture.Contains(t, again.stdout.String(), "2 done", "The campaign has used")
	if n := len(server.Requests()); n != 2 {
		t.Errorf("%d requests, and only b needs a model", n)
	}
	p.then("show", first.campaign().Repositories[5].Run, "--agent", "item-2").exits(0)
}

func TestACampaignHasOneBudget(t *testing.T) {
	t.Parallel()
	var stall atomic.Bool
	stalled := make(chan bool, 1)
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		if r.Turn() > 0 && stall.CompareAndSwap(true, false) {
			stalled <- true
			return s.Reply{Stall: true}
		}
		reply := replacer(r)
		reply.Usage = &s.Usage{Input: 100, Output: 100_000}
		return reply
	})
	free := oldFiles("a")
	free["muster.yaml"] = "models: {m: {price: {input: 0, output: 0}}}"
	p := campaignOf(t, server, "max_cost: 3\nrepositories: [one, two, three]", map[string]fixture.Files{"one": free, "two": oldFiles("b"), "three": oldFiles("c")})
	fixture.Contains(t, p.runCampaign().exits(2).stderr.String(), "needs the price")
	p.settings("models: {m: {price: {input: 0, output: 10}}}") // a dollar a request

	stall.Store(true)
	killed := p.runCampaign().start()
	fixture.Await(t, stalled)
	fixture.Contains(t, p.runCampaign().exits(2).stderr.String(), "still running")
	_ = killed.Process.Kill()
	_ = killed.Wait()
	if spent := p.then("campaign", "status", "c.yaml", "--output", "json").exits(0).campaign().Spent; spent.Cost < 1 || spent.Tokens <= 100_100 {
		t.Errorf("after the kill, %+v lacks the answered request or the other", spent)
	}

	stopped := p.runCampaign().exits(3).wantRepositories("one:done two:budget three:pending")
	paid := len(server.Requests())
	p.then("resume", stopped.campaign().Repositories[1].Run).exits(3)
	p.runCampaign("--max-cost", "0", "--max-tokens", "300000").exits(3)
	p.then("clean", "--all", "--force").exits(0)
	fixture.Write(t, p.Dir, fixture.Files{"c.yaml": strings.Replace(fixture.Read(p.Dir, "c.yaml"), "one, two, ", "", 1)})
	fixture.Contains(t, p.runCampaign().exits(3).stderr.String(), "no longer lists")
	if len(server.Requests()) != paid {
		t.Error("a model was called past the budget")
	}
	p.runCampaign("--max-cost", "6").exits(0).wantRepositories("three:done")
	p.then("campaign", "status", "c.yaml", "--output", "json").exits(0).wantRepositories("three:done one:done two:budget")
}

func TestAWrongModelKeyStopsACampaign(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, func(*s.Request) s.Reply { return s.Reply{Status: http.StatusUnauthorized} })
	own := oldFiles("a")
	own["muster.yaml"] = "agents: {code: {model: other}}"
	p := campaignOf(t, server, "repositories: [own, one, two]", map[string]fixture.Files{"own": own, "one": oldFiles("a"), "two": oldFiles("a")})
	p.runCampaign().exits(4).wantRepositories("own:failed one:failed two:pending")
}

func TestACampaignSamplesAndSweeps(t *testing.T) {
	t.Parallel()
	var able atomic.Bool
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		if strings.HasPrefix(r.Task(), "In b") && !able.Load() {
			return s.Say("BLOCKED: I cannot")
		}
		return replacer(r)
	})
	p := campaignOf(t, server, "repositories: [checkout]", map[string]fixture.Files{"origin": oldFiles("a", "b", "c")})
	fixture.Git(t, p.Dir, "clone", "-q", "origin", "checkout")
	fixture.Write(t, p.Dir, fixture.Files{"checkout/a": "old and unsaved\n"})
	changed := func() string { return fixture.Git(t, filepath.Join(p.Dir, "origin"), "grep", "-h", "new", "modern") }

	p.runCampaign("--limit", "1").exits(0)
	if got := changed(); got != "new a" {
		t.Errorf("the sample changed %q", got)
	}
	p.runCampaign().exits(1).wantRepositories("checkout:incomplete")
	able.Store(true)
	p.runCampaign("--retry-failed").exits(0)
	if got := changed(); got != "new a\nnew b\nnew c" {
		t.Errorf("the sweep left %q", got)
	}
}

func TestNoFetchOutlivesACampaign(t *testing.T) {
	t.Parallel()
	events := make(chan string, 10)
	silent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/info/refs") {
			http.NotFound(w, r)
			return
		}
		events <- "asked"
		<-r.Context().Done()
		events <- "left"
	}))
	defer silent.Close()
	p := campaignOf(t, fixture.Server(t, replacer), fmt.Sprintf("repositories: [%s/org/api.git, next]", silent.URL), nil)
	for _, signal := range []os.Signal{os.Kill, os.Interrupt} {
		run := p.runCampaign().start()
		fixture.Await(t, events)
		_ = run.Process.Signal(signal)
		fixture.Await(t, events)
		if signal == os.Interrupt {
			run.exits(130).wantRepositories("api:interrupted next:pending")
		} else {
			_ = run.Wait()
		}
	}
	p.runCampaign("--timeout", "1ms").exits(3).wantRepositories("api:budget next:pending")
}

func TestACampaignGoesOnInAnotherFolder(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, replacer)
	remote := fixture.Repo(t, oldFiles("a", "b"))
	p := campaignOf(t, server, "repositories: ["+remote+"]", nil)
	before := p.runCampaign("--limit", "1").exits(0).campaign().Spent

	moved := command(t, server, fixture.Files{"c.yaml": fixture.Read(p.Dir, "c.yaml")})
	if err := os.Rename(filepath.Join(p.home(), ".local"), filepath.Join(moved.home(), ".local")); err != nil {
		t.Fatal(err)
	}
	after := moved.runCampaign().exits(0).campaign().Spent
	if len(server.Requests()) != 4 || after.Tokens < before.Tokens*3/2 || after.Tokens > before.Tokens*5/2 {
		t.Errorf("%d requests; one item took %d tokens, and both %d", len(server.Requests()), before.Tokens, after.Tokens)
	}
	fixture.Contains(t, fixture.Git(t, remote, "grep", "new", "modern"), "new a", "new b")
}

func TestACampaignFollowsItsBaseInAFolder(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, replacer)
	p := campaignOf(t, server, "repositories: [api]", map[string]fixture.Files{"api": oldFiles("a")})
	api := filepath.Join(p.Dir, "api")
	before := p.runCampaign().exits(0).campaign().Spent
	fixture.Git(t, api, "commit", "--allow-empty", "-m", "Move main")
	after := p.runCampaign().exits(0).campaign().Spent
	fixture.Git(t, api, "merge-base", "--is-ancestor", "main", "modern")
	if len(server.Requests()) != 2 || after != before {
		t.Errorf("%d requests; %+v became %+v", len(server.Requests()), before, after)
	}

	byHand := fixture.Git(t, api, "commit-tree", "-p", "modern", "-m", "By hand", "modern^{tree}")
	fixture.Git(t, api, "branch", "-f", "modern", byHand)
	fixture.Git(t, api, "commit", "--allow-empty", "-m", "Move main again")
	p.runCampaign().exits(1).wantRepositories("api:incomplete")
	if fixture.Git(t, api, "rev-parse", "modern") != byHand {
		t.Error("a person's commit was overwritten")
	}
}

func TestARedoCountsOnceAndOutlivesCleaning(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, func(r *s.Request) s.Reply {
		reply := replacer(r)
		reply.Usage = &s.Usage{Input: 900, Output: 100}
		return reply
	})
	p := campaignOf(t, server, "repositories: [api]", map[string]fixture.Files{"api": oldFiles("a", "b")})
	run := p.runCampaign().exits(0).campaign().Repositories[0].Run
	p.then("resume", run, "--redo", "a", "Once more").exits(0)
	p.then("clean", "--all", "--force").exits(0)
	spent := p.then("campaign", "status", "c.yaml", "--output", "json").exits(0).campaign().Spent
	if spent.Tokens != 6000 {
		t.Errorf("%d requests of 1,000 tokens count as %d", len(server.Requests()), spent.Tokens)
	}
}

func TestACampaignPushesToAFolderAfterAnotherSplit(t *testing.T) {
	t.Parallel()
	p := campaignOf(t, fixture.Server(t, replacer), "repositories: [api]\nsplit: 1\n", map[string]fixture.Files{"api": oldFiles("a", "b")})
	p.runCampaign().exits(0)
	fixture.Write(t, p.Dir, fixture.Files{"c.yaml": strings.Replace(fixture.Read(p.Dir, "c.yaml"), "split: 1", "split: dir", 1)})
	p.runCampaign().exits(0)
	fixture.Contains(t, fixture.Git(t, filepath.Join(p.Dir, "api"), "grep", "new", "modern/root"), "new a", "new b")
}
