//go:build unix

package main

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

const modernise = "In {item}, replace old with new"

var itemInBrief = regexp.MustCompile(`^In (.+), replace`)

// replacer edits its item and answers. It writes "bad" into a file whose name says so, and never mends that.
func replacer(r *s.Request) s.Reply {
	item := itemInBrief.FindStringSubmatch(r.Task())[1]
	switch {
	case strings.Contains(item, "same"):
		return s.Say("UNCHANGED: it is meant to be old")
	case r.Turn() > 0:
		return s.Say("replaced")
	case strings.Contains(item, "bad"):
		return s.Use(s.Edit(item, "old", "bad"))
	}
	return s.Use(s.Edit(item, "old", "new"))
}

func oldFiles(names ...string) fixture.Files {
	files := fixture.Files{"other.txt": "text\n"}
	for _, name := range names {
		files[name] = "old " + strings.ReplaceAll(name, "bad", "") + "\n"
	}
	return files
}

// items gives each item's status as "a:done b:failed".
func (p *process) items() string {
	var all []string
	for _, item := range p.object()["items"].([]any) {
		all = append(all, fmt.Sprint(item.(map[string]any)["item"], ":", item.(map[string]any)["status"]))
	}
	return strings.Join(all, " ")
}

func (p *process) wantItems(want string) *process {
	p.t.Helper()
	if got := p.items(); got != want {
		p.t.Errorf("got the items %q, want %q\n%s", got, want, &p.stderr)
	}
	return p
}

func TestABatchOnAShallowDetachedCheckout(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		if mended.Load() && r.Turn() == 0 {
			return s.Use(s.Edit("bad", "old", "new"))
		}
		return replacer(r)
	})
	origin, out := fixture.Repo(t, oldFiles("a", "bad", "d/$(c) b", "same")), t.TempDir()
	p := command(t, server, nil, "batch", modernise, "--grep", "^old", "--verify", "! grep -r --exclude-dir=.git bad .", "--branch", "modern",
		"--junit", out+"/r/junit.xml", "--summary", out+"/summary.md", "--output", "json")
	fixture.Git(t, p.Dir, "clone", "-q", "--depth=1", "file://"+origin, ".")
	fixture.Git(t, p.Dir, "checkout", "-q", "--detach")
	p.Env = append(p.Env, "GITHUB_ACTIONS=true", "GITHUB_STEP_SUMMARY="+out+"/step")
	p.exits(1).wantItems("a:done bad:failed d/$(c) b:done same:unchanged")

	if got := fixture.Git(t, p.Dir, "grep", "-l", "new", "modern"); got != "modern:a\nmodern:d/$(c) b" || fixture.Git(t, p.Dir, "status", "--short") != "" {
		t.Errorf("the branch changes %q", got)
	}
	fixture.Contains(t, fixture.Git(t, p.Dir, "log", "--format=%s", "modern"), "In a, replace old with new")
	fixture.Contains(t, p.stderr.String(), "::error file=bad")
	fixture.Contains(t, fixture.Read(out, "summary.md")+fixture.Read(out, "step"), "1 failed")
	var junit struct {
		Cases []struct {
			Failure *struct{} `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	if err := xml.Unmarshal([]byte(fixture.Read(out, "r/junit.xml")), &junit); err != nil || len(junit.Cases) != 4 {
		t.Errorf("%+v, %v", junit, err)
	}
	requests := server.Requests()
	if slices.ContainsFunc(requests, func(r *s.Request) bool { return r.System() != requests[0].System() || slices.Contains(r.Tools, "task") }) {
		t.Error("the items do not share one prefix")
	}
	fixture.Contains(t, server.Of("In a,")[0].Task(), "```\nold a\n```")

	mended.Store(true)
	p.then("resume").exits(1)
	again := p.then("resume", "--retry-failed", "--output", "json").exits(0).wantItems("a:done bad:done d/$(c) b:done same:unchanged")
	if paid := len(server.Requests()) - len(requests); paid != 2 || fixture.Git(t, p.Dir, "rev-list", "--count", "modern") != "4" || again.object()["patches"] != nil {
		t.Errorf("the retry made %d requests: %s", paid, &again.stdout)
	}
}

func TestCheckAndScopeSendAnItemBack(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{
		"Set a":  {s.Use(s.Write("a", "wrong")), s.Say("ok"), s.Use(s.Write("a", "x; touch pwned")), s.Say("mended")},
		"Set b":  {s.Use(s.Write("b", "2"), s.Bash("echo more >> other.txt")), s.Say("ok"), s.Say("it is fine")},
		"Set c ": {s.Say("nothing to do"), s.Say("still nothing")},
	}.Play)
	p := command(t, server, oldFiles("a", "b", "c"), "batch", "Set {file} to {value} {kept}", "--items", "-", "--yes", "--check", `touch litter; test "$(cat {file})" = {value}`, "--scope", "{file}", "--output", "json")
	p.Stdin = strings.NewReader("\ufefffile;value\r\n.\\a;\"x; touch pwned\"\r\n\r\nb;2\r\nc;3\r\n")
	p.exits(1).wantItems("a:done b:failed c:failed").wantFiles(fixture.Files{"a": "x; touch pwned", "b": "old b\n", "other.txt": "text\n", "pwned": "<missing>", "litter": "<missing>"})
	fixture.Contains(t, p.stdout.String(), "out of scope: it touches other.txt", "The check failed")
	fixture.Contains(t, server.Of("Set b")[0].Task(), "Set b to 2 {kept}")
}

func TestAnAuditGivesValidAnswers(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{
		"Is a": {s.Say("Here [1] it is:\n```json\n{\"safe\": true}\n```")},
		"Is b": {s.Say(`{"safe": "no"}`), s.Say(`{"safe": false}`)},
		"Is c": {s.Say("yes"), s.Say("yes"), s.Say("yes")},
	}.Play)
	files := oldFiles("a", "b", "c")
	files["schema.json"] = `{"type": "object", "required": ["safe"], "properties": {"safe": {"type": "boolean"}}}`
	p := command(t, server, files, "batch", "Is {item} safe?", "--files", "[abc]", "--agent", "plan", "--schema", "schema.json", "--output", "json").exits(1)
	fixture.Contains(t, p.wantItems("a:done b:done c:failed").stdout.String(), `"answer":{"safe":true}`, `"answer":{"safe":false}`, "not JSON")
}

