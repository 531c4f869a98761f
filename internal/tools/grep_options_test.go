//go:build unix

package tools

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/internal/text/secret"
)

func TestGrepOptions(t *testing.T) {
	a := newAgent(t, files{
		"a.go": "1\nhit\n3\nhit\n5\n6\n7\n8\nHIT", "b.py": "hit\r\nF(x\r\n", "c.rs": "\n\nhit\n", "wide": utf16("one\r\ntwo\r\n"), "binary": "hit\x00\x00\x00",
	})
	for _, c := range []struct {
		in   args
		want string
	}{
		{args{"ignore_case": true, "path": "a.go"}, "a.go:2:hit a.go:4:hit a.go:9:HIT"},
		{args{"ignore_case": true, "context": 1}, "a.go-1-1 a.go:2:hit a.go-3-3 a.go:4:hit a.go-5-5 -- a.go-8-8 a.go:9:HIT -- b.py:1:hit b.py-2-F(x -- c.rs-2- c.rs:3:hit"},
		{args{"pattern": "two", "context": 5}, "wide-1-one wide:2:two"},
		{args{"pattern": "6", "-A": 2, "-n": true}, "a.go:6:6 a.go-7-7 a.go-8-8"},
		{args{"pattern": "6", "-B": 2, "-C": 1}, "a.go-4-hit a.go-5-5 a.go:6:6 a.go-7-7"},
		{args{"files_only": true, "context": 2}, "a.go b.py c.rs"},
		{args{"output_mode": "files_with_matches", "type": "rust"}, "c.rs"},
		{args{"output_mode": "count"}, "a.go:2 b.py:1 c.rs:1"},
		{args{"output_mode": "content", "type": "go"}, "a.go:2:hit a.go:4:hit"},
		{args{"pattern": `^hit\n\w`, "multiline": true}, "a.go:2:hit a.go:3:3 a.go:4:hit a.go:5:5 b.py:1:hit b.py:2:F(x"},
		{args{"pattern": `ONE.*o$`, "multiline": true, "ignore_case": true}, "wide:1:one wide:2:two"},
		{args{"pattern": `5\n6\n`, "multiline": true, "context": 1}, "a.go-4-hit a.go:5:5 a.go:6:6 a.go-7-7"},
		{args{"pattern": `3\nh|t\n5`, "multiline": true}, "a.go:3:3 a.go:4:hit a.go:5:5"},
		{args{"pattern": `\d\n\d`, "multiline": true, "files_only": true}, "a.go"},
		{args{"pattern": `x*`, "multiline": true, "path": "c.rs"}, "c.rs:1: c.rs:2: c.rs:3:hit"},
	} {
		if c.in["pattern"] == nil {
			c.in["pattern"] = "hit"
		}
		a.gives("grep", c.in, strings.ReplaceAll(c.want, " ", "\n"))
	}
	a.says("grep", args{"pattern": "f(X", "ignore_case": true}, "", "plain text", "b.py:2:F(x")
	a.says("grep", args{"pattern": "hit", "head_limit": 1}, "", "a.go:2:hit\n[More matches in 3 files")
	a.says("grep", args{"pattern": `one\ntwo`}, "", "set multiline")
	a.says("grep", args{"pattern": `two\none`, "multiline": true}, "", "No matches in 4 text files")
	a.says("grep", args{"pattern": "hit", "context": 1000}, faultArguments, "0 to 100")
	a.says("grep", args{"pattern": "hit", "context": -1}, faultArguments)
	a.says("grep", args{"pattern": "hit", "output_mode": "json"}, faultArguments, "files_with_matches")
}

func TestGrepOptionsAreBoundedAndRepeatable(t *testing.T) {
	project := files{"huge": strings.Repeat("filler\n", maxEditBytes/7+1)}
	for i := range 400 {
		project[fmt.Sprintf("some/rather/long/folder/name/file%03d", i)] = strings.Repeat("before\nmatch\n"+strings.Repeat("x", 400)+"\n", 3)
	}
	a := newAgent(t, project)
	for _, in := range []args{{"context": 100}, {"files_only": true}, {"multiline": true, "context": 1}, {"output_mode": "count"}} {
		in["pattern"] = "match.*"
		first := a.says("grep", in, "", "file000", "[More matches in ")
		a.gives("grep", in, first.Text)
	}
	a.says("grep", args{"pattern": `r\nf`, "multiline": true}, "", "[Over 10 MB, so search without multiline: huge]")
}

func TestPassagesCrossChunks(t *testing.T) {
	const before = chunkBytes/8 - 1
	a := newAgent(t, files{"a": strings.Repeat("1234567\n", before) + "earlier\nneedle\nlater\n"})
	want := fmt.Sprintf("a-%d-earlier\na:%d:needle\na-%d-later", before+1, before+2, before+3)
	a.gives("grep", args{"pattern": "needle", "context": 1}, want)
	a.gives("grep", args{"pattern": `earlier\nneedle\nlater`, "multiline": true}, strings.ReplaceAll(want, "-", ":"))
}

func TestPassagesHideWhatIsPrivate(t *testing.T) {
	const key = "sk-0123456789abcdef"
	a := newAgent(t, files{"a": "start\n" + strings.Repeat("x", windowBytes-12) + key + "\n" + key + "\nend\n", "private": "start\nhidden\nend\n"})
	a.config.Redact = secret.Redactor([]string{key})
	a.config.Hidden = func(rel string, _ bool) bool { return rel == "private" }
	for _, in := range []args{{"pattern": "start", "context": 3}, {"pattern": "start.*end", "multiline": true}} {
		got := a.says("grep", in, "", secret.Mark, "1 private file").Text
		if strings.Contains(got, "sk-") || strings.Contains(got, "-hidden") || strings.Contains(got, ":hidden") {
			t.Errorf("%v showed %q", in, got)
		}
	}
}
