package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

// Edit replaces the bytes from Start to End of a decoded text with New.
type Edit struct {
	Start, End int
	New        string
}

// NonASCIIError refuses a character that cannot be added to a file whose encoding is unknown.
type NonASCIIError struct{ Char rune }

func (e *NonASCIIError) Error() string { return fmt.Sprintf("%q is not ASCII", e.Char) }

// SplitError refuses an edit that may start or end inside a character of an unknown encoding.
type SplitError struct{ Line int }

func (e *SplitError) Error() string {
	return fmt.Sprintf("the edit may split a character at line %d", e.Line)
}

// Splice applies edits of f.Decode(data) to data itself, and keeps every other byte.
// The edits must be in order, must not overlap, and must start and end between runes.
// New text takes the encoding of f and the line end of the line on which it starts.
//
// If data is not valid in its encoding, its real one is unknown. Splice then returns a
// [*NonASCIIError] for new text that is not ASCII, and a [*SplitError] for an edit that may split
// a character. It does replace a word that directly follows a non-ASCII byte, because a word is
// far more likely to be what it seems than a single letter or sign is. It returns the lines of
// those words as doubtful, for the caller to report.
func (f Format) Splice(data []byte, edits []Edit) (out []byte, doubtful []int, err error) {
	valid := f.Valid(data)
	if !valid {
		if err := checkASCII(edits); err != nil {
			return nil, nil, err
		}
	}
	mayBeLegacy := !valid && !f.isUTF16()

	c := newCursor(f, data)
	out = make([]byte, 0, len(data))
	copied := 0
	for _, e := range edits {
		c.seek(e.Start)
		start := c.raw
		startLine := c.line
		out = append(out, data[copied:start]...)
		out = f.appendText(out, e.New, c.nextLineEnd())
		c.seek(e.End)
		copied = c.raw

		if mayBeLegacy && maySplit(data, c.raw) {
			return nil, nil, &SplitError{Line: c.line}
		}
		if mayBeLegacy && maySplit(data, start) {
			if !startsWithWord(data[start:c.raw]) {
				return nil, nil, &SplitError{Line: startLine}
			}
			doubtful = append(doubtful, startLine)
		}
	}
	return append(out, data[copied:]...), doubtful, nil
}

func checkASCII(edits []Edit) error {
	for _, e := range edits {
		for _, r := range e.New {
			if r > unicode.MaxASCII {
				return &NonASCIIError{Char: r}
			}
		}
	}
	return nil
}

// maySplit reports whether offset i could lie inside a character of a legacy encoding.
// In Shift-JIS, GBK and Big5, a non-ASCII byte may be followed by any byte from '@' up: the
// Shift-JIS for 表 ends in a backslash. GB18030 also has characters of four bytes, of which the
// second and the fourth are digits.
func maySplit(data []byte, i int) bool {
	isHigh := func(i int) bool { return i >= 0 && data[i] > unicode.MaxASCII }
	isDigit := func(i int) bool { return i >= 0 && data[i] >= '0' && data[i] <= '9' }
	if i == len(data) {
		return false
	}
	if isHigh(i - 1) {
		return data[i] >= '@' || isDigit(i)
	}
	return isHigh(i-2) && isDigit(i-1) && isHigh(i)
}

// startsWithWord reports whether b starts with enough ASCII letters to be no accident.
func startsWithWord(b []byte) bool {
	const letters = 3
	if len(b) < letters {
		return false
	}
	for _, c := range b[:letters] {
		if c > unicode.MaxASCII || !unicode.IsLetter(rune(c)) {
			return false
		}
	}
	return true
}

// A cursor moves through the bytes of a file and through its text together.
type cursor struct {
	format  Format
	data    []byte
	decoder transform.Transformer // for the bytes after the byte-order mark
	scratch []byte                // has room for what any four bytes decode to

	raw     int    // the offset in data
	decoded int    // the same place in the text that [Format.Decode] gives
	line    int    // the number of its line, from 1
	rest    string // the text from there on, with its line ends as the file has them

	lineEnd      string // how that line ends, if lineEndKnown is set
	lineEndKnown bool
}

func newCursor(f Format, data []byte) *cursor {
	return &cursor{
		format:  f,
		data:    data,
		decoder: f.encoding().NewDecoder(),
		scratch: make([]byte, utf8.UTFMax*utf8.UTFMax),
		raw:     len(f.BOM),
		line:    1,
		rest:    f.toUTF8(data),
	}
}

// seek moves forward to an offset in the decoded text.
func (c *cursor) seek(offset int) {
	for c.decoded < offset {
		r, size := utf8.DecodeRuneInString(c.rest)
		c.raw += c.rawSize(r)
		c.rest = c.rest[size:]
		if r == '\r' && strings.HasPrefix(c.rest, "\n") {
			continue // the decoded text has only the LF
		}
		c.decoded += size
		if r == '\n' || r == '\r' && c.format.LineEnd == "\r" {
			c.line++
			c.lineEndKnown = false
		}
	}
}

// rawSize returns how many bytes at the cursor were decoded as r.
func (c *cursor) rawSize(r rune) int {
	switch {
	case r == utf8.RuneError:
		return c.replacedSize()
	case c.format.isUTF16():
		return 2 * utf16.RuneLen(r)
	}
	return utf8.RuneLen(r)
}

// replacedSize asks the decoder for the most bytes at the cursor that give a single U+FFFD.
func (c *cursor) replacedSize() int {
	raw := c.data[c.raw:]
	for size := min(len(raw), utf8.UTFMax); size > 1; size-- {
		written, _, _ := c.decoder.Transform(c.scratch, raw[:size], true)
		if written == utf8.RuneLen(utf8.RuneError) {
			return size
		}
	}
	return 1
}

// nextLineEnd returns the end of the current line, or the file's usual one if the line has none.
// It searches once for each line, since one long line may have many edits.
func (c *cursor) nextLineEnd() string {
	if !c.lineEndKnown {
		c.lineEnd = c.format.firstLineEnd(c.rest)
		c.lineEndKnown = true
	}
	return c.lineEnd
}

func (f Format) firstLineEnd(s string) string {
	for i := range len(s) {
		switch {
		case s[i] == '\n':
			return "\n"
		case strings.HasPrefix(s[i:], "\r\n"):
			return "\r\n"
		case s[i] == '\r' && f.LineEnd == "\r":
			return "\r"
		}
	}
	return f.LineEnd
}
