package acpserver

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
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
	// broken is called when the editor no longer reads.
	broken func()
	// unanswered counts the editor's requests.
	unanswered atomic.Int64

	mu  sync.Mutex
	out io.Writer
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
	_, _ = s.write(append(line, '\n'))                                                    // a failure ends serving
}

// Write sends one message of the SDK.
func (s *stream) Write(line []byte) (int, error) {
	n, err := s.write(line)
	var message envelope
	if json.Unmarshal(line, &message) == nil && message.Method == "" {
		s.unanswered.Add(-1)
	}
	return n, err
}

func (s *stream) write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	n, err := s.out.Write(line)
	if err != nil {
		s.broken()
	}
	return n, err
}

// awaitAnswers lets the SDK write its last answers, which it gives no way to wait for.
func (s *stream) awaitAnswers() {
	deadline := time.Now().Add(answerWait)
	for s.unanswered.Load() > 0 && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
	}
}
