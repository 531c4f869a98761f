package report_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/orchestrator"
)

func failedCheck(name, output string) orchestrator.ItemResult {
	return orchestrator.ItemResult{
		Item: name, Paths: []string{name}, Status: orchestrator.ItemFailed, Failure: orchestrator.FailureCheck,
		Reason: "The check failed: `check " + name + "` exited with code 1.\n" + output,
	}
}

func TestACauseHasTheTellingLine(t *testing.T) {
	const name = "app/(auth)/page.tsx"
	for output, want := range map[string]string{
		"# example.com/m/x\nx/y.go:12:3: undefined: ioutil.ReadFile\nFAIL\texample.com/m/x [build failed]\nFAIL":             "undefined: ioutil.ReadFile",
		"--- FAIL: TestSum (0.01s)\n    sum_test.go:9: got 3, want 4\nFAIL\nexit status 1":                                   "got …, want …",
		"Traceback (most recent call last):\n  File \"/a/b.py\", line 3\n    raise ValueError(x)\nValueError: bad mode":      "ValueError: bad mode",
		"t.py:3: in test_a\nE   NameError: name 'os' is not defined\n1 failed in 0.2s":                                       "E NameError: name 'os' is not defined",
		name + "(4,17): error TS2304: Cannot find name 'foo'.\nFound 1 error.":                                               "error TS2304: Cannot find name 'foo'.",
		"a.c:1:2: warning: unused\nerror[E0425]: cannot find value `x`\n --> src/main.rs:2:5":                                "error[E0425]: cannot find value `x`",
		"    except KeyError: pass\n>   assert f() is None\nE   assert 'a' is None":                                          "E assert 'a' is None",
		"F401 [*] `os` imported but unused\n --> a.py:1:8\n  |\n1 | import os\n\nFound 1 error.":                             "F401 [*] `os` imported but unused",
		"test t ... FAILED\nassertion `left == right` failed\nerror: test failed, to rerun pass `--lib`":                     "assertion `left == right` failed",
		"/p/a.js\n  1:1  warning  Unexpected console  no-console\n  3:7  error  'x' is unused  no-unused-vars\n✖ 2 problems": "… error 'x' is unused no-unused-vars",
		"(no output)": "The check failed: `check …` exited with code ….",
		"checking\npage.tsx lacks the licence header\nmake: *** [lint] Error 1": "… lacks the licence header",
	} {
		if got := report.CauseOf(failedCheck(name, output)); got != "--check failed: "+want {
			t.Errorf("%q gives %q, want %q", output, got, want)
		}
	}
}

func TestThereAreNoCrowdsOfSingles(t *testing.T) {
	var items []orchestrator.ItemResult
	for i := range 300 {
		word := strings.Repeat("x", i%100+1) + string(rune('p'+i/100))
		for j, output := range []string{"error: '" + word + "' is not defined", "error: " + word, "error: tabs"} {
			items = append(items, failedCheck(fmt.Sprintf("d/%d-%d.py", i, j), output))
		}
	}
	items = append(items, orchestrator.ItemResult{Item: "old.go", Status: orchestrator.ItemFailed, Reason: "it ran out of turns (40)"})
	items = report.WithCauses(items)
	var got []string
	for _, g := range report.Groups(items) {
		got = append(got, fmt.Sprint(len(g.Items), " ", g.Cause))
	}
	want := []string{
		"300 --check failed: error: … is not defined", "300 --check failed, each in its own way", "300 --check failed: error: tabs",
		"1 error: it ran out of turns (…)",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestASummaryFullOfRemarksFits(t *testing.T) {
	long := strings.Repeat("word ", 1000)
	r := orchestrator.Result{Run: "r", Error: &long, Notices: strings.Fields(long)}
	for _, status := range []orchestrator.ItemStatus{orchestrator.ItemDone, orchestrator.ItemUnchanged, orchestrator.ItemFailed, orchestrator.ItemPending} {
		for i, item := range many(2000, status, long) {
			item.Files = []string{item.Item + ".toml"}
			item.OtherFiles = item.Files
			item.Matching = item.Paths
			item.Warnings = []string{item.Item + long}
			item.Cause = fmt.Sprint("cause ", i/2)
			r.Items = append(r.Items, item)
		}
	}
	if _, markdown, _ := render(t, long, r); len(markdown) > 60000 || !strings.Contains(markdown, "**2 items:** `cause 0`") {
		t.Errorf("%d bytes:\n%.3000s", len(markdown), markdown)
	}
}

func FuzzCauseOf(f *testing.F) {
	f.Add("a.go", "a.go:1:2: error: x")
	f.Add("\xff(", "\x1b[2J\xff(\n")
	f.Fuzz(func(t *testing.T, name, output string) {
		if cause := report.CauseOf(failedCheck(name, output)); len(cause) > 200 || strings.ContainsAny(cause, "\n\x1b") || !utf8.ValidString(cause) {
			t.Errorf("%q", cause)
		}
	})
}
