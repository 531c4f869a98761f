package failures

import (
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
)

const room = 7500

func find(log string) []Line {
	var f Finder
	for len(log) > 0 {
		n := min(len(log), 4093)
		_, _ = io.WriteString(&f, log[:n])
		log = log[n:]
	}
	return f.Lines(room)
}

func shown(log string) string {
	var b strings.Builder
	for _, line := range find(log) {
		b.WriteString(line.Text + "\n")
	}
	return b.String()
}

// numbered repeats a format n times, with a name for each that differs by more than a number.
func numbered(n int, format string) string {
	var b strings.Builder
	for i := range n {
		b.WriteString(strings.ReplaceAll(format, "NAME", fmt.Sprintf("%c%c%c", 'a'+i/676%26, 'a'+i/26%26, 'a'+i%26)))
	}
	return b.String()
}

func TestRanks(t *testing.T) {
	for want, lines := range map[rank][]string{
		assertion: {"    --- FAIL: TestA/b (0.00s)", "E       assert 1 == 2", "not ok 3 - a", "  ● a › b", "t.cc:30: Failure", "---- a stdout ----"},
		crash: {
			"a.c:3:10: error: x", "./a.go:4:20: undefined: x", "error[E0308]: types", "a.ts(3,1): error TS2322: x", "ValueError: x",
			"java.lang.IllegalStateException: x", "panic: boom", "[ERROR] /p/A.java:[3,10] cannot find symbol",
		},
		verdict: {"test a ... FAILED", "t.py::test_a FAILED [ 50%]", "✖ a (1ms)", "2/3 Test #2: a ...***Failed  0.00 sec"},
		mention: {"12:00:01 ERROR no route", "10 failed", "Errors: 2", "the copy failed.", "level=error msg=x"},
		plain: {
			"", "3 passed, 0 failed", "Failures: 0, Errors: 0", "# fail 0", "no errors", "100% tests passed, 0 tests failed", "  ● Console",
			"compiling error.go", "cc -Werror src/error/a.c", "--no-fail-fast", "class ErrorList:", "on_error = 1",
		},
		passing: {
			"--- PASS: TestError (0.00s)", "=== RUN   TestFail", "ok  \tx/errors\t0.1s", "test fails::error ... ok",
			"t.py::test_a[ValueError: x] PASSED", "  ✓ throws an error", "ok 12 - error", "PASS src/error.test.js",
		},
	} {
		for _, line := range lines {
			if got := rankOf(appendShape(nil, line)); got != want {
				t.Errorf("%q has rank %d, want %d", line, got, want)
			}
		}
	}
}

func TestPassages(t *testing.T) {
	filler := numbered(500, "step NAME\n")
	chatty := numbered(2000, "=== RUN   TestT/NAME\n    t_test.go:9: tried NAME\n")
	for _, c := range []struct {
		name, log string
		want      []string
	}{
		{
			"a Go subtest's log, long before its result",
			"=== RUN   TestT\n=== RUN   TestT/x\n    t_test.go:7: got 1, want 2\n" + chatty +
				"--- FAIL: TestT (0.00s)\n    --- FAIL: TestT/x (0.00s)\n",
			[]string{"got 1, want 2", "--- FAIL: TestT/x"},
		},
		{
			"a parallel Go test's long log",
			"=== NAME  TestA\n    first\n" + filler + "    last\n=== CONT  TestB\n--- PASS: TestB (0.00s)\n--- FAIL: TestA (0.00s)\n",
			[]string{"first", "last"},
		},
		{"logged errors first", numbered(3000, "ERROR no route to NAME\n") + "not ok 1 - a\n  got 1\n", []string{"not ok 1 - a\n  got 1\n", "route to aaa"}},
		{"one error again and again", strings.Repeat("error: busy at 12:01\nerror: busy at 12:02\n", 5000) + "a.c:1:1: error: x\n", []string{"a.c:1:1"}},
		{"one line again and again", strings.Repeat("FAIL: a\n", 5000) + "FAIL: b\n", []string{"FAIL: a", "FAIL: b"}},
		{"many verdicts first", numbered(900, "test NAME ... FAILED\n") + "---- aaa stdout ----\nleft: 1\n", []string{"test aaa ", "left: 1"}},
		{"many failures first", numbered(900, "not ok 1 - NAME\n") + filler + "panic: boom\n", []string{"- aaa", "- aba", "panic: boom"}},
		{"one long message", numbered(900, "E   NAME\n") + "test b\nE   second\n", []string{"E   aaa", "E   second"}},
		{"colour and progress", filler + "10%\r\x1b[31mFAIL\x1b[0m a\r\n", []string{"\nFAIL a\n"}},
		{"a long line", "FAIL: " + strings.Repeat("x", 100_000) + "\nwhy\n", []string{"x…\nwhy\n"}},
	} {
		got := shown(c.log)
		for _, want := range c.want {
			if !strings.Contains(got, want) {
				t.Errorf("%s: no %q in\n%s", c.name, want, got)
			}
		}
	}
	if got := shown(filler + chatty + "--- PASS: TestError (0.00s)\n5 passed, 0 failed\n"); got != "" {
		t.Errorf("a passing log gave\n%s", got)
	}
	want := []Line{{Number: 2, Start: 5, End: 11, Text: "why"}, {Number: 3, Start: 11, End: 20, Text: "not ok 2"}}
	if diff := cmp.Diff(want, find("ok 1\nwhy\r\r\nnot ok 2\nok 3\nother\n")); diff != "" {
		t.Error(diff)
	}
}

