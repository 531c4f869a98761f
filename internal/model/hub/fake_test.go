package hub

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	weights   = "GGUF, then a great many numbers."
	modelFile = "m-Q4_K_M.gguf"
)

var testRef = Ref{repo: "o/r"}

// A fakeHub serves the repository o/r, and lists it one file to a page.
type fakeHub struct {
	*httptest.Server
	mu     sync.Mutex
	files  map[string]string
	script []http.HandlerFunc // answer the next downloads, in place of the files
	ranges []string           // the Range header of each download
}

func newFakeHub(t *testing.T, script ...http.HandlerFunc) (*fakeHub, *Client) {
	h := &fakeHub{files: map[string]string{modelFile: weights, "README.md": "hello"}, script: script}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/models/o/r/tree/main", h.list)
	mux.HandleFunc("GET /o/r/resolve/main/{path...}", h.download)
	h.Server = httptest.NewServer(mux)
	t.Cleanup(h.Close)
	return h, &Client{Dir: t.TempDir(), Endpoint: h.URL, RetryDelay: time.Nanosecond}
}

func entry(path, content string) file {
	f := file{Type: "file", Path: path, Size: int64(len(content))}
	f.LFS.SHA256 = fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	return f
}

func (h *fakeHub) put(path, content string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.files[path] = content
}

func (h *fakeHub) list(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	paths := slices.Sorted(maps.Keys(h.files))
	page := len(r.FormValue("cursor"))
	if page+1 < len(paths) {
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?cursor=%s>; rel="next"`, r.Host, r.URL.Path, strings.Repeat("x", page+1)))
	}
	_ = json.NewEncoder(w).Encode([]file{entry(paths[page], h.files[paths[page]])})
}

func (h *fakeHub) download(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	h.ranges = append(h.ranges, r.Header.Get("Range"))
	handle := serve(h.files[r.PathValue("path")])
	if len(h.script) > 0 {
		handle, h.script = h.script[0], h.script[1:]
	}
	h.mu.Unlock()
	handle(w, r)
}

func (h *fakeHub) wantRanges(t *testing.T, want ...string) {
	t.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	if diff := cmp.Diff(want, h.ranges); diff != "" {
		t.Errorf("Range headers (-want +got):\n%s", diff)
	}
}

func serve(content string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
	}
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

// cut promises weights from one offset on, and hangs up at another.
func cut(from, to int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(len(weights)-from))
		if from > 0 {
			w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", from, len(weights)-1, len(weights)))
			w.WriteHeader(http.StatusPartialContent)
		}
		fmt.Fprint(w, weights[from:to])
	}
}

// hang sends the first n bytes of weights, then nothing until the client leaves.
func hang(n int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		cut(0, n)(w, r)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}
}

func mustFetch(t *testing.T, c *Client, ref Ref, want string) string {
	t.Helper()
	path, err := c.Fetch(t.Context(), ref)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Fatalf("%s holds %q, %v; want %q", path, got, err, want)
	}
	return path
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error = %v, want it to contain %q", err, part)
		}
	}
}
