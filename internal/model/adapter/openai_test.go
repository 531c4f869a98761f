package adapter

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/workers"
)

func TestResponsesMarksTheSharedPrefix(t *testing.T) {
	const marked = `[{"prompt_cache_breakpoint":{"mode":"explicit"},"text":"all ","type":"input_text"},{"text":"own","type":"input_text"}]`
	for _, c := range []struct{ url, model, cache, want string }{
		{"", "gpt-5.6-sol", configs.CacheKey, marked},
		{"", "gpt-6-sol", configs.CacheKey, marked},
		{"", "gpt-5.5", configs.CacheKey, `"all own"`},
		{"", "gpt-6-sol", configs.CacheOff, `"all own"`},
		{"https://example.com/v1", "gpt-6-sol", configs.CacheKey, `"all own"`},
	} {
		r := NewResponses(Config{BaseURL: c.url, Model: c.model, Quirks: configs.Quirks{Cache: c.cache}})
		got := encodeHistory(r.endpoint, workers.Request{Shared: 4, Messages: []workers.Message{{Role: workers.RoleSystem, Text: "all own"}}}, newResponsesHistory).Bytes()
		if !strings.Contains(string(got), c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestToolsRefusedOnChatSuggestResponses(t *testing.T) {
	err := NewChat(Config{Model: "gpt-5.4"}).classify(http.StatusBadRequest, nil,
		[]byte("Function tools with reasoning_effort are not supported for gpt-5.4 in /v1/chat/completions. Please use /v1/responses instead."))
	if !strings.Contains(fmt.Sprint(err), "openai/gpt-5.4") {
		t.Error(err)
	}
}
