package items

import (
	"path/filepath"
	"strings"
	"testing"
)

var lists = []struct{ ext, data, template, want, notice string }{
	{"", "./a.go\r\n\r\n \"src\\new.go\" \ra.go\n", "{item}", "a.go|src/new.go", "line 4"},
	{"", "\"src\\new.go\"\n\"say \\\"hi\\\"\"\n", "{item}", `src/new.go|say "hi"`, ""},
	{"", "a.go\x00./src/a.go\x00", "{item}", "a.go|src/a.go", ""},
	{"", "Fix this, then that\nAdd one, then two\n", "{item}", "Fix this, then that|Add one, then two", ""},
	{"", "[bug] x\n{a,b}\n", "{item} {itme}", "[bug] x {itme}|{a,b} {itme}", "Did you mean {item}"},
	{"", "id,title\n1,x\n", "{item}", "id,title|1,x", "whole line"},
	{"", "id,title\n1,x\n", "{item}:{title}", "1:x", ""},
	{"", "path\na.go\nsrc/gone.go\n", "{item}", "a.go|src/gone.go", "no file"},
	{"", "Plan, 2024\n\n File ;Old Name\n.\\a.go;café, x\n;\nsrc/a.go\n", "{file}:{old_name}", "a.go:café, x|src/a.go:", "Line 3"},
	{".csv", "item\na\ncaf\xe9\n", "", "error: l.csv: not valid UTF-8 at line 3; save it as UTF-8", ""},
	{"", "a\r\n\x95\x5c\x8e\xa6\r\n", "", "error: --items -: not valid UTF-8 at line 2; save it as UTF-8", ""},
	{".csv", "\xff\xfei\x00t\x00e\x00m\x00\n\x00\xe9\x00", "{item}", "é", ""},
	{".csv", "\ufeffsep=;\nn;path\n1;a.go\n2;a.go\n2;./a.go;\n", "{item}:{n}", "a.go:1|a.go:2", "twice"},
	{".csv", "item\nFix a, b\n\"c, d\"\n", "{item}", "Fix a, b|c, d", ""},
	{".csv", "a.go\nsrc/a.go\n", "{item}", "a.go|src/a.go", ""},
	{".csv", "name,kind\nx,file\n", "{item}", "x", "Line 1"},
	{".csv", "item,v\n\"a\" , b\nc,\"x\ny\"\nd,5\" disk\n", "{item}:{v}", "a:b|c:x\ny|d:5\" disk", ""},
	{".tsv", "item\tu\tv\na\t\t\"b\" c\n", "{u}:{v}", `:"b" c`, ""},
	{".csv", "item,v\n\na,b,c\n", "", "error: line 3 has 3 cells", ""},
	{".csv", "item,v\na,\"b\nc,d\n", "", "error: line 2 has a quote", ""},
	{".csv", "file,File\na,b\n", "", "error: two columns", ""},
	{"", "```csv\nfile,v\ncafe\u0301.md,1\n```\n", "{item}:{v}", "café.md:1", ""},
	{"", "file,v\na.go,1\x00\n", "", "error: line 2 holds a NUL", ""},
	{"", "// exported\n{\"a\":1}\n", "", "error: line 1 is not valid JSON", ""},
	{".csv", "", "", "", ""},
	{"", "{\"n\":1.50,\"File\":\"./a.go\"}\n\"b\"\n", "{item}:{n}", `error: line 2 has no "n"`, ""},
	{"", "{\"n\":1.50,\"File\":\"./a.go\"}\n{\"file\":\"b\",\"n\":\"\"}\n", "{item}:{n}", "a.go:1.50|b:", "is empty (line 2)"},
	{".jsonl", "{\"file\":\"a.go\",\"old\":\"x\"}\n{\"old\":\"y\"}\n", "{old}", `error: line 2 has no "file"`, ""},
	{".jsonl", "{\"file\":\"a.go\"}\n{\"file\":\"b\",\"Old\":\"y\"}\n", "{old}", `error: line 1 has no "old"`, ""},
	{".jsonl", "{\"file\":\"a.go\",\"unused\":1}\n\"b\"\n", "{item}", "a.go|b", ""},

	{".csv", "old,new\n\" a \", \" \"\na,  b \n\"x\ny\",\" z\"\n", "<{old}><{new}>", "< a >< >|<a><b>|<x\ny>< z>", ""},
	{".csv", "\" file \",v\n\" a.go \" ,\" b\" \n\" c\",d\n", "<{item}><{v}>", "<a.go>< b>|< c><d>", ""},

	{".json", `{"a.go":"x","src/a.go":"y","src/new.go":3}`, "{item}:{value}", "a.go:x|src/a.go:y|src/new.go:3", "read as a map"},
	{"", `{"a.go":{"old":"x"},"b.go":{"old":"y"}}`, "{item}:{old}", "a.go:x|b.go:y", ""},
	{".json", "\n{\n\"a.go\":{\"old\":\"x\"},\n\"b.go\":{}}", "{old}", `error: line 4 has no "old"`, ""},
	{".json", "{\n\"a.go\":1,\n}", "", "error: line 3 is not valid JSON", ""},
	{".json", `{"foo":"bar","baz":"qux"}`, "{old} {new}", "error: write an array", ""},
	{".jsonl", `{"id":"1","title":"x"}`, "{item}", "1", ""},

	{".csv", "file,lines\na.go,1\nSubtotal,1\nsrc/a.go,2\nTotal,\"1,003\"\n", "{item}", "a.go|src/a.go", "(line 3, 5)"},
	{".csv", "name,n\nx,1\nTOTAL:,1\n", "{name}", "x", "a total"},
	{".csv", "old,new\nx,y\nTotal,Amount\n", "{old}", "x|Total", ""},
	{"", "Add\nTotal\nprice\ntotal\n", "{item}", "Add|Total|price|total", ""},
	{"", "Files to do:\n# later\na.go\n(1 row)\n", "{item}", "a.go", "(line 1, 2, 4)"},

	{".md", "# Plan\n\nDo these.\n\n- a.go\n* [ ] `src/a.go`\n- [x] café.md\n1. Rest\n   - [new](src/new.go)\n   - **src/gen/z.go**\n", "{item}", "a.go|src/a.go|src/new.go|src/gen/z.go", "ticked"},
	{"", "- Fix a, b\n  - and c\n- `Foo`\n", "{item}", "Fix a, b\n  - and c|Foo", ""},
	{"", "- [ ] `a.go` - careful\n  here\n- **src/a.go**: x\n- [n](src/new.go) (y)\n- a.go: z\n- `Foo` - w\n", "{item}={" + RemarkColumn + "}",
		"a.go=careful\n  here|src/a.go=x|src/new.go=(y)|a.go=z|`Foo` - w={" + RemarkColumn + "}", ""},
	{"", "-n\n- x\ny\n", "{item}", "-n|- x|y", ""},
	{".md", "Plan\n\n| File | Old |\n|---|:-:|\n| `a.go` | a\\|b |\n| **Total** | 1 |\n", "{item}:{old}", "a.go:a|b", "around the list's table"},
	{".yaml", "- file: a.go\n  old: x\n", "{old}", "error: line 1 is a YAML mapping", ""},
	{"", "[\n{\"z\":\"x\",\"a\":[1, 2]},\n{\"a\":null,\"z\":\"y\"}]", "{item}:{a}", "x:[1,2]|y:", ""},
	{"", `{"":1, " z\u00e9 " : "x\\","a":"}","a":{"b":"\"]"}}`, "{item}:{zé}:{a}", `x\:x\:{"b":"\"]"}`, ""},
	{".jsonl", "\"a\"\n\n{b}\n", "", "error: line 3", ""},
	{".json", "[\"a\"", "", "error: line 1", ""},
	{".json", `{"items":["a"]}`, "", "error: only the array", ""},
	{".xlsx", "PK\x03\x04\x00", "", "error: save the sheet as CSV", ""},
	{"", "\x7fELF\x02\x00\x00\x00", "", "error: not a text file", ""},
}

