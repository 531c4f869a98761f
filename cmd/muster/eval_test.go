//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/eval"
	"github.com/muster/muster/internal/shell/sandbox"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// evalFiles is a suite of n tasks that want "new" in a.txt, and two variants.
func evalFiles(n int) fixture.Files {
	files := fixture.Files{
		"suite/start/a.txt": "old\n", "suite/hidden/check.sh": "grep -q new a.txt # HIDDEN\n",
		"good.yaml": "model: good\nmodels: {good: {price: {input: 2, output: 0}}}",
		"weak.yaml": "model: weak\nmodels: {weak: {price: {input: 1, output: 0}}}",
	}
	for i := range n {
		files[fmt.Sprintf("suite/t%d.yaml", i)] = fmt.Sprintf("prompt: GO %d\nfixture: start\ncheck: {command: sh check.sh, files: hidden}", i)
	}
	return files
}

// solver plans, and then edits a.txt. The model "weak" botches the edit and claims success.
func solver(r *s.Request) (reply s.Reply) {
	switch {
	case r.Turn() > 0:
		reply = s.Say("done")
	case slices.Contains(r.Tools, "todo"):
		reply = s.Use(s.Task("code", "EDIT"))
	case r.Model == "weak":
		reply = s.Use(s.Edit("a.txt", "absent", "new"), s.Edit("a.txt", "old", "wrong"))
	default:
		reply = s.Use(s.Edit("a.txt", "old", "new"))
	}
	reply.Usage = &s.Usage{Input: 1000, Cached: 500, Output: 10}
	return reply
}

func (p *process) evalReport() (r eval.Report, outcomes string) {
	p.t.Helper()
	if err := json.Unmarshal(p.stdout.Bytes(), &r); err != nil {
		p.t.Fatalf("%v in %s", err, &p.stdout)
	}
	for _, t := range r.Trials {
		outcomes += " " + string(t.Outcome)
	}
	return r, strings.TrimSpace(outcomes)
}

func TestEvalComparesVariants(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, solver)
	p := command(t, server, evalFiles(7), "eval", "suite", "--variant", "good.yaml", "--variant", "weak.yaml", "--jobs", "3", "--min-pass", "50%", "--html", "out/e #1.html").exits(1)
	fixture.Contains(t, strings.Join(strings.Fields(p.stdout.String()), " "),
		"Task single good weak t0 1 of 1 1 of 1 0 of 1", "edit no_match 0 0 7", "good 7 of 7 100% 65% to 100% 28280 14280 50% $0.0560",
		"good against single: the difference is too small to call (+0 points, p = 1)", "It used 2.00 times the uncached tokens, at 2.00 times the cost",
		"weak against good: weak is worse (-100 points, p = 0.047)")
	fixture.Contains(t, p.stderr.String(), "[21/21]", "weak passed 0.0%, and --min-pass is 50%")
	p.wantFiles(fixture.Files{"suite/start/a.txt": "old\n"})
	fixture.Lacks(t, p.then("runs", "--all").exits(0).stdout.String(), "GO")

	// A finished evaluation is reported again for nothing, even without its suite.
	requests := len(server.Requests())
	if err := os.RemoveAll(filepath.Join(p.Dir, "suite")); err != nil {
		t.Fatal(err)
	}
	r, _ := p.then("eval", "--resume", "--min-pass", "0", "--output", "json").exits(0).evalReport()
	if diff := cmp.Diff([]eval.FailedCalls{{Tool: "edit", Cause: "no_match", Count: 7}}, r.Variants[2].FailedCalls); diff != "" || len(server.Requests()) != requests {
		t.Error(diff, len(server.Requests()), requests)
	}
	fixture.Contains(t, p.then("show", r.Trials[0].Run, "--agent", "main").exits(0).stdout.String(), "GO 0")
	fixture.Contains(t, p.then("clean", "--all").exits(0).stdout.String(), "1 evaluation")

	browser := fixture.StartBrowser(t)
	browser.Open(filepath.Join(p.Dir, "out/e%20%231.html"))
	fixture.Contains(t, browser.Text(), "US dollars a trial", "weak is worse")
	for _, scheme := range []string{"light", "dark"} {
		browser.Show(1280, 1200, scheme)
		browser.Shot("eval-" + scheme)
	}
	links := strings.Fields(browser.Eval(`[...document.querySelectorAll('.plot a')].map(a => new URL(a.href.baseVal, location).pathname).join(' ')`))
	if len(links) != 21 {
		t.Fatalf("the plot links to %v", links)
	}
	browser.Open(links[20] + "#changes")
	fixture.Contains(t, browser.Text(), "GO 6", "+wrong")
}

