package adapter

import (
	"context"
	"io"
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
	opts := []option.RequestOption{
		option.WithBaseURL(strings.TrimSuffix(m.base, "v1")),
		option.WithHTTPClient(client),
		option.WithMaxRetries(0),
		option.WithStreamIdleTimeout(0),
		option.WithoutOpenTelemetry(),
		option.WithOpenTelemetryPropagation(false),
	}
	if !m.traits.claude() {
		opts = append(opts, option.WithHeader("Anthropic-Version", commonVersion))
	}
	if m.Key == "" || m.Quirks.KeyHeader != "" || m.Cloud != nil { // identify sets that header, and a cloud its own
		return opts
	}
	if m.url.Hostname() != anthropicHost {
		opts = append(opts, option.WithHeader("X-Api-Key", m.Key)) // other servers read one or the other
	}
	return append(opts, option.WithHeader("Authorization", "Bearer "+m.Key))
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
