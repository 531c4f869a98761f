// Package adapter speaks the providers' protocols as a [workers.Model]: chat completions, Responses and Anthropic Messages.
//
// An adapter makes one attempt and reports what the model said. Package retry repeats
// failed attempts, and package repair makes the reply's calls valid.
package adapter

import (
	"cmp"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/internal/model/known"
	"github.com/muster/muster/workers"
)

const (
	openaiHost = "api.openai.com"
	openaiURL  = "https://" + openaiHost + "/v1"
	// minSecret is the shortest text worth redacting: hiding less would garble messages.
	minSecret = 4
)

// Config says how to reach one model.
type Config struct {
	// BaseURL is the root of the API, usually ending in /v1. It defaults to OpenAI's.
	BaseURL string
	// Key is sent as a bearer token or in Quirks.KeyHeader, unless it is empty. It never appears in an error.
	Key string
	// KeyEnv is the variable that Key came from, to name when the key is refused.
	KeyEnv string
	Model  string
	// Name marks the reasoning that the model leaves in a conversation, and defaults to Model.
	// It tells apart servers that have the same Model, yet refuse each other's data.
	Name string
	// Headers are set on every request. Their values are as secret as Key.
	Headers map[string]string
	// Body holds extra top-level request fields. A request's own model, messages and
	// settings win over them. A nil value removes a field that a server does not accept.
	Body map[string]any
	// Quirks say how the server departs from its protocol. Their Cache is already resolved for Model.
	Quirks configs.Quirks
	// Flex asks for the flex tier, and FlexPrice is the share of the standard price that it costs. Messages has no such tier.
	Flex      bool
	FlexPrice float64
	// IdleTimeout is how long the server may send nothing. The default depends on
	// where the server is, the size of the prompt and whether the reply has begun.
	IdleTimeout time.Duration
	// Cloud, if set, is the vendor through which [Messages] reaches Claude.
	Cloud Cloud
	// HTTPClient defaults to a new one from [NewHTTPClient].
	HTTPClient *http.Client
}

// Host returns the name of the server's host, or "" if BaseURL is not valid.
func (c Config) Host() string {
	u, err := url.Parse(cmp.Or(c.BaseURL, openaiURL))
	if err != nil {
		return ""
	}
	return u.Hostname()
}

// TakesPromptBreakpoint reports whether a Responses request should mark its shared prefix. From gpt-5.6 on, OpenAI
// caches unasked only at the latest message, which siblings do not share. Other hosts may refuse the mark.
func (c Config) TakesPromptBreakpoint() bool {
	return c.Quirks.Cache == configs.CacheKey && c.Host() == openaiHost && known.GPTVersion(c.Model) >= 506
}

// NewHTTPClient returns a client for adapters to share. It honours the proxy variables and
// keeps a connection for each parallel worker until its CloseIdleConnections is called.
func NewHTTPClient() *http.Client {
	const (
		idleConns   = 1024             // the widest fan-out; net/http would keep two
		connectTime = 10 * time.Second // several lost packets, yet short enough to wait out
		idleTime    = 90 * time.Second // outlasts most commands between two turns
		pingTime    = 30 * time.Second // one dead HTTP/2 connection would stall every worker
		redirects   = 3                // a server tidying a path needs one
	)
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: connectTime}).DialContext,
			TLSHandshakeTimeout: connectTime,
			MaxIdleConnsPerHost: idleConns,
			IdleConnTimeout:     idleTime,
			ForceAttemptHTTP2:   true,
			HTTP2:               &http.HTTP2Config{SendPingTimeout: pingTime},
		},
		// Other redirects would lose the body, or show it and the headers to another server.
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			first := via[0]
			sameOrigin := next.URL.Scheme == first.URL.Scheme && next.URL.Host == first.URL.Host
			if len(via) > redirects || next.Method != first.Method || !sameOrigin {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

// endpoint is the part of an adapter that does not depend on its protocol.
type endpoint struct {
	Config
	// base is BaseURL without credentials or query, so it may be shown.
	base    string
	route   string
	url     *url.URL
	secrets []string
	traits  modelTraits
	// invalid is why no request can succeed, or nil.
	invalid error
}

// newEndpoint accepts a BaseURL that already ends in the adapter's route, a common slip.
func newEndpoint(cfg Config, route string) *endpoint {
	cfg.Key = strings.TrimSpace(cfg.Key)
	cfg.Headers = maps.Clone(cfg.Headers)
	cfg.Body = maps.Clone(cfg.Body)
	cfg.Name = cmp.Or(cfg.Name, cfg.Model)
	if cfg.HTTPClient == nil {
		cfg.HTTPClient = NewHTTPClient()
	}
	e := &endpoint{Config: cfg, route: route, url: &url.URL{}, traits: traitsOf(cfg.Host(), cfg.Model)}
	u, err := url.Parse(cmp.Or(cfg.BaseURL, openaiURL))
	if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		e.invalid = failure(workers.KindRefused, "the base URL is not valid; it should look like http://localhost:8080/v1")
		return e
	}
	e.url = u
	path := strings.TrimRight(u.EscapedPath(), "/")
	e.base = u.Scheme + "://" + u.Host + strings.TrimSuffix(path, route)
	password, _ := u.User.Password()
	e.secrets = append(slices.Collect(maps.Values(cfg.Headers)), cfg.Key, password, u.RawQuery)
	if strings.ContainsFunc(strings.Join(e.secrets, ""), unicode.IsControl) {
		e.invalid = failure(workers.KindAuth, "the key or a header contains a line break or control character; check %s", e.keySource())
	}
	e.secrets = slices.DeleteFunc(e.secrets, func(s string) bool { return len(s) < minSecret })
	// Longest first, in case one contains another.
	slices.SortFunc(e.secrets, func(a, b string) int { return len(b) - len(a) })
	return e
}

// identify adds the configured credentials, query and headers to a request.
func (e *endpoint) identify(req *http.Request) {
	req.URL.User = e.url.User
	req.URL.RawQuery = e.url.RawQuery
	req.Header.Set("User-Agent", "muster")
	if name := e.Quirks.KeyHeader; name != "" && e.Key != "" {
		req.Header.Del("Authorization")
		req.Header.Set(name, e.Key)
	}
	for name, value := range e.Headers {
		req.Header.Set(name, value)
	}
}

func (e *endpoint) keySource() string { return cmp.Or(e.KeyEnv, "the provider's key variable") }

// quote makes text from the network fit to show: one short line, without secrets or escape codes.
func (e *endpoint) quote(text string) string {
	const limit = 500 // holds any provider's explanation, but not an echoed request
	for _, secret := range e.secrets {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	text = strings.Join(words, " ")
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