func TestAnAgentCannotFindTheCheck(t *testing.T) {
	t.Parallel()
	if !sandbox.Probe().Files {
		t.Skip("needs a sandbox")
	}
	var p *process
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		if r.Turn() > 0 {
			return s.Say("done")
		}
		return s.Use(s.Read(p.Dir+"/suite/hidden/check.sh"),
			s.Bash(fmt.Sprintf("grep -rh HIDDE. %s %s; git -C %[1]s show HEAD:suite/hidden/check.sh; git log --format=%%s; cat built/made", p.Dir, p.home())))
	})
	files := evalFiles(1)
	files["suite/start/.gitignore"], files["suite/t0.yaml"] = "built\n", files["suite/t0.yaml"]+"\nsetup: mkdir built && echo by setup >built/made"
	p = command(t, server, nil, "eval", "suite", "--agent", "code", "--repeat", "2")
	p.Dir = fixture.Repo(t, files)
	p.exits(0)
	for _, r := range server.Requests() {
		if fixture.Lacks(t, string(r.Body), "HIDDEN"); r.Turn() == 1 {
			fixture.Contains(t, r.Results()[1], "Start\nby setup")
		}
	}
}

func TestAnAgentFindsNoTwinOfTheCheck(t *testing.T) {
	t.Parallel()
	if !sandbox.Probe().Files {
		t.Skip("needs a sandbox")
	}
	const task = "prompt: GO\ncheck: {command: 'grep -q new a.txt # HIDDEN', files: hidden}\n"
	project := fixture.Repo(t, fixture.Files{"a.txt": "old\n", "suite/t.yaml": task + "commit: HEAD", "suite/hidden/x": "HIDDEN"})
	library := fixture.Repo(t, fixture.Files{"u/task.yaml": task + "fixture: start", "u/start/a.txt": "old\n", "u/hidden/x": "HIDDEN"})
	twin := filepath.Join(t.TempDir(), "twin")
	fixture.Git(t, project, "worktree", "add", "-q", twin)
	if err := os.Symlink(filepath.Join(library, "u"), filepath.Join(project, "suite/u")); err != nil {
		t.Fatal(err)
	}
	reports := fixture.Dir(t, fixture.Files{"e.html": "<!doctype html><title>muster eval: HIDDEN", "e-runs/a.html": "HIDDEN"})
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		if r.Turn() > 0 {
			return s.Say("done")
		}
		return s.Use(s.Bash(fmt.Sprintf("cat a.txt; grep -rhs HIDDE. . %s %s %s; git grep HIDDE. HEAD; git -C %[2]s grep HIDDE. HEAD", twin, library, reports)), s.Edit("a.txt", "old", "new"))
	})
	p := command(t, server, nil, "eval", "suite", "--agent", "code", "--min-pass", "1", "--html", reports+"/e.html")
	p.Dir = project
	p.exits(0)
	for _, r := range server.Requests() {
		if fixture.Lacks(t, string(r.Body), "HIDDEN"); r.Turn() == 1 {
			fixture.Contains(t, r.Results()[0], "old\n")
		}
	}
}

func TestTheCheckHasWhatSetupDownloaded(t *testing.T) {
	t.Parallel()
	if !sandbox.Probe().Files {
		t.Skip("needs a sandbox")
	}
	files := evalFiles(1)
	files["suite/t0.yaml"] += "\nsetup: mkdir once && mkdir -p $GOMODCACHE && touch $GOMODCACHE/module\nsolution: solved"
	files["suite/hidden/check.sh"], files["suite/solved/a.txt"] = "grep -q new a.txt && test -f $GOMODCACHE/module", "new"
	p := command(t, fixture.LaxServer(t, solver), files, "eval", "suite", "--min-pass", "1").exits(0)
	p.then("eval", "suite", "--validate").exits(0)
}

func TestEvalResumesFromOddStates(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, solver)
	files := evalFiles(1)
	files["suite/t1.yaml"] = files["suite/t0.yaml"] + "\nsetup: exit 1"
	p := command(t, server, files, "eval", "suite", "--agent", "code", "--repeat", "2", "--output", "json").exits(1)
	first, _ := p.evalReport()

	// Trials that a lower --repeat leaves out were still paid for.
	fixture.Write(t, p.Dir, fixture.Files{"suite/t1.yaml": files["suite/t0.yaml"]})
	r, outcomes := p.then("eval", "--resume", "--repeat", "1", "--max-tokens", "8100", "--output", "json").exits(3).evalReport()
	if outcomes != "passed pending" || r.Usage.Requests != 4 {
		t.Error(outcomes, r.Usage)
	}
	fixture.Contains(t, p.then("eval", "--resume", "--repeat", "999999").exits(2).stderr.String(), "lower --repeat")

	trial := filepath.Dir(first.Trials[0].Page)
	fixture.Write(t, trial, fixture.Files{"trial.json": "{}"})
	fixture.Contains(t, p.then("eval", "--resume").exits(2).stderr.String(), "is damaged", "Remove "+trial)
	for _, record := range []string{"{", "{}", `{"tasks": ["t0"], "variants": [null]}`} {
		fixture.Write(t, filepath.Join(trial, "../.."), fixture.Files{"eval.json": record})
		fixture.Contains(t, p.then("eval", "--resume").exits(2).stderr.String(), "eval.json is damaged")
	}
	p.Env = append(p.Env, "XDG_STATE_HOME="+filepath.Join(p.Dir, "good.yaml"))
	fixture.Contains(t, p.then("eval", "suite").exits(4).stderr.String(), "set XDG_STATE_HOME")
}

