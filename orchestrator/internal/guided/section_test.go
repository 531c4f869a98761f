package guided

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const pythonFile = `from math import floor as _floor

LIMIT = 3

# Rounds down, as floor does.
def floor(
    x,
):
    if x > LIMIT:
        return LIMIT

    return _floor(x)

class Door:
    def shut(self):
        if self.size():
            pass

    @property
    def size(self):
        return 1
`

func TestSectionsAreFoundByName(t *testing.T) {
	goFile := file{"a.go", "import (\n\t\"io\"\n)\n\nfunc use() {\n\tif Open() {\n\t\treturn\n\t}\n}\n\n// Open opens.\nfunc (d Door) Open() bool {\n\treturn true\n}\nvar x = 1"}
	twins := file{"a.go", "type Gate int\nfunc (d Door) Open() {}\nfunc (w Window) Open() {}\n"}
	yaml := file{"a.yml", "web:\n  image: a\ndb:\n  image: b\nsteps:\n- run: a\n- run: b\nstart: 1\nend: 5\n"}
	const odd = "func f() {\n\tx := `\ntext\n`\nloop:\n// aside\n\treturn helper(x)\n}\n"
	python := file{"a.py", pythonFile}
	for _, c := range []struct {
		file       file
		name, want string
	}{
		{python, "floor", "# Rounds down, as floor does.\ndef floor(\n    x,\n):\n    if x > LIMIT:\n        return LIMIT\n\n    return _floor(x)\n"},
		{python, "Door.size()", "@property\ndef size(self):\n    return 1\n"},
		{python, "LIMIT", "LIMIT = 3\n"},
		{python, "import", "from math import floor as _floor\n"},
		{python, "flo", ""},
		{python, "", ""},
		{goFile, "(d Door) Open()", "// Open opens.\nfunc (d Door) Open() bool {\n\treturn true\n}\n"},
		{goFile, "Open", "// Open opens.\nfunc (d Door) Open() bool {\n\treturn true\n}\n"},
		{goFile, "import", "import (\n\t\"io\"\n)\n"},
		{twins, "Window.Open", "func (w Window) Open() {}\n"},
		{twins, "Open", "func (d Door) Open() {}\nor func (w Window) Open() {}\n"},
		{twins, "Gate.Open", ""},
		{twins, "Gate", "type Gate int\n"},
		{yaml, "db.image", "image: b\n"},
		{yaml, "steps", "steps:\n- run: a\n- run: b\n"},
		{yaml, "start", "start: 1\n"},
		{file{"a.go", odd + "\n/**\n * Next.\n */\nfunc g() {}\n"}, "f", odd},
		{file{"a.go", odd}, "helper", ""},
		{goFile, "x", "var x = 1"},
		{file{"a.c", "int f(void);\nint f(void)\n{\n  return 1;\n}\n"}, "f", "int f(void)\n{\n  return 1;\n}\n"},
		{file{"a.md", "# Tool\n## Use\n\nRun it.\n\nStop it.\n\n## More\n"}, "Use", "## Use\n\nRun it.\n\nStop it.\n"},
	} {
		var found []string
		for _, s := range findSections(c.file, c.name, "") {
			found = append(found, s.text())
		}
		if diff := cmp.Diff(c.want, strings.Join(found, "or ")); diff != "" {
			t.Errorf("%s in %s (-want +got):\n%s", c.name, c.file.path, diff)
		}
	}
}

func TestRepliesBecomeEditsOfOneSection(t *testing.T) {
	const size = "    @property\n    def size(self):\n        return 1\n"
	changed := strings.Replace(pythonFile, "return 1", "return 2", 1)
	added := strings.Replace(pythonFile, size, size+"\n    def lock(self):\n        pass\n", 1)
	for name, c := range map[string]struct{ target, code, want string }{
		"at the margin":     {"size", "@property\ndef size(self):\n    return 2\n", changed},
		"indented":          {"size", "    @property\n    def size(self):\n        return 2\n", changed},
		"with no preamble":  {"size", "def size(self):\n    return 2\n", changed},
		"a lost annotation": {"size", "# Two.\ndef size(self):\n    return 2\n", "refused"},
		"as it was":         {"size", size, pythonFile},
		"a new one":         {"lock", "def lock(self):\n    pass\n", added},
		"inside its class":  {"lock", "class Door:\n    def lock(self):\n        pass\n", "refused"},
		"with its sibling":  {"lock", "def size(self):\n    return 1\ndef lock(self):\n    pass\n", "refused"},
		"another instead":   {"size", "def other(self):\n    pass\n", "refused"},
		"an elision":        {"size", "def size(self):\n    # ... as before\n", "refused"},
		"a fragment":        {"floor", "return floor(x)\n", "refused"},
		"nothing new":       {"lock", "", "refused"},
	} {
		old := file{"a.py", pythonFile}
		next, _ := places{Names: []string{c.target}, Sibling: "size"}.target(old, 0, "")
		got := pythonFile
		for _, call := range (change{old: old, exists: true, target: &next}).calls("```py\n"+c.code+"```", false) {
			var args map[string]string
			if err := json.Unmarshal(call.Args, &args); err != nil {
				t.Fatal(err)
			}
			got = strings.Replace(got, args["old_string"], args["new_string"], 1)
			if call.Malformed != "" {
				got = "refused"
			}
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAnEditOfARepeatedLineIsUnique(t *testing.T) {
	content := "    old_limit = 1\nother\nlimit = 1\n"
	s := findSections(file{"a.py", content}, "limit", "")[0]
	old, _ := s.edit("limit = 2\n", false)
	if strings.Count(content, old) != 1 {
		t.Errorf("%q is not unique", old)
	}
}

func TestAnEditMayNotBreakJSON(t *testing.T) {
	old := file{"a.json", "{\n  \"a\": 1,\n  \"b\": 2\n}\n"}
	next, _ := places{Names: []string{"a"}}.target(old, 0, "")
	c := change{old: old, exists: true, target: &next}
	for code, refused := range map[string]bool{`"a": 3,`: false, `"a": 3`: true} {
		if got := describe(c, "~~~\n"+code+"\n~~~", false); (got == "refused") != refused {
			t.Errorf("%s became %s", code, got)
		}
	}
}

func TestTextAtTheMarginOfALongStringStaysThere(t *testing.T) {
	const method = "    def usage(self):\n        return \"\"\"\nRun it.\n\"\"\"\n"
	s := findSections(file{"a.py", "class Tool:\n" + method}, "usage", "")[0]
	if diff := cmp.Diff(method, s.indented(s.text())); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
