// Package failures finds the passages of a command's output that show what went wrong.
package failures

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text"
)

const (
	// maxLineBytes holds a compiler's message with a long path. A longer line is clipped.
	maxLineBytes = 500
	// rawLineBytes is how much of a line is read, which leaves room for its colours.
	rawLineBytes = 4 * maxLineBytes
	// A passage has enough before its sign for a line of source, and enough after it for a diff or the top of a stack.
	linesBefore = 6
	linesAfter  = 24
	// mentionLines is the context on each side of a mere mention of failure.
	mentionLines = 1
	// maxRepeats lets blank lines and closing brackets through, which are shorter than the mark of a gap.
	maxRepeats = 3
	// keptBytes bounds what is kept for each rank. It is more than a reader is shown, since passages overlap.
	keptBytes = 32 << 10
	// shareBytes is the room that each strong rank is sure of, so that 200 failed tests do not hide one crash.
	shareBytes = 1500
	// mentionBytes is all the room that mentions get, since most of them are harmless.
	mentionBytes = 2000
	// gapBytes is what a line that marks a gap takes.
	gapBytes = 28
	// Of a Go test's log, the first and the last logLines are kept, while all such logs take less than maxLogBytes.
	logLines    = 10
	maxLogBytes = 4 << 20
)

// Line is a line of the output.
type Line struct {
	// Number counts from 1. Start and End are offsets in the output, and include the newline.
	Number, Start, End int64
	// Text has no escapes and no newline, and is clipped if it is long.
	Text string
}

// Finder is an [io.Writer] for a command's whole output. Its memory is bounded, and its cost is linear.
// The zero value is ready. It is not safe for concurrent use.
type Finder struct {
	partial  []byte // the start of a line that has not ended yet
	last     Line
	repeats  int // how many times in a row the last line has come
	size     int64
	recent   []Line // what came since the last passing test, of which only the end matters
	shape    []byte
	passages [ranks]passages
	goTests  goTests
}

// passages are the lines around the signs of one rank, in the order found.
type passages struct {
	lines  []Line
	bytes  int
	seen   map[string]bool
	follow int // how many more lines belong to the latest sign
}

// Write never fails.
func (f *Finder) Write(p []byte) (int, error) {
	for piece := range strings.Lines(string(p)) {
		f.size += int64(len(piece))
		raw, ended := strings.CutSuffix(piece, "\n")
		raw = raw[:min(len(raw), rawLineBytes-len(f.partial))]
		switch {
		case !ended:
			f.partial = append(f.partial, raw...)
		case len(f.partial) > 0:
			f.read(string(f.partial) + raw)
			f.partial = f.partial[:0]
		default:
			f.read(raw)
		}
	}
	return len(p), nil
}

func (f *Finder) read(raw string) {
	previous := f.last.Text
	f.last = Line{Number: f.last.Number + 1, Start: f.last.End, End: f.size, Text: visible(raw)}
	line := f.last
	if line.Text != previous {
		f.repeats = 0
	}
	f.repeats++
	if f.repeats > maxRepeats {
		return
	}
	f.shape = appendShape(f.shape[:0], line.Text)
	r := rankOf(f.shape)
	if strings.HasPrefix(line.Text, "E ") && strings.HasPrefix(previous, "E ") {
		r = plain // pytest marks each line of one message so
	}
	log := f.goTests.read(line, r)
	if r == passing {
		f.recent = f.recent[:0]
		for i := range f.passages {
			f.passages[i].follow = 0
		}
		return
	}
	if r != plain {
		f.begin(r, line, log)
	}
	for i := range f.passages {
		if p := &f.passages[i]; p.follow > 0 {
			p.follow--
			p.add(line)
		}
	}
	if len(f.recent) == 8*linesBefore {
		f.recent = slices.Delete(f.recent, 0, 7*linesBefore)
	}
	f.recent = append(f.recent, line)
}

