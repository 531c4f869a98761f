// Package mcpclient gives agents the tools of Model Context Protocol servers.
package mcpclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/secret"
)

const (
	// defaultCallTimeout allows for a slow search, and still frees a worker from a server that hangs.
	defaultCallTimeout = 2 * time.Minute
	// defaultStartTimeout allows for a launcher such as npx, which may first download the server.
	defaultStartTimeout = time.Minute
	// retryStartAfter is how long a failed start is remembered, so that many workers do not each wait for one.
	retryStartAfter = 15 * time.Second
	// maxErrorBytes keeps a server's error from filling a model's context.
	maxErrorBytes = 4000
	// pingWait is how long a server that let a call time out has to show that it is alive.
	pingWait = 3 * time.Second
)

// Endpoint says how to reach one server: by Command or by URL.
type Endpoint struct {
	Name string

	Command string
	// Args are its arguments, and Env its whole environment.
	Args, Env []string
	Dir       string

	URL     string
	Headers map[string]string
	// SSE selects the older transport in place of streamable HTTP.
	SSE bool
	// SignInDir holds the user's tokens, and OAuth says how [Client.Login] gets one.
	SignInDir string
	OAuth     OAuth

	// Timeout bounds a call, and StartTimeout a start with its listing.
	Timeout, StartTimeout time.Duration
	// Secrets are kept out of results and errors.
	Secrets []string
}

// Client is the connection to one server, which all agents share. It starts the server
// when it is first needed, and again if it has died. It is safe for concurrent use, and must be closed.
type Client struct {
	Endpoint
	// account is nil for a command, and for a server whose headers have a key.
	account *account
	// lifetime ends at Close.
	lifetime context.Context
	cancel   context.CancelFunc
	active   sync.WaitGroup

	mu sync.Mutex
	// first is the start whose tools count, and latest the one that serves calls.
	first, latest *startAttempt
	// hidden are the Secrets and the tokens so far, which redactor hides.
	hidden   []string
	redactor func(string) string
}

// startAttempt is one start of the server. Its other fields are set once ready is closed.
type startAttempt struct {
	ready   chan struct{}
	conn    *connection
	tools   []RemoteTool
	err     error
	readyAt time.Time
}

// NewClient starts nothing yet.
func NewClient(e Endpoint) *Client {
	e.Timeout = cmp.Or(e.Timeout, defaultCallTimeout)
	e.StartTimeout = cmp.Or(e.StartTimeout, defaultStartTimeout)
	c := &Client{Endpoint: e, hidden: e.Secrets, redactor: secret.Redactor(e.Secrets)}
	if e.Command == "" && !hasAuthorization(e.Headers) {
		c.account = newAccount(e, c.hide)
	}
	c.lifetime, c.cancel = context.WithCancel(context.Background())
	return c
}

func hasAuthorization(headers map[string]string) bool {
	for name := range headers {
		if http.CanonicalHeaderKey(name) == "Authorization" {
			return true
		}
	}
	return false
}

// hide keeps more secrets out of results and errors.
func (c *Client) hide(secrets []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isNew := func(s string) bool { return !slices.Contains(c.hidden, s) }
	if slices.ContainsFunc(secrets, isNew) {
		c.hidden = union(c.hidden, secrets)
		c.redactor = secret.Redactor(c.hidden)
	}
}

func (c *Client) redact(s string) string {
	c.mu.Lock()
	redactor := c.redactor
	c.mu.Unlock()
	return redactor(s)
}

// Start begins to start the server if that was never tried, and does not wait.
func (c *Client) Start() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.first == nil {
		c.first = c.startInBackground()
	}
}

// Tools returns the server's tools in order of name, or why it did not start. The answer is
// the same for as long as the client lives, so that all agents of a type share a prompt.
func (c *Client) Tools(ctx context.Context) ([]RemoteTool, error) {
	c.Start()
	if err := c.first.wait(ctx); err != nil {
		return nil, err
	}
	return c.first.tools, nil
}

// Close ends the server and all that it started.
func (c *Client) Close() {
	c.mu.Lock()
	c.cancel()
	c.mu.Unlock()
	if c.account != nil {
		c.account.close()
	}
	c.active.Wait()
}

