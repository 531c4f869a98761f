package app_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	s "github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/orchestrator"
)

var seeds = flag.Uint64("seeds", 6, "how many random runs each property test makes")

// randomEdit returns a command that puts token somewhere. No edit removes another's token.
func randomEdit(random *rand.Rand, files int, token string) string {
	file := fmt.Sprint("f", random.IntN(files))
	switch random.IntN(6) {
	case 0: // perhaps a file that another creates too
		return fmt.Sprintf("mkdir -p new; echo %s >>new/%d", token, random.IntN(3))
	case 1:
		return fmt.Sprintf("echo %s >>%s; mv %[2]s %[2]s-%[1]s", token, file)
	}
	line := 1 + 4*random.IntN(3)
	return fmt.Sprintf("touch %[1]s; { head -n %[2]d %[1]s; echo %[3]s; tail -n +%[4]d %[1]s; } >tmp; mv tmp %[1]s", file, line, token, line+1)
}

func TestNoEditIsLost(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { t.Parallel(); randomRun(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func randomRun(t *testing.T, random *rand.Rand) {
	count, files := 1+random.IntN(5), fixture.Files{}
	for i := range count {
		for line := range 12 {
			files[fmt.Sprint("f", i)] += fmt.Sprintf("file %d line %d\n", i, line)
		}
	}
	dir := fixture.Dir(t, files)
	if random.IntN(2) == 0 {
		dir = fixture.Repo(t, files)
	}

	repairs := []s.Reply{
		s.Use(s.Bash(`find . -type f ! -path './.git/*' -exec sed -i.bak -E '/^(<{7}|={7}|>{7})/d; s/-BAD//' {} +; find . -name '*.bak' -delete; echo $$ >>"repaired-$RANDOM"`)),
		s.Say("I give up"), refused[0],
	}
	var tokens []string
	var tasks []s.Call
	edits, repair := map[string]string{}, map[string]s.Reply{}
	for i := range 1 + random.IntN(16) {
		name := fmt.Sprintf("worker-%d.", i)
		tokens, tasks = append(tokens, name), append(tasks, s.Task("code", name, "verify", random.IntN(8) > 0))
		edits[name] = randomEdit(random, count, name+[]string{"-BAD", "", "", "", ""}[random.IntN(5)])
		repair[name] = repairs[random.IntN(len(repairs)+2)%len(repairs)]
	}
	userEdit, userAfter := randomEdit(random, count, "the-user."), 1+random.IntN(len(tasks))

	// Past the baseline, one run in several fails whatever the files hold.
	log := t.TempDir()
	verify := fmt.Sprintf(`echo >>%[1]s/runs; [ $(($(wc -l <%[1]s/runs) %% %[2]d)) != 0 ] && ! grep -r --exclude-dir=.git BAD . && git rev-parse HEAD >>%[1]s/passed`, log, 3+random.IntN(8))
	tr := &trial{dir: dir, yaml: writable(log) + fmt.Sprintf("verify: %q\nlimits: {parallel: %d}", verify, 1+random.IntN(16)), script: func(r *s.Request) s.Reply {
		switch {
		case r.Turn() == 0 && r.Task() == "GO":
			return s.Use(tasks...)
		case r.Turn() == 0:
			return s.Use(s.Bash(edits[r.Task()]))
		case r.Last().Role == "user" && r.Task() != "GO":
			return repair[r.Task()]
		}
		return s.Say("ok")
	}}
	var run string
	tr.opts.Observe = func(e orchestrator.Event) {
		switch e.Type {
		case orchestrator.EventRunStarted:
			run = e.Run.ID
		case orchestrator.EventLanding:
			var record struct{ Start, Tip string }
			data := fixture.Read(filepath.Join(tr.home, ".local/state/muster/runs", run), "change.json")
			if err := json.Unmarshal([]byte(data), &record); err != nil || record.Tip != record.Start && !strings.Contains(fixture.Read(log, "passed"), record.Tip) {
				t.Errorf("a tip that never passed: %s, %v", data, err)
			}
			if userAfter--; userAfter == 0 {
				shell(t, dir, userEdit)
			}
		}
	}
	tr.run(t)

	tree, patches := shell(t, dir, `find . -type f ! -path './.git/*' -exec cat {} +`), ""
	for _, path := range tr.result.Patches {
		patches += fixture.Read(path, "")
	}
	fixture.Contains(t, tree, "the-user.")
	fixture.Lacks(t, tree, "BAD", "<<<<<<<", ">>>>>>>")
	for _, token := range tokens {
		if !strings.Contains(tree, token) && (!strings.Contains(patches, "+"+token) || tr.result.Status == orchestrator.StatusDone) {
			t.Errorf("%s (%s) is lost; the run is %s: %s", token, edits[token], tr.result.Status, tr.problem())
		}
	}
	if tr.result.Status != orchestrator.StatusDone && tr.result.Status != orchestrator.StatusIncomplete {
		t.Error(tr.problem())
	}
}

func shell(t *testing.T, dir, command string) string {
	cmd := exec.Command("sh", "-c", command)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Errorf("%s: %v: %s", command, err, out)
	}
	return string(out)
}
