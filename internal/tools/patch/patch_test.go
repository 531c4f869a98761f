package patch

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const sample = `*** Begin Patch
*** Add File: a b.txt
+one
+
*** Delete File: old
*** Update File: c
*** Move to: d
@@ class A
@@ def f():
 kept

-x
+y

@@ -1,2 +1,2 @@
 *** End Patch
+z
*** End of File
*** End Patch`

func TestParse(t *testing.T) {
	want := []Section{
		{Kind: Add, Path: "a b.txt", Content: "one\n\n"},
		{Kind: Delete, Path: "old"},
		{Kind: Update, Path: "c", MoveTo: "d", Chunks: []Chunk{
			{Anchors: []string{"class A", "def f():"}, Old: []string{"kept", "", "x"}, New: []string{"kept", "", "y"}},
			{Old: []string{"*** End Patch"}, New: []string{"*** End Patch", "z"}, AtEnd: true},
		}},
	}
	for _, source := range []string{
		sample, "\n" + sample + "\n", strings.ReplaceAll(sample, "\n", "\r\n"),
		"<<'EOF'\n" + sample + "\nEOF\n", "apply_patch <<PATCH\n" + sample + "\nPATCH", "```diff\n" + sample + "\n```",
	} {
		got, err := Parse(source)
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%.30q: %v\n%s", source, err, diff)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	around := func(body string) string { return begin + "\n" + body + "\n" + end }
	for source, want := range map[string]string{
		"":                                      "must begin",
		strings.TrimSuffix(sample, end):         "must end",
		"<<EOF\n" + sample + "\nEOF\ngo test":   "call of its own",
		around(""):                              "names no file",
		around("--- a\n+++ b"):                  "does not name",
		around("*** Add File: a\ntext"):         "start with +",
		around("*** Update File: a"):            "no lines",
		around("*** Update File: a\n@@\ntext"):  "a space, - or +",
		around("*** Delete File: a\n-its line"): "no lines may follow",
	} {
		if _, err := Parse(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", source, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, source string) {
		sections, err := Parse(source)
		if (err == nil) == (len(sections) == 0) {
			t.Errorf("got %v and %v", sections, err)
		}
	})
}
