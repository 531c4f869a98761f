//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// codemod replaces the first "old" of a file's first line, or writes "bad" where the name says so.
const codemod = `case {item} in *bad*) to=bad;; *) to=new;; esac; sed "1s/old/$to/" {item} >tmp && mv tmp {item} && echo rewrote {item}`

// authors gives each item's author as "a:exec b:model".
func (p *process) authors() string {
	var all []string
	for _, item := range p.object()["items"].([]any) {
		all = append(all, fmt.Sprint(item.(map[string]any)["item"], ":", item.(map[string]any)["by"]))
	}
	return strings.Join(all, " ")
}

func TestAModelGetsOnlyWhatTheCodemodLeaves(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{
		"In twice":     {s.Use(s.Edit("twice", "old 2", "new 2")), s.Say("did the rest")},
		"In bad":       {s.Use(s.Edit("bad", "bad", "new")), s.Say("mended")},
		"In unchecked": {s.Use(s.Edit("unchecked", "x", "y")), s.Say("mended")},
	}.Play)
	files := oldFiles("a", "d/$(c) b", "bad")
	files["twice"] = "old 1\nold 2\n"
	files["unchecked"] = "old x\n"
	p := command(t, server, files, "batch", modernise, "--grep", "^old", "--exec", codemod, "--check", "! grep x {item}",
		"--verify", "! grep -r --exclude-dir=.git ^bad .", "--output", "json").exits(0)

	p.wantFiles(fixture.Files{"a": "new a\n", "d/$(c) b": "new d/$(c) b\n", "twice": "new 1\nnew 2\n", "bad": "new \n", "unchecked": "new y\n"})
	if got := p.authors(); got != "a:exec bad:model d/$(c) b:exec twice:model unchecked:model" || len(server.Requests()) != 6 {
		t.Errorf("%d requests, and the authors %s", len(server.Requests()), got)
	}
	fixture.Contains(t, server.Of("In twice")[0].Task(), "new 1\nold 2", "rewrote twice", "twice (+1 -1)", "left a match of `^old` in twice")
	fixture.Contains(t, server.Of("In bad")[0].Task(), "rewrote bad", "Verification failed")
	fixture.Contains(t, server.Of("In unchecked")[0].Task(), "The check failed")
}

func TestACodemodNeedsNoModel(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{"In twice": {s.Use(s.Edit("twice", "old 2", "new 2")), s.Say("did the rest")}}.Play)
	files := oldFiles("a", "bad")
	files["twice"] = "old 1\nold 2\n"
	flags := []string{"--grep", "^old", "--exec", codemod, "--verify", "! grep -r --exclude-dir=.git ^bad .", "--output", "json"}
	for name, args := range map[string][]string{"no prompt": {"batch"}, "none": {"batch", modernise, "--model", "none"}} {
		p := command(t, server, files, append(args, flags...)...).exits(1).wantItems("a:done bad:failed twice:failed")
		p.wantFiles(fixture.Files{"a": "new a\n", "bad": "old \n", "twice": "old 1\nold 2\n"})
		fixture.Contains(t, p.stdout.String(), "left a match", "Verification failed", "there is no model")
		if len(server.Requests()) > 0 {
			t.Fatalf("%s: a model was called", name)
		}
	}

	p := command(t, server, files, "batch", modernise, "--files", "twice", "--grep", "^old", "--exec", codemod, "--output", "json")
	withModel := p.Env
	p.Env = without(p.Env, "MUSTER_MODEL=", "OPENAI_")
	p.exits(1).wantItems("twice:failed")
	p.Env = withModel
	p.then("resume", "--retry-failed", "--output", "json").exits(0).wantFiles(fixture.Files{"twice": "new 1\nnew 2\n"})
}

func TestAModelIsMissedOnlyAfterAFailure(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{"In twice": {s.Use(s.Edit("twice", "old 2", "new 2")), s.Say("did the rest")}}.Play)
	flags := []string{"--grep", "^old", "--exec", codemod}
	p := command(t, server, oldFiles("a"), append([]string{"batch"}, flags...)...).exits(0)
	fixture.Lacks(t, p.stdout.String()+p.stderr.String(), "no model")

	p = command(t, server, fixture.Files{"twice": "old 1\nold 2\n"}, append([]string{"batch"}, flags...)...).exits(1)
	fixture.Contains(t, p.stderr.String(), "run the batch with a prompt, --model NAME and --retry-failed")
	p.then(append([]string{"batch", modernise, "--retry-failed"}, flags...)...).exits(0).wantFiles(fixture.Files{"twice": "new 1\nnew 2\n"})
}

// without returns env less the entries that begin with any of prefixes.
func without(env []string, prefixes ...string) (kept []string) {
	for _, entry := range env {
		dropped := false
		for _, prefix := range prefixes {
			dropped = dropped || strings.HasPrefix(entry, prefix)
		}
		if !dropped {
			kept = append(kept, entry)
		}
	}
	return kept
}

