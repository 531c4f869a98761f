package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster/muster/internal/shell/testlog/failures"
	"github.com/muster/muster/internal/text"
)

const (
	// The head shows what a command set out to do. The tail is longer because errors and
	// summaries come last. With the notice between them they stay under 12 KB.
	headBytes = 4000
	tailBytes = 7000
	// Both give way to the failures between them, down to about a screen for the head and a runner's summary for the tail.
	minHeadBytes = 1000
	minTailBytes = 2500
	// growBytes is a few lines, and divides the differences between those sizes.
	growBytes = 250
	// maxSpillBytes holds any real build log, and keeps a runaway loop from filling the disk.
	maxSpillBytes = 16 << 20
)

// An output keeps the head, the failures and the tail of a stream in memory, and saves a long one to a file.
type output struct {
	dir       string
	saveShort bool
	failures  failures.Finder
	head      []byte
	tail      []byte // what came last, after the head
	size      int64
	newlines  int64
	spill     *os.File
	spillErr  error
}

// Write never fails: the text says so if something could not be saved.
func (o *output) Write(p []byte) (int, error) {
	if o.size+int64(len(p)) > headBytes+tailBytes {
		o.save(p)
	}
	_, _ = o.failures.Write(p) // it never fails
	o.size += int64(len(p))
	o.newlines += int64(bytes.Count(p, []byte("\n")))
	n := min(len(p), headBytes-len(o.head))
	o.head = append(o.head, p[:n]...)
	o.tail = append(o.tail, p[n:]...)
	if extra := len(o.tail) - tailBytes; extra > 0 {
		o.tail = o.tail[:copy(o.tail, o.tail[extra:])]
	}
	return len(p), nil
}

// save appends p to the spill file, as far as there is room.
func (o *output) save(p []byte) {
	if o.spill == nil && o.spillErr == nil {
		o.spill, o.spillErr = createSpill(o.dir)
		o.put(o.head)
		o.put(o.tail)
	}
	if room := maxSpillBytes - o.size; room > 0 {
		o.put(p[:min(int64(len(p)), room)])
	}
}

func (o *output) put(p []byte) {
	if o.spillErr == nil {
		_, o.spillErr = o.spill.Write(p)
	}
}

func createSpill(dir string) (*os.File, error) {
	if dir == "" {
		return nil, errors.New("there is no folder for it")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(dir, "output-*.txt")
}

// finish closes the spill file and returns the text for [Outcome.Output].
func (o *output) finish() string {
	if o.size <= headBytes+tailBytes {
		if o.saveShort {
			o.save(nil)
			o.closeSpill()
		}
		return clean(string(o.head) + string(o.tail))
	}
	whereabouts := o.closeSpill()
	head, middle, tail := o.choose()
	var b strings.Builder
	b.WriteString(strings.TrimSuffix(clean(head), "\n") + "\n")
	offset := int64(len(head))
	first := int64(strings.Count(head, "\n")) + 1 // the first line that is not shown yet
	for _, line := range middle {
		if line.Number > first {
			fmt.Fprintf(&b, "[Cut lines %d-%d]\n", first, line.Number-1)
		}
		b.WriteString(clean(line.Text) + "\n")
		offset = line.End
		first = line.Number + 1
	}
	if cut := o.size - int64(len(tail)) - offset; cut > 0 {
		last := max(first, o.newlines-int64(strings.Count(tail, "\n")))
		whereabouts = fmt.Sprintf("Cut %d bytes, in lines %d-%d. %s", cut, first, last, whereabouts)
	}
	return fmt.Sprintf("%s[%s]\n%s", &b, whereabouts, clean(tail))
}

// choose shares the room. The failures come first, and the tail and then the head grow into what they leave.
func (o *output) choose() (head string, middle []failures.Line, tail string) {
	const room = headBytes + tailBytes
	lines := o.failures.Lines(room - minHeadBytes - minTailBytes)
	between := func(headSize, tailSize int) []failures.Line {
		return slices.DeleteFunc(slices.Clone(lines), func(line failures.Line) bool {
			return line.End <= int64(headSize) || line.Start >= o.size-int64(tailSize)
		})
	}
	fits := func(headSize, tailSize int) bool {
		return headSize <= headBytes && tailSize <= tailBytes && headSize+failures.Size(between(headSize, tailSize))+tailSize <= room
	}
	headSize := minHeadBytes
	tailSize := minTailBytes
	for fits(headSize, tailSize+growBytes) || fits(headSize+growBytes, tailSize) {
		if fits(headSize, tailSize+growBytes) {
			tailSize += growBytes
		} else {
			headSize += growBytes
		}
	}
	head = string(o.head[:headSize])
	tail = string(o.tail[tailBytes-tailSize:])
	// Cut between lines, unless that would drop most of what was kept.
	if i := strings.LastIndexByte(head, '\n'); i >= len(head)/2 {
		head = head[:i+1]
	}
	if i := strings.IndexByte(tail, '\n'); i >= 0 && i < len(tail)/2 {
		tail = tail[i+1:]
	}
	return head, between(len(head), len(tail)), tail
}

// path returns the name of the spill file, if it was written without error.
func (o *output) path() string {
	if o.spill == nil || o.spillErr != nil {
		return ""
	}
	return o.spill.Name()
}

// closeSpill returns a sentence on where the rest of the output is.
func (o *output) closeSpill() string {
	unsaved := o.size - maxSpillBytes
	lost := unsaved - int64(len(o.tail))
	if lost > 0 {
		o.put(fmt.Appendf(nil, "\n[%d bytes were not saved]\n", lost))
		o.put(o.tail)
	} else if unsaved > 0 {
		o.put(o.tail[-lost:])
	}
	if o.spill != nil {
		err := o.spill.Close()
		if o.spillErr == nil {
			o.spillErr = err
		}
	}
	switch {
	case o.spillErr != nil:
		return fmt.Sprintf("The rest was not saved: %v", o.spillErr)
	case lost > 0:
		return fmt.Sprintf("The first %d MB and the end are in %s", maxSpillBytes>>20, o.spill.Name())
	}
	return "The full output is in " + o.spill.Name()
}

// clean returns s much as a terminal would leave it: a line that was redrawn after a
// carriage return, as progress bars are, keeps only its last state.
func clean(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		line = strings.TrimRight(line, "\r")
		lines[i] = line[strings.LastIndexByte(line, '\r')+1:]
	}
	// A one-byte stand-in keeps binary output from growing past the bound.
	return text.Printable(strings.ToValidUTF8(strings.Join(lines, "\n"), "?"))
}
