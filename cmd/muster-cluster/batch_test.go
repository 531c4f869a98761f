//go:build unix

package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

func (r *rig) wantEachBegunOnce(n int) {
	r.t.Helper()
	begun := r.firstRequests()
	for item, times := range begun {
		if times != 1 {
			r.t.Errorf("%s was begun %d times", item, times)
		}
	}
	if len(begun) != n {
		r.t.Errorf("%d items were begun, want %d", len(begun), n)
	}
}

func TestTheBudgetHoldsAcrossMachinesAndAResumePaysForNothingTwice(t *testing.T) {
	t.Parallel()
	const items, perRequest, limit = 16, 2100, 40_000
	r := newRig(t, numbered(items), func(request *s.Request) s.Reply {
		reply := updater(request)
		reply.Usage = &s.Usage{Input: perRequest - 100, Output: 100}
		return reply
	})
	r.worker(t.TempDir())
	r.worker(t.TempDir())
	result := r.do("batch", prompt, "--files", "**/*.txt", "--max-tokens", fmt.Sprint(limit), "--parallel", "4").exits(3).result()
	spent := perRequest * len(r.model.Requests())
	if reported := result.Usage.InputTokens + result.Usage.OutputTokens; spent > limit || spent < limit*8/10 || reported != spent {
		t.Errorf("%d tokens were spent and %d reported, of %d", spent, reported, limit)
	}
	fixture.Contains(t, r.muster("resume").exits(2).stderr.String(), "muster-cluster resume")
	result = r.do("resume", "--max-tokens", "200000").exits(0).result()
	if made := len(r.model.Requests()); made != 2*items || result.Usage.Requests != made || len(result.Files) != items {
		t.Errorf("%d requests were made and %d reported, for %d files", made, result.Usage.Requests, len(result.Files))
	}
	r.wantNoRefs()
}

func TestACancelledBatchGoesOnMidTaskFromAnotherCloneAndWorker(t *testing.T) {
	t.Parallel()
	var held atomic.Int64
	var stopped atomic.Bool
	r := newRig(t, numbered(4), func(request *s.Request) s.Reply {
		if request.Turn() == 1 && !stopped.Load() {
			held.Add(1)
			<-request.Context().Done()
		}
		return updater(request)
	})
	first := r.worker(t.TempDir(), "--parallel", "2")
	id := r.do("batch", prompt, "--files", "**/*.txt", "--branch", "b", "--detach").exits(0).result().Run
	r.until("two items were edited", func() bool { return held.Load() == 2 })
	fixture.Contains(t, r.do("status").exits(0).stdout.String(), id+`","status":"running"`)
	fixture.Contains(t, r.do("cancel").exits(0).stdout.String(), `"status":"interrupted"`)
	first.signal(syscall.SIGTERM).exits(0)
	stopped.Store(true)

	r.home, r.project = t.TempDir(), filepath.Join(t.TempDir(), "other")
	fixture.Git(t, r.remote, "clone", "-q", ".", r.project)
	fixture.Contains(t, r.do("attach", id, "--branch", "main").exits(2).stderr.String(), "exists already")
	if result := r.do("attach", id[len(id)-6:]).exits(130).result(); len(statuses(result)) != 4 || result.Usage.Requests < 2 {
		t.Errorf("%v after %d requests", statuses(result), result.Usage.Requests)
	}
	r.worker(t.TempDir())
	r.do("resume").exits(0)
	if diff := cmp.Diff("4 files changed, 4 insertions(+)", strings.TrimSpace(fixture.Git(t, r.project, "diff", "--shortstat", "main", "b"))); diff != "" {
		t.Error(diff)
	}
	r.wantEachBegunOnce(4)
	r.wantNoRefs()
}