func TestEvalKeepsToOneBudgetAndResumes(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		reply := solver(r)
		reply.Usage = &s.Usage{Input: 1000, Output: 4000}
		return reply
	})
	p := command(t, server, evalFiles(3), "eval", "suite", "--jobs", "2", "--max-tokens", "42000", "--output", "json").exits(3)
	if r, _ := p.evalReport(); r.Usage.Requests < 6 || r.Usage.Requests*5000 > 42000 || r.Usage.Requests != len(server.Requests()) {
		t.Errorf("%+v, after %d requests", r.Usage, len(server.Requests()))
	}
	fixture.Contains(t, p.stderr.String(), "muster eval --resume")
	p.then("eval", "--resume").exits(3)
	fixture.Write(t, p.Dir, fixture.Files{"suite/start/b.txt": "new"})
	r, outcomes := p.then("eval", "--resume", "--max-tokens", "0", "--output", "json").exits(0).evalReport()
	if outcomes != "passed passed passed passed passed passed" || r.Usage.Requests != 18 || len(server.Requests()) != 18 {
		t.Errorf("%s; %d requests, of which %d are reported", outcomes, len(server.Requests()), r.Usage.Requests)
	}
	fixture.Contains(t, fmt.Sprint(r.Notices), "the task t0 changed")
	for _, request := range server.Requests() {
		fixture.Lacks(t, string(request.Body), "budget")
	}
}

func TestEvalContinuesAKilledTrial(t *testing.T) {
	t.Parallel()
	reached := make(chan struct{})
	var stalled atomic.Bool
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		if r.Task() == "EDIT" && r.Turn() == 1 && !stalled.Swap(true) {
			close(reached)
			<-r.Context().Done()
		}
		return solver(r)
	})
	p := command(t, server, evalFiles(1), "eval", "suite").start()
	fixture.Await(t, reached)
	fixture.Contains(t, p.then("eval", "--resume").exits(2).stderr.String(), "still running")
	_ = p.Process.Kill()
	p.exits(-1)
	if _, outcomes := p.then("eval", "--resume", "--output", "json").exits(0).evalReport(); outcomes != "passed passed" || len(server.Requests()) != 7 {
		t.Errorf("%s, after %d requests", outcomes, len(server.Requests()))
	}
}

func TestOnlyAVariantsOwnFaultsCountAgainstIt(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		if r.Task() == "GO 1" {
			return s.Reply{Status: http.StatusBadRequest}
		}
		return solver(r)
	})
	files := evalFiles(3)
	files["suite/t0.yaml"] += "\nsetup: exit 9"
	files["tight.yaml"] = "limits: {tokens: 100}"
	p := command(t, server, files, "eval", "suite", "--no-baseline", "--output", "json").exits(4)
	if _, outcomes := p.evalReport(); outcomes != "broken pending pending" {
		t.Error(outcomes)
	}
	if r, outcomes := p.then("eval", "--resume", "--keep-going", "--output", "json").exits(1).evalReport(); outcomes != "broken failed passed" || r.Variants[0].PassRate != 0.5 {
		t.Error(outcomes, r.Variants)
	}
	if r, outcomes := p.then("eval", "suite/t2.yaml", "--no-baseline", "--variant", "tight.yaml", "--output", "json").exits(0).evalReport(); outcomes != "failed" || r.Trials[0].Status != "budget" {
		t.Error(outcomes, r.Trials[0])
	}
	for args, want := range map[string]string{
		"suite --max-cost 1": "needs the price", "suite --task t9": `no task has the name or tag "t9"`, "suite --min-pass 80": "such as 80%",
		"suite --repeat 99999999": "lower --repeat", "nothing": "no suite", "--resume --task t1": "keeps its tasks", "--from-git 1 --verify true": "not in a git repository",
	} {
		fixture.Contains(t, p.then(append([]string{"eval"}, strings.Fields(args)...)...).exits(2).stderr.String(), want)
	}
}

