package text

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestClip(t *testing.T) {
	for _, c := range []struct {
		in   string
		max  int
		want string
	}{
		{"hello", 5, "hello"}, {"hello!", 5, "he…"}, {"日本語です", 10, "日本…"}, {"hello", 3, "…"}, {"hello", 2, ""}, {"", -1, ""},
	} {
		if got := Clip(c.in, c.max); got != c.want {
			t.Errorf("Clip(%q, %d) = %q, want %q", c.in, c.max, got, c.want)
		}
	}
}

func TestOneLine(t *testing.T) {
	if got := OneLine(" a\r\n\tb  c\u2028"); got != "a b c" {
		t.Errorf("got %q", got)
	}
}

func TestPrintable(t *testing.T) {
	for in, want := range map[string]string{
		"a\tb\nc":                    "a\tb\nc",
		"\x1b[1;31mred\x1b[0m\x1b(B": "red",
		"\x1b]0;title\ax":            "x",
		"\x1b]8;;url\x1b\\link":      "link",
		"\x1b]never ends\nnext":      "\nnext",
		"\u009b2Jx\u0085\x7f\r\x00":  "x",
		"a\u202eb\u2066c\u200dd\x1b": "abc\u200dd",
		"bad \xff\x9b":               "bad \uFFFD\uFFFD",
	} {
		if got := Printable(in); got != want {
			t.Errorf("Printable(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestClosest(t *testing.T) {
	options := []string{"read", "write", "grep", "max_turns", "a"}
	for word, want := range map[string]string{
		"raed": "read", "WRITE": "write", "maxturn": "max_turns", "gre": "grep", "bash": "", "b": "", "": "",
	} {
		if got := Closest(word, options); got != want {
			t.Errorf("Closest(%q) = %q, want %q", word, got, want)
		}
	}
}

func FuzzPrintable(f *testing.F) {
	f.Add("\x1b[31mé\x1b]0;x\a\u202e\xff", 4)
	f.Fuzz(func(t *testing.T, s string, n int) {
		got := Printable(s)
		control := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
		if strings.ContainsFunc(got, control) || Printable(got) != got {
			t.Errorf("Printable(%q) = %q", s, got)
		}
		if clipped := Clip(got, n); !utf8.ValidString(clipped) || len(clipped) > max(n, 0) {
			t.Errorf("Clip(%q, %d) = %q", got, n, clipped)
		}
	})
}
