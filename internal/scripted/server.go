package scripted

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// Config tunes a [Server]. The zero value suits tests.
type Config struct {
	// Forget makes the server retain no requests, for benchmarks.
	Forget bool
	// Fields are top-level request fields to accept besides the standard ones.
	Fields []string
	// Window, if set, is what GET /v1/models reports for the one model that it lists.
	Window int
}

// protocol is one provider API: all that knows how a request or a reply looks on the wire.
type protocol interface {
	// decode fills in r from r.Body, or says why a provider would not.
	decode(r *Request) error
	// stream writes a reply, stopping short of its end if reply.Cut or reply.Stall is set.
	stream(w io.Writer, r *Request, reply Reply)
	errorBody(message string) string
}

// Server serves a [Script] on a loopback port. It is safe for concurrent use.
type Server struct {
	script    Script
	forget    bool
	window    int
	protocols map[string]protocol // by method and path
	url       string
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
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(fmt.Sprintf("scripted: %v", err))
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{
		script:    script,
		forget:    c.Forget,
		window:    c.Window,
		protocols: map[string]protocol{"POST /v1/chat/completions": &chat{fields: c.Fields}},
		url:       "http://" + listener.Addr().String() + "/v1",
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

// URL returns the base URL, which ends in /v1.
func (s *Server) URL() string { return s.url }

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

func (s *Server) violate(why string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.violations = append(s.violations, why)
}

func (s *Server) serve(w http.ResponseWriter, hr *http.Request) {
	route := hr.Method + " " + hr.URL.Path
	if route == "GET /v1/models" || route == "GET /props" {
		s.describe(w, hr)
		return
	}
	p, ok := s.protocols[route]
	if !ok {
		s.violate("no such endpoint: " + route)
		http.NotFound(w, hr)
		return
	}
	body := bytes.NewBuffer(make([]byte, 0, hr.ContentLength+bytes.MinRead))
	if _, err := body.ReadFrom(hr.Body); err != nil {
		return // the client left
	}
	r := &Request{Body: body.Bytes(), Header: hr.Header, ctx: hr.Context()}
	reply, err := s.answer(p, r)
	if err != nil {
		s.violate(err.Error())
		reply = Reply{Status: http.StatusBadRequest, Body: p.errorBody(err.Error())}
	}
	if reply.Delay > 0 {
		select {
		case <-time.After(reply.Delay):
		case <-r.ctx.Done():
			return
		}
	}
	if reply.Reset {
		reset(w)
		return
	}
	send(w, p, r, reply)
}

// describe answers a client that asks for the model's window.
func (s *Server) describe(w http.ResponseWriter, hr *http.Request) {
	if s.window == 0 || hr.URL.Path != "/v1/models" {
		http.NotFound(w, hr)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"object":"list","data":[{"id":"scripted","object":"model","max_model_len":%d}]}`, s.window)
}

func reset(w http.ResponseWriter) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // without it the close is an orderly one, which fails the request too
	}
	_ = conn.Close()
}

func (s *Server) answer(p protocol, r *Request) (reply Reply, err error) {
	if err := p.decode(r); err != nil {
		return Reply{}, err
	}
	if err := r.validate(); err != nil {
		return Reply{}, err
	}
	if !s.forget {
		s.mu.Lock()
		s.requests = append(s.requests, r)
		s.mu.Unlock()
	}
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("the script panicked on turn %d of the task %.60q: %v", r.Turn(), r.Task(), v)
		}
	}()
	return s.script(r), nil
}

// send ignores write errors, which only mean that the client left.
func send(w http.ResponseWriter, p protocol, r *Request, reply Reply) {
	w.Header().Set("Content-Type", "text/event-stream")
	if reply.Status != 0 {
		w.Header().Set("Content-Type", "application/json")
	}
	maps.Copy(w.Header(), reply.Header)
	switch {
	case reply.Status != 0:
		w.WriteHeader(reply.Status)
		fmt.Fprint(w, cmp.Or(reply.Body, p.errorBody(http.StatusText(reply.Status))))
	case reply.Raw != "":
		fmt.Fprint(w, reply.Raw)
	default:
		p.stream(w, r, reply.withDefaults(r))
	}
	// Flushing makes the response chunked, as a real stream is.
	_ = http.NewResponseController(w).Flush()
	if reply.Stall {
		<-r.ctx.Done()
	}
	if reply.Cut || reply.Stall {
		panic(http.ErrAbortHandler)
	}
}
