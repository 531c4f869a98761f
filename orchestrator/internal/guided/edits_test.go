package guided

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var shownFiles = []file{{"src/a.py", "import os\nx = 1\n"}, {"b.md", "# Title\n"}}

// callsOf returns the calls that a reply becomes, one to a line. Here, ~~~ stands for a fence.
func callsOf(reply string, cut bool) string {
	t := &turn{Steps: &Steps{Notify: func(string) {}}}
	var lines []string
	for _, c := range t.edits(parseBlocks(strings.ReplaceAll(reply, "~~~", "```"), cut), shownFiles) {
		if c.Malformed != "" {
			lines = append(lines, "refused")
			continue
		}
		lines = append(lines, c.Name+" "+strings.ReplaceAll(string(c.Args), "```", "~~~"))
	}
	return strings.Join(lines, "\n")
}

func TestRepliesBecomeCalls(t *testing.T) {
	const rewritten = `write {"content":"import os\nx = 2\n","path":"src/a.py"}`
	const body = "import os\nx = 2\n~~~\n"
	for name, c := range map[string]struct{ reply, want string }{
		"as asked":             {"src/a.py\n~~~\n" + body, rewritten},
		"in Markdown":          {"### **`src/a.py`**:\n\n~~~python\n" + body, rewritten},
		"by its last name":     {"Here is the new a.py.\n~~~python\n" + body, rewritten},
		"with the placeholder": {"path/to/src/a.py\n~~~\n" + body, rewritten},
		"named on the fence":   {"~~~src/a.py\n" + body, rewritten},
		"named in a comment":   {"~~~python\n# src/a.py\n" + body, rewritten},
		"not named":            {"Call os.getcwd here, which gives the folder that you want.\n~~~python\n" + body, rewritten},
		"left open":            {"src/a.py\n~~~\nimport os\nx = 2", rewritten},
		"twice":                {"src/a.py\n~~~\nx = 3\n~~~\nsrc/a.py\n~~~\n" + body, rewritten},
		"repeated as it was":   {"b.md\n~~~\n# Title\n~~~\n", ""},
		"a command":            {"Then run:\n~~~sh\nmake test\n~~~\n", ""},
		"a new file":           {"c.py\n~~~\npass\n~~~\n", `write {"content":"pass\n","create":true,"path":"c.py"}`},
		"fences inside":        {"b.md\n~~~\n# Use\n~~~sh\nrun\n~~~\n~~~\n", `write {"content":"# Use\n~~~sh\nrun\n~~~\n","path":"b.md"}`},
		"a replacement": {
			"src/a.py\n~~~\n<<<<<<< SEARCH\nx = 1\n=======\nx = 2\n>>>>>>> REPLACE\n~~~\n",
			`edit {"new_string":"x = 2\n","old_string":"x = 1\n","path":"src/a.py"}`,
		},
	} {
		if diff := cmp.Diff(c.want, callsOf(c.reply, false)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAFileThatWasCutOffIsNotWritten(t *testing.T) {
	if got := callsOf("src/a.py\n~~~\nimport os\nx =", true); got != "refused" {
		t.Errorf("it became %s", got)
	}
}

func FuzzReply(f *testing.F) {
	f.Add("a.py\n```python\n# a.py\nx = 2\n```\n", false)
	f.Add("b.md\n````\n<<<<<<< OLD\n# Title\n=======\n>>>>>>> NEW\n", true)
	f.Fuzz(func(t *testing.T, reply string, cut bool) {
		for _, b := range parseBlocks(reply, cut) {
			if !strings.Contains(reply+"\n", b.content) {
				t.Errorf("the block %q is not in the reply", b.content)
			}
		}
		callsOf(reply, cut)
	})
}
