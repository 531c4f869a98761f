//go:build unix

package mcpclient

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/internal/testkit/fixture"
	"github.com/muster/muster/internal/testkit/mcptest"
)

// withBrowser is a user whose browser is on this machine. A stray request reaches muster first.
func withBrowser(t *testing.T) User {
	return User{Input: strings.NewReader(""), Visit: func(address string) {
		redirect := mcptest.Approve(t, address)
		callback, _, _ := strings.Cut(redirect, "?")
		mcptest.Approve(t, callback+"?code=forged&state=other")
		mcptest.Approve(t, redirect)
	}}
}

func signedIn(t *testing.T, options mcptest.OAuthOptions) (*mcptest.OAuthServer, Endpoint) {
	t.Helper()
	server := mcptest.NewOAuthServer(t, options)
	e := Endpoint{URL: server.URL, SignInDir: filepath.Join(t.TempDir(), "mcp")}
	mustLogin(t, e, withBrowser(t))
	return server, e
}

func mustLogin(t *testing.T, e Endpoint, user User) {
	t.Helper()
	if err := openClient(t, e).Login(t.Context(), user); err != nil {
		t.Fatal(err)
	}
}

func echoes(t *testing.T, c *Client) {
	t.Helper()
	fixture.Contains(t, useTool(t, c, "echo", `{"text":"hi"}`), "<>hi")
}

func TestASignInIsPrivateAndForOneURL(t *testing.T) {
	t.Parallel()
	server, e := signedIn(t, mcptest.OAuthOptions{})
	c := openClient(t, e)
	echoes(t, c)
	for _, path := range []string{e.SignInDir, c.account.file} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
	fixture.Contains(t, strings.Join(StoredSecrets(e.SignInDir), " "), server.Issued()...)
	fixture.Contains(t, startFailure(t, Endpoint{URL: e.URL + "/other", SignInDir: e.SignInDir}), "Unauthorized", "`muster mcp login docs`")
	withKey := e
	withKey.Headers = map[string]string{"authorization": "Bearer mine"}
	fixture.Contains(t, startFailure(t, withKey), "check its key under headers")

	kept := fixture.Read(e.SignInDir, filepath.Base(c.account.file))
	for _, want := range []bool{true, false} {
		if removed, err := c.Logout(t.Context(), func(s string) { t.Error(s) }); removed != want || err != nil {
			t.Errorf("got %v, %v", removed, err)
		}
	}
	fixture.Contains(t, useTool(t, c, "echo", ""), "<mcp_refused>", "muster mcp login docs")
	fixture.Write(t, e.SignInDir, fixture.Files{filepath.Base(c.account.file): kept})
	fixture.Contains(t, useTool(t, c, "echo", ""), "sign-in has ended")
}

func TestTokensAreRenewedAndHidden(t *testing.T) {
	t.Parallel()
	server, e := signedIn(t, mcptest.OAuthOptions{})
	c := openClient(t, e)
	echoes(t, c)
	server.Expire()
	fixture.Contains(t, useTool(t, c, "whoami", ""), "<>Bearer [secret hidden")
	if issued := server.Issued(); len(issued) != 4 {
		t.Errorf("got %d tokens, want two pairs", len(issued))
	}

	server.Expire()
	server.SetOptions(mcptest.OAuthOptions{Down: true})
	fixture.Contains(t, useTool(t, c, "echo", ""), "<mcp_unavailable>", "could not be renewed")
	server.SetOptions(mcptest.OAuthOptions{})
	echoes(t, c)

	server.Revoke()
	fixture.Contains(t, useTool(t, c, "echo", ""), "<mcp_refused>", "sign-in has ended", "muster mcp login docs")
	fixture.Contains(t, startFailure(t, e), "did not start: its sign-in has ended")
	mustLogin(t, e, withBrowser(t))
	echoes(t, c)
}

