package provider

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testkit/scripted"
)

func TestListingANamedProvider(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch query := r.URL.Query(); {
		case r.Header.Get("Authorization") != "Bearer good":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path != "/gate/v1/models" || r.Header.Get("Anthropic-Version") == "" || query.Get("limit") != "1000":
			w.WriteHeader(http.StatusBadRequest)
		case query.Get("after_id") == "a":
			fmt.Fprint(w, `{"data":[{"id":"b"}],"has_more":false,"last_id":"b"}`)
		default:
			fmt.Fprint(w, `{"data":[{"id":"a"}],"has_more":true,"last_id":"a"}`)
		}
	}))
	defer server.Close()
	check := func(name, key, want string) {
		t.Helper()
		p := poolFor(t, fmt.Sprintf("providers: {%s: {base_url: '%s/gate', key_env: KEY}}", name, server.URL), "KEY="+key)
		names, err := p.Usable(t.Context(), []string{name})
		if got := fmt.Sprint(names, err, p.Close()); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
	check("anthropic", "good", "[anthropic/a anthropic/b]")
	check("anthropic", "bad", "refused the API key; check KEY")
	check("groq", "bad", "refused the API key; check KEY")
	server.Close()
	check("anthropic", "good", "cannot reach")
}

func TestOllamaIsNotToldToForceACall(t *testing.T) {
	server := scripted.Config{Provider: "ollama"}.Start(func(*scripted.Request) scripted.Reply { return scripted.Say("Sure!") })
	defer server.Close()
	p := poolFor(t, "", "OLLAMA_HOST="+server.URL())
	if got := fmt.Sprint(p.Check(t.Context(), "ollama/q"), p.Close()); !strings.Contains(got, "Sure!") || strings.Contains(got, "force_first_call") {
		t.Error(got)
	}
}