func TestRealFailuresAmongLoggedErrors(t *testing.T) {
	wants := map[string]string{
		"go": "got 1, want 2", "go-json": "got 1, want 2", "go-panics": "panic: boom", "go-broken": "undefined: missing",
		"pytest-v": "assert 1 == 2", "unittest-v": "AssertionError: 1 != 2", "cargo": "left: 1", "ctest": "Which is: 2",
		"maven": "expected:<1> but was:<2>", "automake": "FAIL: fails.sh", "bats": "line 2", "tape": "expected: 2",
		"node-tap": "expected: 2", "node-spec": "1 == 2", "mocha": "1 == 2", "jest": "Received:", "vitest": "1 == 2",
	}
	noise := numbered(3000, "12:00:01 ERROR no route to NAME\n")
	files, _ := filepath.Glob("../testdata/*.txtar")
	for _, file := range files {
		archive, err := txtar.ParseFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, f := range archive.Files {
			name := strings.TrimSuffix(f.Name, "/output")
			if got := shown(noise + string(f.Data) + noise); !strings.Contains(got, wants[name]) {
				t.Errorf("%s: no %q in\n%s", name, wants[name], got)
			}
			delete(wants, name)
		}
	}
	if len(wants) > 0 {
		t.Errorf("no samples for %v", wants)
	}
}

func TestMemoryIsBounded(t *testing.T) {
	log := numbered(17_000, "=== RUN   TestNAME\n"+strings.Repeat("x", 490)+"\nerror: NAME"+strings.Repeat("y", 490)+"\n")
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	var f Finder
	_, _ = io.WriteString(&f, log[:len(log)-100])
	_, _ = io.WriteString(&f, strings.Repeat("end\nof log\n", 50))
	runtime.GC()
	runtime.ReadMemStats(&after)
	if kept := int64(after.HeapAlloc) - int64(before.HeapAlloc); kept > 2*maxLogBytes || len(f.Lines(room)) == 0 {
		t.Errorf("kept %d bytes of %d", kept, len(log))
	}
}

func BenchmarkFinder16MB(b *testing.B) {
	for name, format := range map[string]string{
		"short":  "y\nn\n",
		"go":     "=== RUN   TestNAME\n    a_test.go:12: tried NAME\n--- PASS: TestNAME (0.00s)\n",
		"errors": "\x1b[31m12:00:01 ERROR\x1b[0m the request for NAME failed with an error\n",
	} {
		log := numbered((16<<20)/len(format), format)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				find(log)
			}
		})
	}
}

func FuzzFinder(f *testing.F) {
	f.Add("=== RUN   TestA\n  x\n--- FAIL: TestA (0s)\nerror: 0 failed\r\n\x1b[1mE   x\n")
	f.Fuzz(func(t *testing.T, log string) {
		lines := find(log)
		if Size(lines) > room {
			t.Errorf("%d bytes", Size(lines))
		}
		for _, line := range lines {
			if int64(strings.Count(log[:line.End], "\n")) != line.Number || strings.Count(log[line.Start:line.End], "\n") != 1 {
				t.Errorf("%+v is in the wrong place", line)
			}
		}
	})
}
