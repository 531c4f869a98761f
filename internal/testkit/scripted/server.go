package scripted

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// Config tunes a [Server]. The zero value suits tests.
type Config struct {
	// Forget makes the server retain no requests, for benchmarks.
	Forget bool
	// Fields are top-level request fields to accept besides the standard ones.
	Fields []string
	// Window, if set, is what GET /v1/models reports for the one model that it lists.
	Window int
	// Provider, if set, names a preset. The server then has that provider's paths,
	// enforces its rules and answers in its dialect. Start panics if there is none.
	Provider string
	// CacheMinimum is the fewest tokens that Claude's cache keeps. Zero means 1,024.
	CacheMinimum int
}

// protocol is one provider API: all that knows how a request or a reply looks on the wire.
type protocol interface {
	// decode fills in r from r.Body, or says why a provider would not.
	decode(r *Request) error
	// stream writes a reply, stopping short of its end if the reply says so.
	stream(w io.Writer, r *Request, reply Reply)
}

// endpoint is a protocol as one provider serves it.
type endpoint struct {
	protocol
	name     string
	envelope string
	overflow refusal
	// codes are the error types that go with statuses.
	codes map[int]string
}

// endpoints returns what d serves, by method and path.
func (c Config) endpoints(d *dialect) map[string]endpoint {
	extra := strings.Join(c.Fields, " ")
	all := map[string]endpoint{
		"/chat/completions": {
			protocol: &chat{dialect: d, accepted: strings.Fields(chatFields + d.fields + " " + extra)},
			name:     Chat,
			envelope: d.envelope,
			overflow: d.overflow,
		},
		"/responses": {
			protocol: responses{dialect: d, extraFields: extra},
			name:     Responses,
			envelope: d.envelope,
			overflow: d.overflow,
		},
		"/messages": {
			protocol: anthropic{extraFields: extra},
			name:     Anthropic,
			envelope: anthropicEnvelope,
			overflow: anthropicOverflow,
			codes:    anthropicCodes,
		},
	}
	served := map[string]endpoint{}
	for path, e := range all {
		if has(d.protocols, e.name) {
			served["POST "+d.base+path] = e
		}
	}
	return served
}

// Server serves a [Script] on a loopback port. It is safe for concurrent use.
type Server struct {
	script    Script
	forget    bool
	window    int
	dialect   *dialect
	endpoints map[string]endpoint
	cache     cache
	origin    string
	http      *http.Server
	cancel    context.CancelFunc
	running   sync.WaitGroup

	mu         sync.Mutex
	requests   []*Request
	violations []string
}

// Start is [Config.Start] with the zero Config.
func Start(script Script) *Server { return Config{}.Start(script) }

// Start serves script until [Server.Close]. It panics if no loopback port is free.
func (c Config) Start(script Script) *Server {
	d := dialectOf(c.Provider)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(fmt.Sprintf("scripted: %v", err))
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{
		script:    script,
		forget:    c.Forget,
		window:    c.Window,
		dialect:   d,
		endpoints: c.endpoints(d),
		cache:     cache{minimum: cmp.Or(c.CacheMinimum, defaultCacheMinimum)},
		origin:    "http://" + listener.Addr().String(),
		cancel:    cancel,
	}
	s.http = &http.Server{
		Handler:     http.HandlerFunc(s.serve),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				s.running.Add(1)
			case http.StateClosed, http.StateHijacked:
				s.running.Done()
			}
		},
	}
	s.running.Go(func() { _ = s.http.Serve(listener) }) // its error only says that Close was called
	return s
}

// URL returns the base URL as the provider gives it. With no provider it ends in /v1.
func (s *Server) URL() string {
	if s.dialect.protocols == Anthropic {
		return s.origin
	}
	return s.origin + s.dialect.base
}

// Origin returns the address without a path, which is the base URL for the Anthropic protocol.
func (s *Server) Origin() string { return s.origin }

// Close drops every connection and waits for running scripts. It may be called again.
func (s *Server) Close() {
	_ = s.http.Close()
	s.cancel()
	s.running.Wait()
}

// Requests returns the valid requests so far, in order of arrival.
func (s *Server) Requests() []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Violations says why each refused request was refused, and reports panics of the script.
// A test should end by checking that there are none.
func (s *Server) Violations() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.violations)
}

func (s *Server) addViolation(why string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.violations = append(s.violations, why)
}
