package scripted

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Config tunes a [Server]. The zero value suits tests.
type Config struct {
	// Forget makes the server retain no requests, for benchmarks.
	Forget bool
	// Fields are top-level fields of a chat request to accept besides the standard ones.
	Fields []string
	// Window, if set, is what GET /v1/models reports for the one model that it lists.
	Window int
	// Provider, if set, names a preset. The server then has that provider's paths,
	// enforces its rules and answers in its dialect. Start panics if there is none.
	Provider string
	// CacheMinimum is the fewest tokens that Claude's cache keeps. Zero means 1,024.
	CacheMinimum int
	// Key, if set, is the only key that it takes.
	Key string
	// Affordable, if set, is the largest output cap that the account's credit covers, as at OpenRouter.
	Affordable int
	// MinuteLimit, if set, bounds the prompt and the output cap together, as at Groq.
	MinuteLimit int
	// Alternate gives the model one of Mistral's chat templates.
	Alternate bool
	// Modelfile holds the parameters that Ollama shows for the model.
	Modelfile string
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

// endpoint returns what is served at a path. Its name is empty if there is no such protocol.
func (s *Server) endpoint(path string) endpoint {
	d := s.dialect
	switch path {
	case d.base + "/chat/completions":
		return endpoint{protocol: s.chat, name: Chat, envelope: d.envelope, overflow: d.overflow}
	case d.base + "/responses":
		return endpoint{protocol: responses{dialect: d}, name: Responses, envelope: d.envelope, overflow: d.overflow}
	case d.base + "/messages":
		return endpoint{protocol: anthropic{}, name: Anthropic, envelope: anthropicEnvelope, overflow: anthropicOverflow, codes: anthropicCodes}
	}
	return endpoint{}
}

// Server serves a [Script] on a loopback port. It is safe for concurrent use.
type Server struct {
	script  Script
	config  Config
	dialect *dialect
	chat    *chat
	cache   cache
	http    *httptest.Server
	cancel  context.CancelFunc

	mu         sync.Mutex
	requests   []*Request
	violations []string
}

// Start is [Config.Start] with the zero Config.
func Start(script Script) *Server { return Config{}.Start(script) }

// Start serves script until [Server.Close]. It panics if no loopback port is free.
func (c Config) Start(script Script) *Server {
	d := dialectOf(c.Provider)
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{
		script:  script,
		config:  c,
		dialect: d,
		chat:    &chat{dialect: d, accepted: chatFields + d.fields + " " + strings.Join(c.Fields, " ")},
		cache:   cache{minimum: cmp.Or(c.CacheMinimum, defaultCacheMinimum)},
		cancel:  cancel,
	}
	s.http = httptest.NewUnstartedServer(http.HandlerFunc(s.serveCloud))
	s.http.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	s.http.Start()
	return s
}

// URL returns the base URL as the provider gives it. With no provider it ends in /v1.
func (s *Server) URL() string {
	if s.dialect.protocols == Anthropic {
		return s.http.URL
	}
	return s.http.URL + s.dialect.base
}

// Origin returns the address without a path, which is the base URL for the Anthropic protocol.
func (s *Server) Origin() string { return s.http.URL }

// Close drops every connection and waits for running scripts. It may be called again.
func (s *Server) Close() {
	_ = s.http.Config.Close() // so that no script that is released gets to answer
	s.cancel()
	s.http.Close()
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

func (s *Server) serve(w http.ResponseWriter, hr *http.Request) {
	if hr.Method == http.MethodGet && s.isDiscovery(hr.URL.Path) {
		s.describe(w, hr)
		return
	}
	if hr.Method == http.MethodPost && hr.URL.Path == "/api/show" {
		s.showModelfile(w)
		return
	}
	e := s.endpoint(hr.URL.Path)
	if hr.Method != http.MethodPost || !has(s.dialect.protocols, e.name) {
		s.addViolation("no such endpoint: " + hr.Method + " " + hr.URL.Path)
		http.NotFound(w, hr)
		return
	}
	body := bytes.NewBuffer(make([]byte, 0, hr.ContentLength+bytes.MinRead))
	if _, err := body.ReadFrom(hr.Body); err != nil {
		return // the client left
	}
	r := &Request{Protocol: e.name, Body: body.Bytes(), Header: hr.Header, Arrived: time.Now(), ctx: hr.Context()}
	reply, err := s.answer(e, r)
	if err != nil {
		s.addViolation(err.Error())
		why, _ := errors.AsType[refusal](err)
		why.text = err.Error()
		reply = why.reply(e.envelope)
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
	if reply.Status == 0 && !s.config.Forget {
		s.cache.write(r)
	}
	send(w, e, r, reply)
}

func (s *Server) isDiscovery(path string) bool {
	models := s.dialect.base + "/models"
	belowRoot := strings.TrimPrefix(path, strings.TrimSuffix(s.dialect.base, "/v1"))
	return path == models || strings.HasPrefix(path, models+"/") || has("/v1/models /props /api/ps /api/v1/models", belowRoot)
}

// describe answers a client that asks for the model's window.
func (s *Server) describe(w http.ResponseWriter, hr *http.Request) {
	if s.config.Window == 0 || hr.URL.Path != s.dialect.base+"/models" {
		http.NotFound(w, hr)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"object":"list","data":[{"id":"scripted","object":"model","max_model_len":%d}]}`, s.config.Window)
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

// answer checks and records r, and asks the script for a reply. An error is a violation.
func (s *Server) answer(e endpoint, r *Request) (reply Reply, err error) {
	if err := s.dialect.checkKey(r.Header); err != nil {
		return Reply{}, err
	}
	if err := r.takeMedia(); err != nil {
		return Reply{}, err
	}
	if err := e.decode(r); err != nil {
		return Reply{}, err
	}
	if err := r.validate(); err != nil {
		return Reply{}, err
	}
	if why, ok := s.admit(r); !ok {
		return why.reply(e.envelope), nil
	}
	if !s.config.Forget {
		s.mu.Lock()
		s.requests = append(s.requests, r)
		s.mu.Unlock()
	}
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("the script panicked on turn %d of the task %.60q: %v", r.Turn(), r.Task(), v)
		}
	}()
	input := s.cache.read(r) // as the request arrives, however long the script takes
	reply = s.script(r).withDefaults(r, s.dialect, input)
	return s.withErrorBody(e, s.dialect.serve(r, reply)), nil
}

// withErrorBody fills in the provider's own error, if reply is an error without a body.
func (s *Server) withErrorBody(e endpoint, reply Reply) Reply {
	var why refusal
	switch {
	case reply.Overflow > 0:
		why = e.overflow.with("$WINDOW", strconv.Itoa(reply.Overflow), "$TOKENS", strconv.Itoa(reply.Overflow+1234))
	case reply.Status == 0 || reply.Body != "":
		return reply
	case reply.Status == http.StatusTooManyRequests:
		why = s.dialect.rateLimit
		why.status = reply.Status
	default:
		why = refusal{status: reply.Status, code: e.codes[reply.Status], text: cmp.Or(http.StatusText(reply.Status), "Overloaded")}
	}
	worded := why.reply(e.envelope)
	reply.Status = worded.Status
	reply.Body = worded.Body
	return reply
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
		fmt.Fprint(w, reply.Body)
	case reply.Raw != "":
		fmt.Fprint(w, reply.Raw)
	default:
		p.stream(w, r, reply)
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
