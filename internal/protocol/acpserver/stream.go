package acpserver

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	acp "github.com/coder/acp-go-sdk"
)

const (
	// maxMessage is a little under the length at which the SDK hangs up.
	maxMessage = 10<<20 - 1024
	// answerWait is ample for the answers that are ready when the editor leaves.
	answerWait = time.Second
)

// stream lies between the editor and the SDK. It answers the lines that the SDK would drop or hang up on.
type stream struct {
	// ending is closed when serving ends, and broken brings that about.
	ending <-chan struct{}
	broken func()
	// unanswered counts the editor's requests.
	unanswered atomic.Int64

	mu  sync.Mutex
	out io.Writer
	// err is the first failure to write.
	err error
}

// envelope tells a request, a notification and an answer apart.
type envelope struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
}

// copyMessages passes the editor's messages on until they end.
func (s *stream) copyMessages(toSDK io.Writer, in io.Reader) {
	lines := bufio.NewReader(in)
	for {
		line, err := lines.ReadBytes('\n')
		line = bytes.TrimSpace(line)
		if len(line) > 0 && s.admit(line) {
			_, _ = toSDK.Write(append(line, '\n')) // it fails only once serving has ended
		}
		if err != nil {
			return
		}
	}
}

// admit reports whether the SDK can take a line, and refuses it if not.
func (s *stream) admit(line []byte) bool {
	var message envelope
	if err := json.Unmarshal(line, &message); err != nil {
		s.refuse(nil, acp.NewParseError(nil))
		return false
	}
	isRequest := message.ID != nil && message.Method != ""
	fits := len(line) <= maxMessage
	switch {
	case isRequest && fits:
		s.unanswered.Add(1)
	case isRequest:
		problem := fmt.Sprintf("the message has %d MB, and muster takes up to 10; attach fewer or smaller files", len(line)>>20)
		s.refuse(message.ID, acp.NewRequestError(codeInvalidParams, problem, nil))
	}
	return fits
}

func (s *stream) refuse(id json.RawMessage, problem *acp.RequestError) {
	line, _ := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": id, "error": problem}) // id was read as JSON
	_ = s.write(append(line, '\n'))                                                       // a failure ends serving
}

// Write sends one message of the SDK.
func (s *stream) Write(line []byte) (int, error) {
	err := s.write(bytes.Clone(line)) // the write may outlast this call
	var message envelope
	if json.Unmarshal(line, &message) == nil && message.Method == "" {
		s.unanswered.Add(-1)
	}
	if err != nil {
		return 0, err
	}
	return len(line), nil
}

// write gives up on an editor that has left without reading on, so that muster can still save its work and exit.
func (s *stream) write(line []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return s.err
	}
	written := make(chan error, 1)
	go func() {
		_, err := s.out.Write(line)
		written <- err
	}()
	select {
	case s.err = <-written:
	case <-s.ending:
		select {
		case s.err = <-written:
		case <-time.After(answerWait):
			s.err = os.ErrDeadlineExceeded
		}
	}
	if s.err != nil {
		s.broken()
	}
	return s.err
}

// awaitAnswers lets the SDK write its last answers, which it gives no way to wait for.
func (s *stream) awaitAnswers() {
	deadline := time.Now().Add(answerWait)
	for s.unanswered.Load() > 0 && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
	}
}
