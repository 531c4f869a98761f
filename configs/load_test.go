package configs_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/testkit/fixture"
)

func TestLaterLayersWin(t *testing.T) {
	dir := fixture.Dir(t, fixture.Files{
		"home/.config/muster/config.yaml": "model: user\nlimits: {parallel: 1, depth: 2, agents: 3}\nagents: {code: {max_turns: 7}}",
		"muster.yaml":                     "model: project\nverify: make\nlimits: {depth: 4, agents: 5}\nagents:\n  code: {tools: [read]}",
		"extra.yaml":                      "model: extra\nverify: {when: end}\nlimits: {agents: 6}\nproviders:",
	})
	c, err := configs.Load(configs.Sources{Dir: dir, File: filepath.Join(dir, "extra.yaml"), Env: fixture.Env(filepath.Join(dir, "home"), "MUSTER_MODEL=env")})
	if err != nil {
		t.Fatal(err)
	}
	code := c.Agents["code"]
	got := []any{c.Model, c.Limits, c.Verify, code.MaxTurns, code.Tools, code.Prompt, code.Origins["tools"], code.Source}
	want := []any{
		"env", configs.Limits{Parallel: 1, Depth: 4, Agents: 6}, configs.Verify{Command: "make", When: "end", Timeout: 10 * time.Minute},
		7, []string{"read"}, configs.Default().Agents["code"].Prompt, filepath.Join(dir, "muster.yaml:5"), filepath.Join(dir, "muster.yaml"),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestFaultsNameTheirPlaceAndFix(t *testing.T) {
	links := []string{"a: &a [x, x, x, x, x, x, x, x, x, x]"}
	for _, link := range []string{"ba", "cb", "dc", "ed", "fe"} {
		links = append(links, link[:1]+": &"+link[:1]+" ["+strings.Repeat("*"+link[1:]+", ", 10)+"x]")
	}
	bomb := strings.Join(links, "\n")
	for source, want := range map[string]string{
		"modell: x":                        `f:1: unknown key "modell" in the file; did you mean "model"?`,
		"limits:\n  parallel: 0":           `f:2: limits.parallel must be a whole number of at least 1, not "0"`,
		"limits: {time: 30}":               `f:1: limits.time must be a duration with a unit`,
		"limits: 4":                        `f:1: limits must be a map with keys among: parallel, depth`,
		"model: [a]":                       `f:1: model must be text, not a list or map`,
		"agents: [a]":                      `f:1: agents must be a map`,
		"agents: {a: {tools: read}}":       `f:1: agents.a.tools must be a list`,
		"agents: {a: {temperature: NaN}}":  `f:1: agents.a.temperature must be a number from 0 to 2`,
		"agents: {a: {writes: maybe}}":     `f:1: agents.a.writes must be true or false`,
		"model: a\nmodel: b":               `f:2: not valid YAML`,
		"model: a\n---\nmodel: b":          `f:3: a second YAML document`,
		"model: *a":                        `f:1: *a names no anchor`,
		"just words":                       `f:1: the file must be a map`,
		"a: " + strings.Repeat("[", 10000): `f:1: values are nested more than 32 deep`,
		strings.Repeat("- ", 10000) + "a":  `f:1: values are nested more than 32 deep`,
		bomb:                               `f:5: the file holds more than 50000 values`,
	} {
		if err := configs.Default().Merge("f", source); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.40q: %v, want %s", source, err, want)
		}
	}
}

func TestValuesKeepTheirSpelling(t *testing.T) {
	c := configs.Default()
	if err := c.Merge("f", "---\nmodel: 1.10\nagents:\n  007: &base {description: no, max_turns: 1_000}\n  b: {<<: *base, max_turns: 2}\n"); err != nil {
		t.Fatal(err)
	}
	got := []any{c.Model, c.Agents["007"].MaxTurns, c.Agents["b"].Description, c.Agents["b"].MaxTurns}
	if diff := cmp.Diff([]any{"1.10", 1000, "no", 2}, got); diff != "" {
		t.Error(diff)
	}
}

func FuzzMerge(f *testing.F) {
	f.Add("agents:\n  a: &x {tools: [read], prompt: |\n  b: {<<: *x}\nverify: make")
	f.Add("? [a]\n: !!str &a *a")
	f.Fuzz(func(t *testing.T, source string) {
		if err := new(configs.Config).Merge("f", source); err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Errorf("an error without a place: %v", err)
		}
	})
}

func TestProseReadsAsWritten(t *testing.T) {
	for value, want := range map[string]string{
		"Use when: tests fail":                "Use when: tests fail",
		"Fixes bug #12 in C# # a comment":     "Fixes bug #12 in C#",
		"It's a\ttab":                         "It's a\ttab",
		"`make` it":                           "`make` it",
		"Runs on:\n      two lines\n\n":       "Runs on: two lines",
		"'quoted: #1' # a comment":            "quoted: #1",
		"|\n      description: keep: #this\n": "description: keep: #this\n",
	} {
		c := configs.Default()
		err := c.Merge("f", "agents:\n  a:\n    description: "+value+"\n    max_turns: 3\n")
		a := c.Agents["a"]
		if line := fmt.Sprint("f:", 4+strings.Count(value, "\n")); err != nil || a.Description != want || a.Origins["max_turns"] != line {
			t.Errorf("%q: %q, then %s, %v", value, a.Description, a.Origins["max_turns"], err)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const source = "\n\nagents:\n  code:\n    description: Café\n    prompt_file: prompts\\code.md\n"
	utf16 := []byte("\xff\xfe")
	for _, r := range source {
		utf16 = append(utf16, byte(r), 0)
	}
	for name, saved := range map[string]string{
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(source, "\n", "\r\n"), "UTF-16": string(utf16),
		"pasted": strings.ReplaceAll(source, " ", "\u00a0"),
	} {
		dir := fixture.Dir(t, fixture.Files{"muster.yaml": saved, "prompts/code.md": "\ufeffBe\r\nbrief."})
		c, err := configs.Load(configs.Sources{Dir: dir, Env: fixture.Env(t.TempDir())})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if code := c.Agents["code"]; code.Description != "Café" || code.Prompt != "Be\nbrief." {
			t.Errorf("%s: %q, %q", name, code.Description, code.Prompt)
		}
	}
}
