package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"sync"

	"github.com/muster/muster/internal/files/walk"
	"github.com/muster/muster/internal/text"
)

const (
	// chunkBytes holds most files whole. A longer line is searched in pieces of this size.
	chunkBytes = 512 << 10
	// overlapBytes is the longest match that is sure to be found across two pieces of a line.
	overlapBytes = 4 << 10
	// windowBytes is how much of a long line is shown around its match.
	windowBytes = 300
)

var chunks = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// A scanner searches one file after another, in bounded memory.
type scanner struct {
	query
	folders walk.Opener
	cursor  *cursor
	redact  func(string) string
	buf     *[chunkBytes]byte
	// The folder of the last file stays open: a Root pays for each name in a path.
	dir     *scanFolder
	dirName string
}

func newScanner(folders walk.Opener, q query, m *matcher, redact func(string) string) *scanner {
	return &scanner{query: q, folders: folders, cursor: newCursor(m), redact: redact, buf: chunks.Get().(*[chunkBytes]byte)}
}

func (s *scanner) close() {
	chunks.Put(s.buf)
	if s.dir != nil {
		_ = s.dir.Close()
	}
}

// scan returns the matching lines of a file until they take up room bytes.
// It skips links, whose targets are searched under their own names.
func (s *scanner) scan(ctx context.Context, name string, shown func() string, room int) (h hits) {
	file, size, err := s.open(name)
	if errors.Is(err, errNotRegular) {
		return hits{binary: true}
	}
	if err != nil {
		return hits{failure: err}
	}
	defer file.Close()                      //nolint:errcheck // only read
	f := io.NewSectionReader(file, 0, size) // knowing the size spares the read that would find the end
	var matches []match
	count := 0
	roomLeft := room
	collect := func(number int, line []byte) bool {
		if roomLeft <= 0 {
			h.more = true
			return false
		}
		count++
		if s.show != showLines {
			return s.show == showCount
		}
		entry := fmt.Sprintf("%s:%d:%s\n", shown(), number, s.cursor.window(s.redact(text.ReplaceInvalid(line))))
		matches = append(matches, match{number: number, entry: entry})
		roomLeft -= len(entry)
		return true
	}
	if s.multiline {
		err = s.eachSpanned(ctx, f, collect)
	} else {
		err = s.eachMatch(cancellable{ctx: ctx, r: f}, s.cursor, collect)
	}
	h.failure = err
	switch {
	case errors.Is(err, text.ErrBinary):
		return hits{binary: true}
	case count == 0:
	case s.show == showName:
		h.lines = []string{shown() + "\n"}
	case s.show == showCount:
		h.lines = []string{fmt.Sprintf("%s:%d\n", shown(), count)}
	case s.before+s.after > 0:
		return s.withContext(ctx, f, shown(), matches, room, h.more)
	}
	for _, m := range matches {
		h.lines = append(h.lines, m.entry)
	}
	return h
}

// A match is a line of a file, ready to show.
type match struct {
	number int
	entry  string
}

// A scanFile is a file that is open for a search.
type scanFile interface {
	io.ReaderAt
	io.Closer
}

func (s *scanner) open(name string) (file scanFile, size int64, err error) {
	dirName, base := path.Split(name)
	if s.dir == nil || s.dirName != dirName {
		dir, err := openScanFolder(s.folders, dirName+".")
		if err != nil {
			return nil, 0, err
		}
		if s.dir != nil {
			_ = s.dir.Close()
		}
		s.dir = dir
		s.dirName = dirName
	}
	return s.dir.open(base)
}

// eachMatch yields each line of a file that c matches, with its number. A line may hold invalid UTF-8.
func (s *scanner) eachMatch(r io.Reader, c *cursor, yield func(number int, line []byte) bool) error {
	size, atEOF, err := readFull(r, s.buf[:text.HeadBytes])
	if err != nil {
		return err
	}
	format, err := text.FormatOf(s.buf[:size])
	if err != nil {
		return err
	}
	// Nearly every file is plain UTF-8, and is searched without decoding. Any other starts over.
	if format.BOM != "" || format.LineEnd == "\r" {
		head := bytes.NewReader(bytes.Clone(s.buf[:size]))
		r = format.NewReader(io.MultiReader(head, r))
		size = 0
		atEOF = false
	}

	number := 1
	reported := 0 // a line that is searched in pieces may match in several
	// The head is searched by itself, since a match there often spares reading the rest.
	for headOnly := bytes.Contains(s.buf[:size], newline); ; headOnly = false {
		if !atEOF && !headOnly {
			var more int
			more, atEOF, err = readFull(r, s.buf[size:])
			if err != nil {
				return err
			}
			size += more
		}
		end, resume := cutChunk(s.buf[:size], atEOF)
		chunk := s.buf[:end]
		counted := 0
		for start, line := range c.lines(chunk) {
			number += bytes.Count(chunk[counted:start], newline)
			counted = start
			if number != reported && !yield(number, line) {
				return nil
			}
			reported = number
		}
		if atEOF {
			return nil
		}
		number += bytes.Count(chunk[counted:], newline)
		size = copy(s.buf[:], s.buf[resume:size])
	}
}

var newline = []byte("\n")

// cutChunk returns how much of buf to search now, and where the next search starts.
func cutChunk(buf []byte, atEOF bool) (end, resume int) {
	if atEOF {
		return len(buf), len(buf)
	}
	if i := bytes.LastIndexByte(buf, '\n'); i >= 0 {
		return i + 1, i + 1
	}
	return len(buf), len(buf) - overlapBytes
}

// readFull is [io.ReadFull], except that reaching the end is no error.
func readFull(r io.Reader, buf []byte) (n int, atEOF bool, err error) {
	n, err = io.ReadFull(r, buf)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return n, true, nil
	}
	return n, false, err
}

// window returns line, or if it is long, the part around its first match.
func (m *matcher) window(line string) string {
	if len(line) <= windowBytes {
		return line
	}
	if at := m.re.FindStringIndex(line); at != nil && at[0] > windowBytes/2 {
		line = "…" + line[text.RuneStart(line, at[0]-windowBytes/3):]
	}
	return text.Clip(line, windowBytes)
}
