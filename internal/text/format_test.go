package text

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestDecodeReadsEveryFormat(t *testing.T) {
	const want = "name: café “x” \uFFFD\nsize: 3 € 😀\n"
	for _, bom := range []string{"", bomUTF8, bomUTF16LE, bomUTF16BE} {
		for _, end := range []string{"\n", "\r\n", "\r"} {
			format := Format{BOM: bom, LineEnd: end}
			data := format.Encode(want)
			if got, _ := FormatOf(data); got != format {
				t.Errorf("FormatOf = %q, want %q", got, format)
			}
			if got, err := Decode(data); got != want || err != nil {
				t.Errorf("%q: Decode = %q, %v", format, got, err)
			}
		}
	}
}

func TestDecode(t *testing.T) {
	for in, want := range map[string]string{
		"":                      "",
		"a\r\nb\rc\n":           "a\nb\nc\n",
		"\xff\xfe":              "",
		"\xff\xfe=\xd8\x00\xde": "😀",
		"\xfe\xff\x04\x34":      "д",
	} {
		if got, err := Decode([]byte(in)); got != want || err != nil {
			t.Errorf("Decode(%q) = %q, %v, want %q", in, got, err, want)
		}
	}
}

func TestDecodeNamesTheFirstInvalidLine(t *testing.T) {
	for name, c := range map[string]struct{ in, text, problem string }{
		"Windows-1252":    {"a\r\ncaf\xe9\r\n", "a\ncaf\uFFFD\n", "UTF-8 at line 2"},
		"Windows-1251":    {"\xe4\xe0\n", "\uFFFD\uFFFD\n", "UTF-8 at line 1"},
		"Shift-JIS":       {"a\rb\r\x95\x5c", "a\nb\n\uFFFD\\", "UTF-8 at line 3"},
		"GBK":             {"\n\xd6\xd0\xce\xc4", "\n\uFFFD\uFFFD\uFFFD\uFFFD", "UTF-8 at line 2"},
		"after a mark":    {"\uFEFF\uFFFD\n\xe9\n", "\uFFFD\n\uFFFD\n", "UTF-8 at line 2"},
		"cut short":       {"a\n\xef\xbf", "a\n\uFFFD", "UTF-8 at line 2"},
		"lone surrogate":  {"\xff\xfe\n\x00\x00\xd8a\x00", "\n\uFFFDa", "UTF-16 at line 2"},
		"far from a head": {strings.Repeat("é\n", 9000) + "\xe9", strings.Repeat("é\n", 9000) + "\uFFFD", "UTF-8 at line 9001"},
	} {
		got, err := Decode([]byte(c.in))
		want := "not valid " + c.problem + "; save it as UTF-8"
		if got != c.text || err == nil || err.Error() != want {
			t.Errorf("%s: got %.40q, %v, want %s", name, got, err, want)
		}
	}
}

func TestDecodeRefusesBinary(t *testing.T) {
	for _, in := range []string{
		"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR", "\x00\x00\x00\x00", "abc\x00def\x00", "\x01\x00\x02\x00",
		"\xff\xfe\x01\x00\x00\x00", strings.Repeat("a", 10_000) + "\x00",
		"a\x00\n\x00", "\xff\xfe\x00\x00a\x00\x00\x00", // UTF-16 without a mark, and UTF-32
	} {
		if _, err := Decode([]byte(in)); !errors.Is(err, ErrBinary) {
			t.Errorf("Decode(%.20q): %v", in, err)
		}
	}
}

// checkFormat holds the reader and Splice to what Decode gives. It edits from offset a to offset b.
func checkFormat(t rapid.TB, data []byte, a, b uint) {
	format, err := FormatOf(data)
	if err != nil {
		return
	}
	s := format.Decode(data)
	if !utf8.ValidString(s) {
		t.Fatalf("decoded as %q", s)
	}
	for _, r := range []io.Reader{bytes.NewReader(data), iotest.OneByteReader(bytes.NewReader(data))} {
		if got, err := io.ReadAll(format.NewReader(r)); string(got) != s || err != nil {
			t.Fatalf("the reader gave %q, %v, want %q", got, err, s)
		}
	}
	if at, err := format.FirstInvalid(iotest.OneByteReader(bytes.NewReader(data))); (at < 0) != format.Valid(data) || err != nil {
		t.Fatalf("FirstInvalid = %v, %v", at, err)
	}

	i, j := RuneStart(s, int(a%uint(len(s)+1))), RuneStart(s, int(b%uint(len(s)+1)))
	i, j = min(i, j), max(i, j)
	if same := format.Splice(data, []Edit{{i, i, ""}, {j, j, ""}}); !bytes.Equal(same, data) {
		t.Fatalf("empty edits gave %q", same)
	}
	if format.isUTF16() && len(data)%2 == 1 && i == len(s) {
		return // nothing can follow half a code unit
	}
	out := format.Splice(data, []Edit{{i, j, "<\n>"}})
	if got, want := format.Decode(out), s[:i]+"<\n>"+s[j:]; got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestSpliceAgreesWithTheDecoder(t *testing.T) {
	bom := rapid.SampledFrom([]string{"", bomUTF8, bomUTF16LE, bomUTF16BE})
	pieces := rapid.SliceOf(rapid.SampledFrom([]string{
		"a", " ", "\r", "\n", "é", "😀", "\uFFFD", "\xff", "\xe2\x82", "\xf0\x9f\x98", "\xf0", "\xd8\xd8", "\xdc\xdc",
	}))
	rapid.Check(t, func(t *rapid.T) {
		data := bom.Draw(t, "bom") + strings.Join(pieces.Draw(t, "pieces"), "")
		checkFormat(t, []byte(data), rapid.Uint().Draw(t, "a"), rapid.Uint().Draw(t, "b"))
	})
}

func FuzzFormat(f *testing.F) {
	for _, seed := range []string{"a\r\nb\nc", "\xef\xbb\xbfé\xff\r", "\xff\xfea\x00\x00\xd8\r\x00\n\x00z", "a\rb\xe9\r", "\x00\x00\xfe\xff\x00\x00\x00a"} {
		f.Add([]byte(seed), uint(1), uint(2))
	}
	f.Fuzz(func(t *testing.T, data []byte, a, b uint) { checkFormat(t, data, a, b) })
}
