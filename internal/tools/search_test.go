//go:build unix

package tools

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestGlob(t *testing.T) {
	a := newAgent(t, files{
		".gitignore": "out/\n", "a.go": "", "b.md": "", "src/c.go": "", "src/deep/d.go": "", "app/[id]/e.ts": "", "out/f.go": "",
	})
	for _, c := range []struct{ path, pattern, want string }{
		{"", "*.go", "a.go src/c.go src/deep/d.go"},
		{"", "**/*.{md,ts}", "app/[id]/e.ts b.md"},
		{"", "./*.go", "a.go"},
		{"", "src/*.go", "src/c.go"},
		{"", "*/deep/*", "src/deep/d.go"},
		{"", "src/", "src/c.go src/deep/d.go"},
		{"", "app/[id]/*.ts", "app/[id]/e.ts"},
		{"", "out/*.go", "out/f.go"},
		{"", a.path("src/*.go"), "src/c.go"},
		{"out", "*", "out/f.go"},
		{"src", "d.go", "src/deep/d.go"},
		{"src", "src/**/*.go", "src/c.go src/deep/d.go"},
	} {
		a.gives("glob", args{"path": c.path, "pattern": c.pattern}, strings.ReplaceAll(c.want, " ", "\n"))
	}
	a.says("glob", args{"pattern": "missing/*.go"}, "", "No files match")
	a.says("glob", args{"pattern": "[a"}, faultArguments)
	a.says("glob", args{"pattern": "*", "path": "scr"}, faultNotFound, "mean src?")
}

func TestGrep(t *testing.T) {
	a := newAgent(t, files{
		".gitignore": "out/\n", "a.go": "one\r\nf(x) Two\r\n", "b/c.md": "\uFEFFone two", "binary": "one\x00\x00\x00", "out/d": "one",
		"latin": "caf\xe9\n", "wide": utf16("café\r\none\r\n"),
	})
	a.gives("grep", args{"pattern": "^one"}, "a.go:1:one\nb/c.md:1:one two\nwide:2:one")
	a.gives("grep", args{"pattern": "(?i)TWO$"}, "a.go:2:f(x) Two\nb/c.md:1:one two")
	a.gives("grep", args{"pattern": "café"}, "wide:1:café")
	a.gives("grep", args{"pattern": "caf."}, "latin:1:caf\uFFFD\nwide:1:café")
	a.gives("grep", args{"pattern": "one", "glob": "*.md, *.txt"}, "b/c.md:1:one two")
	a.gives("grep", args{"pattern": "one", "glob": "!*.{go,md}"}, "wide:2:one")
	a.gives("grep", args{"pattern": "one", "path": "out"}, "out/d:1:one")
	a.gives("grep", args{"pattern": "one", "path": "a.go", "glob": "*.go"}, "a.go:1:one")
	a.says("grep", args{"pattern": "f("}, "", "not a valid", "\na.go:2:")
	a.says("grep", args{"pattern": "f(x)"}, "", "only as plain text", "\na.go:2:")
	a.says("grep", args{"pattern": "three"}, "", "No matches in 5 text files.")
	a.says("grep", args{"pattern": `one\ntwo`}, "", "cannot span lines")
	a.says("grep", args{"pattern": ""}, faultArguments)
}

func TestLongAnswersAreBoundedAndRepeatable(t *testing.T) {
	project := files{}
	for i := range 400 {
		project[fmt.Sprintf("some/rather/long/folder/name/file%03d", i)] = strings.Repeat("a match\n", 3)
	}
	a := newAgent(t, project)
	a.says("glob", args{"pattern": "*"}, "", "of 400 files shown")
	first := a.says("grep", args{"pattern": "match"}, "", "file000:1:a match\n", "[More matches in 333 files: ")
	for range 5 {
		a.gives("grep", args{"pattern": "match"}, first.Text)
	}
}

func TestGrepAcrossChunks(t *testing.T) {
	a := newAgent(t, files{
		"lines": strings.Repeat("123456\n", 200_000) + "needle\n",
		"seam":  strings.Repeat("x", chunkBytes-3) + "needle" + strings.Repeat("x", chunkBytes) + "needle\nneedle",
	})
	a.gives("grep", args{"pattern": "needle"},
		"lines:200001:needle\nseam:1:…"+strings.Repeat("x", 100)+"needle"+strings.Repeat("x", 188)+"…\nseam:2:needle")
}