func TestWhatACodemodCannotDoIsRefused(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{}.Play)
	for want, args := range map[string][]string{
		"no program":        {"batch", "--exec", "no-such-codemod {item}"},
		"--exec changes":    {"batch", "--exec", "true", "--agent", "explore"},
		"would not know":    {"batch", "--exec", "true", "--model", "other"},
		"a review needs":    {"batch", "--exec", "true", "--review"},
		"only a batch with": {"batch", modernise, "--model", "none"},
		"--exec: ":          {"batch", "--exec", "eval {item}"},
	} {
		p := command(t, server, oldFiles("a"), append(args, "--files", "a")...).exits(2)
		fixture.Contains(t, p.stderr.String(), want)
	}
}

func TestAKilledCodemodStartsAgainOnFreshFiles(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		marks := t.TempDir()
		appendOnce := fmt.Sprintf("echo more >>{item}; if mkdir %s/first; then sleep 60; fi", marks)
		p := command(t, fixture.Server(t, s.Parts{}.Play), oldFiles("a"), "batch", "--files", "a", "--exec", appendOnce)
		p.settings("sandbox: {writable: [" + marks + "]}")
		p.start()
		fixture.Eventually(t, func() bool {
			_, err := os.Stat(filepath.Join(marks, "first"))
			return err == nil
		})
		_ = p.Process.Signal(signal)
		_ = p.Wait()
		p.then("resume").exits(0).wantFiles(fixture.Files{"a": "old a\nmore\n"})
	}
}

func TestACodemodRunsAgainAfterAConflict(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"batch"}, {"batch", modernise}} {
		marks := t.TempDir()
		together := fmt.Sprintf(`mkdir -p %[1]s/{item}; until [ $(ls %[1]s | wc -l) -eq 4 ]; do sleep 0.05; done; `, marks)
		files := oldFiles("a", "b", "c", "d")
		files["index"] = ""
		p := command(t, fixture.Server(t, s.Parts{}.Play), files, append(args, "--grep", "^old", "--parallel", "4", "--output", "json",
			"--exec", together+"echo new >{item}; echo {item} >>index; sort -o index index")...)
		p.settings("sandbox: {writable: [" + marks + "]}")
		p.exits(0).wantItems("a:done b:done c:done d:done").wantFiles(fixture.Files{"index": "a\nb\nc\nd\n"})
	}
}

func TestACodemodThatIsKilledAfterAConflictStartsAfresh(t *testing.T) {
	t.Parallel()
	marks := t.TempDir()
	script := fmt.Sprintf(`mkdir -p %[1]s/at/{item}; until [ $(ls %[1]s/at | wc -l) -eq 2 ]; do sleep 0.05; done; `+
		`echo {item} >>index; sort -o index index; if [ $(wc -l <index) -eq 2 ] && mkdir %[1]s/again; then sleep 60; fi`, marks)
	files := oldFiles("a", "b")
	files["index"] = ""
	p := command(t, fixture.Server(t, s.Parts{}.Play), files, "batch", "--grep", "^old", "--parallel", "2", "--exec", "echo new >{item}; "+script)
	p.settings("sandbox: {writable: [" + marks + "]}")
	p.start()
	fixture.Eventually(t, func() bool {
		_, err := os.Stat(filepath.Join(marks, "again"))
		return err == nil
	})
	_ = p.Process.Kill()
	_ = p.Wait()
	p.then("resume").exits(0).wantFiles(fixture.Files{"index": "a\nb\n"})
}

func TestACodemodsEditsDoNotPassForAWorkers(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		if strings.HasPrefix(r.Task(), "In crash-fine") {
			return s.Say("UNCHANGED: it is complete")
		}
		return s.Say("I could not do this")
	})
	files := oldFiles("crash", "crash-fine")
	files["twice"] = "old 1\nold 2\n"
	p := command(t, server, files, "batch", modernise, "--grep", "^old", "--output", "json",
		"--exec", codemod+"; case {item} in crash*) echo error: halfway; exit 3;; esac")
	p.exits(1).wantItems("crash:failed crash-fine:done twice:done").wantCauses("1 codemod crash the codemod failed: error: halfway")
	p.wantFiles(fixture.Files{"crash": "old crash\n", "twice": "new 1\nold 2\n"})
	if got := p.authors(); got != "crash:model crash-fine:exec twice:exec" || len(server.Requests()) != 5 {
		t.Errorf("%d requests, and the authors %s", len(server.Requests()), got)
	}
	fixture.Contains(t, p.stdout.String(), "edits, and said: I could not do this")
}

func TestGuidedStepsTakeOverFromACodemod(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, func(*s.Request) s.Reply { return s.Say("```\nnew 2\n```") })
	files := fixture.Files{"a.txt": "old 1\nold 2\n", "rules.sed": "1s/old/new/\n"}
	p := command(t, server, files, "batch", modernise, "--files", "a.txt", "--grep", "^old",
		"--exec", "sed -f rules.sed {item} >tmp && mv tmp {item}; seq -f 'complaint %g' 3000; exit 1")
	p.settings("models: {m: {guided: true}}").exits(0).wantFiles(fixture.Files{"a.txt": "new 1\nnew 2\n"})
	sent := string(server.Requests()[0].Body)
	fixture.Contains(t, sent, `\nold 2`, "The codemod failed", "complaint 1")
	fixture.Lacks(t, sent, "1s/old/new/", "complaint 3000")
}