func (a *startAttempt) wait(ctx context.Context) error {
	select {
	case <-a.ready:
		return a.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// needsRestart reports whether the server's session has ended, or its start failed a while ago.
func (a *startAttempt) needsRestart() bool {
	select {
	case <-a.ready:
	default:
		return false
	}
	if a.err != nil {
		return time.Since(a.readyAt) > retryStartAfter
	}
	return a.conn.lifetime.Err() != nil
}

// startInBackground starts the server under no caller's context, since one caller
// may leave while others wait. c.mu must be held.
func (c *Client) startInBackground() *startAttempt {
	previous := c.latest
	a := &startAttempt{ready: make(chan struct{})}
	c.latest = a
	if c.lifetime.Err() != nil {
		a.err = fmt.Errorf("the MCP server %s is closed", c.Name)
		close(a.ready)
		return a
	}
	c.active.Go(func() {
		if previous != nil && previous.conn != nil {
			<-previous.conn.closed // the old process may hold a lock or a port
		}
		a.conn, a.tools, a.err = c.dial()
		a.readyAt = time.Now()
		close(a.ready)
		if a.err == nil {
			<-a.conn.closed // so that Close waits for it
		}
	})
	return a
}

// connection returns the connection that serves calls, and starts the server if need be.
func (c *Client) connection(ctx context.Context) (*connection, error) {
	c.Start()
	c.mu.Lock()
	a := c.latest
	if a.needsRestart() {
		a = c.startInBackground()
	}
	c.mu.Unlock()
	if err := a.wait(ctx); err != nil {
		return nil, err
	}
	return a.conn, nil
}

// refusedCall is a server's own answer that a call was wrong. The server itself works.
type refusedCall struct{ error }

// deniedCall is a call that did not run for lack of a sign-in or a right, which only the user can give.
type deniedCall struct{ error }

// errCallTimeout is in the error of a call that took too long.
var errCallTimeout = errors.New("gave no answer")

// call runs a tool. It repeats a call only if it was never sent, or the server has said that it did not run.
func (c *Client) call(ctx context.Context, tool string, args json.RawMessage) (*sdk.CallToolResult, error) {
	for try := 1; ; try++ {
		conn, err := c.connection(ctx)
		if err != nil {
			return nil, err
		}
		var seen httpOutcome
		result, err := withTimeout(seen.watch(ctx), conn, c.Timeout, func(ctx context.Context) (*sdk.CallToolResult, error) {
			return conn.callTool(ctx, tool, args)
		})
		switch {
		case ctx.Err() != nil:
			return result, ctx.Err()
		case err == nil:
			return result, nil
		case try == 1 && neverRan(ctx, conn, err, &seen):
			conn.drop()
		default:
			return nil, c.explain(ctx, conn, err, &seen)
		}
	}
}

// neverRan reports whether a call failed over a lost HTTP session, before the server could run it.
func neverRan(ctx context.Context, conn *connection, err error, seen *httpOutcome) bool {
	// Another caller may just have found the session lost.
	closed := errors.Is(err, sdk.ErrConnectionClosed)
	unsent := closed && conn.process == nil && !seen.sent.Load()
	// After a timeout, what the server refused was the cancellation, and the call may have run.
	refused := seen.mayHaveLostSession() && !errors.Is(err, context.DeadlineExceeded)
	return unsent || refused && isLost(ctx, conn)
}

// isLost pings the server, to tell a session that it has forgotten from one call that it would not take.
func isLost(ctx context.Context, conn *connection) bool {
	var seen httpOutcome
	_ = conn.ping(seen.watch(ctx), pingWait) // the status tells
	return seen.mayHaveLostSession() || conn.lifetime.Err() != nil
}

// explain says why a call failed, and drops a connection that is of no more use.
func (c *Client) explain(ctx context.Context, conn *connection, err error, seen *httpOutcome) error {
	answer := serverError(err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return c.explainTimeout(ctx, conn)
	case errors.Is(err, errSignedOut):
		return deniedCall{c.errorf("cannot be called: %s", seen.describe(err))}
	case seen.denied():
		return deniedCall{c.errorf("refused a call: %s", seen.describe(err))}
	case answer != "" && seen.advice() == "":
		return refusedCall{errors.New(c.clean(answer))}
	case conn.process != nil && conn.process.exitsSoon(ctx):
		conn.drop()
		return c.errorf("ended during a call (%s); the next call starts it again%s", conn.process.status(), conn.lastOutput())
	}
	return c.errorf("failed: %s%s", seen.describe(err), conn.lastOutput())
}

// explainTimeout pings the server, to tell a slow call from a server that hangs.
func (c *Client) explainTimeout(ctx context.Context, conn *connection) error {
	var seen httpOutcome
	err := conn.ping(seen.watch(ctx), min(pingWait, max(c.Timeout, time.Second)))
	alive := err == nil || serverError(err) != "" || seen.status.Load() >= http.StatusBadRequest // an error of its own is an answer too
	outcome := ""
	if !alive && ctx.Err() == nil {
		conn.drop()
		outcome = ". It hangs, so it was stopped; the next call starts it again"
	}
	details := c.clean(outcome + conn.lastOutput())
	return fmt.Errorf("the MCP server %s %w in %s (mcp.%s.timeout)%s", c.Name, errCallTimeout, c.Timeout, c.Name, details)
}

func (c *Client) errorf(format string, args ...any) error {
	return fmt.Errorf("the MCP server %s %s", c.Name, c.clean(fmt.Sprintf(format, args...)))
}

// clean prepares a server's text for a message: it hides keys, makes the text printable and cuts it to size.
func (c *Client) clean(s string) string {
	s = c.redact(hideAddress(s, c.URL))
	return text.Clip(text.Printable(s), maxErrorBytes)
}
