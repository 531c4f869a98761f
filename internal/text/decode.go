package text

import (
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

// InvalidError reports text that is not valid in its encoding. Most often it was saved in a
// legacy one, such as Windows-1252 or Shift-JIS.
type InvalidError struct {
	// Encoding is "UTF-8" or "UTF-16".
	Encoding string
	// Line is the first line with an invalid byte, from 1.
	Line int
}

func (e *InvalidError) Error() string {
	return fmt.Sprintf("not valid %s at line %d; save it as UTF-8", e.Encoding, e.Line)
}

// Decode returns the content of a text file as UTF-8 with LF line ends and no byte-order
// mark. The file must be UTF-8, or UTF-16 with a byte-order mark.
//
// If the file holds a NUL character, Decode returns [ErrBinary]. If it is not valid in its
// encoding, Decode returns an [*InvalidError] together with the text, in which U+FFFD stands
// for the invalid bytes.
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

	offset := f.firstInvalid(data)
	if offset < 0 {
		return s, nil
	}
	before := strings.ReplaceAll(f.Decode(data[:offset]), "\r", "\n")
	return s, &InvalidError{Encoding: f.Encoding(), Line: 1 + strings.Count(before, "\n")}
}

// decoder turns the bytes of a file into UTF-8, with U+FFFD for those that are invalid.
func (f Format) decoder() transform.Transformer {
	decoder := unicode.BOMOverride(unicode.UTF8.NewDecoder())
	if f.BOM == bomUTF8 {
		// The library copies what follows this mark without checking it.
		return transform.Chain(decoder, unicode.UTF8.NewDecoder())
	}
	return decoder
}

// toUTF8 decodes a file, and leaves its line ends as they are.
func (f Format) toUTF8(data []byte) string {
	if f.BOM == "" && utf8.Valid(data) {
		return string(data) // what the decoder would give, many times faster
	}
	decoded, _, _ := transform.Bytes(f.decoder(), data) // it replaces bad input, and never fails
	return string(decoded)
}

// Decode returns a file's text as valid UTF-8 without the byte-order mark. Every line
// end becomes LF; a lone CR counts as one only if it is f.LineEnd.
func (f Format) Decode(data []byte) string {
	s := strings.ReplaceAll(f.toUTF8(data), "\r\n", "\n")
	if f.LineEnd == "\r" {
		return strings.ReplaceAll(s, "\r", "\n")
	}
	return s
}

// NewReader returns a reader of what [Format.Decode] would make of the file in r.
func (f Format) NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, transform.Chain(f.decoder(), toLF{loneCR: f.LineEnd == "\r"}))
}

// ReplaceInvalid returns a part of a UTF-8 file with U+FFFD where [Format.Decode] would put it.
func ReplaceInvalid(part []byte) string {
	valid, _ := unicode.UTF8.NewDecoder().Bytes(part) // it never fails
	return string(valid)
}

// Valid reports whether a file is valid in its encoding.
func (f Format) Valid(data []byte) bool { return f.firstInvalid(data) < 0 }

// ValidStream is [Format.Valid] for a file that is too large to hold in memory.
func (f Format) ValidStream(r io.Reader) (bool, error) {
	offset, err := f.firstInvalidIn(r)
	return offset < 0, err
}

// firstInvalid returns an offset in the first invalid character of a file, or -1.
func (f Format) firstInvalid(data []byte) int {
	if !f.isUTF16() && utf8.Valid(data) {
		return -1
	}
	offset, _ := f.firstInvalidIn(bytes.NewReader(data)) // reading memory never fails
	return offset
}

// firstInvalidIn encodes the decoded text again, and looks for where that differs from the file.
// It cannot simply look for U+FFFD, which a valid file may hold too.
func (f Format) firstInvalidIn(r io.Reader) (int, error) {
	var original bytes.Buffer
	decoded := transform.NewReader(io.TeeReader(r, &original), f.decoder())
	encoded := io.MultiReader(strings.NewReader(f.BOM), transform.NewReader(decoded, f.encoding().NewEncoder()))

	offset := 0
	chunk := make([]byte, 4<<10)
	for {
		n, err := io.ReadFull(encoded, chunk)
		for _, got := range chunk[:n] {
			want, err := original.ReadByte()
			if err != nil || got != want {
				return offset, nil
			}
			offset++
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return -1, nil
		}
		if err != nil {
			return 0, err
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
