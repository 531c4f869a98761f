package publish

import (
	"maps"
	"strings"
	"testing"

	"github.com/muster/muster/internal/workspace/gitstore"
)

func FuzzACommitIsKnownByItsTrailers(f *testing.F) {
	f.Add("src/a b.go, #1 @x [skip ci]\n", "Subject\n\n> body")
	f.Add("ü", "Muster-Seal: x")
	f.Fuzz(func(t *testing.T, item, message string) {
		if item == "" {
			t.Skip()
		}
		p := &pass{Destination: &Destination{}}
		d := p.draft("tree", message, &work{item: item, digest: "d"}, "b")
		labels, _ := readLabels(d.Message)
		if len(labels) == 0 || labels[len(labels)-1] != (label{item: item, digest: "d", split: "whole", base: "b"}) {
			t.Errorf("the labels of %q are %v", d.Message, labels)
		}
		if !isSealed(gitstore.Logged{Tree: "tree", Message: d.Message}) {
			t.Errorf("%q is not sealed", d.Message)
		}
		for _, amended := range []gitstore.Logged{{Tree: "other", Message: d.Message}, {Tree: "tree", Message: "x" + d.Message}, {Tree: "tree", Message: d.Message + "more\n"}} {
			if isSealed(amended) {
				t.Errorf("%+v is sealed", amended)
			}
		}
	})
}

func FuzzABodyIsKnownByItsStamp(f *testing.F) {
	f.Add("Before\r", "after <!-- muster:end -->")
	f.Fuzz(func(t *testing.T, before, after string) {
		readBody(before + after)
		if strings.Contains(before, "muster:begin") {
			t.Skip()
		}
		want := stamp{title: "t", content: "c", items: map[string]string{itemKey(before): changeKey(&work{digest: after})}}
		got, gotBefore, gotAfter := readBody(before + "\n" + want.String() + "\n `" + sectionEnd + "`\n" + sectionEnd + after)
		if got.title != "t" || got.content != "c" || !maps.Equal(got.items, want.items) || gotBefore != before+"\n" || gotAfter != after {
			t.Errorf("read %+v between %q and %q", got, gotBefore, gotAfter)
		}
	})
}
