// Package mcpclient gives agents the tools of Model Context Protocol servers.
package mcpclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/muster/muster/internal/text"
	"github.com/muster/muster/internal/text/secret"
)

const (
	defaultCallTimeout  = 2 * time.Minute
	defaultStartTimeout = time.Minute
	// redialAfter keeps a crowd of workers from each waiting for a server that does not start.
	redialAfter = 15 * time.Second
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

	// Timeout bounds a call, and StartTimeout a start with its listing.
	Timeout, StartTimeout time.Duration
	// Secrets are kept out of results and errors.
	Secrets []string
}

// Client is the connection to one server, which all agents share. It starts the server
// on need, and again if it has died. It is safe for concurrent use, and must be closed.
type Client struct {
	Endpoint
	redact func(string) string
	life   context.Context
	end    context.CancelFunc
	active sync.WaitGroup

	mu sync.Mutex
	// first is the start whose tools count, and latest the one that serves calls.
	first, latest *attempt
}

// attempt is one start of the server. Its other fields are set once ready is closed.
type attempt struct {
	ready chan struct{}
	link  *link
	tools []RemoteTool
	err   error
	at    time.Time
}

// NewClient starts nothing yet.
func NewClient(e Endpoint) *Client {
	e.Timeout, e.StartTimeout = cmp.Or(e.Timeout, defaultCallTimeout), cmp.Or(e.StartTimeout, defaultStartTimeout)
	c := &Client{Endpoint: e, redact: secret.Redactor(e.Secrets)}
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

// Start begins to start the server if that was never tried, and does not wait.
func (c *Client) Start() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.first == nil {
		c.first = c.begin()
	}
}

// Tools returns the server's tools in order of name, or why it did not start. The answer is
// the same for as long as the client lives, so that all agents of a type share a prompt.
func (c *Client) Tools(ctx context.Context) ([]RemoteTool, error) {
	c.Start()
	err := c.first.wait(ctx)
	if err != nil {
		return nil, err
	}
	return c.first.tools, nil
}

// Close ends the server and all that it started.
func (c *Client) Close() {
	c.mu.Lock()
	c.end()
	c.mu.Unlock()
	c.active.Wait()
}

func (a *attempt) wait(ctx context.Context) error {
	select {
	case <-a.ready:
		return a.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// spent reports whether a new start should take this one's place.
func (a *attempt) spent() bool {
	select {
	case <-a.ready:
		return a.err != nil && time.Since(a.at) > redialAfter || a.err == nil && a.link.life.Err() != nil
	default:
		return false
	}
}

// begin starts the server apart from any caller, who may leave while others wait. c.mu is held.
func (c *Client) begin() *attempt {
	a, before := &attempt{ready: make(chan struct{})}, c.latest
	if c.latest = a; c.life.Err() != nil {
		a.err = c.errorf("is closed")
		close(a.ready)
		return a
	}
	c.active.Go(func() {
		if before != nil && before.link != nil {
			<-before.link.closed // it may hold a lock or a port
		}
		a.link, a.tools, a.err = c.dial()
		a.at = time.Now()
		close(a.ready)
		if a.err == nil {
			<-a.link.closed
		}
	})
	return a
}

func (c *Client) connected(ctx context.Context) (*link, error) {
	c.Start()
	c.mu.Lock()
	a := c.latest
	if a.spent() {
		a = c.begin()
	}
	c.mu.Unlock()
	if err := a.wait(ctx); err != nil {
		return nil, err
	}
	return a.link, nil
}

// refusedCall is a server's own answer that a call was wrong. The server is in order.
type refusedCall struct{ error }

// errCallTimeout is in the error of a call that took too long.
var errCallTimeout = errors.New("gave no answer")

// call runs a tool. It repeats a call only if it was never sent, or the server has said that it did not run.
func (c *Client) call(ctx context.Context, tool string, args json.RawMessage) (*sdk.CallToolResult, error) {
	for retried := false; ; retried = true {
		l, err := c.connected(ctx)
		if err != nil {
			return nil, err
		}
		var seen httpOutcome
		result, err := bounded(seen.watch(ctx), l, c.Timeout, func(ctx context.Context) (*sdk.CallToolResult, error) {
			return l.session.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: args})
		})
		// Another caller may just have found the session lost.
		unsent := l.process == nil && !seen.sent.Load() && (errors.Is(err, sdk.ErrConnectionClosed) || errors.Is(err, sdk.ErrSessionMissing))
		// After a timeout, the refusal is that of the cancellation.
		refused := seen.sessionLost.Load() && !errors.Is(err, context.DeadlineExceeded)
		switch {
		case err == nil || ctx.Err() != nil:
			return result, cmp.Or(ctx.Err(), err)
		case (unsent || refused) && !retried:
			l.drop()
		default:
			return nil, c.explain(ctx, l, err, &seen)
		}
	}
}

// explain words the failure of a call, and drops a link that is of no more use.
func (c *Client) explain(ctx context.Context, l *link, err error, seen *httpOutcome) error {
	switch answer := serversAnswer(err); {
	case errors.Is(err, context.DeadlineExceeded):
		outcome := ""
		if !l.responds(ctx, min(pingWait, max(c.Timeout, time.Second))) && ctx.Err() == nil {
			l.drop()
			outcome = ". It hangs, so it was stopped; the next call starts it again"
		}
		return fmt.Errorf("the MCP server %s %w in %s (mcp.%s.timeout)%s", c.Name, errCallTimeout, c.Timeout, c.Name, c.clean(outcome+l.lastWords()))
	case answer != "" && seen.advice() == "":
		return refusedCall{errors.New(c.clean(answer))}
	case l.process != nil && l.process.ends(ctx):
		l.drop()
		return c.errorf("ended during a call (%s); the next call starts it again%s", l.process.status(), l.lastWords())
	}
	return c.errorf("failed: %v%s%s", err, seen.advice(), l.lastWords())
}

func (c *Client) errorf(format string, args ...any) error {
	return fmt.Errorf("the MCP server %s %s", c.Name, c.clean(fmt.Sprintf(format, args...)))
}

// clean makes a server's words fit for a message.
func (c *Client) clean(s string) string {
	const most = 4000
	if s = text.Printable(c.redact(hideAddress(s, c.URL))); len(s) > most {
		return s[:text.RuneStart(s, most)] + "…"
	}
	return s
}
