//go:build unix

package tools

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/muster/muster/internal/text"
)

func TestEdit(t *testing.T) {
	for name, c := range map[string]struct{ file, from, to, want string }{
		"plain":             {"a b c\n", "b", "x", "a x c\n"},
		"no final newline":  {"a\nb", "b", "x\ny", "a\nx\ny"},
		"crlf":              {"a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", "a\r\nx\r\ny\r\nc\r\n"},
		"crlf in arguments": {"a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"},
		"cr":                {"a\rb\r", "a\nb", "a\nx\nb", "a\rx\rb\r"},
		"mixed ends":        {"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nB\nc\nD", "A\r\nB\nc\r\nD\n"},
		"bom":               {"\uFEFFa\n", "a", "x", "\uFEFFx\n"},
		"utf-16":            {utf16("a\r\nb\r\n"), "b", "é\n😀", utf16("a\r\né\r\n😀\r\n")},
		"invalid utf-16":    {utf16("a\r\nb\r\n") + "\x00\xd8z", "b", "x\ny", utf16("a\r\nx\r\ny\r\n") + "\x00\xd8z"},
		"latin-1":           {"caf\xe9 \x81\n", "caf\uFFFD", "th\uFFFD", "th\xe9 \x81\n"},
		"stray byte":        {"é ü \xff a\n", "ü \uFFFD a", "ü \uFFFD b", "é ü \xff b\n"},
		"literal U+FFFD":    {"\uFFFD a\n", "a", "é", "\uFFFD é\n"},
		"shared lead byte":  {"é\n", "é", "è", "è\n"},
		"exact wins":        {"\ta\n  a\n", "  a", "  b", "\ta\n  b\n"},

		"trailing space":   {"a  \nb\t\nc\n", "a\nb\n", "a\nx\n", "a  \nx\nc\n"},
		"spaces for tabs":  {"f {\n\tif {\n\t\ta\n\t}\n}\n", "    if {\n        a\n    }", "    if {\n        for {\n            a\n        }\n    }", "f {\n\tif {\n\t\tfor {\n\t\t\ta\n\t\t}\n\t}\n}\n"},
		"tabs for spaces":  {"f:\n  a\n", "\ta", "\tif:\n\t\ta", "f:\n  if:\n    a\n"},
		"two for four":     {"f:\n    a\n    b\n", "  a\n  b", "  if:\n    a\n  b", "f:\n    if:\n        a\n    b\n"},
		"dedented":         {"c:\n    f:\n        a\n", "f:\n    a", "f:\n    a\n\ng:\n    b", "c:\n    f:\n        a\n\n    g:\n        b\n"},
		"shallower":        {"f {\n\tg {\n\t\ta\n", "        a", "        a\n    }\n}", "f {\n\tg {\n\t\ta\n\t}\n}\n"},
		"first line bare":  {"f {\n\ta\n\tb\n}\n", "a\n    b", "x\n    y\n    z\n}\ng {", "f {\n\tx\n\ty\n\tz\n}\ng {\n}\n"},
		"flat replacement": {"if {\n\ta\n}\n", "if {\na\n}", "if {\nb\n}", "if {\n\tb\n}\n"},
		"inside lines":     {"x = f(a,\n\tb) + 1\n", "f(a,\n    b)", "g(a,\n    c)", "x = g(a,\n\tc) + 1\n"},
		"padding":          {"a\n\tb\nc", "\n  b\n\n", "\n  x\n\n", "a\n\tx\nc"},
		"delete":           {"a\n\tb\n\nc\n", "  b\n\n", "", "a\nc\n"},
		"delete the last":  {"a\n\tb", "  b\n", "", "a"},
		"numbers in both":  {"a\n\tb\n\nc\n", "2\t\tb\n3\n4\tc", "2\t\tx\n\ty\n3\t\n4\tc", "a\n\tx\n\ty\n\nc\n"},
		"numbers in old":   {"a\nb\n", "     2→b", "404: x", "a\n404: x\n"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, files{"f": c.file})
			if !a.says("edit", change("f", c.from, c.to), "", "Edited f at line").Changed {
				t.Error("not reported as a change")
			}
			a.holds("f", c.want)
		})
	}
}

func TestEditRefusals(t *testing.T) {
	const source = "package p\n\nfunc add(a, b int) int {\n\treturn a + b\n}\n\nfunc other() {}\n"
	for name, c := range map[string]struct{ file, from, to, fault, hint string }{
		"several":         {"a\nb\na\n", "a", "x", faultAmbiguous, "lines 1, 3."},
		"many":            {strings.Repeat("a\n", 50), "a", "x", faultAmbiguous, "9, 10 and more"},
		"overlapping":     {"a\na\na\n", "a\na", "x", faultAmbiguous, "lines 1, 2."},
		"several loosely": {"\ta\nb\n\t\ta\n", "  a", "x", faultAmbiguous, "lines 1, 3."},
		"near":            {source, "func add(x, y int) int {\n\treturn x + y", "", faultNoMatch, "3\tfunc add(a, b int) int {\n4\t\treturn a + b"},
		"far":             {source, "nothing like it", "", faultNoMatch, "what the file holds:\n1\tpackage p"},
		"done already":    {source, "return a - b", "return a + b", faultNoMatch, "at line 4, so"},
		"other nesting":   {"if x:\n  a\n  b\n", "if x:\n  a\nb", "if x:\n  a\nb\nc", faultNoMatch, "3\t  b"},
		"numbered data":   {"6\tfoo\n", "5\tfoo", "5\tbar", faultNoMatch, ""},
		"only blanks":     {"a\n\nb\n", " \n", "x", faultNoMatch, ""},
		"same":            {"a", "a", "a", faultNoChange, ""},
		"same loosely":    {"\ta\n", "  a", "  a ", faultNoChange, "1\t\ta"},
		"empty":           {"a", "", "x", faultArguments, "use write"},
		"binary":          {"a\x00\x00", "a", "x", faultBinary, ""},
		"unrepresentable": {"\xe9 a\n", "a", "→", faultEncoding, "→"},
		"repetitive":      {strings.Repeat("a\n", 200_000), strings.Repeat(" a\n", 20_000) + "b", "", faultNoMatch, "For the rest"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, files{"f": c.file})
			a.says("edit", change("f", c.from, c.to), c.fault, c.hint)
			a.holds("f", c.file)
		})
	}
}