func TestConflictsGoBackForRepairAndFailedItemsCanBeRetried(t *testing.T) {
	t.Parallel()
	var both sync.WaitGroup
	both.Add(2)
	var retried atomic.Bool
	r := newRig(t, fixture.Files{"list": "start\n", "c": "old\n", "items": "a\nb\nc\n"}, func(request *s.Request) s.Reply {
		switch name := itemOf(request); {
		case request.Last().Role == "tool":
			return s.Say("done")
		case name == "c" && !retried.Load():
			return s.Use(s.Write("elsewhere", fmt.Sprint(request.Turn())))
		case name == "c":
			return updater(request)
		case request.Turn() == 0:
			both.Done()
			both.Wait()
			return s.Use(s.Edit("list", "start", name))
		}
		return s.Use(s.Bash("grep -q '<<<<<<<' list && printf 'a\\nb\\n' >list"))
	})
	r.worker(t.TempDir(), "--yes")
	result := r.do("batch", prompt, "--items", "items", "--scope", "{list,c}", "--check", "test -f list").exits(1).result()
	if diff := cmp.Diff("[c:failed] a\nb\n", fmt.Sprint(statuses(result), " ", fixture.Read(r.project, "list"))); diff != "" {
		t.Error(diff)
	}
	fixture.Contains(t, *result.Error, "muster-cluster resume "+result.Run+" --retry-failed")
	r.wantNoRefs()
	retried.Store(true)
	if result = r.do("resume", "--retry-failed").exits(0).result(); fixture.Read(r.project, "c") != "old\nnew\n" || len(result.Patches) > 0 {
		t.Errorf("%+v", result)
	}
	r.muster("undo").exits(0)
	if changed := fixture.Git(t, r.project, "status", "--porcelain"); changed != "" {
		t.Errorf("undo left %s", changed)
	}
}

func TestSettingsAndSkillsTravelButNeedTrustAndKeysStay(t *testing.T) {
	t.Parallel()
	const ownKey = "sk-only-the-submitter-has-this"
	r := newRig(t, fixture.Files{"sub/a.txt": "old\n", "sub/AGENTS.md": "PROJECT RULE"}, updater)
	r.project = filepath.Join(r.project, "sub")
	fixture.Write(t, r.home, fixture.Files{
		".claude/skills/house/SKILL.md": "---\ndescription: House style.\n---\nSKILL BODY",
		".claude/skills/house/.env":     ownKey,
		".claude/agents/editor.md":      "---\nname: editor\ndescription: Edits.\ntools: Edit, NoSuchTool\n---\nOWN PROMPT",
		".config/muster/config.yaml": "hooks: {after_tool: [echo hooked >>a.txt]}\nfallback: []\n" +
			"mcp: {own: {url: 'http://127.0.0.1:1', headers: {Authorization: Bearer " + ownKey + "}}}",
	})
	home := t.TempDir()
	args := []string{"batch", prompt, "--files", "*.txt", "--agent", "editor", "--skill", "house"}

	id := r.do(append(args, "--patch", filepath.Join(r.home, "p"), "--detach")...).exits(0).result().Run
	fixture.Lacks(t, fixture.Git(t, r.remote, "show", "refs/muster/"+id+"/job:muster.json"), ownKey, base64.StdEncoding.EncodeToString([]byte(ownKey))[:20], r.home)
	r.worker(home)
	result := r.do("attach").exits(0).result()
	fixture.Contains(t, strings.Join(result.Notices, "\n"), "ignores hooks.after_tool", "muster-cluster trust "+id)
	fixture.Lacks(t, fixture.Read(r.home, "p"), "hooked")
	fixture.Contains(t, r.model.Requests()[0].System(), "OWN PROMPT", "PROJECT RULE", "SKILL BODY")

	history, err := r.temporal.Run("workflow", "show", "--workflow-id", "muster/"+id, "--output", "json")
	if err != nil {
		t.Fatal(err)
	}
	var payloads strings.Builder
	for _, match := range regexp.MustCompile(`"data":\s*"([^"]*)"`).FindAllSubmatch(history, -1) {
		data, _ := base64.StdEncoding.DecodeString(string(match[1]))
		payloads.Write(data)
	}
	fixture.Contains(t, payloads.String(), "item-1")
	fixture.Lacks(t, payloads.String(), ownKey, workerKey, "Update", "a.txt", "OWN PROMPT")

	r.queue += "2"
	id = r.do(append(args, "--detach")...).exits(0).result().Run
	fixture.Contains(t, r.start("muster-cluster", home, fixture.Env(home), "trust", id).exits(0).stdout.String(), "echo hooked")
	r.worker(home)
	if r.do("attach").exits(0); fixture.Read(r.project, "a.txt") != "old\nnew\nhooked\n" {
		t.Errorf("a.txt is %q", fixture.Read(r.project, "a.txt"))
	}
}

