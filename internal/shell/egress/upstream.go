package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

// variable returns one of the user's variables, whose name may be in either case.
func (p Policy) variable(name string) string {
	if p.Getenv == nil {
		return ""
	}
	return cmp.Or(p.Getenv(name), p.Getenv(strings.ToLower(name)))
}

// upstreamFor returns the user's own proxy for a target, or nil.
func (p Policy) upstreamFor(scheme, target string) (*url.URL, error) {
	settings := httpproxy.Config{
		HTTPProxy:  cmp.Or(p.variable("HTTP_PROXY"), p.variable("ALL_PROXY")),
		HTTPSProxy: cmp.Or(p.variable("HTTPS_PROXY"), p.variable("ALL_PROXY")),
		NoProxy:    p.variable("NO_PROXY"),
	}
	return settings.ProxyFunc()(&url.URL{Scheme: scheme, Host: target})
}

// tlsConfig trusts the system's authorities, and those that the user has named for other programs.
func (p Policy) tlsConfig() *tls.Config {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	for _, name := range []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"} {
		certificates, _ := os.ReadFile(p.variable(name)) // most are not set
		roots.AppendCertsFromPEM(certificates)
	}
	return &tls.Config{RootCAs: roots}
}

// tunnelUpstream returns a connection to the target through the user's proxy.
func (r route) tunnelUpstream(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*connectTimeout) // the proxy may try several addresses
	defer cancel()
	usualPort := map[string]string{"http": "80", "https": "443"}[r.upstream.Scheme]
	if usualPort == "" {
		dialer, err := proxy.FromURL(r.upstream, nil)
		socks, ok := dialer.(proxy.ContextDialer)
		if err != nil || !ok {
			return nil, fmt.Errorf("your proxy's scheme %q is not http, https or socks5", r.upstream.Scheme)
		}
		return socks.DialContext(ctx, "tcp", r.target)
	}
	conn, err := r.dial(ctx, "tcp", net.JoinHostPort(r.upstream.Hostname(), cmp.Or(r.upstream.Port(), usualPort)))
	if err != nil {
		return nil, err
	}
	if r.upstream.Scheme == "https" {
		config := r.tlsConfig()
		config.ServerName = r.upstream.Hostname()
		conn = tls.Client(conn, config)
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer stop()
	reader := bufio.NewReader(conn)
	if err := r.askForTunnel(conn, reader); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return bufferedConn{Conn: conn, reader: reader}, nil
}

func (r route) askForTunnel(conn net.Conn, reader *bufio.Reader) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: r.target}, Host: r.target, Header: http.Header{}}
	if user := r.upstream.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", basicAuth(user.Username(), password))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // its body is the tunnel
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("your own proxy answered with HTTP %d", response.StatusCode)
	}
	return nil
}

func basicAuth(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// A bufferedConn is a connection whose first bytes may have been read along with a header.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
