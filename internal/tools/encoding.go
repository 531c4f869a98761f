package tools

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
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
	valid, err := format.ValidStream(cancellable{ctx: ctx, r: r})
	if err != nil {
		return false, ioFault("read", f.shown, err)
	}
	return valid, nil
}

// invalidNotice is what read adds to a page of such a file.
func invalidNotice(format text.Format) string {
	return fmt.Sprintf("[This file is not valid %s: \uFFFD stands for bytes that cannot be shown. "+
		"Change it with edit, and add only ASCII text.]", format.Encoding())
}

// invalidWrite refuses to replace such a file.
func invalidWrite(f file, format text.Format) error {
	return faultf(faultEncoding, "%s is not valid %s, so replacing it would lose the text that cannot be shown. "+
		"Use edit, and add only ASCII text. %s", f.shown, format.Encoding(), convertAdvice)
}

// invalidEdit explains an error of [text.Format.Splice].
func invalidEdit(f file, format text.Format, err error) error {
	problem := fmt.Sprintf("%s is not valid %s", f.shown, format.Encoding())
	if split, ok := errors.AsType[*text.SplitError](err); ok {
		return faultf(faultEncoding, "%s, and at line %d this edit could split a character: what follows a non-ASCII byte may be part of it. "+
			"Leave that place as it is, or replace all the text between two spaces or quotes. %s", problem, split.Line, convertAdvice)
	}
	nonASCII, ok := errors.AsType[*text.NonASCIIError](err)
	if !ok {
		return err
	}
	if nonASCII.Char == utf8.RuneError {
		return faultf(faultEncoding, "%s, and \uFFFD stands for bytes that cannot be written back. "+
			"Make a separate edit on each side of it. %s", problem, convertAdvice)
	}
	return faultf(faultEncoding, "%s, so its encoding is unknown and %q cannot be added. "+
		"Use only ASCII, such as an escape sequence. %s", problem, nonASCII.Char, convertAdvice)
}

// splitWarning is what edit adds to its answer for the lines that [text.Format.Splice] found doubtful.
func splitWarning(lines []int) string {
	if len(lines) == 0 {
		return ""
	}
	var numbers []string
	for _, line := range slices.Compact(lines) {
		numbers = append(numbers, strconv.Itoa(line))
	}
	return fmt.Sprintf(" Warning: at line %s, the replaced text directly followed a non-ASCII byte. "+
		"If the file is in an encoding such as Shift-JIS or GBK, its first letter may have been half of a character. "+
		"Check with iconv, and undo the edit if so.", text.List(numbers))
}
