package frontmatter

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/defs/sampletest"
	"github.com/muster/muster/internal/defs/yamltree"
	"github.com/muster/muster/internal/files/textfile"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/text"
)

var known = []string{"name", "description", "tools", "model", "color", "context"}

func parse(t *testing.T, front string) Doc {
	t.Helper()
	doc, err := Parse("---\n"+front+"\n---\nBody\n", known)
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

// show writes a tree compactly: {key=value}, [item|item], and ~ for null.
func show(n *yamltree.Node) string {
	var parts []string
	for _, item := range n.Items {
		parts = append(parts, show(item))
	}
	for _, f := range n.Fields {
		parts = append(parts, f.Key+"="+show(f.Value))
	}
	inner := strings.Join(parts, "|")
	return [...]string{"~", text.OneLine(n.Text), "[" + inner + "]", "{" + inner + "}"}[n.Kind]
}

var oddities = []struct {
	name, front, want string
	warnings          int
}{
	{"colon", "description: Use when: tests fail\ntools: Read", "description=Use when: tests fail; tools=Read", 1},
	{"hash", "description: Fix bug #12 now\n# note\nname: a # note", "description=Fix bug #12 now; name=a", 0},
	{"digits", "name: 007\nv: 1.10", "name=007; v=1.10", 0},
	{"tabs", "name:\ta\tb\ntools:\n\t- \"c\td\"\n\t- e", "name=a b; tools=[c d|e]", 0},
	{"run-on", "description: Plans.\n\n<example>\nContext: x\nuser: \"y\"\n</example>\ntools: Read", `description=Plans. <example> Context: x user: "y" </example>; tools=Read`, 1},
	{"dialogue", "description: Plans.\n\nExamples:\n<example>\nuser: x\nmodel: m", "description=Plans. Examples: <example> user: x; model=m", 1},
	{"unknown keys", "description: Plans.\nversion: 1\ntags:\n- a\nmodel: m", "description=Plans.; version=1; tags=[a]; model=m", 0},
	{"star", "tools: *\npaths: [*.go, *]", "tools=*; paths=![*.go, *]", 1},
	{"odd starts", "a: @x\nb: `y`\ndescription: [WIP] *z*", "a=@x; b=`y`; description=[WIP] *z*", 0},
	{"odd list", "deps: [lib[x], @org/y]\nname: n", "deps=![lib[x], @org/y]; name=n", 1},
	{"bad list", "hint: [a] [b]\ntools: [Read\nname: n", "hint=![a] [b]; tools=![Read; name=n", 2},
	{"list over lines", "tools: [a, 'it''s', # note\n  \"c\"\n]", "tools=[a|it's|c]", 0},
	{"twice", "name: a\nname: b", "name=b", 1},
	{"quoted and more", `description: "Quoted" and more`, `description="Quoted" and more`, 1},
	{"escapes", `description: "\"\u00e9\" a\nb\n"`, `description="é" a b`, 0},
	{"literal break", `description: Plans.\n\nExamples`, "description=Plans. Examples", 0},
	{"block", "description: >-\n  a: b\n  # c\n\n  tools: d\nname: n", "description=a: b # c tools: d; name=n", 0},
	{"text below", "description:\n  a\n  b", "description=a b", 0},
	{"nested", "p:\n  bash:\n    '*': ask\n    \"git *\": allow\n  l:\n  - a: 1\n    b: 2\n  e:", "p={bash={*=ask|git *=allow}|l=[{a=1|b=2}]|e=~}", 0},
	{"braces", "tools: {write: false}", "tools={write=false}", 0},
	{"aliases", "base: &b {tools: [Read]}\nx: *b\n<<: *b", "base={tools=[Read]}; x={tools=[Read]}; tools=[Read]", 0},
	{"json", `{"name": "a", "tools": []}`, "name=a; tools=[]", 0},
	{"odd keys", "  Name: a\n  \"model\" : m\n  tools:Read", "name=a; model=m; tools=Read", 0},
	{"comment above json", "# note\n{\"tools\": []}", "tools=[]", 0},
	{"indented comment", "  # note\np:\n  edit: deny", "p={edit=deny}", 0},
	{"blank above indented keys", "\n  name: a\n  tools: Read", "name=a; tools=Read", 0},
	{"tag", "tools:\n- !Bash\nname: !n", "tools=!- !Bash; name=!n", 1},
	{"misaligned", "tools:\n    - a\n  - b", "tools=!- a - b", 1},
	{"stray", "hello\nname: a", "name=a", 1},
}

func TestOddities(t *testing.T) {
	for _, tt := range oddities {
		t.Run(tt.name, func(t *testing.T) {
			doc := parse(t, tt.front)
			var got []string
			for _, key := range doc.Keys() {
				value := show(doc.Node(key))
				if key == "description" {
					value = doc.Text(key)
				} else if doc.Broken(key) {
					value = "!" + value
				}
				got = append(got, key+"="+value)
			}
			if s := strings.Join(got, "; "); s != tt.want || len(doc.Warnings) != tt.warnings {
				t.Errorf("got %s with warnings %q\nwant %s with %d", s, doc.Warnings, tt.want, tt.warnings)
			}
		})
	}
}

func TestAccessors(t *testing.T) {
	doc := parse(t, "a: Read Bash(gh pr:*, x), Bash (y)\nb: [x y, 'p, q']\nc: \"yes\"\nd: 12\ne:\nf: [\"Read\", Grep\ng: |\n  1\n    2\nh: {x: 1}")
	c, isBool := doc.Bool("c")
	d, isInt := doc.Int("d")
	got := []any{doc.List("a"), doc.Tools("a"), doc.List("b"), doc.Tools("b"), doc.Text("b"), c && isBool, d, isInt,
		doc.Has("e"), doc.Has("z"), doc.Tools("f"), doc.Text("g"), doc.Line("d"), doc.Node("h").Fields[0].Line}
	want := []any{[]string{"Read Bash(gh pr:*, x)", "Bash (y)"}, []string{"Read", "Bash(gh pr:*, x)", "Bash (y)"},
		[]string{"x y", "p, q"}, []string{"x y", "p", "q"}, "[x y, 'p, q']", true, 12, true,
		true, false, []string{"Read", "Grep"}, "1\n  2", 5, 11}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestParseOnlyLeavesOtherValuesUnread(t *testing.T) {
	doc, err := ParseOnly("---\ntools: [Read\nmodel: [a, b]\n---\n", known, []string{"model"})
	if err != nil || !doc.Has("tools") || len(doc.Warnings) > 0 || show(doc.Node("model")) != "[a|b]" {
		t.Errorf("got %+v, %v", doc, err)
	}
}

func TestBlock(t *testing.T) {
	doc, err := Parse("\n\n--- \nname: a\n---\n\nOne\n---\nTwo", nil)
	if err != nil || doc.Body != "One\n---\nTwo" || doc.Line("name") != 4 {
		t.Errorf("got %+v, %v", doc, err)
	}
	if doc, err = Parse("# Title\n---\n", nil); !errors.Is(err, ErrNone) || doc.Body != "# Title\n---\n" {
		t.Errorf("got %+v, %v", doc, err)
	}
	_, err = Parse("---\nname: a\n", nil)
	fixture.Contains(t, fmt.Sprint(err), "not closed")
	_, err = Parse("---\n"+strings.Repeat("a: b\n", maxSize)+"---\n", nil)
	fixture.Contains(t, fmt.Sprint(err), "64 KiB")
}

func TestLimits(t *testing.T) {
	bomb := []string{"a0: &a0 [x, x]"}
	for i := range 30 {
		bomb = append(bomb, fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]", i+1, i))
	}
	for front, want := range map[string]string{
		strings.Join(bomb, "\n") + "\ntools: *a30":       "counting aliases",
		"tools: " + strings.Repeat("[", 1000):            "nested",
		"tools:\n" + strings.Repeat("- ", 20000):         "nested",
		"tools: {" + strings.Repeat("a: b,", 5000) + "}": "already defined",
	} {
		doc := parse(t, front+"\nname: kept")
		fixture.Contains(t, strings.Join(doc.Warnings, "\n"), want)
		if !doc.Broken("tools") || doc.Text("name") != "kept" {
			t.Errorf("%s: tools must be broken, and the name kept", want)
		}
	}
}

// TestSamples holds the reader to the YAML library on public files that both can read.
func TestSamples(t *testing.T) {
	dir, samples := sampletest.Load(t)
	for _, s := range samples {
		source, _ := textfile.Read(filepath.Join(dir, s.Path))
		checkSample(t, s.Path, source, s.DescriptionPrefix)
	}
}

// TestTypicalFiles is TestSamples for the shapes that public files have most often.
func TestTypicalFiles(t *testing.T) {
	for front, description := range map[string]string{
		"name: a\ndescription: Fixes #12\ntools: Read, Grep\nmodel: sonnet":                   "Fixes #12",
		"description: Use when: tests fail\ncolor: red":                                       "Use when: tests fail",
		"description: 'It''s quoted'\ntools: ['search', \"edit/editFiles\"]":                  "It's quoted",
		"description: >\n  Two\n  lines.\nmetadata:\n  version: 1.10\n  tags:\n  - a\n  - b":  "Two lines.",
		"description: Plans.\ntools:\n  [\n    'a',\n    'b',\n  ]\nhandoffs:\n  - label: Go": "Plans.",
	} {
		checkSample(t, front, "---\n"+front+"\n---\n", description)
	}
}

// checkSample checks how the description starts and, if the front matter is valid YAML, that every
// other key has the value that the YAML library gives it.
func checkSample(t *testing.T, name, source, descriptionPrefix string) {
	t.Helper()
	doc, err := Parse(source, known)
	if got := doc.Text("description"); !strings.HasPrefix(got, text.OneLine(literalBreaks.Replace(descriptionPrefix))) {
		t.Errorf("%s: got %.60q, %v; want %q", name, got, err, descriptionPrefix)
	}
	front, _, _ := cutBlock(source)
	strict, err := yamltree.Parse(name, front.text)
	if err != nil {
		return
	}
	for _, f := range strict.Fields {
		key := canonical(f.Key, known)
		if got := doc.Node(key); key != "description" && (got == nil || show(got) != show(f.Value)) {
			t.Errorf("%s: %s is %q, want %s", name, key, doc.Text(key), show(f.Value))
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, tt := range oddities {
		f.Add(tt.front)
	}
	f.Fuzz(func(t *testing.T, front string) {
		doc, err := Parse("---\n"+front+"\ntools: Read\n---\n", known)
		for _, key := range doc.Keys() {
			if doc.Node(key) == nil {
				t.Errorf("%q has no value", key)
			}
			_, _, _ = doc.Text(key), doc.List(key), doc.Tools(key)
		}
		if err == nil && !strings.Contains(front, "---") && !strings.Contains(front, "{") && !doc.Has("tools") {
			t.Error("the text above tools swallowed it")
		}
	})
}
