package mcpclient

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
)

// User is the person who signs in.
type User struct {
	// Visit sends them to the address at which they sign in.
	Visit func(address string)
	// Input has the lines that they paste. A browser on another machine cannot reach muster, so they
	// paste the address to which it was redirected. A read of it may outlast the sign-in.
	Input io.Reader
	// Notify tells them of a line that was of no use.
	Notify func(string)
}

// redirectListener waits for the redirect that ends a sign-in.
type redirectListener struct {
	url      string
	user     User
	listener net.Listener
	// asked is the query of the address to which the user was sent, once they were.
	asked url.Values
}

// listenForRedirect takes any free port for 0.
func listenForRedirect(port int, user User) (*redirectListener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
	if err != nil {
		return nil, err
	}
	host := listener.Addr().String()
	if port != 0 {
		host = "localhost:" + strconv.Itoa(port) // as clients are registered for Claude Code
	}
	return &redirectListener{url: "http://" + host + "/callback", user: user, listener: listener}, nil
}

func (l *redirectListener) close() { _ = l.listener.Close() } // its server may have closed it

// fetchCode is an [auth.AuthorizationCodeFetcher].
func (l *redirectListener) fetchCode(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
	address, err := url.Parse(args.URL)
	if err != nil || !isSafeForTokens(address) {
		return nil, errors.New("its sign-in page is not at an https:// address")
	}
	l.asked = address.Query()
	answers := make(chan url.Values, 1)
	// accept ignores what belongs to another sign-in, so that no web page can end this one.
	accept := func(query url.Values) bool {
		if query.Get("state") != l.asked.Get("state") {
			return false
		}
		select {
		case answers <- query:
		default:
		}
		return true
	}
	stop := l.serve(accept)
	defer stop()
	l.user.Visit(args.URL)
	go l.readPasted(accept)

	select {
	case <-ctx.Done():
		return nil, fmt.Errorf("nobody signed in: %w", ctx.Err())
	case query := <-answers:
		if query.Get("code") == "" {
			return nil, fmt.Errorf("it was refused: %s", strings.TrimSpace(query.Get("error")+" "+query.Get("error_description")))
		}
		return &auth.AuthorizationResult{Code: query.Get("code"), State: query.Get("state"), Iss: query.Get("iss")}, nil
	}
}

// serve answers the browser until stop is called.
func (l *redirectListener) serve(accept func(url.Values) bool) (stop func()) {
	server := &http.Server{ReadHeaderTimeout: authTimeout}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !accept(r.URL.Query()) {
			http.Error(w, "This is not the sign-in that muster is waiting for.", http.StatusBadRequest)
			return
		}
		fmt.Fprintln(w, "You can close this page. muster shows the result in your terminal.")
	})
	go func() { _ = server.Serve(l.listener) }() // it always ends with an error
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), exitGrace)
		defer cancel()
		// The page gets time to reach the browser, which may keep spare connections open.
		_ = server.Shutdown(ctx)
		_ = server.Close()
	}
}

func (l *redirectListener) readPasted(accept func(url.Values) bool) {
	for lines := bufio.NewScanner(l.user.Input); lines.Scan(); {
		line := strings.Trim(lines.Text(), " \t\"'")
		_, rest, _ := strings.Cut(line, "?")
		rest, _, _ = strings.Cut(rest, "#")
		query, _ := url.ParseQuery(rest) // what is well formed counts
		if (query.Has("code") || query.Has("error")) && accept(query) {
			return
		}
		if line != "" {
			l.user.Notify("that is not the end of this sign-in; paste the whole address that starts with " + l.url)
		}
	}
}
