package erased

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster/muster/internal/workspace/gitstore"
)

func lines(words string) string { return strings.ReplaceAll(words, " ", "\n") + "\n" }

func TestRestore(t *testing.T) {
	conflict := func(line string) string {
		return strings.Join([]string{gitstore.OthersMarker, line, gitstore.Divider, gitstore.YoursMarker}, "\n") + "\n"
	}
	for name, c := range map[string]struct {
		others, repair, want string
		mayReplace           bool
	}{
		"kept":                   {others: "a X b c d", repair: "a X b c D", want: lines("a X b c D")},
		"an addition dropped":    {others: "a X b c d", repair: "a b c D", want: lines("a X b c D")},
		"a removal undone":       {others: "b c d", repair: "a b c D", want: lines("b c D")},
		"a change undone":        {others: "X b c d", repair: "a b c D E", want: lines("X b c D E")},
		"moved":                  {others: "a X b c d", repair: "a b c d X", want: lines("a b c d X")},
		"disputed":               {others: "a disputed b c d", repair: "a b c D", want: lines("a b c D")},
		"replaced":               {others: "a X b c d", repair: "a Y b c d", want: lines("a Y") + conflict("X") + lines("b c d")},
		"replaced for a reason":  {others: "a X b c d", repair: "a Y b c d", want: lines("a Y b c d"), mayReplace: true},
		"dropped beside an edit": {others: "a X b c d", repair: "a B c d", want: lines("a B") + conflict("X") + lines("c d"), mayReplace: true},
	} {
		disputed := func(line string) bool { return line == "disputed\n" }
		got := Restore(File{Base: lines("a b c d"), Others: lines(c.others), Repair: lines(c.repair), Disputed: disputed, MayReplace: c.mayReplace})
		if got.Text != c.want {
			t.Errorf("%s: got %q, want %q", name, got.Text, c.want)
		}
	}
}

func TestNoNewLineOfEitherSideIsLost(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func(name string, words ...string) string {
			return lines(strings.Join(rapid.SliceOf(rapid.SampledFrom(words)).Draw(t, name), " "))
		}
		f := File{
			Base:     draw("base", "a", "b", "c", ""),
			Others:   draw("others", "a", "b", "c", "", "X"),
			Repair:   draw("repair", "a", "b", "c", "", "Y"),
			Disputed: func(string) bool { return false },
		}
		got := Restore(f).Text
		if strings.Count(got, "X") != strings.Count(f.Others, "X") || strings.Count(got, "Y") != strings.Count(f.Repair, "Y") {
			t.Fatalf("got %q", got)
		}
	})
}
