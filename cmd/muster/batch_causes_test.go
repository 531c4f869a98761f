//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

func (p *process) batchResult() (r orchestrator.Result) {
	p.t.Helper()
	if err := json.Unmarshal(p.stdout.Bytes(), &r); err != nil {
		p.t.Fatal(err)
	}
	return r
}

// wantCauses compares the causes, as lines of "COUNT KIND EXAMPLE CAUSE".
func (p *process) wantCauses(want ...string) {
	p.t.Helper()
	var got []string
	for _, c := range p.batchResult().Causes {
		got = append(got, fmt.Sprint(c.Count, " ", c.Failure, " ", c.Example, " ", c.Cause))
	}
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		p.t.Errorf("got the causes\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// byName acts as the name of its item says.
func byName(r *s.Request) s.Reply {
	item := itemInBrief.FindStringSubmatch(r.Task())[1]
	switch {
	case strings.HasPrefix(item, "blocked"):
		return s.Say("BLOCKED: " + item + " is generated")
	case strings.HasPrefix(item, "lazy"):
		return s.Say("I could not do this")
	case item == "bare":
		return s.Say("UNCHANGED")
	case item == "endless":
		return s.Use(s.Write(item, fmt.Sprintln(r.Turn())))
	case item == "wide" && r.Turn() == 0:
		return s.Use(s.Edit(item, "old", "new"), s.Write("pyproject.toml", "relaxed\n"))
	case item == "wide":
		return s.Say("Replaced it. I relaxed pyproject.toml so that lint passes.")
	case item == "half" && r.Turn() == 0:
		return s.Use(s.Write(item, "new\nold\n"))
	}
	return replacer(r)
}

func TestFailuresAreGroupedByCause(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	files := oldFiles("xbad", "bare", "blocked1", "blocked2", "endless", "fine", "lazy", "lint1", "lint22", "lint333", "same", "typed", "wide")
	check := `case {item} in lint*) echo "{item}:$$: error: tabs"; exit 1;; typed) echo "{item}:1: error: no type"; exit 1;; esac`
	p := command(t, fixture.LaxServer(t, byName), files, "batch", modernise, "--grep", "^old", "--check", check, "--scope", "{item}",
		"--verify", "! grep -rh --exclude-dir=.git ^bad .", "--summary", out+"/s.md", "--output", "json")
	p.settings("agents: {code: {max_turns: 6}}").exits(1).wantCauses(
		"3 check lint1 --check failed: error: tabs",
		"2 no_reason bare still matches --grep, and no reason given",
		"2 blocked blocked1 blocked: … is generated",
		"1 turn_limit endless turn limit",
		"1 check typed --check failed: error: no type",
		"1 scope wide out of scope",
		"1 verification xbad verification failed: bad x",
	)
	summary := fixture.Read(out, "s.md")
	fixture.Contains(t, summary, "**3 items:** `--check failed: error: tabs`\n\n- `lint1`", "- `lint333`", "`same`: `it is meant to be old`")
	closing := p.then("resume").exits(1).stdout.String()
	fixture.Contains(t, closing, "3 failed: --check failed: error: tabs\n  e.g. lint1: ", "it touches pyproject.toml")
	for _, advice := range []string{"the rest back", "continues from it", "Your files", "Note to the worker"} {
		if strings.Contains(summary+closing+p.stdout.String()+p.stderr.String(), advice) {
			t.Errorf("the user reads %q", advice)
		}
	}
	fixture.Contains(t, p.reportData(), `"cause":"--check failed: error: tabs","failure":"check","count":3`)
}

func TestABatchThatDidNothingIsNotGreen(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		args []string
		exit int
		says string
	}{
		"all could not":         {[]string{"--files", "lazy*"}, 1, "no worker gave a reason"},
		"all still match":       {[]string{"--files", "same*", "--grep", "^old"}, 1, "still matches every item"},
		"a sample":              {[]string{"--files", "same*", "--grep", "^old", "--limit", "1"}, 1, "1 not tried (--limit)"},
		"all have reasons":      {[]string{"--files", "same*"}, 0, "2 unchanged"},
		"one changed":           {[]string{"--files", "same*", "--files", "fine", "--grep", "^old"}, 0, "unchanged same1: it is meant"},
		"an audit":              {[]string{"--files", "lazy*", "--grep", "^old", "--agent", "explore"}, 0, "2 done"},
		"a planner":             {[]string{"--files", "lazy*", "--grep", "^old", "--agent", "planner"}, 1, "2 failed: still matches"},
		"a codemod with no job": {[]string{"--files", "lazy*", "--exec", "true"}, 0, "the codemod changed no file"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := command(t, fixture.LaxServer(t, byName), oldFiles("fine", "lazy1", "lazy2", "same1", "same2"), append([]string{"batch", modernise}, c.args...)...)
			p.exits(c.exit)
			fixture.Contains(t, p.stdout.String()+p.stderr.String(), c.says)
		})
	}
}