func TestGuidedStepsRewriteWhatACodemodLeftAndThenWhatTheCheckBlames(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		_, passage, _ := strings.Cut(r.Task(), "are next:\n")
		passage, _, _ = strings.Cut(passage, "\n\nNow write")
		return s.Say(strings.NewReplacer("old", "new", "stale", "fresh").Replace(passage))
	})
	filler := strings.Repeat("a line that stays as it is\n", 300)
	content := "old 0\nfirst {\n  old 1\n  old 2\n}\n" + filler + "stale\nold 3\n"
	p := command(t, server, fixture.Files{"a.txt": content}, "batch", modernise, "--files", "a.txt", "--grep", "old",
		"--exec", "sed 1s/old/new/ {item} >tmp && mv tmp {item}", "--check", "! grep -Hn stale {item}")
	p.settings("models: {m: {guided: true}}").exits(0)
	p.wantFiles(fixture.Files{"a.txt": "new 0\nfirst {\n  new 1\n  new 2\n}\n" + filler + "fresh\nnew 3\n"})
	requests := server.Requests()
	if len(requests) != 3 {
		t.Errorf("%d requests, want one for each passage", len(requests))
	}
	for _, r := range requests {
		fixture.Lacks(t, string(r.Body), "stays as it is")
	}
}

func TestAPlannersWorkerHearsOfTheCodemod(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{
		"In twice":   {s.Use(s.HandOver("code"))},
		s.HandedOver: {s.Use(s.Edit("twice", "old 2", "new 2")), s.Say("did the rest")},
	}.Play)
	p := command(t, server, fixture.Files{"twice": "old 1\nold 2\n"}, "batch", modernise, "--grep", "^old", "--exec", codemod, "--agent", "planner")
	p.exits(0).wantFiles(fixture.Files{"twice": "new 1\nnew 2\n"})
	fixture.Contains(t, string(server.Requests()[1].Body), "rewrote twice", "left a match")
}

func TestACodemodRunsAsAShellWouldRunIt(t *testing.T) {
	t.Parallel()
	p := command(t, fixture.Server(t, s.Parts{}.Play), oldFiles("a"), "batch", "--files", "a", "--exec", "grep -q absent {item}; echo new >{item}")
	p.exits(0).wantFiles(fixture.Files{"a": "new\n"})
}

func TestAnItemWhoseColumnHasChangedIsDoneAgain(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{
		"Set a to 1": {s.Use(s.Write("a", "1")), s.Say("ok")},
		"Set b to 1": {s.Use(s.Write("b", "1")), s.Say("ok")},
		"Set b to 2": {s.Use(s.Write("b", "2")), s.Say("ok")},
	}.Play)
	args := []string{"batch", "Set {file} to {value}", "--items", "-", "--branch", "set", "--resume"}
	p := command(t, server, nil, args...)
	p.Dir = fixture.Repo(t, oldFiles("a", "b"))
	p.Stdin = strings.NewReader("file,value\na,1\nb,1\n")
	again := p.exits(0).then(args...)
	again.Stdin = strings.NewReader("file,value\na,1\nb,2\n")
	again.exits(0)
	if got := fixture.Git(t, p.Dir, "show", "set:a", "set:b"); got != "12" || len(server.Requests()) != 6 {
		t.Errorf("the branch has %q after %d requests", got, len(server.Requests()))
	}
}

func TestAMissingProgramStopsTheBatchBeforeAModelIsPaid(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, s.Parts{}.Play)
	bin := t.TempDir()
	p := command(t, server, oldFiles("a"), "batch", modernise, "--grep", "^old", "--exec", "cd . && my-codemod {item}")
	p.Env = append(p.Env, "PATH="+bin+":"+os.Getenv("PATH"))
	fixture.Contains(t, p.exits(4).stderr.String(), `"my-codemod", which is not on the PATH`)

	if err := os.WriteFile(filepath.Join(bin, "my-codemod"), []byte("#!/bin/sh\necho new >\"$1\"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	p.then("resume").exits(0).wantFiles(fixture.Files{"a": "new\n"})
	p.then("show", "--agent", "item-1").exits(0)

	// A script that only some items have is the item's own failure.
	command(t, server, oldFiles("a"), "batch", "--grep", "^old", "--exec", "./{item}.sh").exits(1)
}

func TestVerifyingAgainDoesNotPassABatchThatDidNothing(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, func(*s.Request) s.Reply { return s.Say("UNCHANGED: I could not do this") })
	p := command(t, server, oldFiles("a"), "batch", modernise, "--grep", "^old", "--verify", "true").exits(1)
	p.then("verify").exits(1)
}
