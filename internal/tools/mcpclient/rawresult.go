package mcpclient

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// rawResult receives a request's result as the server wrote it. The SDK decodes every number as a float64,
// which changes a long id.
type rawResult struct {
	data atomic.Pointer[json.RawMessage]
}

type rawResultKey struct{}

// watch returns a context whose request has its result kept in r.
func (r *rawResult) watch(ctx context.Context) context.Context {
	return context.WithValue(ctx, rawResultKey{}, r)
}

func (r *rawResult) get(path string) gjson.Result {
	data := r.data.Load()
	if data == nil {
		return gjson.Result{}
	}
	return gjson.GetBytes(*data, path)
}

// decodeExactly returns a JSON value with its numbers as they are written, or nil if source is not JSON.
func decodeExactly(source string) (value any) {
	if !json.Valid([]byte(source)) {
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(source))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // it is valid
	return value
}

// sharedTransport fits a transport to a session that many callers share. Each can have its [rawResult], and
// over HTTP, a message that cannot be sent fails alone.
type sharedTransport struct {
	sdk.Transport
	overHTTP bool
}

func (t sharedTransport) Connect(ctx context.Context) (sdk.Connection, error) {
	conn, err := t.Transport.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &sharedConnection{Connection: conn, overHTTP: t.overHTTP}, nil
}

type sharedConnection struct {
	sdk.Connection
	overHTTP bool
	// waiting has the *rawResult of each call under way, by its id.
	waiting sync.Map
}

func (c *sharedConnection) Write(ctx context.Context, message jsonrpc.Message) error {
	raw, watched := ctx.Value(rawResultKey{}).(*rawResult)
	if request, ok := message.(*jsonrpc.Request); ok && watched && request.IsCall() {
		c.waiting.Store(request.ID, raw)
		context.AfterFunc(ctx, func() { c.waiting.Delete(request.ID) })
	}
	err := c.Connection.Write(ctx, message)
	if err != nil && c.overHTTP {
		return undelivered{err}
	}
	return err
}

func (c *sharedConnection) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := c.Connection.Read(ctx)
	if answer, ok := message.(*jsonrpc.Response); ok {
		if raw, ok := c.waiting.LoadAndDelete(answer.ID); ok {
			raw.(*rawResult).data.Store(&answer.Result)
		}
	}
	return message, err
}

// undelivered is an error of writing after which the SDK keeps the session.
type undelivered struct{ error }

func (e undelivered) Unwrap() []error {
	return []error{e.error, &jsonrpc.Error{Code: codeUndelivered}}
}