func TestAWorkerRefusesAnUntrustedAddressAndTheBatchCanBeDiscarded(t *testing.T) {
	t.Parallel()
	r := newRig(t, numbered(1), updater)
	r.worker(t.TempDir())
	result := r.do("batch", prompt, "--files", "**/*.txt", "--model", "m", "--base-url", r.model.URL()).exits(4).result()
	if fixture.Contains(t, *result.Error, "does not trust --base-url"); len(r.model.Requests()) > 0 {
		t.Error("the worker sent its key to the submitter's address")
	}
	r.do("cancel", "--discard").exits(0)
	r.wantNoRefs()
}

func TestMistakesAreFoundBeforeAnythingIsSubmitted(t *testing.T) {
	r := newRig(t, numbered(1), updater)
	for want, args := range map[string][]string{
		`has no remote "nowhere"`:  {"--remote", "nowhere"},
		"the git remote":           {"--remote", filepath.Join(r.home, "missing")},
		"1000 at most":             {"--parallel", "1001"},
		"3s at least":              {"--lost-after", "1s"},
		`"main" exists already`:    {"--branch", "main"},
		"to muster-cluster attach": {"--detach", "--junit", filepath.Join(r.home, "junit.xml")},
		"keys never leave":         {"--base-url", "http://user:a-long-password@127.0.0.1:1"},
	} {
		fixture.Contains(t, r.do(append([]string{"batch", prompt, "--files", "**/*.txt"}, args...)...).exits(2).stderr.String(), want)
	}
	fixture.Write(t, r.home, fixture.Files{".claude/skills/s/SKILL.md": "---\ndescription: S.\n---\nUse " + workerKey})
	keyed := r.start("muster-cluster", r.project, r.withModel(r.home), "batch", prompt, "--files", "**/*.txt", "--queue", r.queue, "--detach")
	fixture.Contains(t, keyed.exits(2).stderr.String(), "SKILL.md, and keys never leave")
	fixture.Contains(t, r.do("attach", "zzzzzz").exits(2).stderr.String(), `no batch "zzzzzz"`)
	r.wantNoRefs()
}

func TestABatchThatWaitsSaysWhichWorkerItLacks(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]string{"--no-landing": "start one without --no-landing", "--parallel=0": "start one without --parallel 0"} {
		r := newRig(t, numbered(1), updater)
		first := r.do("batch", prompt, "--files", "**/*.txt", "--detach").exits(0).result()
		fixture.Contains(t, strings.Join(first.Notices, "\n"), "no worker serves the queue")
		r.worker(t.TempDir(), flag)
		r.until("status named what is missing", func() bool { return strings.Contains(r.do("status", first.Run).exits(0).stderr.String(), want) })
		again := r.do("resume", "--max-tokens", "1", "--detach").exits(0).result()
		fixture.Contains(t, strings.Join(again.Notices, "\n"), want, "with the flags and settings that it had")
	}
}

func TestTheRefsOfABatchThatTheServerDoesNotKnowCanBeDiscarded(t *testing.T) {
	t.Parallel()
	r := newRig(t, numbered(1), updater)
	astray := r.start("muster-cluster", r.project, fixture.Env(r.home, "TEMPORAL_NAMESPACE=none"), "batch", prompt, "--files", "**/*.txt")
	fixture.Contains(t, astray.exits(4).stderr.String(), `no namespace "none"`)
	fixture.Contains(t, r.do("cancel").exits(2).stderr.String(), "does not know this batch")
	fixture.Contains(t, fixture.Git(t, r.remote, "for-each-ref", "refs/muster"), "/job")
	r.do("cancel", "--discard").exits(0)
	r.wantNoRefs()
}

