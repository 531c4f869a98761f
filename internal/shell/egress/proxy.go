package egress

import (
	"context"
	"crypto/subtle"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"sync"
)

// ServeProxy is an HTTP proxy on l until ctx ends, which also ends its connections. It does not open TLS.
// A client must give login, unless that is nil. refused is told of each [Refusal].
func (p Policy) ServeProxy(ctx context.Context, l net.Listener, login *url.Userinfo, refused func(error)) {
	quiet := log.New(io.Discard, "", 0) // a failure goes to the client
	fail := func(w http.ResponseWriter, _ *http.Request, err error) {
		if refusal, ok := errors.AsType[Refusal](err); ok {
			refused(refusal)
			w.Header().Set("X-Proxy-Error", "blocked-by-allowlist")
			http.Error(w, refusal.Error(), http.StatusForbidden)
			return
		}
		http.Error(w, "muster's proxy: "+err.Error(), http.StatusBadGateway)
	}
	plain := &httputil.ReverseProxy{
		Rewrite:      keepAsSent,
		Transport:    p,
		ErrorHandler: fail,
		ErrorLog:     quiet,
	}
	handler := func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !loggedIn(r, login):
			w.Header().Set("Proxy-Authenticate", `Basic realm="muster"`)
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.Method != http.MethodConnect:
			plain.ServeHTTP(w, r)
		default:
			if err := p.serveTunnel(ctx, w, r.Host); err != nil {
				fail(w, r, err)
			}
		}
	}
	server := &http.Server{Handler: http.HandlerFunc(handler), BaseContext: func(net.Listener) context.Context { return ctx }, ErrorLog: quiet}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	_ = server.Serve(l) // it ends by being closed
}

// keepAsSent stops Go from dropping a query that it cannot parse, and from unpacking a download.
func keepAsSent(r *httputil.ProxyRequest) {
	r.Out.URL.RawQuery = r.In.URL.RawQuery
	if r.Out.Header.Get("Accept-Encoding") == "" {
		r.Out.Header.Set("Accept-Encoding", "identity")
	}
}

func loggedIn(r *http.Request, login *url.Userinfo) bool {
	if login == nil {
		return true
	}
	password, _ := login.Password()
	return subtle.ConstantTimeCompare([]byte(r.Header.Get("Proxy-Authorization")), []byte(basicAuth(login.Username(), password))) == 1
}

// serveTunnel answers a CONNECT. It returns an error only while the client can still be told.
func (p Policy) serveTunnel(ctx context.Context, w http.ResponseWriter, target string) error {
	far, err := p.tunnel(ctx, target)
	if err != nil {
		return err
	}
	near, buffer, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return errors.Join(err, far.Close())
	}
	_, _ = io.WriteString(near, "HTTP/1.1 200 Connection established\r\n\r\n") // join notices a client that has left
	join(ctx, bufferedConn{Conn: near, reader: buffer.Reader}, far)
	return nil
}

// Forward joins each client of l to a port of this machine's loopback, if the list allows that, until ctx ends.
func (p Policy) Forward(ctx context.Context, l net.Listener, port int) {
	context.AfterFunc(ctx, func() { _ = l.Close() })
	var clients sync.WaitGroup
	defer clients.Wait()
	for {
		near, err := l.Accept()
		if err != nil {
			return
		}
		clients.Go(func() {
			far, err := p.tunnel(ctx, net.JoinHostPort(localhost, strconv.Itoa(port)))
			if err != nil {
				_ = near.Close() // plain TCP has no way to say why
				return
			}
			join(ctx, near, far)
		})
	}
}

// join copies both ways until both sides have finished or ctx ends, and closes the connections.
func join(ctx context.Context, a, b net.Conn) {
	closeBoth := func() {
		_ = a.Close()
		_ = b.Close()
	}
	defer closeBoth()
	stop := context.AfterFunc(ctx, closeBoth)
	defer stop()
	var other sync.WaitGroup
	other.Go(func() { pass(a, b) })
	pass(b, a)
	other.Wait()
}

// pass copies all that from sends, and then tells to that no more will come.
func pass(from, to net.Conn) {
	_, err := io.Copy(to, from)
	if buffered, ok := to.(bufferedConn); ok {
		to = buffered.Conn
	}
	if half, ok := to.(interface{ CloseWrite() error }); ok && err == nil {
		_ = half.CloseWrite()
		return
	}
	_ = to.Close()
}
