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
		{goFile, "x", "var x = 1"},
		{file{"a.c", "int f(void);\nint f(void)\n{\n  return 1;\n}\n"}, "f", "int f(void)\n{\n  return 1;\n}\n"},
		{file{"a.md", "# Tool\n## Use\n\nRun it.\n\nStop it.\n\n## More\n"}, "Use", "## Use\n\nRun it.\n\nStop it.\n"},
	} {
		found, _ := findSection(c.file, bareName(c.name))
		if diff := cmp.Diff(c.want, found.text()); diff != "" {
			t.Errorf("%s in %s (-want +got):\n%s", c.name, c.file.path, diff)
		}
	}
}

func TestRepliesBecomeEditsOfOneSection(t *testing.T) {
	const size = "    @property\n    def size(self):\n        return 1\n"
	changed := strings.Replace(pythonFile, "return 1", "return 2", 1)
	added := strings.Replace(pythonFile, size, size+"\n    def lock(self):\n        pass\n", 1)
	for name, c := range map[string]struct{ target, code, want string }{
		"at the margin":    {"size", "@property\ndef size(self):\n    return 2\n", changed},
		"indented":         {"size", "    @property\n    def size(self):\n        return 2\n", changed},
		"as it was":        {"size", size, pythonFile},
		"a new one":        {"lock", "def lock(self):\n    pass\n", added},
		"inside its class": {"lock", "class Door:\n    def lock(self):\n        pass\n", "refused"},
		"with its sibling": {"lock", "def size(self):\n    return 1\ndef lock(self):\n    pass\n", "refused"},
		"another instead":  {"size", "def other(self):\n    pass\n", "refused"},
		"an elision":       {"size", "def size(self):\n    # ... as before\n", "refused"},
		"a fragment":       {"floor", "return floor(x)\n", "refused"},
		"nothing new":      {"lock", "", "refused"},
	} {
		old := file{"a.py", pythonFile}
		next, _ := places{Names: []string{c.target}, Sibling: "size"}.target(old, 0)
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
	s, _ := findSection(file{"a.py", content}, "limit")
	old, _ := s.edit("limit = 2\n", false)
	if strings.Count(content, old) != 1 {
		t.Errorf("%q is not unique", old)
	}
}
