package testlog

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
)

// describe lists results one fact a line, as the samples' "want" files do.
func describe(r Results) string {
	var b strings.Builder
	for _, s := range []Status{Failed, Passed, Skipped} {
		for _, name := range r.Names(s) {
			fmt.Fprintf(&b, "%s %s\n", s, name)
		}
		if unnamed := r.Count(s) - len(r.Names(s)); unnamed > 0 {
			fmt.Fprintf(&b, "%d more %s\n", unnamed, s)
		}
	}
	if r.Cut != "" {
		fmt.Fprintf(&b, "cut: %s\n", r.Cut)
	}
	return b.String()
}

func read(t *testing.T, output string, reports ...string) Results {
	t.Helper()
	var r Reader
	_, _ = io.Copy(&r, iotest.HalfReader(iotest.OneByteReader(strings.NewReader(output))))
	for _, report := range reports {
		if err := r.AddJUnit(strings.NewReader(report)); err != nil {
			t.Fatal(err)
		}
	}
	results := r.Results()
	if diff := cmp.Diff(results, r.Results()); diff != "" {
		t.Errorf("the second call of Results differs:\n%s", diff)
	}
	return results
}

// A sample is what a real runner printed and reported for a few toy tests.
type sample struct {
	output, want string
	reports      []string
}

func samples(t testing.TB) map[string]sample {
	files, _ := filepath.Glob("testdata/*.txtar")
	all := map[string]sample{}
	for _, file := range files {
		archive, err := txtar.ParseFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, f := range archive.Files {
			name, part, _ := strings.Cut(f.Name, "/")
			s := all[name]
			switch part {
			case "output":
				s.output = string(f.Data)
			case "want":
				s.want = string(f.Data)
			default:
				s.reports = append(s.reports, string(f.Data))
			}
			all[name] = s
		}
	}
	if len(all) == 0 {
		t.Fatal("there are no samples")
	}
	return all
}

func TestSamples(t *testing.T) {
	for name, s := range samples(t) {
		t.Run(name, func(t *testing.T) {
			for way, got := range map[string]Results{
				"as it is":               read(t, s.output, s.reports...),
				"with colour and CRLF":   read(t, strings.ReplaceAll(s.output, "\n", "\x1b[0m\r\n\x1b[32m"), s.reports...),
				"with each report twice": read(t, s.output, append(s.reports, s.reports...)...),
			} {
				if diff := cmp.Diff(s.want, describe(got)); diff != "" {
					t.Errorf("%s (-want +got):\n%s", way, diff)
				}
			}
		})
	}
}

func TestRunnersInARowAddUp(t *testing.T) {
	all := samples(t)
	names := strings.Fields("go pytest-q unittest-v cargo-all ctest gtest automake tape bats node-tap node-spec mocha jest vitest")
	for _, first := range names {
		for _, second := range names {
			var r Reader
			_, _ = io.WriteString(&r, all[first].output+all[second].output)
			both := r.Results()
			a := read(t, all[first].output)
			b := read(t, all[second].output)
			for _, s := range []Status{Passed, Failed, Skipped} {
				if want := a.Count(s) + b.Count(s); both.Count(s) != want || both.Cut != "" {
					t.Errorf("%s, then %s: want %d %s, got\n%s", first, second, want, s, describe(both))
				}
			}
		}
	}
}

