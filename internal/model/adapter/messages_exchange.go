package adapter

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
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

func (r *messagesReply) receive(ctx context.Context, opts []option.RequestOption, params anthropic.MessageNewParams) (workers.Response, error) {
	service := anthropic.MessageService{Options: opts}
	stream := service.NewStreaming(ctx, params)
	defer func() { _ = stream.Close() }()
	for stream.Next() {
		if err := r.add(stream.Current()); err != nil {
			return workers.Response{}, err
		}
		if r.ended {
			r.drain()
			return r.response()
		}
		if r.size > 0 {
			r.outputReached(r.size)
		}
	}
	if err := stream.Err(); err != nil {
		return workers.Response{}, err
	}
	return workers.Response{}, io.ErrUnexpectedEOF
}

// messagesClient is an exchange as Anthropic's SDK needs it.
type messagesClient struct{ *exchange }

// Do implements [option.HTTPClient]. A response that is not a reply becomes a [*workers.ModelError].
func (x messagesClient) Do(req *http.Request) (*http.Response, error) {
	resp, err := x.openStream(req, x.classifyMessages)
	if err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(&eventNamer{src: bufio.NewReader(resp.Body)})
	return resp, nil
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

var (
	// A spending limit has the status and type of a rate limit or a bad request. Only its code or wording differs.
	accountSpent = regexp.MustCompile(`"error_code":\s*"\w*(?:spend_limit_reached|billing_required|not_billable|billing_not_authorized|organization_on_hold)"|reached your specified [\w ]*usage limits`)
	// Older models count max_tokens against the window.
	contextLimit = regexp.MustCompile(`exceed context limit: \d+ (?:\+|\\u002[bB]) \d+ (?:>|\\u003[eE]) (\d+)`)
)

// classifyMessages is classify with the signs that only the Messages API gives.
func (e *endpoint) classifyMessages(status int, header http.Header, body []byte) error {
	err := e.classify(status, header, body)
	fault, ok := errors.AsType[*workers.ModelError](err)
	if !ok {
		return err
	}
	var better *workers.ModelError
	match := contextLimit.FindSubmatch(body)
	switch {
	case accountSpent.Match(body):
		better = e.diagnose(serverError{status: http.StatusPaymentRequired})
	case match != nil:
		better = e.diagnose(serverError{status: http.StatusRequestEntityTooLarge})
		if window, err := strconv.Atoi(string(match[1])); err == nil && window >= minWindow {
			better.Window = window
		}
	default:
		return err
	}
	better.Status = fault.Status
	better.Message += serverSaid(e.quote(parseServerError(status, body).message))
	return better
}
