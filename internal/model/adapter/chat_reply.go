package adapter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/muster/muster/configs"
	"github.com/muster/muster/workers"
)

// chunk is one event of a reply. The SDK's type for it refuses or drops much that servers send.
type chunk struct {
	Choices []struct {
		Delta *delta
		// Message stands in for Delta when a server does not stream.
		Message *delta
		Finish  string `json:"finish_reason"`
		// NativeFinish is the reason that a router was given.
		NativeFinish loose `json:"native_finish_reason"`
		Usage        *chatUsage
		Error        loose
	}
	Usage  *chatUsage
	Error  loose
	Object string
	Tier   loose `json:"service_tier"`
}

type delta struct {
	Content content
	Refusal string
	Calls   []callDelta `json:"tool_calls"`
	// OldCall is the form that came before Calls.
	OldCall *functionDelta `json:"function_call"`
	thoughts
}

type chatUsage struct {
	Prompt     int `json:"prompt_tokens"`
	Completion int `json:"completion_tokens"`
	Total      int `json:"total_tokens"`
	Details    struct {
		Cached  int `json:"cached_tokens"`
		Written int `json:"cache_write_tokens"`
		Created int `json:"cache_creation_input_tokens"`
	} `json:"prompt_tokens_details"`
	CacheHit int `json:"prompt_cache_hit_tokens"`
	Cached   int `json:"cached_tokens"`
	Created  int `json:"cache_creation_input_tokens"`
}

func (u chatUsage) normalised() workers.Usage {
	cached := cmp.Or(u.Details.Cached, u.CacheHit, u.Cached)
	written := cmp.Or(u.Details.Written, u.Details.Created, u.Created)
	output := u.Completion
	if u.Prompt > 0 && cached <= u.Prompt {
		output = max(output, max(u.Total, 0)-u.Prompt) // Gemini counts reasoning only in the total
	}
	return promptUsage(u.Prompt, cached, written, output)
}

// maxCount bounds each of a server's counts, so that their sum cannot overflow.
const maxCount = 1 << 30

// promptUsage makes a usage of a server's counts. If the cached and written
// tokens are more than the prompt, the server counts them apart from it, so they are added.
func promptUsage(prompt, cached, written, output int) workers.Usage {
	clamp := func(n int) int { return min(max(0, n), maxCount) }
	usage := workers.Usage{
		Requests:         1,
		InputTokens:      clamp(prompt),
		CachedTokens:     clamp(cached),
		CacheWriteTokens: clamp(written),
		OutputTokens:     clamp(output),
	}
	if parts := usage.CachedTokens + usage.CacheWriteTokens; parts > usage.InputTokens {
		usage.InputTokens += parts
	}
	return usage
}

// loose is a string that servers also send as a number or an object, which it holds as JSON.
type loose string

func (s *loose) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || string(data) == "null" {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = loose(data)
	return nil
}

// content is a reply's text, sent as a string or as a list of parts, of which thinking is not text.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Type, Text string }
	err := json.Unmarshal(data, &parts)
	var text strings.Builder
	for _, p := range parts {
		if p.Type == "text" {
			text.WriteString(p.Text)
		}
	}
	*c = content(text.String())
	return err
}

// chatReply gathers chunks into one reply.
type chatReply struct {
	*exchange
	prefix string // the fingerprint of the system message and tools

	text         strings.Builder
	calls        callAssembler
	thinking     thinking
	finish       string
	nativeFinish string
	tier         string
	refused      bool
	usage        chatUsage
}

func (r *chatReply) receive(ctx context.Context) (workers.Response, error) {
	stream, err := r.client().CreateChatCompletionStream(ctx, r.chatRequest(r.req))
	if err != nil {
		return workers.Response{}, err
	}
	for {
		line, err := stream.RecvRaw()
		if err != nil {
			if r.finish == "" || errors.Is(err, errTooLarge) {
				return workers.Response{}, err
			}
			// Only usage follows the finish reason, so even a broken stream is not worth paying for again.
			r.drain()
			return r.response()
		}
		if err := r.add(unwrap(line)); err != nil {
			return workers.Response{}, err
		}
		if size := r.size(); size > 0 {
			r.outputReached(size)
		}
	}
}

func (r *chatReply) add(payload []byte) error {
	var c chunk
	err := json.Unmarshal(payload, &c)
	switch {
	case c.Error != "", c.Object == "error", err != nil && payload[0] == '[':
		return r.failed(payload)
	case err != nil:
		return r.unreadableEvent(string(payload))
	}
	if len(c.Choices) > 0 {
		choice := c.Choices[0]
		if choice.Error != "" {
			return r.failed([]byte(choice.Error))
		}
		if d := cmp.Or(choice.Delta, choice.Message); d != nil {
			r.addDelta(d)
		}
		r.finish = cmp.Or(r.finish, choice.Finish)
		r.nativeFinish = cmp.Or(r.nativeFinish, string(choice.NativeFinish))
		c.Usage = cmp.Or(c.Usage, choice.Usage)
	}
	r.tier = cmp.Or(string(c.Tier), r.tier)
	if c.Usage != nil && *c.Usage != (chatUsage{}) {
		r.usage = *c.Usage
	}
	if r.size() > maxReply {
		return errTooLarge
	}
	return nil
}

func (r *chatReply) size() int { return r.text.Len() + r.calls.size + r.thinking.size }

func (r *chatReply) addDelta(d *delta) {
	r.start()
	text := string(d.Content) + d.Refusal
	r.refused = r.refused || d.Refusal != ""
	r.text.WriteString(text)
	r.stream(text)
	r.thinking.add(d.thoughts)
	for _, call := range d.Calls {
		r.calls.add(call)
	}
	if d.OldCall != nil && len(d.Calls) == 0 {
		r.calls.add(callDelta{Function: *d.OldCall})
	}
}

func (r *chatReply) response() (workers.Response, error) {
	calls, extras := r.calls.result()
	return r.judge(workers.Response{
		Message: workers.Message{
			Role:   workers.RoleAssistant,
			Text:   r.text.String(),
			Calls:  calls,
			Opaque: r.memory(calls, extras).opaque(r.Name),
		},
		Usage:     r.usage.normalised(),
		Surcharge: r.surcharge(r.tier),
	})
}

// memory returns what later requests must send back with this reply.
func (r *chatReply) memory(calls []workers.Call, extras []*json.RawMessage) memory {
	kept := memory{thoughts: r.thinking.result(), CallExtras: extras}
	if r.Quirks.Reasoning == configs.ReasoningNever {
		kept.thoughts = kept.forQuirk(configs.ReasoningNever) // what is kept counts against the window
	}
	if slices.ContainsFunc(kept.Details, detail.bound) {
		kept.Prefix = r.prefix
	}
	ids := r.chatIDs()
	hasUnusualID := func(c workers.Call) bool { return c.ID != "" && !ids.fits(c.ID) }
	kept.NativeIDs = ids.exact <= 0 && slices.ContainsFunc(calls, hasUnusualID)
	return kept
}
