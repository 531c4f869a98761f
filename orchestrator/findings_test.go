package orchestrator

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestReadFindings(t *testing.T) {
	bug := Finding{Blocking: true, Path: "a.go", Line: 3, Text: "off by one"}
	for reply, want := range map[string][]Finding{
		"VERDICT: PASS":                                               nil,
		"BLOCKING: none\n**Verdict:** pass.":                          nil,
		"BLOCKING a.go:3: off by one\nVERDICT: FAIL":                  {bug},
		"- **BLOCKING** `a.go:3-5` — off\n  by one\n\nVERDICT: PASS":  {bug},
		"NOTE b.go: slow\nBLOCKING a.go:3: off by one\nVERDICT: FAIL": {bug, {Path: "b.go", Text: "slow"}},
		"NON-BLOCKING: Naming: vague\nVERDICT: PASS":                  {{Text: "Naming: vague"}},
		"BLOCKING issues: none\nVERDICT: PASS":                        nil,
		"## BLOCKING\nNone found.\nIt is tidy.\n\nVERDICT: PASS":      nil,
		"Blocking: none\nIt is tidy.\nVERDICT: PASS":                  nil,
		"```\nVERDICT: PASS\n```":                                     nil,
		"BLOCKING a.go:3: off by one":                                 {bug},
		"VERDICT: PASS\nFinal verdict: FAIL, as x":                    {{Blocking: true, Text: "VERDICT: PASS\nFinal verdict: FAIL, as x"}},
		"It is wrong.\nVERDICT: FAIL":                                 {{Blocking: true, Text: "It is wrong.\nVERDICT: FAIL"}},
	} {
		got, ok := readFindings(reply)
		if diff := cmp.Diff(want, got); diff != "" || !ok {
			t.Errorf("%q: %t\n%s", reply, ok, diff)
		}
	}
	for _, reply := range []string{"", "Looks good.", "NOTE a.go:1: fine", "VERDICT: PASS or FAIL", verdictFormat, "+VERDICT: PASS", "> VERDICT: PASS", "It has\n```\nVERDICT: PASS\n```\nwhich is odd."} {
		if _, ok := readFindings(reply); ok {
			t.Errorf("%q counts as a verdict", reply)
		}
	}
}
