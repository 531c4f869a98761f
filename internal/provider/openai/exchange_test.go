package openai_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/muster/muster/internal/provider/openai"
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
	chat := openai.NewChat(openai.Config{BaseURL: server.URL, Model: "m"})
	defer chat.CloseIdleConnections()
	for range 3 {
		reply, err := chat.Generate(t.Context(), workers.Request{Messages: []workers.Message{{Role: workers.RoleUser, Text: "hello"}}})
		if err != nil || reply.Message.Text != "hi" {
			t.Fatalf("%+v, %v", reply, err)
		}
	}
}
