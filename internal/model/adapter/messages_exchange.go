package adapter

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/muster/muster/workers"
)

const (
	betaHeader = "Anthropic-Beta"
	// commonVersion is the version of the API that other makers copy. Unlike the SDK's, it has a temperature.
	commonVersion = "2023-06-01"
)

// mergeBetas returns headers with one list of betas: those under any spelling of
// the header, and the one that the configured thinking needs.
func mergeBetas(headers map[string]string, thinking map[string]any) map[string]string {
	merged := map[string]string{}
	var betas []string
	for name, value := range headers {
		if strings.EqualFold(name, betaHeader) {
			betas = append(betas, strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })...)
		} else {
			merged[name] = value
		}
	}
	if thinking["block_binding"] != nil {
		betas = append(betas, anthropic.AnthropicBetaThinkingBindingControls2026_08_01)
	}
	if len(betas) > 0 {
		slices.Sort(betas)
		merged[betaHeader] = strings.Join(slices.Compact(betas), ",")
	}
	return merged
}

// options leave retries and timeouts to muster. A service that is made from
// them directly, and not through the SDK's client, takes no defaults from the environment.
func (m *Messages) options(client option.HTTPClient) []option.RequestOption {
	e := m.endpoint
	opts := []option.RequestOption{
		option.WithBaseURL(strings.TrimSuffix(e.base, "v1")),
		option.WithHTTPClient(client),
		option.WithMaxRetries(0),
		option.WithStreamIdleTimeout(0),
		option.WithoutOpenTelemetry(),
		option.WithOpenTelemetryPropagation(false),
	}
	if !m.endpoint.traits.claude() {
		opts = append(opts, option.WithHeader("Anthropic-Version", commonVersion))
	}
	if e.Key == "" || e.Quirks.KeyHeader != "" { // identify sets that header
		return opts
	}
	if e.url.Hostname() != anthropicHost {
		opts = append(opts, option.WithHeader("X-Api-Key", e.Key)) // other servers read one or the other
	}
	return append(opts, option.WithHeader("Authorization", "Bearer "+e.Key))
}

// messagesExchange is an exchange whose history ends in turns that differ from one request to the next.
type messagesExchange struct {
	*exchange
	lastTurns []byte
}

func (x messagesExchange) receive(ctx context.Context, m *Messages, params anthropic.MessageNewParams, reply *messagesReply) (workers.Response, error) {
	service := anthropic.MessageService{Options: m.options(x)}
	stream := service.NewStreaming(ctx, params)
	defer func() { _ = stream.Close() }()
	for stream.Next() {
		if err := reply.add(stream.Current()); err != nil {
			return workers.Response{}, err
		}
		if reply.ended {
			x.drain()
			return reply.response()
		}
		if reply.size > 0 {
			x.outputBegan()
		}
	}
	if err := stream.Err(); err != nil {
		return workers.Response{}, err
	}
	return workers.Response{}, io.ErrUnexpectedEOF
}

// Do implements [option.HTTPClient]. A response that is not a reply becomes a [*workers.ModelError].
func (x messagesExchange) Do(req *http.Request) (*http.Response, error) {
	if err := x.patch(req); err != nil {
		return nil, failure(workers.KindRefused, "cannot encode the request: %v", err)
	}
	x.appendTurns(req)
	resp, err := x.openStream(req, x.classifyMessages)
	if err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(&eventNamer{src: bufio.NewReader(resp.Body)})
	return resp, nil
}

// appendTurns puts lastTurns at the end of the history, which is the last field of a patched body.
func (x messagesExchange) appendTurns(req *http.Request) {
	const closing = "]}"
	patched := req.GetBody
	kept := req.ContentLength - int64(len(closing))
	req.ContentLength += int64(len(x.lastTurns))
	req.GetBody = func() (io.ReadCloser, error) {
		body, err := patched()
		if err != nil {
			return nil, err
		}
		pieces := io.MultiReader(io.LimitReader(body, kept), bytes.NewReader(x.lastTurns), strings.NewReader(closing))
		return io.NopCloser(pieces), nil
	}
}

// eventNamer turns a normaliser's lines into named events, because the SDK skips those
// without a name. None is named "error", so that failures reach the reply as they were sent.
type eventNamer struct {
	src *bufio.Reader
	out bytes.Buffer
}

// Read returns each event as soon as it is complete.
func (n *eventNamer) Read(p []byte) (int, error) {
	for n.out.Len() == 0 {
		line, err := n.src.ReadBytes('\n')
		if err != nil {
			return 0, err
		}
		if payload, ok := bytes.CutPrefix(line, []byte("data: (")); ok {
			n.out.WriteString("event: message\ndata: ")
			n.out.Write(bytes.TrimSuffix(payload, []byte(")\n")))
			n.out.WriteString("\n\n")
		}
	}
	return n.out.Read(p)
}
