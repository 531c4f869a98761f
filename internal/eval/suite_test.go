package eval

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/testkit/fixture"
)

func TestEveryShippedTaskFailsAtTheStartAndPassesOnItsSolution(t *testing.T) {
	for _, program := range []string{"python3", "node"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip("needs " + program)
		}
	}
	env := fixture.Env(t.TempDir())
	suite, err := Load(t.Context(), Source{Path: "../../examples/eval", Env: env})
	if err != nil || len(suite.Tasks) < 24 {
		t.Fatal(suite, err)
	}
	tester, err := NewTester(env, configs.Default())
	if err != nil {
		t.Fatal(err)
	}
	for _, task := range suite.Tasks {
		if finding, err := tester.Validate(t.Context(), task); err != nil || finding != (Finding{Task: task.Name, Solved: true}) {
			t.Errorf("%+v, %v", finding, err)
		}
		// Work that is right must also get past the command that the agents see.
		task.Check = Check{Command: task.Verify}
		if failure, broken, err := tester.try(t.Context(), task, true); failure != "" || broken != "" || err != nil {
			t.Errorf("%s: %s%s %v", task.Name, failure, broken, err)
		}
	}
	if err := tester.Close(); err != nil {
		t.Error(err)
	}
}

func TestABadTaskNamesItsLineAndTheFix(t *testing.T) {
	const good = "prompt: Do: it\ncheck: 'true'\n"
	for source, want := range map[string]string{
		good + "fixture: start":                   "",
		"\ufeff" + good + "fixture: .\\start\r\n": "",
		"check: x\nfixture: start":                "t.yaml: prompt: say what",
		"prompt: x\nfixture: start":               "check: give a command",
		good:                                      "a folder to start from, or a commit",
		good + "fixtures: start":                  `t.yaml:3: unknown key "fixtures" in the file; did you mean "fixture"?`,
		good + "fixture: other":                   "t.yaml:3: fixture:",
		good + "fixture: .":                       "which the agents must not see",
		good + "fixture: start\nsolution: start":  "which the agents must not see",
		good + "commit: abc":                      "not in a git repository",
		"prompt: x\ncommit: a\ncheck: {command: x, paths: [a]}":               "give both or neither",
		"prompt: x\ncommit: a\ncheck: {command: x, commit: b, paths: [../a]}": "not a path inside the project",
	} {
		dir := fixture.Dir(t, fixture.Files{"t.yaml": source, "start/a": "", "._t.yaml": "\x00"})
		_, err := Load(t.Context(), Source{Path: dir, Project: dir})
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", source, err, want)
		}
	}
}

func TestAnOverlayFollowsNoLinkThatAnAgentLeft(t *testing.T) {
	outside, dir := fixture.Dir(t, fixture.Files{"a": "mine"}), fixture.Dir(t, fixture.Files{"b/c": ""})
	for link, target := range map[string]string{"tests": outside, "a": filepath.Join(outside, "a")} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Skip(err)
		}
	}
	err := overlay(fixture.Dir(t, fixture.Files{"tests/a": "1", "a": "2", "b": "3", ".git/config": "4"}), dir)
	got := fixture.Read(outside, "a") + fixture.Read(dir, "tests/a") + fixture.Read(dir, "a") + fixture.Read(dir, "b") + fixture.Read(dir, ".git/config")
	if err != nil || got != "mine123<missing>" {
		t.Error(got, err)
	}
}

func TestWhichPathsAreTests(t *testing.T) {
	for want, paths := range map[bool]string{
		true:  "a_test.go pkg/testdata/x tests/a.py test_a.py src/a.spec.ts src/a.test.js src/FooTest.java a/__tests__/b.js conftest.py",
		false: "latest.go contest.py src/attest/a.go testing.go spectrum.js",
	} {
		for path := range strings.FieldsSeq(paths) {
			if testPath.MatchString(path) != want {
				t.Errorf("%s: want %v", path, want)
			}
		}
	}
}
