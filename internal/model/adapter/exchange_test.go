package adapter_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/muster/muster/internal/model/adapter"
	"github.com/muster/muster/internal/testkit/scripted"
	"github.com/muster/muster/workers"
)

func TestAKeptConnectionThatClosesCostsNoAttempt(t *testing.T) {
	var used sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, again := used.LoadOrStore(r.RemoteAddr, true); again {
			panic(http.ErrAbortHandler)
		}
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, "data: {\"choices\":[{\"delta\":{\"content\":\"hi\"},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n")
	}))
	defer server.Close()
	client := adapter.NewHTTPClient()
	defer client.CloseIdleConnections()
	chat := adapter.NewChat(adapter.Config{BaseURL: server.URL, Model: "m", HTTPClient: client})
	for range 3 {
		reply, err := chat.Generate(t.Context(), workers.Request{Messages: []workers.Message{{Role: workers.RoleUser, Text: "hello"}}})
		if err != nil || reply.Message.Text != "hi" {
			t.Fatalf("%+v, %v", reply, err)
		}
	}
}

func TestAMemoChangesNoRequest(t *testing.T) {
	server := scripted.Start(func(*scripted.Request) scripted.Reply { return scripted.Say("ok") })
	defer server.Close()
	client := adapter.NewHTTPClient()
	defer client.CloseIdleConnections()
	chat := adapter.NewChat(adapter.Config{BaseURL: server.URL(), Model: "m", HTTPClient: client})
	var memo any
	for _, texts := range [][]string{{"a"}, {"a", "b"}, {"a", "b"}, {"x", "b", "c"}, {"x"}} {
		var req workers.Request
		for _, text := range texts {
			req.Messages = append(req.Messages, workers.Message{Role: workers.RoleUser, Text: text})
		}
		for _, req.Memo = range []*any{nil, &memo} {
			if _, err := chat.Generate(t.Context(), req); err != nil {
				t.Fatal(err)
			}
		}
		sent := server.Requests()
		if plain, kept := string(sent[len(sent)-2].Body), string(sent[len(sent)-1].Body); plain != kept {
			t.Errorf("sent %s, want %s", kept, plain)
		}
	}
}