func TestARefusalFailsItsItem(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, func(r *s.Request) s.Reply {
		if strings.HasPrefix(r.Task(), "In b") {
			return s.Reply{Raw: `data: {"choices":[{"delta":{"refusal":"I will not."},"finish_reason":"stop"}]}` + "\n\n"}
		}
		return replacer(r)
	})
	p := command(t, server, oldFiles("a", "b"), "batch", modernise, "--grep", "^old", "--output", "json").exits(1).wantItems("a:done b:failed")
	fixture.Contains(t, p.stdout.String(), "declined: I will not.")
}

func TestAPlannerForEachItem(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, func(r *s.Request) s.Reply {
		item, planning := strings.CutPrefix(strings.Split(r.Task(), "\n")[0], "Plan ")
		switch {
		case !planning:
			return replacer(r)
		case r.Turn() == 0:
			return s.Use(s.Task("code", "In "+item+"/x, replace"), s.Task("code", "In "+item+"/y, replace"))
		}
		return s.Say("done")
	})
	p := command(t, server, oldFiles("a/x", "a/y", "bad/x", "bad/y"), "batch", "Plan {item}", "--grep", "^old", "--group", "dir", "--agent", "planner",
		"--verify", "! grep -r --exclude-dir=.git bad .", "--output", "json").settings("limits: {agents: 2}")
	p.exits(1).wantItems("a:done bad:failed").wantFiles(fixture.Files{"a/x": "new a/x\n", "a/y": "new a/y\n", "bad/x": "old /x\n"})
}

func TestBeforeSpending(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, replacer)
	p := command(t, server, oldFiles("a", "b", "c", "d"), "batch", modernise, "--grep", "^old", "--dry-run").settings("models: {m: {price: {input: 1, output: 5}}}").exits(0)
	fixture.Contains(t, p.stdout.String(), "- d\n", "| In a, replace", "4 items", "~$0.0")
	fixture.Contains(t, p.then("batch", modernise, "--grep", "nowhere").exits(0).stdout.String(), "No item matches")
	if len(server.Requests()) > 0 || p.runDir() != "" {
		t.Fatal("something was run")
	}
	var shards []string
	for _, shard := range []string{"1/2", "2/2"} {
		shards = append(shards, strings.Fields(p.then("batch", modernise, "--grep", "^old", "--shard", shard, "--dry-run", "--output", "json").exits(0).items())...)
	}
	if slices.Sort(shards); strings.Join(shards, " ") != "a:pending b:pending c:pending d:pending" {
		t.Errorf("the shards hold %q", shards)
	}
	fixture.Contains(t, p.then("batch", modernise, "--grep", "^old", "--limit", "1").exits(0).stdout.String(), "all 4 items would take about", "does the other 3")
	p.then("resume", "--output", "json").exits(0).wantItems("a:done b:done c:done d:done").wantFiles(fixture.Files{"a": "new a\n", "d": "new d\n"})
	if n := len(server.Requests()); n != 8 {
		t.Errorf("%d requests", n)
	}
}

