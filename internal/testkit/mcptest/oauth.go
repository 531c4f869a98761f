package mcptest

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"
)

// The client that an [OAuthServer] knows from the start.
const (
	ClientID     = "known-client"
	ClientSecret = "known-secret-1234"
)

// OAuthServer is [New] behind a strict authorization server, at which the user always agrees. It demands PKCE
// and the resource's name. A refresh token works once, and using it again ends every sign-in.
// Its further tool whoami answers with the caller's token, and the tool touch needs the scope write.
type OAuthServer struct {
	// URL is the MCP server's. With /sse added, it serves the older transport.
	URL string

	issuer  string
	mu      sync.Mutex
	options OAuthOptions
	// clients has each client's secret, and the others the query of the sign-in that they came from.
	clients                map[string]string
	codes, access, refresh map[string]url.Values
	issued                 []string
}

// OAuthOptions vary an [OAuthServer].
type OAuthOptions struct {
	// NoRegistration takes only [ClientID].
	NoRegistration bool
	// ShortLived gives tokens that are due for renewal at once.
	ShortLived bool
	// Down fails each request for a token.
	Down bool
	// BeforeToken runs before each request for a token.
	BeforeToken func()
}

// NewOAuthServer starts a server on two loopback ports, until the test ends.
func NewOAuthServer(t testing.TB, options OAuthOptions) *OAuthServer {
	s := &OAuthServer{
		options: options,
		clients: map[string]string{ClientID: ClientSecret},
		codes:   map[string]url.Values{},
		access:  map[string]url.Values{},
		refresh: map[string]url.Values{},
	}
	issuer := http.NewServeMux()
	issuer.HandleFunc("GET /.well-known/oauth-authorization-server", s.describeIssuer)
	issuer.HandleFunc("POST /register", s.register)
	issuer.HandleFunc("GET /authorize", s.authorize)
	issuer.HandleFunc("POST /token", s.token)
	issuer.HandleFunc("POST /revoke", s.revoke)
	s.issuer = Listen(t, issuer)

	serve := func(*http.Request) *sdk.Server { return withWhoAmI(New()) }
	resource := http.NewServeMux()
	resource.Handle("/", s.guard(sdk.NewStreamableHTTPHandler(serve, nil)))
	resource.Handle("/sse", s.guard(sdk.NewSSEHandler(serve, nil)))
	resource.HandleFunc("GET /metadata", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, object{"resource": s.URL + "/", "authorization_servers": []string{s.issuer}, "scopes_supported": []string{"read"}})
	})
	s.URL = Listen(t, resource)
	return s
}

// Listen serves on a loopback port until the test ends, and returns the address.
func Listen(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// SetOptions changes how the server behaves from now on.
func (s *OAuthServer) SetOptions(options OAuthOptions) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.options = options
}

// Expire ends the access tokens, sooner than the server had said.
func (s *OAuthServer) Expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.access)
}

// Revoke ends every sign-in.
func (s *OAuthServer) Revoke() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.access)
	clear(s.refresh)
}

// Issued returns all tokens so far: an access token and then its refresh token.
func (s *OAuthServer) Issued() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.issued)
}

type object = map[string]any

func reply(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have left
}

func withWhoAmI(server *sdk.Server) *sdk.Server {
	tool := &sdk.Tool{Name: "whoami", InputSchema: object{"type": "object"}}
	server.AddTool(tool, func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return textResult(r.Extra.Header.Get("Authorization")), nil
	})
	return server
}

// Peek returns a request's body, and leaves it to be read again.
func Peek(r *http.Request) string {
	body, _ := io.ReadAll(r.Body) // the next reader finds it cut
	r.Body = io.NopCloser(bytes.NewReader(body))
	return string(body)
}

