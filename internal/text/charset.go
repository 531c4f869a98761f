package text

import (
	"encoding/binary"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// Charset is a way to store runes as bytes.
type Charset int

// The charsets that [Detect] tells apart.
const (
	// UTF8 reads a byte that is not valid UTF-8 as Windows-1252.
	UTF8 Charset = iota
	// Windows1252 includes Latin-1, and stands in for every other legacy charset.
	Windows1252
	UTF16LE
	UTF16BE
	UTF32LE
	UTF32BE
)

func (c Charset) String() string {
	return [...]string{"UTF-8", "Windows-1252", "UTF-16LE", "UTF-16BE", "UTF-32LE", "UTF-32BE"}[c]
}

// Wide reports whether c takes more than one byte for an ASCII character.
func (c Charset) Wide() bool { return c >= UTF16LE }

// windows1252 maps the bytes 0x80 to 0x9F, where Windows-1252 differs from Latin-1.
// The five unassigned ones map to themselves, so that every byte has a rune of its own.
var windows1252 = []rune("€\u0081‚ƒ„…†‡ˆ‰Š‹Œ\u008dŽ\u008f\u0090‘’“”•–—˜™š›œ\u009džŸ")

// decodeRune returns the first rune of b and its size, or size 0 if b is too short to hold one.
func (c Charset) decodeRune(b []byte) (r rune, size int) {
	switch {
	case len(b) == 0:
		return 0, 0
	case c == UTF16LE, c == UTF16BE:
		return decodeUTF16(b, c.order())
	case c.Wide() && len(b) < 4:
		return 0, 0
	case c.Wide():
		if r = rune(c.order().Uint32(b)); !utf8.ValidRune(r) {
			r = utf8.RuneError
		}
		return r, 4
	case c == UTF8:
		if r, size = utf8.DecodeRune(b); size > 1 {
			return r, size
		}
	}
	if b[0] >= 0x80 && b[0] < 0xA0 {
		return windows1252[b[0]-0x80], 1
	}
	return rune(b[0]), 1
}

func decodeUTF16(b []byte, order byteOrder) (rune, int) {
	if len(b) < 2 {
		return 0, 0
	}
	r := rune(order.Uint16(b))
	if !utf16.IsSurrogate(r) {
		return r, 2
	}
	if len(b) >= 4 {
		if pair := utf16.DecodeRune(r, rune(order.Uint16(b[2:]))); pair != utf8.RuneError {
			return pair, 4
		}
	}
	return utf8.RuneError, 2
}

// appendRune appends r to b, and reports whether c can hold it.
func (c Charset) appendRune(b []byte, r rune) ([]byte, bool) {
	switch c {
	case UTF8:
		return utf8.AppendRune(b, r), true
	case Windows1252:
		if r < 0x80 || r >= 0xA0 && r <= 0xFF {
			return append(b, byte(r)), true
		}
		if i := slices.Index(windows1252, r); i >= 0 {
			return append(b, byte(0x80+i)), true
		}
		return b, false
	case UTF16LE, UTF16BE:
		if r > 0xFFFF {
			high, low := utf16.EncodeRune(r)
			b, r = c.order().AppendUint16(b, uint16(high)), low
		}
		return c.order().AppendUint16(b, uint16(r)), true
	default:
		return c.order().AppendUint32(b, uint32(r)), true
	}
}

type byteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

func (c Charset) order() byteOrder {
	if c == UTF16BE || c == UTF32BE {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

// bom returns the byte-order mark of c.
func (c Charset) bom() string {
	return [...]string{"\xEF\xBB\xBF", "", "\xFF\xFE", "\xFE\xFF", "\xFF\xFE\x00\x00", "\x00\x00\xFE\xFF"}[c]
}
