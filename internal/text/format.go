package text

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

// Format is how a file stores its text. The zero value is plain UTF-8.
type Format struct {
	Charset Charset
	// BOM says that the file starts with a byte-order mark.
	BOM bool
	// LineEnd is the file's most common one: "\n", "\r\n", "\r", or "" if it has none.
	LineEnd string
}

// Decode returns a file's text as valid UTF-8 without the byte-order mark. Every line
// end becomes LF; a lone CR counts as one only if it is f.LineEnd.
func (f Format) Decode(data []byte) string {
	data = data[f.start(data):]
	if f.verbatim(data) {
		return string(data)
	}
	var s strings.Builder
	s.Grow(len(data))
	for r, size := f.next(data); size > 0; r, size = f.next(data) {
		s.WriteRune(r)
		data = data[size:]
	}
	return s.String()
}

// start returns the offset of the text in a file that begins with data.
func (f Format) start(data []byte) int {
	if bom := f.Charset.bom(); f.BOM && bytes.HasPrefix(data, []byte(bom)) {
		return len(bom)
	}
	return 0
}

// verbatim reports whether b decodes to itself.
func (f Format) verbatim(b []byte) bool {
	return f.Charset == UTF8 && bytes.IndexByte(b, '\r') < 0 && utf8.Valid(b)
}

// next returns the first rune of b and its size, taking any line end for one LF.
func (f Format) next(b []byte) (rune, int) {
	r, size := f.Charset.decodeRune(b)
	if r != '\r' {
		return r, size
	}
	if r2, size2 := f.Charset.decodeRune(b[size:]); r2 == '\n' {
		return '\n', size + size2
	}
	if f.LineEnd == "\r" {
		return '\n', size
	}
	return r, size
}

// NewReader returns a reader of what [Format.Decode] would make of the file in r.
func (f Format) NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, &decoder{format: f})
}

type decoder struct {
	format  Format
	started bool
}

func (d *decoder) Reset() { d.started = false }

func (d *decoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	// The longest thing that decodes as one rune is a CRLF in UTF-32.
	const lookahead = 8
	if !d.started {
		if len(src) < lookahead && !atEOF {
			return 0, 0, transform.ErrShortSrc
		}
		read, d.started = d.format.start(src), true
	}
	if rest := src[read:]; len(rest) <= len(dst) && d.format.verbatim(rest) {
		return copy(dst, rest), len(src), nil
	}
	for {
		if len(src)-read < lookahead && !atEOF {
			return written, read, transform.ErrShortSrc
		}
		r, size := d.format.next(src[read:])
		if size == 0 {
			return written, len(src), nil
		}
		if len(dst)-written < utf8.UTFMax {
			return written, read, transform.ErrShortDst
		}
		written += utf8.EncodeRune(dst[written:], r)
		read += size
	}
}

// Encode returns a file in format f that holds s, whose lines end in LF.
// It fails if the charset lacks one of the runes.
func (f Format) Encode(s string) ([]byte, error) {
	b := make([]byte, 0, len(s))
	if f.BOM {
		b = append(b, f.Charset.bom()...)
	}
	return f.appendText(b, s, f.LineEnd)
}

func (f Format) appendText(b []byte, s, lineEnd string) ([]byte, error) {
	for _, r := range strings.ReplaceAll(s, "\n", cmp.Or(lineEnd, "\n")) {
		var ok bool
		if b, ok = f.Charset.appendRune(b, r); !ok {
			return nil, fmt.Errorf("%s cannot hold %q", f.Charset, r)
		}
	}
	return b, nil
}

// Edit replaces the bytes from Start to End of a decoded text with New.
type Edit struct {
	Start, End int
	New        string
}

// Splice applies edits of f.Decode(data) to data itself, and keeps every other byte.
// The edits must be in order, must not overlap, and must start and end between runes.
// New text takes the charset of f and the line end of the line on which it starts.
// Splice fails if the charset lacks one of the new runes.
func (f Format) Splice(data []byte, edits []Edit) ([]byte, error) {
	out := make([]byte, 0, len(data))
	raw, decoded := f.start(data), 0 // the same place in data and in its text
	seek := func(to int) {
		for decoded < to {
			r, size := f.next(data[raw:])
			raw, decoded = raw+size, decoded+utf8.RuneLen(r)
		}
	}
	copied, lineEnd, lineEndAt := 0, "", -1
	for _, e := range edits {
		seek(e.Start)
		// Many edits of one long line must not each search to its end.
		if raw > lineEndAt {
			lineEnd, lineEndAt = f.lineEndFrom(data, raw)
		}
		var err error
		if out, err = f.appendText(append(out, data[copied:raw]...), e.New, lineEnd); err != nil {
			return nil, err
		}
		seek(e.End)
		copied = raw
	}
	return append(out, data[copied:]...), nil
}

// lineEndFrom returns the first line end at or after offset i, and its offset.
// Past the last one it returns f.LineEnd.
func (f Format) lineEndFrom(data []byte, i int) (string, int) {
	for {
		r, size := f.next(data[i:])
		switch {
		case size == 0:
			return f.LineEnd, len(data)
		case r == '\n':
			return f.runes(data[i : i+size]), i
		}
		i += size
	}
}
