package text

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestDecodeReadsEveryFormat(t *testing.T) {
	const want = "name: café “x”\nsize: 3 €\n"
	for c := UTF8; c <= UTF32BE; c++ {
		for _, bom := range []bool{false, true} {
			if bom && c == Windows1252 || !bom && c >= UTF32LE {
				continue
			}
			for _, end := range []string{"\n", "\r\n", "\r"} {
				format := Format{c, bom, end}
				data, err := format.Encode(want)
				if err != nil {
					t.Fatal(err)
				}
				if got, _ := Detect(data); got != format {
					t.Errorf("Detect = %+v, want %+v", got, format)
				}
				if got, err := Decode(data); got != want || err != nil {
					t.Errorf("%+v: Decode = %q, %v", format, got, err)
				}
			}
		}
	}
}

func TestDecode(t *testing.T) {
	for in, want := range map[string]string{
		"":                                    "",
		"a\r\nb\rc\n":                         "a\nb\nc\n",
		"caf\xe9 \x80\x81":                    "café €\u0081",
		"é ü \xe9":                            "é ü é",
		"\xff\xfe=\xd8\x00\xde":               "😀",
		"\x34\x04\x30\x04 \x00\x4f\x04\n\x00": "да я\n",
	} {
		if got, err := Decode([]byte(in)); got != want || err != nil {
			t.Errorf("Decode(%q) = %q, %v, want %q", in, got, err, want)
		}
	}
}

func TestDecodeRefusesBinary(t *testing.T) {
	for _, in := range []string{
		"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR", "\x00\x00\x00\x00", "abc\x00def\x00", "\x01\x00\x02\x00",
		"\xff\xfe\x01\x00\x00\x00", strings.Repeat("a", 10_000) + "\x00",
	} {
		if _, err := Decode([]byte(in)); !errors.Is(err, ErrBinary) {
			t.Errorf("Decode(%.20q): %v", in, err)
		}
	}
}

func TestDetectForgivesARuneCutByTheHead(t *testing.T) {
	if f, _ := Detect([]byte(strings.Repeat("a", sniffBytes-1) + "\xc3")); f.Charset != UTF8 {
		t.Errorf("got %v", f.Charset)
	}
}

func FuzzFormat(f *testing.F) {
	for _, seed := range []string{"a\r\nb\nc", "\xef\xbb\xbfé\xff\r", "\xff\xfea\x00\x00\xd8\r\x00\n\x00z", "a\rb\xe9\r", "\x00\x00\xfe\xff\x00\x00\x00a"} {
		f.Add([]byte(seed), uint(1), uint(2))
	}
	f.Fuzz(func(t *testing.T, data []byte, a, b uint) {
		format, err := Detect(data)
		if err != nil {
			return
		}
		s := format.Decode(data)
		for _, r := range []io.Reader{bytes.NewReader(data), iotest.OneByteReader(bytes.NewReader(data))} {
			if got, err := io.ReadAll(format.NewReader(r)); string(got) != s || err != nil {
				t.Fatalf("the reader gave %q, %v, want %q", got, err, s)
			}
		}
		i, j := RuneStart(s, int(a%uint(len(s)+1))), RuneStart(s, int(b%uint(len(s)+1)))
		i, j = min(i, j), max(i, j)
		if same, _ := format.Splice(data, []Edit{{i, i, ""}, {j, j, ""}}); !bytes.Equal(same, data) {
			t.Fatalf("empty edits gave %q", same)
		}
		out, err := format.Splice(data, []Edit{{i, j, "<\n>"}})
		if got, want := format.Decode(out), s[:i]+"<\n>"+s[j:]; got != want || err != nil {
			t.Fatalf("got %q, %v, want %q", got, err, want)
		}
	})
}
