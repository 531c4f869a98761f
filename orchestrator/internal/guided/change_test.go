package guided

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// describe returns the calls that a reply becomes, one to a line. Here, ~ stands for a backtick.
func describe(c change, reply string, cut bool) string {
	var lines []string
	for _, call := range c.calls(strings.ReplaceAll(reply, "~", "`"), cut) {
		if call.Malformed != "" {
			return "refused"
		}
		lines = append(lines, strings.ReplaceAll(string(call.Args), "`", "~"))
	}
	return strings.Join(lines, "\n")
}

func rewriting(path, content string) change { return change{old: file{path, content}, exists: true} }

func written(path, content string) string {
	return fmt.Sprintf(`{"content":%q,"create":false,"path":%q}`, content, path)
}

func numbered(from, to int) string {
	var lines strings.Builder
	for i := from; i <= to; i++ {
		fmt.Fprintf(&lines, "line %d\n", i)
	}
	return lines.String()
}

func TestRepliesBecomeCalls(t *testing.T) {
	short := rewriting("src/a.py", "x = 1\n")
	twelve := rewriting("a.py", numbered(1, 12))
	readme := rewriting("README.md", "# Old\n")
	again := twelve
	again.retry = true
	afterMove := twelve
	afterMove.written = []file{{"b.py", numbered(3, 12)}}
	twin := rewriting("b.py", "x = 1\n")
	twin.written = []file{{"a.py", "x = 2\n"}}
	notes := rewriting("notes.txt", "old\n")
	notes.shown = view{files: []file{{"a.py", "x = 1\n"}}}

	for name, c := range map[string]struct {
		change      change
		reply, want string
	}{
		"as asked":             {short, "~~~py\nx = 2\n~~~", written("src/a.py", "x = 2\n")},
		"ended by the server":  {short, "src/a.py\n~~~\nx = 2", written("src/a.py", "x = 2\n")},
		"named in a comment":   {short, "~~~py\n# src/a.py\nx = 2\n~~~", written("src/a.py", "x = 2\n")},
		"a command after it":   {short, "~~~py\nx = 2\n~~~\nRun a.py:\n~~~sh\npython a.py\n~~~", written("src/a.py", "x = 2\n")},
		"ordinary words":       {short, "~~~\nexisting = load(file)\n~~~", written("src/a.py", "existing = load(file)\n")},
		"as it was":            {short, "~~~\nx = 1\n~~~", ""},
		"only prose":           {short, "It is fixed.", "refused"},
		"only a remark":        {short, "~~~\n# no changes needed\n~~~", "refused"},
		"empty":                {short, "~~~\n~~~", "refused"},
		"a fence in code":      {short, "~~~\nx = '''\n~~~sh\nrun\n~~~\n'''\n~~~", "refused"},
		"an elision":           {twelve, "~~~\n" + numbered(1, 11) + "# ... the rest\n~~~", "refused"},
		"a fragment":           {again, "~~~\nline 3, changed\n~~~", "refused"},
		"a third is gone":      {twelve, "~~~\n" + numbered(5, 12) + "~~~", "refused"},
		"and gone again":       {again, "~~~\n" + numbered(5, 12) + "~~~", written("a.py", numbered(5, 12))},
		"lines that moved":     {afterMove, "~~~\n" + numbered(1, 2) + "~~~", written("a.py", numbered(1, 2))},
		"the last file again":  {afterMove, "~~~\n" + numbered(3, 12) + "~~~", "refused"},
		"fences inside":        {readme, "~~~md\n# New\n~~~\nrun\n~~~\nEnd\n~~~", written("README.md", "# New\n~~~\nrun\n~~~\nEnd\n")},
		"in a longer fence":    {readme, "~~~~\n# New\n~~~\nrun\n~~~\n~~~~", written("README.md", "# New\n~~~\nrun\n~~~\n")},
		"fences with no outer": {readme, "# New\n~~~\nrun\n~~~\nEnd\n", "refused"},
		"under another's path": {notes, "a.py\n~~~\nx = 2\n~~~", "refused"},
		"a twin, by its path":  {twin, "b.py\n~~~\nx = 2\n~~~", written("b.py", "x = 2\n")},
		"dots for code":        {twelve, "~~~\n" + numbered(1, 10) + "...\n~~~", "refused"},
		"dots as code":         {short, "~~~\nx = 1\n...\n~~~", written("src/a.py", "x = 1\n...\n")},
		"a remark for code":    {twelve, "~~~\n" + numbered(1, 10) + "# 11 and 12 as before\n~~~", "refused"},
	} {
		if diff := cmp.Diff(c.want, describe(c.change, c.reply, false)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
	if got := describe(short, "~~~\nx =", true); got != "refused" {
		t.Errorf("a file that was cut off became %s", got)
	}
}

func FuzzReply(f *testing.F) {
	f.Add("a.py\n```python\n# a.py\nx = 2\n```\n", false, false)
	f.Add("````\n# Title\n{\"names\": [\"a.x()\"]}\n", false, true)
	f.Fuzz(func(t *testing.T, reply string, cut, nests bool) {
		content, _ := parseBlock(reply, cut, nests)
		if !strings.Contains(reply+"\n", content) {
			t.Errorf("the block %q is not in the reply", content)
		}
		files, _ := parseFiles(reply)
		for _, f := range files {
			if f.path == "" || !strings.Contains(reply, f.content) {
				t.Errorf("the file %q is not in the reply", f)
			}
		}
		for _, name := range parsePlaces(reply).Names {
			findSections(file{"a.py", reply}, name, "")
		}
		for _, s := range findSections(file{"a.py", reply}, "x", "") {
			old, _ := s.edit(content, cut)
			if !strings.Contains(reply, old) {
				t.Errorf("the section %q is not in the file", old)
			}
		}
	})
}