func TestOutput(t *testing.T) {
	for _, c := range []struct{ name, output, want string }{
		{"no tests", "gcc -c a.c\nok\n  - a list\n  ✔ built (5ms)\nERROR: none\nFAIL\n", ""},
		{"a script", "ok - a\nnot ok b\nok 3\nok 4 - a\nnot ok 5 - c # TODO soon", "failed b\npassed a\npassed a #2\n1 more passed\nskipped c\n"},
		{"a plan not met", "1..3\nok 1 - a\n", "passed a\ncut: a TAP script did not finish\n"},
		{"a last plan not met", "ok 1 - a\n1..3\n", "passed a\ncut: a TAP script did not finish\n"},
		{"no plan, then a plan", "ok 1 - a\n1..2\nok 1 - b\nok 2 - c\n", "passed a\npassed b\npassed c\n"},
		{"bail out", "ok 1 - a\nBail out! no database\n", "passed a\ncut: a TAP script bailed out\n"},
		{"a parent's own failure", "1..1\n    ok 1 - a\nnot ok 1 - p\n", "failed p\npassed p > a\n"},
		{"counts in a script's words", "PASS: adds two\nPASS: all 12 checks\nFAIL: a.test 3 - b\n", "failed a.test b\npassed adds two\n1 more passed\n"},
		{
			"unstable names", "ok - reads /tmp/x1/y/a.txt\nok - at 0xc000012345\nok - Box@1b6d3586\nok - GET /v1/a.json\n",
			"passed Box\npassed GET /v1/a.json\npassed at \npassed reads a.txt\n",
		},
		{
			"tasks side by side", "web test: 1..2\napi:test: 1..1\nweb test: ok 1 - a\napi:test: not ok 1 - a\nweb test: ok 2 - b\n",
			"failed api:test: a\npassed web test: a\npassed web test: b\n",
		},
		{"a killed test", "test_a (m.C.test_a) ... ok\ntest_b (m.C.test_b) ... ", "passed m.C.test_a\ncut: unittest did not finish\n"},
		{"an older Python", "test_a (m.C) ... ok\n\nRan 1 test in 0.1s\n\nOK\n", "passed m.C.test_a\n"},
		{"fail fast", "go test -failfast\n--- FAIL: TestA (0.00s)\nFAIL\nFAIL\tp\t0.1s\n", "failed p.TestA\ncut: -failfast stops the tests at the first failure\n"},
		{"fail fast with no failure", "python -m unittest -f\nRan 2 tests in 0.1s\n\nOK\n", "2 more passed\n"},
		{"pytest -qq", "=== FAILURES ===\nFAILED a.py::b - x\nok - c\n", "failed a.py::b\npassed c\n"},
		{"Gradle", "Execution failed for task ':core:test'.\n", "cut: Gradle stopped at :core:test\n"},
		{"a long line", strings.Repeat("x", 3*maxLineBytes) + "\nok - a\n", "passed a\n"},
	} {
		got := read(t, c.output)
		if diff := cmp.Diff(c.want, describe(got)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.name, diff)
		}
		if got.Reported() != (c.want != "" && !strings.HasPrefix(c.want, "cut")) {
			t.Errorf("%s: Reported is %v", c.name, got.Reported())
		}
	}
}

func TestReports(t *testing.T) {
	const (
		java   = `<testsuite><testcase classname="A" name="b"/></testsuite>`
		failed = `<testsuite><testcase classname="A" name="b"><error/></testcase></testsuite>`
		python = `<testsuites><testsuite name="pytest"><testcase classname="t" name="b"/></testsuite></testsuites>`
	)
	for _, c := range []struct {
		name, output string
		reports      []string
		want         string
	}{
		{"a failure in one of two", "", []string{failed, java}, "failed A.b\n"},
		{"another runner with the same counts", "Tests: 1 passed, 1 total\n", []string{java, python}, "passed A.b\npassed t.py::b\n1 more passed\n"},
		{"a report written over", "3 passed in 0.1s\n1 passed in 0.1s\n", []string{python}, "passed t.py::b\n3 more passed\n"},
		{"a failure that the report lacks", "not ok - b\n", []string{java}, "failed b\npassed A.b\n"},
		{"Latin-1", "", []string{"<?xml version='1.0' encoding='ISO-8859-1'?><testsuite><testcase name='\xe9'/></testsuite>"}, "passed é\n"},
	} {
		if diff := cmp.Diff(c.want, describe(read(t, c.output, c.reports...))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.name, diff)
		}
	}
	for _, bad := range []string{"", "words", `<project><testcase name="a"/></project>`, strings.TrimSuffix(java, "</testsuite>")} {
		var r Reader
		if err := r.AddJUnit(strings.NewReader(bad)); err == nil || r.Results().Reported() {
			t.Errorf("%q: got %v and %+v", bad, err, r.Results())
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, s := range samples(f) {
		f.Add([]byte(s.output), []byte(strings.Join(s.reports, "")))
	}
	f.Fuzz(func(t *testing.T, output, report []byte) {
		var r Reader
		_, _ = r.Write(output)
		_ = r.AddJUnit(bytes.NewReader(report))
		got := r.Results()
		named := len(got.Names(Passed)) + len(got.Names(Failed)) + len(got.Names(Skipped))
		if named != len(got.Tests) || min(got.UnnamedPassed, got.UnnamedFailed, got.UnnamedSkipped) < 0 {
			t.Errorf("got %+v", got)
		}
	})
}
