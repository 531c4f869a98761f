package report_test

import (
	"encoding/xml"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/muster/muster/changeset"
	"github.com/muster/muster/internal/batch/report"
	"github.com/muster/muster/orchestrator"
)

var fragments = []string{
	"\n", "\r", " ", "\u00a0", "\u2028", ":", "::", "#", "##[", "[", "\x1b[0K", "\x00", "\xff", "\uffff", "`", "```", "~~~", "%0A", ",",
	"section_start:1:EVIL", "]]>", "<img src=EVIL>", "</details>EVIL", "@EVIL", "![EVIL](x)", "/close EVIL", "&", `\`, "[[ATTACHMENT|EVIL]]",
}

func hostile(t *rapid.T) (string, orchestrator.Result) {
	s := strings.Join(rapid.SliceOfN(rapid.SampledFrom(fragments), 0, 12).Draw(t, "text"), "")
	r := orchestrator.Result{Run: "r", Status: orchestrator.StatusBudget, Error: &s, Notices: []string{s}, Delivery: s}
	for _, status := range []orchestrator.ItemStatus{orchestrator.ItemDone, orchestrator.ItemUnchanged, orchestrator.ItemFailed, orchestrator.ItemPending} {
		r.Items = append(r.Items, orchestrator.ItemResult{Item: s, Status: status, Paths: []string{s}, Summary: s, Reason: s, Patch: s,
			Cause: s, OtherFiles: []string{s}, Warnings: []string{s}, Matching: []string{s}})
	}
	return s, r
}

func many(n int, status orchestrator.ItemStatus, said string) []orchestrator.ItemResult {
	items := make([]orchestrator.ItemResult, n)
	for i := range items {
		path := fmt.Sprintf("%s/%d.go", status, i)
		items[i] = orchestrator.ItemResult{Item: path, Paths: []string{path}, Status: status, Summary: said, Reason: said}
	}
	return items
}

func render(t rapid.TB, prompt string, r orchestrator.Result) (junit, markdown, annotations string) {
	var j, m, a strings.Builder
	for _, err := range []error{report.JUnit(&j, prompt, r), report.Markdown(&m, prompt, r), report.Annotations(&a, r, "sub/")} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return j.String(), m.String(), a.String()
}

type suite struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Skipped  int `xml:"skipped,attr"`
	Cases    []struct {
		Name    string  `xml:"name,attr"`
		Failure *string `xml:"failure"`
		Skipped *string `xml:"skipped"`
	} `xml:"testsuite>testcase"`
}

// checkJUnit compares the cases with the totals, and both with what is wanted.
func checkJUnit(t rapid.TB, doc string, want [3]int) {
	var s suite
	if err := xml.Unmarshal([]byte(doc), &s); err != nil {
		t.Fatal(err)
	}
	names, failures, skipped := map[string]bool{}, 0, 0
	for _, c := range s.Cases {
		if names[c.Name] = true; c.Failure != nil {
			failures++
		}
		if c.Skipped != nil {
			skipped++
		}
	}
	if got := [3]int{len(names), failures, skipped}; got != want || got != [3]int{s.Tests, s.Failures, s.Skipped} {
		t.Fatalf("cases %v, totals %d %d %d, want %v", got, s.Tests, s.Failures, s.Skipped, want)
	}
}

var (
	command    = regexp.MustCompile(`(?m)^[\s\p{Z}]*::|##\[|section_start:|[\x00\r\x1b]`)
	codeBlock  = regexp.MustCompile("(?m)^```text\n( .*\n)+```\n")
	codeSpan   = regexp.MustCompile("`[^`\n]+`")
	annotation = regexp.MustCompile(`^::error file=sub/[^:,\n]*,title=[^:,\n]*::(.*)\n$`)
)

func TestForeignTextStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, r := hostile(t)
		junit, markdown, annotations := render(t, s, r)
		checkJUnit(t, junit, [3]int{5, 2, 1})
		if !annotation.MatchString(annotations) {
			t.Fatalf("not one command: %q", annotations)
		}
		for _, out := range []string{junit, markdown, "x" + annotations, report.Inert(s), report.Line(s, 20), report.Excerpt(s, 10)} {
			if command.MatchString(out) || !utf8.ValidString(out) {
				t.Fatalf("not inert: %q", out)
			}
		}
		if once := report.Inert(s); report.Inert(once) != once {
			t.Fatalf("Inert changes %q again", once)
		}
		blocks := len(codeBlock.FindAllString(markdown, -1))
		live := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(markdown, ""), "")
		if strings.Count(markdown, "```") != 2*blocks || strings.Contains(live, "EVIL") || strings.ContainsAny(live, "`\\") {
			t.Fatalf("text escapes from code:\n%s", markdown)
		}
	})
}

func TestLargeBatch(t *testing.T) {
	long := strings.Repeat("é<\n", 2000)
	r := orchestrator.Result{Run: "r", Status: orchestrator.StatusInterrupted, Error: &long, Notices: strings.Split(long, "\n")}
	for _, status := range []orchestrator.ItemStatus{orchestrator.ItemDone, orchestrator.ItemUnchanged, orchestrator.ItemFailed, orchestrator.ItemPending} {
		r.Items = append(r.Items, many(2500, status, long)...)
	}
	junit, markdown, annotations := render(t, long, r)
	checkJUnit(t, junit, [3]int{10001, 2501, 2500})
	if len(markdown) > 60000 || len(junit) > 30<<20 {
		t.Errorf("%d bytes of Markdown, %d of XML", len(markdown), len(junit))
	}
	for _, want := range []string{"## muster batch was interrupted: 2500 done, 2500 unchanged, 2500 failed, 2500 pending\n", "`failed/0.go`: `é<`", "### Answers (2500)", "`pending/0.go`", " more; "} {
		if !strings.Contains(markdown, want) {
			t.Errorf("the Markdown lacks %q", want)
		}
	}
	if strings.Count(annotations, "\n") != 11 || !strings.HasSuffix(annotations, "::2490 more items failed\n") {
		t.Errorf("annotations:\n%s", annotations)
	}
}

func TestRunLevelCase(t *testing.T) {
	failed := many(1, orchestrator.ItemFailed, "no")
	for name, c := range map[string]struct {
		r    orchestrator.Result
		want [3]int
	}{
		"no items":     {orchestrator.Result{Status: orchestrator.StatusDone}, [3]int{}},
		"invalid":      {orchestrator.Result{Status: orchestrator.StatusInvalid, Error: new("no model")}, [3]int{1, 1, 0}},
		"failed items": {orchestrator.Result{Status: orchestrator.StatusIncomplete, Items: failed}, [3]int{1, 1, 0}},
		"red tree":     {orchestrator.Result{Status: orchestrator.StatusIncomplete, Items: failed, Verify: changeset.VerifyFailed}, [3]int{2, 2, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			junit, markdown, _ := render(t, "p", c.r)
			if checkJUnit(t, junit, c.want); c.r.Error != nil && !strings.Contains(markdown, *c.r.Error) {
				t.Errorf("no error in:\n%s", markdown)
			}
		})
	}
}

func TestAnnotationEscapes(t *testing.T) {
	item := orchestrator.ItemResult{Item: "a,b.go", Paths: []string{"a,b.go"}, Status: orchestrator.ItemFailed, Reason: "100%\nx:1"}
	_, _, got := render(t, "", orchestrator.Result{Items: []orchestrator.ItemResult{item}})
	if want := "::error file=sub/a%2Cb.go,title=muster%3A a%2Cb.go::a,b.go: 100%25%0Ax:1\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
