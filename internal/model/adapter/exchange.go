package adapter

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/muster/muster/workers"
)

const (
	// maxErrorBody holds any real explanation, and a gateway's error page.
	maxErrorBody = 64 << 10
	// maxReply bounds an event, and all that a reply holds. The largest output limits are a tenth of it.
	maxReply = 8 << 20
	// maxStream allows for the few hundred bytes of framing around each token.
	maxStream = 256 << 20
	// maxJoined is the size of the buffer that net/http takes to send a body in pieces, so a smaller one is cheaper whole.
	maxJoined = 32 << 10
	// drainTime is the wait for a finished stream to close. A new connection costs about as much.
	drainTime = 500 * time.Millisecond
	// staleTime is how soon a closed connection shows itself. A later failure may have been worked on.
	staleTime = time.Second
	// staleTries allows for a sibling putting another closing connection in the pool meanwhile.
	staleTries = 3
)

var (
	errIdle     = errors.New("idle timeout")
	errTooLarge = errors.New("reply too large")
)

// exchange is one request and its response. It stands between the SDK and the HTTP client for three reasons:
// to send fields that the SDK's types lack, to read errors in full, and to normalise the stream for the SDK.
type exchange struct {
	*endpoint
	req workers.Request
	// fields are laid over the body that the SDK encoded.
	fields map[string]any
	// history is the inside of the JSON array that goes in historyField. It is sent without a copy.
	historyField string
	history      []byte
	// lastTurns ends that array, if its last elements differ from one request to the next.
	lastTurns []byte

	idle *time.Timer
	// silence is how long the server may now send nothing, and gap what that becomes once the reply has begun.
	silence, gap time.Duration

	body     io.ReadCloser
	received int
	// begun says that the model has read the prompt and its output has begun, so the request is probably billed.
	begun bool
	// sent says that the server has the whole request, and so may be working on it.
	sent atomic.Bool
}

// run calls receive, which makes the request, under the idle timeout. Its error is
// ctx's if the caller gave up, and otherwise explains what ended the reply.
func (x *exchange) run(ctx context.Context, receive func(context.Context) (workers.Response, error)) (workers.Response, error) {
	if x.invalid != nil {
		return workers.Response{}, x.invalid
	}
	watched, cancel := context.WithCancelCause(ctx)
	x.silence, x.gap = x.silences(x.req)
	x.idle = time.AfterFunc(x.silence, func() { cancel(errIdle) })
	defer func() {
		x.idle.Stop()
		if x.body != nil {
			x.body.Close()
		}
		cancel(nil)
	}()
	resp, err := receive(watched)
	if err == nil {
		return resp, nil
	}
	if ctx.Err() != nil {
		return workers.Response{}, ctx.Err()
	}
	_, serverSaidWhy := errors.AsType[*workers.ModelError](err)
	cutOff := x.sent.Load() && !serverSaidWhy
	err = x.explain(watched, err)
	if fault, ok := errors.AsType[*workers.ModelError](err); ok {
		fault.Billed = fault.Billed || x.begun || cutOff
	}
	return workers.Response{}, err
}

// start notes that the output has begun. It may be called again.
func (x *exchange) start() {
	if !x.begun && x.req.OnStart != nil {
		x.req.OnStart()
	}
	x.begun = true
}

// stream passes a fragment of text on to the caller.
func (x *exchange) stream(text string) {
	if text != "" && x.req.OnText != nil {
		x.req.OnText(text)
	}
}

// outputReached tells the caller the size of the output so far. It also shortens the idle timeout:
// once the model writes, a long silence is less likely to end.
func (x *exchange) outputReached(size int) {
	if x.req.OnOutput != nil {
		x.req.OnOutput(size)
	}
	if x.silence != x.gap {
		x.silence = x.gap
		x.idle.Reset(x.gap)
	}
}

func (x *exchange) client() *sdk.Client {
	cfg := sdk.DefaultConfig(x.Key)
	cfg.BaseURL = x.base
	cfg.HTTPClient = x
	return sdk.NewClientWithConfig(cfg)
}

// drain reads past the end of a finished stream, which lets its connection be used again.
func (x *exchange) drain() {
	x.idle.Reset(drainTime)
	_, _ = io.CopyN(io.Discard, x.body, maxErrorBody)
}

