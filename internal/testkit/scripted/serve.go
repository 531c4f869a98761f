package scripted

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

func (s *Server) serve(w http.ResponseWriter, hr *http.Request) {
	route := hr.Method + " " + hr.URL.Path
	if hr.Method == http.MethodGet && s.isDiscovery(hr.URL.Path) {
		s.describe(w, hr)
		return
	}
	e, ok := s.endpoints[route]
	if !ok {
		s.addViolation("no such endpoint: " + route)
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
	if reply.Status == 0 && !s.forget {
		s.cache.write(r)
	}
	send(w, e, r, reply)
}

func (s *Server) isDiscovery(path string) bool {
	models := s.dialect.base + "/models"
	return path == models || strings.HasPrefix(path, models+"/") || has("/v1/models /props /api/ps /api/v1/models", path)
}

// describe answers a client that asks for the model's window.
func (s *Server) describe(w http.ResponseWriter, hr *http.Request) {
	if s.window == 0 || hr.URL.Path != s.dialect.base+"/models" {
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

// answer checks and records r, and asks the script for a reply. An error is a violation.
func (s *Server) answer(e endpoint, r *Request) (reply Reply, err error) {
	if err := s.dialect.checkKey(r.Header); err != nil {
		return Reply{}, err
	}
	if err := e.decode(r); err != nil {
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
	input := s.cache.read(r) // as the request arrives, however long the script takes
	reply = s.script(r).withDefaults(r, s.dialect, input)
	return s.withErrorBody(e, reply), nil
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
