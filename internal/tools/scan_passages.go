package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/muster/muster/internal/text"
)

// This file has the parts of a search that go beyond single lines.

// passageStart goes before each run of lines with context, as in grep.
const passageStart = "--\n"

var errTooLargeToSpan = errors.New("too large to search as a whole")

// withContext reads f again, and returns its matches among their neighbouring lines, until they take up room bytes.
// more says that f has further matches.
func (s *scanner) withContext(ctx context.Context, f *io.SectionReader, shown string, matches []match, room int, more bool) hits {
	h := hits{more: more}
	everyLine := newCursor(&matcher{re: regexp.MustCompile("")})
	lastShown := -1
	afterEnd := 0 // the last line of the context after the latest match
	fromStart := cancellable{ctx: ctx, r: io.NewSectionReader(f, 0, f.Size())}
	h.failure = s.eachMatch(fromStart, everyLine, func(number int, line []byte) bool {
		var entry string
		switch pending := len(matches) > 0; {
		case pending && number == matches[0].number:
			entry = matches[0].entry
			matches = matches[1:]
			afterEnd = number + s.after
		case number <= afterEnd, pending && number >= matches[0].number-s.before:
			entry = fmt.Sprintf("%s-%d-%s\n", shown, number, text.Clip(s.redact(text.ReplaceInvalid(line)), windowBytes))
		default:
			return pending
		}
		if room <= 0 {
			h.more = true
			return false
		}
		if number != lastShown+1 {
			entry = passageStart + entry
		}
		lastShown = number
		h.lines = append(h.lines, entry)
		room -= len(entry)
		return true
	})
	return h
}

// eachSpanned searches f as a whole, and yields each line that a match touches, with its number.
func (s *scanner) eachSpanned(ctx context.Context, f *io.SectionReader, yield func(number int, line []byte) bool) error {
	content, err := s.readWhole(f)
	if err != nil || !s.cursor.mayMatch(content) {
		return err
	}
	number := 1 // that of the line with which content begins
	reported := 0
	for len(content) > 0 && ctx.Err() == nil {
		at := s.cursor.re.FindIndex(content)
		if at == nil {
			break
		}
		start := bytes.LastIndexByte(content[:at[0]], '\n') + 1
		number += bytes.Count(content[:start], newline)
		spanned := bytes.Count(content[at[0]:max(at[0], at[1]-1)], newline)
		content = content[start:]
		for i := 0; i <= spanned && len(content) > 0; i++ {
			line, rest, _ := bytes.Cut(content, newline)
			if number != reported && !yield(number, line) {
				return nil
			}
			reported = number
			// Each search begins with a line, so that ^ keeps its meaning. The next match may begin in this one's last.
			if i < spanned || spanned == 0 {
				content = rest
				number++
			}
		}
	}
	return ctx.Err()
}

// readWhole returns the text of f as UTF-8, with \n for each line ending.
func (s *scanner) readWhole(f *io.SectionReader) ([]byte, error) {
	size, atEOF, err := readFull(f, s.buf[:])
	if err != nil {
		return nil, err
	}
	content := s.buf[:size]
	format, err := text.FormatOf(content[:min(size, text.HeadBytes)])
	if err != nil {
		return nil, err
	}
	if f.Size() > maxEditBytes {
		return nil, errTooLargeToSpan
	}
	if !atEOF {
		content, err = io.ReadAll(io.NewSectionReader(f, 0, f.Size()))
		if err != nil {
			return nil, err
		}
	}
	if format.BOM != "" || bytes.IndexByte(content, '\r') >= 0 {
		return []byte(format.Decode(content)), nil
	}
	return content, nil
}