func TestAPlannerPassesOnItsWorkersReason(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{"In a,": {s.Use(s.HandOver("code"))}, s.HandedOver: {s.Say("UNCHANGED: it is quoted")}}.Play)
	p := command(t, server, oldFiles("a"), "batch", modernise, "--grep", "^old", "--agent", "planner", "--output", "json")
	if item := p.exits(1).wantItems("a:unchanged").batchResult().Items[0]; item.Summary != "it is quoted" || len(server.Requests()) != 2 {
		t.Errorf("%d requests, and %+v", len(server.Requests()), item)
	}
}

func TestTheSummaryShowsWhatAReviewerMustKnow(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	p := command(t, fixture.LaxServer(t, byName), oldFiles("fine", "half", "wide", "z"), "batch", modernise, "--grep", "^old",
		"--exec", "test {item} != fine || echo new >fine", "--limit", "3", "--summary", out+"/s.md").exits(0)
	fixture.Contains(t, fixture.Read(out, "s.md"), "3 done, 1 not tried", "the codemod did 1, and a model 2", "- `pyproject.toml`, by `wide`",
		"- `wide`: `I relaxed pyproject.toml so that lint passes.`", "still matching `--grep` (1)\n\n- `half`")
	fixture.Contains(t, p.stdout.String(), "also changed: pyproject.toml, by wide", "warning from wide: I relaxed", "still matching --grep: half",
		"3 done, 1 not tried (--limit); the codemod did 1, and a model 2", "2 agents", "if the codemod goes on doing 1 in 3")
}

func TestACodemodsFailuresHaveCauses(t *testing.T) {
	t.Parallel()
	p := command(t, fixture.Server(t, s.Parts{}.Play), oldFiles("one", "two", "z"), "batch", "--grep", "^old",
		"--exec", "test {item} != z || { echo cannot parse {item}; exit 3; }", "--output", "json")
	p.exits(1).wantCauses("2 match_left one the codemod left a match", "1 codemod z the codemod failed: cannot parse …")
}

func TestTheCommitsOfABatch(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, replacer)
	const long = modernise + " wherever a function-level import stands, and leave the others alone"
	p := command(t, server, nil, "batch", long+". Keep it small.", "--grep", "^old", "--branch", "whole")
	fixture.Git(t, p.Dir, "clone", "-q", fixture.Repo(t, oldFiles("src/time.py")), ".")
	p.exits(0).wantGit(strings.ReplaceAll(long, "{item}", "src/time.py"), "log -1 --format=%s whole")

	args := []string{"batch", modernise, "--grep", "^old", "--branch", "named", "--resume", "--message"}
	p.then(append(args, "fix {item}. See #7 [skip ci]")...).exits(0).wantGit("fix src/time.py. See #7 [skip ci]", "log -1 --format=%s named")
	paid := len(server.Requests())
	fixture.Contains(t, p.then(append(args, "other")...).exits(0).stderr.String(), "continuing run", "--message differs")

	fixture.Git(t, p.Dir, "config", "commit.gpgsign", "true")
	fixture.Git(t, p.Dir, "config", "gpg.program", "false")
	fixture.Contains(t, p.then("batch", modernise, "--grep", "^old", "--branch", "signed").exits(2).stderr.String(), "cannot sign")
	if len(server.Requests()) != paid {
		t.Errorf("%d more requests", len(server.Requests())-paid)
	}
}

func TestTheCausesOfAnAudit(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		if strings.HasPrefix(r.Task(), "In refused") {
			return s.Reply{Status: 400, Body: `{"error": {"message": "this prompt is against the rules"}}`}
		}
		return s.Say("prose")
	})
	files := oldFiles("prose", "refused")
	files["schema.json"] = `{"type": "object"}`
	p := command(t, server, files, "batch", modernise, "--grep", "^old", "--agent", "explore", "--schema", "schema.json", "--output", "json")
	causes := p.exits(1).batchResult().Causes
	if len(causes) != 2 || causes[0].Failure != orchestrator.FailureSchema || causes[1].Failure != orchestrator.FailureProvider {
		t.Errorf("got %+v", causes)
	}
}

func TestAReviewIsACause(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		if strings.Contains(r.Task(), "Review the change below") {
			return s.Say("I have no opinion.")
		}
		return replacer(r)
	})
	p := command(t, server, oldFiles("a"), "batch", modernise, "--grep", "^old", "--review", "--output", "json")
	p.exits(1).wantCauses("1 review a not passed by the review")
}
