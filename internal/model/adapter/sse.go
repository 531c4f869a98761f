package adapter

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

// normaliser rewrites server-sent events into the one form that the SDK reads reliably:
// a line "data: (PAYLOAD)" for each, and nothing else. The SDK trips on comments, event
// names and multi-line data, and the parentheses keep its lossy error detection from firing.
type normaliser struct {
	src *bufio.Reader
	// whole says that src is one JSON document, from a server that did not stream.
	whole bool

	line, data []byte
	failed     bool // the event being read is named "error"
	out        bytes.Buffer
	err        error
}

// unwrap returns the payload of a line that the SDK read from a normaliser.
func unwrap(line []byte) []byte { return line[1 : len(line)-1] }

// Read returns each event as soon as it is complete.
func (n *normaliser) Read(p []byte) (int, error) {
	for n.out.Len() == 0 {
		if n.err != nil {
			return 0, n.err
		}
		n.err = n.readLine()
		atEOF := errors.Is(n.err, io.EOF)
		if n.err == nil || atEOF {
			n.take(bytes.TrimSpace(n.line))
		}
		if atEOF {
			n.dispatch()
		}
	}
	return n.out.Read(p)
}

func (n *normaliser) readLine() error {
	n.line = n.line[:0]
	for {
		part, err := n.src.ReadSlice('\n')
		n.line = append(n.line, part...)
		if len(n.line)+len(n.data) > maxReply {
			return errTooLarge
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

func (n *normaliser) take(line []byte) {
	field, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimSpace(value)
	switch {
	case n.whole:
		n.data = append(n.data, line...)
	case len(line) == 0:
		n.dispatch()
	case string(field) == "data":
		n.addData(value)
	case string(field) == "event":
		n.failed = string(value) == "error"
	case string(field) == "error":
		n.dispatch()
		n.failed = true
		n.addData(value)
	case line[0] == '{': // a server that fails may forget that it was streaming
		n.addData(line)
	}
}

func (n *normaliser) addData(value []byte) {
	first := len(n.data) == 0
	if !first {
		n.data = append(n.data, ' ')
	}
	n.data = append(n.data, value...)
	// Some servers put no blank line between events. Checking only first lines keeps this linear.
	if first && (string(value) == "[DONE]" || json.Valid(value)) {
		n.dispatch()
	}
}

func (n *normaliser) dispatch() {
	switch {
	case len(n.data) == 0:
	case n.failed:
		cause := n.data
		if !json.Valid(cause) {
			cause, _ = json.Marshal(string(cause)) // a string always marshals
		}
		n.emit(`({"error":`, cause, "})")
	case string(n.data) == "[DONE]":
		n.emit("", n.data, "")
	default:
		n.emit("(", n.data, ")")
	}
	n.data = n.data[:0]
	n.failed = false
}

func (n *normaliser) emit(before string, payload []byte, after string) {
	n.out.WriteString("data: " + before)
	n.out.Write(payload)
	n.out.WriteString(after + "\n")
}
