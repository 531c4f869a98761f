package adapter

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/workers"
)

// signInTime bounds one request for credentials, which a cloud answers in a second.
const signInTime = 30 * time.Second

// Cloud is a vendor that serves the Messages API at its own routes, behind its own sign-in: [Bedrock] or [Vertex].
// It looks for credentials only when a request is made. Each value serves one adapter.
type Cloud interface {
	// signIn returns fresh access, by cfg's key if it has one. Calls never overlap.
	signIn(ctx context.Context, cfg Config) (access, error)
	// howToSignIn ends a message about missing or refused credentials.
	howToSignIn() string
}

// access is what one request to a cloud needs.
type access struct {
	// options turn a request for Anthropic into one for the cloud, and its reply back.
	options []option.RequestOption
	// secrets must stay out of errors. A cloud that refuses a signature quotes the headers.
	secrets []string
}

// cloudSession lets an adapter's requests sign in one at a time, so that they share a token.
type cloudSession struct {
	signingIn *semaphore.Weighted
	worked    bool // a sign-in has succeeded
}

// signIn returns as soon as ctx is done, which Google's library would not.
func (m *Messages) signIn(ctx context.Context) (access, error) {
	if err := m.session.signingIn.Acquire(ctx, 1); err != nil {
		return access{}, err
	}
	var granted access
	done := make(chan error, 1)
	go func() {
		defer m.session.signingIn.Release(1)
		var err error
		granted, err = m.Cloud.signIn(ctx, m.Config)
		m.session.worked = m.session.worked || err == nil
		done <- m.signInFailure(err)
	}()
	select {
	case err := <-done:
		return granted, err
	case <-ctx.Done():
		return access{}, ctx.Err()
	}
}

// signInFailure takes credentials that worked before to be out only for a while. err may be nil.
func (m *Messages) signInFailure(err error) error {
	if _, explained := errors.AsType[*workers.ModelError](err); explained || err == nil {
		return err
	}
	kind := workers.KindAuth
	if m.session.worked {
		kind = workers.KindUnavailable
	}
	return failure(kind, "cannot sign in to %s (%s); %s", m.base, m.quote(err.Error()), m.Cloud.howToSignIn())
}

// optionsFor returns the options of x's request. For a cloud, x goes before the cloud's
// middleware, which must see the final body to sign it, and gives x a stream in Anthropic's form.
func (m *Messages) optionsFor(ctx context.Context, x *exchange) ([]option.RequestOption, error) {
	if m.Cloud == nil {
		return m.options(x), nil
	}
	granted, err := m.signIn(ctx)
	if err != nil {
		return nil, err
	}
	own := *m.endpoint
	own.secrets = slices.Concat(granted.secrets, own.secrets)
	own.secrets = slices.DeleteFunc(own.secrets, func(s string) bool { return len(s) < minSecret })
	x.endpoint = &own
	exchangeFirst := option.WithMiddleware(func(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
		own.HTTPClient = &http.Client{
			Transport:     middlewareTransport{Client: m.HTTPClient, next: next},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
		return x.Do(req)
	})
	// The usual options come last, so that their address wins over the cloud's.
	return slices.Concat([]option.RequestOption{exchangeFirst}, granted.options, m.options(m.HTTPClient)), nil
}

// middlewareTransport sends requests through the rest of the SDK's middleware, which ends in Client.
type middlewareTransport struct {
	*http.Client // for its CloseIdleConnections
	next         option.MiddlewareNext
}

// RoundTrip passes on a copy, since middleware rewrites a request that may be sent again.
func (t middlewareTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	return t.next(req.Clone(req.Context()))
}

// withBearer sets the token after all earlier middleware.
func withBearer(token string) option.RequestOption {
	return option.WithMiddleware(func(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
		req.Header.Set("Authorization", "Bearer "+token)
		return next(req)
	})
}

// cloudDenied explains a cloud's 401 or 403, which is as often a missing permission as a wrong key.
func (e *endpoint) cloudDenied() *workers.ModelError {
	fix := e.Cloud.howToSignIn()
	if e.Key != "" {
		fix = "check " + e.keySource()
	}
	return failure(workers.KindAuth, "%s denied access; see that the account may use %s in this region, or %s", e.base, e.Model, fix)
}
