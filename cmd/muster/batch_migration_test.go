//go:build unix

package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// halfDone has a file that the codemod finishes, and three that it does not.
var halfDone = fixture.Files{"a": "old 1\n", "b": "old 1\nold 2\n", "c": "old 1\nold 2\n", "d": "old 1\nold 2\n"}

var codemodFlags = []string{"--grep", "^old", "--exec", codemod, "--branch", "new", "--output", "json"}

func codemodBatch(args ...string) []string {
	return slices.Concat([]string{"batch"}, args, codemodFlags)
}

// finishing scripts workers that do what the codemod has left of the files.
func finishing(files ...string) s.Parts {
	parts := s.Parts{}
	for _, file := range files {
		parts["In "+file] = append(parts["In "+file], s.Use(s.Write(file, "new 1\nnew 2\n")), s.Say("done"))
	}
	return parts
}

func TestTheStepsOfAMigrationWorkInOrder(t *testing.T) {
	t.Parallel()
	server := fixture.LaxServer(t, func(r *s.Request) s.Reply {
		if strings.HasPrefix(r.Task(), "In d") && !strings.Contains(r.Task(), "Try harder") {
			return s.Say("BLOCKED: it is hard")
		}
		return finishing("b", "c", "d").Play(r)
	})
	p := command(t, server, nil, codemodBatch(modernise, "--model", "none")...)
	p.Dir = fixture.Repo(t, halfDone)
	withModel := p.Env
	p.exits(1).wantItems("a:done b:failed c:failed d:failed")

	sample := p.then("resume", "--model", "m", "--retry-failed", "--limit", "1", "--output", "json").exits(0).wantItems("a:done b:done")
	fixture.Contains(t, sample.stdout.String(), "2 not tried", "at the rate of the 1 retried, the 2 failed items not tried again would take about")
	fixture.Lacks(t, sample.stdout.String(), "no model")
	rest := p.then("resume", "--retry-failed", "--output", "json").exits(1).wantItems("a:done b:done c:done d:failed")
	fixture.Lacks(t, rest.stdout.String(), "no model")

	better := modernise + ". Try harder"
	p.Env = without(withModel, "MUSTER_MODEL=", "OPENAI_")
	fixture.Contains(t, p.then(codemodBatch(better, "--retry-failed")...).exits(1).stdout.String(), "there is no model", `"no_model"`)
	p.Env = withModel
	p.then(codemodBatch(better, "--retry-failed")...).exits(0).wantItems("a:done b:done c:done d:done")

	requests := len(server.Requests())
	for _, notes := range [][]string{{"c"}, {"./c", "Be brief"}, {"c, d"}} {
		fixture.Contains(t, p.then(append([]string{"resume", "--redo", "b"}, notes...)...).exits(2).stderr.String(), "repeat --redo")
	}
	if len(server.Requests()) != requests {
		t.Error("a refused --redo was paid for")
	}
	p.then("resume", "--redo", "b", "c shows how", "--drop", "a").exits(0)
	p.then(codemodBatch(better, "--split", "2")...).exits(0)
}

func TestARetryWithoutModelNoneHasAModel(t *testing.T) {
	t.Parallel()
	p := command(t, fixture.Server(t, finishing("b", "c", "d").Play), nil, codemodBatch(modernise, "--model", "none")...)
	p.Dir = fixture.Repo(t, halfDone)
	p.exits(1).then(codemodBatch(modernise, "--retry-failed")...).exits(0).wantItems("a:done b:done c:done d:done")
}

func TestABatchWithoutAPromptIsNotResumedWithAModel(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, finishing("b", "c", "d").Play)
	p := command(t, server, nil, codemodBatch()...)
	p.Dir = fixture.Repo(t, halfDone)
	p.exits(1)
	for _, args := range [][]string{{"resume", "--model", "m", "--retry-failed"}, {"resume", "--redo", "b"}} {
		fixture.Contains(t, p.then(args...).exits(2).stderr.String(), "with a prompt, --model NAME and --retry-failed")
	}
	if len(server.Requests()) > 0 {
		t.Fatal("a model was called")
	}
	p.then(codemodBatch(modernise, "--model", "m", "--retry-failed")...).exits(0).wantItems("a:done b:done c:done d:done")
}

func TestABulletsRemarkReachesTheWorker(t *testing.T) {
	t.Parallel()
	server := fixture.Server(t, finishing("b").Play)
	p := command(t, server, halfDone, "batch", modernise, "--items", "-", "--grep", "^old 2", "--output", "json")
	p.Stdin = strings.NewReader("- [ ] `a`\n- [ ] `b` - careful here\n")
	p.exits(0).wantItems("b:done")
	fixture.Contains(t, server.Requests()[0].Task(), "careful here")
}
