package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestParseRef(t *testing.T) {
	for in, want := range map[string]string{"o/r": "o/r", "a-b/Qwen3.5-4B:ud-q4_k_xl": "a-b/Qwen3.5-4B:UD-Q4_K_XL"} {
		if ref, err := ParseRef(in); err != nil || ref.String() != want {
			t.Errorf("ParseRef(%q) = %v, %v; want %s", in, ref, err, want)
		}
	}
	for _, in := range []string{"", "o", "o/", "o/r/x", "../r", "o/..", "o/r:", "o/r:../x", "o/r?x", "o/r\n"} {
		if ref, err := ParseRef(in); err == nil {
			t.Errorf("ParseRef(%q) = %v, want an error", in, ref)
		}
	}
}

func TestCachedModelNeedsNoNetworkAndNoHash(t *testing.T) {
	h, c := newFakeHub(t)
	var last Progress
	c.Progress = func(p Progress) { last = p }
	path := mustFetch(t, c, testRef, weights)
	if want := (Progress{File: modelFile, Done: int64(len(weights)), Total: int64(len(weights))}); last != want {
		t.Errorf("last progress = %+v, want %+v", last, want)
	}
	mustFetch(t, c, Ref{"o/r", "Q4_K_M"}, weights)
	h.wantRanges(t, "") // two names for one file

	h.Close()
	altered := strings.ToLower(weights)
	if err := os.WriteFile(path, []byte(altered), 0o644); err != nil {
		t.Fatal(err)
	}
	mustFetch(t, c, testRef, altered)
}

func TestTruncatedModelIsFetchedAgain(t *testing.T) {
	_, c := newFakeHub(t)
	if err := os.Truncate(mustFetch(t, c, testRef, weights), 3); err != nil {
		t.Fatal(err)
	}
	mustFetch(t, c, testRef, weights)
}

func TestSplitModelWithAwkwardName(t *testing.T) {
	h, c := newFakeHub(t)
	h.put("Q8_0/100% #1-00001-of-00002.gguf", "one")
	h.put("Q8_0/100% #1-00002-of-00002.gguf", "two")
	first := mustFetch(t, c, Ref{"o/r", "Q8_0"}, "one")
	if got, err := os.ReadFile(filepath.Join(filepath.Dir(first), "100% #1-00002-of-00002.gguf")); string(got) != "two" {
		t.Errorf("second part = %q, %v", got, err)
	}
}

func TestRetries(t *testing.T) {
	type script = []http.HandlerFunc
	for name, tt := range map[string]struct {
		script script
		ranges []string
	}{
		"cut":           {script{cut(0, 9)}, []string{"", "bytes=9-"}},
		"busy":          {script{cut(0, 9), status(503), status(429)}, []string{"", "bytes=9-", "bytes=9-", "bytes=9-"}},
		"range ignored": {script{cut(0, 9), cut(0, len(weights))}, []string{"", "bytes=9-"}},
		"wrong range":   {script{cut(0, 9), cut(4, len(weights))}, []string{"", "bytes=9-", ""}},
		"clean but short": {
			script{serve(weights[:9])}, []string{"", "bytes=9-"},
		},
		"many cuts that advance": {
			script{cut(0, 1), cut(1, 2), cut(2, 3), cut(3, 4), cut(4, 5)},
			[]string{"", "bytes=1-", "bytes=2-", "bytes=3-", "bytes=4-", "bytes=5-"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			h, c := newFakeHub(t, tt.script...)
			mustFetch(t, c, testRef, weights)
			h.wantRanges(t, tt.ranges...)
		})
	}
}

func TestGivesUpWhenRetriesGainNothing(t *testing.T) {
	_, c := newFakeHub(t, slices.Repeat([]http.HandlerFunc{cut(0, 9)}, 1+maxFailures)...)
	_, err := c.Fetch(t.Context(), testRef)
	wantError(t, err, "unexpected EOF", "run again to continue")
}

func TestStall(t *testing.T) {
	_, c := newFakeHub(t, slices.Repeat([]http.HandlerFunc{hang(9)}, 2*maxFailures+1)...)
	c.StallTimeout = 20 * time.Millisecond
	if _, err := c.Fetch(t.Context(), testRef); !errors.Is(err, errStalled) {
		t.Errorf("error = %v, want %v", err, errStalled)
	}
}