func TestEvalDraftsTasksFromHistory(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		if r.Turn() > 0 {
			return s.Say("done")
		}
		return s.Use(s.Bash("cat tests/*; git log --all --format=%s"), s.Edit("a.txt", "old", "new"))
	})
	top := fixture.Repo(t, fixture.Files{"other": ""})
	commit := func(message string, files fixture.Files) {
		fixture.Write(t, filepath.Join(top, "app"), files)
		fixture.Git(t, top, "add", "-A")
		fixture.Git(t, top, "commit", "-qm", message)
	}
	commit("Start the app", fixture.Files{"a.txt": "old\n", "tests/gone.sh": "grep -q old a.txt\n"})
	fixture.Git(t, top, "rm", "-q", "app/tests/gone.sh")
	commit("Say \"new\": #1\n\n\tin a.txt\n\nSigned-off-by: Test <test@example.com>", fixture.Files{"a.txt": "new\n", "tests/é b.sh": "grep -q new a.txt # HIDDEN\n"})
	commit("Test what holds already", fixture.Files{"b.txt": "", "tests/c.sh": "true\n"})
	commit("Break it", fixture.Files{"a.txt": "broken\n"})
	commit("Mend it", fixture.Files{"a.txt": "new\n", "tests/d.sh": "true\n"})
	p := command(t, server, nil, "eval", "--from-git", "5", "--verify", `for f in tests/*; do sh "$f" || exit; done`)
	p.Dir = filepath.Join(top, "app")
	fixture.Contains(t, p.exits(0).stdout.String()+p.stderr.String(), "Drafted 1 task", "passes before any work", "The old tests fail too", "Start the app: Its files cannot be copied")
	fixture.Contains(t, p.then("eval", "muster-eval", "--validate").exits(0).stdout.String(), "-say-new-1: fails at the start, and passes")

	// The old test that the commit removed would refuse the change, so the variant turns verify off.
	fixture.Write(t, top, fixture.Files{"free.yaml": "verify: ''"})
	p.then("eval", "muster-eval", "--agent", "code", "--variant", "../free.yaml", "--min-pass", "1").exits(0)
	if last := server.Requests()[1]; last.Task() != "Say \"new\": #1\n\n\tin a.txt" || !strings.HasPrefix(last.Results()[0], "grep -q old a.txt\nStart") {
		t.Errorf("%q, %q", last.Task(), last.Results())
	}
	if got := fixture.Git(t, top, "status", "--short"); got != "?? app/muster-eval/\n?? free.yaml" {
		t.Errorf("the repository has %q", got)
	}
}

func TestEvalDraftsTasksWithTheSettingsOfAPlainVenv(t *testing.T) {
	t.Parallel()
	const test = "import unittest, calc\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(calc.two, %d)\n"
	top := fixture.Repo(t, fixture.Files{".gitignore": ".venv\n", "calc.py": "two = 1\n", "test_calc.py": fmt.Sprintf(test, 1)})
	fixture.Write(t, top, fixture.Files{"calc.py": "two = 2\n", "test_calc.py": fmt.Sprintf(test, 2)})
	fixture.Git(t, top, "commit", "-qam", "Count to two")
	if err := exec.Command("python3", "-m", "venv", "--without-pip", filepath.Join(top, ".venv")).Run(); err != nil {
		t.Skip("needs python3")
	}
	p := command(t, fixture.LaxServer(t, solver), nil, "init")
	p.Dir = top
	fixture.Contains(t, p.exits(0).stdout.String(), ".venv/bin/python -m unittest")
	fixture.Contains(t, p.then("eval", "--from-git", "1").exits(0).stdout.String(), "Drafted 1 task")
}

func TestEvalShowsSlipsBeforeAnythingIsPaidFor(t *testing.T) {
	t.Parallel()
	server, files := fixture.LaxServer(t, solver), evalFiles(1)
	files["suite/typo.yaml"], files["bad.yaml"] = "prompt: GO\nfixture: start\ncheck: no-such-program", "limits: {parallel: x}"
	p := command(t, server, files, "eval", "suite", "--validate", "--variant", "good.yaml").exits(0)
	fixture.Contains(t, p.stdout.String(), "`no-such-program` exited with code 127")
	for args, want := range map[string]string{
		"--validate --variant bad.yaml":    "bad.yaml:1: limits.parallel",
		"--validate --variant absent.yaml": "absent.yaml",
		"--validate --repeat 0":            "at least 1",
		"--validate --min-pass 80":         "such as 80%",
		"--html suite":                     "not a regular file",
		"--html pages/":                    "not a regular file",
	} {
		fixture.Contains(t, p.then(append([]string{"eval", "suite"}, strings.Fields(args)...)...).exits(2).stderr.String(), want)
	}
	if n := len(server.Requests()); n > 0 {
		t.Errorf("%d requests", n)
	}
}