func (s *OAuthServer) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		grant := s.access[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
		s.mu.Unlock()
		switch {
		case grant == nil:
			w.Header().Set("WWW-Authenticate", fmt.Sprintf("Bearer resource_metadata=%q", s.URL+"/metadata"))
			w.WriteHeader(http.StatusUnauthorized)
		case strings.Contains(Peek(r), `"name":"touch"`) && !strings.Contains(grant.Get("scope"), "write"):
			w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="write"`)
			w.WriteHeader(http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (s *OAuthServer) describeIssuer(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	metadata := object{
		"issuer":                                s.issuer,
		"authorization_endpoint":                s.issuer + "/authorize",
		"token_endpoint":                        s.issuer + "/token",
		"revocation_endpoint":                   s.issuer + "/revoke",
		"code_challenge_methods_supported":      []string{"S256"},
		"token_endpoint_auth_methods_supported": []string{"none", "client_secret_post"},
	}
	if !s.options.NoRegistration {
		metadata["registration_endpoint"] = s.issuer + "/register"
	}
	reply(w, http.StatusOK, metadata)
}

func (s *OAuthServer) register(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !strings.Contains(Peek(r), `"scope":"read`) {
		reply(w, http.StatusBadRequest, object{"error": "invalid_client_metadata"})
		return
	}
	id := rand.Text()
	s.clients[id] = ""
	reply(w, http.StatusCreated, object{"client_id": id, "token_endpoint_auth_method": "none"})
}

func (s *OAuthServer) authorize(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	query := r.URL.Query()
	answer := url.Values{"state": {query.Get("state")}, "iss": {s.issuer}}
	if _, known := s.clients[query.Get("client_id")]; known {
		answer.Set("code", rand.Text())
		s.codes[answer.Get("code")] = query
	} else {
		answer.Set("error", "access_denied")
	}
	http.Redirect(w, r, query.Get("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
}

func (s *OAuthServer) token(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.options.BeforeToken != nil {
		s.options.BeforeToken()
	}
	if s.options.Down {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	grant := s.redeem(r)
	client := grant.Get("client_id")
	switch {
	case grant == nil:
		reply(w, http.StatusBadRequest, object{"error": "invalid_grant"})
	case r.FormValue("client_id") != client || r.FormValue("client_secret") != s.clients[client]:
		reply(w, http.StatusUnauthorized, object{"error": "invalid_client"})
	case r.FormValue("resource") != s.URL+"/":
		reply(w, http.StatusBadRequest, object{"error": "invalid_target"})
	default:
		s.issue(w, grant)
	}
}

func (s *OAuthServer) revoke(_ http.ResponseWriter, r *http.Request) {
	if slices.Contains(s.Issued(), r.FormValue("token")) {
		s.Revoke()
	}
}

// redeem spends a request's code or refresh token, and returns its sign-in or nil.
func (s *OAuthServer) redeem(r *http.Request) url.Values {
	if r.FormValue("grant_type") == "refresh_token" {
		grant := s.refresh[r.FormValue("refresh_token")]
		delete(s.refresh, r.FormValue("refresh_token"))
		if grant == nil {
			clear(s.access)
			clear(s.refresh)
		}
		return grant
	}
	grant := s.codes[r.FormValue("code")]
	delete(s.codes, r.FormValue("code"))
	isProven := grant.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier"))
	if !isProven || grant.Get("redirect_uri") != r.FormValue("redirect_uri") {
		return nil
	}
	return grant
}

func (s *OAuthServer) issue(w http.ResponseWriter, grant url.Values) {
	access := rand.Text()
	refresh := rand.Text()
	s.access[access] = grant
	s.refresh[refresh] = grant
	s.issued = append(s.issued, access, refresh)
	seconds := 3600
	if s.options.ShortLived {
		seconds = 1
	}
	reply(w, http.StatusOK, object{"token_type": "Bearer", "access_token": access, "refresh_token": refresh, "expires_in": seconds})
}

// Approve does what a browser on another machine does with the address of a sign-in, and returns where it is sent next.
func Approve(t testing.TB, address string) string {
	client := http.Client{
		Transport:     &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Get(address)
	if err != nil {
		t.Error(err)
		return ""
	}
	defer response.Body.Close()
	return response.Header.Get("Location")
}
