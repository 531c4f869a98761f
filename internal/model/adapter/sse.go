package adapter

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// The forms of an event that the SDKs read reliably.
const (
	// This SDK trips on comments, event names and multi-line data. The parentheses keep its lossy error detection from firing.
	openaiFrame = "data: (%s)\n"
	// This one skips events without a name. None is named "error", so that failures reach the reply as they were sent.
	anthropicFrame = "event: message\ndata: %s\n\n"
)

// normaliser rewrites server-sent events as one frame for each payload, and nothing else.
type normaliser struct {
	lines *bufio.Scanner
	frame string
	// whole says that the lines are one JSON document, from a server that did not stream.
	whole bool

	data   []byte
	failed bool // the event being read is named "error"
	out    bytes.Buffer
}

// unwrap returns the payload of a line in openaiFrame.
func unwrap(line []byte) []byte { return line[1 : len(line)-1] }

// Read returns each event as soon as it is complete.
func (n *normaliser) Read(p []byte) (int, error) {
	for n.out.Len() == 0 {
		more := n.lines.Scan()
		switch err := n.lines.Err(); {
		case len(n.data)+len(n.lines.Bytes()) > maxReply, errors.Is(err, bufio.ErrTooLong):
			return 0, errTooLarge
		case more:
			n.take(bytes.TrimSpace(n.lines.Bytes()))
		case err != nil:
			return 0, err
		case len(n.data) > 0: // the last event may lack its blank line
			n.dispatch()
		default:
			return 0, io.EOF
		}
	}
	return n.out.Read(p)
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
		fmt.Fprintf(&n.out, n.frame, `{"error":`+string(cause)+"}")
	case string(n.data) == "[DONE]":
		n.out.WriteString("data: [DONE]\n\n")
	default:
		fmt.Fprintf(&n.out, n.frame, n.data)
	}
	n.data = n.data[:0]
	n.failed = false
}
