package notebook

import (
	"strings"
	"testing"
)

func FuzzApply(f *testing.F) {
	f.Add(`{"cells":[{"cell_type":"raw","source":"[output]\n\\[cell 1: raw]"}, {"cell_type":"code","source":[],"outputs":[{"text":"a"}]}],"nbformat":4}`, "\n[cell: code]\nx\n")
	f.Add("{\r\n\t\"cells\": [],\r\n\t\"nbformat\": 4\r\n}", "[cell: markdown]\n\"\\\n")
	f.Fuzz(func(t *testing.T, file, added string) {
		n, err := Parse([]byte(file))
		if err != nil {
			return
		}
		same, err := n.Apply(n.Text())
		if err != nil || string(same) != file {
			t.Fatalf("without an edit, got %q, %v", same, err)
		}
		edited, err := n.Apply(n.Text() + added)
		if err != nil {
			return
		}
		after, err := Parse(edited)
		if err != nil || len(after.cells) < len(n.cells) {
			t.Fatalf("got %q, %v", edited, err)
		}
		if strings.Contains(added, "\n[cell: code]\n") && len(after.cells) == len(n.cells) {
			t.Fatalf("no cell was added to %q", edited)
		}
	})
}