// Do is the hook of both SDKs. It patches and sends req, and returns a response whose body is
// a [normaliser]. A response that is not a reply becomes a [*workers.ModelError].
func (x *exchange) Do(req *http.Request) (*http.Response, error) {
	if err := x.patch(req); err != nil {
		return nil, failure(workers.KindRefused, "cannot encode the request: %v", err)
	}
	resp, err := x.send(req)
	if err != nil {
		return nil, err
	}
	x.body = resp.Body
	body := bufio.NewReader(x)
	first := firstByte(body)
	if resp.StatusCode != http.StatusOK || first == '<' {
		text, _ := io.ReadAll(io.LimitReader(body, maxErrorBody)) // the status says enough without it
		return nil, x.classify(resp.StatusCode, resp.Header, text)
	}
	events := &normaliser{lines: bufio.NewScanner(body), frame: openaiFrame, whole: first == '{' || first == '['}
	events.lines.Buffer(make([]byte, bytes.MinRead), maxReply)
	if x.route == messagesRoute {
		events.frame = anthropicFrame
	}
	resp.Body = io.NopCloser(events)
	return resp, nil
}

// send makes the request, again at once if it met a kept connection that the server was
// closing. That is no fault of the server's, and llama-server does it after every stream.
func (x *exchange) send(req *http.Request) (*http.Response, error) {
	for tries := 1; ; tries++ {
		var reused atomic.Bool
		trace := &httptrace.ClientTrace{
			GetConn: func(string) {
				reused.Store(false)
				x.sent.Store(false)
			},
			GotConn:      func(c httptrace.GotConnInfo) { reused.Store(c.WasIdle) },
			WroteRequest: func(w httptrace.WroteRequestInfo) { x.sent.Store(w.Err == nil) },
		}
		attempt := req.WithContext(httptrace.WithClientTrace(req.Context(), trace))
		attempt.Body, _ = req.GetBody()
		began := time.Now()
		resp, err := x.HTTPClient.Do(attempt)
		if err == nil {
			return resp, nil
		}
		wasStale := reused.Load() && time.Since(began) <= staleTime
		if !wasStale || tries == staleTries || req.Context().Err() != nil {
			return resp, err
		}
		x.HTTPClient.CloseIdleConnections()
	}
}

// patch rewrites the SDK's request. The history never passes through the SDK,
// which would encode all of it for every request. Maps encode sorted, so equal requests are equal bytes.
func (x *exchange) patch(req *http.Request) error {
	var encoded map[string]json.RawMessage
	if err := json.NewDecoder(req.Body).Decode(&encoded); err != nil {
		return err
	}
	fields := map[string]any{}
	for name, value := range encoded {
		fields[name] = value
	}
	maps.Copy(fields, x.Body)
	maps.Copy(fields, x.fields)
	for name, value := range x.Body {
		if value == nil {
			delete(fields, name)
		}
	}
	delete(fields, x.historyField)
	var body bytes.Buffer
	if err := writeUnescaped(&body, fields); err != nil {
		return err
	}
	const tail = "]}"
	head := fmt.Sprintf("%s,%q:[", bytes.TrimSuffix(body.Bytes(), []byte("}")), x.historyField)
	req.GetBody = func() (io.ReadCloser, error) {
		pieces := io.MultiReader(strings.NewReader(head), bytes.NewReader(x.history), bytes.NewReader(x.lastTurns), strings.NewReader(tail))
		return io.NopCloser(pieces), nil
	}
	req.ContentLength = int64(len(head) + len(x.history) + len(x.lastTurns) + len(tail))
	if req.ContentLength <= maxJoined {
		whole := slices.Concat([]byte(head), x.history, x.lastTurns, []byte(tail))
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(whole)), nil }
	}
	x.identify(req)
	return nil
}

// Read reads the response body. Any byte, a keep-alive too, shows that the server is alive.
func (x *exchange) Read(p []byte) (int, error) {
	n, err := x.body.Read(p)
	x.idle.Reset(x.silence)
	x.received += n
	if x.received > maxStream {
		return n, errTooLarge
	}
	return n, err
}

// firstByte skips white space and a byte-order mark, and returns the next byte unread, or 0.
// It tells streams from pages and documents, which servers often label wrongly.
func firstByte(r *bufio.Reader) byte {
	for {
		c, err := r.ReadByte()
		if err != nil {
			return 0
		}
		if bytes.IndexByte([]byte(" \t\r\n\uFEFF"), c) < 0 {
			_ = r.UnreadByte() // cannot fail after ReadByte
			return c
		}
	}
}
