package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// handshakeVersion is the last protocol that opens with initialize. It is tried first, since
	// some older servers exit or fall silent at the request with which later ones open.
	handshakeVersion = "2025-11-25"
	// maxRemoteTools and maxToolPages end a listing that goes on for ever.
	maxRemoteTools, maxToolPages = 5000, 1000
	// codeUndelivered is the SDK's code for a request that its transport could not deliver.
	codeUndelivered = -32005
)

// link is one session with a server, and its process if it has one.
type link struct {
	session *sdk.ClientSession
	process *child
	// life ends when the session does, or at drop. closed follows once nothing is left of it.
	life   context.Context
	drop   context.CancelFunc
	closed chan struct{}
}

// dial starts a session and lists its tools.
func (c *Client) dial() (*link, []RemoteTool, error) {
	ctx, cancel := context.WithTimeout(c.life, c.StartTimeout)
	defer cancel()
	var seen httpOutcome
	l, err := c.open(ctx, &seen, handshakeVersion)
	if serversAnswer(err) != "" || err != nil && seen.badRequest() {
		l.close()
		l, err = c.open(ctx, &seen, "")
	}
	if l == nil {
		return nil, nil, c.errorf("did not start: %v", err)
	}
	var tools []RemoteTool
	if err == nil {
		if tools, err = bounded(seen.watch(ctx), l, c.StartTimeout, func(ctx context.Context) ([]RemoteTool, error) { return c.list(ctx, l.session) }); err == nil {
			return l, tools, nil
		}
	}
	why := err.Error() + seen.advice()
	if ctx.Err() != nil {
		why = fmt.Sprintf("no answer in %s (mcp.%s.start_timeout)", c.StartTimeout, c.Name)
	} else if l.process != nil && serversAnswer(err) == "" && l.process.ends(ctx) && l.process.failed() {
		why = "it ended (" + l.process.status() + ")"
	}
	l.close()
	return nil, nil, c.errorf("did not start: %s%s", why, l.lastWords())
}

// open returns a link to close, even with an error, unless nothing could be started.
func (c *Client) open(ctx context.Context, seen *httpOutcome, version string) (*link, error) {
	l := &link{closed: make(chan struct{})}
	var transport sdk.Transport
	var release func()
	var err error
	if c.Command == "" {
		transport, release, err = c.httpTransport()
	} else if l.process, err = startChild(c.Endpoint); err == nil {
		transport, release = l.process.transport(), l.process.stop
	}
	if err != nil {
		return nil, err
	}
	l.life, l.drop = context.WithCancel(c.life)
	// No roots are offered: a file server would take them in place of the folders that the user gave it.
	client := sdk.NewClient(&sdk.Implementation{Name: "muster", Version: "1"}, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	connected := make(chan error, 1)
	go func() {
		defer close(l.closed)
		released := make(chan struct{})
		context.AfterFunc(l.life, func() { release(); close(released) })
		session, err := client.Connect(seen.watch(l.life), transport, &sdk.ClientSessionOptions{ProtocolVersion: version})
		l.session = session
		if connected <- err; err == nil {
			context.AfterFunc(l.life, func() { _ = session.Close() }) // there is nobody to tell
			_ = session.Wait()                                        // calls report their own failures
			l.drop()
		}
		<-released
	}()
	select {
	case err = <-connected:
	case <-ctx.Done():
		err = ctx.Err()
	}
	return l, err
}

func (l *link) close() {
	l.drop()
	<-l.closed
}

// lastWords returns the end of what the process wrote beside the protocol, to follow a sentence.
func (l *link) lastWords() string {
	if l.process == nil {
		return ""
	}
	if words := l.process.output.String(); words != "" {
		return ". Its last output:\n" + words
	}
	return ""
}

// responds reports whether the server answers a ping, if only with an error.
func (l *link) responds(ctx context.Context, limit time.Duration) bool {
	_, err := bounded(ctx, l, limit, func(ctx context.Context) (any, error) { return nil, l.session.Ping(ctx, nil) })
	return err == nil || serversAnswer(err) != ""
}

// bounded runs a request until ctx, the link or the time ends. It does not wait for the
// request to notice, since a write to a server that has stopped reading cannot be cancelled.
func bounded[T any](ctx context.Context, l *link, limit time.Duration, request func(context.Context) (T, error)) (none T, _ error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() {
			if fault := recover(); fault != nil { // the SDK trusts a server not to send null in a list
				err = fmt.Errorf("its answer is malformed (%v)", fault)
			}
			done <- err
		}()
		value, err = request(ctx)
	}()
	lost := l.life.Done()
	for {
		select {
		case err := <-done:
			return value, err
		case <-ctx.Done():
			if lost == nil {
				return none, errors.New("the connection was lost")
			}
			return none, ctx.Err()
		case <-lost:
			// An answer that came just before the end still counts.
			lost = nil
			defer time.AfterFunc(exitGrace, cancel).Stop()
		}
	}
}

// serversAnswer returns the message of an error that the server itself sent, or "".
func serversAnswer(err error) string {
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok && answer.Code != codeUndelivered && !errors.Is(err, sdk.ErrConnectionClosed) {
		return fmt.Sprintf("%s (code %d)", answer.Message, answer.Code)
	}
	return ""
}

// list reads every page of the server's tools.
func (c *Client) list(ctx context.Context, session *sdk.ClientSession) ([]RemoteTool, error) {
	var listed []*sdk.Tool
	cursors := map[string]bool{}
	for cursor := ""; !cursors[cursor]; {
		cursors[cursor] = true
		page, err := session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if answer, ok := errors.AsType[*jsonrpc.Error](err); ok && answer.Code == jsonrpc.CodeMethodNotFound {
			break // it has only prompts or resources
		}
		if err != nil {
			return nil, err
		}
		if listed, cursor = append(listed, page.Tools...), page.NextCursor; len(listed) > maxRemoteTools || len(cursors) > maxToolPages {
			return nil, fmt.Errorf("it lists more than %d tools or %d pages", maxRemoteTools, maxToolPages)
		}
	}
	return c.describe(listed), nil
}
