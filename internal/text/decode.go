package text

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrBinary reports data that is not text.
var ErrBinary = errors.New("not a text file")

// Decode returns the content of a text file as UTF-8 with LF line ends and no byte-order
// mark. The file must be UTF-8, or UTF-16 with a byte-order mark.
//
// If the file holds a NUL character, Decode returns [ErrBinary]. If it is not valid in its
// encoding, Decode returns an error that names the line, together with the text, in which
// U+FFFD stands for the invalid bytes.
func Decode(data []byte) (string, error) {
	f, err := FormatOf(data)
	if err != nil {
		return "", err
	}
	s := f.Decode(data)
	if strings.Contains(s, "\x00") {
		return "", ErrBinary
	}
	s = strings.ReplaceAll(s, "\r", "\n")

	if f.Valid(data) {
		return s, nil
	}
	offset, _ := f.FirstInvalid(bytes.NewReader(data)) // reading memory never fails
	before := strings.ReplaceAll(f.Decode(data[:offset]), "\r", "\n")
	return s, fmt.Errorf("not valid %s at line %d; save it as UTF-8", f.Encoding(), 1+strings.Count(before, "\n"))
}

// decoder turns the bytes of a file into UTF-8, with U+FFFD for those that are invalid.
// It takes a second step because BOMOverride copies what follows a UTF-8 mark without checking it.
func decoder() transform.Transformer {
	return transform.Chain(unicode.BOMOverride(unicode.UTF8.NewDecoder()), unicode.UTF8.NewDecoder())
}

// toUTF8 decodes a file, and leaves its line ends as they are.
func toUTF8(data []byte) string {
	if utf8.Valid(data) {
		return strings.TrimPrefix(string(data), bomUTF8) // what the decoder would give, many times faster
	}
	decoded, _, _ := transform.Bytes(decoder(), data) // it replaces bad input, and never fails
	return string(decoded)
}

// Decode returns a file's text as valid UTF-8 without the byte-order mark. Every line
// end becomes LF; a lone CR counts as one only if it is f.LineEnd.
func (f Format) Decode(data []byte) string {
	s := strings.ReplaceAll(toUTF8(data), "\r\n", "\n")
	if f.LineEnd == "\r" {
		return strings.ReplaceAll(s, "\r", "\n")
	}
	return s
}

// NewReader returns a reader of what [Format.Decode] would make of the file in r.
func (f Format) NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, transform.Chain(decoder(), toLF{loneCR: f.LineEnd == "\r"}))
}

// ReplaceInvalid returns a part of a UTF-8 file with U+FFFD where [Format.Decode] would put it.
func ReplaceInvalid(part []byte) string {
	valid, _ := unicode.UTF8.NewDecoder().Bytes(part) // it never fails
	return string(valid)
}

// Valid reports whether a file is valid in its encoding.
func (f Format) Valid(data []byte) bool {
	if !f.isUTF16() {
		return utf8.Valid(data)
	}
	offset, _ := f.FirstInvalid(bytes.NewReader(data)) // reading memory never fails
	return offset < 0
}

// FirstInvalid returns an offset in the first invalid character of the file in r, or -1.
// A valid file may hold U+FFFD too, so it encodes the text again and looks for a difference.
func (f Format) FirstInvalid(r io.Reader) (int, error) {
	if _, err := io.CopyN(io.Discard, r, int64(len(f.BOM))); err != nil {
		return 0, err
	}
	var original bytes.Buffer
	roundTrip := transform.Chain(f.encoding().NewDecoder(), f.encoding().NewEncoder())
	encoded := bufio.NewReader(transform.NewReader(io.TeeReader(r, &original), roundTrip))
	for offset := len(f.BOM); ; offset++ {
		got, err := encoded.ReadByte()
		if errors.Is(err, io.EOF) {
			return -1, nil
		}
		if err != nil {
			return 0, err
		}
		want, err := original.ReadByte()
		if err != nil || got != want {
			return offset, nil
		}
	}
}

// toLF turns the line ends of a stream into LF.
type toLF struct {
	transform.NopResetter
	loneCR bool // a CR with no LF after it ends a line too
}

func (t toLF) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for ; read < len(src); read++ {
		c := src[read]
		if c == '\r' {
			isLast := read == len(src)-1
			switch {
			case isLast && !atEOF:
				return written, read, transform.ErrShortSrc
			case !isLast && src[read+1] == '\n':
				continue
			case t.loneCR:
				c = '\n'
			}
		}
		if written == len(dst) {
			return written, read, transform.ErrShortDst
		}
		dst[written] = c
		written++
	}
	return written, read, nil
}
