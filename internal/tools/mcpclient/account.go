package mcpclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"mvdan.cc/sh/v3/syntax"

	"github.com/muster/muster/internal/files/wholefile"
	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/secret"
)

const (
	// authTimeout bounds one request to an authorization server.
	authTimeout = 30 * time.Second
	// lockPoll is how often a process looks whether another has finished with a sign-in.
	lockPoll = 20 * time.Millisecond
)

// errSignedOut is in the error of a request that was not sent, since only a new sign-in can give a token.
var errSignedOut = errors.New("its sign-in has ended")

// signIn is what is stored for one server.
type signIn struct {
	Token        oauth2.Token     `json:"token"`
	TokenURL     string           `json:"token_url"`
	RevokeURL    string           `json:"revoke_url,omitempty"`
	AuthStyle    oauth2.AuthStyle `json:"auth_style"`
	ClientID     string           `json:"client_id"`
	ClientSecret string           `json:"client_secret,omitempty"`
	Resource     string           `json:"resource"`
	// Wanted are the scopes for lack of which the server has refused a call. The next sign-in asks for them.
	Wanted []string `json:"wanted,omitempty"`
}

func (s signIn) secrets() []string {
	return []string{s.Token.AccessToken, s.Token.RefreshToken, s.ClientSecret}
}

// revoke ends the sign-in at its authorization server, if that offers it.
func (s signIn) revoke(ctx context.Context) error {
	if s.RevokeURL == "" {
		return nil
	}
	form := url.Values{"token": {cmp.Or(s.Token.RefreshToken, s.Token.AccessToken)}}
	inHeader := s.AuthStyle != oauth2.AuthStyleInParams && s.ClientSecret != ""
	if !inHeader {
		form.Set("client_id", s.ClientID)
		form.Set("client_secret", s.ClientSecret)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.RevokeURL, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	if !isSafeForTokens(request.URL) {
		return errors.New("its address for that is not https://")
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if inHeader {
		request.SetBasicAuth(url.QueryEscape(s.ClientID), url.QueryEscape(s.ClientSecret))
	}
	response, err := authClient(false).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return errors.New(response.Status)
	}
	return nil
}

// readSignIn returns the zero value if there is none.
func readSignIn(file string) (s signIn, err error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err != nil {
		return s, err
	}
	err = json.Unmarshal(data, &s)
	return s, err
}

// StoredSecrets returns the tokens and client secrets of all the sign-ins in dir.
func StoredSecrets(dir string) (secrets []string) {
	entries, _ := os.ReadDir(dir) // it is missing until the first sign-in
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".json" {
			stored, _ := readSignIn(filepath.Join(dir, entry.Name())) // whoever uses it reports that
			secrets = append(secrets, stored.secrets()...)
		}
	}
	return secret.Usable(secrets)
}

// account is the user's sign-in at one URL. Its file is read for each request,
// since other processes renew it, replace it and remove it.
type account struct {
	file, loginCommand string
	// hide is told of each secret before it is used.
	hide func([]string)
	// renewing is held from the request for a new token until that is stored.
	renewing sync.Mutex
	closed   bool
}

func newAccount(e Endpoint, hide func([]string)) *account {
	name, _ := syntax.Quote(e.Name, syntax.LangBash) // only a NUL cannot be quoted
	return &account{file: filepath.Join(e.SignInDir, text.Digest(e.URL)+".json"), loginCommand: "`muster mcp login " + name + "`", hide: hide}
}

// close waits until a new token is stored, since the server may no longer take the old one.
func (a *account) close() {
	a.renewing.Lock()
	defer a.renewing.Unlock()
	a.closed = true
}

func (a *account) read() (signIn, error) {
	stored, err := readSignIn(a.file)
	if err != nil {
		return stored, fmt.Errorf("its sign-in cannot be read (%w); run %s", err, a.loginCommand)
	}
	a.hide(stored.secrets())
	return stored, nil
}

