package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/muster/muster/internal/text"
)

const (
	// The head shows what a command set out to do. The tail is longer because errors and
	// summaries come last. With the notice between them they stay under 12 KB.
	headBytes = 4000
	tailBytes = 7000
	// maxSpillBytes holds any real build log, and keeps a runaway loop from filling the disk.
	maxSpillBytes = 16 << 20
)

// An output keeps the head and tail of a stream in memory, and saves a long one to a file.
type output struct {
	dir      string
	head     []byte
	tail     []byte // what came last, after the head
	size     int64
	newlines int64
	spill    *os.File
	spillErr error
}

// Write never fails: the text says so if something could not be saved.
func (o *output) Write(p []byte) (int, error) {
	if o.size+int64(len(p)) > headBytes+tailBytes {
		o.save(p)
	}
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
	head := string(o.head)
	tail := string(o.tail)
	if o.size <= headBytes+tailBytes {
		return clean(head + tail)
	}
	// Cut between lines, unless that would drop most of what was kept.
	if i := strings.LastIndexByte(head, '\n'); i >= len(head)/2 {
		head = head[:i+1]
	}
	if i := strings.IndexByte(tail, '\n'); i >= 0 && i < len(tail)/2 {
		tail = tail[i+1:]
	}
	first := int64(strings.Count(head, "\n")) + 1
	last := max(first, o.newlines-int64(strings.Count(tail, "\n")))
	cut := o.size - int64(len(head)+len(tail))
	whereabouts := o.closeSpill()
	return fmt.Sprintf("%s\n[Cut %d bytes, in lines %d-%d. %s]\n%s",
		strings.TrimSuffix(clean(head), "\n"), cut, first, last, whereabouts, clean(tail))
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