func TestReplaceAll(t *testing.T) {
	a := newAgent(t, files{"f": "aaa\r\naa\n"})
	in := change("f", "aa", "x\naa")
	in["replace_all"] = true
	a.gives("edit", in, "Edited f in 2 places.")
	a.holds("f", "x\r\naaa\r\nx\naa\n")
}

func TestEditKeepsEveryOtherByte(t *testing.T) {
	a := newAgent(t, nil)
	pieces := rapid.SliceOf(rapid.SampledFrom([]string{"a", " ", "\t", "\n", "\r\n", "\r", "é", "\xe9", "\xff", "\x81", "😀"}))
	rapid.Check(t, func(t *rapid.T) {
		before, after := strings.Join(pieces.Draw(t, "before"), ""), strings.Join(pieces.Draw(t, "after"), "")
		a.create(a.root, files{"f": before + "OLD" + after})
		a.says("edit", change("f", "OLD", "newer"), "")
		a.holds("f", before+"newer"+after)
	})
}

// However a model indents, a loose edit must give what the exact one would.
func TestLooseEditTakesTheFilesStyle(t *testing.T) {
	unit := rapid.SampledFrom([]string{"\t", "  ", "    "})
	rapid.Check(t, func(t *rapid.T) {
		file, model, base := unit.Draw(t, "file"), unit.Draw(t, "model"), rapid.IntRange(0, 2).Draw(t, "base")
		depths := rapid.SliceOfN(rapid.IntRange(0, 3), 1, 6).Draw(t, "depths")
		render := func(unit string, base int, word string, depths ...int) (s string) {
			for _, d := range depths {
				s += strings.Repeat(unit, base+d) + word + "\n"
			}
			return s
		}
		head := render(file, 0, "head", 0, 1, 2)
		doc := head + render(file, base, "old", 0, 1)
		shift := rapid.IntRange(0, 2).Draw(t, "shift")
		if shift == 0 && model == strings.Repeat(file, base+1) {
			t.Skip("this is also an exact quote that starts at the first word")
		}
		edits, _, err := planEdit(doc, editArgs{Old: render(model, shift, "old ", 0, 1), New: render(model, shift, "new", depths...)})
		if err != nil {
			t.Fatal(err)
		}
		if got, want := apply(doc, edits), head+render(file, base, "new", depths...); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func apply(doc string, edits []text.Edit) string {
	return string(text.Format{}.Splice([]byte(doc), edits))
}

func TestDifferencesOfLongTexts(t *testing.T) {
	lines := rapid.SliceOfN(rapid.SampledFrom([]string{"a\n", "b\n", "é\n", "è\n", "\n", "c"}), 150, 400)
	rapid.Check(t, func(t *rapid.T) {
		before, after := strings.Join(lines.Draw(t, "before"), ""), strings.Join(lines.Draw(t, "after"), "")
		if got := apply(before, differences(before, after)); got != after {
			t.Fatalf("got %q", got)
		}
	})
}

func FuzzPlanEdit(f *testing.F) {
	f.Add("f {\n\ta é\n}\n", "f {\n  a é", "g {\n  a è\n    b", false)
	f.Add("a\nb\n", "1\ta\n2\tb", "1\tc", false)
	f.Add("aaa", "a", "", true)
	f.Fuzz(func(t *testing.T, doc, from, to string, all bool) {
		invalid := func(s string) bool { return !utf8.ValidString(s) || strings.ContainsAny(s, "\r\uFEFF") }
		if from == "" || from == to || slices.ContainsFunc([]string{doc, from, to}, invalid) {
			return
		}
		edits, _, err := planEdit(doc, editArgs{Old: from, New: to, ReplaceAll: all})
		if err != nil {
			return
		}
		squeeze := strings.NewReplacer(" ", "", "\t", "", "\n", "").Replace
		_, _, numbered := stripNumbers(from, to)
		switch got := apply(doc, edits); {
		case got == doc:
			t.Error("nothing changed")
		case strings.Contains(doc, from):
			if got != strings.ReplaceAll(doc, from, to) {
				t.Errorf("got %q", got)
			}
		case !numbered && len(squeeze(got)) != len(squeeze(doc))-len(squeeze(from))+len(squeeze(to)):
			t.Errorf("more than white space was forgiven: %q", got)
		}
	})
}
