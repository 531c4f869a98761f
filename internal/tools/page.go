package tools

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

const (
	// maxLineBytes shows a paragraph of prose whole, and keeps one minified line from filling a page.
	maxLineBytes = 2000
	// maxSingleLineBytes leaves room on a page for the notice that says how to read on.
	maxSingleLineBytes = maxReadBytes - 200
)

// uncounted is the total of a page whose file was not read to its end.
const uncounted = -1

// A page is a run of numbered lines.
type page struct {
	body        []byte
	first, last int  // last is 0 if the page is empty
	total       int  // the file's lines, or uncounted
	overflows   bool // a line that was asked for did not fit
}

// readPage returns the lines of source that in asks for, as far as they fit.
// If toEnd is set, it goes on to count the rest.
func readPage(source io.Reader, in readArgs, toEnd bool) (page, error) {
	r := bufio.NewReader(source)
	pg := page{first: in.Offset}
	room := min(cmp.Or(in.Within, maxReadBytes), maxEditBytes)
	skip := 0
	keep := maxLineBytes
	// A line that is asked for by itself may fill the page.
	if in.Column > 0 || in.Limit == 1 {
		skip = max(in.Column, 1) - 1
		keep = maxSingleLineBytes
		in.Limit = 1
	}
	full := false
	for n := 1; ; n++ {
		wanted := n >= in.Offset && !full
		part, size, err := readLine(r, skip, keep, wanted)
		switch {
		case errors.Is(err, io.EOF):
			pg.total = n - 1
			return pg, nil
		case err != nil:
			return pg, err
		case full && !toEnd:
			pg.total = uncounted
			return pg, nil
		case !wanted:
			continue
		}
		line := numberLine(n, part, skip, size)
		if len(pg.body)+len(line) > room {
			pg.overflows = true
			full = true
			continue
		}
		pg.body = append(pg.body, line...)
		pg.last = n
		full = n-in.Offset+1 == in.Limit
	}
}

// readLine consumes a line of any length and returns its size. If it is wanted,
// part is at most keep of its bytes, after the first skip.
func readLine(r *bufio.Reader, skip, keep int, wanted bool) (part []byte, size int, err error) {
	for {
		chunk, err := r.ReadSlice('\n')
		chunk = bytes.TrimSuffix(chunk, newline)
		from := max(0, skip-size)
		if wanted && from < len(chunk) {
			to := min(len(chunk), from+keep-len(part))
			part = append(part, chunk[from:to]...)
		}
		size += len(chunk)
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if errors.Is(err, io.EOF) && size > 0 {
			return part, size, nil // the last line has no newline
		}
		return part, size, err
	}
}

// numberLine formats the part of line n that starts after skip of its size bytes.
func numberLine(n int, part []byte, skip, size int) string {
	for len(part) > 0 && !utf8.RuneStart(part[0]) {
		part = part[1:]
		skip++
	}
	shown := strings.ToValidUTF8(string(part), "") // drops a rune that was cut in two
	if end := skip + len(shown); end < size {
		return fmt.Sprintf("%d\t%s… [%d more bytes: use grep, or read with offset=%d, column=%d]\n", n, shown, size-end, n, end+1)
	}
	return fmt.Sprintf("%d\t%s\n", n, shown)
}

func (pg page) String() string {
	switch pg.total {
	case 0:
		return "[The file is empty.]"
	case pg.last:
		return string(pg.body[:len(pg.body)-1])
	case uncounted:
		return fmt.Sprintf("%s[Lines %d-%d of a very large file. Continue with offset=%d.]", pg.body, pg.first, pg.last, pg.last+1)
	}
	return fmt.Sprintf("%s[Lines %d-%d of %d. Continue with offset=%d.]", pg.body, pg.first, pg.last, pg.total, pg.last+1)
}
