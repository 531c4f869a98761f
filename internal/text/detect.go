package text

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"
)

// ErrBinary reports data that is not text.
var ErrBinary = errors.New("not a text file")

// sniffBytes is how far Detect looks for signs of binary data: about as far as git does.
const sniffBytes = 8 << 10

// Decode returns the content of a text file as UTF-8 with LF line ends and no byte-order
// mark. It reads every [Charset], and returns [ErrBinary] for anything else.
func Decode(data []byte) (string, error) {
	f, err := Detect(data)
	if err != nil {
		return "", err
	}
	s := f.Decode(data)
	if strings.Contains(s, "\x00") {
		return "", ErrBinary
	}
	return strings.ReplaceAll(s, "\r", "\n"), nil
}

// Detect returns the format of a file, given all of it or at least its first 8 KB,
// or [ErrBinary].
func Detect(data []byte) (Format, error) {
	head := data[:min(len(data), sniffBytes)]
	var f Format
	// The mark of UTF-32LE starts with that of UTF-16LE, so it goes first.
	for _, c := range []Charset{UTF32LE, UTF32BE, UTF16LE, UTF16BE, UTF8} {
		if bytes.HasPrefix(head, []byte(c.bom())) {
			f = Format{Charset: c, BOM: true}
			break
		}
	}
	if !f.BOM {
		f.Charset = guess(data, head)
	}
	if f.Charset.Wide() {
		head = []byte(f.runes(head))
		data = head
	}
	if bytes.IndexByte(head, 0) >= 0 {
		return Format{}, ErrBinary
	}
	f.LineEnd = commonLineEnd(data)
	return f, nil
}

// runes decodes b, leaving its line ends as they are.
func (f Format) runes(b []byte) string {
	var s strings.Builder
	for r, size := f.Charset.decodeRune(b); size > 0; r, size = f.Charset.decodeRune(b) {
		s.WriteRune(r)
		b = b[size:]
	}
	return s.String()
}

func guess(data, head []byte) Charset {
	if bytes.IndexByte(head, 0) >= 0 {
		for _, c := range []Charset{UTF16LE, UTF16BE} {
			if plausibleUTF16(c, head) {
				return c
			}
		}
		return UTF8
	}
	if utf8.Valid(data) {
		return UTF8
	}
	// UTF-8 with a few stray bytes is still UTF-8.
	valid, stray := 0, 0
	// The first kilobytes of a file may end in the middle of a rune.
	mayBeCut := len(data) >= sniffBytes
	for len(data) > 0 && (!mayBeCut || utf8.FullRune(data)) {
		r, size := utf8.DecodeRune(data)
		if size > 1 {
			valid++
		} else if r == utf8.RuneError {
			stray++
		}
		data = data[size:]
	}
	if valid >= stray {
		return UTF8
	}
	return Windows1252
}

// plausibleUTF16 accepts text without control characters that is mostly ASCII,
// or is in another script but has the spaces and newlines of prose.
func plausibleUTF16(c Charset, b []byte) bool {
	if len(b)%2 != 0 {
		return false
	}
	total, ascii, newline := 0, 0, false
	for len(b) > 0 {
		r, size := c.decodeRune(b)
		b = b[size:]
		// The last unit may be half of a pair that the head cut in two.
		if r == utf8.RuneError && len(b) > 0 || r < ' ' && !strings.ContainsRune("\t\n\r\f\x1b", r) {
			return false
		}
		total++
		if r < utf8.RuneSelf {
			ascii++
		}
		newline = newline || r == '\n'
	}
	return 3*ascii > 2*total || newline && ascii > 1 && 20*ascii >= total
}

func commonLineEnd(b []byte) string {
	if bytes.IndexByte(b, '\r') < 0 {
		if bytes.IndexByte(b, '\n') < 0 {
			return ""
		}
		return "\n"
	}
	all, crlf := bytes.Count(b, []byte("\n")), bytes.Count(b, []byte("\r\n"))
	switch {
	case all == 0:
		return "\r"
	case 2*crlf > all:
		return "\r\n"
	}
	return "\n"
}