func TestMaxFailuresStopsABatch(t *testing.T) {
	t.Parallel()
	var names []string
	for i := range 30 {
		names = append(names, fmt.Sprintf("bad%02d", i))
	}
	p := command(t, fixture.LaxServer(t, replacer), oldFiles(names...), "batch", modernise, "--grep", "^old", "--verify", "! grep bad bad*", "--max-failures", "2", "--parallel", "2", "--output", "json")
	if failed := strings.Count(p.exits(1).items(), ":failed"); failed < 2 || failed > 4 || strings.Count(p.items(), ":pending") != 30-failed {
		t.Error(p.items())
	}
	if again := p.then("resume", "--retry-failed", "--max-failures", "1", "--parallel", "1", "--output", "json").exits(1); strings.Count(again.items(), ":failed") != strings.Count(p.items(), ":failed") {
		t.Error(again.items())
	}
}

func TestItemsThatShareAFileAllLand(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, func(r *s.Request) s.Reply {
		if r.Last().Role == "tool" {
			return s.Say("added")
		}
		return s.Use(s.Bash("grep -v '^[<=>]' log > new; echo " + strings.Fields(r.Task())[1] + " >> new; sort -u new > log; rm new"))
	})
	p := command(t, server, fixture.Files{"log": ""}, "batch", "Add {item} to the log", "--items", "-", "--yes", "--parallel", "6")
	p.Stdin = strings.NewReader("1\n2\n3\n4\n5\n6\n")
	p.exits(0).wantFiles(fixture.Files{"log": "1\n2\n3\n4\n5\n6\n"})
}

func TestResumeTakesOnlyTheSameBatch(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, replacer)
	p := command(t, server, nil)
	p.Dir = fixture.Repo(t, oldFiles("a", "b"))
	for _, step := range []struct {
		glob, branch string
		requests     int
	}{{"a", "x", 2}, {"a", "x", 2}, {"b", "x", 4}, {"b", "y", 6}} {
		p.then("batch", modernise, "--files", step.glob, "--branch", step.branch, "--resume").exits(0)
		if got := fixture.Git(t, p.Dir, "diff", "--name-only", step.branch); got != step.glob || len(server.Requests()) != step.requests {
			t.Errorf("%+v: the branch changes %q, after %d requests", step, got, len(server.Requests()))
		}
		fixture.Git(t, p.Dir, "branch", "-D", step.branch)
	}
}

func TestAStoppedBatchGoesOnFromACacheOnAnotherMachine(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		var first atomic.Pointer[process]
		var stopped atomic.Bool
		server := fixture.Server(t, func(r *s.Request) s.Reply {
			if strings.HasPrefix(r.Task(), "In c") && r.Turn() == 1 && !stopped.Swap(true) {
				_ = first.Load().Process.Signal(signal)
				<-r.Context().Done()
			}
			return replacer(r)
		})
		origin, junit := fixture.Repo(t, oldFiles("a", "b", "c", "d", "e")), filepath.Join(t.TempDir(), "junit.xml")
		job := func() *process {
			p := command(t, server, nil, "batch", modernise, "--grep", "^old", "--parallel", "1", "--branch", "modern", "--resume", "--junit", junit, "--output", "json")
			fixture.Git(t, p.Dir, "clone", "-q", "--depth=1", "file://"+origin, ".")
			return p
		}
		p, next := job(), job()
		if first.Store(p.start()); signal == syscall.SIGTERM {
			fixture.Contains(t, p.exits(143).items(), "c:pending d:pending e:pending")
			fixture.Contains(t, fixture.Read("", junit), "<skipped")
		} else {
			p.exits(-1)
		}
		if err := os.CopyFS(next.home(), os.DirFS(p.home())); err != nil || os.RemoveAll(p.Dir) != nil || os.RemoveAll(p.home()) != nil {
			t.Fatal(err)
		}
		next.exits(0).wantItems("a:done b:done c:done d:done e:done")
		if n := len(server.Requests()); n > 12 || fixture.Git(t, next.Dir, "rev-list", "--count", "modern") != "6" {
			t.Errorf("%v: %d requests, and the log:\n%s", signal, n, fixture.Git(t, next.Dir, "log", "--oneline", "modern"))
		}
		fixture.Git(t, next.Dir, "fsck", "--connectivity-only")
	}
}