// begin starts a passage at line, unless it is a repeat. If line ends a Go test, log is what that test printed.
func (f *Finder) begin(r rank, line Line, log []Line) {
	p := &f.passages[r]
	// Tests may differ only by a number, but a logged error with another time is the same error.
	key := line.Text
	if r == crash || r == mention {
		key = string(f.shape)
	}
	if p.bytes >= keptBytes || p.seen[key] {
		return
	}
	if p.seen == nil {
		p.seen = map[string]bool{}
	}
	p.seen[strings.Clone(key)] = true
	before := linesBefore
	p.follow = 1 + linesAfter
	if r == mention {
		before = mentionLines
		p.follow = 1 + mentionLines
	}
	if log == nil {
		log = f.recent[max(0, len(f.recent)-before):]
	}
	for _, earlier := range log {
		p.add(earlier)
	}
}

func (p *passages) add(line Line) {
	latest := p.lines[max(0, len(p.lines)-linesBefore):]
	if p.bytes < keptBytes && !slices.Contains(latest, line) {
		line.Text = strings.Clone(line.Text) // or it would keep a whole write alive
		p.lines = append(p.lines, line)
		p.bytes += len(line.Text) + 1
	}
}

// Lines returns the lines that best show the failures, in the order of the output, with a [Size] of at most room.
// Strong signs come before weak ones, and early ones before late ones. A last line without a newline is not read.
func (f *Finder) Lines(room int) []Line {
	chosen := map[int64]Line{}
	take := func(r rank, share int) {
		share = min(share, room)
		for _, line := range f.passages[r].lines {
			if chosen[line.Number] == line {
				continue
			}
			size := len(line.Text) + 1
			if _, follows := chosen[line.Number-1]; !follows {
				size += gapBytes
			}
			if size > share {
				return
			}
			share -= size
			room -= size
			chosen[line.Number] = line
		}
	}
	for r := range mention {
		take(r, shareBytes)
	}
	for r := range mention {
		take(r, room)
	}
	take(mention, mentionBytes)
	return slices.SortedFunc(maps.Values(chosen), func(a, b Line) int { return cmp.Compare(a.Number, b.Number) })
}

// Size returns the bytes that it takes to show lines, with a mark before each that follows a gap.
func Size(lines []Line) int {
	size := 0
	for i, line := range lines {
		size += len(line.Text) + 1
		if i == 0 || lines[i-1].Number+1 != line.Number {
			size += gapBytes
		}
	}
	return size
}

// visible returns what a terminal would show of a line, clipped.
func visible(raw string) string {
	raw = strings.TrimRight(raw, "\r")
	if strings.IndexByte(raw, '\r') >= 0 || strings.IndexByte(raw, '\x1b') >= 0 {
		raw = text.Printable(raw[strings.LastIndexByte(raw, '\r')+1:])
	}
	return text.Clip(raw, maxLineBytes)
}

// goTests keeps the logs of the tests that go test -v is running. A test's result can come thousands of lines
// after its log, since the results of subtests wait for their parent.
type goTests struct {
	current string
	logs    map[string][]Line
	bytes   int
}

// read returns a test's log when line gives its result.
func (g *goTests) read(line Line, r rank) []Line {
	if r == passing || r == assertion {
		marker, rest, _ := strings.Cut(strings.TrimLeft(line.Text, " "), " ")
		_, name, _ := strings.Cut(rest, " ")
		name, _, _ = strings.Cut(strings.TrimLeft(name, " "), " ")
		if marker == "===" {
			g.current = strings.Clone(name)
			return nil
		}
		if marker == "---" {
			log := g.logs[name]
			g.current = ""
			g.bytes -= logSize(name, log...)
			delete(g.logs, name)
			return log
		}
	}
	if g.current == "" || g.bytes > maxLogBytes {
		return nil
	}
	if g.logs == nil {
		g.logs = map[string][]Line{}
	}
	log := g.logs[g.current]
	if len(log) == 2*logLines {
		g.bytes -= logSize(g.current, log[logLines])
		log = slices.Delete(log, logLines, logLines+1)
	}
	line.Text = strings.Clone(line.Text)
	g.logs[g.current] = append(log, line)
	g.bytes += logSize(g.current, line)
	return nil
}

func logSize(name string, lines ...Line) int {
	const overhead = 64 // of a Line and its place in a map
	size := 0
	for _, line := range lines {
		size += overhead + len(name) + len(line.Text)
	}
	return size
}
