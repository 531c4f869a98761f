package adapter

import (
	"cmp"
	"encoding/json"
	"net/http"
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
		Usage   *chatUsage
		Error   loose
	}
	Usage  *chatUsage
	Error  loose
	Object string
}

type delta struct {
	Content content
	Refusal string
	Calls   []callDelta `json:"tool_calls"`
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
	output := u.Completion
	if cached := cmp.Or(u.Details.Cached, u.CacheHit, u.Cached); u.Prompt > 0 && cached <= u.Prompt {
		output = max(output, u.Total-u.Prompt) // Gemini counts reasoning only in the total
	}
	return promptUsage(u.Prompt, cmp.Or(u.Details.Cached, u.CacheHit, u.Cached), cmp.Or(u.Details.Written, u.Details.Created, u.Created), output)
}

// promptUsage keeps the parts of a prompt within the whole. If they are more, the server counts them apart.
func promptUsage(prompt, cached, written, output int) workers.Usage {
	const most = 1 << 30 // so that the sum cannot overflow
	prompt, cached, written = min(max(0, prompt), most), min(max(0, cached), most), min(max(0, written), most)
	if cached+written > prompt {
		prompt += cached + written
	}
	return workers.Usage{Requests: 1, InputTokens: prompt, OutputTokens: max(0, output), CachedTokens: cached, CacheWriteTokens: written}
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
	*endpoint
	prefix  string
	onStart func()
	onText  func(string)

	begun    bool // the server took the request on, and sent a piece of its reply
	text     strings.Builder
	calls    callAssembler
	thinking thinking
	finish   string
	refused  bool
	usage    chatUsage
}

func (r *chatReply) add(payload []byte) error {
	var c chunk
	err := json.Unmarshal(payload, &c)
	switch {
	case c.Error != "", c.Object == "error", err != nil && payload[0] == '[':
		return r.classify(http.StatusOK, nil, payload)
	case err != nil:
		// Skipping it could drop a piece from the middle of a file.
		return failure(workers.KindUnavailable, "%s sent an unreadable event: %s", r.base, r.quote(string(payload)))
	}
	if len(c.Choices) > 0 {
		choice := c.Choices[0]
		if choice.Error != "" {
			return r.classify(http.StatusOK, nil, []byte(choice.Error))
		}
		if d := cmp.Or(choice.Delta, choice.Message); d != nil {
			r.addDelta(d)
		}
		r.finish = cmp.Or(r.finish, choice.Finish)
		c.Usage = cmp.Or(c.Usage, choice.Usage)
	}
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
	if !r.begun && r.onStart != nil {
		r.onStart()
	}
	r.begun = true
	text := string(d.Content) + d.Refusal
	r.refused = r.refused || d.Refusal != ""
	r.text.WriteString(text)
	if text != "" && r.onText != nil {
		r.onText(text)
	}
	r.thinking.add(d.thoughts)
	for _, call := range d.Calls {
		r.calls.add(call)
	}
}

func (r *chatReply) response() (workers.Response, error) {
	stop := workers.StopEnd
	switch strings.ToLower(r.finish) {
	case "length", "max_tokens", "model_length":
		stop = workers.StopLength
	case "content_filter", "sensitive":
		return workers.Response{}, r.filtered()
	case "model_context_window_exceeded":
		return workers.Response{}, r.classify(http.StatusOK, nil, []byte(r.finish))
	case "error", "network_error", "abort", "insufficient_system_resource":
		return workers.Response{}, failure(workers.KindUnavailable, "%s broke off its reply (%s)", r.base, r.finish)
	}
	calls, extras := r.calls.result()
	if r.refused && len(calls) == 0 {
		return workers.Response{}, r.declined(r.text.String())
	}
	kept, ids := memory{thoughts: r.thinking.result(), CallExtras: extras}, r.chatIDs()
	if r.Quirks.Reasoning == configs.ReasoningNever {
		kept.thoughts = kept.under(configs.ReasoningNever) // what is kept counts against the window
	}
	if slices.ContainsFunc(kept.Details, detail.bound) {
		kept.Prefix = r.prefix
	}
	kept.NativeIDs = ids.exact <= 0 && slices.ContainsFunc(calls, func(c workers.Call) bool { return c.ID != "" && !ids.fits(c.ID) })
	return workers.Response{
		Message: workers.Message{
			Role:   workers.RoleAssistant,
			Text:   r.text.String(),
			Calls:  calls,
			Opaque: kept.opaque(r.Name),
		},
		Stop:  stop,
		Usage: r.usage.normalised(),
	}, nil
}
