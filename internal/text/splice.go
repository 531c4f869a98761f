package text

import (
	"cmp"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Edit replaces the bytes from Start to End of a decoded text with New.
type Edit struct {
	Start, End int
	New        string
}

// Splice applies edits of f.Decode(data) to data itself, and keeps every other byte.
// The edits must be in order, must not overlap, and must start and end between runes.
// New text takes the encoding of f and the line end of the line on which it starts.
func (f Format) Splice(data []byte, edits []Edit) []byte {
	c := cursor{format: f, raw: data[len(f.BOM):], text: toUTF8(data)}
	out := append(make([]byte, 0, len(data)), f.BOM...)
	for _, e := range edits {
		out = append(out, c.advance(e.Start)...)
		out = f.appendText(out, e.New, c.nextLineEnd())
		c.advance(e.End)
	}
	return append(out, c.raw...)
}

// A cursor moves through the bytes of a file and through its text together.
type cursor struct {
	format  Format
	offset  int    // its place in what [Format.Decode] gives
	raw     []byte // the bytes from there on
	text    string // the same as UTF-8, with the line ends that the file has
	lineEnd string // how the current line ends, once known: one long line may have many edits
}

// advance moves forward to an offset, and returns the bytes that it passed.
func (c *cursor) advance(offset int) []byte {
	passed := 0
	for c.offset < offset {
		r, size := utf8.DecodeRuneInString(c.text)
		passed += c.format.rawSize(r, c.raw[passed:])
		if !strings.HasPrefix(c.text, "\r\n") { // the offsets count only the LF
			c.offset += size
		}
		if r == '\n' {
			c.lineEnd = ""
		}
		c.text = c.text[size:]
	}
	before := c.raw[:passed]
	c.raw = c.raw[passed:]
	return before
}

// nextLineEnd returns the end of the current line, or the file's usual one if the line has none.
func (c *cursor) nextLineEnd() string {
	if c.lineEnd != "" {
		return c.lineEnd
	}
	line, _, ended := strings.Cut(c.text, "\n")
	switch {
	case !ended:
		c.lineEnd = cmp.Or(c.format.LineEnd, "\n")
	case strings.HasSuffix(line, "\r"):
		c.lineEnd = "\r\n"
	default:
		c.lineEnd = "\n"
	}
	return c.lineEnd
}

// rawSize returns how many bytes at the start of raw were decoded as r.
func (f Format) rawSize(r rune, raw []byte) int {
	switch {
	case r == utf8.RuneError:
		// Only the decoder knows how many invalid bytes it takes together.
		decoder := f.encoding().NewDecoder()
		decoded := make([]byte, utf8.UTFMax*utf8.UTFMax)
		for size := min(len(raw), utf8.UTFMax); size > 1; size-- {
			written, _, _ := decoder.Transform(decoded, raw[:size], true)
			if written == utf8.RuneLen(r) {
				return size
			}
		}
		return 1
	case f.isUTF16():
		return 2 * utf16.RuneLen(r)
	}
	return utf8.RuneLen(r)
}
