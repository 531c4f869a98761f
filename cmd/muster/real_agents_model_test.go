//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	s "github.com/muster/muster/internal/testkit/scripted"
)

// serveRealAgent starts a model for another vendor's agent, and returns its address. answer gets the body of each request that offers tools.
//
// The scripted server refuses the fields that muster never sends, so it only gets a bare request, and words the reply.
func serveRealAgent(t *testing.T, answer func(r *http.Request, body string) s.Reply) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body) // a request that was cut off gets a reply that nobody reads
		body := string(data)
		reply := s.Say("A title")
		if len(gjson.Get(body, "tools").Array()) > 0 {
			reply = answer(r, body)
		}
		const messages = `"model":"m","stream":true,"messages":[{"role":"user","content":"x"}]`
		bare := map[string]string{
			"/v1/chat/completions": `{` + messages + `,"stream_options":{"include_usage":true}}`,
			"/v1/messages":         `{` + messages + `,"max_tokens":1000}`,
			"/v1/responses":        `{"model":"m","stream":true,"store":false,"input":[{"role":"user","content":"x"}]}`,
		}[r.URL.Path]
		switch {
		case strings.HasSuffix(r.URL.Path, ":streamGenerateContent"):
			streamAsGemini(w, reply)
		case bare != "":
			streamAsScripted(t, w, r.URL.Path, bare, reply)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func streamAsScripted(t *testing.T, w http.ResponseWriter, path, body string, reply s.Reply) {
	server := s.Start(func(*s.Request) s.Reply { return reply })
	defer server.Close()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.Origin()+path, strings.NewReader(body))
	if err != nil {
		t.Error(err)
		return
	}
	request.Header.Set("Anthropic-Version", "2023-06-01")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return // the test has ended
	}
	defer response.Body.Close()
	if violations := server.Violations(); len(violations) > 0 {
		t.Error(violations)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.Copy(w, response.Body) // the agent may have left
}

func streamAsGemini(w http.ResponseWriter, reply s.Reply) {
	part := s.Args{"text": reply.Text}
	for _, call := range reply.Calls {
		part = s.Args{"functionCall": s.Args{"id": call.ID, "name": call.Name, "args": json.RawMessage(call.Args)}}
	}
	data, _ := json.Marshal(part) // it holds only text and valid JSON
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, `data: {"candidates":[{"content":{"role":"model","parts":[%s]},"finishReason":"STOP"}]}`+"\n\n", data)
}
