package mcpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/secret"
)

// maxDenialBytes is how much is read of the reason that a server gives for a 401 or a 403.
const maxDenialBytes = 64 << 10

// httpTransport returns a transport to a server at a URL, and a function that closes its idle connections.
func (c *Client) httpTransport() (sdk.Transport, func(), error) {
	server, err := c.newServerTransport()
	if err != nil {
		return nil, nil, err
	}
	if c.SSE {
		transport := &sdk.SSEClientTransport{Endpoint: c.URL, HTTPClient: &http.Client{Transport: server}, MaxEventSize: maxMessageBytes}
		return transport, server.base.CloseIdleConnections, nil
	}
	return &streamable{url: c.URL, next: server}, server.base.CloseIdleConnections, nil
}

// serverTransport adds the user's headers and token, and keeps requests to the server that they are meant for.
type serverTransport struct {
	base    *http.Transport
	address *url.URL
	headers map[string]string
	sse     bool
	// account is nil if no token is to be sent.
	account *account
}

func (c *Client) newServerTransport() (*serverTransport, error) {
	address, err := url.Parse(c.URL)
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return nil, errors.New("it needs a command, or a url that starts with http:// or https://")
	}
	base := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 16, // workers call in parallel
		IdleConnTimeout:     time.Minute,
	}
	return &serverTransport{base: base, address: address, headers: c.Headers, sse: c.SSE, account: c.account}, nil
}

func (t *serverTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close() // it is in memory, and send takes a copy
	}
	if !sameOrigin(r.URL, t.address) {
		return nil, errors.New("it points to another server; if you trust that one, set it as the url")
	}
	seen, watched := r.Context().Value(httpOutcomeKey{}).(*httpOutcome)
	if !watched {
		seen = new(httpOutcome)
	}
	seen.sent.Store(true)
	response, err := t.sendSignedIn(r)
	if err != nil {
		return nil, err
	}
	seen.status.Store(int32(response.StatusCode))
	seen.inSession.Store(r.Method == http.MethodPost && (t.sse || r.Header.Get(sessionHeader) != ""))
	if seen.denied() {
		seen.denial.Store(readDenial(response) + t.adviseOnDenial(r.Context(), response))
	}
	return response, nil
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && strings.EqualFold(a.Host, b.Host) }

// sendSignedIn sends r with the stored token, if there is one, and once more with a new token if the server rejects that.
func (t *serverTransport) sendSignedIn(r *http.Request) (*http.Response, error) {
	if t.account == nil {
		return t.send(r, "")
	}
	token, err := t.account.token(r.Context(), "")
	if err != nil {
		return nil, err
	}
	response, err := t.send(r, token)
	if err != nil || token == "" || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	response.Body.Close()
	token, err = t.account.token(r.Context(), token)
	if err != nil {
		return nil, err
	}
	return t.send(r, token)
}

func (t *serverTransport) send(r *http.Request, token string) (*http.Response, error) {
	r = r.Clone(r.Context())
	if r.GetBody != nil {
		r.Body, _ = r.GetBody() // it is in memory
	}
	for name, value := range t.headers {
		r.Header.Set(name, strings.TrimSpace(value))
	}
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	return t.base.RoundTrip(r)
}

// readDenial returns the server's reason in a form to append to a sentence, and leaves it in the response.
func readDenial(response *http.Response) string {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxDenialBytes)) // the status says enough
	response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))
	reason := text.OneLine(string(body))
	if reason == "" || strings.HasPrefix(reason, "<") || len(reason) > maxErrorBytes/2 {
		return ""
	}
	return " (" + reason + ")"
}

// adviseOnDenial says what to do about a 401 or a 403, in a form to append to a sentence.
func (t *serverTransport) adviseOnDenial(ctx context.Context, response *http.Response) string {
	challenge := bearerChallenge(response)
	switch {
	case t.account == nil:
		return "; check its key under headers"
	case challenge["error"] == "insufficient_scope":
		if err := t.account.wantScopes(ctx, strings.Fields(challenge["scope"])); err != nil {
			return "; " + err.Error()
		}
		return fmt.Sprintf("; to grant it the scope %q, run %s, after adding that to oauth.scopes if you have set those", challenge["scope"], t.account.loginCommand)
	case response.StatusCode == http.StatusForbidden && response.Request.Header.Get("Authorization") != "":
		return "; the account that you signed in with may not do this"
	}
	return "; run " + t.account.loginCommand + " to sign in, or give it a valid key under headers"
}

// httpOutcome notes how the last request of an operation went, which the SDK's errors do not tell.
type httpOutcome struct {
	status          atomic.Int32
	sent, inSession atomic.Bool
	// denial is a string, with the reason for a 401 or a 403 and what to do about it.
	denial atomic.Value
}

type httpOutcomeKey struct{}

// watch returns a context whose requests are recorded in o.
func (o *httpOutcome) watch(ctx context.Context) context.Context {
	return context.WithValue(ctx, httpOutcomeKey{}, o)
}

func (o *httpOutcome) badRequest() bool { return o.status.Load() == http.StatusBadRequest }

func (o *httpOutcome) denied() bool {
	status := o.status.Load()
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

// mayHaveLostSession reports the answer to a session that the server does not know. It should be 404, but is often 400.
func (o *httpOutcome) mayHaveLostSession() bool {
	return o.inSession.Load() && (o.status.Load() == http.StatusNotFound || o.badRequest())
}

// describe says why the operation failed with err, and what to do about it.
func (o *httpOutcome) describe(err error) string {
	if o.denied() {
		return http.StatusText(int(o.status.Load())) + o.advice()
	}
	if request, ok := errors.AsType[*url.Error](err); ok && errors.Is(err, errSignedOut) {
		return request.Err.Error()
	}
	return err.Error() + o.advice()
}

// advice says what to do about the status, in a form to append to a sentence.
func (o *httpOutcome) advice() string {
	switch o.status.Load() {
	case http.StatusUnauthorized, http.StatusForbidden:
		denial, _ := o.denial.Load().(string)
		return denial
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		if !o.inSession.Load() {
			return "; check its url, and set its type to sse if it is an older server"
		}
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
