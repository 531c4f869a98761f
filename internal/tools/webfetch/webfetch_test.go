package webfetch

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster/muster/internal/shell/egress"
	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/text/secret"
	"github.com/muster/muster/workers"
)

func TestFetch(t *testing.T) {
	const key = "k3y/0f-the-user-77"
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("an unlisted server was reached") }))
	defer other.Close()
	pages := map[string]struct{ kind, body string }{
		"/a/html": {"text/html", `<script>evil()</script><h1>Title</h1><a href="next">on</a><img src="data:image/png;base64,AAAA">` +
			`<table><tr><th colspan="999999999">k</th><th>v</th></tr><tr><td>1</td><td>2</td></tr></table>`},
		"/latin": {"text/html; charset=iso-8859-1", "caf\xe9"},
		"/meta":  {"text/html", "<meta charset=shift_jis>\x93\xfa\x96\x7b"},
		"/json":  {"application/json", strings.Repeat(" ", 2000) + `{"a_b":"é"}`},
		"/key":   {"text/plain", "\x1b[31m" + key},
		"/png":   {"image/png", "\x89PNG\r\n\x1a\n"},
		"/huge":  {"text/plain", strings.Repeat("x", maxBodyBytes+1)},
		"/long":  {"text/plain", strings.Repeat("123456789\n", 4000) + "END"},
	}
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		page, ok := pages[r.URL.Path]
		switch to := r.URL.Query().Get("to"); {
		case to != "":
			http.Redirect(w, r, to, http.StatusFound)
		case !ok:
			http.NotFound(w, r)
		default:
			w.Header().Set("Content-Type", page.kind)
			fmt.Fprint(w, page.body)
		}
	}))
	defer server.Close()
	var notices string
	tool := New(Config{
		Hosts:  egress.Policy{Hosts: []string{server.Listener.Addr().String()}},
		Redact: secret.Redactor([]string{key}),
		Notify: func(notice string) { notices += notice },
	})
	fetch := func(path string, offset int) string {
		arguments, _ := json.Marshal(args{URL: server.URL + path, Offset: offset})
		result, err := tool.Run(t.Context(), workers.Call{Name: Name, Args: arguments})
		if err != nil {
			t.Fatal(err)
		}
		return result.Text
	}
	page := fetch("/?to=/a/html", 0)
	fixture.Contains(t, page, "Redirected to", "# Title", "[on]("+server.URL+"/a/next)", "| 1 | 2 |")
	fixture.Lacks(t, page, "evil", "AAAA")
	for path, want := range map[string]string{
		"/latin": "café", "/meta": "日本", "/json": `{"a_b":"é"}`, "/key": secret.Mark, "/png": "only text", "/huge": "over 5 MB",
		"/none": "HTTP 404", "/?to=" + other.URL: "`sandbox.hosts`", "/?to=ftp://" + other.Listener.Addr().String(): "only http",
	} {
		fixture.Contains(t, fetch(path, 0), want)
	}
	fixture.Contains(t, notices, other.Listener.Addr().String())
	fixture.Contains(t, fetch("/long", 0), "Continue with offset=30000")

	requests.Store(0)
	fixture.Contains(t, fetch("/long", 30000), "END")
	fixture.Contains(t, fetch("/long", 50000), "offset must be")
	for _, path := range []string{"/" + key, "/?%zz&q=" + strings.Replace(key, "/", "%2f", 1), "/" + secret.Mark} {
		fixture.Contains(t, fetch(path, 0), "not fetched")
	}
	if requests.Load() != 0 {
		t.Error("the server was asked again")
	}
}
