package mcpclient

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// discovery is what muster must know of a server's sign-in before the SDK looks for itself.
// What cannot be found is left empty, for the SDK to report.
type discovery struct {
	// resource is the form of its address by which the server's metadata knows it.
	resource *url.URL
	scopes   []string
	issuer   oauthex.AuthServerMeta
}

func discover(ctx context.Context, client *http.Client, address *url.URL, challenge map[string]string) discovery {
	names := resourceNames(address)
	found := discovery{resource: &names[0], scopes: strings.Fields(challenge["scope"])}
	origin := address.Scheme + "://" + address.Host
	issuer := origin
	for _, name := range names {
		wellKnown := origin + "/.well-known/oauth-protected-resource" + name.EscapedPath()
		metadata, err := oauthex.GetProtectedResourceMetadata(ctx, cmp.Or(challenge["resource_metadata"], wellKnown), name.String(), client)
		if err != nil || len(metadata.AuthorizationServers) == 0 {
			continue
		}
		found.resource = &name
		issuer = metadata.AuthorizationServers[0]
		if len(found.scopes) == 0 {
			found.scopes = metadata.ScopesSupported
		}
		break
	}
	if metadata, _ := auth.GetAuthServerMetadata(ctx, issuer, client); metadata != nil {
		found.issuer = *metadata
	}
	return found
}

// resourceNames returns what a server may call itself. The SDK takes only an exact match,
// but servers differ over the query, a last slash, and whether the path counts.
func resourceNames(address *url.URL) []url.URL {
	plain := url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path, RawPath: address.RawPath}
	names := []url.URL{plain, plain}
	names[1].RawQuery = address.RawQuery
	trimmed := strings.TrimSuffix(address.Path, "/")
	for _, path := range []string{trimmed, trimmed + "/", "", "/"} {
		names = append(names, url.URL{Scheme: address.Scheme, Host: address.Host, Path: path})
	}
	return slices.Compact(names)
}

// askWithoutToken returns the status and headers of the server's answer to a stranger, which say where to sign in.
func (t serverTransport) askWithoutToken(ctx context.Context) (*http.Response, error) {
	t.account = nil
	defer t.base.CloseIdleConnections()
	method := http.MethodPost
	body := `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	if t.sse {
		method, body = http.MethodGet, ""
	}
	request, err := http.NewRequestWithContext(ctx, method, t.address.String(), strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	client := http.Client{Transport: &t, Timeout: authTimeout}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	response.Body.Close()
	response.Body = http.NoBody
	return response, nil
}

// bearerChallenge returns the parameters with which a response asks for a token.
func bearerChallenge(response *http.Response) map[string]string {
	challenges, _ := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate")) // a malformed one says nothing
	for _, challenge := range challenges {
		if challenge.Scheme == "bearer" {
			return challenge.Params
		}
	}
	return nil
}

// isSafeForTokens reports whether what is sent to an address is encrypted, or stays on this machine.
func isSafeForTokens(address *url.URL) bool {
	isLocal := address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback()
	return address.Scheme == "https" || address.Scheme == "http" && isLocal
}

// isInPrivateNetwork reports whether host is in a company's network or a VPN, where its sign-in will be too.
func isInPrivateNetwork(ctx context.Context, host string) bool {
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host) // only a proxy may know it
	return slices.ContainsFunc(addresses, func(a netip.Addr) bool {
		return a.Unmap().IsPrivate() || netip.MustParsePrefix("100.64.0.0/10").Contains(a.Unmap())
	})
}
