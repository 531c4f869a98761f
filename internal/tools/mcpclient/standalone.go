package mcpclient

import (
	"bufio"
	"bytes"
	"io"
	"iter"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	// streamWait is how long a start waits for the standalone stream. Some servers answer only with its first event.
	streamWait = 300 * time.Millisecond
	// The pause before the stream is opened again starts short, since a ping may come at any time. It grows while
	// the stream ends within steadyStream.
	minStreamPause = 20 * time.Millisecond
	maxStreamPause = 15 * time.Second
	steadyStream   = time.Second
)

// startListening keeps the standalone stream open until the session ends. A server sends its pings there, and may end
// a session that does not answer. The SDK's own listener is not used, since it ends the session when the stream fails.
func (s *streamable) startListening() {
	opened := make(chan struct{})
	announce := sync.OnceFunc(func() { close(opened) })
	go func() {
		pause := minStreamPause
		for {
			began := time.Now()
			if !s.listen(announce) {
				return
			}
			if time.Since(began) > steadyStream {
				pause = minStreamPause
			}
			select {
			case <-s.lifetime.Done():
				return
			case <-time.After(pause):
			}
			pause = min(2*pause, maxStreamPause)
		}
	}()
	select {
	case <-opened:
	case <-time.After(streamWait):
	}
}

// listen passes on the stream's messages until it ends, and reports whether another try may be of use.
func (s *streamable) listen(announce func()) (again bool) {
	request, err := http.NewRequestWithContext(s.lifetime, http.MethodGet, s.url, nil)
	if err != nil {
		return false
	}
	request.Header.Set("Accept", "text/event-stream")
	response, err := s.client().Do(request)
	announce()
	if err != nil {
		return true
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return true
	default:
		return response.StatusCode >= http.StatusInternalServerError
	}
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return false
	}
	for data := range eventData(response.Body) {
		if message, err := jsonrpc.DecodeMessage(data); err == nil {
			s.deliver(message)
		}
	}
	return true
}

// eventData yields the data of each whole server-sent event. It stops at one that is over maxMessageBytes.
func eventData(stream io.Reader) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		lines := bufio.NewScanner(stream)
		lines.Buffer(nil, maxMessageBytes)
		var data []byte
		for len(data) <= maxMessageBytes && lines.Scan() {
			if more, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok {
				data = append(data, more...)
				data = append(data, '\n')
			}
			if len(lines.Bytes()) > 0 || data == nil {
				continue
			}
			if !yield(bytes.TrimSpace(data)) {
				return
			}
			data = nil
		}
	}
}