// locked runs change while no other process or goroutine changes the sign-in.
func (a *account) locked(ctx context.Context, change func() error) error {
	if err := os.MkdirAll(filepath.Dir(a.file), 0o700); err != nil {
		return err
	}
	lock := flock.New(strings.TrimSuffix(a.file, ".json") + ".lock")
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }() // it ends with the process at the latest
	return change()
}

// token returns the access token, or "" if the user has not signed in. It renews one that has expired or is the rejected one.
func (a *account) token(ctx context.Context, rejected string) (string, error) {
	isStale := func(t oauth2.Token) bool { return t.AccessToken != "" && (t.AccessToken == rejected || !t.Valid()) }
	stored, err := a.read()
	if err != nil || !isStale(stored.Token) {
		return stored.Token.AccessToken, err
	}
	err = a.locked(ctx, func() error {
		stored, err = a.read() // another may have renewed it meanwhile, and a refresh token may work only once
		if err != nil || !isStale(stored.Token) {
			return err
		}
		return a.renew(ctx, &stored)
	})
	return stored.Token.AccessToken, err
}

// renew gets and stores a new token. The sign-in must be locked.
func (a *account) renew(ctx context.Context, s *signIn) error {
	a.renewing.Lock()
	defer a.renewing.Unlock()
	if a.closed {
		return context.Canceled
	}
	if s.Token.RefreshToken == "" {
		return fmt.Errorf("%w; run %s", errSignedOut, a.loginCommand)
	}
	// A disk that is full must show before the refresh token is spent.
	if err := wholefile.WriteJSON(a.file, s); err != nil {
		return fmt.Errorf("its sign-in cannot be stored: %w", err)
	}
	// Unlike oauth2.Config, this can name the resource, as the protocol demands.
	request := clientcredentials.Config{
		ClientID:       s.ClientID,
		ClientSecret:   s.ClientSecret,
		TokenURL:       s.TokenURL,
		AuthStyle:      s.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {s.Token.RefreshToken}, "resource": {s.Resource}},
	}
	// The caller may leave, but the answer may hold the only refresh token that still works.
	token, err := request.Token(context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, authClient(false)))
	refusal, isRefused := errors.AsType[*oauth2.RetrieveError](err)
	if isRefused && slices.Contains([]string{"invalid_grant", "invalid_client", "unauthorized_client"}, refusal.ErrorCode) {
		return fmt.Errorf("%w (%s); run %s", errSignedOut, refusal.ErrorCode, a.loginCommand)
	}
	if err != nil {
		return fmt.Errorf("its sign-in could not be renewed; if that lasts, run %s: %w", a.loginCommand, err)
	}
	s.Token = *token
	a.hide(s.secrets())
	return wholefile.WriteJSON(a.file, s)
}

// wantScopes has the next sign-in ask for more.
func (a *account) wantScopes(ctx context.Context, scopes []string) error {
	return a.locked(ctx, func() error {
		stored, err := a.read()
		if err != nil {
			return err
		}
		stored.Wanted = union(stored.Wanted, scopes)
		return wholefile.WriteJSON(a.file, stored)
	})
}

func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

// authClient returns a client for authorization servers. During discovery the SDK
// keeps it from private addresses, which a server might name, unless inPrivateNetwork is set.
func authClient(inPrivateNetwork bool) *http.Client {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if inPrivateNetwork {
		transport.DialContext = new(net.Dialer).DialContext // the SDK leaves a caller's dialer alone
	}
	return &http.Client{Transport: transport, Timeout: authTimeout, CheckRedirect: func(r *http.Request, via []*http.Request) error {
		const maxRedirects = 10
		isLookup := via[0].Method == http.MethodGet && r.URL.Scheme == "https"
		if len(via) < maxRedirects && (isLookup || sameOrigin(r.URL, via[0].URL)) {
			return nil
		}
		return errors.New("it points to another server")
	}}
}
