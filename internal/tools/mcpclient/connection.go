package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// handshakeVersion is the last protocol that opens with initialize. It is tried first, since
	// some older servers exit or fall silent at the request with which later ones open.
	handshakeVersion = "2025-11-25"
	// maxRemoteTools and maxToolPages end a listing that goes on for ever.
	maxRemoteTools = 5000
	maxToolPages   = 1000
	// codeUndelivered is the SDK's code for a request that its transport could not deliver.
	codeUndelivered = -32005
)

// connection is one session with a server, and its process if it has one.
type connection struct {
	session *sdk.ClientSession
	process *serverProcess
	// lifetime ends when the session does, or when drop is called.
	lifetime context.Context
	drop     context.CancelFunc
	// closed is closed after that, once the session and the process are gone.
	closed chan struct{}
}

// dial starts a session and lists its tools.
func (c *Client) dial() (*connection, []RemoteTool, error) {
	ctx, cancel := context.WithTimeout(c.lifetime, c.StartTimeout)
	defer cancel()
	var seen httpOutcome
	conn, err := c.open(ctx, &seen, handshakeVersion)
	handshakeRefused := err != nil && (serverError(err) != "" || seen.badRequest())
	if handshakeRefused {
		conn.close()
		conn, err = c.open(ctx, &seen, "") // the SDK's latest protocol
	}
	if conn == nil {
		return nil, nil, c.errorf("did not start: %v", err)
	}
	if err != nil {
		return nil, nil, c.abandonStart(ctx, conn, err, &seen)
	}
	tools, err := withTimeout(seen.watch(ctx), conn, c.StartTimeout, func(ctx context.Context) ([]RemoteTool, error) {
		return c.list(ctx, conn.session)
	})
	if err != nil {
		return nil, nil, c.abandonStart(ctx, conn, err, &seen)
	}
	return conn, tools, nil
}

// abandonStart closes conn, and says why the server did not start.
func (c *Client) abandonStart(ctx context.Context, conn *connection, err error, seen *httpOutcome) error {
	why := seen.describe(err)
	mayHaveCrashed := conn.process != nil && serverError(err) == ""
	switch {
	case ctx.Err() != nil:
		why = fmt.Sprintf("no answer in %s (mcp.%s.start_timeout)", c.StartTimeout, c.Name)
	case mayHaveCrashed && conn.process.exitsSoon(ctx) && conn.process.failed():
		why = "it ended (" + conn.process.status() + ")"
	}
	conn.close()
	return c.errorf("did not start: %s%s", why, conn.lastOutput())
}

// open connects with one version of the protocol. Even with an error it returns a
// connection for the caller to close, unless nothing could be started.
func (c *Client) open(ctx context.Context, seen *httpOutcome, version string) (*connection, error) {
	conn := &connection{closed: make(chan struct{})}
	transport, release, err := c.newTransport(conn)
	if err != nil {
		return nil, err
	}
	transport = sharedTransport{Transport: transport, overHTTP: conn.process == nil}
	conn.lifetime, conn.drop = context.WithCancel(c.lifetime)
	connected := make(chan error, 1)
	var session sync.WaitGroup
	session.Go(func() { conn.runSession(seen.watch(conn.lifetime), transport, version, connected) })
	context.AfterFunc(conn.lifetime, func() {
		release()
		session.Wait()
		close(conn.closed)
	})
	select {
	case err := <-connected:
		return conn, err
	case <-ctx.Done():
		return conn, ctx.Err()
	}
}

// newTransport returns a transport to the server, and a function that releases it.
// If the server is a command, it starts that as conn's process.
func (c *Client) newTransport(conn *connection) (transport sdk.Transport, release func(), err error) {
	if c.Command == "" {
		return c.httpTransport()
	}
	conn.process, err = startProcess(c.Endpoint)
	if err != nil {
		return nil, nil, err
	}
	transport = &sdk.IOTransport{Reader: conn.process.messages, Writer: conn.process.stdin, MaxLineLength: -1}
	return transport, conn.process.stop, nil
}