// interrupt cancels a Fetch once it has stored some bytes.
func interrupt(t *testing.T, c Client) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c.Progress = func(p Progress) {
		if p.Done > 0 {
			cancel()
		}
	}
	if _, err := c.Fetch(ctx, testRef); !errors.Is(err, context.Canceled) {
		t.Fatalf("error = %v, want a cancellation", err)
	}
}

func TestResumesAfterCancel(t *testing.T) {
	h, c := newFakeHub(t, hang(1))
	interrupt(t, *c)
	mustFetch(t, c, testRef, weights)
	h.wantRanges(t, "", "bytes=1-")
}

func TestDoesNotResumeAnotherVersion(t *testing.T) {
	h, c := newFakeHub(t, hang(1))
	interrupt(t, *c)
	h.put(modelFile, "retrained")
	mustFetch(t, c, testRef, "retrained")
	h.wantRanges(t, "", "")
}

func TestDamagedDownloadIsDiscarded(t *testing.T) {
	h, c := newFakeHub(t, serve(strings.ToLower(weights)))
	_, err := c.Fetch(t.Context(), testRef)
	wantError(t, err, "damaged", modelFile)
	mustFetch(t, c, testRef, weights)
	h.wantRanges(t, "", "")
}

func TestSecondFetchWaitsForTheFirst(t *testing.T) {
	downloading, waiting := make(chan struct{}), make(chan struct{})
	h, first := newFakeHub(t, func(w http.ResponseWriter, r *http.Request) {
		close(downloading)
		<-waiting
		serve(weights)(w, r)
	})
	done := make(chan error)
	go func() {
		_, err := first.Fetch(t.Context(), testRef)
		done <- err
	}()
	<-downloading
	second := *first
	second.Progress = func(p Progress) {
		if p.Waiting {
			close(waiting)
		}
	}
	mustFetch(t, &second, testRef, weights)
	if err := <-done; err != nil {
		t.Error(err)
	}
	h.wantRanges(t, "")
}

func TestTokenStaysWithTheEndpoint(t *testing.T) {
	tokens := make(chan string, 2)
	// Same host, other port: net/http alone would forward the token there.
	cdn := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tokens <- r.Header.Get("Authorization")
		serve(weights)(w, r)
	}))
	defer cdn.Close()
	_, c := newFakeHub(t, func(w http.ResponseWriter, r *http.Request) {
		tokens <- r.Header.Get("Authorization")
		http.Redirect(w, r, cdn.URL, http.StatusFound)
	})
	c.Token = "secret"
	mustFetch(t, c, testRef, weights)
	if diff := cmp.Diff([]string{"Bearer secret", ""}, []string{<-tokens, <-tokens}); diff != "" {
		t.Errorf("tokens at hub and CDN (-want +got):\n%s", diff)
	}
}

func TestRefusals(t *testing.T) {
	for _, tt := range []struct {
		code       int
		token, fix string
	}{
		{401, "", "set HF_TOKEN"},
		{401, "old", "replace or unset"},
		{403, "", "accept its terms"},
		{404, "", "check the name"},
	} {
		h, c := newFakeHub(t, status(tt.code))
		c.Token = tt.token
		_, err := c.Fetch(t.Context(), testRef)
		wantError(t, err, "download o/r", fmt.Sprint(tt.code), tt.fix)
		h.wantRanges(t, "") // not retried
	}
}

func TestBadEndpoint(t *testing.T) {
	portal := httptest.NewServer(serve("<html>Sign in</html>"))
	defer portal.Close()
	for _, endpoint := range []string{"mirror", portal.URL} {
		c := Client{Dir: t.TempDir(), Endpoint: endpoint}
		_, err := c.Fetch(t.Context(), testRef)
		wantError(t, err, "HF_ENDPOINT")
	}
}

func TestFullDisk(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("needs /dev/full")
	}
	_, c := newFakeHub(t)
	f := entry(modelFile, weights)
	part := repoCache(filepath.Join(c.Dir, "o", "r")).path(model{f}, f) + ".part"
	if err := errors.Join(os.MkdirAll(filepath.Dir(part), 0o755), os.Symlink("/dev/full", part)); err != nil {
		t.Fatal(err)
	}
	_, err := c.Fetch(t.Context(), testRef)
	wantError(t, err, "no space left", "XDG_CACHE_HOME")
}
