package testlog

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func write(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// mustPass runs a program that has to succeed, and returns its output.
func mustPass(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(args[0]); err != nil {
		t.Skipf("needs %s", args[0])
	}
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir = dir
	cmd.Env = env
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", args, err, out)
	}
	return string(out)
}

func TestAskGo(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, map[string]string{
		"go.mod":    "module toy\n",
		"a.go":      "package main\n\nfunc main() { println(1) }\n",
		"a_test.go": "//go:build mine\n\npackage main\n\nimport \"testing\"\n\nfunc TestA(t *testing.T) {}\n",
		"settings":  "GOFLAGS=-tags=mine\n",
	})
	for _, own := range []string{"GOFLAGS=-tags=mine", "GOENV=" + filepath.Join(dir, "settings")} {
		env := Ask(append(os.Environ(), "GOFLAGS=", own), dir)
		if got := describe(read(t, mustPass(t, dir, env, "go", "test", "."))); got != "passed toy.TestA\n" {
			t.Errorf("%s: got %q", own, got)
		}
	}
	env := append(os.Environ(), "GOFLAGS=-tags=mine")
	if out := mustPass(t, dir, Ask(env, dir), "go", "test", "."); !strings.Contains(out, "(cached)") || !read(t, out).Reported() {
		t.Errorf("the tests ran again, or the cache lost their names:\n%s", out)
	}
	for _, verb := range []string{"vet", "list", "run", "generate"} {
		if diff := cmp.Diff(mustPass(t, dir, env, "go", verb, "."), mustPass(t, dir, Ask(env, dir), "go", verb, ".")); diff != "" {
			t.Errorf("go %s:\n%s", verb, diff)
		}
	}
}

func TestAskPytest(t *testing.T) {
	for _, settings := range []string{"filterwarnings = error", "addopts = -qq"} {
		dir := t.TempDir()
		write(t, dir, map[string]string{
			"pytest.ini": "[pytest]\n" + settings + "\n",
			"test_a.py":  "def test_a(record_property): record_property('a', 1)\ndef test_b(): pass\ndef test_bad(): assert 0\n",
		})
		reports := filepath.Join(dir, "the user's reports")
		env := Ask(append(os.Environ(), "PYTEST_ADDOPTS=-k 'not bad'", "MUSTER_STAGE=2"), reports)
		out := mustPass(t, dir, env, "pytest")
		report, err := os.ReadFile(filepath.Join(reports, "pytest-2.xml"))
		if err != nil {
			t.Fatal(err)
		}
		if got := read(t, out, string(report)); got.Tests["test_a.py::test_b"] != Passed || got.UnnamedPassed != 0 {
			t.Errorf("%s: got\n%s", settings, describe(got))
		}
		write(t, dir, map[string]string{"pytest.ini": "[pytest]\naddopts = -p no:junitxml\n"})
		mustPass(t, dir, env, "pytest", "test_a.py::test_b")
	}
}
