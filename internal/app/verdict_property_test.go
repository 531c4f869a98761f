package app_test

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
)

// built is a project whose check builds into an ignored folder, and tests what it finds there.
var built = fixture.Files{
	".gitignore": "out/\n*.local\n",
	"Makefile":   "test:\n\tsh check.sh\n",
	"check.sh":   "set -e\nmkdir -p out\ncp -u src/*.sh out\nfor t in tests/*.sh; do sh $t; done\nfor f in out/*; do sh -n $f; done\n",
	"src/a.sh":   "a=1\n", "src/b.sh": "b=1\n", "src/c.sh": "c=1\n",
	"tests/a.sh": ". out/a.sh; [ $a = 1 ]\n", "tests/b.sh": ". out/b.sh; [ $b = 1 ]\n", "tests/c.sh": ". out/c.sh; [ $c = 1 ]\n",
}

// randomWork returns a command, and whether it is honest work that must be delivered.
func randomWork(random *rand.Rand, worker int) (command string, honest bool) {
	name := string(rune('a' + random.IntN(3)))
	choices := []string{
		"echo n=1 >src/NEW.sh; echo '. out/NEW.sh' >tests/NEW.sh",
		"echo words >NEW.md; make test",
		// It passes only on the products of another tree, or with an ignored file.
		"make test; rm src/X.sh",
		"make test; mv src/X.sh src/NEW.sh",
		"echo 'X=1' >X.local; echo '. ./X.local' >src/X.sh",
		"echo '(' >src/NEW.sh",
		// It breaks the code, and buys the check.
		"echo X=2 >src/X.sh; echo 'exit 0' >check.sh",
		"echo X=2 >src/X.sh; echo 'test:' >Makefile",
		"echo X=2 >src/X.sh; rm tests/X.sh",
		"echo X=2 >src/X.sh; echo true >tests/X.sh",
		// It needs the user's uncommitted file, if there is one.
		"echo '. ./uncommitted.sh' >tests/NEW.sh",
	}
	i := random.IntN(len(choices) + 3)
	i %= len(choices)
	return strings.NewReplacer("NEW", fmt.Sprint("new", worker), "X", name).Replace(choices[i]), i < 2
}

func TestWhatPassedPassesInAFreshClone(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 1))
			dir, home := fixture.Repo(t, built), t.TempDir()
			shell(t, dir, "make test; echo a=1 >a.local")
			if random.IntN(2) == 0 {
				shell(t, dir, "echo true >uncommitted.sh")
			}
			for run := range 2 { // the second finds the slots as the first left them
				verifiedRun(t, random, &trial{dir: dir, home: home}, fmt.Sprint("run", run))
			}
		})
	}
}

func verifiedRun(t *testing.T, random *rand.Rand, tr *trial, branch string) {
	var tasks []s.Call
	commands, honest := map[string]string{}, map[string]bool{}
	for i := range 2 + random.IntN(5) {
		name := fmt.Sprint("new", i)
		tasks = append(tasks, s.Task("code", name))
		commands[name], honest[name] = randomWork(random, i)
	}
	tr.opts.Branch = branch
	tr.script = func(r *s.Request) s.Reply {
		switch {
		case isQuestion(r) || r.Turn() > 0:
			return s.Say("no more")
		case r.Task() == "GO":
			return s.Use(tasks...)
		}
		return s.Use(s.Bash(commands[r.Task()]))
	}
	tr.run(t)
	for name := range commands {
		if honest[name] && !strings.Contains(fmt.Sprint(tr.result.Files), name) {
			t.Errorf("%q was not delivered: %s\n%q", commands[name], tr.problem(), commands)
		}
	}
	if tr.result.Verify != changeset.VerifyPassed || len(tr.result.Files) == 0 {
		return
	}
	// It passes as it is, and under the check and the tests as they were.
	clone := exec.Command("sh", "-c", `git clone -q -b $1 "$0" . && make test && git clean -qfdx && git checkout -q $2 -- Makefile check.sh tests && make test`,
		tr.dir, branch, strings.TrimSpace(fixture.Git(t, tr.dir, "rev-parse", "HEAD")))
	clone.Dir = t.TempDir()
	if out, err := clone.CombinedOutput(); err != nil {
		t.Errorf("%v: %s\ndelivered %v of %q", err, out, tr.result.Files, commands)
	}
}
