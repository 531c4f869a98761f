package mcpclient

import (
	"context"
	"io"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
)

// streamable is one session over streamable HTTP. The SDK's connection ends at the first refused request or
// broken answer, which would cost all agents their session. So each message gets an SDK connection of its own,
// and the session's id is kept here, out of their sight.
type streamable struct {
	url  string
	next http.RoundTripper
	// lifetime ends at Close.
	lifetime context.Context
	cancel   context.CancelFunc
	incoming chan jsonrpc.Message

	mu          sync.Mutex
	id, version string
}

// Connect implements [sdk.Transport].
func (s *streamable) Connect(context.Context) (sdk.Connection, error) {
	s.lifetime, s.cancel = context.WithCancel(context.Background())
	s.incoming = make(chan jsonrpc.Message)
	return s, nil
}

func (s *streamable) SessionID() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.id
}

func (s *streamable) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-s.incoming:
		return message, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-s.lifetime.Done():
		return nil, io.EOF
	}
}

func (s *streamable) Write(ctx context.Context, message jsonrpc.Message) error {
	transport := sdk.StreamableClientTransport{Endpoint: s.url, HTTPClient: s.client(), MaxEventSize: maxMessageBytes, MaxRetries: 2}
	exchange, err := transport.Connect(ctx)
	if err != nil {
		return err
	}
	err = exchange.Write(ctx, message)
	request, isRequest := message.(*jsonrpc.Request)
	if err == nil && isRequest && request.IsCall() {
		go s.receive(ctx, exchange, request)
		return nil
	}
	_ = exchange.Close() // it has no session to end
	if err == nil && isRequest && request.Method == "notifications/initialized" {
		s.startListening()
	}
	return err
}

// receive passes on what the server sends for one call, up to its answer. A failure becomes the answer.
func (s *streamable) receive(ctx context.Context, exchange sdk.Connection, call *jsonrpc.Request) {
	defer func() { _ = exchange.Close() }() // it has no session to end
	for {
		message, err := exchange.Read(ctx)
		if err != nil {
			message = &jsonrpc.Response{ID: call.ID, Error: err}
		}
		answer, isAnswer := message.(*jsonrpc.Response)
		isLast := isAnswer && answer.ID == call.ID
		if isLast && call.Method == "initialize" {
			s.mu.Lock()
			s.version = gjson.GetBytes(answer.Result, "protocolVersion").String()
			s.mu.Unlock()
		}
		s.deliver(message)
		if isLast {
			return
		}
	}
}

func (s *streamable) deliver(message jsonrpc.Message) {
	select {
	case s.incoming <- message:
	case <-s.lifetime.Done():
	}
}

// Close tells the server that the session is over.
func (s *streamable) Close() error {
	wasClosed := s.lifetime.Err() != nil
	s.cancel()
	if wasClosed || s.SessionID() == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*exitGrace) // it must not hold up muster's exit
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodDelete, s.url, nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := s.client().Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func (s *streamable) client() *http.Client { return &http.Client{Transport: s} }

// RoundTrip sends a request within the session.
func (s *streamable) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	s.mu.Lock()
	if s.id != "" {
		r.Header.Set(sessionHeader, s.id)
	}
	if s.version != "" {
		r.Header.Set(versionHeader, s.version)
	}
	s.mu.Unlock()
	response, err := s.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.id == "" && response.StatusCode < http.StatusMultipleChoices {
		s.id = response.Header.Get(sessionHeader)
	}
	response.Header.Del(sessionHeader)
	return response, nil
}
