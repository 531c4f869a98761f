package workers

import (
	"encoding/json"
	"math"
)

// Role says who wrote a [Message].
type Role string

// The roles of a conversation. A system message comes first, and only there.
const (
	RoleSystem    Role = "system"
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// Message is one entry of a conversation. It is never changed once appended.
type Message struct {
	Role Role   `json:"role"`
	Text string `json:"text,omitempty"`
	// Media are the images and PDFs of a user's message or a tool message.
	Media []Media `json:"media,omitempty"`
	// Calls are the tools that an assistant message asks for.
	Calls []Call `json:"calls,omitempty"`
	// CallID names the call that a tool message answers.
	CallID string `json:"call_id,omitempty"`
	// Fault is the [Result.Fault] of a tool message.
	Fault string `json:"fault,omitempty"`
	// Keep is the [Result.Keep] of a tool message.
	Keep bool `json:"keep,omitempty"`
	// Instructions are the [Result.Instructions] of a tool message.
	Instructions string `json:"instructions,omitempty"`
	// Answer is the [Result.Answer] of a tool message.
	Answer string `json:"answer,omitempty"`
	// Cut says that an assistant message ended at the output limit.
	Cut bool `json:"cut,omitempty"`
	// Opaque is what the provider needs back with an assistant message.
	Opaque *Opaque `json:"opaque,omitempty"`
}

// Opaque holds provider data such as reasoning and signatures.
// An adapter replays it only to the model that made it.
type Opaque struct {
	Model string          `json:"model"`
	Data  json.RawMessage `json:"data"`
	// Stale says that the messages before it were rewritten, which voids a signature that is bound to them.
	Stale bool `json:"stale,omitempty"`
}

// AsStale returns a copy of o that is stale, or nil if o is nil.
func (o *Opaque) AsStale() *Opaque {
	if o == nil {
		return nil
	}
	return &Opaque{Model: o.Model, Data: o.Data, Stale: true}
}

// Call is a model's request to run one tool.
type Call struct {
	// ID is unique within the conversation.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Args is a valid JSON object, because servers refuse a history with anything else.
	Args json.RawMessage `json:"args"`
	// Malformed says why the model's arguments could not be read. Such a call is
	// answered with this text and never run.
	Malformed string `json:"malformed,omitempty"`
}

// Usage counts what model requests consumed. The zero value is no requests.
type Usage struct {
	Requests int `json:"requests"`
	// InputTokens is the whole prompt, CachedTokens included.
	InputTokens  int `json:"input_tokens"`
	CachedTokens int `json:"cached_tokens"`
	OutputTokens int `json:"output_tokens"`
	// CacheWriteTokens are those of InputTokens that were written to a cache at a price of their own.
	CacheWriteTokens int `json:"cache_write_tokens,omitempty"`
	// LongCacheWriteTokens are those of CacheWriteTokens that stay cached for an hour, which costs more.
	LongCacheWriteTokens int `json:"long_cache_write_tokens,omitempty"`
	// Estimated says that a server reported no counts for some request, so that muster's own stand in.
	Estimated bool `json:"estimated,omitempty"`
	// Unreported says that an outside agent did not say what its work cost.
	Unreported bool `json:"cost_unreported,omitempty"`
	// Incomplete says that the counts are lower bounds: an outside agent's turn is one request, and it may report only some tokens.
	Incomplete bool `json:"incomplete,omitempty"`
	// CostUSD is nil unless the price of every request is known.
	CostUSD *float64 `json:"cost_usd"`
}

// IncompleteNote explains [Usage.Incomplete] beside the counts.
const IncompleteNote = "an outside agent's turn counts as one request, and it may report only some of its tokens"

// Mark returns what goes before a count of its tokens: ≥ if it is incomplete, and ~ if it is estimated.
func (u Usage) Mark() string {
	switch {
	case u.Incomplete:
		return "≥"
	case u.Estimated:
		return "~"
	}
	return ""
}

// MaxCount and MaxCost are where totals stop. They are past any real use, and leave room to add or take a percentage.
const (
	MaxCount = math.MaxInt >> 10
	MaxCost  = 1e12
)

// Bounded returns u with each figure between 0 and its maximum. A server, or a record of one, may claim anything.
func (u Usage) Bounded() Usage {
	for _, count := range []*int{&u.Requests, &u.InputTokens, &u.CachedTokens, &u.OutputTokens, &u.CacheWriteTokens, &u.LongCacheWriteTokens} {
		*count = min(max(*count, 0), MaxCount)
	}
	switch {
	case u.CostUSD == nil:
	case *u.CostUSD < 0:
		u.CostUSD = new(0.0)
	case *u.CostUSD > MaxCost || math.IsNaN(*u.CostUSD):
		u.CostUSD = new(MaxCost)
	}
	return u
}

// Add returns the sum of u and v. It never wraps, and is no less than either of them.
func (u Usage) Add(v Usage) Usage {
	u = u.Bounded()
	v = v.Bounded()
	switch {
	case u.Requests == 0:
		return v
	case v.Requests == 0:
		return u
	}
	sum := Usage{
		Requests:     u.Requests + v.Requests,
		InputTokens:  u.InputTokens + v.InputTokens,
		CachedTokens: u.CachedTokens + v.CachedTokens,
		OutputTokens: u.OutputTokens + v.OutputTokens,

		CacheWriteTokens:     u.CacheWriteTokens + v.CacheWriteTokens,
		LongCacheWriteTokens: u.LongCacheWriteTokens + v.LongCacheWriteTokens,
		Estimated:            u.Estimated || v.Estimated,
		Unreported:           u.Unreported || v.Unreported,
		Incomplete:           u.Incomplete || v.Incomplete,
	}
	if u.CostUSD != nil && v.CostUSD != nil {
		sum.CostUSD = new(*u.CostUSD + *v.CostUSD)
	}
	return sum.Bounded()
}