// checkPrefilter compares the matcher with the plain expression on each line.
func checkPrefilter(t rapid.TB, pattern, content string) {
	m, err := newMatcher(pattern)
	if err != nil {
		return
	}
	var got, want []string
	for _, line := range newCursor(m).lines([]byte(content)) {
		got = append(got, string(line))
	}
	for _, line := range splitLines(content) {
		if line = strings.TrimSuffix(line, "\r"); m.re.MatchString(line) {
			want = append(want, line)
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%q in %q: got %q, want %q", pattern, content, got, want)
	}
}

func TestPrefilterLosesNothing(t *testing.T) {
	join := func(parts ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 8), func(s []string) string { return strings.Join(s, "") })
	}
	pattern := join("a", "Z", "k", "s", "é", "(?i)", "(?i:ak)", "(a|Zk)", "|", "?", "+", "{0,2}", ".", "^", "$", `\n`, "\uFFFD", "[@[]", "[^a]", `\w`, `\b`, `\pL`, "[a-zé]{2}", "*")
	content := join("a", "A", "z", "Z", "k", "\u212A", "\u017F", "é", "É", "\xff", "@", "[", "\n", "\r\n")
	rapid.Check(t, func(t *rapid.T) {
		checkPrefilter(t, pattern.Draw(t, "pattern"), strings.Join(rapid.SliceOfN(content, 30, 30).Draw(t, "content"), "\n"))
	})
}

func TestAnExpressionOfTooManyStatesLosesNothing(t *testing.T) {
	var content strings.Builder
	for n := range 20_000 {
		fmt.Fprintf(&content, "%b%c\n", n*7919, "xyzw"[n%4])
	}
	checkPrefilter(t, `[13][01]{12}[xy]`, content.String())
}

func FuzzPrefilter(f *testing.F) {
	f.Add(`(?i)func (kelvin|\w+é)+$`, "FUNC \u212Aelvin\r\nfunc xÉ\n")
	f.Add(`a\nb|^$`, "a\nb\n\n")
	f.Fuzz(func(t *testing.T, pattern, content string) { checkPrefilter(t, pattern, content) })
}

// BenchmarkSearch searches the source of the Go distribution.
func BenchmarkSearch(b *testing.B) {
	a := newAgent(b, nil)
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	a.must(err)
	a.root = strings.TrimSpace(string(goroot)) + "/src"
	for _, c := range []struct{ name, tool, pattern string }{
		{"glob", "glob", "*_windows.go"},
		{"grep/literal", "grep", "ErrShortWrite"},
		{"grep/fold", "grep", "(?i)errshortwrite"},
		{"grep/regexp", "grep", `func \(\w+ \*Root\) \w+`},
		{"grep/alternatives", "grep", "ErrShortWrite|MaxBytesReader|NewTicker"},
		{"grep/common", "grep", "return"},
		{"grep/no-literal", "grep", `[A-Z]{30}\d`},
	} {
		b.Run(c.name, func(b *testing.B) {
			var ours, floor time.Duration
			_, noRipgrep := exec.LookPath("rg")
			a.says(c.tool, args{"pattern": c.pattern}, "") // so that both find the files in memory
			for b.Loop() {
				began := time.Now()
				a.says(c.tool, args{"pattern": c.pattern}, "")
				if ours += time.Since(began); noRipgrep != nil {
					continue
				}
				b.StopTimer()
				// Once its answer is full, grep too stops at a file's first match.
				rg := exec.Command("rg", "--no-config", "--files-with-matches", c.pattern, a.root)
				if c.tool == "glob" {
					rg.Args = []string{"rg", "--no-config", "--files", "--glob", c.pattern, a.root}
				}
				began = time.Now()
				a.must(rg.Run())
				floor += time.Since(began)
				b.StartTimer()
			}
			if floor > 0 {
				b.ReportMetric(ours.Seconds()/floor.Seconds(), "x-ripgrep")
			}
		})
	}
}