func TestLists(t *testing.T) {
	dir := sample(t)
	for _, c := range lists {
		src := Source{Dir: dir, List: "-", Stdin: strings.NewReader(c.data), Templates: []string{c.template}}
		if c.ext != "" {
			src.List = filepath.Join(tree(t, map[string]string{"l" + c.ext: c.data}), "l"+c.ext)
		}
		items, notices, err := Load(t.Context(), src)
		expect(t, c.data, show(items, c.template), err, c.want)
		if !strings.Contains(strings.Join(notices, "\n"), c.notice) {
			t.Errorf("%q: notices %q lack %q", c.data, notices, c.notice)
		}
	}
}

func FuzzList(f *testing.F) {
	for _, c := range lists {
		f.Add(c.ext, []byte(c.data), c.template)
	}
	p, err := openProject(sample(f))
	if err != nil {
		f.Fatal(err)
	}
	defer p.root.Close()
	f.Fuzz(func(t *testing.T, ext string, data []byte, template string) {
		l := &loader{project: p, words: templateWords([]string{template})}
		items, _ := l.parseList(t.Context(), ext, data)
		seen := map[string]bool{"": true}
		for _, item := range items {
			if seen[item.Name] || item.Expand("{item}") == "" {
				t.Fatalf("%+v has no name of its own", item)
			}
			seen[item.Name] = true
		}
	})
}
