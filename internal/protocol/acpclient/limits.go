package acpclient

import (
	"cmp"
	"time"
)

// DefaultSilence leaves time for a model that thinks without streaming.
const DefaultSilence = 10 * time.Minute

// limits bound the time and the memory that a program can take. The sizes count from the start of each request.
type limits struct {
	// start bounds each request but a prompt, whatever the program sends meanwhile.
	start time.Duration
	// silence and callSilence bound a pause in a turn, without and with an open tool call.
	silence, callSilence time.Duration
	// grace is the time for a program to wind up, after a cancel or the end of its input.
	grace time.Duration
	// line is one message, messages are all of them, and kept is what muster holds of them: words and tool calls.
	line, messages, kept int
	// noise is standard output that is not the protocol.
	noise, stderr int
}

func limitsFor(silence time.Duration) limits {
	return limits{
		start:       cmp.Or(silence, time.Minute),
		silence:     cmp.Or(silence, DefaultSilence),
		callSilence: 6 * cmp.Or(silence, DefaultSilence), // A build or a test suite may print nothing until it ends.
		grace:       3 * time.Second,
		line:        32 << 20,  // A message may hold an image, or two versions of a file.
		messages:    512 << 20, // Some agents repeat all of a command's output with each new line of it.
		kept:        16 << 20,  // No model says four million tokens in a turn.
		noise:       1 << 20,
		stderr:      64 << 20, // An agent may be set to log all that it does.
	}
}

const (
	// maxWaiting bounds the messages that the program has not read, and its open requests for permission.
	maxWaiting = 1024
	// killWait is ample for a killed process to go.
	killWait = 5 * time.Second
	// excerptBytes is how much an error quotes of the program's output.
	excerptBytes = 2000
)