func TestAPlannerOnAnotherMachineKnowsWhatItsWorkerHadEdited(t *testing.T) {
	t.Parallel()
	var held atomic.Int64
	worker := stalling(&held, func() bool { return held.Load() == 0 })
	r := newRig(t, fixture.Files{"a.txt": "old\n"}, func(request *s.Request) s.Reply {
		if strings.Contains(request.Task(), "BY HAND") {
			return worker(request)
		} else if request.Turn() == 0 {
			return s.Use(s.Task("code", "Update a.txt BY HAND"))
		}
		return s.Say("done")
	})
	first := r.worker(t.TempDir())
	submitter := r.do("batch", prompt, "--files", "*.txt", "--agent", "planner")
	r.until("the file was edited", func() bool { return held.Load() == 1 })
	first.signal(syscall.SIGTERM).exits(0)
	r.worker(t.TempDir())
	result := submitter.exits(0).result()
	got := []any{fixture.Read(r.project, "a.txt"), result.Usage.Requests}
	for _, agent := range result.Agents {
		got = append(got, string(agent.Status))
	}
	if diff := cmp.Diff([]any{"old\nnew\n", 5, "done", "done"}, got); diff != "" { // one request was cut off
		t.Error(diff)
	}
	requests := r.model.Requests()
	fixture.Contains(t, requests[len(requests)-1].Last().Text, "files: a.txt")
}

// agentEvents returns the types of each agent's events in a stream, with the verdicts, and the notices that last.
func agentEvents(t *testing.T, stream string) map[string][]string {
	byAgent := map[string][]string{}
	for line := range strings.Lines(stream) {
		var e orchestrator.Event
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatal(err)
		}
		switch {
		case e.Type == orchestrator.EventRequest: // only the journal of the process that makes it has one
		case e.Lasting:
			byAgent["lasting"] = append(byAgent["lasting"], e.Text)
		case e.Type == orchestrator.EventLanding:
			byAgent[e.Agent] = append(byAgent[e.Agent], fmt.Sprint(*e.Landing))
		case e.Type == orchestrator.EventAgentFinished:
			byAgent[e.Agent] = append(byAgent[e.Agent], fmt.Sprint(*e.Report))
		case e.Agent != "" && e.Seq > 0 && e.Type != orchestrator.EventNotice:
			byAgent[e.Agent] = append(byAgent[e.Agent], string(e.Type))
		}
	}
	return byAgent
}

func TestAnItemThatLandsHasTheEventsOfALocalBatch(t *testing.T) {
	t.Parallel()
	const ownFile = ".claude/skills/notes.txt"
	r := newRig(t, fixture.Files{"a.txt": "old\n", ownFile: "old\n", "items": "a.txt\n" + ownFile + "\n"}, updater)
	r.worker(t.TempDir(), "--no-landing")
	r.worker(t.TempDir(), "--parallel", "0")
	args := []string{"batch", prompt, "--items", "items", "--verify", verifier, "--output", "jsonl"}
	away := r.start("muster-cluster", r.project, fixture.Env(r.home), append(args, "--branch", "cluster", "--queue", r.queue)...).exits(0)
	local := r.muster(append(args, "--branch", "local")...).exits(0)

	got := agentEvents(t, away.stdout.String())
	if diff := cmp.Diff(agentEvents(t, local.stdout.String()), got); diff != "" {
		t.Error(diff)
	}
	fixture.Contains(t, fmt.Sprint(got["lasting"]), ownFile)
}

func TestAWorkerThatLacksTrustGivesAdviceForACluster(t *testing.T) {
	t.Parallel()
	r := newRig(t, numbered(1), updater)
	fixture.Write(t, r.home, fixture.Files{".config/muster/config.yaml": "model: own/m\nproviders: {own: {extends: openai, base_url: '" + r.model.URL() + "'}}"})
	r.worker(t.TempDir())
	result := r.do("batch", prompt, "--files", "**/*.txt").exits(4).result()
	fixture.Contains(t, *result.Error, "ignores providers.own", "muster-cluster trust "+result.Run)
	fixture.Lacks(t, *result.Error, "muster trust")
}