// runSession sends the outcome of the handshake to connected, and returns when the session has ended.
func (c *connection) runSession(ctx context.Context, transport sdk.Transport, version string, connected chan<- error) {
	// No roots are offered: a file server would take them in place of the folders that the user gave it.
	options := &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}}
	client := sdk.NewClient(&sdk.Implementation{Name: "muster", Version: "1"}, options)
	session, err := client.Connect(ctx, transport, &sdk.ClientSessionOptions{ProtocolVersion: version})
	c.session = session
	connected <- err
	if err != nil {
		return
	}
	context.AfterFunc(c.lifetime, func() {
		_ = session.Close() // there is nobody to tell
	})
	_ = session.Wait() // calls report their own failures
	c.drop()
}

func (c *connection) callTool(ctx context.Context, tool string, args json.RawMessage) (*sdk.CallToolResult, error) {
	var raw rawResult
	result, err := c.session.CallTool(raw.watch(ctx), &sdk.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		return nil, err
	}
	result.StructuredContent = decodeExactly(raw.get("structuredContent").Raw)
	return result, nil
}

func (c *connection) ping(ctx context.Context, limit time.Duration) error {
	_, err := withTimeout(ctx, c, limit, func(ctx context.Context) (any, error) {
		return nil, c.session.Ping(ctx, nil)
	})
	return err
}

func (c *connection) close() {
	c.drop()
	<-c.closed
}

// lastOutput returns the end of what the process wrote beside the protocol, in a form to append to a sentence.
func (c *connection) lastOutput() string {
	if c.process == nil {
		return ""
	}
	if output := c.process.output.String(); output != "" {
		return ". Its last output:\n" + output
	}
	return ""
}

// withTimeout runs a request until ctx, the connection or the time ends. It does not wait for the
// request to notice, since a write to a server that has stopped reading cannot be cancelled.
func withTimeout[T any](ctx context.Context, conn *connection, limit time.Duration, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var value, zero T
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
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return zero, ctx.Err()
	case <-conn.lifetime.Done():
	}

	// An answer that came just before the connection ended still counts.
	timer := time.AfterFunc(exitGrace, cancel)
	defer timer.Stop()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return zero, errors.New("the connection was lost")
	}
}

// serverError returns the message of an error that the server itself sent, or "".
func serverError(err error) string {
	answer, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok || answer.Code == codeUndelivered || errors.Is(err, sdk.ErrConnectionClosed) {
		return ""
	}
	return fmt.Sprintf("%s (code %d)", answer.Message, answer.Code)
}

// list reads every page of the server's tools.
func (c *Client) list(ctx context.Context, session *sdk.ClientSession) ([]RemoteTool, error) {
	var listed []*sdk.Tool
	cursor := ""
	// The last page has the first one's cursor, "", as its next. A faulty server may repeat any other.
	visited := map[string]bool{}
	for !visited[cursor] {
		visited[cursor] = true
		page, err := listPage(ctx, session, cursor)
		if answer, ok := errors.AsType[*jsonrpc.Error](err); ok && answer.Code == jsonrpc.CodeMethodNotFound {
			break // it has only prompts or resources
		}
		if err != nil {
			return nil, err
		}
		listed = append(listed, page.Tools...)
		if len(listed) > maxRemoteTools || len(visited) > maxToolPages {
			return nil, fmt.Errorf("it lists more than %d tools or %d pages", maxRemoteTools, maxToolPages)
		}
		cursor = page.NextCursor
	}
	return c.describe(listed), nil
}

// listPage returns one page of tools, with the numbers in their schemas as the server wrote them.
func listPage(ctx context.Context, session *sdk.ClientSession, cursor string) (*sdk.ListToolsResult, error) {
	var raw rawResult
	page, err := session.ListTools(raw.watch(ctx), &sdk.ListToolsParams{Cursor: cursor})
	if err != nil {
		return nil, err
	}
	schemas := map[string]string{}
	for _, tool := range slices.Backward(raw.get("tools").Array()) { // the first of a name counts
		schemas[tool.Get("name").String()] = tool.Get("inputSchema").Raw
	}
	for _, tool := range page.Tools {
		if tool != nil && schemas[tool.Name] != "" {
			tool.InputSchema = decodeExactly(schemas[tool.Name])
		}
	}
	return page, nil
}
