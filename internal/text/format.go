package text

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// The byte-order marks that the decoder knows.
const (
	bomUTF8    = "\xEF\xBB\xBF"
	bomUTF16LE = "\xFF\xFE"
	bomUTF16BE = "\xFE\xFF"
)

// HeadBytes is how far [FormatOf] looks for a NUL character: about as far as git does.
const HeadBytes = 8 << 10

// Format is what it takes to write text the way that a file has it. The zero value is plain UTF-8.
type Format struct {
	// BOM is the byte-order mark that the file starts with, or "".
	BOM string
	// LineEnd is the file's most common one: "\n", "\r\n", "\r", or "" if it has none.
	LineEnd string
}

// FormatOf returns the format of a file, given all of it or at least its first [HeadBytes].
// It returns [ErrBinary] if those hold a NUL character.
func FormatOf(data []byte) (Format, error) {
	var f Format
	for _, bom := range []string{bomUTF8, bomUTF16LE, bomUTF16BE} {
		if bytes.HasPrefix(data, []byte(bom)) {
			f.BOM = bom
		}
	}
	head := data[:min(len(data), HeadBytes)]
	if f.isUTF16() {
		head = []byte(toUTF8(head))
		data = head
	}
	if bytes.IndexByte(head, 0) >= 0 {
		return Format{}, ErrBinary
	}
	f.LineEnd = commonLineEnd(data)
	return f, nil
}

func commonLineEnd(b []byte) string {
	hasCR := bytes.IndexByte(b, '\r') >= 0
	hasLF := bytes.IndexByte(b, '\n') >= 0
	switch {
	case !hasCR && !hasLF:
		return ""
	case !hasLF:
		return "\r"
	case hasCR && 2*bytes.Count(b, []byte("\r\n")) > bytes.Count(b, []byte("\n")):
		return "\r\n"
	}
	return "\n"
}

// Encoding returns "UTF-8" or "UTF-16".
func (f Format) Encoding() string {
	if f.isUTF16() {
		return "UTF-16"
	}
	return "UTF-8"
}

func (f Format) isUTF16() bool { return f.BOM == bomUTF16LE || f.BOM == bomUTF16BE }

// encoding is that of the bytes after the byte-order mark.
func (f Format) encoding() encoding.Encoding {
	switch f.BOM {
	case bomUTF16LE:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bomUTF16BE:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return unicode.UTF8
}

// Encode returns a file in format f that holds s, whose lines end in LF.
func (f Format) Encode(s string) []byte {
	return f.appendText([]byte(f.BOM), s, f.LineEnd)
}

func (f Format) appendText(b []byte, s, lineEnd string) []byte {
	s = strings.ReplaceAll(s, "\n", cmp.Or(lineEnd, "\n"))
	encoded, _ := f.encoding().NewEncoder().String(s) // both encodings hold every character
	return append(b, encoded...)
}

// Excerpt keeps the start and the end of s, within about limit bytes.
func Excerpt(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	head := RuneStart(s, limit/2)
	tail := RuneStart(s, len(s)-limit/2)
	return fmt.Sprintf("%s\n[%d bytes left out]\n%s", s[:head], tail-head, s[tail:])
}

// Digest returns the SHA-256 of parts, in hexadecimal. Stored files hold it, so it must not change.
func Digest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}