func TestClientsThatShareASignInSpendEachRefreshTokenOnce(t *testing.T) {
	t.Parallel()
	server, e := signedIn(t, mcptest.OAuthOptions{ShortLived: true})
	server.SetOptions(mcptest.OAuthOptions{})
	var callers sync.WaitGroup
	for range 8 {
		c := openClient(t, e)
		callers.Go(func() { echoes(t, c) })
	}
	callers.Wait()
	if issued := server.Issued(); len(issued) != 4 {
		t.Errorf("got %d tokens, want two pairs", len(issued))
	}
}

func TestARenewalOutlivesItsCaller(t *testing.T) {
	t.Parallel()
	server, e := signedIn(t, mcptest.OAuthOptions{ShortLived: true})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	server.SetOptions(mcptest.OAuthOptions{BeforeToken: cancel})
	if _, err := openClient(t, e).account.token(ctx, ""); err != nil {
		t.Error(err)
	}
	echoes(t, openClient(t, e))
}

func TestTheNextSignInAsksForAMissingScope(t *testing.T) {
	t.Parallel()
	_, e := signedIn(t, mcptest.OAuthOptions{})
	c := openClient(t, e)
	args := fmt.Sprintf(`{"text":%q}`, filepath.Join(t.TempDir(), "f"))
	fixture.Contains(t, useTool(t, c, "touch", args), "<mcp_refused>", `"write"`, "muster mcp login docs")
	echoes(t, c)

	limited := e
	limited.OAuth.Scopes = []string{"read"}
	mustLogin(t, limited, withBrowser(t))
	fixture.Contains(t, useTool(t, c, "touch", args), "<mcp_refused>")
	mustLogin(t, e, withBrowser(t))
	fixture.Contains(t, useTool(t, c, "touch", args), "<>touched")
}

func TestARegisteredClientSignsInByPasting(t *testing.T) {
	t.Parallel()
	server := mcptest.NewOAuthServer(t, mcptest.OAuthOptions{NoRegistration: true, ShortLived: true})
	e := Endpoint{URL: server.URL + "/sse", SSE: true, SignInDir: t.TempDir()}
	fixture.Contains(t, fmt.Sprint(openClient(t, e).Login(t.Context(), User{})), "mcp.docs.oauth.client_id")

	e.OAuth = OAuth{ClientID: mcptest.ClientID, ClientSecret: mcptest.ClientSecret}
	input, keyboard := io.Pipe()
	var notices []string
	mustLogin(t, e, User{Input: input, Notify: func(s string) { notices = append(notices, s) }, Visit: func(address string) {
		go fmt.Fprintf(keyboard, "\n%s\n '%s#_'\n", address, mcptest.Approve(t, address))
	}})
	if len(notices) != 1 {
		t.Errorf("got the notices %q", notices)
	}
	echoes(t, openClient(t, e))
}

func TestLoginSaysWhyItFailed(t *testing.T) {
	t.Parallel()
	server := mcptest.NewOAuthServer(t, mcptest.OAuthOptions{})
	address, _ := url.Parse(server.URL)
	taken, _ := net.LookupPort("tcp", address.Port())
	for want, e := range map[string]Endpoint{
		"access_denied":       {URL: server.URL, OAuth: OAuth{ClientID: "stranger"}},
		"invalid_client":      {URL: server.URL, OAuth: OAuth{ClientID: mcptest.ClientID, ClientSecret: "wrong"}},
		"oauth.callback_port": {URL: server.URL, OAuth: OAuth{CallbackPort: taken}},
		"a key of its own":    {URL: server.URL, Headers: map[string]string{"Authorization": "k"}},
		"asks for no sign-in": {URL: mcptest.Listen(t, http.NotFoundHandler())},
	} {
		e.SignInDir = t.TempDir()
		fixture.Contains(t, fmt.Sprint(openClient(t, e).Login(t.Context(), withBrowser(t))), want)
		if stored := StoredSecrets(e.SignInDir); len(stored) > 0 {
			t.Errorf("%s: stored %q", want, stored)
		}
	}
	for address, want := range map[string]bool{"https://a.test": true, "http://[::1]:1": true, "http://a.test": false, "file://localhost/x": false} {
		if parsed, _ := url.Parse(address); isSafeForTokens(parsed) != want {
			t.Errorf("%s: want %v", address, want)
		}
	}
}
