package tools

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/muster/muster/internal/text"
)

// This file holds what the tools say about a file that is not valid in its encoding.
// They do not guess its real encoding, so they cannot show or write its non-ASCII characters.

const convertAdvice = "If the task allows it, first convert the file to UTF-8 with a command such as iconv."

// validIn reports whether all of f is valid in the encoding of format.
func (f file) validIn(ctx context.Context, format text.Format) (bool, error) {
	if !f.large {
		return format.Valid(f.data), nil
	}
	r, _, err := openRegular(f.area.root, f.rel)
	if err != nil {
		return false, ioFault("read", f.shown, err)
	}
	defer r.Close() //nolint:errcheck // only read
	offset, err := format.FirstInvalid(cancellable{ctx: ctx, r: r})
	if err != nil {
		return false, ioFault("read", f.shown, err)
	}
	return offset < 0, nil
}

// invalidNotice is what read adds to a page of such a file.
func invalidNotice(format text.Format) string {
	return fmt.Sprintf("[This file is not valid %s: \uFFFD stands for bytes that cannot be shown. "+
		"Change it with edit, and add only ASCII text. Leave the character after a \uFFFD alone: it may belong to those bytes.]", format.Encoding())
}

// invalidWrite refuses to replace such a file.
func invalidWrite(f file, format text.Format) error {
	return faultf(faultEncoding, "%s is not valid %s, so replacing it would lose the text that cannot be shown. "+
		"Use edit, and add only ASCII text. %s", f.shown, format.Encoding(), convertAdvice)
}

// checkEdits refuses to add anything but ASCII to such a file, or to cut into one of its characters. doc is its text.
func checkEdits(f file, format text.Format, doc string, edits []text.Edit) error {
	if format.Valid(f.data) {
		return nil
	}
	for _, e := range edits {
		for _, r := range e.New {
			if r == utf8.RuneError {
				return faultf(faultEncoding, "%s is not valid %s, and \uFFFD stands for bytes that cannot be written back. "+
					"Make a separate edit on each side of it. %s", f.shown, format.Encoding(), convertAdvice)
			}
			if r >= utf8.RuneSelf {
				return faultf(faultEncoding, "%s is not valid %s, so its encoding is unknown and %q cannot be added. "+
					"Use only ASCII, such as an escape sequence. %s", f.shown, format.Encoding(), r, convertAdvice)
			}
		}
		startsWord := word.MatchString(doc[e.Start:e.End])
		if mayBeInsideCharacter(doc, e.Start) && !startsWord || mayBeInsideCharacter(doc, e.End) {
			line := 1 + strings.Count(doc[:e.Start], "\n")
			return faultf(faultEncoding, "%s is not valid %s, and at line %d this edit could split a character: "+
				"what follows a \uFFFD may be part of it. Leave that as it is. %s", f.shown, format.Encoding(), line, convertAdvice)
		}
	}
	return nil
}

// word matches text that is far more likely a word than the second half of a character.
var word = regexp.MustCompile(`^[A-Za-z]{3}`)

// mayBeInsideCharacter reports whether the text on both sides of an offset could be one character. In Shift-JIS, GBK and
// Big5, a non-ASCII byte can go on with any byte from @ up. In GB18030 such bytes also alternate with digits.
func mayBeInsideCharacter(doc string, offset int) bool {
	if offset == 0 || offset == len(doc) {
		return false
	}
	isDigit := func(b byte) bool { return '0' <= b && b <= '9' }
	before := doc[offset-1]
	after := doc[offset]
	if before >= utf8.RuneSelf {
		return after >= '@' || isDigit(after)
	}
	return isDigit(before) && after >= utf8.RuneSelf && offset > 1 && doc[offset-2] >= utf8.RuneSelf
}
