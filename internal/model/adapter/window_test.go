package adapter

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/workers"
)

func TestOverflowsNameTheWindow(t *testing.T) {
	e := newEndpoint(Config{}, "")
	for body, want := range map[string]int{
		`This model's maximum context length is 8192 tokens. However, you requested 9000`:           8192,
		`{"error":{"message":"prompt is too long: 9000 tokens \u003e 8192 maximum"}}`:               8192,
		`The input token count (9000) exceeds the maximum number of tokens allowed (8192)`:          8192,
		`Your request exceeded model token limit: 8192 (requested: 9000)`:                           8192,
		`Range of input length should be [1, 8192]`:                                                 8192,
		`Input length 9000 exceeds the maximum allowed input length of 8,192 tokens.`:               8192,
		`Prompt contains 9000 tokens, too large for model with 8192 maximum context length`:         8192,
		`Input length (9000) exceeds model's maximum context length (8192).`:                        8192,
		`{"error":{"type":"exceed_context_size_error","n_prompt_tokens":9000,"n_ctx":8192}}`:        8192,
		`request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it`: 8192,
		`prompt too long; exceeded max context length by 808 tokens`:                                0,
		`Your input exceeds the context window of this model`:                                       0,
	} {
		if got := modelError(t, e.classify(http.StatusBadRequest, nil, []byte(body))); got.Kind != workers.KindOverflow || got.Window != want {
			t.Errorf("%s: got %s with %d", body, got.Kind, got.Window)
		}
	}
}

func TestDescribe(t *testing.T) {
	for _, field := range []string{"max_model_len", "context_length", "context_window", "max_context_length"} {
		for base, want := range map[string]int{"https://models.test/v1": 8192, "": 0} {
			chat := offline(Config{BaseURL: base, Model: "m", Key: testKey}, func(r *http.Request) io.Reader {
				if r.URL.String() != "https://models.test/v1/models" || r.Header.Get("Authorization") != "Bearer "+testKey {
					t.Errorf("asked %s with %v", r.URL, r.Header)
				}
				return strings.NewReader(`{"data":[{"id":"m","` + field + `":8192},{"id":"other","` + field + `":999}]}`)
			})
			if got := chat.Describe(t.Context()).Window; got != want {
				t.Errorf("%s at %q: got %d", field, base, got)
			}
		}
	}
}

func TestOverloadsAreMarked(t *testing.T) {
	for body, want := range map[string]bool{"Context size has been exceeded.": true, "Overloaded": true, "oops": false} {
		chat := offline(Config{}, func(*http.Request) io.Reader {
			return strings.NewReader(`data: {"error":{"code":500,"message":"` + body + `"}}`)
		})
		if _, got := errors.AsType[overload](wantFailure(t, chat, workers.KindUnavailable, body)); got != want {
			t.Errorf("%s: overloaded is %v", body, got)
		}
	}
}

func TestDefaultSilences(t *testing.T) {
	const begun = "data: {\"choices\":[{\"delta\":{\"content\":\"so\"}}]}\n\n"
	for _, tt := range []struct {
		base, sent string
		want       time.Duration
	}{
		{"https://models.test/v1", ": ping\n\n", 5 * time.Minute},
		{"https://models.test/v1", begun, 3 * time.Minute},
		{"http://localhost:8080/v1", ": ping\n\n", 20 * time.Minute},
		{"http://192.168.1.5/v1", begun, 5 * time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			chat := offline(Config{BaseURL: tt.base}, func(r *http.Request) io.Reader {
				rest, w := io.Pipe()
				context.AfterFunc(r.Context(), func() { w.CloseWithError(r.Context().Err()) })
				return io.MultiReader(strings.NewReader(tt.sent), rest)
			})
			start := time.Now()
			_, err := chat.Generate(t.Context(), workers.Request{Messages: hello.Messages, InputTokens: 12000})
			if took := time.Since(start); took != tt.want || modelError(t, err).Billed != (tt.sent == begun) {
				t.Errorf("%+v: got %#v after %v", tt, err, took)
			}
		})
	}
}
