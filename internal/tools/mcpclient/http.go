package mcpclient

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/muster/muster/internal/text/secret"
)

// httpTransport returns a transport to a server at a URL, and a function that closes its idle connections.
func (c *Client) httpTransport() (sdk.Transport, func(), error) {
	address, err := url.Parse(c.URL)
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return nil, nil, errors.New("it needs a command, or a url that starts with http:// or https://")
	}
	base := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 16, // workers call in parallel
		IdleConnTimeout:     time.Minute,
	}
	client := &http.Client{Transport: headerTransport{base: base, address: address, headers: c.Headers}}
	if c.SSE {
		transport := &sdk.SSEClientTransport{Endpoint: c.URL, HTTPClient: client, MaxEventSize: maxMessageBytes}
		return transport, base.CloseIdleConnections, nil
	}
	transport := &sdk.StreamableClientTransport{
		Endpoint:     c.URL,
		HTTPClient:   client,
		MaxEventSize: maxMessageBytes,
		MaxRetries:   2,
		// The tool list is fixed, so nothing that the server might announce is of use.
		DisableStandaloneSSE: true,
	}
	return transport, base.CloseIdleConnections, nil
}

// headerTransport adds the user's headers, and keeps requests to the server that they are meant for.
type headerTransport struct {
	base    http.RoundTripper
	address *url.URL
	headers map[string]string
}

func (t headerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme != t.address.Scheme || !strings.EqualFold(r.URL.Host, t.address.Host) {
		if r.Body != nil {
			_ = r.Body.Close() // it is in memory
		}
		return nil, errors.New("it points to another server; if you trust that one, set it as the url")
	}
	ctx := r.Context()
	endsSession := r.Method == http.MethodDelete
	if endsSession { // it must not hold up muster's exit
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 2*exitGrace)
		defer cancel()
	}
	r = r.Clone(ctx)
	r.Close = endsSession
	for name, value := range t.headers {
		r.Header.Set(name, strings.TrimSpace(value))
	}
	seen, watched := ctx.Value(httpOutcomeKey{}).(*httpOutcome)
	if watched {
		seen.sent.Store(true)
	}
	response, err := t.base.RoundTrip(r)
	if watched && err == nil && !endsSession {
		seen.record(r, response.StatusCode)
	}
	return response, err
}

// httpOutcome notes how the last request of an operation went, which the SDK's errors do not tell.
type httpOutcome struct {
	status            atomic.Int32
	sent, sessionLost atomic.Bool
}

type httpOutcomeKey struct{}

// watch returns a context whose requests are recorded in o.
func (o *httpOutcome) watch(ctx context.Context) context.Context {
	return context.WithValue(ctx, httpOutcomeKey{}, o)
}

func (o *httpOutcome) record(r *http.Request, status int) {
	o.status.Store(int32(status))
	inSession := r.Method == http.MethodPost && r.Header.Get("Mcp-Session-Id") != ""
	// For a session that it does not know, a server should answer 404, but many answer 400.
	rejected := status == http.StatusNotFound || status == http.StatusBadRequest
	o.sessionLost.Store(inSession && rejected)
}

func (o *httpOutcome) badRequest() bool { return o.status.Load() == http.StatusBadRequest }

// advice says what to do about the status, in a form to append to a sentence.
func (o *httpOutcome) advice() string {
	switch o.status.Load() {
	case http.StatusUnauthorized, http.StatusForbidden:
		return "; give it a valid key under headers (muster does not sign in with OAuth)"
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return "; check its url, and set its type to sse if it is an older server"
	}
	return ""
}

// hideAddress takes from a message the parts of an address that may hold a key.
func hideAddress(message, address string) string {
	if u, err := url.Parse(address); err == nil && u.RawQuery != "" {
		message = strings.ReplaceAll(message, "?"+u.RawQuery, "?hidden")
	}
	if address == "" {
		return message
	}
	return strings.ReplaceAll(message, address, secret.CleanURL(address))
}
