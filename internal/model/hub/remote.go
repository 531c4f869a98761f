package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"time"
)

const (
	// Failures in a row that gained nothing. A download that advances may be cut any number of times.
	maxFailures = 4
	// A page of the listing has 1,000 entries in some 300 kB; these bounds only stop a broken server.
	maxPages, maxPageBytes = 100, 16 << 20
)

var (
	errStalled = errors.New("the server stopped sending")
	nextLink   = regexp.MustCompile(`<([^>]+)>;\s*rel="next"`)
)

// A transientError is a fault of the network or server that a retry may not meet.
type transientError struct{ error }

func (e transientError) Unwrap() error { return e.error }

// A remote speaks to one Hugging Face endpoint.
type remote struct {
	*Client
	endpoint  *url.URL
	transport *http.Transport
}

func newRemote(c *Client) (*remote, error) {
	u, err := url.Parse(cmp.Or(c.Endpoint, defaultEndpoint))
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return nil, fmt.Errorf("HF_ENDPOINT must be a URL like %s", defaultEndpoint)
	}
	// Compression would make byte offsets meaningless.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableCompression: true}
	return &remote{Client: c, endpoint: u, transport: transport}, nil
}

// RoundTrip adds the token hop by hop. Set on the first request, it would follow
// redirects to subdomains and other ports.
func (r *remote) RoundTrip(req *http.Request) (*http.Response, error) {
	if r.Token != "" && req.URL.Scheme == r.endpoint.Scheme && req.URL.Host == r.endpoint.Host {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+r.Token)
	}
	return r.transport.RoundTrip(req)
}

// list returns every entry on the repository's main branch.
func (r *remote) list(ctx context.Context, repo string) ([]file, error) {
	next := r.endpoint.JoinPath("api/models", repo, "tree/main")
	next.RawQuery = "recursive=true"
	var files []file
	for range maxPages {
		var body []byte
		var link string
		err := r.retry(ctx, func() int64 { return 0 }, func() error {
			return r.get(ctx, next, 0, func(resp *http.Response, src io.Reader) (err error) {
				link = resp.Header.Get("Link")
				body, err = io.ReadAll(io.LimitReader(src, maxPageBytes))
				return err
			})
		})
		if err != nil {
			return nil, err
		}
		var page []file
		if err := json.Unmarshal(body, &page); err != nil {
			return nil, fmt.Errorf("%s did not answer with a file list; check HF_ENDPOINT and your proxy: %w", r.endpoint.Host, err)
		}
		files = append(files, page...)
		m := nextLink.FindStringSubmatch(link)
		if m == nil {
			return files, nil
		}
		next, err = next.Parse(m[1])
		if err != nil {
			return nil, fmt.Errorf("next page of the file list: %w", err)
		}
	}
	return nil, fmt.Errorf("the file list is longer than %d pages", maxPages)
}

// retry calls try until it succeeds, fails for good, or has failed maxFailures
// times without position reaching a new high.
func (r *remote) retry(ctx context.Context, position func() int64, try func() error) error {
	best := position()
	for failures := 1; ; failures++ {
		err := try()
		if _, ok := errors.AsType[transientError](err); !ok {
			return err
		}
		if p := position(); p > best {
			best = p
			failures = 0
		}
		wait, err := r.pauseAfter(err, failures)
		if err != nil {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// get requests u from offset on, and passes a successful response to use, which
// must read the body through src: that is what notices a stall.
func (r *remote) get(ctx context.Context, u *url.URL, offset int64, use func(resp *http.Response, src io.Reader) error) error {
	reqCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stallTimeout := cmp.Or(r.StallTimeout, defaultStallTimeout)
	watchdog := time.AfterFunc(stallTimeout, func() { cancel(errStalled) })
	defer watchdog.Stop()
	classify := func(err error) error {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			err = urlErr.Err // after a redirect the URL is signed, and a page long
		}
		return transientError{err}
	}

	req, err := http.NewRequestWithContext(reqCtx, http.MethodGet, u.String(), nil)
	if err != nil {
		return err
	}
	req.Header.Set("User-Agent", "muster")
	if offset > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	resp, err := (&http.Client{Transport: r}).Do(req)
	if err != nil {
		return classify(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusPartialContent {
		return r.refusal(resp)
	}
	body := resp.Body
	return use(resp, readerFunc(func(p []byte) (int, error) {
		watchdog.Reset(stallTimeout)
		n, err := body.Read(p)
		if err != nil && !errors.Is(err, io.EOF) {
			err = classify(err)
		}
		return n, err
	}))
}

// refusal explains an unsuccessful status.
func (r *remote) refusal(resp *http.Response) error {
	code := resp.StatusCode
	err := fmt.Errorf("%s answered %d %s", resp.Request.URL.Host, code, http.StatusText(code))
	switch {
	case code == http.StatusUnauthorized && r.Token != "":
		return fmt.Errorf("%w: HF_TOKEN was not accepted; replace or unset it", err)
	case code == http.StatusUnauthorized:
		// Anonymous users get this, not 404, for a repository that does not exist.
		return fmt.Errorf("%w: check the name, and set HF_TOKEN if the model is private or gated", err)
	case code == http.StatusForbidden:
		return fmt.Errorf("%w: if the model is gated, accept its terms and set HF_TOKEN; otherwise a proxy or mirror blocks it", err)
	case code == http.StatusNotFound:
		return fmt.Errorf("%w: check the name, and that HF_TOKEN may read the model if it is private", err)
	case code == http.StatusTooManyRequests, code == http.StatusServiceUnavailable && resp.Header.Get("Retry-After") != "":
		return transientError{throttled{error: err, wait: askedWait(resp.Header)}}
	case code == http.StatusRequestTimeout, code >= 500:
		return transientError{err}
	}
	return err
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
