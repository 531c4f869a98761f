package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/muster/muster/internal/files/wholefile"
	"github.com/muster/muster/internal/text"
)

const (
	// loginTimeout leaves a person time to find a password, and still ends a command that was forgotten.
	loginTimeout = 10 * time.Minute
	// refreshScope asks for a refresh token.
	refreshScope = "offline_access"
)

// OAuth says how to sign in. With the zero value, muster registers itself, and asks for the scopes that the server names.
type OAuth struct {
	ClientID, ClientSecret string
	Scopes                 []string
	CallbackPort           int
}

// Login has the user sign in, and stores the tokens. An earlier sign-in stays until that has succeeded.
func (c *Client) Login(ctx context.Context, user User) error {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	if err := c.login(ctx, user); err != nil {
		return fmt.Errorf("cannot sign in to %s: %s", c.Name, text.OneLine(c.clean(err.Error())))
	}
	return nil
}

// Logout removes the stored sign-in, and reports whether there was one. It also has the server revoke
// the tokens, where that is offered, and tells notify if that fails.
func (c *Client) Logout(ctx context.Context, notify func(string)) (bool, error) {
	account := newAccount(c.Endpoint, c.hide) // also if a header has since taken its place
	var stored signIn
	err := account.locked(ctx, func() error {
		stored, _ = account.read() // a damaged one is removed too
		return os.Remove(account.file)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if err := stored.revoke(ctx); err != nil {
		notify(c.errorf("did not revoke the tokens (%v); you can end muster's access in your account there", err).Error())
	}
	return true, nil
}

func (c *Client) login(ctx context.Context, user User) error {
	if c.account == nil {
		return fmt.Errorf("it has a key of its own; take Authorization out of mcp.%s.headers", c.Name)
	}
	server, err := c.newServerTransport()
	if err != nil {
		return err
	}
	if !isSafeForTokens(server.address) {
		return errors.New("its url must start with https://, or anyone on the network could read the token")
	}
	challenge, err := server.askWithoutToken(ctx) //nolint:bodyclose // it has no body
	if err != nil {
		return err
	}
	redirect, err := listenForRedirect(c.OAuth.CallbackPort, user)
	if err != nil {
		return fmt.Errorf("%w; end what uses that port, or change mcp.%s.oauth.callback_port", err, c.Name)
	}
	defer redirect.close()

	client := authClient(isInPrivateNetwork(ctx, server.address.Hostname()))
	found := discover(ctx, client, server.address, bearerChallenge(challenge))
	config := c.loginConfig(ctx, found, redirect)
	config.Client = client
	handler, err := auth.NewAuthorizationCodeHandler(config)
	if err != nil {
		return err
	}
	wantsToken := challenge.StatusCode == http.StatusUnauthorized
	challenge.StatusCode = http.StatusUnauthorized // some servers want a token only for certain calls
	err = handler.Authorize(ctx, &http.Request{URL: found.resource}, challenge)
	switch {
	case err == nil || redirect.asked != nil:
		return err
	case !wantsToken && found.issuer.Issuer == "":
		return fmt.Errorf("it asks for no sign-in (%s), and offers none", challenge.Status)
	case c.OAuth.ClientID == "":
		return fmt.Errorf("%w; if it takes only clients that you have registered, set mcp.%s.oauth.client_id", err, c.Name)
	}
	return err
}

// loginConfig has the SDK send the user through redirect, and store the token that comes of it.
func (c *Client) loginConfig(ctx context.Context, found discovery, redirect *redirectListener) *auth.AuthorizationCodeHandlerConfig {
	earlier, _ := c.account.read() // a damaged one is replaced
	config := &auth.AuthorizationCodeHandlerConfig{
		RedirectURL:              redirect.url,
		AuthorizationCodeFetcher: redirect.fetchCode,
		AcceptUnadvertisedIss:    true,
	}
	scopes := c.OAuth.Scopes
	if len(scopes) == 0 {
		scopes = union(found.scopes, earlier.Wanted)
	}
	if slices.Contains(found.issuer.ScopesSupported, refreshScope) {
		scopes = union(scopes, []string{refreshScope})
	}
	config.ScopeFilter = func([]string) []string { return scopes }
	config.NewTokenSource = func(_ context.Context, client *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
		stored := signIn{
			Token:        *token,
			TokenURL:     client.Endpoint.TokenURL,
			RevokeURL:    found.issuer.RevocationEndpoint,
			AuthStyle:    client.Endpoint.AuthStyle,
			ClientID:     client.ClientID,
			ClientSecret: client.ClientSecret,
			Resource:     redirect.asked.Get("resource"),
			Wanted:       earlier.Wanted,
		}
		err := c.account.locked(ctx, func() error { return wholefile.WriteJSON(c.account.file, stored) })
		return oauth2.StaticTokenSource(token), err
	}
	if c.OAuth.ClientID == "" {
		config.DynamicClientRegistrationConfig = &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName:              "muster",
			RedirectURIs:            []string{redirect.url},
			GrantTypes:              []string{"authorization_code", "refresh_token"},
			ResponseTypes:           []string{"code"},
			TokenEndpointAuthMethod: "none",
			Scope:                   strings.Join(scopes, " "), // some servers grant a client no others
		}}
		return config
	}
	config.PreregisteredClient = &oauthex.ClientCredentials{ClientID: c.OAuth.ClientID}
	if c.OAuth.ClientSecret != "" {
		config.PreregisteredClient.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: c.OAuth.ClientSecret}
	}
	return config
}
