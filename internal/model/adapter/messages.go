package adapter

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/workers"
)

const (
	anthropicHost = "api.anthropic.com"
	messagesRoute = "/messages"
)

// Messages is a [workers.Model] that speaks Anthropic's Messages API, always streaming.
// Like [Chat], it returns calls as the model wrote them, for package repair to make valid.
type Messages struct {
	*endpoint
	// thinking is the field of [Config.Body], held apart because some requests must go without it.
	thinking map[string]any
	session  cloudSession
}

// NewMessages returns the model that cfg describes, without contacting it. BaseURL
// defaults to Anthropic's, and may end in /v1, in /v1/messages or in neither.
func NewMessages(cfg Config) *Messages {
	cfg.BaseURL = versioned(cmp.Or(cfg.BaseURL, "https://"+anthropicHost))
	m := &Messages{session: cloudSession{signingIn: semaphore.NewWeighted(1)}}
	if thinking, ok := cfg.Body["thinking"].(map[string]any); ok {
		m.thinking = maps.Clone(thinking)
		cfg.Body = maps.Clone(cfg.Body)
		delete(cfg.Body, "thinking")
	}
	cfg.Headers = mergeBetas(cfg.Headers, m.thinking)
	m.endpoint = newEndpoint(cfg, messagesRoute)
	if cfg.Cloud != nil && !m.traits.claude() { // the id of a profile or an endpoint need not name its model
		m.traits = traitsOf(anthropicHost, cfg.Model)
	}
	return m
}

// IsClaude reports whether the model is one of Anthropic's, going by its name and its server.
func (c Config) IsClaude() bool { return c.Cloud != nil || traitsOf(c.Host(), c.Model).claude() }

// versioned returns address with a path that ends in /v1, or as it is if it cannot be parsed.
func versioned(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	root := strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), messagesRoute)
	u.RawPath = strings.TrimSuffix(root, "/v1") + "/v1"
	u.Path, _ = url.PathUnescape(u.RawPath) // EscapedPath is always valid
	return u.String()
}

// Generate makes one request. An error is ctx's, or wraps a [*workers.ModelError].
func (m *Messages) Generate(ctx context.Context, req workers.Request) (workers.Response, error) {
	history := encodeHistory(m.endpoint, req, newMessagesHistory)
	params, fields := m.request(req, history.callsWithoutThinking())
	x := &exchange{endpoint: m.endpoint, req: req, fields: fields, historyField: "messages", history: history.sealed}
	x.lastTurns = history.tail(m.breakpoint(req))
	reply := &messagesReply{exchange: x, prefix: history.prefix, open: map[int64]*partialBlock{}, tokens: map[string]int{}}
	reply.forAnHour = m.cachesForAnHour(req)
	return x.run(ctx, func(ctx context.Context) (workers.Response, error) {
		opts, err := m.optionsFor(ctx, x)
		if err != nil {
			return workers.Response{}, err
		}
		return reply.receive(ctx, opts, params)
	})
}

// Describe asks the server for the model's window and output limit. What it does not say, for any reason, is zero.
func (m *Messages) Describe(ctx context.Context) workers.Facts {
	var facts workers.Facts
	if m.invalid != nil || m.Cloud != nil {
		return facts
	}
	ctx, cancel := context.WithTimeout(ctx, describeTime)
	defer cancel()
	models := anthropic.NewModelService(m.options(modelsClient{m.endpoint})...)
	if info, err := models.Get(ctx, m.Model, anthropic.ModelGetParams{}); err == nil && info != nil {
		facts.MaxOutputTokens = max(0, int(info.MaxTokens))
		if info.MaxInputTokens >= minWindow {
			facts.Window = int(info.MaxInputTokens)
		}
	}
	if facts.Window == 0 && nearby(m.url.Hostname()) {
		local := m.endpoint.Describe(ctx)
		local.MaxOutputTokens = cmp.Or(facts.MaxOutputTokens, local.MaxOutputTokens)
		return local
	}
	return facts
}
